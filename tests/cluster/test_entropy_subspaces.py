from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import clamix_widgets as cw


def make_table(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(3, size=(120, 1)) * (rng.random((120, 5)) < rng.uniform(0.4, 0.9, 5))
    table = pd.DataFrame(cells, columns=list("abcde")).mask(rng.random((120, 5)) < 0.1 * (seed % 2))
    return table, rng.uniform(0.5, 3, 120) if seed % 3 == 0 else np.ones(120)


def compute_entropy(table, weights, columns, complete_in=None):
    complete = table.assign(weight=weights).dropna(subset=list(complete_in or columns))
    return entropy(complete.groupby(list(columns))["weight"].sum(), base=2)


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_gives_the_subspaces_of_brute_force_by_falling_interest(seed):
    table, weights = make_table(seed)
    max_entropy = 2.5 + 0.4 * seed
    search = cw.EntropySubspaces(max_entropy=max_entropy).fit(table, sample_weight=weights)
    expected = {}
    for k in range(1, 6):
        for subspace in combinations(table, k):
            joint = compute_entropy(table, weights, subspace)
            if joint <= max_entropy and (
                k == 1 or all(part in expected for part in combinations(subspace, k - 1))
            ):
                margins = sum(compute_entropy(table, weights, [name], subspace) for name in subspace)
                expected[subspace] = (joint, margins - joint)
    assert set(search.subspaces_) == set(expected)
    scores = search.scores_[["entropy", "interest"]].to_numpy()
    np.testing.assert_allclose(scores, [expected[subspace] for subspace in search.subspaces_], atol=1e-9)
    assert (np.diff(scores[:, 1]) < 1e-9).all()


@pytest.mark.parametrize("seed", range(4))
def test_conditional_entropy_obeys_the_chain_rule(seed):
    table, weights = make_table(seed)
    search = cw.EntropySubspaces().fit(table, sample_weight=weights)
    joint = compute_entropy(table, weights, "abc")
    assert search.entropy(["a", "b", "c"]) == pytest.approx(joint)
    assert search.entropy("c", given=["a", "b"]) == pytest.approx(
        joint - compute_entropy(table, weights, "ab", "abc")
    )
    assert search.entropy("a", given="a") == 0
    margins = sum(compute_entropy(table, weights, name, "abc") for name in "abc")
    assert search.interest(["a", "b", "c"]) == pytest.approx(margins - joint)


def test_a_threshold_finds_a_dependence_that_no_pair_shows():
    a, b, noise = np.random.default_rng(0).random((3, 2000)) < 0.5
    table = pd.DataFrame({"a": a, "b": b, "noise": noise, "xor": a ^ b})
    assert cw.EntropySubspaces(max_entropy=2.1).fit(table).subspaces_[0] == ("a", "b", "xor")


@pytest.mark.parametrize(("dimensions", "share"), [([3, 4, 5], 0.05), ([6, 8], 0.1)])
def test_the_default_follows_a_subspace_whose_grid_has_more_cells_than_rows(dimensions, share):
    table, _, planted = cw.datasets.make_subspaces(3000, 20, dimensions, share)
    assert set(cw.EntropySubspaces().fit(table).subspaces_) == set(planted)


def test_very_many_linked_columns_raise_the_weakest_link():
    rng = np.random.default_rng(0)
    search = cw.EntropySubspaces().fit(rng.normal(size=(1000, 1)) + 0.5 * rng.normal(size=(1000, 20)))
    assert search.subspaces_
    assert search.min_link_ > 0.5


def test_exceeding_max_subspaces_raises():
    table, _, _ = cw.datasets.make_subspaces(2000)
    with pytest.raises(ValueError, match=r"exceeds max_subspaces=20,000 at 4 .*lower max_entropy"):
        cw.EntropySubspaces(max_entropy=14).fit(table)


@pytest.mark.parametrize(("value", "error"), [(-1, ValueError), (np.nan, ValueError), ("low", TypeError)])
def test_invalid_max_entropy_raises(value, error):
    with pytest.raises(error, match="max_entropy must be"):
        cw.EntropySubspaces(max_entropy=value).fit(np.eye(4))


def test_cell_count_beyond_int64():
    cells = np.random.default_rng(0).integers(8, size=(40, 30))
    table = pd.DataFrame(cells[np.arange(300) ** 2 % 40]).add_prefix("x")
    search = cw.EntropySubspaces(max_entropy=0).fit(table)
    assert search.entropy(list(table)) == pytest.approx(compute_entropy(table, np.ones(300), table))
