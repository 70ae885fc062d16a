"""A two-dimensional projection of the rows, with the clusters' hulls, centres and neighbourhood graph."""

from collections.abc import Collection, Hashable
from itertools import compress

import numpy as np

from ..core.sampling import sample_row_indices
from ..explain.distances.geometry import Geometry
from ..explain.distances.members import get_row_names
from ..explain.distances.projection import Arrow, Outlines, Plane, compute_outlines
from ..explain.wording import format_count
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, truncate_text
from ..scene.theme import (
    BACKGROUND,
    BODY,
    FOREGROUND,
    MUTED,
    SECONDARY,
    SMALL,
    UNASSIGNED,
    get_contrast_color,
)
from .color_scales import RowColors, compute_row_colors
from .frame import LegendEntry, cluster_colors, draw_hint, draw_note, start_chart
from .map_axes import Scales, draw_axes
from .map_hulls import MAX_DETAILED_CLUSTERS, add_hull_targets, draw_hulls
from .network import EDGE_ENTRY, draw_edges, format_node_tooltip, get_node_colors
from .placement import Box, LabelPlacer, separate_boxes

LAYERS = ("points", "hulls", "centers", "edges", "arrows")

# Above this cluster count, only the selected cluster and its neighbours are drawn in full.
_MAX_FULL_CLUSTERS = 30
_MAX_FOCUS_NEIGHBORS = 4
_LABELED_RADIUS = 11
_MAX_TOOLTIP_POINTS = 1_500
_MAX_LABEL_WIDTH = 220
_HULL_TEXTS = "inner hull: the half nearest to the centre", "outer: 2.5 times as far"
_CONTOUR_TEXTS = "inner hull: the densest half", "outer: the densest 90%"


def build_map_chart(
    geometry: Geometry,
    plane: Plane,
    width: float,
    *,
    cluster: Hashable,
    layers: Collection[str] = LAYERS,
    n_points: int = 2_000,
    n_arrows: int = 6,
    color: Hashable | None = None,
) -> Scene:
    """Build the map on `plane`, with `cluster` emphasized. The layout does not depend on `layers`.

    `color` names a variable that colours the points in place of their clusters.
    """
    profile, hull_outlines = geometry.profile, compute_outlines(geometry, plane)
    sample = sample_row_indices(len(plane.coordinates), n_points)
    arrows = plane.select_arrows(n_arrows)
    title = "The clusters on their principal components" if plane.components else "The clusters on a map"
    row_colors = None if color is None else compute_row_colors(profile, color, sample)
    if color is not None:
        title = f"{profile.variable(color).title} on the map of the clusters"
    _, top_with_all_layers = start_chart(
        width, title, _build_legend(geometry, plane, LAYERS, bool(arrows), row_colors)
    )
    canvas, top = start_chart(width, title, _build_legend(geometry, plane, layers, bool(arrows), row_colors))
    top = max(top, top_with_all_layers)
    low, high = _compute_limits(plane.coordinates[sample], hull_outlines)
    # At a notebook's width, the map and its controls fit on a laptop screen.
    height = float(np.clip(0.5 * width, 340, 600))
    scales = draw_axes(canvas, plane.titles, Box(0, top + 2, width - 1, top + 2 + height), low, high)

    notes, selected_node = [], geometry.get_node(cluster)
    focus = _select_focus_nodes(geometry, selected_node)
    if "hulls" in layers:
        add_hull_targets(canvas, geometry, hull_outlines, scales, focus, selected_node)
    if "points" in layers:
        n_outside = _draw_points(canvas, geometry, plane, sample, scales, focus, cluster, row_colors)
        if len(sample) < len(plane.coordinates):
            n_rows = format_count(len(plane.coordinates), profile.unit_name)
            notes.append(f"Points are a fixed sample of {len(sample):,}; hulls and edges use all {n_rows}.")
        if n_outside:
            notes.append(f"Off the map: {format_count(n_outside, 'outlying points')}.")
    if "hulls" in layers:
        hull_colors = get_node_colors(geometry) if row_colors is None else None
        draw_hulls(canvas, hull_outlines, hull_colors, scales, focus, selected_node)
        if len(focus) < len(geometry):
            notes.append("The selected cluster and its closest neighbours are picked out.")
    tips = _compute_arrow_tips(arrows, scales)
    if "arrows" in layers:
        _draw_arrows(canvas, scales(np.zeros(2)), tips)

    radii = _compute_center_radii(geometry)
    true_centers = scales(hull_outlines.centers)
    marker_centers = separate_boxes(true_centers, np.column_stack([radii, radii]) + 1.5, scales.frame)
    if "edges" in layers:
        ends, gaps = (marker_centers, radii) if "centers" in layers else (true_centers, 0 * radii)
        is_full = len(geometry) <= _MAX_FULL_CLUSTERS
        notes.append(
            draw_edges(
                canvas, geometry, ends, gaps, cluster, 5 if is_full else 2.5, strongest_only=not is_full
            )
        )
    placer = LabelPlacer(scales.frame)
    for (x, y), radius in zip(marker_centers, radii, strict=True):
        placer.reserve(Box.from_center(x, y, 2 * radius, 2 * radius))
    for x, y in tips:
        placer.reserve(Box.from_center(x, y, 6, 6))
    if "centers" in layers:
        _draw_centers(canvas, geometry, true_centers, marker_centers, radii)
        if n_unlabeled := _label_centers(canvas, geometry, focus, marker_centers, radii, placer):
            notes.append(f"Not named: {format_count(n_unlabeled, 'centres')}.")
            draw_hint(canvas, "Point at a centre for its name.")
    if "arrows" in layers:
        _label_arrows(canvas, geometry, arrows, scales(np.zeros(2)), tips, placer)
    note = " ".join(filter(None, [geometry.format_note(), *notes]))
    return canvas.scene(draw_note(canvas, scales.frame.y1 + 40, note))


def _build_legend(
    geometry: Geometry, plane: Plane, layers: Collection[str], has_arrows: bool, row_colors: RowColors | None
) -> list[LegendEntry]:
    entries = [] if row_colors is None else list(row_colors.legend)
    # The centres are labelled; without that layer the colours need legend entries.
    if "centers" not in layers and row_colors is None and len(geometry) <= MAX_DETAILED_CLUSTERS:
        titles = map(geometry.profile.format_title, geometry.clusters)
        entries += [
            LegendEntry(text, color, "dot")
            for text, color in zip(titles, get_node_colors(geometry), strict=True)
        ]
    if "points" in layers and row_colors is None and geometry.profile.unassigned.any():
        entries.append(LegendEntry("unassigned", UNASSIGNED, "dot"))
    if "hulls" in layers:
        inner, outer = _HULL_TEXTS if plane.components else _CONTOUR_TEXTS
        if row_colors is None:
            entries += [
                LegendEntry(inner, SECONDARY, opacity=0.45),
                LegendEntry(outer, SECONDARY, opacity=0.14),
            ]
        else:
            entries.append(LegendEntry("a cluster's outer hull", SECONDARY, "line", 0.5))
    if "edges" in layers and len(geometry) > 1:
        entries.append(EDGE_ENTRY)
    if "arrows" in layers and has_arrows:
        entries.append(LegendEntry("arrows: where a variable rises", mark="none"))
    return entries


def _compute_limits(points: np.ndarray, hull_outlines: Outlines) -> tuple[np.ndarray, np.ndarray]:
    """Return axis limits that contain all centres and hulls, and all `points` except distant outliers."""
    rings = [polygon[0] for polygons in hull_outlines.outer for polygon in polygons]
    corners = np.concatenate([hull_outlines.centers, *rings, np.quantile(points, [0.02, 0.98], axis=0)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    max_overshoot = np.where(high > low, 0.6 * (high - low), np.inf)
    corners = np.concatenate(
        [corners, points[((points >= low - max_overshoot) & (points <= high + max_overshoot)).all(axis=1)]]
    )
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = np.where(high > low, 0.05 * (high - low), np.maximum(np.abs(high) * 1e-3, 1))
    return low - margin, high + margin


def _draw_points(
    canvas: Canvas,
    geometry: Geometry,
    plane: Plane,
    sample: np.ndarray,
    scales: Scales,
    focus: list[int],
    selected: Hashable,
    row_colors: RowColors | None,
) -> int:
    """Draw the rows in `sample`, and return the number that lie outside the frame."""
    profile, points = geometry.profile, plane.coordinates[sample]
    is_visible = ((points >= scales.low) & (points <= scales.high)).all(axis=1)
    rows, (x, y) = sample[is_visible], scales(points[is_visible]).T
    cluster_indices = geometry.get_row_cluster_indices(rows)
    radius = float(np.interp(len(rows), [100, 500, 2_000], [3.2, 2.5, 1.9]))
    if row_colors is None:
        is_selected = cluster_indices == profile.get_cluster_index(selected)
        in_focus = (
            np.isin(cluster_indices, geometry.cluster_indices[focus]) | profile.unassigned[cluster_indices]
        )
        colors = np.where(in_focus, np.array(cluster_colors(profile))[cluster_indices], MUTED)
        layers, opacities, values = is_selected, np.where(is_selected, 0.85, 0.6), [""] * len(rows)
    else:
        colors, layers, opacities = (
            row_colors.colors[is_visible],
            row_colors.layers[is_visible],
            np.full(len(rows), 0.9),
        )
        values = [f"\n{text}" for text in compress(row_colors.texts, is_visible)]
    for layer in np.unique(layers):
        in_layer = layers == layer
        canvas.dots(x[in_layer], y[in_layer], radius, colors[in_layer], opacities[in_layer])
    if len(rows) <= _MAX_TOOLTIP_POINTS:
        heading, names = get_row_names(profile, rows)
        titles = [profile.format_title(cluster) for cluster in profile.clusters]
        for name, value, cluster_index, px, py in zip(
            names, values, cluster_indices.tolist(), x.tolist(), y.tolist(), strict=True
        ):
            tooltip = f"{heading} {name}" if name.isdigit() else name
            tooltip, key = (
                f"{tooltip}\n{titles[cluster_index]}{value}",
                {"cluster": profile.clusters[cluster_index]},
            )
            canvas.target(px - 5, py - 5, px + 5, py + 5, tooltip, key, shape="circle", mode="shortcut")
    return int((~is_visible).sum())


def _select_focus_nodes(geometry: Geometry, selected_node: int) -> list[int]:
    """Return the nodes that get hulls: all, or above `_MAX_FULL_CLUSTERS` the selected one and its neighbours."""
    if len(geometry) <= _MAX_FULL_CLUSTERS:
        return np.argsort(-geometry.neighborhood_by_node.sizes, kind="stable").tolist()
    if selected_node < 0:
        return []
    strength = geometry.edge_weights[selected_node]
    return [
        selected_node,
        *(node for node in np.argsort(-strength)[:_MAX_FOCUS_NEIGHBORS].tolist() if strength[node]),
    ]


def _compute_arrow_tips(arrows: list[Arrow], scales: Scales) -> np.ndarray:
    """Return the arrow tips in pixels, scaling all loadings by one factor to 80% of the axis limits."""
    loadings = np.array([arrow[2:] for arrow in arrows]).reshape(-1, 2)
    extents = np.where(loadings > 0, scales.high, -scales.low).clip(0.05 * (scales.high - scales.low))
    return scales(loadings * 0.8 / (np.abs(loadings) / extents).max(initial=1e-300))


def _draw_arrows(canvas: Canvas, origin: np.ndarray, tips: np.ndarray) -> None:
    for tip in tips:
        direction = (tip - origin) / max(float(np.hypot(*(tip - origin))), 1e-9)
        base, normal = tip - 8 * direction, 3 * direction[::-1] * [-1, 1]
        canvas.segments(origin[0], origin[1], base[0], base[1], SECONDARY, 1, 0.8, dash=3)
        x, y = np.transpose([tip, base + normal, base - normal])
        canvas.polygon(x, y, SECONDARY)


def _label_arrows(
    canvas: Canvas,
    geometry: Geometry,
    arrows: list[Arrow],
    origin: np.ndarray,
    tips: np.ndarray,
    placer: LabelPlacer,
) -> None:
    variables = {variable.name for variable in geometry.profile.variables}
    for arrow, tip in zip(arrows, tips, strict=True):
        text = truncate_text(arrow.text, min(_MAX_LABEL_WIDTH, canvas.width / 3), SMALL)
        angle = float(np.arctan2(*(tip - origin)[::-1]))
        box = placer.place_label(tip[0], tip[1], (measure_text(text, SMALL) + 8, 16), (4, 14, 28, 44), angle)
        if box is not None:
            _draw_label(canvas, box, tip, 8, text, SMALL, bold=False)
        tooltip = f"{arrow.text}\nLoadings: {arrow.x:.3f} across, {arrow.y:.3f} up"
        key = {"variable": arrow.variable} if arrow.variable in variables else None
        canvas.target(*(box or Box.from_center(tip[0], tip[1], 12, 12)), tooltip, key)


def _draw_label(
    canvas: Canvas, box: Box, anchor: np.ndarray, max_distance: float, text: str, size: int, bold: bool
) -> None:
    """Draw a label in `box`, with a leader line if it is more than `max_distance` from `anchor`."""
    nearest = anchor.clip(box[:2], box[2:])
    if np.abs(nearest - anchor).max() > max_distance:
        start = anchor + (nearest - anchor) * (max_distance - 4) / np.hypot(*(nearest - anchor))
        canvas.segments(start[0], start[1], nearest[0], nearest[1], SECONDARY, 0.75)
    canvas.rects(*box, BACKGROUND, 0.82)
    canvas.text(box.center[0], box.center[1], text, FOREGROUND, size, bold=bold, align="middle")


def _compute_center_radii(geometry: Geometry) -> np.ndarray:
    """Return the radius of each centre marker, which is enlarged to contain a short name."""
    if len(geometry) > _MAX_FULL_CLUSTERS:
        return np.full(len(geometry), 4.0)
    widths = np.array(
        [measure_text(geometry.profile.name(cluster), SMALL, bold=True) for cluster in geometry.clusters]
    )
    return np.where(widths <= 22, np.maximum(_LABELED_RADIUS, widths / 2 + 3), 7)


def _draw_centers(
    canvas: Canvas,
    geometry: Geometry,
    true_centers: np.ndarray,
    marker_centers: np.ndarray,
    radii: np.ndarray,
) -> None:
    colors, (x, y) = get_node_colors(geometry), marker_centers.T
    # A displaced marker has a leader line to its true coordinates.
    is_displaced = np.hypot(*(marker_centers - true_centers).T) > radii
    true_x, true_y = true_centers[is_displaced].T
    canvas.segments(true_x, true_y, x[is_displaced], y[is_displaced], colors[is_displaced], 1.2)
    canvas.dots(true_x, true_y, 2, colors[is_displaced])
    canvas.dots(x, y, radii + 1.5, BACKGROUND)
    canvas.dots(x, y, radii, colors)


def _label_centers(
    canvas: Canvas,
    geometry: Geometry,
    focus: list[int],
    marker_centers: np.ndarray,
    radii: np.ndarray,
    placer: LabelPlacer,
) -> int:
    """Label the centres in `focus`, then the largest, where space allows. Return the number left unlabelled."""
    colors, is_full, n_labeled = get_node_colors(geometry), len(geometry) <= _MAX_FULL_CLUSTERS, 0
    size = BODY if len(geometry) <= MAX_DETAILED_CLUSTERS else SMALL
    tooltips = [format_node_tooltip(geometry, node) for node in range(len(geometry))]
    largest = np.argsort(-geometry.neighborhood_by_node.sizes, kind="stable")[:MAX_DETAILED_CLUSTERS].tolist()
    for node in dict.fromkeys([*focus, *largest]):
        (x, y), radius, cluster = marker_centers[node], radii[node], geometry.clusters[node]
        name = geometry.profile.name(cluster)
        if radius >= _LABELED_RADIUS:
            canvas.text(x, y, name, get_contrast_color(colors[node]), SMALL, bold=True, align="middle")
            n_labeled += 1
            continue
        text = truncate_text(name, min(_MAX_LABEL_WIDTH, canvas.width / 3.5), size, True)
        bold = is_full or node in focus
        gaps = (radius + 2, radius + 14, radius + 28)
        if box := placer.place_label(x, y, (measure_text(text, size, bold) + 6, size + 4), gaps):
            _draw_label(canvas, box, marker_centers[node], radius + 6, text, size, bold)
            canvas.target(*box, tooltips[node], {"cluster": cluster})
            n_labeled += 1
    for (x, y), diameter, tooltip, cluster in zip(
        marker_centers, 2 * radii + 8, tooltips, geometry.clusters, strict=True
    ):
        canvas.target(
            *Box.from_center(x, y, diameter, diameter), tooltip, {"cluster": cluster}, shape="circle"
        )
    return len(geometry) - n_labeled
