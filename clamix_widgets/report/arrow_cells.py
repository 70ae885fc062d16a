"""Conversion of exported cells to Arrow arrays: typed for Parquet, and as escaped text for CSV."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

type Array = pa.Array | pa.ChunkedArray

# The prefixes that a spreadsheet parses as a formula, unless the whole cell is a number or a dash.
_FORMULA = r"^([\s\v\p{Z}]*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^([+-]?[$€£]?[.,]?\d[\d.,]*([eE][+-]?\d+)? ?[%$€£]?|-)$"
# A decimal that a float holds exactly enough to be printed again, given its number of decimals.
_PLAIN_NUMBER = r"^(0|-?[1-9]\d{0,14}|-?(0|[1-9]\d*)\.\d+)$"
_MAX_PLAIN_NUMBER_LENGTH = 16


def replace_surrogates(text: str) -> str:
    """Replace the unpaired surrogates in `text`, which UTF-8 cannot encode."""
    return text.encode("utf-8", "replace").decode()


def to_text(cells: pd.Series) -> Array:
    """Convert each of `cells` to its text, or to null if it is missing."""
    pairs = zip(cells.tolist(), cells.isna().tolist(), strict=True)
    return pa.array(
        [None if is_missing else replace_surrogates(str(cell)) for cell, is_missing in pairs], pa.string()
    )


def to_arrow(cells: pd.Series) -> Array:
    """Convert `cells` with their type, or to text if they have no common Arrow type."""
    # Arrow would coerce some mixtures: datetimes to dates, time zones to the first, and large integers to floats.
    if cells.dtype != object or _has_uniform_type(cells):
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return pa.array(cells, from_pandas=not isinstance(cells.dtype, pd.ArrowDtype))
    return to_text(cells)


def _has_uniform_type(cells: pd.Series) -> bool:
    if pd.api.types.infer_dtype(cells) == "string":
        return True
    types = {(type(cell), getattr(cell, "tzinfo", None)) for cell in cells.dropna().tolist()}
    return len(types) <= 1 or types == {(int, None), (float, None)}


def parse_plain_numbers(cells: pd.Series) -> Array:
    """Parse the text `cells` that are plain decimals; others are null.

    All are null if parsing would equate two different cells, such as the versions 1.1 and 1.10.
    """
    text = to_arrow(cells).cast(pa.string())
    is_short = pc.less_equal(pc.utf8_length(text), _MAX_PLAIN_NUMBER_LENGTH)
    text = pc.if_else(pc.and_(pc.match_substring_regex(text, _PLAIN_NUMBER), is_short), text, None)
    numbers = text.cast(pa.float64() if pc.any(pc.match_substring(text, ".")).as_py() else pa.int64())
    is_lossless = pc.count_distinct(numbers) == pc.count_distinct(text)
    return numbers if is_lossless else pa.nulls(len(text), pa.float64())


def to_csv_array(cells: pd.Series) -> tuple[Array, int]:
    """Convert `cells` to a type that Arrow's CSV writer prints readably, and count the escaped formulas."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        return escape_formulas(to_text(cells))
    array = to_arrow(cells)
    if pa.types.is_dictionary(array.type):
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        if _is_text(array.dictionary.type) and not escape_formulas(array.dictionary)[1]:
            return pa.DictionaryArray.from_arrays(array.indices, array.dictionary.cast(pa.large_string())), 0
        array = (
            array.dictionary.cast(pa.large_string()).take(array.indices)
            if _is_text(array.dictionary.type)
            else array.dictionary_decode()
        )
    if _is_text(array.type):
        return escape_formulas(array)
    if pa.types.is_timestamp(array.type) or pa.types.is_time(array.type):
        return _drop_zero_fractions(array), 0
    is_number = (
        pa.types.is_integer(array.type)
        or pa.types.is_decimal(array.type)
        or array.type in (pa.float32(), pa.float64())
    )
    if is_number or pa.types.is_boolean(array.type) or pa.types.is_date32(array.type):
        return array, 0
    return escape_formulas(to_text(cells))


def escape_formulas(text: Array) -> tuple[Array, int]:
    """Prefix an apostrophe to each cell of `text` that a spreadsheet would run, and count those cells."""
    text = text.cast(pa.large_string())
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(is_formula).as_py():
        return text, 0
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text), pc.sum(is_formula).as_py()


def _is_text(data_type: pa.DataType) -> bool:
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def _drop_zero_fractions(times: Array) -> Array:
    """Cast `times` to dates or to whole seconds, if that changes no value."""
    if pa.types.is_time(times.type):
        candidates = [pa.time32("s")]
    else:
        candidates = [pa.date32()] * (times.type.tz is None) + [pa.timestamp("s", times.type.tz)]
    coarse = (times.cast(candidate, safe=False) for candidate in candidates)
    return next((each for each in coarse if each.cast(times.type, safe=False).equals(times)), times)
