"""Clusters as connected components of dense units, and the selection of the significant ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from ..arrays import BoolArray, FloatArray, IndexArray
from .bitsets import RowSets
from .chance import (
    EVIDENCE_MARGIN,
    compute_chance_rates,
    compute_evidence,
    compute_search_cost,
    exceeds_odds_ratio,
    get_min_cluster_size,
)
from .grid import Grid, KeyIndex, Subspace, meets_threshold
from .units import Level, find_parent_indices

# The threshold search tries `_N_THRESHOLDS` values, each of which leaves at most `_MAX_UNITS` units.
_N_THRESHOLDS = 16
_MAX_UNITS = 3000
# A cluster above `MAX_CLUSTER_SHARE` of the rows is split if its parts keep this share of the evidence.
MAX_CLUSTER_SHARE = 0.6
_MIN_SPLIT_EVIDENCE_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class UnitCluster:
    """Connected units of one subspace. `expected` is their mass if the columns were independent."""

    units: IndexArray
    unit_mass: FloatArray
    expected: float
    score: float

    @property
    def mass(self) -> float:
        return float(self.unit_mass.sum())


class Components:
    """The connected components of units of equal dimension, as arrays with one entry per component."""

    def __init__(
        self,
        grid: Grid,
        units: IndexArray,
        mass: FloatArray,
        complete_mass: FloatArray,
        labels: IndexArray | None = None,
    ):
        self.grid, self.units, self.unit_mass = grid, units, mass
        self.labels = (
            _label_components(len(units), *_find_adjacent_pairs(grid, units)) if labels is None else labels
        )
        _, self.first_unit, self.n_units = np.unique(self.labels, return_index=True, return_counts=True)
        self.mass = self.sum_by_cluster(mass)
        self.complete_mass = complete_mass[self.first_unit]
        self.cost = compute_search_cost(grid, units[self.first_unit], self.n_units)
        # Independence is undefined for one column, so there the null distribution is uniform.
        shares = grid.shares if units.shape[1] > 1 else grid.uniform_shares
        self.rate = self.sum_by_cluster(shares[units].prod(axis=1))
        self.expected = self.rate * self.complete_mass
        self.score = compute_evidence(self.mass, self.complete_mass, self.rate) - self.cost

    def sum_by_cluster(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.labels, values, len(self.first_unit)).astype(float, copy=False)

    def select_clusters(self, mask: BoolArray) -> list[UnitCluster]:
        """Return the clusters that `mask` selects."""
        order, stops = np.argsort(self.labels, kind="stable"), np.cumsum(self.n_units)
        clusters = []
        for cluster in np.flatnonzero(mask):
            members = order[stops[cluster] - self.n_units[cluster] : stops[cluster]]
            expected, score = float(self.expected[cluster]), float(self.score[cluster])
            clusters.append(UnitCluster(self.units[members], self.unit_mass[members], expected, score))
        return clusters

    def needs_every_column(self, trials: FloatArray) -> BoolArray:
        """Return False for each cluster that extends a lower-dimensional one along an irrelevant column."""
        grid, units, k = self.grid, self.units, self.units.shape[1]
        # Clusters on a lattice satisfy independence, so columns with gaps are tested against uniformity.
        against_uniform = grid.has_gap[grid.item_columns] | (k == 1)
        rates = np.where(against_uniform, grid.uniform_shares, compute_chance_rates(grid))
        # Where two elongated clusters cross, each column passes the test below, but independence holds.
        is_required = against_uniform[units[self.first_unit]].all(axis=1) | exceeds_odds_ratio(
            self.mass, self.complete_mass, self.rate
        )
        keys = grid.hash_units(units)
        for dimension in range(k):
            items, line_mass = units[:, dimension], trials[:, dimension]
            # A line is a set of cells that differ only in this column. A cluster may have several units on
            # one.
            _, line = np.unique(keys - grid.item_hashes[items], return_inverse=True)
            _, crossings = np.unique(line * len(self.first_unit) + self.labels, return_index=True)
            line_totals = np.bincount(self.labels[crossings], line_mass[crossings])
            rate = self.sum_by_cluster(line_mass * rates[items]) / line_totals
            is_significant = compute_evidence(self.mass, line_totals, rate) >= EVIDENCE_MARGIN + np.log(
                len(grid.item_columns)
            )
            is_required &= exceeds_odds_ratio(self.mass, line_totals, rate) & (
                is_significant | (self.mass >= line_totals / 2)
            )
        return is_required


def find_level_clusters(
    grid: Grid, row_sets: RowSets, levels: Sequence[Level], maximal: bool
) -> list[UnitCluster]:
    """Return the clusters of all `levels`, in order of decreasing score.

    With `maximal`, omit the clusters that have an irrelevant column or are a projection of another.
    """
    clusters: list[UnitCluster] = []
    projected = np.empty(0, np.intp)
    for k in reversed(range(len(levels))):
        level = levels[k]
        components = Components(grid, level.units, level.mass, row_sets.compute_complete_mass(level.units))
        if not maximal:
            clusters += components.select_clusters(np.ones(len(components.first_unit), bool))
            continue
        is_projection = np.zeros(len(components.first_unit), bool)
        is_projection[components.labels[projected]] = True
        reported = components.needs_every_column(level.trials) & ~is_projection
        clusters += components.select_clusters(reported)
        if k:
            is_covered = reported[components.labels]
            is_covered[projected] = True
            projected = np.unique(find_parent_indices(grid, level.take(is_covered), levels[k - 1]))
    return sorted(clusters, key=lambda cluster: -cluster.score)


class SubspaceCells:
    """The occupied cells of one subspace, from which clusters are computed at any threshold."""

    def __init__(self, grid: Grid, subspace: Subspace) -> None:
        self.grid, self.subspace = grid, subspace
        self.units, self.mass = grid.find_occupied_units(subspace)
        self.complete_mass = float(self.mass.sum())
        self._squared_weight_sums = self.mass if grid.weights is None else grid.sum_squared_weights(subspace)

    def find_clusters(
        self, min_mass: float, *, significant_only: bool, min_total_mass: float = 0.0
    ) -> list[UnitCluster]:
        """Return the clusters of units with at least `min_mass`, in order of decreasing mass.

        With `significant_only`, omit insignificant clusters, and return none if the mass of the others is
        below `min_total_mass`.
        """
        dense = np.flatnonzero(meets_threshold(self.mass, min_mass))
        if not len(dense):
            return []
        grid, units = self.grid, self.units[dense]
        components = Components(grid, units, self.mass[dense], np.full(len(dense), self.complete_mass))
        is_selected = np.ones(len(components.first_unit), bool)
        if significant_only:
            against_uniform = compute_evidence(
                components.mass,
                components.complete_mass,
                components.sum_by_cluster(grid.uniform_shares[units].prod(axis=1)),
            )
            gain = self._compute_gain(
                components, dense, np.maximum(components.score + components.cost, against_uniform)
            )
            if not gain.any() or components.mass[gain > 0].sum() < min_total_mass:
                return []
            # Most dense units of a sparse grid are isolated, so drop them before the costlier test.
            dense = dense[gain[components.labels] > 0]
            components = Components(
                grid, self.units[dense], self.mass[dense], np.full(len(dense), self.complete_mass)
            )
            is_selected = components.needs_every_column(self._compute_trials(dense))
        return sorted(components.select_clusters(is_selected), key=lambda cluster: -cluster.mass)

    def find_best_threshold(self) -> float:
        """Return the threshold that maximises the evidence against independence minus the search cost."""
        if not len(self.mass):
            return 1.0
        cutoff = np.partition(self.mass, -_MAX_UNITS)[-_MAX_UNITS] if len(self.mass) > _MAX_UNITS else 0.0
        candidates = np.flatnonzero(
            self.mass >= self.mass.max() if cutoff == self.mass.max() else self.mass > cutoff
        )
        candidates = candidates[np.argsort(-self.mass[candidates], kind="stable")][:_MAX_UNITS]
        units, mass = self.units[candidates], self.mass[candidates]
        targets = np.geomspace(mass[0], min(max(mass[-1], 0.5), mass[0]), _N_THRESHOLDS)
        counts = np.unique(np.searchsorted(-mass, -targets * (1 - 1e-9), side="right"))
        # One graph holds a copy of the units for each threshold, to amortise the per-call overhead.
        starts = np.cumsum(counts) - counts
        unit_indices = np.concatenate([np.arange(count) for count in counts])
        faces = np.stack(_find_adjacent_pairs(self.grid, units))
        edges = np.hstack(
            [faces[:, faces.max(axis=0) < n] + offset for n, offset in zip(counts, starts, strict=True)]
        )
        complete_mass = np.full(len(unit_indices), self.complete_mass)
        components = Components(
            self.grid,
            units[unit_indices],
            mass[unit_indices],
            complete_mass,
            _label_components(len(unit_indices), *edges),
        )
        threshold_indices = np.searchsorted(starts, components.first_unit, side="right") - 1
        gain = self._compute_gain(components, candidates[unit_indices], components.score + components.cost)
        if not gain.any():
            best = threshold_indices[components.score.argmax()]
            return float(mass[counts[best] - 1])
        totals, n_clusters = np.bincount(threshold_indices, gain), np.bincount(threshold_indices, gain > 0)
        best = totals.argmax()
        # Correlated columns form one cluster of most rows, which has the most evidence but separates nothing.
        if components.mass[threshold_indices == best].max() > MAX_CLUSTER_SHARE * self.complete_mass:
            is_split = (n_clusters > n_clusters[best]) & (totals >= _MIN_SPLIT_EVIDENCE_SHARE * totals[best])
            best = (totals * is_split).argmax() if is_split.any() else best
        return float(mass[counts[best] - 1])

    def _compute_gain(self, components: Components, cells: IndexArray, evidence: FloatArray) -> FloatArray:
        """Scale each cluster's `evidence` to its effective sample size, subtract its cost, and clip at 0."""
        effective_size = components.mass**2 / np.maximum(
            components.sum_by_cluster(self._squared_weight_sums[cells]), np.finfo(float).tiny
        )
        gain = evidence * np.minimum(effective_size / components.mass, 1) - components.cost
        return np.maximum(gain, 0) * (effective_size >= get_min_cluster_size(self.grid))

    def _compute_trials(self, dense: IndexArray) -> FloatArray:
        """For each dense unit and column, sum the mass of the units that match it in all other columns."""
        # A matching unit has at most one item that occurs in no dense unit.
        used = np.zeros(len(self.grid.item_columns), bool)
        used[self.units[dense]] = True
        neighbors = np.flatnonzero(used[self.units].sum(axis=1) >= len(self.subspace) - 1)
        units, dense = self.units[neighbors], np.searchsorted(neighbors, dense)
        keys = self.grid.hash_units(units)
        trials = np.empty((len(dense), len(self.subspace)))
        for dimension in range(len(self.subspace)):
            lines = keys - self.grid.item_hashes[units[:, dimension]]
            dense_lines, line_indices = np.unique(lines[dense], return_inverse=True)
            matches = KeyIndex(dense_lines).find(lines)
            trials[:, dimension] = np.bincount(matches + 1, self.mass[neighbors])[line_indices + 1]
        return trials


def _find_adjacent_pairs(grid: Grid, units: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return the index pairs of the units that share a face."""
    keys = grid.hash_units(units)
    unit, dimension = np.nonzero(grid.adjacent_to_next[units])
    items = units[unit, dimension]
    neighbor = KeyIndex(keys).find(keys[unit] - grid.item_hashes[items] + grid.item_hashes[items + 1])
    return unit[neighbor >= 0], neighbor[neighbor >= 0]


def _label_components(n_units: int, left: IndexArray, right: IndexArray) -> IndexArray:
    """Label connected components. `left` must be ascending: building CSR directly avoids a conversion."""
    indptr = np.searchsorted(left, np.arange(n_units + 1)).astype(np.int32)
    graph = csr_array((np.ones(len(left)), right.astype(np.int32), indptr), shape=(n_units, n_units))
    return connected_components(graph, directed=False)[1].astype(np.intp)
