"""The explorer: every view of one clustering, linked by one selection."""

from collections.abc import Callable, Hashable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import ipywidgets
import traitlets

from ..charts.first_screen import build_first_screen, stack_scenes
from ..explain.build import build_profile
from ..explain.editing import create_segmentation, remove_edits
from ..explain.profile import ClusterProfile
from ..explain.splitting import split_cluster
from ..scene.primitives import Scene
from ..segmentation.segmentation import Segmentation
from ..tables.schema.inference import DEFAULT_BINS
from ..tables.schema.schema import Schema
from .distribution import DistributionPlot
from .explorer_exports import build_export_sections
from .export import ExportMenu
from .header import Header
from .selection import Selection
from .selector import ClusterSelector
from .specificity import SpecificityChart
from .stored_edits import StoredEdits
from .subspaces import adapt_solution
from .summary import ClusterSummary
from .tabs import Tabs
from .view import Drawable, ProfileView, View, check_profile
lazy from ..report.export import write_report


def explore(
    table: Any,
    labels: Any = None,
    *,
    method: str = "auto",
    n_clusters: int | None = None,
    schema: Schema | None = None,
    weights: Any = None,
    bins: int | Mapping[Hashable, Any] = DEFAULT_BINS,
    inputs: Any = None,
    include: Any = (),
    exclude: Any = (),
    outcomes: Any = (),
    frequency_weights: bool = False,
    feature_names: Any = None,
    compare: Mapping[str, Any] | None = None,
    title: str | None = None,
    random_state: int | None = 0,
) -> Explorer:
    """Explain a table's clusters in linked views, clustering it first if no labels are given.

    Parameters
    ----------
    table : DataFrame, array, Distributions, sparse matrix, AnnData, or a Polars, Arrow, DuckDB, Dask or Spark table
        The data. It is never modified.
    labels : column name, Series, array of shape (n_rows,), fitted estimator or Segmentation, optional
        The clustering to explain. Without it, `method` clusters the table.
    method : str, default="auto"
        The clustering method: "auto", "leaders", "ward", "kmeans", "kmedians", "neural-gas", "angle", "jaccard",
        "principal", "ratings" or "dense-units". "auto" is `LatentClassMixture`, or `Leaders` for `Distributions`.
    n_clusters : int, optional
        The number of clusters to fit. By default the method selects it. The explorer has a menu to change it.
    schema : Schema, optional
        The column types, levels and bin edges, as from `infer_schema`. Columns that it does not describe
        are inferred.
    weights : column name, Series or array of shape (n_rows,), optional
        Row weights, for the fit and for every share, mean and size.
    bins : int or dict, default=6
        The approximate number of intervals of a numeric column, or ``{column: number or edges}``.
    inputs : list of column names, optional
        The columns to cluster on, or that `labels` were computed from. The others are background variables.
    include : list of column names, default=()
        Columns to keep that would be excluded as identifiers, free text or constants.
    exclude : list of column names, default=()
        Columns to ignore.
    outcomes : list of column names, default=()
        Columns such as revenue or churn, to show in their own units for every cluster. They are not clustered on.
    frequency_weights : bool, default=False
        True if a weight counts identical rows. Otherwise the scale of the weights has no meaning.
    feature_names : list, optional
        The names of the columns of a sparse matrix or an array. By default, their indices.
    compare : dict, optional
        Other clusterings of the table, as ``{name: labels or fitted estimator}``, for the Crosstab view.
    title : str, optional
        The heading of exported reports.
    random_state : int or None, default=0
        The seed of the fit. With None, the clusters can differ between runs.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> explorer = cw.explore(cw.datasets.load_cars(), n_clusters=4)
    >>> explorer.selection.rename(0, "first")
    >>> len(explorer.rows) == (explorer.labels == "first").sum().item()
    True
    """
    profile, refit = build_profile(
        table,
        labels,
        method=method,
        n_clusters=n_clusters,
        schema=schema,
        weights=weights,
        bins=bins,
        inputs=inputs,
        include=include,
        exclude=exclude,
        outcomes=outcomes,
        frequency_weights=frequency_weights,
        feature_names=feature_names,
        random_state=random_state,
    )
    return Explorer(profile, refit=refit, compare=compare, title=title)


class Explorer(Drawable):
    """The cluster selector, specificity chart, distribution plot and summary, above tabs of further views.

    `explore` is the usual way to create one.

    Parameters
    ----------
    profile : ClusterProfile
        The initial clustering.
    selection : Selection, optional
        A new selection, or one whose views show `profile`.
    refit : callable, optional
        Takes a number of clusters and returns labels or a fitted estimator. It enables `recluster`.
    compare : dict, optional
        Other clusterings of the table, as ``{name: labels or fitted estimator}``, for the Crosstab view.
    title : str, optional
        The heading of exported reports.

    Attributes
    ----------
    selection : Selection
        The state of all views, with the edit history.
    selector : ClusterSelector
    specificity : SpecificityChart
    distribution : DistributionPlot
    summary : ClusterSummary
    """

    def __init__(
        self,
        profile: ClusterProfile,
        selection: Selection | None = None,
        *,
        refit: Callable[[int], Any] | None = None,
        compare: Mapping[str, Any] | None = None,
        title: str | None = None,
    ) -> None:
        super().__init__(selection)
        # Whether a container displays the panels that were created before this one is unknown.
        can_suspend = len(self.selection._widget_group.panels) == 1
        try:
            profile = remove_edits(check_profile(profile))
            self.selection._initialize(profile)
            if self.selection._get_base_profile() is not profile:
                raise ValueError(
                    "selection is linked to another profile. Pass a new Selection, or that profile."
                )
        except Exception:
            self.close()
            raise
        # Every other clustering is derived from this profile, so that it keeps the same variables.
        self._initial_profile, self._refit, self._title = profile, refit, title
        # Registered before the views' observers, so that the views have the new profile when they redraw.
        self._add_observer(self.selection, "segmentation", self._handle_segmentation_change)
        self._observe_traits(self.selection, "solution", self._load_solution)
        self.selector = ClusterSelector(profile, self.selection, width=236)
        self.specificity = SpecificityChart(profile, self.selection, width=330)
        self.distribution = DistributionPlot(profile, self.selection, width=360)
        self._charts = (self.selector, self.specificity, self.distribution)
        for view in self._charts:
            # With the controls below, the chart titles align and the focus order matches the visual order.
            controls, chart, error = view.children
            view.children = [chart, controls, error]
        self.summary = ClusterSummary(profile, self.selection)
        self._tabs = Tabs(self.selection, compare or {})
        self.selector._enable_split(self.split_cluster)
        can_refit = refit is not None
        sections = build_export_sections(self.selection, title, self._list_visible_views, can_refit)
        self._export_menu = ExportMenu(sections, self._report_errors)
        self._header = Header(self.selection, self.recluster if can_refit else None, self._export_menu)
        self._stored_edits = StoredEdits(
            self.selection, self._refit_profile if can_refit else None, self._report_errors
        )
        self._observe_traits(self.selection, "segmentation", self._stored_edits.schedule_update)
        self.children = [
            self._header,
            self._error,
            self._stored_edits.widget,
            ipywidgets.Box([*self._charts, self.summary], _dom_classes=("cw-first-screen",)),
            self._tabs,
        ]
        self.add_class("cw-explorer")
        if can_suspend:
            self.selection._widget_group.enable_suspension()

    @property
    def segmentation(self) -> Segmentation:
        """The current clustering with its merges and names, which can `predict` new rows."""
        return self.selection.segmentation

    @property
    def profile(self) -> ClusterProfile:
        """The profile of the current clusters, after merges and renames."""
        return self.selection._get_profile(self.segmentation)

    @property
    def labels(self) -> Any:
        """Each row's cluster after merges and renames: a Series with the table's index, or a lazy table."""
        return self.profile.labels

    @property
    def rows(self) -> Any:
        """The selected cluster's rows, in the type of table that was given."""
        return self.profile.select(self.selection.cluster)

    @property
    def tabs(self) -> tuple[str, ...]:
        """The titles of the tabs that apply to the current clustering."""
        return self._tabs.titles

    def view(self, title: str) -> Any:
        """Open a tab and return its view.

        Parameters
        ----------
        title : str
            One of `tabs`.

        Returns
        -------
        Drawable
        """
        return self._tabs.open_view(title)

    def recluster(self, n_clusters: int) -> None:
        """Fit the same method with another number of clusters, and show the result.

        Parameters
        ----------
        n_clusters : int
            The number of clusters.
        """
        self.selection._load_profile(self._refit_profile(n_clusters), {"solution": None})

    def split_cluster(self, cluster: Hashable, n_clusters: int = 2, *, method: str = "auto") -> None:
        """Cluster the rows of one cluster again, and replace it with its parts.

        The parts are named "2a" and "2b", or "big a" and "big b". The split can be undone, and `segmentation`
        saves and predicts it. The Parts view compares the parts with their parent.

        Parameters
        ----------
        cluster : cluster label
            The current label of the cluster.
        n_clusters : int, default=2
            The number of parts, from 2 to 26.
        method : str, default="auto"
            The clustering method, as in `explore`.
        """
        profile = split_cluster(
            self.selection._get_base_profile(), self.segmentation, cluster, n_clusters, method
        )
        segmentation = create_segmentation(profile)
        clusters = self.selection._apply_segmentation(profile, segmentation).clusters
        first_part = next((part for part in segmentation.base.splits[-1].parts if part in clusters), None)
        self.selection._load_segmentation(profile, segmentation, {"solution": None, "cluster": first_part})

    def to_html(self, path: str | PathLike[str], *, include_rows: bool = False) -> None:
        """Write a report as one HTML file that works offline.

        Parameters
        ----------
        path : str or path-like
            The output path, ending in .html or .htm.
        include_rows : bool, default=False
            Whether the report may contain rows of the table.
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"path must end in .html; got {str(path)!r}. For other formats, use write_report."
            )
        write_report(
            self.profile, path, against=self.selection.against, include_rows=include_rows, title=self._title
        )

    def scene(self, width: float | None = None) -> Scene:
        charts = [view.scene for view in self._charts]
        return build_first_screen(charts, self.summary.lines, max(width or 1000, 760))

    def _build_static_scene(self) -> Scene:
        scene, tab_view = self.scene(), self._tabs.current_view
        # `StabilityChart.scene` blocks until all resamples are fitted, so its scene on screen is used.
        if tab_view is None or tab_view.error:
            return scene
        return stack_scenes(
            scene, tab_view.scene(scene.width) if isinstance(tab_view, ProfileView) else tab_view._scene
        )

    def _load_solution(self) -> None:
        if self.selection.solution is not None:
            solution = adapt_solution(self.selection.solution, self._initial_profile)
            self.selection._load_profile(self._initial_profile.relabeled(solution), {})

    def _handle_segmentation_change(self, change: traitlets.Bunch) -> None:
        if change.old.base is change.new.base:
            return
        profile = self.selection._get_base_profile()
        if not profile.source.rows.is_sample:
            self._tabs.compare["previous clusters"] = self.selection._get_profile(change.old).labels
        for view in (*self._charts, self.summary):
            view.profile = profile
        self._tabs.load_profile(profile, keep_open=self.selection.solution is not None)

    def _list_visible_views(self) -> list[View]:
        return list(filter(None, (*self._charts, self._tabs.current_view)))

    def _refit_profile(self, n_clusters: int) -> ClusterProfile:
        if self._refit is None:
            raise ValueError(
                "recluster needs a method that accepts n_clusters, but this explorer shows given labels or a "
                "method without that parameter. To show another clustering, set selection.solution."
            )
        return self._initial_profile.relabeled(self._refit(n_clusters))
