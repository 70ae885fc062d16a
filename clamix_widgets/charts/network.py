"""Edges and node tooltips, shared by the map and the graph."""

from collections.abc import Hashable

import numpy as np

from ..core.graph_layout import select_strong_edges
from ..explain.distances.geometry import Geometry
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.theme import FOREGROUND
from .frame import LegendEntry, cluster_colors, format_cluster_name, format_cluster_size

EDGE_ENTRY = LegendEntry("neighbours: the thicker, the less separated", FOREGROUND, "line", 0.55)
_MIN_EDGE_STRENGTH = 0.1


def get_node_colors(geometry: Geometry) -> np.ndarray:
    return np.array(cluster_colors(geometry.profile))[geometry.cluster_indices]


def format_node_tooltip(geometry: Geometry, node: int) -> str:
    profile, neighborhood = geometry.profile, geometry.neighborhood_by_node
    lines = [
        profile.format_title(geometry.clusters[node]),
        format_cluster_size(profile, geometry.cluster_indices[node]),
    ]
    if len(geometry) > 1:
        nearest = neighborhood.second_shares[node].argmax()
        lines += [
            f"Mean shadow: {neighborhood.mean_shadows[node]:.3f}",
            f"Next nearest for {format_percent(neighborhood.second_shares[node, nearest])}: "
            + format_cluster_name(profile, geometry.clusters[nearest]),
        ]
    return "\n".join(lines)


def draw_edges(
    canvas: Canvas,
    geometry: Geometry,
    centers: np.ndarray,
    radii: np.ndarray,
    selected: Hashable,
    max_width: float,
    strongest_only: bool = False,
) -> str:
    """Draw edges of width `max_width` * (s_ij + s_ji), and return a note on the omitted edges.

    If `strongest_only`, draw only each cluster's strongest edge and the edges of `selected`.
    """
    strength, selected_node = geometry.edge_weights, geometry.get_node(selected)
    pairs = select_strong_edges(strength, _MIN_EDGE_STRENGTH)
    if strongest_only:
        is_strongest = strength[pairs[:, 0], pairs[:, 1]] >= strength.max(axis=1)[pairs].min(axis=1)
        pairs = pairs[is_strongest | (pairs == selected_node).any(axis=1)]
    directions = centers[pairs[:, 1]] - centers[pairs[:, 0]]
    lengths = np.hypot(*directions.T)
    directions /= np.maximum(lengths, 1e-9)[:, None]
    starts = centers[pairs[:, 0]] + directions * radii[pairs[:, :1]]
    ends = centers[pairs[:, 1]] - directions * radii[pairs[:, 1:]]
    lines = np.hstack([starts, ends])
    is_visible = lengths > radii[pairs].sum(axis=1)
    widths = np.maximum(np.round(4 * max_width * strength[pairs[:, 0], pairs[:, 1]]) / 4, 0.75)
    opacities = np.where((pairs == selected_node).any(axis=1), 0.62, 0.3)
    for width in np.unique(widths[is_visible]).tolist():
        has_width = is_visible & (widths == width)
        x0, y0, x1, y1 = lines[has_width].T
        canvas.segments(x0, y0, x1, y1, FOREGROUND, width, opacities[has_width])
    for (i, j), (x0, y0, x1, y1) in zip(pairs[is_visible].tolist(), lines[is_visible], strict=True):
        i, j = (j, i) if j == selected_node else (i, j)
        key = {
            "cluster": geometry.clusters[i],
            "against": geometry.profile.as_reference(geometry.clusters[j]),
        }
        canvas.target(x0, y0, x1, y1, _format_edge_tooltip(geometry, i, j), key, shape="line")
    n_edges = int(np.count_nonzero(np.triu(strength, 1)))
    return (
        f"Not drawn: {format_count(n_edges - len(pairs), 'weaker edges')} of {n_edges:,}."
        if len(pairs) < n_edges
        else ""
    )


def _format_edge_tooltip(geometry: Geometry, i: int, j: int) -> str:
    shares, profile = geometry.neighborhood_by_node.second_shares, geometry.profile
    first, second = (format_cluster_name(profile, geometry.clusters[node]) for node in (i, j))
    return (
        f"{profile.format_title(geometry.clusters[i])} and {second}\n"
        f"Similarity, both ways added: {geometry.edge_weights[i, j]:.3f}\n"
        f"{format_percent(shares[i, j])} of {first} is next nearest to {second}\n"
        f"{format_percent(shares[j, i])} of {second} is next nearest to {first}\n"
        "Click to compare them"
    )
