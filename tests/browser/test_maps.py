import pytest

pytestmark = pytest.mark.browser

CARS_CODE = """
import clamix_widgets as cw
cars = cw.datasets.load_cars().replace({"body-style": {"hardtop": "<b>$x$</b>"}})
explorer = cw.explore(cars, "body-style")
selection = explorer.selection
explorer.view("Map")
def get_target_center(title, **key):
    target = next(t for t in explorer.view(title).scene().targets if t.key == key)
    return (target.x0 + target.x1) / 2, (target.y0 + target.y1) / 2
explorer
"""
# Two triangles with their right angle at the top left, and one unassigned row.
BLOBS_CODE = """
import numpy as np, pandas as pd, clamix_widgets as cw
corners = np.column_stack(np.triu_indices(15)) / 14
table = pd.DataFrame([*corners, *(corners + [3, 0]), [2, 1.2]], columns=["x", "y"])
explorer = cw.explore(table, ["a"] * 120 + ["b"] * 120 + [-1])
view = explorer.view("Map")
view.coordinates, view.edges = ["x", "y"], False
def get_point_in_target(cluster, x_fraction, y_fraction):
    box = next(t for t in view.scene().targets if t.key == {"cluster": cluster})
    return box.x0 + x_fraction * (box.x1 - box.x0), box.y0 + y_fraction * (box.y1 - box.y0)
explorer
"""
MAP, GRAPH, SHADOWS = "principal components", "neighbour", "separated"


def select_option(app, label, option):
    menu = app.page.locator(".widget-dropdown", has=app.page.get_by_text(label, exact=True))
    menu.locator("select").select_option(**option)
    app.wait_until_idle()


def test_map_graph_shadows_and_members_are_linked(open_app):
    app = open_app(CARS_CODE, size=(1366, 1400))
    assert {"sedan", "wagon", "<b>$x$</b>"} <= set(app.get_texts(MAP))
    app.click_text(MAP, "wagon")
    assert app.evaluate_in_kernel("selection.cluster") == "wagon"
    arrow = app.evaluate_in_kernel("explorer.view('Map').plane.arrows[0][:2]")
    app.click_text(MAP, arrow[1])
    assert app.evaluate_in_kernel("selection.variable") == arrow[0]
    app.page.get_by_label("arrows", exact=True).uncheck()
    select_option(app, "across", {"index": 1})
    assert app.evaluate_in_kernel("explorer.view('Map').components") == [2, 1]
    assert arrow[1] not in app.get_texts(MAP)

    app.open_tab("Graph")
    x, y = app.evaluate_in_kernel("get_target_center('Graph', cluster='wagon', against='sedan')")
    frame = app.get_chart(GRAPH).bounding_box()
    app.page.mouse.move(frame["x"] + x, frame["y"] + y)
    assert "wagon and sedan" in app.page.locator(".cw-tooltip:visible").inner_text()
    app.page.mouse.click(frame["x"] + x, frame["y"] + y)
    assert app.evaluate_in_kernel("[selection.cluster, selection.against]") == ["wagon", "sedan"]
    app.click_text(GRAPH, "hatchback")
    assert app.evaluate_in_kernel("[selection.cluster, selection.against]") == ["hatchback", "all"]
    app.page.mouse.click(frame["x"] + x, frame["y"] + y)
    app.wait_until_idle()
    assert app.evaluate_in_kernel("selection.against") in ("sedan", "wagon")
    app.click_text("Clusters", "sedan")
    assert app.evaluate_in_kernel("[selection.cluster, selection.against]") == ["sedan", "all"]
    select_option(app, "nodes show", {"label": "price"})
    median = app.evaluate_in_kernel("cars.query('`body-style` == \"wagon\"')['price'].median()")
    assert f"median {median:.0f}" in app.get_texts("price across")

    app.open_tab("Shadows")
    app.click_text(SHADOWS, "sedan")
    app.press_keys("ArrowRight")
    assert app.evaluate_in_kernel("selection.cluster") == "wagon"

    app.open_tab("Members")
    app.evaluate_in_kernel("selection.merge(['wagon', 'sedan'], 'family cars')")
    app.wait_until_idle()
    rows = app.evaluate_in_kernel(
        "explorer.profile.members('family cars').index.get_level_values(1).astype(str).tolist()"
    )
    assert set(rows) <= set(app.get_texts("members of family cars"))
    app.open_tab("Map")
    assert "family cars" in app.get_texts(MAP) and "wagon" not in app.get_texts(MAP)
    select_option(app, "colour by", {"label": "fuel-type"})
    assert {"gas", "diesel"} <= set(app.get_texts("fuel-type on the map"))


def test_hulls_and_points_are_clickable_but_skipped_by_arrow_keys(open_app):
    app = open_app(BLOBS_CODE, size=(1366, 1400))
    title = "on a map"
    frame = app.get_chart(title).bounding_box()

    def click_point(expression):
        x, y = app.evaluate_in_kernel(expression)
        app.page.mouse.click(frame["x"] + x, frame["y"] + y)
        return app.evaluate_in_kernel("explorer.selection.cluster")

    assert click_point("get_point_in_target('b', 0.9, 0.9)") == "a"
    assert click_point("get_point_in_target('b', 0.1, 0.5)") == "b"
    assert click_point("get_point_in_target(-1, 0.5, 0.5)") == -1
    assert app.get_chart(title).locator(".cw-active").count() == 0
    app.press_keys("Home")
    app.press_keys("ArrowRight")
    assert app.evaluate_in_kernel("explorer.selection.cluster") == "b"
    assert app.get_chart(title).locator(".cw-active").count() == 1
