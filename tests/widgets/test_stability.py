import asyncio

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import clamix_widgets as cw
from clamix_widgets.explain.stability.config import StabilityConfig
from tests.scenes import assert_readable, get_texts

X, GROUPS = make_blobs(120, centers=np.eye(3) * 9, random_state=0)
TABLE = pd.DataFrame(X * [1, 1000, 1], columns=list("abc"))


def fit_pipeline(n_clusters):
    return make_pipeline(StandardScaler(), cw.KCCA(n_clusters, n_init=3, random_state=0)).fit(TABLE)


def test_pick_loads_the_cluster_count_and_reuses_the_study():
    model = fit_pipeline(3)
    explorer = cw.explore(TABLE.assign(note="x"), model)
    chart = explorer.view("How many?")
    study = chart.stability
    assert (study.method, study.best) == ("KCCA", 3) and chart._is_active({"n_clusters": 3})
    chart._handle_pick({"n_clusters": 5})
    assert len(explorer.profile.clusters) == 5 and chart._is_active({"n_clusters": 5})
    chart._handle_pick({"n_clusters": 3})
    assert explorer.profile.model is model and chart.stability is study


def test_the_outline_follows_a_merge_and_a_pick_undoes_it():
    explorer = cw.explore(TABLE, fit_pipeline(4))
    explorer.selection.merge([0, 1])
    chart = explorer.view("How many?")
    assert chart._is_active({"n_clusters": 3}) and not chart._is_active({"n_clusters": 4})
    chart._handle_pick({"n_clusters": 4})
    assert len(explorer.profile.clusters) == 4 and chart._is_active({"n_clusters": 4})


def test_model_fitted_on_scaled_data_is_not_refitted_on_raw_data():
    skewed = TABLE.assign(c=np.random.default_rng(0).normal(0, 1e5, len(TABLE)))
    config = StabilityConfig.from_profile(
        cw.ClusterProfile(skewed, KMeans(3, random_state=0).fit(scale(skewed)))
    )
    assert config.estimator is None and config.create_study().method == "LatentClassMixture"


def test_model_without_predict_is_used_if_a_refit_reproduces_its_labels():
    model = make_pipeline(StandardScaler(), AgglomerativeClustering(3)).fit(TABLE)
    assert StabilityConfig.from_profile(cw.ClusterProfile(TABLE, model)).estimator is model
    assert StabilityConfig.from_profile(cw.ClusterProfile(TABLE, model[-1])).estimator is None
    pyramids = cw.datasets.load_pyramids().take(np.arange(40))
    assert (
        StabilityConfig.from_profile(cw.ClusterProfile(pyramids, cw.Ward(3).fit(pyramids)))
        .create_study()
        .method
        == "Ward"
    )


def test_fallback_method_is_named_and_uses_only_the_model_inputs():
    table = TABLE.assign(species=np.where(GROUPS, "x", "y"))
    columns = make_column_transformer((StandardScaler(), ["a", "b"]))
    profile = cw.ClusterProfile(table, make_pipeline(columns, HDBSCAN(10, copy=True)).fit(table))
    chart = cw.StabilityChart(profile)
    assert list(chart.stability.solution(2).feature_names_in_) == ["a", "b"]
    assert any(
        text.startswith("With LatentClassMixture in place of this HDBSCAN")
        for text in get_texts(chart.scene())
    )


def test_labels_weights_and_background_columns_are_not_inputs():
    table = TABLE.assign(copy=GROUPS, weight=np.linspace(1, 2, len(TABLE)))
    assert StabilityConfig.from_profile(cw.ClusterProfile(table, GROUPS, "weight")).inputs == ["a", "b", "c"]
    assert StabilityConfig.from_profile(cw.ClusterProfile(table, "copy", inputs=["a", "b"])).inputs == [
        "a",
        "b",
    ]


def test_configs_of_different_methods_are_not_equivalent():
    three, four = (StabilityConfig.from_profile(cw.ClusterProfile(TABLE, fit_pipeline(k))) for k in (3, 4))
    assert three.is_equivalent(four) and not three.is_equivalent(
        StabilityConfig.from_profile(cw.ClusterProfile(TABLE, GROUPS))
    )


def test_study_runs_incrementally_and_stops_while_paused():
    async def run_chart():
        chart = cw.StabilityChart(cw.ClusterProfile(TABLE, fit_pipeline(12)))
        assert "Testing…" in get_texts(chart.draw(800))
        chart._set_paused(True)
        await asyncio.sleep(0.05)
        assert "Testing…" in get_texts(chart.draw(800))
        chart._set_paused(False)
        while any(text.startswith("Testing") for text in get_texts(chart._scene)) and not chart.error:
            await asyncio.sleep(0.01)
        return chart

    chart = asyncio.run(asyncio.wait_for(run_chart(), 120))
    assert {"real", "★", "12"} <= set(get_texts(chart._scene))


def test_too_few_weighted_rows_display_an_error():
    async def run_chart():
        chart = cw.StabilityChart(cw.ClusterProfile(TABLE, GROUPS, weights=np.arange(len(TABLE)) < 6))
        await asyncio.sleep(0.05)
        return chart.error

    assert "at least 10 rows" in asyncio.run(run_chart())


def test_chart_is_readable_and_states_the_sample_size():
    stability = cw.Stability(
        X, KMeans(), range(2, 16), n_resamples=2, n_init=1, n_noise=3, max_rows=60, n_jobs=1
    )
    for scene in map(cw.StabilityChart(stability).scene, [320, 600, 1200]):
        assert "a sample of 60 rows of 120" in " ".join(get_texts(scene))
        assert_readable(scene)


def test_table_as_source_raises():
    with pytest.raises(TypeError, match=r"Stability\(table\)"):
        cw.StabilityChart(TABLE)
