"""The test statistics of one cluster count, and the verdict that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from scipy.special import stdtrit

from ..separation import Separation
from ..wording import format_list

type Verdict = Literal["real", "overlapping", "unstable", "like noise"]

DEFAULT_COUNTS = range(2, 11)
MIN_ROWS = 10
STABLE_RAND = 0.8
STABLE_JACCARD = 0.7
# A few outliers are separated in every resample that contains one, but they are not a cluster.
MIN_CLUSTER_ROWS = 5
MIN_GAP = 0.01
_CONFIDENCE = 0.975


@dataclass(frozen=True, eq=False)
class StabilityResult:
    """The statistics of `n_clusters` clusters. Errors are relative to the error of a single cluster.

    `noise_errors` has a row for each reference distribution, and `rand_indices` a value for each resample.
    `shares` and `jaccard` have a value for each of `labels`.
    """

    n_clusters: int
    error: float
    noise_errors: np.ndarray
    rand_indices: np.ndarray
    noise_rand_indices: np.ndarray
    labels: np.ndarray
    shares: np.ndarray
    jaccard: np.ndarray
    min_cluster_rows: int
    separation: Separation

    @property
    def noise_error(self) -> float:
        """The lowest mean error of a reference distribution."""
        return float(self.noise_errors.mean(axis=1).min())

    @property
    def gap(self) -> float:
        """The fraction by which `error` is below `noise_error`."""
        return 1 - self.error / self.noise_error if self.noise_error > 1e-12 else 0.0

    @property
    def gap_threshold(self) -> float:
        """Student's prediction limit for the gap of another noise table, and at least `MIN_GAP`."""
        errors, n = self.noise_errors, self.noise_errors.shape[1]
        margins = stdtrit(n - 1, _CONFIDENCE) * np.sqrt(1 + 1 / n) * errors.std(axis=1, ddof=1)
        return max(MIN_GAP, 1 - float((errors.mean(axis=1) - margins).min()) / max(self.noise_error, 1e-12))

    @property
    def rand(self) -> float:
        """The mean adjusted Rand index over the resamples."""
        return float(self.rand_indices.mean())

    @property
    def noise_rand(self) -> float:
        """The mean adjusted Rand index over the resamples of noise."""
        return float(self.noise_rand_indices.mean())

    @property
    def weakest(self) -> float:
        """The lowest Jaccard index of a cluster."""
        return float(self.jaccard.min())

    @property
    def stability_ratio(self) -> float:
        """The lowest ratio of a stability statistic to its threshold: at least 1 if the partition is stable."""
        return min(
            self.rand / STABLE_RAND, self.weakest / STABLE_JACCARD, self.min_cluster_rows / MIN_CLUSTER_ROWS
        )

    @property
    def verdict(self) -> Verdict:
        """The outcome of the tests of the gap, of the dips in density and of stability."""
        if self.gap <= self.gap_threshold and len(self.separation.groups) < 2:
            return "like noise"
        if self.stability_ratio < 1:
            return "unstable"
        return "real" if self.separation.verdict in ("separate", "undetermined") else "overlapping"

    @property
    def is_supported(self) -> bool:
        """Whether the clusters are stable and better than noise, or else have a dip between some of them."""
        return self.verdict in ("real", "overlapping") or len(self.separation.groups) > 1


def select_best_count(results: Mapping[int, StabilityResult], selected: int | None) -> int | None:
    """Return `selected`, the method's own count, if the tests support it.

    Otherwise the real counts are ranked by `gap * weakest`, and then, unless `selected` has failed, the
    overlapping ones.
    """
    if selected is not None and selected in results and results[selected].is_supported:
        return selected
    verdicts = ("real",) if selected in results else ("real", "overlapping")
    passed = [result for result in results.values() if result.verdict in verdicts]
    best = max(
        passed, key=lambda result: (result.verdict == "real", result.gap * result.weakest), default=None
    )
    return best and best.n_clusters  # type: ignore[return-value]


def format_conclusion(results: Mapping[int, StabilityResult], selected: int | None) -> str:
    """State the selected or best count, the evidence on it, and the other counts that are real."""
    best = select_best_count(results, selected)
    if (count := selected if selected in results else best) is None:
        if unstable := [result for result in results.values() if result.verdict == "unstable"]:
            closest = max(unstable, key=lambda result: result.stability_ratio).n_clusters
            return f"There is more structure than in noise, but no number is stable; {closest} comes closest."
        return "No number of clusters does better than on noise: any cut is a convenience, not a discovery."
    result = results[count]
    stability = "stable" if result.stability_ratio >= 1 else "not stable"
    if result.verdict == "like noise":
        evidence = "slices of one cloud, no tighter than those of noise: a convenience, not a discovery"
    elif result.separation.verdict == "slices":
        evidence = f"slices of one cloud, but tighter than those of noise, and {stability}"
    else:
        evidence = f"{result.separation.text}, and {stability}"
        if result.separation.verdict == "partly separate":
            evidence = f"{stability}, and slices of {len(result.separation.groups)} separate groups"
    is_best = result.verdict == "real" or count != selected
    opening = f"{count} clusters hold up best" if is_best else f"The method selects {count} clusters"
    others = [str(k) for k, other in results.items() if other.verdict == "real" and k != count]
    lead_in = "Also real" if result.verdict == "real" else "Separate and stable"
    return f"{opening}: {evidence}." + f" {lead_in}: {format_list(others)}." * bool(others)
