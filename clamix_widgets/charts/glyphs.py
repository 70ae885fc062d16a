"""Glyphs that show one variable's distribution in each graph node: a pie, a bar chart or a box plot."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..core.arrays import safe_divide
from ..explain.distances.geometry import Geometry
from ..explain.wording import format_percent
from ..scene.canvas import Canvas
from ..scene.theme import BACKGROUND, FOREGROUND, MUTED, SECONDARY
from ..tables.schema.variables import Variable
from .frame import LegendEntry, select_largest
from .network import get_node_colors

GLYPHS = ("auto", "pie", "bars")

# Distinct from the cluster palette, since these encode values. Adjacent colours differ in lightness.
_SLICE_COLORS = ("#33557a", "#e9c46a", "#5aa9a2", "#8c4a6b", "#b9d3ea", "#c9764f")
_POOLED_COLOR = "#8d8578"
_MAX_BARS, _MAX_DISCRETE_NUMBERS, _MAX_LISTED_VALUES = 24, 5, 8
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


class Glyphs(NamedTuple):
    """Per-node `values` and their `overall` counterpart: shares, or quantiles scaled to [0, 1] for "box"."""

    kind: str
    values: np.ndarray
    overall: np.ndarray
    colors: list[str]
    legend: list[LegendEntry]
    captions: list[str]
    tooltips: list[str]


def build_glyphs(geometry: Geometry, name: Hashable, glyph: str) -> Glyphs:
    """Compute the glyphs of the variable `name`. `glyph` is one of `GLYPHS`."""
    variable = geometry.profile.variable(name)
    has_numbers = variable.axis is not None and geometry.profile.source.has_row_values
    if (
        glyph == "auto"
        and has_numbers
        and (variable.intervals or len(variable.labels) > _MAX_DISCRETE_NUMBERS)
    ):
        return _build_box_glyphs(geometry, variable)
    is_pie = glyph == "pie" or (glyph == "auto" and variable.kind in ("binary", "nominal"))
    return _build_share_glyphs(geometry, variable, is_pie)


def _build_share_glyphs(geometry: Geometry, variable: Variable, is_pie: bool) -> Glyphs:
    counts = geometry.profile.counts(variable.name)
    cells, labels = counts[:, :-1], list(variable.labels)
    max_values = (
        len(_SLICE_COLORS) if is_pie else len(_SLICE_COLORS) + 2 if variable.kind == "nominal" else _MAX_BARS
    )
    order = np.argsort(-cells.sum(axis=0), kind="stable")
    kept_codes = np.sort(order[:max_values])
    columns, names = [cells[:, kept_codes]], [labels[code] for code in kept_codes]
    colors = list(_SLICE_COLORS[: len(kept_codes)])[:: -1 if variable.kind == "binary" else 1]
    if len(order) > max_values:
        columns.append(cells[:, order[max_values:]].sum(axis=1, keepdims=True))
        names.append(
            labels[order[-1]] if len(order) == max_values + 1 else f"{len(order) - max_values:,} others"
        )
        colors.append(_POOLED_COLOR)
    if counts[:, -1].any():
        columns.append(counts[:, -1:])
        names.append(variable.missing_label)
        colors.append(MUTED)
    pooled = np.hstack(columns)
    shares = safe_divide(pooled, pooled.sum(axis=1, keepdims=True))[geometry.cluster_indices]
    overall = safe_divide(pooled.sum(axis=0), pooled.sum())

    def format_tooltip(node_shares: np.ndarray) -> str:
        top_codes = select_largest(node_shares, _MAX_LISTED_VALUES)
        return "\n".join(
            f"{names[code]}: {format_percent(node_shares[code])} (overall {format_percent(overall[code])})"
            for code in top_codes
        )

    def format_caption(node_shares: np.ndarray) -> str:
        # With two values, every node reports the share of the same one.
        code = node_shares.argmax() if len(labels) != 2 else int(variable.kind == "binary")
        if variable.kind == "binary" or (variable.kind == "nominal" and len(kept_codes) > 1):
            return f"{format_percent(node_shares[code])} {names[code]}"
        return f"peak: {names[node_shares.argmax()]}"

    captions = [format_caption(node_shares) if node_shares.any() else "no data" for node_shares in shares]
    if is_pie:
        legend = [LegendEntry(name, color) for name, color in zip(names, colors, strict=True)]
    else:
        names_text = (
            ", ".join(names) if len(names) <= _MAX_LISTED_VALUES + 2 else f"{names[0]} to {names[-1]}"
        )
        overall_label = f"all {geometry.profile.unit_name}"
        legend = [
            LegendEntry(f"bars, from the left: {names_text}", mark="none"),
            LegendEntry(overall_label, FOREGROUND, "line", 0.7),
        ]
    kind = "pie" if is_pie else "bars"
    return Glyphs(
        kind,
        shares,
        overall,
        colors,
        legend,
        captions,
        [format_tooltip(node_shares) for node_shares in shares],
    )


def _build_box_glyphs(geometry: Geometry, variable: Variable) -> Glyphs:
    quantiles = geometry.compute_quantiles(variable, _QUANTILES)
    low, high = np.nanmin(quantiles), np.nanmax(quantiles)
    # A linear scale would compress right-skewed variables, such as prices, at the bottom of each node.
    is_skewed = 0 < 4 * low < high and quantiles[-1, 2] < low + 0.3 * (high - low)
    scaled = np.log(quantiles / low) if is_skewed else quantiles - low
    scaled = scaled / np.nanmax(scaled) if high > low else scaled + 0.5
    range_text = f"{variable.format_number(low)} to {variable.format_number(high)}"
    range_text += ", on a log scale" * bool(is_skewed)
    texts = [
        [variable.format_number(quantile) for quantile in node_quantiles]
        if node_quantiles[0] == node_quantiles[0]
        else []
        for node_quantiles in quantiles.tolist()
    ]
    legend = [
        LegendEntry("middle half, with the median", SECONDARY, opacity=0.6),
        LegendEntry(f"whiskers: 5% to 95%; every node runs from {range_text}", mark="none"),
        LegendEntry(f"median of all {geometry.profile.unit_name}: {texts[-1][2]}", FOREGROUND, "line", 0.35),
    ]
    captions = [
        f"median {node_quantiles[2]}" if node_quantiles else "no data" for node_quantiles in texts[:-1]
    ]
    tooltips = [
        "Median: {2}\nMiddle half: {1} to {3}\n5% to 95%: {0} to {4}".format(*node_quantiles)
        if node_quantiles
        else "No data"
        for node_quantiles in texts[:-1]
    ]
    return Glyphs("box", scaled[:-1], scaled[-1], [], legend, captions, tooltips)


def draw_glyphs(
    canvas: Canvas, geometry: Geometry, glyphs: Glyphs, centers: np.ndarray, radius: float
) -> None:
    """Draw each node's glyph on a disc that is outlined in its cluster's colour."""
    colors, (x, y) = get_node_colors(geometry), centers.T
    ring_width = min(2.5, radius / 8)
    canvas.dots(x, y, radius, colors)
    canvas.dots(x, y, radius - ring_width, BACKGROUND)
    canvas.dots(x, y, radius - ring_width, colors, 0.08)
    if glyphs.kind == "pie":
        _draw_pies(canvas, glyphs, centers, radius - 2 * ring_width)
    elif glyphs.kind == "bars":
        half_width, baseline = 0.68 * radius, y[:, None] + 0.5 * radius
        edges = x[:, None] + np.linspace(-half_width, half_width, len(glyphs.overall) + 1)
        gap = 0.6 if len(glyphs.overall) < radius / 3 else 0
        scale = 1.08 * radius / max(glyphs.values.max(), glyphs.overall.max(), 1e-9)
        bar_colors = np.repeat(colors, len(glyphs.overall))
        canvas.rects(
            edges[:, :-1] + gap,
            baseline - scale * glyphs.values,
            edges[:, 1:] - gap,
            baseline,
            bar_colors,
            0.85,
        )
        overall_ys = baseline - scale * glyphs.overall
        canvas.segments(edges[:, :-1], overall_ys, edges[:, 1:], overall_ys, FOREGROUND, 1.2, 0.7)
        canvas.segments(x - half_width, baseline[:, 0], x + half_width, baseline[:, 0], MUTED)
    else:
        has_data = ~np.isnan(glyphs.values[:, 0])
        overall = y + 0.74 * radius * (1 - 2 * glyphs.overall[2])
        chord = np.sqrt(np.maximum((radius - ring_width) ** 2 - (overall - y) ** 2, 0))
        canvas.segments(x - chord, overall, x + chord, overall, FOREGROUND, 1, 0.35)
        x, colors, half_width = x[has_data], colors[has_data], 0.34 * radius
        low, lower_quartile, median, upper_quartile, high = y[has_data] + 0.74 * radius * (
            1 - 2 * glyphs.values[has_data].T
        )
        canvas.segments(x, low, x, high, colors, 1.5)
        canvas.segments(
            x - half_width / 2, [low, high], x + half_width / 2, [low, high], np.tile(colors, 2), 1.5
        )
        canvas.rects(x - half_width, upper_quartile, x + half_width, lower_quartile, colors)
        canvas.segments(x - half_width - 1.5, median, x + half_width + 1.5, median, FOREGROUND, 1.5)


def _draw_pies(canvas: Canvas, glyphs: Glyphs, centers: np.ndarray, radius: float) -> None:
    """Draw the pie slices clockwise from the top."""
    ends = 2 * np.pi * glyphs.values.cumsum(axis=1)
    starts = ends - 2 * np.pi * glyphs.values
    for code, color in enumerate(glyphs.colors):
        is_nonzero = glyphs.values[:, code] > 0
        angles = np.linspace(starts[is_nonzero, code], ends[is_nonzero, code], int(radius) + 8, axis=1)
        arcs = centers[is_nonzero, None] + radius * np.stack([np.sin(angles), -np.cos(angles)], axis=2)
        canvas.polygons(np.concatenate([centers[is_nonzero, None], arcs], axis=1), color)
