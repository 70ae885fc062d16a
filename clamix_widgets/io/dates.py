"""Parsing of formatted dates and times, such as 2024-01-31, 31.01.2024, 1/31/24, 31 Jan 2024 and 8:30 PM."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

# Each group is named after the strptime directive that reads it.
_TIME = (
    r"(?:,?[ T](?P<H>\d{1,2}):(?P<M>\d\d)(?::(?P<S>\d\d)(?:\.(?P<f>\d{1,9}))?)?"
    r"(?: ?(?P<p>[AP]M))?(?: ?(?:(?P<z>Z|[-+]\d\d(?::?\d\d)?)|(?P<Z>UTC)))?)?"
)
_MONTH = (
    r"(?:(?P<B>january|february|march|april|june|july|august|september|october|november|december)"
    r"|(?P<b>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)t?\.?)"
)
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?:(?P<Y>\d{4})|(?P<y>\d\d))"
# Two-digit years need slashes or full padding, or version numbers such as 1.2.10 would be dates.
_YEAR_LAST = (
    rf"(?=\d+/|\d\d.\d\d.|\d+.\d+.\d{{4}})"
    rf"(?P<d>\d{{1,2}})(?P<separator>[-/.])(?P<m>\d{{1,2}})(?P=separator){_YEAR}"
)
_PATTERNS = [
    re.compile(pattern + _TIME, re.IGNORECASE)
    for pattern in (
        _YEAR_LAST,
        r"(?P<Y>(?:1[6-9]|2[0-2])\d\d)(?P<separator>[-/.])(?P<m>\d{1,2})(?P=separator)(?P<d>\d{1,2})",
        rf"{_DAY}[- ]{_MONTH},?[- ]{_YEAR}",
        rf"{_MONTH} {_DAY},? (?P<Y>\d{{4}})",
    )
]
_PRECHECK_SIZE = 100
# Google Forms writes GMT+1 or an abbreviation. Abbreviations are ambiguous (CST, IST), so the local time is kept.
_ZONE_NAME = re.compile(r"(?<=:\d\d)( ?[AaPp][Mm])? (?:GMT([-+])(\d\d?)(?::(\d\d))?|[A-Z]{1,3}[TZ])$")
_CLOCK_TIME = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AP])M)?", re.IGNORECASE)


def _normalize_zone(text: str) -> str:
    def format_offset(match: re.Match[str]) -> str:
        period, sign, hours, minutes = match.groups("")
        return period + (f" {sign}{hours:0>2}:{minutes:0>2}" if sign else "")

    return _ZONE_NAME.sub(format_offset, text)


def _match_date(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)


def is_date(text: str) -> bool:
    """Return whether `text` matches a supported date pattern."""
    return _match_date(_normalize_zone(text)) is not None


def parse_times(texts: Sequence[str]) -> pd.Index | None:
    """Parse `texts` as times of day or, if any reaches 24 hours, as durations. Return None if any is neither."""
    seconds = []
    for match in map(_CLOCK_TIME.fullmatch, texts):
        if match is None:
            return None
        hours = int(match[1])
        # 45:30 may be hours or minutes.
        if hours > (12 if match[4] else 24) and (match[4] or not match[3]):
            return None
        if match[4]:
            hours = hours % 12 + 12 * (match[4] in "Pp")
        seconds.append(3600 * hours + 60 * int(match[2]) + float(match[3] or 0))
    durations = pd.Series(pd.to_timedelta(seconds, unit="s").round("us").as_unit("us"))
    return pd.Index(convert_to_times_of_day(durations)) if seconds else None


def convert_to_times_of_day(durations: pd.Series) -> pd.Series:
    """Convert `durations` to `datetime.time` values if all lie within one day, and return them otherwise."""
    if (durations.dt.days.dropna() != 0).any():
        return durations
    return (durations + pd.Timestamp(0)).dt.time.where(durations.notna(), None)


def parse_dates(texts: Sequence[str], max_date: pd.Timestamp) -> dict[str, pd.DatetimeIndex]:
    """Parse `texts` under each order, "dmy" and "mdy", for which all of them are valid dates.

    A date with a two-digit year that would be after `max_date` is in the previous century.
    """
    # pandas parses "now" and "today" as the current time, regardless of the format.
    if not texts or not is_date(texts[0]) or "now" in texts or "today" in texts:
        return {}
    if _ZONE_NAME.search(texts[0]):
        texts = list(map(_normalize_zone, texts))
    dates_by_order = {}
    for order in ("dmy", "mdy"):
        # Parsing a prefix rejects most invalid orders early.
        if len(texts) > _PRECHECK_SIZE and _parse_with_order(texts[:_PRECHECK_SIZE], order, max_date) is None:
            continue
        if parsed := _parse_with_order(texts, order, max_date):
            dates_by_order[order], separators = parsed
            if not separators:
                return dict.fromkeys(("dmy", "mdy"), dates_by_order[order])
            if separators == {"."}:
                break  # No locale writes the month first with dots as separators.
    return dates_by_order


def _parse_with_order(
    texts: Sequence[str], order: str, max_date: pd.Timestamp
) -> tuple[pd.DatetimeIndex, set[str]] | None:
    """Parse `texts` in one pass per format. Also return the separators of the formats that depend on `order`."""
    cells, dates = np.array(texts, dtype=object), np.empty(len(texts), "M8[us]")
    unparsed_indices, separators, has_timezone = np.arange(len(texts)), set(), False
    while len(unparsed_indices):
        match = _match_date(cells[unparsed_indices[0]])
        if match is None:
            return None
        parsed = pd.to_datetime(
            cells[unparsed_indices], format=_build_format(match, order), errors="coerce", utc=True
        )
        if pd.isna(parsed[0]):
            return None
        parsed = parsed.tz_localize(None).as_unit("us")
        if match["Y"] is None:
            parsed = parsed.where(parsed <= max_date, parsed - pd.DateOffset(years=100))
        dates[unparsed_indices] = parsed
        unparsed_indices = unparsed_indices[parsed.isna()]
        separators |= {match["separator"]} if match.re is _PATTERNS[0] else set()
        has_timezone |= bool(match["z"] or match["Z"])
    return pd.DatetimeIndex(dates).tz_localize("UTC" if has_timezone else None), separators


def _build_format(match: re.Match[str], order: str) -> str:
    """Build the strptime format of `match`, by replacing each named group with its directive."""
    directive_overrides = {"d": "m", "m": "d"} if order == "mdy" and match.re is _PATTERNS[0] else {}
    directive_overrides |= {"H": "I"} if match["p"] else {}
    group_names = [name for name, text in match.groupdict().items() if text and name != "separator"]
    pattern = match.string
    for name in sorted(group_names, key=match.start, reverse=True):
        pattern = f"{pattern[: match.start(name)]}%{directive_overrides.get(name, name)}{pattern[match.end(name) :]}"
    return pattern
