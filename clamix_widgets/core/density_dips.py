"""Groups of clusters that have no dip in density between them."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .arrays import FloatArray, IndexArray, safe_divide

NEIGHBOR_COUNT = 8
# The neighbours of a smaller cluster's rows are mostly in other clusters, however far away those are.
MIN_CLUSTER_ROWS = 10
# A dip is below this fraction of the lower peak, and below that peak by this many standard errors.
MAX_DIP_RATIO, MIN_DIP_Z_SCORE = 0.75, 3.0
# The line between two centres is divided into steps. A window is a quarter or a half of the line.
_STEP_COUNT, _WINDOW_STEPS = 16, (4, 8)
# In many dimensions every two clusters touch, so each is compared only with those that it touches most.
_MAX_CONTACTS = 3
_MAX_CORRELATED_FEATURES = 500
# Two indicators with this variance differ by as much as a uniform variable that covers their range.
_INDICATOR_VARIANCE = 1 / 6
_BLOCK_ROWS = 500


@dataclass(frozen=True, eq=False)
class DensitySample:
    """Rows as points, with the steps over which discrete values are spread so that a step is not a dip.

    Attributes
    ----------
    numbers : ndarray of shape (n_rows, n_numbers)
        Finite.
    steps : ndarray of shape (n_numbers,)
        The distance between consecutive values of each column; near 0 if it is continuous.
    indicators : ndarray of shape (n_rows, n_indicators)
        The one-hot encoding of the nominal columns, whose first indicators are at `indicator_starts`.
    """

    numbers: FloatArray
    steps: FloatArray
    indicators: FloatArray
    indicator_starts: IndexArray
    weights: FloatArray


def find_neighbors(points: FloatArray, count: int = NEIGHBOR_COUNT) -> IndexArray:
    """Find each row's `count` nearest other rows, nearest first, by its coordinates that are not NaN."""
    count, is_observed = min(count, len(points) - 1), ~np.isnan(points)
    values = np.nan_to_num(points).astype(np.float32)
    queries, targets = np.hstack([values, is_observed]), np.hstack([-2 * values, values**2]).T
    neighbors = np.empty((len(points), count), np.intp)
    for start in range(0, len(points), _BLOCK_ROWS):
        distances = queries[start : start + _BLOCK_ROWS] @ targets
        rows = np.arange(len(distances))
        distances[rows, start + rows] = np.inf
        for rank in range(count):
            neighbors[start + rows, rank] = nearest = distances.argmin(axis=1)
            distances[rows, nearest] = np.inf
    return neighbors


def group_clusters(sample: DensitySample, labels: IndexArray) -> list[set[int]]:
    """Join clusters that touch and have no dip between them, from the closest contact to the weakest.

    `labels` has every value from 0 to its maximum at least twice, and -1 for a row that only adds density.
    """
    cluster_count = int(labels.max()) + 1
    contacts, sizes = _count_contacts(sample, labels), np.bincount(labels[labels >= 0]).astype(float)
    is_first_fold = _alternate_within_clusters(labels)
    folds = [_Fold(sample, labels, is_held_out) for is_held_out in (is_first_fold, ~is_first_fold)]
    cluster_folds, cluster_contacts = deepcopy(folds), contacts.copy()
    groups, has_dip = DisjointSet(range(cluster_count)), np.zeros(contacts.shape, bool)

    @cache
    def test_clusters(first: int, second: int) -> bool:
        return _test_pair(cluster_folds, first, second)

    def test_groups(first: int, second: int) -> bool:
        # Two groups have more rows to show a dip, but a large one hides it: their closest clusters are tested too.
        firsts, seconds = sorted(groups.subset(first)), sorted(groups.subset(second))
        row, column = divmod(int(cluster_contacts[np.ix_(firsts, seconds)].argmax()), len(seconds))
        is_merged = len(firsts) + len(seconds) > 2
        return test_clusters(firsts[row], seconds[column]) or (is_merged and _test_pair(folds, first, second))

    while True:
        strengths = contacts / np.sqrt(np.outer(sizes, sizes))
        min_strengths = np.sort(strengths, axis=1)[:, -min(_MAX_CONTACTS, cluster_count), None]
        pairs = np.argwhere((strengths > 0) & (strengths >= min_strengths) & ~has_dip)
        pair_strengths: np.ndarray = strengths[pairs[:, 0], pairs[:, 1]]
        for first, second in pairs[np.argsort(-pair_strengths, kind="stable")].tolist():
            if not (has_dip[first, second] or test_groups(first, second)):
                break
            has_dip[first, second] = has_dip[second, first] = True
        else:
            return groups.subsets()
        groups.merge(first, second)
        for fold in folds:
            fold.merge(first, second)
        sizes[first] += sizes[second]
        contacts[:, first] = contacts[first] = contacts[first] + contacts[second]
        contacts[:, second] = contacts[second] = contacts[first, first] = 0
        has_dip[:, first] = has_dip[first] = False


def detect_dip(positions: FloatArray, weights: FloatArray) -> bool:
    """Test whether a window between 0 and 1 holds significantly less weight than one on each side of it."""
    for width in _WINDOW_STEPS:
        steps = np.floor(positions * _STEP_COUNT + width / 2)
        is_inside = (steps >= 0) & (steps < _STEP_COUNT + width)
        bins, inside_weights = steps[is_inside].astype(np.intp), weights[is_inside]
        totals, variances = (
            np.convolve(
                np.bincount(bins, inside_weights**power, _STEP_COUNT + width), np.ones(width), mode="valid"
            )
            for power in (1, 2)
        )
        # Element (i, j) compares the peak i with the valley j. The root of a count has a constant variance.
        errors = np.sqrt(safe_divide(variances[:, None] + variances, totals[:, None] + totals) / 2)
        depths = np.sqrt(totals)[:, None] - np.sqrt(totals)
        is_peak = (depths > MIN_DIP_Z_SCORE * errors) & (totals < MAX_DIP_RATIO * totals[:, None])
        if (np.triu(is_peak, width).any(axis=0) & np.tril(is_peak, -width).any(axis=0)).any():
            return True
    return False


class _Fold:
    """Half of the rows, with the discriminant axes of the other half.

    In many dimensions, the rows that an axis was fitted to have a dip along it even if they are noise.
    """

    def __init__(self, sample: DensitySample, labels: IndexArray, is_held_out: np.ndarray) -> None:
        features = np.hstack([sample.numbers, sample.indicators])
        masses = (labels == np.arange(labels.max() + 1)[:, None]) * sample.weights
        # The first axis of `_sizes` and `_means` is the training half, then the held-out half.
        halves = np.stack([masses * ~is_held_out, masses * is_held_out])
        self._sizes = halves.sum(axis=2, keepdims=True)
        self._means = halves @ features / self._sizes
        is_training = ~is_held_out & (labels >= 0)
        residuals = features[is_training] - self._means[0, labels[is_training]]
        variances = np.mean(residuals**2, axis=0) + 1e-6 * (features.var(axis=0).mean() or 1)
        variances += np.append(sample.steps**2 / 12, np.full(sample.indicators.shape[1], _INDICATOR_VARIANCE))
        if features.shape[1] > _MAX_CORRELATED_FEATURES:
            self._axes = self._means[0] / variances
        else:
            # The correlations are shrunk as if by one uncorrelated row for each feature.
            covariance = residuals.T @ residuals / sum(residuals.shape)
            np.fill_diagonal(covariance, variances)
            self._axes = np.linalg.solve(covariance, self._means[0].T).T
        self._features, self._weights = features[is_held_out], sample.weights[is_held_out]
        noise = np.random.default_rng(1).uniform(-0.5, 0.5, (2, len(labels)))
        self._sample, self._noise = sample, noise[:, is_held_out]
        self._is_active = np.ones(len(masses), bool)

    def merge(self, first: int, second: int) -> None:
        shares = self._sizes[:, second] / (self._sizes[:, first] + self._sizes[:, second])
        self._means[:, first] += shares * (self._means[:, second] - self._means[:, first])
        self._axes[first] += shares[0] * (self._axes[second] - self._axes[first])
        self._sizes[:, first] += self._sizes[:, second]
        self._is_active[second] = False

    def project(self, first: int, second: int) -> tuple[FloatArray, FloatArray]:
        """Return the positions and weights of the rows along the line from centre `first`, at 0, to `second`, at 1.

        The rows are those of any cluster in a convex region around the line. Those of the two clusters alone
        would form an hourglass, whose waist is a dip even in a uniform cloud.
        """
        axes, (offsets, held_out_offsets) = (
            self._axes - self._axes[first],
            self._means - self._means[:, [first]],
        )
        axis = axes[second]
        if not (length := held_out_offsets[second] @ axis) > 0:
            return np.empty(0), np.empty(0)
        center_positions = held_out_offsets @ axis / length
        is_beside = self._is_active & (center_positions > 0) & (center_positions < 1)
        is_beside[[first, second]] = False
        normals = axes[is_beside] - np.outer(
            safe_divide(offsets[is_beside] @ axis, offsets[second] @ axis), axis
        )
        margins = np.vecdot(normals, held_out_offsets[is_beside]) / 2
        origin = self._means[1, first]
        positions = (
            self._features @ axis - origin @ axis + self._get_largest_steps(axis) @ self._noise
        ) / length
        rows = np.flatnonzero(np.abs(positions - 0.5) <= 0.5 + max(_WINDOW_STEPS) / _STEP_COUNT / 2)
        normals, limits = normals[margins > 0], (margins + normals @ origin)[margins > 0]
        rows = rows[(normals @ self._features[rows].T < limits[:, None]).all(axis=0)]
        return positions[rows], self._weights[rows]

    def _get_largest_steps(self, axis: FloatArray) -> FloatArray:
        """Get the two longest moves along `axis` that a step of one column makes. Any two categories are a step.

        Spreading the rows over these fills the smaller steps too. Doing so for every column would fill real dips.
        """
        steps, starts = self._sample.steps, self._sample.indicator_starts
        numeric_part, nominal_part = np.split(axis, [len(steps)])
        ranges = np.maximum.reduceat(nominal_part, starts) - np.minimum.reduceat(nominal_part, starts)
        return np.sort(np.concatenate([[0, 0], np.abs(numeric_part) * steps, ranges]))[-2:]


def _test_pair(folds: list[_Fold], first: int, second: int) -> bool:
    projections = [fold.project(first, second) for fold in folds]
    return detect_dip(*map(np.concatenate, zip(*projections, strict=True)))


def _count_contacts(sample: DensitySample, labels: IndexArray) -> FloatArray:
    """Count, for each two clusters, the rows of one that are among the nearest neighbours of a row of the other."""
    cluster_count = int(labels.max()) + 1
    if sample.numbers.shape[1]:
        noise = np.random.default_rng(0).uniform(-0.5, 0.5, sample.numbers.shape)
        neighbors, labels = find_neighbors(sample.numbers + noise * sample.steps), labels.copy()
        # Unassigned rows pass a contact on, since a density-based method leaves them around every cluster.
        while (is_reached := (labels < 0) & (labels[neighbors] >= 0).any(axis=1)).any():
            candidates = labels[neighbors[is_reached]]
            labels[is_reached] = candidates[np.arange(len(candidates)), (candidates >= 0).argmax(axis=1)]
        contacts = np.zeros((cluster_count + 1, cluster_count + 1))
        np.add.at(contacts, (labels[:, None], labels[neighbors]), 1)
        contacts = contacts[:-1, :-1]
    else:
        # Categories alone have no empty space, so all clusters touch, and those with similar shares touch most.
        shares = np.array([sample.indicators[labels == label].mean(axis=0) for label in range(cluster_count)])
        sizes, norms = np.bincount(labels[labels >= 0]), np.vecdot(shares, shares)
        contacts = np.sqrt(np.outer(sizes, sizes)) / (1 + norms + norms[:, None] - 2 * shares @ shares.T)
    np.fill_diagonal(contacts, 0)
    return contacts + contacts.T


def _alternate_within_clusters(labels: IndexArray) -> np.ndarray:
    """Mark a fixed random half of the rows of each cluster."""
    order = np.lexsort([np.random.default_rng(0).random(len(labels)), labels])
    is_marked = np.zeros(len(labels), bool)
    is_marked[order[::2]] = True
    return is_marked
