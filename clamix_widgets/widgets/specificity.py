"""The specificity barchart."""

from collections.abc import Sequence

import ipywidgets
import traitlets

from ..charts.specificity import build_specificity_chart
from ..scene.primitives import Scene
from .view import ProfileView


class SpecificityChart(ProfileView):
    """The specificity of each variable for the selected cluster. A click selects the variable.

    The order is the selection's `sort` and `reverse`.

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
    top : int or None, default=12
        The number of variables to show; None for all, up to 1,000.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> chart = cw.SpecificityChart(cw.ClusterProfile(cw.datasets.load_cars(), "fuel-type"), top=5)
    >>> chart.scene().title
    'What sets diesel apart'
    """

    title = "Specificity"
    depends_on = ("cluster", "against", "sort", "reverse")
    _default_width = 480
    _min_width = 220
    _max_width = 760

    top = traitlets.Int(12, min=1, allow_none=True)

    def draw(self, width: float) -> Scene:
        sort, reverse, top = self.selection.sort, self.selection.reverse, min(self.top or 1000, 1000)
        return build_specificity_chart(
            self.shown, self.cluster, width, against=self.against, sort=sort, reverse=reverse, top=top
        )

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        self._frame.add_class("cw-scrollable")
        sort_orders = {"above chance": "adjusted", "raw s": "raw", "name": "name", "table order": "table"}
        return [
            self._create_dropdown("sort", "sort", sort_orders),
            self._bind_control(
                ipywidgets.ToggleButton(description="↑↓", tooltip="Reverse the order"), "reverse"
            ),
            self._create_dropdown("top", "top", {"5": 5, "7": 7, "12": 12, "25": 25, "all": None}),
        ]
