"""The variables of a sparse matrix: each column has a spike at zero, and a few intervals of other values."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ....core.sparse import count_sparse_codes, estimate_nonzero_quantiles
from ...limits import check_cell_count
from ...schema.axes import NumberAxis
from ...schema.binning import format_interval
from ...schema.inference import encode_table
from ...schema.variables import Variable
from ..base import Rows

_AXIS = NumberAxis()
_CONSTANT_REASON = "the same value in every row"


class CountedFeatures(NamedTuple):
    """The variables of a matrix, with their columns of `ClusterCounts`, and the excluded columns."""

    variables: list[Variable]
    counts: np.ndarray
    sums: np.ndarray
    excluded: dict[Hashable, str]


def count_features(
    rows: Rows, n_clusters: int, fixed: Mapping[Hashable, Variable], skip: Sequence[Hashable], bins: int
) -> CountedFeatures:
    """Count the columns of ``rows.table.matrix`` except `skip`. Infer the variables that are not `fixed`."""
    matrix, names = rows.table.matrix, rows.table.feature_names
    is_skipped, is_fixed = names.isin(skip), names.isin(list(fixed))
    n_edges = max(bins // 2 - 1, 1)
    is_inferred = ~(is_skipped | is_fixed)
    quantiles = estimate_nonzero_quantiles(matrix, np.linspace(0, 1, n_edges + 2))
    edges = _round_edges(quantiles)
    fixed_by_index = {names.get_loc(name): variable for name, variable in fixed.items()}
    thresholds = _build_thresholds(edges, fixed_by_index, matrix.dtype)
    check_cell_count(n_clusters, len(names) * (len(thresholds) + 2))
    counts, sums = count_sparse_codes(matrix, thresholds, rows.cluster_codes, n_clusters, rows.weights)

    totals = counts.sum(axis=0, dtype=float)
    is_kept = (totals > 0) & is_inferred[:, None]
    zero_codes = np.count_nonzero(thresholds < 0, axis=0)
    is_constant = (
        is_inferred
        & (is_kept.sum(axis=1) == 1)
        & (totals[np.arange(len(names)), zero_codes] + totals[:, -1] > 0)
    )
    is_constant |= is_inferred & (is_kept.sum(axis=1) == 1) & _has_one_value(quantiles, totals, sums)
    is_kept[:, -1] = True
    for index, variable in fixed_by_index.items():
        is_kept[index, : variable.missing_code] = True
    is_variable = ~(is_constant | is_skipped)
    is_kept &= is_variable[:, None]
    # The full arrays are freed before the variables are allocated.
    counts, column_sums = _compress_rows(counts, is_kept.ravel()), sums.sum(axis=0)
    sums = _compress_rows(sums, is_variable)
    variables = _build_variables(names, edges, quantiles, totals[:, : n_edges + 3], column_sums, matrix.dtype)
    return CountedFeatures(
        [fixed_by_index.get(index, variables[index]) for index in np.flatnonzero(is_variable).tolist()],
        counts,
        sums,
        dict.fromkeys(names[is_constant].tolist(), _CONSTANT_REASON),
    )


def _compress_rows(array: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Copy the cells `mask` of each flattened row as float64, without a temporary copy of `array`."""
    indices = np.flatnonzero(mask)
    result = np.empty((len(array), len(indices)))
    for index, row in enumerate(array):
        result[index] = row.take(indices)
    return result


def _has_one_value(quantiles: np.ndarray, totals: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Test whether a column's sampled extremes both equal its mean."""
    return (quantiles[0] == quantiles[-1]) & np.isclose(
        sums.sum(axis=0), quantiles[0] * totals.sum(axis=1), 1e-5, 0
    )


def _round_edges(quantiles: np.ndarray) -> np.ndarray:
    """Round the inner `quantiles` to two digits of their size or range. A repeated edge becomes infinite."""
    # The edge 1 identifies an indicator that the sample missed.
    edges, spans = (
        np.nan_to_num(quantiles[1:-1].astype(float), nan=1.0),
        quantiles[-1].astype(float) - quantiles[0],
    )
    scales = np.minimum(np.abs(edges), np.where(spans > 0, spans, np.inf))
    steps = 10.0 ** (np.floor(np.log10(scales)) - 1)
    distinct, inverse = np.unique(np.rint(edges / steps) * steps, return_inverse=True)
    edges = np.sort(np.array([float(f"{edge:.12g}") for edge in distinct.tolist()])[inverse], axis=0)
    edges[1:][edges[1:] == edges[:-1]] = np.inf
    return edges


def _build_thresholds(edges: np.ndarray, fixed: Mapping[int, Variable], dtype: np.dtype) -> np.ndarray:
    """Build the thresholds of `count_sparse_codes`. An inferred column has its `edges`, and two around zero."""
    float_type: Any = np.float32 if dtype == np.float32 else np.float64
    n_thresholds = max([len(edges) + 2, *(variable.missing_code - 1 for variable in fixed.values())])
    thresholds = np.full((n_thresholds, edges.shape[1]), np.inf, float_type)
    thresholds[0], thresholds[1] = -np.finfo(float_type).smallest_subnormal, 0
    thresholds[2 : len(edges) + 2] = edges
    for index, variable in fixed.items():
        if variable.intervals:
            limits = [
                each.right if each.closed_right else np.nextafter(float_type(each.right), float_type(-np.inf))
                for each in variable.intervals[:-1]
            ]
        else:
            limits = [low / 2 + high / 2 for low, high in pairwise(variable.values)]
        thresholds[:, index] = limits + [np.inf] * (n_thresholds - len(limits))
    return thresholds


def _build_variables(
    names: pd.Index,
    edges: np.ndarray,
    quantiles: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
    dtype: np.dtype,
) -> list[Variable]:
    """Build each column's variable from the levels that have weight in `totals`, of shape (n_columns, n_codes)."""
    is_used = totals > 0
    # Codes 1 and 2 are zero and the interval up to the first edge, if that is 1.
    is_binary = (edges[0] == 1) & (is_used == np.isin(np.arange(is_used.shape[1]), [1, 2])).all(axis=1)
    is_binary &= np.isclose(sums, totals[:, 2], 1e-9, 0)
    lows, highs = np.fmin(quantiles[0], 0.0), np.fmax(quantiles[-1], 0.0)
    ranges = zip(lows.tolist(), np.where(highs > lows, highs, 1.0).tolist(), strict=True)
    columns = zip(
        names.tolist(),
        is_binary.tolist(),
        zip(*edges.tolist(), strict=True),
        zip(*is_used.T.tolist(), strict=True),
        ranges,
        strict=True,
    )
    return [
        replace(_get_binary_template(dtype.kind == "b"), name=name)
        if is_indicator
        else Variable(name, "interval", *_build_levels(column_edges, used), _AXIS, robust_range)
        for name, is_indicator, column_edges, used, robust_range in columns
    ]


@cache
def _get_binary_template(is_boolean: bool) -> Variable:
    return encode_table(pd.DataFrame({"x": [False, True] if is_boolean else [0, 1]})).variables[0]


@lru_cache(maxsize=4096)
def _build_levels(edges: tuple[float, ...], is_used: tuple[bool, ...]) -> tuple[tuple, tuple, tuple]:
    """Build the `labels`, `values` and `intervals` of a variable. Most columns share them with others."""
    bounds = pairwise([-math.inf, *sorted([*edges, 0.0, 0.0]), math.inf])
    levels = [_build_level(*pair) for pair, has_rows in zip(bounds, is_used, strict=True) if has_rows]
    return tuple(label for label, _ in levels), (), tuple(interval for _, interval in levels)


@lru_cache(maxsize=4096)
def _build_level(left: float, right: float) -> tuple[str, pd.Interval]:
    interval = pd.Interval(left, right, "both" if left == right else "right" if right else "neither")
    return format_interval(interval, _AXIS), interval
