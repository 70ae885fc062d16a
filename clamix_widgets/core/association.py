"""Association between two partitions of the same rows, from their contingency table.

`counts` holds each cell's sum of weights and `squared_weight_sums` its sum of squared weights; without
weights they are equal. No row or column may be empty. Association is invariant to the scale of the weights.
"""

import numpy as np

from .arrays import FloatArray, IndexArray, safe_divide


def compute_expected_counts(counts: FloatArray) -> FloatArray:
    """Compute the expected counts under independence, given the margins of `counts`."""
    return np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()


def compute_residuals(counts: FloatArray, squared_weight_sums: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute Pearson residuals and adjusted residuals, with cell variances corrected for the weights."""
    row_shares, column_shares = _compute_margin_shares(counts)
    variance = np.outer(
        _sum_squared_deviations(row_shares, squared_weight_sums.sum(axis=1)),
        _sum_squared_deviations(column_shares, squared_weight_sums.sum(axis=0)),
    )
    standard_error = np.sqrt(variance / squared_weight_sums.sum())
    adjusted = safe_divide(counts - compute_expected_counts(counts), standard_error)
    return adjusted * np.sqrt(np.outer(1 - row_shares, 1 - column_shares)), adjusted


def compute_chi_square(counts: FloatArray, squared_weight_sums: FloatArray) -> float:
    """Compute the Wald statistic for independence. Without weights it equals Pearson's chi-square.

    The covariance of the deviations is the Kronecker product of a row matrix and a column matrix, so each
    axis is whitened separately and no large matrix is inverted.
    """
    deviation = counts - compute_expected_counts(counts)
    for shares, margin in zip(
        _compute_margin_shares(counts),
        (squared_weight_sums.sum(axis=1), squared_weight_sums.sum(axis=0)),
        strict=True,
    ):
        scaled, null_direction = deviation / np.sqrt(margin)[:, None], shares / np.sqrt(margin)
        deviation = (
            scaled - np.outer(null_direction, null_direction @ scaled) / (null_direction @ null_direction)
        ).T
    return float(squared_weight_sums.sum() * (deviation**2).sum())


def compute_cramers_v(counts: FloatArray) -> float:
    """Compute Cramér's V, in [0, 1]. It is 0 if either partition has a single group."""
    min_dimension = min(counts.shape) - 1
    return (
        min(1.0, float(np.sqrt(compute_chi_square(counts, counts) / counts.sum() / min_dimension)))
        if min_dimension
        else 0.0
    )


def compute_adjusted_rand_index(counts: FloatArray, squared_weight_sums: FloatArray) -> float:
    """Compute Hubert and Arabie's index, weighting each pair of rows by the product of their weights."""
    cell_pairs, row_pairs, column_pairs, total_pairs = (
        float(np.sum(sums**2) - squared_weight_sums.sum())
        for sums in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    if np.count_nonzero(counts) == counts.shape[0] == counts.shape[1]:
        return 1.0
    expected_pairs = row_pairs * column_pairs / total_pairs
    return (cell_pairs - expected_pairs) / ((row_pairs + column_pairs) / 2 - expected_pairs)


def _compute_margin_shares(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    return rows / rows.sum(), columns / columns.sum()


def _sum_squared_deviations(shares: FloatArray, squared_weight_sums: FloatArray) -> FloatArray:
    """For each group, sum (weight * (group indicator - group share))² over all rows."""
    return (
        squared_weight_sums * (1 - shares) ** 2
        + (squared_weight_sums.sum() - squared_weight_sums) * shares**2
    )


def compute_agreement(
    first_labels: IndexArray, second_labels: IndexArray, weights: FloatArray, n_clusters: int
) -> tuple[float, FloatArray]:
    """Compute the adjusted Rand index, and the best Jaccard index of each cluster of `first_labels`.

    `first_labels` are in `range(n_clusters)`. An empty cluster scores 0, so that a single outlier that was
    not resampled does not count as stable.
    """
    second_values, second_labels = np.unique(second_labels, return_inverse=True)
    cells, shape = first_labels * len(second_values) + second_labels, (n_clusters, len(second_values))
    counts, squared_weight_sums = (
        np.bincount(cells, w, np.prod(shape)).reshape(shape) for w in (weights, weights**2)
    )
    sizes = counts.sum(axis=1)
    jaccard = (counts / (sizes[:, None] + counts.sum(axis=0) - counts)).max(axis=1)
    return compute_adjusted_rand_index(counts[sizes > 0], squared_weight_sums[sizes > 0]), jaccard
