"""Every step of a job, from finding clusters to each report, on tables of extreme shapes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import clamix_widgets as cw
from clamix_widgets.report.export import render_report

from .harness import Result, measure_seconds
from .tables import make_mixed_table

REPORT_SUFFIXES = (".html", ".xlsx", ".pdf", ".csv")


def make_text_table(n_rows: int) -> pd.DataFrame:
    """Simulate long-tailed text, dates and zero-inflated amounts, with missing values and weights."""
    rng = np.random.default_rng(2)
    groups = rng.integers(8, size=n_rows)
    columns = {"weight": rng.lognormal(size=n_rows)}
    for n_values in (3, 5, 12, 30, 80, 200, 500, 900):
        codes = (rng.zipf(1.4, n_rows) + groups * (n_values // 3)) % n_values
        text = pd.Series([f"Value {code} of {n_values}" for code in range(n_values)]).take(codes)
        columns[f"text{n_values}"] = text.mask(rng.random(n_rows) < 0.1).array
        columns[f"amount{n_values}"] = rng.pareto(1.5, n_rows) * (rng.random(n_rows) < 0.1 + groups / 10)
    columns["day"] = np.datetime64("2020-01-01") + rng.integers(300, size=n_rows) + 100 * groups
    return pd.DataFrame(columns)


def measure_steps(table: pd.DataFrame, n_clusters: int, weights: str | None = None) -> dict[str, float]:
    """Measure kernel seconds by step. Each step runs once, because its results are cached."""
    explorers = []
    seconds = {
        "explore": measure_seconds(
            lambda: explorers.append(cw.explore(table, n_clusters=n_clusters, weights=weights)), 1
        )
    }
    explorer = explorers[0]
    seconds["click"] = measure_seconds(partial(setattr, explorer.selection, "cluster", 1), 1)
    # The stability tab computes in the background, so it is not timed here.
    for title in (title for title in explorer.tabs if title != "How many?"):
        seconds[title] = measure_seconds(partial(explorer.view, title), 1)
    for suffix in REPORT_SUFFIXES:
        seconds[suffix] = measure_seconds(partial(render_report, explorer.profile, suffix), 1)
    explorer.close()
    return seconds


def run_benchmarks() -> Iterator[Result]:
    measure_steps(cw.datasets.load_cars(), 4)  # Warm up the imports.
    shapes = {
        "1,000 x 25, 8 clusters": lambda: measure_steps(make_mixed_table(1_000, 25, 8)[0], 8),
        "1M x 25, 25 clusters": lambda: measure_steps(make_mixed_table(1_000_000)[0], 25),
        "10,000 x 500, 10 clusters": lambda: measure_steps(make_mixed_table(10_000, 500, 10)[0], 10),
        "100,000 x 25, 200 clusters": lambda: measure_steps(make_mixed_table(100_000, 25, 200)[0], 200),
        "200,000 x 17, long-tailed text, weighted, 8 clusters": lambda: measure_steps(
            make_text_table(200_000), 8, "weight"
        ),
    }
    for shape, measure in shapes.items():
        seconds = measure()
        yield Result(f"{shape}: find and explore", seconds.pop("explore"), max_value=5)
        yield Result(f"{shape}: a click, in the kernel", 1e3 * seconds.pop("click"), "ms", max_value=100)
        reports = {suffix: seconds.pop(suffix) for suffix in REPORT_SUFFIXES}
        for kind, times in (("tab", seconds), ("export", reports)):
            slowest = max(times, key=times.__getitem__)
            yield Result(f"{shape}: the slowest {kind}, {slowest}", times[slowest])
