"""The text summary of the selected cluster."""

from collections.abc import Hashable
from contextlib import suppress
from html import escape
from typing import Any

import ipywidgets
import traitlets

from ..charts.frame import cluster_colors, format_cluster_size
from ..explain.profile import ClusterProfile
from .idle import IdleTask
from .panel import Panel
from .selection import Selection, resolve_reference

# The rule search dominates the latency of a click, so the rules of adjacent clusters are prefetched when idle.
_MAX_PREFETCHED_RULES = 30
_PREFETCH_DELAY_SECONDS, _PREFETCH_INTERVAL_SECONDS = 0.5, 0.005


class ClusterSummary(Panel):
    """The selected cluster's size, sentences and rule, as text that can be copied.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        `layout`, as for any widget.

    Attributes
    ----------
    lines : tuple of str
        The heading, the sentences and the rule.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> summary = cw.ClusterSummary(cw.ClusterProfile(cw.datasets.load_votes(), "party"))
    >>> summary.lines[0]
    'democrat (267 rows, 61%)'
    """

    profile: Any = traitlets.Instance(ClusterProfile)

    def __init__(self, profile: ClusterProfile, selection: Selection | None = None, **options: Any) -> None:
        super().__init__(selection, profile=profile, **options)
        self._text = ipywidgets.HTML()
        self.children = [self._text, self._error]
        self.add_class("cw-summary")
        self.lines = ("", "", "")
        self._prefetch_queue: list[Hashable] = []
        self._prefetch_task = IdleTask(_PREFETCH_DELAY_SECONDS, self._prefetch_next_rule)
        self._shown_state: tuple[Any, ...] = ()
        self._refresh()
        self._observe_traits(self, "profile", self._refresh)
        self._observe_traits(self.selection, ["cluster", "against", "segmentation"], self._refresh)

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        # The fallback for a saved notebook without a kernel.
        return super()._repr_mimebundle_(**kwargs) | {"text/plain": "\n".join(self.lines)}

    def _refresh(self) -> None:
        # One update of the selection notifies once for each changed trait.
        state = (self.profile, self.selection.segmentation, self.selection.cluster, self.selection.against)
        if state == self._shown_state:
            return
        self._shown_state = state
        with self._report_errors():
            shown, cluster = (
                self.selection._apply_segmentation(self.profile, self.selection.segmentation),
                self.selection.cluster,
            )
            cluster = cluster if cluster in shown.clusters else shown.clusters[0]
            cluster_index, against = (
                shown.get_cluster_index(cluster),
                resolve_reference(shown, self.selection.against),
            )
            self.lines = (
                f"{shown.format_title(cluster)} ({format_cluster_size(shown, cluster_index)})",
                shown.describe(cluster, against),
                str(shown.rule(cluster, against)),
            )
            heading, sentences, rule = map(escape, self.lines)
            swatch = (
                f'<span class="cw-swatch" style="background:{cluster_colors(shown)[cluster_index]}"></span>'
            )
            self._text.value = f'{swatch}<b>{heading}.</b> {sentences}<div class="cw-rule">{rule}</div>'
            nearest_indices = sorted(range(len(shown.clusters)), key=lambda index: abs(index - cluster_index))
            self._prefetch_queue = [
                shown.clusters[index] for index in nearest_indices[_MAX_PREFETCHED_RULES:0:-1]
            ]
            self._prefetch_task.schedule()

    def _prefetch_next_rule(self) -> None:
        if self._prefetch_queue and self.comm is not None:
            # An error is reported when that cluster is selected.
            with suppress(Exception):
                shown = self.selection._apply_segmentation(self.profile, self.selection.segmentation)
                shown.rule(self._prefetch_queue.pop(), resolve_reference(shown, self.selection.against))
                self._prefetch_task.schedule(_PREFETCH_INTERVAL_SECONDS)
