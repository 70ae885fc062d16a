"""Alignment of labels and weights with a table's rows.

A table here is an object with an `index`. If it has `columns`, a column name selects that column.
"""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .limits import format_truncated_list


def get_named_columns(table: Any, *arguments: Any) -> list[Hashable]:
    """Return those `arguments`, such as labels and weights, that are column names of `table`."""
    columns = getattr(table, "columns", ())
    return [name for name in arguments if _is_column_key(name) and name in columns]


def align_labels(table: Any, labels: Any) -> pd.Series:
    """Return one label per row, from a column name, a Series (by index) or an array (by position).

    >>> table = pd.DataFrame({"x": [1.0, 2.0]}, index=["a", "b"])
    >>> align_labels(table, pd.Series({"b": 7, "a": 3})).tolist()
    [3, 7]
    """
    if labels is None:
        raise TypeError("labels is None. Pass a column's name, an array, a Series or a fitted estimator.")
    return align_values(table, labels, "labels")


def align_weights(table: Any, weights: Any, parameter: str = "weights") -> np.ndarray | None:
    """Return one finite, non-negative float per row as a new array, or None if `weights` is None.

    `weights` is a column name, a Series or an array. If `table` has no pandas index, a Series is matched
    by position. As in scikit-learn, a `parameter` named "sample_weight" may also be a single number.
    """
    if weights is None:
        return None
    if not isinstance(getattr(table, "index", None), pd.Index):
        n_rows = table.shape[0] if hasattr(table, "shape") else len(np.asarray(table, object))
        table = pd.DataFrame(index=pd.RangeIndex(n_rows))
        weights = weights.array if isinstance(weights, pd.Series) else weights
    if parameter == "sample_weight" and isinstance(weights, Real) and not get_named_columns(table, weights):
        weights = np.full(len(table.index), weights)
    column = align_values(table, weights, parameter)
    try:
        if column.dtype.kind in "mMc":
            raise TypeError(column.dtype)
        values = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{parameter} must be numbers; got {column.dtype} values such as {column.iloc[0]!r}."
        ) from error
    subject = "weights are" if parameter == "weights" else f"{parameter} is"
    if not (values.min() >= 0 and values.max() < np.inf):
        for problem, mask in {"negative": values < 0, "missing or infinite": ~np.isfinite(values)}.items():
            if mask.any():
                raise ValueError(
                    f"{subject} {problem} in {mask.sum():,} of the rows: "
                    f"{format_truncated_list(column.index[mask])}. Correct them, or give those rows the weight 0."
                )
    if not values.any():
        raise ValueError(f"{subject} all zero. At least one row needs a positive weight.")
    return values


def align_values(table: Any, values: Any, parameter: str) -> pd.Series:
    """Return one value per row, with the table's index. `parameter` names `values` in error messages."""
    index = table.index
    if get_named_columns(table, values):
        return table[values]
    if _is_column_key(values) and not isinstance(values, tuple):
        columns = format_truncated_list(getattr(table, "columns", ()), 12) or "none"
        advice = f" To find {values} clusters, pass n_clusters={values}." * (
            parameter == "labels" and type(values) is int
        )
        raise ValueError(
            f"{parameter}={values!r} is not a column of the table. Its columns: {columns}.{advice}"
        )
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, dict):
        values = pd.Series(values)
    if isinstance(values, pd.Series):
        return values if values.index.equals(index) else _align_by_index(values, index, parameter)
    if not isinstance(values, list | tuple | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.ndim != 1:
            advice = " For memberships or probabilities, pass their argmax(axis=1)." * (
                "weight" not in parameter
            )
            raise ValueError(f"{parameter} must have one value per row; got shape {values.shape}.{advice}")
    if len(values) != len(index):
        raise ValueError(
            f"The length of {parameter} is {len(values):,}, but the table has {len(index):,} rows. "
            "Pass one value per row; if rows were dropped before clustering, drop them from the table too."
        )
    return pd.Series(values, index=index, copy=False)


def _is_column_key(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(pd.api.types.is_scalar, value))
    return value is not None and pd.api.types.is_scalar(value)


def _align_by_index(values: pd.Series, index: pd.Index, parameter: str) -> pd.Series:
    advice = f"To match by position, pass {parameter}.to_numpy()."
    if not (index.is_unique and values.index.is_unique):
        owner, keys = ("table", index) if values.index.is_unique else (parameter, values.index)
        raise ValueError(
            f"{parameter} cannot be matched to the table by index: the index of the {owner} repeats "
            f"{format_truncated_list(keys[keys.duplicated()].unique())}. {advice}"
        )
    indexer = values.index.get_indexer(index)
    absent, extra = index[indexer < 0], values.index.delete(indexer[indexer >= 0])
    if len(absent) or len(extra):
        problems = [
            f"{len(keys):,} only in the {owner} ({format_truncated_list(keys)})"
            for keys, owner in [(absent, "table"), (extra, parameter)]
            if len(keys)
        ]
        # The usual cause is a clustering of only the complete rows.
        if parameter == "labels" and not len(extra):
            advice = "To show the others as unassigned, pass labels.reindex(table.index)."
        raise ValueError(
            f"The index of {parameter} does not match the table's. Rows: {'; '.join(problems)}. "
            f"Give both the same rows. {advice}"
        )
    return values.take(indexer).set_axis(index)
