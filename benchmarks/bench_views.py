"""From a click, a drag or a call to the painted page, in Voila and Chromium."""

import tempfile
from collections.abc import Iterator
from statistics import median

from tests.browser.driver import App, Server, launch_chromium

from .harness import Result

SETUP_CODE = """
import ipywidgets, clamix_widgets as cw
from benchmarks.tables import make_mixed_table
table, labels = make_mixed_table({rows}, 25, 25)
"""
# The time from the pointer's press to the frame after the last change that it causes in the page.
PAINT_TIMER_SCRIPT = """() => {
    window.paintTimer = {start: 0, painted: 0};
    const restart = event => { if (event.buttons) paintTimer = {start: event.timeStamp, painted: 0}; };
    for (const type of ['pointerdown', 'pointermove']) addEventListener(type, restart, true);
    let pending = false;
    new MutationObserver(changes => {
        const inChart = ({target}) => (target.closest ? target : target.parentElement)?.closest('.bqplot, .cw-summary');
        if (pending || !changes.some(inChart)) return;
        pending = true;
        requestAnimationFrame(() => { pending = false; setTimeout(() => paintTimer.painted = performance.now()); });
    }).observe(document.body, {subtree: true, childList: true, attributes: true, characterData: true});
}"""
BUTTON_CODE = """
button, box = ipywidgets.Button(description="Go"), ipywidgets.VBox()
button.on_click(lambda _: setattr(box, "children", [build()]))
ipywidgets.VBox([button, box])
"""
BARCHART_CODE = """
table = make_mixed_table(1000, 50)[0].select_dtypes("number") > 1
profile = cw.ClusterProfile(table, labels)
cw.ClusterBarchart(profile).close()
build = lambda: cw.ClusterBarchart(profile, width=1340)
"""
FIGURE_PER_CLUSTER_CODE = """
import bqplot as bq
bars = profile.bars()
def build():
    x, y = bq.OrdinalScale(), bq.LinearScale(min=0, max=1)
    def figure(i):
        marks = [
            bq.Bars(x=list(bars.labels), y=bars.values[i], scales={"x": x, "y": y}, orientation="horizontal"),
            bq.Scatter(x=bars.reference[i], y=list(bars.labels), scales={"x": y, "y": x}, default_size=12),
        ]
        axes = [bq.Axis(scale=x, orientation="vertical"), bq.Axis(scale=y, num_ticks=3)]
        return bq.Figure(marks=marks, axes=axes, title=str(i), layout={"width": "260px", "height": "420px"})
    return ipywidgets.Box([figure(i) for i in range(25)], layout={"flex_flow": "row wrap"})
"""


def run_benchmarks() -> Iterator[Result]:
    with (
        tempfile.TemporaryDirectory() as directory,
        launch_chromium() as browser,
        Server("voila", directory) as server,
    ):

        def open_page(rows: int, code: str) -> App:
            app = server.open(browser, SETUP_CODE.format(rows=rows) + code, size=(1366, 1500))
            app.page.evaluate(PAINT_TIMER_SCRIPT)
            return app

        for rows in (1_000, 1_000_000):
            app = open_page(rows, "explorer = cw.explore(table, labels)\nexplorer")
            case = f"Click a cluster to paint, {rows:,} x 25, 25 clusters, median"
            yield Result(case, median(_measure_clicks(app)), "ms", max_value=100)
            if rows == 1_000_000:
                case = "Drag the tree's cut to paint, 1,000,000 x 25, 25 clusters, median"
                yield Result(case, median(_measure_drags(app)), "ms", max_value=150)
            app.close()

        def measure_first_paint(rows: int, code: str, idle_ms: int = 1000) -> float:
            app = open_page(rows, code + BUTTON_CODE)
            app.page.get_by_role("button", name="Go").click()
            milliseconds = measure_paint_milliseconds(app, idle_ms)
            app.close()
            return milliseconds

        barchart_milliseconds = min(measure_first_paint(1_000, BARCHART_CODE) for _ in range(2))
        peer_milliseconds = min(
            measure_first_paint(1_000, BARCHART_CODE + FIGURE_PER_CLUSTER_CODE) for _ in range(2)
        )
        case = "Barcharts, call to paint, 25 clusters x 25 variables"
        yield Result(
            case,
            barchart_milliseconds,
            "ms",
            "a bqplot Figure for each cluster",
            peer_milliseconds,
            min_ratio=3,
        )
        milliseconds = measure_first_paint(1_000_000, "build = lambda: cw.explore(table)")
        case = "explore(table) with no labels, call to paint in a new kernel, 1,000,000 x 25"
        yield Result(case, milliseconds / 1000, max_value=4)


def measure_paint_milliseconds(app: App, idle_ms: int = 250) -> float:
    app.page.wait_for_function(
        f"paintTimer.painted && performance.now() - paintTimer.painted > {idle_ms}", polling=100
    )
    return app.page.evaluate("paintTimer.painted - paintTimer.start")


def _measure_clicks(app: App) -> Iterator[float]:
    """Time the first click on each cluster. The kernel may prefetch the next rule between clicks."""
    for cluster in range(1, 21):
        app.page.mouse.click(*app.get_text_center("Clusters", str(cluster)))
        yield measure_paint_milliseconds(app)


def _measure_drags(app: App) -> Iterator[float]:
    app.open_tab("Tree")
    box = app.get_chart("most alike").bounding_box()
    bands = app.evaluate_in_kernel(
        "[(t.x0 + t.x1) / 2 for t in explorer.view('Tree').scene().targets if t.mode == 'drag']"
    )
    app.page.mouse.move(box["x"] + bands[0], box["y"] + 100)
    app.page.mouse.down()
    for x in bands[1:21]:
        app.page.mouse.move(box["x"] + x, box["y"] + 100)
        yield measure_paint_milliseconds(app)
    app.page.mouse.up()
