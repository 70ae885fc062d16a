"""The shadow plot."""

from collections.abc import Sequence

import ipywidgets
import traitlets

from ..charts.shadows import SORTS, build_shadow_chart
from ..scene.primitives import Scene
from .neighborhood_view import NeighborhoodView


class ShadowPlot(NeighborhoodView):
    """Each cluster's sorted shadow values, with their mean. Low shadows mean a well separated cluster.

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
    order : {"label", "shadow", "size"}
        The order of the panels: by label, by ascending mean shadow, or by descending size.
    page : int, default=0
        The page index. Clusters are paginated if they do not fit five rows of panels.
    space : {"auto", "standardized", "raw", "categories"}
        The space in which distances are measured. By default, that of the clustering.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cw.ShadowPlot(cw.ClusterProfile(cw.datasets.load_votes(), "party")).scene().title
    'How well each cluster is separated'
    """

    title = "Shadows"
    depends_on = ()
    _min_clusters = 2

    order = traitlets.Enum(SORTS, "label")
    page = traitlets.Int(0, min=0)

    def draw(self, width: float) -> Scene:
        return build_shadow_chart(self._geometry, width, sort=self.order, page=self.page)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        return [
            self._create_dropdown(
                "order", "order by", {"label": "label", "mean shadow": "shadow", "size": "size"}
            )
        ]
