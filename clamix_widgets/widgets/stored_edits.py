"""The kernel side of js/storage.js, which keeps an explorer's edits in the browser's `localStorage`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from uuid import uuid4

import traitlets

from ..explain.editing import get_root_profile
from ..explain.profile import ClusterProfile
from ..explain.stored_edits import compute_edit_key, export_edits, restore_edits
from ..explain.wording import format_list
from .assets import read_asset
from .channel import Channel
from .idle import IdleTask
from .selection import Selection

_STORE_DELAY_SECONDS = 0.1
_MAX_LISTED_NAMES = 4


class StoredEdits(Channel):
    """Store the edits of `selection`, and offer those that an earlier explorer made to the same clusters.

    `relabel` takes a number of clusters and returns their profile, if the clustering can be refitted. Edits
    that were made after such a refit are also offered for the initial clusters.
    """

    _esm = read_asset("storage.js")

    is_enabled = traitlets.Bool(True).tag(sync=True)
    record: Any = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        selection: Selection,
        relabel: Callable[[int], ClusterProfile] | None,
        report_errors: Callable[[], AbstractContextManager],
    ) -> None:
        super().__init__()
        self._selection, self._relabel, self._report_errors = selection, relabel, report_errors
        self._initial_profile, self._explorer_id = selection._get_base_profile(), uuid4().hex
        self._update_task = IdleTask(_STORE_DELAY_SECONDS, self.update_record)
        self.on_msg(self._receive_message)
        self.schedule_update()

    def schedule_update(self) -> None:
        """Call `update_record` when the kernel is idle."""
        self._update_task.schedule()

    def update_record(self) -> None:
        """Send the current edits, and the storage keys of the current and the initial clusters."""
        if not self.is_enabled:
            return
        profile, segmentation = self._selection._get_base_profile(), self._selection.segmentation
        key, entry = compute_edit_key(profile), None
        if (edits := export_edits(profile, segmentation)) is not None:
            merged_profile = self._selection._get_profile(segmentation)
            names = [f"“{merged_profile.name(cluster)}”" for cluster in merged_profile.clusters]
            remainder = [f"{len(names) - _MAX_LISTED_NAMES} more"] * (len(names) > _MAX_LISTED_NAMES)
            entry = {
                "edits": edits,
                "summary": format_list(names[:_MAX_LISTED_NAMES] + remainder),
                "n_clusters": int((~get_root_profile(profile).unassigned).sum()),
            }
        initial_key = key if self._relabel is None else compute_edit_key(self._initial_profile)
        self.record = {
            "explorer_id": self._explorer_id,
            "key": key,
            "initial_key": initial_key,
            "entry": entry,
        }

    def restore_entry(self, entry: dict[str, Any]) -> None:
        """Apply a stored `entry` as one edit that can be undone."""
        profile = self._selection._get_base_profile()
        if entry["key"] != compute_edit_key(profile):
            if self._relabel is None:
                raise ValueError(
                    "These names belong to another number of clusters, which cannot be fitted here."
                )
            profile = self._relabel(entry["n_clusters"])
        self._selection._load_segmentation(*restore_edits(profile, entry["edits"]))

    def _receive_message(self, _: object, entry: dict[str, Any], buffers: object) -> None:
        with self._report_errors():
            self.restore_entry(entry)
            self.send({"restored_key": entry["key"]})
