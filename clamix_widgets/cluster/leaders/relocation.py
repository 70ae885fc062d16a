"""The leaders method: assign each unit to its nearest leader, recompute the leaders, and repeat."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray, IndexArray
from ...core.leaders.packed import Assignment
from ..progress import track_progress
from .units import DistributionUnits, RowUnits, Units

# Each refill lowers the error, so this limit on extra passes is only a safeguard.
MAX_REFILL_PASSES = 1_000


@dataclass(frozen=True, eq=False)
class Solution:
    """Leaders (n_clusters, n_categories), their partition, and each cluster's sums and error."""

    leaders: FloatArray
    labels: IndexArray
    sums: FloatArray
    errors: FloatArray
    n_iter: int

    @property
    def error(self) -> float:
        return float(self.errors.sum())


class TooFewUnitsError(ValueError):
    def __init__(self, n_clusters: int, n_distinct: int) -> None:
        super().__init__(n_clusters, n_distinct)

    def __str__(self) -> str:
        n_clusters, n_distinct = self.args
        return (
            f"n_clusters={n_clusters} exceeds the {n_distinct} distinct rows with a positive weight "
            f"(numbers in one interval count as equal). Set n_clusters to at most {n_distinct}, "
            "or use more bins or columns."
        )


class _RowPartition:
    """Row labels, with counts that are updated incrementally for the rows that move."""

    def __init__(self, units: RowUnits, n_clusters: int, labels: IndexArray | None) -> None:
        self.units, self.n_clusters = units, n_clusters
        self._assignment = Assignment(units.packed, labels)
        if labels is not None:
            self.sums = units.sum_by_cluster(labels, n_clusters)

    @property
    def labels(self) -> IndexArray:
        return self._assignment.labels

    def reassign(self, leaders: FloatArray) -> int:
        moves = self._assignment.update_labels(self.units.compute_costs(leaders))
        n_moved = len(self.units) if moves is None else len(moves[0])
        self._update_sums(moves if 3 * n_moved < len(self.units) else None)
        return n_moved

    def move_units(self, rows: IndexArray, clusters: IndexArray) -> None:
        old_labels = self.labels[rows]
        self._assignment.move_rows(rows, clusters)
        self._update_sums((rows, old_labels))

    def _update_sums(self, moves: tuple[IndexArray, IndexArray] | None) -> None:
        if moves is None:
            self.sums = self.units.sum_by_cluster(self.labels, self.n_clusters)
        elif len(moves[0]):
            change = self.units.packed.count_values(self.n_clusters, self.labels, self.units.weights, moves)
            self.sums = self.sums + change.T


class _DistributionPartition:
    def __init__(self, units: DistributionUnits, n_clusters: int, labels: IndexArray | None) -> None:
        self.units, self.n_clusters = units, n_clusters
        self.labels = np.full(len(units), -1) if labels is None else labels
        if labels is not None:
            self.sums = units.sum_by_cluster(labels, n_clusters)

    def reassign(self, leaders: FloatArray) -> int:
        old_labels, self.labels = self.labels, self.units.find_nearest(leaders)
        self.sums = self.units.sum_by_cluster(self.labels, self.n_clusters)
        return int(np.count_nonzero(old_labels != self.labels))

    def move_units(self, rows: IndexArray, clusters: IndexArray) -> None:
        self.labels[rows] = clusters
        self.sums = self.units.sum_by_cluster(self.labels, self.n_clusters)


_Partition = _RowPartition | _DistributionPartition


def find_nearest_leaders(units: Units, leaders: FloatArray) -> IndexArray:
    """Find each unit's nearest leader. Ties go to the lowest index."""
    if isinstance(units, DistributionUnits):
        return units.find_nearest(leaders)
    assignment = Assignment(units.packed)
    assignment.update_labels(units.compute_costs(leaders))
    return assignment.labels


def compute_leaders(units: Units, sums: FloatArray) -> FloatArray:
    """Compute each cluster's optimal leader, using the overall leader for variables with zero weight."""
    moments = units.compute_moments(sums)
    leaders = units.dissimilarity.compute_leaders(moments)
    has_no_weight = moments[2] == 0
    if has_no_weight.any():
        leaders = np.where(has_no_weight, units.dissimilarity.compute_leaders(moments.sum(axis=1)), leaders)
    return leaders


def relocate_units(
    units: Units, start: FloatArray | IndexArray, n_clusters: int, max_iter: int, tol: float = 0.0
) -> Solution:
    """Iterate from leaders (2-D `start`) or labels (1-D) until at most the fraction `tol` of units move.

    The last step is always an assignment, so the labels are those that the leaders predict.
    """
    labels = start.astype(np.intp) if start.ndim == 1 else None
    partition: _Partition = (
        _RowPartition(units, n_clusters, labels)
        if isinstance(units, RowUnits)
        else _DistributionPartition(units, n_clusters, labels)
    )
    leaders = start.astype(float) if labels is None else compute_leaders(units, partition.sums)
    for n_iter in track_progress(range(1, max_iter + MAX_REFILL_PASSES), "Moving leaders", total=max_iter):
        n_moved = partition.reassign(leaders)
        if not _refill_empty_clusters(partition) and (n_moved <= tol * len(units) or n_iter > max_iter):
            errors = units.categories.compute_errors(
                units.compute_moments(partition.sums), leaders, units.dissimilarity
            )
            return Solution(leaders, partition.labels, partition.sums, errors, min(n_iter, max_iter))
        leaders = compute_leaders(units, partition.sums)
    raise TooFewUnitsError(n_clusters, n_clusters - 1)


def _refill_empty_clusters(partition: _Partition) -> bool:
    """Move a unit with a large error to each empty cluster, and return whether any was empty."""
    units, refilled = partition.units, False
    while len(empty := np.flatnonzero(~partition.sums.any(axis=1))):
        errors = units.compute_assigned_distances(compute_leaders(units, partition.sums), partition.labels)
        if units.weights is not None:
            errors *= units.weights
        max_errors = np.zeros(partition.n_clusters)
        np.maximum.at(max_errors, partition.labels, errors)
        donors = np.argsort(-max_errors, kind="stable")[: min(len(empty), np.count_nonzero(max_errors))]
        if not len(donors):
            raise TooFewUnitsError(partition.n_clusters, partition.n_clusters - len(empty))
        candidates = np.flatnonzero(errors == max_errors[partition.labels])
        worst_units = np.empty(partition.n_clusters, np.intp)
        worst_units[partition.labels[candidates]] = candidates
        partition.move_units(worst_units[donors], empty[: len(donors)])
        refilled = True
    return refilled
