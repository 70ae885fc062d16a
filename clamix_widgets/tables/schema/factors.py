"""The distinct values of a column: factorization, comparison and labels."""

import numbers
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from .axes import NumberAxis, infer_axis, is_long_decimal, round_significant

_DECIMAL = re.compile(r"[+-]?[0-9]{1,15}(\.[0-9]*)?")
_MAX_BYTE_RANGE = 255


def factorize(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each cell's index in a list of Python scalars, or -1 if missing. A value may be unused."""
    column = decode_arrow_dictionary(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, to_python_scalars(column.dtype.categories)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu" and len(column):
        cells = column.to_numpy()
        if cells.dtype.kind == "b":
            return cells.astype(np.uint8), [False, True]
        low, high = int(cells.min()), int(cells.max())
        if high - low < _MAX_BYTE_RANGE:
            # Overflow is harmless, because the difference fits in a byte.
            return cells.astype(np.uint8) - np.uint8(low % 256), list(range(low, high + 1))
    is_arrow = isinstance(column.array, pd.arrays.ArrowExtensionArray)
    if is_arrow and column.dtype.type is str:
        return _factorize_arrow(column)
    codes, uniques = pd.factorize(column)
    values = to_python_scalars(uniques)
    # Arrow and masked floats can hold a NaN that is not a null.
    for code in np.flatnonzero([isinstance(value, float) and value != value for value in values]):
        codes[codes == code] = -1
    return codes, values


def decode_arrow_dictionary(column: pd.Series) -> pd.Series:
    """Convert an Arrow dictionary to a categorical with the same order. Return other columns unchanged."""
    if isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_dictionary(column.dtype.pyarrow_dtype):
        return column.array.__arrow_array__().to_pandas().set_axis(column.index)
    return column


def _factorize_arrow(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Factorize twice as fast as pandas, which fills the nulls and widens the codes to 64 bits."""
    chunks = column.array.__arrow_array__().dictionary_encode(null_encoding="encode").chunks
    if not chunks:
        return np.zeros(0, np.int8), []
    values = chunks[-1].dictionary.to_pylist()
    dtype = np.min_scalar_type(-len(values) - 1)
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks], dtype=dtype, casting="unsafe")
    if None in values:
        null_code = values.index(None)
        codes -= (codes == null_code) * dtype.type(null_code + 1)
    return codes, values


def to_python_scalars(values: pd.Index) -> list[Any]:
    """Convert `values` to Python scalars. A float32 becomes the double with the same decimal form."""
    if getattr(values.dtype, "numpy_dtype", values.dtype) == np.float32:
        return [float(str(value)) for value in values.to_numpy(dtype=np.float32)]
    return list(to_value_tuple(values.tolist()))


def to_value_tuple(values: Any) -> tuple[Any, ...]:
    """Convert None, a scalar or a list of scalars to a tuple of Python scalars."""
    if not pd.api.types.is_list_like(values):
        values = () if values is None else (values,)
    return tuple(
        value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value for value in values
    )


def normalize_value(value: Any) -> Any:
    """Return a key that is equal for 3, 3.0 and " 3", since one blank or text cell changes a column's dtype."""
    if isinstance(value, str):
        value = value.strip()
        if _DECIMAL.fullmatch(value):
            value = float(value)
    is_integer = isinstance(value, numbers.Real) and float(value).is_integer()
    return int(value) if is_integer else value


def mask_values(column: pd.Series, missing_values: Sequence[Any]) -> pd.Series:
    """Replace `missing_values` with nulls. If none occurs, return `column` itself."""
    if not missing_values:
        return column
    if (axis := infer_axis(column)) is not None:
        mask = match_coordinates(axis.to_numbers(column), missing_values, axis)
    else:
        try:
            codes, values = factorize(column)
        except TypeError, NotImplementedError:
            return column
        keys = set(map(normalize_value, missing_values))
        is_missing = [normalize_value(value) in keys for value in values]
        if isinstance(column.dtype, pd.CategoricalDtype) and any(is_missing):
            return column.cat.remove_categories(column.cat.categories[is_missing])
        mask = np.array([*is_missing, False])[codes]
    return column.mask(mask) if mask.any() else column


def match_coordinates(coordinates: np.ndarray, values: Sequence[Any], axis: NumberAxis) -> np.ndarray:
    """Return a mask of the `coordinates` that equal one of `values`. Values not on `axis` match nothing."""
    mask = np.zeros(len(coordinates), bool)
    for key in map(normalize_value, values):
        if isinstance(key, numbers.Real) == (axis.name == "number"):
            with suppress(TypeError, ValueError):
                mask |= coordinates == axis.to_numbers(pd.Series([key])).item()
    return mask


def format_values(values: Sequence[Any]) -> tuple[str, ...]:
    """Format each value as a short label that differs visibly from the others.

    >>> format_values([1 / 3, 0.5, "UK", "UK ", 1, "1", ""])
    ('0.333', '0.5', 'UK', 'UK␣', '1', "'1'", "''")
    """
    labels = [
        NumberAxis().format_exact(value) if isinstance(value, float) and value == value else str(value)
        for value in _round_long_decimals(values)
    ]
    visible_labels = [" ".join(label.split()) for label in labels]
    if all(visible_labels) and len(set(visible_labels)) == len(labels):
        return tuple(labels)
    label_counts, visible_counts = Counter(labels), Counter(visible_labels)
    for index, (label, visible_label) in enumerate(zip(labels, visible_labels, strict=True)):
        if label_counts[label] > 1 or not visible_label:
            labels[index] = repr(values[index])
        elif visible_counts[visible_label] > 1 and label != visible_label:
            labels[index] = repr(label)[1:-1].replace(" ", "␣")
    return tuple(labels)


def _round_long_decimals(values: Sequence[Any]) -> Sequence[Any]:
    """Round floats with many decimals to the fewest significant digits that keep `values` distinct."""
    is_long = [isinstance(value, float) and is_long_decimal(value) for value in values]
    for digits in range(3, 16) if any(is_long) else ():
        pairs = zip(values, is_long, strict=True)
        rounded = [round_significant(value, digits) if is_rounded else value for value, is_rounded in pairs]
        if len(set(rounded)) == len(set(values)):
            return rounded
    return values
