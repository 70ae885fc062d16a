"""The list of clusters, where they are selected, renamed and merged."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import ipywidgets
import traitlets

from ..charts.sizes import build_sizes_chart
from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from .button_bar import ButtonBar, ButtonSpec
from .idle import IdleTask
from .overlay import PickEvent
from .selection import Selection
from .suggested_names import iter_suggested_names, list_unnamed_clusters
from .view import ProfileView

# Names are generated in time slices after the list is drawn, so that they delay neither it nor a drag.
_SUGGESTION_DELAY_SECONDS, _SUGGESTION_SLICE_SECONDS = 0.15, 0.1
# After an edit the delay is longer than the pauses of a drag, in which names would flicker.
_EDIT_DELAY_SECONDS = 0.4


class ClusterSelector(ProfileView):
    """Each cluster's colour, name and size. A click or an arrow key selects one.

    A cluster that has only a number is listed with a suggested name. A double click or F2 renames it in place.
    Merge, or a Ctrl-click, shows checkboxes; a second click on Merge merges the checked clusters.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        `width` in pixels, and `layout`.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> selector = cw.ClusterSelector(cw.ClusterProfile(cw.datasets.load_cars(), "drive-wheels"))
    >>> selector.selection.cluster
    '4wd'
    """

    title = "Clusters"
    depends_on = ()
    _default_width = 300
    _min_width = 150

    _checked_clusters: Any = traitlets.Any(
        None, help="The clusters that are checked for a merge, or None outside merge mode."
    )

    def __init__(self, profile: ClusterProfile, selection: Selection | None = None, **options: Any) -> None:
        self._split_cluster: Callable[[Hashable], object] | None = None
        self._suggested_profile: ClusterProfile | None = None
        self._suggestions: dict[Hashable, str] = {}
        self._pending_suggestions: Iterator[tuple[Hashable, str]] = iter(())
        self._suggestion_task = IdleTask(_SUGGESTION_DELAY_SECONDS, self._generate_suggestions)
        super().__init__(profile, selection, **options)

    @property
    def suggested_names(self) -> dict[Hashable, str]:
        """The suggested name of each cluster that has only a number."""
        self._get_suggestions().update(self._pending_suggestions)
        return dict(self._suggestions)

    def accept_names(self) -> None:
        """Rename the clusters to their `suggested_names`, as one edit that can be undone."""
        segmentation = self.selection.segmentation
        for cluster, name in self.suggested_names.items():
            segmentation = segmentation.rename(cluster, name)
        self.selection.segmentation = segmentation

    def draw(self, width: float) -> Scene:
        return build_sizes_chart(self.shown, width, self._checked_clusters, self._get_suggestions())

    def scene(self, width: float | None = None) -> Scene:
        self._get_suggestions().update(self._pending_suggestions)
        return super().scene(width)

    def _enable_split(self, split_cluster: Callable[[Hashable], object]) -> None:
        """Add the Split button. Only an explorer can load the clusters that a split creates."""
        self._split_cluster = split_cluster
        self._refresh_buttons()

    def _get_suggestions(self) -> dict[Hashable, str]:
        """Return the suggestions for `shown`, with "" for those that are not generated yet."""
        if self._suggested_profile is not (profile := self.shown):
            is_edit, self._suggested_profile = self._suggested_profile is not None, profile
            self._suggestions = dict.fromkeys(list_unnamed_clusters(self.selection, profile), "")
            self._pending_suggestions = iter_suggested_names(self.selection, profile)
            if self._suggestions:
                self._suggestion_task.schedule(_EDIT_DELAY_SECONDS if is_edit else None)
        return self._suggestions

    def _generate_suggestions(self) -> None:
        if self._group is None:
            return
        deadline = time.monotonic() + _SUGGESTION_SLICE_SECONDS
        # An error is reported when the name editor is opened.
        with suppress(Exception):
            for cluster, name in self._pending_suggestions:
                self._suggestions[cluster] = name
                if time.monotonic() > deadline:
                    self._suggestion_task.schedule()
                    break
        self._redraw()

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        self.add_class("cw-selector")
        self._frame.add_class("cw-scrollable")
        self._buttons, self._has_accept_button = ButtonBar(self._report_errors), False

        def exit_merge_mode() -> None:
            self._checked_clusters = None
            self._refresh_buttons()

        self._refresh_buttons()
        self._observe_traits(self, "_checked_clusters", self._refresh_buttons)
        self._observe_traits(self, "_checked_clusters", self._redraw)
        self._observe_traits(self, "profile", exit_merge_mode)
        self._observe_traits(self.selection, "segmentation", exit_merge_mode)
        return [self._buttons.widget]

    def _refresh_buttons(self) -> None:
        if self._checked_clusters is None:
            self._buttons.set_buttons(list(self._iter_edit_buttons()))
            return
        label = f"Merge {len(self._checked_clusters)}"
        cancel = partial(setattr, self, "_checked_clusters", None)
        merge = ButtonSpec("merge", label, "Merge the ticked clusters", self._handle_merge_click)
        self._buttons.set_buttons([merge, ButtonSpec("cancel", "Cancel", "Do not merge", cancel)])

    def _iter_edit_buttons(self) -> Iterator[ButtonSpec]:
        selection, split_cluster = self.selection, self._split_cluster
        yield ButtonSpec("rename", "Rename", "Rename the selected cluster (F2)", self._open_name_editor)
        yield ButtonSpec("merge", "Merge", "Choose clusters to merge (Ctrl-click)", self._handle_merge_click)
        if split_cluster is not None:
            tooltip = "Split the selected cluster in two"
            yield ButtonSpec("split", "Split", tooltip, lambda: split_cluster(self.cluster))
        yield ButtonSpec("undo", "Undo", "Ctrl-Z", selection.undo, selection.can_undo, shortcut="undo")
        yield ButtonSpec("redo", "Redo", "Ctrl-Shift-Z", selection.redo, selection.can_redo, shortcut="redo")
        # Once shown, this button stays, so that Undo does not move under the pointer.
        can_accept = bool(self._get_suggestions())
        self._has_accept_button |= can_accept
        if self._has_accept_button:
            tooltip = "Give every unnamed cluster its suggested name"
            yield ButtonSpec("accept", "Accept names", tooltip, self.accept_names, can_accept)

    def _handle_event(self, event: PickEvent) -> None:
        cluster, name = event.key["cluster"], event.text.strip()
        if event.kind == "toggle":
            self._toggle_cluster(cluster)
        elif event.kind == "text":
            if name != self.shown.name(cluster):
                self.selection.rename(cluster, name)
        else:
            self._handle_pick(event.key)
            if event.kind == "edit":
                self._open_name_editor()

    def _toggle_cluster(self, cluster: Hashable) -> None:
        self._checked_clusters = (
            frozenset([self.cluster]) if self._checked_clusters is None else self._checked_clusters
        ) ^ {cluster}

    def _open_name_editor(self) -> None:
        name = cluster = self.cluster
        if cluster in self._get_suggestions() or not self.selection.segmentation._has_name(cluster):
            name = (
                self._suggestions.get(cluster)
                or self.selection._find_previous_name(cluster)
                or self.shown.suggest_name(cluster)
            )
        self._overlay.open_editor({"cluster": cluster}, str(name))

    def _handle_merge_click(self) -> None:
        if self._checked_clusters is None:
            self._checked_clusters = frozenset([self.cluster])
        elif len(self._checked_clusters) < 2:
            raise ValueError("Tick at least two clusters to merge.")
        else:
            self.selection.merge(self._checked_clusters)
