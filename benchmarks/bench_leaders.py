"""Leaders and Ward against scikit-learn's KMeans, kmodes and SciPy's linkage."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from kmodes.kmodes import KModes
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import KMeans

import clamix_widgets as cw
from clamix_widgets.cluster.leaders.automatic import choose_leaders

from .harness import Result, measure_peak_megabytes, measure_seconds
from .tables import make_mixed_table

N_CLUSTERS = 25
ITERATIONS = 20
KMODES_ITERATIONS = 1
DISSIMILARITIES = ["d1", "d2", "d3", "d4", "d5", "d6"]


def sample_pyramids(n_units: int) -> cw.Distributions:
    """Draw multinomial samples from the population pyramids, which have 34 categories."""
    rng = np.random.default_rng(0)
    shares = cw.datasets.load_pyramids().to_frame(shares=True)
    sampled_shares = shares.iloc[rng.integers(len(shares), size=n_units)]
    sample_sizes = rng.integers(500, 5_000, n_units)
    return cw.Distributions(
        {
            sex: pd.DataFrame(rng.multinomial(sample_sizes, sampled_shares[sex].to_numpy()))
            for sex in ("women", "men")
        }
    )


def compare_with_kmeans(table: pd.DataFrame) -> Iterator[Result]:
    start = np.random.default_rng(0).integers(N_CLUSTERS, size=len(table))
    leaders = cw.Leaders(N_CLUSTERS, init=start, max_iter=ITERATIONS, tol=0)
    rows = leaders._encode_input(table).units
    categories = rows.categories
    one_hot = np.zeros((len(table), len(categories.category_weights)), np.float32)
    for codes, offset in zip(rows.codes, categories.category_offsets, strict=True):
        one_hot[np.arange(len(table)), offset + codes] = 1
    centers = (
        rows.sum_by_cluster(start, N_CLUSTERS)[:, categories.value_indices] / np.bincount(start)[:, None]
    )
    peer_model = KMeans(N_CLUSTERS, init=centers, max_iter=ITERATIONS, tol=0, copy_x=False)
    seconds, peer_seconds = (
        measure_seconds(lambda: leaders.fit(table)),
        measure_seconds(lambda: peer_model.fit(one_hot), 2),
    )
    assert leaders.n_iter_ == peer_model.n_iter_ == ITERATIONS
    assert np.mean(leaders.labels_ == peer_model.labels_) > 0.95
    case = f"Leaders, 1M x 25, k = {N_CLUSTERS}, {ITERATIONS} iterations"
    name = "scikit-learn KMeans on the float32 one-hot matrix"
    yield Result(f"{case}, with encoding", seconds, "s", name, peer_seconds, min_ratio=3)
    memory = measure_peak_megabytes(lambda: leaders.fit(table))
    yield Result(f"{case}, memory", memory, "MB", "that matrix alone", one_hot.nbytes / 1e6, min_ratio=5)


def compare_with_kmodes(table: pd.DataFrame) -> Iterator[Result]:
    # Both also assign the rows once before their first iteration.
    start = np.full(len(table), -1)
    start[:N_CLUSTERS] = np.arange(N_CLUSTERS)
    leaders = cw.Leaders(N_CLUSTERS, init=start, max_iter=KMODES_ITERATIONS, tol=0)
    codes = np.column_stack(leaders._encode_input(table).units.codes)
    peer_model = KModes(N_CLUSTERS, init=codes[:N_CLUSTERS], max_iter=KMODES_ITERATIONS, n_init=1)
    yield Result(
        f"Leaders, 100k x 25, k = {N_CLUSTERS}, one iteration, with encoding",
        measure_seconds(lambda: leaders.fit(table)),
        peer_name="kmodes",
        peer_value=measure_seconds(lambda: peer_model.fit(codes), 1),
        min_ratio=100,
    )


def measure_distributions(units: cw.Distributions) -> Iterator[Result]:
    start = np.arange(len(units)) % 20
    for name in DISSIMILARITIES:
        model = cw.Leaders(20, dissimilarity=name, init=start, max_iter=ITERATIONS, tol=0)
        milliseconds = 1000 * measure_seconds(partial(model.fit, units)) / model.n_iter_
        yield Result(f"Leaders {name}, 3,000 x 34, k = 20, an iteration", milliseconds, "ms", max_value=5)
    scipy_seconds = measure_seconds(partial(linkage, units.to_frame(shares=True).to_numpy(), "ward"))
    for name in DISSIMILARITIES:
        yield Result(
            f"Ward {name}, 3,000 weighted units x 34",
            measure_seconds(partial(cw.Ward(dissimilarity=name).fit, units), 2),
            peer_name="SciPy's unweighted Ward",
            peer_value=scipy_seconds,
            min_ratio=1 / 1.5 if name == "d1" else 1 / 10,
        )


def run_benchmarks() -> Iterator[Result]:
    # With more groups than clusters, rows keep moving through all the iterations.
    table, _ = make_mixed_table(1_000_000, n_groups=40)
    yield from compare_with_kmeans(table)
    # The rest of the 5 s from call to first paint goes to the profile and the views.
    yield Result(
        "Automatic clusters, 1M x 25", measure_seconds(lambda: choose_leaders(table), 2), max_value=3
    )
    yield from compare_with_kmodes(table.head(100_000))
    wide, _ = make_mixed_table(10_000, 500, n_groups=40)
    yield Result("Automatic clusters, 10k x 500", measure_seconds(lambda: choose_leaders(wide), 1))
    yield from measure_distributions(sample_pyramids(3_000))
