"""The linear axes of the map: scales, grid lines and tick labels."""

from dataclasses import dataclass

import numpy as np

from ..scene.canvas import Canvas
from ..scene.text import measure_text
from ..scene.theme import BODY, FOREGROUND, GRID, MUTED, SECONDARY, SMALL
from .frame import compute_ticks
from .placement import Box


@dataclass(frozen=True)
class Scales:
    """The linear transform from the data limits `low` and `high` to the pixels of `frame`."""

    frame: Box
    low: np.ndarray
    high: np.ndarray

    @property
    def factors(self) -> np.ndarray:
        return np.array([self.frame.x1 - self.frame.x0, self.frame.y0 - self.frame.y1]) / (
            self.high - self.low
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (points - self.low) * self.factors + [self.frame.x0, self.frame.y1]


def _format_ticks(ticks: np.ndarray) -> list[str]:
    step = ticks[1] - ticks[0] if len(ticks) > 1 else abs(ticks[0]) or 1
    style = f",.{max(0, -int(np.floor(np.log10(step) + 1e-9)))}f" if 1e-5 < step < 1e8 else ".3g"
    return [format(tick, style).replace("-", "−") for tick in ticks]


def draw_axes(
    canvas: Canvas, titles: tuple[str, str], bounds: Box, low: np.ndarray, high: np.ndarray
) -> Scales:
    """Draw axes from `low` to `high` within `bounds`, and return their scales."""
    x_ticks = compute_ticks(low[0], high[0], int(bounds.x1 // 100) + 2)
    y_ticks = compute_ticks(low[1], high[1], 7)
    y_texts = _format_ticks(y_ticks)
    frame = bounds._replace(x0=26 + max(measure_text(text, SMALL) for text in y_texts))
    scales = Scales(frame, low, high)
    xs, ys = scales(x_ticks[:, None] * [1, 0])[:, 0], scales(y_ticks[:, None] * [0, 1])[:, 1]
    canvas.segments(xs, frame.y0, xs, frame.y1, GRID, opacity=np.where(x_ticks == 0, 1, 0.45))
    canvas.segments(frame.x0, ys, frame.x1, ys, GRID, opacity=np.where(y_ticks == 0, 1, 0.45))
    x0, y0, x1, y1 = frame
    canvas.segments([x0, x1, x1, x0], [y0, y0, y1, y1], [x1, x1, x0, x0], [y0, y1, y1, y0], MUTED)
    for x, text in zip(xs, _format_ticks(x_ticks), strict=True):
        if x + measure_text(text, SMALL) / 2 < canvas.width:
            canvas.text(x, y1 + 11, text, SECONDARY, SMALL, align="middle")
    for y, text in zip(ys, y_texts, strict=True):
        canvas.text(x0 - 5, y, text, SECONDARY, SMALL, align="end")
    canvas.text((x0 + x1) / 2, y1 + 28, titles[0], FOREGROUND, BODY, align="middle", fit=x1 - x0)
    canvas.text(8, (y0 + y1) / 2, titles[1], FOREGROUND, BODY, align="middle", angle=-90, fit=y1 - y0)
    return scales
