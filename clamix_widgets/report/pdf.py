"""The PDF report: A4 pages with vector charts and selectable text."""

import io
from collections.abc import Iterable, Iterator
from itertools import islice

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from ..render.matplotlib_axes import draw_scene, use_default_style
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import FOREGROUND, GRID, PANEL, SECONDARY, SMALL
from . import figures
from .contents import ClusterSection, ReportContents
from .figures import CONTENT_HEIGHT, GAP, HALF_WIDTH, WIDTH

_A4_INCHES = (8.27, 11.69)
_MARGIN = 64
_PAGE_WIDTH = WIDTH + 2 * _MARGIN
_PAGE_HEIGHT = _PAGE_WIDTH * _A4_INCHES[1] / _A4_INCHES[0]
_HEADING_SIZE, _BODY_SIZE = 24, 13
# The left edges of the summary table's second and third columns.
_SIZE_X, _DESCRIPTION_X = 190, 365


def render_pdf(contents: ReportContents) -> bytes:
    """Render `contents` as the bytes of a PDF file."""
    summary = [
        _build_header(contents),
        *(_build_summary_row(contents, section) for section in contents.sections),
        *map(_add_top_margin, figures.build_summary_charts(contents)),
        _add_top_margin(_build_notes(contents)),
    ]
    chapters = [
        summary,
        *(_iter_cluster_blocks(contents, section) for section in contents.described_sections),
    ]
    pages = [blocks for chapter in chapters for blocks in _paginate(chapter)]
    buffer = io.BytesIO()
    metadata = {"Title": contents.title, "Creator": "clamix-widgets", "CreationDate": None}
    with use_default_style(), PdfPages(buffer, metadata=metadata) as pdf:
        for page_number, blocks in enumerate(pages, 1):
            figure = Figure(figsize=_A4_INCHES)
            draw_scene(
                _build_page(blocks, contents.title, f"{page_number} of {len(pages)}"),
                figure.add_axes((0, 0, 1, 1)),
            )
            pdf.savefig(figure)
    return buffer.getvalue()


def _paginate(blocks: Iterable[Scene]) -> Iterator[list[Scene]]:
    page: list[Scene] = []
    for block in blocks:
        if page and sum(item.height for item in page) + block.height > CONTENT_HEIGHT + GAP:
            yield page
            page = []
        page.append(block)
    yield page


def _build_page(blocks: list[Scene], title: str, page_number: str) -> Scene:
    canvas, y = Canvas(_PAGE_WIDTH), float(_MARGIN - 8)
    for block in blocks:
        canvas.add_scene(block, _MARGIN, y)
        y += block.height
    footer_y = _PAGE_HEIGHT - 40
    canvas.text(_MARGIN, footer_y, title, SECONDARY, SMALL, fit=WIDTH - 100)
    canvas.text(_MARGIN + WIDTH, footer_y, page_number, SECONDARY, SMALL, align="end")
    return canvas.scene(_PAGE_HEIGHT)


def _draw_paragraph(
    canvas: Canvas, x: float, y: float, text: str, right: float, color: str, size: int, bold: bool = False
) -> float:
    """Draw wrapped `text` with its top at `y`, and return the y coordinate of its bottom."""
    for line in wrap_text(text, right - x, size, bold, max_lines=20) if text else ():
        canvas.text(x, y + 0.7 * size, line, color, size, bold=bold)
        y += 1.4 * size
    return y


def _add_top_margin(scene: Scene) -> Scene:
    canvas = Canvas(WIDTH)
    canvas.add_scene(scene, 0, GAP)
    return canvas.scene(scene.height + GAP)


def _build_header(contents: ReportContents) -> Scene:
    canvas = Canvas(WIDTH)
    y = _draw_paragraph(canvas, 0, 0, contents.title, WIDTH, FOREGROUND, _HEADING_SIZE, bold=True)
    y = _draw_paragraph(canvas, 0, y, contents.subtitle, WIDTH, SECONDARY, _BODY_SIZE) + 28
    for x, heading in ((0, "Cluster"), (_SIZE_X, "Size"), (_DESCRIPTION_X, "What sets it apart")):
        canvas.text(x, y, heading, SECONDARY, SMALL, bold=True)
    canvas.segments(0, y + 11, WIDTH, y + 11, FOREGROUND)
    return canvas.scene(y + 11)


def _build_summary_row(contents: ReportContents, section: ClusterSection) -> Scene:
    canvas, top = Canvas(WIDTH), 8
    canvas.rects(0, top + 3, 11, top + 14, section.color)
    name_bottom = _draw_paragraph(
        canvas, 18, top, section.title, _SIZE_X - 16, FOREGROUND, _BODY_SIZE, bold=True
    )
    name_bottom = _draw_paragraph(
        canvas, 18, name_bottom, section.suggested_name, _SIZE_X - 16, SECONDARY, 12
    )
    size_bottom = (
        _draw_paragraph(canvas, _SIZE_X, top, section.size_text, _DESCRIPTION_X - 16, FOREGROUND, _BODY_SIZE)
        + 3
    )
    bar_length = contents.get_relative_size(section) * 125
    canvas.rects(_SIZE_X, size_bottom, _SIZE_X + max(bar_length, 1), size_bottom + 6, section.color)
    text_bottom: float = top
    for sentence in section.sentences:
        text_bottom = (
            _draw_paragraph(canvas, _DESCRIPTION_X, text_bottom, sentence.text, WIDTH, FOREGROUND, _BODY_SIZE)
            + 2
        )
    bottom = max(name_bottom, size_bottom + 6, text_bottom) + top
    canvas.segments(0, bottom, WIDTH, bottom, GRID)
    return canvas.scene(bottom)


def _build_notes(contents: ReportContents) -> Scene:
    canvas = Canvas(WIDTH)
    y = _draw_paragraph(canvas, 0, 0, "How to read this report", WIDTH, FOREGROUND, 14, bold=True)
    for heading, text in contents.notes:
        _draw_paragraph(canvas, 0, y + 5, heading, 100, FOREGROUND, 12)
        y = _draw_paragraph(canvas, 100, y + 5, text, WIDTH, SECONDARY, 12)
    return canvas.scene(y)


def _iter_cluster_blocks(contents: ReportContents, section: ClusterSection) -> Iterator[Scene]:
    """Yield the cluster's description, then as many rows of charts as fit on the same page."""
    description = _build_cluster_description(section)
    yield description
    distributions = dict(
        islice(figures.iter_distribution_charts(contents, section), figures.DISTRIBUTIONS_PER_PAGE)
    )
    charts = [figures.build_section_specificity_chart(contents, section), *distributions.values()]
    used_height = description.height
    for start in range(0, len(charts), 2):
        canvas, pair = Canvas(WIDTH), charts[start : start + 2]
        for column, chart in enumerate(pair):
            canvas.add_scene(chart, column * (HALF_WIDTH + GAP), GAP)
        row = canvas.scene(GAP + max(chart.height for chart in pair))
        used_height += row.height
        if used_height <= CONTENT_HEIGHT + GAP or not start:
            yield row


def _build_cluster_description(section: ClusterSection) -> Scene:
    canvas = Canvas(WIDTH)
    canvas.rects(0, 7, 19, 26, section.color)
    y = _draw_paragraph(canvas, 30, 0, section.title, WIDTH, FOREGROUND, _HEADING_SIZE, bold=True)
    title_end = 46 + measure_text(section.title, _HEADING_SIZE, bold=True)
    if section.suggested_name:
        canvas.text(title_end, 19, section.suggested_name, SECONDARY, 17, fit=WIDTH - title_end)
    y = _draw_paragraph(canvas, 0, y, section.size_text, WIDTH, SECONDARY, _BODY_SIZE) + 12
    for sentence in section.sentences:
        canvas.dots(7, y + 10, 2.2, FOREGROUND)
        y = _draw_paragraph(canvas, 20, y, sentence.text, WIDTH, FOREGROUND, 14) + 2
    bottom = _draw_paragraph(canvas, 14, y + 18, section.rule_text, WIDTH - 12, FOREGROUND, _BODY_SIZE) + 8
    canvas.rects(0, y + 10, [WIDTH, 3], bottom, [PANEL, section.color])
    return canvas.scene(bottom)
