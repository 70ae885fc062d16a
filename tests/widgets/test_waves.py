import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import clamix_widgets as cw
from clamix_widgets.explain.editing import create_segmentation
from clamix_widgets.explain.waves import PoorFitWarning
from clamix_widgets.widgets.waves import compare_waves
from tests.scenes import assert_readable, get_texts


def make_wave(seed, sizes=(200, 200, 100), online_share=0.3):
    """Three groups on x. `online_share` is that of the first; the others have 0.3."""
    rng, groups = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    is_online = rng.random(len(groups)) < np.where(groups == 0, online_share, 0.3)
    noise = rng.normal(size=(2, len(groups)))
    return pd.DataFrame(
        {"x": 20 * groups + noise[0], "y": noise[1], "channel": np.where(is_online, "online", "store")}
    )


FIRST, SECOND = make_wave(0), make_wave(1, (300, 100, 100), 0.7)


@pytest.fixture(scope="module")
def segmentation():
    model = cw.KCCA(3, init=[[0, 0], [20, 0], [40, 0]]).fit(FIRST[["x", "y"]])
    return create_segmentation(cw.ClusterProfile(FIRST, model)).rename(0, "low")


def test_shares_have_wilson_intervals_and_a_test(segmentation):
    shares = compare_waves(segmentation, {"2025": FIRST, "2026": SECOND}).shares
    assert shares.loc["low", "share"].to_dict() == {"2025": 0.4, "2026": 0.6}
    expected = binomtest(300, 500).proportion_ci(method="wilson")
    np.testing.assert_allclose(shares.loc[("low", "2026"), ["lower", "upper", "change"]], [*expected, 0.2])
    assert (shares.xs("2026", level="wave")["p_value"] < 0.05).to_dict() == {
        "low": True,
        "1": True,
        "2": False,
    }


def test_only_the_planted_change_is_significant(segmentation):
    view = compare_waves(segmentation, {"2025": FIRST, "2026": SECOND})
    changes = view.changes("low")
    assert changes.index[changes["p_value"] < 0.05].tolist() == ["channel"]
    expected = ["online", *(wave["channel"][wave["x"] < 10].eq("online").mean() for wave in (FIRST, SECOND))]
    assert changes.loc["channel", ["value", "before", "after"]].tolist() == pytest.approx(expected)
    assert (view.changes(1)["p_value"] > 0.05).all()
    assert not view.fit["is_poor"].any()


@pytest.mark.parametrize("convert", [pd.DataFrame, duckdb.from_df])
def test_a_column_gives_the_same_waves(segmentation, convert):
    table = pd.concat([SECOND.assign(year=2026), FIRST.assign(year=2025)])
    view = compare_waves(segmentation, convert(table), by="year")
    expected = compare_waves(segmentation, {2025: FIRST, 2026: SECOND})
    pd.testing.assert_frame_equal(view.shares, expected.shares)
    pd.testing.assert_frame_equal(view.changes("low"), expected.changes("low"))


def test_weights_change_shares_and_widen_intervals(segmentation):
    waves = {
        name: wave.assign(weight=np.where(wave["x"] < 10, 4, 1))
        for name, wave in [("a", FIRST), ("b", SECOND)]
    }
    row = compare_waves(segmentation, waves, weights="weight").shares.loc["low", "a"]
    unweighted = binomtest(364, 500).proportion_ci(method="wilson")
    assert row["share"] == pytest.approx(800 / 1100)
    assert row["upper"] - row["lower"] > unweighted.high - unweighted.low


def test_a_new_group_is_reported_as_a_poor_fit(segmentation):
    with pytest.warns(PoorFitWarning, match=r"No cluster fits 2\d% of the rows of new"):
        view = compare_waves(
            segmentation, {"old": FIRST, "same": SECOND, "new": make_wave(2, (150, 150, 100, 100))}
        )
    assert view.fit["is_poor"].tolist() == [False, False, True]
    assert any(text.startswith("No cluster fits") for text in get_texts(view.scene()))


def test_other_units_in_one_of_many_columns_are_a_poor_fit():
    cars = cw.datasets.load_cars()
    segmentation = create_segmentation(cw.ClusterProfile(cars, cw.Leaders(5).fit(cars)))
    in_kilograms = cars[1::2].assign(**{"curb-weight": cars["curb-weight"] * 0.4536})
    with pytest.warns(PoorFitWarning):
        view = compare_waves(segmentation, {"a": cars[::2], "b": cars[1::2], "c": in_kilograms})
    assert view.fit["is_poor"].tolist() == [False, False, True]


@pytest.mark.parametrize("width", [320, 900])
def test_the_view_follows_the_selection(segmentation, width):
    with pytest.warns(PoorFitWarning):
        view = compare_waves(segmentation, {"2024": FIRST[:400], "2025": FIRST, "2026": SECOND})
    assert {"What changed: low", "online", "50% → 60%"} <= set(get_texts(view.scene(width)))
    view.selection.update({"cluster": 1, "variable": "y"})
    view.selection.rename(1, "middle")
    view.wave = "2025"
    assert {"What changed: middle", "50% → 40%"} <= set(texts := get_texts(view.scene(width)))
    assert "online" not in texts
    assert_readable(view.scene(width))
    view.selection.cluster = "2"
    assert view.changes(2).empty
    assert "cannot be compared" in " ".join(get_texts(view.scene(width)))
    assert not view.error


def test_invalid_waves_name_the_cause(segmentation):
    for waves, options, message in [
        ({"a": FIRST}, {}, "number of waves must be from 2"),
        (FIRST, {}, "Pass the waves as"),
        (FIRST, {"by": "year"}, "'year'"),
        (FIRST, {"by": "x"}, "got 500"),
        ({"a": FIRST, "b": SECOND.drop(columns="y")}, {}, "Wave 'b'.*'y'"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            compare_waves(segmentation, waves, **options)
