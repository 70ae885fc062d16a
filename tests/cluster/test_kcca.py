import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from clamix_widgets import KCCA, NeuralGas
from clamix_widgets.core.centroids.families import FAMILIES, Family, find_nearest_two

EXACT_CASES = [
    *("volunteers_kmeans", "volunteers_kmeans_talk", "volunteers_kmedians", "volunteers_angle"),
    *("volunteers_ejaccard", "nclus_kmeans", "nclus_kmedians", "nclus_angle", "auto_kmeans"),
]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/kcca.json").read_text())


@pytest.fixture(scope="module")
def load_data(shared, reference):
    def load_data(data, rows="all"):
        X = pd.read_csv(shared / f"reference/{data}.csv")[reference["variables"][data]].to_numpy(float)
        return X[X.any(axis=1)] if rows == "nonzero" else X

    return load_data


def make_binary_data(n_rows=240, seed=0):
    rng = np.random.default_rng(seed)
    groups = np.arange(n_rows) % 3
    probabilities = np.where(np.arange(18) % 3 == groups[:, None], 0.9, 0.05)
    return (rng.random(probabilities.shape) < probabilities).astype(float), groups


@parametrize_with_checks(
    [KCCA(3, n_init=2), KCCA(3, family="kmedians", n_init=2), NeuralGas(3, n_init=1, n_steps=10)]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", EXACT_CASES)
def test_fit_equals_flexclust(name, reference, load_data):
    case = reference["cases"][name]
    X = load_data(case["data"], case["rows"])
    model = KCCA(case["k"], family=case["family"], init=case["initial_centers"]).fit(X)
    assert_array_equal(model.labels_, case["labels"])
    assert_allclose(model.cluster_centers_, case["centers"], atol=1e-12)
    assert model.n_iter_ == case["iterations"]
    assert model.mean_distance_ == pytest.approx(case["mean_distance"], rel=1e-12)
    rows = model.family_.prepare(X)
    assert_array_equal(
        find_nearest_two(rows, np.array(case["centers"], float), model.family_).second, case["second"]
    )
    assert_allclose(model.family_.center(rows, None), case["total_center"], atol=1e-12)


def test_jaccard_distances_equal_flexclusts_and_its_centres_are_as_good(reference, load_data):
    case = reference["cases"]["volunteers_jaccard"]
    X, family = load_data("volunteers", "nonzero"), FAMILIES["jaccard"]
    result = find_nearest_two(X, np.array(case["centers"], float), family)
    assert_array_equal(result.labels, case["labels"])
    assert_array_equal(result.second, case["second"])
    assert result.distance.sum() == pytest.approx(case["distsum"])
    assert KCCA(1, family="jaccard", n_init=1).fit(X).inertia_ <= case["total_distsum"] + 1e-9
    assert KCCA(8, family="jaccard", init=case["initial_centers"]).fit(X).inertia_ <= case["distsum"] + 1e-9


@pytest.mark.parametrize("data", ["volunteers", "auto"])
def test_neural_gas_is_as_good_as_flexclusts_from_every_single_start(data, reference, load_data):
    target, X = reference["neural_gas"][data], load_data(data)
    result = [NeuralGas(target["k"], n_init=1, random_state=seed).fit(X).mean_distance_ for seed in range(7)]
    assert max(result) <= 1.005 * target["neuralgas"]["mean_distance"]["median"]
    assert np.median(result) < target["kmeans"]["mean_distance"]["median"]


def test_neural_gas_escapes_local_optimum_of_k_means():
    X, groups = make_blobs(6000, centers=[[0, 0], [20, 0], [40, 0], [60, 0]], random_state=0)
    start = [[0, -1], [0, 1], [30, 0], [60, 0]]
    assert adjusted_rand_score(groups, KCCA(4, init=start).fit_predict(X)) < 0.8
    assert adjusted_rand_score(groups, NeuralGas(4, init=start, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("max_iter", [3, 300])
def test_kmeans_equals_scikit_learns(max_iter):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(6000, 5)), rng.random(6000)
    model = KCCA(7, init=X[:7], max_iter=max_iter).fit(X, sample_weight=weights)
    expected = KMeans(7, init=X[:7], max_iter=max_iter, tol=0).fit(X, sample_weight=weights)
    assert_array_equal(model.labels_, expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-10)
    assert model.inertia_ == pytest.approx(expected.inertia_)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "estimator", [KCCA(3, n_init=3), NeuralGas(3, n_init=1, n_steps=8)], ids=["kcca", "gas"]
)
def test_every_family_finds_planted_groups(estimator, family):
    X, groups = make_binary_data()
    X.flags.writeable = False
    model = clone(estimator).set_params(family=family, random_state=0).fit(X)
    assert adjusted_rand_score(groups, model.labels_) > 0.95
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)
    assert model.mean_distance_ == pytest.approx(model.transform(X).min(axis=1).mean())
    assert model.score(X) == pytest.approx(-model.inertia_)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_count_as_copies_in_any_order(family):
    X, _ = make_binary_data(90)
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, len(X))
    weighted = KCCA(4, family=family, n_init=2, random_state=0).fit(X, sample_weight=weights)
    copied = clone(weighted).fit(rng.permutation(X.repeat(weights, axis=0)))
    assert_allclose(weighted.cluster_centers_, copied.cluster_centers_, atol=1e-6)
    assert weighted.inertia_ == pytest.approx(copied.inertia_)
    assert_array_equal(weighted.labels_, weighted.predict(X))


@pytest.mark.parametrize("family", FAMILIES)
def test_an_empty_cluster_is_refilled(family):
    X, _ = make_binary_data()
    model = KCCA(4, family=family, init=X[[0, 0, 0, 1]]).fit(X)
    assert set(model.labels_) == {0, 1, 2, 3}


@pytest.mark.parametrize("estimator", [KCCA, NeuralGas])
def test_too_few_distinct_rows_warn_and_stop(estimator):
    X = np.repeat([[0.1, 0.7], [0.3, 0.2]], 7, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = estimator(4, random_state=0).fit(X)
    assert model.n_iter_ < 5
    assert model.inertia_ == pytest.approx(0)
    assert np.isfinite(model.cluster_centers_).all()


def test_rows_of_zeros_have_no_angle_and_move_no_centre():
    X, _ = make_binary_data()
    padded = np.vstack([X, np.zeros((50, X.shape[1]))])
    model = KCCA(3, family="angle", random_state=0).fit(padded)
    assert_allclose(model.cluster_centers_, clone(model).fit(X).cluster_centers_)
    assert_array_equal(model.labels_[-50:], 0)
    assert_array_equal(model.transform(padded[-1:]), [[1, 1, 1]])


@pytest.mark.parametrize("family", ["jaccard", "ejaccard"])
def test_rows_of_zeros_can_form_a_jaccard_cluster(family):
    X = np.array([[0, 0, 0]] * 5 + [[1, 1, 0]] * 4 + [[1, 1, 1]])
    model = KCCA(2, family=family, random_state=0).fit(X)
    assert adjusted_rand_score(X.any(axis=1), model.labels_) == 1
    assert_array_equal(model.transform(X[:1]).min(), 0)


def test_kmedians_is_robust_to_outliers():
    X, groups = make_blobs(900, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)
    model = KCCA(3, family="kmedians", random_state=0).fit(np.vstack([X, [[900, 900], [-900, 900]]]))
    assert adjusted_rand_score(groups, model.labels_[:900]) == 1


def test_custom_family():
    X, groups = make_blobs(90, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    chebyshev = Family(lambda X, centers: cdist(X, centers, "chebyshev"), lambda X, weights: X.max(axis=0))
    model = clone(KCCA(3, family=chebyshev, random_state=0)).fit(X)
    assert adjusted_rand_score(groups, model.labels_) == 1
    assert_array_equal(model.cluster_centers_[1], X[model.labels_ == 1].max(axis=0))


def test_threads_do_not_change_the_result(monkeypatch):
    X = np.random.default_rng(0).normal(size=(30_000, 20))
    centers = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        centers.append(KCCA(3, n_init=3, max_iter=4, random_state=0).fit(X).cluster_centers_)
    assert_array_equal(*centers)


def test_pipeline_and_named_starts():
    table = pd.DataFrame({"a": [0, 0, 9, 9], "b": [5, 6, 0, 1]})
    pipeline = make_pipeline(StandardScaler(), KCCA(2, random_state=0)).set_output(transform="pandas")
    assert list(pipeline.fit_transform(table)) == ["kcca0", "kcca1"]
    assert list(KCCA(2, init=table.loc[[0, 2], ["b", "a"]]).fit(table).labels_) == [0, 0, 1, 1]


def test_distance_matrix_is_not_materialized():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    tracemalloc.start()
    KCCA(200, init=X[:200], max_iter=1).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 200 * 8 / 3


VALID_X = np.arange(12.0).reshape(6, 2)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, pd.DataFrame({"a": [1, 2, 3], "b": [1, None, 3]}), "column 'b' has some. Leaders"),
        (
            {},
            pd.DataFrame({"a": pd.array([True, None, False]), "b": [1, 2, 3]}),
            "column 'a' has some. Leaders",
        ),
        ({}, pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")}), "column 'b' holds other values .*Leaders"),
        ({}, pd.DataFrame({"b": pd.date_range("2020", periods=3)}), "column 'b' holds other values"),
        ({}, [[1, np.inf], [2, 3]], "column 1 has infinity"),
        ({"family": "jaccard"}, VALID_X, "values from 0 to 1"),
        ({"family": "angle"}, 0 * VALID_X, "all zeros"),
        ({"family": "cosine"}, VALID_X, "family must be one of"),
        ({"family": Family(lambda X, centers: X[:, 0])}, VALID_X, "one number for each row and centre"),
        ({"family": Family(lambda X, centers: cdist(X, centers) * np.nan)}, VALID_X, "returned NaN"),
        ({"family": Family(cdist, lambda X, weights: X.mean())}, VALID_X, "2 finite numbers"),
        ({"init": "first"}, VALID_X, "init must be one of"),
        ({"init": VALID_X[:3]}, VALID_X, r"\(2, 2\); got shape \(3, 2\)"),
        ({"n_clusters": 7}, VALID_X, "at most 6"),
        ({"n_init": 0}, VALID_X, "n_init must be at least 1"),
    ],
)
def test_invalid_input_raises(options, X, message):
    with pytest.raises(ValueError, match=message):
        KCCA(2).set_params(**options).fit(X)
