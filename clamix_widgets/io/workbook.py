"""Excel and OpenDocument workbooks, read by calamine, which evaluates no formula and runs no macro."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)
lazy import openpyxl

from .cells import is_missing, normalize_text
from .layout import HEAD_ROW_COUNT, Layout, detect_layout
from .numbers import is_number, parse_numbers
from .options import AmbiguousFileError, ReadOptions
from .result import OriginalCells, ReadResult
from .sheet import convert_columns

_PLAIN_DECIMAL = re.compile(r"[0-9]+\.[0-9]*0|[0-9.]+[eE][0-9]+")
_MAX_EXACT_INTEGER = 2**53


def read_workbook(source: Path | bytes, options: ReadOptions) -> ReadResult:
    """Read one sheet of a workbook."""
    data = source.read_bytes() if isinstance(source, Path) else source
    try:
        sheet = _select_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), options)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(
            f"The file is not a readable workbook ({error}). Save it again, with no password."
        ) from None
    head = [[_format_cell(cell) for cell in row] for row in rows[: HEAD_ROW_COUNT + (options.skip_rows or 0)]]
    layout = detect_layout(head, options)
    columns = _split_columns(rows, sheet, layout)
    text_columns = list(options.text)
    number_formats = None
    for name, cells in columns.items():
        types = set(map(type, cells))
        if name in options.text or str not in types:
            continue
        texts = [
            text
            for cell in dict.fromkeys(cells)
            if isinstance(cell, str) and not is_missing(text := normalize_text(cell))
        ]
        if types == {str} and (code := _find_numeric_code(texts)):
            options.notes.append(
                f"Column {name!r} is text, because cells such as {code!r} are stored as text."
            )
            text_columns.append(name)
        elif types & {int, float} and any(text.endswith("%") for text in texts) and parse_numbers(texts):
            if number_formats is None:
                number_formats = _read_number_formats(data, sheet.name, layout, len(cells))
            columns[name] = _scale_percentages(cells, number_formats.get(name), _is_xlsx(data))
    options = replace(options, text=text_columns)
    body = pd.DataFrame(
        {name: _build_column(cells, name in options.text, options) for name, cells in columns.items()}
    )

    def load_cells() -> OriginalCells:
        stored_rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        values = {
            name: pd.Series(list(map(_to_python_value, cells)), dtype=object)
            for name, cells in _split_columns(stored_rows, sheet, layout).items()
        }
        return OriginalCells(pd.DataFrame(values), _read_number_formats(data, sheet.name, layout, len(body)))

    return convert_columns(body, layout, options, load_cells)


def _split_columns(
    rows: list[list[Any]], sheet: CalamineSheet, layout: Layout
) -> dict[str, Sequence[object]]:
    """Return the body's cells by column. A cell that is merged down a column applies to each of its rows."""
    try:
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        merged_ranges = []
    for (top, left), (bottom, _) in merged_ranges:
        if top >= layout.body_start and left < len(layout.names):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    columns = zip(*rows[layout.body_start :], strict=True)
    return {name: next(columns, ()) for name in layout.names}


def _to_python_value(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _MAX_EXACT_INTEGER:
        return int(cell)
    return cell.value if isinstance(cell, CellError) else cell


def _find_numeric_code(texts: list[str]) -> str | None:
    """If all `texts` look like numbers, return one that conversion would alter, such as 1.10."""
    code = next(filter(_PLAIN_DECIMAL.fullmatch, texts), None)
    return code if code and all(map(is_number, texts)) else None


def _scale_percentages(
    cells: Sequence[object], formats: np.ndarray | None, has_formats: bool
) -> list[object]:
    """Convert the stored fractions to percentages, the unit of the text cells such as "25%" in their column."""

    def is_fraction(index: int) -> bool:
        return not has_formats or (formats is not None and "%" in re.sub(r'"[^"]*"|\\.', "", formats[index]))

    return [
        100.0 * cell if isinstance(cell, int | float) and is_fraction(index) else cell
        for index, cell in enumerate(cells)
    ]


def _is_xlsx(data: bytes) -> bool:
    return (
        zipfile.is_zipfile(file := io.BytesIO(data)) and "xl/workbook.xml" in zipfile.ZipFile(file).namelist()
    )


def _read_number_formats(
    data: bytes, sheet_name: str, layout: Layout, row_count: int
) -> dict[str, np.ndarray]:
    """Return the format codes of the body's columns that have any. calamine does not expose them."""
    if not _is_xlsx(data):
        return {}
    formats = np.full((row_count, len(layout.names)), "General", dtype=object)
    # openpyxl warns about each feature that it would not save.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)[sheet_name]
        rows = sheet.iter_rows(layout.body_start + 1, layout.body_start + row_count, 1, len(layout.names))
        for index, row in enumerate(rows):
            formats[index] = [cell.number_format or "General" for cell in row]
    return {
        name: codes for name, codes in zip(layout.names, formats.T, strict=True) if (codes != "General").any()
    }


def _load_sheet(workbook: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _select_sheet(workbook: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    names = workbook.sheet_names
    if options.sheet in names:
        return _load_sheet(workbook, str(options.sheet))
    if isinstance(options.sheet, int) and 0 <= options.sheet < len(names):
        return _load_sheet(workbook, names[options.sheet])
    sheets = {
        sheet.name: _load_sheet(workbook, sheet.name)
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    }
    nonempty_sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if not nonempty_sheets:
        raise ValueError("The workbook is empty.")
    choices = {name: f"{sheet.height:,} rows" for name, sheet in nonempty_sheets.items()}
    if options.sheet is not None:
        raise AmbiguousFileError(f"The workbook has no sheet {options.sheet!r}.", "sheet", choices)
    # A cover or read-me sheet has a single column of text.
    first, *others = [
        name for name, sheet in nonempty_sheets.items() if min(sheet.width, sheet.height) > 1
    ] or nonempty_sheets
    if any(nonempty_sheets[name].height > nonempty_sheets[first].height for name in others):
        raise AmbiguousFileError("The workbook's first table is not its longest.", "sheet", choices)
    if len(nonempty_sheets) > 1:
        options.notes.append(f"Sheet {first!r} is read, of {len(nonempty_sheets)} (option: sheet).")
    return sheets[first]


def _build_column(cells: Sequence[object], as_text: bool, options: ReadOptions) -> pd.Series:
    """Return numbers and durations as stored, and any other column as unparsed text."""
    missing_texts = {"", *(options.missing or ())}
    values = [
        None if cell == "" or (options.missing and _format_cell(cell) in missing_texts) else cell
        for cell in cells
    ]
    types = set(map(type, values)) - {type(None)}
    if not as_text and types <= {int, float}:
        return pd.Series(values, dtype=float)
    if not as_text and types == {datetime.timedelta}:
        return pd.Series(pd.to_timedelta(values))
    texts = {normalize_text(cell) for cell in values if isinstance(cell, str)} - missing_texts
    is_numeric = not as_text and all(is_number(word) or is_missing(word) for word in texts)
    decimal_mark = options.decimal or "."
    return pd.Series(
        [_format_numeric_cell(c, decimal_mark) if is_numeric else _format_cell(c) for c in cells],
        dtype="category",
    )


def _format_cell(cell: object) -> str:
    if isinstance(cell, datetime.timedelta) and cell.days >= 0:
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _format_numeric_cell(cell: object, decimal_mark: str) -> str:
    """Format `cell` as text. A float with 3 decimals gets a fourth, so that it cannot parse as thousands."""
    text = _format_cell(cell)
    if not isinstance(cell, float):
        return text
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal_mark)
