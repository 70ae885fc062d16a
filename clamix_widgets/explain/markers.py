"""Each cluster's markers: the variables that are higher in it, with their means and non-zero shares."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import safe_divide
from ..tables.schema.variables import Variable
from .base_profile import BaseProfile
from .ranking import select_top_indices


class Markers(NamedTuple):
    """`shares` and `means` have shape (n_variables, n_clusters), and are NaN where a cluster has no value."""

    variables: list[Variable]
    shares: np.ndarray
    means: np.ndarray


def has_amounts(variable: Variable) -> bool:
    """Test whether the values are plain numbers, or yes and no."""
    return variable.kind == "binary" or (
        variable.kind in ("interval", "ordered")
        and variable.axis is not None
        and variable.axis.name == "number"
    )


def select_markers(
    profile: BaseProfile, against: Hashable, n: int, cluster_indices: Sequence[int]
) -> dict[int, int]:
    """Map the indices of the `n` most specific higher variables of each cluster to the first cluster that has them."""
    comparison, sparse_count = profile._get_comparison(against), profile.source.n_sparse_variables
    # Of a sparse table, only the matrix has markers: its annotations describe the rows in other ways.
    is_candidate = (
        np.arange(len(profile.variables)) < sparse_count
        if sparse_count
        else np.array([has_amounts(variable) for variable in profile.variables])
    )
    owners: dict[int, int] = {}
    for index in cluster_indices:
        scores = comparison.adjusted[index]
        is_marker = is_candidate & (comparison.direction[index] > 0) & (scores > 0)
        for variable_index in select_top_indices(np.where(is_marker, scores, -np.inf), n).tolist():
            owners.setdefault(variable_index, index)
    return owners


def summarize_markers(profile: BaseProfile, variable_indices: Sequence[int]) -> Markers:
    """Compute each cluster's mean of each variable, and its share of non-zero values among those present."""
    variables = [profile.variables[index] for index in variable_indices]
    if invalid := [variable.name for variable in variables if not has_amounts(variable)]:
        raise ValueError(f"A marker must hold numbers, or yes and no; {invalid[0]!r} does not.")
    profile.source.load_columns(variable_indices)
    shape = (len(variables), len(profile.clusters))
    shares = [_compute_nonzero_shares(profile, index) for index in variable_indices]
    means = [profile._summarize_numbers(variable.name).means for variable in variables]
    return Markers(variables, np.reshape(shares, shape), np.reshape(means, shape))


def _compute_nonzero_shares(profile: BaseProfile, variable_index: int) -> np.ndarray:
    """Use the counts if 0 is a level or a spike, and otherwise the rows in memory."""
    variable = profile.variables[variable_index]
    counts = profile.counts(variable.name)[:, :-1]
    if variable.intervals:
        is_zero = np.array([interval.left == interval.right == 0 for interval in variable.intervals])
    else:
        is_zero = variable.coordinates == 0
    if is_zero.any() or not variable.intervals:
        return safe_divide(counts[:, ~is_zero].sum(axis=1), counts.sum(axis=1), np.nan)
    numbers, rows = profile.source.get_scores(variable_index), profile.rows
    weights = ~np.isnan(numbers) * (1.0 if rows.weights is None else rows.weights)
    totals, nonzero = (
        np.bincount(rows.cluster_codes, each, len(counts)) for each in (weights, weights * (numbers != 0))
    )
    return safe_divide(nonzero, totals, np.nan)
