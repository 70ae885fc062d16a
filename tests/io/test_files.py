import datetime
import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from clamix_widgets import read_table
from clamix_widgets.io.layout import HEAD_ROW_COUNT
from clamix_widgets.io.options import AmbiguousFileError

CLEAN = """name,country,postcode,price,bought,member,answer
Zoë,NA,01234,1234.5,2024-01-15,yes,None
José,DE,90210,12.25,2024-02-03,no,Some
Ann,FR,00501,-7.75,2023-12-25,yes,Many
Bob,NA,10001,,2024-03-04,no,None
"""
SEMICOLONS = CLEAN.replace(",", ";")
HEADER, BODY = CLEAN.split("\n", 1)


def read_text(content, file_encoding="utf-8", **options):
    return read_table(io.BytesIO(content.encode(file_encoding)), **options)


def read_cells(*values, delimiter=",", name="x", **options):
    """Read `values` as one CSV column, and return it as a list with None for missing values."""
    rows = [f'"{value}"{delimiter}{"ab"[i % 2]}' for i, value in enumerate(values)]
    column = read_text("\n".join([f"{name}{delimiter}other", *rows]), **options)[name]
    return [None if pd.isna(value) else value for value in column]


def format_dates(date_format):
    text = CLEAN
    for day in ("2024-01-15", "2024-02-03", "2023-12-25", "2024-03-04"):
        text = text.replace(day, datetime.date.fromisoformat(day).strftime(date_format))
    return text


def test_clean_file_keeps_codes_as_text_and_infers_other_types():
    table = read_text(CLEAN)
    assert table["country"].tolist() == ["NA", "DE", "FR", "NA"]
    assert table["postcode"].tolist() == ["01234", "90210", "00501", "10001"]
    assert table["answer"].tolist() == ["None", "Some", "Many", "None"]
    np.testing.assert_array_equal(table["price"], [1234.5, 12.25, -7.75, np.nan])
    assert table["member"].dtype == bool and table["member"].tolist() == [True, False, True, False]
    assert table["bought"][1] == pd.Timestamp(2024, 2, 3)
    assert table.attrs["notes"] == []


VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234,5", "1.234,5"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234,5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "accountant": CLEAN.replace("-7.75", "(7.75)"),
    "minus sign": CLEAN.replace("-7.75", "−7.75"),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("12.25", "$12.25").replace("-7.75", "-$7.75"),
    "title": "Sales, by customer\n\n" + CLEAN,
    "padded title": "Sales;;;;;;\nExported:;2024-05-01;;;;;\n;;;;;;\n" + SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "empty rows": HEADER + "\n\n" + BODY.replace("\n", "\n,,,,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "totals and source": CLEAN + "Total,,,1239,,,\n\nSource: our shop\n",
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "true and false": CLEAN.replace("yes", "TRUE").replace(",no,", ",False,"),
    **{
        f"missing {m}": CLEAN.replace(",,", f",{m},")
        for m in ("NA", "n/a", "NULL", "#DIV/0!", "-", "None", ".")
    },
    **{
        date_format: format_dates(date_format)
        for date_format in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y")
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_formatting_variant_equals_clean_file(variant):
    assert_frame_equal(read_text(VARIANTS[variant]), read_text(CLEAN))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(encoding):
    assert_frame_equal(read_text(CLEAN, encoding), read_text(CLEAN))


@pytest.mark.parametrize(
    "word", ["£5 or less", "don’t know", "São Paulo", "Malmö", "Größe", "20 °C – warm", "€"]
)
def test_cp1252_character_in_last_row_is_decoded(word):
    assert read_text("a,b\n" + "plain,1\n" * 30_000 + f"{word},2\n", "cp1252")["a"].iloc[-1] == word


def test_wrong_encoding_option_is_rejected():
    with pytest.raises(ValueError, match="not utf-8 text"):
        read_text(CLEAN, "cp1252", encoding="utf-8")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["red", "NA", "blue", "N/A"], ["red", None, "blue", None]),
        (["EMEA", "NA", "APAC"], ["EMEA", "NA", "APAC"]),
        (["1", "None", "2"], ["1", "None", "2"]),
        (["Yes", "No", "None"], ["Yes", "No", "None"]),
        (["True", "False", "None"], [True, False, None]),
        (["F", "F"], ["F", "F"]),
        (["+", "-"], ["+", "-"]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["3 kg", "4 lb"], ["3 kg", "4 lb"]),
        (["1", "2", "3 plus"], ["1", "2", "3 plus"]),
        (["1A", "2A"], ["1A", "2A"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["18-29", "30-44"], ["18-29", "30-44"]),
        (
            ["1234567890123456789", "1234567890123456788", ""],
            ["1234567890123456789", "1234567890123456788", None],
        ),
        (["=1+1", "<b>x</b>"], ["=1+1", "<b>x</b>"]),
        (
            ["2024-03-31T01:30+01:00", "2024-03-31T03:30+02:00"],
            [pd.Timestamp(f"2024-03-31T0{h}:30Z") for h in (0, 1)],
        ),
    ],
)
def test_column_type_inference(texts, expected):
    assert read_cells(*texts) == expected


def test_column_with_mixed_date_formats():
    texts = {
        "2024-1-5": "2024-01-05",
        "2024/01/05 7:08": "2024-01-05 07:08",
        "2024-01-05T07:08:09.25": "2024-01-05 07:08:09.25",
        "1/31/24 12:05 AM": "2024-01-31 00:05",
        "2/3/1999, 1:05:06pm": "1999-02-03 13:05:06",
        "1st Sept. 2024": "2024-09-01",
        "22nd september 2024": "2024-09-22",
        "05-MAY-70": "1970-05-05",
        "March 3rd, 2024": "2024-03-03",
    }
    assert read_cells(*texts) == list(map(pd.Timestamp, texts.values()))
    zoned = read_cells("2024-01-05 07:00 UTC", "2024-01-05T07:00:00Z", "2024-01-05 09:00:00+02")
    assert zoned == [pd.Timestamp("2024-01-05T07:00Z")] * 3
    for invalid_text in ("2024-02-30", "today", "2024"):
        assert read_cells("2024-01-05", invalid_text) == ["2024-01-05", invalid_text]


def test_last_row_determines_date_order():
    days = [f"{day}/{month}/2024" for day in range(1, 13) for month in range(1, 13)]
    assert read_cells(*days, "1/13/2024")[1] == pd.Timestamp(2024, 1, 2)
    assert read_cells(*days, "13/1/2024")[1] == pd.Timestamp(2024, 2, 1)


def test_options_override_default_missing_values():
    assert read_cells("red", "NA", "N/A", missing=[]) == ["red", "NA", "N/A"]
    assert read_cells("4", "-99", "Refused", "5", missing=[-99, "Refused"]) == [4, None, None, 5]
    assert read_cells("1", "2.50", text="x") == ["1", "2.50"]
    assert read_cells("Europe", "NA", name="region") == ["Europe", "NA"]


def test_an_ambiguous_number_or_date_names_the_option():
    with pytest.raises(AmbiguousFileError, match=r"'x' contains 1\.234.*decimal='\.'.*decimal=','"):
        read_cells("1.234", "17", delimiter=";")
    assert read_cells("1.234", "17", delimiter=";", decimal=",") == [1234, 17]
    assert read_cells("1.234", "17", delimiter=";", decimal=".") == [1.234, 17]
    with pytest.raises(AmbiguousFileError, match=r"01/02/2024.*date_order='dmy'") as error:
        read_cells("01/02/2024", "03/03/2024")
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)
    assert read_cells("01/02/2024", date_order="dmy") == [pd.Timestamp(2024, 2, 1)]
    assert read_cells("01/02/2024", date_order="mdy") == [pd.Timestamp(2024, 1, 2)]


def test_unambiguous_column_determines_format_of_others():
    table = read_text("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n2.000;1,25;03/04/2024;01/01/2024\n")
    assert table["a"].tolist() == [1234, 2000]
    assert table["c"][0] == pd.Timestamp(2024, 2, 1)


@pytest.mark.parametrize(
    ("head_value", "last_value", "expected"),
    [
        ("90210", "01234", "01234"),
        ("7", "1.234,5", 1234.5),
        ("7", "Refused", "Refused"),
        ("0,5", "1.000", 1000),
    ],
)
def test_format_change_after_head_rows_is_parsed(tmp_path, head_value, last_value, expected):
    path = tmp_path / "long.csv"
    path.write_text("x;y\n" + f"{head_value};a\n" * 2 * HEAD_ROW_COUNT + f"{last_value};b\n")
    assert read_table(path)["x"].iloc[-1] == expected


def test_high_cardinality_text_is_normalized():
    ids = [f"C{number:05}" for number in range(1500)]
    assert read_cells(*[f"{text}\u00a0" for text in ids], "N/A", "") == [*ids, None, None]


def test_probable_data_errors_are_noted():
    assert "'about 3'" in read_text("a,b\n1,x\n2,x\n4,x\nabout 3,x\n").attrs["notes"][0]
    assert "'Some' and 'some'" in read_text("a,b\nSome,1\nsome,2\n").attrs["notes"][0]
    assert "'Total'" in read_text(VARIANTS["totals and source"]).attrs["notes"][1]


def test_header_rows():
    grouped = "id,Rate,,Age\n,Han,Leia,Response\n1,4,5,20\n2,3,1,31\n3,2,2,45\n"
    assert list(read_text(grouped)) == ["id", "Han", "Leia", "Age"]
    assert read_text(grouped).attrs["header_groups"] == {"Han": "Rate", "Leia": "Rate"}
    checkboxes = read_text(
        "id,Seen? Tick all.,,Rank,\n,Han,Leia,Han,Leia\n1,Han,,1,2\n2,Han,Leia,2,1\n3,,,1,2\n"
    )
    assert list(checkboxes) == ["id", "Han (Seen?)", "Leia (Seen?)", "Han (Rank)", "Leia (Rank)"]
    assert checkboxes["Leia (Seen?)"].fillna("").tolist() == ["", "Leia", ""]
    (seen,) = checkboxes.attrs["multiple_response_sets"].values()
    assert seen["label"] == "Seen?" and seen["counted_values"] == {
        "Han (Seen?)": "Han",
        "Leia (Seen?)": "Leia",
    }
    units = "price,mass\nEUR,kg\n1,2\n3,4\n"
    with pytest.raises(AmbiguousFileError, match="header_rows=2"):
        read_text(units)
    assert list(read_text(units, header_rows=2)) == ["price (EUR)", "mass (kg)"]
    headerless = "5.1,3.5,setosa\n4.9,3.0,setosa\n4.7,3.2,setosa\n"
    with pytest.raises(AmbiguousFileError, match="header_rows=0"):
        read_text(headerless)
    assert read_text(headerless, header_rows=0).shape == (3, 3)
    assert list(read_text("land,2020,2021\na,1,2\nb,3,4\nc,5,6\n")) == ["land", "2020", "2021"]
    assert list(read_text(",a,a\n0,1,2\n1,3,4\n")) == ["column 1", "a", "a (2)"]
    assert list(read_text(",a\nx,1\ny,3\n")) == ["column 1", "a"]
    assert list(read_text("x,y\na,b\n1,2\n", skip_rows=1)) == ["a", "b"]
    assert read_text("full name\nAnn Lee\nBob Ray\n")["full name"].tolist() == ["Ann Lee", "Bob Ray"]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.csv", "empty"),
        (b"", "a.xlsx", "empty"),
        (b"a,b\n", "a.csv", "no rows"),
        (b"a,b\n1,2\nSmith, J,3\n4,5\n", "a.csv", "Row 3 has 3 cells"),
        (b"a,b\n" + b"1,2\n" * 300 + b"1,2,3\n", "a.csv", "line 302"),
        (b'a,b\n1,2\n1,2\n1,2\n3,"open\n4,5\n', "a.csv", "unbalanced quote"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "a.csv", "not text"),
        (pickle.dumps([1]), "a.pkl", r"\.pkl files are not supported"),
        *[(b"a,b\n1,2\n", f"a.{suffix}", "not a readable") for suffix in ("xlsx", "parquet", "sav", "dta")],
    ],
)
def test_invalid_file_error_names_the_cause(content, name, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(io.BytesIO(content), name=name)


def test_a_missing_extra_gives_the_install_command():
    # A new process is required, because a lazy import is resolved only once.
    code = (
        "import io, sys; sys.modules['pyreadstat'] = None; import clamix_widgets as cw;"
        "cw.read_table(io.BytesIO(), name='a.sav')"
    )
    stderr = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    last_line = stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: Reading .sav files needs pyreadstat")
    assert 'pip install ".[files]"' in last_line


def test_excel_and_parquet_equal_the_csv(tmp_path):
    clean = read_text(CLEAN)
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="xlsxwriter") as writer:
        clean.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"].write(0, 0, "Sales")
    clean.to_parquet(tmp_path / "a.parquet")
    assert_frame_equal(read_table(tmp_path / "a.XLSX"), clean)
    assert_frame_equal(read_table(tmp_path / "a.parquet"), clean)


@pytest.mark.parametrize("cover", [{"About": ["Our survey"] * 9}, {"About": ["Our survey"], "By": ["us"]}])
def test_cover_sheet_is_skipped(tmp_path, cover):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(cover).to_excel(writer, sheet_name="Cover", index=False)
        pd.DataFrame({"x": [1.234, "n/a", 2.345]}).assign(y=1).to_excel(
            writer, sheet_name="Data", index=False
        )
    if len(cover) == 1:
        assert read_table(path).attrs["notes"] == ["Sheet 'Data' is read, of 2 (option: sheet)."]
    else:
        with pytest.raises(AmbiguousFileError, match="sheet='Data'"):
            read_table(path)
    np.testing.assert_array_equal(read_table(path, sheet="Data")["x"], [1.234, np.nan, 2.345])
    assert read_table(path, sheet=1).shape == (3, 2)


@pytest.mark.parametrize(("suffix", "write"), [("sav", pyreadstat.write_sav), ("dta", pyreadstat.write_dta)])
def test_value_labels_keep_their_order(tmp_path, suffix, write):
    path = tmp_path / f"a.{suffix}"
    codes = pd.DataFrame({"often": [3, 1, 2, np.nan] * 5, "score": [1, 2, 5, 5] * 5, "age": range(20, 40)})
    labels = {
        "often": {1: "Never", 2: "Sometimes", 3: "Always"},
        "score": {1: "Bad", 5: "Good"},
        "age": {99: "?"},
    }
    write(codes, str(path), variable_value_labels=labels)
    table = read_table(path)
    assert table["often"].cat.ordered and list(table["often"].cat.categories) == [
        "Never",
        "Sometimes",
        "Always",
    ]
    assert table["often"][:3].tolist() == ["Always", "Never", "Sometimes"] and pd.isna(table["often"][3])
    assert list(table["score"].cat.categories) == ["Bad", "2", "Good"]
    assert table["age"].tolist() == list(range(20, 40))


def test_spss_missing_codes_are_not_categories(tmp_path):
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"q": [1, 2, 9]}),
        str(path),
        variable_value_labels={"q": {1: "Low", 2: "High", 9: "Refused"}},
        missing_ranges={"q": [9]},
    )
    column = read_table(path)["q"]
    assert list(column.cat.categories) == ["Low", "High"] and column.isna().tolist() == [False, False, True]


def test_star_wars_export_loads_without_options(shared):
    table = read_table(shared / "surveys" / "star-wars.csv")
    assert table.shape == (1186, 38) and table.columns.is_unique
    assert {"RespondentID", "Han Solo", "Yoda", "Gender"} <= set(table.columns)
    assert "Unfamiliar (N/A)" in table["Yoda"].cat.categories
    assert table.iloc[:, 9].max() == 6


@pytest.mark.parametrize(("last_value", "expected"), [("FALSE", False), ("maybe", "maybe"), ("1", "1")])
def test_boolean_column_with_another_last_value(last_value, expected):
    column = read_text("x,y\n" + "true,a\nfalse,b\n" * HEAD_ROW_COUNT + f"{last_value},c\n")["x"]
    assert column.iloc[[0, -1]].tolist() == [True if expected is False else "true", expected]
