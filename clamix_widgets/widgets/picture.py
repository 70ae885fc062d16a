"""A picture of a widget's latest state, in an output of its own, for a notebook that is opened without a kernel.

JupyterLab never falls back from a widget to another MIME type of the same output. While the widget has a
kernel, js/picture.js hides the picture.
"""

import logging
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from html import escape
from typing import Any
from uuid import uuid4

import traitlets
from IPython.display import display

from ..render.svg import to_svg
from ..scene.primitives import Scene
from .assets import read_asset
from .channel import Channel
from .idle import IdleTask
lazy from ..render import matplotlib_axes

logger = logging.getLogger("clamix_widgets")

# An SVG takes milliseconds. The PNG, for converters that ignore HTML, blocks the kernel for much longer.
_SVG_DELAY_SECONDS, _PNG_DELAY_SECONDS = 0.7, 20.0
_STYLE = f"<style>{read_asset('picture.css')}</style>"


class SavedPicture(Channel):
    """The picture output of one widget. `widget` must be a descendant of it, and `build_scene` lays it out."""

    _esm = read_asset("picture.js")

    display_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, build_scene: Callable[[], Scene]) -> None:
        super().__init__(display_id=uuid4().hex)
        self.widget.layout.display = "none"
        self._build_scene, self._is_publishing, self._png = build_scene, False, b""
        self._updates = [
            IdleTask(delay_seconds, partial(self._publish, is_update=True, render_png=render_png))
            for delay_seconds, render_png in ((_SVG_DELAY_SECONDS, False), (_PNG_DELAY_SECONDS, True))
        ]

    def display(self) -> None:
        """Add the picture to the output of the running cell."""
        self._publish(is_update=False, render_png=True)

    def schedule_update(self) -> None:
        """Replace the picture once the widget has stopped changing."""
        if not self._is_publishing:
            for update in self._updates:
                update.schedule()

    def _publish(self, *, is_update: bool, render_png: bool) -> None:
        if self.comm is None:
            return
        self._is_publishing = True
        try:
            bundle = self._render_bundle(self._build_scene(), render_png)
        except Exception:
            # The widget displays the same error.
            logger.debug("The picture could not be drawn", exc_info=True)
        else:
            display(bundle, raw=True, display_id=self.display_id, update=is_update)
        finally:
            self._is_publishing = False

    def _render_bundle(self, scene: Scene, render_png: bool) -> dict[str, Any]:
        # The sanitizer of untrusted notebooks removes an inline SVG, but keeps an image with a data URL.
        source = b64encode(to_svg(replace(scene, targets=())).encode()).decode()
        image = (
            f'<img class="cw-picture cw-picture-{self.display_id}" alt="{escape(scene.title)}" '
            f'src="data:image/svg+xml;base64,{source}">'
        )
        if render_png:
            self._png = matplotlib_axes.to_bytes(scene, "png", matplotlib_axes.PIXELS_PER_INCH)
        return {"text/html": _STYLE + image, "image/png": self._png, "text/plain": scene.title}
