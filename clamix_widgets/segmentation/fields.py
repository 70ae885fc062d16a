"""Typed fields of a segmentation file. Each reader raises ValueError unless the field has the expected form."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ..tables.schema.serialization import deserialize_value, serialize_value

type Fields = Mapping[str, Any]

# Values of `bounds`.
POSITIVE, NON_NEGATIVE = (np.finfo(float).smallest_subnormal, np.inf), (0, np.inf)


def read_field[T](data: Fields, key: str, expected_type: type[T]) -> T:
    """Return the field `key`, whose JSON type must be `expected_type`."""
    if type(value := data[key]) is not expected_type:
        raise ValueError(f"{key} must have type {expected_type.__name__}, not {type(value).__name__}")
    return value


def read_choice(data: Fields, key: str, choices: Iterable[str]) -> str:
    """Return the field `key`, which must be one of `choices`."""
    if (value := read_field(data, key, str)) not in choices:
        raise ValueError(f"{key} must be one of {', '.join(choices)}, not {value[:50]!r}")
    return value


def read_array(
    data: Fields, key: str, *shape: int | None, dtype: type = float, bounds: tuple = (-np.inf, np.inf)
) -> np.ndarray:
    """Return the field `key` as finite numbers in the half-open `bounds`. None in `shape` is any length."""
    array = np.array(data[key])
    if not array.size and 0 in shape:
        array = array.reshape([length or 0 for length in shape])
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{key} must have shape {shape}, not {array.shape}")
    is_valid = array.dtype.kind in {float: "iuf", int: "iu", bool: "b"}[dtype] or not array.size
    if not (is_valid and np.all(np.isfinite(array) & (array >= bounds[0]) & (array < bounds[1]))):
        raise ValueError(f"{key} must hold finite {dtype.__name__} values from {bounds[0]} to {bounds[1]}")
    return array.astype(dtype)


def write_values(values: Iterable[Hashable]) -> list[Any]:
    """Convert labels, column names or levels to JSON types."""
    return list(map(serialize_value, values))


def read_value(data: Any) -> Hashable:
    """Invert `serialize_value`. NaN becomes `np.nan`, by whose identity a missing label is found."""
    if not isinstance(value := deserialize_value(data), Hashable):
        raise ValueError(f"a {type(value).__name__} is not a label or a column name")
    return np.nan if isinstance(value, float) and value != value else value


def read_values(data: Fields, key: str) -> tuple[Hashable, ...]:
    """Invert `write_values` for the field `key`, whose values must be distinct."""
    values = tuple(map(read_value, read_field(data, key, list)))
    if len(set(values)) < len(values):
        raise ValueError(f"{key} has duplicates")
    return values
