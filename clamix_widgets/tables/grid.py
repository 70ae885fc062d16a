"""Grid encoding: equal-width intervals for numbers, dates and durations, and one cell per category."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..core.threads import BLOCK_ROWS, map_threads
from .limits import MAX_BINS
from .schema.axes import DurationAxis, NumberAxis
from .schema.binning import build_explicit_intervals, format_interval
from .schema.columns import MAX_DISCRETE_VALUES, EncodedColumn
from .schema.inference import encode_table
from .schema.schema import EncodedTable, Schema
from .schema.variables import Variable

# The fraction of an interval's width by which an edge may move to become a rounder number.
_EDGE_TOLERANCE = 0.02
# Below this width, fractional intervals would contain visibly different counts of integers.
_MIN_FRACTIONAL_WIDTH = 4


def choose_bin_count(n_rows: int) -> int:
    """Return the cube root of `n_rows`, clipped to 3 to 10, since few rows leave a fine grid nearly empty."""
    return min(max(round(n_rows ** (1 / 3)), 3), 10)


def encode_grid(frame: pd.DataFrame, bins: Any = "auto", schema: Schema | None = None) -> EncodedTable:
    """Encode each column as grid cells. `bins` is "auto", a number, or ``{column: number or edges}``.

    `schema` gives the types, levels and missing values. Its intervals are replaced by the grid's.

    >>> encode_grid(pd.DataFrame({"x": [0.0, 0.5, 4.0, 7.5, 9.0]}), bins=3).variables[0].labels
    ('[0, 3]', '(3, 6]', '(6, 9]')
    """
    is_auto = isinstance(bins, str) and bins == "auto"
    if not (
        is_auto or isinstance(bins, Mapping) or (isinstance(bins, Integral) and 2 <= int(bins) <= MAX_BINS)
    ):
        raise ValueError(
            f"bins must be 'auto', a whole number from 2 to {MAX_BINS:,}, or {{column: number or edges}}; "
            f"got {bins!r}."
        )
    column_bins = bins if isinstance(bins, Mapping) else {}
    default_bins = int(bins) if isinstance(bins, Integral) else None
    # Only explicit edges are kept from this pass, so 2 bins suffice for other columns.
    encoded = encode_table(frame, column_bins or 2, schema=schema)
    columns = dict(frame.items())

    def rebin_column(item: EncodedColumn) -> EncodedColumn:
        variable = item[0]
        n_bins = column_bins.get(variable.name, default_bins)
        if variable.axis is None or np.iterable(n_bins):
            return item
        is_discrete = not variable.intervals and len(variable.labels) <= (n_bins or MAX_DISCRETE_VALUES)
        if is_discrete or (item[1] == variable.missing_code).all():
            return item
        numbers = variable.to_numbers(columns[variable.name])
        return _encode_equal_widths(variable, variable.axis, numbers, n_bins or choose_bin_count(len(frame)))

    excluded, included = dict(encoded.excluded), []
    items = zip(encoded.variables, encoded.codes, strict=True)
    for variable, codes in map_threads(rebin_column, items, parallel=len(frame) > BLOCK_ROWS):
        if len(variable.labels) > MAX_BINS + 2:
            excluded[variable.name] = (
                f"{len(variable.labels):,} categories, past a grid's limit of {MAX_BINS:,}"
            )
        elif not variable.labels:
            excluded[variable.name] = "empty: every value is missing"
        else:
            included.append((variable, codes))
    if not included:
        raise ValueError(f"No column fits on a grid: {excluded}. Pool the rare categories.")
    grid_variables, grid_codes = zip(*included, strict=True)
    return EncodedTable(grid_variables, grid_codes, frame.index, excluded)


def compute_adjacency(variable: Variable) -> np.ndarray:
    """Return whether each cell is adjacent to the next. Categories are not, nor numbers across a gap."""
    n_cells = len(variable.labels)
    if variable.kind == "interval":
        return np.ones(n_cells, bool)
    if variable.kind != "ordered" or n_cells <= 2:
        return np.zeros(n_cells, bool)
    gaps = np.diff(variable.coordinates)
    return np.append(gaps <= 4 * np.quantile(gaps, 0.5, method="lower"), False)


def format_condition(variable: Variable, first: int, last: int) -> str:
    """Format the cells `first` to `last` as a condition in the column's units."""
    name = variable.name if isinstance(variable.name, str) else f"column {variable.name}"
    if not variable.intervals:
        ends = dict.fromkeys([variable.labels[first], variable.labels[last]])
        return f"{name} is {' to '.join(ends)}"
    low, high = variable.intervals[first], variable.intervals[last]
    text = name
    if low.left > -math.inf:
        text = f"{variable.format_number(low.left)} {'≤' if low.closed_left else '<'} {text}"
    if high.right < math.inf:
        text = f"{text} {'≤' if high.closed_right else '<'} {variable.format_number(high.right)}"
    return text


def get_extent(variable: Variable, first: int, last: int) -> pd.Interval | tuple[Hashable, ...]:
    """Return the cells `first` to `last` as an interval of the column's type, or as their values."""
    if variable.axis is None or not variable.intervals:
        return variable.values[first : last + 1]
    low, high = variable.intervals[first], variable.intervals[last]
    closed = [["neither", "right"], ["left", "both"]][low.closed_left][high.closed_right]
    if math.isinf(low.left) or math.isinf(high.right):
        return pd.Interval(low.left, high.right, closed)
    # pandas has no intervals of times of day.
    axis = DurationAxis() if variable.axis.name == "time" else variable.axis
    return pd.Interval(axis.from_number(low.left), axis.from_number(high.right), closed)


def _encode_equal_widths(
    variable: Variable, axis: NumberAxis, numbers: np.ndarray, bins: int
) -> EncodedColumn:
    minimum, maximum = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    # Outliers join the outer cells. Otherwise one outlier would put all other rows in a single cell.
    low, high = variable.robust_range or (minimum, maximum)
    width = high / bins - low / bins
    is_integer = low.is_integer() and np.array_equal(numbers, np.round(numbers), equal_nan=True)
    inner_edges: Sequence[float]
    if is_integer and width < _MIN_FRACTIONAL_WIDTH:
        step = math.ceil((high - low + 1) / bins)
        inner_edges = np.arange(low + step - 1, high, step).tolist()
    else:
        inner_edges = [_round_edge(axis, low + width * index, width, 0) for index in range(1, bins)]
    # For integers, the edge 17 splits the rows exactly as 17.2 does.
    inner_edges = np.floor(inner_edges).tolist() if is_integer else inner_edges
    inner_edges = sorted({edge for edge in inner_edges if minimum <= edge < maximum})
    edges = [_round_edge(axis, minimum, width, -1), *inner_edges, _round_edge(axis, maximum, width, 1)]
    intervals = tuple(build_explicit_intervals(edges, minimum, maximum))
    labels = tuple(format_interval(interval, axis) for interval in intervals)
    variable = replace(variable, kind="interval", labels=labels, values=(), intervals=intervals)
    return variable, variable.encode_numbers(numbers)


def _round_edge(axis: NumberAxis, edge: float, width: float, direction: int) -> float:
    """Return the roundest number near `edge`: not above it if `direction` is -1, not below it if 1."""
    for bounds in axis.iter_round_bounds(edge) if math.isfinite(edge) else ():
        for number in bounds:
            if abs(number - edge) <= _EDGE_TOLERANCE * width and (number - edge) * direction >= 0:
                return number
    return edge
