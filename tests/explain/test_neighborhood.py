import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from clamix_widgets import Neighborhood

CASES = [
    *("volunteers_kmeans", "volunteers_kmeans_talk", "volunteers_kmedians", "volunteers_angle"),
    *(
        "volunteers_ejaccard",
        "volunteers_jaccard",
        "nclus_kmeans",
        "nclus_kmedians",
        "nclus_angle",
        "auto_kmeans",
    ),
]


@pytest.fixture(scope="module")
def load_case(shared):
    reference = json.loads((shared / "reference/kcca.json").read_text())

    def load_case(name):
        case = reference["cases"][name]
        X = pd.read_csv(shared / f"reference/{case['data']}.csv")[reference["variables"][case["data"]]]
        X = X.to_numpy(float)
        X = X[X.any(axis=1)] if case["rows"] == "nonzero" else X
        return case, X, Neighborhood(X, case["centers"], case["family"])

    return load_case


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_flexclust(load_case, name):
    case, _, neighborhood = load_case(name)
    assert_array_equal(neighborhood.labels, case["labels"])
    assert_array_equal(neighborhood.second, case["second"])
    assert_allclose(neighborhood.shadow, case["shadow"], atol=1e-9)
    assert_allclose(neighborhood.similarity, np.array(case["clsim"]) * (1 - np.eye(case["k"])), atol=1e-9)
    assert_allclose(neighborhood.summary["mean_shadow"], case["shadow_cluster_mean"])
    names = {
        "size": "size",
        "mean_distance": "av_dist",
        "max_distance": "max_dist",
        "separation": "separation",
    }
    for name, flexclust_name in names.items():
        assert_allclose(neighborhood.summary[name], case["clusinfo"][flexclust_name], atol=1e-9)


@pytest.mark.parametrize("name", ["nclus_kmeans", "nclus_kmedians"])
def test_hulls_match_the_reference(load_case, name):
    case, X, neighborhood = load_case(name)
    assert_allclose(neighborhood.median_distances, [hull["median_distance"] for hull in case["hulls"]])
    for hulls, expected in zip(neighborhood.compute_hulls(X), case["hulls"], strict=True):
        for hull, key in zip(hulls, ("inner_le", "outer_le"), strict=True):
            assert (hull.n_rows, set(hull.vertices)) == (expected[key]["n"], set(expected[key]["vertices"]))


def test_integer_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(900, 2)), rng.integers(4, size=900)
    weighted, repeated = (
        Neighborhood(X, X[:3], weights=weights),
        Neighborhood(X.repeat(weights, axis=0), X[:3]),
    )
    assert_allclose(weighted.summary, repeated.summary)
    assert_allclose(weighted.similarity, repeated.similarity)
    for actual, expected in zip(
        weighted.compute_shadow_curves(20), repeated.compute_shadow_curves(20), strict=True
    ):
        assert_allclose(actual[1], expected[1])


def test_explicit_labels_are_kept_and_unassigned_rows_have_no_shadow():
    neighborhood = Neighborhood([[0.0], [3.0], [4.0], [1.0]], [[0.0], [4.0]], labels=[0, 0, 1, -1])
    assert_allclose(neighborhood.shadow, [0, 1.5, 0, np.nan])
    assert neighborhood.second.tolist() == [1, 1, 0, 0]
    assert neighborhood.summary[["size", "misplaced"]].to_numpy().tolist() == [[2, 0.5], [1, 0]]


def test_a_tie_goes_to_the_lowest_centre_and_an_empty_cluster_is_kept():
    neighborhood = Neighborhood([[1.0]], [[0.0], [2.0], [9.0]])
    assert (neighborhood.labels[0], neighborhood.second[0], neighborhood.shadow[0]) == (0, 1, 1)
    assert neighborhood.summary["size"].tolist() == [1, 0, 0]
    assert [inner.n_rows for inner, _ in neighborhood.compute_hulls([[0, 0]])] == [1, 0, 0]


def test_shadows_are_zero_with_a_single_center():
    neighborhood = Neighborhood([[1.0], [2.0]], [[0.0]])
    assert (neighborhood.second.tolist(), neighborhood.shadow.tolist()) == ([-1, -1], [0, 0])


def test_centres_are_matched_by_column_name():
    X = pd.DataFrame({"a": [0.0, 9.0], "b": [5.0, 0.0]})
    assert Neighborhood(X, X[["b", "a"]]).distance.tolist() == [0, 0]


def test_peak_memory_is_below_a_full_distance_matrix():
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    tracemalloc.start()
    Neighborhood(X, X[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 500 * 8 / 2


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[np.nan]], {}, "missing or infinite"),
        ([["text"]], {}, "only numbers"),
        ([[1.0, 2.0]], {}, "1 columns, but X has 2"),
        ([[1.0]], {"labels": [5]}, "indices into centers"),
        ([[1.0]], {"family": "kmodes"}, "'kmedians'"),
    ],
)
def test_invalid_input_raises_an_error_with_the_cause(X, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Neighborhood(X, [[0.0]], **options)
