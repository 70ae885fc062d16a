import pandas as pd
import pytest

pytestmark = pytest.mark.browser

CODE = """
import clamix_widgets as cw
survey = cw.datasets.make_ratings()
burger = cw.OrdinalMixture(3).fit(survey.filter(like="burger:"))
sandwich = cw.OrdinalMixture(2).fit(survey.filter(like="sandwich:"))
explorer = cw.explore(survey, burger, compare={"sandwich": sandwich})
cars = cw.datasets.load_cars().replace({"make": {"alfa-romeo": "<b>$x$</b>"}})
mosaic = cw.MosaicPlot(cw.Crosstab("num-of-doors", "drive-wheels", data=cars))
display(explorer, mosaic)
"""


def select_option(app, label, option):
    app.page.locator(".widget-dropdown", has=app.page.get_by_text(label, exact=True)).locator(
        "select"
    ).select_option(label=option)
    app.wait_until_idle()


def get_preview_index(app):
    return app.page.locator(".cw-rows tbody th").all_inner_texts()


def test_ratings_charts_and_mosaic_tile_export(open_app):
    app = open_app(CODE)
    app.click_text("Answer probabilities", "Cluster 2")
    app.click_text("Answer probabilities", "burger: fresh")
    assert app.evaluate_in_kernel("[explorer.selection.cluster, explorer.selection.variable]") == [
        2,
        "burger: fresh",
    ]
    for option, title in [
        ("answers, item by item", "item by item"),
        ("scale usage", "uses the scale"),
        ("corrected for scale usage", "corrected for scale usage"),
        ("latent density", "behind “burger: fresh”"),
    ]:
        select_option(app, "show", option)
        assert {"Cluster 0", "Cluster 1", "Cluster 2", "7"} <= set(app.get_texts(title))
    select_option(app, "item", "burger: cheap")
    app.click_text("behind “burger: cheap”", "Cluster 1")
    assert app.evaluate_in_kernel("[explorer.selection.cluster, explorer.selection.variable]") == [
        1,
        "burger: cheap",
    ]

    app.open_tab("Crosstab")
    assert {"below −4", "2 to 4", "above 4"} <= set(app.get_texts("Clusters by sandwich"))
    share = app.evaluate_in_kernel("(sandwich.labels_[burger.labels_ == 2] == 1).mean()")
    app.click_text("Clusters by sandwich", f"{share:.0%}")
    rows = app.evaluate_in_kernel("survey.index[(burger.labels_ == 2) & (sandwich.labels_ == 1)]")
    assert app.evaluate_in_kernel("explorer.view('Crosstab').rows.index") == rows
    assert get_preview_index(app) == list(map(str, rows[:8]))
    assert f"{len(rows)} rows" in app.page.locator(".cw-tooltip:visible").inner_text()
    app.press_keys("ArrowLeft")
    assert app.evaluate_in_kernel("[explorer.selection.cluster, explorer.view('Crosstab').tile]") == [
        2,
        [2, 0],
    ]

    select_option(app, "cross with", "age")
    assert "60+" in app.get_texts("Clusters by age") and not get_preview_index(app)

    app.page.set_viewport_size({"width": 600, "height": 800})
    app.wait_until_idle()
    share = app.evaluate_in_kernel("(cars['drive-wheels'][cars['num-of-doors'] == 2] == 'rwd').mean()")
    app.click_text("num-of-doors by drive-wheels", f"{share:.0%}")
    assert app.evaluate_in_kernel("mosaic.tile") == [2, "rwd"]
    assert "<b>$x$</b>" in app.page.locator(".cw-rows td").all_inner_texts()
    app.page.get_by_role("button", name="Export").last.click()
    with app.page.expect_download() as download:
        app.page.get_by_role("button", name="Rows of this tile").click()
    assert pd.read_csv(download.value.path())["make"].tolist() == app.evaluate_in_kernel(
        "mosaic.rows['make']"
    )
    assert app.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not app.page.locator(".cw-error").count()
