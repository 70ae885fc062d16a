"""What survives a kernel: the saved notebook's picture, and the names in the browser's storage."""

from base64 import b64decode

import pytest
from playwright.sync_api import expect

from tests.browser.driver import TIMEOUT_MS

pytestmark = pytest.mark.browser
expect.set_options(timeout=TIMEOUT_MS)

CARS_CODE = """
import clamix_widgets as cw
explorer = cw.explore(cw.datasets.load_cars(), {})
explorer
"""


def run_command(page, command):
    page.evaluate("command => void jupyterapp.commands.execute(command)", command)


def rename_cluster(app, label, name):
    app.page.mouse.dblclick(*app.get_text_center("Clusters", label))
    app.page.get_by_label("New name").fill(name)
    app.press_keys("Enter")


def read_picture(page):
    return b64decode(page.locator(".cw-picture").get_attribute("src").partition(",")[2]).decode()


@pytest.mark.parametrize("save_widget_state", [False, True])
def test_a_reopened_notebook_shows_the_latest_state(open_app, save_widget_state):
    app = open_app(CARS_CODE.format("'body-style'"), "lab")
    page, command = app.page, "@jupyter-widgets/jupyterlab-manager:saveWidgetState"
    if page.evaluate("command => jupyterapp.commands.isToggled(command)", command) != save_widget_state:
        run_command(page, command)
    rename_cluster(app, "wagon", "Estate cars")
    page.wait_for_selector(".cw-picture[alt^='Estate cars']", state="attached")
    expect(page.locator(".cw-picture")).to_be_hidden()

    metadata = page.evaluate("""async () => {
        const {context} = jupyterapp.shell.currentWidget;
        await context.save();
        await context.sessionContext.shutdown();
        return context.model.metadata;
    }""")
    assert ("widgets" in metadata) == save_widget_state
    page.reload()
    expect(page.locator(".cw-picture")).to_be_visible()
    # The widget's output settles once the new kernel has been asked for its models.
    page.locator(".cw-surface" if save_widget_state else "text=model not found").first.wait_for(
        state="attached"
    )
    expect(page.locator(".cw-explorer:visible")).to_have_count(0)
    expect(page.get_by_text("model not found").first).to_be_hidden()
    page.wait_for_function("document.querySelector('.cw-picture').getBoundingClientRect().height > 400")
    assert "What sets Estate cars apart" in read_picture(page)
    if save_widget_state:
        run_command(page, command)
    # JupyterLab logs each model that it does not find.
    app.errors.clear()


def test_names_are_offered_after_run_all_and_change_labels_only_on_a_click(open_app):
    app = open_app(CARS_CODE.format("method='kmeans', n_clusters=3"), "lab")
    page, offer = app.page, app.page.locator(".cw-offer")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def type_name(name):
        rename_cluster(app, "1", name)
        page.wait_for_function("name => JSON.stringify(localStorage).includes(name)", arg=name)

    def run_all_cells(offer_count):
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(offer).to_have_count(offer_count)
        page.wait_for_selector(".probe-request input", state="attached")
        app.wait_until_idle()
        assert app.evaluate_in_kernel("explorer.profile.clusters") == [0, 1, 2]

    type_name("<i>Families</i>")
    assert offer.count() == 0
    run_all_cells(1)
    # Typing before the offer is answered must not overwrite it.
    type_name("Other")
    run_all_cells(2)
    offer.filter(has_text="Other").get_by_role("button", name="Discard").click()
    offer.filter(has_text="<i>Families</i>").get_by_role("button", name="Restore names").click()
    expect(offer).to_have_count(0)
    assert app.evaluate_in_kernel("explorer.profile.clusters") == ["0", "<i>Families</i>", "2"]

    def choose_export(label):
        page.get_by_role("button", name="Export").click()
        page.get_by_role("button", name=label).click()

    choose_export("Copy as code")
    page.get_by_text("Copied to the clipboard").wait_for()
    assert (
        page.evaluate("navigator.clipboard.readText()") == "explorer.selection.rename(1, '<i>Families</i>')"
    )
    with page.expect_download() as download:
        choose_export("Save segmentation")
    page.get_by_role("button", name="Undo").click()
    expect(offer).to_have_count(1)
    with page.expect_file_chooser() as chooser:
        choose_export("Open segmentation")
    chooser.value.set_files(download.value.path())
    expect(app.get_chart("Clusters").get_by_text("<i>Families</i>")).to_be_attached()
