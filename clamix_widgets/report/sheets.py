"""Writing of Excel worksheets. Text from the data is stored as strings, never as formulas or links."""

import io
import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from ..scene.text import wrap_text
from .arrow_cells import parse_plain_numbers, replace_surrogates
from .rows import ExportColumn, ExportTable

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 1_048_575, 16_384, 5_000_000
HEADER_ROW = 3
_MAX_TEXT_LENGTH, _MAX_DIGITS = 32_767, 15
_FIRST_DATE = date(1900, 3, 1)
_PIXELS_PER_CHARACTER, _LINE_POINTS = 7, 13

type Style = dict[str, Any]
_BASE: Style = {"font_name": "Arial", "font_size": 10, "valign": "vcenter", "font_color": "#1f2933"}
MUTED: Style = {"font_color": "#5f6b76"}
BOLD: Style = {"bold": True}
WRAP: Style = {"text_wrap": True}
CENTER: Style = {"align": "center"}
BOTTOM_BORDER: Style = {"bottom": 1, "bottom_color": "#e3e7eb"}
HEADER: Style = BOLD | WRAP | {"bg_color": "#1f2933", "font_color": "#ffffff"}
SHARE: Style = CENTER | {"num_format": "0%"}
COUNT: Style = CENTER | {"num_format": "#,##0"}


def render_workbook(write_sheets: Callable[[xlsxwriter.Workbook], None]) -> bytes:
    """Return the bytes of the workbook that `write_sheets` fills."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        write_sheets(workbook)
    return buffer.getvalue()


def choose_number_format(values: np.ndarray) -> str:
    """Return a number format that shows at least three digits of the largest of `values`."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    decimals = int(np.clip(2 - np.log10(largest) // 1, 0, 12))
    return f"#,##0.{'0' * decimals}".rstrip(".")


class SheetWriter:
    """Writes a worksheet row by row."""

    def __init__(self, workbook: xlsxwriter.Workbook, name: str, widths: Sequence[float]) -> None:
        self.workbook, self.sheet = workbook, workbook.add_worksheet(name)
        self.widths, self.row_index = widths, 0
        self._formats: dict[tuple, Any] = {}
        for column, width in enumerate(widths):
            self.sheet.set_column(column, column, width)
        self.sheet.hide_gridlines(2)
        self.sheet.set_landscape()
        self.sheet.set_paper(9)
        self.sheet.fit_to_pages(-(-len(widths) // 22), 0)

    def write_header(self, title: str, subtitle: str, header: Sequence[tuple[Any, Style]]) -> None:
        self.append_row([(title, BOLD | {"font_size": 14})])
        self.append_row([(subtitle, MUTED)])
        self.row_index = HEADER_ROW
        self.append_row(header)
        self.sheet.freeze_panes(self.row_index, 1)
        self.sheet.repeat_rows(HEADER_ROW)

    def append_row(self, cells: Sequence[tuple[Any, Style]]) -> None:
        line_count = 1
        for column, (value, style) in enumerate(cells):
            if isinstance(value, str) and len(value) > _MAX_TEXT_LENGTH:
                value = f"{value[: _MAX_TEXT_LENGTH - 50]}… (cut from {len(value):,} characters)"
            self.write_cell(self.row_index, column, value, self.get_format(style))
            if "text_wrap" in style and isinstance(value, str):
                available_width = self.widths[column] * _PIXELS_PER_CHARACTER - 8
                wrapped = (
                    wrap_text(line, available_width, 14, "bold" in style, max_lines=30)
                    for line in value.split("\n")
                )
                line_count = max(line_count, sum(map(len, wrapped)))
        # Excel does not adjust the row height to wrapped text when it opens a file.
        self.sheet.set_row(self.row_index, 5 + _LINE_POINTS * line_count if self.row_index else 24)
        self.row_index += 1

    def get_format(self, style: Style) -> Any:
        key = tuple(style.items())
        if key not in self._formats:
            self._formats[key] = self.workbook.add_format(_BASE | style)
        return self._formats[key]

    def write_cell(self, row: int, column: int, value: Any, cell_format: Any = None) -> None:
        """Write `value` with its type if Excel can store it exactly, and otherwise as text."""
        if value is None or (isinstance(value, float) and math.isnan(value)):
            self.sheet.write_blank(row, column, None, cell_format)
        elif isinstance(value, bool):
            self.sheet.write_boolean(row, column, value, cell_format)
        elif _is_excel_number(value):
            self.sheet.write_number(row, column, value, cell_format)
        elif time_format := _get_time_format(value):
            self.sheet.write_datetime(
                row, column, value, cell_format or self.get_format({"num_format": time_format})
            )
        elif len(text := replace_surrogates(str(value))) <= _MAX_TEXT_LENGTH:
            self.sheet.write_string(row, column, text, cell_format)
        else:
            raise ValueError(
                f"Row {row:,} of column {column + 1:,} has {len(text):,} characters, and an Excel cell holds at most "
                f"{_MAX_TEXT_LENGTH:,}. Write the rows to a .csv or .parquet file."
            )


def _is_excel_number(value: Any) -> bool:
    """Return whether `value` is a number that Excel can store. A longer integer or decimal would be rounded."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal):
        return value.is_finite() and Decimal(f"{float(value):.{_MAX_DIGITS}g}") == value
    return isinstance(value, int) and abs(value) < 10**_MAX_DIGITS


def _get_time_format(value: Any) -> str | None:
    """Return the number format of a date, time or duration. None if Excel cannot store `value` as one.

    Excel has no time zones, negative durations, units below a millisecond or correct dates before March 1900.
    """
    if not isinstance(value, date | time | timedelta) or getattr(value, "tzinfo", None) is not None:
        return None
    microseconds = getattr(value, "microsecond", 0) or getattr(value, "microseconds", 0)
    if microseconds % 1000 or getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        return None
    seconds = "ss.000" if microseconds else "ss"
    if isinstance(value, timedelta):
        return f"[h]:mm:{seconds}" if value >= timedelta() else None
    if isinstance(value, time):
        return f"hh:mm:{seconds}"
    if date(value.year, value.month, value.day) < _FIRST_DATE:
        return None
    return "yyyy-mm-dd" + f" hh:mm:{seconds}" * (isinstance(value, datetime) and value.time() != time())


def write_rows_sheet(workbook: xlsxwriter.Workbook, table: ExportTable) -> None:
    """Add the sheet "Rows", with a header row and every cell of `table`."""
    n_rows, n_columns = table.shape
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"{n_columns:,} columns exceeds Excel's limit of {MAX_COLUMNS:,}. Write a .csv or .parquet file."
        )
    sheet = SheetWriter(workbook, "Rows", [18] * n_columns)
    sheet.append_row([(column.header, HEADER) for column in table.columns])
    sheet.sheet.hide_gridlines(1)
    sheet.sheet.freeze_panes(1, 0)
    sheet.sheet.autofilter(0, 0, n_rows, n_columns - 1)
    for column_index, column in enumerate(table.columns):
        values, codes = _get_typed_cells(column)
        formats = {code: sheet.get_format({"num_format": code}) for code in set(codes) - {None, "General"}}
        for row_index, (value, code) in enumerate(zip(values, codes, strict=True), 1):
            sheet.write_cell(row_index, column_index, value, formats.get(code))


def list_cells(cells: pd.Series) -> list[Any]:
    """Convert `cells` to Python objects, with None where they are missing or empty."""
    if cells.dtype in (np.float32, "Float32", "float32[pyarrow]"):
        # The shortest decimal of a float32 is the user's 0.1, whereas its float64 is 0.10000000149.
        cells = pd.Series(cells.to_numpy(np.float32, na_value=np.nan).astype(str).astype(float))
    values = (cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in cells.tolist())
    return [
        None if is_missing or (isinstance(value, str) and not value) else value
        for value, is_missing in zip(values, cells.isna().tolist(), strict=True)
    ]


def _get_typed_cells(column: ExportColumn) -> tuple[list[Any], list[str | None]]:
    """Return the value and the number format of each cell. A number read from text keeps its trailing zeros."""
    values = list_cells(column.cells)
    codes = [None] * len(values) if column.number_formats is None else column.number_formats.tolist()
    if column.is_numeric_text:
        for index, number in enumerate(parse_plain_numbers(column.cells).to_pylist()):
            if number is not None:
                decimals = values[index].partition(".")[2]
                values[index], codes[index] = (
                    number,
                    f"0.{'0' * len(decimals)}" if decimals.endswith("0") else None,
                )
    return values, codes
