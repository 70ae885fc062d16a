"""Initialization of the leaders method, and selection among several runs."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from ...core.arrays import FloatArray
from ...core.counting import sum_rows_by_group
from ...core.leaders.agglomeration import cut_linkage
from ..progress import track_progress
from .likelihood import compute_log_likelihood
from .relocation import Solution, TooFewUnitsError, compute_leaders, relocate_units
from .units import Units, count_distinct_units, find_weighted_units, sample_units

SEEDING_UNITS = 1_000
SEEDING_UNITS_PER_CLUSTER = 10
# Runs are compared on a sample, whose size decreases with the number of variables.
SAMPLE_SIZE_RANGE = (2_000, 20_000)
MAX_SAMPLE_CELLS = 500_000
SAMPLE_UNITS_PER_CLUSTER = 100
# Overclustering fits this many leaders per cluster, for this many iterations.
OVERCLUSTERING_FACTOR = 3
OVERCLUSTERING_ITERATIONS = 10


def sample_distinct_units(units: Units, size: int, n_clusters: int, rng: np.random.Generator) -> Units:
    """Sample `size` units, or return all if the sample has fewer than `n_clusters` distinct units."""
    sample = sample_units(units, size, rng)
    return sample if sample is units or count_distinct_units(sample, n_clusters) >= n_clusters else units


def init_kmeans_plusplus(units: Units, n_clusters: int, rng: np.random.Generator) -> FloatArray:
    """Select initial leaders by greedy k-means++."""
    size = max(SEEDING_UNITS, SEEDING_UNITS_PER_CLUSTER * n_clusters)
    sample = sample_units(units, size, rng)
    n_seeds = min(n_clusters, len(find_weighted_units(sample)))
    _, seeds = kmeans_plusplus(
        sample.compute_points(),
        n_seeds,
        sample_weight=sample.masses,
        random_state=int(rng.integers(2**31)),
    )
    # A duplicate seed leaves a cluster empty, which the first pass refills from all units.
    seed_units = sample.take(np.resize(seeds, n_clusters), np.ones(n_clusters))
    return compute_leaders(seed_units, seed_units.sum_by_cluster(np.arange(n_clusters), n_clusters))


def init_random_partition(units: Units, n_clusters: int, rng: np.random.Generator) -> FloatArray:
    """Compute the leaders of a random partition."""
    return compute_leaders(units, units.sum_by_cluster(rng.permutation(len(units)) % n_clusters, n_clusters))


class Overclustering:
    """Ward's tree on `n_leaders` leaders. Its cuts are initializations that rarely miss a cluster."""

    def __init__(self, units: Units, n_leaders: int, rng: np.random.Generator) -> None:
        self.units = units
        n_leaders = min(n_leaders, count_distinct_units(units, n_leaders))
        start = init_kmeans_plusplus(units, n_leaders, rng)
        self.sums = relocate_units(units, start, n_leaders, OVERCLUSTERING_ITERATIONS).sums
        self.linkage = units.categories.compute_linkage(units.compute_moments(self.sums), units.dissimilarity)

    def compute_leaders(self, n_clusters: int) -> FloatArray:
        return compute_leaders(
            self.units, sum_rows_by_group(self.sums, cut_linkage(self.linkage, n_clusters), n_clusters)
        )


def _init_leaders(
    units: Units, n_clusters: int, init: str, overcluster: bool, rng: np.random.Generator
) -> FloatArray:
    if init == "random":
        return init_random_partition(units, n_clusters, rng)
    if overcluster:
        try:
            return Overclustering(units, OVERCLUSTERING_FACTOR * n_clusters, rng).compute_leaders(n_clusters)
        except TooFewUnitsError:
            # Units that differ only in which variables they have counts for can share a leader at no cost.
            pass
    return init_kmeans_plusplus(units, n_clusters, rng)


def fit_best_start(
    units: Units,
    n_clusters: int,
    init: str,
    n_init: int,
    criterion: str,
    max_iter: int,
    tol: float,
    rng: np.random.Generator,
) -> Solution:
    """Return the best of `n_init` runs by `criterion`, with clusters in order of decreasing weight.

    For large inputs, the runs are compared on a sample and only the best continues on all units.
    """
    default_size = int(np.clip(MAX_SAMPLE_CELLS // len(units.categories.variables), *SAMPLE_SIZE_RANGE))
    size = max(default_size, SAMPLE_UNITS_PER_CLUSTER * n_clusters)
    sample = sample_distinct_units(units, size, n_clusters, rng)
    # A run on a sample is only an initialization, so it need not converge fully.
    sample_tol = tol if sample is units else max(tol, 0.002)
    best = min(
        (
            relocate_units(
                sample,
                _init_leaders(sample, n_clusters, init, run % 4 == 1, rng),
                n_clusters,
                max_iter,
                sample_tol,
            )
            for run in track_progress(range(n_init), "Trying starts")
        ),
        key=lambda solution: (
            solution.error if criterion == "error" else -compute_log_likelihood(sample, solution)
        ),
    )
    order = np.argsort(-np.bincount(best.labels, sample.masses, n_clusters), kind="stable")
    if sample is not units:
        return relocate_units(units, best.leaders[order], n_clusters, max_iter, tol)
    if best.n_iter == max_iter:
        final = relocate_units(units, best.leaders[order], n_clusters, 0, tol)
    else:
        # Renumbering can change how ties break, so the iteration continues until it converges.
        final = relocate_units(units, np.argsort(order)[best.labels], n_clusters, max_iter - best.n_iter, tol)
    return Solution(
        final.leaders, final.labels, final.sums, final.errors, best.n_iter + max(final.n_iter - 1, 0)
    )
