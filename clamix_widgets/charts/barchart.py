"""Leisch's shaded barcharts, with one panel per cluster or per variable."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..explain.bars import Bars
from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_p_value, format_percent
from ..scene.primitives import Key, Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import FOREGROUND, GRID, MUTED, PANEL, SECONDARY, SMALL
from ..tables.counts import compute_effective_size
from .annotations import BACKGROUND_MARK, fit_labels
from .frame import (
    LegendEntry,
    cluster_colors,
    compute_share_axis_max,
    draw_note,
    draw_pager,
    format_cluster_size,
    measure_labels,
    select_largest,
    start_chart,
)

BARS_PER_PAGE = 1000
_PITCH, _GAP, _AXIS_HEIGHT = 15, 12, 26
_MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH = 96, 340
# The bars of a panel keep at least this width beside the printed values.
_MIN_BAR_WIDTH = 64
# A bar's base is printed if a smaller share of the cluster than this has a value.
_MIN_COMPLETE_SHARE = 0.9


@dataclass(frozen=True)
class BarchartOptions:
    """The options of `ClusterBarchart`, which documents them."""

    by: str = "cluster"
    reference_points: bool = True
    sort_clusters: str = "mean"
    sort_variables: str = "similarity"
    highlight: bool = True
    absolute: float = 0.25
    relative: float = 0.5
    top: int | None = 40
    page: int = 0


class _Heading(NamedTuple):
    """The label of a panel or a row, which represents a cluster or a bar."""

    data_index: int
    text: str
    detail: str
    tooltip: str
    key: Key


def select_top_bars(bars: Bars, profile: ClusterProfile, top: int | None) -> np.ndarray:
    """Return a mask of the `top` bars with the largest size-weighted variance between clusters."""
    weights = profile.sizes.to_numpy()[:, None] * ~np.isnan(bars.values) + 1e-300
    values = np.nan_to_num(bars.values)
    variance = np.average(
        (values - np.average(values, axis=0, weights=weights)) ** 2, axis=0, weights=weights
    )
    return np.isin(
        np.arange(len(variance)), select_largest(variance, min(top or BARS_PER_PAGE, BARS_PER_PAGE))
    )


def build_barchart(
    profile: ClusterProfile,
    width: float,
    *,
    against: Hashable = "all",
    options: BarchartOptions | None = None,
) -> Scene:
    """Build the current page of the barcharts of `profile` against the reference `against`."""
    options = options or BarchartOptions()
    bars = profile.bars(against=against)
    is_shown = select_top_bars(bars, profile, options.top)
    clusters = [_build_cluster_heading(profile, int(i)) for i in bars.order_clusters(options.sort_clusters)]
    variables = [
        _build_bar_heading(bars, int(j)) for j in bars.order_bars(options.sort_variables) if is_shown[j]
    ]
    by_cluster = options.by == "cluster"
    panels, rows = (clusters, variables) if by_cluster else (variables, clusters)
    reference_name = profile.format_reference(against)
    reference_title = reference_name[0].upper() + reference_name[1:]

    title = "Each cluster, variable by variable" if by_cluster else "Each variable, cluster by cluster"
    canvas, top = start_chart(width, title, _build_legend(bars, options, reference_name))
    names_width = measure_labels([row.text for row in rows], min(width * 0.3, 260))
    left = names_width + 10
    is_incomplete = _find_incomplete_bars(bars, profile)
    # Every mean is formatted like its reference, so the first cluster's values predict the width of all.
    samples = [
        _format_value(bars, 0, int(j), bool(is_incomplete[:, j].any()), False)
        for j in np.flatnonzero(is_shown)
    ]
    min_panel_width = max(_MIN_PANEL_WIDTH, _MIN_BAR_WIDTH + measure_labels(samples, 70) + 6)
    n_columns = max(1, int((width - left + _GAP) // (min_panel_width + _GAP)))
    per_page = max(1, BARS_PER_PAGE // len(rows))
    per_page -= per_page % n_columns if n_columns < per_page < len(panels) else 0
    top, page_slice = draw_pager(
        canvas, top, len(panels), per_page, options.page, "clusters" if by_cluster else "variables"
    )
    panels = panels[page_slice]
    n_panel_rows = -(-len(panels) // n_columns)
    n_columns = -(-len(panels) // n_panel_rows)
    panel_width = min((width - 1 - left + _GAP) / n_columns - _GAP, _MAX_PANEL_WIDTH)
    titles = [wrap_text(panel.text, panel_width - 4, SMALL, bold=True, max_lines=2) for panel in panels]
    heading_height = 7 + 14 * (max(map(len, titles)) + by_cluster)
    body_height = len(rows) * _PITCH + 4
    panel_row_height = heading_height + body_height + _AXIS_HEIGHT
    xs = left + np.arange(len(panels)) % n_columns * (panel_width + _GAP)
    ys = top + heading_height + np.arange(len(panels)) // n_columns * panel_row_height
    row_centers = ys[:, None] + 2 + (np.arange(len(rows)) + 0.5) * _PITCH

    indices = np.broadcast_arrays(
        [[panel.data_index] for panel in panels], [[row.data_index for row in rows]]
    )
    cells = tuple(indices if by_cluster else indices[::-1])
    texts, values_width = _format_values(bars, cells, is_incomplete, panel_width - _MIN_BAR_WIDTH)
    bar_width = panel_width - values_width
    axis_max = compute_share_axis_max(np.fmax(bars.values, bars.reference)[:, is_shown])
    values, reference = bars.values[cells] / axis_max, bars.reference[cells] / axis_max
    is_highlighted = bars.shaded(options.absolute, options.relative)[cells] | (not options.highlight)
    colors = np.where(is_highlighted, np.array(cluster_colors(profile))[cells[0]], MUTED)
    bar_starts = np.broadcast_to(xs[:, None], values.shape)
    # Bars that are not highlighted are thinner as well as grey, so that colour is not the only cue.
    half_heights = np.where(is_highlighted, 5.5, 3.5)
    canvas.rects(xs, ys, xs + bar_width, ys + body_height, PANEL)
    canvas.segments(xs + bar_width / 2, ys, xs + bar_width / 2, ys + body_height, GRID)
    # A highlighted bar of value 0 gets a minimum length, so that its colour is visible.
    lengths = np.nan_to_num(np.maximum(values * bar_width, 1.5 * (is_highlighted & options.highlight)))
    canvas.rects(
        bar_starts, row_centers - half_heights, bar_starts + lengths, row_centers + half_heights, colors
    )
    if options.reference_points:
        has_reference = ~np.isnan(reference)
        canvas.dots(
            (bar_starts + reference * bar_width)[has_reference], row_centers[has_reference], 2.6, FOREGROUND
        )

    row_labels = fit_labels([row.text for row in rows], names_width, SMALL)
    for panel_index, (panel, x, y) in enumerate(zip(panels, xs, ys, strict=True)):
        canvas.text_lines(x + 2, y - heading_height + 10, titles[panel_index], 14, size=SMALL, bold=True)
        canvas.text(x + 2, y - 10, panel.detail, SECONDARY, SMALL, fit=panel_width - 4)
        canvas.target(x - 2, y - heading_height + 1, x + panel_width + 2, y - 1, panel.tooltip, panel.key)
        for offset in (0, 0.5, 1):
            tick = f"{offset * axis_max:g}"
            tick_x = x + offset * (bar_width - measure_text(tick, SMALL))
            canvas.text(tick_x, y + body_height + 9, tick, SECONDARY, SMALL)
        for row_index, (row, row_center) in enumerate(zip(rows, row_centers[panel_index], strict=True)):
            y0, y1 = row_center - _PITCH / 2, row_center + _PITCH / 2
            if panel_index % n_columns == 0:
                canvas.text(left - 6, row_center, row_labels[row_index], FOREGROUND, SMALL, align="end")
                canvas.target(0, y0, left - 3, y1, row.tooltip, row.key)
            cluster, bar = (panel, row) if by_cluster else (row, panel)
            cell = cluster.data_index, bar.data_index
            text_color = FOREGROUND if is_highlighted[panel_index, row_index] else SECONDARY
            canvas.text(
                x + bar_width + 4,
                row_center,
                texts[panel_index][row_index],
                text_color,
                SMALL,
                fit=max(values_width - 4, 0),
            )
            value_text = f"{bars.format_value(*cell)} {bars.format_base(*cell)}".rstrip()
            tooltip = f"{bar.tooltip}\n{cluster.text}: {value_text}\n{reference_title}: {bars.format_reference(*cell)}"
            canvas.target(x - 2, y0, x + panel_width + 1, y1, tooltip, {**cluster.key, **bar.key})

    is_mean = bars.codes[is_shown] < 0
    descriptions = ["the cluster's share of “yes” or of the named value"] * (not is_mean.all())
    descriptions += [
        "a mean, on a scale from the lowest usual value (0) to the highest (1), printed in its own units"
    ] * bool(is_mean.any())
    note = f"A bar is {', or '.join(descriptions)}."
    if is_incomplete[cells].any():
        note += f" Missing values are left out; * or n marks a base below {_MIN_COMPLETE_SHARE:.0%} of the cluster."
    if not is_shown.all():
        note += f" Shown: the {is_shown.sum()} of {len(is_shown):,} bars that differ most between clusters."
    return canvas.scene(draw_note(canvas, top + n_panel_rows * panel_row_height - 4, note))


def _find_incomplete_bars(bars: Bars, profile: ClusterProfile) -> np.ndarray:
    """Return the mask, by cluster and bar, of the values that leave out many of the cluster's rows."""
    sizes = compute_effective_size(profile.cluster_counts.sizes, profile.cluster_counts.squared_weight_sums)
    return (bars.bases < _MIN_COMPLETE_SHARE * sizes[:, None]) & profile.source.has_row_values


def _format_value(bars: Bars, cluster_index: int, bar: int, is_incomplete: bool, has_base: bool) -> str:
    """Format the text beside a bar: a mean always, and a share only if it needs its base."""
    if bars.codes[bar] >= 0 and not is_incomplete:
        return ""
    if np.isnan(bars.values[cluster_index, bar]):
        return "–"
    # A text scale's value ends with its nearest level, which the tooltip has room for.
    text = bars.format_value(cluster_index, bar).partition(" (")[0]
    return text + (f" n={bars.bases[cluster_index, bar]:,.0f}" if has_base else "*") * int(is_incomplete)


def _format_values(
    bars: Bars, cells: tuple[np.ndarray, ...], is_incomplete: np.ndarray, max_width: float
) -> tuple[list[list[str]], float]:
    """Return the text beside each bar, by panel and row, and their width. Bases are written out if they fit."""
    for has_base in (True, False):
        texts = [
            [_format_value(bars, i, j, is_incomplete[i, j], has_base) for i, j in zip(*panel, strict=True)]
            for panel in zip(*cells, strict=True)
        ]
        text_width = measure_labels([text for panel_texts in texts for text in panel_texts], np.inf)
        if text_width + 5 <= max_width:
            break
    return texts, min(text_width + 5, max_width) if text_width else 0.0


def _build_cluster_heading(profile: ClusterProfile, index: int) -> _Heading:
    cluster, share = profile.clusters[index], profile.sizes.iloc[index] / profile.sizes.sum()
    title = profile.format_title(cluster)
    detail = f"{format_count(profile.row_counts.iloc[index])} ({format_percent(share)}{' weighted' * profile.weighted})"
    return _Heading(
        index, title, detail, f"{title}\n{format_cluster_size(profile, index)}", {"cluster": cluster}
    )


def _build_bar_heading(bars: Bars, index: int) -> _Heading:
    label = tooltip = bars.labels[index]
    if bars.background[index]:
        label += BACKGROUND_MARK
        if not np.isnan(p_value := bars.p_values[index]):
            tooltip += f"\nDo clusters differ? Holm's {format_p_value(p_value)}"
    return _Heading(index, label, "", tooltip, {"variable": bars.variables[index]})


def _build_legend(bars: Bars, options: BarchartOptions, reference_name: str) -> list[LegendEntry]:
    entries = [LegendEntry(reference_name, FOREGROUND, "dot")] if options.reference_points else []
    if options.highlight:
        rule = f"coloured: differs by at least {options.absolute:g}, or by {options.relative:.0%}"
        entries += [LegendEntry(f"close to {reference_name}", MUTED), LegendEntry(rule, mark="none")]
    if bars.background.any():
        test_note = "; coloured where clusters differ (Holm's p ≤ 0.05)" * options.highlight
        entries.append(LegendEntry(f"† not clustered on{test_note}", mark="none"))
    return entries
