"""The values of Leisch's barcharts."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
lazy from scipy.cluster import hierarchy
lazy from scipy.spatial.distance import squareform

from ..core.arrays import safe_divide
from ..core.sampling import sample_row_indices
from ..core.significance import (
    SIGNIFICANCE_LEVEL,
    apply_holm_correction,
    compute_rank_p_value,
    compute_share_p_values,
)
from ..tables.counts import compute_effective_size
from ..tables.schema.variables import Variable
from .base_profile import BaseProfile
from .comparison import Comparison
from .wording import format_mean, format_percent

MAX_NOMINAL_BARS = 6
# A bar is not colored if fewer effective rows than this have a value, unless they are most of the cluster.
MIN_SHADED_BASE = 10
BAR_ORDERS = ("similarity", "overall", "specificity", "table")
CLUSTER_ORDERS = ("mean", "size", "label")
_MAX_CATEGORIES = 200
_MAX_TREE_CELLS = 4_000_000
_MAX_TREE_ROWS = 20_000
# The tree's memory is quadratic in the number of bars.
_MAX_TREE_BARS = 10_000
_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Bars:
    """The barchart values: one bar per binary or numeric variable, and per frequent value of the others.

    Of a wide sparse matrix, only each cluster's most specific columns have a bar.

    Attributes
    ----------
    labels : tuple of str
        The text of each bar.
    variables : tuple
        The column that each bar belongs to.
    codes : ndarray of shape (n_bars,)
        The value whose share a bar shows, or -1 for a mean.
    values, reference : ndarray of shape (n_clusters, n_bars)
        Shares, or means on a 0-1 scale, among the rows that have a value; NaN if none has.
    background : ndarray of shape (n_bars,)
        Whether the clustering did not use the bar's variable.
    """

    labels: tuple[str, ...]
    variables: tuple[Hashable, ...]
    codes: np.ndarray
    values: np.ndarray
    reference: np.ndarray
    background: np.ndarray
    _profile: BaseProfile = field(repr=False)
    _comparison: Comparison = field(repr=False)
    _variable_indices: np.ndarray = field(repr=False)
    # By cluster and bar: the weight of the non-missing rows, and the sum in the units of the data.
    _non_missing_weights: np.ndarray = field(repr=False)
    _totals: np.ndarray = field(repr=False)

    @classmethod
    def _from_profile(cls, profile: BaseProfile, comparison: Comparison) -> Bars:
        labels, variable_indices, codes, sums = [], [], [], []
        for variable_index in profile._featured_indices:
            variable = profile.variables[variable_index]
            counts = profile.counts(variable.name)
            non_missing = counts[:, :-1].sum(axis=1)
            if _has_mean(variable, profile.cluster_counts.clipped_sums[:, variable_index]):
                variable_bars = [
                    (
                        -1,
                        _format_mean_label(variable),
                        non_missing,
                        *_compute_mean_sums(profile, variable_index, non_missing),
                    )
                ]
            else:
                # A variable with one level is an indicator, and its missing rows count as 0.
                non_missing = counts.sum(axis=1) if len(variable.labels) == 1 else non_missing
                variable_bars = [
                    (code, _format_share_label(variable, code), non_missing, counts[:, code], counts[:, code])
                    for code in _select_bar_codes(variable, counts)
                ]
            for code, label, *bar_sums in variable_bars:
                labels.append(label)
                variable_indices.append(variable_index)
                codes.append(code)
                sums.append(bar_sums)
        non_missing, scaled, totals = np.reshape(sums, (len(labels), 3, len(profile.clusters))).transpose(
            1, 2, 0
        )
        names = tuple(profile.variables[variable_index].name for variable_index in variable_indices)
        return cls(
            tuple(labels),
            names,
            np.array(codes, int),
            safe_divide(scaled, non_missing, np.nan).clip(0, 1),
            safe_divide(comparison.sum_reference(scaled), comparison.sum_reference(non_missing), np.nan).clip(
                0, 1
            ),
            np.array([profile.is_background(name) for name in names], bool),
            profile,
            comparison,
            np.array(variable_indices, int),
            non_missing,
            totals,
        )

    def format_value(self, cluster_index: int, bar: int) -> str:
        """Format a bar's value in the units of the data.

        Parameters
        ----------
        cluster_index, bar : int
            The row and column of `values`.

        Returns
        -------
        str
            For example "84%", "13,207" or "2021-03-04".
        """
        return self._format_bar(bar, self.values[cluster_index, bar], self._means[cluster_index, bar])

    def format_reference(self, cluster_index: int, bar: int) -> str:
        """Format a bar's reference value in the units of the data.

        Parameters
        ----------
        cluster_index, bar : int
            The row and column of `reference`.

        Returns
        -------
        str
            The text, as in `format_value`.
        """
        return self._format_bar(
            bar, self.reference[cluster_index, bar], self._reference_means[cluster_index, bar]
        )

    def format_base(self, cluster_index: int, bar: int) -> str:
        """Format the rows that a bar's value is computed from, if some of the cluster's rows have no value.

        Parameters
        ----------
        cluster_index, bar : int
            The row and column of `values`.

        Returns
        -------
        str
            For example "of 12 with a value", or with weights "of the 3% with a value". Empty if all rows
            or none have a value.
        """
        profile, weight = self._profile, self._non_missing_weights[cluster_index, bar]
        total = profile.counts(self.variables[bar])[cluster_index].sum()
        if not 0 < weight < total * (1 - _TOLERANCE):
            return ""
        is_count = profile.source.has_row_values and (profile.frequency_weights or not profile.weighted)
        return f"of {f'{weight:,.0f}' if is_count else f'the {format_percent(weight / total)}'} with a value"

    @cached_property
    def bases(self) -> np.ndarray:
        """The number of rows that have a value, by cluster and bar; with weights, the effective number."""
        profile = self._profile
        return profile.source.compute_sample_sizes(
            profile.cluster_counts, profile.merge_indices, self._variable_indices, self._non_missing_weights
        )

    @cached_property
    def p_values(self) -> np.ndarray:
        """The Holm-corrected p-values for a difference between the clusters; NaN for bars of inputs.

        Shares use the chi-square test and means the Kruskal-Wallis test, with effective sample sizes.
        Rows with a missing label are ignored.
        """
        profile = self._profile
        is_labeled = np.array([label is not np.nan for label in profile.clusters])
        sizes = is_labeled[:, None] * self.bases
        p_values = compute_share_p_values(self.values, sizes)
        for bar in np.flatnonzero(self.background & (self.codes < 0)):
            counts = profile.counts(self.variables[bar])[:, :-1]
            p_values[bar] = compute_rank_p_value(
                safe_divide(counts, counts.sum(axis=1, keepdims=True)), sizes[:, bar]
            )
        return apply_holm_correction(np.where(self.background, p_values, np.nan))

    def shaded(self, absolute: float = 0.25, relative: float = 0.5) -> np.ndarray:
        """Determine which bars to color.

        A bar of an input is colored if its difference from the reference reaches either threshold. A
        background bar is colored, in every cluster, if its corrected p-value is at most 0.05. No bar is
        colored if its base is below 10 rows and below half of the cluster.

        Parameters
        ----------
        absolute : float, default=0.25
            The threshold on the 0-1 scale.
        relative : float, default=0.5
            The threshold as a fraction of the reference value.

        Returns
        -------
        ndarray of shape (n_clusters, n_bars)
            The boolean mask.
        """
        difference = np.abs(self.values - self.reference)
        is_shaded = (difference > _TOLERANCE) & (
            difference + _TOLERANCE >= np.minimum(absolute, relative * self.reference)
        )
        if self.background.any():
            is_shaded = np.where(
                self.background, (self.p_values <= SIGNIFICANCE_LEVEL) & ~np.isnan(difference), is_shaded
            )
        counts = self._profile.cluster_counts
        sizes = compute_effective_size(counts.sizes, counts.squared_weight_sums)
        return is_shaded & (self.bases >= np.minimum(MIN_SHADED_BASE, sizes / 2)[:, None])

    @property
    def linkage(self) -> np.ndarray:
        """The complete-linkage tree of the bars by Euclidean distance over the rows, in SciPy's format."""
        # The tree does not depend on the clusters, so all merges and comparisons share it.
        return self._profile.source.get_or_create(Bars._compute_linkage, self._compute_linkage)

    def order_bars(self, by: str = "similarity") -> np.ndarray:
        """Compute a display order of the bars.

        Parameters
        ----------
        by : {"similarity", "overall", "specificity", "table"}, default="similarity"
            The leaf order of `linkage`, descending overall value, descending specificity, or column order.
            In the leaf order, the answers of one question are moved together, in their own order.

        Returns
        -------
        ndarray of shape (n_bars,)
            The bar indices.
        """
        _check_order(by, BAR_ORDERS)
        if by == "similarity" and 1 < len(self.labels) <= _MAX_TREE_BARS:
            return self._group_by_question(hierarchy.leaves_list(self.linkage))
        if by == "overall":
            return np.argsort(-self._overall_values, kind="stable")
        if by == "specificity":
            mean_specificity = np.average(
                self._comparison.adjusted, axis=0, weights=self._profile.cluster_counts.sizes
            )
            return np.argsort(-mean_specificity[self._variable_indices], kind="stable")
        return np.arange(len(self.labels))

    def order_clusters(self, by: str = "mean") -> np.ndarray:
        """Compute a display order of the clusters, with unassigned ones last.

        Parameters
        ----------
        by : {"mean", "size", "label"}, default="mean"
            Ascending mean bar value, descending size, or label order.

        Returns
        -------
        ndarray of shape (n_clusters,)
            The cluster indices.
        """
        _check_order(by, CLUSTER_ORDERS)
        profile = self._profile
        if by == "mean":
            inputs = self.values if self.background.all() else self.values[:, ~self.background]
            key = safe_divide(np.nansum(inputs, axis=1), np.count_nonzero(~np.isnan(inputs), axis=1), np.inf)
        else:
            key = -profile.cluster_counts.sizes if by == "size" else np.arange(len(profile.clusters))
        return np.lexsort((key, profile.unassigned))

    @cached_property
    def _means(self) -> np.ndarray:
        return safe_divide(self._totals, self._non_missing_weights, np.nan)

    @cached_property
    def _reference_means(self) -> np.ndarray:
        return safe_divide(
            self._comparison.sum_reference(self._totals),
            self._comparison.sum_reference(self._non_missing_weights),
            np.nan,
        )

    @cached_property
    def _overall_values(self) -> np.ndarray:
        return safe_divide(
            np.nansum(self.values * self._non_missing_weights, axis=0), self._non_missing_weights.sum(axis=0)
        )

    def _group_by_question(self, order: np.ndarray) -> np.ndarray:
        """Move the bars of each variable, or of each set of options, to the first of them in `order`."""
        question_indices = np.arange(len(self._profile.variables))
        for indices in self._profile.source.option_indices.values():
            question_indices[indices] = indices[0]
        questions, first_positions = (
            question_indices[self._variable_indices],
            np.full(len(question_indices), len(order)),
        )
        np.minimum.at(first_positions, questions[order], np.arange(len(order)))
        return np.argsort(first_positions[questions], kind="stable")

    def _format_bar(self, bar: int, value: float, mean: float) -> str:
        variable = self._profile.variables[self._variable_indices[bar]]
        if np.isnan(value):
            return "no data"
        if self.codes[bar] >= 0:
            return format_percent(value)
        if variable.axis is not None:
            return format_mean(variable, mean)
        return f"{mean + 1:.1f} of {len(variable.labels)} (about {variable.labels[round(mean)]})"

    def _compute_linkage(self) -> np.ndarray:
        n_bars, rows = len(self.labels), self._profile.rows
        if n_bars > _MAX_TREE_BARS:
            raise ValueError(
                f"{n_bars:,} bars exceed the limit of {_MAX_TREE_BARS:,} for a tree. Use fewer columns."
            )
        if n_bars < 2:
            return np.empty((0, 4))
        sample = sample_row_indices(
            len(rows.cluster_codes), min(_MAX_TREE_ROWS, max(1000, _MAX_TREE_CELLS // n_bars))
        )
        self._profile.source.load_columns(self._variable_indices.tolist())
        columns = np.array([self._compute_row_values(bar, sample) for bar in range(n_bars)])
        columns = np.where(np.isnan(columns), self._overall_values[:, None], columns)
        if rows.weights is not None:
            columns *= np.sqrt(rows.weights[sample] / rows.weights.mean())
        products = columns @ columns.T
        squared = products.diagonal()[:, None] + products.diagonal() - 2 * products
        return hierarchy.linkage(np.sqrt(squareform(squared, checks=False).clip(0)), "complete")

    def _compute_row_values(self, bar: int, row_indices: np.ndarray) -> np.ndarray:
        """Compute each row's contribution to `bar`, from 0 to 1, or NaN if it is missing."""
        source, index, code = self._profile.source, self._variable_indices[bar], self.codes[bar]
        variable = source.variables[index]
        if (
            code < 0
            and variable.intervals
            and (numbers := source.get_numbers(index, row_indices)) is not None
        ):
            return _scale_to_unit(variable, numbers)
        if code < 0:
            scores = _scale_to_unit(variable, variable.coordinates)
        else:
            scores = np.arange(variable.missing_code) == code
        return source.average_scores(
            index, row_indices, np.append(scores, 0.0 if len(scores) == 1 else np.nan)
        )


def _has_mean(variable: Variable, sums: np.ndarray) -> bool:
    if variable.kind == "interval":
        return not np.isnan(sums).any()
    # The mean of two text levels would be a share without the name of its level.
    return variable.kind == "ordered" and len(variable.labels) > (2 if variable.axis is None else 1)


def _scale_to_unit(variable: Variable, numbers: np.ndarray) -> np.ndarray:
    low, high = variable.robust_range or (0, len(variable.labels) - 1)
    return ((numbers.astype(float) - low) / (high - low)).clip(0, 1)


def _compute_mean_sums(
    profile: BaseProfile, variable_index: int, non_missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute a variable's sum in each cluster, on the 0-1 scale and in the units of the data."""
    variable, cluster_counts = profile.variables[variable_index], profile.cluster_counts
    if variable.intervals and variable.robust_range is not None:
        (low, high), sums = variable.robust_range, cluster_counts.clipped_sums[:, variable_index]
        return (sums - low * non_missing) / (high - low), sums + cluster_counts.excess_sums[:, variable_index]
    counts = profile.counts(variable.name)[:, :-1]
    with np.errstate(invalid="ignore"):  # A value may be infinite.
        totals = np.where(counts > 0, counts * variable.coordinates, 0.0).sum(axis=1)
    return counts @ _scale_to_unit(variable, variable.coordinates), totals


def _select_bar_codes(variable: Variable, counts: np.ndarray) -> list[int]:
    if variable.kind == "binary":
        return [1]
    if variable.kind in ("nominal", "ordered") and len(variable.labels) == 2:
        # The two shares are complementary, and the rarer value is the more informative.
        return [int(np.argmin(counts[:, :2].sum(axis=0).round(6)))]
    if variable.kind != "nominal" and len(variable.labels) <= _MAX_CATEGORIES:
        return list(range(len(variable.labels)))
    max_bars = MAX_NOMINAL_BARS if variable.kind == "nominal" else _MAX_CATEGORIES
    return sorted(np.argsort(-counts[:, :-1].sum(axis=0).round(6), kind="stable")[:max_bars].tolist())


def _format_mean_label(variable: Variable) -> str:
    """Format the label of a mean. A text scale has no evident direction, so name its highest level."""
    return variable.title if variable.axis else f"{variable.title} → {variable.labels[-1]}"


def _format_share_label(variable: Variable, code: int) -> str:
    return variable.title if variable.kind == "binary" else f"{variable.title}: {variable.labels[code]}"


def _check_order(by: str, choices: tuple[str, ...]) -> None:
    if by not in choices:
        raise ValueError(f"by must be one of {', '.join(map(repr, choices))}; got {by!r}.")
