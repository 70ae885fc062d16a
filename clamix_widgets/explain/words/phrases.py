"""Format a variable and a subset of its values as English phrases, for any column name."""

import re
from collections.abc import Hashable, Sequence
from itertools import pairwise

from ...tables.schema.axes import DateAxis, NumberAxis, TimeAxis
from ...tables.schema.survey_text import is_checked_label
from ...tables.schema.variables import Variable
from ..wording import format_axis_value, format_list
from .labels import MAX_LABEL_LENGTH, shorten_distinctly, truncate_label

# A question that several columns share is written once, so its limit is higher.
MAX_QUESTION_LENGTH = 160
# A column name longer than this is written after the value instead of before it.
MAX_SUBJECT_LENGTH = 32
MAX_LISTED_VALUES = 3
# A plural alone does not imply a count: "purchases" may be an amount, and "children" a yes/no item.
_COUNT_NAME = re.compile(r"(?:n|nr|num|number)[-_. ](?:of[-_. ])?([a-z]+s|children|people)", re.IGNORECASE)
_BAND = re.compile(r"(\d+)(?: ?[-–] ?(\d+)|\+| (?:and|or) (?:up|over|more|older))")


def quote_label(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    return f"“{truncate_label(text, max_length)}”"


def format_column_name(name: Hashable, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Format a column name for a sentence: unquoted if it is one word, otherwise quoted."""
    if not isinstance(name, str):
        return f"column {name}"
    is_word = re.fullmatch(r"\w([\w.-]*\w)?", name) and len(name) <= max_length
    return name if is_word else quote_label(name, max_length)


def is_numeric(variable: Variable) -> bool:
    """Return whether the values of `variable` are numbers, dates or durations."""
    return variable.axis is not None


def is_term(variable: Variable) -> bool:
    """Return whether `variable` indicates a term of a text column."""
    return variable.option is not None and variable.option.option_set.kind == "terms"


def shorten_level(variable: Variable, code: int) -> str:
    """Return the label of level `code`, shortened if necessary but distinct from the other levels' labels."""
    label = variable.labels[code]
    return (
        label if len(label) <= MAX_LABEL_LENGTH else shorten_distinctly(variable.labels, truncate_label)[code]
    )


def get_count_noun(name: Hashable) -> str | None:
    """Return the counted noun in a column name, such as "doors" for "num-of-doors", or None."""
    match = _COUNT_NAME.fullmatch(str(name))
    return match and match[1].lower()


def merge_bands(variable: Variable, codes: Sequence[int]) -> str | None:
    """Merge adjacent bands, such as "0-4", "5-9" and "10-14" into "0-14". Return None for other values."""
    bands = [band for code in codes if (band := _BAND.fullmatch(variable.labels[code]))]
    if len(bands) < max(2, len(codes)) or not all(
        a[2] and 0 <= int(b[1]) - int(a[2]) <= 1 for a, b in pairwise(bands)
    ):
        return None
    return f"{bands[0][1]}-{bands[-1][2]}" if bands[-1][2] else f"{bands[0][1]}+"


def format_categories(variable: Variable, codes: Sequence[int]) -> str:
    """Format `codes` as a list, or as a range if there are over `MAX_LISTED_VALUES`, which must be consecutive."""
    codes = sorted(codes) if variable.n_scale_levels else codes
    bands = merge_bands(variable, codes)
    labels = [bands] if bands else [f"“{shorten_level(variable, code)}”" for code in codes]
    return (
        format_list(labels, "or") if len(labels) <= MAX_LISTED_VALUES else f"from {labels[0]} to {labels[-1]}"
    )


def format_range(variable: Variable, first: int, last: int) -> str:
    """Format the codes `first` to `last` of a numeric variable: "7", "over 176", "at most 4", "3 to 5"."""
    if variable.intervals:
        start, end = variable.intervals[first], variable.intervals[last]
        lowest, highest, closed_low, closed_high = start.left, end.right, start.closed_left, end.closed_right
        low, high = format_axis_value(variable, lowest), format_axis_value(variable, highest)
    else:
        low, high, closed_low, closed_high = variable.labels[first], variable.labels[last], True, True
    preposition = {DateAxis: "on", TimeAxis: "at"}.get(type(variable.axis or NumberAxis()))
    over, under, at_least, at_most = (
        ("after", "before", f"{preposition} or after", f"{preposition} or before")
        if preposition
        else ("over", "under", "at least", "at most")
    )
    lower, upper = f"{at_least if closed_low else over} {low}", f"{at_most if closed_high else under} {high}"
    if low == high:
        return low
    if first == 0:
        return upper
    if last == variable.missing_code - 1:
        return lower
    if closed_low and closed_high:
        return f"{low} {'or' if last == first + 1 and not variable.intervals else 'to'} {high}"
    return f"{lower} and {f'up to {high}' if closed_high else upper}"


def format_predicate(variable: Variable, codes: Sequence[int], previous_question: str = "") -> str:
    """Format the plural verb phrase for rows with a value in `codes`: "have price over 16,500".

    The variable's shared question is omitted if it equals `previous_question`.
    """
    item, shared_question = variable.item_and_group
    has_context = shared_question and shared_question != previous_question
    context = f" in {format_column_name(shared_question, MAX_QUESTION_LENGTH)}" if has_context else ""
    name = quote_label(item) + context if shared_question else format_column_name(variable.display_name)
    is_question = "?" in str(variable.display_name)
    if variable.option is not None and list(codes) == [variable.missing_code]:
        return f"leave {format_column_name(shared_question)} unanswered"
    if is_term(variable):
        return f"mention {name}"
    if list(codes) == [variable.checked_code]:
        option = " ".join(variable.labels[codes[0]].split())
        return (
            f"select {name}"
            if option == item or is_checked_label(option)
            else f"select {quote_label(option)} in {name}"
        )
    if list(codes) == [variable.missing_code]:
        return f"leave {name} unanswered" if is_question else f"lack a value for {name}"
    if len(codes) == variable.missing_code > 1:
        return f"answer {name}" if is_question else f"have a value for {name}"
    if is_numeric(variable):
        values = format_range(variable, codes[0], codes[-1])
        noun = get_count_noun(variable.display_name)
        if noun and type(variable.axis) is NumberAxis and not re.search(r"\b1$|-|\.", values):
            return f"have {values} {noun}"
        values = re.sub(
            r"^at most (.*)", r"\1 or less", re.sub(r"^at least (?!.* and )(.*)", r"\1 or more", values)
        )
        if (
            not is_question
            and not shared_question
            and (len(name) <= MAX_SUBJECT_LENGTH or isinstance(variable.axis, DateAxis))
        ):
            return f"have {name} {_get_preposition(variable, values)}{values}"
    else:
        values = format_categories(variable, codes)
        # "body-style “wagon”" reads as a noun with its adjective, but "kids “Has children”" does not.
        is_phrase = variable.n_scale_levels or any(" " in variable.labels[code] for code in codes)
        if (
            name == variable.display_name
            and variable.kind != "binary"
            and (not is_phrase or values[0].isdigit())
        ):
            return f"have {name} {values}"
        values = values if is_question else re.sub("^from ", "a value from ", values)
    return f"answer {values} to {name}" if is_question else f"have {values} for {name}"


def _get_preposition(variable: Variable, values: str) -> str:
    if values.startswith(("over", "under", "after", "before", "on or", "at or")):
        return ""
    if values.endswith((" or less", " or more")) or values.startswith("at "):
        return "of "
    if " to " in values:
        return "from "
    return {DateAxis: "on ", TimeAxis: "at "}.get(type(variable.axis or NumberAxis()), "equal to ")
