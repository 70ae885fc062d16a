"""The explorer's tabs. Each view is offered only if it applies, and is built when it is first opened."""

from collections.abc import Mapping
from typing import Any

import ipywidgets

from ..explain.profile import ClusterProfile
from .barchart import ClusterBarchart
from .cluster_graph import ClusterGraph
from .cluster_map import ClusterMap
from .dot_plot import DotPlot
from .members import MemberTable
from .mosaic import MosaicPlot
from .outcomes import OutcomesChart
from .overview import SpecificityOverview
from .panel import Panel
from .parts import PartsChart
from .ratings import RatingsChart
from .selection import Selection
from .shadows import ShadowPlot
from .stability import StabilityChart
from .subspaces import SubspaceBrowser
from .tree import ClusterTree
from .variable_tree import VariableTree
from .view import ProfileView

type TabView = ProfileView | StabilityChart

# The views by the question that they answer. The first view that applies is opened initially.
VIEW_GROUPS: dict[str, tuple[type[TabView], ...]] = {
    "How do they differ?": (
        SubspaceBrowser,
        RatingsChart,
        DotPlot,
        ClusterBarchart,
        SpecificityOverview,
        PartsChart,
        VariableTree,
    ),
    "What goes with them?": (OutcomesChart, MosaicPlot),
    "Where do they lie?": (ClusterMap, ClusterGraph, MemberTable),
    "Which are alike?": (ClusterTree,),
    "Are they real?": (StabilityChart, ShadowPlot),
}


class Tabs(Panel):
    """One tab for each question and a menu of its views, above the open view. Hidden views are paused."""

    def __init__(self, selection: Selection, compare: Mapping[str, Any]) -> None:
        """`compare` holds the other clusterings for the Crosstab view, by name."""
        super().__init__(selection)
        self.compare = dict(compare)
        self.current_view: TabView | None = None
        self._views: dict[str, TabView] = {}
        self._current_title = ""
        self._last_title_by_question: dict[str, str] = {}
        self._tab_bar = ipywidgets.ToggleButtons()
        self._view_menu = ipywidgets.Dropdown(description="view")
        self._controls = ipywidgets.HBox(
            [self._tab_bar, self._view_menu], _dom_classes=("cw-controls", "cw-tabs")
        )
        self._is_updating_controls = False
        self._observe_traits(self._tab_bar, "value", self._handle_tab_click)
        self._observe_traits(self._view_menu, "value", lambda: self._handle_choice(self._view_menu.value))
        self.load_profile(selection._get_base_profile())

    @property
    def titles(self) -> tuple[str, ...]:
        """The titles of the views that are offered."""
        return tuple(self._view_classes)

    def open_view(self, title: str) -> TabView:
        """Open the view called `title`, building it if necessary, and return it."""
        if title not in self._view_classes:
            raise ValueError(
                f"There is no view {title!r} for this clustering. The views are: {', '.join(self.titles)}."
            )
        self.selection._widget_group.resume()
        self._show_view(None, title)
        if title not in self._views:
            view_class = self._view_classes[title]
            options = {"others": dict(self.compare)} if view_class is MosaicPlot else {}
            self._views[title] = view_class(self.selection._get_base_profile(), self.selection, **options)
        self._show_view(self._views[title], title)
        return self._views[title]

    def load_profile(self, profile: ClusterProfile, keep_open: bool = False) -> None:
        """Switch to `profile`. With `keep_open`, the open view is kept even if it does not apply."""
        forced_classes = [type(self.current_view)] * keep_open + [MosaicPlot] * bool(self.compare)
        forced_classes += [PartsChart] * bool(self.selection.segmentation.base.splits)
        self._view_classes = {
            view.title: view
            for views in VIEW_GROUPS.values()
            for view in views
            if view in forced_classes or view.applies(profile)
        }
        for title, view in list(self._views.items()):
            if title not in self._view_classes:
                self._views.pop(title).close()
                continue
            with view.hold_trait_notifications():
                view.profile = profile
                if isinstance(view, MosaicPlot):
                    view.others = dict(self.compare)
        with self._report_errors():
            self.open_view(self._current_title if self._current_title in self.titles else self.titles[0])

    def close(self) -> None:
        for view in getattr(self, "_views", {}).values():
            view.close()
        super().close()

    def _show_view(self, view: TabView | None, title: str) -> None:
        self.current_view, self._current_title = view, title
        for other in self._views.values():
            other._set_paused(other.title != title)
        self._update_controls()
        # A bqplot figure in a hidden ipywidgets.Tab is slow to lay out again, so only the open view is a child.
        body = view or self._views.get(title)
        with self.selection._widget_group.ignore_model_access():
            self.children = [self._controls, self._error, *([body] if body else [])]
        self._notify_draw_listeners()

    def _group_titles(self) -> dict[str, tuple[str, ...]]:
        """Return the titles of the offered views by question, omitting questions that have none."""
        groups = {
            question: tuple(view.title for view in views if view.title in self._view_classes)
            for question, views in VIEW_GROUPS.items()
        }
        return {question: titles for question, titles in groups.items() if titles}

    def _update_controls(self) -> None:
        groups = self._group_titles()
        question = next(question for question, titles in groups.items() if self._current_title in titles)
        self._last_title_by_question[question] = self._current_title
        self._is_updating_controls = True
        for control, options, value in (
            (self._tab_bar, tuple(groups), question),
            (self._view_menu, groups[question], self._current_title),
        ):
            with control.hold_sync():
                if control.options != options:
                    control.options = options
                control.value = value
        self._tab_bar.tooltips = [", ".join(titles) for titles in groups.values()]
        self._view_menu.layout.display = None if len(groups[question]) > 1 else "none"
        self._is_updating_controls = False

    def _handle_tab_click(self) -> None:
        if not self._is_updating_controls:
            titles = self._group_titles()[self._tab_bar.value]
            last_title = self._last_title_by_question.get(self._tab_bar.value)
            self._handle_choice(last_title if last_title in titles else titles[0])

    def _handle_choice(self, title: str) -> None:
        if not self._is_updating_controls:
            with self._report_errors():
                self.open_view(title)
