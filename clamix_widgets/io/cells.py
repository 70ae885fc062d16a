"""Type inference for text columns: numbers, booleans, dates, times or text. Each distinct value is parsed once."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from .dates import is_date, parse_dates, parse_times
from .numbers import ParsedNumbers, infer_decimal_mark, is_number, parse_numbers
from .options import AmbiguousFileError, ReadOptions

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV")
_NULLS = ("N/A", "n/a", "N/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N")
_ALWAYS_MISSING = frozenset(("", "?", ".", *_NULLS, *_SPREADSHEET_ERRORS))
# These can be categories in a text column, but are missing in a numeric, date or boolean column.
_MISSING_UNLESS_TEXT = (
    "na",
    "n/a",
    "n.a.",
    "nan",
    "none",
    "null",
    "missing",
    "-",
    "--",
    "–",
    "—",
    "..",
    "...",
)
_MISSING = _ALWAYS_MISSING | {
    case(text) for text in _MISSING_UNLESS_TEXT for case in (str.lower, str.upper, str.title)
}
_BOOLEAN_WORDS = (
    ({"yes", "y", "true"}, {"no", "n", "false"}),
    ({"t", "true"}, {"f", "false"}),
    ({"ja", "wahr"}, {"nein", "nee", "nej", "falsch"}),
    ({"oui", "vrai"}, {"non", "faux"}),
    ({"sí", "si", "sì", "sim"}, {"no", "não"}),
)
_REGION_COLUMN_NAME = re.compile(r"country|region|continent|market|\biso", re.IGNORECASE)
_BIRTH_COLUMN_NAME = re.compile(
    r"birth|born|(?<![a-z])dob(?![a-z])|geburt|naissance|nacimiento", re.IGNORECASE
)
# A two-digit year is at most this far in the future, as in Java's SimpleDateFormat.
_MAX_YEARS_AHEAD = 20
_UPPERCASE_CODE = re.compile(r"[A-Z]{2,5}")
_UNICODE_SPACE = re.compile("[\u00a0\u202f\u2009]")
_ZERO_WIDTH = re.compile("[\u200b\ufeff]")
_TO_ASCII_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
# Above this many distinct values, a categorical dtype has no benefit.
_MAX_CATEGORIES = 1000


def normalize_text(cell: str) -> str:
    """Normalize `cell` to NFC, replace Unicode spaces, and remove zero-width characters and padding."""
    if not cell.isascii():
        cell = _ZERO_WIDTH.sub("", _UNICODE_SPACE.sub(" ", unicodedata.normalize("NFC", cell)))
    return cell.strip().rstrip("\0")


def is_missing(text: str) -> bool:
    """Return whether `text` is one of the default missing-value markers."""
    return text in _MISSING


def is_number_or_date(text: str) -> bool:
    """Return whether `text` is a number or a date, and therefore unlikely to be a column name."""
    return is_number(text) or is_date(text)


def get_numeric_missing_values(options: ReadOptions) -> list[str]:
    """Return the texts that mark a missing value in every numeric column."""
    return [*_ALWAYS_MISSING, "NA"] if options.missing is None else ["", *options.missing]


def mask_missing_values(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Make the values of a typed column that `options.missing` lists missing."""
    if not options.missing:
        return column
    numbers = pd.to_numeric(pd.Series(options.missing), errors="coerce").dropna().tolist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        return column.cat.remove_categories(categories[categories.isin([*options.missing, *numbers])])
    if column.dtype.kind in "iuf":
        return column.mask(column.isin(numbers))
    return (
        column.mask(column.isin(options.missing)) if pd.api.types.infer_dtype(column) == "string" else column
    )


@dataclass
class _ParsedColumn:
    name: str
    codes: np.ndarray  # indices into `texts`; -1 for an empty cell
    texts: list[str]
    is_present: np.ndarray  # mask of the texts that are not missing-value markers
    present_texts: list[str]
    numbers: ParsedNumbers | None
    dates: dict[str, pd.DatetimeIndex]

    def expand_to_rows(self, values: pd.Index | pd.api.extensions.ExtensionArray) -> pd.Series:
        """Map `values`, one per item of `present_texts`, to one value per row."""
        positions = np.append(np.where(self.is_present, np.cumsum(self.is_present) - 1, -1), -1)
        return pd.Series(
            pd.array(values, dtype=values.dtype).take(positions, allow_fill=True).take(self.codes)
        )


def infer_column_types(
    table: pd.DataFrame, options: ReadOptions, delimiter: str | None, decimal_mark: str | None
) -> pd.DataFrame:
    """Convert each text column of `table` to its inferred type. `decimal_mark` is None if unknown."""
    text_columns = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    columns = [_parse_column(name, table[name], options) for name in text_columns]
    decimal_mark = (
        options.decimal
        or decimal_mark
        or infer_decimal_mark((column.numbers for column in columns), delimiter)
    )
    unambiguous_orders = {next(iter(column.dates)) for column in columns if len(column.dates) == 1}
    date_order = options.date_order or (unambiguous_orders.pop() if len(unambiguous_orders) == 1 else None)
    converted = {
        column.name: _convert_column(column, options, delimiter, decimal_mark, date_order)
        for column in columns
    }
    return pd.DataFrame({name: converted.get(name, column) for name, column in table.items()}, copy=False)


def _parse_column(name: str, cells: pd.Series, options: ReadOptions) -> _ParsedColumn:
    is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    codes, unique_values = (
        (cells.array.codes, cells.array.categories) if is_categorical else pd.factorize(cells.to_numpy())
    )
    # pandas parses the categories of a true/false column.
    texts = list(map(normalize_text, map(str, unique_values.tolist())))
    if options.missing is not None:
        missing_texts = {"", *options.missing}
    else:
        missing_texts = set(_MISSING.intersection(texts))
        if _is_none_a_category(texts, missing_texts):
            missing_texts = {text for text in missing_texts if text.lower() != "none"}
    is_present = ~np.fromiter(map(missing_texts.__contains__, texts), bool, len(texts))
    present_texts = list(compress(texts, is_present.tolist()))
    numbers = None if name in options.text else parse_numbers(present_texts)
    dates = {}
    if not numbers and name not in options.text:
        years_ahead = 0 if _BIRTH_COLUMN_NAME.search(name) else _MAX_YEARS_AHEAD
        dates = parse_dates(present_texts, pd.Timestamp.now() + pd.DateOffset(years=years_ahead))
    return _ParsedColumn(name, codes, texts, is_present, present_texts, numbers, dates)


def _is_none_a_category(texts: Iterable[str], missing_texts: set[str]) -> bool:
    """Return whether "None" is a category: zero in a column of 1, 2, 3, or a third option with yes and no."""
    if not any(text.lower() == "none" for text in missing_texts):
        return False
    others = {text.lower() for text in texts if text not in missing_texts}
    counts_from_one = "1" in others and "0" not in others and all(map(str.isdigit, others))
    return counts_from_one or others <= {"yes", "no", "y", "n"}


def _convert_column(
    column: _ParsedColumn,
    options: ReadOptions,
    delimiter: str | None,
    decimal_mark: str | None,
    date_order: str | None,
) -> pd.Series:
    if (numbers := column.numbers) is not None:
        # Semicolons separate the cells in locales that have a decimal comma.
        is_decimal_comma = decimal_mark == "," or (decimal_mark is None and delimiter == ";")
        if not is_decimal_comma and numbers.may_be_code_lists:
            options.notes.append(
                f"Column {column.name!r} is text: {numbers.example} is read as a list of codes (option: decimal)."
            )
        elif decimal_mark is None or decimal_mark in numbers.decimal_marks:
            if (
                decimal_mark is None
                and numbers.decimal_marks == (",",)
                and (delimiter == "," or numbers.may_be_code_lists)
            ):
                options.notes.append(
                    f"In column {column.name!r}, {numbers.example} is read as a decimal number (option: text)."
                )
            return _convert_to_numbers(column, numbers, options, decimal_mark)
        else:
            options.notes.append(
                f"Column {column.name!r} is text: {numbers.example} has the wrong decimal mark."
            )
    if column.dates:
        return _convert_to_dates(column, date_order)
    if column.name not in options.text and (times := parse_times(column.present_texts)) is not None:
        return column.expand_to_rows(times)
    booleans = None if column.name in options.text else _parse_booleans(column.present_texts)
    return (
        _convert_to_text(column, options)
        if booleans is None
        else column.expand_to_rows(pd.array(booleans, dtype="boolean"))
    )


def _convert_to_numbers(
    column: _ParsedColumn, numbers: ParsedNumbers, options: ReadOptions, decimal_mark: str | None
) -> pd.Series:
    if decimal_mark is None and len(numbers.decimal_marks) == 2 and numbers.example is not None:
        raise AmbiguousFileError(
            f"Column {column.name!r} contains {numbers.example}, which may have decimals or thousands.",
            "decimal",
            {".": "one and a half is 1.5", ",": "one and a half is 1,5"},
        )
    if numbers.unit:
        options.notes.append(f"Column {column.name!r} is in {numbers.unit}.")
    return column.expand_to_rows(pd.Index(numbers.to_array(decimal_mark or numbers.decimal_marks[0])))


def _convert_to_dates(column: _ParsedColumn, date_order: str | None) -> pd.Series:
    first, *others = column.dates.values()
    if date_order is None and others and not first.equals(others[0]):
        example = column.present_texts[np.argmax(first != others[0])]
        raise AmbiguousFileError(
            f"Column {column.name!r} contains {example}, where the day or the month may be first.",
            "date_order",
            {"dmy": "day first", "mdy": "month first"},
        )
    return column.expand_to_rows(column.dates.get(date_order or "", first))


def _parse_booleans(texts: list[str]) -> list[bool] | None:
    if len(texts) > _MAX_CATEGORIES:
        return None
    words = [text.lower() for text in texts]
    unique_words = set(words)
    # As a column's only value, "N" may mean north and "F" female.
    if (
        len(unique_words) < 2
        and not unique_words & {"yes", "true", "false"}
        and texts != ["No"]
        and texts != ["no"]
    ):
        return None
    return next(
        ([word in yes for word in words] for yes, no in _BOOLEAN_WORDS if unique_words <= yes | no), None
    )


def _convert_to_text(column: _ParsedColumn, options: ReadOptions) -> pd.Series:
    missing_texts = set(_ALWAYS_MISSING) if options.missing is None else {"", *options.missing}
    if options.missing is None and "NA" in column.texts and not _has_region_codes(column):
        missing_texts.add("NA")
        options.notes.append(f"In column {column.name!r}, NA is read as missing (option: missing).")
    values = pd.Index([None if text in missing_texts else text for text in column.texts])
    if column.name not in options.text:
        options.notes.extend(_collect_warnings(column))
    if not values.notna().any():
        return pd.Series(np.full(len(column.codes), np.nan))
    if len(values) <= _MAX_CATEGORIES:
        category_codes, categories = values.factorize(sort=True)
        codes = np.append(category_codes, -1).astype(np.int16)[column.codes]
        if 2 * len(categories) <= np.count_nonzero(codes >= 0):
            return pd.Series(pd.Categorical.from_codes(codes, categories, validate=False))
    return pd.Series(values.array.take(column.codes, allow_fill=True))


def _has_region_codes(column: _ParsedColumn) -> bool:
    """Return whether "NA" in `column` is likely to be the code of Namibia or North America."""
    code_count = sum(1 for text in column.present_texts if _UPPERCASE_CODE.fullmatch(text))
    return bool(_REGION_COLUMN_NAME.search(column.name)) or 2 * code_count >= max(
        len(column.present_texts), 1
    )


def _collect_warnings(column: _ParsedColumn) -> Iterable[str]:
    """Yield a warning for each probable data-entry error in a text column. No value is corrected."""
    sample = column.present_texts[:: 1 + len(column.present_texts) // _MAX_CATEGORIES]
    if column.numbers is None and 3 * sum(map(is_number_or_date, sample)) > 2 * len(sample):
        invalid_text = next((text for text in column.present_texts if not is_number_or_date(text)), None)
        if invalid_text is not None:
            yield f"Column {column.name!r} is text, because it contains {invalid_text!r} (option: missing)."
    text_by_key: dict[str, str] = {}
    for text in sample:
        key = unicodedata.normalize("NFKC", text).translate(_TO_ASCII_PUNCTUATION).casefold().rstrip(".")
        first = text_by_key.setdefault(key, text)
        if first != text:
            yield f"Column {column.name!r} contains both {first!r} and {text!r}, which stay separate categories."
            return
