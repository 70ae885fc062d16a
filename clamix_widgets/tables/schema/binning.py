"""Intervals with round edges and about equal row counts."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .axes import NumberAxis, is_long_decimal

# The fraction of an interval's rows by which an edge may move to become a rounder number.
_EDGE_TOLERANCE = 0.08
# The fraction of rows at each end that does not affect the robust range.
_TAIL_FRACTION = 0.02
# In a tail, distances from the median may differ by these factors within one interval, and between adjacent rows.
# The tail of a normal distribution stays below both.
_MAX_TAIL_RATIO = 4.0
_MAX_GAP_RATIO = 1.5
_MAX_TAIL_EDGES = 4


def compute_quantile_intervals(
    sorted_values: np.ndarray, low: float, high: float, bins: int, axis: NumberAxis
) -> list[pd.Interval]:
    """Compute about `bins` intervals that cover `low` to `high`, from finite `sorted_values`.

    A spike, which is a value with more rows than one interval should hold, gets its own interval.
    The intervals next to it may be empty. A heavy tail gets further intervals.
    """
    spikes = _find_spikes(sorted_values, bins)
    # An edge is printed exactly, so such a value must lie between round edges instead.
    spikes = spikes[[not is_long_decimal(to_decimal_float(spike, spikes.dtype)) for spike in spikes]]
    min_tail_rows = max(5, len(sorted_values) // 1000)
    starts = [0, *sorted_values.searchsorted(spikes, "right")]
    stops = [*sorted_values.searchsorted(spikes), len(sorted_values)]
    segments = [sorted_values[start:stop] for start, stop in zip(starts, stops, strict=True)]
    rows_per_bin = max(1, sum(map(len, segments))) / max(1, bins - len(spikes))
    ends = [to_decimal_float(end, sorted_values.dtype) for end in (low, *spikes, high)]
    intervals = []
    for index, (segment, (left, right)) in enumerate(zip(segments, pairwise(ends), strict=True)):
        is_first, is_last = index == 0, index == len(spikes)
        if left < right:
            edges = _compute_inner_edges(segment, round(len(segment) / rows_per_bin), axis)
            tail_edges = _compute_tail_edges(
                segment, edges, min(bins - 2, _MAX_TAIL_EDGES), min_tail_rows, axis
            )
            edges = [left, *sorted({*edges, *tail_edges}), right]
            if is_first:
                edges[0] = _round_outer_edge(edges[0], edges[1], axis)
            if is_last:
                edges[-1] = _round_outer_edge(edges[-1], edges[-2], axis)
            intervals += _build_intervals(edges, is_first, is_last)
        if not is_last:
            intervals.append(pd.Interval(right, right, "both"))
    return intervals


def build_explicit_intervals(edges: Sequence[float], low: float, high: float) -> list[pd.Interval]:
    """Build the intervals between `edges`, and an unbounded one where `low` or `high` lies outside them."""
    below = [pd.Interval(-math.inf, edges[0], "left")] if low < edges[0] else []
    above = [pd.Interval(edges[-1], math.inf, "right")] if high > edges[-1] else []
    return below + _build_intervals(edges, True, True) + above


def format_interval(interval: pd.Interval, axis: NumberAxis) -> str:
    """Format an interval with its exact edges, as "(1, 2]", "> 2" or a single value."""
    left, right = interval.left, interval.right
    if left == right:
        return axis.format_exact(left)
    if left == -math.inf and right < math.inf:
        return f"{'≤' if interval.closed_right else '<'} {axis.format_exact(right)}"
    if right == math.inf and left > -math.inf:
        return f"{'≥' if interval.closed_left else '>'} {axis.format_exact(left)}"
    opening, closing = "[" if interval.closed_left else "(", "]" if interval.closed_right else ")"
    return f"{opening}{axis.format_exact(left)}, {axis.format_exact(right)}{closing}"


def compute_robust_range(sorted_values: np.ndarray) -> tuple[float, float]:
    """Compute the range of finite `sorted_values`, excluding outliers.

    An outlier lies beyond the central 96% of the values by more than half of their range.
    """
    if not len(sorted_values):
        return 0.0, 1.0
    n_tail = math.ceil(_TAIL_FRACTION * len(sorted_values)) if len(sorted_values) > 4 else 0
    low, high = float(sorted_values[n_tail]), float(sorted_values[-1 - n_tail])
    if low == high:
        distinct = np.unique(sorted_values.astype(float))
        return compute_robust_range(distinct) if len(distinct) > 1 else (low, low + max(1.0, abs(low)))
    margin = (high - low) / 2
    start, stop = sorted_values.searchsorted(low - margin), sorted_values.searchsorted(high + margin, "right")
    return float(sorted_values[start]), float(sorted_values[stop - 1])


def to_decimal_float(number: Any, dtype: np.dtype) -> float:
    """Return the double that has the same shortest decimal form as `number` has in `dtype`."""
    return float(str(dtype.type(number))) if dtype.kind == "f" and dtype.itemsize < 8 else float(number)


def _find_spikes(sorted_values: np.ndarray, bins: int) -> np.ndarray:
    # Any run longer than the stride contains a candidate.
    stride = max(1, len(sorted_values) // bins)
    candidates = sorted_values[::stride]
    run_lengths = sorted_values.searchsorted(candidates, "right") - sorted_values.searchsorted(candidates)
    spikes = candidates[run_lengths > stride]
    return np.unique(spikes) if len(spikes) > 1 else spikes


def _compute_inner_edges(sorted_values: np.ndarray, bins: int, axis: NumberAxis) -> list[float]:
    edges: list[float] = []
    start, n_values = 0, len(sorted_values)
    for remaining_bins in range(bins, 1, -1):
        # The size is recomputed for each interval, so that ties at one edge do not empty the next one.
        size = (n_values - start) / remaining_bins
        target, tolerance = start + max(1, round(size)), int(size * _EDGE_TOLERANCE)
        if target >= n_values:
            break
        tie_start = int(sorted_values.searchsorted(sorted_values[target - 1]))
        tie_stop = int(sorted_values.searchsorted(sorted_values[target - 1], "right"))
        is_start_closer = target - tie_start < tie_stop - target or tie_stop == n_values
        target = tie_start if is_start_closer and tie_start > start else tie_stop
        if target == n_values:
            break
        low, ideal, high = (
            to_decimal_float(sorted_values[rank], sorted_values.dtype)
            for rank in (
                max(start, target - 1 - tolerance),
                target - 1,
                min(n_values - 1, target + tolerance),
            )
        )
        edges.append(_round_inner_edge(ideal, low, high, axis))
        start = int(sorted_values.searchsorted(sorted_values.dtype.type(edges[-1]), "right"))
    return edges


def _compute_tail_edges(
    sorted_values: np.ndarray, inner_edges: list[float], max_edges: int, min_rows: int, axis: NumberAxis
) -> list[float]:
    """Compute up to `max_edges` further edges in each outer interval, with `min_rows` values on each side."""
    n_values, dtype = len(sorted_values), sorted_values.dtype
    if not inner_edges or max_edges < 1:
        return []
    first_stop, last_start = (bisect_right(sorted_values, inner_edges[index]) for index in (0, -1))
    median = float(sorted_values[n_values // 2])
    lower_tail = sorted_values[: min(first_stop, n_values // 6)][::-1]
    upper_tail = sorted_values[max(last_start, n_values - n_values // 6) :]
    edges = []
    for tail in (lower_tail, upper_tail):
        if len(tail) < 2 * min_rows:
            continue
        # Halving prevents overflow.
        distances = np.abs(tail.astype(float) / 2 - median / 2)
        n_tied = np.count_nonzero(distances == 0)
        log_distances = np.log(distances[n_tied:])
        for index in _split_tail(log_distances, max_edges, min_rows):
            low, high = sorted(to_decimal_float(value, dtype) for value in tail[n_tied + index - 1 :][:2])
            ideal = low / 2 + high / 2
            if high - low < _EDGE_TOLERANCE * abs(ideal - median):
                # Without a gap, the edge may pass a few rows to become a rounder number.
                neighbors = tail[[n_tied + index - 1 - min_rows // 2, n_tied + index + min_rows // 2]]
                low, high = sorted(to_decimal_float(value, dtype) for value in neighbors)
            edges.append(_round_inner_edge(ideal, low, high, axis))
    return edges


def _split_tail(log_distances: np.ndarray, max_splits: int, min_rows: int) -> list[int]:
    """Return the indices at which to split increasing `log_distances`, starting with the most uneven part."""
    bounds = [0, len(log_distances)]
    for _ in range(max_splits):
        candidates = []
        for start, stop in pairwise(bounds):
            if stop - start >= 2 * min_rows:
                # Fewer than `min_rows` outliers cause no split.
                width = log_distances[stop - min_rows] - log_distances[start]
                inner = log_distances[start + min_rows - 1 : stop - min_rows + 1]
                gaps = inner[1:] - inner[:-1]
                excess = max(width / math.log(_MAX_TAIL_RATIO), gaps.max() / math.log(_MAX_GAP_RATIO))
                if excess > 1 and gaps.any():
                    # The best split is a wide gap, or else the middle of the part.
                    positions = (inner[1:] - gaps / 2 - log_distances[start]) / width
                    scores = (gaps + width / 20) * positions * (1 - positions) * (gaps > 0)
                    candidates.append((excess, start + min_rows + int(scores.argmax())))
        if not candidates:
            break
        bounds = sorted([*bounds, max(candidates)[1]])
    return bounds[1:-1]


def _round_inner_edge(ideal: float, low: float, high: float, axis: NumberAxis) -> float:
    """Return the roundest number in [`low`, `high`), preferring the one nearest to `ideal`."""
    if low <= 0 < high and axis.name == "number":
        return 0.0
    for lower, upper in axis.iter_round_bounds(ideal):
        if low <= lower < high:
            return upper if upper < high and abs(upper - ideal) < abs(lower - ideal) else lower
        if low <= upper < high:
            return upper
    return ideal


def _round_outer_edge(end: float, neighbor: float, axis: NumberAxis) -> float:
    """Return `end` if its text is short, or else a round number slightly farther from `neighbor`."""
    if not math.isfinite(end) or len(axis.format_exact(end)) <= max(6, len(axis.format_exact(neighbor))):
        return end
    for lower, upper in axis.iter_round_bounds(end):
        edge = lower if end <= neighbor or lower == end else upper
        is_outside = edge <= end if end <= neighbor else edge >= end
        if is_outside and abs(edge - end) <= abs(neighbor - end) * _EDGE_TOLERANCE:
            return edge
    return end


def _build_intervals(edges: Sequence[float], closed_start: bool, closed_end: bool) -> list[pd.Interval]:
    sides = {(True, True): "both", (True, False): "left", (False, True): "right", (False, False): "neither"}
    last_index = len(edges) - 2
    return [
        pd.Interval(left, right, sides[closed_start and index == 0, closed_end or index < last_index])
        for index, (left, right) in enumerate(pairwise(edges))
    ]
