import numpy as np
import pandas as pd
import pytest
from scipy import stats

import clamix_widgets as cw
from clamix_widgets.report.banner import build_banner
from clamix_widgets.report.contents import ReportContents
from tests.report.parsers import load_workbook, parse_values_sheet


def list_rows(profile, against="all"):
    banner = build_banner(ReportContents(profile, against, ""))
    return [(variable.name, row) for variable, rows in banner for row in rows]


def test_workbook_has_indices_medians_and_marks_for_background_variables():
    cars = cw.datasets.load_cars()[["drive-wheels", "body-style", "price", "length"]]
    workbook = load_workbook(cw.ClusterProfile(cars, "drive-wheels", inputs=["length"]), include_rows=True)
    values, indices = parse_values_sheet(workbook), parse_values_sheet(workbook, "Index")
    prices = cars.groupby("drive-wheels")["price"]
    assert [cell.value for cell in values["price †", "median"]] == [cars["price"].median(), *prices.median()]
    expected = 100 * prices.mean() / cars["price"].mean()
    assert [cell.value for cell in indices["price †", "mean"][1:]] == pytest.approx(list(expected))
    hardtops = (cars["body-style"] == "hardtop").groupby(cars["drive-wheels"]).mean()
    expected = 100 * hardtops / (cars["body-style"] == "hardtop").mean()
    assert [cell.value for cell in indices["body-style †", "hardtop"][1:]] == pytest.approx(list(expected))
    assert ["*" in cell.number_format for cell in values["price †", "mean"]] == [False, False, True, True]
    assert not any(
        "*" in cell.number_format for (name, _), cells in values.items() if name == "length" for cell in cells
    )


@pytest.mark.parametrize("against", ["all", 1])
def test_unweighted_p_value_is_fishers(against):
    labels, answers = np.repeat([0, 1, 2], 20), np.repeat(list("ababab"), [15, 5, 6, 14, 9, 11])
    profile = cw.ClusterProfile({"input": labels, "answer": answers}, labels, inputs=["input"])
    row = next(row for name, row in list_rows(profile, against) if name == "answer")
    table = [[15, 5], [15, 25] if against == "all" else [6, 14]]
    assert row.p_values[0] == pytest.approx(2 * stats.fisher_exact(table, alternative="greater").pvalue)


@pytest.mark.parametrize("weighting", ["none", "independent", "by value", "frequency"])
@pytest.mark.parametrize("has_effect", [False, True])
def test_false_discovery_rate_is_held(weighting, has_effect):
    rng, n_rows, n_tables = np.random.default_rng(0), 400, 20 if has_effect else 100
    false_shares, n_detected = [], 0
    for _ in range(n_tables):
        labels = rng.choice(4, n_rows, p=[0.5, 0.3, 0.15, 0.05])
        table = pd.DataFrame(
            {
                "input": labels,
                "region": rng.choice(list("abcd"), n_rows, p=[0.6, 0.2, 0.1, 0.1]),
                "churned": rng.random(n_rows) < 0.1,
                "revenue": rng.lognormal(0, 1.2, n_rows),
                "effect": rng.random(n_rows) < 0.25 + 0.5 * has_effect * (labels == 0),
            }
        )
        weights = {
            "none": None,
            "independent": rng.lognormal(0, 0.8, n_rows),
            "by value": rng.lognormal(0, 0.3, n_rows) * np.where(table["churned"], 6, 1),
            "frequency": np.ones(n_rows),
        }[weighting]
        if weighting == "frequency":
            table = table.drop(columns="revenue").value_counts().reset_index()
            labels, weights = table["input"].to_numpy(), table.pop("count").to_numpy()
        profile = cw.ClusterProfile(
            table, labels, weights, inputs=["input"], frequency_weights=weighting == "frequency"
        )
        marks = [(name, row.is_significant.sum()) for name, row in list_rows(profile)]
        n_true = sum(count for name, count in marks if has_effect and name == "effect")
        n_marks = sum(count for _, count in marks)
        false_shares.append((n_marks - n_true) / max(n_marks, 1))
        n_detected += n_true > 0
    assert np.mean(false_shares) <= 0.05
    assert n_detected == n_tables * has_effect
