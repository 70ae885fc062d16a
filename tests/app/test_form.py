import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import clamix_widgets as cw
from clamix_widgets.app.analysis import build_arguments, detect_survey_weights, load_table
from clamix_widgets.app.form import build_form_data, parse_form, suggest_request
from clamix_widgets.app.request import AnalysisRequest
from clamix_widgets.cluster.registry import METHODS
from clamix_widgets.explain.build import build_profile

SCALE = ["Never", "Rarely", "Sometimes", "Often", "Always"]
GROUP = np.arange(300) % 2


@pytest.fixture
def survey():
    """Two groups that differ in text ratings and checkboxes, and an unrelated column with a large variance."""
    rng = np.random.default_rng(0)
    columns = {"id": np.arange(300) + 5000, "decoy": 1000.0 * (np.arange(300) < 150)}
    for item in range(6):
        is_high = item % 2 == GROUP
        answers = np.array(SCALE, object)[3 * is_high + rng.integers(0, 2, 300)]
        answers[rng.random(300) < 0.03] = "Don't know"
        answers[item] = "Sometimes"
        columns[f"q{item}"] = answers
        columns[f"box{item}"] = np.where(is_high ^ (rng.random(300) < 0.03), "Tea", "Not selected")
    return pd.DataFrame(columns).assign(weight=rng.uniform(0.5, 1.5, 300))


def run_request(table, **fields):
    return build_profile(table, **build_arguments(table, AnalysisRequest(**fields)))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_applies_the_roles_and_the_levels(survey, method):
    original, n_clusters = survey.copy(), 2 if METHODS[method].accepts_n_clusters else None
    profile, refit = run_request(
        survey, weights="weight", background=["decoy"], method=method, n_clusters=n_clusters, levels=SCALE
    )
    if n_clusters:
        assert adjusted_rand_score(GROUP, profile.labels) > 0.95
        refitted = profile.relabeled(refit(3))
        assert len(refitted.clusters) == 3 and refitted.inputs == profile.inputs
    else:
        shares = pd.crosstab(profile.labels, GROUP, normalize="index").drop(-1, errors="ignore")
        assert len(shares) > 1 and shares.max(axis=1).min() > 0.9 and refit is None
    assert profile.is_background("decoy") and profile.weighted and "id" in profile.excluded
    assert profile.variable("q0").labels == (*SCALE, "Don't know")
    pd.testing.assert_frame_equal(survey, original)


def test_levels_apply_with_labels_and_excluded_columns(survey):
    levels = SCALE[::-1]
    profile, _ = run_request(survey, labels="box0", ignored=["q1"], included=["id"], levels=levels, bins=3)
    assert profile.variable("q0").labels == (*levels, "Don't know")
    assert "q1" not in profile.schema and len(profile.variable("id").labels) == 3


def test_levels_are_accepted_if_all_their_items_are_ignored(survey):
    items = [f"q{item}" for item in range(6)]
    profile, _ = run_request(survey, weights="weight", ignored=items, levels=SCALE, n_clusters=2)
    assert not {"weight", *items} & set(profile.schema.names)
    assert not {"weight", *items} & set(profile.model.feature_names_in_)


def test_numeric_levels_select_the_rating_items_and_their_missing_codes(survey):
    codes = {answer: code for code, answer in enumerate(SCALE, 1)} | {"Don't know": 99}
    table = survey.assign(a=survey["q0"].map(codes), b=survey["q1"].map(codes))
    profile, _ = run_request(table, method="ratings", n_clusters=2, levels=list("123456"))
    assert list(profile.inputs) == ["a", "b"] and profile.model.probabilities_.shape == (2, 2, 6)
    assert adjusted_rand_score(GROUP, profile.labels) > 0.9


@pytest.mark.parametrize(
    ("levels", "cause"),
    [
        (["Low", "High"], "No column has the answers Low; High"),
        (["Never", "Never"], "all different"),
        ([*SCALE[:4], "Allways"], "'Allways'"),
    ],
)
def test_invalid_levels_are_rejected(survey, levels, cause):
    with pytest.raises(ValueError, match=cause):
        run_request(survey, levels=levels)


def test_form_describes_each_column(survey):
    table = survey.assign(
        Segment=GROUP, tags=[[1]] * 300, age=np.where(GROUP, np.nan, np.arange(300) % 50 + 20)
    )
    form_data, schema = build_form_data(table, suggest_request(table))
    columns = {column["name"]: column for column in form_data["columns"]}
    assert set(schema.excluded) == {"id", "tags"}
    roles = [columns[name]["role"] for name in ("id", "Segment", "weight", "q0")]
    assert roles == ["ignored", "labels", "weights", "input"]
    assert [columns["age"][key] for key in ("kind", "values", "missing")] == ["number", "20 to 68", "50%"]
    assert columns["box0"]["kind"] == "checkbox"
    assert form_data["scale"] == {
        "title": "Treat as a scale (6 columns)",
        "levels": SCALE,
        "is_enabled": True,
    }
    assert suggest_request(table.assign(weight=70.5)).weights is None


def test_scale_of_unknown_words_is_offered_but_not_enabled():
    table = pd.DataFrame({"a": ["blue", "red", "yellow"] * 9, "b": ["red", "yellow", "blue"] * 9})
    scale = build_form_data(table, AnalysisRequest())[0]["scale"]
    assert (scale["levels"], scale["is_enabled"]) == (["blue", "red", "yellow"], False)


def test_form_enables_only_the_methods_that_accept_distributions():
    form_data, _ = build_form_data(cw.datasets.load_pyramids(), AnalysisRequest())
    enabled = [method["name"] for method in form_data["methods"] if not method["disabled_reason"]]
    assert enabled == ["auto", "leaders", "ward"] and form_data["has_fixed_roles"]


def test_submitted_roles_override_only_inferred_exclusions():
    roles = {"id": "background", "constant": "ignored", "x": "ignored", "y": "input", "w": "weights"}
    columns = [{"name": name, "role": role} for name, role in roles.items()]
    form = {"columns": columns, "method": "ward", "n_clusters": 3, "levels": []}
    schema = cw.Schema((), {"id": "an identifier", "constant": "constant"})
    request = parse_form(form, schema, 4)
    assert (request.background, request.ignored, request.included) == (["id"], ["x"], ["id"])
    assert (request.weights, request.method, request.n_clusters, request.bins) == ("w", "ward", 3, 4)


def test_survey_metadata_is_visibly_proposed_as_background(survey):
    metadata = {"Progress": 100 - GROUP * 20, "Duration (in seconds)": np.arange(300) % 77, "Finished": GROUP}
    table = survey.assign(**metadata, ResponseId=[f"R_{index}" for index in range(300)])
    form_data, _ = build_form_data(table, suggest_request(table))
    columns = {column["name"]: column for column in form_data["columns"]}
    assert {columns[name]["role"] for name in metadata} == {"background"}
    assert all("survey" in columns[name]["note"] for name in metadata) and "Progress" in form_data["notes"][0]
    assert columns["ResponseId"]["role"] == "ignored"
    profile, _ = run_request(table, weights="weight", n_clusters=2, method="leaders")
    assert not profile.is_background("Progress")


def test_form_has_one_row_for_a_multi_select_or_text_column(survey):
    games = np.array(["Chess;Go", "Go", "Poker;Chess", "Chess", "Go;Poker", None])[np.arange(300) % 6]
    comments = [f"the parcel number {index} arrived far too late again" for index in range(300)]
    table = survey.assign(games=games, comment=comments)
    table.attrs["questions"] = questions = {"games": "Which games?", "comment": "Any comments?"}

    def describe_columns(**column_types):
        form_data, schema = build_form_data(table, AnalysisRequest(column_types=column_types))
        request = parse_form({**form_data, **form_data["choices"], "levels": None}, schema, 6)
        assert not request.included and not request.ignored
        assert {column["name"]: column["question"] for column in form_data["columns"][-2:]} == questions
        return [(column["kind"], column["role"]) for column in form_data["columns"][-2:]]

    assert describe_columns() == [("multi-select", "input"), ("text", "background")]
    assert describe_columns(games="nominal")[0] == ("5 values", "input")
    assert describe_columns(games="text")[0] == ("text", "background")


def test_items_of_a_two_row_header_are_grouped_by_their_question(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Age,How do you see them?,\nResponse,Han,Leia\n" + "30,good,bad\n41,bad,good\n" * 9
    )
    columns = build_form_data(load_table(tmp_path / "a.csv", header_rows=2), AnalysisRequest())[0]["columns"]
    assert [column["group"] for column in columns] == ["", "How do you see them?", "How do you see them?"]


def test_checkbox_of_a_non_answer_is_proposed_as_background(survey):
    options = ["Chess", "Go", "Poker", "Don't know"]
    boxes = {f"q9_{i}": np.where(np.arange(300) % 4 == i, text, None) for i, text in enumerate(options)}
    assert suggest_request(survey.assign(**boxes)).background == ["q9_3"]


def test_scale_is_accepted_if_its_items_are_background(survey):
    items = [f"q{item}" for item in range(6)]
    profile, _ = run_request(
        survey, weights="weight", background=items, levels=SCALE, method="kmeans", n_clusters=2
    )
    assert adjusted_rand_score(GROUP, profile.labels) > 0.9 and all(map(profile.is_background, items))


def test_order_of_one_item_overrides_the_shared_scale(survey):
    profile, _ = run_request(survey, labels="box0", levels=SCALE, column_levels={"q1": SCALE[::-1]})
    assert [profile.variable(name).labels[0] for name in ("q0", "q1")] == ["Never", "Always"]


def test_survey_weights_are_detected_unless_the_column_has_another_role(survey):
    assert detect_survey_weights(survey, AnalysisRequest()).weights == "weight"
    for fields in ({"included": ["weight"]}, {"background": ["weight"]}, {"weights": "decoy"}):
        request = AnalysisRequest(**fields)
        assert detect_survey_weights(survey, request) == request
    rescaled = survey.assign(weight=survey["weight"] * 70)
    assert detect_survey_weights(rescaled, AnalysisRequest()).weights is None
