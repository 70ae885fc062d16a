"""The undo and redo stacks of a selection."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..segmentation.base_clustering import BaseClustering
from ..segmentation.segmentation import Segmentation


class EditHistory:
    """The segmentations before and after the current one, which the selection holds."""

    def __init__(self) -> None:
        self.undo_stack: list[Segmentation] = []
        self.redo_stack: list[Segmentation] = []
        # Unreachable by undo and redo, but still searched for names.
        self._discarded: list[Segmentation] = []
        self._gesture_id: str | None = None
        self._last_edit_gesture_id: str | None = None

    def list_segmentations(self, current: Segmentation) -> list[Segmentation]:
        """List `current` and every retained segmentation, most recently current first."""
        return [*self._discarded, *self.redo_stack, *self.undo_stack, current][::-1]

    @contextmanager
    def group_edits(self, gesture_id: str | None) -> Iterator[None]:
        """Record consecutive edits that share a `gesture_id`, such as those of one drag, as one undo step."""
        outer_id = self._gesture_id
        self._gesture_id = outer_id or gesture_id
        try:
            yield
        finally:
            self._gesture_id = outer_id

    def record_edit(self, old: Segmentation, new: Segmentation) -> None:
        """Record that `new` replaces `old`."""
        continues_gesture = self._gesture_id is not None and self._gesture_id == self._last_edit_gesture_id
        self._last_edit_gesture_id = self._gesture_id
        if not continues_gesture:
            self.undo_stack.append(old)
        elif self.undo_stack[-1:] == [new]:
            # The gesture has returned to its starting state.
            self.undo_stack.pop()
            self._last_edit_gesture_id = None
        self._discarded += self.redo_stack
        self.redo_stack = []

    def take_step(self, current: Segmentation, *, is_undo: bool) -> Segmentation:
        """Exchange `current` for the previous segmentation, or for the next one, and return that."""
        stacks = (self.undo_stack, self.redo_stack)
        source, destination = stacks if is_undo else stacks[::-1]
        self._last_edit_gesture_id = None
        destination.append(current)
        return source.pop()

    def clear_stacks(self, current: Segmentation) -> None:
        """Make undo and redo unavailable, but retain the segmentations that have edits."""
        self._discarded += [item for item in (*self.undo_stack, current) if item.merges or item.names]
        self.undo_stack, self.redo_stack = [], []

    def replace_base(self, old: BaseClustering, new: BaseClustering) -> None:
        """Move the segmentations of `old` to `new`, which has the same labels."""
        for stack in (self.undo_stack, self.redo_stack):
            stack[:] = [replace(item, base=new) if item.base is old else item for item in stack]
