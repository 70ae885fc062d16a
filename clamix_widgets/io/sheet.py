"""Conversion of unparsed cells to a typed table, shared by the delimited and workbook readers."""

import re
from collections import Counter
from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from .cells import infer_column_types
from .footer import drop_footer
from .layout import Layout
from .options import ReadOptions
from .result import OriginalCells, ReadResult, SharedDict

_MAX_EXACT_INTEGER = 2**53
_DATE_NAME = re.compile(r"(?<![a-z])date(?![a-z])", re.IGNORECASE)
# The epoch of serial dates depends on the program, so they are reported and not converted.
_SERIAL_DATE_RANGE = (10_000, 70_000)


def convert_columns(
    body: pd.DataFrame,
    layout: Layout,
    options: ReadOptions,
    load_cells: Callable[[], OriginalCells],
    delimiter: str | None = None,
    decimal_mark: str | None = None,
    detached_offsets: Collection[int] = (),
) -> ReadResult:
    """Convert the text columns of `body` to their inferred types, and drop empty rows and columns.

    `load_cells` returns the original cells of every row of `body`. `detached_offsets` is for `drop_footer`.
    """
    unknown_columns = [name for name in options.text if name not in layout.names]
    if unknown_columns:
        raise ValueError(
            f"text names {unknown_columns[0]!r}, which is not a column. The columns are {layout.names}."
        )
    body = drop_footer(body, options, detached_offsets)
    table = infer_column_types(body, options, delimiter, decimal_mark)
    empty_columns = [name for name in layout.generated_names if table[name].isna().all()]
    empty_rows = np.arange(len(table))
    for _, column in table.items():
        empty_rows = empty_rows[column.isna().to_numpy()[empty_rows]] if len(empty_rows) else empty_rows
    data_row_count = len(table)
    if empty_columns or len(empty_rows):
        table = table.drop(index=empty_rows, columns=empty_columns).reset_index(drop=True)
    for name, column in table.items():
        if (
            _DATE_NAME.search(name)
            and column.dtype.kind in "if"
            and column.dropna().between(*_SERIAL_DATE_RANGE).all()
            and column.notna().any()
        ):
            options.notes.append(
                f"Column {name!r} looks like dates saved as day numbers, and is read as numbers."
            )
    table = pd.DataFrame({name: _downcast_column(column) for name, column in table.items()}, copy=False)
    if checkbox_sets := _find_checkbox_sets(table, layout):
        table.attrs["multiple_response_sets"] = checkbox_sets
    groups = {
        name: group for name, (group, item) in layout.item_headers.items() if group and item and name in table
    }
    if groups:
        sizes = Counter(groups.values())
        table.attrs["header_groups"] = SharedDict(
            {name: group for name, group in groups.items() if sizes[group] > 1}
        )
    if layout.questions:
        table.attrs["questions"] = SharedDict(layout.questions)

    def load_original() -> OriginalCells:
        cells, row_indices = load_cells(), np.delete(np.arange(data_row_count), empty_rows)
        number_formats = {name: formats[row_indices] for name, formats in cells.number_formats.items()}
        return OriginalCells(cells.values.take(row_indices), number_formats, layout.original_headers)

    return ReadResult(table, load_original)


def _find_checkbox_sets(table: pd.DataFrame, layout: Layout) -> SharedDict:
    """Group the columns that only repeat their item by the question above them."""
    sets = SharedDict()
    for name, (question, item) in layout.item_headers.items():
        if question and _repeats_header(table.get(name), item):
            label = "".join(question.partition("?")[:2])  # Instructions may follow the question.
            definition = sets.setdefault(question, {"label": label, "columns": [], "counted_values": {}})
            definition["columns"].append(name)
            definition["counted_values"][name] = table[name].dropna().iloc[0]
    return SharedDict({question: each for question, each in sets.items() if len(each["columns"]) > 1})


def _repeats_header(column: pd.Series | None, header: str) -> bool:
    """Return whether `header` is the only value in `column`, as in an exported multiple-choice option."""
    if column is None or column.dtype.kind != "O":
        return False
    values = column.dropna().unique()
    return len(values) == 1 and values[0].split() == header.split()


def _downcast_column(column: pd.Series) -> pd.Series:
    """Cast integer-valued floats to int64, and nullable booleans without missing values to bool."""
    if column.dtype == "boolean" and not column.hasnans:
        return column.astype(bool)
    if column.dtype.kind == "f":
        values = column.to_numpy()
        # The first 100 values reject most non-integer columns without a full pass.
        for part in (values[:100], values):
            if not ((part == np.trunc(part)) & (np.abs(part) < _MAX_EXACT_INTEGER)).all():
                return column
        return column.astype(np.int64)
    return column
