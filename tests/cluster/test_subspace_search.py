import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import clamix_widgets as cw


@pytest.fixture(params=[cw.DenseUnits, cw.EntropySubspaces])
def search(request):
    return request.param()


@parametrize_with_checks([cw.DenseUnits(), cw.EntropySubspaces()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_planted_clusters_are_found_where_k_means_fails(search, seed):
    table, labels, planted = cw.datasets.make_subspaces(random_state=seed)
    assert set(search.fit(table).subspaces_) == set(planted)
    assert adjusted_rand_score(labels, search.labels_) > 0.75
    assert adjusted_rand_score(labels, KMeans(4, random_state=0).fit_predict(table)) < 0.4


@pytest.mark.parametrize("n_rows", [100, 5000])
@pytest.mark.parametrize("weighted", [False, True])
def test_independent_noise_gives_nothing(search, n_rows, weighted):
    rng = np.random.default_rng(0)
    shape = (n_rows, 4)
    columns = [rng.random(shape), rng.normal(size=shape), rng.lognormal(size=shape), rng.random(shape) < 0.2]
    columns.append(rng.zipf(1.7, shape).clip(max=20).astype(str))
    table = pd.concat(map(pd.DataFrame, columns), axis=1, ignore_index=True)
    search.fit(table, sample_weight=rng.lognormal(size=n_rows) if weighted else None)
    assert search.subspaces_ == []
    assert set(search.labels_) == {-1}
    assert search.summary().empty
    assert search.memberships().shape == (n_rows, 0)


def test_a_cluster_in_categories_and_dates_is_described_in_their_terms(search):
    rng = np.random.default_rng(0)
    day, shop = rng.integers(365, size=3000), rng.choice(list("ABCDEF"), 3000)
    day[:600], shop[:600] = rng.integers(190, 210, 600), "C"
    table = pd.DataFrame({"day": pd.Timestamp("2024") + pd.to_timedelta(day, "D"), "shop": shop})
    search.fit(table.assign(noise=rng.random(3000), id=range(3000)))
    (cluster,) = search.clusters_
    (box,) = cluster.boxes
    assert box["shop"] == ("C",)
    assert pd.Timestamp("2024-07-20") in box["day"]
    assert cluster.description.startswith("2024-0")
    assert cluster.description.endswith("and shop is C")
    assert list(search.excluded_) == ["id"]


def test_missing_value_affects_only_subspaces_of_its_column(search):
    table, labels, planted = cw.datasets.make_subspaces()
    incomplete = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)
    assert set(search.fit(incomplete).subspaces_) == set(planted)
    for index, cluster in enumerate(search.clusters_):
        is_member, complete = (
            search.memberships()[index],
            incomplete[list(cluster.subspace)].notna().all(axis=1),
        )
        assert not is_member[~complete].any()
        assert is_member[complete & (labels == planted.index(cluster.subspace))].mean() > 0.8


def test_weights_are_aligned_and_zero_omits_a_row(search):
    table, labels, planted = cw.datasets.make_subspaces()
    weights = (labels != 0).astype(float).sample(frac=1, random_state=0)
    assert set(search.fit(table, sample_weight=weights).subspaces_) == set(planted[1:])
    assert np.array_equal(search.labels_, search.predict(table))


def test_predict_repeats_the_labels_and_extends_the_outermost_cells(search):
    cars = cw.datasets.load_cars()
    restored = pickle.loads(pickle.dumps(search.fit(cars)))
    assert np.array_equal(restored.predict(cars[::-1]), search.labels_[::-1])
    points = np.random.default_rng(0).random((2000, 2))
    points[:600] = 0.9 + points[:600] / 10
    assert search.fit(points).predict([[0.95, 0.95], [5, 5], [5, -5]]).tolist() == [0, 0, -1]


def test_focus_returns_an_independent_copy(search):
    table, labels, planted = cw.datasets.make_subspaces()
    original_labels = search.fit(table).labels_.copy()
    focused = search.focus(planted[1][::-1])
    assert focused.focus_ == (planted[1], search.threshold(planted[1]))
    assert np.mean((focused.labels_ == 0) == (labels == 1)) > 0.98
    assert focused.focus(planted[1], 0.9).clusters_ == []
    assert np.array_equal(search.labels_, original_labels)
    search.fit(table[:100])
    assert np.array_equal(focused.focus(planted[0]).focus(None).labels_, original_labels)


def test_errors_name_the_cause(search):
    search.fit(cw.datasets.load_cars().assign(same=1))
    with pytest.raises(ValueError, match="'colour', not among the table's columns"):
        search.focus(["colour"])
    with pytest.raises(ValueError, match="excluded 'same'"):
        search.focus(["same", "price"])
    with pytest.raises(ValueError, match="1,001 columns, more than a subspace search's limit"):
        search.fit(np.eye(1001))
    with pytest.raises(TypeError, match="For Distributions, use Leaders"):
        search.fit(cw.datasets.load_pyramids())


def test_the_items_of_a_personality_scale_make_a_subspace(search, shared):
    search.fit(pd.read_csv(shared / "reference/bfi.csv"))
    scales = [{name[0] for name in subspace} for subspace in search.subspaces_ if len(subspace) >= 2]
    assert {"N"} in scales


def test_column_names_may_mix_text_and_numbers(search):
    table = cw.datasets.make_subspaces(1000, 3, dimensions=[3])[0].set_axis(["age", 2023, 2024], axis=1)
    assert search.fit(table).subspaces_ == [("age", 2023, 2024)]
    assert np.array_equal(search.predict(table[[2024, "age", 2023]]), search.labels_)
