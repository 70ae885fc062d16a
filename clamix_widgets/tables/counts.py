"""Counts and sums by cluster: the sufficient statistics of a profile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import safe_divide
from ..core.counting import count_codes, sum_clipped, sum_rows_by_group
from ..core.specificity import sum_by_variable
from ..core.threads import MIN_THREADED_ROWS, map_threads
from .limits import check_cell_count
from .schema.variables import Variable

# "all", "rest" or a cluster index.
type Reference = str | int

_ARRAY_FIELDS = ("counts", "row_counts", "sizes", "squared_weight_sums", "clipped_sums", "excess_sums")


class VariableBlock(NamedTuple):
    """Consecutive `variables`, their `values` in `ClusterCounts.counts`, and each one's start within those."""

    variables: slice
    values: slice
    starts: np.ndarray


@dataclass(frozen=True, eq=False)
class ClusterCounts:
    """Immutable statistics that are additive over clusters. Instances compare by value.

    Attributes
    ----------
    value_offsets : tuple of int
        Variable i has the columns ``value_offsets[i]:value_offsets[i + 1]`` of `counts`.
    counts : ndarray of shape (n_clusters, n_values)
        Weighted counts of the values of all variables. Each variable's missing value is last.
    row_counts, sizes, squared_weight_sums : ndarray of shape (n_clusters,)
        The number of rows, the sum of their weights, and the sum of their squared weights.
    clipped_sums, excess_sums : ndarray of shape (n_clusters, n_variables)
        The weighted sum of the values clipped to the variable's `robust_range`, and of the remainders.
        NaN unless the variable is binned and its raw values are available.
    """

    value_offsets: tuple[int, ...]
    counts: np.ndarray
    row_counts: np.ndarray
    sizes: np.ndarray
    squared_weight_sums: np.ndarray
    clipped_sums: np.ndarray
    excess_sums: np.ndarray

    def __post_init__(self) -> None:
        for name in _ARRAY_FIELDS:
            getattr(self, name).flags.writeable = False

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClusterCounts):
            return NotImplemented
        return self.value_offsets == other.value_offsets and all(
            np.array_equal(getattr(self, name), getattr(other, name), equal_nan=True)
            for name in _ARRAY_FIELDS
        )

    def __hash__(self) -> int:
        return hash((self.value_offsets, *self.row_counts.tolist()))

    @cached_property
    def starts(self) -> np.ndarray:
        """The first column of each variable in `counts`."""
        return np.array(self.value_offsets[:-1])

    def split_variables(self, value_count: int) -> list[VariableBlock]:
        """Split the variables into blocks of about `value_count` values, to bound temporary arrays."""
        block_indices = self.starts // max(value_count, 1)
        bounds = np.flatnonzero(np.diff(block_indices, prepend=-1)).tolist()
        offsets = self.value_offsets
        return [
            VariableBlock(slice(i, j), slice(offsets[i], offsets[j]), self.starts[i:j] - offsets[i])
            for i, j in pairwise([*bounds, len(self.starts)])
        ]

    def get_counts(self, variable_index: int) -> np.ndarray:
        """Return one variable's columns of `counts`."""
        return self.counts[:, self.value_offsets[variable_index] : self.value_offsets[variable_index + 1]]

    def merge_clusters(self, merge_indices: np.ndarray, n_clusters: int) -> ClusterCounts:
        """Add each cluster i into the new cluster ``merge_indices[i]``."""
        sums = (sum_rows_by_group(getattr(self, name), merge_indices, n_clusters) for name in _ARRAY_FIELDS)
        return ClusterCounts(self.value_offsets, *sums)

    def select_answers(self, variable_indices: np.ndarray) -> ClusterCounts:
        """Return the counts of some variables that are missing in the same rows, without those rows.

        The row counts and squared weights are scaled in proportion to the weight that remains.
        """
        blocks = [self.get_counts(index) for index in variable_indices]
        blocks = [np.column_stack([block[:, :-1], np.zeros(len(block))]) for block in blocks]
        sizes = blocks[0].sum(axis=1)
        fractions = safe_divide(sizes, self.sizes)
        return replace(
            self,
            value_offsets=tuple(np.cumsum([0, *(block.shape[1] for block in blocks)]).tolist()),
            counts=np.hstack(blocks),
            row_counts=np.rint(self.row_counts * fractions).astype(np.int64),
            sizes=sizes,
            squared_weight_sums=self.squared_weight_sums * fractions,
            clipped_sums=self.clipped_sums[:, variable_indices],
            excess_sums=self.excess_sums[:, variable_indices],
        )

    def compute_ceiling(self, against: Reference) -> np.ndarray:
        """Compute the maximum possible specificity, as a read-only array of shape (n_clusters, n_variables)."""
        shape = (len(self.counts), len(self.starts))
        return np.broadcast_to(self._ceiling_against_all if against == "all" else 1.0, shape)

    @cached_property
    def _ceiling_against_all(self) -> np.ndarray:
        """One column if all variables have the same weight in each cluster, as in any table of rows."""
        weights = sum_by_variable(self.counts, self.starts)
        if weights.size and (np.ptp(weights, axis=1) <= 1e-12 * weights[:, 0]).all():
            weights = weights[:, :1]
        return 1 - safe_divide(weights, weights.sum(axis=0))


def compute_value_offsets(variables: Sequence[Variable]) -> tuple[int, ...]:
    """Compute `ClusterCounts.value_offsets` for `variables`."""
    return tuple(np.cumsum([0, *(variable.missing_code + 1 for variable in variables)]).tolist())


def compute_effective_size(sizes: np.ndarray, squared_weight_sums: np.ndarray) -> np.ndarray:
    """Compute Kish's effective sample size."""
    return sizes * safe_divide(sizes, squared_weight_sums)


def sum_reference(sums: np.ndarray, against: Reference) -> np.ndarray:
    """Sum an array that is additive over clusters (axis 0) over each cluster's reference group."""
    if isinstance(against, int):
        return np.broadcast_to(sums[against], sums.shape)
    with np.errstate(invalid="ignore"):
        if against == "all":
            return np.broadcast_to(sums.sum(axis=0), sums.shape)
        # Subtracting from the total would cancel catastrophically, and convert an infinity to NaN.
        rest = np.zeros_like(sums)
        rest[1:] += np.cumsum(sums[:-1], axis=0)
        rest[:-1] += np.cumsum(sums[:0:-1], axis=0)[::-1]
        return rest


def sum_weights(cluster_codes: np.ndarray, n_clusters: int, weights: np.ndarray) -> list[np.ndarray]:
    """Compute the `row_counts`, `sizes` and `squared_weight_sums` of `ClusterCounts`."""
    return [np.bincount(cluster_codes, terms, n_clusters) for terms in (None, weights, weights**2)]


def count_rows_by_cluster(
    frame: pd.DataFrame,
    variables: Sequence[Variable],
    codes: Sequence[np.ndarray],
    cluster_codes: np.ndarray,
    n_clusters: int,
    weights: np.ndarray | None,
) -> ClusterCounts:
    """Count `frame`, which has one array of `codes` for each of `variables`, by `cluster_codes`."""
    offsets = compute_value_offsets(variables)
    check_cell_count(n_clusters, offsets[-1])
    counts = count_codes(cluster_codes, n_clusters, codes, np.diff(offsets).tolist(), weights)
    clipped_sums, excess_sums = np.full((2, n_clusters, len(variables)), np.nan)
    columns = {index: frame[variable.name] for index, variable in enumerate(variables) if variable.intervals}

    def sum_column(index: int) -> None:
        variable = variables[index]
        assert variable.robust_range is not None
        clipped_sums[:, index], excess_sums[:, index] = sum_clipped(
            cluster_codes, n_clusters, variable.to_numbers(columns[index]), variable.robust_range, weights
        )

    map_threads(sum_column, columns, parallel=len(frame) > MIN_THREADED_ROWS)
    if weights is None:
        sizes = squared_weight_sums = counts[0].sum(axis=1)
        row_counts = sizes.astype(np.int64)
    else:
        row_counts, sizes, squared_weight_sums = sum_weights(cluster_codes, n_clusters, weights)
    return ClusterCounts(
        offsets, np.hstack(counts), row_counts, sizes, squared_weight_sums, clipped_sums, excess_sums
    )
