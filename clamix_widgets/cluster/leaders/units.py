"""The two kinds of unit that Leaders and Ward cluster: rows of a table, and units with distributions.

A row is a unit with one-hot distributions, which are never materialized. Both kinds provide additive sums by
cluster, the moments derived from those sums, and distances to leaders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...core.arrays import FloatArray, IndexArray, safe_divide
from ...core.leaders.dissimilarities import DISSIMILARITIES, Dissimilarity, smooth_shares
from ...core.leaders.packed import PackedRows, build_indicator_matrix
from ...core.sampling import sample_row_indices, sample_weighted_rows
from .categories import CategorySpace

# The cluster sums from which moments follow under any dissimilarity: value counts for rows, and weighted sums
# of powers of the shares, keyed by (is_smoothed, power), for distributions.
type SufficientStatistics = FloatArray | dict[tuple[bool, int], FloatArray]

# A distance below this fraction of its terms is rounding error.
RELATIVE_TOLERANCE = 1e-12
MAX_DENSE_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class RowUnits:
    """Rows of a table, with one array of codes per variable and optional weights."""

    categories: CategorySpace
    dissimilarity: Dissimilarity
    codes: Sequence[np.ndarray]
    weights: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.codes[0])

    @cached_property
    def packed(self) -> PackedRows:
        return PackedRows(self.codes, self.categories.value_counts)

    @property
    def masses(self) -> FloatArray | None:
        """The total weight of each unit; None if all are equal."""
        return self.weights

    def take(self, rows: IndexArray, masses: FloatArray | None = None) -> Self:
        """Select the units at `rows`, optionally with new `masses`."""
        weights = masses if masses is not None or self.weights is None else self.weights[rows]
        return replace(self, codes=[column[rows] for column in self.codes], weights=weights)

    def compute_signatures(self, rows: IndexArray) -> np.ndarray:
        """Compute one vector per unit, equal exactly for equal units."""
        return np.column_stack([column[rows] for column in self.codes])

    def compute_points(self) -> FloatArray | sparse.csr_array:
        """Compute points for k-means++, whose squared distances approximate the dissimilarity."""
        scales = np.sqrt(self.categories.variable_weights)
        points = build_indicator_matrix(np.stack(self.codes), self.categories.value_offsets, scales)
        if self.categories.embedding is not None:
            points = points @ self.categories.embedding
        return points.toarray() if np.prod(points.shape) <= MAX_DENSE_CELLS else points

    def sum_by_cluster(self, labels: IndexArray, n_clusters: int) -> FloatArray:
        return self.packed.count_values(n_clusters, labels, self.weights).T

    def compute_moments(self, sums: FloatArray) -> FloatArray:
        return self.categories.compute_row_moments(sums, self.dissimilarity)

    def compute_unit_moments(self) -> FloatArray:
        """Compute each unit's moments as a singleton cluster, without its sample weight."""
        indicators = build_indicator_matrix(np.stack(self.codes), self.categories.value_offsets)
        return self.compute_moments(indicators.toarray())

    def compute_statistics(self, labels: IndexArray, sums: FloatArray) -> SufficientStatistics:
        return sums

    def compute_costs(self, leaders: FloatArray) -> FloatArray:
        return self.categories.compute_value_costs(leaders, self.dissimilarity)

    def compute_distances(self, leaders: FloatArray) -> FloatArray:
        return self.packed.sum_costs(
            self.categories.compute_value_costs(leaders, self.dissimilarity, finite=False)
        )

    def compute_assigned_distances(self, leaders: FloatArray, labels: IndexArray) -> FloatArray:
        costs = self.compute_costs(leaders)
        distances = self.packed.sum_assigned_costs(costs, labels)
        return np.where(distances > RELATIVE_TOLERANCE * costs.max(), distances, 0)


@dataclass(frozen=True, eq=False)
class DistributionUnits:
    """Units with counts (units, categories), weights (units, variables) and optional sample weights."""

    categories: CategorySpace
    dissimilarity: Dissimilarity
    counts: FloatArray
    cell_weights: FloatArray
    weights: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.counts)

    def compute_shares(self, smoothed: bool) -> FloatArray:
        categories = self.categories
        totals = categories.sum_by_variable(self.counts)[:, categories.variable_indices]
        shares = safe_divide(self.counts, totals)
        if not smoothed:
            return shares
        # New units may have zeros in a variable in which the fitted ones had none.
        has_zeros = categories.has_zeros | (categories.sum_by_variable(self.counts == 0) > 0)
        smoothed_shares = smooth_shares(
            self.counts, totals, categories.category_counts[categories.variable_indices]
        )
        return np.where(has_zeros[:, categories.variable_indices], smoothed_shares, shares)

    @cached_property
    def _terms(self) -> FloatArray:
        """w · p^power for the three powers, of shape (units, 3 * categories)."""
        shares = self.compute_shares(self.dissimilarity.needs_smoothing)
        weights = self.cell_weights[:, self.categories.variable_indices]
        return np.concatenate([weights * shares**power for power in self.dissimilarity.powers], axis=1)

    @cached_property
    def _unweighted_masses(self) -> FloatArray:
        return self.cell_weights @ self.categories.variable_weights

    @cached_property
    def masses(self) -> FloatArray:
        """The total weight of each unit."""
        return self._unweighted_masses if self.weights is None else self._unweighted_masses * self.weights

    def take(self, rows: IndexArray, masses: FloatArray | None = None) -> Self:
        """Select the units at `rows`, optionally with new `masses`."""
        weights = None if self.weights is None else self.weights[rows]
        if masses is not None:
            weights = safe_divide(masses, self._unweighted_masses[rows])
        return replace(self, counts=self.counts[rows], cell_weights=self.cell_weights[rows], weights=weights)

    def compute_signatures(self, rows: IndexArray) -> np.ndarray:
        """Compute one vector per unit, equal exactly for equal units."""
        return self.take(rows).compute_shares(self.dissimilarity.needs_smoothing).round(12)

    def compute_points(self) -> FloatArray:
        """Compute points for k-means++, whose squared distances approximate the dissimilarity."""
        degree = self.dissimilarity.unit_power + self.dissimilarity.leader_power
        shares = self.compute_shares(self.dissimilarity.needs_smoothing)
        points = shares if degree == 0 else np.sqrt(shares) if degree == 1 else np.log(shares)
        has_weight = self.cell_weights[:, self.categories.variable_indices] > 0
        average = safe_divide((points * has_weight).sum(axis=0), has_weight.sum(axis=0))
        return np.where(has_weight, points - average, 0) * np.sqrt(self.categories.category_weights)

    def _build_membership(self, labels: IndexArray, n_clusters: int) -> sparse.csc_array:
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return sparse.csc_array((weights, labels, np.arange(len(self) + 1)), shape=(n_clusters, len(self)))

    def sum_by_cluster(self, labels: IndexArray, n_clusters: int) -> FloatArray:
        return self._build_membership(labels, n_clusters) @ self._terms

    def compute_moments(self, sums: FloatArray) -> FloatArray:
        return sums.reshape(len(sums), 3, -1).transpose(1, 0, 2)

    def compute_unit_moments(self) -> FloatArray:
        """Compute each unit's moments as a singleton cluster, without its sample weight."""
        return self.compute_moments(self._terms)

    def compute_statistics(self, labels: IndexArray, sums: FloatArray) -> SufficientStatistics:
        membership = self._build_membership(labels, len(sums))
        weights = self.cell_weights[:, self.categories.variable_indices]
        shares = {smoothed: self.compute_shares(smoothed) for smoothed in (False, True)}
        needed = {(each.needs_smoothing, power) for each in DISSIMILARITIES.values() for power in each.powers}
        return {
            (smoothed, power): membership @ (weights * shares[smoothed] ** power)
            for smoothed, power in needed
        }

    def _compute_coefficients(self, leaders: FloatArray) -> FloatArray:
        return np.concatenate(
            self.dissimilarity.compute_coefficients(leaders) * self.categories.category_weights, axis=1
        )

    def _compute_excluded_mass(self, leaders: FloatArray) -> FloatArray | None:
        """Compute each unit's mass in the categories that each leader excludes; None if none is excluded."""
        excludes = self.dissimilarity.find_excluded_categories(leaders)
        return (
            self._terms[:, : leaders.shape[1]] @ (excludes * self.categories.category_weights).T
            if excludes.any()
            else None
        )

    def compute_distances(self, leaders: FloatArray) -> FloatArray:
        distances = np.maximum(self._terms @ self._compute_coefficients(leaders).T, 0)
        excluded = self._compute_excluded_mass(leaders)
        return distances if excluded is None else np.where(excluded > 0, np.inf, distances)

    def find_nearest(self, leaders: FloatArray) -> IndexArray:
        distances = self._terms @ self._compute_coefficients(leaders).T
        excluded = self._compute_excluded_mass(leaders)
        if excluded is not None:
            # A unit at infinite distance from every leader gets the one with the least excluded mass.
            distances[excluded > excluded.min(axis=1, keepdims=True) * (1 + RELATIVE_TOLERANCE)] = np.inf
        return distances.argmin(axis=1)

    def compute_assigned_distances(self, leaders: FloatArray, labels: IndexArray) -> FloatArray:
        terms = self._terms * self._compute_coefficients(leaders)[labels]
        distances = terms.sum(axis=1)
        return np.where(distances > RELATIVE_TOLERANCE * np.abs(terms).sum(axis=1), distances, 0)


Units = RowUnits | DistributionUnits


def find_weighted_units(units: Units) -> IndexArray:
    """Return the indices of the units with a positive weight."""
    return np.arange(len(units)) if units.masses is None else np.flatnonzero(units.masses)


def count_distinct_units(units: Units, limit: int) -> int:
    """Count the distinct units with a positive weight. Counting may stop once it reaches `limit`."""
    indices, n_checked = find_weighted_units(units), 4 * limit
    while True:
        signatures = np.ascontiguousarray(units.compute_signatures(indices[:n_checked]))
        n_distinct = len(set(signatures.view(f"V{signatures[0].nbytes}").ravel().tolist()))
        if n_distinct >= limit or n_checked >= len(indices):
            return n_distinct
        n_checked *= 16


def sample_units(units: Units, size: int, rng: np.random.Generator) -> Units:
    """Sample at most `size` units in proportion to their weights. Draw counts become the new weights."""
    if len(units) <= size:
        return units
    masses = units.masses
    if masses is None or masses.min() == masses.max():
        return units.take(sample_row_indices(len(units), size, rng))
    rows, draw_counts = np.unique(
        sample_weighted_rows(len(units), size, masses, rng, stratified=False), return_counts=True
    )
    return units.take(rows, draw_counts.astype(float))
