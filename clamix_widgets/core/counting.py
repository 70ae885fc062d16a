"""Counts and sums by cluster, computed in cache-sized blocks."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from math import prod

import numpy as np
lazy from scipy.sparse import csc_array

from .threads import BLOCK_ROWS, MIN_THREADED_ROWS, map_threads, split_into_blocks

# A joint table of this size is cheap to zero and fits in the CPU cache.
_MAX_JOINT_CELLS = 16_384


def count_codes(
    cluster_codes: np.ndarray,
    n_clusters: int,
    codes: Sequence[np.ndarray],
    widths: Sequence[int],
    weights: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Count the weighted rows by cluster and code: one array of shape (n_clusters, width) per variable.

    The pass over the rows dominates, so several variables are counted jointly and then marginalised.
    """

    def count_jointly(group: list[int]) -> list[np.ndarray]:
        shape = (n_clusters, *(widths[variable] for variable in group))
        joint = np.zeros(prod(shape))
        for rows in split_into_blocks(len(cluster_codes), max(2 * BLOCK_ROWS, joint.size)):
            keys = combine_codes([cluster_codes[rows], *(codes[variable][rows] for variable in group)], shape)
            joint += _sum_by_key(keys, joint.size, None if weights is None else weights[rows])
        return compute_margins(joint.reshape(shape))

    groups = group_by_width(widths, min(_MAX_JOINT_CELLS, len(cluster_codes) // 8) // n_clusters)
    counts = map_threads(count_jointly, groups, parallel=len(cluster_codes) > MIN_THREADED_ROWS)
    by_variable = dict(zip(chain(*groups), chain(*counts), strict=True))
    return [by_variable[variable] for variable in range(len(codes))]


def sum_clipped(
    cluster_codes: np.ndarray,
    n_clusters: int,
    numbers: np.ndarray,
    limits: tuple[float, float],
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum by cluster the `numbers` clipped to `limits`, and their excess over `limits`. NaN adds 0."""
    low, high = limits
    sums, excess = np.zeros(n_clusters), np.zeros(n_clusters)
    for rows in split_into_blocks(len(numbers), 2 * BLOCK_ROWS):
        block, clusters = numbers[rows].astype(float, copy=False), cluster_codes[rows]
        clipped = block.clip(low, high)
        outliers = np.flatnonzero(clipped != block)
        overflow = block[outliers] - clipped[outliers]
        missing = np.isnan(overflow)
        clipped[outliers[missing]] = overflow[missing] = 0.0
        if weights is not None:
            clipped *= weights[rows]
            outlier_weights = weights[rows][outliers]
            overflow = np.where(outlier_weights > 0, overflow, 0.0) * outlier_weights
        sums += _sum_by_key(clusters, n_clusters, clipped)
        with np.errstate(invalid="ignore"):  # Infinities of both signs leave a mean undefined.
            excess += np.bincount(clusters[outliers], overflow, n_clusters)
    return sums, excess


def _sum_by_key(keys: np.ndarray, n_keys: int, weights: np.ndarray | None) -> np.ndarray:
    """Compute `np.bincount` as a sparse product, which releases the GIL. Requires `keys < n_keys`."""
    if len(keys) < MIN_THREADED_ROWS:
        return np.bincount(keys, weights, n_keys)
    ones, indptr = _get_indicator_buffers(len(keys))
    indicators = csc_array((ones, keys.astype(np.int32), indptr), shape=(n_keys, len(keys)))
    return indicators @ (ones if weights is None else weights)


@lru_cache(maxsize=2)
def _get_indicator_buffers(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `data` and `indptr` for a CSC matrix with a single 1 in each column."""
    return np.ones(n_columns), np.arange(n_columns + 1, dtype=np.int32)


def sum_rows_by_group(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Sum the rows of `values` by group. The result has shape (n_groups, ...)."""
    order = np.argsort(groups, kind="stable")
    bounds = np.searchsorted(groups[order], np.arange(1, n_groups))
    with np.errstate(invalid="ignore"):
        return np.stack([values[rows].sum(axis=0) for rows in np.split(order, bounds)])


def compute_margins(joint: np.ndarray) -> list[np.ndarray]:
    """Marginalise counts of shape (n_clusters, *widths) to one (n_clusters, width) array per width."""
    axes = range(1, joint.ndim)
    return [np.einsum(joint, [0, *axes], [0, axis]) for axis in axes]


def group_by_width(widths: Sequence[int], max_cells: int) -> list[list[int]]:
    """Group variable indices so that the product of each group's `widths` is at most `max_cells`.

    The algorithm is first-fit decreasing. A variable that is wider than `max_cells` forms its own group.
    """
    remaining = sorted(range(len(widths)), key=lambda variable: (widths[variable], -variable))
    groups: list[list[int]] = []
    while stop := len(remaining):
        groups.append([])
        capacity = max_cells
        while stop:
            groups[-1].append(variable := remaining.pop(stop - 1))
            # Each variable is an array dimension, so a width of 1 must also use capacity.
            capacity //= max(widths[variable], 2)
            stop = bisect_right(remaining, capacity, key=widths.__getitem__)
    return groups


def combine_codes(codes: Sequence[np.ndarray], widths: Sequence[int]) -> np.ndarray:
    """Compute `np.ravel_multi_index(codes, widths)` in the narrowest dtype, which is several times faster."""
    size = prod(widths)
    combined = codes[0].astype(np.min_scalar_type(size) if size < 1 << 32 else np.intp)
    for column, width in zip(codes[1:], widths[1:], strict=True):
        combined *= int(width)
        np.add(combined, column, out=combined, casting="unsafe")
    return combined
