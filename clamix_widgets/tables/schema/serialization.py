"""Variables and cell values as JSON types. A value that JSON lacks becomes ``{type name: payload}``."""

import math
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import astuple, fields
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from operator import index
from typing import Any, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .axes import DateAxis, DurationAxis, NumberAxis, TimeAxis
from .options import Option, OptionSet, SetKind
from .variables import Kind, Variable


def _get_timezone_key(zone: tzinfo) -> str | float:
    """Return the UTC offset of a fixed zone in seconds, or else the IANA name of the zone."""
    if not isinstance(zone, ZoneInfo) and (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds()
    # zoneinfo and pytz print the name, and dateutil prints the path of the zone's file.
    if match := re.fullmatch(r"(?:tzfile\('(?:.*zoneinfo/)?)?([\w/+-]+)(?:'\))?", str(zone)):
        return match[1]
    raise TypeError(f"the time zone {zone!r} has no IANA name")


def _load_timezone(key: str | float) -> tzinfo:
    return ZoneInfo(key) if isinstance(key, str) else timezone(timedelta(seconds=key))


def _load_timestamp(ticks: int, unit: Any, zone: tzinfo | None) -> pd.Timestamp:
    instant = pd.Timestamp(np.datetime64(ticks, unit))
    return instant if zone is None else instant.tz_localize("UTC").tz_convert(zone)


# Each entry maps a value to a tuple of arguments, and those back to the value. Subclasses come first.
_CODECS: dict[str, tuple[Any, Callable[[Any], tuple], Callable[..., Any]]] = {
    "tuple": (tuple, tuple, lambda *items: items),
    "float": (float, lambda value: (str(value),), float),
    "nat": (type(pd.NaT), lambda _: (), lambda: pd.NaT),
    "na": (type(pd.NA), lambda _: (), lambda: pd.NA),
    "timestamp": (
        pd.Timestamp,
        lambda value: (value.asm8.view("i8"), value.unit, value.tzinfo),
        _load_timestamp,
    ),
    "date": (date, lambda value: (value.isoformat(),), date.fromisoformat),
    "time": (time, lambda value: (value.isoformat(),), time.fromisoformat),
    "timedelta": (
        pd.Timedelta,
        lambda value: (value.asm8.view("i8"), value.unit),
        lambda ticks, unit: pd.Timedelta(np.timedelta64(ticks, unit)),
    ),
    "timezone": (tzinfo, lambda value: (_get_timezone_key(value),), _load_timezone),
    "period": (
        pd.Period,
        lambda value: (value.ordinal, value.freqstr),
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    "interval": (pd.Interval, lambda value: (value.left, value.right, value.closed), pd.Interval),
    "decimal": (Decimal, lambda value: (str(value),), Decimal),
    # With two arguments, Fraction rejects text such as "1e999999999", which it would expand.
    "fraction": (
        Fraction,
        Fraction.as_integer_ratio,
        lambda numerator, denominator: Fraction(numerator, index(denominator)),
    ),
    "bytes": (bytes, lambda value: (value.hex(),), bytes.fromhex),
    "uuid": (UUID, lambda value: (str(value),), UUID),
    "option": (Option, lambda option: (option.value, option.option_set, option.label), Option),
    "option_set": (OptionSet, astuple, OptionSet),
    "date_axis": (DateAxis, lambda axis: (axis.timezone,), DateAxis),
    "duration_axis": (DurationAxis, lambda _: (), DurationAxis),
    "time_axis": (TimeAxis, lambda _: (), TimeAxis),
    "number_axis": (NumberAxis, lambda _: (), NumberAxis),
}


def serialize_value(value: Any) -> Any:
    """Convert a scalar or tuple to JSON types, such that `deserialize_value` returns an equal value."""
    if isinstance(value, datetime | np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, timedelta | np.timedelta64):
        value = pd.Timedelta(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for type_name, (value_type, get_arguments, _) in _CODECS.items():
        if isinstance(value, value_type):
            return {type_name: [serialize_value(argument) for argument in get_arguments(value)]}
    raise TypeError(f"{value!r} of type {type(value).__name__} has no JSON form")


def deserialize_value(data: Any) -> Any:
    """Invert `serialize_value`."""
    if not isinstance(data, Mapping):
        return data
    ((type_name, arguments),) = data.items()
    return _CODECS[type_name][2](*map(deserialize_value, arguments))


def serialize_variable(variable: Variable) -> dict[str, Any]:
    """Convert the fields of `variable` to JSON types, with lists for tuples other than the name."""
    try:
        data = {field.name: serialize_value(getattr(variable, field.name)) for field in fields(variable)}
    except TypeError as error:
        raise TypeError(
            f"Column {variable.name!r} cannot be serialized: {error}. Convert it to text."
        ) from error
    return {
        key: value.get("tuple", value) if key != "name" and isinstance(value, dict) else value
        for key, value in data.items()
    }


def deserialize_variable(data: Mapping[str, Any]) -> Variable:
    """Invert `serialize_variable`, and check that the fields are consistent."""
    arguments = {
        key: deserialize_value({"tuple": value} if isinstance(value, list) else value)
        for key, value in data.items()
    }
    variable = Variable(**arguments)
    if invalid := [name for name, is_valid in _check_fields(variable).items() if not is_valid]:
        raise ValueError(f"the field {invalid[0]!r} of variable {variable.name!r} is invalid")
    return variable


def _check_fields(variable: Variable) -> dict[str, bool]:
    """Return whether each field has its annotated type, and agrees with the number of levels."""
    is_binned = variable.kind == "interval" or (variable.kind == "distribution" and bool(variable.intervals))
    n_levels = len(variable.labels)
    n_values = 0 if is_binned else n_levels
    n_trailing_levels = n_levels - variable.n_scale_levels
    return {
        "kind": variable.kind in get_args(Kind.__value__),
        "labels": _is_tuple_of(variable.labels, str),
        "values": _is_tuple_of(variable.values, Hashable) and len(variable.values) == n_values,
        "intervals": _is_tuple_of(variable.intervals, pd.Interval)
        and len(variable.intervals) == n_levels - n_values
        and _is_tuple_of(variable.edges, Real),
        "axis": isinstance(variable.axis, NumberAxis) or (variable.axis is None and not is_binned),
        "robust_range": variable.robust_range is None
        or (_is_tuple_of(variable.robust_range, Real) and len(variable.robust_range) == 2),
        "n_scale_levels": isinstance(variable.n_scale_levels, int) and 0 <= n_trailing_levels <= n_levels,
        "n_off_scale_levels": isinstance(variable.n_off_scale_levels, int)
        and 0 <= variable.n_off_scale_levels <= n_trailing_levels,
        "question": isinstance(variable.question, str),
        "missing_values": _is_tuple_of(variable.missing_values, Hashable),
        "background_reason": isinstance(variable.background_reason, str),
        "option": variable.option is None or (n_values == 2 and _is_valid_option(variable.option)),
        "is_personal": isinstance(variable.is_personal, bool),
    }


def _is_valid_option(option: Any) -> bool:
    if not (isinstance(option, Option) and isinstance(option_set := option.option_set, OptionSet)):
        return False
    return (
        option_set.kind in get_args(SetKind.__value__)
        and _is_tuple_of(option_set.columns, Hashable)
        and len(option_set.columns) > 0
        and _is_tuple_of((option.label, option_set.title, option_set.delimiter), str)
        and isinstance(option_set.n_options, int)
        and (isinstance(option.value, str) or option_set.kind in ("list", "checkboxes"))
    )


def _is_tuple_of(items: Any, item_type: Any) -> bool:
    return isinstance(items, tuple) and all(isinstance(item, item_type) for item in items)
