"""Rows discretised on a grid, and the mass of its occupied cells.

Each cell of each column has a global index, its *item*. A unit of k dimensions is a row of k items in column
order, so the units of many subspaces share one array.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..arrays import BoolArray, FloatArray, IndexArray, safe_divide
from ..counting import combine_codes

type Subspace = tuple[int, ...]

# Sums of weights differ in their last digits with the order of addition.
TOLERANCE = 1e-9
_CELLS_PER_STACK = 1 << 15


class Grid:
    """The cell of each row in each column.

    Parameters
    ----------
    codes : sequence of ndarray of shape (n_rows,)
        One array of cell indices per column. The index after a column's last cell means missing.
    adjacency : sequence of bool ndarray of shape (n_cells,)
        For each column, whether each cell shares a face with the next one.
    weights : ndarray of shape (n_rows,), optional
        Positive. They are scaled to sum to Kish's effective sample size, so that masses are comparable
        to row counts.

    Attributes
    ----------
    item_mass : ndarray of shape (n_items,)
        The mass of each item. A column's last item, listed in `missing_items`, holds its missing rows.
    shares, uniform_shares : ndarray of shape (n_items,)
        Each item's share of its column's non-missing mass: observed, and under a uniform distribution.
    """

    def __init__(
        self, codes: Sequence[NDArray], adjacency: Sequence[BoolArray], weights: FloatArray | None = None
    ) -> None:
        self.codes = tuple(codes)
        self.n_rows = len(self.codes[0])
        self.sizes = np.array([len(faces) for faces in adjacency])
        self.missing_items = np.cumsum(self.sizes + 1) - 1
        self.offsets = self.missing_items - self.sizes
        self.item_columns = np.repeat(np.arange(len(self.sizes)), self.sizes + 1)
        self.item_hashes = generate_item_hashes(len(self.item_columns))
        self.adjacent_to_next = np.concatenate([np.append(faces[:-1], [False, False]) for faces in adjacency])
        self.weights: FloatArray | None = None
        self.total = float(self.n_rows)
        if weights is not None and np.ptp(weights) > 0:
            scaled = weights / weights.max()
            self.weights = scaled * (scaled.sum() / np.square(scaled).sum())
            self.total = float(self.weights.sum())
        self.item_mass = np.concatenate(
            [
                np.bincount(column, self.weights, size + 1)
                for column, size in zip(codes, self.sizes, strict=True)
            ],
            dtype=float,
        )
        self.has_missing = self.item_mass[self.missing_items] > 0
        observed_mass = self.item_mass.copy()
        observed_mass[self.missing_items] = 0
        self.shares = safe_divide(
            observed_mass, np.add.reduceat(observed_mass, self.offsets)[self.item_columns]
        )
        self.uniform_shares = 1 / self.sizes[self.item_columns]

    def with_rows(self, codes: Sequence[NDArray], weights: FloatArray | None) -> Grid:
        """Return a grid with the same cells and other rows."""
        return Grid(
            codes, [faces[:-1] for faces in np.split(self.adjacent_to_next, self.offsets[1:])], weights
        )

    @cached_property
    def has_gap(self) -> BoolArray:
        """Whether each ordered column has a low-density cell between two high-density cells."""
        gaps = []
        for offset, size in zip(self.offsets, self.sizes, strict=True):
            relative_density = self.shares[offset : offset + size] * size
            dense_cells = np.flatnonzero(relative_density > 1)
            between = (
                relative_density[dense_cells[0] : dense_cells[-1]]
                if len(dense_cells)
                else relative_density[:0]
            )
            gaps.append(self.adjacent_to_next[offset : offset + size].any() and (between < 0.5).any())
        return np.array(gaps)

    def select_complete_rows(self, subspace: Subspace) -> tuple[list[NDArray], FloatArray | None]:
        """Return the codes and weights of the rows that have a value in every column of `subspace`."""
        codes = [self.codes[column] for column in subspace]
        observed_masks = [self.codes[c] < self.sizes[c] for c in subspace if self.has_missing[c]]
        if not observed_masks:
            return codes, self.weights
        rows = np.logical_and.reduce(observed_masks)
        return [column[rows] for column in codes], None if self.weights is None else self.weights[rows]

    def find_occupied_units(self, subspace: Subspace, min_mass: float = 0.0) -> tuple[IndexArray, FloatArray]:
        """Return the occupied units with at least `min_mass`, of shape (n_units, k), and their masses."""
        codes, weights = self.select_complete_rows(subspace)
        shape = self.sizes[list(subspace)].tolist()
        cells, size = compute_cell_indices(codes, shape)
        mass = np.bincount(cells, weights, size)
        occupied = np.flatnonzero((mass > 0) & meets_threshold(mass, min_mass))
        if size == prod(shape):
            units = np.column_stack(np.unravel_index(occupied, shape))
        else:
            representative_rows = np.empty(size, np.intp)
            representative_rows[cells] = np.arange(len(cells))
            units = np.column_stack([column[representative_rows[occupied]] for column in codes])
        return units + self.offsets[list(subspace)], mass[occupied].astype(float)

    def sum_squared_weights(self, subspace: Subspace) -> FloatArray:
        """Sum the squared weights in each occupied unit of `subspace`."""
        codes, weights = self.select_complete_rows(subspace)
        cells, size = compute_cell_indices(codes, self.sizes[list(subspace)].tolist())
        sums = np.bincount(cells, None if weights is None else np.square(weights), size).astype(float)
        return sums[np.bincount(cells, weights, size) > 0]

    def iter_pair_tables(self) -> Iterator[tuple[int, int, FloatArray]]:
        """Yield the contingency table of each pair of columns, without missing rows.

        Columns are packed into one code, so that one pass over the rows counts several pairs.
        """
        shapes = (self.sizes + 1).tolist()
        packs: list[list[int]] = [[0]]
        for column in range(1, len(shapes)):
            # Marginalising a joint table only saves time if it is much smaller than the data.
            if prod(shapes[c] for c in [*packs[-1], column]) ** 2 <= min(self.n_rows / 4, 1 << 16):
                packs[-1].append(column)
            else:
                packs.append([column])
        packed = [combine_codes([self.codes[c] for c in pack], [shapes[c] for c in pack]) for pack in packs]
        for left, right in combinations_with_replacement(range(len(packs)), 2):
            if left == right and len(packs[left]) == 1:
                continue
            sides = sorted({left, right})
            columns = [column for side in sides for column in packs[side]]
            lengths = [prod(shapes[c] for c in packs[side]) for side in sides]
            cells = combine_codes([packed[side] for side in sides], lengths)
            joint = np.bincount(cells, self.weights, prod(lengths)).astype(float, copy=False)
            joint = joint.reshape([shapes[c] for c in columns])
            for a, b in combinations(columns, 2) if left == right else product(packs[left], packs[right]):
                table = np.einsum(joint, range(len(columns)), [columns.index(a), columns.index(b)])
                yield a, b, table[:-1, :-1]

    def get_subspace(self, unit: IndexArray) -> Subspace:
        return tuple(self.item_columns[unit].tolist())

    def locate_rows(
        self, units: IndexArray, codes: Sequence[NDArray] | None = None
    ) -> tuple[IndexArray, IndexArray]:
        """Return the rows in `units` of one subspace, and the unit of each.

        `codes` replaces the grid's own rows.
        """
        codes = self.codes if codes is None else codes
        subspace = self.get_subspace(units[0])
        used = np.zeros(len(self.item_columns), bool)
        used[units] = True
        rows = np.flatnonzero(used[self.offsets[subspace[0]] :].take(codes[subspace[0]]))
        for column in subspace[1:]:
            rows = rows[used[self.offsets[column] :].take(codes[column].take(rows))]
        keys = np.zeros(len(rows), np.uint64)
        for column in subspace:
            keys += self.item_hashes[self.offsets[column] :].take(codes[column].take(rows))
        matches = KeyIndex(self.hash_units(units)).find(keys)
        return rows[matches >= 0], matches[matches >= 0]

    def locate_groups(
        self, groups: Sequence[IndexArray], codes: Sequence[NDArray] | None = None
    ) -> tuple[IndexArray, NDArray]:
        """Return the rows in disjoint `groups` of units of one subspace, and the group index of each."""
        rows, unit = self.locate_rows(np.concatenate(groups), codes)
        group_indices = np.arange(len(groups), dtype=np.min_scalar_type(len(groups)))
        return rows, np.repeat(group_indices, list(map(len, groups)))[unit]

    def hash_units(self, units: IndexArray) -> NDArray[np.uint64]:
        return self.item_hashes[units].sum(axis=1, dtype=np.uint64)

    def hash_subspaces(self, units: IndexArray) -> NDArray[np.uint64]:
        return self.hash_units(self.missing_items[self.item_columns[units]])


def stack_pair_tables(
    pair_tables: Iterable[tuple[int, int, FloatArray]],
) -> Iterator[tuple[IndexArray, FloatArray]]:
    """Yield column pairs (n_pairs, 2) with their stacked tables, to amortise per-table overhead."""
    remaining = iter(pair_tables)
    while True:
        by_shape: dict[tuple[int, ...], list[tuple[tuple[int, int], FloatArray]]] = {}
        n_cells = 0
        for a, b, table in remaining:
            by_shape.setdefault(table.shape, []).append(((a, b), table))
            if (n_cells := n_cells + table.size) > _CELLS_PER_STACK:
                break
        if not by_shape:
            return
        for entries in by_shape.values():
            pairs, tables = zip(*entries, strict=True)
            yield np.array(pairs), np.array(tables)


def generate_item_hashes(n_items: int) -> NDArray[np.uint64]:
    """Generate Zobrist hashes: a set's key is the sum of its items' hashes, so subtraction removes an item.

    Two sets share a key with probability 2**-64.
    """
    return np.random.default_rng(0).integers(1 << 64, size=n_items, dtype=np.uint64)


class KeyIndex:
    """A sorted index of 64-bit keys."""

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def find(self, keys: NDArray[np.uint64]) -> IndexArray:
        """Return the index of each of `keys`, or -1 if it is absent."""
        if not len(self._sorted):
            return np.full(keys.shape, -1)
        indices = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[indices] == keys, self._order[indices], -1)


def meets_threshold(mass: NDArray, threshold: float) -> BoolArray:
    """Return `mass >= threshold`, with a relative tolerance for rounding error."""
    return mass >= threshold * (1 - TOLERANCE)


def compute_cell_indices(codes: Sequence[NDArray], sizes: Sequence[int]) -> tuple[NDArray, int]:
    """Return each row's cell index, and an exclusive upper bound of at most max(4 * n_rows, 4096)."""
    cells, size = codes[0], sizes[0]
    for column, length in zip(codes[1:], sizes[1:], strict=True):
        if size * length >= 1 << 62:
            cells, size = _compress_codes(cells)
        cells, size = combine_codes([cells, column], [size, length]), size * length
    return _compress_codes(cells) if size > max(4 * len(cells), 4096) else (cells, size)


def _compress_codes(cells: NDArray) -> tuple[NDArray, int]:
    distinct, ranks = np.unique(cells, return_inverse=True)
    return ranks, max(len(distinct), 1)
