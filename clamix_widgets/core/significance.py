"""Significance tests for differences between clusters."""

import numpy as np
lazy from scipy.special import chdtrc, xlogy
lazy from scipy.stats import false_discovery_control

from .arrays import ArrayOrScalar, safe_divide

SIGNIFICANCE_LEVEL = 0.05


def compute_share_p_values(shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Run Pearson's chi-square test of equal shares on each column of (n_clusters, n_tests) arrays.

    With two clusters, Yates' correction applies. The result is NaN with fewer than two non-empty clusters.
    """
    shares = np.where(sizes > 0, shares, 0.0)
    n_groups = np.count_nonzero(sizes, axis=0)
    pooled_shares = safe_divide((shares * sizes).sum(axis=0), sizes.sum(axis=0))
    deviations = np.abs(shares - pooled_shares) * sizes
    deviations = np.where(n_groups == 2, np.maximum(deviations - 0.5, 0.0), deviations)
    statistic = safe_divide(deviations**2, sizes * pooled_shares * (1 - pooled_shares)).sum(axis=0)
    return np.where(n_groups > 1, chdtrc(np.maximum(n_groups - 1, 1), statistic), np.nan)


def compute_rank_p_value(shares: np.ndarray, sizes: np.ndarray) -> float:
    """Run the tie-corrected Kruskal-Wallis test on each cluster's `shares` of ordered values."""
    n_groups, total = np.count_nonzero(sizes), sizes.sum()
    if n_groups < 2:
        return np.nan
    pooled_shares = sizes @ shares / total
    ranks = np.cumsum(pooled_shares) - pooled_shares / 2 - 0.5
    between_variance = sizes @ (shares @ ranks) ** 2 / total
    return float(chdtrc(n_groups - 1, (total - 1) * safe_divide(between_variance, pooled_shares @ ranks**2)))


def compute_log_likelihood_ratio(
    hits: ArrayOrScalar, size: ArrayOrScalar, other_hits: ArrayOrScalar, other_size: ArrayOrScalar
) -> np.ndarray:
    """Compute the binomial log-likelihood ratio of two groups' separate shares to their pooled share.

    >>> compute_log_likelihood_ratio(2, 2, 0, 2).round(2).item()
    2.77
    """

    def compute_log_likelihood(n_hits: ArrayOrScalar, n_rows: ArrayOrScalar) -> np.ndarray:
        n_misses = np.maximum(n_rows - n_hits, 0)
        return xlogy(n_hits, n_hits) + xlogy(n_misses, n_misses) - xlogy(n_rows, n_rows)

    pooled = compute_log_likelihood(np.add(hits, other_hits), np.add(size, other_size))
    return compute_log_likelihood(hits, size) + compute_log_likelihood(other_hits, other_size) - pooled


def apply_fdr_correction(p_values: np.ndarray) -> np.ndarray:
    """Apply the Benjamini-Hochberg correction over all p-values that are not NaN, in an array of any shape.

    >>> apply_fdr_correction(np.array([0.01, np.nan, 0.04, 0.03])).tolist()
    [0.03, nan, 0.04, 0.04]
    """
    corrected, is_tested = np.full(p_values.shape, np.nan), ~np.isnan(p_values)
    if is_tested.any():
        corrected[is_tested] = false_discovery_control(p_values[is_tested])
    return corrected


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Apply Holm's correction to the p-values that are not NaN.

    >>> apply_holm_correction(np.array([0.01, np.nan, 0.04, 0.03])).tolist()
    [0.03, nan, 0.06, 0.06]
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1.0)
    return corrected
