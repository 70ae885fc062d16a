"""The means and medians that would disclose a row's value to a reader who also has the distribution."""

import math

import numpy as np

from ...core.arrays import safe_divide
from ...explain.base_profile import BaseProfile
from .clusters import count_contributing_rows
from .levels import MIN_ROW_COUNT, DisclosedVariable

# The dominance rule of statistical offices: one row may contribute at most this share of a sum.
MAX_CONTRIBUTION = 0.9


def compute_sums(profile: BaseProfile, index: int) -> np.ndarray:
    """Return the clipped and the excess sums of a numeric variable, of shape (2, n_clusters)."""
    variable, counts = profile.variables[index], profile.cluster_counts
    if variable.intervals or variable.robust_range is None:
        return np.array([counts.clipped_sums[:, index], counts.excess_sums[:, index]])
    clipped = variable.coordinates.clip(*variable.robust_range)
    weights = counts.get_counts(index)[:, :-1]
    with np.errstate(invalid="ignore"):  # A value may be infinite.
        excess = np.where(weights > 0, weights * (variable.coordinates - clipped), 0.0)
    return np.array([weights @ clipped, excess.sum(axis=1)])


def find_disclosive_means(
    profile: BaseProfile, disclosed: DisclosedVariable, row_counts: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """Return the mask of the clusters whose mean must be withheld.

    The distribution gives a bound of each row's value: a finite edge of its interval. Subtracting those from
    the cluster's element of `sums` leaves a residual, to which only rows in intervals of positive length
    contribute. It must come from at least `MIN_ROW_COUNT` rows, and no row may dominate it. `row_counts` has
    the shape (n_clusters, n_original_codes).
    """
    intervals, rows, n_clusters = disclosed.variable.intervals, profile.rows, len(profile.clusters)
    edges = np.array([(each.left, each.right) for each in intervals], float)
    bounds = np.where(np.isfinite(edges[:, 0]), edges[:, 0], np.nan_to_num(edges[:, 1], posinf=0, neginf=0))
    is_range = edges[:, 0] < edges[:, 1]
    weights = disclosed.merge_levels(profile.cluster_counts.get_counts(disclosed.base_index))[:, :-1]
    is_disclosive = disclosed.merge_levels(row_counts)[:, :-1] @ is_range < MIN_ROW_COUNT

    numbers = profile.source.get_numbers(disclosed.base_index)
    if numbers is not None:
        row_bounds = np.append(bounds, np.nan)[disclosed.lookup].take(
            profile.source.get_codes(disclosed.base_index)
        )
        residuals = np.abs(numbers - row_bounds)
        if rows.weights is not None:
            residuals *= rows.weights
        residuals[~np.isfinite(residuals)] = 0.0
        largest = np.zeros(n_clusters)
        np.maximum.at(largest, rows.cluster_codes, residuals)
        totals = np.bincount(rows.cluster_codes, residuals, n_clusters)
        remainders = totals - largest
        if rows.is_sample:
            # The dominant row may be outside the sample, but it is in the engine's sum.
            sample_sizes = np.bincount(rows.cluster_codes, rows.weights, n_clusters)
            remainders *= safe_divide(profile.cluster_counts.sizes, sample_sizes)
            totals = np.maximum(remainders + largest, np.abs(sums - weights @ bounds))
        is_disclosive |= remainders < (1 - MAX_CONTRIBUTION) * totals
    return is_disclosive & (weights @ is_range > 0)


def disclose_medians(profile: BaseProfile, disclosed: DisclosedVariable) -> np.ndarray:
    """Return the median of each cluster, then the overall one; NaN where it is withheld.

    A median is a row's value. Unless the distribution names that value, it is rounded to three
    digits, and needs `MIN_ROW_COUNT` other rows on each side.
    """
    original, variable = profile.variables[disclosed.base_index], disclosed.variable
    medians = np.append(*profile._compute_medians(original.name))
    if not variable.intervals:
        return medians
    row_counts = count_contributing_rows(profile, disclosed.base_index)[:, :-1].sum(axis=1)
    is_withheld = np.append(row_counts, row_counts.sum()) <= 2 * MIN_ROW_COUNT
    if not original.intervals:
        is_withheld |= np.isin(medians, original.coordinates[disclosed.is_hidden[:-1]])
    low, high = original.robust_range or (0.0, 1.0)
    rounded = np.array([_round_median(median, high - low) for median in medians.tolist()])
    is_named = np.isin(medians, [each.left for each in variable.intervals if each.left == each.right])
    return np.where(is_named, medians, np.where(is_withheld, np.nan, rounded))


def _round_median(median: float, span: float) -> float:
    """Round to three significant digits of `median`, or of `span` if that is smaller."""
    scale = min(abs(median), span)
    return round(median, 2 - math.floor(math.log10(scale))) if scale > 0 and math.isfinite(median) else median
