"""The mapping of numbers, dates, times and durations to float coordinates, with their rounding and formatting."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import time, tzinfo
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd

_SECOND = 1e6
_DURATION_UNITS = {
    "d": 86_400 * _SECOND,
    "h": 3_600 * _SECOND,
    "min": 60 * _SECOND,
    "s": _SECOND,
    "ms": 1e3,
    "µs": 1.0,
}
_UTC_OFFSET = r"\d:\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def is_long_decimal(number: float) -> bool:
    """Return whether `number` has too many decimals to print, as 1 / 3 does."""
    return round(number, 4) != number and math.isfinite(number) and float(f"{number:.6g}") != number


def round_significant(number: float, digits: int = 3) -> float:
    """Round to `digits` significant digits, but keep all digits of the integer part."""
    return round(number, max(0, digits - 1 - math.floor(math.log10(abs(number))))) if number else 0.0


@lru_cache(maxsize=1024)
def _scale_exactly(mantissa: int, exponent: int) -> float:
    """Return the double nearest to ``mantissa * 10**exponent``. The coarse steps recur for every edge."""
    return float(f"{mantissa}e{exponent}")


@dataclass(frozen=True)
class NumberAxis:
    """The axis of plain numbers, whose coordinates are the numbers themselves."""

    name: ClassVar[str] = "number"

    def to_numbers(self, column: pd.Series) -> np.ndarray:
        """Convert `column` to coordinates, with NaN for missing. A NumPy numeric column is not copied."""
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            return column.to_numpy()
        is_float32 = getattr(column.dtype, "numpy_dtype", None) == np.float32
        column = _to_text(column) if _is_text(column) else column
        return column.to_numpy(dtype=np.float32 if is_float32 else np.float64, na_value=np.nan)

    def from_number(self, number: float) -> Any:
        """Convert one coordinate to a value of the column's type."""
        return number

    def format_exact(self, number: float) -> str:
        """Format a coordinate without loss of precision."""
        if math.isinf(number):
            return "∞" if number > 0 else "-∞"
        if number == int(number) and abs(number) < 1e15:
            # No thousands separator: it is wrong in a year, and ambiguous in an interval's label.
            return str(int(number))
        return repr(float(number))

    def format_rounded(self, number: float, span: float) -> str:
        """Format a computed coordinate, such as a mean, of a variable whose range has the width `span`."""
        if not math.isfinite(number):
            return "undefined" if math.isnan(number) else self.format_exact(number)
        extra_digits = (
            math.floor(math.log10(abs(number) / span)) if 0 < span < abs(number) < span * 1e12 else 0
        )
        return self.format_exact(round_significant(number, 3 + extra_digits))

    def iter_round_bounds(self, number: float) -> Iterator[tuple[float, float]]:
        """Yield pairs of round coordinates below and above `number`, from the coarsest to the finest."""
        if number:
            magnitude = math.floor(math.log10(abs(number))) + 1
            for power in range(min(magnitude, 308), max(magnitude - 15, -300), -1):
                for digit in (10, 5):
                    steps = math.floor(number / (digit * 10.0 ** (power - 1)))
                    yield (
                        _scale_exactly(steps * digit, power - 1),
                        _scale_exactly((steps + 1) * digit, power - 1),
                    )


@dataclass(frozen=True)
class DurationAxis(NumberAxis):
    """The axis of durations, in microseconds."""

    name: ClassVar[str] = "duration"

    def to_numbers(self, column: pd.Series) -> np.ndarray:
        if _is_text(column):
            column = _to_text(column)
            # pandas would read a bare number as nanoseconds.
            if column.str.fullmatch(r"[+-]?[\d.]+").any():
                raise ValueError("a number has no unit")
        durations = column if column.dtype.kind == "m" else pd.to_timedelta(column.astype(object))
        return _to_microseconds(pd.TimedeltaIndex(durations).to_numpy())

    def from_number(self, number: float) -> Any:
        return pd.Timedelta(np.timedelta64(round(number), "us"))

    def format_exact(self, number: float) -> str:
        parts, remainder = [], abs(number)
        for unit, length in _DURATION_UNITS.items():
            count, remainder = divmod(remainder, length)
            if count:
                parts.append(f"{count:.0f} {unit}")
        return ("-" if number < 0 else "") + (" ".join(parts) or "0 s")

    def format_rounded(self, number: float, span: float) -> str:
        step = next((length for length in _DURATION_UNITS.values() if length * 20 <= span), 1.0)
        return self.format_exact(round(number / step) * step)

    def iter_round_bounds(self, number: float) -> Iterator[tuple[float, float]]:
        for length in _DURATION_UNITS.values():
            for multiple in (1000, 100, 30, 10, 5, 1):
                steps = math.floor(number / (multiple * length))
                yield steps * multiple * length, (steps + 1) * multiple * length


@dataclass(frozen=True)
class DateAxis(NumberAxis):
    """The axis of instants, in microseconds since 1970 (UTC). Labels and naive cells are in `timezone`."""

    name: ClassVar[str] = "date"
    timezone: tzinfo | None = None

    def convert_objects(self, column: pd.Series) -> pd.Series:
        """Convert date objects, whose UTC offsets may differ, to one datetime dtype."""
        # Nanoseconds cannot represent the common end date 9999-12-31.
        dtype = "datetime64[us]" if self.timezone is None else pd.DatetimeTZDtype("us", self.timezone)
        return column.astype(object).astype(dtype)

    def to_numbers(self, column: pd.Series) -> np.ndarray:
        if _is_text(column):
            column = _to_text(column)
            # Only ISO 8601 is parsed, because 01/02/2020 is ambiguous.
            column = pd.to_datetime(
                column, format="ISO8601", utc=column.dropna().str.contains(_UTC_OFFSET).all()
            )
        elif isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.start_time
        elif column.dtype.kind != "M":
            column = self.convert_objects(column)
        instants = pd.DatetimeIndex(column)
        if instants.tz is None and self.timezone is not None:
            instants = instants.tz_localize(self.timezone, ambiguous=True, nonexistent="shift_forward")
        return _to_microseconds((instants if instants.tz is None else instants.tz_convert(None)).to_numpy())

    def from_number(self, number: float) -> Any:
        instant = pd.Timestamp(np.datetime64(round(number), "us"))
        return instant if self.timezone is None else instant.tz_localize("UTC").tz_convert(self.timezone)

    def format_exact(self, number: float) -> str:
        text = self.from_number(number).tz_localize(None).isoformat(sep=" ")
        return text.removesuffix(":00").removesuffix(" 00:00")

    def format_rounded(self, number: float, span: float) -> str:
        units = {"d": "D", "min": "m", "s": "s"}
        unit = next((unit for name, unit in units.items() if _DURATION_UNITS[name] * 20 <= span), "us")
        return self.format_exact(self._compute_bounds(number, unit)[0])

    def iter_round_bounds(self, number: float) -> Iterator[tuple[float, float]]:
        return (self._compute_bounds(number, unit) for unit in ("Y", "M", "D", "h", "m", "s", "ms"))

    def _compute_bounds(self, number: float, unit: Any) -> tuple[float, float]:
        """Compute the start and the end of the local calendar `unit` that contains `number`."""
        start = self.from_number(number).tz_localize(None).to_datetime64().astype(f"datetime64[{unit}]")
        local_times = np.array([start, start + np.timedelta64(1, unit)]).astype("datetime64[us]")
        instants = pd.DatetimeIndex(local_times).tz_localize(
            self.timezone, ambiguous=np.array([True, False]), nonexistent="shift_forward"
        )
        lower, upper = self.to_numbers(pd.Series(instants)).tolist()
        return lower, upper


@dataclass(frozen=True)
class TimeAxis(NumberAxis):
    """The axis of times of day, in microseconds since midnight. A UTC offset is ignored."""

    name: ClassVar[str] = "time"

    def to_numbers(self, column: pd.Series) -> np.ndarray:
        codes, values = pd.factorize(_to_text(column) if _is_text(column) else column)
        times = [value if isinstance(value, time) else _parse_time(value) for value in values.tolist()]
        numbers = [
            ((each.hour * 60 + each.minute) * 60 + each.second) * _SECOND + each.microsecond for each in times
        ]
        return np.array([*numbers, np.nan])[codes]

    def from_number(self, number: float) -> Any:
        return pd.Timestamp(round(min(max(number, 0), _DURATION_UNITS["d"] - 1)), unit="us").time()

    def format_exact(self, number: float) -> str:
        return (
            "24:00"
            if number == _DURATION_UNITS["d"]
            else self.from_number(number).isoformat().removesuffix(":00")
        )

    def format_rounded(self, number: float, span: float) -> str:
        step = 60 * _SECOND if span >= 20 * 60 * _SECOND else _SECOND
        return self.format_exact(round(number / step) * step) if math.isfinite(number) else "undefined"

    def iter_round_bounds(self, number: float) -> Iterator[tuple[float, float]]:
        for seconds in (21_600, 3_600, 1_800, 900, 300, 60, 30, 10, 1):
            steps = math.floor(number / (seconds * _SECOND))
            yield steps * seconds * _SECOND, (steps + 1) * seconds * _SECOND


def _parse_time(value: object) -> time:
    """Parse an ISO 8601 time, whose hour may have one digit."""
    hour, separator, rest = str(value).partition(":")
    if not separator:
        raise ValueError(f"{value!r} is not a time of day")
    return time.fromisoformat(f"{hour:0>2}:{rest}")


def infer_axis(column: pd.Series) -> NumberAxis | None:
    """Return the axis of the column's dtype, or None for text, booleans, objects and categoricals."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return DateAxis()
    if column.dtype.kind == "M":
        return DateAxis(pd.DatetimeIndex(column.iloc[:1]).tz)
    if column.dtype.kind == "m":
        return DurationAxis()
    return NumberAxis() if column.dtype.kind in "iuf" else None


def _is_text(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return values.dtype.kind in "OU" and pd.api.types.infer_dtype(values) in (
        "string",
        "mixed-integer",
        "mixed",
    )


def _to_text(column: pd.Series) -> pd.Series:
    """Convert cells to stripped strings, with blank ones missing."""
    text = column.astype("str").str.strip()
    return text.mask(text == "")


def _to_microseconds(times: np.ndarray) -> np.ndarray:
    numbers = times.astype(f"{times.dtype.kind}8[us]", copy=False).view(np.int64).astype(np.float64)
    numbers[np.isnat(times)] = np.nan
    return numbers
