"""The original cells behind a table that `read_table` returned, for exports."""

from collections.abc import Hashable, Set

import numpy as np
import pandas as pd

from .files import SourceHandle
from .result import OriginalCells

__all__ = ["OriginalCells", "read_original_cells"]

# The index in the file of each row, and the columns that those rows restore.
type Alignment = tuple[np.ndarray, Set[Hashable]]
_NO_ALIGNMENT: Alignment = np.zeros(0, np.intp), frozenset()


def read_original_cells(table: pd.DataFrame) -> OriginalCells | None:
    """Read the file behind `table` again, and return its cells with the index and columns of `table`.

    Rows are aligned by index label or, after `reset_index`, by their values. A column that was added or edited,
    here or in the file, is returned as it is in `table`.
    Return None if `table` does not come from `read_table`, or cannot be aligned with it.
    """
    source = table.attrs.get("source")
    if not isinstance(source, SourceHandle) or not table.columns.is_unique:
        return None
    try:
        parsed, load_original = source.read()
        original = load_original()
    except OSError, ValueError:  # The file was removed or overwritten.
        return None
    names = [name for name in table.columns if name in parsed]
    row_indices, unedited = _align_by_index(table[names], parsed)
    if len(unedited) < len(names):
        by_values = _align_by_values(table[names], parsed, original.values)
        row_indices, unedited = max((row_indices, unedited), by_values, key=lambda pair: len(pair[1]))
    if not unedited:
        return None
    columns = {
        name: original.values[name].take(row_indices) if name in unedited else column
        for name, column in table.items()
    }
    values = pd.DataFrame({name: column.reset_index(drop=True) for name, column in columns.items()})
    return OriginalCells(
        values.set_axis(table.index),
        {name: formats[row_indices] for name, formats in original.number_formats.items() if name in unedited},
        {name: header for name, header in original.headers.items() if name in table},
    )


def _align_by_index(table: pd.DataFrame, parsed: pd.DataFrame) -> Alignment:
    if parsed.index.equals(table.index):
        row_indices = np.arange(len(table))
    elif (
        not parsed.index.is_unique
        or (row_indices := parsed.index.get_indexer(table.index)).min(initial=0) < 0
    ):
        return _NO_ALIGNMENT
    return row_indices, {
        name
        for name, column in table.items()
        if _has_equal_values(column, parsed[name].take(row_indices).set_axis(table.index))
    }


def _align_by_values(table: pd.DataFrame, parsed: pd.DataFrame, cells: pd.DataFrame) -> Alignment:
    """Match each row to the first equal row of `parsed`. Omit columns whose `cells` differ between equal rows."""
    try:
        names = [name for name, column in table.items() if column.isin(parsed[name]).all()]
        if not names:
            return _NO_ALIGNMENT
        rows = pd.concat([parsed[names], table[names]], ignore_index=True)
        keys = rows.groupby(names, dropna=False, sort=False).ngroup().to_numpy()
    except TypeError, NotImplementedError:  # The cells are containers.
        return _NO_ALIGNMENT
    first_indices = np.unique(keys, return_index=True)[1][keys]
    parsed_indices, row_indices = np.split(first_indices, [len(parsed)])
    if row_indices.max(initial=0) >= len(parsed):
        return _NO_ALIGNMENT
    return row_indices, {
        name for name in names if cells[name].equals(cells[name].take(parsed_indices).set_axis(cells.index))
    }


def _has_equal_values(first: pd.Series, second: pd.Series) -> bool:
    return first.equals(second) or first.astype(object).equals(second.astype(object))
