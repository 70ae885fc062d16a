"""The manual's code runs, its links resolve, and the notebooks execute."""

import re
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from clamix_widgets.widgets.panel import Panel
from scripts.write_api import API_PAGE, render_api_page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
ASSERT_NO_WIDGET_ERRORS = """
from ipywidgets.widgets.widget import _instances
assert not [widget.error for widget in list(_instances.values()) if getattr(widget, "error", "")]
"""


def extract_code_blocks(markdown):
    return re.findall(r"^```python\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)


BLOCKS = {page: blocks for page in PAGES if (blocks := extract_code_blocks(page.read_text(encoding="utf-8")))}


@pytest.mark.parametrize("page", BLOCKS, ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(BLOCKS[page], 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)
    assert not [value.error for value in namespace.values() if isinstance(value, Panel) and value.error]


def test_links_resolve():
    links = [
        (page, link)
        for page in PAGES + NOTEBOOKS
        for link in re.findall(r"\]\((?!https?:)([\w./-]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
    assert {page.name for page in PAGES[1:]} <= {Path(link).name for page, link in links if page == PAGES[0]}


def test_the_api_page_is_current():
    assert API_PAGE.read_text(encoding="utf-8") == render_api_page(), "Run `make docs`."


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert "## Exercise" in notebook.cells[-1].source
    notebook.cells += map(nbformat.v4.new_code_cell, extract_code_blocks(notebook.cells[-1].source))
    notebook.cells.append(nbformat.v4.new_code_cell(ASSERT_NO_WIDGET_ERRORS))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    pictures = [
        next_data
        for data, next_data in pairwise([*outputs, {}])
        if re.fullmatch(r"<[A-Z]\w+>", data.get("text/plain", ""))
    ]
    assert pictures and all("image/png" in data for data in pictures), "A picture should follow each view."
