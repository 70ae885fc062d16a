"""Mouse and keyboard tests of the explorer, with assertions on the page and on kernel state."""

import zipfile

import pytest

pytestmark = pytest.mark.browser

CARS_CODE = """
import clamix_widgets as cw
cars = cw.datasets.load_cars()
explorer = cw.explore(cars, {})
selection = explorer.selection
explorer
"""
AWKWARD_CODE = """
import clamix_widgets as cw
from tests import awkward
explorer = cw.explore(*awkward.{}())
explorer
"""


def select_option(app, label, option):
    app.page.get_by_label(label, exact=True).first.select_option(label=option)
    app.evaluate_in_kernel("None")
    app.wait_until_idle()


@pytest.mark.parametrize("kind", ["voila", "lab", "notebook"])
def test_clicks_and_keys_update_every_view(open_app, kind):
    app = open_app(CARS_CODE.format("'body-style'"), kind)
    summary = app.page.locator(".cw-summary")
    box = summary.bounding_box()
    assert box["y"] + box["height"] - app.page.locator(".cw-explorer").bounding_box()["y"] < 560

    app.click_text("Clusters", "wagon")
    assert app.evaluate_in_kernel("[selection.cluster, len(explorer.rows)]") == ["wagon", 25]
    assert "What sets wagon apart" in app.get_texts("What sets")
    assert "wagon (25 rows, 12%)" in summary.inner_text()

    # In a notebook, "d d" would delete the cell.
    app.press_keys("ArrowUp", "d", "d")
    assert app.evaluate_in_kernel("selection.cluster") == "sedan"
    assert "What sets sedan apart" in app.get_texts("What sets")

    first, second, third = app.evaluate_in_kernel(
        "list(explorer.profile.top_variables(3).loc['sedan', 'variable'])"
    )
    assert app.get_texts(first)[0] == first
    app.click_text("What sets", second)
    app.press_keys("ArrowDown")
    assert app.evaluate_in_kernel("selection.variable") == third == app.get_texts(third)[0]

    select_option(app, "compare with", "wagon")
    s = app.evaluate_in_kernel("explorer.profile.specificity('wagon').loc['sedan', selection.variable]")
    assert any(text.startswith(f"s = {s:.2f}") for text in app.get_texts(third))

    select_option(app, "sort", "name")
    assert app.get_texts("What sets").index("aspiration") < app.get_texts("What sets").index("bore")

    _, y = app.get_text_center("Each cluster", "horsepower")
    x = app.get_chart("Each cluster").locator("text.label", has_text="hardtop").first.bounding_box()["x"]
    app.page.mouse.click(x + 20, y)
    assert app.evaluate_in_kernel("[selection.cluster, selection.variable]") == ["hardtop", "horsepower"]
    assert not app.page.locator(".cw-error").count()


def test_hover_sends_no_message_and_a_burst_of_clicks_ends_on_the_last(open_app):
    app = open_app(CARS_CODE.format("n_clusters=8"))
    points = [app.get_text_center("Clusters", str(cluster)) for cluster in range(8)]
    app.evaluate_in_kernel(
        "explorer.selector._overlay.on_msg(lambda *_: messages.append(1)) or globals().update(messages=[])"
    )
    app.page.mouse.move(*points[3])
    rows = app.evaluate_in_kernel("explorer.profile.row_counts[3]")
    assert app.page.locator(".cw-tooltip:visible").inner_text().startswith(f"Cluster 3\n{rows} rows")
    assert app.evaluate_in_kernel("messages") == []

    for click in range(150):
        app.page.mouse.click(*points[click * 3 % 8])
    app.wait_until_idle()
    assert app.evaluate_in_kernel("selection.cluster") == 149 * 3 % 8
    assert f"What sets cluster {149 * 3 % 8} apart" in app.get_texts("What sets")


def test_rename_merge_undo_and_export(open_app, tmp_path):
    app = open_app(CARS_CODE.format("n_clusters=4"))
    app.page.mouse.dblclick(*app.get_text_center("Clusters", "1"))
    editor = app.page.get_by_label("New name")
    assert editor.input_value() == app.evaluate_in_kernel("explorer.profile.suggest_name(1)")
    editor.fill("<i>mine</i>")
    app.press_keys("Enter")
    assert "What sets <i>mine</i> apart" in app.get_texts("What sets")

    app.press_keys("F2")
    editor.fill("2")
    app.press_keys("Enter")
    assert "already used" in app.page.locator(".cw-error").inner_text()

    app.page.get_by_role("button", name="Merge").click()
    app.page.get_by_role("button", name="Merge 1").wait_for()
    app.click_text("Clusters", "3")
    app.page.get_by_role("button", name="Merge 2").click()
    assert app.evaluate_in_kernel("sorted(map(str, set(explorer.labels)))") == ["0", "2", "<i>mine</i>+3"]
    app.page.get_by_role("button", name="Undo").click()
    assert app.evaluate_in_kernel("sorted(map(str, set(explorer.labels)))") == ["0", "2", "3", "<i>mine</i>"]

    app.page.get_by_role("button", name="Export").click()
    with app.page.expect_download() as download:
        app.page.get_by_role("button", name="Figures").click()
    assert b"&lt;i&gt;mine" in zipfile.ZipFile(download.value.path()).read("clusters.svg")

    select_option(app, "find", "6 clusters")
    assert app.evaluate_in_kernel("explorer.labels.nunique()") == 6 and "5" in app.get_texts("Clusters")


def test_dragging_the_cut_merges_in_every_view_as_one_undo_step(open_app):
    app = open_app(CARS_CODE.format("n_clusters=10"), size=(1366, 1200))
    app.open_tab("Tree")
    bands = app.evaluate_in_kernel(
        "[(t.x0 + t.x1) / 2 for t in explorer.view('Tree').scene().targets if t.mode == 'drag']"
    )
    left, (_, y) = (
        app.get_chart("most alike").bounding_box()["x"],
        app.get_text_center("most alike", "‹ 10 clusters ›"),
    )
    app.page.mouse.move(left + bands[0], y)
    app.page.mouse.down()
    for merges in (1, 2, 6):
        app.page.mouse.move(left + bands[merges], y)
        assert app.evaluate_in_kernel("explorer.labels.nunique()") == 10 - merges
    app.page.mouse.up()
    app.press_keys("ArrowRight")
    assert "‹ 3 clusters ›" in app.get_texts("most alike")
    assert "3 clusters" in app.page.locator(".cw-facts").inner_text()
    assert sum(text.endswith("%") for text in app.get_texts("Clusters")) == 3
    for expected_count in (4, 10):
        app.page.get_by_role("button", name="Undo").click()
        assert app.evaluate_in_kernel("explorer.labels.nunique()") == expected_count


def test_keyboard_navigation_and_merge_in_jupyterlab(open_app):
    app = open_app(CARS_CODE.format("n_clusters=6"), "lab")
    app.get_chart("Clusters").locator(".cw-surface").focus()
    app.press_keys("Tab", "Tab", "Enter")
    app.press_keys("Shift+Tab", "ArrowDown", "Space")
    app.press_keys("Tab", "Enter")
    assert app.evaluate_in_kernel("sorted(map(str, set(explorer.labels)))") == ["0+1", "2", "3", "4", "5"]

    app.evaluate_in_kernel("selection.update({'variable': 'drive-wheels'})")
    app.page.get_by_label("variable", exact=True).focus()
    app.press_keys("Shift+Tab", "ArrowRight", "ArrowRight")
    assert app.page.locator(".cw-tooltip:visible").inner_text().startswith("drive-wheels: fwd\n")

    app.evaluate_in_kernel("explorer.view('Tree').cut(4)")
    app.wait_until_idle()
    app.get_chart("most alike").locator(".cw-surface").focus()
    app.press_keys("ArrowRight")
    assert app.evaluate_in_kernel("explorer.labels.nunique()") == 4
    app.press_keys("ArrowRight")
    assert app.evaluate_in_kernel("explorer.labels.nunique()") == 3


def test_keyboard_navigation_scrolls_a_list_of_200_clusters(open_app):
    app = open_app(AWKWARD_CODE.format("many_clusters"))
    app.get_chart("Clusters").locator(".cw-surface").focus()
    app.press_keys("End", "ArrowUp")
    assert app.evaluate_in_kernel("explorer.selection.cluster") == 198
    frame, row = (
        app.get_chart("Clusters").bounding_box(),
        app.get_chart("Clusters").locator(".cw-active").bounding_box(),
    )
    assert frame["y"] <= row["y"] <= frame["y"] + frame["height"] - row["height"] + 1


def test_special_characters_are_escaped_and_fit_on_a_narrow_dark_page(open_app):
    app = open_app(AWKWARD_CODE.format("odd_names"), dark=True, size=(600, 900))
    app.click_text("Clusters", "<b>x</b>")
    assert {"<b>x</b>", "$a$", "都市"} <= set(app.get_texts("What sets"))
    assert app.page.locator(".cw-summary b").all_inner_texts()[0].startswith("<b>x</b> (")
    assert not app.page.locator(".cw-explorer mjx-container, .cw-explorer .MathJax").count()
    app.page.get_by_text("1 column excluded").click()
    assert "invoice" in app.page.locator(".cw-facts li").inner_text()

    invalid_texts = app.page.evaluate("""() => [...document.querySelectorAll('.cw-frame text.label')].filter(text => {
        const [box, frame] = [text, text.closest('.cw-frame')].map(element => element.getBoundingClientRect());
        const channels = getComputedStyle(text).fill.match(/[\\d.]+/g).slice(0, 3);
        const brightness = Math.max(...channels.map(value => value > 1 ? value / 255 : value));
        return box.left < frame.left - 1 || box.right > frame.right + 1 || frame.right > innerWidth || brightness < 0.5;
    }).map(text => text.textContent)""")
    assert invalid_texts == []
