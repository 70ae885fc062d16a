from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.metrics import adjusted_rand_score

import clamix_widgets as cw

BINS = 4


def make_grid_table(seed):
    """Generate clustered cell midpoints, with missing values and weights for some seeds."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(30, 200), rng.integers(2, 5)
    centers = rng.integers(BINS, size=(3, n_columns))[rng.integers(3, size=n_rows)]
    cells = np.where(rng.random(centers.shape) < 0.5, centers, rng.integers(BINS, size=centers.shape))
    table = pd.DataFrame(cells + 0.5, columns=list("abcd")[:n_columns])
    table = table.mask(rng.random(table.shape) < 0.1 * (seed % 2))
    weights = rng.integers(1, 6, n_rows) if seed % 3 == 0 else np.ones(n_rows)
    return table, weights, rng.uniform(0.01, 0.12)


def iter_reference_densities(table, weights, min_density):
    """Yield each subspace that has a dense cell, with its full density array."""
    for k in range(1, table.shape[1] + 1):
        for subspace in combinations(table, k):
            complete = table[list(subspace)].notna().all(axis=1).to_numpy()
            points = table.loc[complete, list(subspace)].to_numpy()
            mass, _ = np.histogramdd(points, [range(BINS + 1)] * k, weights=weights[complete])
            if (mass / weights.sum() >= min_density).any():
                yield subspace, mass / weights.sum()


def fit_exhaustive(table, weights, min_density, **options):
    bins = dict.fromkeys(table, range(BINS + 1))
    return cw.DenseUnits(bins, min_density, **options).fit(table, sample_weight=weights)


def test_five_points_give_ten_units_of_one_dimension_and_five_of_two():
    points = pd.DataFrame({"X": [1, 11, 21, 31, 41], "Y": [19, 29, 39, 49, 59]})
    units = cw.DenseUnits(dict.fromkeys(points, range(0, 70, 10)), 1 / 5).fit(points).dense_units()
    assert units.groupby("subspace")["cells"].agg(list).to_dict() == {
        ("X",): [(0,), (1,), (2,), (3,), (4,)],
        ("Y",): [(1,), (2,), (3,), (4,), (5,)],
        ("X", "Y"): [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)],
    }
    assert units["density"].tolist() == [0.2] * 15


@pytest.mark.parametrize("seed", range(24))
def test_units_and_clusters_match_brute_force(seed):
    table, weights, min_density = make_grid_table(seed)
    search = fit_exhaustive(table, weights, min_density, maximal=False)
    densities, clusters = {}, set()
    for subspace, density in iter_reference_densities(table, weights, min_density):
        components, n_components = ndimage.label(density >= min_density)
        densities |= {(subspace, tuple(cell)): density[tuple(cell)] for cell in np.argwhere(components)}
        for component in range(1, n_components + 1):
            clusters.add((subspace, frozenset(map(tuple, np.argwhere(components == component)))))
    units = search.dense_units().set_index(["subspace", "cells"])["density"]
    assert units.to_dict() == pytest.approx(densities)
    assert {(c.subspace, frozenset(map(tuple, c.units))) for c in search.clusters_} == clusters


@pytest.mark.parametrize("seed", range(8))
def test_boxes_select_exactly_the_members(seed):
    table, weights, min_density = make_grid_table(seed)
    search = fit_exhaustive(table, weights, min_density, maximal=False)
    memberships = search.memberships()
    for index, cluster in enumerate(search.clusters_):
        in_boxes = np.array(
            [
                np.all([[value in extent for value in table[name]] for name, extent in box.items()], axis=0)
                for box in cluster.boxes
            ]
        )
        assert in_boxes.any(axis=0).tolist() == memberships[index].tolist()
        assert (in_boxes & (in_boxes.sum(axis=0) == 1)).any(axis=1).all(), "a box is redundant"
        assert cluster.share == pytest.approx(np.average(memberships[index], weights=weights))


def test_no_maximal_cluster_is_a_projection_of_another():
    searches = [fit_exhaustive(*make_grid_table(seed)) for seed in range(24)]
    pairs = [pair for search in searches for pair in product(search.clusters_, repeat=2)]
    assert any(set(low.subspace) < set(high.subspace) for low, high in pairs)
    for low, high in pairs:
        if set(low.subspace) < set(high.subspace):
            projected = high.units[:, [high.subspace.index(name) for name in low.subspace]]
            assert not set(map(tuple, projected)) & set(map(tuple, low.units))


def test_counting_by_passes_agrees_with_counting_by_intersection():
    rng = np.random.default_rng(0)
    table, weights = pd.DataFrame(rng.integers(9, size=(20_000, 3))), rng.random(20_000)
    units = cw.DenseUnits(min_density=0.0015).fit(table, sample_weight=weights).dense_units()
    expected = pd.Series(weights / weights.sum()).groupby([table[c] for c in table]).sum()
    actual = units[units["subspace"].map(len) == 3].set_index("cells")["density"]
    assert actual.to_dict() == pytest.approx(expected[expected >= 0.0015].to_dict())


def test_a_given_threshold_reports_the_planted_subspaces_and_no_projection():
    table, _, planted = cw.datasets.make_subspaces(5000, dimensions=[2, 3, 3])
    assert set(cw.DenseUnits(min_density=0.03).fit(table).subspaces_) == set(planted)


def test_clusters_overlap_and_the_first_takes_a_shared_row():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((3000, 4)), columns=list("abcd"))
    first, second = rng.random((2, 3000)) < [[0.3], [0.2]]
    table.loc[first, ["a", "b"]] = rng.uniform(0.22, 0.28, (first.sum(), 2))
    table.loc[second, ["c", "d"]] = rng.uniform(0.72, 0.78, (second.sum(), 2))
    search = cw.DenseUnits(max_dimensions=2).fit(table)
    assert search.subspaces_ == [("a", "b"), ("c", "d")]
    assert search.memberships()[first & second].all(axis=None)
    assert set(search.labels_[first & second]) == {0}
    assert search.clusters_[0].description == "0.2 < a ≤ 0.3 and 0.2 < b ≤ 0.3"


def test_correlated_columns_do_not_merge_clusters():
    flowers, species = load_iris(return_X_y=True)
    assert adjusted_rand_score(species, cw.DenseUnits().fit(flowers).labels_) > 0.45
    labels = cw.DenseUnits().fit(load_breast_cancer().data).labels_
    assert np.bincount(labels + 1).max() < 0.7 * len(labels)


def test_the_parties_and_the_diesels_are_found():
    votes, cars = cw.datasets.load_votes(), cw.datasets.load_cars()
    labels = cw.DenseUnits().fit(votes.drop(columns="party")).labels_
    purity = pd.crosstab(labels, votes["party"], normalize="index").loc[[0, 1]]
    assert set(purity.idxmax(axis=1)) == {"democrat", "republican"}
    assert purity.max(axis=1).min() > 0.8
    memberships = cw.DenseUnits().fit(cars).memberships()
    assert memberships.eq(cars["fuel-type"] == "diesel", axis=0).all().any()


def test_exceeding_max_units_raises_and_clears_the_fit():
    table, _, _ = cw.datasets.make_subspaces(2000)
    search = cw.DenseUnits().fit(table).set_params(min_density=1e-4)
    with pytest.raises(
        ValueError, match=r"exceeds max_units=200,000 at 3 .*raise min_density.*max_dimensions=2"
    ):
        search.fit(table)
    assert not hasattr(search, "labels_")
    assert not hasattr(search, "subspaces_")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"min_density": 2}, ValueError, "fraction of the rows in "),
        ({"min_density": "2%"}, TypeError, "must be a fraction"),
        ({"maximal": False}, ValueError, "Set min_density too"),
        ({"max_units": 0}, ValueError, "max_units must be at least 1"),
        ({"bins": 1}, ValueError, "bins must be"),
    ],
)
def test_invalid_parameter_raises(options, error, message):
    with pytest.raises(error, match=message):
        cw.DenseUnits(**options).fit(np.eye(4))
