"""Convex hulls of large two-dimensional point sets."""

import numpy as np
from scipy.spatial import ConvexHull, QhullError

_SAMPLE_SIZE = 1024


def find_hull_vertices(points: np.ndarray) -> np.ndarray:
    """Return the indices of the hull's vertices in boundary order, for `points` of shape (n, 2).

    Collinear points give their two endpoints, and coincident points give one index.
    """
    if len(points) == 0:
        return np.empty(0, np.intp)
    try:
        candidates = _find_candidate_vertices(points)
        return candidates[ConvexHull(points[candidates]).vertices]
    except QhullError:
        coordinates = points[:, np.ptp(points, axis=0).argmax()]
        return np.unique([coordinates.argmin(), coordinates.argmax()])


def _find_candidate_vertices(points: np.ndarray) -> np.ndarray:
    """Discard the points inside an ellipse inscribed in a sample's hull, to reduce Qhull's input."""
    all_indices = np.arange(len(points))
    if len(points) < 4 * _SAMPLE_SIZE:
        return all_indices
    sample = points[:: len(points) // _SAMPLE_SIZE]
    center = sample.mean(axis=0)
    whitened, singular_values, axes = np.linalg.svd(sample - center, full_matrices=False)
    if singular_values[1] <= 1e-6 * singular_values[0]:
        return all_indices
    radius = -ConvexHull(whitened).equations[:, 2].max()
    whitening = axes / singular_values[:, None]
    x, y = whitening @ points.T - (whitening @ center)[:, None]
    return np.flatnonzero(x * x + y * y >= 0.999 * radius**2)
