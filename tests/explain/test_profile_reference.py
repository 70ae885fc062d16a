"""The profile compared with Batagelj's note, the Clamix program and Leisch's talk."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from clamix_widgets import ClusterProfile, Distributions


@pytest.fixture(scope="module")
def references(shared):
    names = ("cars_note", "clamix", "kcca")
    return {name: json.loads((shared / "reference" / f"{name}.json").read_text()) for name in names}


@pytest.fixture(scope="module")
def surveys(shared):
    return {name: pd.read_csv(shared / "reference" / f"{name}.csv") for name in ("volunteers", "auto")}


def build_profile_from_counts(total_counts, cluster):
    """Build the profile of one ordered variable with the given counts. `cluster` is labeled "C"."""
    codes = np.arange(len(total_counts))
    rows = np.r_[np.repeat(codes, cluster), np.repeat(codes, np.subtract(total_counts, cluster))]
    table = pd.DataFrame({"v": pd.Categorical(rows, codes, ordered=True)})
    return ClusterProfile(table, np.where(np.arange(len(rows)) < sum(cluster), "C", "others"))


def test_small_example_matches_batagelj():
    profile = build_profile_from_counts([71, 123, 83, 365, 44, 62], [2, 0, 1, 4, 0, 15])
    assert round(profile.specificity().loc["C", "v"], 7) == 0.5989305
    values = profile.distribution("C", "v")
    assert values["count"].tolist() == [2, 0, 1, 4, 0, 15, 0]
    assert_allclose(values.loc[5], [15, 15 / 22, 62 / 748, 15 / 22 * 748 / 62, 15 / 22 * 748 / 62])
    assert values.loc[3, "contrast"] == pytest.approx(-365 / 748 * 22 / 4)
    assert values.loc[1, ["ratio", "contrast"]].tolist() == [np.inf, -np.inf]
    assert values.loc["missing", ["ratio", "contrast"]].isna().all()


@pytest.mark.parametrize("number", range(6))
def test_car_examples_match_batagelj(references, number):
    example = references["cars_note"]["examples"][number]
    # The note's last value is "missing", which no car has.
    profile = build_profile_from_counts(example["fU"][:-1], example["fC"][:-1])
    assert profile.specificity().loc["C", "v"] == pytest.approx(example["specificity_printed"], abs=5e-8)
    values = profile.distribution("C", "v")
    assert_allclose(values["share"], example["pC_printed"], atol=5e-8)
    assert_allclose(values["reference"], example["pU_printed"], atol=5e-8)
    assert_allclose(values["ratio"], np.array(example["ratio_printed"], float), rtol=1e-6)


@pytest.mark.parametrize("name", ["pyramids_equal", "pyramids_weighted", "timss_smoothed", "timss_raw"])
def test_clamix_specificities_and_contrasts(shared, references, name):
    case, tables = references["clamix"][name], {}
    for variable in case["variables"]:
        file = f"pyramids_{variable.lower()}.csv" if case["data"] == "pyramids" else f"timss/{variable}.csv"
        counts = pd.read_csv(shared / "reference" / file, index_col=0).iloc[case["rows"]]
        if name == "timss_smoothed":
            totals = counts.sum(axis=1)
            counts = (counts + 1 / counts.shape[1]).mul(totals / (totals + 1), axis=0)
        tables[variable] = counts
    units = Distributions(tables, weights="equal" if name == "pyramids_equal" else "counts")
    runs = [run for run in case["runs"].values() if "specificity" in run]
    assert len(runs) >= 5
    for run in runs:
        profile = ClusterProfile(units, run["leader"]["labels"])
        assert_allclose(profile.specificity(), run["specificity"], atol=1e-12)
        for cluster, contrasts in enumerate(run["contrasts"]):
            for variable, expected in contrasts.items():
                actual = profile.distribution(cluster, variable)["contrast"][:-1]
                assert_allclose(actual, np.array(expected, float), rtol=1e-9)


def test_totals_and_sizes_match_leisch(references, surveys):
    talk, items = references["kcca"]["talk"], references["kcca"]["variables"]["volunteers"]
    profile = ClusterProfile(surveys["volunteers"][items], talk["labels_nearest_printed_center"])
    bars = profile.bars()
    assert profile.sizes.tolist() == talk["sizes_printed"]
    assert bars.labels == tuple(items)
    assert (100 * bars.reference[0]).round(2).tolist() == talk["total_percent"]
    assert_allclose(100 * bars.values, talk["center_percent"], atol=3.1)


@pytest.mark.parametrize("case", ["volunteers_kmeans_talk", "volunteers_kmeans", "auto_kmeans"])
def test_order_and_shading_match_leisch(references, surveys, case):
    fit = references["kcca"]["cases"][case]
    order = references["kcca"]["variable_order"][fit["data"]]
    bars = ClusterProfile(
        surveys[fit["data"]][references["kcca"]["variables"][fit["data"]]], fit["labels"]
    ).bars()
    assert_allclose(bars.values, fit["centers"], atol=1e-12)
    assert bars.shaded().tolist() == fit["shade"]
    assert_allclose(bars.linkage[:, 2], order["complete"]["height"])
    assert bars.order_bars().tolist() == order["talk_order"]


@pytest.mark.parametrize("number", range(3))
def test_background_bars_are_shaded_by_holm_corrected_tests(references, surveys, number):
    case = references["kcca"]["prop_barchart"][number]
    survey = surveys[case["data"]]
    profile = ClusterProfile(
        survey[references["kcca"]["variables"][case["data"]]], survey[case["group"]], inputs=[]
    )
    bars, groups = profile.bars(), [profile.get_cluster_index(level) for level in case["levels"]]
    assert_allclose(100 * bars.values[groups], case["group_percent"])
    assert_allclose(100 * bars.reference[0], case["total_percent"])
    assert_allclose(bars.p_values, case["p_holm"], rtol=1e-6)
    assert bars.shaded()[groups].tolist() == [case["shade"]] * len(groups)
