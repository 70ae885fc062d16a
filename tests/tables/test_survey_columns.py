"""Survey metadata, off-scale answers, bands and frequencies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import clamix_widgets as cw
from clamix_widgets.tables.schema.schema import Schema
from clamix_widgets.tables.schema.survey_text import detect_scale_levels, is_off_scale
from clamix_widgets.tables.schema.survey_tools import find_metadata_columns


def infer_variable(values, **options):
    return cw.infer_schema(pd.DataFrame({"x": pd.Series(values).repeat(3)}), **options)["x"]


@pytest.mark.parametrize(
    ("tool", "metadata"),
    [
        ("Qualtrics", ["StartDate", "Status", "Progress", "Duration (in seconds)", "LocationLatitude"]),
        ("Qualtrics", ["Duration__in_seconds_", "Finished", "Q4_First_Click", "Q_RecaptchaScore"]),
        ("Qualtrics", ["Q7_Page Submit", "Q7_Click Count", "Q2_Browser", "Q3_DO_1"]),
        ("SurveyMonkey", ["Respondent ID", "Collector ID", "Start Date", "End Date", "IP Address"]),
        ("Microsoft Forms", ["ID", "Start time", "Completion time", "Email", "Name"]),
        ("Google Forms", ["Timestamp"]),
        ("Google Forms", ["Zeitstempel"]),
    ],
)
def test_survey_tool_columns_are_found(tool, metadata):
    reasons = find_metadata_columns([*metadata, "Q1", "Marital status", "Q2_dog", 7])
    assert list(reasons) == metadata
    assert all(tool in reason for reason in reasons.values())


def test_generic_names_are_not_metadata():
    columns = ["Status", "StartDate", "EndDate", "Progress", "Start time", "Timestamp", "ad_click_count"]
    assert find_metadata_columns(columns) == {}


def test_schema_proposes_metadata_as_background():
    table = pd.DataFrame({"Progress": [100, 40] * 5, "Duration (in seconds)": [30, 95] * 5, "Q1": [1, 2] * 5})
    schema = Schema.from_dict(cw.infer_schema(table).to_dict())
    assert list(schema.background) == ["Progress", "Duration (in seconds)"]
    assert list(schema.select(["Q1", "Progress"]).background) == ["Progress"]


def test_serialized_schema_may_lack_newer_fields():
    data = {"variables": [{"name": "x", "kind": "nominal", "labels": ["a"], "values": ["a"]}], "excluded": []}
    variable = Schema.from_dict(data)["x"]
    assert (variable.n_answer_levels, variable.background_reason, variable.option) == (1, "", None)


@pytest.mark.parametrize(
    "label",
    [
        *["Unfamiliar (N/A)", "Don\N{RIGHT SINGLE QUOTATION MARK}t know", "DONT KNOW", "No answer", "N/A"],
        *["Prefer not to say", "I'd rather not say", "Don't know / Refused", "97. Not sure", "Can't choose"],
        *["I don't understand this question", "Does not apply", "Keine Angabe", "I do not wish to answer"],
    ],
)
def test_non_answers_are_off_scale(label):
    assert is_off_scale(label)


@pytest.mark.parametrize(
    "label", ["Knowledge work", "Prefer tea", "NA", "Neutral / No opinion", "None", "No", 97]
)
def test_answers_are_not_off_scale(label):
    assert not is_off_scale(label)


@pytest.mark.parametrize(
    ("values", "labels", "n_answer_levels", "is_ordered"),
    [
        (["Yes", "Don't know", "No"], ["No", "Yes", "Don't know"], 2, True),
        (["Woman", "Prefer not to say", "Man"], ["Man", "Woman", "Prefer not to say"], 2, False),
        (["10", "Not sure", "9", "1"], ["1", "9", "10", "Not sure"], 3, True),
        (pd.Categorical(["a", "N/A", "b"], ["N/A", "b", "a"], True), ["b", "a", "N/A"], 2, True),
        (
            pd.Categorical(["a", "Not sure", "b"], ["b", "Not sure", "a"], True),
            ["b", "Not sure", "a"],
            3,
            True,
        ),
        (["Very familiar", "Unfamiliar", "Familiar"], ["Unfamiliar", "Familiar", "Very familiar"], 3, True),
    ],
)
def test_off_scale_answers_come_last(values, labels, n_answer_levels, is_ordered):
    variable = infer_variable(values)
    assert list(variable.labels) == labels
    assert (variable.n_answer_levels, variable.is_ordered) == (n_answer_levels, is_ordered)


def test_yes_and_no_beside_a_non_answer_is_an_indicator():
    assert infer_variable(["Yes", "No", "Don't know"]).is_indicator
    assert not infer_variable(["Man", "Woman", "Don't know"]).is_indicator


def test_declared_level_is_never_off_scale():
    assert (
        infer_variable(["No", "Not sure", "Yes"], levels={"x": ["No", "Not sure", "Yes"]}).n_answer_levels
        == 3
    )


@pytest.mark.parametrize("categories", ["onehot", "codes", "drop"])
def test_encoder_treats_off_scale_answers_as_missing_and_profile_counts_them(categories):
    table = pd.DataFrame(
        {"fan": ["Yes", "No", "Don't know", "No"] * 3, "sex": ["M", "F", "Prefer not to say", "F"] * 3}
    )
    encoder = cw.TableEncoder(scaling="none", missing="keep", categories=categories)
    matrix = encoder.fit_transform(table)
    assert_array_equal(matrix[:4, 0], [1, 0, np.nan, 0])
    assert_array_equal(matrix[:4, -1], [1, 0, np.nan, 0])
    assert matrix.shape[1] == (3 if categories == "onehot" else 2)
    assert cw.ClusterProfile(table, [0, 1] * 6).distribution(0, "fan")["count"]["Don't know"] == 3


@pytest.mark.parametrize(
    "levels",
    [
        ["Under $20k", "$20k-$50k", "$50-100k", "$100k to $1m", "Over $1m"],
        ["Under 18 years old", "18 to 24 years", "25-64", "65 years or older"],
        ["Less than a month", "1-6 months", "6 months to 1 year", "1-3 years", "More than three years"],
        ["None", "1 child", "2 children", "3+ children"],
        ["Nothing", "Less than 1.000 €", "1.000 - 2.500 €", "2.500 € or more"],
        ["< 0.125 kg", "0.125-0.5 kg", "> 0.5 kg"],
        ["Never", "Less than once a month", "Once a month", "2-3 times a month", "Once a week", "Every day"],
        [
            "Rarely",
            "Yearly",
            "Every 2-3 months",
            "Every other week",
            "A few times a week",
            "Several times a day",
        ],
        ["Less often", "Monthly", "Once or twice a week", "3-5 days per week", "Almost every day", "Daily"],
    ],
)
def test_bands_and_frequencies_are_sorted_lowest_first(levels):
    variable = infer_variable([*levels, "Don't know"])
    assert (list(variable.labels), variable.n_scale_levels) == ([*levels, "Don't know"], len(levels))


@pytest.mark.parametrize(
    "labels",
    [
        ["Room 1", "Room 2", "Room 3"],
        ["1-2 cats", "3-4 dogs", "5-6 fish"],
        ["1-5", "3-8", "9-12"],
        ["Daily Mail", "The Times", "Weekly News"],
    ],
)
def test_other_labels_with_quantities_are_not_a_scale(labels):
    assert detect_scale_levels(labels) == ()


@pytest.mark.parametrize(
    ("values", "n_off_scale_levels"),
    [
        (["Approved", "Declined", "Pending"], 0),
        (["Played", "Skipped"], 0),
        (["Answered", "No answer", "Voicemail"], 0),
        (["DK", "NO", "SE"], 0),
        (["Accepted", "Refused", "Don't know"], 1),
        (["Married", "Divorced", "Refused"], 1),
        (["Yes", "No", "DK"], 1),
    ],
)
def test_status_beside_its_counterpart_is_an_answer(values, n_off_scale_levels):
    assert infer_variable(values).n_off_scale_levels == n_off_scale_levels
