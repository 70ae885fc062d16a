import numpy as np
import pandas as pd
import pyreadstat
import pytest

import clamix_widgets as cw
from clamix_widgets.report.export import render_report
from clamix_widgets.tables.schema.inference import encode_table
from clamix_widgets.tables.schema.survey_text import infer_level_order, split_question

OFTEN = ["Never, and not open to it", "Never, but open to it", "Rarely", "Sometimes", "Often"]


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize(
    ("answers", "n_scale_levels"),
    [
        ([*OFTEN, "No answer"], 5),
        (["< 130", "130-150", "150-180", "> 180"], 4),
        (["$0 - $999", "$1,000 - $24,999", "$25,000+", "Prefer not to say"], 3),
        (["1", "2", "3 or more"], 3),
        (["college", "good school", "high school"], 0),
        (["2020-01", "2020-02", "2020-03"], 0),
    ],
)
def test_text_answers_are_sorted_by_scale(answers, n_scale_levels, dtype):
    column = pd.Series(answers[::-1] * 5, dtype=dtype)
    encoded = encode_table(column.to_frame("q"))
    (variable,), (codes,) = encoded.variables, encoded.codes
    assert (list(variable.labels), variable.n_scale_levels) == (answers, n_scale_levels)
    assert [answers[code] for code in codes] == column.tolist()


@pytest.mark.parametrize(("order", "n_scale_levels"), [(OFTEN[::-1], 5), ([*OFTEN[1:], OFTEN[0]], 0)])
def test_explicit_category_order_is_kept(order, n_scale_levels):
    (variable,) = encode_table(pd.DataFrame({"q": pd.Categorical(OFTEN * 5, order)})).variables
    assert (list(variable.labels), variable.n_scale_levels) == (order, n_scale_levels)


def test_mixture_items_use_fitted_levels():
    levels = ["nie", "selten", "manchmal", "immer"]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice([*levels, "egal"], (200, 3)), columns=list("abc"))
    mixture = cw.OrdinalMixture(2, levels=levels, missing_values="egal", n_init=1).fit(table[["a", "b"]])
    profile = cw.ClusterProfile(table, mixture)
    counts = profile.distribution(0, "a")["count"]
    assert list(counts.index) == [*levels, "egal", "missing"]
    assert counts[levels].tolist() == table["a"][mixture.labels_ == 0].value_counts()[levels].tolist()
    assert profile.variable("c").labels[0] == "egal"


@pytest.mark.parametrize("option", ["Your weight", "Appearance"])
def test_checkbox_is_labeled_by_its_option(option):
    table = pd.DataFrame({"q8": [option] * 80 + ["Not selected"] * 20})
    profile = cw.ClusterProfile(table, [0] * 80 + [1] * 20)
    assert profile.bars().labels == (f"{option} (q8)",)
    assert profile.bars().values.ravel().tolist() == [1, 0]
    assert profile.rule(1).text == f"“{option} (q8)” is not selected"


def test_unique_checkbox_text_is_omitted_from_report():
    table = pd.DataFrame({"other": ["my secret"] + ["Not selected"] * 39, "x": [0, 1] * 20})
    assert b"my secret" not in render_report(cw.ClusterProfile(table, [0, 1] * 20), ".html")


def test_spss_variable_labels_are_titles_and_names_remain_keys(tmp_path):
    table = pd.DataFrame({"q1": [1.0, 2.0] * 30, "q2": [1.0, 2.0, 3.0] * 20, "q3": [1.0, 2.0, 3.0] * 20})
    pyreadstat.write_sav(
        table,
        tmp_path / "a.sav",
        column_labels=["Do you smoke?", "Cut short", "Cut short"],
        variable_value_labels={"q1": {1: "Yes", 2: "No"}},
    )
    profile = cw.ClusterProfile(cw.read_table(tmp_path / "a.sav"), [0, 1] * 30)
    assert [each.title for each in profile.variables] == ["Do you smoke?", "q2 (Cut short)", "q3 (Cut short)"]
    assert profile.describe(0) == "All answer “Yes” to “Do you smoke?”, against 50% overall."
    assert profile.rule(0).query == "q1 == 'Yes'"
    assert "Do you smoke?" in [text.text for text in cw.SpecificityChart(profile).scene().texts]


def test_options_of_one_question_have_distinct_titles():
    question, is_checked = "What do you worry about each day?", np.repeat([True, False], 50)
    table = pd.DataFrame({box: np.where(is_checked, box.title(), "Not selected") for box in ("hair", "debt")})
    table["q3"] = pd.Categorical.from_codes(
        is_checked.astype(int), ["Has children", "No children"], ordered=True
    )
    table["q4"] = pd.Categorical.from_codes(np.arange(100) % 3, ["Often", "Rarely", "Never"], ordered=True)
    table.attrs["questions"] = {
        "hair": question,
        "debt": question,
        "q4": "How often do you do these things? Cry",
    }
    profile = cw.ClusterProfile(table, is_checked)
    assert profile.describe(True) == (
        f"All select “Hair” in “{question}”, against 50% overall. The same pattern shows in Debt and q3."
    )
    assert profile.bars().labels == (
        f"Hair ({question})",
        f"Debt ({question})",
        "q3: Has children",
        "Cry (How often do you do these things?) → Never",
    )


@pytest.mark.parametrize(
    "levels",
    [
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Very dissatisfied", "Dissatisfied", "Neither satisfied nor dissatisfied", "Satisfied"],
        ["Very unlikely", "Somewhat unlikely", "Somewhat likely", "Very likely"],
        ["Not at all important", "Not important", "Important", "Extremely important"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
    ],
)
def test_common_scales_are_ordered(levels):
    assert infer_level_order(sorted([*levels, "Prefer not to say"])) == (levels, True)


def test_order_of_unknown_words_is_uncertain():
    assert infer_level_order(["blue", "red", "yellow"]) == (["blue", "red", "yellow"], False)


@pytest.mark.parametrize(
    "name", ["seconds on the second page (Timer - Submit)", "price of the cheapest basket [EUR: net]"]
)
def test_question_is_not_split_inside_brackets(name):
    assert split_question(name) == (name, "")
