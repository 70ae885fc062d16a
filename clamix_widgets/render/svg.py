"""Render scenes as inline SVG, for pages with hundreds of charts, where matplotlib would take minutes."""

from collections.abc import Callable, Mapping
from html import escape

from ..scene.primitives import Key, Paths, Scene, Target, Text
from ..scene.theme import FONTS


def to_svg(scene: Scene, attributes: Callable[[Key], Mapping[str, str]] = lambda key: {}) -> str:
    """Render `scene` as an `<svg>` element. Each target becomes a `.target` path with a `<title>` tooltip.

    `attributes` maps a target's key to additional attributes of its element, for use by the page's script.
    """
    size = f'width="{scene.width:.0f}" height="{scene.height:.0f}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {scene.width:.0f} {scene.height:.0f}" '
        f'font-family="{", ".join(FONTS)}, sans-serif" role="img" aria-label="{escape(scene.title)}">',
        *map(_render_layer, scene.layers),
        *map(_render_text, scene.static_texts),
        *(_render_target(target, attributes(target.key) if target.key else {}) for target in scene.targets),
        "</svg>",
    ]
    return "".join(parts)


def _render_layer(layer: Paths) -> str:
    template = "".join("M" + " ".join(["%g %g"] * length) for length in layer.lengths.tolist())
    path_data = template % tuple(layer.points.round(1).ravel().tolist())
    style = f"fill:{layer.color}"
    if layer.stroke is not None:
        style = f"fill:none;stroke:{layer.color};stroke-width:{layer.stroke:g}"
    if layer.opacity < 1:
        style += f";opacity:{layer.opacity:g}"
    return f'<path style="{style}" d="{path_data}"/>'


def _render_text(text: Text) -> str:
    extra_attributes = ' font-weight="bold"' if text.bold else ""
    if text.align != "start":
        extra_attributes += f' text-anchor="{text.align}"'
    if text.angle:
        extra_attributes += f' transform="rotate({text.angle:g} {text.x:.0f} {text.y:.0f})"'
    return (
        f'<text x="{text.x:.0f}" y="{text.y:.0f}" dy=".35em" font-size="{text.size}" '
        f'style="fill:{text.color}"{extra_attributes}>{escape(text.text)}</text>'
    )


def _render_target(target: Target, attributes: Mapping[str, str]) -> str:
    x0, y0, x1, y1 = (round(value) for value in target[:4])
    if target.shape == "line":
        path_data = f'd="M{x0} {y0} {x1} {y1}" stroke="transparent" stroke-width="8"'
    else:
        path_data = f'd="M{x0} {y0}H{x1}V{y1}H{x0}z" fill="transparent"'
    extra_attributes = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items())
    return (
        f'<path class="target" {path_data}{extra_attributes}><title>{escape(target.tooltip)}</title></path>'
    )
