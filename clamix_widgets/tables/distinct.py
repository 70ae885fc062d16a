"""Which distinct values of a column occur, and their default order."""

import numbers
import re
from typing import Any

import numpy as np

from ..core.threads import split_into_blocks

_DIGITS = re.compile(r"([0-9]{1,30})")


def find_used_codes(codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Return a mask of which of the codes 0 to `n_codes` - 1 occur. The first rows usually have them all."""
    is_used = np.zeros(n_codes + 1, bool)
    is_used[codes[:2048]] = True
    if len(codes) <= 2048:
        return is_used[:-1]
    absent = np.flatnonzero(~is_used[:-1])
    if len(absent) <= 8:
        is_used[absent] = [(codes == code).any() for code in absent.tolist()]
    else:
        for rows in split_into_blocks(len(codes)):
            is_used[codes[rows]] = True
    return is_used[:-1]


def natural_sort_key(value: Any) -> tuple:
    """Return a key that sorts numbers first, then text, with "item 2" before "item 10"."""
    if not isinstance(value, str) and isinstance(value, numbers.Real):
        return (0, value)
    text = str(value)
    parts = _DIGITS.split(text.casefold())
    return (1, [int(part) if index % 2 else part for index, part in enumerate(parts)], text)
