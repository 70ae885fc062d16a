"""The order of answers that state a quantity: bands such as "Under $20k", and frequencies such as "Once a week"."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_DAYS_BY_UNIT = {
    **dict.fromkeys(["second", "sec"], 1 / 86_400),
    **dict.fromkeys(["minute", "min"], 1 / 1_440),
    **dict.fromkeys(["hour", "hr"], 1 / 24),
    "day": 1.0,
    "week": 7.0,
    "fortnight": 14.0,
    "month": 30.0,
    "quarter": 90.0,
    **dict.fromkeys(["year", "yr"], 360.0),
}
_MULTIPLIERS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_UNIT = f"({'|'.join(_DAYS_BY_UNIT)})s?"
_QUANTITY = re.compile(rf"(\d+(?:\.\d+)?)(?: ?({'|'.join(_MULTIPLIERS)})\b)?(?: ?{_UNIT}\b)?")
_BELOW = re.compile(r"[<≤]|\b(under|below|less|fewer|up to|younger|lower|shorter|at most|within)\b")
_ABOVE = re.compile(r"[>≥+]|\b(over|above|more|and up|older|higher|longer|greater|at least|plus)\b")
_CONNECTIVES = re.compile(r"\b(than|to|and|or|but|between|from|about)\b")
_ZERO = re.compile(r"none|never|nothing|not at all|no \w+")

# Each frequency is rewritten to "<count> per <count> <unit>".
_FREQUENCY_REWRITES = {
    r"\b(daily|everyday)\b": "per day",
    r"\b(hour|week|fortnight|month|quarter|year)ly\b": r"per \1",
    r"\bannually\b": "per year",
    r"\bmost (day|week|month)s\b": r"almost per \1",
    r"\b(every|each)\b|\ban?\b(?! few| couple)": "per",
    r"\bonce\b": "1",
    r"\b(twice|other|(a )?couple( of)?)\b": "2",
    r"\b(a )?few\b": "3",
    r"\b(several|multiple)\b": "4",
    r"\bmany\b": "5",
}
_FREQUENCY = re.compile(rf"(.*?)\bper\b([^a-z]*(?:(?:to|or) \d+ )?){_UNIT}\b.*")
_RARE_FREQUENCIES = {
    r"never|not at all": 0.0,
    r"(almost never|rarely|seldom|less (often|frequently)).*": 1e-9,
}


class Band(NamedTuple):
    """The bounds that an answer states, each with the length of its time unit in days or 0, and its other words."""

    low: float
    high: float
    low_unit: float = 0.0
    high_unit: float = 0.0
    words: frozenset[str] = frozenset()


def sort_bands(answers: Sequence[str]) -> list[str] | None:
    """Sort `answers` if they are non-overlapping ranges of one quantity, and otherwise return None.

    >>> sort_bands(["1-2 years", "6 to 11 months", "More than 2 years", "Under six months"])
    ['Under six months', '6 to 11 months', '1-2 years', 'More than 2 years']
    """
    bands = {answer: band for answer in answers if (band := _parse_band(_normalize_numbers(answer)))}
    if len(bands) < len(answers):
        return None
    words = max((band.words for band in bands.values()), key=len)
    default_unit = min((band.high_unit for band in bands.values() if band.high_unit), default=1.0)
    bounds = {
        answer: (band.low * (band.low_unit or default_unit), band.high * (band.high_unit or default_unit))
        for answer, band in bands.items()
    }
    # "None" precedes "Under 5", although only the second is unbounded.
    if any(low == high == 0 for low, high in bounds.values()):
        bounds = {answer: (max(low, 0.0), high) for answer, (low, high) in bounds.items()}
    ends = [end for pair in sorted(bounds.values()) for end in pair]
    # Single numbers as text are often codes, so a range or a time unit is required.
    is_quantity = any(band.low < band.high or band.high_unit for band in bands.values())
    is_scale = len(set(bounds.values())) == len(bounds) and all(a <= b for a, b in pairwise(ends))
    has_one_unit = all(band.words <= words for band in bands.values())
    return sorted(answers, key=bounds.__getitem__) if is_quantity and is_scale and has_one_unit else None


def sort_frequencies(answers: Sequence[str]) -> list[str] | None:
    """Sort `answers` if they are distinct frequencies, and otherwise return None.

    >>> sort_frequencies(["Daily", "Every few months", "Never", "Once a week", "Twice a month"])
    ['Never', 'Every few months', 'Twice a month', 'Once a week', 'Daily']
    """
    rates = {answer: rate for answer in answers if (rate := _parse_rate(answer)) is not None}
    return sorted(answers, key=rates.__getitem__) if len(set(rates.values())) == len(answers) else None


def _normalize_numbers(answer: str) -> str:
    """Convert `answer` to lower case, with digits for number words and without thousands separators."""
    text = re.sub(r"(?<=\d)[,.'\s](?=\d{3}\b)(?<!\b0.)", "", " ".join(answer.lower().split()))
    return re.sub(rf"\b({'|'.join(_NUMBER_WORDS)})\b", lambda word: str(_NUMBER_WORDS.index(word[0])), text)


def _parse_band(text: str) -> Band | None:
    if _ZERO.fullmatch(text):
        return Band(0.0, 0.0)
    text = re.sub(rf"\ban? (?={_UNIT}\b)", "1 ", text)
    quantities = _QUANTITY.findall(text)
    if len(quantities) not in (1, 2):
        return None
    (low_text, low_multiplier, low_unit), (high_text, high_multiplier, high_unit) = (
        quantities[0],
        quantities[-1],
    )
    high = float(high_text) * _MULTIPLIERS.get(high_multiplier, 1)
    # The multiplier applies to both bounds in "20-40k", but not in "500-1k".
    is_shared = not low_multiplier and float(low_text) <= float(high_text)
    low = float(low_text) * _MULTIPLIERS.get(high_multiplier if is_shared else low_multiplier, 1)
    if len(quantities) == 1:
        low, high = -math.inf if _BELOW.search(text) else low, math.inf if _ABOVE.search(text) else high
    for pattern in (_QUANTITY, _BELOW, _ABOVE, _CONNECTIVES):
        text = pattern.sub(" ", text)
    words = frozenset(re.sub(r"(ren|s)$", "", word) for word in re.findall(r"[^\W\d]+", text))
    low_days, high_days = (_DAYS_BY_UNIT.get(unit, 0.0) for unit in (low_unit or high_unit, high_unit))
    return Band(low, high, low_days, high_days, words)


def _parse_rate(answer: str) -> float | None:
    """Return the occurrences per day that `answer` states, or None."""
    text = _normalize_numbers(answer)
    for pattern, rate in _RARE_FREQUENCIES.items():
        if re.fullmatch(pattern, text):
            return rate
    for pattern, replacement in _FREQUENCY_REWRITES.items():
        text = re.sub(pattern, replacement, text)
    if not (match := _FREQUENCY.fullmatch(text)):
        return None
    counts, periods = (
        [int(number) for number in re.findall(r"\d+", part)] or [1] for part in match.group(1, 2)
    )
    if not any(periods):
        return None
    # A qualifier only breaks the tie with the unqualified frequency.
    qualifier = (
        0.99
        if _BELOW.search(text) or re.search("almost|nearly", text)
        else 1 + bool(_ABOVE.search(text)) / 100
    )
    return qualifier * (sum(counts) / len(counts)) / (sum(periods) / len(periods) * _DAYS_BY_UNIT[match[3]])
