"""The outcomes by cluster."""

import traitlets

from ..charts.outcomes import build_outcomes_chart
from ..explain.profile import ClusterProfile
from ..scene.primitives import Scene
from .view import ProfileView


class OutcomesChart(ProfileView):
    """Each outcome's mean in each cluster, with its interval, median, total and index. A click selects both.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show, created with `outcomes`.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        Initial values of the attributes, and `width` in pixels.

    Attributes
    ----------
    page : int, default=0
        The page index. A page holds 40 clusters.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> profile = cw.ClusterProfile(cw.datasets.load_cars(), "body-style", outcomes=["price"])
    >>> OutcomesChart(profile).scene().title
    'Outcomes by cluster'
    """

    title = "Outcomes"
    depends_on = ()

    page = traitlets.Int(0, min=0)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return bool(profile.outcomes)

    def draw(self, width: float) -> Scene:
        return build_outcomes_chart(self.shown, width, page=self.page)
