"""The clusters' shares by wave, and what changed inside one cluster."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..explain.waves import SIGNIFICANCE_LEVEL, Change
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import BODY, FOREGROUND, GRID, MUTED, NEGATIVE, PANEL, SECONDARY, SMALL
from .frame import (
    LINE_HEIGHT,
    LegendEntry,
    compute_ticks,
    draw_note,
    draw_pager,
    measure_labels,
    select_largest,
    start_chart,
)

_AXIS_WIDTH, _GAP, _HEADING_HEIGHT, _PLOT_HEIGHT = 34, 14, 38, 110
_MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH, _MAX_PANEL_ROWS = 130, 300, 3
_MAX_VARIABLES, _MAX_VALUES = 8, 12
_MIN_SIDE_BY_SIDE_WIDTH = 680


class ClusterStyle(NamedTuple):
    title: str
    color: str


def build_waves_chart(
    shares: pd.DataFrame,
    styles: Mapping[Hashable, ClusterStyle],
    changes: Sequence[Change],
    *,
    cluster: Hashable,
    variable: Hashable,
    wave_index: int,
    warning: str,
    width: float,
    page: int = 0,
) -> Scene:
    """Build the panels of `shares`, whose clusters are the keys of `styles`, above the `changes` of `cluster`."""
    legend = [
        LegendEntry("share of the wave", SECONDARY, "dot"),
        LegendEntry("95% interval", SECONDARY, opacity=0.3),
    ]
    canvas, top = start_chart(width, "Each cluster's share by wave", legend)
    if warning:
        lines = wrap_text(warning, width - 20, BODY, max_lines=6)
        bottom = top + len(lines) * LINE_HEIGHT + 10
        canvas.rects(0, top, width, bottom, NEGATIVE, 0.1)
        canvas.rects(0, top, 3, bottom, NEGATIVE)
        canvas.text_lines(12, top + 5 + LINE_HEIGHT / 2, lines, LINE_HEIGHT)
        top = bottom + 6
    waves = [str(wave) for wave in shares.index.get_level_values("wave")[: len(shares) // len(styles)]]
    top = _draw_shares(canvas, top, shares, styles, waves, wave_index, page) + 12
    style, names = styles[cluster], (waves[0], waves[wave_index])
    if not changes:
        note = f"{style.title} has no rows in {names[0]} or in {names[1]}, so they cannot be compared."
        return canvas.scene(draw_note(canvas, top, note))
    is_wide = width >= _MIN_SIDE_BY_SIDE_WIDTH
    column_width = (width - 28) / 2 if is_wide else width
    ranking = _build_ranking(changes, style, names, column_width)
    change = next(each for each in changes if each.variable.name == variable)
    distribution = _build_distribution(change, style, names, column_width)
    distribution_top = top if is_wide else top + ranking.height + 12
    canvas.add_scene(ranking, 0, top)
    canvas.add_scene(distribution, width - column_width, distribution_top)
    return canvas.scene(max(top + ranking.height, distribution_top + distribution.height))


def _draw_shares(
    canvas: Canvas,
    top: float,
    shares: pd.DataFrame,
    styles: Mapping[Hashable, ClusterStyle],
    waves: list[str],
    wave_index: int,
    page: int,
) -> float:
    """Draw one panel for each cluster on `page`, all on one scale. Return the y below them."""
    max_columns = max(1, int((canvas.width - _AXIS_WIDTH + _GAP) // (_MIN_PANEL_WIDTH + _GAP)))
    per_page = max_columns * _MAX_PANEL_ROWS
    top, page_slice = draw_pager(canvas, top, len(styles), per_page, page, "clusters")
    panel_count = min(len(styles), per_page)
    column_count = -(-panel_count // -(-panel_count // max_columns))
    pitch = min((canvas.width - _AXIS_WIDTH + _GAP - 4) / column_count, _MAX_PANEL_WIDTH)
    axis_max = min(1.0, shares["upper"].max() * 1.08)
    ticks, bottom = compute_ticks(0, axis_max, 4), top
    for panel_index, (cluster_index, (cluster, style)) in enumerate(
        list(enumerate(styles.items()))[page_slice]
    ):
        row, column = divmod(panel_index, column_count)
        x0, y0 = _AXIS_WIDTH + column * pitch, top + 4 + row * (_HEADING_HEIGHT + _PLOT_HEIGHT + 28)
        x1, baseline = x0 + pitch - _GAP, y0 + _HEADING_HEIGHT + _PLOT_HEIGHT
        tick_ys = baseline - _PLOT_HEIGHT * ticks / axis_max
        canvas.rects(x0, baseline - _PLOT_HEIGHT, x1, baseline, PANEL)
        canvas.segments(x0, tick_ys, x1, tick_ys, GRID)
        for tick, y in zip(ticks, tick_ys, strict=True) if column == 0 else ():
            canvas.text(x0 - 5, y, f"{tick * 100:g}%", SECONDARY, SMALL, align="end")

        series = shares.iloc[cluster_index * len(waves) : (cluster_index + 1) * len(waves)]
        step = (x1 - x0) / len(waves)
        xs = x0 + (np.arange(len(waves)) + 0.5) * step
        ys, lower_ys, upper_ys = (
            baseline - _PLOT_HEIGHT * series[["share", "lower", "upper"]].to_numpy().T / axis_max
        )
        half_width = min(5, step / 2)
        canvas.rects(xs - half_width, upper_ys, xs + half_width, lower_ys, style.color, 0.3)
        canvas.line(xs, ys, style.color, 2)
        canvas.dots(xs, ys, min(3.5, half_width), style.color)
        if measure_labels(waves, np.inf) + 4 <= step:
            for x, wave in zip(xs, waves, strict=True):
                canvas.text(x, baseline + 10, wave, SECONDARY, SMALL, align="middle")
        else:
            canvas.text(x0, baseline + 10, waves[0], SECONDARY, SMALL, fit=(x1 - x0) / 2 - 3)
            canvas.text(x1, baseline + 10, waves[-1], SECONDARY, SMALL, align="end", fit=(x1 - x0) / 2 - 3)

        records = list(series.itertuples(index=False))
        first, compared = records[0], records[wave_index]
        is_significant = compared.p_value < SIGNIFICANCE_LEVEL
        summary = f"{format_percent(first.share)} → {format_percent(compared.share)}"
        summary += "" if is_significant else ", within chance"
        canvas.text(x0, y0 + 10, style.title, FOREGROUND, BODY, bold=True, fit=x1 - x0)
        canvas.text(x0, y0 + 26, summary, FOREGROUND if is_significant else SECONDARY, SMALL, fit=x1 - x0)
        indices = range(len(waves)) if len(waves) <= _MAX_VALUES else (0, wave_index)
        tooltip = "\n".join(
            [style.title, *(_format_share(waves[index], records[index]) for index in indices)]
        )
        bottom = baseline + 20
        canvas.target(x0 - 3, y0, x1 + 3, bottom, tooltip, {"cluster": cluster})
    return bottom


def _format_share(wave: str, record: Any) -> str:
    interval = f"{format_percent(record.lower)} to {format_percent(record.upper)}"
    return f"{wave}: {format_percent(record.share)} ({interval}), {format_count(record.rows, 'rows')}"


def _build_ranking(
    changes: Sequence[Change], style: ClusterStyle, waves: tuple[str, str], width: float
) -> Scene:
    """Build one bar for each of the most changed variables."""
    legend = [
        LegendEntry("beyond chance", style.color),
        LegendEntry("within chance", MUTED),
        LegendEntry(f"share that moved, {waves[0]} to {waves[1]}", mark="none"),
    ]
    canvas, top = start_chart(width, f"What changed: {style.title}", legend)
    changes, pitch = changes[:_MAX_VARIABLES], 24
    label_width = measure_labels([change.variable.title for change in changes], width * 0.45, BODY)
    scale = (width - label_width - 58) / max(0.25, *(change.distance for change in changes))
    for index, change in enumerate(changes):
        y, x0 = top + (index + 0.5) * pitch, label_width + 12
        x1, is_significant = x0 + change.distance * scale, change.p_value < SIGNIFICANCE_LEVEL
        canvas.text(x0 - 7, y, change.variable.title, align="end", fit=label_width)
        canvas.rects(x0, y - 7, max(x1, x0 + 1), y + 7, style.color if is_significant else MUTED)
        canvas.text(x1 + 5, y, format_percent(change.distance), SECONDARY, SMALL)
        tooltip = (
            f"{change.variable.title}\n{format_percent(change.distance)} moved, p = {change.p_value:.2g}"
        )
        canvas.target(0, y - pitch / 2, width, y + pitch / 2, tooltip, {"variable": change.variable.name})
    return canvas.scene(top + len(changes) * pitch + 2)


def _build_distribution(change: Change, style: ClusterStyle, waves: tuple[str, str], width: float) -> Scene:
    """Build a pair of bars for each value of one variable, or for those that changed most."""
    legend = [LegendEntry(waves[0], MUTED), LegendEntry(waves[1], style.color)]
    canvas, top = start_chart(width, change.variable.title, legend)
    is_listed = (change.before > 0) | (change.after > 0)
    is_listed[:-1] |= change.variable.is_ordered
    codes = np.flatnonzero(is_listed)
    hidden_count = len(codes) - _MAX_VALUES
    codes = codes[select_largest(np.abs(change.after - change.before)[codes], _MAX_VALUES)]
    label_width = measure_labels([change.value_labels[code] for code in codes], width * 0.4, BODY)
    text_width, pitch = measure_text(">99.9% → >99.9%", SMALL), 24
    scale = (width - label_width - text_width - 20) / max(change.before.max(), change.after.max(), 0.01)
    for index, code in enumerate(codes):
        y, x0 = top + (index + 0.5) * pitch, label_width + 12
        before, after, label = change.before[code], change.after[code], change.value_labels[code]
        canvas.text(x0 - 7, y, label, align="end", fit=label_width)
        canvas.rects(x0, y - 9, x0 + before * scale, y - 1, MUTED)
        canvas.rects(x0, y, x0 + after * scale, y + 8, style.color)
        summary = f"{format_percent(before)} → {format_percent(after)}"
        canvas.text(x0 + max(before, after) * scale + 6, y, summary, SECONDARY, SMALL)
        canvas.target(0, y - pitch / 2, width, y + pitch / 2, f"{label}\n{summary}")
    bottom = top + len(codes) * pitch + 2
    if hidden_count > 0:
        bottom = draw_note(
            canvas, bottom, f"Not shown: {format_count(hidden_count, 'values')} that changed less."
        )
    return canvas.scene(bottom)
