"""The default clustering: its speed beside StepMix and scikit-learn, and its accuracy on labelled tables."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score
from sklearn.mixture import GaussianMixture
from stepmix import StepMix

import clamix_widgets as cw
from clamix_widgets.explain.build import build_profile

from .harness import Result, measure_peak_megabytes, measure_seconds
from .labeled_tables import score_tables
from .tables import make_mixed_table

COMPONENTS, EXTRA_ITERATIONS = 8, 3


def run_benchmarks() -> Iterator[Result]:
    warnings.simplefilter("ignore")
    cars = cw.datasets.load_cars()
    yield Result(
        "explore(cars), once imported", measure_seconds(lambda: cw.explore(cars).close()), max_value=1
    )
    peaks = []
    for n_rows, size in ((100_000, "100k"), (1_000_000, "1M")):
        table = make_mixed_table(n_rows, n_groups=COMPONENTS)[0]
        yield from _compare_iterations(table, size)
        peaks.append(measure_peak_megabytes(lambda table=table: cw.LatentClassMixture(COMPONENTS).fit(table)))
    yield Result("Mixture: memory at 1M rows over memory at 100k", peaks[1] / peaks[0], "x", max_value=11)
    if shared := os.environ.get("CLAMIX_SHARED"):
        yield from _compare_accuracy(Path(shared) / "clustering")


def _measure_iteration(fit: Callable[[int], object], extra_iterations: int = EXTRA_ITERATIONS) -> float:
    """Time an iteration as the difference between two fits, which removes their set-up."""
    seconds = [measure_seconds(lambda count=count: fit(count), 1) for count in (1, 1 + extra_iterations)]
    return (seconds[1] - seconds[0]) / extra_iterations


def _compare_iterations(table: pd.DataFrame, size: str) -> Iterator[Result]:
    numbers = np.log(table.filter(like="number"))
    codes = table.drop(columns=numbers.columns).apply(lambda column: pd.factorize(column)[0])

    def measure_ours(table: pd.DataFrame, covariance_type: str) -> float:
        mixture = cw.LatentClassMixture(COMPONENTS, covariance_type=covariance_type, tol=0)
        seconds = _measure_iteration(
            lambda count: mixture.set_params(max_iter=count).fit(table), 10 * EXTRA_ITERATIONS
        )
        assert mixture.n_iter_ == mixture.max_iter
        return seconds

    # Without the categories, the groups overlap so much that our fit would slice them instead of running EM.
    blobs = pd.DataFrame(make_blobs(len(table), 13, centers=COMPONENTS, cluster_std=4, random_state=0)[0])
    gaussian = GaussianMixture(COMPONENTS, tol=0, init_params="random_from_data", random_state=0)
    yield Result(
        f"Mixture, an EM iteration: {size} x 13 numbers, full covariances, k = 8",
        measure_ours(blobs, "full"),
        peer_name="GaussianMixture",
        peer_value=_measure_iteration(lambda count: gaussian.set_params(max_iter=count).fit(blobs)),
        min_ratio=2,
    )
    measurement = {
        "numbers": {"model": "gaussian_diag", "n_columns": numbers.shape[1]},
        "levels": {"model": "categorical", "n_columns": codes.shape[1]},
    }
    stepmix = StepMix(COMPONENTS, measurement=measurement, abs_tol=0, random_state=0, progress_bar=0)
    matrix = np.hstack([numbers, codes])
    yield Result(
        f"Mixture, an EM iteration: {size} x 25 mixed, k = 8",
        measure_ours(table, "diag"),
        peer_name="StepMix",
        peer_value=_measure_iteration(lambda count: stepmix.set_params(max_iter=count).fit(matrix)),
        min_ratio=3,
    )


def _find_kmeans_labels(table: pd.DataFrame, count: int | None) -> np.ndarray:
    """Run k-means on standardised numbers and one-hot categories, selecting a missing count by silhouette."""
    numbers = table.select_dtypes("number")
    numbers = ((numbers.fillna(numbers.median()) - numbers.mean()) / numbers.std()).fillna(0)
    X = pd.get_dummies(table.drop(columns=numbers.columns).join(numbers)).to_numpy(float)
    fits = [KMeans(k, n_init=3, random_state=0).fit_predict(X) for k in ([count] if count else range(2, 21))]
    return max(fits, key=lambda labels: silhouette_score(X, labels, sample_size=1000, random_state=0))


def _compare_accuracy(directory: Path) -> Iterator[Result]:
    def find_labels(table: pd.DataFrame, count: int | None, seed: int = 0) -> Any:
        return build_profile(table, n_clusters=count, random_state=seed)[0].labels

    for name, is_count_given in (("separated", False), ("uci", True), ("uci", False)):
        ours, peer = (
            score_tables(
                directory / name,
                lambda table, count, find=find, given=is_count_given: find(table, count if given else None),
            )
            for find in (find_labels, _find_kmeans_labels)
        )
        case = f"Adjusted Rand index on {len(ours)} {name} tables, count {'given' if is_count_given else 'not given'}"
        yield Result(f"{case}: mean", ours.mean(), "")
        yield Result(f"{case}: mean of k-means", peer.mean(), "")
    tables = [pd.read_csv(path).drop(columns="class") for path in sorted((directory / "uci").glob("*.csv"))]
    counts = [{find_labels(table, None, seed).nunique() for seed in range(5)} for table in tables]
    yield Result(
        "uci tables with one count over seeds 0 to 4", 100 * np.mean([len(each) == 1 for each in counts]), "%"
    )
