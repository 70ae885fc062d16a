"""Inference of the multi-select questions that a table spreads over one checkbox column for each option."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .factors import normalize_value
from .options import Option, OptionSet
from .survey_text import find_off_scale_answers, parse_boolean, split_question
from .variables import Variable, build_option_variable

_NUMBERED_NAME = re.compile(r"(.*[^\W_])(?:[_.]+|(?<=\d)r)\d+")
_CHECK_MARKS = {"x", "✓", "✔", "on"}
_OFF_SCALE_REASON = "a non-answer to a multi-select question"


def infer_checkbox_options(
    variables: Sequence[Variable],
    wording: Mapping[Hashable, Hashable],
    declared_sets: Collection[Mapping[str, Any]],
) -> list[Variable]:
    """Return the option that replaces each of `variables` that belongs to a group of checkboxes.

    `wording` maps every column of the table to its question, or else to its name. `declared_sets` are the
    multiple-response sets of an SPSS file.
    """
    ungrouped = {variable.name: variable for variable in variables if variable.option is None}
    options = []
    for declared in declared_sets:
        checked_values = {
            name: value for name, value in (declared["counted_values"] or {}).items() if name in wording
        }
        members = [ungrouped.pop(name) for name in checked_values if name in ungrouped]
        options += _build_options(members, checked_values, declared["label"])

    groups = defaultdict(list)
    for variable in ungrouped.values():
        if variable.is_checkbox or (variable.missing_code == 1 and variable.values):
            groups[_get_question(variable.name, wording[variable.name], variable.labels[-1])].append(variable)
    for question, members in groups.items():
        if question and len(members) > 1:
            checked_values = {member.name: member.values[-1] for member in members}
            # An excluded column of the question, such as "None of these", still shows that a row answered.
            columns = {
                name: checked_values.get(name)
                for name, text in wording.items()
                if name in checked_values or (name not in ungrouped and _get_question(name, text) == question)
            }
            options += _build_options(members, columns, question)
    return options


def _get_question(name: Hashable, wording: Hashable, option: str = "") -> str:
    """Return the question of a checkbox from its wording, or else the stem of a name such as "Q4_2", or else ""."""
    text, option = " ".join(str(wording).split()), " ".join(option.split())
    if question := split_question(text)[1]:
        return question
    escaped = re.escape(option)
    if option and (match := re.fullmatch(rf"(.+?)[\s:|–\[(-]+{escaped}[\])]?|{escaped} \((.+)\)", text)):
        return match[1] or match[2]
    if wording != name and text.endswith("?"):
        return text
    return match[1] if (match := _NUMBERED_NAME.fullmatch(str(name))) else ""


def _build_options(
    members: Sequence[Variable], checked_values: Mapping[Hashable, Any], title: str
) -> list[Variable]:
    """Build the options of one question. An off-scale checkbox, such as "Don't know", is background instead."""
    labels = [_get_option_label(member, checked_values[member.name]) for member in members]
    if len(set(labels)) < len(labels):
        labels = [split_question(member.display_name)[0] for member in members]
    if len(set(labels)) < len(labels):
        labels = [str(member.name) for member in members]
    off_scale_labels = find_off_scale_answers(labels)
    off_scale = {
        member.name: replace(member, background_reason=_OFF_SCALE_REASON)
        for member, label in zip(members, labels, strict=True)
        if label in off_scale_labels
    }
    columns = tuple(name for name in checked_values if name not in off_scale)
    option_set = OptionSet("checkboxes", columns, title, "", len(members) - len(off_scale))
    return [
        off_scale.get(member.name)
        or replace(
            build_option_variable(member.name, Option(checked_values[member.name], option_set, label)),
            missing_values=member.missing_values,
            background_reason=member.background_reason,
        )
        for member, label in zip(members, labels, strict=True)
    ]


def _get_option_label(variable: Variable, checked_value: Any) -> str:
    """Return the text of a checked cell, unless it is a code or a check mark, and then the column's item."""
    key = normalize_value(checked_value)
    if isinstance(key, str) and parse_boolean(key) < 0 and key.lower() not in _CHECK_MARKS:
        return " ".join(key.split())
    return split_question(variable.display_name)[0]
