"""Rows as points with numeric coordinates and one-hot coordinates that are never stored densely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from ..arrays import RowSelector, safe_divide
from ..counting import count_codes
from ..leaders.packed import PackedRows, build_indicator_matrix
from ..threads import map_blocks

_BLOCK_CELLS = 1 << 20
_MIN_INDICATOR_CENTERS, _MAX_INDICATOR_VALUES = 64, 10


@dataclass(frozen=True, eq=False)
class Points:
    """Points whose dimensions are the columns of `numbers`, then one per value of each coded variable.

    Attributes
    ----------
    numbers : ndarray of shape (n_rows, n_numbers)
        The numeric coordinates.
    codes : sequence of ndarray of shape (n_rows,)
        One array per coded variable.
    widths : sequence of int
        The number of values of each coded variable.
    value_coordinates : sparse array of shape (n_values, n_values)
        The coordinates of each value. A row's coded coordinates are the sum of those of its values.
    """

    numbers: np.ndarray
    codes: Sequence[np.ndarray] = ()
    widths: Sequence[int] = ()
    value_coordinates: sparse.csr_array = field(default_factory=lambda: sparse.csr_array((0, 0)))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def n_dimensions(self) -> int:
        return self.numbers.shape[1] + sum(self.widths)

    def take(self, rows: RowSelector) -> Self:
        return replace(self, numbers=self.numbers[rows], codes=[column[rows] for column in self.codes])

    def to_matrix(self) -> np.ndarray | sparse.csr_array:
        """Return the coordinates, of shape (n_rows, n_dimensions); sparse if any variable is coded."""
        if not self.codes:
            return np.asarray(self.numbers, float)
        values = (
            build_indicator_matrix(np.stack(self.codes), np.cumsum([0, *self.widths]))
            @ self.value_coordinates
        )
        # Storing explicit zeros avoids a slow scan for them.
        n_rows, n_numbers = self.numbers.shape
        columns, indptr = np.tile(np.arange(n_numbers), n_rows), np.arange(n_rows + 1) * n_numbers
        numbers = sparse.csr_array((self.numbers.ravel(), columns, indptr), self.numbers.shape, float)
        return sparse.hstack([numbers, values], format="csr")

    def get_block_size(self, n_results: int) -> int:
        """Return a row count that amortises code packing and bounds the memory of `n_results` columns."""
        return max(512, _BLOCK_CELLS * (2 if self.codes else 1) // (self.numbers.shape[1] + n_results + 8))

    def multiply(self, vectors: np.ndarray) -> np.ndarray:
        """Compute `to_matrix() @ vectors.T`, for `vectors` of shape (n_vectors, n_dimensions)."""
        numeric_part, coded_part = np.hsplit(vectors, [self.numbers.shape[1]])
        table = self.value_coordinates @ coded_part.T
        products = np.empty((len(self), len(vectors)))

        def multiply_block(rows: slice) -> None:
            products[rows] = self.numbers[rows] @ numeric_part.T
            if self.codes:
                products[rows] += self._sum_over_values(rows, table)

        map_blocks(multiply_block, len(self), self.get_block_size(len(vectors)))
        return products

    def compute_group_means(
        self, groups: np.ndarray, n_groups: int, weights: np.ndarray | None
    ) -> np.ndarray:
        """Compute the weighted mean of each group, in shape (n_groups, n_dimensions)."""

        def sum_block(rows: slice) -> np.ndarray:
            n_rows = rows.stop - rows.start
            block_weights = np.ones(n_rows) if weights is None else weights[rows]
            indicators = sparse.csc_array(
                (block_weights, groups[rows], np.arange(n_rows + 1)), (n_groups, n_rows)
            )
            return indicators @ self.numbers[rows]

        sums = np.sum(map_blocks(sum_block, len(self), self.get_block_size(0)), axis=0)
        if self.codes:
            cluster_codes = groups.astype(np.min_scalar_type(n_groups))
            counts = count_codes(cluster_codes, n_groups, self.codes, self.widths, weights)
            sums = np.hstack([sums, np.hstack(counts) @ self.value_coordinates])
        return safe_divide(sums, np.bincount(groups, weights, n_groups)[:, None])

    def make_squared_distance_function(self, centers: np.ndarray) -> Callable[[slice], np.ndarray]:
        """Return a function from a slice of rows to squared distances of shape (n_rows, n_centers)."""
        numeric_part, coded_part = np.hsplit(centers, [self.numbers.shape[1]])
        # Centring on the median avoids cancellation for data far from zero.
        origin = np.median(numeric_part, axis=0)
        shifted = numeric_part - origin
        squared_norms = (shifted**2).sum(axis=1) + (coded_part**2).sum(axis=1)
        table = (self.value_coordinates * self.value_coordinates).sum(axis=1)[:, None] - 2 * (
            self.value_coordinates @ coded_part.T
        )

        # Each row becomes (x, 1, |x|²), so that one product gives the squared distance. With many centres and
        # few values, adding indicators to that product is faster than table lookups.
        use_indicators = len(centers) >= _MIN_INDICATOR_CENTERS and len(table) <= _MAX_INDICATOR_VALUES * len(
            self.codes
        )
        factors = np.vstack([-2 * shifted.T, squared_norms, np.ones(len(centers)), *[table] * use_indicators])
        n_numbers, starts = len(origin), np.cumsum([len(origin) + 2, *self.widths])

        def compute_squared_distances(rows: slice) -> np.ndarray:
            block = np.zeros((len(factors), rows.stop - rows.start))
            numbers = np.subtract(self.numbers[rows].T, origin[:, None], out=block[:n_numbers])
            block[n_numbers], block[n_numbers + 1] = 1, np.einsum("ij,ij->j", numbers, numbers)
            for start, codes in zip(starts, self.codes if use_indicators else (), strict=False):
                block[start + codes[rows], np.arange(block.shape[1])] = 1
            result = block.T @ factors
            if self.codes and not use_indicators:
                result += self._sum_over_values(rows, table)
            # A result this small relative to its terms is rounding error: the row equals the centre.
            if result.min() < 1e-13 * squared_norms.max():
                np.putmask(result, result < 1e-13 * squared_norms, 0)
            return result

        return compute_squared_distances

    def _sum_over_values(self, rows: slice, table: np.ndarray) -> np.ndarray:
        return PackedRows([column[rows] for column in self.codes], self.widths).sum_costs(table)
