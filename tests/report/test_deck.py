import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pptx
import pytest
from pptx.util import Pt

import clamix_widgets as cw
from clamix_widgets.report.export import render_report


@pytest.fixture(scope="module")
def cars():
    table = cw.datasets.load_cars()[["drive-wheels", "body-style", "price", "num-of-doors", "length"]]
    return cw.ClusterProfile(table, "drive-wheels")


def load_deck(profile, **options):
    return pptx.Presentation(io.BytesIO(render_report(profile, ".pptx", **options)))


def list_charts(slide):
    return [shape.chart for shape in slide.shapes if shape.has_chart]


def assert_shapes_are_on_the_slides(deck):
    for shape in (shape for slide in deck.slides for shape in slide.shapes):
        assert 0 <= shape.left < shape.left + shape.width <= deck.slide_width
        assert 0 <= shape.top < shape.top + shape.height <= deck.slide_height
        assert not shape.is_placeholder or shape.text_frame.text


def test_each_cluster_has_a_slide_with_native_charts_of_its_shares(cars):
    deck = load_deck(cars, title="Cars")
    slides = {slide.shapes.title.text: slide for slide in deck.slides}
    assert list(slides)[:6] == ["Cars", "How large each cluster is", "Summary", "4wd", "fwd", "rwd"]
    assert_shapes_are_on_the_slides(deck)
    charts = {chart.chart_title.text_frame.text: chart for chart in list_charts(slides["rwd"])}
    plot, expected = charts["body-style"].plots[0], cars.distribution("rwd", "body-style").iloc[:-1]
    assert list(plot.categories) == list(expected.index)
    np.testing.assert_allclose([series.values for series in plot.series], expected[["share", "reference"]].T)
    sheet = openpyxl.load_workbook(io.BytesIO(charts["body-style"].part.chart_workbook.xlsx_part.blob))[
        "Sheet1"
    ]
    assert [cell.value for cell in sheet["B"]] == ["rwd", *map(pytest.approx, expected["share"])]


def test_chart_workbooks_store_formulas_as_text():
    profile = cw.ClusterProfile(pd.DataFrame({"x": ["=1+1", "@a\x01"] * 10}), ["=b", "c"] * 10)
    charts = [chart for slide in load_deck(profile).slides for chart in list_charts(slide)]
    workbooks = [
        openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)) for chart in charts
    ]
    cells = [cell for workbook in workbooks for row in workbook.active.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value in ("=1+1", "=b")} == {"s"}


def test_many_clusters_with_long_names_continue_on_more_slides():
    labels = [
        f"Segment {index % 16:02} of " + "price-conscious weekend shoppers " * 3 for index in range(160)
    ]
    deck = load_deck(cw.ClusterProfile({"x": np.arange(160) % 16 * 1.5, "y": np.arange(160) % 4}, labels))
    assert_shapes_are_on_the_slides(deck)
    summaries = [slide for slide in deck.slides if slide.shapes.title.text.startswith("Summary (")]
    assert (
        sum(len(shape.table.rows) - 1 for slide in summaries for shape in slide.shapes if shape.has_table)
        == 16
    )


@pytest.mark.parametrize("suffix", [".pptx", ".potx"])
def test_template_gives_its_size_and_layouts_but_not_its_slides(cars, tmp_path, suffix):
    template, buffer = pptx.Presentation(), io.BytesIO()
    template.slide_layouts[5].name = "Company title"
    template.slides.add_slide(template.slide_layouts[1]).shapes.title.text = "Confidential sample"
    template.save(buffer)
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(tmp_path / f"company{suffix}", "w") as target:
        for name in source.namelist():
            content_type = b"template.main" if suffix == ".potx" else b"presentation.main"
            target.writestr(name, source.read(name).replace(b"presentation.main", content_type))
    content = render_report(cars, ".pptx", template=tmp_path / f"company{suffix}")
    deck, archive = pptx.Presentation(io.BytesIO(content)), zipfile.ZipFile(io.BytesIO(content))
    assert deck.slide_width == Pt(720)
    assert {slide.slide_layout.name for slide in deck.slides} == {"Title Slide", "Company title"}
    assert not any(b"Confidential" in archive.read(name) for name in archive.namelist())
    assert_shapes_are_on_the_slides(deck)


def test_invalid_template_is_rejected(cars, tmp_path):
    (tmp_path / "notes.pptx").write_text("not a presentation")
    with pytest.raises(ValueError, match=r"notes\.pptx' is not a \.pptx or \.potx file"):
        render_report(cars, ".pptx", template=tmp_path / "notes.pptx")
    with pytest.raises(FileNotFoundError, match="absent"):
        render_report(cars, ".pptx", template=tmp_path / "absent.pptx")
    with pytest.raises(ValueError, match=r"template applies only to a \.pptx"):
        render_report(cars, ".pdf", template=tmp_path / "notes.pptx")
