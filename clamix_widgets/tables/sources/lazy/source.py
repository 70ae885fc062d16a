"""Tables whose rows stay in Polars, DuckDB, Dask or Spark."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, override

import narwhals as nw
import numpy as np
import pandas as pd

from ...alignment import align_weights
from ...clusters import Clusters, normalize_label
from ...counts import ClusterCounts, compute_value_offsets
from ...frames import check_has_variables, validate_exclude
from ...limits import check_cluster_count
from ...moments import Moments, choose_origin
from ...schema.inference import EncodingOptions
from ...schema.schema import REPORT_UNSEEN_VALUES, EncodedTable, Schema
from ...schema.variables import Variable
from ..base import CountOptions, Labeler, Rows, Source, TableReader, ValueFilter
from ..frame import FrameSource
from . import expressions
from .aggregation import AggregationQuery
from .assignment import assign_clusters
from .columns import LazyColumn
from .inference import CountedVariable, count_variables, estimate_variable
from .options import add_option_codes, build_option_function, count_options, infer_options
from .table import LazyTable


@dataclass(frozen=True, eq=False, kw_only=True)
class LazySource(FrameSource):
    """A source whose counts cover all rows, and whose `rows` are a sample.

    `engine_labels` holds each cluster's label as the engine stores it, or None for missing. `table` has the
    rows and labels of ``query.table``, in the form that is returned to the user.
    """

    plan: CountPlan
    query: AggregationQuery
    table: LazyTable
    engine_labels: tuple[Any, ...]
    distinct_values: expressions.DistinctValues

    @override
    def relabel(self, labels: Any) -> Source:
        return self.plan.execute(labels)

    @override
    def select_rows(self, cluster_indices: np.ndarray, where: ValueFilter | None = None) -> Any:
        table, predicate = self.table, self._match_clusters(cluster_indices)
        if where is not None:
            variable, codes = where
            if variable.option is None:
                keyed = expressions.add_keys(
                    table, {"digit": [variable]}, table.engine_names, self.distinct_values
                )
                code = nw.col("digit") - 1
            else:
                keyed = table.dialect.add_batch_columns(
                    table.native, build_option_function(table, [variable])
                )
                code = nw.col("option0")
            table, predicate = table.with_native(keyed), predicate & code.is_in(list(map(int, codes)))
        return table.to_original(lambda rows: rows.filter(predicate))

    @override
    def compute_moments(self, variable_index: int) -> Moments:
        origin = choose_origin(self.get_scores(variable_index))
        variable = self.variables[variable_index]
        query = self.query if variable.option is None else add_option_codes(self.query, [variable])
        return query.compute_moments(variable, self.clusters, origin)

    @override
    def take_rows(self, row_indices: np.ndarray) -> pd.DataFrame:
        return self.rows.table.take(row_indices)

    @override
    def build_labels(self, clusters: Clusters, merge_indices: np.ndarray) -> Any:
        """Return the lazy table with a "cluster" column. After merges it is text, unless all are integers."""
        expression = self.query.label
        if clusters is not self.clusters:
            labels = {index: label for index, label in enumerate(clusters.labels) if label is not np.nan}
            if not all(isinstance(label, int) for label in labels.values()):
                labels = {index: str(label) for index, label in labels.items()}
            expression = self._build_label_tree(list(labels.items()), merge_indices)
        name = self.table.get_unused_name("cluster", replaced=self.query.labels.name)
        return self.table.to_original(lambda rows: rows.with_columns(merged=expression), {name: "merged"})

    def _build_label_tree(self, labels: Sequence[tuple[int, Any]], merge_indices: np.ndarray) -> nw.Expr:
        """Select among (cluster index, label) pairs by a balanced tree: engines limit expression depth."""
        half = len(labels) // 2
        is_in_first = np.isin(merge_indices, [index for index, _ in labels[: max(half, 1)]])
        condition = nw.when(self._match_clusters(np.flatnonzero(is_in_first)))
        if not half:
            return condition.then(nw.lit(labels[0][1] if labels else 0))
        first, second = (
            self._build_label_tree(part, merge_indices) for part in (labels[:half], labels[half:])
        )
        return condition.then(first).otherwise(second)

    def _match_clusters(self, cluster_indices: np.ndarray) -> nw.Expr:
        labels, label = [self.engine_labels[index] for index in cluster_indices], self.query.label
        non_null = [value for value in labels if value is not None]
        matches = (label.is_in(non_null) if non_null else label.is_null()) & ~label.is_null()
        return matches | label.is_null() if None in labels else matches


@dataclass(frozen=True, eq=False)
class CountPlan:
    """The inputs of a count that do not depend on the labels. `estimates` are from `estimate_variable`."""

    original: Any
    table: LazyTable
    options: EncodingOptions
    weights: LazyColumn | None
    estimates: dict[Hashable, Variable | str]
    option_variables: Sequence[Variable]

    def execute(self, labels: Any) -> LazySource:
        """Count all rows in the engine by `labels`, which is a column name or a `Labeler`."""
        table, sample, estimates = self.table, self.table.sample, dict(self.estimates)
        options = self.option_variables
        if isinstance(labels, Labeler):
            sample_labels = pd.Series(labels.predict(sample))
            counted_table, table, label_column = assign_clusters(table, labels, sample_labels.dtype)
        else:
            counted_table = table
            label_column, sample_labels = table.get_column(labels, "labels"), sample[labels]
            estimates.pop(labels, None)
            options = [variable for variable in options if variable.column != labels]
        check_cluster_count(sample_labels.nunique())
        estimated_variables, _ = _split_exclusions(estimates, options, table.n_rows)

        query = AggregationQuery(counted_table, label_column, self.weights)
        totals = query.compute_totals(estimated_variables)
        if self.weights is not None:
            _check_weights(totals, self.weights.name)
        clusters, cluster_indices = Clusters.from_column(label_column.restore_dtype(totals["label"]))
        totals = totals.take(np.argsort(cluster_indices))
        results = count_variables(query, clusters, estimated_variables, totals, self.options)
        counted: list[CountedVariable]
        counted, excluded = _split_exclusions({**estimates, **results}, options, table.n_rows)
        counted += count_options(query, clusters, options)
        positions = {name: index for index, name in enumerate(table.names)}
        counted.sort(key=lambda each: positions[each.variable.column])

        variables, counts, clipped_sums, excess_sums, _ = zip(*counted, strict=True)
        with REPORT_UNSEEN_VALUES.set(False):
            codes = Schema(variables).encode(sample).codes
        weights = None if self.weights is None else sample[self.weights.name].to_numpy(float)
        return LazySource(
            original=self.original,
            columns=tuple(table.names),
            variables=variables,
            excluded=excluded,
            clusters=clusters,
            cluster_counts=ClusterCounts(
                compute_value_offsets(variables),
                np.hstack(counts),
                totals["rows"].to_numpy(np.int64),
                totals["size"].to_numpy(float),
                totals["squared_weights"].to_numpy(float),
                np.column_stack(clipped_sums),
                np.column_stack(excess_sums),
            ),
            rows=Rows(sample, clusters.encode_labels(sample_labels), weights, is_sample=True),
            encoded=EncodedTable(variables, codes, sample.index, excluded),
            plan=self,
            query=query,
            table=table,
            engine_labels=tuple(_to_engine_label(label_column, label) for label in totals["label"].tolist()),
            distinct_values={each.variable.name: each.values for each in counted if each.values is not None},
        )


class LazyReader(TableReader):
    """The reader of a Polars, DuckDB, Dask or Spark lazy table."""

    is_lazy = True

    @cached_property
    def _table(self) -> LazyTable:
        return LazyTable(self.original)

    @property
    def columns(self) -> list[Hashable]:
        """The column names."""
        return self._table.names

    def append_columns(
        self,
        compute: Callable[[pd.DataFrame], pd.DataFrame],
        dtypes: Mapping[Hashable, type],
        input_columns: Collection[Hashable] | None = None,
    ) -> Any:
        """Return the lazy table with the columns that `compute` returns for each batch of `input_columns`.

        `dtypes` maps each new name to int, float or str. A name that is in use gets a trailing underscore.
        """
        table, keys = self._table, [f"result{index}" for index in range(len(dtypes))]
        function = table.build_batch_function(
            compute, dict(zip(keys, dtypes.values(), strict=True)), input_columns
        )
        extended = table.with_native(table.dialect.add_batch_columns(table.native, function))
        return extended.to_original(
            lambda rows: rows, dict(zip(map(table.get_unused_name, dtypes), keys, strict=True))
        )

    @override
    def load_sample(self) -> pd.DataFrame:
        return self._table.sample

    @override
    def collect(self) -> pd.DataFrame:
        return nw.from_native(self.original).lazy().collect().to_pandas().reset_index(drop=True)

    @override
    def count_clusters(self, labels: Any, options: CountOptions) -> Source:
        table, weights = self._table, options.weights
        arguments = options.get_encoding_arguments(table.names)
        encoding = EncodingOptions.from_arguments(columns=table.names, **arguments)
        skip = set(validate_exclude(options.exclude, options.include, table.names))
        weight_column = None if weights is None else table.get_column(weights, "weights")
        if weight_column is not None:
            if weight_column.is_text or weight_column.is_time:
                raise ValueError(
                    f"weights must be numbers; column {weights!r} has dtype {weight_column.dtype}."
                )
            skip.add(weights)
        if not isinstance(labels, Labeler):
            skip.add(table.get_column(labels, "labels").name)
            if table.columns[labels].is_list:
                raise TypeError("Each label must be one number or text, not a list or other container.")
        option_variables = infer_options(table, skip, arguments)
        skip |= {
            name
            for variable in option_variables
            if variable.option
            for name in variable.option.option_set.columns
        }
        estimates = {
            name: estimate_variable(table, name, encoding) for name in table.names if name not in skip
        }
        return CountPlan(self.original, table, encoding, weight_column, estimates, option_variables).execute(
            labels
        )


def _split_exclusions(
    results: Mapping[Hashable, Any], options: Sequence[Variable], n_rows: int
) -> tuple[list[Any], dict[Hashable, str]]:
    """Separate the exclusion reasons from the other `results`, and raise if there is no variable."""
    excluded = {name: result for name, result in results.items() if isinstance(result, str)}
    included = [result for name, result in results.items() if name not in excluded]
    check_has_variables([*included, *options], excluded, n_rows)
    return included, excluded


def _to_engine_label(column: LazyColumn, label: Any) -> Any:
    if normalize_label(label) is np.nan:
        return None
    return int(label) if column.dtype.is_integer() or column.is_time else label


def _check_weights(totals: pd.DataFrame, name: Hashable) -> None:
    if n_invalid := totals["invalid_weights"].sum():
        raise ValueError(
            f"weights={name!r} is negative, missing or infinite in {n_invalid:,.0f} of the rows. "
            "Correct them, or give those rows the weight 0."
        )
    align_weights(totals, "size")
