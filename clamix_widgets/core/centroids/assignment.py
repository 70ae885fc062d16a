"""Incremental nearest-centre assignment, which skips the rows whose label cannot have changed."""

import numpy as np
from numpy.typing import NDArray

from ..arrays import FloatArray, IndexArray, RowSelector
from ..threads import map_blocks
from .centers import compute_median
from .families import Family, euclidean_distances, find_two_smallest, get_block_size, manhattan_distances

_MIN_OPTIMIZED_ROWS = 500
# Below this value of n_rows * n_centers, computing all float32 distances is as fast as pruning.
_MIN_PRUNED_DISTANCES = 40_000


class PreparedRows:
    """Rows after `family.prepare`, with their float32 copy. All restarts share one instance."""

    def __init__(self, X: FloatArray, family: Family) -> None:
        self.X = X
        self.family = family
        self.float32_distances = (
            _Float32Distances(X)
            if family.distance is euclidean_distances and len(X) > _MIN_OPTIMIZED_ROWS
            else None
        )

    def approximate_losses(self, block_rows: slice, centers: FloatArray) -> NDArray[np.floating]:
        """Compute the family's losses to a relative error of 1%, in shape (n_centers, n_rows)."""
        if self.float32_distances is None or not self.family.is_least_squares:
            return self.family.compute_loss(self.family.compute_distances(self.X[block_rows], centers)).T
        squared_distances, error = self.float32_distances.compute_squared_distances(block_rows, centers)
        uncertain = np.flatnonzero(~(squared_distances.min(axis=0) / 100 > error))
        losses = squared_distances.astype(np.float64)
        losses[:, uncertain] = euclidean_distances(self.X[block_rows][uncertain], centers).T ** 2
        return losses


class Assigner:
    """Assigns each row to its exact nearest centre. Ties go to the lowest index.

    A row's margin is a lower bound on its second-smallest distance minus its smallest. By the triangle
    inequality, an update reduces it by at most the shifts of the two centres, so only rows whose margin is
    not positive are recomputed (Hamerly's k-means).
    """

    def __init__(self, rows: PreparedRows) -> None:
        self._X, self._family, self._float32_distances = rows.X, rows.family, rows.float32_distances
        # On small inputs, maintaining the margins costs more than it saves.
        self._can_prune = (
            rows.family.distance in (euclidean_distances, manhattan_distances)
            and len(rows.X) > _MIN_OPTIMIZED_ROWS
        )
        self._labels = np.empty(len(rows.X), np.intp)
        self._margins = np.empty(len(rows.X))
        self._centers: FloatArray | None = None

    def __call__(self, centers: FloatArray) -> IndexArray:
        stale = self._find_stale_rows(centers)
        self._centers = centers.copy()
        # The float32 product needs larger blocks to amortise the per-call overhead.
        block_size = (
            get_block_size(centers)
            if self._float32_distances is None
            else max(256, min(50_000, 2**21 // sum(centers.shape)))
        )
        if stale is None:
            map_blocks(lambda rows: self._assign_rows(rows, centers), len(self._X), block_size)
        else:
            map_blocks(
                lambda block_rows: self._assign_rows(stale[block_rows], centers), len(stale), block_size
            )
        return self._labels.copy()

    def _find_stale_rows(self, centers: FloatArray) -> NDArray[np.intp] | None:
        """Return the indices of the rows whose label may have changed, or None to recompute all rows."""
        if self._centers is None or not self._can_prune or len(centers) == 1:
            return None
        if self._float32_distances is not None and len(self._X) * len(centers) < _MIN_PRUNED_DISTANCES:
            return None
        shifts = np.linalg.norm(
            centers - self._centers, 2 if self._family.distance is euclidean_distances else 1, axis=1
        )
        second_largest, largest = np.sort(shifts)[-2:]
        self._margins -= ((shifts + np.where(shifts == largest, second_largest, largest)) * (1 + 1e-9))[
            self._labels
        ]
        stale = np.flatnonzero(self._margins <= 0)
        # Gathering a row costs about as much as computing its distances.
        return stale if len(stale) < len(self._X) / 3 else None

    def _assign_rows(self, rows: RowSelector, centers: FloatArray) -> None:
        if self._float32_distances is not None:
            self._labels[rows], margins = self._float32_distances.find_nearest(rows, centers)
            self._margins[rows] = margins
            uncertain = np.flatnonzero(~(margins > 0))
            if not len(uncertain):
                return
            rows = uncertain + rows.start if isinstance(rows, slice) else rows[uncertain]
        distances = self._family.compute_distances(_take_rows(self._X, rows), centers)
        if not self._can_prune:
            self._labels[rows] = distances.argmin(axis=1)
            return
        nearest = find_two_smallest(distances)
        self._labels[rows] = nearest.labels
        self._margins[rows] = nearest.second_distance * (1 - 1e-12) - nearest.distance


class _Float32Distances:
    """Squared Euclidean distances from one float32 matrix product, with a bound on the rounding error.

    A margin that is not positive, or is NaN after an overflow, means that the row needs float64.
    """

    def __init__(self, X: FloatArray) -> None:
        # Rounding error grows with the distance from the origin, so centre the rows on their median.
        self._origin = compute_median(X[:: 1 + len(X) // 128])
        # Each row is (x, 1, |x|²), to be multiplied by (−2c, |c|², 1).
        self._rows = np.empty((len(X), X.shape[1] + 2), np.float32)
        # A contiguous copy of the last column avoids a strided pass over `_rows`.
        self._squared_norms = np.empty(len(X), np.float32)

        @np.errstate(all="ignore")
        def fill_block(rows: slice) -> None:
            block = self._rows[rows]
            np.subtract(X[rows], self._origin, out=block[:, :-2])
            block[:, -2] = 1
            block[:, -1] = self._squared_norms[rows] = np.einsum("ij,ij->i", block[:, :-2], block[:, :-2])

        map_blocks(fill_block, len(X), get_block_size(X[:1]))

    @np.errstate(all="ignore")
    def compute_squared_distances(
        self, rows: RowSelector, centers: FloatArray
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return squared distances of shape (n_centers, n_rows), and an error bound for each row."""
        block = _take_rows(self._rows, rows)
        shifted = centers - self._origin
        factors = np.ones((len(centers), block.shape[1]), np.float32)
        factors[:, :-2] = -2 * shifted
        factors[:, -2] = (shifted**2).sum(axis=1)
        precision = 2 * np.finfo(np.float32).eps * (block.shape[1] + 4)
        return factors @ block.T, precision * (
            self._squared_norms[rows] + (factors[:, -2].max() + np.float32(1e-30))
        )

    @np.errstate(all="ignore")
    def find_nearest(self, rows: RowSelector, centers: FloatArray) -> tuple[IndexArray, NDArray[np.float32]]:
        """Return the nearest centre of each row, and a lower bound on its margin."""
        squared_distances, error = self.compute_squared_distances(rows, centers)
        minima = squared_distances.min(axis=0)
        # `argmin(axis=0)` is not vectorised. A tie has no positive margin, so it is recomputed.
        indices = np.arange(len(centers), dtype=np.min_scalar_type(len(centers)))[:, None]
        labels = ((squared_distances == minima).view(np.uint8) * indices).max(axis=0).astype(np.intp)
        squared_distances.reshape(-1)[labels * len(minima) + np.arange(len(minima))] = np.inf
        return labels, np.sqrt(squared_distances.min(axis=0) - error) - np.sqrt(minima + error)


def _take_rows(array: NDArray, rows: RowSelector) -> NDArray:
    return array[rows] if isinstance(rows, slice) else array.take(rows, axis=0)
