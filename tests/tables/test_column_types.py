"""Codes, times of day, engine dtypes, heavy tails and readable labels."""

import json
import re
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import clamix_widgets as cw
from clamix_widgets.tables.frames import to_frame
from clamix_widgets.tables.schema.inference import encode_table
from clamix_widgets.tables.schema.schema import Schema

CODES = np.tile(np.arange(1000, 9000, 400), 5)


def infer_variable(values, name="x", **options):
    return cw.infer_schema(pd.DataFrame({name: values}), **options)[name]


@pytest.mark.parametrize("name", ["zip", "Postal Code", "storeID", "store_nbr", "PLZ", "id_region"])
def test_integer_codes_are_nominal(name):
    variable = infer_variable(np.append(CODES, np.nan), name)
    assert (variable.kind, variable.labels[:2]) == ("nominal", ("1000", "1400"))


@pytest.mark.parametrize(
    "name",
    [
        "lines_of_code",
        "price index",
        "zip_population",
        "education-num",
        "paid",
        "code coverage",
        "id_count",
        "sales per sku",
        "income_by_zip",
        "How many hours a week do you code?",
        "I like to code",
    ],
)
def test_amounts_with_similar_names_are_binned(name):
    assert infer_variable(CODES, name).kind == "interval"


@pytest.mark.parametrize("options", [{"column_types": {"zip": "numeric"}}, {"bins": {"zip": 4}}])
def test_codes_can_be_declared_numeric(options):
    assert infer_variable(CODES, "zip", **options).kind == "interval"


def test_unordered_categorical_of_integers_is_nominal():
    assert infer_variable(pd.Categorical(CODES)).kind == "nominal"


def test_amounts_with_a_non_answer_are_numeric():
    variable = infer_variable([*map(str, range(20, 60)), "Prefer not to say"] * 2)
    assert (variable.kind, variable.missing_values) == ("interval", ("Prefer not to say",))


@pytest.mark.parametrize(("name", "dtype"), [("zip", "str"), ("district", "category")])
def test_codes_with_a_non_answer_stay_unordered(name, dtype):
    variable = infer_variable(pd.Series([*map(str, CODES), "Refused"], dtype=dtype), name)
    assert (variable.is_ordered, variable.n_answer_levels, variable.labels[-1]) == (False, 20, "Refused")


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.time64("us"))])
def test_times_of_day_are_binned(dtype):
    times = [time(hour, minute) for hour in range(6, 24) for minute in range(0, 60, 2)]
    schema = cw.infer_schema(pd.DataFrame({"x": pd.Series([*times, None], dtype=dtype)}))
    assert schema["x"].labels[:2] == ("[06:00, 09:00]", "(09:00, 12:00]")
    assert Schema.from_dict(json.loads(json.dumps(schema.to_dict()))) == schema
    assert schema["x"].encode(["8:30", "09:00:01", None]).tolist() == [0, 1, 6]


def test_text_can_be_declared_as_times():
    assert infer_variable(["10:15", "9:30", None], column_types={"x": "time"}).labels == ("09:30", "10:15")


def test_ordered_arrow_dictionary_keeps_its_order():
    levels = pd.Categorical(["lo", "mid", "hi", None] * 3, ["lo", "mid", "hi"], ordered=True)
    column = pd.Series(pd.arrays.ArrowExtensionArray(pa.array(levels)))
    variable = infer_variable(column)
    assert (variable.kind, variable.labels) == ("ordered", ("lo", "mid", "hi"))
    assert variable.encode(column)[:4].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("first", "build_table"),
    [
        (10**18, pl.DataFrame),
        (10**18, pa.table),
        (10**18, lambda data: pl.DataFrame(data, {"x": pl.Int128})),
        (10**30, lambda data: pl.DataFrame(data, {"x": pl.Int128})),
    ],
)
def test_long_integers_keep_every_digit(first, build_table):
    table = build_table({"x": [first + 1, first + 2, first + 3, None] * 3})
    assert to_frame(table)["x"].tolist()[:3] == [first + 1, first + 2, first + 3]
    encoded = encode_table(table)
    assert encoded.variables[0].labels == tuple(str(first + offset) for offset in (1, 2, 3))
    assert encoded.codes[0][:4].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n_zeros", [0, 9000])
@pytest.mark.parametrize("seed", range(3))
def test_groups_within_a_heavy_tail_fall_in_different_intervals(seed, n_zeros, sign):
    rng = np.random.default_rng(seed)
    groups = [rng.lognormal(3, 0.8, 3000), rng.uniform(500, 900, 120), rng.uniform(1600, 9000, 25)]
    variable = infer_variable(sign * np.concatenate([np.zeros(n_zeros), *groups]))
    assert not set(variable.encode(sign * groups[1])) & set(variable.encode(sign * groups[2]))
    assert max(len(f"{abs(edge):g}".strip("0.")) for edge in variable.edges[1:-1]) <= 4


@pytest.mark.parametrize("n_rows", [200, 5000, 100_000])
def test_light_tails_and_single_outliers_add_no_interval(n_rows):
    values = np.random.default_rng(0).normal(size=n_rows)
    assert len(infer_variable(np.append(values, 1e6)).labels) == 6


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint32])
def test_every_interval_of_a_heavy_tailed_column_holds_exactly_its_rows(dtype):
    rng = np.random.default_rng(0)
    for _ in range(60):
        values = rng.standard_t(rng.uniform(1, 3), rng.integers(40, 2000)) * 10 ** rng.uniform(1, 3)
        values[rng.random(len(values)) < rng.choice([0, 0.3, 0.8])] = rng.choice(values)
        values = (np.abs(values) if dtype == np.uint32 else values).astype(dtype)
        encoded = encode_table(pd.DataFrame({"x": values}), int(rng.integers(2, 12)))
        (variable,), (codes,) = encoded.variables, encoded.codes
        assert np.bincount(codes, minlength=variable.missing_code).all()
        for code, interval in enumerate(variable.intervals):
            assert all(float(str(end(values[codes == code]))) in interval for end in (np.min, np.max))


def test_explicit_edges_are_not_refined():
    values = np.random.default_rng(0).lognormal(0, 2, 2000)
    assert infer_variable(values, bins={"x": [0, 1, 2]}).edges == (0, 1, 2, np.inf)


@pytest.mark.parametrize("n_values", [5, 40])
def test_labels_of_standardized_ties_are_short(n_values):
    values = np.append(np.zeros(300), np.arange(200) % n_values)
    variable = infer_variable((values - values.mean()) / values.std())
    assert not re.search(r"\d{6}", " ".join(variable.labels))
    assert len(set(variable.labels)) == len(variable.labels) >= 5


def test_categories_that_differ_in_whitespace_have_distinct_labels():
    labels = infer_variable(["UK", "UK ", " UK", "UK\t", "US "] * 3).labels
    assert set(labels) == {"UK", "UK␣", "␣UK", r"UK\t", "US "}


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("first_name", ["Ann", "Bo", "Cy"] * 9, True),
        ("What is your name?", ["ann", "bo", "cy"] * 9, True),
        ("v1", [f"{a}{b}na O'Neil" for a in "ABCDEF" for b in "aeiou"] * 2, True),
        ("v2", [f"user{index}@example.org" for index in range(5)] * 9, True),
        ("Account manager", [f"{a}{b}na" for a in "ABCDEF" for b in "aeiou"] * 20, True),
        ("Name", ["setosa", "versicolor", "virginica"] * 50, False),
        ("How often do you read email", ["Daily", "Weekly", "Other"] * 9, False),
        ("product name", ["Tea", "Milk", "Jam"] * 9, False),
        ("country", [f"{a}{b}land" for a in "ABCDEF" for b in "aeiou"] * 20, False),
    ],
)
def test_personal_columns_are_marked(name, values, expected):
    assert infer_variable(values, name).is_personal == expected


def test_columns_that_read_alike_have_distinct_titles():
    table = pd.DataFrame({name: [0, 1, 2] * 3 for name in ["Why?", "Why? ", 1, "1", "q1", "q2"]})
    table.attrs["questions"] = {"q1": "How old?", "q2": "How  old?"}
    titles = [variable.title for variable in cw.infer_schema(table).variables]
    assert titles == ["Why?", "Why?␣", "1", "'1'", "q1 (How old?)", "q2 (How old?)"]
