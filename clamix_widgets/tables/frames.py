"""Conversion of in-memory tables to DataFrames, and validation of their shape and column names."""

import sys
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .limits import MAX_VARIABLES, format_truncated_list
lazy from .conversion import convert_to_pandas


def to_frame(table: Any) -> pd.DataFrame:
    """Convert an in-memory table to a DataFrame, checked to have rows, columns and unique column names."""
    frame = _convert_table(table)
    check_has_rows(frame.shape)
    check_column_names(frame.columns, len(frame))
    return frame


def check_has_rows(shape: tuple[int, int]) -> None:
    """Raise a ValueError if a table of this `shape` has no rows."""
    if not shape[0]:
        raise ValueError(
            f"The table has no rows (shape={shape}). Check the filter or file that it came from."
        )


def check_has_variables(variables: Collection, excluded: Mapping[Hashable, str], n_rows: int) -> None:
    """Raise a ValueError with the exclusion reasons if `variables` is empty."""
    if not variables:
        reasons = "; ".join(f"{name!r} is excluded ({reason})" for name, reason in list(excluded.items())[:5])
        reasons = reasons or "all are labels, weights or excluded"
        raise ValueError(
            f"No column can be a variable (n_samples={n_rows}): {reasons}. "
            "Add columns that vary, or list one in include=[...]."
        )


def check_column_names(columns: pd.Index, n_rows: int | None = None) -> None:
    """Raise a ValueError if `columns` is empty, longer than MAX_VARIABLES, or has duplicates."""
    if not len(columns):
        raise ValueError(
            f"The table has no columns: 0 feature(s) (shape=({n_rows}, 0)) while a minimum of 1 is required."
        )
    if len(columns) > MAX_VARIABLES:
        raise ValueError(
            f"The table has {len(columns):,} columns, past the limit of {MAX_VARIABLES:,}. "
            "Select fewer columns."
        )
    if not columns.is_unique:
        duplicates = format_truncated_list(columns[columns.duplicated()].unique())
        raise ValueError(f"The table has repeated column names: {duplicates}. Rename or drop the duplicates.")


def validate_column_names(parameter: str, names: Any, columns: Collection[Hashable]) -> list[Hashable]:
    """Convert None, one name or several to a list, checked against `columns`."""
    if names is None:
        return []
    names = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if unknown := [name for name in names if name not in columns]:
        raise ValueError(
            f"{parameter} names {format_truncated_list(unknown)}, not among the table's columns: "
            f"{format_truncated_list(columns, 12)}."
        )
    return names


def validate_exclude(exclude: Any, include: Any, columns: Collection[Hashable]) -> list[Hashable]:
    """Convert `exclude` to a list of column names, checked not to overlap with `include`."""
    names = validate_column_names("exclude", exclude, columns)
    if overlap := [name for name in validate_column_names("include", include, columns) if name in names]:
        raise ValueError(
            f"Both include and exclude name {format_truncated_list(overlap)}. Remove each from one of them."
        )
    return names


def _convert_table(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        return table.to_frame()
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(table):
        raise TypeError(
            "A sparse matrix is not supported here, only by ClusterProfile and explore. Pass its toarray()."
        )
    if isinstance(table, Mapping):
        return pd.DataFrame(table)
    # The class is checked first, because reading a lazy table's columns can run its query.
    has_columns = hasattr(type(table), "columns") or hasattr(table, "columns")
    if has_columns and (frame := convert_to_pandas(table)) is not None:
        return frame
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping | list | tuple) for row in table):
        return pd.DataFrame(list(table))
    array = np.asanyarray(table)
    if array.ndim == 0:
        raise TypeError(f"Expected a table, such as a DataFrame or a 2-D array; got {type(table).__name__}.")
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2-D table, got a {array.ndim}-D array. "
            "Reshape your data: reshape(-1, 1) makes one column."
        )
    return pd.DataFrame(array, copy=False)
