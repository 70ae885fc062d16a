"""The kernel side of js/overlay.js: it sends a scene's targets, and receives the user's picks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import traitlets

from ..scene.primitives import Key, Scene, Target
from .assets import read_asset
from .channel import Channel

# A pick refers to the scene that was on screen, which the kernel may have replaced since.
_MAX_RETAINED_SCENES = 16


@dataclass(frozen=True)
class PickEvent:
    """A "click", "move", "toggle", "edit" or "text" event. The events of one drag share a `gesture_id`."""

    kind: str
    key: Key
    text: str = ""
    gesture_id: str | None = None


class Overlay(Channel):
    """The transparent input layer over a chart."""

    _esm = read_asset("overlay.js")
    _css = read_asset("view.css")

    scene: Any = traitlets.Dict({"serial": 0, "width": 0, "height": 0, "title": "", "targets": []}).tag(
        sync=True
    )
    active_indices = traitlets.List(traitlets.Int()).tag(sync=True)
    acknowledged_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_pick: Callable[[PickEvent], None], on_resize: Callable[[int], None]) -> None:
        super().__init__()
        self._on_pick, self._on_resize = on_pick, on_resize
        self._targets_by_serial: dict[int, Sequence[Target]] = {0: ()}
        self.on_msg(self._receive_message)

    def show_scene(self, scene: Scene, is_active: Callable[[Key], bool]) -> None:
        """Send the size and targets of `scene`, and outline the targets for which `is_active` is true."""
        serial, state = self.scene["serial"], self.scene
        if scene.targets != self._targets_by_serial[serial]:
            self._targets_by_serial[serial + 1] = scene.targets
            self._targets_by_serial.pop(serial + 1 - _MAX_RETAINED_SCENES, None)
            state = {"serial": serial + 1, "targets": [_to_json(target) for target in scene.targets]}
        active = [
            (len(target.key), index)
            for index, target in enumerate(scene.targets)
            if target.key and target.mode != "shortcut" and is_active(target.key)
        ]
        with self.hold_sync():
            self.scene = state | {"width": scene.width, "height": scene.height, "title": scene.title}
            # Keyboard navigation starts from the last index, so the most specific key is sorted last.
            self.active_indices = [index for _, index in sorted(active)]

    def open_editor(self, key: Key, text: str) -> None:
        """Open a text input with the initial value `text` over the target with `key`."""
        keys = [target.key for target in self._targets_by_serial[self.scene["serial"]]]
        self.send({"index": keys.index(key), "text": text})

    def _receive_message(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if message["kind"] == "resize":
            self._on_resize(message["width"])
            return
        with self.hold_sync():
            self.acknowledged_id = message["request_id"]
            targets = self._targets_by_serial.get(message["serial"])
            if targets and (key := targets[message["index"]].key):
                self._on_pick(
                    PickEvent(message["kind"], key, message.get("text", ""), message.get("gesture_id"))
                )


def _to_json(target: Target) -> list[Any]:
    box = [round(value, 1) for value in (target.x0, target.y0, target.x1, target.y1)]
    return [*box, target.tooltip, target.shape, target.mode if target.key else "", *target.corners]
