"""Leisch's shaded barcharts."""

from collections.abc import Sequence
from dataclasses import fields
from typing import ClassVar

import ipywidgets
import traitlets

from ..charts.barchart import BarchartOptions, build_barchart
from ..explain.bars import BAR_ORDERS, CLUSTER_ORDERS
from ..scene.primitives import Scene
from .view import ProfileView

_DEFAULTS = BarchartOptions()


class ClusterBarchart(ProfileView):
    """A panel for each cluster and a bar for each variable. A click selects both.

    Each of Leisch's steps is an option, so a lesson can add them one at a time.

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
    by : {"cluster", "variable"}, default="cluster"
        Whether there is one panel per cluster or per variable.
    reference_points : bool, default=True
        Draw a dot at the reference's value.
    sort_clusters : {"mean", "size", "label"}
        The order of the clusters.
    sort_variables : {"similarity", "overall", "specificity", "table"}
        The order of the bars. The default is "similarity", or "table" if all variables are distributions.
    highlight : bool, default=True
        Colour only the bars that differ from the reference by `absolute` (0.25), or by `relative` (0.5) times it.
    top : int or None, default=40
        The number of bars in a panel: those that differ most between clusters. None for all, up to 1,000.
    page : int, default=0
        The page index. Panels are paginated above 1,000 bars.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> bars = cw.ClusterBarchart(cw.ClusterProfile(cw.datasets.load_votes(), "party"), highlight=False)
    >>> bars.by = "variable"
    """

    title = "Barcharts"
    depends_on: ClassVar[tuple[str, ...]] = ("against",)

    by = traitlets.Enum(("cluster", "variable"), _DEFAULTS.by)
    reference_points = traitlets.Bool(_DEFAULTS.reference_points)
    sort_clusters = traitlets.Enum(CLUSTER_ORDERS, _DEFAULTS.sort_clusters)
    sort_variables = traitlets.Enum(BAR_ORDERS)
    highlight = traitlets.Bool(_DEFAULTS.highlight)
    absolute = traitlets.Float(_DEFAULTS.absolute, min=0)
    relative = traitlets.Float(_DEFAULTS.relative, min=0)
    top = traitlets.Int(_DEFAULTS.top or 0, min=1, allow_none=True)
    page = traitlets.Int(_DEFAULTS.page, min=0)

    @traitlets.default("sort_variables")
    def _get_default_variable_order(self) -> str:
        all_distributions = all(variable.kind == "distribution" for variable in self.profile.variables)
        return "table" if all_distributions else _DEFAULTS.sort_variables

    def draw(self, width: float) -> Scene:
        options = BarchartOptions(
            **{field.name: getattr(self, field.name) for field in fields(BarchartOptions)}
        )
        return build_barchart(self.shown, width, against=self.against, options=options)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        variable_orders = {
            "similarity": "similarity",
            "overall value": "overall",
            "specificity": "specificity",
        }
        return [
            self._create_dropdown("by", "panels", {"clusters": "cluster", "variables": "variable"}),
            self._create_checkbox("reference_points", "reference points"),
            self._create_dropdown(
                "sort_clusters", "sort clusters", {"mean": "mean", "size": "size", "off": "label"}
            ),
            self._create_dropdown("sort_variables", "sort variables", variable_orders | {"off": "table"}),
            self._create_checkbox("highlight", "highlight"),
            self._create_dropdown("top", "top", {"20": 20, "40": 40, "80": 80, "all": None}),
        ]
