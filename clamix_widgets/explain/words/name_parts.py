"""Word one finding as a part of a cluster's name, such as "high price" or "not spicy"."""

import re
from typing import NamedTuple

import numpy as np

from ...tables.schema.axes import DateAxis, TimeAxis
from ...tables.schema.survey_text import is_checked_label, is_no_yes_pair, is_off_scale
from ...tables.schema.variables import Variable
from ..wording import format_axis_value
from .findings import Finding, FindingExtractor
from .labels import get_distinct_variable, take_words
from .phrases import format_range, get_count_noun, is_numeric, is_term, merge_bands

MAX_PART_LENGTH = 40
# "High" and "low" describe a range that holds at most this share of all rows.
_MAX_EXTREME_SHARE = 0.65
_AMBIGUOUS_LABEL = re.compile(
    r"^.{0,3}$|^[^a-z]*\d|^(yes|no$|none|all|both|other|unknown|low|medium|high|small|large|good|bad|very|somewhat"
    r"|neither|strongly|agree|disagree|never|rarely|sometimes|often|always|normal|absent|present)\b",
    re.IGNORECASE,
)
# A column name such as "q7" or "A9" is not a word, and needs its answer.
_CODE_NAME = re.compile(r"[A-Za-z]{0,3}\d[\w.]*|[A-Za-z]")
# The values of such a column say what a row is, so they need no column name.
_KIND_NAME = re.compile(
    r"(type|style|kind|category|class|genre|species|make|brand|sex|gender)$", re.IGNORECASE
)
_QUESTION_OPENING = re.compile(
    r"^(?:(?:do|did|have|are|were|would|will|can) you (?:ever |currently )?(?:consider yourself (?:to be )?)?"
    r"|(?:what|which) (?:is|was|are) your |how (?:often|much|many times) (?:do|did) you |your )",
    re.IGNORECASE,
)
# The verb that ends a multi-select question, as in "Which films have you seen?".
_QUESTION_VERB = re.compile(r"\b(?:do|did|have) you (?:ever )?(\w+(?: (?:about|in|to|for|with))?)\?")
_PHRASE_BOUNDARY = re.compile(r", | \(| (?:in|on|at|for|with|when|that|during|over|from|since) ")
# A yes/no column that matches is negated by "not", and any other by "no": "not spicy", but "no backbone".
_ADJECTIVE = re.compile(
    r"^an? |(?:[^aeio]y|ic|ous|ful|ive|ed|ing|ient|ant|al|[ai]ble|less|er|borne"
    r"|\b(?:fast|slow|cheap|new|old|fresh|good|bad|safe|clean|open|male|female|senior|late|online|fun|paid))$",
    re.IGNORECASE,
)


class NamePart(NamedTuple):
    """One of the two parts of a name, such as ("high ", "price", "") or ("", "q7", ": Never")."""

    prefix: str
    subject: str
    suffix: str = ""

    def __str__(self) -> str:
        return "".join(self)

    @property
    def is_negative(self) -> bool:
        return self.prefix.startswith(("no ", "not ", "fewer "))

    def join(self, other: NamePart) -> str:
        """Join two parts, writing a common prefix and suffix once: "high price and horsepower"."""
        if (self.prefix, self.suffix) == (other.prefix, other.suffix) != ("", ""):
            conjunction = "or" if self.prefix.startswith(("no ", "not ")) else "and"
            return f"{self.prefix}{self.subject} {conjunction} {other.subject}{self.suffix}"
        # In "not spicy, cheap" the negation would seem to cover both.
        return f"{other}, {self}" if self.is_negative and not other.is_negative else f"{self}, {other}"


def is_typical(finding: Finding) -> bool:
    """Return whether `finding` holds for most of the cluster: its values are the majority, or nearly absent."""
    return finding.share >= 0.5 if finding.difference > 0 else finding.share <= 0.2


def build_name_part(finding: Finding, extractor: FindingExtractor) -> NamePart:
    """Word `finding`, qualified by "more", "fewer" or a negation where needed."""
    variable = get_distinct_variable(extractor.profile.source, finding.variable_index)
    if is_term(variable):
        return NamePart("", f"“{variable.item_and_group[0]}”")
    is_higher = finding.difference > 0
    if finding.is_about_missing:
        question = variable.item_and_group[1] if variable.option else variable.display_name
        part = NamePart("", _shorten_subject(str(question)), " missing")
    elif _is_yes_no(variable) and finding.codes[0] < 2:
        part, negation = _build_indicator_part(variable)
        is_higher = is_higher == (finding.codes[0] == min(1, variable.missing_code - 1))
        if is_typical(finding) and _CODE_NAME.fullmatch(str(part)):
            return part._replace(suffix=": yes" if is_higher else ": no")
        if is_typical(finding) and not is_higher:
            return part._replace(prefix=negation + part.prefix)
    else:
        part = _build_value_part(finding, variable, extractor)
    if variable.kind == "distribution" or not is_typical(finding):
        return part._replace(prefix=f"{'more' if is_higher else 'fewer'} {part.prefix}")
    return part if is_higher else part._replace(prefix=f"not {part.prefix}")


def _is_yes_no(variable: Variable) -> bool:
    return variable.is_checkbox or (variable.is_indicator and is_no_yes_pair(*(*variable.labels, "")[:2]))


def _build_indicator_part(variable: Variable) -> tuple[NamePart, str]:
    """Return the part for rows with a yes, and the word that negates it."""
    item, question = variable.item_and_group
    if variable.checked_code is not None and not is_checked_label(variable.labels[variable.checked_code]):
        item = variable.labels[variable.checked_code]
    subject = _shorten_subject(item)
    if variable.is_checkbox and re.match(r"(none|all|other)\b", subject, re.IGNORECASE):
        return NamePart("", _shorten_subject(question or str(variable.name)), f": {subject}"), "not "
    if verb := _QUESTION_VERB.search(question):
        return NamePart(f"{verb[1]} ", subject), "not "
    if variable.is_checkbox and " " in item.strip():
        return NamePart("", f"“{_shorten_text(item)}”"), "not "
    if prefix := re.match(r"(is|has) (?=\w)", subject, re.IGNORECASE):
        return NamePart("", subject[prefix.end() :]), "not " if prefix[1].lower() == "is" else "no "
    is_predicate = variable.is_checkbox or "?" in item or _ADJECTIVE.search(subject)
    return NamePart("", subject), "not " if is_predicate else "no "


def _build_value_part(finding: Finding, variable: Variable, extractor: FindingExtractor) -> NamePart:
    """Build the part for the values of `finding`, ignoring the sign of its difference."""
    codes, (item, question) = finding.codes, variable.item_and_group
    name = _shorten_subject(item)
    cluster_counts, overall_counts, _ = extractor.get_counts(finding.variable_index)
    magnitude = _find_magnitude_word(finding, overall_counts)
    if is_numeric(variable):
        values = _format_numbers(variable, codes)
        if (noun := get_count_noun(variable.display_name)) and values != "1" and not variable.intervals:
            return NamePart("no " if values == "0" else f"{values} ", noun)
        if re.search(r"\brank", question, re.IGNORECASE):
            return NamePart("", name, f" ranked {values}")
        if values == "0":
            return NamePart("zero ", name)
        # The range of a few whole numbers is as short as a word, and an item of a question is not a quantity.
        if magnitude and variable.kind == "interval" and not question:
            return NamePart(f"{magnitude} ", name)
        return NamePart("", name, f" {values}" if len(codes) > 1 or variable.intervals else f" = {values}")
    if bands := merge_bands(variable, codes):
        return NamePart("", name, f" {bands}")
    if variable.is_ordered and finding.difference > 0:
        codes = _find_majority_levels(codes, cluster_counts)
    labels = [_shorten_text(variable.labels[code]) for code in codes]
    if variable.is_ordered and len(labels) > 2:
        if magnitude and variable.kind != "distribution":
            return NamePart(f"{magnitude} ", name)
        return NamePart("", name, f": {labels[0]} to {labels[-1]}")
    # A comma separates the two parts of a name, so a list of values has none.
    values = " or ".join(labels)
    return (
        NamePart("", values)
        if _is_self_descriptive(finding, extractor)
        else NamePart("", name, f": {values}")
    )


def _find_majority_levels(codes: tuple[int, ...], cluster_counts: np.ndarray) -> tuple[int, ...]:
    """Return the one level or two adjacent levels of `codes` that hold most of the cluster, or else `codes`."""
    for length in range(1, min(3, len(codes))):
        windows = [codes[start : start + length] for start in range(len(codes) - length + 1)]
        window = max(windows, key=lambda each: cluster_counts.take(each).sum())
        if cluster_counts.take(window).sum() > cluster_counts.sum() / 2:
            return window
    return codes


def _find_magnitude_word(finding: Finding, overall_counts: np.ndarray) -> str | None:
    """Return "low", "medium" or "high" by the shares of all rows below and above a range, if one of them fits."""
    variable, first, last = finding.variable, finding.codes[0], finding.codes[-1]
    counts = overall_counts[: variable.n_answer_levels]
    is_point = variable.intervals and variable.intervals[first].left == variable.intervals[last].right
    if not variable.is_ordered or is_point or not counts.any():
        return None
    below, above = counts[:first].sum() / counts.sum(), counts[last + 1 :].sum() / counts.sum()
    if 1 - below - above > _MAX_EXTREME_SHARE:
        return None
    low, high = ("early", "late") if isinstance(variable.axis, DateAxis | TimeAxis) else ("low", "high")
    # The middle of the range is in the top, the bottom or the middle third of the rows.
    return high if below - above > 1 / 3 else low if above - below > 1 / 3 else "medium"


def _format_numbers(variable: Variable, codes: tuple[int, ...]) -> str:
    """Format a range of a numeric variable briefly: "4", "1–3", "6+", "> 176" or "8.3–9"."""
    first, last = codes[0], codes[-1]
    is_last = last == variable.missing_code - 1
    if variable.intervals:
        ends = variable.intervals[first].left, variable.intervals[last].right
        low, high = (format_axis_value(variable, end) for end in ends)
    else:
        low, high = variable.labels[first], variable.labels[last]
    if low == high:
        return low
    if variable.axis is None or variable.axis.name != "number":
        return format_range(variable, first, last)
    if is_last:
        return f"> {low}" if variable.intervals and not variable.intervals[first].closed_left else f"{low}+"
    if first == 0 and variable.intervals:
        return f"{'≤' if variable.intervals[last].closed_right else '<'} {high}"
    return f"{low} to {high}" if low.startswith("-") else f"{low}–{high}"


def _is_self_descriptive(finding: Finding, extractor: FindingExtractor) -> bool:
    """Return whether the values are unambiguous without the column name: "Has children", but not "flat" or "B"."""
    variable, profile = finding.variable, extractor.profile
    labels = {variable.labels[code] for code in finding.codes}
    others = (each for each in profile.variables[profile.source.n_sparse_variables :] if each is not variable)
    return (
        variable.kind in ("nominal", "binary")
        and not variable.n_scale_levels
        and not any(_AMBIGUOUS_LABEL.search(label) or is_off_scale(label) for label in labels)
        and (
            all(label[0].isupper() for label in labels) or bool(_KIND_NAME.search(str(variable.display_name)))
        )
        and all(labels.isdisjoint(other.labels) for other in others)
    )


def _shorten_subject(text: str) -> str:
    """Reduce a column name or a question to its subject: "Do you smoke?" to "smoke", "unit_price" to "unit price"."""
    if re.fullmatch(r"[^\W\d_]+(_[^\W\d_]+)+", text):
        text = text.replace("_", " ")
    return _shorten_text(_QUESTION_OPENING.sub("", " ".join(text.split())).rstrip("?:") or text)


def _shorten_text(text: str) -> str:
    """Fit `text` into `MAX_PART_LENGTH`, at the end of a phrase if possible, and else at the end of a word."""
    if len(text) <= MAX_PART_LENGTH:
        return text
    if ": " in text[:MAX_PART_LENGTH]:
        return _shorten_text(text.split(": ", 1)[1])
    head = take_words(text, MAX_PART_LENGTH)
    stops = [match.start() for match in _PHRASE_BOUNDARY.finditer(text) if 4 < match.start() <= len(head)]
    stop = next((stop for stop in stops if text[stop] == ","), max(stops, default=0))
    return (
        take_words(text, stop and stop + 1).rstrip(",")
        or f"{(head or text[:MAX_PART_LENGTH]).rstrip(',;:')}…"
    )
