"""The dot plot of markers."""

from collections.abc import Sequence
from typing import Any

import ipywidgets
import traitlets

from ..charts.dot_plot import build_dot_plot
from ..explain.markers import has_amounts
from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from .view import ProfileView

_MIN_SPIKED_VARIABLES = 10


class DotPlot(ProfileView):
    """Markers by cluster. A dot's area is the share of the cluster that is non-zero, and its colour the mean.

    A click on a dot selects its cluster and its variable.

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
    n : int, default=3
        The number of markers of each cluster: its most specific variables that are higher than in the
        reference. At most 20.
    variables : list of column names, optional
        The variables to show in place of the markers.
    page : int, default=0
        The page index. A page has 30 clusters.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cw.DotPlot(cw.ClusterProfile(cw.datasets.load_votes(), "party")).scene().title
    'Markers of each cluster'
    """

    title = "Markers"
    depends_on = ("against",)

    n = traitlets.Int(3, min=1, max=20)
    variables: Any = traitlets.List(default_value=None, allow_none=True)
    page = traitlets.Int(0, min=0)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        if (~profile.unassigned).sum() < 2:
            return False
        spiked = (
            variable
            for variable in profile.variables
            if has_amounts(variable) and any(each.left == each.right == 0 for each in variable.intervals)
        )
        return profile.source.is_sparse or len(list(spiked)) >= _MIN_SPIKED_VARIABLES

    def draw(self, width: float) -> Scene:
        return build_dot_plot(
            self.shown, width, against=self.against, n=self.n, variables=self.variables, page=self.page
        )

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        return [self._create_dropdown("n", "show", {f"{n} of each cluster": n for n in (1, 2, 3, 5, 10)})]
