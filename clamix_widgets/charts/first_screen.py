"""The explorer's first screen as one figure: three charts side by side, above the description."""

from collections.abc import Callable, Sequence

from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import wrap_text
from ..scene.theme import FOREGROUND, SECONDARY

_WIDTH_FRACTIONS = (0.27, 0.35, 0.38)
_GAP = 22


def build_first_screen(
    charts: Sequence[Callable[[float], Scene]], lines: Sequence[str], width: float
) -> Scene:
    """Combine three `charts`, each a function of width, with `lines`: the heading, sentences and rule."""
    canvas = Canvas(width, lines[0])
    x = y = 0.0
    for chart, fraction in zip(charts, _WIDTH_FRACTIONS, strict=True):
        scene = chart(fraction * (width - 2 * _GAP))
        canvas.add_scene(scene, x, 0)
        x, y = x + scene.width + _GAP, max(y, scene.height + 18)
    for text, color, bold in zip(
        lines, (FOREGROUND, FOREGROUND, SECONDARY), (True, False, False), strict=True
    ):
        y = canvas.text_lines(0, y, wrap_text(text, width, bold=bold, max_lines=12), 17, color, bold=bold)
    return canvas.scene(y - 6)


def stack_scenes(upper: Scene, lower: Scene) -> Scene:
    """Combine two scenes vertically, keeping the title of `upper`."""
    canvas, top = Canvas(max(upper.width, lower.width), upper.title), upper.height + _GAP
    canvas.add_scene(upper, 0, 0)
    canvas.add_scene(lower, 0, top)
    return canvas.scene(top + lower.height)
