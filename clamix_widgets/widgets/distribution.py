"""The distribution step plot."""

from collections.abc import Sequence

import ipywidgets

from ..charts.distribution import build_distribution_chart
from ..scene.primitives import Scene
from .view import ProfileView


class DistributionPlot(ProfileView):
    """The selected variable in the selected cluster and in its reference, with the area between them shaded.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to show.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        `width` in pixels, and `layout`.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> plot = cw.DistributionPlot(cw.ClusterProfile(cw.datasets.load_cars(), "fuel-type"))
    >>> plot.selection.variable = "price"
    >>> plot.scene().title
    'price'
    """

    title = "Distribution"
    _default_width = 520
    _min_width = 260
    _max_width = 860

    def draw(self, width: float) -> Scene:
        return build_distribution_chart(self.shown, self.cluster, self.variable, width, against=self.against)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        def list_choices() -> list[tuple[str, object]]:
            return [(variable.title, variable.name) for variable in self.profile.variables]

        menu, refresh_menu = self._create_variable_menu(
            "variable",
            list_choices,
            lambda: self.variable,
            lambda name: self._handle_pick({"variable": name}),
        )
        self._observe_traits(self.selection, "variable", refresh_menu)
        self._observe_traits(self, "profile", refresh_menu)
        return [menu]
