"""Ward's dendrogram of the clusters, with the cut that yields the current clusters."""

from collections.abc import Hashable
from itertools import groupby

import numpy as np

from ..explain.merge_tree import MergeTree
from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import BACKGROUND, BODY, FOREGROUND, GRID, SECONDARY, SMALL
from .dendrogram import draw_branches, get_leaf_order
from .frame import (
    LegendEntry,
    cluster_colors,
    draw_hint,
    draw_note,
    format_cluster_size,
    measure_labels,
    start_chart,
)

_OUTER_BAND_WIDTH = 18
_CUT_GAP = 5
_TICK_GAP = 70


def build_tree_chart(profile: ClusterProfile, tree: MergeTree, width: float) -> Scene:
    """Build the dendrogram. The band between two consecutive merges is a drag target that sets `n_clusters`.

    The clusters of `profile` must be a cut of `tree`.
    """
    n_leaves, cluster_indices = len(tree.leaves), tree.get_cluster_indices(profile)
    n_clusters = len(set(cluster_indices))
    legend = [LegendEntry("Clusters that join to the left of the cut become one.", mark="none")]
    canvas, top = start_chart(width, "Which clusters are most alike", legend)
    draw_hint(canvas, "Drag the cut.")
    top += 24
    pitch = float(np.clip(320 / n_leaves, 14, 34))
    order = get_leaf_order(tree.linkage)
    ys, bottom = top + (np.argsort(order) + 0.5) * pitch, top + n_leaves * pitch

    # The label width is independent of the cut, so that the tree does not move during a drag.
    names_width = float(np.clip(width * 0.28, 110, 240))
    leaf_names = [str(label) for label in tree.labels]
    leaves_width = measure_labels(leaf_names, width * 0.16)
    x0 = names_width + leaves_width + 26

    # Under d2 to d6 merge heights can decrease. Such a merge is drawn at the previous height, in merge order.
    heights = np.maximum.accumulate(tree.linkage[:, 2].clip(0))
    max_height = heights.max(initial=0) or 1
    span = width - x0 - 2 * _OUTER_BAND_WIDTH
    merge_xs = (
        x0
        + _OUTER_BAND_WIDTH
        + _separate_coordinates(np.sqrt(heights / max_height) * span, min(_CUT_GAP, span / 3 / n_leaves))
    )
    ticks = _compute_sqrt_ticks(max_height, span)
    tick_xs = x0 + _OUTER_BAND_WIDTH + np.sqrt(ticks / max_height) * span
    canvas.segments(tick_xs, top, tick_xs, bottom, GRID)
    for tick, x in zip(ticks, tick_xs, strict=True):
        label = f"{tick:,.0f}" if 1 <= tick < 1e7 else f"{tick:g}"
        canvas.text(
            min(x, width - measure_text(label, SMALL) / 2),
            bottom + 10,
            label,
            SECONDARY,
            SMALL,
            align="middle",
        )
    canvas.text(width, bottom + 26, "increase in error (square-root scale)", SECONDARY, SMALL, align="end")
    palette = cluster_colors(profile)
    colors = [palette[cluster_index] for cluster_index in cluster_indices]
    for merge_index, child in enumerate(tree.linkage[:, 0].astype(int)):
        colors.append(colors[child] if merge_index < n_leaves - n_clusters else SECONDARY)
    draw_branches(canvas, tree.linkage, x0, ys, merge_xs, colors, 2 if n_leaves <= 40 else 1.5)

    bounds = np.array([x0, *merge_xs, width])
    for n_merges in range(n_leaves):
        tooltip = f"Cut here for {format_count(n_leaves - n_merges, 'clusters')}"
        if n_merges:
            tooltip += f"\nThe last merge adds {tree.linkage[n_merges - 1, 2]:,.4g} to the error"
        key: dict[str, Hashable] = {"n_clusters": n_leaves - n_merges}
        canvas.target(bounds[n_merges], top - 24, bounds[n_merges + 1], bottom, tooltip, key, mode="drag")
    # Added after the bands, whose target indices must not change during a drag.
    first_row = 0
    for cluster_index, run in groupby(cluster_indices[leaf] for leaf in order):
        y0, y1 = top + first_row * pitch, top + (first_row := first_row + len(list(run))) * pitch
        _draw_group(canvas, profile, cluster_index, names_width, y0, y1, x0 - 2, palette[cluster_index])
    for name, cluster_index, y in zip(leaf_names, cluster_indices, ys, strict=True):
        if name != profile.name(profile.clusters[cluster_index]):
            canvas.text(x0 - 5, y, name, SECONDARY, SMALL, align="end", fit=leaves_width)
        else:
            canvas.segments(names_width + 16, y, x0, y, palette[cluster_index], 1, 0.5)

    _draw_cut(
        canvas, bounds[n_leaves - n_clusters : n_leaves - n_clusters + 2].mean(), top, bottom, n_clusters
    )
    return canvas.scene(
        draw_note(canvas, bottom + 34, "The unassigned stay as they are.") if tree.unassigned else bottom + 36
    )


def _separate_coordinates(xs: np.ndarray, gap: float) -> np.ndarray:
    """Move increasing `xs` at least `gap` apart within their range, so that a cut fits between any two."""
    steps = np.arange(len(xs)) * gap
    return np.minimum(np.maximum.accumulate(xs - steps), (xs - steps)[-1:]) + steps


def _compute_sqrt_ticks(max_height: float, span: float) -> np.ndarray:
    """Return round tick values that are at least `_TICK_GAP` pixels apart on a square-root scale."""
    ticks: list[float] = []
    for tick in np.outer(10 ** (np.floor(np.log10(max_height)) - np.arange(4)), [5, 2, 1]).ravel():
        x = np.sqrt(tick / max_height) * span
        if _TICK_GAP <= x <= (np.sqrt(ticks[-1] / max_height) * span - _TICK_GAP if ticks else span):
            ticks.append(tick)
    return np.array([0, *reversed(ticks)])


def _draw_group(
    canvas: Canvas,
    profile: ClusterProfile,
    cluster_index: int,
    x: float,
    y0: float,
    y1: float,
    right: float,
    color: str,
) -> None:
    cluster = profile.clusters[cluster_index]
    sizes = profile.cluster_counts.sizes
    share = format_percent(sizes[cluster_index] / sizes.sum())
    canvas.rects(x + 4, y0 + 2, x + 12, y1 - 2, color)
    canvas.text(
        x - 42, (y0 + y1) / 2, profile.format_title(cluster), FOREGROUND, BODY, align="end", fit=x - 46
    )
    canvas.text(x - 2, (y0 + y1) / 2, share, SECONDARY, SMALL, align="end")
    canvas.target(
        0,
        y0,
        right,
        y1,
        f"{profile.format_title(cluster)}\n{format_cluster_size(profile, cluster_index)}",
        {"cluster": cluster},
    )


def _draw_cut(canvas: Canvas, x: float, top: float, bottom: float, n_clusters: int) -> None:
    label = f"‹ {format_count(n_clusters, 'clusters')} ›"
    half_width = measure_text(label, SMALL, bold=True) / 2
    center = min(x, canvas.width - half_width - 9)
    canvas.segments(x, top - 8, x, bottom, FOREGROUND, 1.5, dash=4)
    canvas.rects(center - half_width, top - 23, center + half_width, top - 5, FOREGROUND)
    canvas.dots([center - half_width, center + half_width], top - 14, 9, FOREGROUND)
    canvas.text(center, top - 14, label, BACKGROUND, SMALL, bold=True, align="middle")
