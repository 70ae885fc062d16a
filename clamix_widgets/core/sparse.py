"""Quantiles, counts and sums of the columns of a CSR or CSC matrix, from its stored values alone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from .sampling import sample_row_indices
from .threads import BLOCK_ROWS, map_blocks, map_threads, split_into_blocks

_SAMPLE_VALUES = 1_000_000
_SLAB_VALUES = 1_000_000
_MAX_EXACT_FLOAT32 = 2**24


def sample_matrix_rows(matrix: Any, n_values: int) -> Any:
    """Return a fixed sample of the rows of `matrix` that stores about `n_values` values, as a CSR copy."""
    n_rows = matrix.shape[0]
    sample = matrix[sample_row_indices(n_rows, max(1, n_rows * n_values // max(matrix.nnz, 1)))].tocsr()
    sample.sum_duplicates()
    return sample


def shuffle_columns(matrix: Any) -> Any:
    """Move each stored value to a distinct random row of its column, which makes the columns independent."""
    by_column, rng = matrix.tocsc(), np.random.default_rng(0)
    rows = [rng.choice(matrix.shape[0], count, replace=False) for count in np.diff(by_column.indptr).tolist()]
    return csc_array((by_column.data, np.concatenate(rows), by_column.indptr), matrix.shape)


def estimate_nonzero_quantiles(matrix: Any, quantiles: np.ndarray) -> np.ndarray:
    """Estimate quantiles of each column's finite, non-zero values from a sample of the rows.

    The result has shape (n_quantiles, n_columns), single precision, and NaN for a column without such values.
    """
    sample = sample_matrix_rows(matrix, min(_SAMPLE_VALUES, max(matrix.nnz // 10, BLOCK_ROWS)))
    with np.errstate(over="ignore"):
        values = sample.data.astype(np.float32)
    is_used = np.isfinite(values) & (values != 0)
    columns, bits = sample.indices[is_used], values[is_used].view(np.int32)
    # Sorting one integer key is many times faster than sorting by column and then by value.
    keys = np.sort((columns.astype(np.int64) << 32) + _flip_negative_bits(bits))
    values = np.append(_flip_negative_bits(keys.astype(np.int32)).view(np.float32), np.float32(np.nan))
    counts = np.bincount(columns, minlength=matrix.shape[1])
    ranks = (quantiles[:, None] * (counts - 1)).astype(np.intp)
    return values[np.where(counts > 0, counts.cumsum() - counts + ranks, -1)]


def _flip_negative_bits(bits: np.ndarray) -> np.ndarray:
    """Convert between the bits of floats and integers that have the same order."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def count_sparse_codes(
    matrix: Any,
    thresholds: np.ndarray,
    cluster_codes: np.ndarray,
    n_clusters: int,
    weights: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Count the weighted rows of each cluster by the code of every column, and sum their values.

    A value's code is the number of its column's `thresholds` that it exceeds. They have shape
    (n_thresholds, n_columns), in any order. NaN has the code ``n_thresholds + 1``.

    Returns
    -------
    counts : ndarray of shape (n_clusters, n_columns, n_thresholds + 2)
        In single precision if that is exact.
    sums : ndarray of shape (n_clusters, n_columns)
    """
    n_columns, width = matrix.shape[1], len(thresholds) + 2
    is_single_exact = weights is None and len(cluster_codes) <= _MAX_EXACT_FLOAT32
    counts = np.zeros((n_clusters, n_columns, width), np.float32 if is_single_exact else np.float64)
    sums = np.zeros((n_clusters, n_columns))
    sizes = np.bincount(cluster_codes, minlength=n_clusters)
    members = np.split(np.argsort(cluster_codes, kind="stable"), sizes.cumsum()[:-1])
    # Single precision is exact for the counts of one block, and halves the memory traffic.
    weights = np.ones(len(cluster_codes), np.float32) if weights is None else weights
    for columns, slab in _iter_row_major_slabs(matrix):
        _count_slab(slab, thresholds[:, columns], members, weights, counts[:, columns], sums[:, columns])
    totals = np.bincount(cluster_codes, weights, n_clusters)
    zero_cells = np.arange(n_columns), np.count_nonzero(thresholds < 0, axis=0)
    for cluster_counts, total in zip(counts, totals, strict=True):
        unstored = total - cluster_counts @ np.ones(width)
        # Rounding error must not give a zero to a column that has none.
        cluster_counts[zero_cells] += np.where(unstored > 1e-11 * total, unstored, 0.0)
    return counts, sums


def _iter_row_major_slabs(matrix: Any) -> Iterator[tuple[slice, Any]]:
    """Yield ranges of columns as CSR matrices. A CSC matrix is converted in parts, to bound the memory."""
    if matrix.format == "csr":
        yield slice(None), matrix
        return
    for columns in _split_by_total(matrix.indptr[1:], _SLAB_VALUES):
        yield columns, matrix[:, columns].tocsr()


def _split_by_total(cumulative: np.ndarray, total: int) -> list[slice]:
    """Split items into consecutive slices whose sizes, given as `cumulative` sums, add up to about `total`."""
    starts = np.flatnonzero(np.diff(cumulative // total, prepend=-1)).tolist()
    return [slice(*bounds) for bounds in pairwise([*starts, len(cumulative)])]


def _count_slab(
    matrix: Any,
    thresholds: np.ndarray,
    members: Sequence[np.ndarray],
    weights: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the stored values of the rows `members` of each cluster to `counts` and `sums`."""
    row_lengths, (n_columns, width) = np.diff(matrix.indptr), counts.shape[1:]
    # A threshold that all columns share needs no look-up.
    operands = [row[:1] if (row == row[0]).all() else np.ascontiguousarray(row) for row in thresholds]
    block_values = max(4 * BLOCK_ROWS, n_columns * width)
    ones = np.ones(block_values + row_lengths.max(), weights.dtype)

    def count_cluster(cluster: int) -> None:
        rows = members[cluster]
        for part in _split_by_total(row_lengths[rows].cumsum(), block_values):
            block, block_weights = matrix[rows[part]], weights[rows[part]]
            block.sum_duplicates()
            cells = (ones[: block.nnz], _compute_cell_indices(block, operands, width), block.indptr)
            # Unlike np.bincount, a sparse product releases the GIL.
            indicators = csc_array(cells, shape=(n_columns * width, len(block_weights)))
            counts[cluster] += (indicators @ block_weights).reshape(n_columns, width)
            sums[cluster] += block.T @ block_weights

    map_threads(count_cluster, sorted(range(len(members)), key=lambda cluster: -len(members[cluster])))


def _compute_cell_indices(block: Any, operands: Sequence[np.ndarray], width: int) -> np.ndarray:
    """Compute ``column * width + code`` for each stored value of `block`, and replace its NaN by 0."""
    cell_indices = block.indices * width
    # The temporary arrays of a part stay in the CPU cache.
    for part in split_into_blocks(block.nnz):
        values, columns = block.data[part], block.indices[part].astype(np.intp)
        minimum, codes = values.min(), np.zeros(len(values), np.min_scalar_type(width))
        for operand in operands:
            if len(operand) > 1:
                codes += (values > operand.take(columns, mode="wrap")).view(np.uint8)
            else:
                codes += 1 if minimum > operand[0] else (values > operand[0]).view(np.uint8)
        if np.isnan(minimum):
            is_missing = np.isnan(values)
            codes[is_missing], values[is_missing] = width - 1, 0
        cell_indices[part] += codes
    return cell_indices


def extract_columns(matrix: Any, column_indices: Sequence[int]) -> np.ndarray:
    """Return some columns as a dense array of shape (n_columns, n_rows), in one pass."""
    if matrix.format == "csc" or len(column_indices) != 1 or not matrix.nnz:
        return np.ascontiguousarray(matrix[:, column_indices].T.toarray())

    # For one column of a CSR matrix, this is several times faster than SciPy's indexing.
    def find_positions(part: slice) -> np.ndarray:
        return part.start + np.flatnonzero(matrix.indices[part] == int(column_indices[0]))

    positions = np.concatenate(map_blocks(find_positions, matrix.nnz, 16 * BLOCK_ROWS))
    column = np.zeros(matrix.shape[0], matrix.dtype)
    np.add.at(column, matrix.indptr.searchsorted(positions, "right") - 1, matrix.data[positions])
    return column[None]
