import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import clamix_widgets as cw

DELTAS = {
    "d1": lambda p, t: (p - t) ** 2,
    "d2": lambda p, t: (p - t) ** 2 / t**2,
    "d3": lambda p, t: (p - t) ** 2 / t,
    "d4": lambda p, t: (p - t) ** 2 / p**2,
    "d5": lambda p, t: (p - t) ** 2 / p,
    "d6": lambda p, t: (p - t) ** 2 / (p * t),
}
XFAIL_REASON = "Intervals and random starts depend on the rows, which repeating or dropping them changes."


@pytest.fixture(scope="module")
def cars():
    return cw.datasets.load_cars()


def make_letter_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {name: rng.choice(list("abcde"[:m]), n_rows) for name, m in enumerate([2, 3, 4, 5, 5])}
    )
    return table.rename(columns="v{}".format)


def make_count_tables(seed, n_units=40, min_count=0):
    rng = np.random.default_rng(seed)
    return {m: pd.DataFrame(min_count + rng.negative_binomial(1, 0.2, (n_units, m))) for m in (3, 6)}


@parametrize_with_checks(
    [
        cw.Leaders(n_clusters=3, n_init=2),
        cw.Leaders(n_clusters=3, n_init=2, ordered=True, criterion="likelihood"),
    ],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": XFAIL_REASON},
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_rows", [300, 12_000])
def test_d1_is_kmeans_on_one_hot_rows(n_rows):
    table, rng = make_letter_table(n_rows), np.random.default_rng(1)
    start, weights = rng.integers(6, size=n_rows), rng.uniform(0.5, 2, n_rows)
    one_hot = pd.get_dummies(table).to_numpy(float)
    centers = [np.average(one_hot[start == c], axis=0, weights=weights[start == c]) for c in range(6)]
    reference = KMeans(6, init=np.array(centers), tol=0).fit(one_hot, sample_weight=weights)
    model = cw.Leaders(6, init=start, tol=0).fit(table, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, reference.labels_)
    np.testing.assert_allclose(model.leaders_, reference.cluster_centers_, atol=1e-9)
    assert model.inertia_ == pytest.approx(reference.inertia_ / table.shape[1])


@pytest.mark.parametrize("name", DELTAS)
def test_distances_follow_the_definition_and_leaders_minimize_them(name):
    tables, alpha = make_count_tables(0, min_count=1), {3: 0.25, 6: 0.75}
    units = cw.Distributions(tables)
    model = cw.Leaders(4, dissimilarity=name, variable_weights={6: 3}, random_state=0).fit(units)

    def compute_distances(factor):
        total = 0
        for m, counts in tables.items():
            sizes = counts.to_numpy().sum(axis=1, keepdims=True)
            shares, leaders = counts.to_numpy() / sizes, factor * model.leaders_[m].to_numpy()
            total += alpha[m] * sizes * DELTAS[name](shares[:, None], leaders).sum(axis=2)
        return total

    np.testing.assert_allclose(model.transform(units), compute_distances(1))
    errors = [compute_distances(factor)[np.arange(40), model.labels_].sum() for factor in (1, 0.999, 1.001)]
    assert model.inertia_ == pytest.approx(errors[0]) == -model.score(units)
    assert errors[0] < min(errors[1:])


@pytest.mark.parametrize("name", DELTAS)
@pytest.mark.parametrize("seed", range(3))
def test_error_never_increases(name, seed):
    for data in cw.Distributions(make_count_tables(seed)), make_letter_table(150, seed):
        start = np.random.default_rng(seed).integers(7, size=len(data))
        fits = [cw.Leaders(7, dissimilarity=name, init=start, max_iter=n).fit(data) for n in range(1, 7)]
        errors = np.array([fit.inertia_ for fit in fits])
        assert np.isfinite(errors).all()
        assert (np.diff(errors) <= 1e-12 * errors[0]).all()
        assert all(len(set(fit.labels_)) == 7 for fit in fits)


@pytest.mark.parametrize("name", DELTAS)
def test_rows_are_units_with_one_hot_distributions(name):
    table, start = make_letter_table(120), np.arange(120) % 4
    weights = np.random.default_rng(0).uniform(1, 2, 120)
    units = cw.Distributions({column: pd.get_dummies(table[column]) for column in table})
    rows, distributions = (
        cw.Leaders(4, dissimilarity=name, init=start).fit(data, sample_weight=weights)
        for data in (table, units)
    )
    np.testing.assert_array_equal(rows.labels_, distributions.labels_)
    np.testing.assert_allclose(rows.leaders_, distributions.leaders_)
    assert rows.inertia_ == pytest.approx(distributions.inertia_)


@pytest.mark.parametrize("options", [{"dissimilarity": name} for name in DELTAS] + [{"ordered": True}])
def test_predict_transform_and_value_costs_agree(cars, options):
    model = cw.Leaders(5, n_init=2, random_state=0, **options).fit(cars)
    model = pickle.loads(pickle.dumps(model))
    costs = model._compute_value_costs()
    totals = sum(costs[each.name][each.encode(cars[each.name])] for each in model.variables_)
    for labels in (
        model.predict(cars.iloc[:, ::-1]),
        model.transform(cars).argmin(axis=1),
        totals.argmin(axis=1),
    ):
        np.testing.assert_array_equal(labels, model.labels_)
    assert -model.score(cars) == pytest.approx(model.inertia_)


def test_ordinal_embedding_is_linear_and_preserves_variance():
    table = pd.DataFrame({"rating": np.repeat([1, 2, 3, 4, 5], [5, 10, 20, 10, 15])})
    model = cw.Leaders(5, ordered=True, init=table["rating"]).fit(table)
    from_lowest = model.transform(table)[0]
    np.testing.assert_allclose(from_lowest, from_lowest[1] * np.arange(5), atol=1e-12)
    plain, ordered = (cw.Leaders(1, ordered=flag).fit(table) for flag in (False, True))
    assert ordered.inertia_ == pytest.approx(plain.inertia_)
    np.testing.assert_allclose(ordered.leaders_, plain.leaders_)
    halves = cw.Leaders(2, ordered=True, random_state=0).fit(table).labels_
    assert np.count_nonzero(np.diff(halves)) == 1


def test_missing_is_equally_far_from_both_ends_of_an_order():
    table = pd.DataFrame({"rating": [1, 2, 3, 4, 5, None] * 4})
    distances = cw.Leaders(6, ordered=True, init=np.arange(24) % 6).fit(table).transform(table)[5]
    assert distances[0] == pytest.approx(distances[4])
    assert distances[:5].min() > 1


def test_weights_equal_repeated_rows():
    table, repeats, start = (
        make_letter_table(90),
        np.random.default_rng(0).integers(0, 4, 90),
        np.arange(90) % 3,
    )
    weighted = cw.Leaders(3, init=start).fit(table.assign(times=repeats), sample_weight="times")
    repeated = cw.Leaders(3, init=start.repeat(repeats)).fit(table.loc[table.index.repeat(repeats)])
    np.testing.assert_array_equal(weighted.labels_.repeat(repeats), repeated.labels_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_variable_weights_and_inputs_decide_what_is_clustered():
    table = make_letter_table(200)
    for options in (
        {"variable_weights": {"v1": 100}},
        {"inputs": ["v1"]},
        {"variable_weights": [0, 1, 0, 0, 0]},
    ):
        model = cw.Leaders(3, random_state=0, **options).fit(table)
        assert adjusted_rand_score(table["v1"], model.labels_) == 1


def test_seed_is_deterministic_and_n_init_lowers_error(cars):
    one, many, again = (cw.Leaders(8, n_init=n, random_state=3).fit(cars) for n in (1, 10, 10))
    np.testing.assert_array_equal(many.labels_, again.labels_)
    assert many.inertia_ < one.inertia_


def test_large_table_is_initialized_on_a_sample():
    rng = np.random.default_rng(0)
    groups = rng.choice(4, 45_000, p=[0.4, 0.3, 0.2, 0.1])
    table = pd.DataFrame(
        np.where(rng.random((12, 45_000)) < 0.8, groups, rng.integers(4, size=(12, 45_000))).T
    )
    model = cw.Leaders(4, n_init=3, random_state=0).fit(table)
    assert np.mean(model.labels_ == groups) > 0.99
    np.testing.assert_array_equal(model.predict(table), model.labels_)


def test_an_empty_cluster_is_refilled():
    model = cw.Leaders(5, init=np.zeros(60, int)).fit(make_letter_table(60))
    assert set(model.labels_) == set(range(5))


def test_a_partition_is_aligned_by_index_and_may_be_partial():
    table = make_letter_table(60).set_axis(range(1, 61))
    start = table["v1"].where(table.index < 30).iloc[::-1]
    model = cw.Leaders(3, init=start, variable_weights={"v1": 50}).fit(table)
    assert model.labels_.tolist() == table["v1"].map({"a": 0, "b": 1, "c": 2}).tolist()


def test_edge_case_table_keeps_its_rows_and_is_not_modified():
    table = pd.DataFrame(
        {
            "debt": [0] * 82 + list(range(1, 19)),
            "income": np.where(np.arange(100) % 10, np.arange(100.0) ** 1.5, np.nan),
            "<b>x</b>": ["да", None, "missing", "$a$"] * 25,
            "invoice": [1000 + n if n % 2 else f"C{1000 + n}" for n in range(100)],
            "level": pd.Categorical(["high", "low"] * 50, ["low", "medium", "high"], ordered=True),
        }
    )
    before = table.copy()
    model = cw.Leaders(3, ordered=True, random_state=0).fit(table)
    pd.testing.assert_frame_equal(table, before)
    assert len(model.labels_) == 100
    assert list(model.excluded_) == ["invoice"]
    assert model.leaders_["debt"].columns[0] == "0"
    assert model.leaders_["income"].columns[-1] == "missing"
    assert model.leaders_["<b>x</b>"].shape[1] == 4
    np.testing.assert_allclose(model.leaders_.to_frame().T.groupby(level="variable").sum(), 1)
    assert not cw.Leaders(3, include=["invoice"], n_init=1).fit(table).excluded_


def test_an_unseen_category_counts_as_missing(cars):
    model = cw.Leaders(4, n_init=1, random_state=0).fit(cars)
    with pytest.warns(cw.UnseenValueWarning, match="'make' in 205 of 205 rows"):
        distances = model.transform(cars.assign(make="new"))
    np.testing.assert_array_equal(distances, model.transform(cars.assign(make=None)))


def test_a_unit_without_counts_has_no_weight_on_that_variable():
    tables = make_count_tables(0, min_count=1)
    tables[3].iloc[0] = 0
    model = cw.Leaders(1).fit(cw.Distributions(tables, weights="equal"))
    shares = tables[3].iloc[1:].div(tables[3].iloc[1:].sum(axis=1), axis=0)
    np.testing.assert_allclose(model.leaders_[3].iloc[0], shares.mean())


def test_new_distributions_are_matched_by_category():
    tables = make_count_tables(0)
    model = cw.Leaders(3, random_state=0).fit(cw.Distributions(tables))
    reversed_tables = {m: counts.iloc[:, ::-1] for m, counts in reversed(tables.items())}
    np.testing.assert_array_equal(model.predict(cw.Distributions(reversed_tables)), model.labels_)
    with pytest.raises(ValueError, match="not fitted on: 'new'"):
        model.predict(cw.Distributions({3: tables[3].assign(new=1), 6: tables[6]}))


def test_works_as_pipeline_step(cars):
    pipeline = make_pipeline(cw.Leaders(6, n_init=1, random_state=0), KMeans(2, random_state=0))
    assert set(pipeline.fit_predict(cars)) == {0, 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 51}, "at most 50"),
        ({"n_clusters": 3, "inputs": ["v0"]}, "2 distinct rows"),
        ({"dissimilarity": "d7"}, "'d1', 'd2'"),
        ({"dissimilarity": "d2", "ordered": True}, "under d1"),
        ({"criterion": "bic"}, "'error', 'likelihood'"),
        ({"init": "first"}, "k-means"),
        ({"init": [0, 1]}, "length of init is 2"),
        ({"init": np.arange(50)}, "init has 50 clusters"),
        ({"tol": 1}, "fraction of the units"),
        ({"inputs": ["v9"]}, "'v9'"),
        ({"variable_weights": {"v0": -1}}, "not negative"),
        ({"variable_weights": [1, 2]}, "each of the 5 columns"),
    ],
)
def test_invalid_parameter_raises(options, message):
    with pytest.raises(ValueError, match=message):
        cw.Leaders(**options).fit(make_letter_table(50))


@pytest.mark.parametrize(
    ("table", "weights", "message"),
    [
        (make_letter_table(0), None, "no rows"),
        (make_letter_table(20).set_axis(list("aabcd"), axis=1), None, "repeated column names: 'a'"),
        (make_letter_table(20), [-1] + [1] * 19, "negative"),
        (make_letter_table(20), [1] * 19, "length of sample_weight is 19"),
        (make_letter_table(20), pd.Series(1, range(1, 21)), "only in the table"),
    ],
)
def test_invalid_table_raises(table, weights, message):
    with pytest.raises(ValueError, match=message):
        cw.Leaders(2).fit(table, sample_weight=weights)
