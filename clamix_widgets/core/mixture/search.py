"""The search for a mixture: a coarse scan of component counts, then splits and merges while they help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IndexArray
from .columns import TAIL_SHARE
from .data import MixtureData
from .em import MixtureFit, Parameters, compute_expectation, run_em, sum_partition
from .evidence import compute_entropy, compute_evidence
from .starts import StartGenerator

MIN_COMPONENT_ROWS = 3
# Real clusters are never exactly Gaussian. With more evidence than this, every deviation earns a component.
MAX_EFFECTIVE_ROWS = 1_000
# Unless a mixture gains this much ICL for each row, the search is repeated with the table's own size.
_MIN_CLEAR_GAIN = 0.2
# A sample that counted for more than this multiple of its rows would be overfitted.
_MAX_EXTRAPOLATION = 3
# The concentration of the Dirichlet prior on the proportions, less 1.
_BALANCE = 3
_SCAN_COUNTS = (2, 3, 4, 6, 8, 11, 15, 20, 28, 40, 56, 80)
_MAX_SWAPPED_COUNT = 40
_MAX_ITER, _SPLIT_MAX_ITER, _TOLERANCE = 40, 8, 1e-3
# A component whose rows overlap those of an earlier one by this much reuses its trial split.
_MIN_CACHED_JACCARD = 0.9


class Candidate(NamedTuple):
    """A fitted mixture with its scores. `icl` is `evidence` less the entropy; higher is better for both."""

    data: MixtureData
    fit: MixtureFit
    labels: IndexArray
    evidence: float
    icl: float
    undersized_count: int

    @property
    def component_count(self) -> int:
        return len(self.fit.parameters.proportions)


class SearchResult(NamedTuple):
    """`gain` is the ICL over a single component, for each row.

    `is_sliced` means that no mixture with the requested count beat a single component, so k-means cut the rows.
    """

    best: Candidate
    gain: float
    icl_by_count: dict[int, float]
    is_sliced: bool


def search_mixture(
    data: MixtureData,
    sample_share: float,
    joint_counts: Sequence[int],
    component_count: int | None,
    count_range: tuple[int, int],
    prior_strength: float,
) -> SearchResult:
    """Find the best mixture of `data` under each of `joint_counts`.

    `data` is `sample_share` of a table's rows, and its weights sum to its effective size. Without
    `component_count`, the count with the best ICL is selected, and then raised to the minimum of
    `count_range` if there are enough distinct rows.
    """
    starts = StartGenerator(data, component_count or count_range[1])
    if (component_count or 1) > starts.distinct_row_count:
        raise ValueError(
            f"Cannot find {component_count} clusters among {starts.distinct_row_count} distinct rows. "
            f"Ask for at most {starts.distinct_row_count}."
        )
    min_count = min(count_range[0], starts.distinct_row_count)
    max_count = min(count_range[1], starts.distinct_row_count, len(data) // MIN_COMPONENT_ROWS)

    def create_searches(effective_size: float) -> list[_Search]:
        weights = data.weights * (effective_size / data.weights.sum())
        return [
            _Search(replace(data, weights=weights, joint_count=count), starts, prior_strength)
            for count in joint_counts
        ]

    sample_size = float(data.weights.sum())
    searches = create_searches(min(sample_size, MAX_EFFECTIVE_ROWS))
    result = _run_searches(searches, searches, component_count, max_count)
    table_size = sample_size * min(1 / sample_share, _MAX_EXTRAPOLATION)
    if result.gain < _MIN_CLEAR_GAIN and table_size > MAX_EFFECTIVE_ROWS:
        # Many clusters in many columns need more evidence than the limit allows. Correlations would overfit it.
        baselines = create_searches(table_size)
        retried = _run_searches(baselines[:1], baselines, component_count, max_count)
        if retried.gain > max(result.gain, 0) + _MIN_CLEAR_GAIN:
            result = retried
    if component_count is None and result.best.component_count < min_count:
        return _run_searches(searches, searches, min_count, max_count)
    return result


def _run_searches(
    searches: list[_Search], baselines: list[_Search], component_count: int | None, max_count: int
) -> SearchResult:
    """Keep the best result of `searches`, and compare it with the best single component of `baselines`."""
    best = single = max((search.fit_partition(1) for search in baselines), key=_get_rank)
    is_sliced = False
    if component_count is None:
        best = max((search.select_count(max_count) for search in searches), key=_get_rank)
    elif component_count > 1:
        best = max((search.fit_count(component_count) for search in searches), key=_get_balanced_rank)
        if is_sliced := bool(best.undersized_count or best.evidence <= single.evidence):
            best = searches[0].slice_rows(component_count)
    icl_by_count: dict[int, float] = {}
    for search in baselines:
        for count, icl in search.icl_by_count.items():
            icl_by_count[count] = max(icl, icl_by_count.get(count, -np.inf))
    gain = (best.icl - single.icl) / float(best.data.weights.sum())
    return SearchResult(best, gain, dict(sorted(icl_by_count.items())), is_sliced)


def _get_rank(candidate: Candidate) -> tuple[int, float]:
    return -candidate.undersized_count, candidate.icl


def _get_balanced_rank(candidate: Candidate) -> tuple[int, float]:
    """Rank mixtures of one count. ICL would spend surplus components on a few rows; a Dirichlet prior splits."""
    return -candidate.undersized_count, candidate.evidence + _BALANCE * float(
        np.log(candidate.fit.parameters.proportions).sum()
    )


class _TrialSplit(NamedTuple):
    is_member: BoolArray
    gain: float
    sums: FloatArray


@dataclass
class _Search:
    data: MixtureData
    starts: StartGenerator
    prior_strength: float
    icl_by_count: dict[int, float] = field(default_factory=dict)
    trial_splits: list[_TrialSplit] = field(default_factory=list)

    def select_count(self, max_count: int) -> Candidate:
        scanned = [self.fit_partition(1)]
        for count in (count for count in _SCAN_COUNTS if count <= max_count):
            scanned.append(self.fit_partition(count))
            # ICL can dip before it peaks, while components still straddle clusters. The evidence does not.
            evidences = [candidate.evidence for candidate in scanned]
            if len(scanned) > 3 and max(evidences[-2:]) < max(evidences):
                break

        def split(candidate: Candidate) -> list[Candidate]:
            return self._split(candidate) if candidate.component_count < max_count else []

        best = max(scanned, key=_get_rank)
        while True:
            larger = split(best)
            improved = _find_improvement(best, [*larger, *self._merge(best)], _get_rank)
            if larger and not improved:
                improved = _find_improvement(best, [*self._merge(larger[0]), *split(larger[0])], _get_rank)
            if not improved:
                return best
            best = improved

    def fit_count(self, count: int) -> Candidate:
        best = self.fit_partition(count)
        # Each swap repairs one component and refits all, which does not pay among many.
        if count > _MAX_SWAPPED_COUNT:
            return best
        while True:
            swaps = [swap for larger in self._split(best) for swap in self._merge(larger)]
            if not (improved := _find_improvement(best, swaps, _get_balanced_rank)):
                return best
            best = improved

    def fit_partition(self, count: int) -> Candidate:
        return self._fit(sum_partition(self.data, self.starts.partition(count), count))

    def slice_rows(self, count: int) -> Candidate:
        """Describe a k-means partition as a mixture. EM would move its components on top of each other."""
        return self._fit(sum_partition(self.data, self.starts.partition(count), count), is_sliced=True)

    def _fit(self, sums: FloatArray, is_sliced: bool = False) -> Candidate:
        data, count = self.data, sums.shape[1]
        fit = run_em(
            data, sums, self.prior_strength, 1 if is_sliced else _MAX_ITER, _TOLERANCE, not is_sliced
        )
        labels, evidence = fit.expectation.responsibilities.argmax(axis=0), compute_evidence(data, fit)
        icl = evidence - compute_entropy(fit.expectation.responsibilities, data.weights)
        min_rows = min(max(MIN_COMPONENT_ROWS, int(TAIL_SHARE * len(data)) + 1), len(data) // count)
        undersized_count = int((np.bincount(labels, minlength=count) < min_rows).sum())
        if not undersized_count:
            self.icl_by_count[count] = max(icl, self.icl_by_count.get(count, -np.inf))
        return Candidate(data, fit, labels, evidence, icl, undersized_count)

    def _split(self, candidate: Candidate) -> list[Candidate]:
        """Refit with the component split whose trial split gains most. The list is empty if none can be split."""
        trials = [self._try_split(candidate.labels == index) for index in range(candidate.component_count)]
        index = int(np.argmax([trial.gain for trial in trials]))
        if trials[index].gain == -np.inf:
            return []
        return [
            self._fit(
                np.hstack([np.delete(candidate.fit.expectation.sums, index, axis=1), trials[index].sums])
            )
        ]

    def _try_split(self, is_member: BoolArray) -> _TrialSplit:
        for trial in self.trial_splits:
            if (trial.is_member & is_member).sum() > _MIN_CACHED_JACCARD * (
                trial.is_member | is_member
            ).sum():
                return trial
        best, rows = _TrialSplit(is_member, -np.inf, np.zeros(0)), np.flatnonzero(is_member)
        if len(rows) >= 2 * MIN_COMPONENT_ROWS:
            members = self.data.take(rows)

            def fit_members(labels: IndexArray) -> MixtureFit:
                sums = sum_partition(members, labels, int(labels.max()) + 1)
                return run_em(members, sums, self.prior_strength, _SPLIT_MAX_ITER, _TOLERANCE)

            baseline = fit_members(np.zeros(len(rows), np.intp)).log_likelihood
            for mask in self.starts.bisect(rows):
                fit = fit_members(mask.astype(np.intp))
                responsibilities = fit.expectation.responsibilities
                gain = fit.log_likelihood - compute_entropy(responsibilities, members.weights) - baseline
                if gain > best.gain and (responsibilities > 0.5).sum(axis=1).min() >= MIN_COMPONENT_ROWS:
                    best = _TrialSplit(is_member, gain, fit.expectation.sums)
        self.trial_splits.append(best)
        return best

    def _merge(self, candidate: Candidate) -> list[Candidate]:
        """Refit with the two most overlapping components merged, and with the most dispensable one removed."""
        if candidate.component_count == 1:
            return []
        (responsibilities, _, sums), parameters = candidate.fit.expectation, candidate.fit.parameters
        overlaps = (responsibilities * self.data.weights) @ responsibilities.T
        norms = np.sqrt(overlaps.diagonal())
        similarities = overlaps / np.outer(norms, norms) - 2 * np.eye(len(norms))
        pair = list(np.unravel_index(similarities.argmax(), similarities.shape))
        starts = [np.column_stack([np.delete(sums, pair, axis=1), sums[:, pair].sum(axis=1)])]
        removal_losses = -np.log(np.maximum(1 - responsibilities, 1e-16)) @ self.data.weights
        if (removed := int(removal_losses.argmin())) not in pair:
            remaining = Parameters(*(np.delete(array, removed, axis=0) for array in parameters))
            starts.append(compute_expectation(self.data, remaining).sums)
        return list(map(self._fit, starts))


def _find_improvement(
    current: Candidate, neighbors: list[Candidate], get_rank: Callable[[Candidate], tuple[int, float]]
) -> Candidate | None:
    """Return the best neighbour if its score is higher by more than 1, which is EM's tolerance on it."""
    best = max(neighbors, key=get_rank, default=current)
    undersized_rank, score = get_rank(current)
    return best if get_rank(best) > (undersized_rank, score + 1.0) else None
