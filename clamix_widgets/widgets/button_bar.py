"""The kernel side of js/buttons.js: buttons that keep the focus when they are disabled."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import traitlets

from .assets import read_asset
from .channel import Channel


class ButtonSpec(NamedTuple):
    """One button, identified by `name`. Its `shortcut`, "undo" or "redo", applies in the enclosing explorer."""

    name: str
    label: str
    tooltip: str
    action: Callable[[], object]
    is_enabled: bool = True
    shortcut: str = ""


class ButtonBar(Channel):
    """A row of buttons, which `set_buttons` replaces in one message."""

    _esm = read_asset("buttons.js")

    buttons: Any = traitlets.List().tag(sync=True)

    def __init__(self, report_errors: Callable[[], AbstractContextManager]) -> None:
        super().__init__()
        self._report_errors = report_errors
        self._actions: dict[str, Callable[[], object]] = {}
        self.on_msg(lambda _, message, buffers: self.click_button(message["name"]))

    def set_buttons(self, buttons: Sequence[ButtonSpec]) -> None:
        """Display `buttons`."""
        self._actions = {button.name: button.action for button in buttons if button.is_enabled}
        self.buttons = [
            {field: value for field, value in button._asdict().items() if field != "action"}
            for button in buttons
        ]

    def click_button(self, name: str) -> None:
        """Run the action of the button `name`, unless it has been disabled or removed since the click."""
        if name in self._actions:
            with self._report_errors():
                self._actions[name]()
