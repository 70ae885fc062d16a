"""The options of a multi-select question, or the terms of a text, side by side."""

from collections.abc import Hashable

import numpy as np

from ..core.arrays import safe_divide
from ..explain.profile import ClusterProfile
from ..explain.wording import format_percent
from ..explain.words.labels import elide_common_start
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import BODY, FOREGROUND, GRID, SECONDARY, SMALL
from ..tables.schema.options import OptionSet
from .annotations import explain_missing_comparison, fit_labels
from .frame import (
    LegendEntry,
    cluster_colors,
    compute_share_axis_max,
    format_cluster_name,
    measure_labels,
    select_largest,
    start_chart,
)

_MIN_PITCH, _MAX_PITCH, _AXIS_HEIGHT, _VALUES_WIDTH = 17, 30, 20, 84


def build_options_chart(
    profile: ClusterProfile,
    cluster: Hashable,
    option_set: OptionSet,
    selected_index: int,
    width: float,
    *,
    against: Hashable,
    height: float,
) -> Scene:
    """Build a bar for each option's share of the rows that answered, with a dot at the reference's share.

    If not all fit, those that differ most are shown, and always the variable `selected_index`.
    """
    cluster_index, comparison = profile.get_cluster_index(cluster), profile._get_comparison(against)
    indices = profile.source.option_indices[option_set]
    counts = np.stack([profile.cluster_counts.get_counts(index) for index in indices], axis=1)
    groups = np.array([counts[cluster_index], comparison.sum_reference(counts)[cluster_index]])
    shares, reference = safe_divide(groups[..., 1], groups[..., :2].sum(axis=-1), np.nan)
    answered_shares = safe_divide(groups[:, 0, :2].sum(axis=-1), groups[:, 0].sum(axis=-1))

    color, name = cluster_colors(profile)[cluster_index], format_cluster_name(profile, cluster)
    reference_name = profile.format_reference(against)
    base = f"shares of those who answered: {' and '.join(map(format_percent, answered_shares))}"
    notes = [explain_missing_comparison(profile, cluster_index, against), base * bool(groups[..., -1].any())]
    legend = [LegendEntry(name, color), LegendEntry(reference_name, FOREGROUND, "dot")]
    legend += [LegendEntry(note, mark="none") for note in notes if note]
    canvas, top = start_chart(width, option_set.title, legend)

    priorities = np.where(indices == selected_index, np.inf, np.nan_to_num(np.abs(shares - reference)))
    rows = select_largest(priorities, max(1, int((height - top - _AXIS_HEIGHT) // _MIN_PITCH)))
    if option_set.kind == "terms":
        rows = rows[np.argsort((reference - shares)[rows], kind="stable")]
    variables = [profile.variables[index] for index in indices[rows]]
    labels = [variable.item_and_group[0] for variable in variables]
    count_text = f"{len(rows)} of {len(indices):,}" * (len(rows) < len(indices))
    if len(labels) > 1 and max(measure_text(label, BODY) for label in labels) > width * 0.4:
        labels = elide_common_start(labels)
    names_width = measure_labels([*labels, count_text], width * 0.4, BODY)
    pitch = min((height - top - _AXIS_HEIGHT) / len(rows), _MAX_PITCH)
    ys, bottom = top + (np.arange(len(rows)) + 0.5) * pitch, top + len(rows) * pitch
    left, axis_max = names_width + 12, compute_share_axis_max(np.fmax(shares, reference))
    scale, half_height = (width - _VALUES_WIDTH - left) / axis_max, min(pitch / 2 - 3, 8)
    ticks = np.linspace(0, axis_max, 3 if scale * axis_max > 80 else 2)
    canvas.segments(left + ticks * scale, top, left + ticks * scale, bottom, GRID)
    canvas.rects(left, ys - half_height, left + np.nan_to_num(shares[rows]) * scale, ys + half_height, color)
    if not np.isnan(reference).any():
        canvas.dots(left + reference[rows] * scale, ys, 3, FOREGROUND)
    for tick in ticks:
        canvas.text(left + tick * scale, bottom + 10, f"{tick:.0%}", SECONDARY, SMALL, align="middle")
    canvas.text(0, bottom + 10, count_text, SECONDARY, SMALL, fit=names_width)
    for row, variable, label, y in zip(
        rows, variables, fit_labels(labels, names_width, BODY), ys, strict=True
    ):
        share_text, reference_text = format_percent(shares[row]), format_percent(reference[row])
        canvas.text(left - 8, y, label, align="end")
        canvas.text(width - 42, y, share_text, FOREGROUND, SMALL, align="end")
        canvas.text(width - 3, y, reference_text, SECONDARY, SMALL, align="end")
        tooltip = (
            f"{variable.item_and_group[0]}: {variable.labels[1]}\n{profile.format_title(cluster)}: {share_text}\n"
            f"{reference_name[0].upper()}{reference_name[1:]}: {reference_text}"
        )
        canvas.target(0, y - pitch / 2, width, y + pitch / 2, tooltip, {"variable": variable.name})
    return canvas.scene(height)
