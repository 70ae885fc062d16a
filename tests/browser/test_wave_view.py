CODE = """
import clamix_widgets as cw


cars = cw.datasets.load_cars()
inputs = ["length", "curb-weight", "horsepower", "price"]
segmentation = cw.explore(cars, n_clusters=4, inputs=inputs).segmentation.rename(1, "Family")
waves = cw.compare_waves(segmentation, {"2025": cars, "2026": cars.query("price > 8000").assign(aspiration="turbo")})
waves
"""


def test_clicks_select_a_cluster_and_a_variable(open_app):
    app, title = open_app(CODE), "share by wave"
    app.click_text(title, "Family")
    assert app.evaluate_in_kernel("waves.selection.cluster") == "Family"
    assert {"What changed: Family", "turbo"} <= set(app.get_texts(title))
    variable = app.evaluate_in_kernel("waves.changes('Family').index[1]")
    app.click_text(title, variable)
    assert app.evaluate_in_kernel("waves.selection.variable") == variable
    assert "turbo" not in app.get_texts(title)
