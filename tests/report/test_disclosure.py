import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import clamix_widgets as cw
from clamix_widgets.report.disclosure.profile import DisclosedProfile
from clamix_widgets.report.export import render_report
from tests.report.parsers import FORMATS, extract_text, load_workbook, parse_values_sheet


def make_staff():
    labels = np.repeat(["north", "south"], 30)
    table = pd.DataFrame(
        {
            "name": [f"Person{i}" for i in range(60)],
            "salary": np.linspace(30_000, 60_000, 60).round(-1),
            "job": ["Astronaut", *["clerk"] * 29, *["driver"] * 30],
            "bonus": [0] * 59 + [77123],
            "fine": [*range(101, 131), 864_213, *[np.nan] * 29],
        },
        index=[f"Badge{i}" for i in range(60)],
    )
    table.iloc[[0, -1], 1] = 21_987, 91_234
    return table, labels


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("weights", [None, np.linspace(2, 9, 60)])
def test_identifiers_rare_values_extremes_and_single_row_means_are_withheld(suffix, weights):
    table, labels = make_staff()
    text = extract_text(cw.ClusterProfile(table, labels, weights, include=["name"]), suffix)
    sensitive_values = ["Person", "Badge", "Astronaut", "21987", "91234", "77123", "864213", "864000"]
    # Digits inside a longer number, such as a share or a coordinate, are a coincidence.
    assert (
        re.findall(rf"(?<![\d.])(?:{'|'.join(sensitive_values)})(?![\d]{{3}})", text.replace(",", "")) == []
    )
    assert "clerk" in text


@pytest.mark.parametrize("suffix", [".html", ".xlsx"])
def test_include_rows_adds_the_rows(suffix):
    text = extract_text(cw.ClusterProfile(*make_staff()), suffix, include_rows=True)
    assert all(word in text for word in ("Person59", "Badge59", "Astronaut", "91234"))


@pytest.mark.parametrize("n_rows", [1, 2])
def test_suppressed_cluster_cannot_be_recovered_by_subtraction(n_rows):
    def build_report(last_job):
        jobs = ["clerk", "driver", "cook"] * 10 + [last_job] * n_rows
        return load_workbook(
            cw.ClusterProfile(pd.DataFrame({"job": jobs}), [0] * 14 + [1] * 16 + [2] * n_rows)
        )

    first, second = build_report("clerk"), build_report("cook")
    for sheet in ("Values", "Specificity", "Adjusted specificity"):
        assert list(first[sheet].values) == list(second[sheet].values)
    assert parse_values_sheet(first)["job", "clerk"][0].value == pytest.approx(1 / 3)
    assert "too small to describe" in str(list(first["Clusters"].values)[-1])
    assert "Cluster 2" in list(first["Notes"].values)[-1][1]


def test_cluster_with_one_weighted_row_is_withheld():
    table, labels = make_staff()
    disclosed = DisclosedProfile(cw.ClusterProfile(table, labels, [1] * 31 + [0] * 29))
    assert disclosed.is_withheld.tolist() == [False, True]
    assert not disclosed.counts("job")[1].any()


def test_small_clusters_are_pooled_and_other_statistics_are_unchanged():
    cars = cw.datasets.load_cars()
    profile = cw.ClusterProfile(cars, "make")
    disclosed = DisclosedProfile(profile)
    assert disclosed.get_original_labels("Small clusters") == ("mercury", "renault")
    assert disclosed.specificity().loc["audi"].tolist() == pytest.approx(
        profile.specificity().loc["audi"].tolist()
    )
    assert disclosed.describe("volvo") == profile.describe("volvo")


def test_a_rule_names_no_rare_value():
    table = pd.DataFrame(
        {"town": ["Aston"] * 20 + ["Secretville"] * 2 + ["Brill", "Cray", "Deal", "Ely"] * 6}
    )
    profile = cw.ClusterProfile(table, [0] * 22 + [1] * 24)
    assert "Secretville" in profile.rule(0).text
    text = extract_text(profile, ".html")
    assert "Secretville" not in text and "The rule is withheld" in text


def test_a_rule_on_distributions_names_no_rare_category(monkeypatch):
    def build_profile(n_holders):
        counts = pd.DataFrame({"tea": [5, 9] * 20, "Secret": np.arange(40) < n_holders, "jam": [9, 5] * 20})
        return cw.ClusterProfile(cw.Distributions({"sold": counts.astype(int)}), np.repeat([0, 1], 20))

    common, rare = build_profile(20), build_profile(2)
    assert "Secret" in common.rule(0).text
    # The search rarely accepts a condition on two units, so its result is supplied.
    monkeypatch.setattr(rare, "rule", common.rule)
    text = extract_text(rare, ".html")
    assert "Secret" not in text and "The rule is withheld" in text


def test_disclosive_report_is_rejected():
    profile = cw.ClusterProfile(pd.DataFrame({"x": [1, 2] * 5}), [0] * 9 + [1])
    with pytest.raises(ValueError, match="Cluster 1 has fewer than 3 rows"):
        render_report(profile, ".html", against=1)
    with pytest.raises(ValueError, match="include_rows=True"):
        render_report(cw.ClusterProfile(pd.DataFrame({"x": [1, 2]}), [0, 1]), ".html")


def make_random_table(seed):
    """Return a table with one unique value in each column, labels with large and small clusters, and weights."""
    rng = np.random.default_rng(seed)
    sizes = [*rng.integers(20, 50, 2), *rng.choice([1, 2, 3, 8], rng.integers(0, 3))]
    labels = np.repeat(np.arange(len(sizes)), sizes)
    n_rows = len(labels)
    table = pd.DataFrame(
        {
            "job": np.where(rng.random(n_rows) < 0.2 + 0.6 * (labels == 0), "clerk", "nurse").astype(object),
            "grade": rng.choice(["junior", "senior", "lead"], n_rows).astype(object),
            "children": rng.integers(0, 3, n_rows) + 2 * (labels == 1),
            "bonus": np.where(labels == 1, rng.integers(10, 40, n_rows) * 100, 0),
            "height": (rng.normal(170, 8, n_rows) + 5 * labels).round(4),
        }
    )
    rows = rng.choice(n_rows, 5, replace=False)
    for row, column, value in zip(rows, table, ["Mayor", "Admiral", 47, 987_654, 512.3456], strict=True):
        table.loc[row, column] = value
    weights = rng.uniform(1, 3, n_rows) if seed % 2 else None
    if weights is not None:
        padding = rng.choice(np.setdiff1d(np.arange(n_rows), rows), 2, replace=False)
        table.loc[padding, "job"], weights[padding] = "Mayor", 0
    table["grade"] = pd.Categorical(table["grade"], ["junior", "senior", "lead", "Admiral"], ordered=True)
    return table, labels, weights


@pytest.mark.parametrize("seed", range(10))
def test_no_figure_discloses_a_single_row(seed):
    table, labels, weights = make_random_table(seed)
    profile = cw.ClusterProfile(table, labels, weights)
    workbook = load_workbook(profile)
    cells = [cell for sheet in workbook for row in sheet.values for cell in row]
    text = " ".join(cell for cell in cells if isinstance(cell, str)).replace(",", "")
    assert not re.search(r"Mayor|Admiral|987654|512\.3|children \S*\s?47\b", text)
    values = parse_values_sheet(workbook)
    assert ("children", "47") not in values
    assert not set(cells) & set(table["height"])

    # The planted bonus dominates the sum of its cluster and the total, unless that cluster is withheld.
    disclosed = DisclosedProfile(profile)
    label = labels[table["bonus"].argmax()]
    index = disclosed.merge_indices[label]
    if not disclosed.is_withheld[index]:
        means = [cell.value for cell in values["bonus", "mean"]]
        assert means[0] == means[1 + (~disclosed.is_withheld[:index]).sum()] == "withheld"
        assert np.isnan(disclosed._summarize_numbers("bonus").totals[index])
        assert not np.isfinite(disclosed.cluster_counts.clipped_sums[index, 3])


@pytest.mark.parametrize("suffix", [".html", ".xlsx", ".pptx"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_report_is_independent_of_a_withheld_cluster(suffix, is_weighted):
    table, labels, weights = make_random_table(1)
    table, labels, weights = table[labels < 2], np.append(labels[labels < 2], 2), weights[labels < 2]
    schema = cw.infer_schema(table)

    def extract_report(row, weight):
        extended = pd.concat([table, table.iloc[[row]]], ignore_index=True)
        all_weights = np.append(weights, weight) if is_weighted else None
        text = extract_text(cw.ClusterProfile(extended, labels, all_weights, schema=schema), suffix)
        return re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "", text)

    first, second = extract_report(0, 1.5), extract_report(-1, 876_543.2)
    assert first.split("<") == second.split("<")
    assert f"the {len(table)} reported rows" in first


@pytest.mark.parametrize("seed", range(10))
def test_each_figure_equals_the_explorers_or_is_withheld_or_states_its_base(seed):
    table, labels, weights = make_random_table(seed)
    profile = cw.ClusterProfile(table, labels, weights)
    workbook, disclosed = load_workbook(profile), DisclosedProfile(profile)
    weights = np.ones(len(table)) if weights is None else weights
    codes = disclosed.merge_indices[labels]
    is_reported = ~disclosed.is_withheld[codes]
    base = "all rows" if is_reported.all() else f"the {is_reported.sum()} reported rows"
    assert base in workbook["Clusters"]["A2"].value and base in workbook["Values"]["A2"].value
    masks = [is_reported, *(codes == index for index in np.flatnonzero(~disclosed.is_withheld))]

    values, n_compared = parse_values_sheet(workbook), 0
    for name, column in table.items():
        figures = {str(value): column == value for value in column.unique()}
        figures |= {"mean": column} if column.dtype.kind in "if" else {}
        for label, scores in figures.items():
            for cell, mask in zip(values.get((name, label), ()), masks, strict=False):
                if cell.value != "withheld":
                    assert cell.value == pytest.approx(np.average(scores[mask], weights=weights[mask]))
                    n_compared += 1
    assert n_compared >= 30
    if is_reported.all():
        specificities = np.array([row[1:3] for row in list(workbook["Specificity"].values)[4:]])
        np.testing.assert_allclose(specificities.T, profile.specificity().iloc[:2])


def test_one_rare_number_keeps_the_sentence_and_the_other_clusters_mean():
    prices = [100, 200, 300, 400, 500] * 6 + [600, 700, 800, 900, 1000] * 5 + [600, 700, 800, 900, 1250]
    profile = cw.ClusterProfile(pd.DataFrame({"price": prices}), np.repeat(["a", "b"], 30))
    workbook = load_workbook(profile)
    assert profile.describe("a") in list(workbook["Clusters"].values)[4]
    values = parse_values_sheet(workbook)
    assert [cell.value for cell in values["price", "mean"]] == ["withheld", 300, "withheld"]
    assert [cell.value for cell in values["price", "median"]] == [550, 300, 800]
    assert values["price", "> 1000"][2].value == pytest.approx(1 / 30)


@pytest.mark.parametrize("suffix", [".html", ".xlsx", ".pptx"])
def test_outcome_that_one_row_dominates_is_withheld(suffix):
    table = pd.DataFrame({"x": [0, 1, 1] * 20, "bonus": [0] * 29 + [987_654, *range(1000, 4000, 100)]})
    text = extract_text(cw.ClusterProfile(table, np.repeat(["a", "b"], 30), outcomes=["bonus"]), suffix)
    text = re.sub(r'"[^"]*"', "", text).replace(",", "")
    # The bonus, and the mean and the total of its cluster and of all rows, however they are rounded.
    numbers = np.array(re.findall(r"(?<![\w.])\d{5,7}(?:\.\d+)?\b", text), float)
    secrets = np.array([987_654, 987_654 / 30, 1_061_154, 1_061_154 / 60])
    assert not np.isclose(numbers[:, None], secrets, rtol=0.02).any()
    assert "2450" in text and "withheld" in text


def test_distinct_numbers_of_a_small_table_are_grouped():
    profile = cw.ClusterProfile(pd.DataFrame({"x": [11, 12, 14, 31, 33, 38]}), [0, 0, 0, 1, 1, 1])
    assert DisclosedProfile(profile).variable("x").labels == ("≤ 20", "> 20")


def test_mean_of_a_lazy_table_is_withheld_if_one_row_dominates():
    bonuses = [0] * 27 + [1000, 1100, 987_654, *range(1000, 4000, 100)]
    profile = cw.ClusterProfile(pl.LazyFrame({"bonus": bonuses, "group": [0] * 30 + [1] * 30}), "group")
    means = parse_values_sheet(load_workbook(profile))["bonus", "mean"]
    assert [cell.value for cell in means] == ["withheld", "withheld", pytest.approx(2450)]


@pytest.mark.parametrize("suffix", [".html", ".xlsx", ".pptx"])
def test_names_and_rare_terms_and_tags_are_withheld(suffix):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 60)
    fillers = [" ".join(rng.choice([f"word{i}" for i in range(200)], 8)) for _ in labels]
    topics = ["refund zanzibar"] * 12 + ["refund"] * 48 + ["delivery"] * 60
    table = pd.DataFrame(
        {
            "first name": ["Maria"] * 40 + ["James", "Olivia"] * 40,
            "comment": [f"the {topic} was {filler}" for topic, filler in zip(topics, fillers, strict=True)],
            "games": [*[["Chess", "Quidditch"]] * 12, *[["Chess"]] * 48, *[["Go", "Poker"], ["Go"]] * 30],
        }
    )
    # Only two of the rows that have the rare term and tag have a weight.
    profile = cw.ClusterProfile(table, labels, np.where((np.arange(120) < 2) | (np.arange(120) >= 12), 1, 0))
    assert {"first name", "comment: zanzibar", "games: Quidditch"} <= {
        each.name for each in profile.variables
    }
    text = extract_text(profile, suffix)
    assert re.findall("Maria|James|Olivia|zanzibar|Quidditch", text) == []
    assert "refund" in text and "Chess" in text


def test_report_of_a_wide_matrix_shows_its_markers_and_exports_only_labels():
    labels = np.repeat([0, 1], 40)
    matrix = sparse.random_array((80, 3000), density=0.05, rng=0).tolil()
    matrix[:40, 1234] = np.linspace(1, 2, 40)[:, None]
    profile = cw.ClusterProfile(matrix.tocsr(), labels, feature_names=[f"gene{i}" for i in range(3000)])
    names = {name for name, _ in parse_values_sheet(load_workbook(profile))}
    assert "gene1234" in names and len(names) < 200
    assert render_report(profile, ".csv").decode("utf-8-sig").split() == ['"cluster"', *map(str, labels)]
