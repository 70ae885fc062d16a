"""The specificity table as a heat map."""

from collections.abc import Sequence

import ipywidgets
import traitlets

from ..charts.overview import build_overview_chart
from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from .view import ProfileView


class SpecificityOverview(ProfileView):
    """Every cluster against every variable, with similar clusters adjacent. A click selects both.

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
    top : int, default=30
        The number of variables to show: those that are most specific for some cluster.
    page : int, default=0
        The page index. Clusters are paginated if they do not fit the width.
    """

    title = "Overview"
    depends_on = ("against",)

    top = traitlets.Int(30, min=1)
    page = traitlets.Int(0, min=0)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        # Two clusters differ from the whole in the same variables, which the specificity chart lists.
        return len(profile.clusters) > 2 and len(profile.variables) > 1

    def draw(self, width: float) -> Scene:
        return build_overview_chart(self.shown, width, against=self.against, top=self.top, page=self.page)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        return [self._create_dropdown("top", "top", {"10": 10, "30": 30, "60": 60, "120": 120})]
