"""Tables whose rows are those of a `SparseTable`."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np
import pandas as pd

from ...alignment import align_weights, get_named_columns
from ...clusters import Clusters
from ...counts import ClusterCounts, compute_value_offsets, count_rows_by_cluster, sum_weights
from ...frames import check_has_variables, validate_exclude
from ...schema.inference import DEFAULT_BINS, EncodingOptions, encode_table
from ...schema.schema import EncodedTable
from ...schema.variables import Variable
from ...sparse_table import SparseTable
from ..base import (
    ALL_ROWS,
    CountOptions,
    Labeler,
    RowIndices,
    Rows,
    Source,
    TableReader,
    encode_clusters,
)
from ..frame import FrameSource
from .variables import count_features

_ANNOTATION_REASON = "an annotation of the matrix's rows"


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseSource(FrameSource):
    """A source whose variables are the columns of a matrix, and then the dense columns that `encoded` holds."""

    is_sparse = True

    @property
    @override
    def embeddings(self) -> Mapping[str, np.ndarray]:
        return self.rows.table.embeddings

    @property
    @override
    def n_sparse_variables(self) -> int:
        return len(self.variables) - len(self.encoded.variables)

    def get_components(self) -> pd.DataFrame:
        """Return a few dense coordinates of each row, in which to measure distances."""
        return self.rows.table.components

    @override
    def load_columns(self, variable_indices: Sequence[int]) -> None:
        self.rows.table.load_columns([self.variables[index].column for index in variable_indices])

    @override
    def get_codes(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        dense_index = variable_index - self.n_sparse_variables
        if dense_index >= 0:
            return self.encoded.codes[dense_index][row_indices]
        return self.variables[variable_index].encode(self.get_column(variable_index).iloc[row_indices])

    @override
    def count_rows_by_value(self, variable_index: int) -> np.ndarray:
        if self.rows.weights is None:
            return super().count_rows_by_value(variable_index)

        def count_unweighted() -> ClusterCounts:
            rows = Rows(self.rows.table, np.zeros(len(self.rows.table), np.uint8), None)
            return self._recount(rows, Clusters((0,)), []).cluster_counts

        return self.get_or_create(ClusterCounts, count_unweighted).get_counts(variable_index)[0]

    @override
    def take_rows(self, row_indices: np.ndarray) -> Any:
        return self.rows.table.take_original(row_indices)

    @override
    def relabel(self, labels: Any) -> Source:
        clusters, cluster_codes = _encode_clusters(self.rows.table, labels)
        return self._recount(
            replace(self.rows, cluster_codes=cluster_codes),
            clusters,
            get_named_columns(self.rows.table, labels),
        )

    def _recount(self, rows: Rows, clusters: Clusters, dropped: Collection[Hashable]) -> SparseSource:
        features = self.variables[: self.n_sparse_variables]
        fixed = {variable.name: variable for variable in features if variable.name not in dropped}
        kept = [
            index for index, variable in enumerate(self.encoded.variables) if variable.column not in dropped
        ]
        encoded = EncodedTable(
            tuple(self.encoded.variables[index] for index in kept),
            tuple(self.encoded.codes[index] for index in kept),
            self.encoded.index,
            self.excluded,
        )
        skip = [name for name in rows.table.feature_names if name not in fixed]
        return _count_table(rows, clusters, encoded, fixed, skip, DEFAULT_BINS)


class SparseReader(TableReader):
    """The reader of a `SparseTable`."""

    @override
    def load_sample(self) -> SparseTable:
        return self.original

    @override
    def collect(self) -> pd.DataFrame:
        return self.original.to_frame()

    @override
    def count_clusters(self, labels: Any, options: CountOptions) -> Source:
        table: SparseTable = self.original
        clusters, cluster_codes = _encode_clusters(table, labels)
        rows = Rows(table, cluster_codes, align_weights(table, options.weights))
        skip = get_named_columns(table, labels, options.weights)
        skip += validate_exclude(options.exclude, options.include, table.columns)
        arguments = options.get_encoding_arguments(table.columns)
        bins = EncodingOptions.from_arguments(
            DEFAULT_BINS if isinstance(options.bins, Mapping) else options.bins, (), ()
        ).default_bins
        fixed = {
            variable.name: variable
            for variable in (options.schema.variables if options.schema else ())
            if variable.name in table.feature_names
        }
        # A feature that needs more than thresholds, or that an argument names, is encoded as a dense column.
        named = [*arguments["include"], *(options.bins if isinstance(options.bins, Mapping) else ())]
        named += [name for name, variable in fixed.items() if not _has_thresholds(variable)]
        names = [name for name in dict.fromkeys([*named, *table.annotations.columns]) if name not in skip]
        encoded = _encode_dense_columns(table, names, arguments)
        skip = list({*skip, *names})
        fixed = {name: fixed[name] for name in fixed.keys() - skip}
        return _count_table(rows, clusters, encoded, fixed, skip, bins)


def _has_thresholds(variable: Variable) -> bool:
    is_numeric = variable.intervals or variable.values == (0, 1)
    return bool(is_numeric) and not variable.missing_values


def _encode_clusters(table: SparseTable, labels: Any) -> tuple[Clusters, np.ndarray]:
    if isinstance(labels, Labeler):
        try:
            labels = labels.predict_batch(table.matrix)
        except AttributeError, TypeError, ValueError:
            # The model has no predict, or was fitted on an embedding of the matrix.
            if (labels := getattr(labels, "fitted_labels", None)) is None:
                raise
    return encode_clusters(table, labels)


def _encode_dense_columns(
    table: SparseTable, names: list[Hashable], arguments: dict[str, Any]
) -> EncodedTable:
    """Encode the columns `names`. The annotations of an AnnData are background variables."""
    if unknown := [name for name in names if name not in table.columns]:
        raise ValueError(f"bins or include names {unknown[0]!r}, which is not a column of the table.")
    if not names:
        return EncodedTable((), (), table.index, {})
    frame, schema = table[names], arguments["schema"]
    frame.attrs = table.attrs
    schema = schema and schema.select([name for name in (*schema.columns, *schema.excluded) if name in frame])
    include = [name for name in arguments["include"] if name in frame]
    encoded = encode_table(
        frame, arguments["bins"], schema=schema, include=include, levels=arguments["levels"], allow_empty=True
    )
    if isinstance(table.original, pd.DataFrame):
        return encoded
    variables = (
        replace(variable, background_reason=_ANNOTATION_REASON)
        if variable.column in table.annotations
        else variable
        for variable in encoded.variables
    )
    return replace(encoded, variables=tuple(variables))


def _count_table(
    rows: Rows,
    clusters: Clusters,
    encoded: EncodedTable,
    fixed: Mapping[Hashable, Variable],
    skip: Sequence[Hashable],
    bins: int,
) -> SparseSource:
    table, codes, n_clusters = rows.table, rows.cluster_codes, len(clusters)
    features = count_features(rows, n_clusters, fixed, skip, bins)
    variables, excluded = (*features.variables, *encoded.variables), features.excluded | encoded.excluded
    check_has_variables(variables, excluded, len(table))
    counts, sums, excess_sums = features.counts, features.sums, np.broadcast_to(0.0, features.sums.shape)
    if encoded.variables:
        frame = table[list(encoded.schema.columns)]
        dense = count_rows_by_cluster(
            frame, encoded.variables, encoded.codes, codes, n_clusters, rows.weights
        )
        counts, sums = np.hstack([counts, dense.counts]), np.hstack([sums, dense.clipped_sums])
        excess_sums = np.hstack([excess_sums, dense.excess_sums])
    row_counts, sizes, squares = sum_weights(
        codes, n_clusters, np.ones(len(table)) if rows.weights is None else rows.weights
    )
    return SparseSource(
        original=table,
        columns=tuple(table.columns.tolist()),
        variables=variables,
        excluded=excluded,
        clusters=clusters,
        cluster_counts=ClusterCounts(
            compute_value_offsets(variables), counts, row_counts, sizes, squares, sums, excess_sums
        ),
        rows=rows,
        encoded=encoded,
    )
