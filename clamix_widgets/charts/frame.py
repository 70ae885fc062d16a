"""Elements that all charts share: title, legend, notes, ticks, pagination and cluster colours."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..explain.base_profile import BaseProfile, get_color_indices
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.text import measure_text, wrap_text
from ..scene.theme import FOREGROUND, SECONDARY, SMALL, TITLE, assign_colors
from .palette import get_palette_indices

LINE_HEIGHT = 16


class LegendEntry(NamedTuple):
    """One legend item. With `mark="none"` it is text without a symbol."""

    text: str
    color: str = SECONDARY
    mark: Literal["box", "dot", "line", "none"] = "box"
    opacity: float = 1.0


def start_chart(width: float, title: str, legend: Sequence[LegendEntry] = ()) -> tuple[Canvas, float]:
    """Create a canvas with `title` and `legend` drawn. Return it and the y at which the plot area starts."""
    canvas = Canvas(width, title)
    canvas.text(0, 11, title, FOREGROUND, TITLE, bold=True, fit=width)
    if measure_text(title, TITLE, bold=True) > width:
        canvas.target(0, 0, width, 22, title)
    return canvas, (draw_legend(canvas, 24, legend) if legend else 22) + 6


def draw_hint(canvas: Canvas, text: str) -> None:
    """Draw an interaction hint beside the title if it fits. Static output omits it."""
    left = measure_text(canvas.title, TITLE, bold=True) + 14
    if left + measure_text(text, SMALL) <= canvas.width:
        canvas.text(left, 12, text, SECONDARY, SMALL, is_hint=True)


def draw_legend(canvas: Canvas, top: float, entries: Sequence[LegendEntry]) -> float:
    """Draw `entries` from `top`, wrapping as needed, and return the y below the last line."""
    x, y = 0.0, top + LINE_HEIGHT / 2
    for entry in entries:
        indent = 0 if entry.mark == "none" else 17
        lines = wrap_text(entry.text, canvas.width - indent, SMALL, max_lines=3)
        width = indent + measure_text(lines[0], SMALL) if len(lines) == 1 else canvas.width
        if x and x + width > canvas.width:
            x, y = 0.0, y + LINE_HEIGHT
        if entry.mark == "box":
            canvas.rects(x, y - 5, x + 12, y + 5, entry.color, entry.opacity)
        elif entry.mark == "dot":
            canvas.dots(x + 7, y, 3, entry.color, entry.opacity)
        elif entry.mark == "line":
            canvas.segments(x, y, x + 13, y, entry.color, 2, entry.opacity)
        canvas.text_lines(x + indent, y, lines, LINE_HEIGHT, SECONDARY, SMALL)
        x, y = x + width + 12, y + (len(lines) - 1) * LINE_HEIGHT
    return y + LINE_HEIGHT / 2


def draw_note(canvas: Canvas, top: float, text: str) -> float:
    """Draw `text` as a wrapped footnote from `top`, and return the y below it."""
    lines = wrap_text(text, canvas.width, SMALL, max_lines=6)
    return canvas.text_lines(0, top + LINE_HEIGHT / 2, lines, LINE_HEIGHT, SECONDARY, SMALL) - LINE_HEIGHT / 2


def compute_ticks(low: float, high: float, max_intervals: int = 5) -> np.ndarray:
    """Return round tick values in [`low`, `high`], with at most `max_intervals` intervals between them."""
    if not high > low:
        return np.array([low])
    min_step = (high - low) / max(max_intervals, 1)
    magnitude = 10 ** np.floor(np.log10(min_step))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step * (1 - 1e-9))
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step + 0.0


def compute_share_axis_max(values: np.ndarray) -> float:
    """Return an axis maximum for `values` in [0, 1]: a round number whose half is also round."""
    max_value = np.nan_to_num(values).max(initial=0)
    return next((end for end in (0.1, 0.2, 0.4, 0.6) if max_value <= end), 1.0)


def measure_labels(labels: Sequence[str], max_width: float, size: int = SMALL) -> float:
    """Return the width of the widest of `labels` in pixels, capped at `max_width`."""
    return min(max((measure_text(label, size) for label in labels), default=0.0), max_width)


def cluster_colors(profile: BaseProfile) -> list[str]:
    """Return the colour of each cluster, in the order of `profile.clusters`."""
    indices = get_color_indices(profile)
    return assign_colors(np.where(indices < 0, -1, get_palette_indices(profile)[indices]).tolist())


def format_cluster_size(profile: BaseProfile, cluster_index: int) -> str:
    """Format a cluster's size, such as "25 rows, 12%", including its weight if `profile` is weighted."""
    # The arrays, because a tree calls this for each node, and `profile.sizes` builds a Series.
    counts = profile.cluster_counts
    size = counts.sizes[cluster_index]
    share, rows = size / counts.sizes.sum(), format_count(counts.row_counts[cluster_index], profile.unit_name)
    return (
        f"{rows}, weight {format_count(size)}, {format_percent(share)}"
        if profile.weighted
        else f"{rows}, {format_percent(share)}"
    )


def format_cluster_name(profile: BaseProfile, cluster: Hashable) -> str:
    """Format the name of `cluster` for the middle of a sentence: "cluster 3" or "wagons"."""
    title, name = profile.format_title(cluster), profile.name(cluster)
    return name if title == name else title[0].lower() + title[1:]


def select_largest(values: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of the `max_count` largest `values` in index order. Ties favour the lower index."""
    return np.sort(np.argsort(-values, kind="stable")[:max_count])


def paginate(n_items: int, per_page: int, page: int) -> tuple[slice, int, int]:
    """Return the slice of items on the zero-based `page`, `page` clamped to the last page, and the page count."""
    n_pages = -(-n_items // per_page)
    page = min(page, n_pages - 1)
    return slice(page * per_page, min((page + 1) * per_page, n_items)), page, n_pages


def draw_pager(
    canvas: Canvas, top: float, n_items: int, per_page: int, page: int, noun: str
) -> tuple[float, slice]:
    """Draw a link to each page if there are several. Return the y below them and the slice of items on `page`."""
    page_slice, page, n_pages = paginate(n_items, per_page, page)
    if n_pages == 1:
        return top, page_slice
    caption = f"{noun.capitalize()} shown, of {n_items:,}:"
    canvas.text(0, top + 10, caption, SECONDARY, SMALL)
    x = measure_text(caption, SMALL) + 6
    for page_index in range(n_pages):
        items, _, _ = paginate(n_items, per_page, page_index)
        text = f"{items.start + 1}–{items.stop}"
        width = measure_text(text, SMALL, bold=True) + 12
        if x + width > canvas.width:
            x, top = 0, top + 22
        canvas.text(x + width / 2, top + 10, text, FOREGROUND, SMALL, bold=page_index == page, align="middle")
        canvas.target(x, top, x + width, top + 20, f"Show {noun} {text}", {"page": page_index})
        x += width + 2
    return top + 26, page_slice
