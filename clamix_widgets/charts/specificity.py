"""The specificity of each variable for one cluster."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import BODY, FOREGROUND, GRID, MUTED, SECONDARY, SMALL
from ..tables.distinct import natural_sort_key
from ..tables.schema.variables import Variable
from .annotations import (
    BACKGROUND_MARK,
    DIRECTION_MARKS,
    DIRECTION_NOTES,
    explain_missing_comparison,
    fit_labels,
)
from .frame import (
    LegendEntry,
    cluster_colors,
    compute_share_axis_max,
    format_cluster_name,
    measure_labels,
    start_chart,
)

_AXIS_HEIGHT = 20


def build_specificity_chart(
    profile: ClusterProfile,
    cluster: Hashable,
    width: float,
    *,
    against: Hashable = "all",
    sort: str = "adjusted",
    reverse: bool = False,
    top: int | None = 12,
    height: float = 308,
) -> Scene:
    """Build a bar of length s for each of the first `top` variables, grey up to its expectation under chance.

    The chart grows beyond `height` if the bars would otherwise fall below their minimum pitch.
    """
    cluster_index = profile.get_cluster_index(cluster)
    comparison = profile._get_comparison(against)
    raw, adjusted, chance = (
        matrix[cluster_index] for matrix in (comparison.specificity, comparison.adjusted, comparison.chance)
    )
    variables, signs = profile.variables, comparison.direction[cluster_index]
    order = _order_variables(sort, variables, raw, adjusted)[:: -1 if reverse else 1][:top].tolist()
    # Measure the labels of the other clusters too, so that the bars do not move when the selection changes.
    is_background = {
        j: profile.is_background(variables[j].name) for j in {*order, *profile._featured_indices}
    }
    labels = {j: variables[j].title + BACKGROUND_MARK * is_marked for j, is_marked in is_background.items()}
    color = cluster_colors(profile)[cluster_index]

    legend = [LegendEntry("by chance", MUTED), LegendEntry("beyond chance", color)]
    legend += [LegendEntry("▲ higher ▼ lower", mark="none")] * bool(comparison.direction.any())
    if explanation := explain_missing_comparison(profile, cluster_index, against):
        legend, raw = [LegendEntry(explanation, mark="none")], np.full(len(raw), np.nan)
    if any(is_background.values()):
        legend.append(LegendEntry("† not clustered on", mark="none"))
    canvas, y0 = start_chart(width, f"What sets {format_cluster_name(profile, cluster)} apart", legend)
    pitch = float(np.clip((height - y0 - _AXIS_HEIGHT) / len(order), 17, 28))
    row_centers = y0 + (np.arange(len(order)) + 0.5) * pitch
    bottom = y0 + len(order) * pitch
    count_text = f"{len(order)} of {len(variables):,}" if len(order) < len(variables) else ""
    names_width = measure_labels([*labels.values(), count_text], width * 0.46, BODY)
    x0, x1 = names_width + 12, width - 44

    s, expected = np.nan_to_num(raw[order]), np.nan_to_num(chance[order])
    # All clusters share one scale, so that their bars are comparable.
    axis_max = compute_share_axis_max(comparison.specificity)
    ticks, scale = np.array([0, axis_max / 2, axis_max]), (x1 - x0) / axis_max
    half_height = min(pitch / 2 - 3, 8)
    chance_end, end = x0 + np.minimum(s, expected) * scale, x0 + s * scale
    canvas.segments(x0 + ticks * scale, y0, x0 + ticks * scale, bottom, GRID)
    canvas.rects(x0, row_centers - half_height, chance_end, row_centers + half_height, MUTED)
    canvas.rects(chance_end, row_centers - half_height, end, row_centers + half_height, color)
    for tick in ticks:
        text = f"{tick:g}"
        canvas.text(x0 + tick * scale - measure_text(text, SMALL) / 2, bottom + 10, text, SECONDARY, SMALL)
    canvas.text(0, bottom + 10, count_text, SECONDARY, SMALL)
    canvas.text(width - 4, y0 - 7, "s", SECONDARY, SMALL, align="end")
    reference = profile.format_reference(against)
    for j, label, y in zip(
        order, fit_labels([labels[j] for j in order], names_width, BODY), row_centers, strict=True
    ):
        title = variables[j].title
        canvas.text(x0 - 8, y, label, align="end")
        canvas.text(width - 29, y, DIRECTION_MARKS[signs[j]], FOREGROUND, SMALL, align="end")
        canvas.text(
            width - 4, y, "–" if np.isnan(raw[j]) else f"{raw[j]:.2f}", FOREGROUND, SMALL, align="end"
        )
        tooltip = (
            f"{title}{DIRECTION_NOTES[signs[j]]}\nSpecificity against {reference}: s = {raw[j]:.3f}\n"
            f"A random group of this size: {chance[j]:.3f}\nAdjusted for chance: {adjusted[j]:.3f}"
        )
        if np.isnan(raw[j]):
            tooltip = f"{title}\nNothing to compare"
        tooltip += "\nBackground: the clustering did not use it" * is_background[j]
        canvas.target(0, y - pitch / 2, width, y + pitch / 2, tooltip, {"variable": variables[j].name})
    return canvas.scene(bottom + _AXIS_HEIGHT)


def _order_variables(
    sort: str, variables: Sequence[Variable], raw: np.ndarray, adjusted: np.ndarray
) -> np.ndarray:
    if sort == "name":
        return np.array(sorted(range(len(variables)), key=lambda j: natural_sort_key(variables[j].title)))
    if sort == "table":
        return np.arange(len(variables))
    return np.argsort(-(raw if sort == "raw" else adjusted), kind="stable")
