"""The charts of an ordinal mixture's components: answers, scale usage and latent densities."""

from collections.abc import Hashable, Sequence
from typing import Any

import ipywidgets
import traitlets

from ..charts.latent import build_density_chart
from ..charts.ratings import (
    build_corrected_chart,
    build_probability_chart,
    build_stacked_chart,
    build_usage_chart,
)
from ..explain.profile import ClusterProfile
from ..explain.ratings import Ratings, get_ordinal_mixture
from ..scene.primitives import Key, Scene
from .selection import Selection
from .view import ProfileView

_CHARTS = {
    "answers, stacked": "stacked",
    "answers, item by item": "probabilities",
    "scale usage": "usage",
    "corrected for scale usage": "corrected",
    "latent density": "density",
}


class RatingsChart(ProfileView):
    """The components of an `OrdinalMixture`, in five charts. A click selects the component and the item.

    The profile's labels must be the fitted mixture itself: ``ClusterProfile(table, mixture)``.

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
    chart : {"stacked", "probabilities", "usage", "corrected", "density"}, default="stacked"
        The answers as diverging bars; the answers as a small bar chart for each item and component; each
        component's scale usage; the answers divided by the scale usage; or one item's latent Gaussians.
    item : column name
        The item whose density is shown. It follows the selected variable, whenever that is an item.
    page : int, default=0
        The page index. Items are paginated.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> survey = cw.datasets.make_ratings()
    >>> mixture = cw.OrdinalMixture(3).fit(survey.filter(like="burger:"))
    >>> ratings = cw.RatingsChart(cw.ClusterProfile(survey, mixture), chart="density", item="burger: fresh")
    >>> ratings.scene().title
    'The latent scale behind “burger: fresh”'
    """

    title = "Ratings"
    depends_on = ()

    chart = traitlets.Enum(tuple(_CHARTS.values()), "stacked")
    item: Any = traitlets.Any()
    page = traitlets.Int(0, min=0)

    def __init__(self, profile: ClusterProfile, selection: Selection | None = None, **options: Any) -> None:
        super().__init__(profile, selection, **options)
        if self.item is None:
            self._sync_item_with_variable()
        self._observe_traits(self.selection, "variable", self._sync_item_with_variable)

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return get_ordinal_mixture(profile) is not None

    def draw(self, width: float) -> Scene:
        ratings = Ratings.from_profile(self.shown)
        if self.chart == "density":
            return build_density_chart(ratings, width, self._resolve_item())
        if self.chart == "usage":
            return build_usage_chart(ratings, width)
        builders = {
            "stacked": build_stacked_chart,
            "probabilities": build_probability_chart,
            "corrected": build_corrected_chart,
        }
        return builders[self.chart](ratings, width, self.page)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        def list_choices() -> list[tuple[str, Hashable]]:
            return [(str(item), item) for item in self._list_items()]

        menu, refresh_choices = self._create_menu(
            "item", list_choices, self._resolve_item, lambda item: self._handle_pick({"item": item})
        )

        def refresh_item_menu() -> None:
            menu.layout.display = None if self.chart == "density" else "none"
            refresh_choices()

        refresh_item_menu()
        self._observe_traits(self, ["chart", "item", "profile"], refresh_item_menu)
        return [self._create_dropdown("chart", "show", _CHARTS), menu]

    def _handle_pick(self, key: Key) -> None:
        if "item" in key and any(variable.name == key["item"] for variable in self.profile.variables):
            key = {**key, "variable": key["item"]}
        super()._handle_pick(key)

    @traitlets.validate("item")
    def _validate_item(self, proposal: dict[str, Any]) -> Hashable:
        return Ratings.from_profile(self.profile).validate_item(proposal["value"])

    def _list_items(self) -> tuple[Hashable, ...]:
        return Ratings.from_profile(self.profile).items if self.applies(self.profile) else ()

    def _resolve_item(self) -> Hashable:
        """Return `item`, or the first item if the current mixture lacks it."""
        items = self._list_items()
        return self.item if self.item in items else next(iter(items), None)

    def _sync_item_with_variable(self) -> None:
        if self.selection.variable in self._list_items():
            self.item = self.selection.variable
