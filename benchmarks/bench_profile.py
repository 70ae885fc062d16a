"""ClusterProfile against hand-tuned Polars and against plain pandas, for the same counts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import clamix_widgets as cw

from .harness import Result, measure_peak_megabytes, measure_seconds
from .tables import make_mixed_table

BINS = 6


def make_labeled_table(n_rows: int, n_columns: int = 25, n_clusters: int = 25) -> pd.DataFrame:
    table, labels = make_mixed_table(n_rows, n_columns, n_clusters)
    return table.assign(cluster=labels)


def count_with_polars(table: pl.DataFrame, weights: str | None) -> list[pl.DataFrame]:
    """Compute the quantiles in one query, then bin by comparisons and run all group-bys in parallel."""
    names = [name for name in table.columns if name not in ("cluster", weights)]
    numeric = [name for name in names if table[name].dtype.is_float()]
    shares = [step / BINS for step in range(1, BINS)]
    edges = table.select(pl.col(numeric).quantile(shares)).row(0, named=True)

    def build_bin_expression(name: str) -> pl.Expr:
        if name not in edges:
            return pl.col(name)
        return sum((pl.col(name) > edge).cast(pl.UInt8) for edge in edges[name]).alias(name)

    size = pl.len() if weights is None else pl.col(weights).sum()
    return pl.collect_all(
        [table.lazy().group_by("cluster", build_bin_expression(name)).agg(size) for name in names]
    )


def count_with_pandas(table: pd.DataFrame) -> list[pd.Series]:
    def count_column(column: pd.Series) -> pd.Series:
        values = pd.qcut(column, BINS, duplicates="drop") if column.dtype.kind == "f" else column
        return table.groupby(["cluster", values], observed=True, dropna=False).size()

    return [count_column(column) for name, column in table.items() if name != "cluster"]


def count_with_profile(table: pd.DataFrame | pl.DataFrame, weights: str | None = None) -> pd.DataFrame:
    """Count, and also infer the types, sum for the means and compute the specificities."""
    return cw.ClusterProfile(table, "cluster", weights, BINS).specificity()


def _compare_with_polars(
    case: str, table: pd.DataFrame, min_ratio: float, weights: str | None = None
) -> Result:
    polars_table = pl.from_pandas(table)
    seconds = measure_seconds(partial(count_with_profile, table, weights), 5)
    peer_seconds = measure_seconds(partial(count_with_polars, polars_table, weights), 3)
    return Result(f"Profile: {case}", seconds, "s", "hand-tuned Polars", peer_seconds, min_ratio=min_ratio)


def run_benchmarks() -> Iterator[Result]:
    table, case = make_labeled_table(1_000_000, 25, 25), "1M x 25 mixed columns, 25 clusters"
    baseline = _compare_with_polars(case, table, 4)
    yield baseline
    peer_seconds = measure_seconds(partial(count_with_pandas, table), 2)
    yield Result(baseline.case, baseline.value, "s", "pandas qcut, groupby", peer_seconds, min_ratio=10)
    extra_megabytes, size = (
        measure_peak_megabytes(partial(count_with_profile, table)),
        table.memory_usage(deep=True).sum() / 1e6,
    )
    yield Result(
        "Profile: extra memory at 1M x 25", extra_megabytes, "MB", "the table itself", size, min_ratio=2
    )

    polars_table = pl.from_pandas(table)
    seconds, peer_seconds = (
        measure_seconds(partial(function, polars_table, None))
        for function in (count_with_profile, count_with_polars)
    )
    yield Result(
        "Profile: 1M x 25, given as a Polars table",
        seconds,
        "s",
        "hand-tuned Polars",
        peer_seconds,
        min_ratio=2,
    )

    rng = np.random.default_rng(1)
    columns_with_missing = {
        name: table[name].mask(rng.random(len(table)) < 0.05) for name in table.select_dtypes(float)
    }
    weighted = table.assign(**columns_with_missing, weight=rng.lognormal(size=len(table)))
    text = table.assign(
        **{
            name: column.cat.rename_categories("level {}".format).astype("string[pyarrow]")
            for name, column in table.select_dtypes("category").items()
        }
    )
    yield _compare_with_polars("1M x 25, weighted, 5% missing", weighted, 2, "weight")
    yield _compare_with_polars("1M x 25, categories as text", text, 2)
    yield _compare_with_polars("1M x 25, 200 clusters", make_labeled_table(1_000_000, 25, 200), 2)
    yield _compare_with_polars("50k x 500 columns", make_labeled_table(50_000, 500, 25), 2)
    small_seconds = measure_seconds(partial(count_with_profile, make_labeled_table(1000, 25, 8)), 9)
    yield Result("Profile: 1,000 x 25", 1e3 * small_seconds, "ms", max_value=50)
    tenfold_seconds = measure_seconds(
        partial(count_with_profile, pd.concat([table] * 10, ignore_index=True)), 2
    )
    yield Result(
        "Profile: time at 10M rows over time at 1M", tenfold_seconds / baseline.value, "x", max_value=12
    )
