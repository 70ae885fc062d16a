"""Contours of the density of two-dimensional points, which unlike a convex hull enclose no empty space."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from contourpy import FillType, contour_generator
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from .arrays import FloatArray
from .sampling import sample_row_indices

# A polygon's outer ring, then its holes. Each ring has shape (n_vertices, 2), and does not repeat its start.
type Polygon = list[FloatArray]

_GRID_SIZE, _SAMPLE_ROWS, _NEIGHBOR_RANK = 96, 1_000, 6
_MIN_ROWS = 2 * _NEIGHBOR_RANK


def find_density_regions(
    points: FloatArray, weights: FloatArray | None, shares: Sequence[float], scales: FloatArray
) -> tuple[FloatArray, list[list[Polygon]]]:
    """Find a central point, and for each of `shares` the densest region that holds that share of `points`.

    The kernel is round after the two axes are divided by `scales`. Too few points have no regions.
    """
    points = points / scales
    sample = points[sample_row_indices(len(points), _SAMPLE_ROWS)]
    radii = KDTree(sample).query(sample, [min(_NEIGHBOR_RANK + 1, len(sample))])[0][:, 0]
    # The median of a crescent, or of two islands, lies outside them.
    dense = sample[radii <= np.median(radii)]
    center = dense[np.linalg.norm(dense - np.median(sample, axis=0), axis=1).argmin()] * scales
    if len(points) < _MIN_ROWS:
        return center, [[] for _ in shares]
    # The grid omits isolated points, which would make its cells coarse.
    covered = sample[radii <= np.quantile(radii, max(*shares, 0.95))]
    bandwidth = max(float(np.median(radii)), float(np.ptp(covered, axis=0).max()) / _GRID_SIZE, 1e-3)
    limits = np.column_stack([covered.min(axis=0) - 3 * bandwidth, covered.max(axis=0) + 3 * bandwidth])
    counts, x_edges, y_edges = np.histogram2d(
        points[:, 0], points[:, 1], bins=_GRID_SIZE, range=limits.tolist(), weights=weights
    )
    cell_sizes = np.ptp(limits, axis=1) / _GRID_SIZE
    density = gaussian_filter(counts, bandwidth / cell_sizes, mode="constant")
    order = np.argsort(-density, axis=None)
    cumulative = counts.ravel()[order].cumsum() / (len(points) if weights is None else weights.sum())
    ranks = cumulative.searchsorted(np.minimum(shares, cumulative[-1]))
    x, y = x_edges[:-1] + cell_sizes[0] / 2, y_edges[:-1] + cell_sizes[1] / 2
    generator: Any = contour_generator(
        x * scales[0], y * scales[1], density.T, fill_type=FillType.OuterOffset
    )
    regions = []
    for level in density.ravel()[order[ranks]]:
        vertices, offsets = generator.filled(0.99 * level, np.inf)
        regions.append(
            [
                [ring[:-1] for ring in np.split(polygon, ring_offsets[1:-1])]
                for polygon, ring_offsets in zip(vertices, offsets, strict=True)
            ]
        )
    return center, regions
