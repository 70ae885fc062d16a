"""Batagelj's step plot: a cluster's distribution over its reference's, with the area between them shaded."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import FOREGROUND, GRID, MUTED, SECONDARY, SMALL
from ..tables.schema.variables import Variable
from .annotations import explain_missing_comparison
from .frame import (
    LegendEntry,
    cluster_colors,
    compute_ticks,
    format_cluster_name,
    select_largest,
    start_chart,
)
from .options import build_options_chart

_LEFT = 36
_MIN_LABELED_STEP_WIDTH = 19
_MIN_STEP_WIDTH = 5
_LABEL_ANGLE = 40
_MAX_ROTATED_LABEL_WIDTH = 92
_MAX_RATIO_LABELS = 3


class _Steps(NamedTuple):
    labels: list[str]
    counts: np.ndarray
    share: np.ndarray
    reference: np.ndarray


def build_distribution_chart(
    profile: ClusterProfile,
    cluster: Hashable,
    variable: Hashable,
    width: float,
    *,
    against: Hashable = "all",
    height: float = 308,
) -> Scene:
    """Build two step outlines over the values of `variable`. The area between them is 2s unless values are pooled.

    An option of a set-valued question is instead shown beside the question's other options.
    """
    cluster_index, column = profile.get_cluster_index(cluster), profile.variable(variable)
    variable_index = profile._get_variable_index(variable)
    if column.option is not None:
        return build_options_chart(
            profile, cluster, column.option.option_set, variable_index, width, against=against, height=height
        )
    color = cluster_colors(profile)[cluster_index]
    name, reference_name = format_cluster_name(profile, cluster), profile.format_reference(against)
    s = profile._get_comparison(against).specificity[cluster_index, variable_index]
    steps, is_pooled = _compute_steps(profile, cluster, column, against, width - _LEFT)
    specificity_text = f"s = {s:.2f}" if is_pooled else f"s = {s:.2f}, half the shaded area"
    if np.isnan(s) or not (steps.share.any() and steps.reference.any()):
        specificity_text = "nothing to compare: one side has no counts"
    legend = [
        LegendEntry(name, color, "line"),
        LegendEntry(reference_name, SECONDARY, "line"),
        LegendEntry(
            explain_missing_comparison(profile, cluster_index, against) or specificity_text, mark="none"
        ),
    ]
    canvas, top = start_chart(width, column.title, legend)

    xs = np.linspace(_LEFT, width - 2, len(steps.labels) + 1)
    has_edge_labels = not is_pooled and _draw_edge_labels(canvas, column, steps, xs, height - 22)
    bottom = height - 22 if has_edge_labels else _draw_step_labels(canvas, steps.labels, xs, height)
    # Leave 16 pixels above the highest step for the ratio labels.
    axis_max = min(1.0, np.ceil(max(steps.share.max(), steps.reference.max(), 0.01) * 20) / 20)
    scale = (bottom - top - 16) / axis_max
    ticks = compute_ticks(0, axis_max, 5)
    canvas.segments(_LEFT, bottom - ticks * scale, width - 2, bottom - ticks * scale, GRID)
    for tick in ticks:
        canvas.text(_LEFT - 5, bottom - tick * scale, f"{tick * 100:g}%", SECONDARY, SMALL, align="end")

    cluster_ys, reference_ys = bottom - steps.share * scale, bottom - steps.reference * scale
    is_higher = steps.share > steps.reference
    canvas.rects(
        xs[:-1],
        cluster_ys,
        xs[1:],
        reference_ys,
        np.where(is_higher, color, MUTED),
        np.where(is_higher, 0.42, 0.6),
    )
    canvas.segments(xs, bottom, xs, bottom + 4, MUTED)
    for ys, line_color, line_width in ((reference_ys, SECONDARY, 1.5), (cluster_ys, color, 2.5)):
        canvas.line(np.repeat(xs, 2), [bottom, *np.repeat(ys, 2), bottom], line_color, line_width)
    _draw_ratio_labels(canvas, steps, xs, np.minimum(cluster_ys, reference_ys))
    for i, label in enumerate(steps.labels):
        count_text = (
            f"weight {format_count(steps.counts[i])}" if profile.weighted else format_count(steps.counts[i])
        )
        tooltip = (
            f"{column.display_name}: {label}\n"
            f"{profile.format_title(cluster)}: {format_percent(steps.share[i])} ({count_text})\n"
            f"{reference_name[0].upper()}{reference_name[1:]}: {format_percent(steps.reference[i])}\n"
            f"{_format_contrast(steps.share[i], steps.reference[i], verbose=True)}"
        )
        canvas.target(xs[i], top, xs[i + 1], height, tooltip.rstrip())
    return canvas.scene(height)


def _compute_steps(
    profile: ClusterProfile, cluster: Hashable, variable: Variable, against: Hashable, available_width: float
) -> tuple[_Steps, bool]:
    """Return the steps and whether values were pooled. There is a missing step if any cluster has missing values."""
    table = profile.distribution(cluster, variable.name, against)[["count", "share", "reference"]]
    numbers = np.nan_to_num(table.to_numpy(float))
    rows, labels = numbers[:-1], list(variable.labels)
    max_steps = (
        int(available_width // (_MIN_LABELED_STEP_WIDTH if variable.kind == "nominal" else _MIN_STEP_WIDTH))
        - 1
    )
    is_pooled = len(labels) > max_steps
    if is_pooled and variable.kind in ("nominal", "distribution"):
        n_kept = int(available_width // _MIN_LABELED_STEP_WIDTH) - 2
        kept_codes = select_largest(rows[:, 1:].max(axis=1), n_kept)
        rows = np.vstack([rows[kept_codes], np.delete(rows, kept_codes, axis=0).sum(axis=0)])
        labels = [*(labels[i] for i in kept_codes), f"{len(labels) - n_kept:,} others"]
    elif is_pooled:
        starts = np.arange(0, len(labels), -(-len(labels) // max_steps))
        rows, ends = np.add.reduceat(rows, starts), [*starts[1:], len(labels)]
        labels = [f"{labels[start]} to {labels[end - 1]}" for start, end in zip(starts, ends, strict=True)]
    if profile.counts(variable.name)[:, -1].any():
        rows, labels = np.vstack([rows, numbers[-1]]), [*labels, variable.missing_label]
    return _Steps(labels, *rows.T), is_pooled


def _draw_edge_labels(
    canvas: Canvas, variable: Variable, steps: _Steps, xs: np.ndarray, bottom: float
) -> bool:
    """Label the bin edges if the intervals are contiguous and the labels fit. Return whether they were drawn."""
    intervals, edges = variable.intervals, variable.edges
    if not intervals or any(
        interval.length == 0 or interval.left != edge
        for interval, edge in zip(intervals, edges, strict=False)
    ):
        return False
    labels = {xs[i]: variable.format_number(edge) for i, edge in enumerate(edges) if np.isfinite(edge)}
    if len(steps.labels) > len(intervals):
        labels[xs[-1]] = steps.labels[-1]
    widths = np.array([measure_text(label, SMALL) for label in labels.values()])
    centers = np.clip(list(labels), widths / 2, canvas.width - widths / 2)
    if (np.diff(centers) < (widths[1:] + widths[:-1]) / 2 + 3).any():
        return False
    for x, label in zip(centers, labels.values(), strict=True):
        canvas.text(x, bottom + 13, label, FOREGROUND, SMALL, align="middle")
    return True


def _draw_step_labels(canvas: Canvas, labels: list[str], xs: np.ndarray, height: float) -> float:
    """Label the steps, horizontally if whole words fit and rotated otherwise. Return the y of the axis."""
    centers, step = (xs[:-1] + xs[1:]) / 2, xs[1] - xs[0]
    wrapped = [wrap_text(label, step - 4, SMALL, max_lines=3) for label in labels]
    if step > 90 or not any("…" in line for lines in wrapped for line in lines):
        bottom = height - 9 - 13 * max(map(len, wrapped))
        for x, lines in zip(centers, wrapped, strict=True):
            canvas.text_lines(x, bottom + 13, lines, 13, size=SMALL, align="middle")
        return bottom
    label_width = min(max(measure_text(label, SMALL) for label in labels), _MAX_ROTATED_LABEL_WIDTH)
    bottom = height - 16 - label_width * np.sin(np.radians(_LABEL_ANGLE))
    # Iterate from the end, so that the missing step is always labelled.
    for i in range(len(labels) - 1, -1, -int(np.ceil(_MIN_LABELED_STEP_WIDTH / step - 1e-9))):
        fit = min(label_width, (centers[i] - 4) / np.cos(np.radians(_LABEL_ANGLE)))
        canvas.text(
            centers[i] + 2,
            bottom + 9,
            labels[i],
            FOREGROUND,
            SMALL,
            align="end",
            angle=-_LABEL_ANGLE,
            fit=fit,
        )
    return bottom


def _draw_ratio_labels(canvas: Canvas, steps: _Steps, xs: np.ndarray, peaks: np.ndarray) -> None:
    """Draw the share ratio above the steps that contribute most to s, skipping small differences."""
    differences = np.abs(steps.share - steps.reference)
    min_shares = np.minimum(steps.share, steps.reference)
    is_notable = (
        (differences >= 0.15 * max(steps.share.max(), steps.reference.max()))
        & (differences >= 0.25 * min_shares)
        & (differences > 0)
    )
    placed_labels: list[tuple[float, float, float]] = []
    for i in np.argsort(-differences, kind="stable")[: min(is_notable.sum(), 12)]:
        text = _format_contrast(steps.share[i], steps.reference[i])
        half_width = measure_text(text, SMALL, bold=True) / 2
        x = float(np.clip((xs[i] + xs[i + 1]) / 2, _LEFT + half_width, canvas.width - half_width))
        y = peaks[(xs[1:] > x - half_width) & (xs[:-1] < x + half_width)].min() - 9
        is_free = all(
            abs(x - x2) > half_width + half_width2 + 3 or abs(y - y2) > 13
            for x2, y2, half_width2 in placed_labels
        )
        if is_notable[i] and is_free and len(placed_labels) < _MAX_RATIO_LABELS:
            placed_labels.append((x, y, half_width))
            canvas.text(x, y, text, FOREGROUND, SMALL, bold=True, align="middle")


def _format_contrast(share: float, reference: float, verbose: bool = False) -> str:
    if share == reference:
        return ""
    if share == 0 or reference == 0:
        text = "never" if share == 0 else "only here"
        return text.capitalize() if verbose else text
    ratio = max(share, reference) / min(share, reference)
    if verbose:
        return f"{ratio:,.2f} times as {'common' if share > reference else 'rare'} here"
    return f"{'×' if share > reference else '÷'}{ratio:,.{int(ratio < 10)}f}"
