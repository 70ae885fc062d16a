"""Unit masses computed by intersecting bitsets of rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import BoolArray, FloatArray, IndexArray
from .grid import Grid, KeyIndex, meets_threshold

type Bits = NDArray[np.uint64]

_WORDS_PER_BLOCK = 1 << 16
# The number of unit intersections that cost as much as one counting pass over the rows.
_UNITS_PER_PASS, _WEIGHTED_UNITS_PER_PASS = 150, 12


class RowSets:
    """Lazily built bitsets of each item's rows. A column's missing item maps to its non-missing rows."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.n_words = -(-grid.n_rows // 64)
        self._slots = np.full(len(grid.item_columns), -1)
        self._bits = np.empty((0, self.n_words), np.uint64)

    def pack_mask(self, rows: BoolArray) -> Bits:
        packed = np.zeros(self.n_words * 8, np.uint8)
        packed[: -(-len(rows) // 8)] = np.packbits(rows)
        return packed.view(np.uint64)

    def iter_blocks(self, units: IndexArray) -> Iterator[tuple[slice, Bits]]:
        """Yield cache-sized slices of `units`, with the bitset of each unit's rows."""
        self._cache_items(np.unique(units))
        slots = self._slots[units]
        step = max(1, _WORDS_PER_BLOCK // self.n_words)
        for start in range(0, len(units), step):
            block = slice(start, start + step)
            bits = self._bits[slots[block, 0]]
            for dimension in range(1, units.shape[1]):
                bits &= self._bits[slots[block, dimension]]
            yield block, bits

    def compute_mass(self, units: IndexArray, min_mass: float = 0.0) -> FloatArray:
        """Compute the mass of each unit. A mass below `min_mass` may be returned as 0."""
        grid = self._grid
        mass = np.zeros(len(units))
        needs_intersection = np.ones(len(units), bool)
        _, subspace, counts = np.unique(grid.hash_subspaces(units), return_inverse=True, return_counts=True)
        order = np.argsort(subspace, kind="stable")
        ends = np.cumsum(counts)
        # The fixed cost of a pass equals that of about 20,000 rows.
        max_intersections = (_UNITS_PER_PASS if grid.weights is None else _WEIGHTED_UNITS_PER_PASS) * (
            1 + 20_000 / grid.n_rows
        )
        for group in np.flatnonzero(counts > max_intersections):
            unit_indices = order[ends[group] - counts[group] : ends[group]]
            occupied, occupied_mass = grid.find_occupied_units(
                grid.get_subspace(units[unit_indices[0]]), min_mass
            )
            matches = KeyIndex(grid.hash_units(occupied)).find(grid.hash_units(units[unit_indices]))
            mass[unit_indices] = np.append(occupied_mass, 0)[matches]
            needs_intersection[unit_indices] = False
        mass[needs_intersection] = self.compute_intersection_mass(units[needs_intersection], min_mass)
        return mass

    def compute_intersection_mass(self, units: IndexArray, min_mass: float = 0.0) -> FloatArray:
        """Compute masses like `compute_mass`, but only by intersection, so `units` may hold missing items."""
        weights = self._grid.weights
        max_weight = 1.0 if weights is None else weights.max()
        mass = np.zeros(len(units))
        for block, bits in self.iter_blocks(units):
            counts = count_rows(bits)
            if weights is None:
                mass[block] = counts
                continue
            candidates = np.flatnonzero(meets_threshold(counts * max_weight, min_mass))
            rows = np.unpackbits(bits[candidates].view(np.uint8), axis=1, count=len(weights))
            mass[block.start + candidates] = np.einsum("ur,r->u", rows, weights)
        return mass

    def compute_complete_mass(self, units: IndexArray) -> FloatArray:
        """Compute the mass of the rows that have a value in every column of each unit."""
        grid = self._grid
        if not grid.has_missing.any():
            return np.full(len(units), grid.total)
        _, first, subspace = np.unique(grid.hash_subspaces(units), return_index=True, return_inverse=True)
        columns = grid.item_columns[units[first]]
        return self.compute_intersection_mass(grid.missing_items[columns])[subspace]

    def _cache_items(self, items: IndexArray) -> None:
        grid = self._grid
        new_items = items[self._slots[items] < 0]
        if not len(new_items):
            return
        self._slots[new_items] = len(self._bits) + np.arange(len(new_items))
        new_bits = []
        for item, column in zip(new_items.tolist(), grid.item_columns[new_items].tolist(), strict=True):
            codes, cell = grid.codes[column], item - int(grid.offsets[column])
            new_bits.append(self.pack_mask(codes == cell if cell < grid.sizes[column] else codes != cell))
        self._bits = np.vstack([self._bits, *new_bits])


def count_rows(bits: Bits) -> NDArray[np.uint32]:
    return np.bitwise_count(bits).sum(axis=1, dtype=np.uint32)
