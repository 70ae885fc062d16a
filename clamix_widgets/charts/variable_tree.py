"""The dendrogram of variables that orders the barcharts."""

import numpy as np

from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from ..scene.theme import FOREGROUND, GRID, SECONDARY, SMALL
from .dendrogram import draw_branches, get_leaf_order
from .frame import LegendEntry, compute_ticks, measure_labels, start_chart

MAX_LEAVES = 1000
_PITCH = 16


def build_variable_tree_chart(profile: ClusterProfile, width: float) -> Scene:
    """Build the dendrogram of the barchart's bars. Raise ValueError above `MAX_LEAVES` bars."""
    bars = profile.bars()
    if len(bars.labels) > MAX_LEAVES:
        raise ValueError(
            f"A tree of {len(bars.labels):,} variables and values is past the limit of {MAX_LEAVES:,}."
        )
    caption = "Those that join early are high in the same rows. Complete linkage on Euclidean distance."
    canvas, top = start_chart(width, "Which variables go together", [LegendEntry(caption, mark="none")])
    linkage = bars.linkage
    ys = top + (np.argsort(get_leaf_order(linkage)) + 0.5) * _PITCH
    bottom = top + len(ys) * _PITCH
    names_width = measure_labels([*bars.labels, "distance"], min(width * 0.4, 320))
    x0 = names_width + 12
    max_height = linkage[:, 2].max(initial=0) or 1
    scale = (width - 16 - x0) / max_height
    ticks = compute_ticks(0, max_height, int((width - x0) // 80))
    canvas.segments(x0 + ticks * scale, top, x0 + ticks * scale, bottom, GRID)
    for tick in ticks:
        canvas.text(x0 + tick * scale, bottom + 10, f"{tick:g}", SECONDARY, SMALL, align="middle")
    canvas.text(x0 - 12, bottom + 10, "distance", SECONDARY, SMALL, align="end")
    draw_branches(canvas, linkage, x0, ys, x0 + linkage[:, 2] * scale, [FOREGROUND] * (2 * len(ys) - 1), 1.25)
    for label, variable, y in zip(bars.labels, bars.variables, ys, strict=True):
        canvas.text(x0 - 6, y, label, FOREGROUND, SMALL, align="end", fit=names_width)
        canvas.target(0, y - _PITCH / 2, x0 - 2, y + _PITCH / 2, label, {"variable": variable})
    return canvas.scene(bottom + 20)
