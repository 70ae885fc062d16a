"""Measurement levels, labels and formats of SPSS and Stata files."""

import datetime
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from clamix_widgets import read_table
from clamix_widgets.io.original import read_original_cells


@pytest.fixture
def write_sav(tmp_path):
    def write(columns, **arguments):
        pyreadstat.write_sav(pd.DataFrame(columns).astype(float), str(tmp_path / "a.sav"), **arguments)
        return tmp_path / "a.sav"

    return write


def test_declared_nominal_codes_are_categories(write_sav):
    codes = np.tile(np.arange(1, 41), 3)
    path = write_sav(
        {"district": codes, "brand": codes, "age": codes, "weight": codes / 7},
        variable_measure={"district": "nominal", "brand": "nominal", "age": "scale", "weight": "nominal"},
        variable_value_labels={"brand": {1: "Acme"}},
    )
    table = read_table(path)
    assert table["district"].dtype == pd.CategoricalDtype(range(1, 41))
    assert table["brand"][:2].tolist() == ["Acme", "2"] and not table["brand"].cat.ordered
    assert table["age"].dtype == table["weight"].dtype == float


def test_labeled_non_answers_are_off_the_scale(write_sav):
    labels = {-1: "Don't know", 1: "Low", 2: "Not sure", 3: "High", 98: "Refused"}
    path = write_sav(
        {"trust": [-1, 1, 2, 3] * 5, "age": [*range(20, 39), 997], "mean": [1, 4 / 3, 2, 3] * 5},
        variable_measure={"trust": "ordinal"},
        variable_value_labels={"trust": labels, "age": {997: "Don't know"}, "mean": {1: "Sad", 3: "Glad"}},
    )
    table = read_table(path)
    assert table["trust"].dtype == pd.CategoricalDtype(
        ["Low", "Not sure", "High", "Don't know"], ordered=True
    )
    assert table["age"].max() == 38 and "997 (Don't know) as missing" in table.attrs["notes"][0]
    assert table["mean"].dtype == float
    assert read_table(path, missing=[])["age"].max() == 997
    for marker in (-1, "Don't know"):
        assert list(read_table(path, missing=[marker])["trust"].cat.categories) == ["Low", "Not sure", "High"]
    assert read_table(path, missing=[20])["age"].min() == 21


def test_spss_formats(write_sav):
    seconds = (datetime.date(2020, 4, 1) - datetime.date(1582, 10, 14)).total_seconds()
    formats = {"date": "EDATE10", "month": "MOYR8", "quarter": "QYR8", "spent": "TIME8", "start": "TIME5"}
    values = [[value, np.nan] for value in (seconds, seconds, seconds, 90_000, 3600)]
    table = read_table(write_sav(dict(zip(formats, values, strict=True)), variable_format=formats))
    assert table.iloc[0].tolist() == [
        *[pd.Timestamp(2020, 4, 1)] * 3,
        pd.Timedelta(hours=25),
        datetime.time(1),
    ]
    assert table.iloc[1].isna().all()


def test_stata_formats_and_levels(tmp_path):
    units = ["tc", "td", "tw", "tm", "tq", "th"]
    dates = pd.to_datetime(["1955-01-01", "2021-07-01", None])
    stored = pd.DataFrame(dict.fromkeys(units, dates)).assign(religion=[1, 2, 3])
    labels = {"religion": {1: "Protestant", 2: "Catholic", 3: "None"}}
    stored.to_stata(
        tmp_path / "a.dta", write_index=False, convert_dates={u: u for u in units}, value_labels=labels
    )
    table = read_table(tmp_path / "a.dta")
    pd.testing.assert_frame_equal(table[units], pd.read_stata(tmp_path / "a.dta")[units].astype("M8[us]"))
    assert list(table["religion"].cat.categories) == ["Protestant", "Catholic", "None"]
    assert not table["religion"].cat.ordered


def test_multiple_response_sets(write_sav):
    labels = {"Chess": {0: "No", 1: "Plays chess"}}
    path = write_sav({"Chess": [0, 1], "Go": [1, 1], "a": [1, 2], "b": [2, 3]}, variable_value_labels=labels)
    # pyreadstat cannot write the sets, so their record is inserted before the end of the dictionary.
    definitions = b"$games=D1 1 5 Games chess go\n$picks=C 5 Picks a b\n"
    terminator = struct.pack("<2i", 999, 0)
    record = struct.pack("<4i", 7, 7, 1, len(definitions)) + definitions
    path.write_bytes(path.read_bytes().replace(terminator, record + terminator))
    assert read_table(path).attrs["multiple_response_sets"] == {
        "games": {
            "label": "Games",
            "columns": ["Chess", "Go"],
            "counted_values": {"Chess": "Plays chess", "Go": 1},
        },
        "picks": {"label": "Picks", "columns": ["a", "b"], "counted_values": None},
    }


def test_original_cells_include_declared_missing_codes(write_sav):
    labels = {"q": {1: "Low", 9: "Refused"}}
    path = write_sav(
        {"q": [1, 2, 9], "n": [5, -1, 7]}, variable_value_labels=labels, missing_ranges={"q": [9], "n": [-1]}
    )
    assert read_original_cells(read_table(path)).values.to_dict("list") == {
        "q": ["Low", 2, "Refused"],
        "n": [5, -1, 7],
    }
    assert read_original_cells(read_table(path)).values.to_csv(index=False).split() == [
        "q,n",
        "Low,5",
        "2,-1",
        "Refused,7",
    ]
