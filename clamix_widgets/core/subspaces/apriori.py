"""Apriori candidate generation: from the accepted sets of k items to the candidates of k + 1 items."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..arrays import IndexArray
from .grid import KeyIndex, generate_item_hashes

# Wraps a long loop, as `track(steps, description, total)`, to show its progress.
type Track = Callable[[Iterable[Any], str, int], Iterable[Any]]

_JOINS_PER_BLOCK = 1 << 17


class SearchTooLargeError(Exception):
    """The level of the search with `dimensions` dimensions would exceed its size limit."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self.dimensions = dimensions


def generate_candidates(
    sets: IndexArray, item_columns: IndexArray, limit: int
) -> tuple[IndexArray, IndexArray]:
    """Generate every set of k + 1 items from distinct columns whose k-subsets are all in `sets`.

    Parameters
    ----------
    sets : array of shape (n, k)
        Distinct rows, each in ascending order.
    item_columns : array of shape (items,)
        The column of each item, ascending.
    limit : int
        More candidates than this raise `SearchTooLargeError`.

    Returns
    -------
    candidates : array of shape (m, k + 1)
    parents : array of shape (m, k + 1)
        The row of `sets` that equals the candidate without each of its items.
    """
    k = sets.shape[1]
    item_hashes = generate_item_hashes(len(item_columns))
    keys = item_hashes[sets].sum(axis=1, dtype=np.uint64)
    index = KeyIndex(keys)
    order = np.lexsort(sets.T[::-1])
    sorted_sets = sets[order]
    # A set joins the later sets that start with the same k - 1 items and end in another column.
    first_partner = _find_run_ends(np.column_stack([sorted_sets[:, :-1], item_columns[sorted_sets[:, -1]]]))
    n_partners = _find_run_ends(sorted_sets[:, :-1]) - first_partner
    cumulative_joins = np.cumsum(n_partners)
    n_joins = int(n_partners.sum())
    if n_joins > max(4 * limit, _JOINS_PER_BLOCK):
        raise SearchTooLargeError(k + 1)

    candidates, parents = [np.empty((0, k + 1), np.int32)], [np.empty((0, k + 1), np.int32)]
    n_candidates = 0
    for start in range(0, n_joins, _JOINS_PER_BLOCK):
        joins = np.arange(start, min(start + _JOINS_PER_BLOCK, n_joins))
        left = np.searchsorted(cumulative_joins, joins, side="right")
        left, right = (
            order[left],
            order[first_partner[left] + joins - cumulative_joins[left] + n_partners[left]],
        )
        subsets = np.empty((len(left), k + 1), np.int32)
        subsets[:, k - 1], subsets[:, k] = right, left
        for dimension in range(k - 1):
            left, right = subsets[:, k], subsets[:, k - 1]
            subsets[:, dimension] = index.find(
                keys[left] + item_hashes[sets[right, -1]] - item_hashes[sets[left, dimension]]
            )
            subsets = subsets[subsets[:, dimension] >= 0]
        n_candidates += len(subsets)
        if n_candidates > limit:
            raise SearchTooLargeError(k + 1)
        candidates.append(
            np.column_stack([sets[subsets[:, k]], sets[subsets[:, k - 1], -1]]).astype(np.int32)
        )
        parents.append(subsets)
    return np.concatenate(candidates), np.concatenate(parents)


def _find_run_ends(rows: IndexArray) -> IndexArray:
    """For each row, return the exclusive end index of its run of equal rows."""
    ends = np.append(np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1, len(rows))
    return np.repeat(ends, np.diff(ends, prepend=0))
