"""The map of the clusters."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
import traitlets

from ..charts.cluster_map import LAYERS, build_map_chart
from ..explain.distances.projection import (
    Plane,
    build_custom_plane,
    build_principal_plane,
    get_component_shares,
    list_embeddings,
)
from ..explain.profile import ClusterProfile
from ..explain.wording import format_percent
from ..scene.primitives import Scene
from .neighborhood_view import NeighborhoodView


class ClusterMap(NeighborhoodView):
    """The rows on two principal components, with each cluster's hulls, its centre and its neighbours.

    A click on a centre, a hull or a point selects its cluster, on an edge compares two, and on an arrow's
    name selects that variable.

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
    components : (int, int), default=(1, 2)
        The principal components on the x and y axes, numbered from 1.
    coordinates : str, two column names, DataFrame or array of shape (n_rows, 2), optional
        Custom coordinates, such as a UMAP embedding, on which hulls are density contours. A str is a key of
        an AnnData's `obsm`, whose two-dimensional embedding is the default. None means principal components.
    color : column name, optional
        A variable that colours the points in place of their clusters. It then follows the variable that is
        selected in any linked view.
    points, hulls, centers, edges, arrows : bool, default=True
        Whether each layer is drawn.
    n_points : int, default=2000
        The size of the fixed sample of rows that is drawn, at most 20,000.
    n_arrows : int, default=6
        The number of variables that are drawn as arrows.
    space : {"auto", "standardized", "raw", "categories"}
        The space in which distances are measured. By default, that of the clustering.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> profile = cw.ClusterProfile(cw.datasets.load_cars(), "drive-wheels")
    >>> cw.ClusterMap(profile, components=(1, 3), edges=False).scene().title
    'The clusters on their principal components'
    """

    title = "Map"
    _max_width = 1340

    components = traitlets.Tuple(traitlets.CInt(), traitlets.CInt(), default_value=(1, 2))
    coordinates: Any = traitlets.Any()
    color: Any = traitlets.Any()
    points = traitlets.Bool(True)
    hulls = traitlets.Bool(True)
    centers = traitlets.Bool(True)
    edges = traitlets.Bool(True)
    arrows = traitlets.Bool(True)
    n_points = traitlets.Int(2_000, min=1, max=20_000)
    n_arrows = traitlets.Int(6, min=0, max=40)

    _plane_cache: tuple[Any, Any, Plane] | None = None
    _menu_refreshers: tuple[Callable[[], None], ...] = ()

    @traitlets.default("coordinates")
    def _get_default_coordinates(self) -> str | None:
        embeddings = self.profile.source.embeddings
        return next((name for name in list_embeddings(self.profile) if embeddings[name].shape[1] == 2), None)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        inputs = [variable for variable in profile.variables if not profile.is_background(variable.name)]
        inputs = inputs or list(profile.variables)
        has_two_dimensions = len(inputs) > 1 or any(variable.kind == "distribution" for variable in inputs)
        return has_two_dimensions and super().applies(profile)

    @property
    def plane(self) -> Plane:
        """The plane that is drawn; its `coordinates` are those of every row."""
        if self.coordinates is None:
            return build_principal_plane(self._geometry, (self.components[0], self.components[1]))
        if (
            self._plane_cache is None
            or self._plane_cache[0] is not self.coordinates
            or self._plane_cache[1] is not self.profile
        ):
            self._plane_cache = (
                self.coordinates,
                self.profile,
                build_custom_plane(self._geometry, self.coordinates),
            )
        return self._plane_cache[2]

    def draw(self, width: float) -> Scene:
        # Here rather than in an observer, so that a hidden map computes no principal components.
        for refresh_menu in self._menu_refreshers:
            refresh_menu()
        layers = [layer for layer in LAYERS if getattr(self, layer)]
        options = {"n_points": self.n_points, "n_arrows": self.n_arrows, "color": self.color}
        return build_map_chart(
            self._geometry, self.plane, width, cluster=self.cluster, layers=layers, **options
        )

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        checkboxes = [self._create_checkbox(layer, layer.replace("centers", "centres")) for layer in LAYERS]
        axis_menus = [self._create_axis_menu(0, "across"), self._create_axis_menu(1, "up")]
        return [*self._create_embedding_menus(), *axis_menus, self._create_color_menu(), *checkboxes]

    def _create_embedding_menus(self) -> list[ipywidgets.Widget]:
        if not (names := list_embeddings(self.profile)):
            return []

        def get_choice() -> str | None:
            return self.coordinates if isinstance(self.coordinates, str | None) else "custom"

        def set_choice(name: str | None) -> None:
            if name != get_choice():
                self.coordinates = name

        choices = [*zip(names, names, strict=True), ("principal components", None)]
        menu, refresh_menu = self._create_menu("on", lambda: choices, get_choice, set_choice)
        self._menu_refreshers += (refresh_menu,)
        return [menu]

    def _create_color_menu(self) -> ipywidgets.Widget:
        def list_choices() -> list[tuple[str, Any]]:
            return [
                ("cluster", None),
                *((variable.title, variable.name) for variable in self.profile.variables),
            ]

        def set_color(name: Any) -> None:
            self.color = name
            if name is not None:
                self.selection.variable = name

        def follow_selection() -> None:
            if self.color is not None and not self.selection._is_variable_automatic:
                self.color = self.variable

        menu, refresh_menu = self._create_variable_menu(
            "colour by", list_choices, lambda: self.color, set_color
        )
        self._observe_traits(self, ["color", "profile"], refresh_menu)
        self._observe_traits(self.selection, "variable", follow_selection)
        return menu

    def _create_axis_menu(self, axis: int, label: str) -> ipywidgets.Dropdown:
        def list_choices() -> list[tuple[str, int]]:
            shares = get_component_shares(self._geometry) if self.coordinates is None else ()
            return [(f"component {n} ({format_percent(share)})", n) for n, share in enumerate(shares, 1)]

        def set_component(number: int) -> None:
            current, other = self.components[axis], self.components[1 - axis]
            self.components = (number, current if other == number else other)[:: -1 if axis else 1]

        def refresh_axis_menu() -> None:
            menu.layout.display = None if self.coordinates is None else "none"
            refresh_choices()

        menu, refresh_choices = self._create_menu(
            label, list_choices, lambda: self.components[axis], set_component
        )
        refresh_axis_menu()
        self._menu_refreshers += (refresh_axis_menu,)
        return menu
