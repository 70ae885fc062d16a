"""What the registry finds when it is given only a table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score

import clamix_widgets as cw
from benchmarks.labeled_tables import score_tables
from clamix_widgets.cluster.count_selection import score_cluster_counts
from clamix_widgets.cluster.imputer import PrototypeImputer
from clamix_widgets.cluster.registry import METHODS
from clamix_widgets.explain.build import build_profile


def find_labels(table, **options):
    return build_profile(table, **options)[0].labels


def make_survey(rng, n_rows=600, n_items=18):
    segments = rng.integers(3, size=n_rows)
    latent = 1.5 * ((segments[:, None] + np.arange(n_items)) % 3) + rng.normal(0, 0.6, (n_rows, n_items))
    return pd.DataFrame(np.clip(np.round(latent + 1.5), 1, 5)).add_prefix("item"), segments


def test_separated_tables_are_recovered(shared):
    scores = score_tables(shared / "clustering" / "separated", lambda table, _: find_labels(table))
    assert len(scores) == 10
    assert scores.mean() >= 0.96
    assert scores.min() >= 0.8


@pytest.mark.parametrize(("is_count_given", "min_rand"), [(True, 0.41), (False, 0.35)])
def test_real_classes_are_recovered_better_than_by_peers(shared, is_count_given, min_rand):
    scores = score_tables(
        shared / "clustering" / "uci",
        lambda table, count: find_labels(table, n_clusters=count if is_count_given else None),
    )
    assert len(scores) == 19
    assert scores.mean() >= min_rand


@pytest.mark.parametrize("seed", range(3))
def test_a_small_distant_cluster_is_found(seed):
    is_distant = np.arange(1500) < 20
    X = np.random.default_rng(seed).normal(size=(1500, 4)) + 10 * is_distant[:, None]
    assert adjusted_rand_score(is_distant, find_labels(X)) == 1


def test_one_cloud_opens_as_two_slices():
    profile = build_profile(np.random.default_rng(0).normal(size=(400, 3)))[0]
    assert profile.model.is_sliced_
    assert profile.clusters == (0, 1)


def test_distributions_default_to_leaders():
    assert isinstance(build_profile(cw.datasets.load_pyramids(), n_clusters=3)[0].model, cw.Leaders)


@pytest.mark.parametrize("method", ["auto", "kmeans", "kmedians", "neural-gas", "principal"])
@pytest.mark.parametrize("count", [3, 4, 5, 6])
def test_each_method_selects_the_count_of_separate_blobs(method, count):
    angles = 2 * np.pi * np.arange(count) / count
    X = make_blobs(240, centers=12 * np.column_stack([np.cos(angles), np.sin(angles)]), random_state=count)[0]
    profile = build_profile(X, method=method)[0]
    assert len(profile.clusters) == count == profile.adapter.count_scores.idxmax()


def test_silhouettes_agree_with_scikit_learn():
    X = make_blobs(120, random_state=0)[0]
    labels = cw.KCCA(4, family="kmedians", n_init=5, random_state=0).fit_predict(X)
    expected = silhouette_score(X, labels, metric="manhattan")
    assert score_cluster_counts(X, None, "kmedians", 0)[4] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "kmeans", "kmedians", "angle", "principal"])
def test_skipped_answers_form_no_cluster(method):
    rng = np.random.default_rng(0)
    table, segments = make_survey(rng)
    table.iloc[rng.random(len(table)) < 0.4, 6:] = np.nan
    assert adjusted_rand_score(segments, find_labels(table, method=method)) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_a_row_without_usable_answers_is_unassigned(method):
    answers = make_survey(np.random.default_rng(0), 300, 6)[0]
    words = dict(enumerate(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"], 1))
    table = (
        (answers > 3).replace({False: "No", True: "Yes"}) if method == "jaccard" else answers.map(words.get)
    )
    table.iloc[:20], table.iloc[10:30, ::2], table.iloc[20:30, 1::2] = None, "Don't know", "Don't know"
    explorer = cw.explore(table, method=method)
    for labels in (explorer.labels, explorer.segmentation.predict(table)):
        assert (labels[:30] == -1).all()
        assert method == "dense-units" or (labels[30:] >= 0).all()
    explorer.close()


def test_survey_metadata_is_background_unless_named_as_input():
    rng = np.random.default_rng(0)
    table, segments = make_survey(rng, 300, 6)
    started = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 10**6, 300), unit="s")
    table = table.assign(
        StartDate=started, RecordedDate=started + pd.Timedelta(minutes=9), Progress=rng.integers(1, 101, 300)
    )
    profile = build_profile(table)[0]
    assert adjusted_rand_score(segments, profile.labels) > 0.95
    assert profile.inputs == tuple(table.columns[:6])
    assert build_profile(table, exclude=["RecordedDate"])[0].inputs == profile.inputs
    assert "Progress" in build_profile(table, inputs=["item0", "Progress"])[0].inputs


@pytest.mark.parametrize("method", ["auto", "leaders", "kmeans"])
def test_an_array_with_an_excluded_column_can_be_predicted(method):
    X = np.insert(make_blobs(90, random_state=1)[0], 1, 5.0, axis=1)
    profile = build_profile(X, method=method, n_clusters=3)[0]
    assert profile.inputs == (0, 2)
    assert profile.adapter.predict(pd.DataFrame(X)).tolist() == profile.labels.tolist()
    assert len(profile.members(0)) == 10


@pytest.mark.parametrize("seed", range(3))
def test_identical_rows_do_not_inflate_the_count(seed):
    rng = np.random.default_rng(seed)
    is_first = rng.random((900, 1)) < 0.5
    table = pd.DataFrame(rng.random((900, 8)) < np.where(is_first == (np.arange(8) < 4), 0.85, 0.08))
    assert find_labels(table, method="kmeans").nunique() == 2


@pytest.mark.parametrize("n_rows", [4, 20, 300])
def test_no_prototype_is_a_row(n_rows):
    X = np.random.default_rng(0).standard_cauchy((n_rows, 3))
    prototypes = PrototypeImputer().fit(X).prototypes_
    assert len(prototypes)
    assert not np.isclose(X[:, None], prototypes).all(axis=2).any()
