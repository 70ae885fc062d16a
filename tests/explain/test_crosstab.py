import json
import pickle

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.cluster import DBSCAN, KMeans

import clamix_widgets as cw
from clamix_widgets.explain.crosstab import find_most_associated_variable

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def cars():
    return cw.datasets.load_cars()


def load_reference_labels(shared, case, expected):
    fits = json.loads((shared / "reference/kcca.json").read_text())["cases"]
    if case == "auto_halves":
        return expected["row_labels"], expected["column_labels"]
    ages = pd.read_csv(shared / "reference/volunteers.csv")["AGEG"]
    other = ages if case.endswith("age") else fits["volunteers_kmedians"]["labels"]
    return fits["volunteers_kmeans"]["labels"], other


@pytest.mark.parametrize("case", ["auto_halves", "volunteers_kmeans_kmedians", "volunteers_kmeans_age"])
def test_statistics_match_r(shared, case):
    expected = json.loads((shared / "reference/crosstab.json").read_text())[case]
    crosstab = cw.Crosstab(*load_reference_labels(shared, case, expected), dropna=True)
    assert list(map(str, crosstab.table.index)) == expected["row_levels"]
    assert list(map(str, crosstab.table.columns)) == expected["column_levels"]
    np.testing.assert_allclose(crosstab.residuals, expected["pearson_residuals"], atol=1e-10)
    for name in ("table", "expected", "adjusted_residuals", "statistic", "df", "p_value", "cramers_v"):
        np.testing.assert_allclose(getattr(crosstab, name), expected[name], err_msg=name)


def test_series_are_matched_by_index(cars):
    crosstab = cw.Crosstab(cars["body-style"], cars["drive-wheels"].sample(frac=1, random_state=0))
    expected = pd.crosstab(cars["body-style"], cars["drive-wheels"])
    assert crosstab.table.to_dict() == expected.to_dict()
    rows = crosstab.rows("wagon", "4wd")
    assert rows.index.equals(cars.query("`body-style` == 'wagon' and `drive-wheels` == '4wd'").index)
    assert rows.iloc[0].to_dict() == {"body-style": "wagon", "drive-wheels": "4wd"}


def test_missing_labels_are_the_last_group_unless_dropped():
    a, b = pd.Series(["missing", None, "x", "x"]), pd.Series([1, 1, np.nan, 2])
    crosstab = cw.Crosstab(a, b)
    assert crosstab.table.to_numpy().tolist() == [[1, 0, 0], [0, 1, 1], [1, 0, 0]]
    assert crosstab._labeling_a.texts == ("missing", "x", "(missing)")
    assert crosstab.rows(None, 1).index.tolist() == [1]
    assert cw.Crosstab(a, b, dropna=True).table.to_numpy().tolist() == [[1, 0], [0, 1]]
    assert pickle.loads(pickle.dumps(crosstab)).table.equals(crosstab.table)


def test_an_ordered_categorical_keeps_its_order_and_drops_unused_levels():
    sizes = pd.Categorical(["large", "small", "large"], ["small", "medium", "large"], ordered=True)
    assert cw.Crosstab([0, 1, 0], sizes).table.columns.tolist() == ["small", "large"]


def test_estimators_are_accepted_as_labels(cars):
    X = cars[["length", "width"]]
    first, second = (KMeans(k, n_init=1, random_state=0).fit(X) for k in (2, 3))
    crosstab = cw.Crosstab(first, second, data=cars)
    np.testing.assert_array_equal(crosstab.table, pd.crosstab(first.labels_, second.labels_))
    assert crosstab._format_cell_name(0, 1) == "KMeans (a): Cluster 0, KMeans (b): Cluster 1"
    assert cw.Crosstab(first, second, names=("two", "three"))._title == "two by three"
    assert cw.Crosstab(first, first).adjusted_rand_index == 1


def test_the_scale_of_survey_weights_changes_only_the_table(cars):
    small, large = (
        cw.Crosstab("body-style", "drive-wheels", cars["width"] * by, data=cars) for by in (0.01, 1e4)
    )
    np.testing.assert_allclose(large.table, small.table * 1e6)
    for name in ("residuals", "p_value", "cramers_v", "adjusted_rand_index", "is_sparse"):
        np.testing.assert_allclose(getattr(small, name), getattr(large, name), err_msg=name)


def test_frequency_weights_equal_the_rows_they_count(cars):
    aggregated = cars.groupby(["body-style", "drive-wheels"]).size().rename("n").reset_index()
    short = cw.Crosstab("body-style", "drive-wheels", "n", data=aggregated, frequency_weights=True)
    long = cw.Crosstab("body-style", "drive-wheels", data=cars)
    for name in ("table", "residuals", "p_value", "adjusted_rand_index"):
        np.testing.assert_allclose(getattr(short, name), getattr(long, name), err_msg=name)


def test_single_group_has_zero_association():
    crosstab = cw.Crosstab([0, 0, 0, 0], list("aabc"))
    assert (crosstab.p_value, crosstab.cramers_v, crosstab.adjusted_rand_index) == (1, 0, 0)
    assert not crosstab.residuals.to_numpy().any()


def test_first_rows_are_a_prefix_of_rows():
    a, b = np.random.default_rng(0).integers(0, 300, (2, 400_000))
    crosstab = cw.Crosstab(a, b)
    rows = crosstab.rows([7, 299], 280)
    assert rows.index.tolist() == np.flatnonzero(np.isin(a, [7, 299]) & (b == 280)).tolist()
    assert crosstab._sum_cells([7, 299], 280) == len(rows) > 3
    pd.testing.assert_frame_equal(crosstab._take_first_rows([7, 299], 280, 3), rows.head(3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0, 1, 1]), "lengths are 2 and 3"),
        (([], []), "empty"),
        (("make", "price"), "pass its table as data="),
        ((KMeans(), [0, 1]), "Fit it"),
        ((pd.Series([0, 1]), pd.Series([0, 1], [1, 2])), "index of labels does not match"),
        (([0, 1], [0, 1], [1, -1]), "negative"),
        ((np.arange(5000), np.arange(5000)), "limit on clusters"),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cw.Crosstab(*arguments)


def test_from_profile_uses_merges_weights_and_intervals(cars):
    profile = cw.ClusterProfile(cars, "body-style", "width", bins={"length": [140, 170, 210]})
    crosstab = cw.Crosstab.from_profile(profile.merge({"hardtop": "sport", "convertible": "sport"}), "length")
    expected = cars[cars["body-style"].isin(["hardtop", "convertible"]) & (cars["length"] <= 170)]
    short = crosstab.table.columns[0]
    assert crosstab.table.loc["sport", short] == pytest.approx(expected["width"].sum())
    pd.testing.assert_frame_equal(crosstab.rows("sport", short), expected)
    by_column, standalone = (
        cw.Crosstab.from_profile(profile, "drive-wheels"),
        cw.Crosstab("body-style", "drive-wheels", "width", data=cars),
    )
    assert by_column.p_value == pytest.approx(standalone.p_value)


@pytest.mark.parametrize("engine", ["polars", "lazy polars", "duckdb"])
def test_rows_have_the_type_of_the_input_table(engine):
    numbers = np.arange(300_000)
    eager = pl.DataFrame({"group": numbers % 3, "parity": numbers % 2, "tenth": numbers % 10})
    table = {"polars": eager, "lazy polars": eager.lazy(), "duckdb": duckdb.from_arrow(eager.to_arrow())}[
        engine
    ]
    crosstab = cw.Crosstab.from_profile(cw.ClusterProfile(table, "group"), "parity")
    rows = crosstab.rows(2, 1)
    assert type(rows) is type(table)
    result = rows.pl() if engine == "duckdb" else rows.lazy().collect()
    assert len(result) == crosstab._sum_cells(2, 1) == 50_000
    assert result.select("group", "parity").unique().rows() == [(2, 1)]


def test_only_input_variables_are_circular():
    survey = cw.datasets.make_ratings()
    items = list(survey.filter(like="burger:"))
    profile = cw.ClusterProfile(survey.drop(columns="sandwich style"), "burger style", inputs=items)
    assert cw.Crosstab.from_profile(profile, items[0]).is_circular
    assert not cw.Crosstab.from_profile(profile, "age").is_circular
    assert find_most_associated_variable(profile) in ("age", "visits")


def test_minus_one_is_unassigned_only_in_a_clustering():
    scale = pd.Series([1, -1, -2, 0, None])
    crosstab = cw.Crosstab([0, 0, 1, 1, 1], scale, dropna=True)
    assert crosstab._labeling_b.texts[:4] == ("-2", "-1", "0", "1")
    assert crosstab.table.to_numpy().tolist() == [[0, 1, 0, 1], [1, 0, 1, 0]]
    result = DBSCAN(min_samples=2).fit([[0], [0], [5], [5], [9]])
    assert cw.Crosstab(result, scale)._labeling_a.texts == ("Cluster 0", "Cluster 1", "unassigned")
    assert cw.Crosstab(result, [1] * 5, dropna=True).table.index.tolist() == [0, 1]
