"""Validation of count, choice and fraction parameters."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any, minimum: int = 1) -> int:
    """Validate that `value` is an integer of at least `minimum`, and return it as an int."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}.")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Validate that `value` is one of `choices`, and return it."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_n_clusters(value: Any, n_rows: int, name: str = "n_clusters") -> int:
    """Validate that `value` is an integer from 1 to `n_rows`, and return it."""
    n_clusters = check_count(name, value)
    if n_clusters > n_rows:
        raise ValueError(
            f"{name}={n_clusters} exceeds the number of rows (n_samples={n_rows}). "
            f"Set {name} to at most {n_rows}."
        )
    return n_clusters


def check_fraction(name: str, value: Any) -> float:
    """Validate that `value` is in (0, 1], and return it as a float."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a fraction of the rows, such as 0.02; got {value!r}.")
    if not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a fraction of the rows in (0, 1], such as 0.02; got {value!r}.")
    return float(value)
