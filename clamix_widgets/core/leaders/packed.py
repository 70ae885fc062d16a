"""Rows of category codes, packed for fast search of each row's minimum-cost cluster.

A row's cost for a cluster is a sum of table lookups, one per variable. There are three optimisations, none of
which changes the result: several variables share one code and one lookup; sums use 16-bit integers, and only
near ties are recomputed in float64; and a row is skipped until the costs have drifted by its margin.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import FloatArray, IndexArray
from ..counting import combine_codes, group_by_width
from ..threads import get_thread_count, map_threads, split_into_blocks

# A pack's table is rebuilt in every pass, so it must be small relative to the rows, and fit in the cache.
MAX_PACK_SIZE = 2_600
ROWS_PER_PACK_VALUE = 200
# Below this row count, one sparse product is faster than the 16-bit search.
MIN_SCREENED_ROWS = 5_000
BLOCK_CELLS = 400_000
_UINT16_MAX = np.iinfo(np.uint16).max


def round_for_exact_sums(values: FloatArray, largest_sum: float) -> FloatArray:
    """Round `values` up to a multiple of a power of two, so that sums up to `largest_sum` are exact."""
    step = 2.0 ** max(math.frexp(largest_sum)[1] - 52, -1074)
    return np.ceil(values / step) * step


class PackedRows:
    """Codes of several variables packed into one.

    Parameters
    ----------
    codes : sequence of ndarray of shape (rows,)
        One array per variable.
    widths : sequence of int
        The number of values of each variable. Cost and count tables stack the values in this order.
    max_pack_size : int, optional
        The maximum number of values of a packed code. The default depends on the number of rows.
    """

    def __init__(
        self,
        codes: Sequence[np.ndarray],
        widths: Sequence[int] | IndexArray,
        max_pack_size: int | None = None,
    ) -> None:
        self.n_rows = len(codes[0])
        self.starts = np.cumsum([0, *widths])
        radices = [int(column.max()) + 1 for column in codes]
        packs = group_by_width(
            radices, max_pack_size or min(MAX_PACK_SIZE, self.n_rows // ROWS_PER_PACK_VALUE)
        )
        sizes = [math.prod(radices[variable] for variable in pack) for pack in packs]
        self.bounds = np.cumsum([0, *sizes])
        self.codes = np.empty((len(packs), self.n_rows), np.min_scalar_type(max(sizes)))
        columns = []
        for packed_codes, pack in zip(self.codes, packs, strict=True):
            shape = [radices[variable] for variable in pack]
            packed_codes[:] = combine_codes([codes[variable] for variable in pack], shape)
            columns.append((np.indices(shape).reshape(len(pack), -1).T + self.starts[pack]).ravel())
        indptr = np.cumsum([0, *np.repeat([len(pack) for pack in packs], sizes)])
        # Maps each packed value to the values of its variables.
        self.unpack = sparse.csr_array(
            (np.ones(indptr[-1]), np.concatenate(columns), indptr), shape=(self.bounds[-1], self.starts[-1])
        )
        self._unpack_transposed = self.unpack.T

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        return build_indicator_matrix(self.codes, self.bounds)

    def split_table(self, table: np.ndarray) -> list[np.ndarray]:
        """Split a table of all packed values into one table per pack."""
        return [table[start:stop] for start, stop in pairwise(self.bounds)]

    def sum_costs(self, costs: FloatArray) -> FloatArray:
        """Sum `costs` (n_values, n_clusters) over each row's values, giving shape (n_rows, n_clusters)."""
        if self.n_rows < MIN_SCREENED_ROWS:
            return self._indicators @ (self.unpack @ costs)
        tables = self.split_table(self.unpack @ costs)
        totals = np.empty((self.n_rows, costs.shape[1]))
        for rows in split_into_blocks(self.n_rows, 4096):
            totals[rows] = _sum_table_entries(tables, self.codes[:, rows])
        return totals

    def sum_assigned_costs(self, costs: FloatArray, labels: IndexArray) -> FloatArray:
        """Sum `costs` over each row's values, for its cluster in `labels` only."""
        totals = np.zeros(self.n_rows)
        for table, codes in zip(self.split_table(self.unpack @ costs), self.codes, strict=True):
            totals += table[codes, labels]
        return totals

    def count_values(
        self,
        n_clusters: int,
        labels: IndexArray,
        weights: FloatArray | None,
        moves: tuple[IndexArray, IndexArray] | None = None,
    ) -> FloatArray:
        """Count the weighted rows by value and cluster, in shape (n_values, n_clusters).

        With `moves` (row indices and their old labels), return only the change in the counts.
        """
        codes, old_labels = self.codes, None
        if moves is not None:
            rows, old_labels = moves
            codes, labels = codes.take(rows, axis=1), labels[rows]
            weights = None if weights is None else weights[rows]
        counts = np.empty((self.bounds[-1], n_clusters))

        def count_packs(packs: slice) -> None:
            first, last = self.bounds[packs.start], self.bounds[packs.stop]
            size = (last - first) * n_clusters
            cells = np.multiply(codes[packs], n_clusters, dtype=np.intp)
            tiled_weights = weights
            if len(cells) > 1:
                cells += ((self.bounds[packs] - first) * n_clusters)[:, None]
                tiled_weights = None if weights is None else np.tile(weights, len(cells))
            cells += labels
            values = np.bincount(cells.ravel(), tiled_weights, size)
            if old_labels is not None:
                cells += old_labels - labels
                values -= np.bincount(cells.ravel(), tiled_weights, size)
            counts[first:last] = values.reshape(-1, n_clusters)

        packs_per_task = max(1, BLOCK_CELLS // (4 * len(labels) + 1))
        map_threads(
            count_packs, split_into_blocks(len(codes), packs_per_task), parallel=codes.size > BLOCK_CELLS
        )
        return self._unpack_transposed @ counts


class Assignment:
    """Each row's minimum-cost cluster, updated incrementally. Ties go to the lowest cluster index."""

    def __init__(self, rows: PackedRows, labels: IndexArray | None = None) -> None:
        self.rows = rows
        self.has_labels = labels is not None
        self.labels = np.zeros(rows.n_rows, np.intp) if labels is None else labels.astype(np.intp)
        # A row is skipped until the cumulative drift of its cluster reaches its `_max_drift`.
        self._max_drift = np.zeros(rows.n_rows)
        self._drift: FloatArray | None = None
        self._costs: FloatArray | None = None

    def move_rows(self, rows: IndexArray, clusters: IndexArray) -> None:
        self.labels[rows], self._max_drift[rows] = clusters, 0

    def update_labels(self, costs: FloatArray) -> tuple[IndexArray, IndexArray] | None:
        """Reassign the rows under `costs` of shape (n_values, n_clusters).

        Return the indices of the moved rows and their old labels, or None if there were no labels.
        """
        if self.rows.n_rows < MIN_SCREENED_ROWS:
            old_labels, self.labels = self.labels, self.rows.sum_costs(costs).argmin(axis=1)
            moved = np.flatnonzero(old_labels != self.labels)
            moves = [(moved, old_labels[moved])]
        else:
            moves = self._update_stale_rows(costs)
        had_labels, self.has_labels = self.has_labels, True
        if not had_labels:
            return None
        empty = np.empty(0, np.intp)
        return np.concatenate([empty, *(m[0] for m in moves)]), np.concatenate(
            [empty, *(m[1] for m in moves)]
        )

    def _accumulate_drift(self, costs: FloatArray) -> FloatArray:
        """Update and return each cluster's upper bound on the cumulative loss of margin of any row."""
        if self._costs is None or self._drift is None:
            self._drift = np.zeros(costs.shape[1])
        elif costs.shape[1] > 1:
            change, starts = costs - self._costs, self.rows.starts[:-1]
            max_increase = np.maximum.reduceat(change, starts).sum(axis=0)
            max_decrease = -np.minimum.reduceat(change, starts).sum(axis=0)
            second, first = np.argsort(max_decrease)[-2:]
            max_other_decrease = np.where(
                np.arange(len(max_decrease)) == first, max_decrease[second], max_decrease[first]
            )
            self._drift = self._drift + np.maximum(max_increase + max_other_decrease, 0)
        self._costs = costs
        return self._drift

    def _update_stale_rows(self, costs: FloatArray) -> list[tuple[IndexArray, IndexArray]]:
        drift = self._accumulate_drift(costs)
        quantized_costs = _QuantizedCosts(self.rows, costs)
        block_size = max(1024, BLOCK_CELLS // max(costs.shape[1], 12))

        def update_chunk(chunk: slice) -> list[tuple[IndexArray, IndexArray]]:
            stale_rows = np.flatnonzero(self._max_drift[chunk] <= drift.take(self.labels[chunk]))
            stale_rows += chunk.start
            moves = []
            for block in split_into_blocks(len(stale_rows), block_size):
                rows = stale_rows[block]
                if rows[-1] - rows[0] < len(rows):
                    selector: IndexArray | slice = slice(rows[0], rows[-1] + 1)
                    codes = self.rows.codes[:, selector]
                else:
                    selector, codes = rows, self.rows.codes.take(rows, axis=1)
                old_labels = self.labels[selector] if self.has_labels else None
                labels, margins = quantized_costs.find_best_clusters(codes, old_labels)
                if old_labels is not None:
                    moved = np.flatnonzero(labels != old_labels)
                    moves.append((rows[moved], old_labels[moved]))
                self.labels[selector], self._max_drift[selector] = labels, drift.take(labels) + margins
            return moves

        n_rows = self.rows.n_rows
        parallel = self.rows.codes.size * costs.shape[1] > 10 * BLOCK_CELLS
        chunk_size = min(131_072, -(-n_rows // get_thread_count()) if parallel else n_rows)
        chunk_moves = map_threads(update_chunk, split_into_blocks(n_rows, chunk_size), parallel)
        return [move for moves in chunk_moves for move in moves]


class _QuantizedCosts:
    """The cost tables of one pass, in float64 and rounded down to uint16."""

    def __init__(self, rows: PackedRows, costs: FloatArray) -> None:
        # A cost common to all clusters does not affect the argmin, and would waste the 16-bit range.
        excess = costs - costs.min(axis=1, keepdims=True)
        largest = np.maximum.reduceat(excess, rows.starts[:-1]).sum(axis=0).max()
        self.step = (largest or 1.0) / (_UINT16_MAX - 2)
        exact = rows.unpack @ excess
        self.exact = rows.split_table(exact)
        # NumPy gathers rows of 2, 4, 8, 16 or 32 bytes about twice as fast, so pad with maximum costs.
        n_clusters = costs.shape[1]
        width = 1 << (n_clusters - 1).bit_length() if n_clusters < 16 else n_clusters
        quantized = np.zeros((len(exact), width), np.uint16)
        quantized[:, :n_clusters], quantized[: rows.bounds[1], n_clusters:] = (
            exact * (1 / self.step),
            _UINT16_MAX,
        )
        self.quantized = rows.split_table(quantized)
        # Each lookup truncates by less than one step; one more step covers rounding error in the drift.
        self.tolerance = len(self.quantized) + 1

    def find_best_clusters(
        self, codes: np.ndarray, initial_labels: IndexArray | None
    ) -> tuple[IndexArray, FloatArray]:
        """Return each row's minimum-cost cluster, and a lower bound on its margin over the second best."""
        sums = _sum_table_entries(self.quantized, codes)
        labels = sums.argmin(axis=1) if initial_labels is None else initial_labels.copy()
        margins = self._compute_margins(sums, labels)
        uncertain = np.flatnonzero(margins <= 0)
        if initial_labels is not None and len(uncertain):
            sums = sums.take(uncertain, axis=0)
            labels[uncertain] = best_labels = sums.argmin(axis=1)
            margins[uncertain] = best_margins = self._compute_margins(sums, best_labels)
            uncertain = uncertain[best_margins <= 0]
        if len(uncertain):
            labels[uncertain] = _sum_table_entries(self.exact, codes.take(uncertain, axis=1)).argmin(axis=1)
        return labels, margins * self.step

    def _compute_margins(self, sums: np.ndarray, labels: IndexArray) -> NDArray[np.int32]:
        cells = sums.reshape(-1)
        assigned_cells = np.arange(0, sums.size, sums.shape[1]) + labels
        assigned_sums = cells.take(assigned_cells)
        cells[assigned_cells] = _UINT16_MAX
        margins = np.subtract(_compute_row_minima(sums), assigned_sums, dtype=np.int32)
        cells[assigned_cells] = assigned_sums
        return margins - self.tolerance


def build_indicator_matrix(
    codes: np.ndarray, bounds: IndexArray, values: FloatArray | None = None
) -> sparse.csr_array:
    """One-hot encode `codes` (n_variables, n_rows). Entries are 1, or each variable's item of `values`."""
    n_variables, n_rows = codes.shape
    cells = np.ones(codes.size) if values is None else np.tile(values, n_rows)
    columns = (codes.T + bounds[:-1]).astype(np.int32).ravel()
    indptr = np.arange(0, codes.size + 1, n_variables, dtype=np.int32)
    return sparse.csr_array((cells, columns, indptr), shape=(n_rows, bounds[-1]))


def _sum_table_entries(tables: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    sums = tables[0].take(codes[0], axis=0, mode="clip")
    values = np.empty_like(sums)
    for table, column in zip(tables[1:], codes[1:], strict=True):
        sums += table.take(column, axis=0, out=values, mode="clip")
    return sums


def _compute_row_minima(sums: np.ndarray) -> np.ndarray:
    """Compute `sums.min(axis=1)` by pairwise minima on the flat array: NumPy reduces short rows slowly."""
    cells, width = sums.reshape(-1), sums.shape[1]
    if width > 48:
        return np.minimum.reduceat(cells, np.arange(0, sums.size, width))
    remaining = width
    while remaining > 1:
        half = remaining // 2
        cells, remaining = np.minimum(cells[:-half], cells[half:]), remaining - half
    return cells[::width]
