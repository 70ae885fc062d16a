import csv
import datetime
import io
import json
import pickle

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from clamix_widgets import read_table
from clamix_widgets.io.original import read_original_cells

from .test_exports import write_workbook
from .test_files import read_text

CELL_POOLS = [
    ["Yes", "No", ""],
    ["N/A", "NA", "ok", " padded ", "two\nlines", 'a "quote"', "=1+1", "é;,"],
    ["15%", "7.50%", "-"],
    ["3", "", "1e2", "4.0"],
    ["2024-01-31T23:30:00-05:00", "2024-02-01T08:00:00+01:00"],
    ["1234567890123456789", "007"],
]


@pytest.mark.parametrize("seed", range(12))
def test_csv_cells_round_trip(seed):
    rng = np.random.default_rng(seed)
    rows = [[f"row {i}", *(str(rng.choice(pool)) for pool in CELL_POOLS)] for i in range(30)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=",;\t"[seed % 3])
    writer.writerows([["Title"], [], list("abcdefg"), *rows[:9], [""] * 7, [], *rows[9:], ["Source: x"]])
    table = read_text(file.getvalue())
    assert read_original_cells(table).values.to_numpy().tolist() == rows
    subset = table.sample(10, random_state=seed)
    assert read_original_cells(subset).values.to_numpy().tolist() == [rows[i] for i in subset.index]


def test_edited_columns_are_not_replaced():
    table = read_text("share,member,member\n15%,Yes,1\n7%,No,2\n1%,No,3\n")
    original = read_original_cells(table.assign(share=table["share"] * 2, cluster=1))
    assert original.values.iloc[0].tolist() == [30, "Yes", "1", 1]
    assert original.headers == {"member (2)": "member"}
    assert read_original_cells(table[::-1].reset_index(drop=True)).values["share"].tolist() == [
        "1%",
        "7%",
        "15%",
    ]
    assert read_original_cells(table.set_axis([7, 8, 9])).values.loc[8, "share"] == "7%"


def test_removed_file_has_no_original_cells(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,b\n1,x\n2,y\n")
    table = read_table(path)
    assert read_original_cells(table).values["a"].tolist() == ["1", "2"]
    path.unlink()
    assert read_original_cells(table) is None


def test_source_is_shared_by_copies_and_serialized_as_a_name():
    table = read_text("a,secret\n1,hidden\n2,y\n", name="a.csv")[["a"]]
    assert table.copy().attrs["source"] is table.attrs["source"]
    assert json.loads(json.dumps(table.attrs))["source"] == "a.csv"
    assert b"hidden" not in pickle.dumps(table)


def test_workbook_cells_keep_types_and_formats():
    def write_cells(workbook, sheet):
        sheet.write(0, 0, "Title")
        sheet.write_row(2, 1, ["share", "mixed", "day"])
        for row, cells in ((3, [0.15, "N/A"]), (5, [0.5, 3]), (6, [None, True])):
            sheet.write(row, 1, cells[0], workbook.add_format({"num_format": "0%"}))
            sheet.write(row, 2, cells[1])
            sheet.write(row, 3, datetime.date(2024, 1, row), workbook.add_format({"num_format": "d mmm yy"}))

    original = read_original_cells(read_table(write_workbook(write_cells), name="a.xlsx"))
    assert list(map(repr, original.values["mixed"])) == ["'N/A'", "3", "True"]
    assert original.values["share"].tolist() == [0.15, 0.5, None]
    assert original.values["day"][1] == datetime.date(2024, 1, 5)
    formats = {name: codes.tolist() for name, codes in original.number_formats.items()}
    assert formats == {"share": ["0%"] * 3, "day": ["d mmm yy"] * 3}


def test_parquet_integers_are_exact(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"id": [2**62 + 1, None, -99]}), tmp_path / "a.parquet")
    original = read_original_cells(read_table(tmp_path / "a.parquet", missing=[-99]))
    assert original.values["id"].tolist() == [2**62 + 1, pd.NA, -99]
