"""Error and stability for each cluster count, compared with reference data that has no clusters."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..explain.stability.verdicts import STABLE_JACCARD, STABLE_RAND, StabilityResult
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, wrap_text
from ..scene.theme import BODY, FOREGROUND, GRID, NEGATIVE, POSITIVE, SECONDARY, SMALL, TITLE, UNASSIGNED
from .frame import LegendEntry, compute_ticks, draw_hint, draw_note, start_chart

HEADING = "How many clusters, and are they real?"

_LEFT, _PANEL_HEIGHT, _MAX_COLUMN_WIDTH = 40, 84, 170
_VERDICT_COLORS = {"real": POSITIVE, "overlapping": "#6b4c9a", "unstable": NEGATIVE, "like noise": UNASSIGNED}
_VERDICT_DESCRIPTIONS = {
    "real": "separate and stable",
    "overlapping": "stable, not all separate",
    "unstable": "changes with the sample",
    "like noise": "one cloud, no tighter than noise",
}
# Label variants for wide, narrow and very narrow columns.
_VERDICT_LABELS = {
    "real": ("real", "real", "+"),
    "overlapping": ("overlapping", "overlap", "±"),
    "unstable": ("unstable", "unstable", "~"),
    "like noise": ("like noise", "noise", "−"),
}

type Scale = Callable[[object], np.ndarray]


def build_stability_chart(
    counts: Sequence[int],
    results: Mapping[int, StabilityResult],
    width: float,
    *,
    conclusion: str,
    note: str,
    selected: int | None = None,
) -> Scene:
    """Build one column per entry of `counts`, empty if it has no result yet. Clicking it sets `n_clusters`."""
    legend = [
        LegendEntry(f"{name}: {description}", _VERDICT_COLORS[name], "dot")
        for name, description in _VERDICT_DESCRIPTIONS.items()
    ]
    canvas, top = start_chart(width, HEADING, [*legend, LegendEntry("noise itself", SECONDARY, "line")])
    draw_hint(canvas, "Click a number to load its clusters.")
    top = canvas.text_lines(0, top + 6, wrap_text(conclusion, width, BODY, bold=True), 16, bold=True)
    pitch = min((width - _LEFT - 1) / len(counts), _MAX_COLUMN_WIDTH)
    right = _LEFT + pitch * len(counts)
    column_centers = _LEFT + pitch * (np.arange(len(counts)) + 0.5)
    completed = [results[n_clusters] for n_clusters in counts if n_clusters in results]
    xs = column_centers[[n_clusters in results for n_clusters in counts]]
    colors = [_VERDICT_COLORS[result.verdict] for result in completed]
    _draw_headings(canvas, top, counts, results, selected, column_centers, pitch)

    errors = np.array([[result.error, result.noise_error] for result in completed]).reshape(-1, 2)
    low, high = (errors.min(), errors.max()) if completed else (0.0, 1.0)
    low, high = np.floor(low * 20 - 0.5) / 20, np.ceil(high * 20 + 0.5) / 20
    title = "Error left, as a share of one cluster's"
    scale_y, bottom = _draw_panel(canvas, top + 53, right, title, max(low, 0), high, format_percent)
    if len(completed) > 1:
        canvas.line(xs, scale_y(errors[:, 1]), SECONDARY, 1, 0.6)
        canvas.line(xs, scale_y(errors[:, 0]), FOREGROUND, 1.5, 0.6)
    canvas.segments(xs, scale_y(errors[:, 0]), xs, scale_y(errors[:, 1]), colors, 2)
    _draw_noise_marks(canvas, xs, scale_y(errors[:, 1]), pitch)
    canvas.dots(xs, scale_y(errors[:, 0]), 4, colors)

    title = "Agreement with resamples (adjusted Rand: mean and range)"
    scale_y, bottom = _draw_panel(canvas, bottom, right, title, 0, 1, "{:g}".format, STABLE_RAND)
    lowest, highest = (
        scale_y([extreme(result.rand_indices) for result in completed]) for extreme in (np.min, np.max)
    )
    canvas.segments(xs, lowest, xs, highest, colors, 4, 0.3)
    _draw_noise_marks(canvas, xs, scale_y([result.noise_rand for result in completed]), pitch)
    canvas.dots(xs, scale_y([result.rand for result in completed]), 4, colors)

    title = "Each cluster found again (Jaccard; larger dots are larger clusters)"
    scale_y, bottom = _draw_panel(canvas, bottom, right, title, 0, 1, "{:g}".format, STABLE_JACCARD)
    if completed:
        sizes = [len(result.jaccard) for result in completed]
        dot_counts: np.ndarray = np.repeat(sizes, sizes)
        offsets = np.concatenate([(np.arange(n) - (n - 1) / 2) / n for n in sizes])
        jaccard = np.concatenate([np.sort(result.jaccard)[::-1] for result in completed])
        shares: np.ndarray = np.concatenate(
            [each.shares.take(np.argsort(-each.jaccard)) for each in completed]
        )
        radii = np.maximum(np.sqrt(shares) * min(9, pitch / 5), 1.5)
        spreads = np.minimum(pitch * 0.72, 18 * dot_counts)
        canvas.dots(
            np.repeat(xs, sizes) + offsets * spreads,
            scale_y(jaccard),
            radii,
            np.repeat(colors, sizes),
            0.8,
        )

    for n_clusters, x in zip(counts, column_centers, strict=True):
        tooltip = (
            _format_tooltip(results[n_clusters])
            if n_clusters in results
            else f"{n_clusters} clusters\nNot tested yet"
        )
        canvas.target(x - pitch / 2, top, x + pitch / 2, bottom - 4, tooltip, {"n_clusters": n_clusters})
    return canvas.scene(draw_note(canvas, bottom, note))


def _draw_headings(
    canvas: Canvas,
    top: float,
    counts: Sequence[int],
    results: Mapping[int, StabilityResult],
    selected: int | None,
    xs: np.ndarray,
    pitch: float,
) -> None:
    variant_index = sum(pitch < measure_text(longest, SMALL) + 4 for longest in ("overlapping", "unstable"))
    # If columns are narrower than their labels, label only every label_stride-th column.
    label_stride = int((measure_text(str(counts[-1]), TITLE, bold=True) + 4) // pitch) + 1
    for column_index, (n_clusters, x) in enumerate(zip(counts, xs, strict=True)):
        is_best = n_clusters == selected
        if column_index % label_stride == 0:
            canvas.text(x, top + 23, str(n_clusters), FOREGROUND, TITLE, bold=True, align="middle")
        if is_best:
            canvas.text(x, top + 8, "★", FOREGROUND, SMALL, align="middle")
        if n_clusters in results:
            verdict = results[n_clusters].verdict
            verdict_label = _VERDICT_LABELS[verdict][variant_index]
            color = SECONDARY if verdict == "like noise" else _VERDICT_COLORS[verdict]
            canvas.text(x, top + 40, verdict_label, color, SMALL, bold=is_best, align="middle")


def _draw_panel(
    canvas: Canvas,
    top: float,
    right: float,
    title: str,
    low: float,
    high: float,
    format_tick: Callable[[float], str],
    threshold: float | None = None,
) -> tuple[Scale, float]:
    """Draw a panel's title and grid. Return the scale from values to pixels, and the y below the panel."""
    canvas.text(_LEFT + 4, top + 8, title, FOREGROUND, SMALL, fit=canvas.width - _LEFT - 4)

    def scale_y(values: object) -> np.ndarray:
        return (
            top + 26 + _PANEL_HEIGHT * (high - np.clip(np.asarray(values, float), low, high)) / (high - low)
        )

    ticks = compute_ticks(low, high, 4 if threshold is None else 1)
    canvas.segments(_LEFT, scale_y(ticks), right, scale_y(ticks), GRID)
    for tick in ticks if threshold is None else [*ticks, threshold]:
        canvas.text(_LEFT - 6, float(scale_y(tick)), format_tick(tick), SECONDARY, SMALL, align="end")
    if threshold is not None:
        canvas.segments(_LEFT, scale_y(threshold), right, scale_y(threshold), SECONDARY, 1, 0.5, dash=3)
    return scale_y, top + _PANEL_HEIGHT + 38


def _draw_noise_marks(canvas: Canvas, xs: np.ndarray, ys: np.ndarray, pitch: float) -> None:
    half_width = min(9, pitch * 0.4)
    canvas.segments(xs - half_width, ys, xs + half_width, ys, SECONDARY, 2)


def _format_tooltip(result: StabilityResult) -> str:
    gap = f"{abs(result.gap):.1%} {'below' if result.gap > 0 else 'above'}"
    return (
        f"{result.n_clusters} clusters: {result.verdict}\n"
        f"Density: {result.separation.text}\n"
        f"Error: {result.error:.1%}, which is {gap} that of noise ({result.noise_error:.1%})\n"
        f"Chance alone can put it {min(result.gap_threshold, 1):.1%} below\n"
        f"Adjusted Rand: {result.rand:.2f} (noise: {result.noise_rand:.2f})\n"
        f"Jaccard: {result.weakest:.2f} to {result.jaccard.max():.2f}\n"
        f"Smallest cluster: {format_count(result.min_cluster_rows, 'rows')}"
    )
