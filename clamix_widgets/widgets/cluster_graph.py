"""The neighbourhood graph of the clusters."""

from collections.abc import Hashable, Sequence

import ipywidgets
import traitlets

from ..charts.cluster_graph import build_graph_chart
from ..charts.glyphs import GLYPHS
from ..scene.primitives import Scene
from .neighborhood_view import NeighborhoodView


class ClusterGraph(NeighborhoodView):
    """Clusters as nodes, with edges weighted by the share of rows near the boundary between two clusters.

    A click on a node selects its cluster, and a click on an edge compares the two.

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
    nodes : {"size", "variable"}
        Whether a node shows its cluster's size, or the distribution of the selected variable.
    glyph : {"auto", "pie", "bars"}
        "auto" is a box for a number, a pie for a category, and bars for ordered values and distributions.
    space : {"auto", "standardized", "raw", "categories"}
        The space in which distances are measured. By default, that of the clustering.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> graph = cw.ClusterGraph(cw.ClusterProfile(cw.datasets.load_cars(), "body-style"))
    >>> graph.show("price")
    >>> graph.scene().title
    'price across neighbouring clusters'
    """

    title = "Graph"
    depends_on = ("cluster", "variable")
    _min_clusters = 3
    _max_width = 1340

    nodes = traitlets.Enum(("size", "variable"), "size")
    glyph = traitlets.Enum(GLYPHS, "auto")

    def show(self, variable: Hashable | None) -> None:
        """Select a variable and show its distribution in the nodes.

        Parameters
        ----------
        variable : column name or None
            None shows the cluster sizes.
        """
        if variable is not None:
            self.selection.variable = variable
        self.nodes = "size" if variable is None else "variable"

    def draw(self, width: float) -> Scene:
        return build_graph_chart(
            self._geometry, width, cluster=self.cluster, variable=self._get_node_variable(), glyph=self.glyph
        )

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        def list_choices() -> list[tuple[str, Hashable]]:
            return [
                ("cluster size", None),
                *((variable.title, variable.name) for variable in self.profile.variables),
            ]

        def refresh_controls() -> None:
            refresh_menu()
            glyph_menu.layout.display = "none" if self.nodes == "size" else None

        menu, refresh_menu = self._create_variable_menu(
            "nodes show", list_choices, self._get_node_variable, self.show
        )
        glyph_menu = self._create_dropdown(
            "glyph", "as", {"what suits it": "auto", "pies": "pie", "bars": "bars"}
        )
        refresh_controls()
        self._observe_traits(self, ["nodes", "profile"], refresh_controls)
        self._observe_traits(self.selection, "variable", refresh_controls)
        return [menu, glyph_menu]

    def _get_node_variable(self) -> Hashable | None:
        return self.variable if self.nodes == "variable" else None
