"""Parsing of formatted numbers, such as 1,234.5, 1.234,5, (7), $5 and 12 kg."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|CNY) "
# A letter adjacent to the digits usually belongs to a code (3B, 18s), so only common units match there.
_UNIT = r" ?(?:[%‰$€£¥₹₩₽]|°[CF]?|[kcm]m|[km]g|ml|lbs?)| [^\W\d_]{1,8}(?:/[^\W\d_]{1,3})?"
_FORMATTED_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:(?P<prefix>{_CURRENCY}) ?)?(?P<inner>-)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]{1,3})?|(?i:inf(?:inity)?)|∞)"
    rf"(?P<trailing>-)?(?P<suffix>{_UNIT})?(?(open)\))"
)
_TO_ASCII = str.maketrans("０１２３４５６７８９．，－−–’", "0123456789.,---'")
_NONZERO_DIGITS_TO_ONE = bytes.maketrans(b"23456789", b"11111111")
# float64 represents 15 digits exactly; longer digit strings are account or card numbers.
# Programs write an exponent with a sign or after a fraction, so 12E3 is a code.
_IDENTIFIER = re.compile(r"0[0-9]+|[0-9]{16,}|[0-9]+E[0-9]+")
_CODE_PAIR = re.compile(r"([1-9][0-9]?)(?:,([1-9][0-9]?))?")


def _compile_grammar(decimal_mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{separator}' ]\d{{3}})+|[1-9]\d?(?:{separator}\d\d)+{separator}\d{{3}}"
    return re.compile(
        rf"(?:{grouped}|\d*)(?:{decimal_mark}\d*)?(?:e[-+]?\d+)?|inf(?:inity)?|∞", re.IGNORECASE
    )


_GRAMMARS = {".": _compile_grammar(r"\.", ","), ",": _compile_grammar(",", r"\.")}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class _NumberFormat(NamedTuple):
    """The format of one number: the span of its digits, its sign and its unit."""

    digits: slice
    is_negative: bool
    unit: str
    decimal_marks: tuple[str, ...]  # the decimal marks under which it is well formed
    is_identifier: bool


def _to_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_TO_ASCII)


def _detect_format(text: str) -> _NumberFormat | None:
    """Detect the format of `text`. Nonzero digits are mapped to 1, so that most calls hit the cache."""
    return _match_format(text.encode().translate(_NONZERO_DIGITS_TO_ONE))


@lru_cache(maxsize=2**14)
def _match_format(template: bytes) -> _NumberFormat | None:
    match = _FORMATTED_NUMBER.fullmatch(template.decode())
    if match is None:
        return None
    return _NumberFormat(
        slice(*match.span("digits")),
        bool(match["open"] or match["inner"] or match["trailing"] or match["sign"] == "-"),
        ((match["prefix"] or "") + (match["suffix"] or "")).strip(),
        tuple(mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(match["digits"])),
        bool(_IDENTIFIER.fullmatch(match["digits"])),
    )


def is_number(text: str) -> bool:
    """Return whether `text` is a valid number under either decimal mark."""
    number_format = _detect_format(_to_ascii(text))
    return number_format is not None and bool(number_format.decimal_marks)


@dataclass(frozen=True)
class ParsedNumbers:
    """The cells of a numeric column, parsed except for the choice of decimal mark."""

    digits: list[str]
    is_negative: list[bool]
    unit: str
    decimal_marks: tuple[str, ...]  # the decimal marks under which every value is well formed

    @property
    def example(self) -> str | None:
        """The first value that depends on the decimal mark, or None."""
        return next((text for text in self.digits if "." in text or "," in text), None)

    @property
    def may_be_code_lists(self) -> bool:
        """Whether the values may be multi-select answers, such as 1,2 and 2,5: codes in ascending order."""
        if self.decimal_marks != (",",) or self.unit or any(self.is_negative):
            return False
        second_codes = set()
        for match in map(_CODE_PAIR.fullmatch, self.digits):
            if match is None or (match[2] and int(match[1]) >= int(match[2])):
                return False
            second_codes.add(match[2])
        return len(second_codes - {None}) > 1

    def to_array(self, mark: str) -> np.ndarray:
        """Convert the values to float64, with `mark` as the decimal mark."""
        texts = ";".join(self.digits).replace("∞", "inf").translate(_TO_PYTHON[mark]).split(";")
        magnitudes = np.fromiter(map(float, texts), float, len(texts))
        return np.where(self.is_negative, -magnitudes, magnitudes)


def parse_numbers(texts: Iterable[str]) -> ParsedNumbers | None:
    """Parse `texts` as numbers with one unit. Return None if any is not a number or is an identifier."""
    digits, is_negative, formats = [], [], set()
    for text in map(_to_ascii, texts):
        number_format = _detect_format(text)
        if number_format is None or number_format.is_identifier:
            return None
        digits.append(text[number_format.digits])
        is_negative.append(number_format.is_negative)
        formats.add((number_format.unit, number_format.decimal_marks))
    units = {unit for unit, _ in formats}
    # A unit symbol may be omitted in some cells, but a word suffix ("3 plus") changes the value's meaning.
    if not any(unit.isalpha() for unit in units):
        units.discard("")
    marks = tuple(mark for mark in _GRAMMARS if all(mark in marks for _, marks in formats))
    if not digits or not marks or len(units) > 1:
        return None
    return ParsedNumbers(digits, is_negative, "".join(units), marks)


def infer_decimal_mark(columns: Iterable[ParsedNumbers | None], delimiter: str | None) -> str | None:
    """Return the decimal mark that all unambiguous `columns` share, or None.

    If `delimiter` is a comma, the default is the point, and a quoted comma decides only its own column.
    """
    unambiguous_marks = {
        column.decimal_marks[0]
        for column in columns
        if column is not None and len(column.decimal_marks) == 1 and not column.may_be_code_lists
    }
    if delimiter == ",":
        return None if unambiguous_marks == {","} else "."
    return unambiguous_marks.pop() if len(unambiguous_marks) == 1 else None
