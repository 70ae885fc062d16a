"""Let the garbage collector free an explorer that is neither displayed nor referenced.

ipywidgets holds every widget that has an open comm. So the comms of an explorer that no output displays are
closed, which leaves ordinary objects, and are reopened if a remaining reference uses the explorer again.
"""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets
from IPython import get_ipython

from .idle import IdleTask

# A suspended group is a reference cycle in the oldest generation, which is otherwise collected rarely.
_collection_task = IdleTask(1.0, gc.collect)
# The groups of explorers whose comms are open.
_open_groups: set[WidgetGroup] = set()


class WidgetGroup:
    """The panels that share a selection, which refer to each other, and the outputs that display them."""

    def __init__(self) -> None:
        self.panels: list[Any] = []
        # None stands for an output whose removal cannot be detected, such as a user's own container widget.
        self._cell_ids: set[str | None] = set()
        self._suspended_widgets: list[ipywidgets.Widget] = []
        self._is_internal_access = False

    def enable_suspension(self) -> None:
        """Allow this group to be suspended from now on, and suspend the other groups that are not displayed."""
        for group in _open_groups - {self}:
            group._suspend_if_hidden()
        _open_groups.add(self)
        if (shell := get_ipython()) is not None:
            # Registering the same callback again has no effect.
            shell.events.register("pre_run_cell", _handle_cell_run)

    def remove_panel(self, panel: ipywidgets.Widget) -> None:
        """Forget a closed `panel`."""
        self.panels.remove(panel)
        if not self.panels:
            _open_groups.discard(self)

    def record_display(self) -> None:
        """Record that the running cell displays a panel."""
        self.resume()
        self._cell_ids.add(_get_current_request().get("metadata", {}).get("cellId"))

    def record_model_access(self) -> None:
        """Record that a panel's model ID was read, which is how a container widget refers to its child."""
        if not self._is_internal_access:
            self.resume()
            # A page that is reloaded requests the state of every widget.
            method = _get_current_request().get("content", {}).get("data", {}).get("method")
            if self in _open_groups and method != "request_states":
                self._cell_ids.add(None)

    @contextmanager
    def ignore_model_access(self) -> Iterator[None]:
        """Mark the reads of model IDs in the block as the group's own."""
        was_internal, self._is_internal_access = self._is_internal_access, True
        try:
            yield
        finally:
            self._is_internal_access = was_internal

    def resume(self) -> None:
        """Reopen the comms if they are suspended, and draw the views that are out of date."""
        if not self._suspended_widgets:
            return
        widgets, self._suspended_widgets = self._suspended_widgets, []
        with self.ignore_model_access():
            for widget in widgets:
                # `Widget.close` shadows this method with None.
                vars(widget).pop("_repr_mimebundle_", None)
                widget.open()
        _open_groups.add(self)
        for panel in self.panels:
            panel._handle_resume()

    def _suspend_if_hidden(self) -> None:
        if self._cell_ids:
            return
        _open_groups.discard(self)
        self._suspended_widgets = list_widgets(self.panels)
        with self.ignore_model_access():
            for widget in reversed(self._suspended_widgets):
                ipywidgets.Widget.close(widget)
        _collection_task.schedule()


def list_widgets(roots: Iterable[ipywidgets.Widget]) -> list[ipywidgets.Widget]:
    """List `roots` with their open children, layouts, styles, marks and scales, each after those it refers to."""
    widgets: dict[ipywidgets.Widget, None] = {}

    def visit_widget(widget: ipywidgets.Widget) -> None:
        if widget not in widgets and widget.comm is not None:
            for subwidget in iter_subwidgets(widget):
                visit_widget(subwidget)
            widgets[widget] = None

    for root in roots:
        visit_widget(root)
    return list(widgets)


def iter_subwidgets(widget: ipywidgets.Widget) -> Iterator[ipywidgets.Widget]:
    """Yield the widgets that the synchronized traits of `widget` refer to."""
    for key in widget.keys:
        value = getattr(widget, key)
        value = list(value.values()) if isinstance(value, dict) else value
        items = value if isinstance(value, list | tuple) else [value]
        yield from (item for item in items if isinstance(item, ipywidgets.Widget))


def _get_current_request() -> dict[str, Any]:
    """Return the message that the kernel is handling, or {} outside a kernel."""
    shell: Any = get_ipython()
    return shell.get_parent() if hasattr(shell, "get_parent") else {}


def _handle_cell_run(info: Any) -> None:
    """Suspend the groups that were displayed only by the cell, whose output has just been cleared."""
    for group in list(_open_groups):
        if info.cell_id is not None and info.cell_id in group._cell_ids:
            group._cell_ids.remove(info.cell_id)
            if not group._cell_ids:
                _remove_from_output_cache(group.panels)
            group._suspend_if_hidden()


def _remove_from_output_cache(panels: list[Any]) -> None:
    """Remove the references to `panels` that IPython keeps for a cell's result: ``Out[n]``, ``_n`` and ``_``."""
    shell: Any = get_ipython()
    panel_ids, outputs = set(map(id, panels)), shell.history_manager.output_hist
    for number in [number for number, value in outputs.items() if id(value) in panel_ids]:
        del outputs[number]
        for namespace in (shell.user_ns, shell.user_ns_hidden):
            namespace.pop(f"_{number}", None)
    for name in ("_", "__", "___"):
        for namespace in (shell.user_ns, shell.user_ns_hidden, vars(shell.displayhook)):
            if id(namespace.get(name)) in panel_ids:
                namespace[name] = ""
