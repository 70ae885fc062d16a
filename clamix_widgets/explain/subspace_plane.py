"""The projection of a subspace on two of its columns, and the density thresholds of its slider."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from ..core.subspaces.entropy import compute_entropy, compute_joint_entropy
from ..core.subspaces.grid import TOLERANCE, meets_threshold
from ..tables.grid import format_condition
from ..tables.schema.variables import Variable
lazy from ..cluster.subspaces.cluster import SubspaceCluster
lazy from ..cluster.subspaces.search import SubspaceSearch

_MAX_INTERVAL_BINS, _MAX_VALUE_BINS = 40, 20
_THRESHOLD_COUNT, _MAX_DENSE_UNITS = 48, 20_000
_MAX_COMPARED_COLUMNS = 8


@dataclass(frozen=True, eq=False)
class PlaneAxis:
    """One axis of a plane. If a column has too many cells to draw, several share a bin.

    `bin_indices` maps each cell to its bin. `ticks` has a label for each edge of intervals, or else for each
    bin, and `conditions` describes each bin.
    """

    name: Hashable
    bin_indices: np.ndarray
    ticks: list[str]
    conditions: list[str]

    @classmethod
    def from_variable(cls, variable: Variable, max_unit_shares: np.ndarray) -> Self:
        """Bin the cells of `variable`. The categories with the smallest `max_unit_shares` are pooled."""
        cell_count = len(variable.labels)
        if variable.kind == "nominal" and cell_count > _MAX_VALUE_BINS:
            cells = np.sort(np.argsort(-max_unit_shares, kind="stable")[: _MAX_VALUE_BINS - 1])
            bin_indices = np.full(cell_count, len(cells))
            bin_indices[cells] = np.arange(len(cells))
            pooled_label = f"{cell_count - len(cells):,} others"
            ticks = [*(variable.labels[cell] for cell in cells), pooled_label]
            conditions = [format_condition(variable, cell, cell) for cell in cells]
            return cls(variable.name, bin_indices, ticks, [*conditions, f"{variable.name}: {pooled_label}"])
        step = -(-cell_count // (_MAX_INTERVAL_BINS if variable.intervals else _MAX_VALUE_BINS))
        cell_ranges = [(first, min(first + step, cell_count) - 1) for first in range(0, cell_count, step)]
        if variable.intervals:
            edges = [*variable.edges[:-1:step], variable.edges[-1]]
            ticks = [variable.format_number(edge) if np.isfinite(edge) else "" for edge in edges]
        else:
            ticks = ["–".join(dict.fromkeys(variable.labels[cell] for cell in ends)) for ends in cell_ranges]
        conditions = [format_condition(variable, *ends) for ends in cell_ranges]
        return cls(variable.name, np.arange(cell_count) // step, ticks, conditions)

    def __len__(self) -> int:
        return len(self.conditions)

    @property
    def has_edges(self) -> bool:
        """Whether `ticks` label the edges of the bins."""
        return len(self.ticks) > len(self)


@dataclass(frozen=True, eq=False)
class SubspacePlane:
    """Shares of all rows, in arrays of shape (n_x_bins, n_y_bins), summed over the subspace's other columns.

    `n_dense` counts the dense units in each bin, `dense` is their share, and `clusters` has each cluster's.
    """

    x_axis: PlaneAxis
    y_axis: PlaneAxis
    shares: np.ndarray
    dense: np.ndarray
    n_dense: np.ndarray
    clusters: list[np.ndarray]


class SubspaceGrid:
    """The occupied units of one subspace of a fitted search."""

    def __init__(self, search: SubspaceSearch, subspace: Sequence[Hashable]) -> None:
        cells, grid = search._get_cells(subspace), search.grid_
        self._variables = [search.variables_[index] for index in cells.subspace]
        self.names = tuple(variable.name for variable in self._variables)
        self._units = cells.units - grid.offsets[list(cells.subspace)]
        self._total_weight = grid.total
        self.shares = cells.mass / grid.total
        self._sorted_shares = np.sort(self.shares)
        self.default_density = search.threshold(subspace)
        self.most_dependent_pair = self._find_most_dependent_pair()

    def build_plane(
        self, x_name: Hashable, y_name: Hashable, min_density: float, clusters: Sequence[SubspaceCluster]
    ) -> SubspacePlane:
        """Project the units on two columns. If `x_name == y_name`, the plane has a single row."""
        x_index, y_index = self.names.index(x_name), self.names.index(y_name)
        x_axis = self._build_axis(x_index)
        if x_index == y_index:
            y_axis = PlaneAxis("", np.zeros(len(x_axis.bin_indices), int), [""], [""])
        else:
            y_axis = self._build_axis(y_index)

        def sum_by_bin(units: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
            bins = x_axis.bin_indices[units[:, x_index]] * len(y_axis) + y_axis.bin_indices[units[:, y_index]]
            return np.bincount(bins, shares, len(x_axis) * len(y_axis)).reshape(len(x_axis), len(y_axis))

        is_dense = meets_threshold(self.shares, min_density)
        return SubspacePlane(
            x_axis,
            y_axis,
            sum_by_bin(self._units, self.shares),
            sum_by_bin(self._units[is_dense], self.shares[is_dense]),
            sum_by_bin(self._units[is_dense], None),
            [
                sum_by_bin(cluster.units, cluster._unit_cluster.unit_mass / self._total_weight)
                for cluster in clusters
            ],
        )

    def count_dense_units(self, density: float) -> tuple[int, float]:
        """Count the units that are dense at the threshold `density`, and sum their shares."""
        start = int(np.searchsorted(self._sorted_shares, density * (1 - TOLERANCE)))
        return len(self._sorted_shares) - start, float(self._sorted_shares[start:].sum())

    def compute_thresholds(self) -> np.ndarray:
        """Compute ascending thresholds, including `default_density`, that give distinct sets of dense units."""
        shares = self._sorted_shares
        if not len(shares):
            return np.array([self.default_density])
        candidates = np.geomspace(shares[-_MAX_DENSE_UNITS:][0], shares[-1], _THRESHOLD_COUNT)
        starts = np.searchsorted(shares, np.append(self.default_density, candidates) * (1 - TOLERANCE))
        starts, candidate_indices = np.unique(starts, return_index=True)
        return np.where(candidate_indices == 0, self.default_density, shares.take(starts, mode="clip"))

    def _build_axis(self, index: int) -> PlaneAxis:
        max_unit_shares = np.zeros(len(self._variables[index].labels))
        np.maximum.at(max_unit_shares, self._units[:, index], self.shares)
        return PlaneAxis.from_variable(self._variables[index], max_unit_shares)

    def _find_most_dependent_pair(self) -> tuple[Hashable, Hashable]:
        """Find the pair with the largest mutual information among the columns with the largest entropy."""
        columns, sizes = self._units.T, np.array([len(variable.labels) for variable in self._variables])
        entropies = np.array([compute_entropy(np.bincount(cells, self.shares)) for cells in columns])

        def compute_mutual_information(pair: tuple[int, int]) -> float:
            indices = list(pair)
            joint_entropy = compute_joint_entropy(
                list(columns[indices]), sizes[indices].tolist(), self.shares
            )
            return entropies[indices].sum() - joint_entropy

        candidates = np.sort(np.argsort(-entropies, kind="stable")[:_MAX_COMPARED_COLUMNS]).tolist()
        first, second = max(combinations(candidates, 2), key=compute_mutual_information, default=(0, 0))
        return self.names[first], self.names[second]
