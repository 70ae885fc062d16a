"""Engine expressions that compute the same codes as `Variable.encode`."""

import math
import sys
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import batched
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ...schema.axes import infer_axis
from ...schema.columns import MAX_DISCRETE_VALUES
from ...schema.variables import Variable, convert_to_numbers
from .columns import LazyColumn
from .table import LazyTable

# By column name, the distinct values of the columns that hold values other than their variable's levels.
type DistinctValues = Mapping[Hashable, pd.Series]
# An upper bound, and whether it is inclusive.
type Edge = tuple[float, bool]


def cast_to_float(column: LazyColumn) -> nw.Expr:
    """Cast `column` to Float64."""
    return nw.col(column.key).cast(nw.Float64)


def get_radix(variable: Variable) -> int:
    """Return the number of distinct digits of `variable` in `add_keys`."""
    return variable.missing_code + 2


def is_numeric_pair(column: LazyColumn, variable: Variable) -> bool:
    """Return whether the engine can compare the cells of `column` with the variable's coordinates."""
    return column.is_number and variable.axis is not None


def add_keys(
    table: LazyTable,
    groups: Mapping[str, Sequence[Variable]],
    kept_columns: Sequence[str],
    distinct_values: DistinctValues | None = None,
) -> Any:
    """Select `kept_columns`, and a mixed-radix key for each group, with one digit per variable.

    A digit is the code plus 1, or 0 for a value that is not a level. If `distinct_values` is not None, those
    values are converted as by `Variable.encode`, and other numbers take the nearest level.
    """
    lookups: dict[str, tuple[str, list[Any]]] = {}

    def build_digit(variable: Variable) -> nw.Expr:
        column = table.columns[variable.name]
        codes = _map_stored_values(table, variable, (distinct_values or {}).get(variable.name))
        if is_numeric_pair(column, variable) and (
            variable.intervals or (distinct_values is not None and not _covers_range(table, column, codes))
        ):
            return _build_numeric_digit(column, variable)
        if column.is_float or not codes:
            return _build_comparison_digit(column, variable, codes)
        name, digits = (
            f"{column.key}p",
            [0, *(code + 1 for code in codes.values()), variable.missing_code + 1],
        )
        lookups[name], positions = (column.key, list(codes)), list(range(len(digits)))
        if digits == positions:
            return nw.col(name)
        return nw.col(name).replace_strict(positions, digits, default=0, return_dtype=nw.Int32)

    keys = {}
    for name, (first, *others) in groups.items():
        key = build_digit(first)
        for variable in others:
            key = key * get_radix(variable) + build_digit(variable)
        keys[name] = key.cast(nw.Int32)
    native = table.dialect.add_list_positions(table.native, lookups) if lookups else table.native
    return table.dialect.map_rows(native, lambda rows: rows.select(*kept_columns, **keys))


def build_sum_terms(column: LazyColumn, variable: Variable) -> tuple[nw.Expr, nw.Expr]:
    """Build the cell clipped to the variable's `robust_range`, and the remainder. Both are 0 if missing."""
    assert variable.robust_range is not None
    cell, (low, high) = cast_to_float(column), variable.robust_range

    # In DuckDB this is twice as fast as `clip`, because nearly all rows take the same branch.
    def select(below: nw.Expr, within: nw.Expr, above: nw.Expr) -> nw.Expr:
        term = (
            nw.when(cell <= high)
            .then(nw.when(cell < low).then(below).otherwise(within))
            .otherwise(nw.when(_is_present(column)).then(above).otherwise(0.0))
        )
        return _replace_missing_values(column, variable, term, nw.lit(0.0))

    return select(nw.lit(low), cell, nw.lit(high)), select(cell - low, nw.lit(0.0), cell - high)


def build_presence_test(column: LazyColumn, variable: Variable) -> nw.Expr:
    """Test for a numeric cell that is not null, NaN or one of the variable's `missing_values`."""
    return _replace_missing_values(column, variable, _is_present(column), nw.lit(False))


def _is_present(column: LazyColumn) -> nw.Expr:
    """Test for a cell that is neither null nor NaN. The result may be null, which `when` treats as false."""
    return cast_to_float(column) <= math.inf if column.is_number else ~nw.col(column.key).is_null()


def _make_digit(value: int) -> nw.Expr:
    return nw.lit(value, nw.Int32)


def _round_to_dtype(column: LazyColumn, number: float) -> float:
    return float(np.float32(number)) if column.dtype == nw.Float32 else float(number)


def _build_numeric_digit(column: LazyColumn, variable: Variable) -> nw.Expr:
    """Build the digit of the cell's interval, or of its nearest level."""
    if variable.intervals:
        edges = [(_round_to_dtype(column, each.right), each.closed_right) for each in variable.intervals[:-1]]
    else:
        midpoints = variable.coordinates[:-1] / 2 + variable.coordinates[1:] / 2
        # An infinite level must remain on its own side of the edge.
        edges = [(edge, True) for edge in midpoints.clip(-sys.float_info.max, sys.float_info.max).tolist()]
    *digits, last, missing = map(_make_digit, range(1, get_radix(variable)))
    # Null and NaN fail every comparison, so they reach the last branch.
    digits.append(nw.when(_is_present(column)).then(last).otherwise(missing))
    return _replace_missing_values(column, variable, _build_search_tree(column, edges, digits), missing)


def _build_comparison_digit(column: LazyColumn, variable: Variable, codes: Mapping[Any, int]) -> nw.Expr:
    """Build the digit by equality with the keys of `codes`. A list look-up would not match NaN with null."""
    unmatched = (
        nw.when(_is_present(column)).then(_make_digit(0)).otherwise(_make_digit(variable.missing_code + 1))
    )
    batches = list(batched(sorted(codes), MAX_DISCRETE_VALUES, strict=False)) or [()]
    chains = []
    for batch in batches:
        chain = unmatched
        for value in batch:
            chain = (
                nw.when(cast_to_float(column) == value).then(_make_digit(codes[value] + 1)).otherwise(chain)
            )
        chains.append(chain)
    # One chain is fastest for a few values, but engines limit the expression depth.
    return _build_search_tree(column, [(batch[-1], True) for batch in batches[:-1]], chains)


def _build_search_tree(column: LazyColumn, edges: Sequence[Edge], results: Sequence[nw.Expr]) -> nw.Expr:
    """Select ``results[i]`` for the first edge i that bounds the cell, or else the last result."""
    half = len(results) // 2
    if not half:
        return results[0]
    cell, (edge, is_inclusive) = cast_to_float(column), edges[half - 1]
    return (
        nw.when(cell <= edge if is_inclusive else cell < edge)
        .then(_build_search_tree(column, edges[:half], results[:half]))
        .otherwise(_build_search_tree(column, edges[half:], results[half:]))
    )


def _replace_missing_values(
    column: LazyColumn, variable: Variable, expression: nw.Expr, replacement: nw.Expr
) -> nw.Expr:
    """Evaluate to `replacement` where a numeric cell is one of the variable's `missing_values`."""
    assert variable.axis is not None
    numbers = []
    for value in variable.missing_values:
        # A value of another type, such as "n/a", cannot occur in the column.
        with suppress(ValueError):
            numbers.append(convert_to_numbers(variable.name, pd.Series([value]), variable.axis).item())
    numbers = [_round_to_dtype(column, number) for number in numbers if not math.isnan(number)]
    if not numbers:
        return expression
    return nw.when(cast_to_float(column).is_in(numbers)).then(replacement).otherwise(expression)


def _covers_range(table: LazyTable, column: LazyColumn, codes: Mapping[Any, int]) -> bool:
    """Return whether `column` holds integers, and `codes` has every integer in its range."""
    low, high = table.get_range(column)
    return bool(column.dtype.is_integer() and not pd.isna(low) and len(codes) == high - low + 1)


def _map_stored_values(table: LazyTable, variable: Variable, values: pd.Series | None) -> dict[Any, int]:
    """Map `values`, by default the variable's levels, to codes. Omit those that the column cannot hold."""
    column = table.columns[variable.name]
    if values is None:
        cells, codes = list(variable.values), list(range(len(variable.values)))
    else:
        cells, codes = values.tolist(), variable.encode(values).tolist()
    if column.is_text:
        return dict(zip(map(str, cells), codes, strict=True))
    if column.is_time and cells:
        axis = infer_axis(pd.Series(cells))
        if axis is None or axis.name == "number":
            return {}
        cells = axis.to_numbers(pd.Series(cells)).tolist()
    pairs: list[tuple[Any, int]] = [
        (cell, code) for cell, code in zip(cells, codes, strict=True) if isinstance(cell, Real)
    ]
    if column.is_float:
        return {_round_to_dtype(column, float(cell)): code for cell, code in pairs}
    low, high = table.get_range(column) if column.is_number else (0, 1)
    convert = int if column.is_number else bool
    return {
        convert(cell): code
        for cell, code in pairs
        if not pd.isna(low) and low <= cell <= high and cell % 1 == 0
    }
