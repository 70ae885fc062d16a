"""The map, the graph, the shadows and the members, and the PCA behind the map."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial import ConvexHull
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import clamix_widgets as cw
from clamix_widgets.explain.distances.geometry import Geometry
from clamix_widgets.explain.distances.projection import build_principal_plane, compute_outlines
from tests.browser.driver import Server, launch_chromium

from .bench_views import BUTTON_CODE, PAINT_TIMER_SCRIPT, measure_paint_milliseconds
from .harness import Result, measure_peak_megabytes, measure_seconds
from .tables import make_mixed_table

PAGE_CODE = """
import ipywidgets, clamix_widgets as cw
from benchmarks.tables import make_mixed_table
profile = cw.ClusterProfile(*make_mixed_table(1_000_000, 20, 8))
build = lambda: cw.ClusterMap(profile, width=1340)
"""


def run_benchmarks() -> Iterator[Result]:
    with (
        tempfile.TemporaryDirectory() as directory,
        launch_chromium() as browser,
        Server("voila", directory) as server,
    ):
        app = server.open(browser, PAGE_CODE + BUTTON_CODE, size=(1366, 900))
        app.page.evaluate(PAINT_TIMER_SCRIPT)
        app.page.get_by_role("button", name="Go").click()
        case = "Map, call to paint in a new kernel, 1,000,000 x 20 mixed, 8 clusters"
        yield Result(case, measure_paint_milliseconds(app, 1000) / 1000, max_value=2)
        app.page.mouse.click(*app.get_text_center("principal components", "3"))
        yield Result(
            "Map, click a centre to paint, the same", measure_paint_milliseconds(app), "ms", max_value=150
        )
        app.close()

    for n_rows in (100_000, 1_000_000):
        yield from _measure_geometry(n_rows)
    yield from _measure_views("1,000,000 x 20 mixed, weighted, 8 clusters", 1_000_000, 20, 8, weighted=True)
    yield from _measure_views("1,000,000 x 20 mixed, 200 clusters", 1_000_000, 20, 200)
    yield from _measure_views("50,000 x 500 mixed, 8 clusters", 50_000, 500, 8)

    X = np.random.default_rng(0).standard_normal((1_000_000, 20))
    seconds = measure_seconds(lambda: cw.PrincipalSubspace(2, keep="largest").fit_transform(X))
    peer_seconds = measure_seconds(lambda: PCA(2).fit_transform(X))
    yield Result(
        "PrincipalSubspace, fit and transform, 1,000,000 x 20",
        seconds,
        "s",
        "scikit-learn's PCA",
        peer_seconds,
    )


def _measure_geometry(n_rows: int) -> Iterator[Result]:
    table, labels = make_mixed_table(n_rows, 20, 8)
    profile, size = cw.ClusterProfile(table, labels), f"{n_rows:,} x 20 mixed, 8 clusters"

    def compute_geometry() -> None:
        profile.source._cache.clear()
        geometry = Geometry(profile)
        compute_outlines(geometry, build_principal_plane(geometry, (1, 2)))

    peer_seconds = measure_seconds(lambda: _compute_with_scikit_learn(table, labels), 2)
    case = f"Projection, shadows, similarities and hulls, {size}"
    yield Result(
        case, measure_seconds(compute_geometry), "s", "scikit-learn and SciPy", peer_seconds, min_ratio=2
    )
    yield Result(f"Their peak memory, {size}", measure_peak_megabytes(compute_geometry), "MB")


def _compute_with_scikit_learn(table: pd.DataFrame, labels: np.ndarray) -> None:
    numbers = list(table.select_dtypes("number"))
    encoder = make_column_transformer(
        (StandardScaler(), numbers), remainder=OneHotEncoder(), sparse_threshold=0
    )
    X = encoder.fit_transform(table)
    points, n_clusters, rows = PCA(2).fit_transform(X), labels.max() + 1, np.arange(len(X))
    members = [np.flatnonzero(labels == cluster) for cluster in range(n_clusters)]
    distances = euclidean_distances(X, np.array([X[indices].mean(axis=0) for indices in members]))
    first = distances[rows, labels]
    distances[rows, labels] = np.inf
    second = distances.argmin(axis=1)
    np.bincount(labels * n_clusters + second, 2 * first / (first + distances[rows, second]))
    for indices in members:
        for radius in np.median(first[indices]) * np.array([1, 2.5]):
            ConvexHull(points[indices[first[indices] <= radius]])


def _measure_views(
    size: str, n_rows: int, n_columns: int, n_clusters: int, weighted: bool = False
) -> Iterator[Result]:
    """Measure kernel time. Each step runs once, because the profile caches its result."""
    weights = np.random.default_rng(1).exponential(size=n_rows) if weighted else None
    profile = cw.ClusterProfile(*make_mixed_table(n_rows, n_columns, n_clusters), weights=weights)
    selection = cw.Selection()

    yield Result(
        f"Map, built, {size}", measure_seconds(lambda: cw.ClusterMap(profile, selection), 1), max_value=2
    )
    yield Result(
        f"Map, after a rename, {size}", 1000 * measure_seconds(lambda: selection.rename(2, "new"), 1), "ms"
    )
    yield Result(
        f"Map, after a merge, {size}", 1000 * measure_seconds(lambda: selection.merge([0, 1]), 1), "ms"
    )
    view_classes = (cw.ClusterGraph, cw.ShadowPlot, cw.MemberTable)
    seconds = measure_seconds(lambda: [view(profile, selection) for view in view_classes], 1)
    yield Result(f"Graph, Shadows and Members, all built after the map, {size}", 1000 * seconds, "ms")
