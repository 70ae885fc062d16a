"""The latent density of one item in each cluster, partitioned by the thresholds."""

from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from ..explain.ratings import Ratings
from ..explain.wording import format_percent
from ..scene.primitives import Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import FOREGROUND, MUTED, SECONDARY, SMALL
from .frame import LegendEntry, cluster_colors, draw_note, format_cluster_size, measure_labels, start_chart
from .ratings import format_answers_tooltip, format_level_key, format_omission_note, get_level_shades

# Curves share one vertical scale up to this density. A curve with a higher peak is scaled down individually.
_MAX_SHARED_DENSITY = 0.8
_SHARES_HEIGHT = 22


def build_density_chart(ratings: Ratings, width: float, item: Hashable) -> Scene:
    """Build one row per cluster with the latent density of `item`, shaded by answer."""
    profile, thresholds, n_levels = ratings.profile, ratings.model.thresholds_, len(ratings.levels)
    item_index = ratings.items.index(item)
    legend = [
        LegendEntry("threshold", MUTED, "line"),
        LegendEntry("latent mean", FOREGROUND, "dot"),
        LegendEntry("the area between two thresholds is the fitted chance of that answer", mark="none"),
    ]
    canvas, top = start_chart(width, f"The latent scale behind “{item}”", legend)
    titles = [
        profile.format_title(profile.clusters[cluster_index]) for cluster_index in ratings.cluster_indices
    ]
    sizes = [format_cluster_size(profile, cluster_index) for cluster_index in ratings.cluster_indices]
    names_width = measure_labels([*titles, *sizes], min(0.25 * width, 180) - 20) + 20
    means, stds = ratings.compute_moments(item_index)

    # The outer intervals are unbounded: extend them to two standard deviations, within limits.
    first, last = thresholds[[0, -1]] if len(thresholds) else (means[0], means[0])
    margins = np.clip(
        [first - (means - 2 * stds).min(), (means + 2 * stds).max() - last], 1.5, 0.6 * n_levels + 1
    )
    edges = np.concatenate([[first - margins[0]], thresholds, [last + margins[1]]])
    scale = (width - 2 - names_width - 10) / (edges[-1] - edges[0])
    x_edges = names_width + 10 + (edges - edges[0]) * scale
    level_centers, level_widths = (x_edges[:-1] + x_edges[1:]) / 2, np.diff(x_edges) - 4

    names = [
        wrap_text(level, level_width, SMALL, max_lines=3)
        for level, level_width in zip(ratings.levels, level_widths, strict=True)
    ]
    has_long_levels = max(map(len, ratings.levels)) > 4
    is_numbered = has_long_levels and any("…" in line for lines in names for line in lines)
    label_stride = 1
    if is_numbered or not has_long_levels:
        short_labels = [str(level + 1) for level in range(n_levels)] if is_numbered else ratings.levels
        names = [[name] for name in short_labels]
        label_stride = int(np.ceil((max(measure_text(name, SMALL) for name in short_labels) + 3) / scale))
    header_bottom = top + 13 * max(map(len, names)) + 6
    for level in range(0, n_levels, label_stride):
        canvas.text_lines(
            level_centers[level], header_bottom - 10, reversed(names[level]), -13, size=SMALL, align="middle"
        )
        canvas.target(x_edges[level], top, x_edges[level + 1], header_bottom, ratings.levels[level])

    row_height = float(np.clip(340 / len(titles), 70, 170))
    baselines = header_bottom + (np.arange(len(titles)) + 1) * row_height - _SHARES_HEIGHT
    canvas.segments(
        x_edges[1:-1], header_bottom - 14, x_edges[1:-1], baselines[-1] + _SHARES_HEIGHT - 4, MUTED
    )
    pieces = [np.linspace(low, high, max(3, int((high - low) * scale / 3))) for low, high in pairwise(edges)]
    points = np.concatenate(pieces)
    curves = ratings.compute_density(item_index, points)
    peaks = curves.max(axis=1, keepdims=True)
    heights = (
        curves
        / np.maximum(peaks, np.clip(peaks.max(), 0.1, _MAX_SHARED_DENSITY))
        * (row_height - _SHARES_HEIGHT - 8)
    )
    xs, ys = np.interp(points, edges, x_edges), baselines[:, None] - heights
    for point_indices, color, opacity in zip(
        np.split(np.arange(len(points)), np.cumsum([len(piece) for piece in pieces[:-1]], dtype=int)),
        *get_level_shades(n_levels),
        strict=True,
    ):
        # One polygon covers all rows: each piece returns to its first vertex, so the connecting edges have zero
        # area.
        x = xs[[point_indices[0], *point_indices, point_indices[-1], point_indices[0]]]
        baseline_column = baselines[:, None]
        canvas.polygon(
            x,
            np.hstack([baseline_column, ys[:, point_indices], baseline_column, baseline_column]),
            color,
            opacity,
        )
    canvas.segments(x_edges[0], baselines, x_edges[-1], baselines, SECONDARY)
    is_mean_visible = (edges[0] <= means) & (means <= edges[-1])
    canvas.dots(
        np.interp(means, edges, x_edges)[is_mean_visible], baselines[is_mean_visible], 3.2, FOREGROUND
    )

    colors, probabilities = cluster_colors(profile), ratings.probabilities[:, item_index]
    for row_index, (cluster_index, baseline) in enumerate(
        zip(ratings.cluster_indices, baselines, strict=True)
    ):
        canvas.line(xs, ys[row_index], FOREGROUND, 1.2, 0.8)
        canvas.rects(4, baseline - 41, 14, baseline - 31, colors[cluster_index])
        canvas.text(19, baseline - 36, titles[row_index], FOREGROUND, SMALL, bold=True, fit=names_width - 15)
        canvas.text(4, baseline - 21, sizes[row_index], SECONDARY, SMALL, fit=names_width)
        canvas.text(
            4,
            baseline - 6,
            f"{means[row_index]:z.1f} ± {stds[row_index]:.1f}",
            SECONDARY,
            SMALL,
            fit=names_width,
        )
        shares = list(map(format_percent, probabilities[row_index]))
        for x, level_width, share, probability in zip(
            level_centers, level_widths, shares, probabilities[row_index], strict=True
        ):
            if probability >= 0.005 and measure_text(share, SMALL) <= level_width:
                canvas.text(x, baseline + 11, share, SECONDARY, SMALL, align="middle")
        key = {"cluster": profile.clusters[cluster_index], "item": item}
        row_bottom = baseline + _SHARES_HEIGHT - 2
        canvas.target(
            0,
            row_bottom - row_height + 2,
            width,
            row_bottom,
            format_answers_tooltip(ratings, row_index, item_index, shares),
            key,
        )

    note = "Under each name: the latent mean ± standard deviation"
    note += ", with the answers counted from 1. " if ratings.is_renumbered else ". "
    note += "The two outer answers reach on without end. "
    note += "The sharpest curves are drawn lower. " * bool(
        len(peaks) > 1 and peaks.max() > _MAX_SHARED_DENSITY
    )
    note += f"{format_level_key(ratings)} " * is_numbered
    return canvas.scene(
        draw_note(canvas, baselines[-1] + _SHARES_HEIGHT + 2, note + format_omission_note(ratings))
    )
