"""Rendering of a table's rows as CSV, Excel or Parquet."""

import codecs
from collections import Counter
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv
lazy import pyarrow.parquet as pq

from ..core.threads import MIN_THREADED_ROWS, map_blocks, map_threads
from ..explain.wording import format_count, format_list
from .arrow_cells import Array, parse_plain_numbers, replace_surrogates, to_arrow, to_csv_array
from .rows import ExportColumn, ExportTable, check_table_size, to_export_table
lazy from . import sheets


class RenderedTable(NamedTuple):
    """The bytes of a file, and a sentence that says which cells were changed, or ""."""

    content: bytes
    note: str = ""


def render_rows(table: Any, suffix: str) -> RenderedTable:
    """Render any `table` in the format `suffix`: ".csv", ".xlsx" or ".parquet"."""
    renderers = {".csv": _render_csv, ".xlsx": _render_xlsx, ".parquet": _render_parquet}
    if suffix.lower() not in renderers:
        raise ValueError(f"The table's extension must be one of {', '.join(renderers)}; got {suffix!r}.")
    return renderers[suffix.lower()](to_export_table(table))


def _render_csv(table: ExportTable) -> RenderedTable:
    """Render UTF-8 with the byte order mark that Excel requires, and escape formulas."""
    cells = [pd.Series([column.header for column in table.columns], dtype=object)]
    cells += [column.cells for column in table.columns]
    converted = map_threads(to_csv_array, cells, parallel=table.shape[0] > MIN_THREADED_ROWS)
    (header, *arrays), escape_counts = zip(*converted, strict=True)
    rows = pa.table(arrays, names=header.to_pylist())

    def render_block(block: slice, has_header: bool = False) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=has_header, batch_size=4096, eol="\r\n")
        pyarrow.csv.write_csv(rows[block], sink, options)
        return sink.getvalue()

    blocks = [codecs.BOM_UTF8, render_block(slice(0), has_header=True), *map_blocks(render_block, len(rows))]
    note = (
        f"CSV export added a leading apostrophe to {format_count(sum(escape_counts), 'cells')} that a spreadsheet "
        "would run as a formula. Excel and Parquet files keep such text unchanged."
    )
    return RenderedTable(b"".join(blocks), note if any(escape_counts) else "")


def _render_xlsx(table: ExportTable) -> RenderedTable:
    check_table_size(table.shape, "a workbook", sheets.MAX_ROWS, sheets.MAX_CELLS)
    return RenderedTable(sheets.render_workbook(lambda workbook: sheets.write_rows_sheet(workbook, table)))


def _render_parquet(table: ExportTable) -> RenderedTable:
    arrays, names = list(map(_to_parquet_array, table.columns)), []
    occurrences: Counter[str] = Counter()
    for column in table.columns:
        # Parquet readers reject duplicate column names.
        names.append(replace_surrogates(column.header) + "_" * occurrences[column.header])
        occurrences[column.header] += 1
    mixed_names = [
        repr(name)
        for name, column, array in zip(names, table.columns, arrays, strict=True)
        if array.type == pa.string()
        and pd.api.types.infer_dtype(column.cells) not in ("string", "empty", "unknown-array")
    ]
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(arrays, names=names), sink)
    note = f"A Parquet column has one type, so these are stored as text: {format_list(mixed_names)}."
    return RenderedTable(sink.getvalue().to_pybytes(), note if mixed_names else "")


def _to_parquet_array(column: ExportColumn) -> Array:
    if column.is_numeric_text:
        numbers = parse_plain_numbers(column.cells)
        if numbers.null_count == (column.cells.isna() | (column.cells == "")).sum():
            return numbers
    return to_arrow(column.cells)
