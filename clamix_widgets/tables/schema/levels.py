"""The order of a categorical column's levels, and which of them are off the scale."""

import numbers
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple
lazy import difflib

from ..distinct import natural_sort_key
from ..limits import format_truncated_list
from .factors import format_values, normalize_value
from .identifiers import has_code_name
from .survey_text import MAX_SCALE_LEVELS, detect_scale_levels, find_off_scale_answers, is_no_yes_pair
from .variables import Kind, Variable


class LevelOrder(NamedTuple):
    """A permutation of values, and the `Variable` fields that describe it."""

    kind: Kind
    indices: Sequence[int]
    n_scale_levels: int = 0
    n_off_scale_levels: int = 0


def build_categorical_variable(
    name: Hashable, values: list[Any], dtype_order: str, column_type: str | None, levels: Sequence[Any]
) -> tuple[Variable, list[int]]:
    """Build the variable of the distinct `values`, and return it with the code of each value.

    `dtype_order` is "ordered" or "unordered" for a categorical dtype, and "" for other dtypes.
    """
    if levels:
        level_values, codes = _apply_levels(name, values, levels)
        is_nominal = len(level_values) > len(levels) or column_type == "nominal"
        order = LevelOrder("nominal" if is_nominal else "ordered", (), len(levels))
    else:
        order = _infer_order(
            values, dtype_order == "ordered", column_type, bool(dtype_order) or has_code_name(name)
        )
        level_values = [values[index] for index in order.indices]
        codes = sorted(range(len(values)), key=order.indices.__getitem__)
    kind, n_scale_levels = order.kind, order.n_scale_levels
    if column_type == "binary":
        if len(level_values) != 2:
            raise ValueError(
                f"column_types declares {name!r} as binary, but its values are "
                f"{format_truncated_list(level_values)}. Give no and yes in levels, and others in missing_values."
            )
        kind = "binary"
    elif column_type == "ordered" and kind == "nominal":
        answers = level_values[: len(level_values) - order.n_off_scale_levels]
        if not (n_scale_levels or dtype_order or all(re.search(r"\d", str(value)) for value in answers)):
            raise ValueError(
                f"column_types declares {name!r} as ordered, but {format_truncated_list(values)} have no "
                "known order. Give it in levels."
            )
        n_scale_levels = n_scale_levels or len(answers)
        kind = "ordered" if n_scale_levels == len(level_values) else "nominal"
    is_boolean = all(isinstance(value, bool) for value in level_values)
    labels = (
        tuple("yes" if value else "no" for value in level_values)
        if is_boolean
        else format_values(level_values)
    )
    is_nominal = kind == "nominal"
    return Variable(
        name,
        kind,
        labels,
        tuple(level_values),
        n_scale_levels=n_scale_levels * is_nominal,
        n_off_scale_levels=order.n_off_scale_levels * is_nominal,
    ), codes


def _apply_levels(name: Hashable, values: list[Any], levels: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """Return `levels` followed by the other `values`, and the index of each of `values` in that list."""
    code_by_key = {normalize_value(level): code for code, level in enumerate(levels)}
    level_values, codes = list(levels), []
    for value in values:
        codes.append(code := code_by_key.setdefault(normalize_value(value), len(code_by_key)))
        # The column's own spelling is kept, because rules and lazy engines compare with it.
        level_values[code : code + 1] = [value]
    if values and min(codes) >= len(levels):
        raise ValueError(
            f"Column {name!r} has none of the levels {format_truncated_list(levels)}; "
            f"its values are {format_truncated_list(values)}."
        )
    # A level may be unused, but one that resembles an off-scale value is misspelled.
    off_scale = [value for value in level_values[len(levels) :][:MAX_SCALE_LEVELS] if isinstance(value, str)]
    for code, level in enumerate(levels):
        if off_scale and isinstance(level, str) and code not in codes:
            for match in difflib.get_close_matches(level, off_scale, n=1, cutoff=0.8):
                raise ValueError(
                    f"Column {name!r} does not have the level {level!r}. Did you mean {match!r}?"
                )
    return level_values, codes


def _infer_order(values: list[Any], is_ordered: bool, column_type: str | None, has_codes: bool) -> LevelOrder:
    """Order the answers among `values`, and put the off-scale ones last. Numbers are a scale, unless `has_codes`."""
    off_scale_values = set(find_off_scale_answers(values))
    answers = [index for index, value in enumerate(values) if value not in off_scale_values]
    if is_ordered and answers:
        # "Not sure" between two levels of a declared order is its midpoint.
        answers = list(range(answers[0], answers[-1] + 1))
    if len(answers) in (0, len(values)) or column_type == "binary":
        return _order_answers(values, is_ordered, column_type)
    answer_values = [values[index] for index in answers]
    order = _order_answers(answer_values, is_ordered, column_type)
    keys = [normalize_value(answer_values[index]) for index in order.indices]
    is_numeric = not has_codes and all(isinstance(key, numbers.Real) for key in keys) and keys == sorted(keys)
    has_order = len(answers) > 1 and (order.kind != "nominal" or (is_numeric and column_type != "nominal"))
    off_scale = sorted(set(range(len(values))).difference(answers))
    indices = [*(answers[index] for index in order.indices), *off_scale]
    return LevelOrder("nominal", indices, len(answers) if has_order else order.n_scale_levels, len(off_scale))


def _order_answers(values: list[Any], is_ordered: bool, column_type: str | None) -> LevelOrder:
    identity = range(len(values))
    if column_type == "nominal":
        return LevelOrder("nominal", identity)
    if len(values) == 2:
        first, second = format_values(values)
        if is_no_yes_pair(first, second):
            return LevelOrder("binary", identity)
        if not is_ordered and is_no_yes_pair(second, first):
            return LevelOrder("binary", identity[::-1])
    if is_ordered or len(values) > MAX_SCALE_LEVELS:
        return LevelOrder("ordered" if is_ordered else "nominal", identity)
    texts = [str(value).strip() for value in values]
    scale = list(detect_scale_levels(list(dict.fromkeys(texts))))
    # A categorical order other than the alphabetical one is deliberate, and is kept.
    if values != sorted(values, key=str) and values != sorted(values, key=natural_sort_key):
        return LevelOrder("nominal", identity, len(scale) * (texts[: len(scale)] in (scale, scale[::-1])))
    rank_by_text = {text: rank for rank, text in enumerate(scale)}
    indices = sorted(identity, key=lambda index: rank_by_text.get(texts[index], len(scale)))
    return LevelOrder("nominal", indices, sum(text in rank_by_text for text in texts))
