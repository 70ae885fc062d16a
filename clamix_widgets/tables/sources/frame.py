"""Tables whose rows are in memory: pandas, Polars, Arrow, arrays and dicts of columns."""

from dataclasses import dataclass
from typing import Any, override

import numpy as np
import pandas as pd
lazy import narwhals as nw

from ...core.arrays import safe_divide
from ...core.specificity import compute_shares, compute_split_chance
from ..alignment import align_weights, get_named_columns
from ..clusters import Clusters
from ..counts import ClusterCounts, Reference, compute_effective_size, count_rows_by_cluster, sum_reference
from ..frames import check_has_variables, to_frame, validate_exclude
from ..schema.inference import encode_table
from ..schema.schema import EncodedTable
from ..schema.terms import add_specific_terms
from .base import ALL_ROWS, CountOptions, RowIndices, Rows, Source, TableReader, encode_clusters

_CHANCE_BLOCK_VALUES = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameSource(Source):
    """A source whose `rows.table` is a DataFrame. `encoded` holds the codes of that DataFrame."""

    encoded: EncodedTable

    @override
    def get_column(self, variable_index: int) -> pd.Series:
        return self.rows.table[self.variables[variable_index].column]

    @override
    def get_codes(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        return self.encoded.codes[variable_index][row_indices]

    @override
    def get_shares(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        all_codes = np.arange(self.variables[variable_index].missing_code + 1)
        return (self.get_codes(variable_index, row_indices)[:, None] == all_codes).astype(float)

    @override
    def average_scores(self, variable_index: int, row_indices: RowIndices, scores: np.ndarray) -> np.ndarray:
        return scores[self.get_codes(variable_index, row_indices)]

    @override
    def count_rows_by_value(self, variable_index: int) -> np.ndarray:
        counts = self.cluster_counts.get_counts(variable_index)
        if self.rows.weights is None:
            return counts.sum(axis=0)
        return np.bincount(self.get_codes(variable_index), minlength=counts.shape[1])

    @override
    def take_rows(self, row_indices: np.ndarray) -> Any:
        if not _is_foreign_frame(self.original):
            return self.rows.table.take(row_indices)
        return nw.from_native(self.original, eager_only=True)[row_indices].to_native()

    @override
    def relabel(self, labels: Any) -> Source:
        frame = self.rows.table
        clusters, cluster_codes = encode_clusters(frame, labels)
        encoded = self.encoded.drop_columns(get_named_columns(frame, labels))
        return _count_frame(self.original, Rows(frame, cluster_codes, self.rows.weights), encoded, clusters)

    @override
    def compute_chance(
        self, counts: ClusterCounts, merge_indices: np.ndarray, against: Reference
    ) -> np.ndarray:
        # Specificity against all rows equals the ceiling times specificity against the rest.
        other = "rest" if against == "all" else against
        weight_sums = counts.sizes, counts.squared_weight_sums
        size = compute_effective_size(*weight_sums)
        other_size = compute_effective_size(*(sum_reference(sums, other) for sums in weight_sums))
        ceiling = counts.compute_ceiling(against)
        chance = np.empty(ceiling.shape)
        for variables, values, starts in counts.split_variables(_CHANCE_BLOCK_VALUES):
            block = counts.counts[:, values]
            pool = block + block[other] if isinstance(other, int) else block.sum(axis=0)
            chance[:, variables] = compute_split_chance(
                compute_shares(pool, starts), starts, size, other_size
            )
        chance *= ceiling
        return chance

    @override
    def compute_sample_sizes(
        self,
        counts: ClusterCounts,
        merge_indices: np.ndarray,
        variable_indices: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        return weights * safe_divide(counts.sizes, counts.squared_weight_sums)[:, None]


class FrameReader(TableReader):
    """The reader of any table that `to_frame` accepts."""

    @override
    def load_sample(self) -> pd.DataFrame:
        return to_frame(self.original)

    @override
    def collect(self) -> pd.DataFrame:
        if _is_foreign_frame(self.original):
            return nw.from_native(self.original, eager_only=True).to_pandas()
        return self.original if isinstance(self.original, pd.DataFrame) else self.load_sample()

    @override
    def count_clusters(self, labels: Any, options: CountOptions) -> Source:
        # The shallow copy isolates the source from columns that the user adds or drops later.
        frame = self.load_sample().copy(deep=False)
        clusters, cluster_codes = encode_clusters(frame, labels)
        rows = Rows(frame, cluster_codes, align_weights(frame, options.weights))
        skip = get_named_columns(frame, labels, options.weights)
        skip += validate_exclude(options.exclude, options.include, frame.columns)
        encoded = encode_table(
            frame, skip=set(skip), allow_empty=True, **options.get_encoding_arguments(frame.columns)
        )
        return _count_frame(self.original, rows, encoded, clusters)


def _is_foreign_frame(table: Any) -> bool:
    """Return whether `table` is a data frame of a library other than pandas."""
    return not isinstance(table, pd.DataFrame) and hasattr(table, "schema")


def _count_frame(original: Any, rows: Rows, encoded: EncodedTable, clusters: Clusters) -> FrameSource:
    encoded = add_specific_terms(encoded, rows.table, rows.cluster_codes, len(clusters))
    check_has_variables(encoded.variables, encoded.excluded, len(encoded))
    return FrameSource(
        original=original,
        columns=tuple(rows.table.columns),
        variables=encoded.variables,
        excluded=dict(encoded.excluded),
        clusters=clusters,
        cluster_counts=count_rows_by_cluster(
            rows.table, encoded.variables, encoded.codes, rows.cluster_codes, len(clusters), rows.weights
        ),
        rows=rows,
        encoded=encoded,
    )
