"""Collect primitives into a scene."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .primitives import Align, Key, Mode, Paths, Scene, Target, Text
from .text import normalize_whitespace, truncate_text
from .theme import BODY, FOREGROUND

type Colors = str | Sequence[str] | np.ndarray


def _broadcast_flat(*values: ArrayLike) -> tuple[np.ndarray, ...]:
    """Broadcast `values` against each other and flatten each to a float array."""
    return tuple(np.ravel(column) for column in np.broadcast_arrays(*(np.asarray(v, float) for v in values)))


class Canvas:
    """Mutable builder of a `Scene`, in pixels from the top left corner.

    `rects`, `dots` and `segments` broadcast their arguments, including `color` and `opacity`. Batch elements
    into one call: each call adds one layer per colour, and rendering time grows with the layer count.
    """

    def __init__(self, width: float, title: str = "") -> None:
        self.width = width
        self.title = title
        self._layers: list[Paths] = []
        self._texts: list[Text] = []
        self._targets: list[Target] = []

    def rects(
        self,
        x0: ArrayLike,
        y0: ArrayLike,
        x1: ArrayLike,
        y1: ArrayLike,
        color: Colors,
        opacity: ArrayLike = 1.0,
    ) -> None:
        """Add filled rectangles with the opposite corners (`x0`, `y0`) and (`x1`, `y1`)."""
        x0, y0, x1, y1 = _broadcast_flat(x0, y0, x1, y1)
        self._add_paths(np.stack([x0, y0, x1, y0, x1, y1, x0, y1], axis=1).reshape(-1, 4, 2), color, opacity)

    def dots(
        self, x: ArrayLike, y: ArrayLike, radius: ArrayLike, color: Colors, opacity: ArrayLike = 1.0
    ) -> None:
        """Add filled circles, approximated by regular polygons."""
        x, y, radius = _broadcast_flat(x, y, radius)
        # The smallest vertex count that keeps the polygon within 0.2 pixels of the circle.
        n_vertices = max(6, int(5.5 * np.sqrt(radius.max(initial=0))) + 1)
        angles = np.linspace(0, 2 * np.pi, n_vertices, endpoint=False)
        unit_circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        self._add_paths(
            np.stack([x, y], axis=1)[:, None] + radius[:, None, None] * unit_circle, color, opacity
        )

    def segments(
        self,
        x0: ArrayLike,
        y0: ArrayLike,
        x1: ArrayLike,
        y1: ArrayLike,
        color: Colors,
        width: float = 1.0,
        opacity: ArrayLike = 1.0,
        dash: float | None = None,
    ) -> None:
        """Add line segments, dashed if `dash` gives a dash length in pixels."""
        endpoints = np.stack(_broadcast_flat(x0, y0, x1, y1), axis=1).reshape(-1, 2, 2)
        if dash is not None and len(endpoints):
            endpoints = np.concatenate([_split_into_dashes(start, end, dash) for start, end in endpoints])
        self._add_paths(endpoints, color, opacity, width)

    def polygon(self, x: ArrayLike, y: ArrayLike, color: str, opacity: float = 1.0) -> None:
        """Add one filled polygon with the vertices (`x`, `y`)."""
        self._add_paths(np.stack(_broadcast_flat(x, y), axis=1)[None], color, opacity)

    def polygons(self, points: np.ndarray, color: Colors, opacity: ArrayLike = 1.0) -> None:
        """Add filled polygons from `points` of shape (n_polygons, n_vertices, 2)."""
        self._add_paths(points, color, opacity)

    def line(self, x: ArrayLike, y: ArrayLike, color: str, width: float = 1.5, opacity: float = 1.0) -> None:
        """Add one polyline through the points (`x`, `y`)."""
        self._add_paths(np.stack(_broadcast_flat(x, y), axis=1)[None], color, opacity, width)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        color: str = FOREGROUND,
        size: int = BODY,
        *,
        bold: bool = False,
        align: Align = "start",
        angle: float = 0.0,
        fit: float | None = None,
        is_hint: bool = False,
    ) -> None:
        """Add one line of text, vertically centred on `y` and truncated to `fit` pixels if `fit` is given."""
        _require_finite(x + y)
        line = normalize_whitespace(text) if fit is None else truncate_text(text, fit, size, bold)
        if line:
            self._texts.append(Text(float(x), float(y), line, str(color), size, bold, align, angle, is_hint))

    def text_lines(
        self,
        x: float,
        y: float,
        lines: Iterable[str],
        line_height: float,
        color: str = FOREGROUND,
        size: int = BODY,
        *,
        bold: bool = False,
        align: Align = "start",
    ) -> float:
        """Add `lines` from `y`, upwards if `line_height` is negative. Return the y of the next line."""
        for line in lines:
            self.text(x, y, line, color, size, bold=bold, align=align)
            y += line_height
        return y

    def target(
        self,
        x0: float,
        y0: float,
        x1: float,
        y1: float,
        tooltip: str = "",
        key: Key | None = None,
        *,
        shape: Literal["box", "circle", "line"] = "box",
        mode: Mode = "click",
    ) -> None:
        """Add a hit region, clickable if `key` is given. `tooltip` is plain text; its first line is the heading."""
        _require_finite(x0 + y0 + x1 + y1)
        self._targets.append(Target(float(x0), float(y0), float(x1), float(y1), tooltip, key, shape, mode))

    def polygon_target(self, corners: np.ndarray, tooltip: str, key: Key) -> None:
        """Add a convex hit region in "shortcut" mode, from `corners` of shape (n_vertices, 2)."""
        (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        offsets = tuple((x, y) for x, y in (corners - [x0, y0]).round(1).tolist())
        self._targets.append(Target(x0, y0, x1, y1, tooltip, key, "box", "shortcut", offsets))

    def add_scene(self, scene: Scene, x: float, y: float) -> None:
        """Add the elements of `scene`, translated by (`x`, `y`)."""
        self._layers += [replace(layer, points=layer.points + np.array([x, y])) for layer in scene.layers]
        self._texts += [text._replace(x=text.x + x, y=text.y + y) for text in scene.texts]
        self._targets += [
            target._replace(x0=target.x0 + x, y0=target.y0 + y, x1=target.x1 + x, y1=target.y1 + y)
            for target in scene.targets
        ]

    def scene(self, height: float) -> Scene:
        """Return the elements added so far as an immutable scene of the given `height`."""
        layers, texts, targets = tuple(self._layers), tuple(self._texts), tuple(self._targets)
        return Scene(float(self.width), float(height), self.title, layers, texts, targets)

    def _add_paths(
        self, paths: np.ndarray, color: Colors, opacity: ArrayLike, stroke: float | None = None
    ) -> None:
        """Add `paths` of shape (n_paths, n_points, 2), as one layer per distinct colour and opacity."""
        if not paths.size:
            return
        _require_finite(paths.sum())
        colors = np.broadcast_to(np.ravel(color), len(paths))
        opacities = np.broadcast_to(np.round(np.ravel(opacity), 2), len(paths))
        for layer_color in dict.fromkeys(colors.tolist()):
            has_color = colors == layer_color
            for alpha in np.unique(opacities[has_color]).tolist():
                layer_paths = paths[has_color & (opacities == alpha)]
                lengths = np.full(len(layer_paths), paths.shape[1])
                self._layers.append(Paths(layer_paths.reshape(-1, 2), lengths, layer_color, alpha, stroke))


def _require_finite(total: float) -> None:
    # A single non-finite coordinate blanks the whole bqplot figure, with no error.
    if not -np.inf < total < np.inf:
        raise ValueError("Scene coordinates must be finite; got NaN or infinity.")


def _split_into_dashes(start: np.ndarray, end: np.ndarray, dash: float) -> np.ndarray:
    n_dashes = max(1, round(float(np.hypot(*(end - start))) / (2 * dash)))
    return np.linspace(start, end, 2 * n_dashes).reshape(-1, 2, 2)
