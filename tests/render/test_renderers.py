import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from pypdf import PdfReader

import clamix_widgets as cw
from clamix_widgets.charts.frame import LegendEntry, start_chart
from clamix_widgets.render.bqplot_figure import SceneFigure
from clamix_widgets.render.matplotlib_axes import to_bytes
from clamix_widgets.render.svg import to_svg
from clamix_widgets.scene.canvas import Canvas
from tests.scenes import assert_readable, get_texts

MARKUP_TEXT = '<b>x</b> & "$a$" \\frac'


def make_scene(right=50, text=MARKUP_TEXT):
    canvas = Canvas(200, text)
    canvas.rects([0, 100], 0, [right, 150], 40, "#ff0000")
    canvas.line([0, 200], [70, 70], "#0000ff", 4)
    canvas.text(0, 90, text)
    canvas.text(0, 50, "Click me", is_hint=True)
    canvas.target(0, 0, 50, 40, text, {"cluster": text})
    return canvas.scene(100)


def test_png_pixels_match_the_scene():
    pixels = imread(io.BytesIO(to_bytes(make_scene(), "png", 96)))[8:-8, 8:-8, :3]
    assert pixels.shape == (100, 200, 3)
    assert [pixels[y, x].tolist() for x, y in [(25, 20), (75, 20), (100, 70)]] == [
        [1, 0, 0],
        [1, 1, 1],
        [0, 0, 1],
    ]


@pytest.mark.parametrize(
    "render_svg",
    [lambda s: to_bytes(s, "svg"), lambda s: to_svg(s, lambda key: {"data-key": key["cluster"]})],
)
def test_svg_escapes_markup(render_svg):
    root = ElementTree.fromstring(render_svg(make_scene()))
    assert [element.text for element in root.iterfind(".//{*}text")] == [MARKUP_TEXT]


def test_pdf_contains_text_and_no_bitmap():
    (page,) = PdfReader(io.BytesIO(to_bytes(make_scene(), "pdf"))).pages
    assert page.extract_text().strip() == MARKUP_TEXT
    assert not page.images


def test_long_legend_wraps_without_truncation():
    long_text = "each row's shadow, sorted: 0 at its centre, and 1 on the border with the next cluster"
    canvas, top = start_chart(
        320, "Title", [LegendEntry("short"), LegendEntry(long_text), LegendEntry("last")]
    )
    assert " ".join(get_texts(canvas.scene(top))) == f"Title short {long_text} last"
    assert_readable(canvas.scene(top))


def test_bqplot_gets_a_curve_for_each_layer_with_lines_as_outlines():
    figure = SceneFigure()
    figure.show(make_scene())
    lines, label = figure.widget.marks
    assert lines.fill_colors == ["#ff0000", "#0000ff"]
    np.testing.assert_array_equal(lines.y[0], [0, 0, 40, 40, np.nan, 0, 0, 40, 40])
    assert sorted(lines.y[1]) == [68, 68, 72, 72]
    assert label.text.tolist() == [MARKUP_TEXT, "Click me"]


def test_bqplot_updates_only_changed_marks():
    figure = SceneFigure()
    figure.show(make_scene())
    lines, label = figure.widget.marks
    changed = []
    for mark in (lines, label):
        mark.observe(lambda change: changed.append(change.owner), ["x", "y", "text"])
    figure.show(make_scene(text="other"))
    assert set(changed) == {label}
    changed.clear()
    figure.show(make_scene(right=60, text="other"))
    assert set(changed) == {lines}
    assert figure.widget.marks == [lines, label]


@pytest.mark.parametrize("inches", [3, 3.375, 7])
def test_saved_figure_has_the_requested_width(inches, tmp_path):
    chart = cw.SpecificityChart(cw.ClusterProfile(cw.datasets.load_cars(), "body-style"))
    chart.save(tmp_path / "figure.pdf", width=inches * 96)
    assert PdfReader(tmp_path / "figure.pdf").pages[0].mediabox.width == pytest.approx(inches * 72)
    with pytest.raises(ValueError, match="in pixels"):
        chart.save(tmp_path / "figure.pdf", width=inches)


def test_figures_ignore_the_users_matplotlib_settings():
    expected = to_bytes(make_scene(), "png")
    settings = {
        "savefig.bbox": "tight",
        "savefig.transparent": True,
        "font.style": "italic",
        "path.sketch": (1, 9, 2),
    }
    with matplotlib.rc_context(settings):
        assert to_bytes(make_scene(), "png") == expected
        assert matplotlib.rcParams["savefig.bbox"] == "tight"


@pytest.mark.filterwarnings("error")
def test_pdf_has_no_missing_glyph():
    (page,) = PdfReader(io.BytesIO(to_bytes(make_scene(text="Fans 🚀\ufe0f ≤ ж \U00012000"), "pdf"))).pages
    text = page.extract_text()
    assert "ж" in text and ("🚀" in text or "[rocket]" in text)
    assert "🚀" in to_bytes(make_scene(text="🚀"), "svg").decode()
