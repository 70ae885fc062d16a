"""Native PowerPoint text boxes, tables and charts, sized to fit. Lengths are in points."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import xlsxwriter
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LABEL_POSITION, XL_TICK_LABEL_POSITION, XL_TICK_MARK
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Pt

from ...scene.text import measure_text, normalize_whitespace, truncate_text, wrap_text
from ...scene.theme import MUTED, resolve_color
from ..sheets import SheetWriter, render_workbook

# A hex colour, or a colour of the template's theme.
type Color = str | MSO_THEME_COLOR

MIN_FONT_SIZE = 9
LINE_SPACING = 1.2
_CELL_MARGIN = 4
# "No Style, No Grid": the table takes its text colour from the theme.
_PLAIN_TABLE_STYLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"


class Box(NamedTuple):
    """A rectangle on a slide."""

    left: float
    top: float
    width: float
    height: float

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def split_columns(self, fraction: float, gap: float = 20) -> tuple[Box, Box]:
        width = (self.width - gap) * fraction
        return self._replace(width=width), self._replace(
            left=self.left + width + gap, width=self.width - width - gap
        )

    def split_rows(self, height: float) -> tuple[Box, Box]:
        return self._replace(height=height), self._replace(top=self.top + height, height=self.height - height)

    def to_lengths(self) -> list[Any]:
        return [Pt(value) for value in self]


class Paragraph(NamedTuple):
    """A paragraph. `scale` multiplies the font size, and `swatch` is the colour of a leading square."""

    text: str
    scale: float = 1.0
    bold: bool = False
    is_bullet: bool = False
    swatch: Color | None = None


def measure_paragraphs(paragraphs: Sequence[Paragraph], width: float, size: float, gap: float = 0.0) -> float:
    """Estimate the height of `paragraphs`, which are `gap` times `size` apart."""
    height = gap * size * (len(paragraphs) - 1)
    for paragraph in paragraphs:
        font_size, text = (
            math.ceil(size * paragraph.scale),
            "W " * (paragraph.swatch is not None) + paragraph.text,
        )
        available_width = width - size * paragraph.is_bullet
        line_count = max(
            len(wrap_text(text, available_width, font_size, paragraph.bold, max_lines=1000)),
            math.ceil(measure_text(text, font_size, paragraph.bold) / available_width),
        )
        height += line_count * font_size * LINE_SPACING
    return height


def write_paragraphs(
    frame: Any,
    paragraphs: Sequence[Paragraph],
    size: float,
    gap: float = 0.0,
    alignment: PP_ALIGN | None = None,
) -> None:
    """Fill the empty text frame `frame`."""
    frame.word_wrap = True
    for index, paragraph in enumerate(paragraphs):
        target = frame.add_paragraph() if index else frame.paragraphs[0]
        target.alignment, target.space_before = alignment, Pt(gap * size * bool(index))
        target.font.size = Pt(round(size * paragraph.scale))
        runs = [("■ ", paragraph.swatch)] * (paragraph.swatch is not None) + [
            (normalize_whitespace(paragraph.text), None)
        ]
        for text, color in runs:
            run = target.add_run()
            run.text, run.font.size, run.font.bold = text, target.font.size, paragraph.bold or None
            if color is not None:
                _set_color(run.font.color, color)


def fit_paragraphs(shape: Any, paragraphs: Sequence[Paragraph], max_size: float, gap: float = 0.0) -> int:
    """Write `paragraphs` in `shape`, and return the font size: the largest up to `max_size` at which they fit."""
    frame = shape.text_frame
    width = shape.width.pt - frame.margin_left.pt - frame.margin_right.pt
    height = shape.height.pt - frame.margin_top.pt - frame.margin_bottom.pt
    sizes = range(round(max_size), MIN_FONT_SIZE, -1)
    size = next(
        (size for size in sizes if measure_paragraphs(paragraphs, width, size, gap) <= height), MIN_FONT_SIZE
    )
    write_paragraphs(frame, paragraphs, size, gap)
    return size


def add_text(
    slide: Any, box: Box, paragraphs: Sequence[Paragraph], max_size: float, gap: float = 0.0
) -> None:
    """Add a text box without margins."""
    shape = slide.shapes.add_textbox(*box.to_lengths())
    frame = shape.text_frame
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = Pt(0)
    size = fit_paragraphs(shape, paragraphs, max_size, gap)
    # python-pptx has no API for bullets.
    for paragraph, font in zip(paragraphs, shape.element.xpath(".//a:pPr/a:defRPr"), strict=True):
        if paragraph.is_bullet:
            font.getparent().attrib.update({"marL": str(Pt(size)), "indent": str(-Pt(size))})
            font.addprevious(parse_xml(f'<a:buChar {nsdecls("a")} char="•"/>'))


def measure_row(cells: Sequence[Sequence[Paragraph]], widths: Sequence[float], size: float) -> float:
    """Estimate the height of a table row."""
    heights = (
        measure_paragraphs(cell, width - 2 * _CELL_MARGIN, size)
        for cell, width in zip(cells, widths, strict=True)
    )
    return max(heights) + 2 * _CELL_MARGIN


def add_table(
    slide: Any,
    box: Box,
    rows: Sequence[Sequence[Sequence[Paragraph]]],
    widths: Sequence[float],
    size: float,
    is_numeric: bool = False,
) -> None:
    """Add a table with a header row. If `is_numeric`, all columns but the first are aligned to the right."""
    table = slide.shapes.add_table(len(rows), len(widths), *box.to_lengths()).table
    table.horz_banding = False
    slide.element.xpath(".//a:tableStyleId")[-1].text = _PLAIN_TABLE_STYLE
    for column, width in zip(table.columns, widths, strict=True):
        column.width = Pt(width)
    for row, cells in zip(table.rows, rows, strict=True):
        row.height = Pt(measure_row(cells, widths, size))
        for column_index, (cell, paragraphs) in enumerate(zip(row.cells, cells, strict=True)):
            cell.margin_left = cell.margin_right = cell.margin_top = cell.margin_bottom = Pt(_CELL_MARGIN)
            cell.vertical_anchor = MSO_ANCHOR.TOP
            write_paragraphs(
                cell.text_frame,
                paragraphs,
                size,
                alignment=PP_ALIGN.RIGHT if is_numeric and column_index else None,
            )
    line_color = f'<a:solidFill><a:srgbClr val="{resolve_color(MUTED)[1:]}"/></a:solidFill>'
    for properties in slide.element.xpath("(.//a:tbl)[last()]//a:tcPr"):
        properties.append(parse_xml(f'<a:lnB {nsdecls("a")} w="6350">{line_color}</a:lnB>'))


class _TextChartData(CategoryChartData):
    """Chart data whose workbook stores labels as text. python-pptx would store "=1+1" as a formula."""

    @property
    def xlsx_blob(self) -> bytes:
        return render_workbook(self._write_sheet)

    def _write_sheet(self, workbook: xlsxwriter.Workbook) -> None:
        sheet = SheetWriter(workbook, "Sheet1", [30, *[14] * len(self)])
        columns = [[None, *(category.label for category in self.categories)]]
        columns += [[series.name, *series.values] for series in self]
        for column_index, cells in enumerate(columns):
            for row_index, value in enumerate(cells):
                sheet.write_cell(
                    row_index, column_index, value, sheet.get_format({"num_format": self.number_format})
                )


def add_bar_chart(
    slide: Any,
    box: Box,
    title: str,
    labels: Sequence[str],
    series: Sequence[tuple[str, Sequence[float], Sequence[Color]]],
    number_format: str,
    size: float,
) -> None:
    """Add a horizontal bar chart. Each of `series` is a name, values, and one colour or one for each bar."""
    size = max(MIN_FONT_SIZE, round(size))
    data = _TextChartData(number_format)
    # PowerPoint wraps a label at about half of the chart's width, and two lines fit.
    data.categories = [truncate_text(label, box.width * 0.8, size) or " " for label in labels]
    for name, values, _ in series:
        data.add_series(normalize_whitespace(name), [float(x) if math.isfinite(x) else None for x in values])
    frame = slide.shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *box.to_lengths(), data)
    frame.element.xpath("./p:nvGraphicFramePr/p:cNvPr")[0].set("descr", normalize_whitespace(title))
    chart = frame.chart
    chart.font.size, chart.has_legend = Pt(size), False
    title_lines = wrap_text(title, box.width * 0.8, size + 1, bold=True)
    write_paragraphs(chart.chart_title.text_frame, [Paragraph(" ".join(title_lines), bold=True)], size + 1)
    chart.value_axis.visible = chart.value_axis.has_major_gridlines = False
    if not any(value < 0 for _, values, _ in series for value in values):
        chart.value_axis.minimum_scale = 0
    axis = chart.category_axis
    axis.reverse_order, axis.major_tick_mark, axis.tick_label_position = (
        True,
        XL_TICK_MARK.NONE,
        XL_TICK_LABEL_POSITION.LOW,
    )
    _set_color(axis.format.line.color, MUTED)
    plot = chart.plots[0]
    plot.gap_width, plot.overlap, plot.vary_by_categories = 40, 0, False
    # The reference's values are printed too, unless the bars are thinner than the text.
    bar_height = (box.height - 30 - 14 * len(title_lines)) / (len(labels) * (len(series) + 0.4))
    for index, (target, (_, _, colors)) in enumerate(zip(plot.series, series, strict=True)):
        target.invert_if_negative = False
        for part, color in [
            (target, colors[0]),
            *(zip(target.points, colors, strict=True) if len(set(colors)) > 1 else ()),
        ]:
            part.format.fill.solid()
            _set_color(part.format.fill.fore_color, color)
        if not index or bar_height >= size:
            data_labels = target.data_labels
            data_labels.show_value, data_labels.position = True, XL_LABEL_POSITION.OUTSIDE_END
            data_labels.number_format, data_labels.number_format_is_linked = number_format, False
            data_labels.font.size, data_labels.font.bold = Pt(size), not index


def _set_color(target: Any, color: Color) -> None:
    if isinstance(color, MSO_THEME_COLOR):
        target.theme_color = color
    else:
        target.rgb = RGBColor.from_string(resolve_color(color)[1:])
