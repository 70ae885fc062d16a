"""Selection of the number of clusters, from the gain of each additional cluster on a sample.

A *score* is the log-likelihood of rows, or the negated error of distributions, divided by the gain that one
more cluster has by chance.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression

from ...core.arrays import FloatArray
from .initialization import Overclustering
from .likelihood import compute_effective_weights, compute_log_likelihood, count_cluster_parameters
from .relocation import Solution, TooFewUnitsError, relocate_units
from .units import RowUnits, Units, count_distinct_units

MAX_AUTO_CLUSTERS = 30
MIN_UNITS_PER_CLUSTER = 5
MAX_ITERATIONS = 10
# An elbow is a gain of at least ELBOW_RATIO times the mean of the next WINDOW_SIZE gains.
ELBOW_RATIO, WINDOW_SIZE = 3.0, 3
# The last elbow whose ratio is at least this fraction of the largest ratio is selected.
MIN_RELATIVE_ELBOW_RATIO = 0.65
# The first split of a continuum also has a large gain, so two clusters need a higher ratio.
FIRST_ELBOW_RATIO = 9.0
# Gains below 1 are noise. The floor keeps them from inflating a ratio.
GAIN_FLOOR = 0.4
# Without an elbow, the count is in DEFAULT_COUNT_RANGE. It rises to MAX_CONTINUUM_CLUSTERS while each cluster
# gains MIN_GAIN_PER_ROW in log-likelihood per row, or half the gain of the third cluster.
DEFAULT_COUNT_RANGE, MAX_CONTINUUM_CLUSTERS, MIN_GAIN_PER_ROW = range(3, 7), 10, 0.6
# For distributions, the chance gain is this fraction of the total error.
CHANCE_ERROR_FRACTION = 0.005


def select_cluster_count(sample: Units, rng: np.random.Generator) -> int:
    """Select the count at the elbow of the gains or, without an elbow, near `DEFAULT_COUNT_RANGE`."""
    n_distinct = count_distinct_units(sample, MAX_AUTO_CLUSTERS + WINDOW_SIZE)
    max_clusters = min(MAX_AUTO_CLUSTERS, n_distinct, max(2, len(sample) // MIN_UNITS_PER_CLUSTER))
    if max_clusters <= 2:
        return max_clusters
    solutions = _iter_solutions(sample, min(max_clusters + WINDOW_SIZE, n_distinct), rng)
    if isinstance(sample, RowUnits):
        # As in AIC, the chance gain is 1 per free parameter.
        chance_gain: float = count_cluster_parameters(sample)
        scores = _score_until_plateau(
            compute_log_likelihood(sample, solution) / chance_gain for solution in solutions
        )
        significant_gain = 1 + MIN_GAIN_PER_ROW * compute_effective_weights(sample).sum() / chance_gain
    else:
        chance_gain = (
            CHANCE_ERROR_FRACTION * relocate_units(sample, np.zeros(len(sample), np.intp), 1, 1).error
        )
        scores = _score_until_plateau(-solution.error / (chance_gain or 1) for solution in solutions)
        significant_gain = np.float64(np.inf)
    if len(scores) <= 2:
        return max(1, len(scores))
    # Isotonic regression smooths the variation between local optima.
    gains = isotonic_regression(np.diff(scores), increasing=False).x
    if len(scores) == n_distinct:
        gains = np.append(gains, np.zeros(WINDOW_SIZE))
    return min(max_clusters, find_elbow(gains, significant_gain))


def find_elbow(gains: FloatArray, significant_gain: float) -> int:
    """Select a cluster count from the decreasing `gains` of the second cluster, the third, and so on.

    >>> find_elbow(np.array([60, 35, 30, 0.5, 0.4, 0.3]), significant_gain=np.inf)
    4
    """
    next_gains = np.convolve(gains[1:], np.ones(WINDOW_SIZE) / WINDOW_SIZE, "valid")[
        : max(0, len(gains) - WINDOW_SIZE)
    ]
    counts = 2 + np.flatnonzero(gains[: len(next_gains)] > 1)
    if len(counts) < 2:
        return 2
    ratios = gains[counts - 2] / np.maximum(next_gains[counts - 2], GAIN_FLOOR)
    elbows = counts[(ratios >= ELBOW_RATIO) & (ratios >= MIN_RELATIVE_ELBOW_RATIO * ratios.max())]
    if len(elbows) and elbows[-1] > 2:
        return int(elbows[-1])
    if gains[1] < significant_gain and ratios[0] >= (ELBOW_RATIO if next_gains[0] < 1 else FIRST_ELBOW_RATIO):
        return 2
    min_gain = min(significant_gain, max(2, gains[1] / 2))
    min_clusters = min(MAX_CONTINUUM_CLUSTERS, 1 + int(np.sum(gains >= min_gain)))
    default_ratios = np.where(np.isin(counts, DEFAULT_COUNT_RANGE), ratios, 0)
    return max(min_clusters, int(counts[default_ratios.argmax()]))


def _iter_solutions(sample: Units, max_clusters: int, rng: np.random.Generator) -> Iterator[Solution]:
    """Yield partitions into 1 to `max_clusters` clusters, initialized from one tree to reduce variance."""
    try:
        tree = Overclustering(sample, 2 * max_clusters, rng)
        for n_clusters in range(1, max_clusters + 1):
            yield relocate_units(sample, tree.compute_leaders(n_clusters), n_clusters, MAX_ITERATIONS)
    except TooFewUnitsError:
        return


def _score_until_plateau(candidates: Iterator[float]) -> list[float]:
    """Collect the running maximum of `candidates` until it plateaus."""
    scores: list[float] = []
    for score in candidates:
        scores.append(max([score, *scores[-1:]]))
        if len(scores) > 2 * WINDOW_SIZE:
            recent_gain = (scores[-1] - scores[-WINDOW_SIZE - 2]) / (WINDOW_SIZE + 1)
            mean_gain = (scores[-1] - scores[0]) / (len(scores) - 1)
            if recent_gain < 0.6 or (
                len(scores) > MAX_CONTINUUM_CLUSTERS + WINDOW_SIZE and recent_gain < mean_gain / 5
            ):
                break
    return scores
