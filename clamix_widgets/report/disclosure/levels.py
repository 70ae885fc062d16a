"""The levels of a variable that a report may name."""

import math
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...tables.schema.axes import NumberAxis
from ...tables.schema.binning import format_interval
from ...tables.schema.variables import Variable

# The standard threshold of statistical offices: in a group of two, each member can derive the other's value.
MIN_ROW_COUNT = 3


class DisclosedVariable(NamedTuple):
    """A variable as a report shows it.

    Attributes
    ----------
    base_index : int
        The index of the original variable in the profile.
    variable : Variable
        The variable without the values that fewer than `MIN_ROW_COUNT` rows have.
    lookup : ndarray of int
        The code in `variable` of each original code, the missing one included.
    is_hidden : ndarray of bool
        Whether each original code is no longer named.
    """

    base_index: int
    variable: Variable
    lookup: np.ndarray
    is_hidden: np.ndarray

    def merge_levels(self, counts: np.ndarray) -> np.ndarray:
        """Sum `counts`, of shape (n, n_original_codes), by the codes of `variable`."""
        if not self.is_hidden.any():
            return counts
        merged = np.zeros((self.variable.missing_code + 1, len(counts)))
        np.add.at(merged, self.lookup, counts.T)
        return merged.T


def disclose_variable(index: int, variable: Variable, row_counts: np.ndarray) -> DisclosedVariable | None:
    """Hide the levels whose `row_counts` are below `MIN_ROW_COUNT`. Return None to withhold the whole variable."""
    is_rare, lookup = row_counts[:-1] < MIN_ROW_COUNT, np.arange(len(row_counts))
    # The name of a term, a tag or a checkbox is itself a value.
    if variable.is_personal or ((variable.is_checkbox or variable.option) and is_rare[-1]):
        return None
    if variable.intervals or (variable.axis is not None and variable.kind == "ordered" and is_rare.any()):
        variable, lookup, is_rare = _generalize_numbers(variable, is_rare, row_counts)
    elif variable.kind == "binary" or not is_rare.any():
        is_rare = np.zeros_like(is_rare)
    elif is_rare.all():
        return None
    else:
        variable, lookup = _rename_categories(variable, is_rare)
    return DisclosedVariable(index, variable, lookup, np.append(is_rare, False))


def _rename_categories(variable: Variable, is_rare: np.ndarray) -> tuple[Variable, np.ndarray]:
    """Pool the rare categories. A level of a scale or a distribution keeps its code, and is named by it."""
    n_fixed = variable.n_scale_levels if variable.kind == "nominal" else len(is_rare)
    is_pooled = is_rare & (np.arange(len(is_rare)) >= n_fixed)
    labels = [
        f"(level {code + 1} of {n_fixed})" if is_rare[code] else variable.labels[code]
        for code in np.flatnonzero(~is_pooled)
    ]
    lookup = np.where(is_pooled, len(labels), np.cumsum(~is_pooled) - 1)
    labels += ["(rare values)"] * bool(is_pooled.any())
    renamed = replace(variable, labels=tuple(labels), values=tuple(labels), axis=None, robust_range=None)
    return renamed, np.append(lookup, len(labels))


def _generalize_numbers(
    variable: Variable, is_rare: np.ndarray, row_counts: np.ndarray
) -> tuple[Variable, np.ndarray, np.ndarray]:
    """Replace rare numbers by the intervals around them, and the minimum and maximum by infinities.

    Return the new variable, the lookup table of its codes, and the mask of the replaced levels.
    """
    axis = variable.axis or NumberAxis()
    levels = list(variable.intervals) or [pd.Interval(x, x, "both") for x in variable.coordinates.tolist()]
    is_point = np.array([level.left == level.right for level in levels])
    is_hidden = is_rare & is_point & (variable.kind != "distribution")
    # The intervals next to a rare spike would name it by their edges.
    is_hidden |= ~is_point & (np.append(is_hidden[1:], False) | np.append(False, is_hidden[:-1]))
    intervals: list[pd.Interval] = []
    lookup = np.empty(len(levels) + 1, int)
    for is_run_hidden, group in groupby(range(len(levels)), is_hidden.__getitem__):
        codes = list(group)
        if not is_run_hidden:
            lookup[codes] = len(intervals) + np.arange(len(codes))
            intervals += [levels[code] for code in codes]
            continue
        parts = [codes] if variable.intervals else _split_run(codes, row_counts)
        start, stop = codes[0], codes[-1] + 1
        edges = [
            levels[start - 1].right if start else -math.inf,
            *(_find_round_edge(levels[part[0] - 1].right, levels[part[0]].left, axis) for part in parts[1:]),
            levels[stop].left if stop < len(levels) else math.inf,
        ]
        for part, (left, right) in zip(parts, pairwise(edges), strict=True):
            closed_left = part[0] == start > 0 and not levels[start - 1].closed_right
            closed_right = part[-1] + 1 < stop or (stop < len(levels) and not levels[stop].closed_left)
            lookup[part] = len(intervals)
            intervals.append(_build_interval(left, right, closed_left, closed_right))
    lookup[-1] = len(intervals)
    if (first := intervals[0]).left < first.right:
        intervals[0] = _build_interval(-math.inf, first.right, False, first.closed_right)
    if (last := intervals[-1]).left < last.right:
        intervals[-1] = _build_interval(last.left, math.inf, last.closed_left, False)
    labels = tuple(format_interval(interval, axis) for interval in intervals)
    if variable.kind == "ordered":
        variable = replace(variable, kind="interval", values=())
    return replace(variable, intervals=tuple(intervals), labels=labels), lookup, is_hidden


def _build_interval(left: float, right: float, closed_left: bool, closed_right: bool) -> pd.Interval:
    return pd.Interval(left, right, (("neither", "right"), ("left", "both"))[closed_left][closed_right])


def _split_run(codes: list[int], row_counts: np.ndarray) -> list[list[int]]:
    """Split consecutive `codes` into as many parts of at least `MIN_ROW_COUNT` rows as possible, or else one."""
    parts: list[list[int]] = [[]]
    for index, code in enumerate(codes):
        if min(row_counts[parts[-1]].sum(), row_counts[codes[index:]].sum()) >= MIN_ROW_COUNT:
            parts.append([])
        parts[-1].append(code)
    return parts


def _find_round_edge(low: float, high: float, axis: NumberAxis) -> float:
    """Return the roundest number strictly between `low` and `high`, both of which are finite."""
    middle = low / 2 + high / 2
    edges = (edge for bounds in axis.iter_round_bounds(middle) for edge in bounds)
    return next((edge for edge in edges if low < edge < high), middle)
