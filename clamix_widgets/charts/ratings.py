"""Charts of an ordinal mixture with a panel for each cluster: answers, scale usage and corrected profiles."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import safe_divide
from ..explain.ratings import Ratings
from ..explain.wording import format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text
from ..scene.theme import FOREGROUND, GRID, MUTED, NEGATIVE, PANEL, POSITIVE, SECONDARY, SMALL
from .annotations import fit_labels
from .frame import (
    LegendEntry,
    cluster_colors,
    compute_ticks,
    draw_note,
    draw_pager,
    format_cluster_size,
    measure_labels,
    start_chart,
)

BARS_PER_PAGE = 1500
MAX_RATIO = 4
# Below this usage, a ratio of two tail probabilities reflects the Gaussian assumption and not the data.
MIN_USAGE = 0.01
_GAP, _HEADING_HEIGHT, _AXIS_HEIGHT, _RIGHT_MARGIN = 14, 38, 22, 34
_MIN_PANEL_WIDTH, _MAX_PANEL_WIDTH = 110, 480


class _Grid(NamedTuple):
    """One cell per cluster and row. `x0` has shape (n_clusters, 1) and `y0` has shape (n_clusters, n_rows)."""

    x0: np.ndarray
    y0: np.ndarray
    width: float
    height: float
    rightmost_panels: np.ndarray
    bottom: float


def build_stacked_chart(ratings: Ratings, width: float, page: int = 0) -> Scene:
    """Build a diverging stacked bar of answer probabilities for each item and cluster."""
    colors, opacities = get_level_shades(len(ratings.levels))
    legend = [
        LegendEntry(level, color, "box", opacity)
        for level, color, opacity in zip(ratings.levels, colors, opacities, strict=True)
    ]
    canvas, top = start_chart(width, "Answer probabilities as fitted, from low to high", legend)
    grid, items = _draw_item_grid(canvas, ratings, top, 20, page, right_margin=1)
    probabilities = ratings.probabilities[:, items]
    n_levels = len(ratings.levels)
    lower_half = probabilities @ np.clip(n_levels / 2 - np.arange(n_levels), 0, 1)
    ends = np.cumsum(probabilities, axis=2) - lower_half[..., None]
    low, high = -max(lower_half.max(), 0.1), max(ends.max(), 0.1)
    scale = (grid.width - 8) / (high - low)
    zero_xs = grid.x0 + 4 - low * scale
    x1, y0 = zero_xs[..., None] + ends * scale, grid.y0[..., None]
    tops, bottoms = grid.y0[:, :1], grid.y0[:, -1:] + grid.height

    canvas.rects(grid.x0, tops, grid.x0 + grid.width, bottoms, PANEL)
    # The outermost tick labels are shifted inwards, so they need the most space.
    ticks = [tick for tick in (-1, -0.5, 0, 0.5, 1) if low <= tick <= high and scale * 0.5 >= abs(tick) * 54]
    canvas.segments(zero_xs + np.array(ticks) * scale, tops, zero_xs + np.array(ticks) * scale, bottoms, GRID)
    shades = (np.broadcast_to(shade, probabilities.shape) for shade in (colors, opacities))
    canvas.rects(x1 - probabilities * scale, y0 + 3, x1, y0 + grid.height - 3, *shades)
    canvas.segments(zero_xs, tops, zero_xs, bottoms, FOREGROUND, 1, 0.7)
    for x, left, y in zip(zero_xs.ravel(), grid.x0.ravel(), bottoms.ravel(), strict=True):
        for tick in ticks:
            half_width = measure_text(text := f"{abs(tick):.0%}", SMALL) / 2
            tick_x = np.clip(x + tick * scale, left + half_width, left + grid.width - half_width)
            canvas.text(tick_x, y + 10, text, SECONDARY, SMALL, align="middle")
    _add_cell_targets(canvas, ratings, grid, items, np.vectorize(format_percent)(probabilities))
    return _finish_chart(
        canvas, ratings, grid.bottom, "Each bar is 100% long. The line marks the middle of the scale."
    )


def build_probability_chart(ratings: Ratings, width: float, page: int = 0) -> Scene:
    """Build a small bar chart of answer probabilities for each item and cluster."""
    legend_entry = LegendEntry(
        "a bar is the model's chance of one answer; all cells share one scale", mark="none"
    )
    canvas, top = start_chart(width, "Answer probabilities as fitted, item by item", [legend_entry])
    grid, items = _draw_item_grid(canvas, ratings, top, 38, page)
    probabilities = ratings.probabilities[:, items]
    _draw_shares(canvas, ratings, grid, probabilities, max_ticks=2)
    _add_cell_targets(canvas, ratings, grid, items, np.vectorize(format_percent)(probabilities))
    return _finish_chart(canvas, ratings, grid.bottom, _format_optional_level_key(ratings, grid))


def build_usage_chart(ratings: Ratings, width: float) -> Scene:
    """Build a bar chart of each cluster's fitted scale usage, with the counts as lines and the overall fit as dots."""
    legend = [
        LegendEntry("bars: an answer's fitted share over all items", mark="none"),
        *[LegendEntry("counted in the cluster", FOREGROUND, "line")] * bool(ratings.counts.any()),
        LegendEntry("fitted for all respondents", FOREGROUND, "dot"),
    ]
    canvas, top = start_chart(width, "How each cluster uses the scale, as fitted", legend)
    grid = _draw_grid(canvas, ratings, top, 1, 3, 190, _RIGHT_MARGIN)
    usage, overall = ratings.usage, ratings.model.weights_ @ ratings.model.scale_usage_
    counted = ratings.counted_usage
    scale = _draw_shares(canvas, ratings, grid, usage[:, None], 5, np.nan_to_num(counted).max())
    xs, pitch = _compute_level_centers(ratings, grid)
    canvas.dots(xs[:, 0], grid.y0 + grid.height - overall * scale, min(3, pitch / 3), FOREGROUND)
    has_count = ~np.isnan(counted)
    count_xs, count_ys = xs[:, 0][has_count], (grid.y0 + grid.height - counted * scale)[has_count]
    canvas.segments(count_xs - 0.45 * pitch, count_ys, count_xs + 0.45 * pitch, count_ys, FOREGROUND, 2)
    for (cluster, title), x, y, shares, counted_shares in zip(
        _iter_clusters(ratings), grid.x0[:, 0], grid.y0[:, 0], usage, counted, strict=True
    ):
        lines = [
            f"{level}: {format_percent(share)} fitted{_format_counted(counted_share)}; "
            f"{format_percent(overall_share)} fitted overall"
            for level, share, counted_share, overall_share in zip(
                ratings.levels, shares, counted_shares, overall, strict=True
            )
        ]
        tooltip = "\n".join([f"{title}, all items", *lines])
        canvas.target(x - 2, y, x + grid.width + 2, y + grid.height + 2, tooltip, {"cluster": cluster})
    return _finish_chart(canvas, ratings, grid.bottom, _format_optional_level_key(ratings, grid))


def build_corrected_chart(ratings: Ratings, width: float, page: int = 0) -> Scene:
    """Build bars of the ratio of answer probability to scale usage, on a logarithmic axis centred on 1."""
    is_rare = ratings.usage < MIN_USAGE
    legend = [
        LegendEntry("1: as likely, in the fitted model, as this answer to any item", FOREGROUND, "line", 0.7)
    ]
    legend += [LegendEntry(f"fitted usage under {MIN_USAGE:.0%}", MUTED)] * bool(is_rare.any())
    canvas, top = start_chart(width, "Answers corrected for scale usage", legend)
    grid, items = _draw_item_grid(canvas, ratings, top, 44, page)
    ratios = ratings.corrected[:, items]
    heights = np.log(np.clip(ratios, 1 / MAX_RATIO, MAX_RATIO)) / np.log(MAX_RATIO)
    max_bar_height, baselines = grid.height / 2 - 3, grid.y0 + grid.height / 2
    xs, pitch = _compute_level_centers(ratings, grid)
    colors = np.broadcast_to(np.where(is_rare[:, None], MUTED, _get_panel_colors(ratings)), ratios.shape)
    canvas.rects(grid.x0, grid.y0 + 2, grid.x0 + grid.width, grid.y0 + grid.height - 2, PANEL)
    canvas.rects(
        xs - 0.4 * pitch,
        baselines[..., None],
        xs + 0.4 * pitch,
        baselines[..., None] - heights * max_bar_height,
        colors,
    )
    canvas.segments(grid.x0, baselines, grid.x0 + grid.width, baselines, FOREGROUND, 1, 0.7)
    _draw_ticks(canvas, grid, {str(MAX_RATIO): 8, "1": grid.height / 2, f"1/{MAX_RATIO}": grid.height - 8})
    _draw_level_labels(canvas, ratings, grid)
    _add_cell_targets(canvas, ratings, grid, items, np.vectorize("×{:.2f}".format)(ratios))
    note = (
        "Clusters whose rows look alike here think alike, and differ in how they use the scale. "
        f"The axis is logarithmic; bars stop at {MAX_RATIO} and 1/{MAX_RATIO}. "
    )
    return _finish_chart(canvas, ratings, grid.bottom, note + _format_optional_level_key(ratings, grid))


def get_level_shades(n_levels: int) -> tuple[list[str], list[float]]:
    """Return the colour and opacity of each level on a diverging scale. A middle level is grey."""
    distances = np.arange(n_levels) - (n_levels - 1) / 2
    colors = np.select([distances < 0, distances > 0], [NEGATIVE, POSITIVE], MUTED)
    steps = np.ceil(np.abs(distances))
    return colors.tolist(), np.where(
        steps, np.round(0.1 + 0.9 * steps / max(steps.max(), 1), 1), 1.0
    ).tolist()


def format_answers_tooltip(ratings: Ratings, row_index: int, item_index: int, values: Sequence[str]) -> str:
    """Format `values`, one per level, and the latent moments at `row_index` and `item_index`."""
    title = ratings.profile.format_title(ratings.profile.clusters[ratings.cluster_indices[row_index]])
    mean, std = (moment[row_index] for moment in ratings.compute_moments(item_index))
    counts = ratings.counts[row_index, item_index]
    lines = [
        f"{level}: {value} fitted{_format_counted(share)}"
        for level, value, share in zip(
            ratings.levels, values, safe_divide(counts, counts.sum(), np.nan), strict=True
        )
    ]
    return "\n".join(
        [
            f"{title}, {ratings.items[item_index]}",
            *lines,
            f"Latent mean {mean:.2f}, standard deviation {std:.2f}",
        ]
    )


def format_level_key(ratings: Ratings) -> str:
    """Format the mapping from level numbers to level names, for a chart that shows only the numbers."""
    return (
        "Answers: " + ", ".join(f"({index + 1}) {level}" for index, level in enumerate(ratings.levels)) + "."
    )


def format_omission_note(ratings: Ratings) -> str:
    """Format a note on the clusters and mixture components that the charts omit."""
    notes = []
    if len(ratings.cluster_indices) < len(ratings.profile.clusters):
        notes.append("Those who answered nothing are in no component.")
    if n_empty := np.count_nonzero(~ratings.component_shares.any(axis=0)):
        notes.append(f"Not shown: {n_empty} of the components, which no row here most probably belongs to.")
    return " ".join(notes)


def _format_counted(share: float) -> str:
    return "" if np.isnan(share) else f", {format_percent(share)} counted"


def _finish_chart(canvas: Canvas, ratings: Ratings, bottom: float, note: str) -> Scene:
    return canvas.scene(draw_note(canvas, bottom, f"{note} {format_omission_note(ratings)}"))


def _iter_clusters(ratings: Ratings) -> Iterator[tuple[Hashable, str]]:
    for cluster_index in ratings.cluster_indices:
        yield (cluster := ratings.profile.clusters[cluster_index]), ratings.profile.format_title(cluster)


def _get_panel_colors(ratings: Ratings) -> np.ndarray:
    return np.array(cluster_colors(ratings.profile))[ratings.cluster_indices, None, None]


def _draw_grid(
    canvas: Canvas, ratings: Ratings, top: float, n_rows: int, left: float, height: float, right_margin: float
) -> _Grid:
    """Lay out one panel per cluster, wrapping into as many panel rows as needed, and draw the headings."""
    n_panels, available_width = len(ratings.cluster_indices), canvas.width - left - right_margin + _GAP
    n_panel_rows = -(-n_panels // max(1, int(available_width // (_MIN_PANEL_WIDTH + _GAP))))
    n_columns = -(-n_panels // n_panel_rows)
    width = min(available_width / n_columns - _GAP, _MAX_PANEL_WIDTH)
    panel_row_height = _HEADING_HEIGHT + n_rows * height + _AXIS_HEIGHT
    panel_rows, columns = np.divmod(np.arange(n_panels), n_columns)
    xs, ys = left + columns * (width + _GAP), top + _HEADING_HEIGHT + panel_rows * panel_row_height
    canvas.rects(xs + 2, ys - 31, xs + 12, ys - 21, _get_panel_colors(ratings))
    for (cluster, title), cluster_index, x, y in zip(
        _iter_clusters(ratings), ratings.cluster_indices, xs, ys, strict=True
    ):
        size = format_cluster_size(ratings.profile, cluster_index)
        canvas.text(x + 17, y - 26, title, FOREGROUND, SMALL, bold=True, fit=width - 19)
        canvas.text(x + 2, y - 11, size, SECONDARY, SMALL, fit=width - 4)
        canvas.target(
            x - 2, y - _HEADING_HEIGHT + 2, x + width + 2, y - 2, f"{title}\n{size}", {"cluster": cluster}
        )
    rightmost_panels = np.flatnonzero(np.diff(panel_rows, append=n_panel_rows))
    y0 = ys[:, None] + np.arange(n_rows) * height
    return _Grid(xs[:, None], y0, width, height, rightmost_panels, top + n_panel_rows * panel_row_height)


def _draw_item_grid(
    canvas: Canvas,
    ratings: Ratings,
    top: float,
    height: float,
    page: int,
    right_margin: float = _RIGHT_MARGIN,
) -> tuple[_Grid, np.ndarray]:
    """Lay out a grid with a labelled row per item of `page`. Return it and the item indices."""
    n_items = len(ratings.items)
    per_page = int(np.clip(BARS_PER_PAGE // (len(ratings.cluster_indices) * len(ratings.levels)), 1, 30))
    top, page_slice = draw_pager(canvas, top, n_items, per_page, page, "items")
    items = np.arange(n_items)[page_slice]
    names_width = measure_labels([str(item) for item in ratings.items], min(0.3 * canvas.width, 260))
    grid = _draw_grid(canvas, ratings, top, len(items), names_width + 12, height, right_margin)
    labels = fit_labels([str(ratings.items[item]) for item in items], names_width, SMALL)
    for ys in grid.y0[grid.rightmost_panels]:
        for name, label, y in zip((ratings.items[item] for item in items), labels, ys, strict=True):
            canvas.text(names_width + 4, y + height / 2, label, FOREGROUND, SMALL, align="end")
            canvas.target(
                0, y + height / 2 - 9, names_width + 8, y + height / 2 + 9, str(name), {"item": name}
            )
    return grid, items


def _add_cell_targets(
    canvas: Canvas, ratings: Ratings, grid: _Grid, items: np.ndarray, values: np.ndarray
) -> None:
    for row_index, (cluster, _) in enumerate(_iter_clusters(ratings)):
        x = grid.x0[row_index, 0]
        for item, y, texts in zip(items, grid.y0[row_index], values[row_index], strict=True):
            key = {"cluster": cluster, "item": ratings.items[item]}
            canvas.target(
                x - 2,
                y,
                x + grid.width + 2,
                y + grid.height,
                format_answers_tooltip(ratings, row_index, item, texts),
                key,
            )


def _compute_level_centers(ratings: Ratings, grid: _Grid) -> tuple[np.ndarray, float]:
    """Return the bar centres, of shape (n_clusters, 1, n_levels), and their pitch."""
    pitch = grid.width / len(ratings.levels)
    return grid.x0[..., None] + (np.arange(len(ratings.levels)) + 0.5) * pitch, pitch


def _draw_shares(
    canvas: Canvas,
    ratings: Ratings,
    grid: _Grid,
    shares: np.ndarray,
    max_ticks: int,
    min_axis_max: float = 0.0,
) -> float:
    """Draw `shares` of shape (n_clusters, n_rows, n_levels) as bars with axes. Return the pixels per unit."""
    axis_max = max(shares.max(), min_axis_max)
    scale, baselines = (grid.height - 6) / axis_max, grid.y0 + grid.height
    ticks = compute_ticks(0, axis_max, max_ticks)[1:]
    ticks = ticks[-1:] if len(ticks) and ticks[0] * scale < 16 else ticks
    canvas.rects(grid.x0, grid.y0 + 4, grid.x0 + grid.width, baselines, PANEL)
    lines = baselines[..., None] - ticks * scale
    canvas.segments(grid.x0[..., None], lines, grid.x0[..., None] + grid.width, lines, GRID)
    xs, pitch = _compute_level_centers(ratings, grid)
    colors = np.broadcast_to(_get_panel_colors(ratings), shares.shape)
    canvas.rects(
        xs - 0.4 * pitch,
        baselines[..., None] - shares * scale,
        xs + 0.4 * pitch,
        baselines[..., None],
        colors,
    )
    _draw_ticks(canvas, grid, {format_percent(tick): grid.height - tick * scale for tick in ticks})
    _draw_level_labels(canvas, ratings, grid)
    return scale


def _draw_ticks(canvas: Canvas, grid: _Grid, offsets: dict[str, float]) -> None:
    """Draw the y tick labels to the right of the first row of each panel row."""
    for panel_index in grid.rightmost_panels:
        for text, offset in offsets.items():
            canvas.text(
                grid.x0[panel_index, 0] + grid.width + 5,
                grid.y0[panel_index, 0] + offset,
                text,
                SECONDARY,
                SMALL,
            )


def _needs_numbers(ratings: Ratings, grid: _Grid) -> bool:
    """Return whether the level names are wider than their bars."""
    max_width = max(measure_text(level, SMALL) for level in ratings.levels)
    return max_width > max(grid.width / len(ratings.levels) - 4, measure_text("-100", SMALL))


def _draw_level_labels(canvas: Canvas, ratings: Ratings, grid: _Grid) -> None:
    names = (
        [str(index + 1) for index in range(len(ratings.levels))]
        if _needs_numbers(ratings, grid)
        else ratings.levels
    )
    xs, pitch = _compute_level_centers(ratings, grid)
    label_stride = int(np.ceil((max(measure_text(name, SMALL) for name in names) + 3) / pitch))
    for centers, y in zip(xs[:, 0], grid.y0[:, -1] + grid.height + 9, strict=True):
        for x, name in zip(centers[::label_stride], names[::label_stride], strict=True):
            canvas.text(x, y, name, SECONDARY, SMALL, align="middle")


def _format_optional_level_key(ratings: Ratings, grid: _Grid) -> str:
    return format_level_key(ratings) if _needs_numbers(ratings, grid) else ""
