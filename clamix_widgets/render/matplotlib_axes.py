"""Render scenes with matplotlib, for static output without a browser."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ..scene.primitives import Paths, Scene
from ..scene.theme import resolve_color
from .fonts import resolve_fonts

PIXELS_PER_INCH = 96
# Embedded TrueType and SVG text elements keep labels editable, and journals reject Type 3 fonts.
# Hinting would make rasterized text wider than the layout's measurement.
_EDITABLE_TEXT_RC_PARAMS: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "text.hinting": "no_hinting"}
MARGIN = 8

_MAX_BITMAP_SIDE = 30_000
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def use_default_style() -> AbstractContextManager[None]:
    """Return a context in which figures are independent of the user's `rcParams`."""
    return matplotlib.style.context(["default", _EDITABLE_TEXT_RC_PARAMS])


def draw_scene(scene: Scene, ax: Axes, embeds_glyphs: bool = True) -> None:
    """Draw `scene` on `ax`, scaling font sizes and line widths to the size of the axes.

    `embeds_glyphs` is False for SVG, whose text the viewer renders with its own fonts.
    """
    ax.set(xlim=(-MARGIN, scene.width + MARGIN), ylim=(scene.height + MARGIN, -MARGIN), aspect="equal")
    ax.set_anchor("N")
    ax.set_axis_off()
    ax.apply_aspect()
    points_per_pixel = ax.bbox.width / ax.figure.dpi * 72 / (scene.width + 2 * MARGIN)
    for layer in scene.layers:
        ax.add_artist(_create_patch(layer, points_per_pixel))
    for text in scene.static_texts:
        drawable_text, families, font_scale = resolve_fonts(text.text, text.bold, embeds_glyphs)
        # va="center" uses each string's bounding box; aligning baselines keeps adjacent labels level.
        baseline_offset, angle = 0.35 * text.size, np.radians(text.angle)
        ax.text(
            text.x - baseline_offset * np.sin(angle),
            text.y + baseline_offset * np.cos(angle),
            drawable_text,
            color=resolve_color(text.color),
            family=families,
            size=text.size * points_per_pixel * font_scale,
            weight="bold" if text.bold else "normal",
            ha=_ALIGNMENTS[text.align],
            va="baseline",
            rotation=-text.angle,
            rotation_mode="anchor",
            parse_math=False,
            usetex=False,
            in_layout=False,
        )


def _create_patch(layer: Paths, points_per_pixel: float) -> PathPatch:
    codes = np.full(len(layer.points), Path.LINETO)
    codes[np.cumsum(layer.lengths) - layer.lengths] = Path.MOVETO
    color = resolve_color(layer.color)
    return PathPatch(
        Path(layer.points, codes),
        facecolor=color if layer.stroke is None else "none",
        edgecolor="none" if layer.stroke is None else color,
        linewidth=(layer.stroke or 0) * points_per_pixel,
        alpha=layer.opacity,
        joinstyle="round",
        snap=False,
    )


def get_figure_size(scene: Scene) -> tuple[float, float]:
    """Return the figure size in inches at which `scene` has its on-screen size."""
    return (scene.width + 2 * MARGIN) / PIXELS_PER_INCH, (scene.height + 2 * MARGIN) / PIXELS_PER_INCH


def to_bytes(scene: Scene, format: str, dpi: float = 192, width: float | None = None) -> bytes:
    """Render `scene` in `format` ("png", "svg" or "pdf"), scaled to `width` pixels if `width` is given."""
    size = np.array(get_figure_size(scene))
    size *= 1 if width is None else width / PIXELS_PER_INCH / size[0]
    buffer = io.BytesIO()
    with use_default_style(), warnings.catch_warnings():
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=tuple(size))
        draw_scene(scene, figure.add_axes((0, 0, 1, 1)), embeds_glyphs=format != "svg")
        figure.savefig(buffer, format=format, dpi=min(dpi, _MAX_BITMAP_SIDE / size.max()))
    return buffer.getvalue()
