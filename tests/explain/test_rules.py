import datetime
import decimal
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.tree import DecisionTreeClassifier

import clamix_widgets as cw
from clamix_widgets.tables.schema.inference import infer_schema

SPECIAL_STRINGS = [
    "two words", "a`b", "it's", 'say "no"', "back\\slash", "ends\\", "line\nbreak", "#hash", "class",
    "@table", "a or True", "__import__('os')", "1st", "größe", "価格", "ﬁn", "inf", "sin", "index", "", " ",
    "a-b (c)", "$a$", "<b>x</b>", "x\ty", "True", "missing", "%s {0}", "😀", "a & b | c", "columns",
    "datetime", "Timestamp", "list",
]  # fmt: skip
N_ROWS = 60
STEPS = np.arange(N_ROWS) // 2
COLUMNS = {
    "float32": (STEPS / 10).astype("float32"),
    "tiny": STEPS * 1e-9,
    "huge": STEPS * 1e18,
    "negative": -STEPS,
    "infinite": np.where(STEPS > 25, np.inf, STEPS),
    "nullable": pd.array(STEPS, "Int64"),
    "nullable float": pd.array(STEPS / 3, "Float64"),
    "arrow": pd.array(STEPS, "int64[pyarrow]"),
    "decimal": [decimal.Decimal(int(step)) / 10 for step in STEPS],
    "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(STEPS * 9, "D"),
    "zoned": pd.Timestamp("2020-03-01", tz="Europe/Paris") + pd.to_timedelta(STEPS * 41, "h"),
    "python date": [datetime.date(2020, 1, 1 + step) for step in STEPS],
    "period": pd.period_range("2020-01", periods=N_ROWS, freq="M")[STEPS],
    "duration": pd.to_timedelta(STEPS * 7, "min"),
    "boolean": pd.array(STEPS > 9, "boolean"),
    "string": pd.array(np.array(list("abc"))[STEPS // 10], "string"),
    "object": pd.Series(np.array(list("abc"))[STEPS // 10], dtype=object),
    "mixed": pd.Series([1, "a", 2.5], dtype=object).take(STEPS // 10).tolist(),
    "ordered": pd.Categorical.from_codes(STEPS // 5, list("fedcba"), ordered=True),
    "cut": pd.cut(STEPS, 3),
}


def encode_one_hot(table):
    encoded = pd.get_dummies(table, dummy_na=True).astype(float)
    return encoded.set_axis(range(encoded.shape[1]), axis=1)


def fit_labels(table, n_clusters):
    encoded = encode_one_hot(table)
    scaled = (encoded - encoded.mean()) / np.where(encoded.nunique() > 2, encoded.std(), 1)
    return KMeans(n_clusters, n_init=1, random_state=n_clusters).fit_predict(scaled.fillna(0))


def compute_f1(mask, is_member, weights=1):
    return 2 * np.sum((mask & is_member) * weights) / (np.sum(mask * weights) + np.sum(is_member * weights))


def find_best_leaf(table, is_member, is_training):
    """Return the mask, over all rows, of the leaf of a depth-3 tree with the best F1 on the training rows."""
    encoded = encode_one_hot(table).to_numpy()
    tree = DecisionTreeClassifier(max_depth=3, random_state=0).fit(
        encoded[is_training], is_member[is_training]
    )
    masks = [tree.apply(encoded) == leaf for leaf in np.unique(tree.apply(encoded))]
    return max(masks, key=lambda mask: compute_f1(mask, is_member, is_training))


def assert_query_matches_mask(rule):
    table = rule.table
    assert table.query(rule.query).index.equals(table.index[rule.mask]), rule.query


def test_rules_beat_the_best_leaves_of_trees_on_held_out_rows_on_average():
    tables = (
        cw.datasets.load_cars(),
        cw.datasets.load_votes(),
        cw.datasets.load_pyramids().to_frame(shares=True),
    )
    gains = []
    for table, n_clusters in product(tables, (2, 4, 7, 12)):
        is_training = np.arange(len(table)) % 3 > 0
        labels = fit_labels(table, n_clusters)
        profile = cw.ClusterProfile(table, labels, is_training * 1.0)
        for cluster in np.intersect1d(labels[is_training], labels[~is_training]):
            rule, is_member = profile.rule(cluster), labels == cluster
            masks = rule.mask.to_numpy(), find_best_leaf(table, is_member, is_training)
            assert len(rule.conditions) <= 3
            assert rule.f1 == pytest.approx(compute_f1(masks[0], is_member, is_training))
            assert_query_matches_mask(rule)
            gains.append(np.subtract(*(compute_f1(mask, is_member, ~is_training) for mask in masks)))
    assert np.mean(gains) >= 0


def test_rule_on_distributions_tests_the_shares():
    pyramids = cw.datasets.load_pyramids()
    rule = cw.ClusterProfile(pyramids, fit_labels(pyramids.to_frame(shares=True), 2)).rule(0)
    assert rule.f1 > 0.95
    assert_query_matches_mask(rule)


def test_conditions_on_noise_are_rare():
    n_spurious = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(600, 4))).assign(
            plan=rng.choice(list("abc"), 600),
            town=rng.integers(30, size=600).astype(str),
            agent=[f"agent {code}" for code in rng.integers(200, size=600)],
        )
        is_member = rng.random(600) < np.where(table["plan"] == "a", 0.9, 0.03)
        n_spurious += cw.ClusterProfile(table, is_member).rule(True).text != "plan is a"
    assert n_spurious <= 2


def test_rule_follows_the_reference():
    table = pd.DataFrame({"size": list("sslb") * 30, "color": list("rgrr") * 30})
    profile = cw.ClusterProfile(table, [0, 1, 2, 2] * 30)
    assert (profile.rule(0, against=1).text, profile.rule(0, against=2).text) == ("color is r", "size is s")
    assert str(profile.merge({1: "green"}).rule(0, "green")) == (
        "Rule against green: color is r. It matches the whole cluster and none of green."
    )


def test_rule_counts_frequency_weights_as_rows():
    table = pd.DataFrame({"plan": list("abab"), "n": [900, 100, 100, 900]})
    assert cw.ClusterProfile(table, [0, 0, 1, 1], "n", frequency_weights=True).rule(0).text == "plan is a"


def test_middle_level_is_one_condition_in_the_text():
    table = pd.DataFrame({"x": COLUMNS["ordered"]})
    assert cw.ClusterProfile(table, table["x"] == "d").rule(True).text == "x is d"


@pytest.mark.parametrize("kind", ["delimited", "list", "checkboxes", "terms"])
def test_query_supports_options(kind):
    rng = np.random.default_rng(0)
    options = np.array(["chess", "go (9x9)", "poker", "bridge", "darts"])
    is_selected = rng.random((300, 5)) < 0.4
    lists = [options[row].tolist() or None for row in is_selected]
    filler = ["we", "often", "play", "with", "friends", "at", "home", "and", "like", "it", "chessboard"]
    columns = {
        "delimited": {"my games": [cell and ";".join(cell) for cell in lists]},
        "list": {"my games": lists},
        "checkboxes": {
            f"Which of these games do you play? {name}": np.where(column, name, None)
            for name, column in zip(options, is_selected.T, strict=True)
        },
        "terms": {
            "my games": [cell and " ".join([*rng.choice(filler, 8), *cell]).capitalize() for cell in lists],
            "x": rng.random(300),
        },
    }
    table = pd.DataFrame(columns[kind], index=np.arange(300)[::-1])
    profile = cw.ClusterProfile(table, is_selected[:, 0])
    assert {variable.option.option_set.kind for variable in profile.variables if variable.option} == {kind}
    for cluster in (False, True):
        assert profile.rule(cluster).f1 == 1
        assert_query_matches_mask(profile.rule(cluster))


@pytest.mark.parametrize("name", [*SPECIAL_STRINGS, 0, 2.5, ("a", 1)])
def test_query_supports_any_column_name(name):
    table = pd.DataFrame({"x": np.arange(N_ROWS) % 3, "y": STEPS})
    table.columns = pd.Index(["x", name], dtype=object, tupleize_cols=False)
    rule = cw.ClusterProfile(table, STEPS > 9).rule(True)
    assert rule.f1 == 1
    assert_query_matches_mask(rule)


def test_query_supports_any_value():
    labels = np.arange(3 * len(SPECIAL_STRINGS)) // 3
    profile = cw.ClusterProfile(
        pd.DataFrame({"column name": np.array(SPECIAL_STRINGS, object)[labels]}), labels
    )
    for cluster in profile.clusters:
        assert profile.rule(cluster).f1 == 1
        assert_query_matches_mask(profile.rule(cluster))


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("kind", COLUMNS)
def test_query_supports_every_dtype(kind, has_missing):
    column = pd.Series(COLUMNS[kind])
    missing = (np.arange(N_ROWS) % 7 == 0) & has_missing
    table = pd.DataFrame({"the value": column.mask(missing) if has_missing else column})
    for is_member in (STEPS > 9, (STEPS > 9) | missing, (STEPS > 9) & ~missing, missing | (STEPS < 10)):
        profile = cw.ClusterProfile(table, is_member)
        for cluster in (False, True):
            assert profile.rule(cluster).f1 > 0.8
            assert_query_matches_mask(profile.rule(cluster))


def test_a_planted_rule_is_found_with_round_numbers():
    cars = cw.datasets.load_cars()[["body-style", "length", "price", "fuel-type"]]
    rule = cw.ClusterProfile(cars, (cars["body-style"] == "sedan") & (cars["length"] > 180)).rule(True)
    assert set(rule.text.split(" and ")) == {"body-style is sedan", "length > 180"}
    assert rule.good
    assert str(rule).endswith("It matches the whole cluster and nothing else.")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("threshold", [0.5, 0.96])
def test_large_table_is_searched_on_a_sample_and_evaluated_on_all_rows(weighted, threshold):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((150_000, 5)), columns=list("abcde"))
    table["f"] = rng.choice(list("pqrs"), len(table))
    planted = table.eval(f"a > {threshold} and b <= 0.3 and f == 'q'").to_numpy()
    is_member = planted & (rng.random(len(table)) < 0.95)
    weights = rng.lognormal(size=len(table)) if weighted else np.ones(len(table))
    rule = cw.ClusterProfile(table, is_member, weights if weighted else None).rule(True)
    mask = rule.mask.to_numpy()
    assert rule.precision == pytest.approx(np.average(is_member[mask], weights=weights[mask]))
    assert rule.recall == pytest.approx(np.average(mask[is_member], weights=weights[is_member]))
    assert rule.f1 >= compute_f1(planted, is_member, weights) - 0.03


def test_rule_for_random_labels_is_not_good():
    rng = np.random.default_rng(0)
    profile = cw.ClusterProfile(pd.DataFrame(rng.random((600, 4))), rng.random(600) < 0.1)
    for cluster in profile.clusters:
        assert not profile.rule(cluster).good
        assert str(profile.rule(cluster)).startswith("No short rule")


@pytest.mark.parametrize(("labels", "weights"), [([0] * 4, None), ([0, 0, 1, 1], [0, 0, 1, 1])])
def test_rule_is_empty_without_weighted_members_and_nonmembers(labels, weights):
    rule = cw.ClusterProfile(pd.DataFrame({"x": [1, 1, 2, 2]}), labels, weights).rule(0)
    assert (rule.text, rule.good) == ("", False)
    assert_query_matches_mask(rule)


def test_merged_rule_matches_relabeled_table_and_renaming_reuses_the_cache():
    cars = cw.datasets.load_cars()
    labels = fit_labels(cars, 5)
    profile = cw.ClusterProfile(cars, labels)
    merged = profile.merge({0: "a", 3: "a", 1: "b"})
    assert merged.rule("a").text == cw.ClusterProfile(cars, np.isin(labels, [0, 3])).rule(True).text
    assert merged.rule("b") is profile.rule(1)
    assert pickle.loads(pickle.dumps(profile)).rule(1).text == profile.rule(1).text


def test_the_mask_has_the_tables_index():
    table = pd.DataFrame({"x": STEPS}, index=[f"r{i}" for i in range(N_ROWS)])
    assert cw.ClusterProfile(table, STEPS > 9).rule(True).mask.equals(table["x"] > 9)


def test_negated_memberships_of_one_column_are_merged_in_the_text():
    letters = np.repeat(list("abcdefghijklmnop"), 4)
    rule = cw.ClusterProfile(pd.DataFrame({"x": letters}), letters > "e").rule(True)
    assert rule.text == "x is none of a, b, c, d and e"
    assert_query_matches_mask(rule)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (STEPS, {"missing_values": [99]}),
        (STEPS.astype(str), {"missing_values": ["n/a"], "column_types": {"x": "numeric"}}),
        (np.array(list("abc"))[STEPS // 10], {"missing_values": ["Don't know"]}),
        (COLUMNS["date"] + pd.Timedelta(hours=5), {"missing_values": [pd.Timestamp("2099-01-01")]}),
    ],
)
def test_query_treats_the_schemas_missing_values_as_missing(values, options):
    is_missing = np.arange(N_ROWS) % 4 == 0
    table = pd.DataFrame({"x": pd.Series(values).mask(is_missing, options["missing_values"][0])})
    schema = infer_schema(table, **options)
    for is_member in ((STEPS > 9) & ~is_missing, (STEPS > 9) | is_missing, is_missing):
        profile = cw.ClusterProfile(table, is_member, schema=schema)
        for cluster in (False, True):
            assert profile.rule(cluster).f1 == 1
            assert_query_matches_mask(profile.rule(cluster))


def test_query_uses_the_tables_spelling_of_the_schemas_levels():
    is_member = STEPS > 9
    schema = infer_schema(pd.DataFrame({"smoker": is_member}))
    table = pd.DataFrame({"smoker": np.where(is_member, "Yes", "No")})
    rule = cw.ClusterProfile(table, is_member, schema=schema).rule(True)
    assert rule.query == "smoker == 'Yes'"
    assert rule.mask.tolist() == is_member.tolist()


def test_single_value_checkbox_is_named_by_its_column():
    table = pd.DataFrame({"newsletter": np.where(STEPS > 9, "Selected", None)})
    profile = cw.ClusterProfile(table, STEPS > 9)
    assert profile.rule(True).text == "newsletter is selected"
    assert profile.describe(True).startswith("All select newsletter,")
