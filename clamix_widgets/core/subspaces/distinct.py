"""Greedy selection of non-redundant clusters from many overlapping ones."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from ..arrays import BoolArray, FloatArray, IndexArray
from .bitsets import RowSets, count_rows
from .chance import (
    EVIDENCE_MARGIN,
    compute_chance_rates,
    compute_evidence,
    exceeds_odds_ratio,
    get_min_cluster_size,
)
from .clusters import Components, SubspaceCells, UnitCluster
from .grid import Grid, Subspace
from .units import Level

# A subspace's clusters must retain this share of the excess mass of the core that proposed the subspace.
_MIN_RETAINED_SHARE = 0.6


def _compute_merit(mass: NDArray | float, expected: NDArray | float) -> FloatArray:
    """Compute the excess mass times the square root of the log lift.

    Without the root, as in the likelihood ratio, many conditions that few rows satisfy would outrank a few
    conditions that many rows satisfy.
    """
    lift = np.maximum(mass, expected) / np.maximum(expected, 1e-200)
    excess, log_lift = np.maximum(mass - expected, 0), np.log(np.maximum(lift, 1))
    return excess * np.sqrt(log_lift)


class _Cores:
    """The significant clusters of one level, with a mask of those that are not yet explained."""

    def __init__(self, grid: Grid, row_sets: RowSets, level: Level) -> None:
        self.components = components = Components(
            grid, level.units, level.mass, row_sets.compute_complete_mass(level.units)
        )
        self.is_pending = (components.score > 0) & (
            components.mass - components.expected >= get_min_cluster_size(grid) / 2
        )
        self._merit = _compute_merit(components.mass, components.expected)

    @property
    def best_merit(self) -> float:
        return float(self._merit[self.is_pending].max(initial=0))

    def pop_best(self) -> UnitCluster:
        best = np.arange(len(self.is_pending)) == np.where(self.is_pending, self._merit, 0).argmax()
        self.is_pending &= ~best
        return self.components.select_clusters(best)[0]


class ExplainedRows:
    """For each column, the rows of the reported clusters that use it."""

    def __init__(self, grid: Grid, row_sets: RowSets) -> None:
        self._grid, self._row_sets = grid, row_sets
        self._bits = np.zeros((len(grid.sizes), row_sets.n_words), np.uint64)

    def add_clusters(self, clusters: Sequence[UnitCluster]) -> None:
        """Mark the rows of `clusters`, which belong to one subspace, as explained in its columns."""
        if clusters:
            units = np.concatenate([cluster.units for cluster in clusters])
            rows = np.zeros(self._grid.n_rows, bool)
            rows[self._grid.locate_rows(units)[0]] = True
            self._bits[self._grid.item_columns[units[0]]] |= self._row_sets.pack_mask(rows)

    def find_new_clusters(
        self, subspace: Subspace, min_total_mass: float = 0.0
    ) -> tuple[float, list[UnitCluster]]:
        """Return the best threshold of `subspace`, and its significant clusters that are not yet explained.

        The list is empty if their total mass is below `min_total_mass`.
        """
        cells = SubspaceCells(self._grid, subspace)
        threshold = cells.find_best_threshold()
        unexplained = self._filter_unexplained(
            subspace, cells.find_clusters(threshold, significant_only=True, min_total_mass=min_total_mass)
        )
        return threshold, unexplained if sum(
            cluster.mass for cluster in unexplained
        ) >= min_total_mass else []

    def compute_explained_shares(self, units: np.ndarray) -> np.ndarray:
        """Compute the share of each unit's rows in a reported cluster that uses one of its columns."""
        shares = np.empty(len(units))
        columns = self._grid.item_columns[units]
        for block, bits in self._row_sets.iter_blocks(units):
            unexplained = bits.copy()
            for dimension in range(units.shape[1]):
                unexplained &= ~self._bits[columns[block, dimension]]
            shares[block] = 1 - count_rows(unexplained) / count_rows(bits)
        return shares

    def contains_rows(self, subspace: Subspace, rows: IndexArray) -> BoolArray:
        """Return whether each of `rows` is in a reported cluster that uses a column of `subspace`."""
        return np.unpackbits(np.bitwise_or.reduce(self._bits[list(subspace)]).view(np.uint8)).view(bool)[rows]

    def _filter_unexplained(self, subspace: Subspace, clusters: list[UnitCluster]) -> list[UnitCluster]:
        """Return the `clusters` whose explained mass is less than half of their excess over chance."""
        if not clusters or not self._bits[list(subspace)].any():
            return clusters
        grid = self._grid
        rows, cluster_indices = grid.locate_groups([cluster.units for cluster in clusters])
        explained_weights = self.contains_rows(subspace, rows) * (
            1.0 if grid.weights is None else grid.weights[rows]
        )
        return [
            cluster
            for cluster, mass in zip(clusters, np.bincount(cluster_indices, explained_weights), strict=True)
            if mass < (cluster.mass - cluster.expected * (cluster.score > 0)) / 2
        ]

    def discard_explained_cores(self, cores: _Cores) -> None:
        """Discard the `cores` whose explained mass is at least half of their excess over chance."""
        components = cores.components
        units = cores.is_pending[components.labels]
        mass = np.zeros(len(units))
        mass[units] = self.compute_explained_shares(components.units[units]) * components.unit_mass[units]
        cores.is_pending &= components.sum_by_cluster(mass) < (components.mass - components.expected) / 2


def iter_distinct_clusters(
    grid: Grid, row_sets: RowSets, levels: Sequence[Level], max_dimensions: int
) -> Iterator[tuple[Subspace, float, list[UnitCluster]]]:
    """Yield subspaces by decreasing merit, each with its threshold and its unexplained clusters.

    `levels` hold the overrepresented units. Their clusters (cores) only propose a subspace: they lack a
    cluster's boundary units, which are dense but not individually significant.
    """
    pending = [_Cores(grid, row_sets, level) for level in levels[1:]]
    explained = ExplainedRows(grid, row_sets)
    visited: set[Subspace] = set()
    while pending and (cores := max(pending, key=lambda level: level.best_merit)).best_merit > 0:
        core = cores.pop_best()
        # The highest-dimensional subspace can be too sparse to have a dense cell.
        extensions = islice(_iter_extensions(grid, core), max_dimensions - core.units.shape[1] + 1)
        unexplained = takewhile(
            lambda extension: explained.contains_rows(*extension).mean() <= 0.5, extensions
        )
        for subspace, _ in reversed(list(unexplained)):
            if subspace in visited:
                break
            visited.add(subspace)
            components = explained.find_new_clusters(
                subspace, _MIN_RETAINED_SHARE * (core.mass - core.expected)
            )
            if components[1]:
                yield subspace, *components
                explained.add_clusters(components[1])
                break
        # Mark the core even if no threshold gave a cluster; otherwise each of its variants would be tried.
        explained.add_clusters([core])
        for level in pending:
            explained.discard_explained_cores(level)


def _iter_extensions(grid: Grid, core: UnitCluster) -> Iterator[tuple[Subspace, IndexArray]]:
    """Yield the core's subspace and rows, then greedily add the column that raises the merit most."""
    subspace = grid.get_subspace(core.units[0])
    rows, expected = grid.locate_rows(core.units)[0], core.expected
    rates = compute_chance_rates(grid)
    while True:
        yield subspace, rows
        weights = None if grid.weights is None else grid.weights[rows]
        total = float(len(rows) if weights is None else weights.sum())
        best, best_merit = None, float(_compute_merit(total, expected))
        for column in set(range(len(grid.sizes))).difference(subspace):
            size, offset = int(grid.sizes[column]), grid.offsets[column]
            mass = np.bincount(grid.codes[column].take(rows), weights, size + 1)[:-1]
            observed_mass = float(mass.sum())
            # Evaluate each prefix of the cells in order of decreasing mass.
            cells = np.argsort(-mass, kind="stable")[: max(size // 2, 1)]
            retained_mass, rate, share = (
                np.cumsum(part) for part in (mass[cells], rates[offset + cells], grid.shares[offset + cells])
            )
            cost = EVIDENCE_MARGIN + np.log(len(grid.sizes)) + np.log(size) * np.arange(1, len(cells) + 1)
            is_significant = exceeds_odds_ratio(retained_mass, observed_mass, rate) & (
                compute_evidence(retained_mass, observed_mass, rate) >= cost
            )
            expected_mass = expected * share * observed_mass / total
            merits = _compute_merit(retained_mass, expected_mass) * is_significant
            if merits.max() > best_merit:
                best_merit, best = (
                    merits.max(),
                    (column, cells[: merits.argmax() + 1], expected_mass[merits.argmax()]),
                )
        if best is None:
            return
        column, cells, expected = best
        rows = rows[np.isin(grid.codes[column].take(rows), cells)]
        subspace = tuple(sorted((*subspace, column)))
