"""`read_table`, which dispatches on the file extension and returns a typed DataFrame."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Self

import pandas as pd

from .options import ReadOptions
from .result import ReadResult
lazy from .delimited import read_delimited
lazy from .labeled import read_spss, read_stata
lazy from .parquet import read_parquet
lazy from .workbook import read_workbook

# The lambdas defer the imports: every reader except `read_delimited` needs the `files` extra.
_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ""), lambda: read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), lambda: read_workbook),
    **dict.fromkeys((".parquet", ".pq"), lambda: read_parquet),
    **dict.fromkeys((".sav", ".zsav"), lambda: read_spss),
    ".dta": lambda: read_stata,
}
SUFFIXES = tuple(suffix for suffix in _READERS if suffix)


class SourceHandle(str):
    """A file's name, with what is needed to read the file again.

    It is a string because pandas writes `attrs` as JSON. Copies share it, and a pickle holds only the name.
    """

    content: Path | bytes
    options: ReadOptions

    def read(self) -> ReadResult:
        """Read the file with the same options."""
        return _get_reader(Path(self).suffix.lower())(self.content, replace(self.options, notes=[]))

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def read_table(
    source: str | os.PathLike[str] | IO[bytes],
    *,
    name: str | None = None,
    sheet: str | int | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Sequence[str] | None = None,
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SPSS or Stata file.

    Title rows, empty rows, decimal commas, thousands separators, and common formats of missing values,
    booleans and dates are detected. If a file is ambiguous, the error names the parameter that resolves it.

    Parameters
    ----------
    source : path or binary file
        The extension determines the format.
    name : str, optional
        The file's name, for an open file that has none. Without it, such a file is delimited text.
    sheet : str or int, optional
        The sheet of a workbook, by name or by zero-based index.
    skip_rows : int, optional
        The number of rows above the header.
    header_rows : int, optional
        The number of rows that contain column names; 0 if there are none.
    delimiter : str, optional
        The character between cells.
    encoding : str, optional
        The text encoding. Required unless it is UTF-8, UTF-16 or Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy"}, optional
        How to read a date such as 01/02/2024.
    missing : list of str, optional
        Missing-value markers, which replace the default ones. Empty cells, and the codes that an SPSS
        or Stata file declares as missing, are always missing.
    text : list of str, default=()
        Columns to keep as text, without type inference.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        Repeated text is categorical. ``attrs["notes"]`` lists skipped rows and warnings about the data.

    Examples
    --------
    >>> import io
    >>> file = io.BytesIO(b"Sales\\n\\ncountry;postcode;price\\nNA;01234;1.250,5\\nDE;80331;7\\n")
    >>> read_table(file)
      country postcode   price
    0      NA    01234  1250.5
    1      DE    80331     7.0
    """
    options = ReadOptions(
        sheet=sheet,
        skip_rows=skip_rows,
        header_rows=header_rows,
        delimiter=delimiter,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        missing=None if missing is None else _to_strings(missing),
        text=_to_strings(text),
    )
    content: Path | bytes
    if isinstance(source, str | os.PathLike):
        content = Path(source).expanduser()
        name = name or content.name
        if content.is_fifo():  # A pipe can be read only once.
            content = content.read_bytes()
    elif hasattr(source, "read") and isinstance(content := source.read(), bytes):
        name = name or str(getattr(source, "name", ""))
    else:
        raise TypeError(
            f"source must be a path or a file opened in binary mode, not {type(source).__name__}."
        )
    read = _get_reader(Path(name).suffix.lower())
    if content == b"" or (isinstance(content, Path) and content.is_file() and not content.stat().st_size):
        raise ValueError("The file is empty.")
    table = read(content, options).table
    if table.empty:
        raise ValueError("The file has no rows of data.")
    table.attrs["notes"] = options.notes
    table.attrs["source"] = handle = SourceHandle(Path(name).name)
    handle.content, handle.options = content.absolute() if isinstance(content, Path) else content, options
    return table


def _to_strings(values: Sequence[object]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(map(str, values))


def _get_reader(suffix: str) -> Callable[[Path | bytes, ReadOptions], ReadResult]:
    if suffix not in _READERS:
        raise ValueError(
            f"{suffix} files are not supported. Save the table as CSV, Excel, Parquet, SPSS or Stata."
        )
    try:
        return _READERS[suffix]()
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Reading {suffix} files needs {error.name}. "
            'In your clone of clamix-widgets, run: pip install ".[files]"'
        ) from error
