"""Profiles of tables with unusual dtypes, values and sizes."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from clamix_widgets import ClusterProfile
from clamix_widgets.tables import limits

EASTERN = timezone(timedelta(hours=-5))


def make_profile(values, name="v", **options):
    """Profile `values` and a second column that is never excluded, in two clusters."""
    rows = np.arange(len(values))
    return ClusterProfile(pd.DataFrame({name: values, "other": rows % 3}), rows % 2, **options)


def count_levels(profile):
    index = profile.distribution(0, "v").index
    return dict(zip(index, profile.counts("v").sum(axis=0).tolist(), strict=True))


def test_spike_gets_its_own_level():
    counts = count_levels(make_profile([0] * 82 + list(range(1, 19))))
    assert counts.pop("0") == 82
    assert counts.pop("missing") == 0
    assert len(counts) == 5
    assert set(counts.values()) == {3, 4}


@pytest.mark.parametrize("seed", range(40))
def test_every_number_lies_in_the_interval_that_its_label_states(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.standard_t(2, 300) * 10.0 ** rng.integers(-8, 12) + rng.choice([0, 2020])
    numbers = np.where(rng.random(300) < rng.choice([0, 0.3, 0.8]), rng.choice(numbers), numbers)
    column = pd.Series(numbers).astype(rng.choice(["float64", "float32", "Float64"]))
    profile = make_profile(column)
    if "v" in profile.excluded:
        assert column.nunique() == 1
        return
    decimal_values = np.array([float(str(number)) for number in column.to_numpy()])
    for label, count in list(count_levels(profile).items())[:-1]:
        if "," in str(label):
            low, high = map(float, label[1:-1].split(","))
            above = decimal_values >= low if label[0] == "[" else decimal_values > low
            inside = above & (decimal_values <= high if label[-1] == "]" else decimal_values < high)
        else:
            inside = decimal_values == float(label)
        assert 0 < count == inside.sum()
    assert profile.counts("v").sum() == 300


def test_edges_are_short_and_intervals_about_equally_filled():
    profile = make_profile(np.random.default_rng(0).normal(170, 10, 6000))
    assert all(len(f"{edge:g}") <= 5 for edge in profile.variable("v").edges)
    np.testing.assert_allclose(profile.counts("v").sum(axis=0)[:-1], 1000, rtol=0.2)


def test_explicit_edges_are_kept_and_get_outer_intervals():
    values = [-np.inf, -5, 0, 10, 11, 99, np.inf, np.nan]
    assert count_levels(make_profile(values, bins={"v": [0, 10, 20, 30]})) == {
        "< 0": 2, "[0, 10]": 2, "(10, 20]": 1, "(20, 30]": 0, "> 30": 2, "missing": 1,
    }  # fmt: skip


def test_infinities_fall_in_the_outer_intervals():
    counts = make_profile([-np.inf, *np.arange(58) / 2, np.inf]).counts("v").sum(axis=0)
    assert counts[-1] == 0
    assert counts.sum() == 60


@pytest.mark.parametrize(
    "values",
    [
        [*np.arange(38) ** 1.5, np.nan, np.nan],
        pd.array([*np.arange(38) ** 2, None, None], "Int64"),
        pd.array([*np.arange(38) ** 1.5, None, None], "float64[pyarrow]"),
        np.array(["a", "b"] * 19 + [None, np.nan], object),
        pd.array(["a", "b"] * 19 + [None, None], "string"),
        pd.Categorical(["a", "b"] * 19 + [None, None]),
        [True, False] * 19 + [None, None],
        [*pd.date_range("2020", periods=38, tz="Asia/Tokyo"), pd.NaT, pd.NaT],
        [*pd.period_range("2020", periods=38, freq="M"), pd.NaT, pd.NaT],
        [*pd.timedelta_range("1h", periods=38), pd.NaT, pd.NaT],
        [date(1500 + year, 1, 1) for year in range(38)] + [None, None],
        [datetime(2020, 1, 1 + day // 2, tzinfo=(UTC, EASTERN)[day % 2]) for day in range(38)] + [None, None],
        [Decimal(number) / 4 for number in range(38)] + [None, None],
        pd.arrays.SparseArray([0.0, 1.5] * 19 + [np.nan, np.nan]),
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_missing_is_last_level_and_no_row_is_dropped(values):
    profile = make_profile(values)
    assert list(count_levels(profile).items())[-1] == ("missing", 2)
    assert profile.counts("v").sum() == 40
    assert np.isfinite(profile.bars().values).all()


def test_missing_differs_from_category_named_missing():
    assert count_levels(make_profile(["missing", "NA", None] * 4)) == {"missing": 4, "NA": 4, "(missing)": 4}


def test_booleans_are_labeled_no_and_yes():
    variable = make_profile([True, False, None] * 2).variable("v")
    assert (variable.labels, variable.values) == (("no", "yes"), (False, True))


def test_all_clusters_share_one_set_of_values():
    profile = ClusterProfile({"v": [0, 1, 0, 1, 0, 1, 2, 3]}, [0] * 4 + [1] * 4)
    assert profile.distribution(0, "v")["count"].to_dict() == {0: 2, 1: 2, 2: 0, 3: 0, "missing": 0}


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("invoice", [f"C{n}" if n % 9 == 2 else n for n in range(1001, 1041)], "identifier"),
        ("invoice", [f"C{n}" if n % 9 == 2 else n for n in range(1001, 1021)] * 2, "identifier"),
        ("row", range(1, 41), "identifier"),
        ("customerID", np.arange(40) ** 2, "identifier"),
        ("account", 2.0**62 + 1024 * (np.arange(40) // 2), "last digits"),
        ("account", 2**62 + np.arange(40), "identifier"),
        ("remark", [f"remark {n}" for n in range(40)], "free text"),
        ("same", [7] * 40, "constant"),
        ("blank", [None] * 40, "empty"),
        ("basket", [[1, 2]] * 40, "lists"),
    ],
)
def test_unusable_column_is_excluded_with_reason(name, values, reason):
    profile = make_profile(values, name)
    assert reason in profile.excluded[name]
    assert name in repr(profile)
    if reason not in ("lists", "last digits"):
        assert make_profile(values, name, include=[name]).counts(name).sum() == 40


@pytest.mark.parametrize("name", ["price", "paid", "width"])
def test_distinct_measurements_are_a_variable(name):
    assert make_profile(np.arange(40) ** 2, name).variable(name).kind == "interval"


def test_minus_one_and_missing_labels_are_unassigned_and_come_last():
    profile = ClusterProfile({"v": list("aabbab")}, [-1, 10, np.nan, 2, 2, -1])
    assert profile.sizes.tolist() == [2, 1, 2, 1]
    assert profile.unassigned.tolist() == [False, False, True, True]
    titles = ["Cluster 2", "Cluster 10", "Unassigned (-1)", "Unassigned (no label)"]
    assert [profile.format_title(cluster) for cluster in profile.clusters] == titles
    assert profile.select(None).index.tolist() == [2]
    assert profile.distribution(10, "v")["reference"].tolist() == [0.5, 0.5, 0]


def test_an_ordered_categorical_keeps_its_order_and_its_unused_level():
    levels = ["low", "medium", "high"]
    counts = count_levels(make_profile(pd.Categorical(["high", "low"] * 3, levels, ordered=True)))
    assert list(counts.items()) == [("low", 3), ("medium", 0), ("high", 3), ("missing", 0)]


def test_column_and_cluster_names_are_preserved():
    names = ["n" * 60, "<b>x</b>", "$a$", "大小", 7, ("a", "b")]
    table = pd.DataFrame(dict.fromkeys(names, names[:4] * 3))
    profile = ClusterProfile(table, names[:4] * 3)
    assert list(profile.specificity().columns) == names
    assert {profile.name(cluster) for cluster in profile.clusters} == set(names[:4])
    for name in names:
        assert profile.distribution("$a$", name).loc["$a$", "share"] == 1


def test_single_cluster_and_singleton_cluster():
    table = pd.DataFrame({"v": list("aabbc")})
    one_cluster = ClusterProfile(table, [0] * 5)
    for against in ("all", "rest", 0):
        assert one_cluster.specificity(against).to_numpy().tolist() == [[0]]
        assert one_cluster.specificity(against, adjusted=True).to_numpy().tolist() == [[0]]
        assert not one_cluster.bars(against).shaded().any()
    with_singleton = ClusterProfile(table, [0, 0, 0, 0, 1])
    assert with_singleton.specificity().loc[1, "v"] == pytest.approx(0.8)
    assert with_singleton.specificity(adjusted=True).loc[1, "v"] == pytest.approx(1)


def test_zero_weight_cluster_has_zero_specificity():
    profile = ClusterProfile({"v": list("abab")}, [0, 1, 2, 2], [1, 1, 0, 0])
    assert profile.specificity(adjusted=True).loc[2, "v"] == 0
    assert profile.distribution(2, "v")["ratio"].isna().all()


VALID_TABLE = pd.DataFrame({"v": list("aabb"), "x": [1.0, 2, 3, 3]})
LABELS = [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((VALID_TABLE[:0], []), "no rows.*Check the filter"),
        ((VALID_TABLE[[]], LABELS), "no columns"),
        ((VALID_TABLE[["v", "v"]], LABELS), "repeated column names: 'v'. Rename"),
        ((VALID_TABLE, LABELS, [1, -1, 1, 1]), "negative in 1 of the rows: 1. Correct"),
        ((VALID_TABLE, LABELS, [1, None, 1, np.inf]), "missing or infinite in 2"),
        ((VALID_TABLE, LABELS, [0] * 4), "all zero"),
        ((VALID_TABLE, LABELS, "v"), "weights must be numbers"),
        ((VALID_TABLE, [0, 1]), "length of labels is 2, but the table has 4 rows. Pass one"),
        ((VALID_TABLE, "group"), "'group' is not a column of the table. Its columns: 'v', 'x'"),
        ((VALID_TABLE, np.eye(4)), "argmax"),
        ((VALID_TABLE, None), "labels is None"),
        ((VALID_TABLE, [[0], [0], [1], [1]]), "one number or text"),
        ((VALID_TABLE[["v"]], "v"), "No column can be a variable"),
        ((VALID_TABLE, LABELS, None, 1), "bins must be a whole number from 2"),
        ((VALID_TABLE, LABELS, None, {"x": [3, 1]}), "edges of 'x' must be.*increasing"),
        ((VALID_TABLE, LABELS, None, {"v": 3}), "holds no numbers"),
        ((VALID_TABLE, LABELS, None, 6, ["y"]), "inputs names 'y'"),
        (("cars.csv", LABELS), "Expected a table"),
    ],
)
def test_bad_input_names_the_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ClusterProfile(*arguments)


def test_size_limits_are_enforced():
    rows = np.arange(2 * limits.MAX_VALUES + 2)
    assert "past the limit of 50,000" in make_profile((rows // 2).astype(str)).excluded["v"]
    assert len(ClusterProfile({"v": rows % 2}, rows % limits.MAX_CLUSTERS).clusters) == 2000
    with pytest.raises(ValueError, match="more than 2,000 distinct values"):
        ClusterProfile({"v": rows % 2}, rows % (limits.MAX_CLUSTERS + 1))
    with pytest.raises(ValueError, match="10,001 columns, past the limit"):
        ClusterProfile(np.zeros((2, limits.MAX_VARIABLES + 1)), [0, 1])
    with pytest.raises(ValueError, match="past the limit of 50,000,000 counts"):
        ClusterProfile({"v": (rows // 3).astype(str)}, rows % limits.MAX_CLUSTERS)


def test_the_table_is_never_modified_and_later_edits_do_not_change_the_profile():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "x": np.r_[np.nan, 1e9, rng.normal(size=48)],
            "small": rng.integers(0, 3, 50).astype(np.uint8),
            "kind": pd.Categorical(rng.choice(["b", "a"], 50)),
            "group": rng.integers(0, 3, 50).astype(np.uint8),
            "weight": rng.random(50),
        }
    )
    before = table.copy(deep=True)
    profile = ClusterProfile(table, "group", "weight")
    profile.merge({0: 1}).bars().order_bars()
    assert_frame_equal(table, before)
    table.loc[:, ["group", "small"]] = np.uint8(0)
    assert_series_equal(profile.labels, before["group"].astype(int), check_names=False)
    assert profile.source.get_codes(1).tolist() == before["small"].tolist()
