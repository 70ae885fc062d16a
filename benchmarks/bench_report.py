"""Reports of 10 clusters by 25 variables, including the rule search, and the export of the rows."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.csv

import clamix_widgets as cw
from clamix_widgets.report.export import render_report, render_table

from .harness import Result, measure_seconds
from .tables import make_mixed_table


def measure_report_seconds(profiles: list[cw.ClusterProfile], suffix: str) -> float:
    return min(measure_seconds(partial(render_report, profile, suffix), repeats=1) for profile in profiles)


def run_benchmarks() -> Iterator[Result]:
    table, groups = make_mixed_table(1_000_000, n_groups=10)
    for rows, n_rows in {"2,000": 2_000, "1M": 1_000_000}.items():
        profiles = [cw.ClusterProfile(table[:n_rows], groups[:n_rows]) for _ in range(2)]
        yield Result(
            f"HTML report, 10 clusters, {rows} x 25", measure_report_seconds(profiles, ".html"), max_value=3
        )
    yield Result(
        "Size of that HTML report", len(render_report(profiles[0], ".html")) / 1e6, "MB", max_value=2
    )
    for name, suffix in {"Excel": ".xlsx", "PDF": ".pdf", "PowerPoint": ".pptx"}.items():
        profiles = [cw.ClusterProfile(table, groups) for _ in range(2)]
        yield Result(f"{name} report, 10 clusters, 1M x 25", measure_report_seconds(profiles, suffix))
    labeled = table.assign(cluster=groups)
    seconds = measure_seconds(partial(render_table, profiles[0], ".csv"), repeats=2)
    peer_seconds = measure_seconds(
        lambda: pyarrow.csv.write_csv(pa.table(labeled), pa.BufferOutputStream()), repeats=2
    )
    yield Result("CSV export, 1M x 25", seconds, "s", "pyarrow", peer_seconds, min_ratio=1 / 1.3)
