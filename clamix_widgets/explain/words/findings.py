"""Select the variables and values that distinguish a cluster from its reference."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.arrays import safe_divide
from ...core.significance import compute_log_likelihood_ratio
from ...tables.counts import compute_effective_size
from ...tables.schema.variables import Variable
from ..base_profile import BaseProfile
from ..ranking import select_top_indices
from ..wording import ROUNDING_ERROR, format_percent
from .phrases import MAX_LISTED_VALUES, is_numeric, is_term

# The minimum adjusted specificity of a reported variable. Pooled distributions differ less than rows do.
MIN_SPECIFICITY = 0.05
MIN_DISTRIBUTION_SPECIFICITY = 0.02
# The minimum ratio of a reported variable's adjusted specificity to the cluster's highest.
MIN_RELATIVE_SPECIFICITY = 0.3
# The minimum excess in missing share over the other rows at which a variable is reported regardless of rank.
MIN_MISSING_DIFFERENCE = 0.15
# The minimum likelihood ratio of a significant difference, before multiplying by the number of values compared.
MIN_LIKELIHOOD_RATIO = 20
# For distributions, the minimum ratio of a significant specificity to its expectation under chance.
MIN_CHANCE_RATIO = 2.0
# Score multipliers that favour a simple statement over one with a slightly larger share difference.
ONE_SIDED_BONUS, EXACT_BONUS, MISSING_BONUS, ABSENCE_PENALTY, EXTRA_VALUE_PENALTY = 1.15, 1.1, 1.1, 0.75, 0.92
# A category that holds less than this fraction of a finding's difference is not listed, nor are the outer levels
# of a wide range that together hold less than this fraction of its rows.
MIN_VALUE_FRACTION = 0.1


@dataclass(frozen=True)
class Finding:
    """The shares of a cluster and of its reference whose value of `variable` is in `codes`.

    `share` and `reference` are 0 or 1 only if that is exact. `is_significant` is true if their difference
    exceeds the threshold for chance. The shares of an option are of the rows that answered its question.
    """

    variable: Variable
    codes: tuple[int, ...]
    share: float
    reference: float
    is_significant: bool
    variable_index: int

    @property
    def difference(self) -> float:
        return self.share - self.reference

    @property
    def is_about_missing(self) -> bool:
        """Whether `codes` is the missing code or its complement. False for a single value, which is a checkbox."""
        n_values = self.variable.missing_code
        return n_values > 1 and (self.codes == (n_values,) or len(self.codes) == n_values)


class FindingExtractor:
    """Extract findings from the counts of `cluster` and of the reference `against`."""

    def __init__(self, profile: BaseProfile, cluster: Any, against: Any = "all") -> None:
        self.profile, self.cluster_index = profile, profile.get_cluster_index(cluster)
        self.comparison = profile._get_comparison(against)
        is_cluster = np.arange(len(profile.clusters)) == self.cluster_index
        other = self.comparison.against
        # The reference clusters other than `cluster`, which against="all" also includes.
        is_other = ~is_cluster if isinstance(other, str) else np.arange(len(is_cluster)) == other
        cluster_counts = profile.cluster_counts
        self._cluster_counts = cluster_counts.counts[self.cluster_index]
        self._other_counts = cluster_counts.counts[is_other].sum(axis=0)
        self._reference_counts = (
            self._cluster_counts + self._other_counts if other == "all" else self._other_counts
        )
        self.size, self.other_size = compute_effective_size(
            *(
                np.array([sums[self.cluster_index], sums[is_other].sum()])
                for sums in (cluster_counts.sizes, cluster_counts.squared_weight_sums)
            )
        ).tolist()

    def iter_findings(self, max_variables: int = 24) -> Iterator[Finding]:
        """Yield the best finding for each of the `max_variables` most specific variables, except outcomes."""
        adjusted = self._get_adjusted()
        min_specificity = MIN_RELATIVE_SPECIFICITY * adjusted.max()
        return self._iter_best_findings(np.where(adjusted >= min_specificity, adjusted, 0), max_variables)

    def iter_background_findings(self, max_variables: int = 8) -> Iterator[Finding]:
        """Yield the best finding for each of the most specific background variables, however the inputs score."""
        profile, adjusted = self.profile, self._get_adjusted()
        scores = np.zeros(len(adjusted))
        for index in range(profile.source.n_sparse_variables, len(scores)):
            variable = profile.variables[index]
            # Survey metadata and people's names are background variables that say nothing about a cluster.
            is_relevant = is_term(variable) or not (variable.background_reason or variable.is_personal)
            scores[index] = adjusted[index] * (is_relevant and profile.is_background(variable.name))
        return self._iter_best_findings(scores, max_variables)

    def find_missing_value_findings(self) -> list[Finding]:
        """Return a finding for each question that is missing unusually often, by decreasing difference."""
        starts = self.profile.cluster_counts.starts
        missing_indices = np.append(starts[1:], len(self._cluster_counts)) - 1
        with np.errstate(invalid="ignore"):
            cluster_shares, other_shares = (
                counts[missing_indices] / np.add.reduceat(counts, starts)
                for counts in (self._cluster_counts, self._other_counts)
            )
        differences = cluster_shares - other_shares
        for indices in self.profile.source.option_indices.values():
            differences[indices[1:]] = 0
        findings = [
            self._create_finding(variable_index, (self.profile.variables[variable_index].missing_code,))
            for variable_index in np.flatnonzero(differences >= MIN_MISSING_DIFFERENCE).tolist()
        ]
        return sorted(
            (finding for finding in findings if finding.is_significant and finding.is_about_missing),
            key=lambda finding: -finding.difference,
        )

    def get_counts(self, variable_index: int) -> np.ndarray:
        """Return a variable's counts in the cluster, the reference, and the reference without the cluster."""
        values = slice(*self.profile.cluster_counts.value_offsets[variable_index : variable_index + 2])
        return np.array(
            [self._cluster_counts[values], self._reference_counts[values], self._other_counts[values]]
        )

    def _get_adjusted(self) -> np.ndarray:
        adjusted = np.nan_to_num(self.comparison.adjusted[self.cluster_index])
        adjusted[[self.profile._get_variable_index(name) for name in self.profile.outcomes]] = 0
        return adjusted

    def _iter_best_findings(self, scores: np.ndarray, max_variables: int) -> Iterator[Finding]:
        for variable_index in select_top_indices(scores, max_variables).tolist():
            is_distribution = self.profile.variables[variable_index].kind == "distribution"
            if scores[variable_index] >= (
                MIN_DISTRIBUTION_SPECIFICITY if is_distribution else MIN_SPECIFICITY
            ):
                finding = self._find_best_finding(variable_index)
                if finding and format_percent(finding.share) != format_percent(finding.reference):
                    yield finding

    def _find_best_finding(self, variable_index: int) -> Finding | None:
        variable = self.profile.variables[variable_index]
        cluster_counts, reference, _ = self.get_counts(variable_index)
        if variable.option is not None:
            if not cluster_counts[:-1].any() or not reference[:-1].any():
                return None
            finding = self._create_finding(variable_index, (1,))
            # Every cluster lacks the terms of the others.
            return None if is_term(variable) and finding.difference < 0 else finding
        if not cluster_counts.any() or not reference.any():
            return None
        differences = cluster_counts / cluster_counts.sum() - reference / reference.sum()
        candidates = list(_iter_candidates(variable, differences[:-1], cluster_counts[:-1]))
        if variable.missing_code > 1:
            candidates += [((variable.missing_code,), MISSING_BONUS * (differences[-1] > 0))]
            candidates += [(tuple(range(variable.missing_code)), float(differences[-1] < 0))]

        def score_candidate(candidate: tuple[tuple[int, ...], float]) -> float:
            codes, multiplier = candidate
            difference = differences.take(codes).sum()
            is_exact = np.count_nonzero(cluster_counts.take(codes)) in (0, np.count_nonzero(cluster_counts))
            return (
                abs(difference)
                * multiplier
                * (EXACT_BONUS if is_exact else 1)
                * (ABSENCE_PENALTY if difference < 0 else 1)
            )

        if not candidates:
            return None
        finding = self._create_finding(variable_index, max(candidates, key=score_candidate)[0])
        codes = _trim_range(finding, cluster_counts)
        return finding if codes == finding.codes else self._create_finding(variable_index, codes)

    def _create_finding(self, variable_index: int, codes: tuple[int, ...]) -> Finding:
        variable, counts = self.profile.variables[variable_index], self.get_counts(variable_index)
        size, other_size = self.size, self.other_size
        if variable.option is not None and variable.missing_code not in codes:
            answered_shares = safe_divide(counts[:, :-1].sum(axis=1), counts.sum(axis=1))
            counts, size, other_size = (
                counts[:, :-1],
                size * answered_shares[0],
                other_size * answered_shares[2],
            )
        share, reference, other = (_compute_share(row, codes) for row in counts)
        if not self.profile.source.has_row_values:
            # The counts within one unit are not independent observations, so the binomial test does not apply.
            cell = self.cluster_index, variable_index
            is_significant = (
                self.comparison.specificity[cell] > MIN_CHANCE_RATIO * self.comparison.chance[cell]
            )
        else:
            n_comparisons = len(self._cluster_counts) - len(self.profile.variables)
            n_comparisons += variable.option.option_set.n_options if variable.option else 0
            log_ratio = compute_log_likelihood_ratio(share * size, size, other * other_size, other_size)
            is_significant = log_ratio > math.log(n_comparisons * MIN_LIKELIHOOD_RATIO)
        return Finding(variable, codes, share, reference, bool(is_significant), variable_index)


def _trim_range(finding: Finding, cluster_counts: np.ndarray) -> tuple[int, ...]:
    """Drop the outer levels of a range that spans most of its scale, if few of the cluster's rows have them."""
    variable, codes = finding.variable, finding.codes
    is_wide = finding.reference > 0.5 if variable.intervals else len(codes) > variable.n_answer_levels / 2
    if not (variable.is_ordered and is_wide and finding.difference > 0) or finding.is_about_missing:
        return codes
    cumulative = np.cumsum(cluster_counts.take(codes)) / cluster_counts.take(codes).sum()
    # Only the end of the scale is trimmed, since the other bound is where the cluster starts to differ.
    start = int(cumulative.searchsorted(MIN_VALUE_FRACTION)) if codes[0] == 0 else 0
    is_last = codes[-1] == variable.n_answer_levels - 1
    stop = int(cumulative.searchsorted(1 - MIN_VALUE_FRACTION)) + 1 if is_last else len(codes)
    # A one-sided bound on a number is simpler, unless most of its levels are nearly empty.
    return codes if is_numeric(variable) and stop - start > len(codes) / 2 else codes[start:stop]


def _iter_candidates(
    variable: Variable, differences: np.ndarray, cluster_counts: np.ndarray
) -> Iterator[tuple[tuple[int, ...], float]]:
    """Yield the candidate code sets of `variable`, each with its score multiplier."""
    if variable.checked_code is not None:
        yield (variable.checked_code,), ONE_SIDED_BONUS
    elif variable.is_ordered:
        n_ordered_values = variable.n_scale_levels or len(differences)
        yield from _iter_code_ranges(differences[:n_ordered_values], cluster_counts[:n_ordered_values])
        yield from (((code,), ONE_SIDED_BONUS) for code in range(n_ordered_values, len(differences)))
    else:
        yield from _iter_code_sets(differences)


def _iter_code_ranges(
    differences: np.ndarray, cluster_counts: np.ndarray
) -> Iterator[tuple[tuple[int, ...], float]]:
    """Yield the candidate ranges of consecutive codes, each with its score multiplier."""
    n_values = len(differences)
    cumulative = np.concatenate([[0], differences.cumsum()])
    observed_codes = np.flatnonzero(cluster_counts).tolist() or [0]
    ranges = {
        (observed_codes[0], observed_codes[-1] + 1),
        (0, observed_codes[-1] + 1),
        (observed_codes[0], n_values),
        (0, observed_codes[0]),
        (observed_codes[-1] + 1, n_values),
    }
    for signed_cumulative in (cumulative, -cumulative):
        stop = int((signed_cumulative - np.minimum.accumulate(signed_cumulative)).argmax())
        ranges |= {
            (0, int(signed_cumulative.argmax())),
            (int(signed_cumulative.argmin()), n_values),
            (int(signed_cumulative[: stop + 1].argmin()), stop),
        }
    for start, stop in sorted(ranges, key=lambda bounds: (bounds[1] - bounds[0], bounds)):
        if 0 < stop - start < n_values:
            is_simple = start == 0 or stop == n_values or stop == start + 1
            yield tuple(range(start, stop)), ONE_SIDED_BONUS if is_simple else 1.0


def _iter_code_sets(differences: np.ndarray) -> Iterator[tuple[tuple[int, ...], float]]:
    """Yield the small code sets with the largest positive or negative differences, with score multipliers."""
    order = np.argsort(-differences, kind="stable").tolist()
    for n_codes in range(1, min(MAX_LISTED_VALUES, max(1, len(differences) - 1), len(differences)) + 1):
        for codes in (order[:n_codes], order[::-1][:n_codes]):
            fractions = differences[codes] / (differences[codes].sum() or np.inf)
            if fractions.min() >= MIN_VALUE_FRACTION:
                yield tuple(codes), ONE_SIDED_BONUS * EXTRA_VALUE_PENALTY ** (n_codes - 1)


def _compute_share(counts: np.ndarray, codes: tuple[int, ...]) -> float:
    """Return the share of `counts` at `codes`, which is 0 or 1 only if that is exact."""
    selected_counts = counts.take(codes)
    if not selected_counts.any():
        return 0.0
    if np.count_nonzero(selected_counts) == np.count_nonzero(counts):
        return 1.0
    return min(max(float(selected_counts.sum() / counts.sum()), 2 * ROUNDING_ERROR), 1 - 2 * ROUNDING_ERROR)
