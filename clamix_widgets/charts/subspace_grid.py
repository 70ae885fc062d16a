"""Two columns of a subspace's grid, with its dense units and clusters, above a density threshold slider."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..explain.subspace_plane import PlaneAxis, SubspaceGrid, SubspacePlane
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Key, Scene
from ..scene.text import measure_text, truncate_text
from ..scene.theme import (
    ACCENT,
    BACKGROUND,
    BODY,
    FOREGROUND,
    GRID,
    MUTED,
    SECONDARY,
    SMALL,
    TITLE,
    UNASSIGNED,
)
from .frame import LegendEntry, measure_labels, start_chart

_HEIGHT, _MAX_CELL_WIDTH, _SLIDER_HEIGHT = 280, 130, 76


class ClusterStyle(NamedTuple):
    """The display properties of one cluster. `key` is None unless the cluster is in the linked profile."""

    title: str
    color: str
    key: Key | None
    selected: bool = False


def build_subspace_grid_chart(
    grid: SubspaceGrid,
    plane: SubspacePlane,
    clusters: Sequence[ClusterStyle],
    min_density: float,
    width: float,
) -> Scene:
    """Build the grid. Each cell has a rectangle with an area proportional to its rows, divided by cluster."""
    n_marginalized = len(grid.names) - 2
    legend = [
        LegendEntry("area: rows", MUTED),
        LegendEntry("in a cluster", clusters[0].color if clusters else ACCENT),
        LegendEntry("in other dense units", UNASSIGNED),
    ]
    if n_marginalized > 0:
        legend.append(LegendEntry(f"{format_count(n_marginalized, 'more columns')} summed out", mark="none"))
    axes = [axis for axis in (plane.x_axis, plane.y_axis) if axis.name != ""]
    names = " and ".join(truncate_text(str(axis.name), width / 2 - 72, TITLE, bold=True) for axis in axes)
    canvas, top = start_chart(width, f"Dense units in {names}", legend)
    xs, ys = _draw_axes(canvas, plane.x_axis, plane.y_axis, top + 4)
    _draw_cells(canvas, plane, clusters, xs, ys)
    for rank, (shares, cluster) in enumerate(zip(plane.clusters, clusters, strict=True)):
        # Clusters that differ only in the marginalized columns overlap here, so their outlines are inset.
        n_overlaps = sum(bool((earlier * shares).any()) for earlier in plane.clusters[:rank])
        _draw_outline(canvas, shares > 0, xs, ys, cluster, 1 + 2 * min(n_overlaps, 2))
    _draw_slider(canvas, grid, min_density, top + _HEIGHT + 8)
    return canvas.scene(top + _HEIGHT + 8 + _SLIDER_HEIGHT)


def format_density(share: float) -> str:
    """Format `share` as a percentage with two significant digits."""
    return f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}%"


def _draw_axes(
    canvas: Canvas, x_axis: PlaneAxis, y_axis: PlaneAxis, top: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the grid lines and labels, and return the cell edges in pixels. `ys` is ordered bottom to top."""
    ticks_width = measure_labels(y_axis.ticks, min(canvas.width / 4, 130))
    overhang = measure_text(x_axis.ticks[-1], SMALL) / 2 if x_axis.has_edges else 0
    left = max(ticks_width + 26, measure_text(x_axis.ticks[0], SMALL) / 2 * x_axis.has_edges)
    right = min(canvas.width - overhang - 1, left + _MAX_CELL_WIDTH * max(len(x_axis), 3))
    xs = np.linspace(left, right, len(x_axis) + 1)
    pitch, max_tick_width = xs[1] - xs[0], measure_labels(x_axis.ticks, canvas.width)
    is_rotated = not x_axis.has_edges and max_tick_width > pitch - 4 and pitch < 60
    bottom = top + _HEIGHT - 26 - (min(max_tick_width, 70) if is_rotated else 12)
    ys = np.linspace(bottom, top, len(y_axis) + 1)
    canvas.segments(xs, ys[0], xs, ys[-1], GRID)
    canvas.segments(xs[0], ys, xs[-1], ys, GRID)
    for x, tick in _select_ticks(x_axis, xs, max_tick_width + 8 if x_axis.has_edges else 11):
        if is_rotated:
            canvas.text(x, bottom + 5, tick, SECONDARY, SMALL, align="end", angle=-90, fit=70)
        else:
            fit = None if x_axis.has_edges else pitch - 4
            canvas.text(x, bottom + 11, tick, SECONDARY, SMALL, align="middle", fit=fit)
    for y, tick in _select_ticks(y_axis, ys, 16 if y_axis.has_edges else 11):
        canvas.text(left - 5, y, tick, SECONDARY, SMALL, align="end", fit=ticks_width)
    canvas.text((left + right) / 2, top + _HEIGHT - 12, str(x_axis.name), align="middle", fit=right - left)
    canvas.text(8, ys.mean(), str(y_axis.name), align="middle", angle=-90, fit=ys[0] - ys[-1])
    return xs, ys


def _select_ticks(axis: PlaneAxis, edges: np.ndarray, min_spacing: float) -> list[tuple[float, str]]:
    """Return the coordinates and labels of the ticks, thinned to at least `min_spacing` pixels apart."""
    coordinates = edges if axis.has_edges else (edges[1:] + edges[:-1]) / 2
    return list(zip(coordinates.tolist(), axis.ticks, strict=True))[
        :: int(np.ceil(min_spacing / abs(edges[1] - edges[0])))
    ]


def _draw_cells(
    canvas: Canvas, plane: SubspacePlane, clusters: Sequence[ClusterStyle], xs: np.ndarray, ys: np.ndarray
) -> None:
    i, j = np.nonzero(plane.shares)
    if not len(i):
        return
    shares, dense = plane.shares[i, j], plane.dense[i, j]
    cluster_shares = np.array([part[i, j] for part in plane.clusters]).reshape(-1, len(i))
    cell = np.array([[xs[1] - xs[0]], [ys[0] - ys[1]]])
    width, height = np.maximum(np.sqrt(shares / shares.max()) * (cell - np.minimum(8, cell / 4)), 1)
    left, top = (xs[i] + xs[i + 1] - width) / 2, (ys[j] + ys[j + 1] - height) / 2
    for part, cluster in zip(cluster_shares, clusters, strict=True):
        mask = part > 0
        canvas.rects(xs[i[mask]], ys[j[mask]], xs[i[mask] + 1], ys[j[mask] + 1], cluster.color, 0.1)
    colors = [*(cluster.color for cluster in clusters), UNASSIGNED, MUTED]
    for part, color in zip(
        [*cluster_shares, dense - cluster_shares.sum(axis=0), shares - dense], colors, strict=True
    ):
        is_visible, right = part > shares * 1e-9, left + width * part / shares
        canvas.rects(left[is_visible], top[is_visible], right[is_visible], (top + height)[is_visible], color)
        left = right
    for cell_index, (a, b) in enumerate(zip(i.tolist(), j.tolist(), strict=True)):
        cell_shares = cluster_shares[:, cell_index]
        top_clusters = np.argsort(-cell_shares, kind="stable")[: min(np.count_nonzero(cell_shares), 5)]
        lines = [
            " and ".join(filter(None, (plane.x_axis.conditions[a], plane.y_axis.conditions[b]))),
            f"{format_density(shares[cell_index])} of rows",
            f"{format_count(plane.n_dense[a, b], 'dense units')}: {format_density(dense[cell_index])} of rows"
            * bool(dense[cell_index]),
            *(
                f"{clusters[index].title}: {format_density(cell_shares[index])} of rows"
                for index in top_clusters
            ),
        ]
        key = clusters[top_clusters[0]].key if len(top_clusters) else None
        canvas.target(
            xs[a],
            ys[b + 1],
            xs[a + 1],
            ys[b],
            "\n".join(filter(None, lines)),
            key and {"cell_of": key["cluster"]},
        )


def _draw_outline(
    canvas: Canvas, mask: np.ndarray, xs: np.ndarray, ys: np.ndarray, cluster: ClusterStyle, inset: float
) -> None:
    """Draw the boundary of the cells in `mask`, `inset` pixels inside it."""
    padded = np.pad(mask, 1)
    i, j = np.nonzero(mask)
    ends = []
    for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        a, b = (index[~padded[i + 1 + di, j + 1 + dj]] for index in (i, j))
        for direction in (-1, 1):
            # A side is shortened at a convex corner, extended at a concave one, and otherwise meets the next
            # side.
            ti, tj = direction * abs(dj), direction * abs(di)
            extension = np.where(padded[a + 1 + ti, b + 1 + tj], padded[a + 1 + ti + di, b + 1 + tj + dj], -1)
            x = xs[a + (di + ti > 0)] + inset * (ti * extension - di)
            y = ys[b + (dj + tj > 0)] - inset * (tj * extension - dj)
            ends.append(np.stack([x, y]))
    starts, stops = np.hstack(ends[::2]), np.hstack(ends[1::2])
    canvas.segments(starts[0], starts[1], stops[0], stops[1], cluster.color, 3 if cluster.selected else 1.5)


def _draw_slider(canvas: Canvas, grid: SubspaceGrid, min_density: float, top: float) -> None:
    """Draw a logarithmic track, below a histogram of the rows by the density of their unit."""
    densities = grid.compute_thresholds()
    shares = [grid.count_dense_units(density)[1] for density in densities]
    low, high = np.log(densities[[0, -1]])
    left, right, track_y = 10, canvas.width - 10, top + 50

    def scale_x(density: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(np.log(density), [low, high + 1e-9], [left, right]))

    def format_outcome(density: float) -> str:
        units, share = grid.count_dense_units(density)
        return f"{format_count(units, 'dense units')}, with {format_percent(share)} of rows"

    caption = f"Dense from {format_density(min_density)} of rows:"
    canvas.text(0, top + 8, caption, bold=True)
    start = measure_text(caption, BODY, bold=True) + 2
    canvas.text(start, top + 8, format_outcome(min_density), fit=canvas.width - start)
    xs, handle_x, increments = scale_x(densities), float(scale_x(min_density)), -np.diff(shares, append=0)
    heights = np.maximum(np.sqrt(increments.clip(0) / (increments.max() or 1)) * 24, 1)
    canvas.rects(
        xs - 2, track_y - 4 - heights, xs + 2, track_y - 4, np.where(xs >= handle_x - 1e-6, UNASSIGNED, MUTED)
    )
    canvas.segments([left, handle_x], track_y, [handle_x, right], track_y, [MUTED, ACCENT], 3)
    canvas.dots(handle_x, track_y, [8, 6.5], [BACKGROUND, ACCENT])
    default_x = float(scale_x(grid.default_density))
    canvas.polygon(default_x + np.array([0, -4, 4]), track_y + np.array([8, 14, 14]), FOREGROUND)
    note = "the search's threshold"
    note_offset = 8 if default_x < canvas.width / 2 else -8
    canvas.text(
        default_x + note_offset,
        track_y + 15,
        note,
        SECONDARY,
        SMALL,
        align="start" if note_offset > 0 else "end",
    )
    histogram_note = "bars: rows, by their unit's density"
    if max(default_x, canvas.width - default_x) > measure_text(note + histogram_note, SMALL) + 24:
        end = canvas.width * (note_offset > 0)
        canvas.text(end, track_y + 15, histogram_note, SECONDARY, SMALL, align="end" if end else "start")
    edges = [0, *(xs[1:] + xs[:-1]) / 2, canvas.width]
    for step, density in enumerate(densities.tolist()):
        tooltip = f"Dense from {format_density(density)} of rows\n{format_outcome(density)}"
        canvas.target(
            edges[step],
            top + 18,
            edges[step + 1],
            track_y + 22,
            tooltip,
            {"min_density": density},
            mode="drag",
        )
