"""The specificity table as a heat map."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import BODY, FOREGROUND, NEGATIVE, PANEL, POSITIVE, SECONDARY, SMALL, UNASSIGNED
from .annotations import BACKGROUND_MARK, DIRECTION_NOTES, fit_labels
from .frame import (
    LegendEntry,
    cluster_colors,
    draw_note,
    draw_pager,
    format_cluster_size,
    measure_labels,
    start_chart,
)

_PITCH, _MIN_CELL_WIDTH, _MAX_CELL_WIDTH, _MAX_COLUMNS = 20, 26, 110, 40
_N_OPACITY_LEVELS = 10
# Indexed by sign.
_DIRECTION_COLORS = np.array([UNASSIGNED, POSITIVE, NEGATIVE])
# Dark text stays readable on a cell of this opacity, on light and on dark pages.
_MAX_OPACITY = 0.7
_TRIANGLE = np.array([[-3.5, 3], [3.5, 3], [0, -3]])


def build_overview_chart(
    profile: ClusterProfile, width: float, *, against: Hashable = "all", top: int | None = 30, page: int = 0
) -> Scene:
    """Build the heat map, with similar clusters in adjacent columns and variables sorted by their top cluster.

    It has the `top` most specific variables, and always the best one of each cluster on `page`.
    """
    comparison, variables = profile._get_comparison(against), profile.variables
    raw, adjusted = comparison.specificity, np.nan_to_num(comparison.adjusted)
    clipped = adjusted.clip(0, 1)
    columns = _order_clusters(clipped, profile.unassigned)
    ranked = np.argsort(-clipped.max(axis=0), kind="stable")[:top]
    best = adjusted.argmax(axis=1)
    is_background = {j: profile.is_background(variables[j].name) for j in {*ranked, *best}}
    labels = {j: variables[j].title + BACKGROUND_MARK * is_marked for j, is_marked in is_background.items()}

    legend = [
        LegendEntry(f"numbers: specificity s against {profile.format_reference(against)}", mark="none"),
        LegendEntry("▲ higher", POSITIVE, opacity=_MAX_OPACITY),
        LegendEntry("▼ lower", NEGATIVE, opacity=_MAX_OPACITY),
        LegendEntry("different, in no direction", UNASSIGNED, opacity=_MAX_OPACITY),
        LegendEntry("stronger colour: further beyond chance", mark="none"),
    ]
    if any(is_background.values()):
        legend.append(LegendEntry("† not clustered on", mark="none"))
    canvas, y0 = start_chart(width, "Which variables set which clusters apart", legend)
    names_width = measure_labels(list(labels.values()), min(width * 0.32, 280), BODY)
    x0 = names_width + 12
    per_page = int(np.clip((width - x0) // _MIN_CELL_WIDTH, 1, _MAX_COLUMNS))
    y0, page_slice = draw_pager(canvas, y0, len(columns), per_page, page, "clusters")
    required = pd.unique(best[columns[page_slice]][adjusted[columns[page_slice]].max(axis=1) > 0])
    rows = pd.unique(np.concatenate([required, ranked]))[: max(len(ranked), len(required))]
    cell_scores = clipped[np.ix_(columns, rows)]
    rows, columns = (
        rows[np.lexsort((-cell_scores.max(axis=0), cell_scores.argmax(axis=0)))],
        columns[page_slice],
    )
    names = [variables[j].name for j in rows]
    cell_width = min((width - 1 - x0) / len(columns), _MAX_CELL_WIDTH)
    xs = x0 + np.arange(len(columns)) * cell_width

    headings = [profile.name(profile.clusters[i]) for i in columns]
    is_rotated = cell_width < 60 and measure_labels(headings, width) > cell_width - 3
    wrapped = [wrap_text(heading, cell_width - 3, SMALL, max_lines=3) for heading in headings]
    heading_top, y0 = (
        y0,
        y0 + 12 + (measure_labels(headings, 110) if is_rotated else 13 * max(map(len, wrapped))),
    )
    ys = y0 + np.arange(len(rows)) * _PITCH
    opacities = np.round(clipped[np.ix_(columns, rows)] * _N_OPACITY_LEVELS) / _N_OPACITY_LEVELS
    canvas.rects(xs + 1, y0 - 6, xs + cell_width - 1, y0 - 2, np.array(cluster_colors(profile))[columns])
    boxes = (xs[:, None] + 1, ys + 1, xs[:, None] + cell_width - 1, ys + _PITCH - 1)
    canvas.rects(*boxes, PANEL)
    signs = comparison.direction[np.ix_(columns, rows)]
    canvas.rects(*boxes, _DIRECTION_COLORS[signs], opacities * _MAX_OPACITY)
    numbers_fit = cell_width >= measure_text("0.00", SMALL) + 18
    # Triangles give the direction where colour does not, as in a greyscale print.
    centers = np.stack(
        np.broadcast_arrays(xs[:, None] + cell_width / 2 - 14 * numbers_fit, ys + _PITCH / 2), axis=-1
    )
    is_marked = (signs != 0) & (opacities > 0)
    canvas.polygons(centers[is_marked, None] + _TRIANGLE * signs[is_marked, None, None], FOREGROUND, 0.8)
    for j, label, y in zip(rows, fit_labels([labels[j] for j in rows], names_width, BODY), ys, strict=True):
        canvas.text(x0 - 6, y + _PITCH / 2, label, align="end")
        canvas.target(0, y, x0 - 2, y + _PITCH, variables[j].title, {"variable": variables[j].name})
    for column_index, (i, x) in enumerate(zip(columns, xs, strict=True)):
        cluster = profile.clusters[i]
        title = profile.format_title(cluster)
        if is_rotated:
            canvas.text(
                x + cell_width / 2, y0 - 9, headings[column_index], FOREGROUND, SMALL, angle=-90, fit=110
            )
        else:
            lines = reversed(wrapped[column_index])
            canvas.text_lines(x + cell_width / 2, y0 - 14, lines, -13, size=SMALL, align="middle")
        canvas.target(
            x,
            heading_top,
            x + cell_width,
            y0,
            f"{title}\n{format_cluster_size(profile, i)}",
            {"cluster": cluster},
        )
        for row_index, (j, y) in enumerate(zip(rows, ys, strict=True)):
            has_value = not np.isnan(raw[i, j]) and comparison.against != i
            if numbers_fit and has_value:
                text_color = FOREGROUND if opacities[column_index, row_index] else SECONDARY
                canvas.text(
                    x + cell_width / 2 + 4,
                    y + _PITCH / 2,
                    f"{raw[i, j]:.2f}",
                    text_color,
                    SMALL,
                    align="middle",
                )
            values_text = f"s = {raw[i, j]:.3f}\nAdjusted for chance: {adjusted[i, j]:.3f}"
            values_text += DIRECTION_NOTES[signs[column_index, row_index]]
            tooltip = (
                f"{title}: {profile.variables[j].title}\n{values_text if has_value else 'Nothing to compare'}"
            )
            canvas.target(
                x, y, x + cell_width, y + _PITCH, tooltip, {"cluster": cluster, "variable": names[row_index]}
            )
    bottom = y0 + len(rows) * _PITCH + 2
    if len(rows) < len(profile.variables):
        bottom = draw_note(
            canvas, bottom, f"Shown: the {len(rows)} most specific of {len(profile.variables):,} variables."
        )
    return canvas.scene(bottom)


def _order_clusters(clipped: np.ndarray, unassigned: np.ndarray) -> np.ndarray:
    order = np.flatnonzero(~unassigned)
    if len(order) > 2:
        order = order[leaves_list(linkage(clipped[order], "average", optimal_ordering=len(order) <= 200))]
    return np.concatenate([order, np.flatnonzero(unassigned)])
