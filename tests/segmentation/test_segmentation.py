import os
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans

import clamix_widgets as cw
from clamix_widgets.explain.editing import apply_segmentation, create_segmentation

TABLE = pd.DataFrame({"x": np.repeat([0.0, 10, 20, 30], 6) + np.tile(np.arange(6) / 10, 4)}, range(100, 124))


def make_profile(*labels):
    return cw.ClusterProfile(TABLE, pd.Series(np.resize(np.array(labels, object), len(TABLE)), TABLE.index))


def make_segmentation(*labels):
    return create_segmentation(make_profile(*labels))


@pytest.fixture(scope="module")
def model():
    return KMeans(4, init=[[0], [10], [20], [30]], n_init=1).fit(TABLE)


def test_edits_return_new_instances():
    original = make_segmentation(0, 1, 2)
    edited = original.merge([0, 1], "both")
    assert (original.clusters, edited.clusters) == ((0, 1, 2), ("both", "2"))
    assert len({original, edited, original.merge([1, 0], "both")}) == 2
    with pytest.raises(FrozenInstanceError):
        edited.merges = frozenset()


def test_labels_have_one_type_after_an_edit():
    segmentation = make_segmentation(0, 1, 2)
    assert segmentation.rename(1, 7).clusters == (0, 7, 2)
    assert segmentation.rename(1, "one").rename(2, "two").clusters == ("0", "one", "two")
    assert segmentation.rename(1, "one").rename("one", "1").clusters == (0, 1, 2)


@pytest.mark.parametrize("unassigned_label", [-1, np.nan])
def test_renaming_changes_only_the_name_of_unassigned_rows(unassigned_label):
    profile = make_profile(0, 1, unassigned_label)
    segmentation = create_segmentation(profile).rename(0, "zero")
    for edited, name in [
        (segmentation, "unassigned"),
        (segmentation.rename(unassigned_label, "noise"), "noise"),
    ]:
        merged = apply_segmentation(profile, edited)
        assert merged.unassigned.tolist() == [False, False, True]
        assert merged.name(merged.clusters[-1]) == name
        assert pd.api.types.infer_dtype(merged.labels) == "string"


def test_a_restored_cluster_does_not_collide_with_a_name():
    segmentation = make_segmentation(0, 1, 2, 3).merge([2, 3]).rename(0, "3")
    assert segmentation._replace_merges([]).clusters == ("3", "1", "2", "3′")


def test_a_merge_is_named_after_its_members():
    segmentation = make_segmentation(*range(6)).merge([0, 1, 2], "Families").merge([3, 4], "Luxury")
    assert segmentation.merge(["Luxury", "Families"]).clusters == ("Families+Luxury", "5")
    assert make_segmentation(*range(6)).merge(range(6)).clusters == ("0+1 and 4 more",)


def test_random_edits_keep_the_partition_and_distinct_labels():
    rng, profile = np.random.default_rng(0), make_profile(0, 1, 2, 3, 4, -1, np.nan)
    segmentation = create_segmentation(profile)
    for _ in range(300):
        clusters = [
            segmentation.clusters[index] for index in rng.integers(len(segmentation.clusters), size=2)
        ]
        name = ["0", 1, "2", "0+1", "a", "unassigned", "3′"][rng.integers(7)]
        if (action := rng.integers(6)) == 0:
            segmentation = segmentation._replace_merges([])
        elif action == 1:
            segmentation = segmentation.merge(clusters)
        elif str(name) not in map(str, segmentation.clusters):
            segmentation = segmentation.rename(clusters[0], name)
        merged = apply_segmentation(profile, segmentation)
        assert merged.clusters == segmentation.clusters
        assert len(set(map(str, merged.clusters))) == 7 - sum(len(ids) - 1 for ids in segmentation.merges)
        assert len({type(label) for label in merged.clusters if label is not np.nan}) == 1
        expected = [min(merged._get_original_indices(cluster)) >= 5 for cluster in merged.clusters]
        assert merged.unassigned.tolist() == expected


def test_predict_returns_current_names_with_the_index(model):
    segmentation = create_segmentation(cw.ClusterProfile(TABLE, model)).merge([0, 1], "low")
    new_rows = pd.DataFrame({"note": "new", "x": [29.0, 1, 11]}, list("abc"))
    expected = pd.Series(["3", "low", "low"], list("abc"), name="cluster")
    pd.testing.assert_series_equal(segmentation.predict(new_rows), expected)
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(segmentation)).predict(new_rows), expected)
    assert segmentation.predict(pl.from_pandas(new_rows)).tolist() == expected.tolist()


def test_predict_distinguishes_a_cluster_without_profiled_rows_from_a_name(model):
    segmentation = create_segmentation(cw.ClusterProfile(TABLE[:18], model)).rename(0, "3")
    assert segmentation.predict(TABLE[::6]).tolist() == ["3", "1", "2", "3′"]


def test_merges_of_the_profile_are_included(model):
    profile = cw.ClusterProfile(TABLE, model).merge({0: "low", 1: "low"})
    segmentation = create_segmentation(profile).rename("low", "small")
    assert apply_segmentation(profile, segmentation).clusters == ("small", "2", "3")
    assert segmentation.predict(TABLE[::6]).tolist() == ["small", "small", "2", "3"]


def test_predict_without_a_predicting_model_raises():
    with pytest.raises(ValueError, match="created from labels"):
        make_segmentation(0, 1).predict(TABLE)
    with pytest.raises(ValueError, match="has no predict"):
        create_segmentation(cw.ClusterProfile(TABLE, AgglomerativeClustering(2).fit(TABLE))).predict(TABLE)


def test_fingerprint_depends_on_columns_and_labels_but_not_on_edits():
    segmentation = make_segmentation("a", "b")
    assert segmentation.rename("a", "c").fingerprint == make_segmentation("a", "b").fingerprint
    other_columns = create_segmentation(cw.ClusterProfile(TABLE.rename(columns=str.upper), ["a", "b"] * 12))
    others = [make_segmentation("b", "a"), make_segmentation("a", "c"), other_columns]
    assert segmentation.fingerprint not in {other.fingerprint for other in others}


def test_fingerprint_is_equal_in_another_process():
    code = (
        "from tests.segmentation.test_segmentation import make_segmentation;"
        "print(make_segmentation('a', 'b').fingerprint)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True
    )
    assert output.strip() == make_segmentation("a", "b").fingerprint
