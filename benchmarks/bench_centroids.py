"""KCCA and NeuralGas against scikit-learn and R's flexclust, and the cost of Stability.

flexclust is timed if `RSCRIPT` names, or PATH has, an Rscript that can load it.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

import clamix_widgets as cw
from clamix_widgets.explain.build import build_profile
from clamix_widgets.explain.stability.config import StabilityConfig

from .harness import Result, measure_peak_megabytes, measure_seconds
from .tables import make_mixed_table

N_CLUSTERS, ITERATIONS, GAS_PASSES = 8, 10, 200
_FLEXCLUST_MISSING_EXIT_CODE = 3


def _make_points(n_rows: int, n_columns: int = 20) -> np.ndarray:
    """Simulate overlapping groups, so that no fit converges before `max_iter`."""
    return make_blobs(n_rows, n_columns, centers=12, cluster_std=10, random_state=0)[0]


def _run_flexclust(X: np.ndarray, method: str, iterations: int) -> tuple[float | None, float | None]:
    """Return the seconds and mean distance of one fit, or (None, None) if flexclust is unavailable."""
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if rscript is None:
        return None, None
    with tempfile.TemporaryDirectory() as directory:
        X.tofile(path := Path(directory, "points"))
        arguments = [
            Path(__file__).with_name("flexclust.R"),
            path,
            X.shape[1],
            N_CLUSTERS,
            iterations,
            method,
        ]
        process = subprocess.run([rscript, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    if process.returncode == _FLEXCLUST_MISSING_EXIT_CODE:
        return None, None
    process.check_returncode()
    seconds, mean_distance = map(float, process.stdout.split())
    return seconds, mean_distance


def _fit_with_neighborhood(X: np.ndarray, family: str) -> None:
    model = cw.KCCA(N_CLUSTERS, family=family, init=X[:N_CLUSTERS], max_iter=ITERATIONS).fit(X)
    _ = cw.Neighborhood(X, model.cluster_centers_, family).summary


def _compare_with_flexclust(X: np.ndarray, large: np.ndarray) -> Iterator[Result]:
    for family in ("kmeans", "kmedians"):
        case = f"KCCA {family} and neighbourhood, {ITERATIONS} iterations"
        small_run, large_run = (partial(_fit_with_neighborhood, rows, family) for rows in (X, large))
        seconds, peer_seconds = measure_seconds(small_run), _run_flexclust(X, family, ITERATIONS)[0]
        yield Result(
            f"{case}: 100k x 20, k = 8",
            seconds,
            "s",
            "flexclust" if peer_seconds else "",
            peer_seconds,
            min_ratio=10,
        )
        yield Result(f"{case}: 1M x 20, k = 8", measure_seconds(large_run, 1))
        growth = measure_peak_megabytes(large_run) / measure_peak_megabytes(small_run)
        yield Result(f"KCCA {family}: memory at 1M rows over memory at 100k", growth, "x", max_value=11)

    gas = cw.NeuralGas(N_CLUSTERS, random_state=0)
    seconds, (peer_seconds, distance) = (
        measure_seconds(partial(gas.fit, X)),
        _run_flexclust(X, "neuralgas", GAS_PASSES),
    )
    yield Result(
        "Neural gas: 100k x 20, k = 8",
        seconds,
        "s",
        "flexclust" if peer_seconds else "",
        peer_seconds,
        min_ratio=5,
    )
    if distance:
        yield Result(
            "Neural gas: mean distance over flexclust's", gas.mean_distance_ / distance, "x", max_value=1.005
        )
    yield Result("Neural gas: 1M x 20, k = 8", measure_seconds(partial(gas.fit, large), 1))


def _compare_with_scikit_learn(X: np.ndarray, large: np.ndarray) -> Iterator[Result]:
    shapes = [("100k x 20", X, N_CLUSTERS), ("1M x 20", large, N_CLUSTERS), ("100k x 20", X, 200)]
    for shape, rows, k in [*shapes, ("20k x 500", _make_points(20_000, 500), N_CLUSTERS)]:
        options = {"init": rows[:k], "n_init": 1, "max_iter": ITERATIONS}
        models = cw.KCCA(k, **options), KMeans(k, tol=0, **options)
        seconds, peer_seconds = (measure_seconds(partial(model.fit, rows)) for model in models)
        case = f"KCCA kmeans, {ITERATIONS} iterations: {shape}, k = {k}"
        yield Result(case, seconds, "s", "scikit-learn", peer_seconds, min_ratio=1 / 1.2)
    for shape, rows in [("1,000 x 20", X[:1000]), ("30k x 20", X[:30_000])]:
        models = cw.KCCA(N_CLUSTERS, random_state=0), KMeans(N_CLUSTERS, n_init=10, random_state=0)
        seconds, peer_seconds = (measure_seconds(partial(model.fit, rows), 2) for model in models)
        case = f"KCCA kmeans, 10 starts to convergence: {shape}, k = 8"
        yield Result(case, seconds, "s", "scikit-learn", peer_seconds, min_ratio=1 / 1.2)


def _create_tab_study(profile: cw.ClusterProfile) -> cw.Stability:
    config = StabilityConfig.from_profile(profile)
    study = config.create_study()
    config.add_clusters(study)
    return study


def _measure_stability(large: np.ndarray) -> Iterator[Result]:
    seconds = measure_seconds(partial(cw.Stability, large, cw.KCCA()), 1)
    yield Result("Stability of KCCA, k = 2 to 10: 1M x 20, on its sample", seconds)
    profile = build_profile(make_mixed_table(1_000_000, n_groups=6)[0])[0]

    def compute_first_result() -> None:
        study = _create_tab_study(profile)
        while not study._results:
            study.advance(0)

    yield Result(
        "The tab How many?, to its first result: 1M x 25 mixed",
        measure_seconds(compute_first_result, 2),
        max_value=1,
    )
    # On a table with clusters, every count needs a search; on one cloud, k-means suffices.
    X = make_blobs(5_000, 20, centers=5, cluster_std=4, random_state=0)[0]
    profile = build_profile(X)[0]

    def run_bootstrap() -> None:
        rng = np.random.default_rng(0)
        for n_clusters, _ in product(range(2, 11), range(10)):
            KMeans(n_clusters, n_init=10).fit(X[rng.integers(len(X), size=len(X))])

    seconds = measure_seconds(lambda: _create_tab_study(profile).advance(np.inf), 1)
    case, peer_seconds = "The tab How many?, to the end: 5,000 x 20", measure_seconds(run_bootstrap, 1)
    yield Result(case, seconds, "s", "a bootstrap of scikit-learn's k-means", peer_seconds, min_ratio=2)


def run_benchmarks() -> Iterator[Result]:
    X, large = _make_points(100_000), _make_points(1_000_000)
    yield from _compare_with_flexclust(X, large)
    yield from _compare_with_scikit_learn(X, large)
    yield from _measure_stability(large)
