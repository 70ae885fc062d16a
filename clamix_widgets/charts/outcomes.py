"""Each outcome by cluster: its mean with a confidence interval, beside a table in its own units."""

from collections.abc import Sequence

import numpy as np

from ..explain.base_profile import BaseProfile
from ..explain.outcomes import Outcome, compute_outcomes, has_approximate_medians
from ..explain.wording import format_count, format_p_value, format_percent, format_weighting
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.theme import BODY, FOREGROUND, GRID, SECONDARY, SMALL
from .annotations import DIRECTION_MARKS, fit_labels
from .frame import LegendEntry, cluster_colors, draw_note, draw_pager, measure_labels, start_chart

_PITCH, _COLUMN_GAP, _MIN_PLOT_WIDTH, _MAX_PLOT_WIDTH = 20, 16, 70, 460
_CLUSTERS_PER_PAGE = 40


def build_outcomes_chart(
    profile: BaseProfile, width: float, *, page: int = 0, outcomes: Sequence[Outcome] | None = None
) -> Scene:
    """Build one panel for each of `outcomes`, by default the profile's, with a row for each cluster on `page`."""
    outcomes = compute_outcomes(profile) if outcomes is None else outcomes
    legend = [
        LegendEntry("95% interval of the mean", FOREGROUND, "line"),
        LegendEntry("dashed: overall", mark="none"),
        LegendEntry("▲ higher, ▼ lower than the rest (false discovery rate 5%)", mark="none"),
    ]
    canvas, top = start_chart(width, "Outcomes by cluster", legend if outcomes else ())
    if not outcomes:
        return canvas.scene(draw_note(canvas, top, "No column is an outcome. Name some with outcomes=."))
    top, page_slice = draw_pager(canvas, top, len(profile.clusters), _CLUSTERS_PER_PAGE, page, "clusters")
    indices = np.arange(len(profile.clusters))[page_slice]
    titles = [profile.format_title(profile.clusters[index]) for index in indices]
    labels = [*titles, "Overall"]
    left = measure_labels(labels, min(width * 0.28, 260), BODY) + 12
    tables = [_build_columns(profile, outcome) for outcome in outcomes]
    # All panels share the columns. Those that do not fit are dropped from the right, and stay in the tooltips.
    column_widths = _COLUMN_GAP + np.array(
        [[measure_labels([heading, *cells], width, BODY) for heading, cells in table] for table in tables]
    ).max(axis=0)
    n_columns = max(1, int(np.count_nonzero(column_widths.cumsum() <= width - left - _MIN_PLOT_WIDTH - 16)))
    right = min(width - 16 - column_widths[:n_columns].sum(), left + _MAX_PLOT_WIDTH)
    # The direction mark follows the first column.
    column_ends = right + column_widths[:n_columns].cumsum() + 14 * (np.arange(n_columns) > 0)
    table_right = min(column_ends[-1] + 14, width)

    for outcome, table in zip(outcomes, tables, strict=True):
        canvas.text(0, top + 12, outcome.title, bold=True, fit=right)
        canvas.target(0, top, right, top + 22, outcome.title, {"variable": outcome.variable.name})
        ys = top + 24 + (np.arange(len(labels)) + 0.5) * _PITCH
        rule_ys = np.array([ys[0], ys[-1]]) - _PITCH / 2
        canvas.segments(0, rule_ys, table_right, rule_ys, GRID)
        _draw_means(canvas, outcome, indices, np.array(cluster_colors(profile))[indices], (left, right), ys)
        for (heading, cells), x in zip(table, column_ends, strict=False):
            canvas.text(x, top + 12, heading, SECONDARY, SMALL, align="end")
            for index, y in zip([*indices, -1], ys, strict=True):
                canvas.text(x, y, cells[index], SECONDARY if index < 0 else FOREGROUND, align="end")
        canvas.text(left - 8, ys[-1], labels[-1], SECONDARY, align="end", fit=left - 12)
        signs = outcome.signs
        for index, title, label, y in zip(
            indices, titles, fit_labels(titles, left - 12, BODY), ys, strict=False
        ):
            canvas.text(left - 8, y, label, align="end")
            canvas.text(column_ends[0] + 3, y, DIRECTION_MARKS[signs[index]], size=SMALL)
            key = {"cluster": profile.clusters[index], "variable": outcome.variable.name}
            tooltip = _format_tooltip(outcome, table, index, title)
            canvas.target(0, y - _PITCH / 2, table_right, y + _PITCH / 2, tooltip, key)
        top = ys[-1] + _PITCH
    return canvas.scene(draw_note(canvas, top - 4, _format_note(profile, outcomes)))


def _build_columns(profile: BaseProfile, outcome: Outcome) -> list[tuple[str, list[str]]]:
    """Return the heading and cells of each column, the overall value last. Both are empty if it has no value."""
    median_cells = [""] * (len(profile.clusters) + 1)
    if not outcome.is_rate:
        prefix, medians = (
            "≈ " * has_approximate_medians(profile),
            np.append(*outcome.compute_medians(profile)),
        )
        median_cells = ["" if np.isnan(each) else prefix + outcome.format_value(each) for each in medians]
    indices, shares = outcome.indices, outcome.shares_of_total
    means = [*outcome.means, outcome.overall_mean]
    columns = {
        "rate" if outcome.is_rate else "mean": [outcome.format_value(mean) for mean in means],
        "base": [format_count(base) for base in (*outcome.bases, outcome.bases.sum())],
        "index": ["" if np.isnan(index) else f"{index:,.0f}" for index in (*indices, np.nan)],
        "median": median_cells,
        "of total": ["" if np.isnan(share) else format_percent(share) for share in (*shares, np.nan)],
        "total": [
            "" if np.isnan(total) else format_count(total) if outcome.is_rate else outcome.format_value(total)
            for total in (*outcome.totals, outcome.totals.sum())
        ],
    }
    return [(heading * any(cells), cells) for heading, cells in columns.items()]


def _draw_means(
    canvas: Canvas,
    outcome: Outcome,
    indices: np.ndarray,
    colors: np.ndarray,
    x_range: tuple[float, float],
    ys: np.ndarray,
) -> None:
    """Draw bars from zero, or dots if the outcome has no total and thus no natural zero."""
    means, overall = outcome.means, outcome.overall_mean
    has_bars = not np.isnan(outcome.totals).all()
    extent = np.array([*means, overall, 0.0 if has_bars else np.nan])
    if not np.isfinite(means).any():
        return
    extent = extent[np.isfinite(extent)]
    bounds, margin = np.array([outcome.ci_lows, outcome.ci_highs]), (np.ptp(extent) or 1.0) / 2
    # The interval of a tiny cluster is clipped, so that it does not flatten the others.
    bounds = bounds.clip(extent.min() - margin * (not has_bars or extent.min() < 0), extent.max() + margin)
    extent = np.append(extent, bounds[np.isfinite(bounds)])

    def to_x(values: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(values, (extent.min(), extent.max()), (x_range[0] + 4, x_range[1] - 4)))

    has_mean, has_bounds = np.isfinite(means[indices]), np.isfinite(bounds[:, indices]).all(axis=0)
    xs, mean_ys, bound_ys = to_x(means[indices][has_mean]), ys[:-1][has_mean], ys[:-1][has_bounds]
    if has_bars:
        canvas.rects(to_x(0.0), mean_ys - 7, xs, mean_ys + 7, colors[has_mean])
    else:
        canvas.dots(xs, mean_ys, 5, colors[has_mean])
    lows, highs = to_x(bounds[:, indices][:, has_bounds])
    canvas.segments(lows, bound_ys, highs, bound_ys, FOREGROUND, 1.5)
    if np.isfinite(overall):
        canvas.segments(to_x(overall), ys[0] - _PITCH / 2, to_x(overall), ys[-1] + 6, SECONDARY, dash=3)


def _format_tooltip(outcome: Outcome, table: list[tuple[str, list[str]]], index: int, title: str) -> str:
    lines = [f"{heading.capitalize()}: {cells[index]}" for heading, cells in table if cells[index]]
    if not np.isnan(low := outcome.ci_lows[index]):
        lines[0] += (
            f" (95% interval {outcome.format_value(low)} to {outcome.format_value(outcome.ci_highs[index])})"
        )
    if not np.isnan(p_value := outcome.p_values[index]):
        lines.append(f"Against the rest: corrected {format_p_value(p_value)}")
    return "\n".join([f"{title}: {outcome.title}", *lines])


def _format_note(profile: BaseProfile, outcomes: Sequence[Outcome]) -> str:
    notes = [f"Base: {profile.unit_name} with a value. Index: 100 is the overall mean."]
    if profile.weighted and not profile.frequency_weights:
        notes.append(f"All but the base are {format_weighting(profile.weight_name)}.")
    if has_approximate_medians(profile):
        notes.append("≈: from a sample.")
    notes += [
        f"{outcome.title} is not tested, because the clustering used it."
        for outcome in outcomes
        if not profile.is_background(outcome.variable.name)
    ]
    notes += [
        f"{variable.title} is scored from 1 ({variable.labels[0]}) to {variable.n_answer_levels} "
        f"({variable.labels[variable.n_answer_levels - 1]})."
        for variable in (outcome.variable for outcome in outcomes if not outcome.is_rate)
        if variable.axis is None
    ]
    return " ".join(notes)
