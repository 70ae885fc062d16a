"""The explorer's header: a summary line, and the menus that apply to every view."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from html import escape
from itertools import islice

import ipywidgets
import traitlets

from ..explain.editing import get_root_profile
from ..explain.profile import ClusterProfile
from ..explain.wording import format_count
from ..segmentation.segmentation import REFERENCES
from .export import ExportMenu
from .idle import IdleTask
from .panel import Panel
from .selection import Selection
lazy from ..explain.separation import Separation, compute_separation

_CLUSTER_COUNTS = (*range(2, 21), 25, 30, 40, 50)
_MAX_LISTED_COLUMNS = 200
# The separation reads rows, so it is computed after the first paint, and not during a drag.
_SEPARATION_DELAY_SECONDS = 0.4


class Header(Panel):
    """The facts of the current clustering, "find" if `recluster` is given, "compare with" and `export_menu`."""

    def __init__(
        self, selection: Selection, recluster: Callable[[int], None] | None, export_menu: ExportMenu
    ) -> None:
        super().__init__(selection)
        self._facts = ipywidgets.HTML()
        self._separation_task = IdleTask(_SEPARATION_DELAY_SECONDS, self._show_separation)
        self._separation: Separation | None = None
        set_reference = partial(setattr, selection, "against")
        menus = [
            self._create_menu("compare with", self._list_references, lambda: selection.against, set_reference)
        ]
        self._observe_traits(selection, "against", menus[0][1])
        if recluster is not None:
            menus.insert(
                0, self._create_menu("find", self._list_cluster_counts, self._count_clusters, recluster)
            )
        for _, refresh_menu in menus:
            self._observe_traits(selection, "segmentation", refresh_menu)
        self._add_observer(selection, "segmentation", self._handle_segmentation_change)
        self._refresh_facts()
        controls = [self._facts, *(menu for menu, _ in menus), export_menu.widget]
        self.children = [ipywidgets.HBox(controls, _dom_classes=("cw-controls", "cw-header")), self._error]

    @property
    def _profile(self) -> ClusterProfile:
        return self.selection._get_profile(self.selection.segmentation)

    def _handle_segmentation_change(self, change: traitlets.Bunch) -> None:
        # A stale verdict is made invisible rather than removed, so that the line does not reflow during a drag.
        if change.old.base is not change.new.base or change.old.merges != change.new.merges:
            self._facts.add_class("cw-stale")
        self._refresh_facts()

    def _refresh_facts(self) -> None:
        self._facts.value = format_header_html(self._profile, self._separation)
        self._separation_task.schedule()

    def _show_separation(self) -> None:
        if self._group is not None:
            with self._report_errors():
                self._separation = compute_separation(self._profile)
                self._facts.value = format_header_html(self._profile, self._separation)
                self._facts.remove_class("cw-stale")

    def _list_references(self) -> list[tuple[str, Hashable]]:
        profile = self._profile
        references = [*REFERENCES, *map(profile.as_reference, profile.clusters)]
        return [(profile.format_reference(reference), reference) for reference in references]

    def _count_clusters(self) -> int:
        """Count the clusters that were fitted, before splits and merges."""
        return int((~get_root_profile(self.selection._get_base_profile()).unassigned).sum())

    def _list_cluster_counts(self) -> list[tuple[str, int]]:
        row_count = self._profile.n_rows
        counts = {count for count in _CLUSTER_COUNTS if count <= row_count} | {self._count_clusters()}
        return [(format_count(count, "clusters"), count) for count in sorted(counts)]


def format_header_html(profile: ClusterProfile, separation: Separation | None = None) -> str:
    """Format the counts, the `separation` of the clusters, and the columns that were not clustered on as HTML."""
    facts = [
        f"<b>{format_count(profile.n_rows, profile.unit_name)}</b>{', weighted' * profile.weighted}",
        format_count(len(profile.variables), "variables"),
        format_count(int((~profile.unassigned).sum()), "clusters"),
    ]
    if separation is not None and separation.text:
        details = _format_details(separation.text, f"<p>{escape(separation.explanation)}</p>")
        facts[-1] += f'<span class="cw-separation">: {details}</span>'
    if profile.source.rows.is_sample:
        sample_uses = "the model's fit and views of rows" if profile.model is not None else "views of rows"
        facts.append(
            f"counts are exact; {sample_uses} use a sample of {format_count(len(profile.source.rows.cluster_codes))}"
        )
    background = {
        variable.column: variable.background_reason
        for variable in profile.variables
        if variable.background_reason and profile.is_background(variable.name)
    }
    facts += [_format_columns(background, "as background"), _format_columns(profile.excluded, "excluded")]
    return f'<div class="cw-facts">{" · ".join(filter(None, facts))}</div>'


def _format_columns(reason_by_column: Mapping[Hashable, str], status: str) -> str:
    """Format the number of columns with `status`, which expands to their reasons. Return "" if there are none."""
    items = [
        f"<li><b>{escape(str(name))}</b>: {escape(reason)}</li>"
        for name, reason in islice(reason_by_column.items(), _MAX_LISTED_COLUMNS)
    ]
    if not items:
        return ""
    if remainder := len(reason_by_column) - len(items):
        items.append(f"<li>and {remainder:,} more</li>")
    return _format_details(
        f"{format_count(len(reason_by_column), 'columns')} {status}", f"<ul>{''.join(items)}</ul>"
    )


def _format_details(summary: str, body_html: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>{body_html}</details>"
