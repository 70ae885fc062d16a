import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from clamix_widgets.core.centroids.assignment import Assigner, PreparedRows
from clamix_widgets.core.centroids.centers import compute_jaccard_center, compute_median
from clamix_widgets.core.centroids.families import (
    FAMILIES,
    find_nearest_two,
    find_two_smallest,
    jaccard_distances,
)


@pytest.mark.parametrize(
    ("name", "metric"),
    [("kmeans", "euclidean"), ("kmedians", "cityblock"), ("angle", "cosine"), ("jaccard", "jaccard")],
)
def test_blocked_search_matches_scipy(name, metric):
    X = (np.random.default_rng(0).random((9000, 60)) < 0.4).astype(float)
    family, expected = FAMILIES[name], np.sort(cdist(X, X[:5], metric), axis=1)
    nearest = find_nearest_two(family.prepare(X), X[:5], family)
    assert_allclose(nearest.distance, expected[:, 0], atol=1e-12)
    assert_allclose(nearest.second_distance, expected[:, 1], atol=1e-12)


def test_ties_use_lowest_index_and_explicit_labels_are_kept():
    distances = np.array([[2.0, 1, 1, 1]])
    assert np.ravel(find_two_smallest(distances)).tolist() == [1, 1, 2, 1]
    assert np.ravel(find_two_smallest(distances, np.array([0]))).tolist() == [0, 2, 1, 1]
    assert np.ravel(find_two_smallest(distances[:, :1])).tolist() == [0, 2, -1, np.inf]


@pytest.mark.parametrize("seed", range(10))
def test_weighted_median_matches_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(0, 9, (6, 4)).astype(float), rng.integers(1, 4, 6)
    assert_array_equal(compute_median(X, weights / 10), np.median(X.repeat(weights, axis=0), axis=0))
    assert_array_equal(compute_median(X[seed % 2 :]), np.median(X[seed % 2 :], axis=0))


@pytest.mark.parametrize("seed", range(10))
def test_jaccard_center_is_no_worse_than_any_vertex(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((40, 7)) < rng.random(7) * (seed + 1) / 10).astype(float)
    vertices = np.array(list(itertools.product([0.0, 1.0], repeat=7)))
    assert (
        jaccard_distances(X, compute_jaccard_center(X)[None]).mean()
        <= jaccard_distances(X, vertices).mean(axis=0).min() + 1e-9
    )


DATA_TRANSFORMS = {
    "plain": lambda X: X,
    "ties": np.round,
    "far from the origin": lambda X: X + 1e12,
    "two distant groups": lambda X: X + 1e6 * (X[:, :1] > 0),
    "too large for float32": lambda X: X * 1e25,
    "too small for float32": lambda X: X * 1e-22,
    "an outlier": lambda X: np.vstack([X, np.full(3, 1e30)]),
}


@pytest.mark.parametrize("family", ["kmeans", "kmedians"])
@pytest.mark.parametrize("n_centers", [1, 2, 9, 70, 257])
@pytest.mark.parametrize("data", DATA_TRANSFORMS)
def test_pruning_and_float32_match_exact_search(data, n_centers, family):
    rng = np.random.default_rng(0)
    X, family = DATA_TRANSFORMS[data](rng.normal(size=(2500, 3))), FAMILIES[family]
    rows, centers = PreparedRows(X, family), X[-n_centers:]
    assert_allclose(
        rows.approximate_losses(slice(None), centers).T,
        family.compute_loss(family.compute_distances(X, centers)),
        rtol=0.01,
    )
    assign = Assigner(rows)
    for step in [0, 0.5, 0.01, 0.01, 1e-8, 0]:
        centers = centers + step * (rng.permutation(X)[:n_centers] - centers)
        assert_array_equal(assign(centers), family.compute_distances(X, centers).argmin(axis=1))
