"""Views of a source and of a comparison that have only the disclosed variables and levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import numpy as np
import pandas as pd

from ...explain.comparison import Comparison
from ...tables.counts import ClusterCounts, Reference
from ...tables.sources.base import ALL_ROWS, RowIndices, Source
from .levels import DisclosedVariable


@dataclass(frozen=True, eq=False, kw_only=True)
class DisclosedSource(Source):
    """The rows of `base`, whose merged counts are `base_counts`, recoded by `disclosed`."""

    base: Source
    base_counts: ClusterCounts
    disclosed: tuple[DisclosedVariable, ...]

    @property
    def has_row_values(self) -> bool:  # type: ignore[override]
        return self.base.has_row_values

    @property
    def unit_name(self) -> str:  # type: ignore[override]
        return self.base.unit_name

    @cached_property
    def base_indices(self) -> np.ndarray:
        """The index in `base` of each variable."""
        return np.array([each.base_index for each in self.disclosed])

    @override
    def get_column(self, variable_index: int) -> pd.Series | None:
        return self.base.get_column(self.disclosed[variable_index].base_index)

    @override
    def get_codes(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        disclosed = self.disclosed[variable_index]
        codes = self.base.get_codes(disclosed.base_index, row_indices)
        return disclosed.lookup.take(codes) if disclosed.is_hidden.any() else codes

    @override
    def get_shares(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        disclosed = self.disclosed[variable_index]
        return disclosed.merge_levels(self.base.get_shares(disclosed.base_index, row_indices))

    @override
    def average_scores(self, variable_index: int, row_indices: RowIndices, scores: np.ndarray) -> np.ndarray:
        disclosed = self.disclosed[variable_index]
        return self.base.average_scores(disclosed.base_index, row_indices, scores[disclosed.lookup])

    @override
    def count_rows_by_value(self, variable_index: int) -> np.ndarray:
        disclosed = self.disclosed[variable_index]
        return disclosed.merge_levels(self.base.count_rows_by_value(disclosed.base_index)[None])[0]

    @override
    def take_rows(self, row_indices: np.ndarray) -> Any:
        raise TypeError("A report without rows cannot select rows.")

    @override
    def relabel(self, labels: Any) -> Source:
        raise TypeError("A report without rows cannot be counted by other labels.")

    @override
    def compute_chance(
        self, counts: ClusterCounts, merge_indices: np.ndarray, against: Reference
    ) -> np.ndarray:
        raise TypeError("The chance level comes from the original levels: use DisclosedComparison.")

    @override
    def compute_sample_sizes(
        self,
        counts: ClusterCounts,
        merge_indices: np.ndarray,
        variable_indices: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        indices = self.base_indices[variable_indices]
        return self.base.compute_sample_sizes(self.base_counts, merge_indices, indices, weights)


@dataclass(frozen=True, eq=False)
class DisclosedComparison(Comparison):
    """The scores of `base`, which are unaffected by the pooling of rare levels, for the disclosed variables."""

    source: DisclosedSource
    base: Comparison

    @cached_property
    def specificity(self) -> np.ndarray:
        return self.base.specificity[:, self.source.base_indices]

    @cached_property
    def ceiling(self) -> np.ndarray:
        return self.base.ceiling[:, self.source.base_indices]

    @cached_property
    def chance(self) -> np.ndarray:
        return self.base.chance[:, self.source.base_indices]

    @cached_property
    def direction(self) -> np.ndarray:
        return self.base.direction[:, self.source.base_indices]
