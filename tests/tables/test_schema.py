"""Schema overrides, application to new rows, and serialization."""

import json
import pickle
from dataclasses import replace
from datetime import date, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import clamix_widgets as cw
from clamix_widgets.tables.schema.inference import encode_table, infer_schema
from clamix_widgets.tables.schema.schema import Schema, UnseenValueWarning

AGREEMENT = ["Disagree", "Neutral", "Agree"]
GERMAN = ["nie", "selten", "oft", "immer"]


def infer_column(values, **options):
    return infer_schema(pd.DataFrame({"x": values}), **options)


def encode_labels(schema, values):
    (codes,) = schema.encode(pd.DataFrame({"x": values})).codes
    return [(*schema["x"].labels, None)[code] for code in codes]


@pytest.mark.parametrize(
    ("values", "options", "kind", "labels"),
    [
        ([10115, 80331, 10115], {"column_types": "nominal"}, "nominal", ["10115", "80331"]),
        (range(20), {"column_types": "ordered"}, "ordered", list(map(str, range(20)))),
        (["10", " 9", "", "9"], {"column_types": "numeric"}, "ordered", ["9", "10"]),
        (
            ["2021-03-01", "2020-12-31", None],
            {"column_types": "date"},
            "ordered",
            ["2020-12-31", "2021-03-01"],
        ),
        (["2h", "30min"], {"column_types": "duration"}, "ordered", ["30 min", "2 h"]),
        (AGREEMENT * 2, {"column_types": "ordered"}, "ordered", AGREEMENT),
        (AGREEMENT * 2, {"column_types": "nominal"}, "nominal", sorted(AGREEMENT)),
        (["Grade 10", "Grade 9"], {"column_types": "ordered"}, "ordered", ["Grade 9", "Grade 10"]),
        (["ja", "nein"], {"column_types": "binary", "levels": ["nein", "ja"]}, "binary", ["nein", "ja"]),
        (["oft", "nie", "oft"], {"levels": GERMAN}, "ordered", GERMAN),
        (["oft", "egal", "nie"], {"levels": GERMAN}, "nominal", [*GERMAN, "egal"]),
        (["oft", "egal", "nie"], {"levels": GERMAN, "missing_values": "egal"}, "ordered", GERMAN),
        ([1, 2, 2], {"levels": [3, 2, 1]}, "ordered", ["3", "2", "1"]),
        ([1, 2, 99, 2], {"missing_values": [99, "n/a"]}, "ordered", ["1", "2"]),
        (["10", "9", "Don't know"], {"missing_values": "Don't know"}, "ordered", ["9", "10"]),
        (["01", "02", "?"], {"missing_values": "?"}, "nominal", ["01", "02"]),
        (["Yes", "No", "?"], {"missing_values": "?"}, "binary", ["No", "Yes"]),
        (pd.Categorical(list("ba?"), list("b?a"), True), {"missing_values": "?"}, "ordered", ["b", "a"]),
        (
            [date(2020, 1, 1), date(2020, 1, 2), date(9999, 12, 31)],
            {"missing_values": ["9999-12-31", "n/a", 0]},
            "ordered",
            ["2020-01-01", "2020-01-02"],
        ),
    ],
)
def test_overrides_set_kind_and_levels(values, options, kind, labels):
    table = pd.DataFrame({"x": values})
    encoded = encode_table(table, **{name: {"x": value} for name, value in options.items()})
    assert (encoded.schema["x"].kind, list(encoded.schema["x"].labels)) == (kind, labels)
    reencoded = encoded.schema.encode(table)
    assert_array_equal(reencoded.codes, encoded.codes)
    assert not reencoded.unseen


def test_missing_values_do_not_affect_edges_or_numbers():
    ages = np.r_[np.arange(20, 60), 20, 999, 999]
    variable = infer_column(ages, missing_values=[999])["x"]
    assert (variable.edges[0], variable.edges[-1]) == (20, 59)
    assert_array_equal(variable.to_numbers(pd.Series(["30", "999", " "])), [30, np.nan, np.nan])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column_types": {"x": "words"}}, "column_types must map columns to one of 'nominal'"),
        ({"column_types": {"y": "nominal"}}, "column_types names 'y'"),
        ({"missing_values": {"y": [1]}}, "missing_values names 'y'"),
        ({"column_types": {"x": "numeric"}}, "'x' cannot be converted to numbers.*'nie'"),
        ({"column_types": {"x": "date"}}, "'x' cannot be converted to dates"),
        ({"column_types": {"x": "binary"}}, "'x' as binary"),
        ({"column_types": {"x": "ordered"}}, "no known order"),
        ({"levels": {"x": ["a", "b"]}}, "'x' has none of the levels"),
        ({"levels": {"x": ["nie", "nie"]}}, "each answer once"),
        ({"levels": ["Low", "High"]}, "No column has the answers Low; High"),
        ({"levels": ["nie", "selten", "oft", "imer"]}, "'imer'. Did you mean 'immer'"),
    ],
)
def test_invalid_override_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        infer_column(GERMAN * 3, **options)


@pytest.mark.parametrize(
    ("fitted", "new", "expected"),
    [
        ([True, False], ["Yes", " no", "TRUE", "0", "", None], ["yes", "no", "yes", "no", None, None]),
        (["Yes", "No"], [True, False], ["Yes", "No"]),
        (["Y", "N"], [1.0, 0.0, np.nan], ["Y", "N", None]),
        ([0, 1, 1], ["Yes", "No"], ["1", "0"]),
        (["Tea", "Not selected"], [True, False], ["Tea", "Not selected"]),
        ([1, 2.5, 2.5], pd.Categorical(["2.50", "1", "1e0"]), ["2.5", "1", "1"]),
        (["1", "2", "3+"] * 2, [2, 1], ["2", "1"]),
        (np.linspace(0, 60, 601), ["5", "1e9", "", None], ["[0, 10]", "(50, 60]", None, None]),
        (pd.date_range("2020", periods=2, tz="Asia/Tokyo"), ["2020-01-02"], ["2020-01-02"]),
        (pd.date_range("2020", periods=2, tz="Asia/Tokyo"), ["2020-01-01T15:00Z"], ["2020-01-02"]),
        (pd.date_range("2020", periods=40), [np.nan], [None]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_new_cells_are_converted_to_fitted_type(fitted, new, expected):
    assert encode_labels(infer_column(fitted), new) == expected


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (np.linspace(0, 1, 50), ["0.5", "many"]),
        ([1, 2, 2], ["1", "many"]),
        (np.linspace(0, 1, 50), pd.date_range("2020", periods=2)),
        (pd.date_range("2020", periods=40), [1, 2]),
        (pd.date_range("2020", periods=40), ["01/02/2020"]),
        (pd.timedelta_range("1h", periods=40), ["5"]),
        ([True, False], ["Oui", "Non"]),
        (["red", "blue"], [1.5, 2.5]),
    ],
)
def test_unconvertible_column_is_named(fitted, new):
    with pytest.raises(ValueError, match="Column 'x' cannot be converted"):
        encode_labels(infer_column(fitted), new)


def test_absent_column_is_named():
    with pytest.raises(ValueError, match="lacks 'x'"):
        infer_column([1, 2]).encode(pd.DataFrame({"y": [1]}))


def test_unfitted_number_takes_nearest_level():
    with pytest.warns(UnseenValueWarning, match="'x' in 5 of 6 rows"):
        labels = encode_labels(infer_column([0, 2, 10, 10]), [-4, 3, 9, 25, np.inf, 2])
    assert labels == ["0", "2", "10", "10", "10", "2"]


def test_unseen_categories_are_counted_and_reported():
    schema = infer_column(["red", "blue"])
    with pytest.warns(UnseenValueWarning, match=r"'x' in 2 of 4 rows \('green'\)") as caught:
        encoded = schema.encode(
            {"x": pd.Categorical(["green", "red", "green", None], ["green", "red", "pink"])}
        )
    assert [warning.filename for warning in caught] == [__file__]
    assert encoded.unseen == {"x": {"green": 2}}
    assert encoded.codes[0].tolist() == [2, 1, 2, 2]


def test_leaders_fitted_on_booleans_predict_from_text():
    segments = np.arange(90) % 3
    table = pd.DataFrame({f"q{item}": segments == item % 3 for item in range(6)})
    model = cw.Leaders(3, random_state=0).fit(table)
    text = table.map({True: "Yes", False: "No"}.get)
    text.iloc[0] = "Don't know"
    with pytest.warns(UnseenValueWarning, match="'q0' in 1 of 90 rows"):
        assert_array_equal(model.predict(text)[1:], model.labels_[1:])


def test_leaders_assign_numbers_beyond_fitted_range_to_nearest_end():
    table = pd.DataFrame({"orders": [0, 1, 0, 9, 10] * 8, "visits": [0, 0, 0, 10, 10] * 8})
    model = cw.Leaders(2, random_state=0).fit(table)
    with pytest.warns(UnseenValueWarning):
        labels = model.predict(pd.DataFrame({"orders": [25, -1], "visits": [30, -1]}))
    assert labels.tolist() == [model.labels_[4], model.labels_[0]]
    assert labels[0] != labels[1]


def test_subset_keeps_edges_levels_and_exclusions():
    cars = cw.datasets.load_cars()
    schema = infer_schema(cars, exclude=["make"])
    is_diesel = (cars["fuel-type"] == "diesel").to_numpy()
    subset = encode_table(cars[is_diesel], schema=schema)
    assert subset.schema == schema
    assert_array_equal(subset.codes, [codes[is_diesel] for codes in schema.encode(cars).codes])
    assert infer_schema(cars[is_diesel])["price"].edges != schema["price"].edges


def test_bins_override_only_the_intervals_of_schema():
    table = pd.DataFrame({"x": ["1", "5", "n/a", "99"]})
    schema = infer_schema(table, column_types={"x": "numeric"}, missing_values=["n/a", 99])
    encoded = encode_table(table, {"x": [0, 2, 8]}, schema=schema)
    assert (encoded.schema["x"].edges, encoded.codes[0].tolist()) == ((0, 2, 8), [0, 1, 2, 2])


def test_missing_value_overrides_equal_level():
    variable = replace(infer_column([1, 2, 3, 3])["x"], missing_values=(3,))
    assert variable.encode([3, 1]).tolist() == [3, 0]


def test_columns_outside_schema_are_inferred():
    table = pd.DataFrame({"new": ["a", "b"], "x": [1, 1], "constant": 0})
    schema = infer_schema(table.assign(x=[1, 2], other=[1, 2]).drop(columns="new"))
    assert encode_table(table, schema=schema).schema.names == ("new", "x")
    assert encode_table(table, schema=schema, include="constant").schema.names == ("new", "x", "constant")


@pytest.mark.parametrize(
    ("name", "values", "checked_code", "is_indicator"),
    [
        ("q", ["Tea", "Not selected"], 1, True),
        ("Tea", ["Tea", None], 0, True),
        ("q", ["Checked", None], 0, True),
        ("q", ["a remark", None], None, True),
        ("q", ["Yes", "No"], None, True),
        ("q", ["North", "Not sure"], None, False),
    ],
)
def test_checkbox_definition(name, values, checked_code, is_indicator):
    variable = infer_schema({name: values})[name]
    assert (variable.checked_code, variable.is_indicator) == (checked_code, is_indicator)
    assert variable.is_checkbox == (checked_code is not None)


def test_question_groups_list_their_columns():
    names = [f"How do you see these people? {item}" for item in ("Han Solo", "Yoda")]
    schema = infer_schema({name: [1, 2] for name in [*names, "age"]})
    assert schema.question_groups == {"How do you see these people?": tuple(names)}


def make_random_table(rng, n_rows=60):
    integers = rng.integers(0, rng.choice([3, 9, 40]), n_rows)
    instants = pd.Timestamp("2021-03-27") + pd.to_timedelta(integers * rng.choice([1, 10**6, 10**10]), "us")
    few = integers % 3
    columns = [
        integers,
        2**62 + few,
        few == 0,
        pd.array(integers, "Int16"),
        (integers / 10).astype(np.float32),
        np.where(few == 0, rng.choice([np.inf, -np.inf, 0]), integers * 10.0 ** rng.integers(-9, 9)),
        [Decimal(int(number)) / 4 for number in integers],
        np.array(AGREEMENT)[few],
        pd.Categorical.from_codes(few, GERMAN, ordered=True),
        pd.cut(integers, 3),
        instants,
        instants.as_unit("ns") + pd.Timedelta(1, "ns"),
        *(instants.tz_localize("UTC").tz_convert(zone) for zone in ("UTC", "Europe/Berlin")),
        instants.tz_localize(timezone(timedelta(hours=5, minutes=30))),
        pd.Categorical(instants.date),
        pd.period_range("2020", periods=40, freq=str(rng.choice(["M", "Q", "D"])))[integers],
        instants - instants[0],
        [[1, "1", (2, "a")][index] for index in few],
        [[time(9, 30), b"\xff", UUID(int=1)][index] for index in few],
        [[1]] * n_rows,
    ]
    make_names = [str, int, lambda i: i + 0.5, lambda i: ("a", i), lambda i: pd.Timestamp(2000 + i, 1, 1)]
    table = pd.DataFrame({index: pd.Series(column) for index, column in enumerate(columns)})
    table = table.apply(lambda column: column.mask(rng.random(n_rows) < rng.choice([0, 0.2])))
    names = [make_names[rng.integers(len(make_names))](index) for index in table.columns]
    table.columns = pd.Index(names, dtype=object, tupleize_cols=False)
    table.attrs["questions"] = {names[2]: "Do you smoke?"}
    return table


@pytest.mark.parametrize("seed", range(12))
def test_schema_round_trips_through_json(seed):
    table = make_random_table(np.random.default_rng(seed))
    encoded = encode_table(table, missing_values=[2, "Neutral"] if seed % 2 else None)
    restored = Schema.from_dict(json.loads(json.dumps(encoded.schema.to_dict(), allow_nan=False)))
    assert len(restored) >= 17
    assert restored == encoded.schema == pickle.loads(pickle.dumps(restored))
    assert hash(restored) == hash(encoded.schema)
    assert restored.to_dict() == encoded.schema.to_dict()
    assert_array_equal(restored.encode(table).codes, encoded.codes)


def test_dateutil_timezone_is_serialized_by_name():
    table = pd.DataFrame({"x": pd.date_range("2020", periods=300, tz="dateutil/Europe/Paris")})
    assert str(Schema.from_dict(infer_schema(table).to_dict())["x"].axis.timezone) == "Europe/Paris"


def test_unserializable_value_names_its_column():
    with pytest.raises(TypeError, match="Column 'x' cannot be serialized"):
        infer_column(list(Enum("Color", "RED BLUE"))).to_dict()


@pytest.mark.parametrize(
    "change", [{"kind": "other"}, {"labels": ["a"]}, {"axis": {"eval": []}}, {"extra": 1}]
)
def test_corrupt_data_is_rejected(change):
    data = infer_column([1, 2]).to_dict()
    data["variables"][0] |= change
    with pytest.raises(ValueError, match="not a serialized Schema"):
        Schema.from_dict(data)


@pytest.mark.parametrize(
    "fields",
    [
        {"values": [{"fraction": ["1e999999999"]}, "b"]},
        {"values": [{"fraction": ["1e999999999", None]}, "b"]},
        {"values": "ab"},
        {"labels": [1, 2]},
        {"axis": "number"},
        {"kind": "interval", "values": [], "intervals": [1, 2]},
        {"n_scale_levels": 3},
        {"n_off_scale_levels": -1},
        {"option": "a"},
        {"option": {"option": ["a", {"option_set": ["delimited", {"tuple": []}, "q", ",", 1]}, "a"]}},
    ],
)
def test_serialized_variable_with_an_invalid_field_is_rejected(fields):
    data = infer_column(["a", "b"]).to_dict()
    data["variables"][0] |= fields
    with pytest.raises(ValueError, match="not a serialized Schema"):
        Schema.from_dict(data)


def test_schema_of_binned_distributions_round_trips():
    table = pd.DataFrame({"unit": [0, 1] * 20, "x": np.arange(40) / 4})
    schema = cw.Distributions.from_groups(table, "unit").schema
    assert Schema.from_dict(schema.to_dict()) == schema
