"""The banner table: shares, means and medians by cluster, with significance marks for background variables."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
lazy from scipy import stats

from ..core.arrays import safe_divide
from ..core.significance import SIGNIFICANCE_LEVEL, apply_fdr_correction
from ..explain.mean_tests import compute_mean_p_values
from ..explain.profile import ClusterProfile
from ..tables.counts import Reference, compute_effective_size, sum_reference
from ..tables.schema.axes import NumberAxis
from ..tables.schema.variables import Variable
from .contents import ReportContents
from .disclosure.means import compute_sums
from .disclosure.profile import DisclosedProfile

MAX_VALUES = 100


@dataclass(eq=False)
class BannerRow:
    """One statistic of one variable.

    Attributes
    ----------
    values : ndarray of shape (n_clusters,)
    total : float
        The statistic of all clusters together.
    reference : ndarray of shape (n_clusters,) or None
        The statistic of each cluster's reference group. None if the row has no index.
    p_values : ndarray of shape (n_clusters,)
        The uncorrected p-values, NaN where there is no test.
    is_withheld : ndarray of bool of shape (n_clusters + 1,)
        The last element refers to `total`.
    """

    label: str
    is_share: bool
    values: np.ndarray
    total: float
    reference: np.ndarray | None
    p_values: np.ndarray
    is_withheld: np.ndarray
    is_significant: np.ndarray = field(init=False)


def build_banner(contents: ReportContents) -> list[tuple[Variable, list[BannerRow]]]:
    """Build the rows of each variable, with the Benjamini-Hochberg correction over all tests in the table."""
    profile = contents.profile
    against = profile._get_comparison(contents.against).against
    profile.source.load_columns(profile._featured_indices)
    # The options of a question share one group, under its first option.
    groups: dict[Hashable, tuple[Variable, list[BannerRow]]] = {}
    for index in profile._featured_indices:
        variable = profile.variables[index]
        _, rows = groups.setdefault(variable.option.option_set if variable.option else index, (variable, []))
        rows += _build_share_rows(profile, index, against) + _build_number_rows(profile, index, against)
    banner = list(groups.values())
    rows = [row for _, variable_rows in banner for row in variable_rows]
    p_values = apply_fdr_correction(np.array([row.p_values for row in rows]))
    for row, corrected in zip(rows, p_values, strict=True):
        row.is_significant = corrected <= SIGNIFICANCE_LEVEL
    return banner


def _group_values(variable: Variable, counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the row labels, and a matrix of shape (n_codes, n_rows) that sums codes into rows."""
    codes = np.arange(variable.missing_code)
    if variable.kind == "nominal":
        codes = np.sort(np.argsort(-counts[:, :-1].sum(axis=0), kind="stable")[:MAX_VALUES])
    all_codes = np.arange(variable.missing_code + 1)
    labels, groups = [variable.labels[code] for code in codes], [all_codes == code for code in codes]
    if n_others := variable.missing_code - len(codes):
        labels.append(f"{n_others:,} other value{'s' * (n_others > 1)}")
        groups.append(~np.isin(all_codes, [*codes, variable.missing_code]))
    if variable.option is not None:
        return [variable.item_and_group[0]], np.transpose(groups[1:])
    if counts[:, -1].any():
        labels.append(variable.missing_label)
        groups.append(all_codes == variable.missing_code)
    return labels, np.transpose(groups)


def _build_share_rows(profile: ClusterProfile, index: int, against: Reference) -> list[BannerRow]:
    variable, all_counts = profile.variables[index], profile.cluster_counts.get_counts(index)
    labels, groups = _group_values(variable, all_counts)
    n_base_codes = variable.missing_code + (variable.option is None)
    counts, bases = all_counts @ groups, all_counts[:, :n_base_codes].sum(axis=1, keepdims=True)
    shares, totals = safe_divide(counts, bases, np.nan), safe_divide(counts.sum(axis=0), bases.sum(), np.nan)
    reference = safe_divide(sum_reference(counts, against), sum_reference(bases, against), np.nan)
    p_values = np.full(counts.shape, np.nan)
    # The counts within one unit of a distribution are not independent observations.
    if profile.is_background(variable.name) and profile.source.has_row_values:
        squares = _sum_squared_weights(profile, index)
        base_squares = squares[:, :n_base_codes].sum(axis=1, keepdims=True)
        p_values = _test_shares(counts, bases, squares @ groups, base_squares, against)
    is_withheld = np.zeros(len(counts) + 1, bool)
    return [
        BannerRow(label, True, shares[:, row], totals[row], reference[:, row], p_values[:, row], is_withheld)
        for row, label in enumerate(labels)
    ]


def _sum_squared_weights(profile: ClusterProfile, index: int) -> np.ndarray:
    """Sum the squared weights by cluster and code. For a lazy table, each cell's mean weight is from the sample."""
    counts, rows = profile.cluster_counts.get_counts(index), profile.rows
    if rows.weights is None or not profile.weighted or profile.frequency_weights:
        return counts
    cells = rows.cluster_codes.astype(np.intp) * counts.shape[1] + profile.source.get_codes(index)
    weights, squares = (np.bincount(cells, rows.weights**power, counts.size) for power in (1, 2))
    fallback = profile.cluster_counts.squared_weight_sums.sum() / profile.cluster_counts.sizes.sum()
    return counts * safe_divide(squares, weights, fallback).reshape(counts.shape)


def _test_shares(
    counts: np.ndarray, bases: np.ndarray, squares: np.ndarray, base_squares: np.ndarray, against: Reference
) -> np.ndarray:
    """Run Fisher's exact test of each cluster against the rest, or the cluster `against`, on effective counts.

    `bases` and `base_squares`, of shape (n_clusters, 1), sum the weights and squared weights of all values.
    """
    sums = np.array(np.broadcast_arrays(counts, bases, squares, base_squares))
    other_sums = np.array([sum_reference(each, "rest" if against == "all" else against) for each in sums])
    pooled_counts, pooled_bases, pooled_squares, pooled_base_squares = sums + other_sums
    share = safe_divide(pooled_counts, pooled_bases)
    # Kish's size assumes that weights are unrelated to values. Heavy rows in a rare value add variance.
    square_share = safe_divide(pooled_squares, pooled_base_squares)
    variance = square_share * (1 - share) ** 2 + (1 - square_share) * share**2
    inflation = np.maximum(safe_divide(variance, share * (1 - share)), 1)
    # A small group may lack heavy rows by chance, so its size is at most that under the pooled weights.
    max_size_ratio = safe_divide(pooled_bases, pooled_base_squares)
    sizes = [
        np.rint(np.minimum(compute_effective_size(each[1], each[3]), each[1] * max_size_ratio) / inflation)
        for each in (sums, other_sums)
    ]
    hits = [
        np.rint(safe_divide(each[0], each[1]) * size)
        for each, size in zip((sums, other_sums), sizes, strict=True)
    ]
    parameters = sizes[0] + sizes[1], hits[0] + hits[1], sizes[0]
    tail = np.minimum(stats.hypergeom.cdf(hits[0], *parameters), stats.hypergeom.sf(hits[0] - 1, *parameters))
    is_tested = (sizes[0] > 0) & (sizes[1] > 0) & (pooled_counts > 0)
    if isinstance(against, int):
        is_tested[against] = False
    return np.where(is_tested, np.minimum(2 * tail, 1), np.nan)


def _build_number_rows(profile: ClusterProfile, index: int, against: Reference) -> list[BannerRow]:
    """Build the rows of the mean and the median, if the variable has plain numbers."""
    variable = profile.variables[index]
    is_numeric = type(variable.axis) is NumberAxis and variable.kind in ("ordered", "interval")
    if not is_numeric or not profile.source.has_row_values:
        return []
    weights = profile.cluster_counts.get_counts(index)[:, :-1].sum(axis=1)
    sums = compute_sums(profile, index).sum(axis=0)
    means, total = safe_divide(sums, weights, np.nan), safe_divide(sums.sum(), weights.sum(), np.nan).item()
    reference = safe_divide(sum_reference(sums, against), sum_reference(weights, against), np.nan)
    p_values = no_p_values = np.full(len(means), np.nan)
    if profile.is_background(variable.name):
        p_values = compute_mean_p_values(profile._summarize_numbers(variable.name), against)
    is_withheld = profile.is_mean_withheld[:, index] if isinstance(profile, DisclosedProfile) else weights < 0
    medians, total_median = profile._compute_medians(variable.name)
    is_median_withheld = np.isnan([*medians, total_median]) & np.append(weights > 0, True)
    median_label = "median" + " (approximate)" * profile.rows.is_sample
    return [
        BannerRow(
            "mean", False, means, total, reference, p_values, np.append(is_withheld, is_withheld.any())
        ),
        BannerRow(median_label, False, medians, total_median, None, no_p_values, is_median_withheld),
    ]
