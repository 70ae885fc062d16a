"""A shaded mosaic of two groupings, and the rows of the tile that was clicked."""

from collections.abc import Hashable, Sequence
from operator import is_
from typing import Any

import ipywidgets
import traitlets

from ..charts.frame import cluster_colors, draw_note, start_chart
from ..charts.mosaic import build_mosaic_chart
from ..explain.crosstab import Crosstab, find_most_associated_variable, list_crosstab_variables
from ..explain.profile import ClusterProfile
from ..scene.primitives import Key, Scene
from ..tables.limits import format_truncated_list
from .selection import Selection
from .tile_rows import TileRows
from .view import ProfileView, View

_NO_GROUPING_MESSAGE = (
    "There is nothing to cross these clusters with. Give another clustering: "
    "explore(..., compare={name: labels})."
)


class MosaicPlot(ProfileView):
    """Two groupings as a mosaic, shaded at Pearson residuals of ±2 and ±4. A click on a tile gives its rows.

    Parameters
    ----------
    profile : Crosstab or ClusterProfile
        A `Crosstab` is shown unchanged. A profile's clusters, with their merges, are crossed with `other`.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        Initial values of the attributes, and `width` in pixels.

    Attributes
    ----------
    other : column name or key of `others`, optional
        By default the first of `others`, or else the background variable most associated with the clusters.
    others : dict
        Other clusterings of the table, as ``{name: labels or fitted estimator}``.
    dropna : bool, default=False
        Exclude the unassigned rows and those for which `other` is missing.
    tile : (label, label) or None
        The selected band and column. Groups that the chart pools are a frozenset of labels.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> mosaic = cw.MosaicPlot(cw.Crosstab("body-style", "drive-wheels", data=cw.datasets.load_cars()))
    >>> mosaic.tile = ("wagon", "4wd")
    >>> mosaic.rows["make"].tolist()
    ['subaru', 'subaru', 'toyota', 'toyota']
    """

    title = "Crosstab"
    depends_on = ()

    profile: Any = traitlets.Union([traitlets.Instance(ClusterProfile), traitlets.Instance(Crosstab)])
    other: Any = traitlets.Any()
    others: Any = traitlets.Dict()
    dropna = traitlets.Bool(False)
    tile: Any = traitlets.Any()

    def __init__(
        self, profile: ClusterProfile | Crosstab, selection: Selection | None = None, **options: Any
    ) -> None:
        self._crosstab_cache: tuple[tuple[Any, ...], Crosstab] | None = None
        self._scene_cache: tuple[tuple[Crosstab, float], Scene] | None = None
        tile = options.pop("tile", None)
        if isinstance(profile, Crosstab):
            View.__init__(self, selection, profile=profile, **options)
        elif isinstance(profile, ClusterProfile):
            super().__init__(profile, selection, **options)
            self._observe_traits(self.selection, ["cluster", "segmentation"], self._sync_tile_with_cluster)
        else:
            raise TypeError(
                f"profile must be a Crosstab or a ClusterProfile, not {type(profile).__name__}. "
                "Create one with Crosstab(labels_a, labels_b)."
            )
        self._preview = TileRows(self._report_errors)
        self.children = [*self.children, self._preview]
        self._observe_traits(self, "tile", self._handle_tile_change)
        self._observe_traits(
            self, ["profile", "other", "others", "dropna"], lambda: setattr(self, "tile", None)
        )
        self.tile = tile

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return len(profile.clusters) > 1 and bool(list_crosstab_variables(profile))

    @property
    def crosstab(self) -> Crosstab:
        """The contingency table and statistics that are drawn."""
        if isinstance(self.profile, Crosstab):
            return self.profile
        if (name := self._resolve_other()) is None:
            raise ValueError(_NO_GROUPING_MESSAGE)
        cache_key = (self.shown, name, self.others.get(name), self.dropna)
        if self._crosstab_cache is None or not all(map(is_, cache_key, self._crosstab_cache[0], strict=True)):
            arguments = (self.others[name], name) if name in self.others else (name,)
            self._crosstab_cache = (
                cache_key,
                Crosstab.from_profile(self.shown, *arguments, dropna=self.dropna),
            )
        return self._crosstab_cache[1]

    @property
    def rows(self) -> Any:
        """The rows of the selected tile."""
        if self.tile is None:
            raise ValueError("No tile is selected. Click one, or set tile = (label, label).")
        return self.crosstab.rows(*self.tile)

    def draw(self, width: float) -> Scene:
        if isinstance(self.profile, ClusterProfile) and self._resolve_other() is None:
            canvas, top = start_chart(width, "Crosstab")
            return canvas.scene(draw_note(canvas, top, _NO_GROUPING_MESSAGE))
        # A click changes `tile`, which only moves the outline, so the scene is cached.
        if self._scene_cache is None or self._scene_cache[0] != (self.crosstab, width):
            colors = None if isinstance(self.profile, Crosstab) else cluster_colors(self.shown)
            self._scene_cache = (self.crosstab, width), build_mosaic_chart(self.crosstab, width, colors)
        return self._scene_cache[1]

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        if isinstance(self.profile, Crosstab):
            return ()
        menu, refresh_menu = self._create_variable_menu(
            "cross with",
            lambda: [(str(name), name) for name in self._list_other_names()] or [("nothing", None)],
            self._resolve_other,
            lambda name: setattr(self, "other", name),
        )
        self._observe_traits(self, ["profile", "other", "others"], refresh_menu)
        return [menu, self._create_checkbox("dropna", "leave out missing and unassigned")]

    def _handle_pick(self, key: Key) -> None:
        self.tile = key["tile"]
        if isinstance(self.profile, ClusterProfile) and (name := self._resolve_other()) not in self.others:
            self.selection.variable = name

    @traitlets.validate("others", "dropna")
    def _validate_profile_option(self, proposal: dict[str, Any]) -> Any:
        if isinstance(self.profile, Crosstab):
            raise ValueError(
                f"{proposal['trait'].name} applies to a ClusterProfile, but profile is a Crosstab."
            )
        return proposal["value"]

    @traitlets.validate("other")
    def _validate_other(self, proposal: dict[str, Any]) -> Hashable:
        if (name := self._validate_profile_option(proposal)) is None:
            return None
        if not isinstance(name, Hashable):
            raise TypeError("other must be a name. To compare with labels, pass others={name: labels}.")
        if name in self.profile.excluded and name not in self.others:
            self.profile.variable(name)
        if name not in self._list_other_names():
            raise ValueError(
                f"other must be one of {format_truncated_list(self._list_other_names(), 12) or 'others'}; got {name!r}."
            )
        return name

    @traitlets.validate("tile")
    def _validate_tile(self, proposal: dict[str, Any]) -> Any:
        if (tile := proposal["value"]) is None:
            return None
        if not isinstance(tile, tuple | list) or len(tile) != 2:
            raise TypeError(f"tile must be a pair (label of a band, label of a column); got {tile!r}.")
        return self.crosstab._labeling_a.resolve_label(tile[0]), self.crosstab._labeling_b.resolve_label(
            tile[1]
        )

    def _list_other_names(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.others, *list_crosstab_variables(self.profile)]))

    def _resolve_other(self) -> Hashable:
        """Return `other`, or the default if it is None or is not available for the current profile."""
        if self.other is not None and self.other in self._list_other_names():
            return self.other
        return next(iter(self.others)) if self.others else find_most_associated_variable(self.profile)

    def _sync_tile_with_cluster(self) -> None:
        if self.tile is not None:
            is_drawn = self.shown.get_cluster_index(self.cluster) in self.crosstab._indices_a
            self.tile = (self.cluster, self.tile[1]) if is_drawn else None
            self._refresh_preview()

    def _handle_tile_change(self) -> None:
        if self.tile and isinstance(self.profile, ClusterProfile) and not isinstance(self.tile[0], frozenset):
            self.selection.cluster = self.tile[0]
        self._refresh_preview()

    def _refresh_preview(self) -> None:
        if self.tile is None:
            self._preview.clear()
        else:
            self._preview.show_tile(self.crosstab, *self.tile)
