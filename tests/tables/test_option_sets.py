"""Multi-select questions, tags and the terms of free text."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import clamix_widgets as cw
from clamix_widgets.tables.schema.inference import encode_table
from clamix_widgets.tables.schema.schema import Schema
from clamix_widgets.tables.schema.terms import add_specific_terms

OPTIONS = ["Cards (any)", "Chess", "Go", "Go karts", "Pool, snooker, or billiards"]
QUESTION = "Which of these games do you play?"
IS_SELECTED = np.random.default_rng(0).random((200, 5)) < 0.35
ANSWERS = [[option for option, flag in zip(OPTIONS, row, strict=True) if flag] for row in IS_SELECTED]
EXPECTED_CODES = np.where(IS_SELECTED.any(axis=1, keepdims=True), IS_SELECTED, 2)


def build_checkboxes(names, checked_values=OPTIONS, unchecked=None):
    columns = zip(names, checked_values, EXPECTED_CODES.T, strict=True)
    return pd.DataFrame(
        {name: [[unchecked, value, None][code] for code in codes] for name, value, codes in columns}
    )


def build_spss_set(is_dichotomy):
    names = list("abcde")
    if is_dichotomy:
        table = build_checkboxes(names, ["Yes"] * 5, "No")
        table.attrs["questions"] = dict(zip(names, OPTIONS, strict=True))
    else:
        table = pd.DataFrame([dict(zip(names, answer[::-1], strict=False)) for answer in ANSWERS])
    counted_values = dict.fromkeys(names, "Yes") if is_dichotomy else None
    declared = {"label": "Games", "columns": list(table), "counted_values": counted_values}
    table.attrs["multiple_response_sets"] = {"games": declared}
    return table


def join_answers(separator, suffix=""):
    return pd.DataFrame({"q": [separator.join(answer) + suffix if answer else None for answer in ANSWERS]})


LISTS = [answer or None for answer in ANSWERS]
TABLES = {
    "Google Forms": join_answers(", "),
    "Qualtrics": join_answers(","),
    "Microsoft Forms": join_answers(";", ";"),
    "lines": join_answers("\n"),
    "CRLF lines": join_answers("\r\n", "\r\n"),
    "categorical": join_answers(" | ").astype("category"),
    "lists": pd.DataFrame({"q": LISTS}, index=[7] * 200),
    "sets": pd.DataFrame({"q": [set(answer) or None for answer in ANSWERS]}),
    "Arrow lists": pd.DataFrame({"q": pd.Series(LISTS, dtype=pd.ArrowDtype(pa.list_(pa.string())))}),
    "Polars lists": pl.DataFrame({"q": LISTS}),
    "SurveyMonkey": build_checkboxes([f"{QUESTION} {option}" for option in OPTIONS]),
    "short question": build_checkboxes([f"Games [{option}]" for option in OPTIONS]),
    "item first": build_checkboxes([f"{option} (Games)" for option in OPTIONS]),
    "check marks": build_checkboxes([f"{QUESTION} - {option}" for option in OPTIONS], [1] * 5),
    "numbered": build_checkboxes([f"Q4_{index}" for index in range(5)], unchecked="Not selected"),
    "SPSS dichotomies": build_spss_set(True),
    "SPSS categories": build_spss_set(False),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_layout_gives_the_same_options(table):
    encoded = encode_table(table)
    assert [variable.item_and_group[0] for variable in encoded.variables] == OPTIONS
    assert list(encoded.schema.option_sets.values()) == [encoded.schema.names]
    assert_array_equal(np.transpose(encoded.codes), EXPECTED_CODES)

    schema = Schema.from_dict(json.loads(json.dumps(encoded.schema.to_dict())))
    assert schema == pickle.loads(pickle.dumps(schema)) == encoded.schema
    assert_array_equal(np.transpose(encode_table(table[:3], schema=schema).codes), EXPECTED_CODES[:3])
    matrix = cw.TableEncoder(schema, scaling="none", missing="keep").fit_transform(table)
    assert_array_equal(matrix, np.where(EXPECTED_CODES == 2, np.nan, EXPECTED_CODES))


@pytest.mark.parametrize("layout", ["Google Forms", "Qualtrics", "Microsoft Forms", "lines", "CRLF lines"])
def test_option_alone_and_its_pattern_match_the_same_cells(layout):
    column = TABLES[layout]["q"]
    for variable, codes in zip(cw.infer_schema(column).variables, EXPECTED_CODES.T, strict=True):
        assert_array_equal(variable.encode(column), codes)
        assert_array_equal(column.str.contains(variable.option.pattern), codes == 1)


@pytest.mark.parametrize("scaling", ["standard", "robust"])
def test_rare_option_is_not_magnified_by_scaling(scaling):
    table = pd.DataFrame(
        {"city": ["a", "b"] * 50, "tags": [["common"], []] * 49 + [["common", "rare"], ["rare"]]}
    )
    assert np.ptp(cw.TableEncoder(scaling=scaling).fit_transform(table)[:, 2:], axis=0) == pytest.approx(
        [2, 2]
    )


@pytest.mark.parametrize("layout", ["Google Forms", "SPSS categories"])
def test_missing_values_are_not_answers(layout):
    table = TABLES[layout].fillna("-99")
    schema = cw.infer_schema(table, missing_values=["-99"])
    assert_array_equal(np.transpose(schema.encode(table).codes), EXPECTED_CODES)


def test_checkboxes_keep_their_names_and_their_base_when_one_is_excluded():
    table = TABLES["SurveyMonkey"]
    schema = cw.infer_schema(table, exclude=[table.columns[0]])
    assert schema.names == tuple(table.columns[1:])
    assert_array_equal(np.transpose(schema.encode(table).codes), EXPECTED_CODES[:, 1:])


def test_column_name_selects_all_options_and_names_stay_distinct():
    schema = cw.infer_schema(TABLES["Google Forms"].assign(**{"q: Go": [0, 1] * 100}))
    assert schema.select(["q"]).names[1:3] == ("q: Chess", "q: Go_")
    assert (schema.drop(["q"]).names, schema.columns) == (("q: Go",), ("q", "q: Go"))


def test_write_in_is_an_answer_but_no_option_and_an_empty_list_is_an_answer():
    table = pd.DataFrame({"text": ["A;B", "B", "A;C", "C", "B;C", "my own"], "tags": [["a"], ["a"], []] * 2})
    encoded = encode_table(table)
    assert encoded.schema.names == ("text: A", "text: B", "text: C", "tags: a")
    assert [codes[-1] for codes in encoded.codes] == [0, 0, 0, 0]


def test_single_codes_that_were_read_as_numbers_match_options():
    schema = cw.infer_schema(pd.DataFrame({"q": ["1,2", "2", "1,3", "3", "2,3"] * 2}))
    assert np.transpose(schema.encode(pd.DataFrame({"q": [3, None]})).codes).tolist() == [
        [0, 0, 1],
        [2, 2, 2],
    ]


def test_lists_that_were_saved_as_text_are_rejected():
    with pytest.raises(ValueError, match="fitted on lists"):
        cw.infer_schema(TABLES["lists"]).encode(TABLES["lists"].astype(str))


@pytest.mark.parametrize(
    "cells",
    [
        ["Lyon, France", "Paris, France", "Paris, Texas", "Rome, Italy", "Milan, Italy", "Italy", "France"],
        ["Smith, Ann", "Smith, Bo", "Jones, Ann", "Jones, Bo"],
        ["Yes, often", "Yes, at times", "No, but I would", "No, never", "No"],
        ["A;B;C;", "B;A;C;", "C;A;B;", "A;C;B;", "B;C;A;"],
        ["1,5", "2,5", "5,1", "2,1", "1", "5"],
        ["100,200", "200,100", "100", "200,300", "300"],
        ["Good, but slow", "Too dear, sadly", "Fine, thanks", "Good"],
    ],
)
def test_other_cells_with_delimiters_stay_categories(cells):
    assert cw.infer_schema(pd.DataFrame({"x": cells * 9}))["x"].missing_code == len(cells)


@pytest.mark.parametrize("cells", [[[0.5, 1.5], [1.5, 2.5]], [[0, 1, 1], [1, 0, 0]], [{"a": 1}, {"b": 1}]])
def test_vectors_and_records_are_excluded(cells):
    assert "containers" in cw.infer_schema(pd.DataFrame({"x": cells * 5, "y": [0, 1] * 5})).excluded["x"]


def test_column_types_override_either_way():
    places = pd.DataFrame({"x": ["Lyon, France", "Paris, France", "France"] * 3})
    assert cw.infer_schema(places, column_types={"x": "multiselect"}).names == (
        "x: France",
        "x: Lyon",
        "x: Paris",
    )
    for table in (TABLES["Google Forms"], TABLES["SurveyMonkey"]):
        assert not cw.infer_schema(table, column_types=dict.fromkeys(table, "nominal")).option_sets
    assert cw.infer_schema(places.assign(y=range(9)), column_types={"x": "text"}).text_columns == ("x",)


def build_comments(n_rows=400):
    rng = np.random.default_rng(0)
    words = [
        first + second for first in ("pa", "lo", "mi", "su", "te") for second in ("ck", "st", "nd", "rm")
    ]
    comments = [f"The {' '.join(rng.choice(words, 5))}, and I don't" for _ in range(n_rows)]
    comments[:60] = [f"{comment} want a Refund." for comment in comments[:60]]
    comments[90:100] = [None] * 5 + [" "] * 5
    return pd.DataFrame({"comment": comments, "x": np.arange(n_rows) % 2})


def test_specific_terms_become_background_variables():
    table = build_comments()
    encoded = add_specific_terms(encode_table(table), table, (np.arange(400) < 100).astype(int), 2)
    assert encoded.schema.names == ("x", "comment: refund", "comment: want")
    assert (encoded.excluded, list(encoded.schema.background)) == ({}, ["comment"])
    assert np.bincount(encoded.codes[1]).tolist() == [330, 60, 10]
    assert_array_equal(Schema.from_dict(encoded.schema.to_dict()).encode(table).codes, encoded.codes)

    unrelated = add_specific_terms(encoded.drop_columns([]), table, table["x"].to_numpy(), 2)
    assert (unrelated.schema.names, unrelated.schema.text_columns) == (("x",), ("comment",))


def test_names_are_neither_text_nor_options():
    parts = [first + second for first in "ABCDEFG" for second in ("an", "el", "io")]
    table = pd.DataFrame(
        {"who": [f"{last}, {first}" for last in parts for first in parts], "x": [0, 1, 2] * 147}
    )
    schema = cw.infer_schema(table)
    assert (schema.names, schema.text_columns) == (("x",), ())


def test_star_wars_shares_are_of_those_who_answered(shared):
    path = shared / "surveys" / "star-wars.csv"
    is_checked = (
        pd.read_csv(path, header=None, skiprows=2, encoding="latin-1").iloc[:, 3:9].notna().to_numpy()
    )
    encoded = encode_table(cw.read_table(path))
    (names,) = encoded.schema.option_sets.values()
    codes = np.transpose([encoded.codes[encoded.schema.names.index(name)] for name in names])
    assert_array_equal(codes, np.where(is_checked.any(axis=1, keepdims=True), is_checked, 2))
    assert codes[codes[:, 2] < 2, 2].mean() == pytest.approx(0.66, abs=0.005)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{a}|{b}" for a, b in itertools.permutations(["AMS", "CDG", "JFK", "LHR"], 2)],
        [", ".join(parts) for parts in itertools.product(["James", "Lee", "Scott"], repeat=2)],
        [",".join(parts) for parts in itertools.product(["0", "128", "255"], repeat=3)],
    ],
    ids=["routes", "names", "colors"],
)
def test_tuples_are_not_options(cells):
    assert cw.infer_schema(pd.DataFrame({"q": cells * 5})).names == ("q",)


@pytest.mark.parametrize("generate", [itertools.combinations, itertools.permutations])
def test_fixed_number_of_choices_are_options(generate):
    cells = [";".join(parts) for parts in generate("ABCDEF", 3)]
    assert len(cw.infer_schema(pd.DataFrame({"q": cells * 5}))) == 6


def test_many_lower_case_write_ins_do_not_hide_the_options():
    answers = ["Chess", "Go", "Pool", "Chess, Go", "Go, Pool", "Chess, Pool"] * 10
    cells = answers + [f"{answer}, game {index}" for index, answer in enumerate(answers)]
    assert cw.infer_schema(pd.DataFrame({"q": cells})).names == ("q: Chess", "q: Go", "q: Pool")


@pytest.mark.parametrize(
    ("layout", "cell"),
    [
        ("Google Forms", "Prefer not to say"),
        ("Microsoft Forms", "Don't know;"),
        ("SPSS categories", "Refused"),
    ],
)
def test_row_with_only_an_off_scale_option_did_not_answer(layout, cell):
    table = TABLES[layout].fillna({TABLES[layout].columns[0]: cell})
    schema = Schema.from_dict(cw.infer_schema(table).to_dict())
    assert_array_equal(np.transpose(schema.encode(table).codes), EXPECTED_CODES)


def test_declared_multiselect_keeps_off_scale_options():
    table = TABLES["Google Forms"].fillna("Don't know")
    assert "q: Don't know" in cw.infer_schema(table, column_types={"q": "multiselect"})


def test_off_scale_list_element_is_no_option():
    table = pd.DataFrame({"q": [answer or ["Don't know"] for answer in ANSWERS]})
    assert len(cw.infer_schema(table)) == len(OPTIONS)


def test_off_scale_checkbox_is_background_and_no_answer():
    name = f"{QUESTION} Don't know"
    table = TABLES["SurveyMonkey"].assign(**{name: [None if answer else "Don't know" for answer in ANSWERS]})
    encoded = encode_table(table)
    assert list(encoded.schema.background) == [name]
    assert_array_equal(np.transpose(encoded.codes[:-1]), EXPECTED_CODES)


@pytest.mark.parametrize(
    ("name", "values", "is_personal"),
    [
        ("Referred by", [f"Ann {letter}son" for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"], True),
        ("fname", ["Ann", "Bo", "Cy"], True),
        ("Do you use your full name", ["Yes", "No", "Sometimes"], False),
    ],
)
def test_header_and_cells_decide_whether_a_column_is_personal(name, values, is_personal):
    assert cw.infer_schema(pd.DataFrame({name: values * 10}))[name].is_personal == is_personal


@pytest.mark.parametrize("layout", ["lines", "CRLF lines"])
def test_options_on_separate_lines_are_read_from_a_file(layout, tmp_path):
    TABLES[layout].assign(n=1).to_csv(tmp_path / "answers.csv", index=False)
    encoded = encode_table(cw.read_table(tmp_path / "answers.csv")[["q"]])
    assert_array_equal(np.transpose(encoded.codes), EXPECTED_CODES)


def test_lines_of_an_address_are_not_options():
    addresses = [f"{index % 9} High Street\n{['Leeds', 'York'][index % 2]}\nUK" for index in range(200)]
    assert not cw.infer_schema(pd.DataFrame({"q": addresses})).option_sets
