"""Measure, truncate and wrap text without a font library, from the advance widths of the theme's fonts."""

import re
import unicodedata
from bisect import bisect_right
from functools import cache, lru_cache
from itertools import accumulate

from .theme import BODY

_CHARACTERS_BY_EM_WIDTH = {
    0.22: "'ijl’",
    0.28: "| !,./:;I[\\]ft·",
    0.34: '()-`r{}“”"',
    0.39: "*",
    0.50: "^Jcksvxyz",
    0.56: "#$0123456789?L_abdeghnopqu–≤≥",
    0.61: "FTZ+<=>~−×",
    0.67: "&ABEKPSVXY",
    0.72: "CDHNRUw",
    0.78: "GOQ",
    0.89: "Mm%",
    1.00: "W…—@",
}
_EM_WIDTH_BY_CHARACTER = {
    character: em for em, characters in _CHARACTERS_BY_EM_WIDTH.items() for character in characters
}
_BOLD_WIDTH_FACTOR = 1.09
# In "Yoda (How do you see these people?)" only the item distinguishes columns, so the question is elided first.
_SHARED_QUESTION = re.compile(r"(?<=\S )\([^()]{25,}[?.:]\)")
# A word fragment after the ellipsis, as in "includin…t (q8)", is misread as the end of the preceding word.
# Without its prefix, such a word would read as its opposite.
_NEGATED_WORD = re.compile(r"\b(un|dis|non-?|i[lmnr])[a-z]+", re.IGNORECASE)
_WORD_FRAGMENT = re.compile(r"[a-z]{1,4},? (?=\S)")
_NUMBER = re.compile(r"(?:(?<!\w)[-−+])?\d+(?:[.,:]\d+)*(?:e[-+]?\d+)?%?")


@cache
def _get_em_width(character: str) -> float:
    if character in _EM_WIDTH_BY_CHARACTER:
        return _EM_WIDTH_BY_CHARACTER[character]
    if unicodedata.combining(character):
        return 0.0
    if unicodedata.east_asian_width(character) in "WF":
        return 1.05
    return 0.76 if character.isupper() else 0.61


def normalize_whitespace(text: object) -> str:
    """Convert `text` to one line, replacing each run of whitespace or control characters with a space."""
    line = str(text)
    if not line.isprintable():
        line = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in line)
    return " ".join(line.split())


@lru_cache(maxsize=1 << 14)
def measure_text(text: str, size: int = BODY, bold: bool = False) -> float:
    """Return the width of the single line `text` in pixels, at font size `size`."""
    return sum(map(_get_em_width, text)) * size * (_BOLD_WIDTH_FACTOR if bold else 1)


def _count_fitting_characters(text: str, width: float, size: int, bold: bool) -> int:
    """Return the length of the longest prefix of `text` that is at most `width` pixels wide."""
    return bisect_right(list(accumulate(measure_text(character, size, bold) for character in text)), width)


def _find_bracket_pairs(text: str) -> list[tuple[int, int]]:
    """Return the indices of each pair of brackets. The kinds may differ, as in the interval "(1, 2]"."""
    pairs, open_indices = [], []
    for index, character in enumerate(text):
        if character in "([{":
            open_indices.append(index)
        elif character in ")]}" and open_indices:
            pairs.append((open_indices.pop(), index))
    return pairs


def _find_elision(text: str, width: float, size: int, bold: bool, spans: list[tuple[int, int]]) -> slice:
    """Return the slice to remove so that the rest fits in `width`. Neither end is inside one of `spans`."""

    def fit_head(available_width: float) -> int:
        stop = _count_fitting_characters(text, available_width, size, bold)
        return min((left for left, right in spans if left < stop < right), default=stop)

    def fit_tail(available_width: float) -> int:
        start = len(text) - _count_fitting_characters(text[::-1], available_width, size, bold)
        start = max((right for left, right in spans if left < start < right), default=start)
        if negated_word := next(
            (word for word in _NEGATED_WORD.finditer(text) if word.end(1) == start), None
        ):
            return negated_word.end()
        fragment = text[start - 1].isalpha() and _WORD_FRAGMENT.match(text, start)
        return fragment.end() if fragment else start

    start = fit_tail(width - measure_text(text[: fit_head(width * 0.6)], size, bold))
    if not any(map(str.isalnum, text[start:])):
        # A final number or bracket often distinguishes the name, so it may take most of the width.
        start = fit_tail(width * 0.8)
    return slice(fit_head(width - measure_text(text[start:], size, bold)), start)


@lru_cache(maxsize=1 << 14)
def truncate_text(text: str, width: float, size: int = BODY, bold: bool = False) -> str:
    """Fit `text` into `width` pixels by eliding its middle, since column names often differ only at the end.

    A number is kept or elided whole. So is a part in brackets, unless it ends `text` and cannot fit: then
    its own middle is elided, and its brackets are kept.
    """
    text = normalize_whitespace(text)
    if measure_text(text, size, bold) <= width + 0.01:
        return text
    if _SHARED_QUESTION.search(text):
        return truncate_text(_SHARED_QUESTION.sub("(…)", text), width, size, bold)
    spans = [match.span() for match in _NUMBER.finditer(text)]
    spans += [(left, right + 1) for left, right in _find_bracket_pairs(text)]
    elision = _find_elision(text, width - measure_text("…", size, bold), size, bold, spans)
    if elision.stop == len(text) and text[-1] in ")]}":
        left = min((left for left, right in spans if right == len(text)), default=None)
        inner_width = width - measure_text("(…)", size, bold)
        if left is not None and inner_width >= 2 * measure_text("…", size, bold):
            prefix = text[:left]
            if measure_text(prefix, size, bold) > inner_width / 2:
                prefix = truncate_text(prefix, inner_width / 2, size, bold)
            inner_width = width - measure_text(prefix + text[left] + text[-1], size, bold)
            return (
                f"{prefix}{text[left]}{truncate_text(text[left + 1 : -1], inner_width, size, bold)}{text[-1]}"
            )
    return f"{text[: elision.start].rstrip(', ')}…{text[elision.stop :].lstrip(', ')}"


def wrap_text(text: str, width: float, size: int = BODY, bold: bool = False, max_lines: int = 2) -> list[str]:
    """Break `text` at spaces into at most `max_lines` lines, and truncate any line wider than `width`."""
    lines: list[str] = []
    for word in normalize_whitespace(text).split(" "):
        if lines and (len(lines) == max_lines or measure_text(f"{lines[-1]} {word}", size, bold) <= width):
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return [truncate_text(line, width, size, bold) for line in lines]
