"""The comparison of every cluster with one reference: all rows, the rest, or another cluster."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.specificity import (
    adjust_for_chance,
    compute_dominance,
    compute_selection_factor,
    compute_specificity,
)
from ..core.threads import map_threads
from ..tables.counts import ClusterCounts, Reference, VariableBlock, sum_reference
from ..tables.sources.base import Source

# A pure shift has a dominance of about its specificity or more. A change in spread or in missing values has none.
_MIN_SHIFT_RATIO = 0.5
_TOLERANCE = 1e-9
# The temporary arrays of a block fit in the CPU cache.
_BLOCK_CELLS = 32_768


@dataclass(frozen=True)
class ClusterReference:
    """A value of `against` that denotes the cluster `label`, even if the label is "all" or "rest"."""

    label: Hashable


@dataclass(frozen=True, eq=False)
class Comparison:
    """Arrays of shape (n_clusters, n_variables), each computed on first use and shared by all callers."""

    source: Source
    cluster_counts: ClusterCounts
    merge_indices: np.ndarray
    against: Reference

    def sum_reference(self, sums: np.ndarray) -> np.ndarray:
        """Sum an array that is additive over clusters (axis 0) over each cluster's reference group."""
        return sum_reference(sums, self.against)

    @cached_property
    def specificity(self) -> np.ndarray:
        """The total variation distance between each cluster and its reference."""
        return self._compute_by_base(
            lambda counts, _: self._compare(
                counts,
                lambda cluster, reference, block: compute_specificity(cluster, reference, block.starts),
            )
        )

    @cached_property
    def ceiling(self) -> np.ndarray:
        """The maximum possible specificity."""
        return self._compute_by_base(lambda counts, _: counts.compute_ceiling(self.against))

    @cached_property
    def chance(self) -> np.ndarray:
        """The expected specificity under random assignment; for an option, that of its question's best one."""

        def compute_chance(counts: ClusterCounts, n_options: int) -> np.ndarray:
            chance = self.source.compute_chance(counts, self.merge_indices, self.against)
            if n_options == 1:
                return chance
            return np.minimum(
                chance * compute_selection_factor(n_options), counts.compute_ceiling(self.against)
            )

        chance = self._compute_by_base(compute_chance)
        if isinstance(self.against, int):
            chance[self.against] = 0.0
        return chance

    @cached_property
    def direction(self) -> np.ndarray:
        """1 where the cluster's values are higher than the reference's, -1 where they are lower, and else 0."""
        is_ordered, signs = self.source.get_or_create(
            _find_ordered_values, lambda: _find_ordered_values(self.source)
        )

        specificity = self.specificity

        def compute_direction(counts: np.ndarray, reference: np.ndarray, block: VariableBlock) -> np.ndarray:
            mask = is_ordered[block.values]
            dominance = compute_dominance(counts * mask, reference * mask, block.starts)
            min_shift = np.maximum(_MIN_SHIFT_RATIO * specificity[:, block.variables], _TOLERANCE)
            is_shifted = np.abs(dominance) > min_shift
            return np.sign(dominance) * signs[block.variables] * is_shifted

        return self._compare(self.cluster_counts, compute_direction, np.int8)

    @cached_property
    def adjusted(self) -> np.ndarray:
        """The specificity, rescaled to 0 at `chance` and 1 at `ceiling`."""
        return self.compute_adjusted(slice(None))

    def compute_adjusted(self, index: slice | tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Compute ``adjusted[index]`` without storing the whole array."""
        return adjust_for_chance(self.specificity[index], self.chance[index], self.ceiling[index])

    def keep_best_options(self, scores: np.ndarray) -> np.ndarray:
        """Return `scores` with -inf for all but each cluster's best option of each set-valued question."""
        scores = scores.copy()
        for indices in self.source.option_indices.values():
            option_scores = scores[:, indices]
            is_best = np.arange(len(indices)) == option_scores.argmax(axis=1, keepdims=True)
            scores[:, indices] = np.where(is_best, option_scores, -np.inf)
        return scores

    def _compare(
        self, cluster_counts: ClusterCounts, compute: Callable[..., np.ndarray], dtype: type = float
    ) -> np.ndarray:
        """Apply ``compute(counts, reference, block=block)`` to each `VariableBlock`."""
        result: np.ndarray = np.empty((len(cluster_counts.counts), len(cluster_counts.starts)), dtype)

        def compare_block(block: VariableBlock) -> None:
            counts = cluster_counts.counts[:, block.values]
            reference = self.sum_reference(counts)
            reference = reference if self.against == "rest" else reference[0]
            result[:, block.variables] = compute(counts, reference, block=block)

        map_threads(compare_block, cluster_counts.split_variables(_BLOCK_CELLS // len(result)))
        return result

    def _compute_by_base(self, compute: Callable[[ClusterCounts, int], np.ndarray]) -> np.ndarray:
        """Apply ``compute(counts, n_options)`` to all rows, but for options to the rows that answered."""
        result = compute(self.cluster_counts, 1)
        if self.source.option_indices:
            result = np.require(result, requirements="W")
        for option_set, indices in self.source.option_indices.items():
            n_options = max(option_set.n_options, len(indices))
            result[:, indices] = compute(self.cluster_counts.select_answers(indices), n_options)
        return result


def _find_ordered_values(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the values that have an order, and -1 for each variable where it is descending."""
    counts, n_sparse = source.cluster_counts, source.n_sparse_variables
    lengths, signs = np.zeros((2, len(source.variables)), int)
    lengths[:n_sparse], signs[:n_sparse] = np.diff(counts.value_offsets)[:n_sparse] - 1, 1
    for index, variable in enumerate(source.variables[n_sparse:], n_sparse):
        if variable.is_ordered or (variable.is_indicator and variable.missing_code > 1):
            lengths[index], signs[index] = variable.n_answer_levels, 1
        elif variable.is_indicator:
            # The only level comes before missing, which means absent.
            lengths[index], signs[index] = 2, -1
    stops = np.repeat(counts.starts + lengths, np.diff(counts.value_offsets))
    return np.arange(len(stops)) < stops, signs
