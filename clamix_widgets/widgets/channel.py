"""The base class of widgets that have a script in js/."""

from typing import Any, ClassVar

import anywidget
import ipywidgets

from .assets import read_asset


class _ScriptHost(anywidget.AnyWidget):
    """The DOM widget that runs a channel's script. It receives no messages."""

    channel = anywidget.WidgetTrait().tag(sync=True)


class Channel(ipywidgets.Widget):
    """The state and messages of a script. A subclass sets `_esm` and `_css` as for anywidget; display `widget`.

    If a script takes over 2 s to load, anywidget discards every later message to its model. A plain widget
    model has no such timeout, so the script uses this one, through `connectChannel` in js/channel.js.
    """

    _esm: ClassVar[str]
    _css: ClassVar[str] = ""
    _host_class: ClassVar[type[_ScriptHost]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # anywidget keeps one style sheet per class name.
        assets = {"_esm": read_asset("channel.js") + cls._esm} | ({"_css": cls._css} if cls._css else {})
        cls._host_class = type(f"{cls.__name__}Host", (_ScriptHost,), assets)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.widget = self._host_class(channel=self)
