"""The views on a slow page, in two cells, in a narrow pane and under the keyboard."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.driver import TIMEOUT_MS

pytestmark = pytest.mark.browser
expect.set_options(timeout=TIMEOUT_MS)

CARS_CODE = """
import clamix_widgets as cw
explorer = cw.explore(cw.datasets.load_cars(), "body-style")
"""
# Each script then takes longer to load than anywidget's initialization timeout.
SLOW_SCRIPT_CODE = """
from clamix_widgets.widgets import export, overlay
for channel in (export.ExportMenu, overlay.Overlay):
    channel._host_class._esm = "await new Promise(resolve => setTimeout(resolve, 2500));" + channel._host_class._esm
"""
SLOW_LOOP_CODE = """
import time
from clamix_widgets.cluster import progress
progress.PROGRESS_DELAY_SECONDS = 0
for _ in progress.track_progress(range(6), "Fitting"):
    time.sleep(0.11)
"""


def test_a_slow_page_gets_both_of_two_exports_and_no_stale_progress(open_app):
    app = open_app(SLOW_SCRIPT_CODE + SLOW_LOOP_CODE + CARS_CODE + "explorer")
    assert "Fitting" not in app.page.inner_text("body")
    file_names = []
    app.page.on("download", lambda download: file_names.append(download.suggested_filename))
    for label in ("Report (PDF)", "Tables (Excel)"):
        app.page.get_by_role("button", name="Export").click()
        app.page.get_by_role("button", name=label).click()
    while len(file_names) < 2:
        app.page.wait_for_event("download")
    assert file_names == ["clusters.pdf", "clusters.xlsx"]
    expect(app.page.get_by_role("button", name="Export ▾")).to_be_visible()
    app.click_text("Clusters", "wagon")
    assert app.page.locator(".cw-surface[aria-label='What sets wagon apart']").count() == 1


def test_editor_history_keys_and_tooltips_in_the_first_of_two_outputs(open_app):
    app = open_app(CARS_CODE + "display(explorer, explorer)", "lab")
    page, first = app.page, app.page.locator(".cw-explorer").first
    first.get_by_role("button", name="Rename").click()
    expect(first.get_by_label("New name")).to_be_focused()
    assert page.get_by_label("New name").count() == 1
    page.keyboard.type("open")
    for key, expected in (("Enter", "open"), ("Control+z", "convertible"), ("Control+Shift+z", "open")):
        app.press_keys(key)
        assert app.evaluate_in_kernel("explorer.selection.cluster") == expected

    undo_button = first.get_by_role("button", name="Undo")
    undo_button.press("Enter")
    expect(undo_button).to_be_disabled()
    expect(undo_button).to_be_focused()

    app.get_chart("Clusters").locator(".cw-surface").press("ArrowDown")
    tooltip, frame = page.locator(".cw-tooltip:visible"), app.get_chart("Clusters").bounding_box()
    box = tooltip.bounding_box()
    assert frame["x"] - 1 <= box["x"] <= frame["x"] + frame["width"] - box["width"] + 1
    page.mouse.wheel(0, 40)
    expect(tooltip).to_have_count(0)

    choices = first.locator(".cw-tabs :is(button, select)")
    assert choices.count() <= 6
    assert first.locator(".cw-tabs").bounding_box()["height"] < 40


def test_a_wide_table_has_a_searchable_menu_and_fits_a_narrow_pane(open_app):
    code = """
import numpy as np, pandas as pd, clamix_widgets as cw
table = pd.DataFrame(np.random.default_rng(0).random((60, 300))).add_prefix("a long name for gene ")
explorer = cw.explore(table, np.arange(60) % 3)
explorer
"""
    app = open_app(code, size=(390, 900))
    clipped_texts = app.page.evaluate("""() => [...document.querySelectorAll('.cw-frame text.label')]
        .filter(text => text.getBoundingClientRect().right >
            text.closest('.cw-frame').getBoundingClientRect().right + 1)
        .map(text => text.textContent)""")
    assert clipped_texts == []
    menu = app.page.get_by_role("combobox", name="variable", exact=True)
    menu.press_sequentially("GENE 29")
    expect(app.page.locator(".cw-search").get_by_role("option")).to_have_count(13)
    app.press_keys("ArrowDown", "Enter")
    assert app.evaluate_in_kernel("explorer.selection.variable") == "a long name for gene 129"
    expect(menu).to_have_value("a long name for gene 129")


def test_an_explorer_works_again_when_the_cell_that_displays_it_is_rerun(open_app, tmp_path):
    sources = [CARS_CODE + "other = cw.explore(cw.datasets.load_votes(), 'party')", "explorer"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(notebook, tmp_path / "cells.ipynb")
    app = open_app(tmp_path / "cells.ipynb", "lab")
    app.click_text("Clusters", "wagon")
    app.page.evaluate("""() => {
        jupyterapp.shell.currentWidget.content.activeCellIndex = 1;
        return jupyterapp.commands.execute('notebook:run-cell');
    }""")
    app.page.locator(".cw-surface[aria-label='What sets wagon apart']").wait_for()
    app.wait_until_idle()
    app.click_text("Clusters", "sedan")
    app.open_tab("Tree")
    assert "What sets sedan apart" in app.get_texts("What sets")
    expect(app.page.locator(".cw-picture")).to_be_hidden()


def test_a_quick_click_after_scrolling_selects_the_cluster_under_the_pointer(open_app):
    app = open_app(CARS_CODE.replace("body-style", "make") + "explorer")
    x, y = app.get_text_center("Clusters", "audi")
    frame = app.page.locator(".cw-scrollable").first
    app.page.mouse.click(x, y)
    frame.evaluate("frame => frame.scrollBy(0, 100)")
    app.page.mouse.click(x, y)
    app.wait_until_idle()
    assert app.evaluate_in_kernel("explorer.selection.cluster") not in ("alfa-romero", "audi")
