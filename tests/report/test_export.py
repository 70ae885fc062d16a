import csv
import io
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest

import clamix_widgets as cw
from clamix_widgets.explain.separation import compute_separation
from clamix_widgets.report.export import render_report
from tests.report.parsers import FORMATS, extract_text, load_pdf, load_workbook, parse_values_sheet

FORMULAS = [
    "=1+1",
    "+SUM(A1)",
    "-2+3",
    "@cmd",
    "\t=1",
    " =1",
    "{=1+1}",
    "<r><t>x</t></r>",
    "http://example.invalid",
]


@pytest.fixture(scope="module")
def cars():
    table = cw.datasets.load_cars()[["drive-wheels", "body-style", "price", "num-of-doors", "length"]]
    return cw.ClusterProfile(table, "drive-wheels")


def read_csv(profile):
    return list(csv.reader(io.StringIO(render_report(profile, ".csv").decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("suffix", FORMATS)
def test_report_contains_the_rules_and_descriptions(cars, suffix):
    text = " ".join(extract_text(cars, suffix, against="rest", title="Cars of 1985").split())
    assert "Cars of 1985" in text
    assert f"3 clusters ({compute_separation(cars).text})" in text
    for cluster in cars.clusters:
        assert cars.rule(cluster).text in text
        assert all(sentence in text for sentence in cars.describe(cluster, "rest").split(". "))


def test_workbook_contains_sizes_specificity_and_shaded_shares(cars):
    workbook, table = load_workbook(cars), cw.datasets.load_cars()
    assert [row[:2] for row in list(workbook["Clusters"].values)[4:]] == list(cars.sizes.items())
    specificities = [row[1:] for row in list(workbook["Specificity"].values)[4:]]
    np.testing.assert_allclose(specificities, cars.specificity().T)
    values = parse_values_sheet(workbook)
    shares = pd.crosstab(table["body-style"], table["drive-wheels"], normalize="columns", margins=True)
    for body, (*cluster_shares, overall) in shares.iterrows():
        total, *cells = values["body-style", body]
        assert [cell.value for cell in (*cells, total)] == pytest.approx([*cluster_shares, overall])
        for cell, share in zip(cells, cluster_shares, strict=True):
            assert ("▲" in cell.number_format) == (share - overall >= 0.1)
            assert ("▼" in cell.number_format) == (share - overall <= -0.1)
            assert (cell.fill.fill_type == "solid") == (abs(share - overall) >= 0.1)
    means = [table["price"].mean(), *table.groupby("drive-wheels")["price"].mean()]
    assert [cell.value for cell in values["price", "mean"]] == pytest.approx(means)


def test_pdf_has_a4_pages_without_raster_images(cars):
    pages = load_pdf(cars).pages
    assert {(round(page.mediabox.width), round(page.mediabox.height)) for page in pages} == {(595, 842)}
    assert not any(page.images for page in pages)
    assert [page.extract_text().split()[0] for page in pages[-3:]] == list(cars.clusters)


def test_text_is_never_a_formula():
    table = pd.DataFrame({"=name": FORMULAS * 3, "change": ["-5", "+1.5", "-"] * 9, "n": [-1, 2, 3] * 9})
    profile = cw.ClusterProfile(table.set_axis([f"=r{i}" for i in range(27)]), ["=a", "=b", "=c"] * 9)
    workbook = load_workbook(profile, include_rows=True, title="=title")
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    assert [row[1] for row in workbook["Rows"].values] == ["=name", *FORMULAS * 3]
    header, *rows = read_csv(profile)
    assert header == ["index", "'=name", "change", "n", "cluster"]
    assert [row[1] for row in rows[:9]] == [f"'{text}" for text in FORMULAS[:6]] + FORMULAS[6:]
    assert [rows[0][0], *rows[0][2:]] == ["'=r0", "-5", "-1", "'=a"]


def test_csv_contains_the_table_and_current_labels():
    table = pd.DataFrame({"cluster": list("xyxy"), "größe": [1.5, None, 1.5, 2.0]})
    profile = cw.ClusterProfile(table, [0, 1, np.nan, 3])
    assert read_csv(profile)[:4] == [
        ["cluster", "größe", "cluster_"],
        ["x", "1.5", "0"],
        ["y", "", "1"],
        ["x", "1.5", ""],
    ]
    assert [row[-1] for row in read_csv(profile.merge({0: "small", 3: "small"}))[1:]] == [
        "small",
        "1",
        "",
        "small",
    ]
    assert read_csv(cw.ClusterProfile(table, "cluster"))[0] == ["cluster", "größe"]
    assert list(table.columns) == ["cluster", "größe"]


ROW_INDICES = np.arange(24)
UNUSUAL_COLUMNS = {
    "when": pd.date_range("2020", periods=24, freq="37h", tz="Europe/Paris"),
    "long": pd.to_timedelta(ROW_INDICES, "h"),
    "far": np.where(ROW_INDICES > 20, np.inf, ROW_INDICES),
    "lists": [[1]] * 24,
    7: ROW_INDICES % 3,
    "$a$ <b>\x01": ["$\\bad$", "x"] * 12,
}
EDGE_CASES = {
    "odd types": lambda: cw.ClusterProfile(
        pd.DataFrame(UNUSUAL_COLUMNS), np.where(ROW_INDICES < 4, -1, ROW_INDICES // 12)
    ),
    "one cluster": lambda: cw.ClusterProfile(pd.DataFrame({"x": ROW_INDICES % 3}), ROW_INDICES * 0),
    "one row": lambda: cw.ClusterProfile(pd.DataFrame({"x": ROW_INDICES * 1.5}), ROW_INDICES == 0),
    "no weight": lambda: cw.ClusterProfile(
        pd.DataFrame({"x": ROW_INDICES * 1.5}), ROW_INDICES // 8, ROW_INDICES // 8
    ),
    "background": lambda: cw.ClusterProfile(
        pd.DataFrame({"x": ROW_INDICES % 3, "y": ROW_INDICES % 2}), ROW_INDICES % 3, inputs=["x"]
    ),
    "units": lambda: cw.ClusterProfile(
        cw.datasets.load_pyramids().take(ROW_INDICES), np.where(ROW_INDICES, ROW_INDICES % 2, 2)
    ),
    "lazy": lambda: cw.ClusterProfile(
        pl.LazyFrame({"x": ROW_INDICES * 1.5, "k": ROW_INDICES % 3}), "k"
    ).merge({0: "a"}),
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_case_profiles_render_complete_reports(case):
    profile = EDGE_CASES[case]()
    for suffix in FORMATS:
        assert profile.format_title(profile.clusters[-1]) in extract_text(profile, suffix)
    assert load_workbook(profile, include_rows=True)["Rows"].max_row == len(read_csv(profile)) == 25
    page = render_report(profile, ".html", include_rows=True).decode()
    assert [part.count("<tr><td>") for part in page.split("<details>")[1:]] == profile.row_counts.tolist()


def test_failed_write_keeps_the_existing_file_and_removes_the_temporary_file(cars, tmp_path, monkeypatch):
    path = tmp_path / "report.HTML"
    path.write_text("old")
    path.chmod(0o600)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(OSError, match=r"No space.*report\.HTML"):
            cw.write_report(cars, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    cw.write_report(cars, path)
    assert path.read_bytes() == render_report(cars, ".html")
    assert path.stat().st_mode & 0o777 == 0o600


def test_invalid_arguments_name_the_cause(cars, tmp_path):
    with pytest.raises(ValueError, match=r"\.xlsx.*got '\.docx'"):
        cw.write_report(cars, tmp_path / "report.docx")
    with pytest.raises(FileNotFoundError, match=r"directory .*absent does not exist"):
        cw.write_report(cars, tmp_path / "absent" / "report.html")
    with pytest.raises(ValueError, match="against must be"):
        cw.write_report(cars, tmp_path / "report.html", against="nobody")
    with pytest.raises(TypeError, match="ClusterProfile"):
        cw.write_report(pd.DataFrame(), tmp_path / "report.html")
    rows = np.arange(60_000)
    with pytest.raises(ValueError, match=r"60,000 rows.*\.csv"):
        render_report(cw.ClusterProfile({"x": rows % 3}, rows % 2), ".html", include_rows=True)
    with pytest.raises(ValueError, match="limit of 500"):
        render_report(cw.ClusterProfile({"x": rows % 3}, rows % 501), ".pdf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", FORMATS)
def test_report_contains_the_outcomes(suffix):
    table = pd.DataFrame(
        {
            "group": ["a", "b"] * 20,
            "revenue": np.tile([100.0, 900.0], 20) + np.arange(40),
            "churned": [True, False] * 10 + [False] * 20,
            "joined": pd.date_range("2020", periods=40),
            "plan": ["basic", "plus", "pro", "pro"] * 10,
        }
    )
    profile = cw.ClusterProfile(table, "group", outcomes=["revenue", "churned", "joined", "plan"])
    text = extract_text(profile, suffix)
    assert all(part in text for part in ("Outcome", "Overall", "plan: pro", "2020-01-2", "▲"))
    if suffix == ".xlsx":
        rows = list(load_workbook(profile)["Outcomes"].values)
        expected = profile.summarize_outcomes().loc[
            ("revenue", "b"), ["base", "mean", "ci_low", "ci_high", "median"]
        ]
        assert (rows[5][0], *rows[5][1:6]) == (profile.format_title("b"), *map(pytest.approx, expected))
    else:
        assert "920" in text and "177" in text
