"""The variables of a lazy table: estimated from its sample, then corrected by the engine's counts."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...clusters import Clusters
from ...counts import compute_value_offsets, count_rows_by_cluster
from ...limits import MAX_VALUES, check_cell_count
from ...schema.columns import (
    CONTAINER_REASON,
    MAX_DISCRETE_VALUES,
    SERIAL_NUMBER_REASON,
    ColumnExcludedError,
    is_dense_sequence,
)
from ...schema.inference import EncodingOptions
from ...schema.schema import warn_unseen_values
from ...schema.variables import Variable, encode_cells
from . import expressions
from .aggregation import AggregationQuery, make_conversion_error
from .table import LazyTable

# With fewer distinct values in the sample, only the whole column can justify an exclusion.
_MIN_VALUES_FOR_EXCLUSION = 5_000
# A variable with more levels is counted by value rather than by code.
_MAX_CODED_VALUES = 250
_MAX_RECONSTRUCTED_ROWS = 100_000


class CountedVariable(NamedTuple):
    """A final variable and its columns of `ClusterCounts`. `values` is set if it was counted by value."""

    variable: Variable
    counts: np.ndarray
    clipped_sums: np.ndarray
    excess_sums: np.ndarray
    values: pd.Series | None = None


def estimate_variable(table: LazyTable, name: Hashable, options: EncodingOptions) -> Variable | str:
    """Return the variable by whose codes to count a column, or the reason for its exclusion.

    A variable without levels means that the column must be counted by value.
    """
    fixed, placeholder = options.get_fixed(name), Variable(name, "nominal", ())
    if isinstance(fixed, str):
        return fixed
    if fixed is not None:
        column = table.get_column(name, "The schema's variable")
        # Raises before the table is counted if the column cannot be converted.
        fixed.encode(table.sample[name])
        if fixed.intervals:
            return fixed if expressions.is_numeric_pair(column, fixed) else placeholder
        return fixed if len(fixed.values) <= _MAX_CODED_VALUES else placeholder
    if name not in table.columns or table.columns[name].is_list:
        return options.validate_exclusion(name, CONTAINER_REASON)
    column, cells = table.columns[name], table.sample[name]
    if table.is_sampled and column.is_number:
        low, high = table.get_range(column)
        may_be_serial = column.dtype.is_integer() and cells.is_unique and table.n_rows <= high - low + 1
        if may_be_serial and name not in options.forced and is_dense_sequence(low, high, table.n_rows):
            return SERIAL_NUMBER_REASON
        if not pd.isna(low):
            extremes = column.restore_dtype(pd.Series([low, high]))
            if (is_absent := ~extremes.isin(cells)).any():
                cells = pd.concat([cells, extremes[is_absent]], ignore_index=True)
    try:
        variable, codes = options.encode_column(name, cells, keep_empty=True)
    except ColumnExcludedError as error:
        is_uncertain = table.is_sampled and cells.nunique() < _MIN_VALUES_FOR_EXCLUSION
        return placeholder if is_uncertain else options.validate_exclusion(name, str(error))
    # A value that occurs once in the sample indicates further values outside it.
    is_complete = len(variable.values) <= MAX_DISCRETE_VALUES or (
        len(variable.values) <= _MAX_CODED_VALUES
        and not (table.is_sampled and 1 in np.bincount(codes)[: variable.missing_code])
    )
    return variable if variable.intervals or is_complete else placeholder


def count_variables(
    query: AggregationQuery,
    clusters: Clusters,
    estimates: Sequence[Variable],
    totals: pd.DataFrame,
    options: EncodingOptions,
) -> dict[Hashable, CountedVariable | str]:
    """Count the columns of `estimates`, and return each one's result or the reason for its exclusion."""
    if not estimates:
        return {}
    check_cell_count(len(clusters), compute_value_offsets(estimates)[-1])
    code_counts = query.count_codes(estimates, clusters)
    unmatched_columns = {
        variable.name: query.table.columns[variable.name]
        for variable, (row_counts, _) in zip(estimates, code_counts, strict=True)
        if row_counts[:, -1].any() or not variable.labels
    }
    value_counts = query.count_values(list(unmatched_columns.values()))
    results: dict[Hashable, CountedVariable | str] = {}
    unseen = {}
    for index, (variable, (row_counts, sizes)) in enumerate(zip(estimates, code_counts, strict=True)):
        name, fixed = variable.name, options.get_fixed(variable.name)
        if name not in unmatched_columns:
            sums = np.full((2, len(clusters)), np.nan)
            if variable.intervals:
                sums[0], sums[1] = totals[f"clipped{index}"], totals.get(f"excess{index}", 0.0)
            if variable.intervals and not options.has_edges(name):
                codes = np.flatnonzero(row_counts[:, :-2].any(axis=0))
                variable, sizes = variable.select_levels(codes), sizes[:, [*codes, -2, -1]]
            results[name] = CountedVariable(variable, sizes[:, :-1], sums[0], sums[1])
            continue
        if isinstance(fixed, Variable):
            if name not in value_counts:
                raise make_conversion_error(name)
            variable, frequencies = fixed, _sum_by_value(value_counts[name])
            if unseen_values := encode_cells(variable, frequencies.index.to_series())[1]:
                unseen[name] = {value: int(frequencies.loc[value]) for value in unseen_values}
        else:
            try:
                variable = _infer_from_counts(
                    name, value_counts.get(name), bool(row_counts[:, -2].any()), options
                )
            except ColumnExcludedError as error:
                results[name] = options.validate_exclusion(name, str(error))
                continue
        results[name] = _count_by_value(variable, value_counts[name], query, clusters, sizes[:, -2])
    if unseen:
        warn_unseen_values(unseen, query.table.n_rows)
    return results


def _sum_by_value(value_counts: pd.DataFrame) -> pd.Series:
    return value_counts.groupby("value", observed=True)["rows"].sum()


def _infer_from_counts(
    name: Hashable, value_counts: pd.DataFrame | None, has_missing: bool, options: EncodingOptions
) -> Variable:
    """Infer a variable from a column that is reconstructed with the same value frequencies."""
    if value_counts is None:
        raise ColumnExcludedError(f"more different values than the limit of {MAX_VALUES:,}")
    frequencies = _sum_by_value(value_counts)
    fraction = min(1.0, _MAX_RECONSTRUCTED_ROWS / max(1, frequencies.sum()))
    column = pd.Series(frequencies.index.repeat(np.ceil(frequencies.to_numpy(float) * fraction).astype(int)))
    return options.encode_column(name, column.reindex(range(len(column) + has_missing)))[0]


def _count_by_value(
    variable: Variable,
    value_counts: pd.DataFrame,
    query: AggregationQuery,
    clusters: Clusters,
    null_sizes: np.ndarray,
) -> CountedVariable:
    values = value_counts["value"]
    result = count_rows_by_cluster(
        values.to_frame(variable.name),
        [variable],
        [variable.encode(values)],
        query.encode_labels(value_counts, clusters),
        len(clusters),
        value_counts["size"].to_numpy(float),
    )
    counts = np.column_stack([result.counts[:, :-1], result.counts[:, -1] + null_sizes])
    sums = result.clipped_sums[:, 0], result.excess_sums[:, 0]
    return CountedVariable(variable, counts, *sums, values.drop_duplicates())
