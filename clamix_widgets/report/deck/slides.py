"""The slides of the PowerPoint report: a cover, a summary, the outcomes, one for each cluster, and the notes."""

import math
import os
from collections.abc import Hashable, Iterator, Sequence
from itertools import batched
from typing import Any

import numpy as np
from pptx.enum.dml import MSO_THEME_COLOR

from ...charts.annotations import BACKGROUND_MARK, DIRECTION_MARKS
from ...explain.outcomes import Outcome
from ...scene.text import normalize_whitespace, truncate_text
from ...scene.theme import MUTED
from ...tables.schema.variables import Variable
from ..contents import ClusterSection, ReportContents
from ..outcome_table import tabulate_outcome
from ..sheets import choose_number_format
from .shapes import Box, Color, Paragraph, add_bar_chart, add_table, add_text, fit_paragraphs, measure_row
from .shares import tabulate_shares
from .template import Deck

_MAX_CHART_BARS = 14
_CHARTS_PER_CLUSTER = 4
_SUMMARY_SENTENCES, _SUMMARY_OUTCOMES = 16, 2
_TITLE_SIZE, _BODY_SIZE, _TABLE_SIZE, _CHART_SIZE = 28, 16, 13, 10

type TableRow = list[list[Paragraph]]


def render_pptx(contents: ReportContents, template: str | os.PathLike[str] | None) -> bytes:
    """Render `contents` as the bytes of a PowerPoint file, with the layouts of `template` if it is given."""
    deck = Deck(template)
    properties = deck.presentation.core_properties
    properties.title = normalize_whitespace(contents.title)[:255]
    properties.author = properties.last_modified_by = properties.comments = ""
    _add_cover(deck, contents)
    _add_summary(deck, contents)
    for outcome in contents.outcomes:
        _add_outcome_slides(deck, contents, outcome)
    for section in contents.described_sections:
        _add_cluster_slide(deck, contents, section)
    # The deck prints no specificity.
    notes = [
        [[Paragraph(name, bold=True)], [Paragraph(text)]]
        for name, text in contents.notes
        if name != "Specificity"
    ]
    _add_table_slides(deck, "How to read this report", [], notes, (0.14, 0.86))
    return deck.to_bytes()


def _add_titled_slide(deck: Deck, title: str) -> Any:
    slide, _ = deck.add_slide()
    fit_paragraphs(slide.shapes.title, [Paragraph(title)], _TITLE_SIZE * deck.font_scale)
    return slide


def _get_color(deck: Deck, section: ClusterSection) -> Color:
    return MSO_THEME_COLOR.ACCENT_1 if deck.has_template else section.color


def _format_heading(section: ClusterSection) -> str:
    return f"{section.title}: {section.suggested_name}" if section.suggested_name else section.title


def _split_evenly[Item](items: Sequence[Item], max_count: int) -> Iterator[tuple[Item, ...]]:
    return batched(items, math.ceil(len(items) / math.ceil(len(items) / max_count)), strict=False)


def _add_cover(deck: Deck, contents: ReportContents) -> None:
    slide, subtitle = deck.add_slide(is_cover=True)
    fit_paragraphs(slide.shapes.title, [Paragraph(contents.title)], 40 * deck.font_scale)
    if subtitle is None:
        add_text(
            slide, deck.body.split_rows(deck.body.height * 0.8)[1], [Paragraph(contents.subtitle)], _BODY_SIZE
        )
    else:
        fit_paragraphs(subtitle, [Paragraph(contents.subtitle)], 18 * deck.font_scale)


def _add_summary(deck: Deck, contents: ReportContents) -> None:
    profile = contents.profile
    measure = "Share of the weight" if profile.weighted else f"Share of the {profile.unit_name}"
    for sections in _split_evenly(contents.described_sections, _MAX_CHART_BARS):
        series = (
            measure,
            [section.share for section in sections],
            [_get_color(deck, each) for each in sections],
        )
        box = deck.body._replace(height=min(deck.body.height, 60 + 70 * len(sections)))
        labels = list(map(_format_heading, sections))
        slide = _add_titled_slide(deck, "How large each cluster is")
        add_bar_chart(slide, box, measure, labels, [series], "0%", 13 * deck.font_scale)
    sentence_count = max(2, _SUMMARY_SENTENCES // len(contents.sections))
    rows = [
        [
            [Paragraph(section.title, bold=True, swatch=None if deck.has_template else section.color)]
            + [Paragraph(section.suggested_name)] * bool(section.suggested_name),
            [Paragraph(section.size_text)],
            [
                Paragraph(sentence.text)
                for index, sentence in enumerate(section.sentences)
                if index < sentence_count or sentence.variable in profile.outcomes[:_SUMMARY_OUTCOMES]
            ],
        ]
        for section in contents.sections
    ]
    _add_table_slides(deck, "Summary", ["Cluster", "Size", "What sets it apart"], rows, (0.25, 0.17, 0.58))


def _add_table_slides(
    deck: Deck,
    title: str,
    header: Sequence[str],
    rows: list[TableRow],
    fractions: Sequence[float],
) -> None:
    """Add the table `rows` on as few slides as possible, with about the same height on each."""
    widths, size = (
        [deck.body.width * fraction for fraction in fractions],
        round(_TABLE_SIZE * deck.font_scale),
    )
    header_rows = [[[Paragraph(text, bold=True)] for text in header]] * bool(header)
    available_height = deck.body.height - sum(measure_row(row, widths, size) for row in header_rows)
    heights = [measure_row(row, widths, size) for row in rows]
    target_height = sum(heights) / math.ceil(sum(heights) / available_height)
    pages: list[list[TableRow]] = []
    used_height = math.inf
    for row, height in zip(rows, heights, strict=True):
        if used_height >= target_height or used_height + height > available_height:
            pages.append([])
            used_height = 0
        pages[-1].append(row)
        used_height += height
    for number, page in enumerate(pages, 1):
        slide = _add_titled_slide(deck, title + f" ({number} of {len(pages)})" * (len(pages) > 1))
        add_table(slide, deck.body, header_rows + page, widths, size)


def _add_outcome_slides(deck: Deck, contents: ReportContents, outcome: Outcome) -> None:
    """Add a chart of the outcome's mean by cluster beside its table, on several slides if there are many clusters."""
    sections, columns = contents.described_sections, tabulate_outcome(contents, outcome)
    means = columns["mean"]
    names = [name for name in ("base", "mean", "median", "index", "share_of_total") if name in columns]
    chart_box, table_box = deck.body.split_columns(0.42)
    size = round(_CHART_SIZE * 1.2 * deck.font_scale)
    widths = [table_box.width * fraction for fraction in (0.32, *[0.68 / len(names)] * len(names))]

    def build_row(row: int) -> TableRow:
        title = "Overall" if row < 0 else truncate_text(sections[row].title, widths[0] - 10, size)
        cells = {name: columns[name].format_cell(outcome, row) for name in names}
        if row >= 0:
            cells["mean"] = f"{DIRECTION_MARKS[outcome.signs[sections[row].cluster_index]]} {cells['mean']}"
        return [[Paragraph(text, bold=row < 0)] for text in (title, *cells.values())]

    header = [
        [Paragraph(text, bold=True)] for text in ("Cluster", *(columns[name].heading for name in names))
    ]
    row_height = measure_row([[Paragraph("")]], widths[:1], size)
    max_row_count = max(1, int((table_box.height - measure_row(header, widths, size)) // row_height) - 1)
    # A date or a duration is no number that a chart could label.
    has_chart = np.isfinite(means.values[:-1]).any() and (
        outcome.is_rate or getattr(outcome.variable.axis, "name", "number") == "number"
    )
    for rows in _split_evenly(range(len(sections)), max_row_count):
        slide = _add_titled_slide(deck, f"Outcome: {outcome.title}")
        table = [header, *map(build_row, (*rows, -1))]
        add_table(slide, table_box if has_chart else deck.body, table, widths, size, is_numeric=True)
        if has_chart:
            labels = [sections[row].title for row in rows]
            series = (
                means.heading,
                means.values[list(rows)].tolist(),
                [_get_color(deck, sections[row]) for row in rows],
            )
            number_format = "0%" if outcome.is_rate else choose_number_format(means.values)
            box = chart_box._replace(height=min(chart_box.height, 60 + 50 * len(rows)))
            add_bar_chart(
                slide, box, means.heading, labels, [series], number_format, _CHART_SIZE * deck.font_scale
            )


def _add_cluster_slide(deck: Deck, contents: ReportContents, section: ClusterSection) -> None:
    profile, slide = contents.profile, _add_titled_slide(deck, _format_heading(section))
    text_box, chart_area = deck.body.split_columns(0.36)
    paragraphs = [
        Paragraph(section.size_text, bold=True),
        *(Paragraph(sentence.text, is_bullet=True) for sentence in section.sentences),
        Paragraph(section.rule_text, scale=0.8),
    ]
    add_text(slide, text_box, paragraphs, _BODY_SIZE * deck.font_scale, gap=0.6)

    reference = profile.format_reference(contents.against)
    color, reference_name = _get_color(deck, section), reference[0].upper() + reference[1:]
    legend_box, chart_area = chart_area.split_rows(18 * deck.font_scale)
    for box, text, swatch in zip(
        legend_box.split_columns(0.5), (section.title, reference_name), (color, MUTED), strict=True
    ):
        add_text(
            slide,
            box,
            [Paragraph(truncate_text(text, box.width - 20, 11), swatch=swatch)],
            11 * deck.font_scale,
        )
    variables = _select_variables(contents, section)
    for variable, box in zip(variables, _build_grid(chart_area, len(variables)), strict=False):
        title, labels, shares = tabulate_shares(profile, section.cluster, variable, contents.against)
        series: list[tuple[str, list[float], list[Any]]] = [
            (section.title, shares[:, 0].tolist(), [color]),
            (reference_name, shares[:, 1].tolist(), [MUTED]),
        ]
        title += BACKGROUND_MARK * profile.is_background(variable.name)
        add_bar_chart(slide, box, title, labels, series, "0%;;", _CHART_SIZE * deck.font_scale)


def _select_variables(contents: ReportContents, section: ClusterSection) -> list[Variable]:
    """Select the variables of the sentences, then the most specific others; one of each question's options."""
    candidates = [sentence.finding.variable for sentence in section.sentences if sentence.finding]
    candidates += contents.rank_variables(section)[:_CHARTS_PER_CLUSTER]
    variable_by_chart: dict[Hashable, Variable] = {}
    for variable in candidates:
        variable_by_chart.setdefault(
            variable.option.option_set if variable.option else variable.name, variable
        )
    return list(variable_by_chart.values())[:_CHARTS_PER_CLUSTER]


def _build_grid(area: Box, count: int) -> list[Box]:
    rows = area.split_rows(area.height / 2) if count > 1 else [area]
    return [box for row in rows for box in (row.split_columns(0.5, gap=8) if count > 2 else [row])]
