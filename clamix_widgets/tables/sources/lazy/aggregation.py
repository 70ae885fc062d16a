"""The queries that count a lazy table. Each is one pass over the rows, for any number of columns."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ....core.counting import compute_margins, group_by_width
from ...clusters import Clusters
from ...limits import MAX_CELLS, MAX_CLUSTERS, MAX_VALUES, check_cluster_count
from ...moments import MOMENT_POWERS, Moments
from ...schema.variables import Variable
from ..base import compute_level_scores
from . import expressions
from .columns import LazyColumn
from .table import LazyTable

# Keeps the engine's hash table within the CPU cache.
_MAX_JOINT_CELLS = 32_768
_MAX_RESULT_ROWS = 1_000_000


def make_conversion_error(name: Hashable) -> ValueError:
    """Create the error for a column whose values `count_values` omitted, but that needs conversion."""
    return ValueError(
        f"Column {name!r} does not match the schema, and has more than {MAX_VALUES:,} distinct values to "
        "convert. Cast or recode it in the engine."
    )


@dataclass(frozen=True)
class AggregationQuery:
    """Queries that group the rows of `table` by `labels`, with optional `weights`."""

    table: LazyTable
    labels: LazyColumn
    weights: LazyColumn | None

    @property
    def label(self) -> nw.Expr:
        """The label, with NaN converted to null."""
        label = nw.col(self.labels.key)
        return label.fill_nan(None) if self.labels.dtype.is_float() else label

    @property
    def weight(self) -> nw.Expr:
        """The weight as a float, which is 1 without weights."""
        return nw.lit(1.0) if self.weights is None else expressions.cast_to_float(self.weights)

    def compute_totals(self, variables: Sequence[Variable]) -> pd.DataFrame:
        """Compute one row of totals for each "label".

        The columns are "rows", "size", "squared_weights", "invalid_weights", and for each binned variable i
        "clipped{i}" and, unless it is always 0, "excess{i}".
        """
        terms = {}
        for index, variable in enumerate(variables):
            if variable.intervals and variable.robust_range is not None:
                column, (low, high) = self.table.columns[variable.name], variable.robust_range
                terms[f"clipped{index}"], excess = expressions.build_sum_terms(column, variable)
                if any(not pd.isna(end) and not low <= end <= high for end in self.table.get_range(column)):
                    terms[f"excess{index}"] = excess
        if self.weights is not None:
            weight = expressions.cast_to_float(self.weights)
            is_valid = (weight >= 0) & (weight < np.inf)
            # An infinite value with weight 0 must contribute 0, not NaN.
            terms = {
                name: nw.when(weight > 0).then(term * weight).otherwise(0.0) for name, term in terms.items()
            }
            terms |= {
                "size": weight,
                "squared_weights": weight * weight,
                "invalid_weights": nw.when(is_valid).then(0.0).otherwise(1.0),
            }
        label = self.label

        def aggregate(rows: Any) -> Any:
            groups = rows.select(label=label, **terms).group_by("label")
            return groups.agg(*(nw.col(name).sum() for name in terms), rows=nw.len())

        dialect = self.table.dialect
        totals = dialect.collect(
            dialect.sum_groups(self.table.native, aggregate, ["label"]), MAX_CLUSTERS + 1
        )
        check_cluster_count(len(totals))
        if self.weights is None:
            return totals.assign(size=totals["rows"], squared_weights=totals["rows"], invalid_weights=0)
        return totals

    def count_codes(self, variables: Sequence[Variable], clusters: Clusters) -> list[np.ndarray]:
        """Compute each variable's row counts and weight sums, of shape (2, n_clusters, n_values + 2).

        The last code, after missing, counts the values that are not levels of the variable.
        """
        radices = list(map(expressions.get_radix, variables))
        max_cells = min(_MAX_JOINT_CELLS, 3 * _MAX_RESULT_ROWS // len(radices), self.table.n_rows)
        groups = group_by_width(radices, max_cells // len(clusters))
        offsets = np.cumsum([0, *(prod(radices[index] for index in group) for group in groups)]).tolist()
        members = {
            f"key{number}": [variables[index] for index in group] for number, group in enumerate(groups)
        }
        keys = {name: nw.col(name) + offset for name, offset in zip(members, offsets, strict=False)}
        kept_columns = list({column.key for column in (self.labels, self.weights) if column is not None})
        keyed_table = self.table.with_native(expressions.add_keys(self.table, members, kept_columns))
        query = replace(self, table=keyed_table)._build_count_query(keys, ["label", "value"])
        result = self.table.dialect.collect(query)
        joint_counts = np.zeros((2, len(clusters), offsets[-1]))
        joint_counts[:, self.encode_labels(result, clusters), result["value"].to_numpy(int)] = (
            result[["rows", "size"]].to_numpy(float).T
        )
        counts: dict[int, np.ndarray] = {}
        for group, block in zip(groups, np.split(joint_counts, offsets[1:-1], axis=2), strict=True):
            shape = (2 * len(clusters), *(radices[index] for index in group))
            counts |= dict(zip(group, compute_margins(block.reshape(shape)), strict=True))
        return [np.roll(counts[index], -1, axis=1).reshape(2, len(clusters), -1) for index in sorted(counts)]

    def count_values(self, columns: Sequence[LazyColumn]) -> dict[Hashable, pd.DataFrame]:
        """Compute "rows" and "size" by "label" and non-null "value". Omit columns with too many values."""
        results: dict[Hashable, pd.DataFrame] = {}
        for is_text in (True, False):
            cells = {
                column.key: nw.col(column.key) if is_text else expressions.cast_to_float(column)
                for column in columns
                if column.is_text == is_text
            }
            counts = self._count_cells(cells) if cells else {}
            for column in columns:
                if (result := counts.get(column.key)) is not None:
                    results[column.name] = result.assign(value=column.restore_dtype(result["value"]))
        return results

    def compute_moments(self, variable: Variable, clusters: Clusters, origin: float) -> Moments:
        """Compute the `Moments` of one variable. `origin` is a typical value.

        For an option, the table must have its codes, from `add_option_codes`.
        """
        column, weight = self.table.columns[variable.column], self.weight
        if variable.intervals and expressions.is_numeric_pair(column, variable):
            deviation = expressions.cast_to_float(column) - origin
            terms = {
                f"sum{i}{j}": reduce(operator.mul, [weight] * i + [deviation] * j, nw.lit(1.0))
                for i, j in MOMENT_POWERS
            }
            result = self.sum_terms(
                terms, {}, (weight > 0) & expressions.build_presence_test(column, variable)
            )
            sums = np.zeros((len(clusters), len(terms)))
            sums[self.encode_labels(result, clusters)] = result[list(terms)].to_numpy(float)
            return Moments(origin, sums)
        terms = {"rows": nw.lit(1.0), "size": weight, "squared_weights": weight * weight}
        keys = {"value": nw.col("option0" if variable.option else column.key)}
        result = self.sum_terms(terms, keys, None if self.weights is None else weight > 0)
        if variable.option:
            numbers = compute_level_scores(variable)[result["value"].to_numpy(int)]
        elif variable.intervals:
            numbers = variable.to_numbers(column.restore_dtype(result["value"]))
        else:
            numbers = compute_level_scores(variable)[variable.encode(column.restore_dtype(result["value"]))]
        codes = self.encode_labels(result, clusters)
        return Moments.from_values(numbers, codes, len(clusters), result[list(terms)].to_numpy(float).T)

    def sum_terms(
        self, terms: Mapping[str, nw.Expr], keys: Mapping[str, nw.Expr], predicate: nw.Expr | None
    ) -> pd.DataFrame:
        """Sum `terms` by "label" and `keys`, over the rows that satisfy `predicate`."""
        dialect, label, by = self.table.dialect, self.label, ["label", *keys]

        def aggregate(rows: Any) -> Any:
            rows = rows if predicate is None else rows.filter(predicate)
            groups = rows.with_columns(label=label, **keys, **terms).group_by(by)
            return groups.agg(*(nw.col(name).sum() for name in terms))

        return dialect.collect(dialect.sum_groups(self.table.native, aggregate, by))

    def encode_labels(self, result: pd.DataFrame, clusters: Clusters) -> np.ndarray:
        """Return the cluster index of each row of a query's `result`."""
        return clusters.encode_labels(self.labels.restore_dtype(result["label"]))

    def _count_cells(self, cells: Mapping[str, nw.Expr]) -> dict[str, pd.DataFrame]:
        dialect, by = self.table.dialect, ["label", "column", "value"]
        result = dialect.collect(self._build_count_query(cells, by), _MAX_RESULT_ROWS + 1)
        if len(result) > _MAX_RESULT_ROWS:
            values = self._build_count_query(cells, ["column", "value"])
            cardinalities = dialect.collect(
                dialect.sum_groups(
                    values, lambda rows: rows.group_by("column").agg(rows=nw.len()), ["column"]
                )
            )
            cells = {
                key: cells[key] for key in cardinalities["column"][cardinalities["rows"] <= MAX_VALUES + 1]
            }
            result = (
                dialect.collect(self._build_count_query(cells, by), MAX_CELLS + 1) if cells else result[:0]
            )
            if len(result) > MAX_CELLS:
                raise ValueError(
                    f"The table exceeds the limit of {MAX_CELLS:,} counts. "
                    "Drop the columns with the most distinct values."
                )
        result = result[result["value"].notna()]
        return {key: result[result["column"] == key] for key in cells}

    def _build_count_query(self, cells: Mapping[str, nw.Expr], by: list[str]) -> Any:
        """Unpivot `cells` into "column" and "value", and compute the "rows" and "size" of each group."""
        size = {} if self.weights is None else {"size": expressions.cast_to_float(self.weights)}
        dialect, columns = self.table.dialect, {"label": self.label, **size, **cells}
        selected = dialect.map_rows(self.table.native, lambda rows: rows.select(**columns))
        return dialect.count_unpivoted(selected, list(cells), by, weighted=self.weights is not None)
