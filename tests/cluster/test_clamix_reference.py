"""Leaders and Ward against the trusted results of the R program, and against trees found by brute force."""

import json

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw

DISSIMILARITIES = ["d1", "d2", "d3", "d4", "d5", "d6"]
RUNS = [
    (case, d) for case in ["pyramids_equal", "pyramids_weighted", "timss_smoothed"] for d in DISSIMILARITIES
]
RUNS += [("timss_raw", "d1"), ("timss_raw", "d3")]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference" / "clamix.json").read_text())


def load_units(shared, reference, name, dissimilarity):
    case, tables = reference[name], {}
    for variable in case["variables"]:
        file = f"pyramids_{variable.lower()}.csv" if case["data"] == "pyramids" else f"timss/{variable}.csv"
        counts = pd.read_csv(shared / "reference" / file, index_col=0).iloc[case["rows"]]
        if name == "timss_smoothed" and dissimilarity in ("d1", "d3"):
            # The other four dissimilarities apply this smoothing themselves.
            totals = counts.sum(axis=1)
            counts = (counts + 1 / counts.shape[1]).mul(totals / (totals + 1), axis=0)
        tables[variable] = counts
    return cw.Distributions(tables, weights="equal" if name == "pyramids_equal" else "counts")


def concatenate_leaders(leaders, variables):
    return np.array([np.concatenate([leader[variable] for variable in variables]) for leader in leaders])


def assert_same_tree(linkage, expected):
    np.testing.assert_array_equal(linkage[:, :2], np.sort(expected["merge"], axis=1))
    np.testing.assert_allclose(linkage[:, 2], expected["height"], rtol=1e-8)


@pytest.mark.parametrize(("name", "dissimilarity"), RUNS)
def test_leaders_and_their_tree(shared, reference, name, dissimilarity):
    case, units = reference[name], load_units(shared, reference, name, dissimilarity)
    run = case["runs"][dissimilarity]
    expected = run["leader"]
    assert run["trusted"]["leader"]
    model = cw.Leaders(case["k"], dissimilarity=dissimilarity, init=case["initial_labels"]).fit(units)

    assert model.labels_.tolist() == expected["labels"]
    assert model.n_iter_ == expected["iterations"] - 1
    np.testing.assert_allclose(
        model.leaders_, concatenate_leaders(expected["leaders"], case["variables"]), rtol=1e-9
    )
    np.testing.assert_allclose(
        model.leaders_.errors, expected["errors"], rtol=1e-8, atol=1e-12 * model.inertia_
    )
    radii = pd.Series(model.transform(units).min(axis=1)).groupby(model.labels_).max()
    np.testing.assert_allclose(radii, expected["radii"], rtol=1e-7, atol=1e-12 * model.inertia_)

    tree = cw.Ward().fit(model.leaders_)
    assert_same_tree(tree.linkage_, run["exact_leaders"])
    if run["trusted"]["hclust_leaders"]:
        assert_same_tree(tree.linkage_, run["hclust_leaders"])


@pytest.mark.parametrize(("name", "dissimilarity"), RUNS)
def test_the_leaders_of_the_first_partition(shared, reference, name, dissimilarity):
    case, units = reference[name], load_units(shared, reference, name, dissimilarity)
    # This tolerance stops after the first assignment.
    model = cw.Leaders(case["k"], dissimilarity=dissimilarity, init=case["initial_labels"], tol=0.999).fit(
        units
    )
    expected = concatenate_leaders(case["runs"][dissimilarity]["initial_leaders"], case["variables"])
    np.testing.assert_allclose(model.leaders_, expected, rtol=1e-9)


@pytest.mark.parametrize(("name", "dissimilarity"), RUNS)
def test_the_tree_on_units(shared, reference, name, dissimilarity):
    case, units = reference[name], load_units(shared, reference, name, dissimilarity)
    run = case["runs"][dissimilarity]
    tree = cw.Ward(dissimilarity=dissimilarity).fit(units.take(case["subset"]))
    assert_same_tree(tree.linkage_, run["exact_subset"])
    if run["trusted"]["hclust_subset"]:
        assert_same_tree(tree.linkage_, run["hclust_subset"])
