"""Immutable scene primitives. Coordinates are finite, in pixels from the top left corner."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

type Align = Literal["start", "middle", "end"]
type Mode = Literal["click", "drag", "edit", "toggle", "shortcut"]
type Key = Mapping[str, Hashable]
"""The selection or view traits that activating an element sets, such as `{"cluster": 3}`."""


@dataclass(frozen=True)
class Paths:
    """One layer of a scene: filled polygons or polylines that share a style.

    Attributes
    ----------
    points : ndarray of shape (n_points, 2)
        The vertices of all paths, concatenated.
    lengths : ndarray of shape (n_paths,)
        The number of vertices in each path.
    color : str
        A hex colour, or a CSS variable with a hex fallback.
    opacity : float
        From 0 to 1.
    stroke : float or None
        The line width in pixels, or None for filled polygons.
    """

    points: np.ndarray
    lengths: np.ndarray
    color: str
    opacity: float = 1.0
    stroke: float | None = None

    def split(self) -> list[np.ndarray]:
        """Split `points` into one array per path.

        Returns
        -------
        list of ndarray of shape (n_vertices, 2)
        """
        return np.split(self.points, np.cumsum(self.lengths)[:-1])


class Text(NamedTuple):
    """One line of plain text.

    Attributes
    ----------
    x, y : float
        The anchor point. The text is vertically centred on `y`.
    text : str
        The content. It is never parsed as markup.
    color : str
        A hex colour, or a CSS variable with a hex fallback.
    size : int
        The font size in pixels.
    bold : bool
        Whether the font weight is bold.
    align : {"start", "middle", "end"}
        The horizontal alignment relative to `x`.
    angle : float
        The clockwise rotation about the anchor point, in degrees.
    is_hint : bool
        Whether the text describes an interaction. Files and reports omit hints.
    """

    x: float
    y: float
    text: str
    color: str
    size: int
    bold: bool
    align: Align
    angle: float
    is_hint: bool = False


class Target(NamedTuple):
    """A hit region for the pointer and the keyboard. Where targets overlap, the last one has priority.

    Attributes
    ----------
    x0, y0, x1, y1 : float
        The bounding box, or the endpoints if `shape` is "line".
    tooltip : str
        Plain text. Its first line is the heading.
    key : mapping or None
        The traits that activating the target sets, such as ``{"cluster": 3}``. None for a tooltip only.
    shape : {"box", "circle", "line"}
        The shape of the region.
    mode : {"click", "drag", "edit", "toggle", "shortcut"}
        "drag" also activates the target when a pressed pointer enters it. "edit" opens a text field on a
        double click. "toggle" delivers every click, whereas other modes coalesce rapid clicks. "shortcut"
        duplicates another target's key for the pointer: it has no keyboard focus and no selection outline.
    corners : tuple of (float, float)
        If not empty, the vertices of a convex polygon, relative to (`x0`, `y0`), that restricts the region.
    """

    x0: float
    y0: float
    x1: float
    y1: float
    tooltip: str
    key: Key | None
    shape: Literal["box", "circle", "line"]
    mode: Mode
    corners: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Scene:
    """The resolved geometry of a chart, independent of any renderer.

    Attributes
    ----------
    width, height : float
        The size in pixels.
    title : str
        The chart's title, also used as its alternative text.
    layers : tuple of Paths
        The polygons and lines, in painting order.
    texts : tuple of Text
        The text elements, painted above all layers.
    targets : tuple of Target
        The hit regions, with their tooltips and keys.
    """

    width: float
    height: float
    title: str
    layers: tuple[Paths, ...]
    texts: tuple[Text, ...]
    targets: tuple[Target, ...]

    @property
    def static_texts(self) -> list[Text]:
        """The text elements that static output draws: `texts` without the hints."""
        return [text for text in self.texts if not text.is_hint]
