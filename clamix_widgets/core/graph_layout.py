"""Two-dimensional layout of a weighted graph of clusters."""

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from .pca import compute_principal_axes

_N_STARTS, _MAX_MULTISTART_NODES = 12, 30
_EDGES_PER_NODE = 2.5


def select_strong_edges(strength: np.ndarray, min_strength: float) -> np.ndarray:
    """Select the edges (i, j) to draw, of shape (n_edges, 2), in order of increasing strength.

    Each node keeps its strongest edge. Other edges need `min_strength`, and their number is limited in
    proportion to the node count.
    """
    first, second = np.nonzero(np.triu(strength, 1))
    order = np.argsort(strength[first, second], kind="stable")
    first, second = first[order], second[order]
    strongest_neighbor = strength.argmax(axis=1)
    is_selected = strength[first, second] >= min_strength
    is_selected[: -max(28, int(_EDGES_PER_NODE * len(strength)))] = False
    is_selected |= (strongest_neighbor[first] == second) | (strongest_neighbor[second] == first)
    return np.column_stack([first, second])[is_selected]


def compute_graph_layout(strength: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """Compute coordinates of shape (n_nodes, 2) whose distances approximate shortest-path lengths.

    This minimises Kamada and Kawai's stress; edge length falls with `strength`. With `start`, the result is a
    nearby local minimum. Otherwise its first principal axis is horizontal.
    """
    n_nodes = len(strength)
    if n_nodes < 3:
        return np.array([[-0.5, 0.0], [0.5, 0.0]])[:n_nodes]
    edge_lengths = np.where(strength > 0, 1 / (0.3 + np.sqrt(strength)), 0)
    path_lengths = shortest_path(edge_lengths, directed=False)
    path_lengths[np.isinf(path_lengths)] = path_lengths[np.isfinite(path_lengths)].max() + 1
    rng = np.random.default_rng(0)
    if start is not None:
        return _minimize_stress(path_lengths, start + 1e-3 * rng.standard_normal((1, n_nodes, 2)))
    starts = rng.standard_normal((_N_STARTS if n_nodes <= _MAX_MULTISTART_NODES else 1, n_nodes, 2))
    # PCA of the path lengths gives a good initial layout.
    starts[0] = 1e-3 * starts[0] + compute_principal_axes(path_lengths, n_largest=2).project(
        path_lengths, [0, 1]
    )
    coordinates = _minimize_stress(path_lengths, starts)
    return compute_principal_axes(coordinates).project(coordinates, [0, 1])


def _minimize_stress(path_lengths: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Run stress majorisation from `starts` (n_starts, n_nodes, 2), and return the best layout."""
    weights = np.divide(1, path_lengths**2, out=np.zeros_like(path_lengths), where=path_lengths > 0)
    weighted_lengths = weights * path_lengths
    # The constant term makes the Laplacian invertible, and only centres the layout on the origin.
    inverse_laplacian = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / len(path_lengths))
    coordinates = starts
    for _ in range(int(np.clip(2e7 / path_lengths.size, 10, 120))):
        distances = np.stack([cdist(layout, layout) for layout in coordinates])
        ratios = weighted_lengths / (distances + 1e-12)
        coordinates = inverse_laplacian @ (
            ratios.sum(axis=2, keepdims=True) * coordinates - ratios @ coordinates
        )
    return coordinates[(weights * (distances - path_lengths) ** 2).sum(axis=(1, 2)).argmin()]
