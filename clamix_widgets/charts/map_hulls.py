"""The hulls of the map: convex on principal components, and density contours on custom coordinates."""

import numpy as np

from ..core.contours import Polygon
from ..core.hulls import find_hull_vertices
from ..explain.distances.geometry import Geometry
from ..explain.distances.projection import Outlines
from ..scene.canvas import Canvas
from ..scene.theme import SECONDARY
from .map_axes import Scales

# Above this cluster count, only the selected cluster has an outer hull.
MAX_DETAILED_CLUSTERS = 12


def draw_hulls(
    canvas: Canvas,
    outlines: Outlines,
    colors: np.ndarray | None,
    scales: Scales,
    focus: list[int],
    selected_node: int,
) -> None:
    """Draw the hulls of `focus`, the selected one last. Without `colors`, draw only the outer ones' lines."""
    others = [node for node in focus if node != selected_node]
    is_detailed = len(outlines.centers) <= MAX_DETAILED_CLUSTERS
    if colors is None:
        for node in focus:
            style = (1.4, 0.9) if node == selected_node else (0.75, 0.5)
            _draw_hull(canvas, outlines.outer[node], scales, SECONDARY, 0, *style)
        return
    for node in others if is_detailed else ():
        _draw_hull(canvas, outlines.outer[node], scales, colors[node], 0.035, 1, 0.45)
    inner_style = (0.16, 1.3, 0.85) if is_detailed else (0.1, 1, 0.6)
    for node in others:
        _draw_hull(canvas, outlines.inner[node], scales, colors[node], *inner_style)
    if selected_node >= 0:
        _draw_hull(canvas, outlines.outer[selected_node], scales, colors[selected_node], 0.1, 1.4, 0.9)
        _draw_hull(canvas, outlines.inner[selected_node], scales, colors[selected_node], 0.32, 2.2, 1)


def add_hull_targets(
    canvas: Canvas,
    geometry: Geometry,
    outlines: Outlines,
    scales: Scales,
    focus: list[int],
    selected_node: int,
) -> None:
    """Add a convex hit region for each polygon. Inner hulls have priority, then smaller clusters."""
    outer = [node for node in focus if len(geometry) <= MAX_DETAILED_CLUSTERS or node == selected_node]
    for hulls, nodes in ((outlines.outer, outer), (outlines.inner, focus)):
        for node in nodes:
            cluster = geometry.clusters[node]
            for ring, *_ in hulls[node]:
                if len(corners := scales(ring[find_hull_vertices(ring)])) > 2:
                    canvas.polygon_target(
                        corners, geometry.profile.format_title(cluster), {"cluster": cluster}
                    )


def _draw_hull(
    canvas: Canvas,
    polygons: list[Polygon],
    scales: Scales,
    color: str,
    fill: float,
    width: float,
    opacity: float,
) -> None:
    """Draw each polygon: as a thick line if it has two vertices, or as a disc if it has one."""
    for polygon in polygons:
        rings = [scales(np.vstack([ring, ring[: len(ring) > 2]])) for ring in polygon]
        if fill and len(polygon[0]) == 1:
            canvas.dots(rings[0][:, 0], rings[0][:, 1], 6, color, fill)
        elif fill and len(polygon[0]) == 2:
            canvas.line(rings[0][:, 0], rings[0][:, 1], color, 9, fill)
        elif fill:
            # A hole winds the other way, and is reached by a seam of no width from the first vertex.
            x, y = np.vstack([rings[0][:-1], *(np.vstack([rings[0][:1], hole]) for hole in rings[1:])]).T
            canvas.polygon(x, y, color, fill)
        for ring in rings:
            if len(ring) > 1:
                canvas.line(ring[:, 0], ring[:, 1], color, width, opacity)
