import pytest

pytestmark = pytest.mark.browser

CHART = "Subspaces and their dense units"
CODE = """
import clamix_widgets as cw
table, _, planted = cw.datasets.make_subspaces(2000, 12, dimensions=[2, 3], share=0.2, random_state=2)
search = cw.DenseUnits().fit(table)
explorer = cw.explore(table, search)
explorer
"""


def test_select_a_subspace_drag_its_threshold_and_restore_the_search(open_app):
    app = open_app(CODE, size=(1366, 1200))
    first, second = app.evaluate_in_kernel("search.subspaces_")
    undo_count = "len(explorer.selection._history.undo_stack)"
    app.page.mouse.dblclick(*app.get_text_center(CHART, ", ".join(second)))
    app.wait_until_idle()
    assert app.evaluate_in_kernel(undo_count) == 1
    assert app.evaluate_in_kernel("explorer.selection.solution.focus_[0]") == second
    assert app.evaluate_in_kernel("explorer.profile.clusters") == [0, -1]
    assert app.evaluate_in_kernel("explorer.selection.variable") in second
    assert f"Dense units in {' and '.join(second)}" in app.get_texts(CHART)

    before = app.evaluate_in_kernel("len(explorer.rows)")
    x, y = app.get_text_center(CHART, "the search's threshold")
    frame = app.get_chart(CHART).bounding_box()
    app.page.mouse.move(x, y - 15)
    assert app.page.locator(".cw-tooltip:visible").inner_text().startswith("Dense from")
    app.page.mouse.down()
    app.page.mouse.move(frame["x"] + min(frame["width"], 1300) - 12, y - 15, steps=8)
    app.page.mouse.up()
    app.wait_until_idle()
    assert any(text.startswith("1 dense unit,") for text in app.get_texts(CHART))
    assert 0 < app.evaluate_in_kernel("len(explorer.rows)") < before
    assert app.evaluate_in_kernel(undo_count) == 2
    app.press_keys("ArrowLeft")
    assert any(text.startswith("2 dense units,") for text in app.get_texts(CHART))

    app.page.get_by_label("grid across").select_option(label=second[1])
    app.wait_until_idle()
    assert f"Dense units in {' and '.join(second[::-1])}" in app.get_texts(CHART)

    app.click_text(CHART, ", ".join(second))
    app.press_keys("ArrowUp")
    assert app.evaluate_in_kernel("explorer.selection.solution.focus_[0]") == first
    app.click_text(CHART, "All subspaces together")
    assert app.evaluate_in_kernel("explorer.labels.tolist() == search.labels_.tolist()")
    assert not app.page.locator(".cw-error").count()
