"""The list of clusters: colour, name and size."""

from collections.abc import Collection, Hashable, Mapping

import numpy as np

from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_percent
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import BACKGROUND, BODY, FOREGROUND, SECONDARY, SMALL
from .frame import LegendEntry, cluster_colors, format_cluster_size, measure_labels, start_chart

_COLUMN_WIDTH = 300
_INDENT = 22
_MIN_SUGGESTION_WIDTH = 40
_PREFERRED_ROWS_PER_COLUMN = 12


def build_sizes_chart(
    profile: ClusterProfile,
    width: float,
    checked: Collection[Hashable] | None = None,
    suggestions: Mapping[Hashable, str] = frozendict(),
) -> Scene:
    """Build one row per cluster, in columns if `width` allows.

    If `checked` is given, each row has a checkbox. A name in `suggestions` follows the cluster's label, in grey.
    """
    caption = (
        f"{profile.unit_name} and {'weighted ' * profile.weighted}share"
        + "; grey names are suggested" * bool(suggestions)
    )
    canvas, top = start_chart(
        width, "Clusters", [LegendEntry(caption if checked is None else "tick those to merge", mark="none")]
    )
    n_clusters = len(profile.clusters)
    n_columns = max(1, min(int(width // _COLUMN_WIDTH), -(-n_clusters // _PREFERRED_ROWS_PER_COLUMN)))
    n_rows, column_width = -(-n_clusters // n_columns), min((width + 16) / n_columns - 16, 420)
    shares = profile.sizes.to_numpy() / profile.sizes.sum()
    names = [profile.name(cluster) for cluster in profile.clusters]
    counts = [format_count(rows) for rows in profile.row_counts]
    percents = [format_percent(share) for share in shares]

    share_end = column_width - 5
    count_end = share_end - measure_labels(percents, 50) - 8
    bar_end = count_end - max(measure_text(text, SMALL) for text in counts) - 6
    name_width = measure_labels(names, share_end - _INDENT, BODY)
    # Long names are drawn on a separate line, above the bar.
    is_stacked = bool(suggestions) or _INDENT + name_width + 6 > bar_end - column_width * 0.12
    bar_start = _INDENT if is_stacked else _INDENT + name_width + 6
    pitch = 34 if is_stacked else 26 if n_clusters <= 10 else 22
    left = np.arange(n_clusters) // n_rows * (column_width + 16)
    row_centers = top + (np.arange(n_clusters) % n_rows + 0.5) * pitch
    name_ys, bar_ys = row_centers - 7 * is_stacked, row_centers + 8 * is_stacked

    colors = cluster_colors(profile)
    canvas.rects(left + 5, name_ys - 6, left + 17, name_ys + 6, colors)
    lengths = np.maximum(shares / shares.max() * (bar_end - bar_start), 1)
    canvas.rects(left + bar_start, bar_ys - 3, left + bar_start + lengths, bar_ys + 3, colors)
    if checked is not None:
        is_checked = np.array([cluster in checked for cluster in profile.clusters])
        canvas.rects(left + 7, name_ys - 4, left + 15, name_ys + 4, BACKGROUND)
        for x, y in zip(left[is_checked], name_ys[is_checked], strict=True):
            canvas.line(x + np.array([7.5, 10.5, 17]), y + np.array([-1, 2.5, -6]), FOREGROUND, 2)
    for i, (cluster, x, y) in enumerate(zip(profile.clusters, left, row_centers, strict=True)):
        canvas.text(x + _INDENT, name_ys[i], names[i], fit=name_width)
        canvas.text(x + count_end, bar_ys[i], counts[i], FOREGROUND, SMALL, align="end")
        canvas.text(x + share_end, bar_ys[i], percents[i], SECONDARY, SMALL, align="end")
        tooltip = f"{profile.format_title(cluster)}\n{format_cluster_size(profile, i)}"
        if suggestion := suggestions.get(cluster):
            tooltip += f"\nSuggested name: {suggestion}"
            start = _INDENT + measure_text(names[i], BODY) + 6
            if share_end - start > _MIN_SUGGESTION_WIDTH:
                canvas.text(x + start, name_ys[i], suggestion, SECONDARY, fit=share_end - start)
        box = (x, y - pitch / 2, x + column_width, y + pitch / 2)
        canvas.target(*box, tooltip, {"cluster": cluster}, mode="edit" if checked is None else "toggle")
    return canvas.scene(top + n_rows * pitch + 1)
