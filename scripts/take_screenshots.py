"""Take the manual's pictures in Voila and Chromium."""

import tempfile
from pathlib import Path

from tests.browser.driver import Server, launch_chromium

IMAGES = Path(__file__).parent.parent / "docs" / "images"
CARS = """
import clamix_widgets as cw
explorer = cw.explore(cw.datasets.load_cars())
names = ["City cars", "Sports cars", "Compact cars", "Family cars", "Luxury cars", "Diesels"]
for cluster, name in enumerate(names):
    explorer.selection.rename(cluster, name)
explorer.selection.cluster = "Sports cars"
explorer.selection.variable = "height"
explorer.view("Barcharts").top = 15
explorer
"""
TABS = ("Overview", "Tree", "Map")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as directory,
        launch_chromium() as browser,
        Server("voila", directory) as server,
    ):
        app = server.open(browser, CARS, size=(1300, 1600), scale=1.5)

        def save_screenshot(name: str, selector: str) -> None:
            app.page.mouse.move(0, 0)
            box = app.page.locator(selector).bounding_box()
            margins = {"x": -10, "y": -4, "width": 20, "height": 14}
            app.page.screenshot(
                path=IMAGES / f"{name}.png", clip={key: box[key] + margins[key] for key in margins}
            )

        save_screenshot("explorer", ".cw-explorer")
        for tab in TABS:
            app.open_tab(tab)
            save_screenshot(tab.lower(), ".cw-explorer > :last-child")


if __name__ == "__main__":
    main()
