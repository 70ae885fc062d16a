"""The table of a cluster's most and least typical rows."""

from collections.abc import Sequence

import ipywidgets
import pandas as pd
import traitlets

from ..charts.members import build_members_chart
from ..explain.distances.members import build_members_frame
from ..scene.primitives import Scene
from .neighborhood_view import NeighborhoodView


class MemberTable(NeighborhoodView):
    """The selected cluster's rows nearest to its centre and farthest from it, by its most specific variables.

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
    n : int, default=5
        The number of most typical rows, and of least typical rows. At most 100.
    space : {"auto", "standardized", "raw", "categories"}
        The space in which distances are measured. By default, that of the clustering.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> table = cw.MemberTable(cw.ClusterProfile(cw.datasets.load_cars(), "body-style"), n=2)
    >>> table.to_frame().index.get_level_values("typical").tolist()
    ['most', 'most', 'least', 'least']
    """

    title = "Members"
    depends_on = ("cluster", "against")

    n = traitlets.Int(5, min=1, max=100)

    def to_frame(self) -> pd.DataFrame:
        """Return the displayed rows with all their columns.

        Returns
        -------
        DataFrame
        """
        return build_members_frame(self._geometry, self.cluster, self.n)

    def draw(self, width: float) -> Scene:
        return build_members_chart(
            self._geometry, width, cluster=self.cluster, against=self.against, n=self.n
        )

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        return [self._create_dropdown("n", "show", {f"{n} of each": n for n in (3, 5, 10, 25)})]
