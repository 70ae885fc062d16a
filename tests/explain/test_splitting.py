import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import clamix_widgets as cw
from clamix_widgets.explain.editing import (
    apply_segmentation,
    create_segmentation,
    profile_segmentation,
    relabel_with_segmentation,
    remove_edits,
)
from clamix_widgets.explain.splitting import build_parent_profile, split_cluster
from clamix_widgets.explain.stored_edits import (
    compute_edit_key,
    export_edits,
    format_edits_as_code,
    restore_edits,
    transfer_edits,
)
from clamix_widgets.segmentation.segmentation import Segmentation

# Three groups on x. Group 1 has two subgroups on y.
GROUPS, SUBGROUPS = np.repeat([0, 1, 1, 2], 30), np.repeat([0, 0, 1, 0], 30)
NOISE = np.random.default_rng(0).normal(size=(2, 120))
TABLE = pd.DataFrame({"x": 40 * GROUPS + NOISE[0], "y": 12 * SUBGROUPS + NOISE[1]})


@pytest.fixture(scope="module")
def profile():
    return cw.ClusterProfile(TABLE, cw.KCCA(3, init=[[0, 0], [40, 6], [80, 0]]).fit(TABLE))


def get_labels(profile, segmentation=None):
    return apply_segmentation(profile, segmentation or create_segmentation(profile)).labels


def test_a_split_finds_the_subgroups_and_keeps_everything_else(profile):
    named = create_segmentation(profile).rename(1, "big").merge([0, 2], "ends")
    result = split_cluster(profile, named, "big")
    segmentation, labels = create_segmentation(result), get_labels(result)
    assert segmentation.clusters == ("ends", "big a", "big b")
    assert labels.groupby([GROUPS, SUBGROUPS]).nunique().tolist() == [1] * 4
    assert labels.value_counts().to_dict() == {"ends": 60, "big a": 30, "big b": 30}
    assert result.variables == profile.variables
    assert segmentation.predict(TABLE).equals(labels)
    assert segmentation.merge(["big a", "big b"]).clusters == ("ends", "big")


def test_parts_are_compared_with_their_parent(profile):
    result = split_cluster(profile, create_segmentation(profile), 1)
    parent = build_parent_profile(result, create_segmentation(result), "1a")
    assert parent.sizes.to_dict() == {"1a": 30, "1b": 30}
    np.testing.assert_array_equal(parent.counts("y").sum(axis=0), profile.counts("y")[1])
    assert parent.top_variables(1)["variable"].tolist() == ["y", "y"]
    assert build_parent_profile(result, create_segmentation(result), 0) is None


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, duckdb.from_df, lambda table: pl.from_pandas(table).lazy()]
)
def test_given_labels_are_split_saved_and_reopened(convert):
    table = convert(TABLE.assign(group=GROUPS, weight=1 + SUBGROUPS))
    profile = cw.ClusterProfile(table, "group", weights="weight")
    result = split_cluster(profile, create_segmentation(profile), 1, method="kmeans")
    sizes = result.sizes.to_dict()
    assert (list(sizes), sorted(sizes.values())) == (["0", "1a", "1b", "2"], [30, 30, 30, 60])
    loaded = Segmentation.from_json(create_segmentation(result).to_json())
    reopened = profile_segmentation(table, loaded, weights="weight")
    assert (reopened.sizes.to_dict(), reopened.schema.names) == (sizes, ("x", "y"))


def test_distributions_are_split():
    units = cw.datasets.load_pyramids()
    profile = cw.ClusterProfile(units, cw.Leaders(2).fit(units))
    result = split_cluster(profile, create_segmentation(profile), 0)
    assert result.row_counts[["0a", "0b"]].sum() == profile.row_counts[0]
    assert create_segmentation(result).predict(units).equals(result.labels)


def test_invalid_splits_name_the_cause():
    profile = cw.ClusterProfile(TABLE, np.r_[-1, 5, GROUPS[2:]])
    for arguments, message in [
        ((-1,), "Unassigned rows"),
        ((5,), "number of rows is 1"),
        ((1, 1), "n_clusters must be an integer from 2"),
        ((1, 2, "dense-units"), "accepts n_clusters"),
        ((7,), "no cluster 7"),
    ]:
        with pytest.raises(ValueError, match=message):
            split_cluster(profile, create_segmentation(profile), *arguments)


def test_a_sparse_matrix_is_not_split():
    profile = cw.ClusterProfile(sparse.csr_array(TABLE.clip(lower=0)), GROUPS)
    with pytest.raises(ValueError, match="sparse matrix"):
        split_cluster(profile, create_segmentation(profile), 1)


def test_reopening_keeps_the_names_of_clusters_without_rows(profile):
    segmentation = create_segmentation(profile).rename(0, "low").merge([1, 2], "high")
    reopened = profile_segmentation(TABLE[40:], segmentation)
    assert (reopened.clusters, reopened.variables) == (("high",), profile.variables)
    assert create_segmentation(reopened).predict(TABLE).equals(segmentation.predict(TABLE))
    base_profile = remove_edits(reopened)
    assert base_profile.clusters == (1, 2)
    assert create_segmentation(apply_segmentation(base_profile, segmentation.reset())).clusters == (0, 1, 2)


def test_a_file_is_opened_on_a_profile(profile):
    labeled = cw.ClusterProfile(TABLE, GROUPS)
    for original in (profile, labeled):
        split = split_cluster(original, create_segmentation(original).rename(0, "low"), 1)
        loaded = Segmentation.from_json(create_segmentation(split).to_json())
        assert get_labels(relabel_with_segmentation(labeled, loaded)).equals(get_labels(split))
    with pytest.raises(ValueError, match="other labels"):
        relabel_with_segmentation(labeled.relabeled(SUBGROUPS), loaded)


def make_edits(profile):
    """Swap two labels, split a merged cluster, and merge a part with another cluster."""
    segmentation = (
        create_segmentation(profile).rename(0, "x").rename(2, 0).rename("x", 2).merge([1, 0], "it's big")
    )
    profile = split_cluster(profile, segmentation, "it's big", 3, "kmeans")
    return profile, create_segmentation(profile).merge(["it's big a", 2]).rename("it's big c", "last")


def test_stored_edits_follow_the_rows_when_labels_are_permuted(profile):
    edited_profile, segmentation = make_edits(profile)
    rerun = cw.ClusterProfile(TABLE, np.array([7, 0, 1])[GROUPS])
    assert (
        compute_edit_key(rerun)
        == compute_edit_key(edited_profile)
        != compute_edit_key(rerun.relabeled(SUBGROUPS))
    )
    assert export_edits(profile, create_segmentation(profile)) is None
    segmentation = segmentation.rename(segmentation.clusters[0], "first")
    edits = json.loads(json.dumps(export_edits(edited_profile, segmentation)))
    restored_profile, restored = restore_edits(rerun, edits)
    assert create_segmentation(restored_profile) is restored
    assert get_labels(restored_profile).equals(get_labels(edited_profile, segmentation))
    with pytest.raises(ValueError, match="other clusters"):
        restore_edits(rerun.relabeled(SUBGROUPS), edits)
    with pytest.raises(ValueError, match="damaged"):
        restore_edits(rerun, edits | {"names": [3]})


def test_names_carry_over_only_to_the_same_partition(profile):
    segmentation = create_segmentation(profile).rename(0, "low")
    rerun = cw.ClusterProfile(TABLE[["x"]], 2 - GROUPS)
    new_profile, transferred = transfer_edits(profile, segmentation, rerun)
    assert (new_profile, transferred.clusters) == (rerun, ("0", "1", "low"))
    assert transfer_edits(profile, segmentation, rerun.relabeled(SUBGROUPS)) is None


def test_the_code_of_the_edits_reproduces_them(profile):
    def run_code(profile, code):
        explorer = cw.Explorer(remove_edits(profile))
        exec(code, {"explorer": explorer})
        labels = explorer.labels
        explorer.close()
        return labels

    assert format_edits_as_code(profile, create_segmentation(profile)) == ""
    swapped = create_segmentation(profile).rename(0, "x").rename(2, 0).rename("x", 2)
    reopened = profile_segmentation(TABLE, create_segmentation(profile).merge([0, 1], "saved"))
    unmerged = create_segmentation(reopened).reset().rename(1, "new")
    for start, (edited_profile, segmentation) in [
        (profile, (profile, swapped)),
        (reopened, (remove_edits(reopened), unmerged)),
        (profile, make_edits(profile)),
    ]:
        labels = run_code(start, format_edits_as_code(edited_profile, segmentation))
        assert labels.astype(str).equals(get_labels(edited_profile, segmentation).astype(str))
