"""The Excel report."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xlsxwriter

from ..charts.annotations import BACKGROUND_MARK, DIRECTION_MARKS
from ..core.arrays import safe_divide
from ..core.significance import SIGNIFICANCE_LEVEL
from ..scene.theme import get_contrast_color
from ..tables.schema.variables import Variable
from .banner import BannerRow, build_banner
from .contents import WITHHELD, ReportContents
from .outcome_table import tabulate_outcome
from .rows import build_labeled_table, check_table_size
from .sheets import (
    BOLD,
    BOTTOM_BORDER,
    CENTER,
    COUNT,
    HEADER,
    HEADER_ROW,
    MAX_CELLS,
    MAX_ROWS,
    MUTED,
    SHARE,
    WRAP,
    SheetWriter,
    Style,
    choose_number_format,
    render_workbook,
    write_rows_sheet,
)

# Differences from the reference share at which a cell is shaded lightly and strongly.
SHADING_THRESHOLDS = (0.10, 0.25)

_GROUP_HEADER: Style = BOLD | {"bg_color": "#eceff2"}
_STYLE_BY_SHADE: dict[int, Style] = {
    0: CENTER,
    1: CENTER | {"bg_color": "#d9e8f6"},
    2: CENTER | BOLD | {"bg_color": "#94bfe5"},
    -1: CENTER | {"bg_color": "#fbe6d4"},
    -2: CENTER | BOLD | {"bg_color": "#f2b584"},
}


def render_xlsx(contents: ReportContents) -> bytes:
    """Render `contents` as the bytes of an Excel workbook."""
    if contents.includes_rows:
        shape = contents.profile.n_rows, len(contents.profile.source.columns)
        check_table_size(shape, "a workbook", MAX_ROWS, MAX_CELLS)
    return render_workbook(partial(_write_sheets, contents=contents))


def _write_sheets(workbook: xlsxwriter.Workbook, contents: ReportContents) -> None:
    workbook.set_properties({"title": contents.title})
    _write_clusters_sheet(workbook, contents)
    if contents.outcomes:
        _write_outcomes_sheet(workbook, contents)
    banner = build_banner(contents)
    _write_banner_sheet(workbook, contents, banner, as_index=False)
    _write_banner_sheet(workbook, contents, banner, as_index=True)
    _write_specificity_sheet(workbook, contents, adjusted=False)
    _write_specificity_sheet(workbook, contents, adjusted=True)
    notes = SheetWriter(workbook, "Notes", (14, 120))
    notes.append_row([("How to read this report", BOLD | {"font_size": 14})])
    for heading, text in contents.notes:
        notes.append_row([(heading, BOLD | BOTTOM_BORDER), (text, WRAP | BOTTOM_BORDER)])
    if contents.includes_rows:
        write_rows_sheet(workbook, build_labeled_table(contents.profile))


def _write_clusters_sheet(workbook: xlsxwriter.Workbook, contents: ReportContents) -> None:
    profile, sections = contents.profile, contents.sections
    rules = [section.rule if section.rule and section.rule.conditions else None for section in sections]
    rule_texts = [
        rule.text + " (a weak rule)" * (not rule.good) if rule else None if section.rule else WITHHELD
        for rule, section in zip(rules, sections, strict=True)
    ]
    weights, shares = (
        [
            WITHHELD if np.isnan(section.share) else value
            for section, value in zip(sections, values, strict=True)
        ]
        for values in (profile.sizes.tolist(), [section.share for section in sections])
    )
    columns: list[tuple[str, float, Style, Sequence[Any]]] = [
        ("Suggested name", 24, WRAP, [section.suggested_name for section in sections]),
        (profile.unit_name.capitalize(), 11, COUNT, profile.row_counts.tolist()),
        ("Weight", 12, CENTER | {"num_format": "#,##0.0"}, weights * profile.weighted),
        ("Share", 8, SHARE, shares),
        (
            "What sets it apart",
            70,
            WRAP,
            ["\n".join(s.text for s in section.sentences) for section in sections],
        ),
        ("Rule", 38, WRAP | {"indent": 1}, rule_texts),
        ("Rule's recall", 10, SHARE, [rule and rule.recall for rule in rules]),
        ("Rule's precision", 11, SHARE, [rule and rule.precision for rule in rules]),
    ]
    columns = [column for column in columns if any(column[3])]
    sheet = SheetWriter(workbook, "Clusters", [18, *(column[1] for column in columns)])
    header = [(name, HEADER | CENTER if "align" in style else HEADER) for name, _, style, _ in columns]
    sheet.write_header(contents.title, contents.subtitle, [("Cluster", HEADER), *header])
    for section in sections:
        cells = [(values[section.cluster_index], style | BOTTOM_BORDER) for _, _, style, values in columns]
        sheet.append_row([(section.title, _build_header_style(section.color) | BOTTOM_BORDER), *cells])


def _write_outcomes_sheet(workbook: xlsxwriter.Workbook, contents: ReportContents) -> None:
    sheet, sections = SheetWriter(workbook, "Outcomes", [34, *[14] * 9]), contents.described_sections
    sheet.append_row([("Outcomes by cluster", BOLD | {"font_size": 14})])
    sheet.append_row([(dict(contents.notes)["Outcomes"], MUTED)])
    for outcome in contents.outcomes:
        columns = tabulate_outcome(contents, outcome)
        sheet.append_row([])
        sheet.append_row(
            [(outcome.title, HEADER), *((each.heading, HEADER | CENTER) for each in columns.values())]
        )
        formats = {"count": "#,##0", "share": "0%", "probability": "0.000"}
        value_format = "0.0%" if outcome.is_rate else choose_number_format(columns["mean"].values)
        is_time = not outcome.is_rate and getattr(outcome.variable.axis, "name", "number") != "number"
        marks = [*(DIRECTION_MARKS[outcome.signs[section.cluster_index]] for section in sections), ""]
        for row, title in enumerate([*(section.title for section in sections), "Overall"]):
            cells: list[tuple[Any, Style]] = [(title, WRAP | BOTTOM_BORDER)]
            for name, column in columns.items():
                is_text = np.isnan(column.values[row]) or (is_time and column.kind == "value")
                value = column.format_cell(outcome, row) or None if is_text else float(column.values[row])
                number_format = formats.get(column.kind, value_format)
                number_format += f'" {marks[row]}"' * bool(name == "mean" and marks[row])
                cells.append((value, CENTER | BOTTOM_BORDER | {"num_format": number_format}))
            sheet.append_row(cells)


def _build_header_style(color: str) -> Style:
    return HEADER | {"bg_color": color, "font_color": get_contrast_color(color)}


def _build_cluster_header(contents: ReportContents) -> list[tuple[str, Style]]:
    return [
        (section.title, _build_header_style(section.color) | CENTER)
        for section in contents.described_sections
    ]


def _format_variable_name(contents: ReportContents, variable: Variable) -> str:
    name = f"{variable.name}: {variable.question}" if variable.question else variable.title
    return f"{name}{BACKGROUND_MARK * contents.profile.is_background(variable.name)}"


def _write_banner_sheet(
    workbook: xlsxwriter.Workbook,
    contents: ReportContents,
    banner: list[tuple[Variable, list[BannerRow]]],
    as_index: bool,
) -> None:
    """Write each value's share of each cluster, or its index, shaded by the difference from the reference."""
    profile = contents.profile
    cluster_indices = [section.cluster_index for section in contents.described_sections]
    reference = profile.format_reference(contents.against)
    sheet = SheetWriter(workbook, "Index" if as_index else "Values", [46, 11, *[13] * len(cluster_indices)])
    light_threshold, strong_threshold = (round(100 * threshold) for threshold in SHADING_THRESHOLDS)
    legend = (
        f"100 equals {reference}; the shading is that of the Values sheet."
        if as_index
        else f"{'Weighted column' if profile.weighted else 'Column'} percentages. ▲ ▼: at least {light_threshold} "
        f"points above or below {reference}; darker from {strong_threshold} points."
    )
    if any(profile.is_background(variable.name) for variable in profile.variables):
        legend += (
            f" *: differs significantly from {contents.contrast_name}, at a false discovery rate of "
            f"{SIGNIFICANCE_LEVEL:.0%}; only variables marked{BACKGROUND_MARK} are tested."
        )
    header = [("", HEADER), ("Total", HEADER | CENTER), *_build_cluster_header(contents)]
    sheet.write_header(f"{sheet.sheet.name} by cluster", legend, header)
    bases = {f"Base ({profile.unit_name})": profile.cluster_counts.row_counts[cluster_indices]}
    if profile.weighted:
        bases["Weighted base"] = profile.cluster_counts.sizes[cluster_indices]
    for name, sizes in bases.items():
        sheet.append_row(
            [(name, MUTED), *((size, COUNT | MUTED) for size in [sizes.sum().item(), *sizes.tolist()])]
        )
    for variable, rows in banner:
        name = _format_variable_name(contents, variable)
        if variable.option is not None:
            mark = BACKGROUND_MARK * profile.is_background(variable.name)
            name = f"{variable.option.option_set.title}{mark} (of those who answered)"
        sheet.append_row(
            [(name, _GROUP_HEADER | WRAP), *[(None, _GROUP_HEADER)] * (len(cluster_indices) + 1)]
        )
        for row in rows:
            if not as_index or row.reference is not None:
                sheet.append_row(_build_banner_cells(row, cluster_indices, as_index))


def _build_banner_cells(
    row: BannerRow, cluster_indices: list[int], as_index: bool
) -> list[tuple[Any, Style]]:
    shades = np.zeros(len(row.values), int)
    if row.is_share:
        differences = np.nan_to_num(row.values - row.reference)
        shades = np.sign(differences).astype(int) * np.digitize(
            np.abs(differences) + 1e-12, SHADING_THRESHOLDS
        )
    values = np.append(row.values, row.total)
    if as_index and row.reference is not None:
        with np.errstate(invalid="ignore"):  # A mean may be infinite.
            values = np.append(100 * safe_divide(row.values, row.reference.clip(0), np.nan), np.nan)
    number_format = "0" if as_index else "0%" if row.is_share else choose_number_format(values)
    font: Style = {} if row.is_share else {"italic": True}
    is_withheld = row.is_withheld.copy()
    if as_index and row.reference is not None and is_withheld.any():
        is_withheld |= np.append(np.isnan(row.reference), False)
    cells: list[tuple[str | float, Style]] = [(row.label, WRAP | font | {"indent": 1})]
    for index in (-1, *cluster_indices):
        # The marks are part of the number format, so the cell stays numeric and colour is not the only cue.
        shade, is_significant = (0, False) if index < 0 else (int(shades[index]), row.is_significant[index])
        marks = ("", " ▲", " ▼")[np.sign(shade) * (not as_index)] + " *" * bool(is_significant)
        style = _STYLE_BY_SHADE[shade] | font | {"num_format": number_format + f'"{marks}"' * bool(marks)}
        cells.append(
            (WITHHELD if is_withheld[index] else float(values[index]), style | MUTED if index < 0 else style)
        )
    return cells


def _write_specificity_sheet(workbook: xlsxwriter.Workbook, contents: ReportContents, adjusted: bool) -> None:
    profile = contents.profile
    cluster_indices = [section.cluster_index for section in contents.described_sections]
    reference = profile.format_reference(contents.against)
    name, description = (
        (
            "Adjusted specificity",
            "0 is what a random group of that size would score; 1 is the most that it could.",
        )
        if adjusted
        else ("Specificity", "0 if the distributions are the same; 1 if they do not overlap.")
    )
    sheet = SheetWriter(workbook, name, [46, *[13] * len(cluster_indices)])
    sheet.write_header(
        f"{name} against {reference}", description, [("Variable", HEADER), *_build_cluster_header(contents)]
    )
    table = profile.specificity(contents.against, adjusted).to_numpy()
    style = CENTER | {"num_format": "0.00"}
    for variable, row in zip(profile.variables, table[cluster_indices].T.tolist(), strict=True):
        sheet.append_row(
            [(_format_variable_name(contents, variable), WRAP), *((value, style) for value in row)]
        )
    scale = {"type": "2_color_scale", "min_type": "num", "max_type": "num", "min_value": 0, "max_value": 1}
    colors = {"min_color": "#ffffff", "max_color": "#5b9bd5"}
    sheet.sheet.conditional_format(
        HEADER_ROW + 1, 1, sheet.row_index - 1, len(cluster_indices), scale | colors
    )
