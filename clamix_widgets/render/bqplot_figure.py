"""Render scenes in one bqplot figure that is created once and then updated in place."""

from collections import defaultdict
from collections.abc import Sequence

import bqplot
import numpy as np
import traitlets
from bqplot.traits import array_to_json
from ipywidgets import Layout

from ..scene.primitives import Paths, Scene, Text

# bqplot debounces resizes by 300 ms, so the figure has a fixed size, its scales are the identity on pixels,
# and the marks overflow it. The overlay determines the size of the view.
_FIGURE_SIZE = 128

type _TextStyle = tuple[int, bool, str, float]


def _create_curves_trait() -> traitlets.List:
    return traitlets.List().tag(
        sync=True, scaled=True, rtype="Number", to_json=lambda curves, _: list(map(array_to_json, curves))
    )


class _RaggedLines(bqplot.Lines):
    """A `Lines` mark with ragged curves, which the front end supports but bqplot's array traits cannot compare."""

    x, y = _create_curves_trait(), _create_curves_trait()


class SceneFigure:
    """A bqplot figure with one `Lines` mark for all geometry and one `Label` mark per text style."""

    def __init__(self) -> None:
        self._scales = {
            "x": bqplot.LinearScale(min=0, max=_FIGURE_SIZE, allow_padding=False),
            "y": bqplot.LinearScale(min=0, max=_FIGURE_SIZE, allow_padding=False, reverse=True),
        }
        self._lines = _RaggedLines(
            scales=self._scales, fill="inside", stroke_width=0, apply_clip=False, enable_hover=False
        )
        self._labels: dict[_TextStyle, bqplot.Label] = {}
        self._drawn_layers: Sequence[Paths] = ()
        self._drawn_texts: dict[_TextStyle, list[Text]] = {}
        self.widget = bqplot.Figure(
            marks=[self._lines],
            scale_x=self._scales["x"],
            scale_y=self._scales["y"],
            fig_margin=dict.fromkeys(("top", "right", "bottom", "left"), 0),
            padding_y=0,
            display_toolbar=False,
            background_style={"fill": "none"},
            layout=Layout(width=f"{_FIGURE_SIZE}px", height=f"{_FIGURE_SIZE}px"),
        )

    def show(self, scene: Scene) -> None:
        """Display `scene`, updating only the marks that differ from the previous scene."""
        if not _are_layers_equal(scene.layers, self._drawn_layers):
            self._update_layers(scene.layers)
        texts_by_style: dict[_TextStyle, list[Text]] = defaultdict(
            list, {style: [] for style in self._labels}
        )
        for text in scene.texts:
            texts_by_style[text.size, text.bold, text.align, text.angle].append(text)
        for style, texts in texts_by_style.items():
            if texts != self._drawn_texts.get(style):
                self._update_texts(style, texts)
        self._drawn_layers, self._drawn_texts = scene.layers, texts_by_style
        self.widget.marks = [self._lines, *self._labels.values()]

    def _update_layers(self, layers: Sequence[Paths]) -> None:
        curves = [_convert_to_curve(layer) for layer in layers]
        with self._lines.hold_sync():
            self._lines.x, self._lines.y = [x for x, _ in curves], [y for _, y in curves]
            self._lines.fill_colors = [layer.color for layer in layers]
            self._lines.fill_opacities = [layer.opacity for layer in layers]

    def _update_texts(self, style: _TextStyle, texts: list[Text]) -> None:
        state = {
            "x": np.array([text.x for text in texts]),
            "y": np.array([text.y for text in texts]),
            "text": np.array([text.text for text in texts], str),
            "colors": [text.color for text in texts],
        }
        if style in self._labels:
            with self._labels[style].hold_sync():
                for name, value in state.items():
                    setattr(self._labels[style], name, value)
            return
        size, bold, align, angle = style
        self._labels[style] = bqplot.Label(
            scales=self._scales,
            default_size=size,
            font_weight="bold" if bold else "normal",
            align=align,
            rotate_angle=angle,
            apply_clip=False,
            enable_hover=False,
            **state,
        )


def _are_layers_equal(new: Sequence[Paths], old: Sequence[Paths]) -> bool:
    return len(new) == len(old) and all(
        (a.color, a.opacity, a.stroke) == (b.color, b.opacity, b.stroke)
        and np.array_equal(a.points, b.points)
        for a, b in zip(new, old, strict=True)
    )


def _convert_to_curve(layer: Paths) -> tuple[np.ndarray, np.ndarray]:
    """Convert `layer` to one curve, with paths separated by NaN in y (NaN in x would terminate the curve)."""
    points, lengths = (
        (layer.points, layer.lengths) if layer.stroke is None else _convert_to_quads(layer, layer.stroke)
    )
    # Multiples of 1/16 are exact in binary, which keeps the SVG path short.
    x, y = (np.round(points * 16) / 16).astype(np.float32).T
    breaks = np.cumsum(lengths)[:-1]
    return np.insert(x, breaks, 0), np.insert(y, breaks, np.nan)


def _convert_to_quads(layer: Paths, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Convert each line segment to a quadrilateral, since a `Lines` mark has a single stroke width."""
    ends = np.cumsum(layer.lengths)
    is_first, is_last = np.zeros((2, len(layer.points)), bool)
    is_first[ends - layer.lengths], is_last[ends - 1] = True, True
    start, end = layer.points[~is_last], layer.points[~is_first]
    tangent = end - start
    tangent = tangent * (width / 2) / np.maximum(np.hypot(*tangent.T), 1e-9)[:, None]
    normal = tangent[:, ::-1] * [-1, 1]
    # Extend the segments at the joints, so that corners have no notch.
    start, end = start - tangent * ~is_first[~is_last, None], end + tangent * ~is_last[~is_first, None]
    quads = np.stack([start + normal, end + normal, end - normal, start - normal], axis=1)
    return quads.reshape(-1, 2), np.full(len(quads), 4)
