"""Rating scales: which columns share one, the order of its levels, and the encoding of answers."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..limits import format_truncated_list
from .factors import normalize_value, to_value_tuple
from .survey_text import MIN_SCALE_LEVELS, detect_scale_levels, infer_level_order
from .variables import Variable

MAX_LEVELS = 101
# A longer scale must be declared, because it is usually an age or a count among the items.
MAX_INFERRED_LEVELS = 11
# An item may have a few off-scale answers, such as "Don't know".
_MAX_ITEM_ANSWERS = MAX_INFERRED_LEVELS + 3
_MISSING_CODE_GAPS = ((-1, 1), (7, 9))
_ADVICE = (
    "Give the scale from lowest to highest as levels=[...], and any answers outside it as "
    "missing_values=[...]."
)


@dataclass(frozen=True)
class RatingScale:
    """A scale that several columns share.

    Parameters
    ----------
    levels : tuple
        The levels, lowest first.
    items : tuple of hashable
        The columns that use the scale.
    missing_values : tuple, default=()
        The answers that are off the scale, such as "Don't know".
    is_text : bool, default=False
        Whether an item is a nominal variable, which is clustered as categories.
    is_certain : bool, default=True
        False if the order of `levels` is a guess that the user should confirm.
    """

    levels: tuple[Any, ...]
    items: tuple[Hashable, ...]
    missing_values: tuple[Any, ...] = ()
    is_text: bool = False
    is_certain: bool = True


def validate_levels(levels: Any, missing_keys: Collection[Any] = ()) -> tuple[Any, ...]:
    """Return `levels` without `missing_keys`, checked to be an ordered list of distinct values."""
    if not pd.api.types.is_list_like(levels, allow_sets=False):
        raise TypeError(f"levels must list the answers in order, such as range(1, 8); got {levels!r}.")
    levels = tuple(level for level in to_value_tuple(levels) if normalize_value(level) not in missing_keys)
    if len(set(map(normalize_value, levels))) < len(levels) or any(map(pd.isna, levels)):
        raise ValueError(
            f"levels must name each answer once, all different and none missing; got {_format(levels)}."
        )
    return levels


def uses_scale(answers: Iterable[Any], levels: Sequence[Any]) -> bool:
    """Return whether most `answers` are `levels`, and enough of them to rule out a 1/2 code for sex."""
    keys = set(map(normalize_value, answers))
    n_shared = len(keys.intersection(map(normalize_value, levels)))
    return 2 * n_shared > len(keys) and n_shared >= min(MIN_SCALE_LEVELS, len(levels))


def find_rating_scale(variables: Sequence[Variable], levels: Sequence[Any] = ()) -> RatingScale | None:
    """Find the variables that use `levels`, or else the scale that the most `variables` share."""
    candidates = [
        variable
        for variable in variables
        if 2 <= len(variable.values) <= max(_MAX_ITEM_ANSWERS, len(levels) + 3)
        and variable.kind != "distribution"
        and (variable.axis is None or variable.axis.name == "number")
    ]
    is_certain = True
    if len(levels):
        levels = validate_levels(levels)
        items = [variable for variable in candidates if uses_scale(variable.values, levels)]
        if len(levels) < 2:
            raise ValueError(f"A scale needs two or more levels, all different; got {_format(levels)}.")
        if not items:
            raise ValueError(f"No column has the answers {'; '.join(map(str, levels))}.")
    elif len(items := _find_largest_item_group(candidates)) > 1:
        try:
            answers = {item.name: list(map(normalize_value, item.values)) for item in items}
            levels = _infer_levels(answers, _get_level_orders(items))
        except ValueError:
            levels, is_certain = infer_level_order(max((item.labels for item in items), key=len))[0], False
    else:
        return None
    level_keys = set(map(normalize_value, levels))
    values = dict.fromkeys(chain.from_iterable((*item.values, *item.missing_values) for item in items))
    return RatingScale(
        tuple(levels),
        tuple(item.name for item in items),
        tuple(value for value in values if normalize_value(value) not in level_keys),
        any(item.kind == "nominal" for item in items),
        is_certain,
    )


def _find_largest_item_group(variables: Sequence[Variable]) -> list[Variable]:
    """Find the largest group of variables whose answers are all levels of one member."""
    keys = [frozenset(map(normalize_value, variable.values)) for variable in variables]
    groups = (
        [
            variable
            for variable, answers in zip(variables, keys, strict=True)
            if answers <= scale and len(answers) >= MIN_SCALE_LEVELS
        ]
        for scale in dict.fromkeys(keys)
    )
    return max(groups, key=len, default=[])


def encode_ratings(
    table: pd.DataFrame, levels: Iterable[Any] | None = None, missing_values: Any = None, schema: Any = None
) -> tuple[NDArray[np.uint8], RatingScale]:
    """Encode every column of `table` on one shared scale, and return the codes and the scale.

    Blank answers and `missing_values` have the code ``len(scale.levels)``. Without `levels`, the order
    comes from the `Schema`, from ordered categoricals, from the answers' words, or from their numbers.

    >>> table = pd.DataFrame({"tasty": [1, 4, 99], "cheap": [2, None, 4]})
    >>> codes, scale = encode_ratings(table, missing_values=99)
    >>> codes.tolist(), scale.levels
    ([[0, 1], [3, 4], [4, 3]], (1, 2, 3, 4))
    """
    missing_keys = dict.fromkeys(map(normalize_value, ("", *to_value_tuple(missing_values))))
    variables = {name: schema[name] for name in table.columns if schema is not None and name in schema}
    factorized = {name: _factorize_item(name, column) for name, column in table.items()}
    item_missing_keys = {
        name: set(map(normalize_value, variable.missing_values)) for name, variable in variables.items()
    }
    off_scale = list(chain.from_iterable(item_missing_keys.values()))
    if levels is None:
        answers, orders = {}, {}
        for (name, (_, keys)), dtype in zip(factorized.items(), table.dtypes, strict=True):
            fitted_keys = map(normalize_value, variables[name].values if name in variables else ())
            ignored = {*missing_keys, *item_missing_keys.get(name, ())}
            answers[name] = [key for key in dict.fromkeys([*keys, *fitted_keys]) if key not in ignored]
            if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
                orders[name] = [level for level in dtype.categories if normalize_value(level) not in ignored]
        orders |= _get_level_orders(variables.values())
        levels = _infer_levels(answers, orders)
        off_scale += chain.from_iterable(
            each.values[each.n_scale_levels :] for each in variables.values() if each.n_scale_levels
        )
        if not orders:
            off_scale += chain.from_iterable(answers.values())
    levels = validate_levels(levels, missing_keys)
    if not 1 <= len(levels) <= MAX_LEVELS:
        raise ValueError(f"A scale must have from 1 to {MAX_LEVELS} levels, got {len(levels)}.")

    code_by_key = {normalize_value(level): code for code, level in enumerate(levels)}
    missing_keys |= dict.fromkeys(key for key in map(normalize_value, off_scale) if key not in code_by_key)
    code_by_key |= dict.fromkeys(missing_keys, len(levels))
    codes = np.empty(table.shape, dtype=np.uint8, order="F")
    for index, (name, (key_codes, keys)) in enumerate(factorized.items()):
        if unknown := [key for key in keys if key not in code_by_key]:
            raise ValueError(
                f"Item {name!r} has answers that are not on the scale {_format(levels)}: {_format(unknown)}. "
                + _ADVICE
            )
        lookup = [len(levels) if key in item_missing_keys.get(name, ()) else code_by_key[key] for key in keys]
        # pandas gives blanks the code -1, which selects the last element.
        codes[:, index] = np.array([*lookup, len(levels)], dtype=np.uint8)[key_codes]
    return codes, RatingScale(levels, tuple(table.columns), tuple(key for key in missing_keys if key != ""))


def _factorize_item(name: Hashable, column: pd.Series) -> tuple[NDArray[np.intp], list[Any]]:
    try:
        codes, answers = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Item {name!r} holds collections: each argument must be a string or a number ({error})."
        ) from error
    if len(answers) > 10 * MAX_LEVELS:
        raise ValueError(f"Item {name!r} has {len(answers):,} distinct values: it is not a rating. Drop it.")
    return codes, [normalize_value(answer) for answer in answers.tolist()]


def _get_level_orders(variables: Iterable[Variable]) -> dict[Hashable, list[Any]]:
    """Return the ordered levels of each non-numeric variable that has an order."""
    return {
        variable.name: list(variable.values[: variable.n_scale_levels or None])
        for variable in variables
        if variable.axis is None and variable.is_ordered
    }


def _infer_levels(
    answers: Mapping[Hashable, list[Any]], orders: Mapping[Hashable, list[Any]]
) -> Sequence[Any]:
    """Find the one scale that agrees with each item's `answers` and with the known `orders`."""

    def find_conflicts(levels: Sequence[Any]) -> list[Hashable]:
        return [name for name, order in orders.items() if order != [each for each in levels if each in order]]

    distinct = list(dict.fromkeys(chain(*answers.values(), *orders.values())))
    is_text = len(distinct) <= MAX_LEVELS and all(isinstance(answer, str) for answer in distinct)
    if is_text and (detected := detect_scale_levels(distinct)) and not find_conflicts(detected):
        return detected
    if not orders:
        return _infer_integer_levels(answers, distinct)
    longest = max(orders.values(), key=len)
    for name in find_conflicts(longest):
        raise ValueError(
            f"All items must share one scale, but {name!r} is ordered {_format(orders[name])} and another is "
            f"ordered {_format(longest)}. Fit them separately, or give one order as levels=[...]."
        )
    return longest


def _infer_integer_levels(answers: Mapping[Hashable, list[Any]], distinct: list[Any]) -> range:
    """Return every integer from the lowest to the highest of the `distinct` answers."""
    if not distinct:
        raise ValueError("There is no answer to fit: every cell is blank or one of missing_values.")
    if fractions := [answer for answer in distinct if isinstance(answer, float)]:
        raise ValueError(f"Ratings must be whole numbers, but some are {_format(fractions)}. {_ADVICE}")
    if not all(isinstance(answer, int) for answer in distinct):
        raise ValueError(f"The answers have no known order: {_format(sorted(distinct, key=str))}. {_ADVICE}")

    used = sorted(distinct)
    if used[-1] - used[0] >= MAX_INFERRED_LEVELS:
        widest = max(answers, key=lambda name: max(answers[name], default=0) - min(answers[name], default=0))
        raise ValueError(
            f"The answers run from {used[0]} to {used[-1]}, too wide for a rating scale; item {widest!r} "
            f"has {_format(sorted(answers[widest]))}. Drop any column that is not a rating. {_ADVICE}"
        )
    # A single unused level can be chance, unless the value beyond it is a common missing-value code.
    breaks = [high - low > 2 or (low, high) in _MISSING_CODE_GAPS for low, high in pairwise(used)]
    runs = sorted(np.split(used, np.flatnonzero(breaks) + 1), key=len)
    if len(runs) > 1 and len(runs[-1]) >= 4 and len(runs[0]) <= 2:
        raise ValueError(
            f"The answers {_format(runs[0].tolist())} lie apart from {_format(runs[-1].tolist())}, like "
            f"missing-value codes. {_ADVICE}"
        )
    return range(used[0], used[-1] + 1)


def _format(answers: Iterable[Any]) -> str:
    return f"[{format_truncated_list(answers, 12)}]"
