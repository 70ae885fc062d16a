import csv
import io
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.mixture import GaussianMixture

import clamix_widgets as cw
from clamix_widgets.explain.build import build_profile
from clamix_widgets.explain.editing import create_segmentation
from clamix_widgets.explain.splitting import split_cluster
from clamix_widgets.report.export import render_table, write_table
from clamix_widgets.report.table_formats import render_rows

TEXT_POOLS = [
    ["Yes", "No", "N/A", ""],
    ["15%", "7%", "0.5%"],
    ["1", "3", "", "-20"],
    ["12.50", "3.25", "NA", "0.10"],
    ["1.10", "1.1", "1.2"],
    ["007", "042.1", "1234567890123456789"],
    ["2024-01-31T23:30:00-05:00", "2024-02-01T08:00:00+01:00"],
    ['say "hi"', "a,b", "two\nlines", " padded ", "größe 🚀"],
    ["31/01/2024", "01/02/2024"],
    ["$1,250.00", "-$3.00"],
]
CELL_POOLS = [
    ["Yes", "No", "N/A", None],
    [3, 4.5, None, "n/a"],
    [True, False],
    ["12E3", "1.10", "+44 20 7946 0958"],
    [datetime(2024, 1, 31, 23, 30), datetime(1999, 2, 1, 0, 0, 1)],
    [time(9, 30), time(17, 0, 5)],
    [timedelta(hours=30), timedelta(minutes=5)],
]


def draw_rows(pools, seed):
    rng = np.random.default_rng(seed)
    columns = [["a", "b"] * 10, list(map(str, rng.integers(0, 3, 20)))]
    columns += [
        [pools[i][j] for j in rng.integers(0, len(pools[i]), 20)] for i in rng.permutation(len(pools))
    ]
    return [
        ["group", *(f"column {index}" for index in range(1, len(columns)))],
        *map(list, zip(*columns, strict=True)),
    ]


def parse_csv(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def load_rows_sheet(content):
    return openpyxl.load_workbook(io.BytesIO(content))["Rows"]


def format_cell(cell):
    """Return the text that Excel displays for a cell of text or of a plain number."""
    if cell.data_type == "n" and cell.number_format.startswith("0."):
        return f"{cell.value:.{len(cell.number_format) - 2}f}"
    return "" if cell.value is None else str(cell.value)


@pytest.mark.parametrize("seed", range(6))
def test_cells_of_a_csv_file_are_exported_unchanged(seed, tmp_path):
    rows = draw_rows(TEXT_POOLS, seed)
    with (tmp_path / "input.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    profile = cw.ClusterProfile(cw.read_table(tmp_path / "input.csv"), "group")
    expected = [[*row, "cluster" if not index else row[0]] for index, row in enumerate(rows)]
    content, note = render_table(profile, ".csv")
    assert (parse_csv(content), note) == (expected, "")
    sheet = load_rows_sheet(render_table(profile, ".xlsx").content)
    assert [list(map(format_cell, row)) for row in sheet.iter_rows()] == expected
    assert sheet["B2"].data_type == "n"
    parquet = pq.read_table(io.BytesIO(render_table(profile, ".parquet").content))
    assert parquet["column 1"].type == pa.int64()
    for (name, *cells), column in zip(zip(*expected, strict=True), parquet.columns, strict=True):
        is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        assert column.to_pylist() == [(float(x) if x else None) if is_numeric else x for x in cells], name


@pytest.mark.parametrize("seed", range(4))
def test_cells_of_a_workbook_keep_their_types_and_formats(seed, tmp_path):
    rows, workbook = draw_rows(CELL_POOLS, seed), openpyxl.Workbook()
    for index, row in enumerate(rows):
        row.append(index / 100 if index else "share")
        workbook.active.append(row)
        workbook.active.cell(index + 1, len(row)).number_format = "0.0%"
    workbook.save(tmp_path / "input.xlsx")
    profile = cw.ClusterProfile(cw.read_table(tmp_path / "input.xlsx"), "group")
    sheet = load_rows_sheet(render_table(profile, ".xlsx").content)
    assert [list(row[:-1]) for row in sheet.values] == rows
    assert sheet.cell(2, len(rows[0])).number_format == "0.0%"
    assert "stored as text" in render_table(profile, ".parquet").note


TYPED_TABLE = pa.table(
    {
        "group": ["a", "a", "b", "b"],
        "id": [1234567890123456789, 1234567890123456790, None, 5],
        "price": pa.array(
            [Decimal("1.10"), None, Decimal("-3.25"), Decimal("12345678901234567.89")], pa.decimal128(20, 2)
        ),
        "ratio": pa.array([0.1, 0.2, None, 0.1], pa.float32()),
        "day": [date(2024, 1, 31), None, date(1850, 1, 1), date(2024, 2, 1)],
        "member": [True, None, False, True],
        "tags": [["x", "y"], [], None, ["=z"]],
    }
)


@pytest.mark.parametrize(
    "convert",
    [pa.table, pl.DataFrame, pl.LazyFrame, duckdb.from_arrow],
    ids=["arrow", "polars", "lazy", "duckdb"],
)
def test_engine_tables_keep_their_types(convert):
    profile = cw.ClusterProfile(convert(TYPED_TABLE), "group")
    parquet = pq.read_table(io.BytesIO(render_table(profile, ".parquet").content))
    assert parquet.drop_columns("cluster").to_pydict() == TYPED_TABLE.to_pydict()
    assert parquet.schema.types[1:6] == TYPED_TABLE.schema.types[1:6]
    rows = parse_csv(render_table(profile, ".csv").content)
    assert rows[1] == ["a", "1234567890123456789", "1.10", "0.1", "2024-01-31", "true", "['x', 'y']", "a"]
    cells = list(load_rows_sheet(render_table(profile, ".xlsx").content).values)
    assert cells[1][1:6] == ("1234567890123456789", 1.1, 0.1, datetime(2024, 1, 31), True)
    assert (cells[3][4], cells[4][1:3]) == ("1850-01-01", (5, "12345678901234567.89"))


def test_times_keep_their_zones_and_precision():
    zones = [UTC, timezone(timedelta(hours=-5))]
    table = pd.DataFrame(
        {
            "local": pd.to_datetime(["2024-01-31 23:30", "2024-07-01 08:00"]).tz_localize("Europe/Paris"),
            "mixed": pd.Series([datetime(2024, 1, 1, tzinfo=zone) for zone in zones], dtype=object),
            "fine": pd.to_datetime(["2024-01-01 00:00:00.000000001"] * 2),
            "day": pd.to_datetime(["2024-01-01", None]),
            "wait": pd.to_timedelta([90, 5], "min"),
        }
    )
    assert parse_csv(render_rows(table, ".csv").content)[1] == [
        "2024-01-31 23:30:00+0100",
        "2024-01-01 00:00:00+00:00",
        "2024-01-01 00:00:00.000000001",
        "2024-01-01",
        "0 days 01:30:00",
    ]
    assert list(load_rows_sheet(render_rows(table, ".xlsx").content).values)[2] == (
        "2024-07-01 08:00:00+02:00",
        "2024-01-01 00:00:00-05:00",
        "2024-01-01 00:00:00.000000001",
        None,
        timedelta(minutes=5),
    )


def test_csv_export_counts_the_escaped_cells(tmp_path):
    table = pd.DataFrame({"=a": pd.Categorical(["=x", "y", "=x", "y"]), "b": ["@z", -1, "-1,250.5", None]})
    with pytest.warns(UserWarning, match="apostrophe to 4 cells"):
        write_table(cw.ClusterProfile(table, [0, 0, 1, 1]), tmp_path / "rows.csv")
    assert parse_csv((tmp_path / "rows.csv").read_bytes())[1:4] == [
        ["'=x", "'@z", "0"],
        ["y", "-1", "0"],
        ["'=x", "-1,250.5", "1"],
    ]


def test_text_longer_than_an_excel_cell_is_rejected():
    table = pd.DataFrame({"note": ["short", "x" * 40_000]})
    with pytest.raises(ValueError, match=r"Row 2 of column 1 has 40,000 characters.*\.parquet"):
        render_rows(table, ".xlsx")
    assert len(parse_csv(render_rows(table, ".csv").content)[2][0]) == 40_000


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.LazyFrame])
def test_probabilities_of_merged_clusters_add_up(convert):
    values = np.random.default_rng(0).normal(np.repeat([0, 3, 6], 40), 1)
    model = GaussianMixture(3, random_state=0).fit(pd.DataFrame({"x": values}))
    profile = cw.ClusterProfile(convert({"x": values}), model).merge({0: "outer", 2: "outer"})
    exported = pd.read_parquet(io.BytesIO(render_table(profile, ".parquet").content))
    assert list(exported) == ["x", "cluster", "probability outer", "probability 1"]
    expected = model.predict_proba(exported[["x"]])
    np.testing.assert_allclose(
        exported.iloc[:, 2:], np.column_stack([expected[:, 0] + expected[:, 2], expected[:, 1]])
    )


def test_default_clustering_exports_probabilities_after_a_split():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(np.repeat([[0, 0], [9, 0], [0, 9]], 60, axis=0)), columns=["x", "y"])
    profile = build_profile(table, n_clusters=3)[0]
    profile = split_cluster(profile, create_segmentation(profile), profile.clusters[0])
    exported = pd.read_parquet(io.BytesIO(render_table(profile, ".parquet").content))
    assert list(exported)[3:] == [f"probability {cluster}" for cluster in profile.clusters]
    assert exported.iloc[:, 3:].sum(axis=1).tolist() == pytest.approx([1] * 180)
    assert (exported.iloc[:, 3:].idxmax(axis=1) == "probability " + exported["cluster"]).all()
