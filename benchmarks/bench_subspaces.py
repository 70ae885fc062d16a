"""The two subspace searches, against the same searches written with pandas group-bys.

The peers only search: they do not type the columns, connect units, choose thresholds or label rows.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, cycle

import numpy as np
import pandas as pd

import clamix_widgets as cw

from .harness import Result, measure_peak_megabytes, measure_seconds

BINS = 10
PEER_NAME = "pandas group-bys"


def search_level_wise(table: pd.DataFrame, is_accepted: Callable[[pd.Series], bool]) -> list[tuple]:
    """Apriori over subspaces, with one group-by for each candidate."""
    cells = table.apply(pd.cut, bins=BINS, labels=False)
    accepted, level = [], [(name,) for name in sorted(table)]
    while level := [subspace for subspace in level if is_accepted(cells.groupby(list(subspace)).size())]:
        accepted += level
        level_set = set(level)
        joined = (a + b[-1:] for a, b in combinations(level, 2) if a[:-1] == b[:-1])
        level = [
            subspace for subspace in joined if level_set.issuperset(combinations(subspace, len(subspace) - 1))
        ]
    return accepted


def compute_entropy_bits(counts: pd.Series) -> float:
    shares = counts.to_numpy() / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def is_overrepresented(counts: pd.Series) -> bool:
    """Return whether some cell clearly exceeds its expected count under independence and uniformity."""
    if counts.index.nlevels == 1:
        return True
    total, expected = counts.sum(), 1.0
    for codes in counts.index.codes:
        expected = expected * np.maximum(np.bincount(codes, counts)[codes] / total, 1 / BINS)
    return bool((counts.to_numpy() > 1.25 * total * expected + 4 * np.sqrt(total * expected)).any())


def is_interesting(counts: pd.Series) -> bool:
    if counts.index.nlevels == 1:
        return True
    margins = sum(
        compute_entropy_bits(pd.Series(np.bincount(codes, counts))[lambda mass: mass > 0])
        for codes in counts.index.codes
    )
    return margins - compute_entropy_bits(counts) > 0.05


def assert_refused(search: cw.DenseUnits | cw.EntropySubspaces, table: pd.DataFrame) -> None:
    with suppress(ValueError):
        search.fit(table)
        raise AssertionError(f"{search} was not refused")


def run_benchmarks() -> Iterator[Result]:
    table, _, planted = cw.datasets.make_subspaces(100_000)
    large_table, _, _ = cw.datasets.make_subspaces(1_000_000)
    cases = [
        (cw.DenseUnits(), is_overrepresented),
        (cw.DenseUnits(min_density=0.025), lambda counts: counts.max() >= 0.025 * len(table)),
        (cw.EntropySubspaces(), is_interesting),
    ]
    for search, is_accepted in cases:
        fit = partial(search.fit, table)
        seconds = measure_seconds(fit, 5)
        peer_search = partial(search_level_wise, table, is_accepted)
        peer_seconds = measure_seconds(peer_search, 3)
        assert set(planted) <= set(search.subspaces_)
        assert {tuple(sorted(subspace)) for subspace in planted} <= set(peer_search())
        yield Result(
            f"{search}, 100k x 30", seconds, peer_name=PEER_NAME, peer_value=peer_seconds, min_ratio=10
        )
        yield Result(f"{search}, 100k x 30, time", seconds, max_value=3)
        yield Result(f"{search}, 100k x 30, memory", measure_peak_megabytes(fit), "MB", max_value=500)
        growth = measure_seconds(partial(search.fit, large_table), 2) / seconds
        yield Result(f"{search}, time at ten times the rows", growth, "x", max_value=12)

    search = cw.EntropySubspaces(max_entropy=6.3)
    seconds = measure_seconds(partial(search.fit, table), 5)
    peer_seconds = measure_seconds(
        lambda: search_level_wise(table, lambda counts: compute_entropy_bits(counts) <= 6.3)
    )
    yield Result(f"{search}, 100k x 30", seconds, peer_name=PEER_NAME, peer_value=peer_seconds, min_ratio=10)

    weights = np.random.default_rng(0).lognormal(0, 0.5, len(table))
    other_tables = {"cars": cw.datasets.load_cars(), "votes": cw.datasets.load_votes()}
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(len(table), 3)) @ rng.normal(size=(3, 30))
    other_tables["100k x 30, all correlated"] = factors + rng.normal(0, 0.5, factors.shape)
    for search in (cw.DenseUnits(), cw.EntropySubspaces()):
        weighted = measure_seconds(partial(search.fit, table, sample_weight=weights))
        yield Result(f"{search}, 100k x 30, weighted", weighted, max_value=3)
        for name, data in other_tables.items():
            yield Result(f"{search}, {name}", measure_seconds(partial(search.fit, data), 1), max_value=3)
    for search in (cw.DenseUnits(min_density=1e-5), cw.EntropySubspaces(max_entropy=14)):
        yield Result(
            f"Refusal of {search}, 100k x 30",
            measure_seconds(partial(assert_refused, search, table), 1),
            max_value=3,
        )

    browser = cw.explore(table, cw.DenseUnits().fit(table)).view("Subspaces")
    choices = cycle(planted)
    select_seconds = measure_seconds(lambda: browser.select(next(choices)), 6)
    yield Result("Picking a subspace in the explorer, 100k x 30", select_seconds, max_value=0.2)
