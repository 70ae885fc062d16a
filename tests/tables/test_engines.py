"""Every engine must give pandas' results."""

import os
import signal
from datetime import date, timedelta
from decimal import Decimal

import dask
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from clamix_widgets import ClusterProfile, Leaders, explore
from clamix_widgets.tables.encoder import TableEncoder
from clamix_widgets.tables.schema.inference import infer_schema
from clamix_widgets.tables.schema.schema import UnseenValueWarning
from clamix_widgets.tables.sources.dispatch import open_table
from clamix_widgets.tables.sources.lazy import aggregation
from clamix_widgets.tables.sources.lazy import table as lazy_table

SPECIAL_NAMES = ['a"; DROP TABLE t; --', "b.c", "`d`", "^.*$", "*", "it's", "c0", "label", "größe 大小"]


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(lazy_table, "_SAMPLE_ROW_RANGE", (300, 300))


def to_pandas(table):
    if isinstance(table, pl.LazyFrame):
        return table.collect().to_pandas()
    return next(
        getattr(table, name) for name in ("toPandas", "compute", "df") if hasattr(type(table), name)
    )()


def make_mixed_table(n=600):
    rng = np.random.default_rng(0)

    def mask_randomly(values, dtype=None):
        return pa.array(values, dtype, mask=rng.random(n) < 0.1)

    return pa.table(
        {
            "group": mask_randomly(rng.integers(-1, 3, n)),
            "weight": rng.integers(0, 4, n) / 2,
            "normal": mask_randomly(np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n))),
            "single": mask_randomly(rng.integers(0, 30, n).astype(np.float32) / np.float32(10)),
            "tenths": mask_randomly(rng.choice(np.float32([0.1, 0.2, np.nan]), n)),
            "debt": np.where(rng.random(n) < 0.8, 0, rng.integers(1, 500, n)),
            "wild": np.r_[np.inf, -1e9, rng.random(n - 2)],
            "doors": mask_randomly(rng.integers(2, 6, n)),
            "flag": mask_randomly(rng.random(n) < 0.3),
            "color": mask_randomly(rng.choice(["red", "it's", "missing", "", "NA"], n)),
            "town": mask_randomly([f"town {number}" for number in rng.integers(0, 40, n)]),
            "day": mask_randomly(
                [date(2020, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 900, n)]
            ),
            "moment": mask_randomly(rng.integers(0, 10**14, n), pa.timestamp("us")),
            "wait": mask_randomly(rng.integers(0, 10**10, n), pa.duration("us")),
            "serial": np.arange(n),
            "note": [f"note {number}" for number in range(n)],
            "same": np.ones(n),
        }
    )


def assert_profiles_equal(actual, expected):
    assert actual.excluded == expected.excluded
    assert [(v.name, v.kind, v.labels) for v in actual.variables] == [
        (v.name, v.kind, v.labels) for v in expected.variables
    ]
    assert_series_equal(actual.sizes, expected.sizes)
    assert_series_equal(actual.row_counts, expected.row_counts)
    np.testing.assert_array_equal(actual.cluster_counts.counts, expected.cluster_counts.counts)
    assert_frame_equal(actual.specificity(adjusted=True), expected.specificity(adjusted=True))


@pytest.mark.parametrize("weights", [None, "weight"])
def test_mixed_table_matches_pandas(to_lazy, weights):
    table = make_mixed_table()
    actual, expected = (
        ClusterProfile(to_lazy(table), "group", weights),
        ClusterProfile(table.to_pandas(), "group", weights),
    )
    assert_profiles_equal(actual, expected)
    assert set(actual.excluded) == {"serial", "note", "same"}
    np.testing.assert_allclose(actual.bars().values, expected.bars().values)
    np.testing.assert_allclose(
        actual.cluster_counts.excess_sums, expected.cluster_counts.excess_sums, atol=1e-6
    )


@pytest.mark.parametrize("weights", [None, "weight"])
def test_outcome_moments_cover_all_rows(to_lazy, small_samples, weights):
    names = ["normal", "doors", "flag"]
    table = make_mixed_table().select(["group", "weight", *names])
    actual, expected = (
        ClusterProfile(each, "group", weights, outcomes=names) for each in (to_lazy(table), table.to_pandas())
    )
    for name in names:
        for statistic in ("row_counts", "totals", "mean_variances"):
            np.testing.assert_allclose(
                *(getattr(each._summarize_numbers(name), statistic) for each in (actual, expected))
            )


def make_multiselect_table(n=600):
    """Return answers in which group 1 always ticks Chess and Tea, and half of group 0 does not answer."""
    rng = np.random.default_rng(4)
    group, is_answered = np.arange(n) % 2, np.arange(n) % 4 > 0
    ticks = rng.random((n, 4)) < 0.4
    ticks[:, 0], ticks[:, 3] = group, ticks[:, 3] | ~ticks[:, 1:3].any(axis=1)
    games = [", ".join(np.array(["Chess", "Cards", "Darts", "Go"])[row]) for row in ticks]
    drinks = {
        f"Which do you drink? [{name}]": np.where(is_answered & column, name, None)
        for name, column in zip(["Tea", "Milk", "Juice", "Water"], ticks.T, strict=True)
    }
    columns = {
        "group": group,
        "games": np.where(is_answered, games, None),
        **drinks,
        "weight": rng.integers(1, 4, n),
    }
    return pd.DataFrame(columns)


def test_options_are_counted_over_all_rows(to_lazy, small_samples):
    frame, tea = make_multiselect_table(), "Which do you drink? [Tea]"
    actual, expected = (ClusterProfile(each, "group", "weight") for each in (to_lazy(pa.table(frame)), frame))
    assert len(expected.source.option_indices) == 2
    assert_frame_equal(
        actual.specificity(adjusted=True), expected.specificity(adjusted=True), check_like=True
    )
    np.testing.assert_allclose(
        *(each._summarize_numbers(tea).mean_variances for each in (actual, expected)), atol=1e-12
    )
    where = actual.variable("games: Chess"), [0]
    assert len(to_pandas(actual.source.select_rows(np.arange(2), where))) == 150


def test_a_question_is_compared_among_those_who_answered_and_ranked_by_its_best_option():
    frame = make_multiselect_table().drop(columns="weight")
    profile, answered = (ClusterProfile(each, "group") for each in (frame, frame.dropna(subset="games")))
    assert profile.specificity().loc[1, "games: Chess"] == pytest.approx(1 / 3)
    assert_frame_equal(profile.chance(), answered.chance())
    assert profile.top_variables().loc[1, "variable"].tolist() == [
        "games: Chess",
        "Which do you drink? [Tea]",
    ]
    alone = ClusterProfile({"chess": answered.rows.table["games"].str.contains("Chess")}, answered.labels)
    assert profile.chance().loc[1, "games: Chess"] / alone.chance().loc[1, "chess"] == pytest.approx(
        1.836, abs=0.001
    )


def test_values_outside_the_sample_are_counted(to_lazy, small_samples):
    n = 6000
    rng = np.random.default_rng(1)
    rare = np.arange(n) % 400 == 7
    frame = pd.DataFrame(
        {
            "group": np.where(np.arange(n) == 11, "lone", rng.choice(["a", "b"], n)),
            "x": rng.normal(size=n),
            "mostly zero": np.where(rare, np.arange(n) / 7, 0.0),
            "rare level": np.where(np.arange(n) == 5, 9, rng.integers(0, 3, n)),
            "nearly constant": np.arange(n) == 3,
            "nearly empty": pd.Series("batch_sizes", range(n)).where(np.arange(n) == 9),
            "towns": [f"town {number}" for number in rng.integers(0, 2500, n)],
            "serial": np.arange(n),
            "same": "x",
        }
    )
    bins = {"x": [-1, 0, 1]}
    actual = ClusterProfile(to_lazy(pa.table(frame)), "group", bins=bins)
    assert_profiles_equal(actual, ClusterProfile(frame, "group", bins=bins))
    assert actual.rows.is_sample
    assert 200 < len(actual.rows.table) < 400
    assert [actual.clusters[index] for index in actual.rows.cluster_codes] == actual.rows.table[
        "group"
    ].tolist()


def test_unsampled_rows_between_two_spikes_get_an_interval(to_lazy, small_samples):
    x = np.r_[np.zeros(2000), 0.5, np.ones(2000), np.linspace(2, 3, 1999)]
    profile = ClusterProfile(to_lazy(pa.table({"x": x, "group": np.arange(6000) % 2})), "group")
    assert profile.variable("x").labels[:3] == ("0", "(0, 1)", "1")
    assert profile.counts("x").sum(axis=0)[:3].tolist() == [2000, 1, 2000]


def test_high_cardinality_column_is_not_fetched(to_lazy, small_samples, monkeypatch):
    monkeypatch.setattr(aggregation, "_MAX_RESULT_ROWS", 200)
    monkeypatch.setattr(aggregation, "MAX_VALUES", 100)
    rows = np.arange(2000)
    table = pa.table(
        {
            "group": rows % 2,
            "half": [f"v{row * (row % 2)}" for row in rows],
            "town": [f"t{row % 25}" for row in rows],
        }
    )
    profile = ClusterProfile(to_lazy(table), "group")
    assert "limit" in profile.excluded["half"]
    assert profile.counts("town").sum() == 2000


def test_special_characters_in_names_and_values_are_not_interpreted(to_lazy):
    rng = np.random.default_rng(2)
    table = pa.table({name: rng.choice(SPECIAL_NAMES[:4], 200) for name in SPECIAL_NAMES})
    actual = ClusterProfile(to_lazy(table), SPECIAL_NAMES[0])
    assert_profiles_equal(actual, ClusterProfile(table.to_pandas(), SPECIAL_NAMES[0]))
    rows = to_pandas(actual.select(SPECIAL_NAMES[0]))
    assert list(rows.columns) == SPECIAL_NAMES
    assert rows[SPECIAL_NAMES[0]].tolist() == [SPECIAL_NAMES[0]] * actual.row_counts[SPECIAL_NAMES[0]]


def test_rows_and_labels_are_lazy_and_follow_merges(to_lazy):
    table = make_mixed_table().select(["group", "doors", "serial"])
    groups = table["group"].to_pandas()
    profile = ClusterProfile(to_lazy(table), "group")
    assert sorted(to_pandas(profile.select(np.nan))["serial"]) == groups.index[groups.isna()].tolist()
    merged = profile.merge({0: "x", np.nan: "x", -1: np.nan})
    assert open_table(merged.labels).is_lazy
    assert open_table(merged.select("x")).is_lazy
    assert sorted(to_pandas(merged.select("x"))["serial"]) == groups.index[groups.fillna(0) == 0].tolist()
    labels = to_pandas(merged.labels).sort_values("serial")["cluster"]
    assert (
        labels.fillna("none").tolist() == groups.fillna(0).map({0: "x", 1: "1", 2: "2", -1: "none"}).tolist()
    )


def test_the_engine_assigns_every_row_to_leaders_fitted_on_the_sample(to_lazy, small_samples):
    table = make_mixed_table(1500).drop_columns(["group", "note"])
    source = to_lazy(table)
    sample = open_table(source).load_sample()
    assert_frame_equal(sample, open_table(source).load_sample())
    leaders = Leaders(4, n_init=1, random_state=0).fit(sample)
    expected = leaders.predict(table.to_pandas())
    profile = ClusterProfile(source, leaders)
    assert profile.sizes.tolist() == np.bincount(expected).tolist()
    assert to_pandas(profile.labels).sort_values("serial")["cluster"].tolist() == expected.tolist()
    assert profile.rows.cluster_codes.tolist() == leaders.labels_.tolist()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_engine_calls_any_model_that_can_predict(to_lazy, small_samples):
    table = make_mixed_table(1500).select(["normal", "color", "day", "flag", "serial"])
    frame = table.to_pandas()
    model = make_pipeline(TableEncoder(), GaussianMixture(3, random_state=0)).fit(
        frame.drop(columns="serial")
    )
    expected = model.predict(frame.drop(columns="serial"))
    profile = ClusterProfile(to_lazy(table), model)
    assert profile.sizes.tolist() == np.bincount(expected).tolist()
    np.testing.assert_array_equal(profile.counts("color"), ClusterProfile(frame, expected).counts("color"))
    assert to_pandas(profile.labels).sort_values("serial")["cluster"].tolist() == expected.tolist()
    assert sorted(to_pandas(profile.select(1))["serial"]) == np.flatnonzero(expected == 1).tolist()


def test_batches_of_one_cluster_are_not_mistaken_for_other_units(to_lazy):
    points = np.random.default_rng(0).normal(size=(6000, 2)) + np.repeat([0, 50, 100], 2000)[:, None]
    model = KMeans(3, n_init=1, random_state=0).fit(points)
    profile = ClusterProfile(to_lazy(pa.table({"x": points[:, 0], "y": points[:, 1]})), model)
    assert profile.sizes.tolist() == [2000] * 3
    assert len(to_pandas(profile.labels)) == 6000


def test_appended_columns_leave_the_users_cells_unchanged(to_lazy):
    table = pa.table(
        {
            "x": [1.0, np.nan, None, 0.1 + 0.2],
            "id": [2**62 + 1, None, 3, 4],
            "price": [Decimal("1.10"), None, Decimal("12345678901234567.89"), Decimal(0)],
            "tags": [["a, b", "NULL", "'"], [], None, [None]],
            "Name": ["", "NULL", None, "x"],
        }
    )

    def compute(batch):
        assert list(batch.columns) == ["x"]
        is_known = batch["x"].notna()
        return pd.DataFrame(
            {"a": is_known.map({True: "known"}), "b": batch["x"] * 2, "c": is_known.map({True: 7})}
        )

    source = to_lazy(table)
    result = open_table(source).append_columns(compute, {"name": str, "double": float, "n": int}, ["x"])
    actual = to_pandas(result)
    assert_frame_equal(actual[table.column_names], to_pandas(source))
    assert actual["name_"].fillna("none").tolist() == ["known", "none", "none", "known"]
    assert actual["double"].fillna(-1).tolist() == [2.0, -1, -1, (0.1 + 0.2) * 2]
    assert actual["n"].fillna(-1).tolist() == [7, -1, -1, 7]


def test_duckdb_results_stay_on_the_users_connection():
    connection = duckdb.connect()
    connection.sql(
        "CREATE TABLE t AS SELECT i % 2 * 10 + i / 5000 AS x, NULL::INT AS y FROM range(5000) r(i)"
    )
    model = KMeans(2, n_init=1, random_state=0).fit(connection.sql("SELECT x FROM t").df())
    ClusterProfile(connection.table("t"), model).labels.create("scored")
    assert connection.sql("SELECT count(*) FROM scored GROUP BY cluster").fetchall() == [(2500,), (2500,)]


@pytest.mark.parametrize("kind", ["distinct", "few distinct", "one frequent", "small"])
def test_the_sample_is_representative_and_independent_of_row_order(to_lazy, small_samples, kind):
    rng = np.random.default_rng(0)
    n = 200 if kind == "small" else 20_000
    x = rng.integers(0, 4, n) / 4 if kind == "few distinct" else rng.random(n)
    if kind == "one frequent":
        x[x < 0.5] = 0
    table = pa.table({"x": x, "flag": x > 0.7})
    sample, shuffled = (
        open_table(to_lazy(each)).load_sample() for each in (table, table.take(rng.permutation(n)))
    )
    assert_frame_equal(sample, shuffled)
    assert len(sample) == pytest.approx(min(n, 300), abs=70)
    assert (sample["x"] < 0.5).mean() == pytest.approx(0.5, abs=0.1)
    assert sample["flag"].mean() == pytest.approx((x > 0.7).mean(), abs=0.1)


def test_explore_clusters_a_sample_and_counts_every_row(to_lazy, small_samples):
    table = make_mixed_table(1500).select(["weight", "normal", "doors", "flag", "color", "serial"])
    explorer = explore(to_lazy(table), n_clusters=3, weights="weight", exclude=["flag"])
    profile = explorer.profile
    expected = profile.model.predict(table.to_pandas())
    assert len(profile.model.labels_) < 400
    assert [variable.name for variable in profile.variables] == ["normal", "doors", "color"]
    assert (
        profile.sizes.tolist() == table["weight"].to_pandas().groupby(expected).sum()[[0, 1, 2, -1]].tolist()
    )
    explorer.selection.cluster = 2
    assert open_table(explorer.rows).is_lazy
    assert sorted(to_pandas(explorer.rows)["serial"]) == np.flatnonzero(expected == 2).tolist()
    assert to_pandas(explorer.labels).sort_values("serial")["cluster"].tolist() == expected.tolist()
    explorer.close()


def test_relabeling_and_value_filters_match_pandas(to_lazy):
    table = make_mixed_table().select(["group", "normal", "doors", "color", "serial"])
    actual, expected = (
        ClusterProfile(each, "group").relabeled("doors") for each in (to_lazy(table), table.to_pandas())
    )
    assert_profiles_equal(actual, expected)
    for name in ("normal", "color"):
        where = actual.variable(name), [1, actual.variable(name).missing_code]
        rows = expected.source.select_rows(expected._get_original_indices(3), where)
        assert len(rows) > 10
        assert sorted(
            to_pandas(actual.source.select_rows(actual._get_original_indices(3), where))["serial"]
        ) == list(rows.index)


def make_survey_waves(n=900):
    """Return a training table, and a later table with other dtypes, missing-value codes and unseen values."""
    rng = np.random.default_rng(3)

    def make_wave():
        return pd.DataFrame(
            {
                "smoker": rng.random(n) < 0.4,
                "orders": rng.choice([0, 1, 2, 4, 5], n),
                "rating": rng.integers(1, 6, n),
                "income": np.where(rng.random(n) < 0.1, -999, rng.normal(50, 10, n).round(1)),
                "height": rng.normal(170, 10, n).round(1),
                "zip": rng.choice(np.arange(10_000, 10_040), n),
                "color": rng.choice(["red", "green", "refused"], n),
                "day": pd.to_datetime(rng.integers(0, 4, n), unit="D").as_unit("us"),
            }
        )

    training, later = make_wave(), make_wave()
    later = later.assign(
        smoker=np.where(later["smoker"], rng.choice(["Yes", "yes"], n), "No"),
        rating=later["rating"].astype(str),
        height=later["height"].astype(str),
        zip=later["zip"].astype(float),
        group=rng.integers(0, 3, n),
        serial=np.arange(n),
    )
    later.loc[[5, 6, 7], "orders"] = [25, 25, 3]
    later.loc[8, ["color", "income", "day"]] = ["blue", 500.0, pd.Timestamp("1971-01-01")]
    later.loc[9, ["smoker", "height", "zip"]] = None
    schema = infer_schema(
        training,
        column_types={"zip": "nominal"},
        missing_values={"income": [-999, "n/a"], "color": ["refused"]},
    )
    return training, later, schema


def test_given_schema_is_applied_as_in_pandas(to_lazy, small_samples):
    _, later, schema = make_survey_waves()
    # Recording warnings is not thread-safe, and libraries call `warnings.catch_warnings` in Dask's threads.
    with (
        dask.config.set(scheduler="synchronous"),
        pytest.warns(UnseenValueWarning, match="'orders' in 3 of 900 rows.*'color' in 1 of 900 rows"),
    ):
        actual = ClusterProfile(to_lazy(pa.table(later)), "group", schema=schema)
    with pytest.warns(UnseenValueWarning):
        expected = ClusterProfile(later, "group", schema=schema)
    assert actual.schema.variables == schema.variables
    assert actual.schema == expected.schema
    assert_profiles_equal(actual, expected)
    for name in ("clipped_sums", "excess_sums"):
        np.testing.assert_allclose(
            *(getattr(each.cluster_counts, name) for each in (actual, expected)), atol=1e-8
        )
    for variable in schema.variables:
        where = variable, [variable.missing_code - 1, variable.missing_code]
        actual_rows, expected_rows = (
            each.source.select_rows(np.arange(3), where) for each in (actual, expected)
        )
        assert sorted(to_pandas(actual_rows)["serial"]) == expected_rows["serial"].tolist(), variable.name


@pytest.mark.filterwarnings("ignore::clamix_widgets.tables.schema.schema.UnseenValueWarning")
def test_engine_assignment_converts_columns_as_predict_does(to_lazy, small_samples):
    training, later, schema = make_survey_waves()
    leaders = Leaders(6, schema=schema, ordered=True, n_init=1, random_state=0).fit(training)
    labels = to_pandas(ClusterProfile(to_lazy(pa.table(later)), leaders).labels).sort_values("serial")
    assert labels["cluster"].tolist() == leaders.predict(later).tolist()


def test_column_that_the_schema_cannot_convert_raises(to_lazy):
    schema = infer_schema({"price": np.linspace(0, 1, 50)})
    with pytest.raises(ValueError, match="'price' cannot be converted"):
        ClusterProfile(to_lazy(pa.table({"price": ["low", "high"], "g": [0, 1]})), "g", schema=schema)


def test_dask_tables_with_an_index_empty_partitions_and_unknown_categories():
    import dask.dataframe as dd

    frame = (
        make_mixed_table()
        .select(["group", "wild", "color", "town", "serial"])
        .to_pandas()
        .set_index("serial")
    )
    frame.loc[599, "wild"] = -np.inf
    frame.loc[[0, 599], "group"] = 1
    source = dd.from_pandas(frame, npartitions=40).astype({"town": "category"})
    is_dropped = frame.index.to_series().between(100, 200, "neither")
    source = source.map_partitions(lambda partition: partition[~is_dropped[partition.index]], meta=source)
    actual, expected = ClusterProfile(source, "group"), ClusterProfile(frame[~is_dropped], "group")
    assert_profiles_equal(actual, expected)
    np.testing.assert_allclose(
        actual.cluster_counts.excess_sums, expected.cluster_counts.excess_sums, atol=1e-6
    )
    assert actual.select(2).compute().index.tolist() == expected.select(2).index.tolist()


@pytest.mark.spark
def test_spark_timestamps_use_the_session_time_zone(spark):
    table = spark.sql("SELECT id % 2 AS g, timestamp_seconds(id * 1000000) AS at FROM range(60)")
    instants = pd.to_datetime(np.arange(60) * 10**6, unit="s", utc=True).tz_convert("America/New_York")
    assert_profiles_equal(ClusterProfile(table, "g"), ClusterProfile({"at": instants}, np.arange(60) % 2))


def test_wide_table_matches_pandas(to_lazy):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (40, 36))).rename(columns="x{}".format)
    assert_profiles_equal(ClusterProfile(to_lazy(pa.table(table)), "x0"), ClusterProfile(table, "x0"))


def test_read_only_duckdb_database_is_supported(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.sql(
            "CREATE TABLE t AS SELECT (i % 2)::UTINYINT AS g, (i % 3)::HUGEINT AS big, uuid() AS id,"
            " (['S', 'L'])[1 + i % 2]::ENUM('S', 'M', 'L') AS size, i / 4 AS x FROM range(100) r(i)"
        )
    with duckdb.connect(tmp_path / "shop.duckdb", read_only=True) as connection:
        profile = ClusterProfile(connection.table("t"), "g")
        assert connection.sql("SHOW TABLES").fetchall() == [("t",)]
    assert list(profile.excluded) == ["id"]
    assert profile.distribution(1, "size")["count"].to_dict() == {"S": 0, "M": 0, "L": 50, "missing": 0}
    assert profile.counts("big").sum(axis=0).tolist() == [34, 33, 33, 0]


def test_polars_categories_are_sorted_regardless_of_insertion_order():
    cells = ["b", None, "c"] * 2000 + ["a"]
    frame = pl.DataFrame({"v": pl.Series(cells, dtype=pl.Categorical), "g": [0] * 6001})
    for table in (frame, frame.lazy()):
        counts = ClusterProfile(table, "g").distribution(0, "v")["count"]
        assert list(counts.items()) == [("a", 1), ("b", 2000), ("c", 2000), ("missing", 2000)]


def test_invalid_input_raises(to_lazy):
    source = to_lazy(
        pa.table({"g": [0, 1, 1], "x": [1.0, 2.0, 2.0], "w": [1.0, -1.0, None], "t": ["a", "b", "b"]})
    )
    with pytest.raises(TypeError, match="name of one of its columns"):
        ClusterProfile(source, [0, 1, 1])
    with pytest.raises(ValueError, match="'group' is not a column"):
        ClusterProfile(source, "group")
    with pytest.raises(ValueError, match="negative, missing or infinite in 2 of the rows"):
        ClusterProfile(source, "g", "w")
    with pytest.raises(ValueError, match="must be numbers"):
        ClusterProfile(source, "g", "t")
    with pytest.raises(ValueError, match="no rows"):
        ClusterProfile(to_lazy(pa.table({"g": [0], "x": [1.0]}).slice(0, 0)), "g")


def test_ordered_zoned_decimal_and_nested_columns():
    n = 60
    frame = pl.DataFrame(
        {
            "group": pl.Series(["z", "a"] * 30, dtype=pl.Enum(["z", "a"])),
            "level": pl.Series(["low", "high", None] * 20, dtype=pl.Enum(["low", "medium", "high"])),
            "zoned": pl.Series(np.arange(n) * 10**11).cast(pl.Datetime("us", "Asia/Tokyo")),
            "price": [Decimal(cents**2) / 100 for cents in range(n)],
            "basket": [[1, 2]] * n,
        }
    )
    actual = ClusterProfile(frame.lazy(), "group")
    assert_profiles_equal(actual, ClusterProfile(frame, "group"))
    assert actual.clusters == ("z", "a")
    assert actual.variable("level").labels == ("low", "medium", "high")


@pytest.mark.parametrize("convert", [pl.from_arrow, pa.table])
def test_in_memory_tables_accept_label_arrays_and_preserve_their_type(convert):
    table, labels = make_mixed_table(), np.arange(600) % 3
    profile = ClusterProfile(convert(table), labels)
    assert_profiles_equal(profile, ClusterProfile(table.to_pandas(), labels))
    assert type(profile.select(1)) is type(convert(table))
    assert np.array(profile.select(1)["serial"]).tolist() == list(range(1, 600, 3))


def test_the_number_of_passes_does_not_grow_with_the_columns():
    def count_passes(n_columns):
        rng = np.random.default_rng(0)
        columns = {f"x{number}": rng.normal(size=50) for number in range(n_columns)}
        columns |= {f"t{number}": rng.integers(0, 25, 50).astype(str) for number in range(n_columns)}
        batch_sizes = []
        source = pl.LazyFrame({"group": np.arange(50) % 2, **columns})
        ClusterProfile(
            source.map_batches(lambda rows: batch_sizes.append(len(rows)) or rows, streamable=False), "group"
        )
        return len(batch_sizes)

    assert count_passes(2) == count_passes(20) == 4


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(tmp_path):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    frame = make_mixed_table(3000).select(["group", "normal", "color", "town"]).to_pandas()
    marker_path = tmp_path / "killed"

    def kill_worker_once(partition, partition_info=None):
        """Kill the first worker that processes the fourth partition, during its task."""
        if partition_info["number"] == 3 and not marker_path.exists():
            marker_path.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **options) as cluster,
        Client(cluster) as client,
    ):
        workers = set(client.run(os.getpid).values())
        source = dd.from_pandas(frame, npartitions=6)
        profile = ClusterProfile(source.map_partitions(kill_worker_once, meta=source), "group")
    assert len(workers) == 2
    assert int(marker_path.read_text()) in workers
    assert_profiles_equal(profile, ClusterProfile(frame, "group"))
