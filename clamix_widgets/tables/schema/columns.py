"""Inference of one column's variable, or of the reason to exclude the column."""

import numbers
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ...core.sampling import sample_row_indices
from ...core.threads import split_into_blocks
from ..distinct import find_used_codes, natural_sort_key
from ..limits import MAX_BINS, MAX_EXACT_INTEGER, MAX_VALUES
from .axes import DateAxis, DurationAxis, NumberAxis, TimeAxis, infer_axis
from .binning import (
    build_explicit_intervals,
    compute_quantile_intervals,
    compute_robust_range,
    format_interval,
    to_decimal_float,
)
from .factors import (
    decode_arrow_dictionary,
    factorize,
    format_values,
    mask_values,
    normalize_value,
)
from .identifiers import has_code_name, has_serial_name, has_timestamp_name, is_personal_column
from .levels import build_categorical_variable
from .scales import uses_scale
from .survey_text import is_off_scale
from .variables import Variable, convert_to_numbers, recode

type Bins = int | Sequence[Any]
type EncodedColumn = tuple[Variable, np.ndarray]

MAX_DISCRETE_VALUES = 11
MAX_EXACT_ROWS = 200_000
SAMPLE_ROWS = 32_768
CONTAINER_REASON = "its cells are lists or other containers"
SERIAL_NUMBER_REASON = "an identifier: every row has its own whole number"
_FREE_TEXT_REASON = "an identifier or free text: nearly every value is different"
_MIN_IDENTIFIER_RATIO = 0.9
# Edges are doubles, so a range must span many representable values.
_MIN_RANGE_ULPS = 10_000
_NUMBER = re.compile(r"\s*-?(0|[1-9]\d{0,14})(\.\d+)?\s*")
_AXIS_BY_COLUMN_TYPE = {
    "numeric": NumberAxis(),
    "date": DateAxis(),
    "duration": DurationAxis(),
    "time": TimeAxis(),
}
_AXIS_BY_OBJECT_TYPE = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], NumberAxis()),
    **dict.fromkeys(["date", "datetime", "datetime64"], DateAxis()),
    **dict.fromkeys(["timedelta", "timedelta64"], DurationAxis()),
    "time": TimeAxis(),
}
COLUMN_TYPES = ("nominal", "ordered", "binary", *_AXIS_BY_COLUMN_TYPE, "multiselect", "text")


class ColumnExcludedError(Exception):
    """The column cannot be a variable. The message is the reason."""


def encode_column(
    name: Hashable,
    column: pd.Series,
    bins: Bins,
    *,
    forced: bool = False,
    cut: bool = False,
    keep_empty: bool = False,
    column_type: str | None = None,
    missing_values: tuple = (),
    levels: Sequence[Any] = (),
    shared_levels: Sequence[Any] = (),
) -> EncodedColumn:
    """Infer the variable of `column`, and return it with the codes.

    `forced` keeps constant columns and identifiers. `cut` bins even a column with few distinct numbers.
    `keep_empty` keeps intervals without rows, for a column that is a sample. `levels` is the column's
    level order, and `shared_levels` is one that applies only if the column is text and uses it.
    """
    column, axis = _prepare_column(name, column, column_type, missing_values)
    if (
        axis is None
        and column_type is None
        and not levels
        and (off_scale := _find_off_scale_among_numbers(name, column))
    ):
        missing_values += off_scale
        column, axis = _prepare_column(name, column, "numeric", missing_values)
    if axis == NumberAxis() and column_type is None and not (cut or levels) and _holds_codes(name, column):
        if not forced and column.dropna().is_unique:
            raise ColumnExcludedError(SERIAL_NUMBER_REASON)
        axis, column_type = None, "nominal"
    missing_keys = set(map(normalize_value, missing_values))
    levels, shared_levels = (
        [level for level in order if normalize_value(level) not in missing_keys]
        for order in (levels, () if axis or column_type == "nominal" else shared_levels)
    )
    if axis is not None and not levels and column_type not in ("nominal", "ordered", "binary"):
        variable, codes = _encode_numbers(name, column, axis, bins, forced, cut)
        if not (keep_empty or np.iterable(bins)):
            variable, codes = _drop_empty_intervals(variable, codes)
    elif cut:
        raise ValueError(
            f"bins names {name!r}, which holds no numbers, dates or durations, or is declared as categories. "
            "Remove it from bins."
        )
    else:
        variable, codes = _encode_categories(name, column, forced, column_type, levels, shared_levels)
        if (
            axis is not None
            and variable.kind == "ordered"
            and pd.Index(variable.values).is_monotonic_increasing
        ):
            variable = _build_discrete_variable(name, variable.values, codes, axis)
    return replace(variable, missing_values=missing_values) if missing_values else variable, codes


def is_dense_sequence(low: float, high: float, count: int) -> bool:
    """Return whether `count` distinct integers nearly fill the range from `low` to `high`."""
    return count > MAX_DISCRETE_VALUES and count >= _MIN_IDENTIFIER_RATIO * (high - low + 1)


def _prepare_column(
    name: Hashable, column: pd.Series, column_type: str | None, missing_values: tuple
) -> tuple[pd.Series, NumberAxis | None]:
    """Mask `missing_values`, and convert numbers, dates and durations to a native dtype with an axis."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    column = decode_arrow_dictionary(column)
    if column.dtype == np.float16:
        column = column.astype(np.float32)
    if column.dtype.kind == "c":
        raise ColumnExcludedError("complex numbers")
    unmasked, column = column, mask_values(column, missing_values)
    axis = infer_axis(column)
    if axis is None and column.dtype.kind == "O":
        if not isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
            column, axis = _convert_objects(column)
            column = mask_values(column, missing_values if axis else ())
        # One "Don't know" makes a file reader return a numeric column as text.
        if axis is None and column is not unmasked and column_type is None and _is_numeric_text(column):
            column_type = "numeric"
    declared_axis = _AXIS_BY_COLUMN_TYPE.get(column_type or "")
    if declared_axis is None or (axis is not None and axis.name == declared_axis.name):
        return column, axis
    converted = pd.Series(convert_to_numbers(name, column, declared_axis, missing_values))
    if column_type == "time":
        converted = converted.map(declared_axis.from_number, na_action="ignore")
    elif column_type != "numeric":
        converted = converted.astype("datetime64[us]" if column_type == "date" else "timedelta64[us]")
    return converted, declared_axis


def _convert_objects(column: pd.Series) -> tuple[pd.Series, NumberAxis | None]:
    """Convert objects that are all numbers, all dates or all durations to the matching dtype."""
    if any(isinstance(cell, str) for cell in column.iloc[:100]):
        return column, None
    present = column.dropna().astype(object)
    axis = _AXIS_BY_OBJECT_TYPE.get(pd.api.types.infer_dtype(present))
    if isinstance(axis, DateAxis):
        axis = DateAxis(getattr(present.iloc[0], "tzinfo", None))
        return axis.convert_objects(column), axis
    if isinstance(axis, DurationAxis):
        return pd.to_timedelta(column), axis
    if axis != NumberAxis():
        return column, axis
    # A float64 would merge integers with more than 53 bits.
    if pd.api.types.infer_dtype(present) == "integer" and present.abs().max() > MAX_EXACT_INTEGER:
        return column, axis
    return pd.to_numeric(column.astype(object).where(column.notna(), np.nan)), axis


def _iter_first_cells(column: pd.Series) -> Iterator[Any]:
    """Yield the non-null cells of the first rows, for tests that most columns fail at the first cell."""
    cells = islice(column.values, 100)
    return (
        cell for cell in cells if isinstance(cell, str) or not pd.api.types.is_scalar(cell) or pd.notna(cell)
    )


def _holds_codes(name: Hashable, column: pd.Series) -> bool:
    """Return whether a numeric column holds integer codes: it is named so, or they are too long for amounts."""
    if column.dtype.kind != "f" and next(_iter_first_cells(column), 0) > MAX_EXACT_INTEGER:
        return not has_timestamp_name(name)
    if not has_code_name(name):
        return False
    values = column.dropna()
    if has_serial_name(name) and values.is_unique:
        return False
    return bool((values == np.round(values)).all() and values.min() >= -1 and values.max() > 1)


def _find_off_scale_among_numbers(name: Hashable, column: pd.Series) -> tuple[str, ...]:
    """Return the off-scale answers of a column that otherwise holds too many numbers to be a scale, or else ()."""
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind != "O":
        return ()
    if not all(is_off_scale(cell) or _NUMBER.fullmatch(str(cell)) for cell in _iter_first_cells(column)):
        return ()
    if has_code_name(name):
        return ()
    texts = column.dropna().astype(str).drop_duplicates()
    others = texts[~texts.str.fullmatch(_NUMBER.pattern)].tolist()
    return (
        tuple(others)
        if len(texts) - len(others) > MAX_DISCRETE_VALUES and all(map(is_off_scale, others))
        else ()
    )


def _is_numeric_text(column: pd.Series) -> bool:
    """Return whether every cell is a number without leading zeros, which would indicate a code."""
    return not isinstance(column.dtype, pd.CategoricalDtype) and bool(
        column.dropna().astype(str).str.fullmatch(_NUMBER.pattern).all()
    )


def _encode_categories(
    name: Hashable,
    column: pd.Series,
    forced: bool,
    column_type: str | None,
    levels: Sequence[Any],
    shared_levels: Sequence[Any],
) -> EncodedColumn:
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    is_ordered = is_categorical and column.dtype.ordered
    try:
        # If a sample this large is nearly all distinct, the column exceeds MAX_VALUES.
        if len(column) > MAX_EXACT_ROWS and not (forced or is_categorical) and _is_nearly_distinct(column):
            raise ColumnExcludedError(_FREE_TEXT_REASON)
        codes, values = factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise ColumnExcludedError(CONTAINER_REASON) from error
    used = np.flatnonzero(find_used_codes(codes, len(values))).tolist()
    if len(used) > MAX_VALUES:
        raise ColumnExcludedError(f"{len(used):,} different values, past the limit of {MAX_VALUES:,}")
    if shared_levels and not levels and uses_scale([values[code] for code in used], shared_levels):
        levels = shared_levels
    if not forced:
        _check_not_constant(len(used), codes)
        if len(used) > 2 and not (is_ordered or levels):
            _check_not_identifier([values[code] for code in used], int(np.count_nonzero(codes >= 0)))
    if is_ordered and len(values) <= MAX_VALUES and not levels:
        used = list(range(len(values)))
    elif not is_categorical:
        used.sort(key=lambda code: natural_sort_key(values[code]))

    dtype_order = "ordered" if is_ordered else "unordered" * is_categorical
    present = [values[code] for code in used]
    variable, level_codes = build_categorical_variable(name, present, dtype_order, column_type, levels)
    if variable.kind == "nominal" and is_personal_column(name, present, int(np.count_nonzero(codes >= 0))):
        variable = replace(variable, is_personal=True)
    mapping = dict(zip(used, level_codes, strict=True))
    return variable, _renumber_codes(codes, mapping, len(values), variable.missing_code)


def _is_nearly_distinct(column: pd.Series) -> bool:
    if column.iloc[:256].nunique() < 64:
        return False
    sample = column.take(sample_row_indices(len(column), SAMPLE_ROWS))
    return sample.nunique() >= _MIN_IDENTIFIER_RATIO * SAMPLE_ROWS


def _check_not_constant(n_values: int, codes: np.ndarray) -> None:
    if n_values == 0:
        raise ColumnExcludedError("empty: every value is missing")
    if n_values == 1 and codes.min() >= 0:
        raise ColumnExcludedError("constant: every row has the same value")


def _check_not_identifier(values: list[Any], n_present: int) -> None:
    if len(values) >= _MIN_IDENTIFIER_RATIO * n_present:
        raise ColumnExcludedError(_FREE_TEXT_REASON)
    if len(values) > MAX_DISCRETE_VALUES and (
        MAX_DISCRETE_VALUES < sum(isinstance(value, numbers.Real) for value in values) < len(values)
    ):
        raise ColumnExcludedError("an identifier, or numbers with text among them")


def _renumber_codes(
    codes: np.ndarray, mapping: dict[int, int], n_codes: int, missing_code: int
) -> np.ndarray:
    """Translate `codes` by `mapping`. The code -1 and unmapped codes become `missing_code`."""
    lookup = [mapping.get(code, missing_code) for code in range(n_codes + 1)]
    if lookup == list(range(n_codes + 1)) and codes.dtype.itemsize == 1:
        if codes.dtype.kind == "u":
            return codes
        return np.minimum(codes.view(np.uint8), np.full(len(codes), n_codes, np.uint8))
    return recode(codes, lookup)


def _select_codes(codes: np.ndarray, selected: list[int], n_codes: int) -> np.ndarray:
    """Replace each code by its index in `selected`."""
    return _renumber_codes(
        codes, {code: index for index, code in enumerate(selected)}, n_codes, len(selected)
    )


def _encode_numbers(
    name: Hashable, column: pd.Series, axis: NumberAxis, bins: Bins, forced: bool, cut: bool
) -> EncodedColumn:
    coordinates = axis.to_numbers(column)
    n_bins = int(bins) if isinstance(bins, int | np.integer) else None
    if n_bins is not None and len(np.unique(coordinates[:64])) <= MAX_DISCRETE_VALUES + 1:
        codes, values = factorize(column)
        used = np.flatnonzero(find_used_codes(codes, len(values))).tolist()
        if len(used) <= (min(MAX_DISCRETE_VALUES, n_bins) if cut else MAX_DISCRETE_VALUES):
            if not forced:
                _check_not_constant(len(used), codes)
                if len(coordinates) == len(used):
                    _check_not_serial(name, coordinates, np.sort(coordinates), axis)
            used.sort(key=values.__getitem__)
            codes = _select_codes(codes, used, len(values))
            return _build_discrete_variable(name, tuple(values[code] for code in used), codes, axis), codes
    sorted_sample = _get_sorted_sample(coordinates, n_bins or 1)
    low, high = _compute_range(coordinates)
    if abs(low) > MAX_EXACT_INTEGER and high - low < _MIN_RANGE_ULPS * np.spacing(abs(low)):
        raise ColumnExcludedError("an identifier: long numbers that differ only in their last digits")
    if not forced:
        _check_not_serial(name, coordinates, sorted_sample, axis)
    if n_bins is not None:
        intervals = compute_quantile_intervals(sorted_sample, low, high, n_bins, axis)
    else:
        intervals = build_explicit_intervals(_validate_edges(name, bins, axis), low, high)
    labels = tuple(format_interval(interval, axis) for interval in intervals)
    variable = Variable(
        name, "interval", labels, (), tuple(intervals), axis, compute_robust_range(sorted_sample)
    )
    return variable, variable.encode_numbers(coordinates)


def _compute_range(coordinates: np.ndarray) -> tuple[float, float]:
    """Compute the minimum and maximum in blocks, so that the column is read from memory once."""
    blocks = [coordinates[rows] for rows in split_into_blocks(len(coordinates))]
    lows, highs = zip(*((np.fmin.reduce(block), np.fmax.reduce(block)) for block in blocks), strict=True)
    dtype = coordinates.dtype
    return to_decimal_float(np.fmin.reduce(lows), dtype), to_decimal_float(np.fmax.reduce(highs), dtype)


def _drop_empty_intervals(variable: Variable, codes: np.ndarray) -> EncodedColumn:
    # Only an interval next to a spike can be empty.
    if not any(interval.left == interval.right for interval in variable.intervals):
        return variable, codes
    used = np.flatnonzero(find_used_codes(codes, variable.missing_code + 1)[:-1])
    return variable.select_levels(used), _select_codes(codes, used.tolist(), variable.missing_code)


def _build_discrete_variable(name: Hashable, values: tuple, codes: np.ndarray, axis: NumberAxis) -> Variable:
    if not values:
        return Variable(name, "nominal", ())
    if axis.name == "number":
        coordinates, labels = np.array(values, float), format_values(values)
    else:
        coordinates = axis.to_numbers(pd.Series(values)).astype(float)
        labels = tuple(map(axis.format_exact, coordinates.tolist()))
    sample = codes if len(codes) <= MAX_EXACT_ROWS else codes[sample_row_indices(len(codes), SAMPLE_ROWS)]
    counts = np.maximum(np.bincount(sample, minlength=len(values))[: len(values)], 1)
    robust_range = compute_robust_range(np.repeat(coordinates, counts * np.isfinite(coordinates)))
    return Variable(name, "binary" if values == (0, 1) else "ordered", labels, values, (), axis, robust_range)


def _get_sorted_sample(coordinates: np.ndarray, n_bins: int) -> np.ndarray:
    """Sort the finite numbers of a sample, or of all rows if the sample has too few distinct ones."""
    if len(coordinates) > MAX_EXACT_ROWS:
        sample = _sort_finite(coordinates[sample_row_indices(len(coordinates), SAMPLE_ROWS)])
        if len(sample) >= 200 * n_bins and np.count_nonzero(sample[1:] != sample[:-1]) >= MAX_DISCRETE_VALUES:
            return sample
    return _sort_finite(coordinates)


def _sort_finite(coordinates: np.ndarray) -> np.ndarray:
    result = np.sort(coordinates)
    if result.dtype.kind != "f":
        return result
    return result[result.searchsorted(-np.inf, "right") : result.searchsorted(np.inf)]


def _check_not_serial(
    name: Hashable, coordinates: np.ndarray, sorted_sample: np.ndarray, axis: NumberAxis
) -> None:
    if axis.name != "number" or len(sorted_sample) < 3 or (sorted_sample[1:] == sorted_sample[:-1]).any():
        return
    if has_serial_name(name):
        is_serial = bool((sorted_sample == np.round(sorted_sample)).all())
    else:
        is_serial = coordinates.dtype.kind != "f" and is_dense_sequence(
            int(coordinates.min()), int(coordinates.max()), len(coordinates)
        )
    if is_serial and (len(coordinates) <= MAX_EXACT_ROWS or pd.Series(coordinates).dropna().is_unique):
        raise ColumnExcludedError(SERIAL_NUMBER_REASON)


def _validate_edges(name: Hashable, edges: Any, axis: NumberAxis) -> list[float]:
    message = (
        f"The edges of {name!r} must be 2 to {MAX_BINS + 1:,} increasing values of the column's own type; "
        f"got {edges!r:.200}."
    )
    try:
        cells = pd.Series(list(edges))
        if isinstance(axis, DateAxis) and cells.dtype.kind not in "iuf":
            cells = pd.to_datetime(cells)
        coordinates = convert_to_numbers(name, cells, axis).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(message) from error
    if not 2 <= len(coordinates) <= MAX_BINS + 1 or not (coordinates[1:] > coordinates[:-1]).all():
        raise ValueError(message)
    return coordinates.tolist()
