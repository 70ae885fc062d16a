"""The level-wise search for dense units (CLIQUE)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

import numpy as np

from ..arrays import FloatArray, IndexArray
from .apriori import SearchTooLargeError, Track, generate_candidates
from .bitsets import RowSets
from .chance import compute_chance_rates, find_overrepresented_cells, is_overrepresented
from .grid import Grid, KeyIndex, meets_threshold, stack_pair_tables

# Most candidates are not dense, and cost far less than a retained unit.
CANDIDATES_PER_UNIT = 25
_CANDIDATES_PER_STEP = 20_000


@dataclass(frozen=True, eq=False)
class Level:
    """The dense units of one dimension, in all subspaces.

    `trials[u, j]` is the mass of the rows that match unit `u` in all its columns except the j-th, and are
    not missing in that column.
    """

    units: IndexArray
    mass: FloatArray
    trials: FloatArray

    def __len__(self) -> int:
        return len(self.mass)

    def take(self, indices: np.ndarray) -> Level:
        return Level(self.units[indices], self.mass[indices], self.trials[indices])


def iter_dense_levels(
    grid: Grid,
    row_sets: RowSets,
    min_mass: float,
    *,
    above_chance: bool,
    max_units: int,
    candidate_budget: int | None = None,
    track: Track,
) -> Iterator[Level]:
    """Yield the units with at least `min_mass`, by increasing dimension, until a level is empty.

    With `above_chance`, a unit of two or more dimensions must also be overrepresented along each column.
    Raises `SearchTooLargeError` once the total exceeds `max_units`. A level of three or more dimensions with
    more than `candidate_budget` candidates ends the search without an error.
    """
    observed = grid.total - grid.item_mass[grid.missing_items]
    items = np.flatnonzero(meets_threshold(grid.item_mass, min_mass) & (grid.shares > 0))
    level = Level(items[:, None], grid.item_mass[items], observed[grid.item_columns[items], None])
    rates = compute_chance_rates(grid) if above_chance else None
    remaining_units = max_units - len(level)
    if remaining_units < 0:
        raise SearchTooLargeError(1)
    while len(level):
        yield level
        k = level.units.shape[1] + 1
        parts = [Level(np.empty((0, k), np.intp), np.empty(0), np.empty((0, k)))]
        if k == 2:
            steps = _iter_dense_pairs(grid, min_mass, rates, track)
        else:
            try:
                limit = candidate_budget or CANDIDATES_PER_UNIT * max_units
                candidates, parents = generate_candidates(level.units, grid.item_columns, limit)
            except SearchTooLargeError:
                if candidate_budget:
                    return
                raise
            steps = _iter_dense_extensions(grid, row_sets, level, candidates, parents, min_mass, rates, track)
        for part in steps:
            remaining_units -= len(part)
            if remaining_units < 0:
                raise SearchTooLargeError(k)
            parts.append(part)
        level = Level(
            *(np.concatenate([getattr(p, name) for p in parts]) for name in ("units", "mass", "trials"))
        )


def _iter_dense_pairs(grid: Grid, min_mass: float, rates: FloatArray | None, track: Track) -> Iterator[Level]:
    pair_tables = track(grid.iter_pair_tables(), "Units of 2 dimensions", comb(len(grid.sizes), 2))
    for pairs, tables in stack_pair_tables(pair_tables):
        dense = meets_threshold(tables, min_mass)
        if rates is not None:
            dense &= find_overrepresented_cells(tables, grid.offsets[pairs], rates)
        pair, row, column = np.nonzero(dense)
        trials = np.column_stack([tables.sum(axis=1)[pair, column], tables.sum(axis=2)[pair, row]])
        yield Level(grid.offsets[pairs[pair]] + np.column_stack([row, column]), tables[dense], trials)


def _iter_dense_extensions(
    grid: Grid,
    row_sets: RowSets,
    parent_level: Level,
    candidates: IndexArray,
    parents: IndexArray,
    min_mass: float,
    rates: FloatArray | None,
    track: Track,
) -> Iterator[Level]:
    # Sort the candidates by subspace, so that one pass over the rows counts all of a subspace's candidates.
    order = np.argsort(grid.hash_subspaces(candidates))
    starts = range(0, len(order), _CANDIDATES_PER_STEP)
    for start in track(starts, f"Units of {candidates.shape[1]} dimensions", len(starts)):
        indices = order[start : start + _CANDIDATES_PER_STEP]
        mass = row_sets.compute_mass(candidates[indices], min_mass)
        dense = meets_threshold(mass, min_mass)
        units, mass, trials = (
            candidates[indices[dense]],
            mass[dense],
            parent_level.mass[parents[indices[dense]]],
        )
        for dimension in range(units.shape[1]):
            unit_columns = grid.item_columns[units[:, dimension]]
            with_missing = np.flatnonzero(grid.has_missing[unit_columns])
            if len(with_missing):
                marginal_units = units[with_missing]
                columns = unit_columns[with_missing]
                marginal_units[:, dimension] = grid.missing_items[columns]
                trials[with_missing, dimension] = row_sets.compute_intersection_mass(marginal_units)
        part = Level(units, mass, trials)
        if rates is not None:
            part = part.take(
                np.flatnonzero(is_overrepresented(mass[:, None], trials, rates[units]).all(axis=1))
            )
        yield part


def find_parent_indices(grid: Grid, level: Level, parent_level: Level) -> IndexArray:
    """Return the index in `parent_level` of each projection of each unit, in shape (n_units, k)."""
    return KeyIndex(grid.hash_units(parent_level.units)).find(
        grid.hash_units(level.units)[:, None] - grid.item_hashes[level.units]
    )
