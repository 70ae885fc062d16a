"""CSV and TSV reader. pandas parses the body."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, repeat, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from .cells import get_numeric_missing_values, is_missing, normalize_text
from .dialect import detect_delimiter, detect_encoding, has_literal_quotes
from .layout import HEAD_ROW_COUNT, Layout, Row, detect_layout
from .numbers import infer_decimal_mark, is_number, parse_numbers
from .options import ReadOptions
from .result import OriginalCells, ReadResult
from .sheet import convert_columns

# Shorter digit strings are counts or ratings; longer ones may be postcodes.
_MIN_CODE_LENGTH = 3
_TAIL_BYTES = 16_384


@dataclass(frozen=True)
class _DelimitedFile:
    source: Path | bytes
    data: bytes
    encoding: str
    delimiter: str
    quoting: Any
    has_cr_line_endings: bool

    def open_text(self) -> io.TextIOWrapper:
        """Open the file as text, with line endings translated."""
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding)

    def read_records(self, lines: Any, strict: bool = False) -> Any:
        """Return a `csv.reader` of `lines`, in the file's dialect."""
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=self.quoting,
            skipinitialspace=self.delimiter != " ",
            strict=strict,
        )

    def parse_body(self, layout: Layout, **arguments: Any) -> pd.DataFrame:
        """Parse the rows below the header. `arguments` are passed to `pandas.read_csv`."""
        file: Any = self.source if isinstance(self.source, Path) else io.BytesIO(self.source)
        # Skipping spaces slows pandas down by a third, and most large files have none.
        arguments.setdefault("skipinitialspace", self.delimiter != " " and b" " in self.data)
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                # With CR line endings, `skiprows` skips one character too many.
                self.open_text() if self.has_cr_line_endings else file,
                sep=self.delimiter,
                encoding=self.encoding,
                quoting=self.quoting,
                skiprows=layout.body_start,
                header=None,
                names=layout.names,
                keep_default_na=False,
                **arguments,
            )


def read_delimited(source: Path | bytes, options: ReadOptions) -> ReadResult:
    """Read a delimited text file."""
    data = source.read_bytes() if isinstance(source, Path) else source
    encoding = detect_encoding(data, options)
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding)
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}. Examples are utf-8, cp1252 and cp1251.") from None
    try:
        delimiter = options.delimiter or detect_delimiter(lines, options)
        lines.seek(0)
        lines.readline()
        has_cr_line_endings = lines.newlines == "\r" or (
            isinstance(lines.newlines, tuple) and "\r" in lines.newlines
        )
        is_unquoted = delimiter == "\t" and b'"' in data and has_literal_quotes(lines)
        quoting = csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL
        file = _DelimitedFile(source, data, encoding, delimiter, quoting, has_cr_line_endings)
        head = list(islice(file.read_records(file.open_text()), HEAD_ROW_COUNT + (options.skip_rows or 0)))
        layout = detect_layout(head, options, _find_prose_rows(file, len(head)))
        _check_widths(head, layout, delimiter)
        return _read_body(file, head, layout, options)
    except UnicodeError as error:
        raise ValueError(
            f"The file is not {encoding} text ({error}). Specify its encoding (option: encoding)."
        ) from None
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).removeprefix("Error tokenizing data. C error: ").strip()
        raise ValueError(
            f"The file is not a regular table: {cause}. Check for an unbalanced quote or an extra delimiter."
        ) from None


def _check_quotes(file: _DelimitedFile, record_count: int) -> None:
    """Raise if an unbalanced quote has joined several lines into one cell."""
    line_ending = b"\r" if file.has_cr_line_endings else b"\n"
    if (
        b'"' not in file.data
        or file.data.count(line_ending) + (not file.data.endswith(line_ending)) <= record_count
    ):
        return
    records = file.read_records(file.open_text(), strict=True)
    while True:
        first_line = records.line_num + 1
        try:
            if next(records, None) is None:
                return
        except csv.Error as error:
            # pandas accepts padding after a closing quote, and cells of any length.
            if records.line_num > first_line and "expected after" in str(error):
                lines = list(islice(file.open_text(), first_line - 1, records.line_num))
                if len({line.count(file.delimiter) for line in lines if line.strip()}) == 1:
                    raise csv.Error(
                        f"the quote in line {first_line} ends in line {records.line_num}"
                    ) from None


def _is_last_row_incomplete(file: _DelimitedFile, cell_count: int) -> bool:
    """Return whether the file ends without a line ending, in a row of fewer than `cell_count` cells."""
    start = max(file.data.rfind(b"\n"), file.data.rfind(b"\r") if file.has_cr_line_endings else -1) + 1
    line = file.data[start:].replace(b"\0", b"").decode("latin-1")
    return (
        bool(line.strip()) and line.count('"') % 2 == 0 and len(next(file.read_records([line]))) < cell_count
    )


def _find_detached_offsets(file: _DelimitedFile, head: Sequence[Row]) -> set[int]:
    """Return the negative indices of the trailing rows that follow a blank line, or alone have no delimiter."""
    tail, delimiter = file.data[-_TAIL_BYTES:].replace(b"\0", b""), file.delimiter.encode()
    offsets: set[int] = set()
    delimiter_counts: list[int] = []
    for line in reversed(tail.splitlines()[1:]):
        if line.count(b'"') % 2:
            delimiter_counts.append(1)
            break  # Above a multi-line cell, lines are not rows.
        if line.strip(b" "):
            delimiter_counts.append(line.count(delimiter))
        else:
            offsets.add(-len(delimiter_counts))
    prose_count = next((i for i, count in enumerate(delimiter_counts) if count), 0)
    widths = [len(row) for row in head if row]
    is_rectangular = len(set(widths[: len(widths) - prose_count])) == 1
    # A short row can be data if the file is truncated, or if its writer omits trailing empty cells.
    if prose_count and tail.endswith((b"\n", b"\r")) and is_rectangular:
        offsets.add(-prose_count)
    return offsets


def _find_prose_rows(file: _DelimitedFile, row_count: int) -> set[int]:
    """Return the indices of the leading rows that have a space after each delimiter, unlike the next row."""
    records = csv.reader(file.open_text(), delimiter=file.delimiter, quoting=file.quoting)
    is_spaced = {
        index: all(cell.startswith(" ") for cell in row[1:])
        for index, row in enumerate(islice(records, row_count))
        if len(row) > 1
    }
    return {
        index for index, following in pairwise(is_spaced) if is_spaced[index] and not is_spaced[following]
    }


def _check_widths(head: Sequence[Row], layout: Layout, delimiter: str) -> None:
    """Raise if a row is wider than the header, which indicates an unquoted delimiter in a value."""
    width = max(map(len, head[layout.header_start : layout.body_start]), default=len(layout.names))
    for row_number, row in enumerate(head[layout.body_start :], layout.body_start + 1):
        if any(map(normalize_text, row[width:])):
            raise ValueError(
                f"Row {row_number} has {len(row)} cells but the header has {width}. "
                f"Put values that contain {delimiter!r} in quotes, or name every column."
            )


def _read_body(file: _DelimitedFile, head: Sequence[Row], layout: Layout, options: ReadOptions) -> ReadResult:
    """Read the body. For speed, pandas parses the columns that are plain numbers in `head`."""
    head = head[layout.body_start :]
    columns = chain(zip_longest(*head, fillvalue=""), repeat(()))
    samples = {
        name: [text for text in map(normalize_text, cells) if not is_missing(text)]
        for name, cells in zip(layout.names, columns, strict=False)
    }
    numbers = (parse_numbers(set(sample)) for name, sample in samples.items() if name not in options.text)
    decimal_mark = options.decimal or infer_decimal_mark(numbers, None)
    if decimal_mark == file.delimiter and not options.decimal:
        decimal_mark = None
    fraction = rf"(?:{re.escape(decimal_mark)}[0-9]+)?(?:[eE][-+][0-9]+)?" if decimal_mark else ""
    plain_number = re.compile(r"-?(?:0|[1-9][0-9]{0,14})" + fraction)

    def parse_body(numeric_columns: set[str]) -> pd.DataFrame:
        dtypes = {
            name: "object" if name in options.text else _choose_text_dtype(sample)
            for name, sample in samples.items()
            if name not in numeric_columns
        }
        missing_values = dict.fromkeys(numeric_columns, get_numeric_missing_values(options))
        return file.parse_body(layout, decimal=decimal_mark or ".", dtype=dtypes, na_values=missing_values)

    def load_cells() -> OriginalCells:
        # Leading spaces belong to a cell, unless they precede its opening quote.
        padded_quote = re.search(rf'{re.escape(file.delimiter)} +"(?!")', file.open_text().read())
        cells = file.parse_body(
            layout, dtype=object, skipinitialspace=bool(padded_quote) and file.delimiter != " "
        )
        return OriginalCells(cells.fillna("").astype("str"))

    numeric_columns = {
        name
        for name, sample in samples.items()
        if sample and name not in options.text and all(map(plain_number.fullmatch, sample))
    }
    body = parse_body(numeric_columns)
    reparse_columns = {
        name for name in numeric_columns if _needs_reparse(body[name], samples[name], decimal_mark)
    }
    if reparse_columns:
        body = parse_body(numeric_columns - reparse_columns)
    _check_quotes(file, layout.body_start + len(body))
    result = convert_columns(
        body, layout, options, load_cells, file.delimiter, decimal_mark, _find_detached_offsets(file, head)
    )
    cell_count = min((len(row) for row in head[:-1] if any(row)), default=0)
    if (
        len(result.table)
        and result.table.iloc[-1:, -1].isna().all()
        and _is_last_row_incomplete(file, cell_count)
    ):
        options.notes.append("The last row is incomplete, so the file may be truncated.")
    return result


def _choose_text_dtype(sample: Sequence[str]) -> str:
    """Choose "category", the fastest dtype for repeated text, unless pandas would parse "01234" as a number."""
    unique_values = set(sample)
    has_text = any(not is_number(text) for text in unique_values)
    return "category" if has_text and 2 * len(unique_values) <= len(sample) else "object"


def _needs_reparse(column: pd.Series, sample: Sequence[str], decimal_mark: str | None) -> bool:
    """Return whether the values after `sample` show that `column` must be parsed again as text."""
    if column.dtype.kind not in "if":
        return True
    if decimal_mark is None and column.dtype.kind == "f" and (column % 1 > 0).any():
        return True  # The point in 1.234 may be a thousands separator.
    if not all(map(str.isdigit, sample)):
        return False
    min_length = min(map(len, sample))
    lost_leading_zero = min_length >= _MIN_CODE_LENGTH and column.min() < 10 ** (min_length - 1)
    return bool(lost_leading_zero or column.max() >= 1e15)
