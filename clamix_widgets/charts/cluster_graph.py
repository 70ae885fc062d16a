"""The neighbourhood graph in a non-linear layout, with a size or a distribution in each node."""

from collections.abc import Hashable

import numpy as np

from ..explain.distances.geometry import Geometry
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, truncate_text
from ..scene.theme import BACKGROUND, BODY, FOREGROUND, SECONDARY, SMALL, get_contrast_color
from .frame import LegendEntry, draw_hint, draw_note, start_chart
from .glyphs import build_glyphs, draw_glyphs
from .network import EDGE_ENTRY, draw_edges, format_node_tooltip, get_node_colors
from .placement import Box, separate_boxes

_LINE_HEIGHT = 14
# The fraction of the frame's area that nodes and their labels may cover.
_FILL_RATIO = 0.3
_MAX_RADIUS, _MAX_STRETCH = 46, 1.7


def build_graph_chart(
    geometry: Geometry,
    width: float,
    *,
    cluster: Hashable,
    variable: Hashable | None = None,
    glyph: str = "auto",
) -> Scene:
    """Build the graph. A node shows its cluster's size or, if `variable` is given, its distribution."""
    profile, n_nodes = geometry.profile, len(geometry)
    names = [profile.name(label) for label in geometry.clusters]
    sizes = profile.sizes.to_numpy(float)[geometry.cluster_indices]
    glyphs = None if variable is None else build_glyphs(geometry, variable, glyph)
    if glyphs is None:
        title, legend = "Which clusters are neighbours", [LegendEntry("area: the cluster's size", mark="dot")]
        captions = [format_percent(share) for share in sizes / profile.sizes.sum()]
    else:
        title, legend, captions = f"{variable} across neighbouring clusters", glyphs.legend, glyphs.captions
    canvas, top = start_chart(width, title, [*legend, EDGE_ENTRY])

    has_long_names = max(measure_text(name, SMALL) for name in names) > 24
    preferred_height = n_nodes * (5_200 if has_long_names else 2_600) / _FILL_RATIO / width
    height = float(np.clip(preferred_height, 260 if n_nodes < 4 else 480, 1_100))
    frame = Box(2, top + 6, width - 2, top + 6 + height)
    area_per_node = _FILL_RATIO * width * height / n_nodes
    n_lines = 2 if area_per_node > 2_400 else 1 if area_per_node > 700 else 0
    max_label_width = float(np.clip(area_per_node / 45, 40, min(230, width / 3.2)))
    radius = float(np.clip(np.sqrt(area_per_node) / 2 - 3 * n_lines, 4, _MAX_RADIUS))
    radii = np.full(n_nodes, radius)
    if glyphs is None:
        radii = np.maximum(radius * np.sqrt(sizes / sizes.max()), min(radius, 4))

    name_fits = [
        glyphs is None and measure_text(n, BODY, True) / 2 + 2 + r / 6 <= r and r >= 8
        for n, r in zip(names, radii, strict=True)
    ]
    caption_fits = [
        bool(is_name_inside and r >= 24) for is_name_inside, r in zip(name_fits, radii, strict=True)
    ]
    labels = [
        [(truncate_text(name, max_label_width, BODY, True), BODY, True)]
        * (not is_name_inside and n_lines > 0)
        + [(truncate_text(caption, max_label_width, SMALL), SMALL, False)]
        * (n_lines > 1 and not is_caption_inside)
        for name, caption, is_name_inside, is_caption_inside in zip(
            names, captions, name_fits, caption_fits, strict=True
        )
    ]
    label_heights = np.array([_LINE_HEIGHT * len(lines) + 3 * bool(lines) for lines in labels])
    widths = np.array([max((measure_text(*line) for line in lines), default=0) for lines in labels])
    half_sizes = np.column_stack([np.maximum(radii, widths / 2 + 2), radii + label_heights / 2]) + min(
        radius / 4, 9
    )
    centers = separate_boxes(_fit_layout(geometry.compute_layout(), half_sizes, frame), half_sizes, frame)
    # Remove the unused height of a flat layout, such as a chain.
    centers[:, 1] -= (centers - half_sizes)[:, 1].min() - frame.y0
    bottom = (centers + half_sizes)[:, 1].max()
    is_label_above = _should_label_above(geometry.edge_weights, centers)
    centers[:, 1] += np.where(is_label_above, 0.5, -0.5) * label_heights

    note = draw_edges(canvas, geometry, centers, radii + 1.5, cluster, float(np.clip(radius / 3.5, 2, 9)))
    colors = get_node_colors(geometry)
    canvas.dots(centers[:, 0], centers[:, 1], radii + 1.5, BACKGROUND)
    if glyphs is None:
        canvas.dots(centers[:, 0], centers[:, 1], radii, colors)
    else:
        draw_glyphs(canvas, geometry, glyphs, centers, radius)
    _draw_labels(
        canvas,
        labels,
        centers[:, 0],
        centers[:, 1] + np.where(is_label_above, -radii - label_heights, radii + 3),
    )
    for node, (x, y) in enumerate(centers):
        if name_fits[node]:
            text_color = get_contrast_color(colors[node])
            canvas.text(
                x, y - 7 * caption_fits[node], names[node], text_color, BODY, bold=True, align="middle"
            )
            canvas.text(x, y + 8, captions[node] * caption_fits[node], text_color, SMALL, align="middle")
        tooltip = format_node_tooltip(geometry, node) + (
            "" if glyphs is None else f"\n{glyphs.tooltips[node]}"
        )
        diameter = 2 * radii[node] + 8
        canvas.target(
            *Box.from_center(x, y, diameter, diameter),
            tooltip,
            {"cluster": geometry.clusters[node]},
            shape="circle",
        )

    notes = [geometry.format_note(), note]
    if not n_lines:
        draw_hint(canvas, "Point at a node for its name.")
    if n_unassigned := int(profile.row_counts[profile.unassigned].sum()):
        notes.append(f"Left out: {format_count(n_unassigned, 'unassigned ' + profile.unit_name)}.")
    return canvas.scene(draw_note(canvas, bottom + 8, " ".join(filter(None, notes))))


def _fit_layout(layout: np.ndarray, half_sizes: np.ndarray, frame: Box) -> np.ndarray:
    """Scale `layout` to `frame`, aligning their long sides and limiting distortion to `_MAX_STRETCH`."""
    available_size = np.array([frame.x1 - frame.x0, frame.y1 - frame.y0]) - 2 * half_sizes.max(axis=0)
    if available_size[1] > 1.2 * available_size[0]:
        layout = layout[:, ::-1]
    low, high = layout.min(axis=0), layout.max(axis=0)
    factors = available_size / np.maximum(high - low, 1e-9)
    factors = np.minimum(factors, _MAX_STRETCH * factors.min())
    if len(layout) == 2:
        factors = np.minimum(factors, 360)
    return frame.center + (layout - (low + high) / 2) * factors


def _should_label_above(strength: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return a mask of the nodes whose edges mostly point down, where they would cross a label."""
    offsets = centers[None] - centers[:, None]
    sines = offsets[..., 1] / np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
    return (strength * sines**3).sum(axis=1) > 0.02


def _draw_labels(
    canvas: Canvas, labels: list[list[tuple[str, int, bool]]], xs: np.ndarray, tops: np.ndarray
) -> None:
    """Draw each label's (text, size, bold) lines down from `tops`, on a background that covers the edges."""
    patches = []
    for lines, x, top in zip(labels, xs, tops, strict=True):
        for line_index, (text, size, bold) in enumerate(lines):
            y = top + _LINE_HEIGHT * (line_index + 0.5)
            patches.append(Box.from_center(x, y, measure_text(text, size, bold) + 6, _LINE_HEIGHT))
            canvas.text(x, y, text, FOREGROUND if bold else SECONDARY, size, bold=bold, align="middle")
    if patches:
        x0, y0, x1, y1 = np.transpose(patches)
        canvas.rects(x0, y0, x1, y1, BACKGROUND, 0.85)
