"""Files as spreadsheets and survey tools export them."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

from clamix_widgets import read_table
from clamix_widgets.io.options import AmbiguousFileError

from .test_files import CLEAN, read_cells, read_text

SALES = "shop,region,sales\na,N,1\nb,S,2\na,S,3\nb,N,4\n"


def write_workbook(write_cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        write_cells(workbook, workbook.add_worksheet())
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("first_row", [10, 300])
@pytest.mark.parametrize("closing_cell", ['the 12" one', 'size 12"', "fine"])
def test_unbalanced_quote_in_tsv_is_text(first_row, closing_cell):
    comments = ["fine"] * 400
    comments[first_row], comments[first_row + 50] = '"Best ever', closing_cell
    table = read_text(
        "id\tcomment\tscore\n" + "".join(f"{i}\t{c}\t{i % 5}\n" for i, c in enumerate(comments))
    )
    assert table["comment"].tolist() == comments


def test_unbalanced_quote_in_csv_names_the_line():
    with pytest.raises(ValueError, match="quote in line 3 ends in line 5"):
        read_text('id,comment,n\n1,a,1\n2,"Best,1\n3,b,1\n4,12" one,1\n5,c,1\n', delimiter=",")


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_multiline_quoted_cell(delimiter):
    question = "Read this.\n\n" + "\n\n".join(f"\t\t\tRule {i}" for i in range(30))
    expected = pd.DataFrame(
        {"age": range(20, 70), "note": [question, *map("note {}".format, range(49))], "n": 1}
    )
    assert_frame_equal(read_text(expected.to_csv(index=False, sep=delimiter)), expected)


@pytest.mark.parametrize("content", ["T,\n,\na,b\n1,x\n2,y\n3,z\n", "a,b,c\n,5,1\n2,6,2\n3,7,3\n"])
def test_cr_line_endings(content):
    assert_frame_equal(read_text(content.replace("\n", "\r")), read_text(content))


@pytest.mark.parametrize(
    "preamble",
    ["Panel, spring, public\n\n", "a, b, c, d, e\n\n", "# by shop, region, year\n# v2\n", "#\n# a, b\n\n"],
)
def test_preamble_with_delimiters_is_skipped(preamble):
    assert_frame_equal(read_text(preamble + SALES), read_text(SALES))


def test_header_is_not_a_preamble():
    assert list(read_text("#,name\n1,a\n2,b\n3,c\n")) == ["#", "name"]
    table = read_text("name,color,n\n\nbob,red,unknown\nann,blue,2\ncy,red,4\n")
    assert list(table) == ["name", "color", "n"] and len(table) == 3


def test_first_data_row_is_not_a_header():
    rows = "\nann,blue,2\ncy,red,4\ndi,blue,6\ned,red,8\nfi,red,8\n"
    assert read_text("name,,y\nbob,red,unknown" + rows).shape == (6, 3)
    with pytest.raises(AmbiguousFileError, match="header_rows"):
        read_text("name,,y\nbob,green,unknown" + rows)


@pytest.mark.parametrize(
    "footer",
    [
        "Total,All,10",
        "合計,,10",
        "Total,,10\nAverage,,2.5",
        "Moyenne,,2.5\nSomme,,10",
        "Totaal,,10\n\nSource: x",
    ],
)
def test_totals_are_detected_by_their_sums(footer):
    table = read_text(f"{SALES}{footer}\n")
    assert_frame_equal(table, read_text(SALES))
    assert "below the data is skipped" in table.attrs["notes"][0]


def test_total_of_formatted_numbers_in_a_long_file():
    rows = "".join(f'{i},"${i * 10:,}",{i % 3}\n' for i in range(1, 501))
    assert read_text(f'id,price,n\n{rows}Итого,"$1,252,500",501\n')["id"].tolist() == list(range(1, 501))


@pytest.mark.parametrize("rows", ["c,N,11", "a,N,10", "c,N,10\nd,S,7", "c,N,2.5"])
def test_data_rows_are_not_totals(rows):
    assert len(read_text(f"{SALES}{rows}\n")) == 5 + rows.count("\n")


@pytest.mark.parametrize(
    "row", ["Total,N,7", "Total,,7", "c,N,10", ",,10", "Base camp,,", "#5,,", "Note: call back,,", "*NSYNC,,"]
)
def test_possible_footer_is_kept_with_a_note(row):
    table = read_text(f"{SALES}{row}\n")
    assert len(table) == 5
    assert "may be a total or a footnote" in table.attrs["notes"][0]


def test_footnote_is_dropped_only_outside_the_data():
    assert len(read_text(f"{SALES}Total,N,7\n\nSource: x\n\nNote: y\n")) == 5
    assert len(read_text(f"{SALES}Source: x\n")) == 4
    assert len(read_text(f"{SALES}c,N\nBase camp\n")) == 6
    assert len(read_text(f"{SALES},,\nSource: x,,\n")) == 4
    assert len(read_text(f"{SALES}Base camp,,\n".replace("\n", "\n\n"))) == 5
    assert read_text("id,x\n1,a\n2,b\n3,a\nSource: x,\n")["id"].tolist() == [1, 2, 3]
    assert len(read_text("id,x\n1,a\n2,b\n3,a\n#4,\n")) == 4


def test_unlabeled_total_is_dropped_only_if_chance_cannot_explain_it():
    header = "shop,x,y\n"
    assert len(read_text(header + "a,12.31,407\nb,48.07,311\nc,9.5,95\nd,30.02,18\n,99.9,831\n")) == 4
    assert len(read_text(header + "a,1000,2000\nb,2000,4000\nc,3000,6000\nd,4000,8000\ne,10000,20000\n")) == 5


@pytest.mark.parametrize(
    ("title", "content"),
    [
        ("Sales, by shop, spring\n", SALES),
        ("Sales,May,2024\n", SALES),
        ("Sales, by shop, spring\n", "shop,cost,sales\na,5,1\nb,7,2\nc,6,2\n"),
        ("Staff, spring\n", "name,city\nann,Rome\nbob,Paris\n"),
        ("Staff, spring\n\n", "name,city\nann,Rome\nbob,Paris\n"),
        ("Staff,spring\n", "role,city\n" + "cook,Rome\nclerk,Paris\n" * 20),
    ],
)
def test_title_with_the_field_count_of_the_table_names_the_option(title, content):
    with pytest.raises(AmbiguousFileError, match=r"may be a title.*skip_rows") as error:
        read_text(title + content)
    title_choice, header_choice = error.value.choices
    assert_frame_equal(read_text(title + content, skip_rows=title_choice), read_text(content))
    assert read_text(title + content, skip_rows=header_choice, header_rows=1).columns[0] == title[:5]


def test_title_that_resembles_a_header_above_units_names_both_options():
    with pytest.raises(AmbiguousFileError, match=r"title, use the option skip_rows.*header_rows=2"):
        read_text("Sales,May\ncost,sales\n5,1\n7,2\n6,2\n")


def test_geometric_series_has_no_total():
    assert len(read_text("step,size\ns,1\n" + "".join(f"s{i},{2**i}\n" for i in range(30)))) == 31
    assert len(read_text("step,size\n" + "".join(f"s{i},{2**i}\n" for i in range(14)))) == 14


def test_table_above_a_legend_is_not_a_preamble():
    assert list(read_text(SALES * 2 + "\nkey,code,meaning\nN,1,north\nS,2,south\n")) == [
        "shop",
        "region",
        "sales",
    ]


def test_truncated_file_is_noted():
    assert "truncated" in read_text(SALES + "c,N").attrs["notes"][0]
    assert read_text(SALES + "c,N,").attrs["notes"] == read_text(SALES.strip()).attrs["notes"] == []


@pytest.mark.parametrize("import_ids", ["", '"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}"\n'])
def test_qualtrics_header(import_ids):
    table = read_text(f"ResponseId,Q1\nResponse ID,How many cups?\n{import_ids}R_1,3\nR_2,5\n")
    assert table.to_dict("list") == {"ResponseId": ["R_1", "R_2"], "Q1": [3, 5]}
    assert table.attrs["questions"]["Q1"] == "How many cups?"


def test_comma_separated_codes_are_not_decimals():
    table = read_text('choices,score\n"1,2",1.250\n"2,3",2.125\n3,3.500\n')
    assert table.to_dict("list") == {"choices": ["1,2", "2,3", "3"], "score": [1.25, 2.125, 3.5]}
    assert read_cells("1,2", "2,3", decimal=",") == read_cells("1,2", "2,3", delimiter=";") == [1.2, 2.3]
    assert read_cells("7,25", "0,5") == [7.25, 0.5]
    with pytest.raises(AmbiguousFileError, match="decimal"):
        read_text('choices,score\n"3,2",1.250\n"2,1",2.125\n')


def test_exponent_without_sign_or_fraction_is_a_code():
    assert read_cells("12E3", "45") == ["12E3", "45"]
    assert read_cells("1.2E3", "1E+2", "1e2") == [1200, 100, 100]


def test_two_digit_years():
    assert [day.year for day in read_cells("1/31/66", "1/31/30", "1/31/99")] == [1966, 2030, 1999]
    assert [day.year for day in read_cells("1/31/55", "1/31/45", "1/31/05", name="born")] == [
        1955,
        1945,
        2005,
    ]


def test_times_and_durations():
    expected = [datetime.time(8, 5), datetime.time(0, 30), None, datetime.time(13, 0, 9)]
    assert read_cells("8:05", "12:30 AM", "", "1:00:09 pm") == expected
    assert read_cells("0:00:30", "25:00:00") == [pd.Timedelta(seconds=30), pd.Timedelta(hours=25)]
    assert read_cells("45:30", "12:10") == ["45:30", "12:10"]


@pytest.mark.parametrize(
    ("zone", "expected"),
    [("GMT+1", "13:31:07Z"), ("GMT-3:30", "18:01:07Z"), ("EST", "14:31:07"), ("MESZ", "14:31:07")],
)
def test_google_forms_timestamps(zone, expected):
    assert read_cells(f"2024/01/15 2:31:07 PM {zone}") == [pd.Timestamp(f"2024-01-15T{expected}")]


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1251", "Москва"), ("gb18030", "北京"), ("cp932", "ソフト"), ("cp949", "서울")]
)
def test_other_code_page_names_the_option(encoding, word):
    content = CLEAN.replace("Zoë", word).replace("José", "Jo")
    with pytest.raises(AmbiguousFileError, match=f"encoding='{encoding}' \\([\\w ]+: {word}\\)"):
        read_text(content, encoding)
    assert read_text(content, encoding, encoding=encoding)["name"][0] == word


def test_workbook_cells_keep_their_types():
    def write_cells(workbook, sheet):
        sheet.write_row(0, 0, ["segment", "share", "version", "code", "count", "elapsed"])
        sheet.merge_range(1, 0, 2, 0, "Young")
        sheet.write(3, 0, "Old")
        sheet.write(1, 1, 0.25, workbook.add_format({"num_format": "0%"}))
        sheet.write_column(2, 1, ["25%", 25])
        sheet.write_column(1, 2, ["1.10", "1.1", "2"])
        sheet.write_column(1, 3, ["12E3", "7", "8"])
        sheet.write_column(1, 4, ["1", 2, "3"])
        sheet.write(1, 5, 0.5, workbook.add_format({"num_format": "h:mm:ss"}))
        sheet.write_column(2, 5, [1.5, 2], workbook.add_format({"num_format": "[h]:mm:ss"}))

    assert read_table(write_workbook(write_cells), name="a.xlsx").to_dict("list") == {
        "segment": ["Young", "Young", "Old"],
        "share": [25, 25, 25],
        "version": ["1.10", "1.1", "2"],
        "code": ["12E3", "7", "8"],
        "count": [1, 2, 3],
        "elapsed": [pd.Timedelta(hours=hours) for hours in (12, 36, 48)],
    }


def test_missing_option_applies_to_parquet():
    stored = pd.DataFrame(
        {"n": [1, -99], "text": ["a", "Refused"], "category": pd.Categorical(["Refused", "b"])}
    )
    table = read_table(io.BytesIO(stored.to_parquet()), name="a.parquet", missing=[-99, "Refused"])
    np.testing.assert_array_equal(table.isna(), [[False, False, True], [True, True, False]])


@pytest.mark.parametrize("title", ["Sales, north", "Sales, by shop, in May, 2020, final"])
def test_title_with_commas_directly_above_the_header_is_skipped(title):
    table = read_table(io.BytesIO(f"{title}\nshop,units,price\na,1,2\nb,3,4\nc,5,7\n".encode()))
    assert (list(table), len(table)) == (["shop", "units", "price"], 3)
