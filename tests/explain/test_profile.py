import pickle
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from clamix_widgets import ClusterProfile, Distributions, Leaders
from clamix_widgets.explain.base_profile import get_color_indices
from clamix_widgets.tables.schema.inference import infer_schema

SEEDS = range(6)


def make_random_case(seed, n_rows=None):
    """Return a mixed table with missing values, imbalanced labels, and integer weights that include 0."""
    rng = np.random.default_rng(seed)
    n = n_rows or int(rng.integers(30, 300))
    labels = np.r_[0:4, rng.choice(4, n - 4, p=[0.05, 0.15, 0.3, 0.5])]
    table = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n) + labels),
            "colour": rng.choice(np.array(["red", "green", "blue", None]), n),
            "doors": rng.integers(2, 6, n),
            "flag": rng.random(n) < 0.2 + 0.2 * labels,
        }
    )
    return table, labels, np.r_[np.ones(4), rng.integers(0, 4, n - 4)]


def make_random_units(n=40):
    rng = np.random.default_rng(0)
    tables = {name: rng.poisson(rng.gamma(2, 8, (n, size))) for name, size in [("a", 5), ("b", 3)]}
    return Distributions({name: pd.DataFrame(counts) for name, counts in tables.items()}), np.arange(
        n
    ) % 7 // 3


@pytest.mark.parametrize("seed", SEEDS)
def test_specificity_is_half_the_distance_between_crosstab_rows(seed):
    table, labels, weights = make_random_case(seed)
    profile = ClusterProfile(table, labels, weights, bins={"x": [0, 1, 2, 4, 1000]})
    for name, column in table.assign(x=pd.cut(table["x"], [0, 1, 2, 4, 1000])).items():
        counts = pd.crosstab(labels, np.array(list(map(str, column))), weights, aggfunc="sum").fillna(0)
        references = {
            "all": counts * 0 + counts.sum(),
            "rest": counts.sum() - counts,
            2: counts * 0 + counts.loc[2],
        }
        for against, reference in references.items():
            differences = counts.div(counts.sum(axis=1), axis=0) - reference.div(
                reference.sum(axis=1), axis=0
            )
            assert_allclose(profile.specificity(against)[name], differences.abs().sum(axis=1) / 2, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_specificity_lies_between_zero_and_the_share_outside_the_cluster(seed):
    table, labels, weights = make_random_case(seed)
    profile = ClusterProfile(table.assign(copy=labels), labels, weights)
    ceiling, scores = 1 - profile.sizes / profile.sizes.sum(), profile.specificity()
    assert scores.ge(0).all(axis=None)
    assert scores.le(ceiling + 1e-12, axis=0).all(axis=None)
    assert_allclose(scores["copy"], ceiling)
    assert_allclose(profile.specificity(adjusted=True)["copy"], 1)
    assert_allclose(scores, profile.specificity("rest").mul(ceiling, axis=0), atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_invariant_to_row_order_names_and_weight_scale(seed):
    table, labels, weights = make_random_case(seed)
    expected = ClusterProfile(table, labels, weights)
    order = np.random.default_rng(seed).permutation(len(table))
    renamed = table.rename(columns=str.upper).replace({"COLOUR": {"red": "a red"}})
    for profile in [
        ClusterProfile(table.iloc[order], labels[order], weights[order]),
        ClusterProfile(renamed, np.array(list("abcd"))[labels], weights),
        ClusterProfile(table, labels, 2 * weights),
    ]:
        assert_allclose(profile.specificity(), expected.specificity(), atol=1e-12)
        assert_allclose(profile.chance(), expected.chance(), atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_integer_weights_equal_repeated_rows(seed):
    table, labels, weights = make_random_case(seed)
    rows, bins = np.repeat(np.arange(len(table)), weights.astype(int)), {"x": [0, 2, 4, 1000]}
    weighted = ClusterProfile(table, labels, weights, bins)
    repeated = ClusterProfile(table.iloc[rows], labels[rows], bins=bins)
    assert_frame_equal(weighted.specificity(), repeated.specificity())
    assert weighted.sizes.tolist() == repeated.row_counts.tolist()
    assert weighted.row_counts.tolist() == np.bincount(labels).tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_merging_equals_relabelling(seed):
    table, labels, weights = make_random_case(seed)
    merged = ClusterProfile(table, labels, weights).merge({0: "a", 2: "a"}).merge({1: "b", 3: "c"})
    direct = ClusterProfile(table, np.array(list("abac"))[labels], weights)
    for against in ("all", "rest", "b"):
        assert_frame_equal(merged.specificity(against, True), direct.specificity(against, True))
    assert_allclose(merged.bars().values, direct.bars().values)
    assert_series_equal(merged.labels, direct.labels)
    assert_frame_equal(merged.select("a"), direct.select("a"))
    assert merged.get_original_labels("a") == (0, 2)


def test_merged_cluster_has_the_first_index_and_the_color_of_its_largest_part():
    profile = ClusterProfile(*make_random_case(0)[:2])
    merged = profile.merge({0: "z", 3: "z"})
    assert merged.clusters == ("z", 1, 2)
    assert get_color_indices(merged).tolist() == [3, 1, 2]
    assert profile.merge({0: -1}).clusters == (1, 2, 3, -1)
    assert profile.clusters == (0, 1, 2, 3)


def test_merges_are_relative_to_the_original_labels():
    profile = ClusterProfile(*make_random_case(0)[:2])
    chained = profile.merge({0: "a", 2: "a"}).merge({"a": "b", 3: "b"})
    assert profile.merges == {}
    assert chained.merges == {0: "b", 2: "b", 3: "b"}
    assert chained.cluster_counts.row_counts.tolist() == profile.merge(chained.merges).row_counts.tolist()


def test_renamed_unassigned_cluster_stays_unassigned():
    profile = ClusterProfile({"v": list("aabbcc")}, [0, 0, 1, -1, -1, None])
    renamed = profile.merge({-1: "noise", np.nan: "noise"})
    for each in (renamed, pickle.loads(pickle.dumps(renamed))):
        assert each.unassigned.tolist() == [False, False, True]
        assert each.format_title("noise") == "noise"
    assert not renamed.merge({"noise": 1}).unassigned.any()


def test_integer_matches_a_text_label():
    profile = ClusterProfile({"v": list("aabb")}, [0, 1, 1, -2]).merge({0: "small", 1: "1", -2: "-2"})
    assert profile.get_cluster_index(1) == 1
    assert profile.name(-2) == "unassigned"


def test_schema_of_a_profile_applies_unchanged_to_a_subset():
    table, labels, _ = make_random_case(0, 300)
    profile, mask = ClusterProfile(table, labels), (labels >= 2) & table["flag"]
    subset = ClusterProfile(table[mask], labels[mask], schema=profile.schema)
    assert subset.schema == profile.schema == infer_schema(table)
    assert subset.relabeled(labels[mask] % 2).merge({0: 1}).schema == profile.schema
    assert ClusterProfile(table[mask], labels[mask]).variable("x") != profile.variable("x")
    with pytest.raises(TypeError, match="schema must be a Schema"):
        ClusterProfile(table, labels, schema={"x": "numeric"})


def test_chance_is_the_mean_over_every_possible_group():
    table = pd.DataFrame({"v": list("aaaabbcd")})
    groups = [np.isin(range(8), members) for members in combinations(range(8), 3)]
    for against in ("all", "rest"):
        scores = [ClusterProfile(table, group).specificity(against).loc[True, "v"] for group in groups]
        assert ClusterProfile(table, groups[0]).chance(against).loc[True, "v"] == pytest.approx(
            np.mean(scores)
        )


@pytest.mark.parametrize("against", ["all", "rest", 2])
@pytest.mark.parametrize(("kind", "tolerance"), [("rows", 0.01), ("weighted", 0.02), ("units", 0.01)])
def test_chance_equals_simulation(against, kind, tolerance):
    rng = np.random.default_rng(1)
    table, labels = make_random_units() if kind == "units" else make_random_case(3, 400)[:2]
    weights = rng.lognormal(0, 0.5, len(labels)) if kind == "weighted" else None
    profile, scores = ClusterProfile(table, labels, weights), []
    pool = np.flatnonzero(np.isin(labels, [1, 2]) if against == 2 else labels >= 0)
    for _ in range(300):
        shuffled = labels.copy()
        shuffled[pool] = rng.permutation(labels[pool])
        scores.append(profile.relabeled(shuffled)._get_comparison(against).specificity[1])
    assert_allclose(profile.chance(against).loc[1], np.mean(scores, axis=0), atol=tolerance)


def test_adjustment_stops_many_valued_noise_from_outranking_a_real_difference():
    rng, labels, top_names = np.random.default_rng(0), np.arange(1000) < 30, []
    for _ in range(60):
        real = rng.random(1000) < np.where(labels, 0.8, 0.5)
        profile = ClusterProfile({"noise": rng.integers(0, 30, 1000).astype(str), "real": real}, labels)
        top_names.append(
            [profile.top_variables(1, adjusted=each).loc[(True, 1), "variable"] for each in (False, True)]
        )
    raw, adjusted = np.mean(np.array(top_names) == "noise", axis=0)
    assert raw > 0.6
    assert adjusted < 0.1


def test_large_table_is_counted_exactly():
    table, labels, weights = make_random_case(0, 250_000)
    for each in (None, weights):
        profile = ClusterProfile(table, labels, each)
        edges = profile.variable("x").edges
        codes = np.where(table["x"].isna(), len(edges) - 1, np.searchsorted(edges[1:-1], table["x"]))
        assert_array_equal(profile.counts("x").ravel(), np.bincount(labels * len(edges) + codes, each))
        assert_array_equal(
            profile.counts("doors")[:, :-1].ravel(), np.bincount(labels * 4 + table["doors"] - 2, each)
        )
        sums = profile.cluster_counts.clipped_sums[:, 0] + profile.cluster_counts.excess_sums[:, 0]
        assert_allclose(sums, np.bincount(labels, table["x"].fillna(0) * (1 if each is None else each)))
    shares = profile.counts("x").sum(axis=0)[:-1] / weights.sum()
    assert_allclose([*shares[:5], shares[5:].sum()], 0.15, atol=0.02)


def test_relabeled_equals_a_new_profile():
    table, labels, weights = make_random_case(0)
    profile = ClusterProfile(table, labels, weights, bins=3, inputs=["x"])
    leaders = Leaders(3, inputs=["colour", "flag"], random_state=0).fit(table)
    for other in (labels % 2, "doors", leaders):
        expected = ClusterProfile(table, other, weights, bins=3)
        assert_frame_equal(profile.relabeled(other).specificity(), expected.specificity())
    assert profile.relabeled(labels % 2).inputs == ("x",)
    assert profile.relabeled(leaders).inputs == ("colour", "flag")
    assert profile.relabeled(leaders).model is leaders


def test_excluded_columns_are_not_variables_but_remain_in_the_rows():
    table, labels, _ = make_random_case(0)
    profile = ClusterProfile(table, labels, exclude=["x", "flag"])
    assert_frame_equal(
        profile.specificity(), ClusterProfile(table, labels).specificity()[["colour", "doors"]]
    )
    assert profile.excluded == {}
    assert_frame_equal(profile.select(1), table[labels == 1])
    with pytest.raises(ValueError, match="exclude names 'y'"):
        ClusterProfile(table, labels, exclude="y")
    with pytest.raises(ValueError, match="Both include and exclude name 'x'"):
        ClusterProfile(table, labels, include="x", exclude="x")


def test_a_variable_of_distributions_can_be_excluded():
    units, labels = make_random_units()
    complete, profile = ClusterProfile(units, labels), ClusterProfile(units, labels, exclude="a")
    assert_frame_equal(profile.specificity(), complete.specificity()[["b"]])
    assert profile.bars().labels == ("b: 0", "b: 1", "b: 2")
    assert list(profile.select(0).columns) == ["a", "b"]


def test_a_cluster_called_rest_can_be_the_reference():
    profile = ClusterProfile({"v": list("aabbcc")}, ["all", "all", "rest", "rest", "x", "x"])
    assert profile.specificity("rest")["v"].tolist() == [1, 1, 1]
    assert profile.specificity(profile.as_reference("rest"))["v"].tolist() == [1, 0, 1]
    assert profile.format_reference(profile.as_reference("rest")) == "cluster rest"
    assert profile.format_reference("rest") == "the rest"


def test_results_are_copies_and_a_profile_pickles():
    table, labels, _ = make_random_case(0)
    profile = ClusterProfile(table, np.where(labels == 0, np.nan, labels))
    expected = profile.specificity()
    modified = profile.specificity()
    modified.iloc[:] = 9.0
    assert_frame_equal(profile.specificity(), expected)
    assert_frame_equal(pickle.loads(pickle.dumps(profile)).select(np.nan), table[labels == 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda profile: profile.specificity("others"),
            "against must be 'all', 'rest' or one of the clusters",
        ),
        (lambda profile: profile.distribution(9, "x"), "no cluster 9. The clusters are 0, 1, 2, 3"),
        (lambda profile: profile.distribution(0, "y"), "no variable 'y'"),
        (lambda profile: profile.distribution(0, "same"), r"excluded \(constant.*include=\['same'\]"),
        (lambda profile: profile.merge({9: "a"}), "no cluster 9"),
        (lambda profile: profile.top_variables(0), "at least 1"),
    ],
)
def test_invalid_argument_raises(call, message):
    table, labels, _ = make_random_case(0)
    with pytest.raises(ValueError, match=message):
        call(ClusterProfile(table.assign(same=1), labels))


def test_profile_does_not_import_slow_libraries():
    modules = "{'sklearn', 'matplotlib', 'scipy.stats', 'ipywidgets', 'narwhals'}"
    code = (
        "import sys, pandas, clamix_widgets as cw;"
        "cw.ClusterProfile(pandas.DataFrame({'v': [0, 0, 1]}), [0, 1, 1]).specificity(adjusted=True);"
        f"print(sorted({modules} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
