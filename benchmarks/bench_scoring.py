"""`Segmentation.predict` on a million rows, against scikit-learn's pipeline for the like model."""

from collections.abc import Iterator
from functools import partial

import duckdb
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler

import clamix_widgets as cw
from clamix_widgets.explain.build import build_profile
from clamix_widgets.explain.editing import create_segmentation

from .harness import Result, measure_seconds
from .tables import make_mixed_table

_CLUSTER_COUNT, _FIT_ROWS = 8, 5_000


def fit_named_segmentation(table: pd.DataFrame, method: str) -> cw.Segmentation:
    segmentation = create_segmentation(
        build_profile(table[:_FIT_ROWS], method=method, n_clusters=_CLUSTER_COUNT)[0]
    )
    for cluster in segmentation.clusters:
        segmentation = segmentation.rename(cluster, f"Segment {cluster}")
    return segmentation


def run_benchmarks(row_count: int = 1_000_000) -> Iterator[Result]:
    table, _ = make_mixed_table(row_count, n_groups=_CLUSTER_COUNT)
    numbers = list(table.select_dtypes("float"))
    onehot = OneHotEncoder(handle_unknown="ignore"), [name for name in table if name not in numbers]
    scaler = make_pipeline(SimpleImputer(), StandardScaler())
    kmeans = KMeans(_CLUSTER_COUNT, n_init=1, random_state=0)
    cases = {
        "kmeans": (table[numbers], "imputer, scaler, KMeans", make_pipeline(scaler, kmeans)),
        "leaders": (
            table,
            "bins, one-hot, KMeans",
            make_pipeline(make_column_transformer((KBinsDiscretizer(6), numbers), onehot), kmeans),
        ),
        "auto": (
            table,
            "scaler, one-hot, diagonal GaussianMixture",
            make_pipeline(
                make_column_transformer((scaler, numbers), onehot, sparse_threshold=0),
                GaussianMixture(_CLUSTER_COUNT, covariance_type="diag", random_state=0),
            ),
        ),
    }
    for method, (rows, peer_name, peer) in cases.items():
        segmentation, shape = fit_named_segmentation(rows, method), f"{row_count:,} x {rows.shape[1]}"
        yield Result(
            f"Segmentation.predict, method {method}, {shape}",
            measure_seconds(partial(segmentation.predict, rows)),
            peer_name=f"scikit-learn: {peer_name}",
            peer_value=measure_seconds(partial(peer.fit(rows[:_FIT_ROWS]).predict, rows), repeats=2),
            min_ratio=2,
        )
    with duckdb.connect() as connection:
        connection.from_df(table).create("customers")
        query = f"SELECT cluster, count(*) FROM ({segmentation.to_sql('customers')}) GROUP BY cluster"
        seconds = measure_seconds(lambda: connection.execute(query).fetchall(), repeats=1)
    yield Result(f"Segmentation.to_sql in DuckDB, method auto, {shape}", seconds)
