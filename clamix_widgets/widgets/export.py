"""The kernel side of js/export.js: each file is generated on request and sent to the requesting browser tab."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import traitlets

from .assets import read_asset
from .channel import Channel


class DownloadFile(NamedTuple):
    """A file for the browser to save, and a `note` to display."""

    name: str
    content: bytes
    note: str = ""


class ClipboardText(NamedTuple):
    """Text for the browser to copy and display."""

    text: str


class FileOpener(NamedTuple):
    """A menu item that asks for a file with `suffix`, and calls `open_file` with its content."""

    suffix: str
    open_file: Callable[[bytes], None]


type MenuAction = Callable[[], DownloadFile | ClipboardText] | FileOpener


class ExportMenu(Channel):
    """A menu with one item for each action in `sections`, which is ``{heading: {label: action}}``."""

    _esm = read_asset("export.js")

    items: Any = traitlets.List().tag(sync=True)

    def __init__(
        self,
        sections: Mapping[str, Mapping[str, MenuAction]],
        report_errors: Callable[[], AbstractContextManager],
    ) -> None:
        items = [
            {"heading": heading, "label": label, "suffix": getattr(action, "suffix", "")}
            for heading, actions in sections.items()
            for label, action in actions.items()
        ]
        super().__init__(items=items)
        self._sections, self._report_errors = sections, report_errors
        self.on_msg(self._receive_message)

    def _receive_message(self, _: object, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """Run an action. A response is sent even if it fails, because the menu waits for one."""
        response: dict[str, Any] = {}
        with self._report_errors():
            action = self._sections[message["heading"]][message["label"]]
            if isinstance(action, FileOpener):
                action.open_file(bytes(buffers[0]))
            else:
                response = action()._asdict()
        content = response.pop("content", b"")
        self.send(response | {"request_id": message["request_id"]}, [content])
