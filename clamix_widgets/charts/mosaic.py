"""A mosaic of two groupings, shaded by Pearson residuals."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import isotonic_regression

from ..core import association
from ..core.counting import sum_rows_by_group
from ..explain.crosstab import Crosstab
from ..explain.labeling import Labeling
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import FOREGROUND, MUTED, NEGATIVE, POSITIVE, SECONDARY, SMALL, get_contrast_color
from .frame import LINE_HEIGHT, LegendEntry, draw_note, measure_labels, select_largest, start_chart

MAX_GROUPS = 30
SHADES = (
    LegendEntry("below −4", NEGATIVE),
    LegendEntry("−4 to −2", NEGATIVE, opacity=0.45),
    LegendEntry("−2 to 2", MUTED, opacity=0.7),
    LegendEntry("2 to 4", POSITIVE, opacity=0.45),
    LegendEntry("above 4", POSITIVE),
)
_STRIP_HEIGHT, _LEADER_LENGTH = 7, 9
_MIN_COLUMN_WIDTH, _MAX_LABEL_WIDTH, _MAX_ROTATED_LABEL_WIDTH = 24, 240, 110
_SIN_45 = np.sqrt(0.5)


class _Axis(NamedTuple):
    """The drawn groups of one axis. `drawn_indices` maps each crosstab group to one; a pooled label is a frozenset."""

    labels: list[Hashable]
    texts: list[str]
    drawn_indices: np.ndarray


def build_mosaic_chart(crosstab: Crosstab, width: float, colors: Sequence[str] | None = None) -> Scene:
    """Build one band per group of `crosstab.a`, divided by the groups of `crosstab.b`. `colors` are those of `a`."""
    row_axis = _build_axis(
        crosstab._labeling_a, crosstab._indices_a, crosstab._counts.sum(axis=1), MAX_GROUPS
    )
    names_width = measure_labels([*row_axis.texts, "All"], min(0.25 * width, 200))
    left = names_width + _LEADER_LENGTH + 14
    max_columns = min(MAX_GROUPS, int((width - left - 60) // _MIN_COLUMN_WIDTH))
    column_axis = _build_axis(
        crosstab._labeling_b, crosstab._indices_b, crosstab._counts.sum(axis=0), max_columns
    )
    counts, squared_weight_sums = (
        sum_rows_by_group(
            sum_rows_by_group(cells, row_axis.drawn_indices, len(row_axis.labels)).T,
            column_axis.drawn_indices,
            len(column_axis.labels),
        ).T
        for cells in (crosstab._counts, crosstab._squared_weight_sums)
    )

    canvas, top = start_chart(
        width, crosstab._title, [LegendEntry("Pearson residual:", mark="none"), *SHADES]
    )
    top, right = _draw_header(canvas, column_axis, counts.sum(axis=0), left, top + 2, names_width)
    height = float(np.clip(46 * len(counts), 250, 640))
    y0, y1 = _partition_range(counts.sum(axis=1), top, top + height)
    x0, x1 = _partition_range(counts, left, right)

    label_ys = _separate_labels((y0 + y1) / 2, np.full(len(y0), 14.0), top - 4, top + height + 4)
    if colors is not None:
        color_by_label = {
            crosstab._labeling_a.labels[group]: colors[group] for group in crosstab._indices_a.tolist()
        }
        canvas.rects(
            left - 9, y0, left - 4, y1, [color_by_label.get(label, MUTED) for label in row_axis.labels]
        )
    is_displaced = np.abs(label_ys - (y0 + y1) / 2) > np.maximum((y1 - y0) / 2 - 4, 1)
    canvas.segments(
        names_width + 3, label_ys[is_displaced], left - 11, ((y0 + y1) / 2)[is_displaced], SECONDARY, 0.7
    )
    for text, y, size in zip(row_axis.texts, label_ys, counts.sum(axis=1), strict=True):
        canvas.text(names_width, y, text, FOREGROUND, SMALL, align="end", fit=names_width)
        canvas.target(
            0,
            y - 7,
            left - 3,
            y + 7,
            f"{text}\n{crosstab._format_size(size)}, {format_percent(size / counts.sum())} of all",
        )

    residuals = association.compute_residuals(counts, squared_weight_sums)[0]
    expected = association.compute_expected_counts(counts)
    shade_indices = get_shade_indices(residuals)
    fills, opacities = (
        np.array([getattr(shade, attribute) for shade in SHADES])[shade_indices]
        for attribute in ("color", "opacity")
    )
    y0, y1 = (np.broadcast_to(y[:, None], counts.shape) for y in (y0, y1))
    is_nonempty = counts > 0
    canvas.rects(
        x0[is_nonempty],
        y0[is_nonempty],
        x1[is_nonempty],
        y1[is_nonempty],
        fills[is_nonempty],
        opacities[is_nonempty],
    )
    canvas.dots(
        (x0 + 0.5)[~is_nonempty],
        ((y0 + y1) / 2)[~is_nonempty],
        2.2,
        fills[~is_nonempty],
        np.maximum(opacities[~is_nonempty], 0.7),
    )
    dy, dx = (_get_gap(n_pieces) / 2 for n_pieces in counts.shape)
    boxes = np.stack([x0, y0, x1, y1], axis=-1).tolist()
    for (i, j), observed in np.ndenumerate(counts):
        share, box = format_percent(observed / counts[i].sum()), boxes[i][j]
        _draw_tile_text(
            canvas,
            box,
            column_axis.texts[j],
            share,
            get_contrast_color(fills[i, j]) if opacities[i, j] == 1 else FOREGROUND,
        )
        tooltip = (
            f"{crosstab._format_cell_name(row_axis.labels[i], column_axis.labels[j])}\n"
            f"{crosstab._format_size(observed)}; {format_count(expected.item(i, j))} expected\n"
            f"{share} of this band, against {format_percent(counts[:, j].sum() / counts.sum())} of all\n"
            f"Pearson residual {residuals[i, j]:+.2f}"
        )
        key = {"tile": (row_axis.labels[i], column_axis.labels[j])}
        canvas.target(box[0] - dx, box[1] - dy, box[2] + dx, box[3] + dy, tooltip, key)

    bottom = draw_note(canvas, top + height + 8, _format_statistics(crosstab))
    note = "A tile's area is its share of all. Blue: more than if the two were independent; orange: fewer."
    note += " A dot is an empty cell." * (not is_nonempty.all())
    note += " The smallest groups are pooled in the picture only." * (counts.shape != crosstab._counts.shape)
    return canvas.scene(draw_note(canvas, bottom, note))


def get_shade_indices(residuals: np.ndarray) -> np.ndarray:
    """Return the index in `SHADES` of each residual."""
    return 2 + np.sign(residuals).astype(int) * np.digitize(np.abs(residuals), [2, 4])


def _build_axis(labeling: Labeling, groups: np.ndarray, sizes: np.ndarray, max_groups: int) -> _Axis:
    """Build one axis, pooling the smallest groups if there are more than `max_groups`."""
    labels, texts = [labeling.labels[g] for g in groups], [labeling.format_caption(g) for g in groups]
    if len(groups) <= max_groups:
        return _Axis(labels, texts, np.arange(len(groups)))
    kept_indices = select_largest(sizes, max_groups - 1)
    drawn_indices = np.full(len(groups), max_groups - 1)
    drawn_indices[kept_indices] = np.arange(max_groups - 1)
    pooled_label = frozenset(
        label for label, index in zip(labels, drawn_indices, strict=True) if index == max_groups - 1
    )
    return _Axis(
        [*(labels[g] for g in kept_indices), pooled_label],
        [*(texts[g] for g in kept_indices), labeling.format_label(pooled_label)],
        drawn_indices,
    )


def _get_gap(n_pieces: int) -> int:
    return 4 if n_pieces <= 12 else 2


def _partition_range(sizes: np.ndarray, start: float, end: float) -> tuple[np.ndarray, np.ndarray]:
    """Divide [`start`, `end`] in proportion to the last axis of `sizes`, with a minimum length of one pixel."""
    n_pieces = sizes.shape[-1]
    gap = _get_gap(n_pieces)
    lengths = 1 + sizes / sizes.sum(axis=-1, keepdims=True) * (end - start + gap - n_pieces * (gap + 1))
    ends = start + np.cumsum(lengths + gap, axis=-1) - gap
    return ends - lengths, ends


def _separate_labels(preferred: np.ndarray, sizes: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the centres nearest to `preferred` at which labels of `sizes` keep their order without overlap."""
    packed = np.cumsum(sizes) - sizes / 2
    return packed + np.clip(isotonic_regression(preferred - packed).x, low, high - sizes.sum())


def _draw_header(
    canvas: Canvas, column_axis: _Axis, sizes: np.ndarray, left: float, top: float, names_width: float
) -> tuple[float, float]:
    """Draw the column labels above a strip of their overall shares. Return the mosaic's top and right edges."""
    widths = np.array([min(measure_text(text, SMALL), _MAX_LABEL_WIDTH) for text in column_axis.texts])
    is_rotated = (widths + 10).sum() > canvas.width - left
    if is_rotated:
        widths = np.minimum(widths, _MAX_ROTATED_LABEL_WIDTH)
    label_extent = _SIN_45 * widths.max() if is_rotated else 0.0
    right = canvas.width - 2 - max(label_extent - 20, 0)
    x0, x1 = _partition_range(sizes, left, right)
    label_spans = np.full(len(widths), 18.0) if is_rotated else widths + 10
    xs = _separate_labels((x0 + x1) / 2, label_spans, left - 5, canvas.width - label_extent)
    label_bottom = top + (label_extent + 10 if is_rotated else LINE_HEIGHT - 2)
    strip_top = label_bottom + _LEADER_LENGTH
    canvas.segments(xs, label_bottom + 1, np.clip(xs, x0 + 0.5, x1 - 0.5), strip_top - 1, SECONDARY, 0.7)
    canvas.rects(x0, strip_top, x1, strip_top + _STRIP_HEIGHT, SECONDARY, 0.55)
    canvas.text(names_width, strip_top + _STRIP_HEIGHT / 2, "All", SECONDARY, SMALL, align="end")
    for text, x, fit, size, span in zip(column_axis.texts, xs, widths, sizes, label_spans, strict=True):
        if is_rotated:
            canvas.text(x, label_bottom - 4, text, FOREGROUND, SMALL, angle=-45, fit=fit)
        else:
            canvas.text(x, label_bottom - 6, text, FOREGROUND, SMALL, align="middle", fit=fit)
        canvas.target(
            x - span / 2,
            top,
            x + span / 2,
            strip_top + _STRIP_HEIGHT,
            f"{text}\n{format_percent(size / sizes.sum())} of all",
        )
    return strip_top + _STRIP_HEIGHT + 8, right


def _draw_tile_text(canvas: Canvas, box: Sequence[float], name: str, share: str, color: str) -> None:
    x0, y0, x1, y1 = box
    x, y, available_width = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0 - 6
    if y1 - y0 < SMALL or measure_text(share, SMALL) > available_width:
        return
    if y1 - y0 >= 30 and min(measure_text(name, SMALL), 120) <= available_width:
        canvas.text(x, y - 7, name, color, SMALL, align="middle", fit=available_width)
        y += 7
    elif measure_text(f"{name}: {share}", SMALL) <= available_width:
        share = f"{name}: {share}"
    canvas.text(x, y, share, color, SMALL, align="middle")


def _format_statistics(crosstab: Crosstab) -> str:
    text = f"Cramér's V {crosstab.cramers_v:.2f} · adjusted Rand index {crosstab.adjusted_rand_index:z.2f}"
    if crosstab.is_circular:
        return f"{text} · no p-value, since both may come from the same columns"
    p_value = "< 1e-300" if crosstab.p_value < 1e-300 else f"= {crosstab.p_value:.2g}"
    text += f" · χ² = {crosstab.statistic:,.1f} on {crosstab.df:,} degrees of freedom, p {p_value}"
    return (
        text
        + ", allowing for the weights" * crosstab.weighted
        + " (rough: many cells are small)" * crosstab.is_sparse
    )
