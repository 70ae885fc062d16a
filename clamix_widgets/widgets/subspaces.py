"""The subspaces that a search found, and the grid of each."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import ipywidgets
import numpy as np
import traitlets

from ..charts.subspaces import build_subspaces_chart
from ..cluster.adapter import adapt_model, is_estimator
from ..explain.profile import ClusterProfile
from ..explain.subspace_plane import SubspaceGrid
from ..scene.primitives import Key, Scene
from .selection import Selection
from .suggested_names import list_unnamed_clusters
from .view import ProfileView, check_profile
lazy from ..cluster.subspaces.search import SubspaceSearch


def _get_search(model: Any) -> SubspaceSearch | None:
    """Return the subspace search in `model`, or None if `model` is labels or another estimator."""
    return adapt_model(model).subspace_search if is_estimator(model) else None


def adapt_solution(solution: Any, profile: ClusterProfile) -> Any:
    """Mark `solution` as fitted on the table of `profile` if it refocuses the search that was. Else return it as is.

    Its labels are then read instead of predicted, which would encode the table at every step of a drag.
    """
    search, original = _get_search(solution), _get_search(profile.model)
    if search is None or original is None or search.grid_ is not original.grid_ or not original.n_clusters_:
        return solution
    source = profile.source
    labels = np.asarray(source.clusters.labels)[source.rows.cluster_codes]
    is_training_table = not source.rows.is_sample and np.array_equal(labels, original.labels_)
    return adapt_model(solution, is_training_table=True) if is_training_table else solution


class SubspaceBrowser(ProfileView):
    """The subspaces of a fitted `DenseUnits` or `EntropySubspaces`, and two columns of one subspace's grid.

    Picking a subspace or a threshold sets `selection.solution`, so an explorer loads those clusters. Until
    one is picked, the grid is that of the selected cluster.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        Initial values of the attributes, and `width` in pixels.

    Attributes
    ----------
    across, up : column name, optional
        The grid's columns. By default, or if the subspace lacks them, the most dependent pair.
    page : int, default=0
        The page index of the list of subspaces.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> table, _, planted = cw.datasets.make_subspaces()
    >>> browser = cw.SubspaceBrowser(cw.ClusterProfile(table, cw.DenseUnits().fit(table)))
    >>> browser.select(planted[0])
    >>> browser.search.n_clusters_
    1
    """

    title = "Subspaces"
    depends_on = ("cluster",)
    _min_width = 340
    _max_width = 1300

    across: Any = traitlets.Any()
    up: Any = traitlets.Any()
    page = traitlets.Int(0, min=0)

    def __init__(self, profile: ClusterProfile, selection: Selection | None = None, **options: Any) -> None:
        if (search := _get_search(check_profile(profile).model)) is None:
            raise ValueError(
                "profile.model must be a fitted subspace search, as in "
                "ClusterProfile(table, DenseUnits().fit(table))."
            )
        self._search: SubspaceSearch = search
        self._grid_cache: tuple[object, SubspaceGrid] | None = None
        self._menu_refreshers: list[Any] = []
        super().__init__(profile, selection, **options)
        self._observe_traits(self.selection, "solution", lambda: self._set_search(self.selection.solution))
        self._observe_traits(self, "profile", lambda: self._set_search(self.profile.model))
        solution = _get_search(self.selection.solution)
        if solution is not None and solution.grid_ is search.grid_:
            self._set_search(solution)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return _get_search(profile.model) is not None

    @property
    def search(self) -> SubspaceSearch:
        """The displayed search, which is focused on a subspace once one is selected."""
        return self._search

    @property
    def subspace(self) -> tuple[Hashable, ...] | None:
        """The subspace whose grid is shown; None if the search found none."""
        search = self._search
        if search.focus_:
            return search.focus_[0]
        selected = (
            self.shown.get_original_labels(self.cluster) if _get_search(self.profile.model) is search else ()
        )
        labels = [label for label in range(search.n_clusters_) if label in selected] or [0]
        return (
            search.clusters_[labels[0]].subspace if search.clusters_ else next(iter(search.subspaces_), None)
        )

    def select(self, subspace: Iterable[Hashable] | None, min_density: float | None = None) -> None:
        """Set `selection.solution` to the clusters of a subspace, as computed by `DenseUnits.focus`.

        Parameters
        ----------
        subspace : iterable of column names or None
            Any columns. None selects the clusters of the whole search.
        min_density : float, optional
            The density threshold of a dense unit.
        """
        search = self._search.focus(subspace, min_density)
        if search.focus_ == self._search.focus_ and _get_search(self.profile.model) is self._search:
            return
        # An explorer responds with several trait changes, so drawing is deferred until the last.
        was_paused = self._is_paused
        self._set_paused(True)
        try:
            with self.selection._history.group_edits(uuid4().hex):
                self.selection.solution = search
                self._restore_names()
        finally:
            self._set_paused(was_paused)

    def draw(self, width: float) -> Scene:
        for refresh_menu in self._menu_refreshers:
            refresh_menu()
        return build_subspaces_chart(
            self._search,
            self.shown,
            self._get_grid(),
            self._get_axis_columns(),
            width,
            page=self.page,
            selected=self.cluster,
        )

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        def list_choices() -> list[tuple[str, Hashable]]:
            return [(str(name), name) for name in self.subspace or ("none",)]

        def get_axis_column(axis: int) -> Hashable:
            return (self._get_axis_columns() or ("none", "none"))[axis]

        menus = [
            self._create_menu(
                label, list_choices, partial(get_axis_column, axis), partial(self._set_axis_column, axis)
            )
            for axis, label in enumerate(("grid across", "up"))
        ]
        self._menu_refreshers = [refresh_menu for _, refresh_menu in menus]
        return [menu for menu, _ in menus]

    def _handle_pick(self, key: Key) -> None:
        values: dict[str, Any] = dict(key)
        if "subspace" in key:
            self.select(values["subspace"])
        elif "min_density" in key:
            self.select(self.subspace, values["min_density"])
        else:
            super()._handle_pick({"cluster": key["cell_of"]} if "cell_of" in key else key)

    def _is_active(self, key: Key) -> bool:
        subspace, density = self._search.focus_ or (None, None)
        if "subspace" in key:
            return key["subspace"] == subspace
        if "min_density" in key:
            return key["min_density"] == density
        return "cluster" in key and super()._is_active(key)

    def _restore_names(self) -> None:
        """Give each loaded cluster the name that mostly the same rows had earlier, as at another threshold."""
        selection = self.selection
        if selection.has_names and _get_search(self.profile.model) is self._search:
            for cluster in list_unnamed_clusters(selection, self.shown):
                if (name := selection._find_previous_name(cluster)) is not None:
                    selection.rename(cluster, name)

    def _set_search(self, model: Any) -> None:
        if (search := _get_search(model)) is not None and search is not self._search:
            self._search = search
            self._redraw()

    def _get_grid(self) -> SubspaceGrid | None:
        if (subspace := self.subspace) is None:
            return None
        cache_key = (self._search.grid_, subspace)
        if self._grid_cache is None or self._grid_cache[0] != cache_key:
            self._grid_cache = cache_key, SubspaceGrid(self._search, subspace)
        return self._grid_cache[1]

    def _get_axis_columns(self) -> tuple[Hashable, Hashable] | None:
        if (grid := self._get_grid()) is None:
            return None
        up = self.up if self.up in grid.names else None
        across = self.across if self.across in grid.names else None
        if across is None:
            across = grid.most_dependent_pair[grid.most_dependent_pair[0] == up]
        return across, grid.most_dependent_pair[grid.most_dependent_pair[1] != across] if up is None else up

    def _set_axis_column(self, axis: int, name: Hashable) -> None:
        """Assign the column `name` to `axis` (0 or 1). If it is on the other axis, swap the two."""
        pair = list(self._get_axis_columns() or (None, None))
        if pair[1 - axis] == name:
            pair.reverse()
        pair[axis] = name
        with self.hold_trait_notifications():
            self.across, self.up = pair
