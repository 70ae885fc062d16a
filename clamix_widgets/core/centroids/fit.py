"""The steps of a K-centroids fit: initialisation, neural gas annealing and Lloyd iteration.

Rows are prepared and C-contiguous. `weights` are positive, or None for equal.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from ..arrays import FloatArray, IndexArray
from ..sampling import sample_weighted_rows
from ..threads import map_blocks, map_threads
from .assignment import Assigner, PreparedRows
from .centers import compute_mean
from .families import Family, get_block_size

# Scores within this relative tolerance are ties, so that rounding error does not decide between them.
SCORE_TOLERANCE = 1e-10


class Partition(NamedTuple):
    """A fitted partition, with each row's distance to its assigned centre."""

    centers: FloatArray
    labels: IndexArray
    distances: FloatArray
    n_iter: int


class RowSampler:
    """Samples rows by weight. The sampled values are invariant to the order of the rows."""

    def __init__(self, X: FloatArray, weights: FloatArray | None, rng: np.random.Generator) -> None:
        self._order = np.einsum("ij,j->i", X, rng.standard_normal(X.shape[1])).argsort()
        self._weights = np.ones(len(X)) if weights is None else weights[self._order]

    def draw(self, rng: np.random.Generator, size: int, preference: NDArray | None = None) -> IndexArray:
        """Draw `size` row indices with replacement, by weight times `preference` unless that is all 0."""
        weights = self._weights
        if preference is not None and preference.any():
            weights = weights * preference[self._order]
        return self._order[sample_weighted_rows(len(weights), size, weights, rng, stratified=False)]


def choose_initial_centers(
    rows: PreparedRows,
    weights: FloatArray | None,
    n_clusters: int,
    draw: Callable[..., IndexArray],
    use_kmeans_plus_plus: bool,
) -> FloatArray:
    """Choose distinct rows as initial centres, at random or by greedy k-means++.

    scikit-learn's `kmeans_plusplus` supports only squared distances, which would put k-medians centres on
    outliers.
    """
    X = rows.X
    n_trials = 2 + int(np.log(n_clusters)) if use_kmeans_plus_plus else 1
    losses = np.full(len(X), np.inf)
    trial_losses = np.empty((n_trials, len(X)))

    def score_candidates(block_rows: slice) -> FloatArray:
        block = trial_losses[: len(candidates), block_rows]
        np.minimum(rows.approximate_losses(block_rows, candidates), losses[block_rows], out=block)
        return block.sum(axis=1) if weights is None else block @ weights[block_rows]

    centers = np.empty((n_clusters, X.shape[1]))
    for cluster in range(n_clusters):
        candidates = X[draw(n_trials, losses if use_kmeans_plus_plus else losses > 0) if cluster else draw(1)]
        totals = np.sum(map_blocks(score_candidates, len(X), get_block_size(candidates)), axis=0)
        best = (totals <= totals.min() + SCORE_TOLERANCE * abs(totals.min())).argmax()
        centers[cluster], losses[:] = candidates[best], trial_losses[best]
    return centers


def anneal_centers(
    batches: Iterable[FloatArray], n_steps: int, centers: FloatArray, family: Family
) -> FloatArray:
    """Run mini-batch neural gas: a row has weight exp(−r / decay_length) for its centre of rank r.

    The mini-batch noise is needed: with full batches, binary data converges to optima as poor as k-means'.
    """
    ranks = np.arange(len(centers))
    decay_lengths, rates = np.geomspace(len(centers) / 4, 0.1, n_steps), np.geomspace(0.7, 0.1, n_steps)
    for X, decay_length, rate in zip(batches, decay_lengths, rates, strict=True):
        center_order = family.compute_distances(X, centers).argsort(axis=1, kind="stable")
        memberships = np.empty(center_order.shape)
        # Clipping the exponent keeps a centre's total membership from underflowing to 0.
        np.put_along_axis(memberships, center_order, np.exp(-np.minimum(ranks / decay_length, 200)), axis=1)
        if family.center is compute_mean:
            targets = memberships.T @ X / memberships.T.sum(axis=1, keepdims=True)
        else:
            targets = np.array([_compute_center(family, X, membership) for membership in memberships.T])
        centers = centers + rate * (targets - centers)
    return centers


def fit_partition(
    rows: PreparedRows, weights: FloatArray | None, centers: FloatArray, steps: Iterable[int]
) -> Partition:
    """Alternate assignment and centre updates until no label changes or `steps` (1, 2, ...) ends."""
    X, family, assign = rows.X, rows.family, Assigner(rows)
    centers = centers.copy()
    labels = np.full(len(X), -1)
    # Each cluster's row count, total weight and weighted sum, updated incrementally from the moved rows.
    sizes = np.zeros(len(centers), np.intp)
    sums = np.zeros((len(centers), 1 + X.shape[1]))
    n_iter = 0
    for n_iter in steps:
        previous, labels = labels, assign(centers)
        moved = np.flatnonzero(labels != previous)
        full_update = len(moved) > len(X) / 3
        if full_update:
            sizes = np.bincount(labels, minlength=len(centers))
        else:
            sizes += np.bincount(labels[moved], minlength=len(centers))
            sizes -= np.bincount(previous[moved], minlength=len(centers))
        if not sizes.all():
            _fill_empty_clusters(X, centers, labels, family)
            sizes = np.bincount(labels, minlength=len(centers))
            moved, full_update = np.flatnonzero(labels != previous), True
        if not len(moved):
            break
        if not sizes.all():
            # Each cluster holds duplicates of one row. Rounding error in a mean would move them to an empty
            # cluster with the same centre.
            centers[labels] = X
            continue

        if not family.is_least_squares:
            changed = np.union1d(labels[moved], previous[moved]) if n_iter > 1 else np.arange(len(centers))
            _update_centers(X, weights, centers, labels, family, changed)
            continue
        if full_update:
            sums = _compute_sum_changes(X, weights, centers, labels)
        else:
            moved_weights = None if weights is None else weights[moved]
            sums += _compute_sum_changes(
                X.take(moved, axis=0), moved_weights, centers, labels[moved], previous[moved]
            )
        centers = sums[:, 1:] / sums[:, :1]
    else:
        labels = assign(centers)
        _fill_empty_clusters(X, centers, labels, family)
    return Partition(centers, labels, compute_assigned_distances(X, centers, labels, family), n_iter)


def compute_assigned_distances(
    X: FloatArray, centers: FloatArray, labels: IndexArray, family: Family
) -> FloatArray:
    """Compute each row's distance to the centre that `labels` assigns to it."""

    def compute_block(rows: slice) -> FloatArray:
        if not family.is_least_squares:
            return np.take_along_axis(family.compute_distances(X[rows], centers), labels[rows, None], axis=1)[
                :, 0
            ]
        offsets = centers.take(labels[rows], axis=0)
        offsets -= X[rows]
        return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))

    return np.concatenate(map_blocks(compute_block, len(X), get_block_size(centers)))


def _compute_sum_changes(
    X: FloatArray,
    weights: FloatArray | None,
    centers: FloatArray,
    new_labels: IndexArray,
    old_labels: IndexArray | None = None,
) -> FloatArray:
    """Compute the change in each cluster's weight (column 0) and weighted sum when rows are relabelled."""
    values, clusters = np.ones(len(X)) if weights is None else weights, new_labels
    sums = np.empty((len(centers), 1 + X.shape[1]))
    # A small dense product is faster than constructing a sparse matrix.
    if X.size * len(centers) < 2**18:
        changes, rows = np.zeros((len(centers), len(X))), np.arange(len(X))
        changes[new_labels, rows] = values
        if old_labels is not None:
            changes[old_labels, rows] = -values
        sums[:, 0], sums[:, 1:] = changes.sum(axis=1), changes @ X
        return sums
    if old_labels is not None:
        values, clusters = (
            np.column_stack([values, -values]).ravel(),
            np.column_stack([new_labels, old_labels]).ravel(),
        )
    indptr = np.arange(0, len(values) + 1, 1 if old_labels is None else 2)
    sums[:, 0] = np.bincount(clusters, values, len(centers))
    sums[:, 1:] = csc_array((values, clusters, indptr), shape=(len(centers), len(X))) @ X
    return sums


def _update_centers(
    X: FloatArray,
    weights: FloatArray | None,
    centers: FloatArray,
    labels: IndexArray,
    family: Family,
    clusters: IndexArray,
) -> None:
    def update_center(cluster: int) -> None:
        rows = np.flatnonzero(labels == cluster)
        centers[cluster] = _compute_center(
            family, X.take(rows, axis=0), None if weights is None else weights[rows]
        )

    map_threads(update_center, clusters, parallel=X.size > 2**18)


def _compute_center(family: Family, X: FloatArray, weights: FloatArray | None) -> FloatArray:
    center = np.asarray(family.center(X, weights), dtype=np.float64)
    if center.shape != X.shape[1:] or not np.isfinite(center).all():
        raise ValueError(
            f"The {family.name} centre must be {X.shape[1]} finite numbers, one per column; got {center!r}."
        )
    return center


def _fill_empty_clusters(X: FloatArray, centers: FloatArray, labels: IndexArray, family: Family) -> None:
    """Move the row farthest from its centre, with its duplicates, to each empty cluster, if possible."""
    empty = np.flatnonzero(np.bincount(labels, minlength=len(centers)) == 0)
    if not len(empty):
        return
    distances = compute_assigned_distances(X, centers, labels, family)
    for cluster in empty:
        while True:
            row = distances.argmax()
            if distances[row] == -np.inf:
                return
            members = np.flatnonzero(labels == labels[row])
            duplicates = members[(X[members] == X[row]).all(axis=1)]
            distances[duplicates] = -np.inf
            if len(duplicates) < len(members):
                break
        centers[cluster], labels[duplicates] = X[row], cluster
