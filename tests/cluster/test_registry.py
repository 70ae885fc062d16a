import pickle
import subprocess
import sys
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import clamix_widgets as cw
from clamix_widgets.cluster.registry import METHODS, fit_method
from clamix_widgets.core.centroids.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("error::clamix_widgets.tables.schema.schema.UnseenValueWarning")

SCALE = ["Never", "Rarely", "Sometimes", "Often", "Always"]
GROUP = np.arange(300) % 2


@pytest.fixture(scope="module")
def survey():
    """Two groups that differ in text ratings and checkboxes, and a column that splits the rows otherwise."""
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(300) + 5000, "background": 1000.0 * (np.arange(300) < 150)}
    for item in range(6):
        is_high = item % 2 == GROUP
        answers = np.array(SCALE, object)[3 * is_high + rng.integers(0, 2, 300)]
        answers[rng.random(300) < 0.03] = "Don't know"
        answers[item] = "Sometimes"
        columns[f"q{item}"] = answers
        columns[f"box{item}"] = np.where(is_high ^ (rng.random(300) < 0.03), "Tea", "Not selected")
    return pd.DataFrame(columns).assign(weight=rng.uniform(0.5, 1.5, 300))


def fit_registered(method, table, n_clusters=2, **options):
    return fit_method(method, table, n_clusters if METHODS[method].accepts_n_clusters else None, **options)


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def model(method, survey):
    return fit_registered(method, survey, inputs=survey.columns.drop("background"), weights="weight")


def find_callables(value, visited):
    """List the functions that are reachable from `value`, other than those of the named families."""
    if id(value) in visited or any(value is family for family in FAMILIES.values()):
        return []
    visited[id(value)] = value
    if callable(value):
        return [value]
    if isinstance(value, np.ndarray | pd.Index | pd.Series | pd.DataFrame):
        return []
    children = value if isinstance(value, list | tuple) else getattr(value, "__dict__", value)
    children = (
        children.values()
        if isinstance(children, Mapping)
        else children
        if type(children) in (list, tuple)
        else ()
    )
    return [function for child in children for function in find_callables(child, visited)]


def test_groups_are_recovered_from_the_inputs(method, model, survey):
    labels = model.predict(survey)
    if METHODS[method].accepts_n_clusters:
        assert adjusted_rand_score(GROUP, labels) > 0.95
    else:
        shares = pd.crosstab(labels, GROUP, normalize="index").drop(-1, errors="ignore")
        assert len(shares) > 1 and shares.max(axis=1).min() > 0.9
    assert not {"background", "weight"} & set(model.feature_names_in_)


def test_predict_matches_columns_by_name_and_does_not_modify_them(model, survey):
    original = survey.copy()
    expected = model.predict(survey)
    assert_array_equal(model.predict(survey[model.feature_names_in_[::-1]]), expected)
    assert_array_equal(model.predict(survey.tail(1)), expected[-1:])
    pd.testing.assert_frame_equal(survey, original)
    name = model.feature_names_in_[-1]
    with pytest.raises(ValueError, match=f"lacks '{name}'"):
        model.predict(survey.drop(columns=name))


def test_fitted_state_holds_no_functions(model, survey):
    assert find_callables(model, {}) == []
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(survey), model.predict(survey))


def test_clone_reproduces_the_fit(method, survey):
    inputs = survey.drop(columns=["id", "background", "weight"])
    model = fit_registered(method, inputs, 3)
    refitted = clone(model).fit(inputs[model.feature_names_in_])
    assert_array_equal(refitted.predict(inputs), model.predict(inputs))


def test_unseen_categories_are_counted_and_treated_as_missing(model, survey):
    name, is_changed = model.feature_names_in_[-1], survey.index < 7
    with pytest.warns(cw.UnseenValueWarning, match=rf"'{name}' in 7 of 300 rows \('Coffee'\)") as record:
        labels = model.predict(survey.assign(**{name: survey[name].mask(is_changed, "Coffee")}))
    assert len(record) == 1
    assert_array_equal(labels, model.predict(survey.assign(**{name: survey[name].mask(is_changed)})))


def test_yes_no_text_is_converted_to_the_fitted_booleans(method):
    groups = np.arange(450) % 3
    probabilities = np.where(groups[:, None] == np.arange(9) % 3, 0.9, 0.1)
    flags = pd.DataFrame(np.random.default_rng(0).random(probabilities.shape) < probabilities).add_prefix("q")
    model = fit_registered(method, flags, 3)
    expected = model.predict(flags)
    assert len(set(expected) - {-1}) > 1
    text = flags.map({True: "Yes", False: "No"}.get)
    assert_array_equal(model.predict(text), expected)
    text.iloc[0] = "Don't know"
    with pytest.warns(cw.UnseenValueWarning, match="1 of 450 rows"):
        assert_array_equal(model.predict(text)[1:], expected[1:])


def make_customers(method, max_count):
    """Generate light and heavy buyers, with counts from 0 to `max_count`, or 0/1 flags for Jaccard."""
    is_heavy = np.arange(300)[:, None] >= 180
    counts = np.random.default_rng(0).integers(0, max_count // 4 + 1, (300, 2))
    counts = np.where(is_heavy, max_count - counts, counts)
    table = pd.DataFrame(counts, columns=["orders", "visits"])
    return (table > max_count / 2).astype(int) if method == "jaccard" else table


@pytest.mark.parametrize(
    ("name", "max_count"), [(name, n) for name in METHODS for n in (10, 200) if (name, n) != ("ratings", 200)]
)
def test_numbers_beyond_the_fitted_range_keep_their_order(name, max_count):
    table = make_customers(name, max_count)
    model = fit_registered(name, table)
    light, heavy = model.predict(table)[[0, -1]]
    assert min(light, heavy) >= 0 and light != heavy
    values = [max_count, max_count + 1, 3 * max_count, -5]
    new_rows = pd.DataFrame({"orders": values, "visits": values})
    with warnings.catch_warnings(action="ignore", category=cw.UnseenValueWarning):
        assert model.predict(new_rows).tolist() == [heavy, heavy, heavy, light]


def test_numeric_text_is_converted_and_other_text_raises(method):
    table = make_customers(method, 10)
    model = fit_registered(method, table)
    assert_array_equal(model.predict(table.astype(str)), model.predict(table))
    with pytest.raises(ValueError, match="'visits' cannot be converted"):
        model.predict(table.assign(visits=["few", "many"] * 150))


@pytest.mark.parametrize("name", ["leaders", "ward", "kmeans", "ratings"])
def test_cluster_count_is_selected_or_given(survey, name):
    schema = cw.infer_schema(survey, exclude=["background", "weight"])
    for n_clusters, expected in [(None, 2), (3, 3)]:
        model = fit_method(name, survey, n_clusters, schema=schema)
        assert len(set(model.predict(survey))) == expected
        assert not set(schema.excluded) & set(model.feature_names_in_)


def test_centers_are_fitted_on_a_sample(survey):
    large = survey.drop(columns=["id", "background"]).loc[survey.index.repeat(200)]
    model = fit_method("kmeans", large, 2, weights="weight")
    assert len(model[-1].labels_) < len(large)
    assert adjusted_rand_score(GROUP.repeat(200), model.predict(large)) > 0.9


@pytest.mark.parametrize(("name", "message"), [("kmeans", "needs numbers"), ("ratings", "lowest to highest")])
def test_unknown_text_scale_needs_declared_levels(survey, name, message):
    levels = ["red", "green", "blue", "cyan", "black"]
    items = survey.filter(like="q").replace(SCALE, levels)
    with pytest.raises(ValueError, match=message):
        fit_method(name, items, 2)
    model = fit_method(name, items, 2, schema=cw.infer_schema(items, levels=levels))
    assert adjusted_rand_score(GROUP, model.predict(items)) > 0.95


def test_ratings_reject_an_undeclared_missing_value_code(survey):
    items = survey.filter(like="q").map(
        dict(zip([*SCALE, "Don't know"], [1, 2, 3, 4, 5, 99], strict=True)).get
    )
    with pytest.raises(ValueError, match="missing_values"):
        fit_method("ratings", items, 2)
    assert fit_method("ratings", items, 2, schema=cw.infer_schema(items, missing_values=[99])).levels_ == [
        1,
        2,
        3,
        4,
        5,
    ]


def test_distributions_are_accepted_only_where_declared(method):
    pyramids = cw.datasets.load_pyramids()
    if METHODS[method].accepts_distributions:
        model = fit_registered(method, pyramids, 3)
        assert_array_equal(model.predict(pyramids), model.labels_)
    else:
        with pytest.raises(TypeError, match="use 'leaders' or 'ward'"):
            fit_registered(method, pyramids)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dbscan", {}, "method must be one of auto, leaders"),
        ("dense-units", {"n_clusters": 3}, "Omit n_clusters"),
        ("kmeans", {"n_clusters": 0}, "n_clusters must be at least 1"),
        ("jaccard", {"inputs": ["q0"]}, "needs yes/no columns"),
        ("ratings", {"inputs": ["q0", "weight"]}, "no inputs share a rating scale"),
        ("auto", {"inputs": ["weight"], "weights": "weight"}, "No input column remains"),
        ("ward", {"inputs": ["box0"], "n_clusters": 3}, "2 distinct rows"),
    ],
)
def test_invalid_arguments_raise(survey, name, options, message):
    with pytest.raises(ValueError, match=message):
        fit_method(name, survey, **options)


def test_import_loads_no_numerical_library():
    code = "import sys, clamix_widgets.cluster.registry; sys.exit(bool({'pandas', 'sklearn'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
