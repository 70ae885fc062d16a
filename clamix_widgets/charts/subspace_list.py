"""The ranked list of a search's subspaces."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, truncate_text
from ..scene.theme import ACCENT, BODY, FOREGROUND, GRID, SECONDARY, SMALL
from .frame import LegendEntry, draw_note, paginate, start_chart

_PER_PAGE, _PITCH, _SCORES_WIDTH = 8, 36, 118


def build_subspace_list_chart(
    scores: pd.DataFrame, width: float, page: int = 0, active_subspace: tuple | None = None
) -> Scene:
    """Build one page of a search's `scores_`, after a row for all subspaces. An arrow marks `active_subspace`."""
    by_entropy = "interest" in scores
    caption = (
        "interest: how far columns are from independent"
        if by_entropy
        else "lift: times the rows expected by chance"
    )
    canvas, top = start_chart(width, "Subspaces, strongest first", [LegendEntry(caption, mark="none")])
    if scores.empty:
        return canvas.scene(draw_note(canvas, top, "The search found no subspace of note."))
    bar_start, bar_width = width - _SCORES_WIDTH, _SCORES_WIDTH - 52
    canvas.text(24, top + 12, "All subspaces together", fit=bar_start - 28)
    canvas.target(
        0, top, width, top + 24, "All subspaces together\nThe search's own clusters", {"subspace": None}
    )
    for x, heading in zip(
        (bar_start, width - 5), ("interest", "entropy") if by_entropy else ("rows", "lift"), strict=True
    ):
        canvas.text(x, top + 34, heading, SECONDARY, SMALL, align="start" if x == bar_start else "end")
    top += 42
    canvas.segments(0, top, width, top, GRID)
    max_score = scores["interest" if by_entropy else "share"].max() or 1
    page_slice, page, n_pages = paginate(len(scores), _PER_PAGE, page)
    for rank, row in enumerate(scores[page_slice].itertuples(), page_slice.start + 1):
        if by_entropy:
            length = row.interest
            primary_text = f"{row.interest:.2f} bits"
            secondary_text = f"{row.entropy:.2f}"
            details = f"Interest: {row.interest:.3f} bits\nEntropy: {row.entropy:.3f} bits"
            details += f"\nRows with no gap here: {format_percent(row.complete)}"
        else:
            length, primary_text, secondary_text = row.share, format_percent(row.share), format_lift(row.lift)
            details = f"{format_count(row.clusters, 'clusters')}, with {primary_text} of rows\nLift: {secondary_text}"
        row_center, indent = top + _PITCH / 2, max(24, measure_text(str(page_slice.stop), SMALL) + 11)
        canvas.text(indent - 7, row_center, str(rank), SECONDARY, SMALL, align="end")
        if row.subspace == active_subspace:
            canvas.polygon(width - np.array([11, 5, 11]), row_center + np.array([3, 7, 11]), FOREGROUND)
        lines = _wrap_names(row.subspace, bar_start - indent - 8)
        canvas.text_lines(indent, row_center - 7 * (len(lines) - 1), lines, 14)
        canvas.text(bar_start, row_center - 5, primary_text, FOREGROUND, SMALL)
        canvas.rects(
            bar_start,
            row_center + 4,
            bar_start + max(length / max_score * bar_width, 1),
            row_center + 9,
            ACCENT,
        )
        canvas.text(width - 5, row_center - 5, secondary_text, SECONDARY, SMALL, align="end")
        tooltip = f"{', '.join(map(str, row.subspace))}\n{format_count(row.dimensions, 'columns')}\n{details}"
        canvas.target(0, top + 1, width, top + _PITCH, tooltip, {"subspace": row.subspace})
        top += _PITCH
    if n_pages == 1:
        return canvas.scene(top + 1)
    top += (_PER_PAGE - (page_slice.stop - page_slice.start)) * _PITCH + 2
    _draw_page_links(
        canvas, top, f"{page_slice.start + 1:,}–{page_slice.stop:,} of {len(scores):,}", page, n_pages
    )
    return canvas.scene(top + 22)


def format_lift(lift: float) -> str:
    return ">999×" if lift > 999 else f"{lift:.{int(lift < 10)}f}×"


def _wrap_names(names: Sequence[Hashable], width: float) -> list[str]:
    """Wrap `names` into at most two lines, followed by the count of the names that do not fit."""
    lines: list[list[str]] = [[]]
    for index, name in enumerate(map(str, names)):
        n_remaining = len(names) - index - 1
        suffix = f" +{n_remaining}" if n_remaining and len(lines) == 2 else ","
        if lines[-1] and measure_text(", ".join([*lines[-1], name]) + suffix, BODY) > width:
            if len(lines) == 2:
                lines[-1][-1] += f" +{n_remaining + 1}"
                break
            lines.append([])
        lines[-1].append(truncate_text(name, width - (28 if len(lines) == 2 and n_remaining else 4)))
    return [", ".join(line) + "," * (line is not lines[-1]) for line in lines]


def _draw_page_links(canvas: Canvas, top: float, text: str, page: int, n_pages: int) -> None:
    """Draw links to the previous and next page only, since a search may return thousands of subspaces."""
    canvas.text(canvas.width / 2, top + 10, text, SECONDARY, SMALL, align="middle")
    for x, label, target_page in ((0, "previous", page - 1), (canvas.width - 64, "next", page + 1)):
        if 0 <= target_page < n_pages:
            canvas.text(x + 32, top + 10, label, FOREGROUND, SMALL, bold=True, align="middle")
            canvas.target(x, top, x + 64, top + 20, f"Show the {label} subspaces", {"page": target_page})
