from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import is_valid_linkage, linkage
from sklearn.utils.estimator_checks import parametrize_with_checks

import clamix_widgets as cw
from clamix_widgets.cluster.leaders.two_stage import TwoStageWard

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Bin edges and seeds depend on the rows."
}
DISSIMILARITIES = ["d1", "d2", "d3", "d4", "d5", "d6"]
# The powers of a unit's share and of its leader's that divide (p − t)², and the leader from weighted sums.
DEFINITIONS = {
    "d1": (0, 0, lambda s: s(1) / s(0)),
    "d2": (0, 2, lambda s: s(2) / s(1)),
    "d3": (0, 1, lambda s: np.sqrt(s(2) / s(0))),
    "d4": (2, 0, lambda s: s(-1) / s(-2)),
    "d5": (1, 0, lambda s: s(0) / s(-1)),
    "d6": (1, 1, lambda s: np.sqrt(s(1) / s(-1))),
}


def make_count_tables(n_units):
    rng = np.random.default_rng(0)
    return {m: pd.DataFrame(rng.integers(1, 40, (n_units, m))) for m in (3, 5)}


def build_reference_tree(tables, weights, name, leaves):
    unit_power, leader_power, leader = DEFINITIONS[name]

    def compute_variable_error(counts, weights):
        p = counts / counts.sum(axis=1, keepdims=True)
        w = weights * counts.sum(axis=1)
        t = leader(lambda power: w @ p**power)
        return (w @ ((p - t) ** 2 / p**unit_power / t**leader_power)).sum()

    arrays = [counts.to_numpy() for counts in tables.values()]

    def compute_error(units):
        return np.mean([compute_variable_error(counts[units], weights[units]) for counts in arrays])

    nodes, merges = dict(enumerate(leaves)), []
    while len(nodes) > 1:
        errors = {node: compute_error(units) for node, units in nodes.items()}
        increase, a, b = min(
            (compute_error(nodes[a] + nodes[b]) - errors[a] - errors[b], a, b)
            for a, b in combinations(nodes, 2)
        )
        nodes[len(leaves) + len(merges)] = nodes.pop(a) + nodes.pop(b)
        merges.append((a, b, increase))
    return merges


@parametrize_with_checks(
    [cw.Ward(ordered=True), TwoStageWard(3, leaders=cw.Leaders(6, n_init=1))],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES if isinstance(estimator, TwoStageWard) else {},
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", DISSIMILARITIES)
def test_the_tree_on_units_is_that_of_brute_force(name):
    tables, weights = make_count_tables(14), np.random.default_rng(1).uniform(0.1, 5, 14)
    tree = cw.Ward(dissimilarity=name).fit(cw.Distributions(tables), sample_weight=weights)
    expected = build_reference_tree(tables, weights, name, [[unit] for unit in range(14)])
    np.testing.assert_allclose(tree.linkage_[:, :3], expected)
    assert is_valid_linkage(tree.linkage_)


@pytest.mark.parametrize("name", DISSIMILARITIES)
def test_the_tree_on_leaders_measures_the_error_of_the_units(name):
    tables, weights = make_count_tables(60), np.random.default_rng(1).uniform(0.1, 5, 60)
    leaders = cw.Leaders(7, n_init=1, random_state=0).fit(cw.Distributions(tables), sample_weight=weights)
    leaves = [np.flatnonzero(leaders.labels_ == cluster).tolist() for cluster in range(7)]
    tree = cw.Ward(dissimilarity=name).fit(leaders.leaders_)
    np.testing.assert_allclose(tree.linkage_[:, :3], build_reference_tree(tables, weights, name, leaves))


def test_unweighted_d1_is_scipys_ward():
    units = cw.Distributions({"only": make_count_tables(200)[5]}, weights="equal")
    expected = linkage(units.to_frame(shares=True), "ward")
    expected[:, 2] = expected[:, 2] ** 2 / 2
    np.testing.assert_allclose(cw.Ward().fit(units).linkage_, expected)


@pytest.mark.parametrize(
    "options", [{"dissimilarity": name} for name in DISSIMILARITIES] + [{"ordered": True}]
)
def test_heights_sum_to_total_error(options):
    cars = cw.datasets.load_cars()
    total_error = cw.Leaders(1, n_init=1, **options).fit(cars).inertia_
    leaders = cw.Leaders(10, n_init=1, random_state=0, **options).fit(cars)
    assert cw.Ward(1).fit(leaders.leaders_).inertia_ == pytest.approx(total_error)
    assert cw.Ward(10).fit(leaders).inertia_ == pytest.approx(leaders.inertia_)
    assert cw.Ward(1, **options).fit(cars).inertia_ == pytest.approx(total_error)


def test_cuts_are_nested_and_exact_despite_ties():
    tree = cw.Ward().fit(pd.DataFrame({"a": list("xyz") * 4, "b": list("uv") * 6}))
    for n_clusters in range(1, 12):
        coarse, fine = tree.cut(n_clusters), tree.cut(n_clusters + 1)
        assert set(coarse) == set(range(n_clusters))
        assert len(set(zip(coarse, fine, strict=True))) == n_clusters + 1


def test_zero_weight_row_joins_identical_rows():
    table = pd.DataFrame({"a": list("xxyyy"), "b": list("uuvvv")})
    assert cw.Ward(2).fit(table, sample_weight=[1, 0, 1, 1, 0]).labels_.tolist() == [0, 0, 1, 1, 1]


def test_unit_limit_error_suggests_leaders():
    with pytest.raises(ValueError, match=r"20,001 units.*leaders first"):
        cw.Ward().fit(np.zeros((20_001, 2)))
