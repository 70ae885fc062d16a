"""The dot plot of markers by cluster."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..core.arrays import safe_divide
from ..explain.base_profile import BaseProfile
from ..explain.markers import select_markers, summarize_markers
from ..explain.wording import format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import BODY, FOREGROUND, GRID, PANEL, SECONDARY, SMALL
from .color_scales import get_sequential_colors
from .frame import cluster_colors, draw_note, draw_pager, format_cluster_size, measure_labels, start_chart

_TITLE = "Markers of each cluster"
_PITCH, _MAX_COLUMN_WIDTH, _MAX_RADIUS, _MIN_RADIUS = 20, 44, 8.5, 0.8
_MAX_CLUSTERS_PER_PAGE, _MAX_HEADING_HEIGHT = 30, 120


def build_dot_plot(
    profile: BaseProfile,
    width: float,
    *,
    against: Hashable = "all",
    n: int = 3,
    variables: Sequence[Hashable] | None = None,
    page: int = 0,
) -> Scene:
    """Build a row for each cluster and a column for each marker. Columns that do not fit continue below."""
    canvas, top = start_chart(width, _TITLE)
    top = _draw_key(canvas, top)
    top, page_slice = draw_pager(canvas, top, len(profile.clusters), _MAX_CLUSTERS_PER_PAGE, page, "clusters")
    cluster_indices = np.arange(len(profile.clusters))[page_slice]
    if variables is None:
        owners = select_markers(
            profile, against, n, cluster_indices[~profile.unassigned[cluster_indices]].tolist()
        )
        reference = profile.format_reference(against)
        note = f"Up to {n} for each cluster: the most specific that are higher than in {reference}."
    else:
        owners, note = {profile._get_variable_index(name): -1 for name in variables}, ""
    if not owners:
        text = f"No variable is higher in a cluster than in {profile.format_reference(against)}."
        return canvas.scene(draw_note(canvas, top, text))
    markers = summarize_markers(profile, list(owners))
    means = np.nan_to_num(markers.means)
    low, high = np.minimum(means.min(axis=1, keepdims=True), 0), means.max(axis=1, keepdims=True)
    colors = get_sequential_colors(safe_divide(means - low, high - low))
    names = [profile.name(profile.clusters[index]) for index in cluster_indices]
    left = measure_labels(names, min(200, width / 4), BODY) + 24
    block_count = -(-len(owners) // max(1, int((width - left) // _PITCH)))
    blocks = np.array_split(np.arange(len(owners)), block_count)
    pitch = min((width - left) / len(blocks[0]), _MAX_COLUMN_WIDTH)
    palette, owner_indices = np.array(cluster_colors(profile)), np.array(list(owners.values()))

    for block in blocks:
        titles = [markers.variables[column].title for column in block]
        heading_height = measure_labels(titles, _MAX_HEADING_HEIGHT)
        xs, right = left + pitch * (np.arange(len(block)) + 0.5), left + pitch * len(block)
        y0 = top + heading_height + 14
        ys = y0 + _PITCH * (np.arange(len(names)) + 0.5)
        canvas.rects(left, ys[::2] - _PITCH / 2, right, ys[::2] + _PITCH / 2, PANEL)
        if variables is None:
            canvas.rects(xs - pitch / 2, y0 - 5, xs + pitch / 2, y0 - 2, palette[owner_indices[block]])
            borders = xs[1:][np.diff(owner_indices[block]) != 0] - pitch / 2
            canvas.segments(borders, y0, borders, ys[-1] + _PITCH / 2, GRID)
        canvas.dots(5, ys, 4, palette[cluster_indices])
        cells = np.ix_(block, cluster_indices)
        shares = np.nan_to_num(markers.shares[cells])
        columns, rows = np.nonzero(shares)
        canvas.dots(
            xs[columns], ys[rows], _compute_radii(shares[columns, rows]), colors[cells][columns, rows]
        )
        for index, name, y in zip(cluster_indices.tolist(), names, ys, strict=True):
            cluster = profile.clusters[index]
            canvas.text(14, y, name, fit=left - 20)
            tooltip = f"{profile.format_title(cluster)}\n{format_cluster_size(profile, index)}"
            canvas.target(0, y - _PITCH / 2, left - 2, y + _PITCH / 2, tooltip, {"cluster": cluster})
        for column, title, x in zip(block.tolist(), titles, xs, strict=True):
            variable, x0, x1 = markers.variables[column], x - pitch / 2, x + pitch / 2
            canvas.text(x, y0 - 9, title, FOREGROUND, SMALL, angle=-90, fit=_MAX_HEADING_HEIGHT)
            canvas.target(x0, top + 2, x1, y0, title, {"variable": variable.name})
            for index, y in zip(cluster_indices.tolist(), ys, strict=True):
                cluster, share, mean = (
                    profile.clusters[index],
                    markers.shares[column, index],
                    markers.means[column, index],
                )
                values = (
                    "No values"
                    if np.isnan(share)
                    else f"Non-zero: {format_percent(share)}\nMean: {mean:,.4g}"
                )
                tooltip, key = (
                    f"{profile.format_title(cluster)}: {title}\n{values}",
                    {"cluster": cluster, "variable": variable.name},
                )
                canvas.target(x0, y - _PITCH / 2, x1, y + _PITCH / 2, tooltip, key)
        top = ys[-1] + _PITCH / 2 + 8
    return canvas.scene(draw_note(canvas, top, f"{note} Means include the zeros.".strip()))


def _compute_radii(shares: np.ndarray) -> np.ndarray:
    return np.maximum(_MAX_RADIUS * np.sqrt(shares), _MIN_RADIUS)


def _draw_key(canvas: Canvas, top: float) -> float:
    """Draw the scales of size and colour, and return the y below them."""
    x, y = 0.0, top + 8

    def draw_text(text: str) -> None:
        nonlocal x
        canvas.text(x, y, text, SECONDARY, SMALL)
        x += measure_text(text, SMALL) + 6

    draw_text("share non-zero:")
    for share in (0.1, 0.5, 1.0):
        radius = float(_compute_radii(np.array(share)))
        canvas.dots(x + radius, y, radius, SECONDARY)
        x += 2 * radius + 4
        draw_text(format_percent(share))
    x, y = (x + 16, y) if canvas.width > 560 else (0, y + _PITCH)
    draw_text("mean: 0")
    steps = np.linspace(0, 1, 9)
    canvas.rects(x + 64 * steps, y - 5, x + 64 * steps + 8, y + 5, get_sequential_colors(steps))
    x += 78
    draw_text("the marker's highest")
    return y + 12
