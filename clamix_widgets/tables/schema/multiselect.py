"""Inference of the options of a multi-select question from delimited cells, list cells or ranked choices."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..distinct import natural_sort_key
from .factors import format_values, mask_values
from .indicators import explode_lists, split_cell
from .options import Option, OptionSet, SetKind
from .survey_text import find_off_scale_answers
from .variables import Variable, build_option_variable

MAX_OPTIONS = 200
# A part that only one row holds is a write-in answer.
_MIN_OPTION_ROWS = 2
_DELIMITERS = (";", "|", "\n", ",")
_MAX_TESTED_CELLS = 2_000
_MAX_SINGLE_OPTIONS = 2
_GROUPED_NUMBER = re.compile(r"\W?\d{1,3}(,\d{3})+(\.\d+)?")

type Parts = tuple[str, ...]


def find_delimiter(cells: Sequence[Any], is_declared: bool = False) -> str | None:
    """Return the delimiter if the distinct `cells` are combinations of options, and otherwise None.

    >>> find_delimiter(["Chess", "Chess, Go", "Go", "Go, Pool", "Chess, Pool"])
    ','
    >>> find_delimiter(["Lyon, France", "Paris, France", "Rome, Italy", "Italy"]) is None
    True
    """
    texts = [cell for cell in cells[:: len(cells) // _MAX_TESTED_CELLS + 1] if isinstance(cell, str)]
    joined = "".join(texts)
    counts = {each: sum(each in text for text in texts) if each in joined else 0 for each in _DELIMITERS}
    for delimiter in filter(counts.__getitem__, _DELIMITERS):
        if _are_combinations(list(_parse_cells(texts, delimiter).values()), delimiter):
            return delimiter
    return max(counts, key=counts.__getitem__) if is_declared else None


def infer_delimited_options(
    columns: Mapping[Hashable, pd.Series],
    title: str,
    delimiter: str,
    missing_values: tuple,
    is_declared: bool = False,
) -> list[Variable]:
    """Infer the options of one column of delimited cells or, without a `delimiter`, of several of single choices.

    Unless `is_declared`, an off-scale answer is no option, and a cell that holds nothing else is missing.
    """
    cell_counts: Counter[Any] = Counter()
    for column in columns.values():
        cell_counts.update(mask_values(column, missing_values).value_counts().to_dict())
    row_counts: Counter[str] = Counter()
    options_by_cell = _parse_cells(list(+cell_counts), delimiter)
    for cell, options in options_by_cell.items():
        row_counts.update(dict.fromkeys(options, cell_counts[cell]))
    off_scale = set() if is_declared else _remove_off_scale_answers(row_counts)
    missing_values += tuple(
        cell for cell, options in options_by_cell.items() if options and off_scale.issuperset(options)
    )
    kind: SetKind = "delimited" if delimiter else "choices"
    option_set = OptionSet(kind, tuple(columns), title, delimiter, len(row_counts))
    return [replace(each, missing_values=missing_values) for each in _build_variables(row_counts, option_set)]


def infer_list_options(name: Hashable, column: pd.Series, title: str, is_declared: bool) -> list[Variable]:
    """Infer the options of list cells. Return [] for vectors, records and other containers that are not sets."""
    cells = column.iloc[:_MAX_TESTED_CELLS].dropna().tolist()
    if any(isinstance(cell, Mapping) for cell in cells):
        return []
    try:
        if not is_declared and not all(map(_is_set_like, cells[:100])):
            return []
        _, codes, values = explode_lists(column)
    except TypeError, NotImplementedError:
        return []
    row_counts = Counter(dict(zip(values, np.bincount(codes, minlength=len(values)).tolist(), strict=True)))
    if len(set(row_counts.values())) == 1 and row_counts.total() == len(values) * column.count():
        return []
    if not is_declared:
        _remove_off_scale_answers(row_counts)
    return _build_variables(row_counts, OptionSet("list", (name,), title, "", len(row_counts)))


def _remove_off_scale_answers(row_counts: Counter[Any]) -> set[str]:
    """Delete the off-scale answers from `row_counts`, and return them."""
    off_scale = set(find_off_scale_answers(row_counts))
    for answer in off_scale:
        del row_counts[answer]
    return off_scale


def _is_set_like(cell: Any) -> bool:
    """Return whether `cell` holds text, or distinct whole numbers, unlike a vector of measurements."""
    elements = [each for each in (cell if pd.api.types.is_list_like(cell) else [cell]) if each is not None]
    return all(isinstance(each, str) for each in elements) or (
        all(map(pd.api.types.is_integer, elements)) and len(set(elements)) == len(elements)
    )


def _build_variables(row_counts: Counter[Any], option_set: OptionSet) -> list[Variable]:
    values = [value for value, count in row_counts.most_common(MAX_OPTIONS) if count >= _MIN_OPTION_ROWS]
    values.sort(key=natural_sort_key)
    stem = option_set.columns[0] if len(option_set.columns) == 1 else option_set.title
    return [
        build_option_variable(f"{stem}: {label}", Option(value, option_set, label))
        for value, label in zip(values, format_values(values), strict=True)
    ]


def _parse_cells(cells: Sequence[Any], delimiter: str) -> dict[Any, Parts]:
    """Split each cell into its options, and keep together the parts of an option that contains commas."""
    parts_by_cell = {cell: split_cell(cell, delimiter) for cell in cells}
    if delimiter != ",":
        return parts_by_cell
    previous_parts, next_parts = defaultdict(set), defaultdict(set)
    for parts in parts_by_cell.values():
        for first, second in pairwise(("", *parts, "")):
            next_parts[first].add(second)
            previous_parts[second].add(first)
    cell_counts = Counter(chain.from_iterable(parts_by_cell.values()))
    is_capitalized = not any(part[:1].islower() for part in next_parts[""] if len(previous_parts[part]) > 1)

    def continues_option(previous: str, part: str) -> bool:
        is_write_in = cell_counts[part] == 1 and "" in next_parts[previous]
        is_inseparable = len(next_parts[previous]) == 1 or (
            is_capitalized and part[0].islower() and previous[0].isupper() and not is_write_in
        )
        return len(previous_parts[part]) == 1 and is_inseparable

    def join_parts(parts: Parts) -> Parts:
        options = list(parts[:1])
        for previous, part in pairwise(parts):
            if continues_option(previous, part):
                options[-1] += f"{',' if previous[-1].isdigit() and part[0].isdigit() else ', '}{part}"
            else:
                options.append(part)
        return tuple(options)

    return {cell: join_parts(parts) for cell, parts in parts_by_cell.items()}


def _are_combinations(cells: Sequence[Parts], delimiter: str) -> bool:
    """Return whether the options of distinct `cells` combine freely, unlike those of prose, places or rankings."""
    if _are_tuples(cells):
        return False
    cells = _remove_write_ins(cells)
    combinations = [parts for parts in cells if len(parts) > 1]
    cell_counts = Counter(chain.from_iterable(map(set, cells)))
    if not combinations or min(cell_counts.values()) == len(cells) or _are_numbers(combinations, delimiter):
        return False
    next_options = defaultdict(set)
    for parts in cells:
        for first, second in pairwise(("", *parts, "")):
            next_options[first].add(second)
    # Options recur in different cells, at different positions, and before different options.
    n_recurring = sum(count for count in cell_counts.values() if count > 1)
    movable = next_options[""].intersection(chain.from_iterable(parts[1:] for parts in combinations))
    n_branching = sum(len(next_options[parts[0]]) > 1 for parts in combinations)
    return (
        n_recurring >= 0.7 * cell_counts.total()
        and sum(cell_counts[option] for option in movable) >= 0.25 * cell_counts.total()
        and n_branching >= 0.5 * len(combinations)
    )


def _are_tuples(cells: Sequence[Parts]) -> bool:
    """Return whether each position has its own meaning, as in routes, scores and "Surname, Given name".

    Such cells have one length, and either repeat a part or are pairs that occur in both orders.
    """
    distinct = set(filter(None, cells))
    return len(set(map(len, distinct))) == 1 and any(
        len(set(parts)) < len(parts) or (len(parts) == 2 and parts[::-1] in distinct) for parts in distinct
    )


def _remove_write_ins(cells: Sequence[Parts]) -> list[Parts]:
    """Remove each cell that extends another by a part that occurs nowhere else."""
    cell_counts, distinct = Counter(chain.from_iterable(cells)), set(cells)
    remaining = [
        parts
        for parts in cells
        if not (len(parts) > 1 and cell_counts[parts[-1]] == 1 and parts[:-1] in distinct)
    ]
    # In a small table, a real option can also occur once.
    return remaining if len(cells) - len(remaining) > _MAX_SINGLE_OPTIONS else list(cells)


def _are_numbers(combinations: Sequence[Parts], delimiter: str) -> bool:
    """Return whether the cells are decimals, grouped digits or coordinates. Tools list codes in increasing order."""
    if delimiter != "," or not all(re.fullmatch(r"\W?[\d.,]+\W*", part) for part in chain(*combinations)):
        return False
    if all(_GROUPED_NUMBER.fullmatch(",".join(parts)) for parts in combinations):
        return True
    return all(len(parts) == 2 for parts in combinations) and not all(
        first.isdecimal() and second.isdecimal() and int(first) < int(second)
        for first, second in combinations
    )
