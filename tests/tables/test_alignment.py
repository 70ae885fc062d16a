import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from clamix_widgets import ClusterProfile, Leaders, Ward
from clamix_widgets.tables.alignment import align_weights


@pytest.fixture(scope="module")
def blobs():
    rng = np.random.default_rng(0)
    points = 100 + rng.normal(size=(90, 2)) + 20 * rng.integers(0, 3, (90, 1))
    return pd.DataFrame(points, range(1, 91), ["a", "b"]).assign(town=list("xyz") * 30)


def get_labels(table, labels):
    return ClusterProfile(table, labels).labels.tolist()


def test_series_aligns_by_index_and_array_by_position(blobs):
    labels, weights = pd.Series(np.arange(90) // 30, blobs.index), pd.Series(np.arange(90.0), blobs.index)
    profile = ClusterProfile(blobs, labels[::-1], weights.sample(frac=1, random_state=0))
    pd.testing.assert_series_equal(profile.labels, labels, check_names=False)
    assert profile.sizes.tolist() == weights.groupby(labels).sum().tolist()
    assert get_labels(blobs, labels[::-1].to_numpy()) == labels[::-1].tolist()


def test_index_mismatch_error_lists_rows(blobs):
    with pytest.raises(ValueError, match=r"1 only in the table \(90\); 1 only in the labels \(0\).*to_numpy"):
        ClusterProfile(blobs, pd.Series(np.arange(90) % 2))


def test_duplicate_index_must_be_identical():
    table = pd.DataFrame({"v": list("abb")}, [5, 5, 6])
    assert get_labels(table, pd.Series([0, 1, 2], [5, 5, 6])) == [0, 1, 2]
    with pytest.raises(ValueError, match="repeats 5"):
        ClusterProfile(table, pd.Series([0, 1, 2], [6, 5, 5]))


def test_label_and_weight_columns_are_not_variables(blobs):
    assert [variable.name for variable in ClusterProfile(blobs, "town", "a").variables] == ["b"]


def test_categorical_labels_keep_their_order_and_others_sort_naturally():
    table, names = {"v": list("abb")}, ["group 10", "group 9", "Group 1"]
    assert ClusterProfile(table, names).clusters == ("Group 1", "group 9", "group 10")
    assert ClusterProfile(table, pd.Categorical(names, [*names, "unused"])).clusters == tuple(names)


@pytest.mark.parametrize(
    "model",
    [
        KMeans(3, random_state=0),
        DBSCAN(3),
        GaussianMixture(3, random_state=0),
        make_pipeline(StandardScaler(), KMeans(3, random_state=0)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimator_provides_labels_and_inputs(blobs, model):
    expected = model.fit_predict(blobs[["a", "b"]])
    profile = ClusterProfile(blobs, model)
    assert profile.labels.tolist() == expected.tolist()
    assert [profile.is_background(name) for name in blobs] == [False, False, True]


def test_sorted_or_filtered_table_gets_predicted_labels(blobs):
    model = KMeans(3, random_state=0).fit(blobs[["a", "b"]])
    for table in (blobs.sort_values("a"), blobs[::2]):
        assert get_labels(table, model) == model.predict(table[["a", "b"]]).tolist()


def test_model_fitted_on_scaled_columns_rejects_raw_columns(blobs):
    model = KMeans(3, random_state=0).fit(StandardScaler().fit_transform(blobs[["a", "b"]]))
    assert get_labels(blobs, model) == model.labels_.tolist()
    with pytest.raises(ValueError, match="saw them scaled"):
        ClusterProfile(blobs[::2], model)


def test_unfitted_estimator_is_rejected(blobs):
    for model in (DBSCAN(), KMeans()):
        with pytest.raises(ValueError, match=r"Fit it first|not fitted"):
            ClusterProfile(blobs, model)


@pytest.mark.parametrize(
    "columns",
    [["b"], [1], [False, True, False], slice(1, 2), slice("b", "b"), make_column_selector("^b")],
    ids=["names", "positions", "mask", "slice", "slice of names", "callable"],
)
def test_columns_that_a_column_transformer_drops_are_background(blobs, columns):
    transformer = ColumnTransformer([("kept", StandardScaler(), columns), ("left", "drop", ["town"])])
    steps = [
        ("nothing", "passthrough"),
        ("prepare", make_pipeline(transformer)),
        ("fit", KMeans(3, random_state=0)),
    ]
    assert ClusterProfile(blobs, Pipeline(steps).fit(blobs)).inputs == ("b",)
    transformer.set_params(remainder="passthrough")
    assert ClusterProfile(blobs, Pipeline(steps).fit(blobs)).inputs == ("a", "b")


def test_mixture_fitted_on_logarithms_rejects_raw_columns():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(0, 1.5, (300, 2)), columns=["a", "b"])
    with pytest.raises(ValueError, match="saw them scaled"):
        ClusterProfile(table, GaussianMixture(2, random_state=0).fit(np.log1p(table)))
    model = GaussianMixture(2, random_state=0).fit(table)
    assert get_labels(table, model) == model.predict(table).tolist()


def test_non_finite_hdbscan_rows_are_unassigned(blobs):
    table = blobs[["a", "b"]].copy()
    table.iloc[:2, 0] = [np.nan, np.inf]
    profile = ClusterProfile(table, HDBSCAN(10, copy=True).fit(table))
    assert profile.clusters[:3] == (0, 1, 2)
    assert profile.unassigned[[profile.get_cluster_index(-2), profile.get_cluster_index(-3)]].all()


def test_incomplete_rows_error_gives_advice(blobs):
    table = blobs[["a", "b"]].mask(blobs["a"] < 100)
    with pytest.raises(ValueError, match="Drop them from the table"):
        ClusterProfile(table, KMeans(2, random_state=0).fit(table.dropna()))


def test_partial_labels_and_integer_labels_errors_give_advice(blobs):
    with pytest.raises(ValueError, match=r"labels\.reindex\(table\.index\)"):
        ClusterProfile(blobs, blobs["town"].iloc[5:])
    with pytest.raises(ValueError, match=r"tree\.labels_\[leaders\.labels_\]"):
        ClusterProfile(blobs, Ward(2).fit(Leaders(5, random_state=0).fit(blobs).leaders_))
    with pytest.raises(ValueError, match="n_clusters=4"):
        ClusterProfile(blobs, 4)


@pytest.mark.parametrize("table", [np.eye(2), [[1], [2]]])
@pytest.mark.parametrize(("weights", "expected"), [(3, [3, 3]), (pd.Series([0, 2], [9, 8], "Int64"), [0, 2])])
def test_sample_weight_of_table_without_index_aligns_by_position(table, weights, expected):
    assert align_weights(table, weights, "sample_weight").tolist() == expected
