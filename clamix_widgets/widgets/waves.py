"""The comparison of one segmentation across waves of data."""

import warnings
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
import traitlets

from ..charts.frame import cluster_colors
from ..charts.waves import ClusterStyle, build_waves_chart
from ..explain.editing import apply_segmentation
from ..explain.waves import PoorFitWarning, Waves, order_clusters, profile_waves
from ..scene.primitives import Key, Scene
from ..scene.theme import UNASSIGNED, get_palette_color
from ..segmentation.segmentation import Segmentation
from ..tables.limits import format_truncated_list
from .selection import Selection
from .view import View


def compare_waves(
    segmentation: Segmentation,
    waves: Any,
    *,
    by: Hashable = None,
    weights: Hashable = None,
    selection: Selection | None = None,
) -> WaveComparison:
    """Assign the rows of several waves to one segmentation, and show how its clusters change.

    Every wave is counted by the segmentation's schema, so on the same intervals. The first is the baseline.

    Parameters
    ----------
    segmentation : Segmentation
        From `Explorer.segmentation` or `load_segmentation`.
    waves : dict of {name: table}, or table
        The tables in order of time, or one table with the column `by`. They may be lazy.
    by : column name, optional
        The column that gives each row's wave. Waves are sorted, or in the order of a categorical.
    weights : column name, optional
        The row weights of every wave.
    selection : Selection, optional
        The selection of an explorer of `segmentation`, with which to share the cluster, merges and names.

    Returns
    -------
    WaveComparison
        A view, with the numbers in `shares`, `changes` and `fit`.

    Warns
    -----
    PoorFitWarning
        If many rows of a later wave are far from every cluster.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cars = cw.datasets.load_cars()
    >>> segmentation = cw.explore(cars, n_clusters=3).segmentation
    >>> cw.compare_waves(segmentation, {"2025": cars[::2], "2026": cars[1::2]}).shares.shape
    (6, 6)
    """
    profiles = profile_waves(segmentation, waves, by, weights)
    if message := profiles.format_fit_warning():
        warnings.warn(message, PoorFitWarning, stacklevel=2)
    return WaveComparison(profiles, selection)


class WaveComparison(View):
    """Each cluster's share by wave, and what changed inside the selected cluster. `compare_waves` creates it.

    Parameters
    ----------
    waves : Waves
        The profile of each wave.
    selection : Selection, optional
        Views that share a selection are linked.
    **options : dict
        Initial values of the attributes, and `width` in pixels.

    Attributes
    ----------
    wave : wave name
        The wave that is compared with the first. By default, the last.
    page : int, default=0
        The page index. Clusters are paginated if they do not fit three rows of panels.
    """

    title = "Waves"
    depends_on = ("cluster", "variable")

    wave: Any = traitlets.Any()
    page = traitlets.Int(0, min=0)

    def __init__(self, waves: Waves, selection: Selection | None = None, **options: Any) -> None:
        self._waves = waves
        self._variable: Any = None
        selection = Selection() if selection is None else selection
        if not isinstance(selection, Selection):
            raise TypeError(f"selection must be a clamix_widgets.Selection, not {type(selection).__name__}.")
        # A cluster that only a later wave has can be selected too.
        for profile in waves.profiles.values():
            selection._replace_view_profile(None, profile)
        options.setdefault("wave", list(waves.profiles)[-1])
        super().__init__(selection, **options)
        self._cleanups += [
            partial(selection._replace_view_profile, each, None) for each in waves.profiles.values()
        ]

    @property
    def shares(self) -> pd.DataFrame:
        """The clusters' shares, indexed by cluster and wave.

        The columns are rows, share, lower and upper (a 95% interval), change since the first wave, and the
        p_value of that change, corrected for the number of clusters.
        """
        return self._waves.compute_shares(self.selection.segmentation)

    @property
    def fit(self) -> pd.DataFrame:
        """By wave: far_share, the share of rows far from every cluster, its lower and upper limit, and is_poor."""
        return self._waves.fit.copy()

    def changes(self, cluster: Hashable, wave: Hashable = None) -> pd.DataFrame:
        """Compare the distributions inside a cluster with those of the first wave.

        Parameters
        ----------
        cluster : cluster label
            The cluster.
        wave : wave name, optional
            By default, the attribute `wave`.

        Returns
        -------
        DataFrame
            Indexed by variable, significant changes first. `distance` is the total variation distance, and
            `p_value` is corrected for the number of variables. `value` is the value whose share changed most,
            from `before` to `after`. Empty if the cluster has no rows in one of the two waves.
        """
        clusters = self.selection.segmentation._merged[0]
        cluster = clusters.labels[clusters.get_index(cluster)]
        wave = self.wave if wave is None else self._check_wave(wave)
        rows = {}
        for change in self._waves.find_changes(self.selection.segmentation, cluster, wave):
            # Of two equal changes, such as those of no and yes, the increase is reported.
            code = np.abs(change.after - change.before + 1e-12).argmax()
            values = change.value_labels[code], change.before[code], change.after[code]
            rows[change.variable.name] = (change.distance, change.p_value, *values)
        index = pd.Index(list(rows), name="variable", tupleize_cols=False)
        return pd.DataFrame(list(rows.values()), index, ["distance", "p_value", "value", "before", "after"])

    def draw(self, width: float) -> Scene:
        selection, shares, styles = self.selection, self.shares, self._get_styles()
        cluster = selection.cluster if selection.cluster in styles else next(iter(styles))
        changes = self._waves.find_changes(selection.segmentation, cluster, self.wave)
        names = [change.variable.name for change in changes]
        is_chosen = not selection._is_variable_automatic and selection.variable in names
        self._variable = selection.variable if is_chosen else next(iter(names), None)
        return build_waves_chart(
            shares,
            styles,
            changes,
            cluster=cluster,
            variable=self._variable,
            wave_index=list(self._waves.profiles).index(self.wave),
            warning=self._waves.format_fit_warning(),
            width=width,
            page=self.page,
        )

    @traitlets.validate("wave")
    def _validate_wave(self, proposal: Any) -> Hashable:
        return self._check_wave(proposal.value)

    def _check_wave(self, wave: Hashable) -> Hashable:
        if wave not in (later_waves := list(self._waves.profiles)[1:]):
            raise ValueError(
                f"wave must be one after the first: {format_truncated_list(later_waves, 12)}; got {wave!r}."
            )
        return wave

    def _get_styles(self) -> dict[Hashable, ClusterStyle]:
        """Give each cluster, in the order of `shares`, the color that it has in the selection's other views."""
        selection = self.selection
        profiles = [
            apply_segmentation(each, selection.segmentation) for each in self._waves.profiles.values()
        ]
        linked_profile = selection._get_profile(selection.segmentation)
        colors = dict(zip(linked_profile.clusters, cluster_colors(linked_profile), strict=True))
        styles = {}
        for label in order_clusters(selection.segmentation, profiles):
            profile = next(each for each in profiles if label in each.clusters)
            if label not in colors:
                palette = map(get_palette_color, range(len(colors) + 1))
                unused_color = next((color for color in palette if color not in colors.values()), UNASSIGNED)
                colors[label] = (
                    UNASSIGNED if profile.unassigned[profile.get_cluster_index(label)] else unused_color
                )
            styles[label] = ClusterStyle(profile.format_title(label), colors[label])
        return styles

    def _handle_pick(self, key: Key) -> None:
        super()._handle_pick(key)
        # A pick of the selection's automatic variable changes no trait.
        if key.get("variable", self._variable) != self._variable:
            self._redraw()

    def _is_active(self, key: Key) -> bool:
        return key["variable"] == self._variable if "variable" in key else super()._is_active(key)

    def _create_controls(self) -> Sequence[ipywidgets.Widget]:
        first, *later = self._waves.profiles
        choices = {str(wave): wave for wave in later}
        return [self._create_dropdown("wave", f"compare {first} with", choices)] if len(later) > 1 else []
