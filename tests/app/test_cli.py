import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pptx
import pypdf
import pytest

import clamix_widgets as cw
from clamix_widgets.app.cli import main


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Run the command in a directory that contains shops.csv, and return its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    pd.DataFrame(
        {
            "id": range(1000, 1060),
            "segment": ["big"] * 20 + ["small"] * 40,
            "till": ["staffed"] * 20 + ["self"] * 40,
            "noise": np.arange(60) % 4,
            "weight": [2.0] * 20 + [0.5] * 40,
        }
    ).to_csv("shops.csv", index=False)

    def run_cli(arguments):
        try:
            status = main(arguments.split())
        except SystemExit as exit_error:
            status = exit_error.code
        return status, *capsys.readouterr()

    return run_cli


def test_describe_prints_sizes_sentences_and_top_variables(run_cli):
    status, text, stderr = run_cli("describe shops.csv --labels segment --ignore weight --top 1")
    assert (status, stderr) == (0, "")
    assert text.startswith("60 rows, 2 variables, 2 clusters; compared with all rows.\nStructure: ")
    assert "\nExcluded: id (" in text
    big = text.split("\n\n")[1].splitlines()
    assert big[0] == "big: 20 rows, 33%"
    assert "staffed" in big[1] and "33% overall" in big[1]
    assert big[-1].split()[:2] == ["till", "0.67"] and "noise" not in text


def test_weights_and_reference_change_the_statistics(run_cli):
    assert (
        "big: 20 rows, 67% of the weight"
        in run_cli("describe shops.csv --labels segment --weights weight")[1]
    )
    text = run_cli("describe shops.csv --labels segment --ignore weight --against small")[1]
    assert "compared with small" in text and "1.00" in text


def test_describe_prints_the_direction_of_a_number(run_cli):
    text = run_cli("describe shops.csv --labels segment --ignore till --top 1")[1]
    assert [line.split()[-1] for line in text.splitlines() if line.startswith("    weight")] == [
        "higher",
        "lower",
    ]


def test_include_keeps_an_excluded_column(run_cli):
    assert run_cli("describe shops.csv --labels segment --include id")[1].startswith("60 rows, 4 variables")


def test_a_stored_index_is_a_column(run_cli):
    table = pd.read_csv("shops.csv")
    table.set_index(["segment", table["till"]]).to_parquet("shops.parquet")
    assert "big: 20 rows" in run_cli("describe shops.parquet --labels segment")[1]


def test_without_labels_clusters_are_found(run_cli):
    text = run_cli("describe shops.csv --clusters 2 --background noise")[1]
    assert ": 20 rows, 33%" in text and ": 40 rows, 67%" in text


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("describe shops.csv --labels Segmnet", 1, "no column 'Segmnet'. Did you mean 'segment'?"),
        ("shops.csv --weights wieght", 1, "Did you mean 'weight'?"),
        ("describe shops.csv --labels zzz", 1, "The columns are 'id', 'segment'"),
        ("describe shops.csv --labels till --weights till", 1, "both labels and weights"),
        ("describe shops.csv --labels segment --weights till", 1, "weights"),
        ("describe shops.csv --labels segment --against huge", 1, "(big, small)"),
        ("describe shops.csv --clusters 99", 1, "99"),
        ("describe shops.csv --labels segment --clusters 3", 2, "do not apply"),
        ("describe shops.csv --clusters 0", 2, "1 or more"),
        ("describe absent.csv", 1, "absent.csv: No such file"),
        ("descibe shops.csv", 2, "Did you mean 'describe'?"),
        ("describe .", 1, "directory"),
        ("describe shops.csv --encoding klingon", 1, "Unknown encoding"),
        ("--sheet x", 2, "require a FILE"),
        ("report shops.csv", 2, "-o"),
        ("report shops.csv -o a.xlsx --data-output ./a.xlsx", 1, "is the file of --output"),
        ("report shops.csv -o a.html --template t.pptx", 1, "--template applies only"),
        ("describe shops.csv --save-segmentation shops.csv", 1, "is the input file"),
        ("describe shops.csv --segmentation absent.json", 1, "absent.json: No such file"),
        ("describe shops.csv --segmentation shops.csv", 1, "segmentation"),
        ("describe shops.csv --segmentation a.json --clusters 2", 2, "do not apply"),
        ("describe shops.csv --type till", 2, "COL=TYPE"),
        ("describe shops.csv --type till=colour", 1, "--type must"),
        ("predict shops.csv -o out.csv", 2, "--segmentation"),
        ("report shops.csv -o out.docx", 1, ".html"),
        ("report shops.csv -o absent/out.html", 1, "directory absent does not exist"),
    ],
)
def test_error_is_one_line_that_names_the_cause(run_cli, arguments, status, cause):
    result = run_cli(arguments)
    assert result[:2] == (status, "")
    assert cause in result[2] and result[2].count("\n") == 1


def test_ambiguous_file_error_names_the_flag(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("g;x\na;1.234\na;2.000\nb;17\nb;18\n")
    assert "--decimal . (one and a half is 1.5) or --decimal ," in run_cli("describe a.csv --labels g")[2]
    assert run_cli("describe a.csv --labels g --decimal ,")[0] == 0


def test_a_table_can_be_piped_in(run_cli, tmp_path):
    command = [
        Path(sys.executable).with_name("clamix-widgets"),
        "describe",
        "/dev/stdin",
        "--labels",
        "segment",
    ]
    process = subprocess.run(
        command, input=(tmp_path / "shops.csv").read_bytes(), capture_output=True, check=True
    )
    assert b"big: 20 rows" in process.stdout


def test_control_characters_are_removed_from_output(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("g,x\x1b[2J\n" + "a\x1b[31m,p\nb,q\n" * 9)
    for arguments in ("describe a.csv --labels g", "describe a.csv --labels g --against c"):
        output = "".join(run_cli(arguments)[1:])
        assert "[31m" in output and "\x1b" not in output


def test_each_report_format_is_written(run_cli, tmp_path):
    for suffix in ("html", "xlsx", "pdf", "csv"):
        assert run_cli(f"report shops.csv --labels segment -o out.{suffix}") == (
            0,
            "",
            f"Wrote out.{suffix}\n",
        )
    assert "Clusters in shops" in (tmp_path / "out.html").read_text()
    assert "big" in {
        cell for sheet in openpyxl.load_workbook("out.xlsx") for row in sheet.values for cell in row
    }
    assert "till" in "".join(page.extract_text() for page in pypdf.PdfReader("out.pdf").pages)
    assert pd.read_csv("out.csv")["id"].tolist() == list(range(1000, 1060))
    assert len(list(tmp_path.iterdir())) == 5


def test_exported_table_has_the_original_cells(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("g,member,rate\n" + "a,Yes,15%\nb,No,N/A\n" * 5)
    readers = {
        "csv": partial(pd.read_csv, keep_default_na=False),
        "xlsx": partial(pd.read_excel, engine="openpyxl", keep_default_na=False),
        "parquet": pd.read_parquet,
    }
    for suffix, read_file in readers.items():
        assert run_cli(f"report a.csv --labels g --data-output out.{suffix}")[0] == 0
        table = read_file(f"out.{suffix}")
        assert table.iloc[:2, :3].to_numpy().tolist() == [["a", "Yes", "15%"], ["b", "No", "N/A"]]


def test_outcome_is_described_but_not_clustered_on(run_cli):
    text = run_cli("describe shops.csv --clusters 2 --outcome noise --save-segmentation s.json")[1]
    assert "noise" not in cw.load_segmentation("s.json").model.feature_names_in_
    paragraphs = [block.split("\n    ")[0] for block in text.split("\n\n")[1:]]
    assert len(paragraphs) == 2 and all("noise" in paragraph for paragraph in paragraphs)


def test_deck_uses_the_template(run_cli):
    template = pptx.Presentation()
    template.slide_width = 11_000_000
    template.save("company.pptx")
    assert run_cli("report shops.csv --labels segment -o deck.pptx --template company.pptx")[0] == 0
    deck = pptx.Presentation("deck.pptx")
    assert deck.slide_width == 11_000_000 and len(deck.slides) >= 3


def test_saved_segmentation_scores_and_describes_new_rows(run_cli, tmp_path):
    assert run_cli("describe shops.csv --clusters 2 --background noise --save-segmentation s.json")[0] == 0
    segmentation, shops = cw.load_segmentation("s.json"), pd.read_csv("shops.csv")
    segmentation.rename(segmentation.predict(shops)[0], "Flagship").save("s.json")
    (tmp_path / "new.csv").write_text("till,weight,segment,code\nstaffed,2.0,big,007\nkiosk,0.50,small,08\n")

    status, _, stderr = run_cli("predict new.csv --segmentation s.json -o out.csv")
    assert status == 0 and stderr.startswith("Note: ") and "'kiosk'" in stderr and stderr.count("\n") == 2
    lines = (tmp_path / "out.csv").read_text("utf-8-sig").replace('"', "").splitlines()
    assert lines[:2] == ["till,weight,segment,code,cluster", "staffed,2.0,big,007,Flagship"]
    assert lines[2].startswith("kiosk,0.50,small,08,") and "Flagship" not in lines[2]
    assert "Flagship: 20 rows" in run_cli("describe shops.csv --segmentation s.json")[1]


def test_segmentation_of_labels_cannot_predict(run_cli, tmp_path):
    assert run_cli("report shops.csv --labels segment --save-segmentation s.json")[0] == 0
    status, _, stderr = run_cli("predict shops.csv --segmentation s.json -o out.csv")
    assert status == 1 and "given as labels" in stderr and not (tmp_path / "out.csv").exists()


def test_survey_metadata_is_background_unless_it_is_included(run_cli):
    metadata = {
        "Progress": np.arange(60) % 2 * 50,
        "Duration (in seconds)": np.arange(60) % 7,
        "Finished": True,
    }
    pd.read_csv("shops.csv").assign(**metadata).to_csv("survey.csv", index=False)
    stderr = run_cli("describe survey.csv --clusters 2 --include Progress")[2]
    assert "background" in stderr and "'Duration (in seconds)'" in stderr and "Progress" not in stderr


def test_failed_report_keeps_the_input_and_the_existing_output(run_cli, tmp_path):
    before = (tmp_path / "shops.csv").read_bytes()
    (tmp_path / "link.csv").symlink_to("shops.csv")
    for output in ("./shops.csv", "link.csv"):
        assert "is the input file" in run_cli(f"report shops.csv --labels segment -o {output}")[2]
    (tmp_path / "old.html").write_text("old")
    assert run_cli("report shops.csv --labels absent -o old.html")[0] == 1
    assert (tmp_path / "shops.csv").read_bytes() == before and (tmp_path / "old.html").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], ["numpy", "pandas"]),
        (["describe", "shops.csv", "--labels", "segment"], ["sklearn", "matplotlib", "ipywidgets"]),
    ],
)
def test_command_imports_only_required_packages(run_cli, arguments, forbidden_modules):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from clamix_widgets.app.cli import main; sys.exit(main())"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    assert "cluster" in process.stdout and not set(forbidden_modules) & set(process.stderr.split())
