import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import clamix_widgets as cw
from clamix_widgets.charts.outcomes import build_outcomes_chart
from clamix_widgets.explain.outcomes import compute_outcomes

LEVELS = ["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Very satisfied"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    segment = rng.integers(3, size=600)
    return pd.DataFrame(
        {
            "segment": segment,
            "age": rng.normal(30 + 10 * segment, 5),
            "revenue": np.where(rng.random(600) < 0.1, np.nan, rng.lognormal(6 + segment)),
            "churned": rng.random(600) < 0.1 + 0.3 * (segment == 0),
            "mood": np.array(LEVELS)[rng.integers(3, size=600) + segment],
            "plan": rng.choice(["free", "plus", "team"], 600),
            "renewal": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(300, size=600), "D"),
            "count": rng.integers(1, 4, 600),
        }
    )


def test_statistics_equal_those_of_pandas_and_scipy(table):
    summary = cw.ClusterProfile(table, "segment", outcomes=["revenue", "churned"]).summarize_outcomes()
    groups, revenue = table.groupby("segment")["revenue"], summary.loc["revenue"]
    for column, function in {"base": "count", "mean": "mean", "median": "median", "total": "sum"}.items():
        np.testing.assert_allclose(revenue[column], groups.agg(function))
    np.testing.assert_allclose(revenue["share_of_total"], groups.sum() / table["revenue"].sum())
    np.testing.assert_allclose(revenue["index"], 100 * groups.mean() / table["revenue"].mean())
    expected = stats.ttest_1samp(groups.get_group(1).dropna(), 0).confidence_interval()
    assert revenue.loc[1, ["ci_low", "ci_high"]].tolist() == pytest.approx(list(expected))
    churned = table.loc[table["segment"] == 0, "churned"]
    interval = stats.binomtest(churned.sum(), len(churned)).proportion_ci(method="wilson")
    row = summary.loc["churned", 0]
    assert row[["mean", "ci_low", "ci_high"]].tolist() == pytest.approx([churned.mean(), *interval])
    assert row["p_value"] < 0.001


def test_frequency_weights_equal_repeated_rows(table):
    outcomes, repeated = ["revenue", "churned", "mood", "plan"], table.loc[table.index.repeat(table["count"])]
    weighted = cw.ClusterProfile(table, "segment", "count", outcomes=outcomes, frequency_weights=True)
    expected = cw.ClusterProfile(repeated, "segment", outcomes=outcomes).summarize_outcomes()
    pd.testing.assert_frame_equal(weighted.summarize_outcomes(), expected)


def test_scales_categories_and_dates_are_in_their_own_units(table):
    summary = cw.ClusterProfile(table, "segment").summarize_outcomes(["mood", "plan", "renewal"])
    rows = table[table["segment"] == 2]
    assert summary.loc[("mood", 2), "mean"] == pytest.approx(rows["mood"].map(LEVELS.index).mean() + 1)
    assert summary.loc[("plan: team", 2), "mean"] == pytest.approx((rows["plan"] == "team").mean())
    assert abs(summary.loc[("renewal", 2), "mean"] - rows["renewal"].mean()) < pd.Timedelta(seconds=1)
    assert summary.loc[["mood", "renewal"], "total"].isna().all()


def test_an_engine_gives_the_same_summary_and_marks_medians_from_a_sample(table):
    large = pd.concat([table[["segment", "age", "revenue", "churned"]]] * 400, ignore_index=True)
    lazy, expected = (
        cw.ClusterProfile(each, "segment", outcomes=["revenue", "churned"]).summarize_outcomes()
        for each in (duckdb.from_df(large), large)
    )
    assert lazy.pop("is_median_approximate").all()
    assert not expected.pop("is_median_approximate").any()
    np.testing.assert_allclose(lazy.pop("median"), expected.pop("median"), rtol=0.1)
    pd.testing.assert_frame_equal(lazy, expected)


def test_inputs_are_not_tested(table):
    summary = cw.ClusterProfile(table, "segment", inputs=["age"]).summarize_outcomes(["age", "revenue"])
    assert summary["p_value"].isna().groupby("column").mean().to_dict() == {"age": 1, "revenue": 0}


def test_summary_without_outcomes_is_an_error(table):
    with pytest.raises(ValueError, match="no outcome"):
        cw.ClusterProfile(table, "segment").summarize_outcomes()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_false_discovery_rate_is_held_under_the_null(is_weighted):
    rng, n_rows, n_runs = np.random.default_rng(0), 500, 200
    table = pd.DataFrame(
        {
            "normal": rng.normal(size=n_rows),
            "skewed": rng.lognormal(size=n_rows),
            "common": rng.random(n_rows) < 0.4,
            "rare": rng.random(n_rows) < 0.08,
        }
    )
    weights = rng.lognormal(0, 0.7, n_rows) if is_weighted else None
    profile = cw.ClusterProfile(table, np.arange(n_rows) % 2, weights, outcomes=list(table))
    # Every discovery is false, so the rate is the share of runs that have one.
    n_false = sum(
        any(outcome.signs.any() for outcome in compute_outcomes(profile.relabeled(labels)))
        for labels in rng.choice(4, (n_runs, n_rows), p=[0.5, 0.3, 0.14, 0.06])
    )
    assert n_false / n_runs <= 0.05


@pytest.mark.parametrize("width", [320, 880])
def test_chart_prints_means_and_marks_differences(table, width):
    outcomes = ["revenue", "churned", "mood", "plan", "renewal"]
    scene = build_outcomes_chart(cw.ClusterProfile(table, "segment", outcomes=outcomes), width)
    texts = {text.text for text in scene.texts}
    assert {f"{table.groupby('segment')['revenue'].mean()[2]:,.0f}", "▲", "▼", "plan: team"} <= texts
    assert max(target.x1 for target in scene.targets) <= width
