"""Rules and sentences: all clusters at once, and the cost of one click."""

import time
from collections.abc import Callable, Iterator
from statistics import median

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import clamix_widgets as cw

from .harness import Result, measure_seconds
from .tables import make_mixed_table

N_CLUSTERS = 25


def measure_each_cluster(function: Callable[[object], object], clusters: tuple) -> list[float]:
    times = []
    for cluster in clusters:
        start = time.perf_counter()
        function(cluster)
        times.append(time.perf_counter() - start)
    return times


def measure_tree_seconds(table: pd.DataFrame, is_member: np.ndarray) -> float:
    """Time one depth-3 tree, the standard way to derive one rule. Encoding the table is not timed."""
    encoded = table.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    numbers = encoded.to_numpy(np.float32)
    return measure_seconds(lambda: DecisionTreeClassifier(max_depth=3).fit(numbers, is_member), repeats=1)


def run_benchmarks() -> Iterator[Result]:
    table, groups = make_mixed_table(1_000_000, n_groups=N_CLUSTERS)
    # Each repeat needs a new profile, because rules are cached.
    profiles = [cw.ClusterProfile(table, groups) for _ in range(2)]
    times = min((measure_each_cluster(profile.rule, profile.clusters) for profile in profiles), key=sum)
    yield Result("Rules for 25 clusters, 1M x 25", sum(times), max_value=2)
    yield Result(
        "One rule, 1M x 25",
        median(times),
        peer_name="scikit-learn, depth-3 tree",
        peer_value=measure_tree_seconds(table, groups == 0),
        min_ratio=2,
    )
    describe_seconds = measure_each_cluster(profiles[0].describe, profiles[0].clusters)
    yield Result("Sentences for one cluster, 1M x 25", 1e3 * median(describe_seconds), "ms", max_value=5)

    weights = np.random.default_rng(0).lognormal(size=len(table))
    weighted = cw.ClusterProfile(table, groups, weights)
    times = measure_each_cluster(weighted.rule, weighted.clusters)
    yield Result("Rules for 25 clusters, 1M x 25, weighted", sum(times), max_value=2)

    for case, shape in {"200 x 25": (200, 25, 6), "20k x 500": (20_000, 500, 10)}.items():
        profile = cw.ClusterProfile(*make_mixed_table(*shape))
        yield Result(
            f"One rule, {case}", median(measure_each_cluster(profile.rule, profile.clusters)), max_value=0.1
        )
