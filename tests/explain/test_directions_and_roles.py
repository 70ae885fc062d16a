"""Directions, frequency weights, outcomes and the bases of bars."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from clamix_widgets import ClusterProfile, Crosstab


def make_customers(n=600):
    rng = np.random.default_rng(0)
    group = np.arange(n) % 3
    return pd.DataFrame(
        {
            "group": group,
            "spend": np.where(rng.random(n) < 0.1, np.nan, 1e9 + rng.normal(3 * group)),
            "churned": np.where(rng.random(n) < np.array([0.8, 0.3, 0.1])[group], "Yes", "No"),
            "color": np.array(["red", "green", "blue"])[group],
            "promotion": np.where(group == 2, "yes please", None),
            "count": rng.integers(0, 4, n),
        }
    )


def test_direction_is_the_sign_of_a_shift_and_zero_for_other_differences():
    profile = ClusterProfile(make_customers(), "group", exclude="count")
    assert profile.direction().to_dict("list") == {
        "spend": [-1, 0, 1],
        "churned": [1, -1, -1],
        "color": [0, 0, 0],
        "promotion": [-1, -1, 1],
    }
    assert profile.direction(0)["spend"].tolist() == [0, 1, 1]
    assert profile.direction("rest")["churned"].tolist() == [1, -1, -1]


def test_top_variables_lists_only_the_requested_direction():
    profile = ClusterProfile(make_customers(), "group", exclude="count")
    top = profile.top_variables(direction="higher")
    assert top["variable"].to_dict() == {(0, 1): "churned", (2, 1): "promotion", (2, 2): "spend"}
    assert set(top["direction"]) == {"higher"}
    assert set(profile.top_variables()["direction"]) == {"higher", "lower", ""}
    with pytest.raises(ValueError, match="direction must be"):
        profile.top_variables(direction="up")


def test_frequency_weights_equal_repeated_rows():
    table = make_customers()
    actual = ClusterProfile(table, "group", "count", frequency_weights=True, outcomes=["spend"])
    repeated = table.loc[table.index.repeat(table["count"])].drop(columns="count")
    expected = ClusterProfile(repeated, "group", schema=actual.schema, outcomes=["spend"])
    assert (actual.weight_name, expected.weight_name) == ("count", None)
    for change in (lambda p: p, lambda p: p.merge({0: 1}), lambda p: p.relabeled("color")):
        first, second = change(actual), change(expected)
        assert_frame_equal(first.chance(), second.chance())
        np.testing.assert_allclose(first.bars().p_values, second.bars().p_values)
        for name in ("row_counts", "means", "mean_variances"):
            np.testing.assert_allclose(
                *(getattr(p._summarize_numbers("spend"), name) for p in (first, second))
            )
        np.testing.assert_equal(first._compute_medians("spend"), second._compute_medians("spend"))
    assert_frame_equal(*(Crosstab.from_profile(each, "churned").residuals for each in (actual, expected)))
    with pytest.raises(ValueError, match="needs weights"):
        ClusterProfile(table, "group", frequency_weights=True)


def test_outcomes_are_background_variables_with_exact_moments():
    table = make_customers().assign(revenue=np.arange(600))
    profile = ClusterProfile(table, "group", outcomes=["revenue", "spend", "churned"])
    assert [v.name for v in profile.variables if profile.is_background(v.name)] == [
        "spend",
        "churned",
        "revenue",
    ]
    moments, groups = profile._summarize_numbers("spend"), table.groupby("group")
    assert moments.row_counts.tolist() == groups["spend"].count().tolist()
    np.testing.assert_allclose(moments.totals, groups["spend"].sum())
    np.testing.assert_allclose(moments.mean_variances**0.5, groups["spend"].sem(), rtol=1e-6)
    rest = table["spend"][table["group"] != 0].dropna()
    assert moments.sum_reference("rest").mean_variances[0] ** 0.5 == pytest.approx(stats.sem(rest))
    np.testing.assert_allclose(
        profile._summarize_numbers("churned").means,
        (table["churned"] == "Yes").groupby(table["group"]).mean(),
    )
    with pytest.raises(ValueError, match="outcomes names 'profit'"):
        ClusterProfile(table, "group", outcomes="profit")
    with pytest.raises(ValueError, match="'group' is not a variable"):
        ClusterProfile(table, "group", outcomes="group")


def test_a_bar_states_its_base_and_is_not_colored_on_a_tiny_one():
    answers = [True, *[None] * 104, *[False] * 90, *[True] * 15]
    table = pd.DataFrame({"answer": pd.array(answers, "boolean"), "other": np.arange(210) < 105})
    bars = ClusterProfile(table, np.arange(210) // 105).bars()
    assert bars.values[0].tolist() == [1, 1]
    assert bars.shaded()[0].tolist() == [False, True]
    assert [bars.format_base(0, 0), bars.format_base(1, 0)] == ["of 1 with a value", ""]
    weighted = ClusterProfile(table, np.arange(210) // 105, np.full(210, 2.5)).bars()
    assert weighted.format_base(0, 0) == "of the 1% with a value"


def test_the_answers_of_a_question_stay_together_and_in_order():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, 200)
    table = pd.DataFrame({"a": np.array(list("wxyz"))[codes], "b": np.array(list("srqp"))[codes]})
    order = ClusterProfile(table, codes // 2).bars().order_bars().tolist()
    assert order in ([0, 1, 2, 3, 4, 5, 6, 7], [4, 5, 6, 7, 0, 1, 2, 3])
