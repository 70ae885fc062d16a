"""The stability chart, which is computed incrementally so that the kernel stays responsive."""

import threading
from typing import Any

import traitlets

from ..charts.stability import build_stability_chart
from ..explain.profile import ClusterProfile
from ..explain.stability.verdicts import DEFAULT_COUNTS, MIN_CLUSTER_ROWS, MIN_ROWS
from ..explain.wording import format_count
from ..scene.primitives import Key, Scene
from .idle import schedule_callback
from .selection import Selection
from .view import View
lazy from ..explain.stability.config import StabilityConfig
lazy from ..explain.stability.study import Stability

# Fits run in time slices, between which the kernel handles widget messages.
_SLICE_SECONDS, _SLICE_INTERVAL_SECONDS = 0.08, 0.005


class StabilityChart(View):
    """The selected number of clusters, and the evidence on each number. A click on a number loads it.

    Parameters
    ----------
    source : Stability or ClusterProfile
        A profile's table is tested on a sample of at most 2,000 rows: with its estimator if that can
        be refitted, and otherwise with the default method. In a notebook the columns appear as they are finished.
    selection : Selection, optional
        A click sets its `solution` to an estimator fitted on all the rows.
    **options : dict
        `width` in pixels, and `layout`.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> stability = cw.Stability(cw.datasets.load_votes(), n_clusters=[2, 3], n_resamples=5)
    >>> chart = cw.StabilityChart(stability)
    >>> chart.load(2)
    >>> chart.selection.solution.n_components_
    2
    """

    title = "How many?"
    depends_on = ()

    profile: Any = traitlets.Instance(ClusterProfile, allow_none=True)

    def __init__(
        self, source: Stability | ClusterProfile, selection: Selection | None = None, **options: Any
    ) -> None:
        self._study: Stability | None = None
        self._config: StabilityConfig | None = None
        self._models_by_count: dict[int, Any] = {}
        self._studied_profile: ClusterProfile | None = None
        self._has_study_clusters = False
        self._is_scheduled = self._has_failed = False
        # JupyterLab may deliver widget messages on another thread than the cells'.
        self._lock = threading.RLock()
        if isinstance(source, ClusterProfile):
            options["profile"] = source
        elif isinstance(source, Stability):
            self._study = source
        else:
            raise TypeError(
                f"source must be a Stability or a ClusterProfile, not {type(source).__name__}. "
                "Create one with Stability(table)."
            )
        super().__init__(selection, **options)

    @traitlets.observe("profile")
    def _clear_failure(self, _: object) -> None:
        self._has_failed = False

    @classmethod
    def applies(cls, profile: ClusterProfile) -> bool:
        return len(profile.source.rows.cluster_codes) >= MIN_ROWS

    @property
    def stability(self) -> Stability:
        """The finished study. Reading this blocks until all fits are done."""
        with self._lock:
            study = self._get_current_study()
            study.finish()
        self._redraw()
        return study

    def load(self, n_clusters: int) -> None:
        """Set `selection.solution` to an estimator fitted on all rows.

        Parameters
        ----------
        n_clusters : int
            The number of clusters.
        """
        with self._lock:
            study = self._get_current_study()
            if n_clusters not in self._models_by_count:
                config = self._config
                self._models_by_count[n_clusters] = (
                    study.solution(n_clusters) if config is None else config.get_solution(study, n_clusters)
                )
        # Assigning an equal value does not notify observers, so `solution` is reset first.
        self.selection.solution = None
        self.selection.solution = self._models_by_count[n_clusters]

    def _handle_pick(self, key: Key) -> None:
        if isinstance(n_clusters := key["n_clusters"], int):
            self.load(n_clusters)

    def _is_active(self, key: Key) -> bool:
        """Outline the number of clusters on screen, after merges, unless they come from another method."""
        if self._has_study_clusters and (segmentation := self.selection.segmentation) is not None:
            return key["n_clusters"] == (~self.selection._get_profile(segmentation).unassigned).sum()
        solution = self.selection.solution
        return solution is not None and self._models_by_count.get(key["n_clusters"]) is solution  # type: ignore[call-overload]

    def draw(self, width: float) -> Scene:
        if not self._resume_study():
            self._get_current_study().finish()
        study = self._study
        if study is None:
            return build_stability_chart(DEFAULT_COUNTS, {}, width, conclusion="Testing…", note="")
        conclusion = study.conclusion
        if replaced_method := self._describe_replaced_method():
            conclusion = f"With {study.method} in place of {replaced_method}: {conclusion}"
        if not study.is_finished:
            conclusion = f"Testing… {len(study._results)} of {len(study.n_clusters)} done."
        return build_stability_chart(
            study.n_clusters,
            study._results,
            width,
            selected=study.selected
            if study.selected in study.n_clusters or not study.is_finished
            else study.best,
            conclusion=conclusion,
            note=self._format_note(study),
        )

    def scene(self, width: float | None = None) -> Scene:
        _ = self.stability
        return super().scene(width)

    def _set_paused(self, is_paused: bool) -> None:
        super()._set_paused(is_paused)
        self._resume_study()

    @property
    def _is_current(self) -> bool:
        return self.profile is None or self._studied_profile is self.profile

    @property
    def _is_finished(self) -> bool:
        return self._is_current and self._study is not None and self._study.is_finished

    def _get_current_study(self) -> Stability:
        """Return the study of `profile`. Profiles that differ only in their cluster count share one."""
        if not self._is_current:
            profile, config = self.profile, StabilityConfig.from_profile(self.profile)
            solution = self.selection.solution if profile.model is None else profile.model
            is_from_study = any(solution is model for model in self._models_by_count.values())
            if self._config is None or not (is_from_study or config.is_equivalent(self._config)):
                self._study, self._config, self._models_by_count = None, None, {}
                self._study, self._config = config.create_study(), config
            assert self._study is not None
            self._studied_profile = profile
            self._has_study_clusters = is_from_study or config.estimator is not None
            if not is_from_study:
                config.add_clusters(self._study)
        assert self._study is not None
        return self._study

    def _schedule_slice(self) -> bool:
        """Schedule `_run_slice` on the event loop. Return False if there is none, as in a script."""
        self._is_scheduled = self._is_scheduled or schedule_callback(_SLICE_INTERVAL_SECONDS, self._run_slice)
        return self._is_scheduled

    def _run_slice(self) -> None:
        self._is_scheduled = False
        if self._is_paused or self.comm is None:
            return
        self._has_failed = True
        with self._lock, self._report_errors():
            previous_progress = self._get_progress()
            self._get_current_study().advance(_SLICE_SECONDS)
            self._has_failed = False
        if not self._has_failed and self._get_progress() != previous_progress:
            self._redraw()
        self._resume_study()

    def _resume_study(self) -> bool:
        """Schedule any unfinished work. Return False if it must run synchronously instead."""
        return self._is_finished or self._has_failed or self._is_paused or self._schedule_slice()

    def _get_progress(self) -> tuple[Any, ...]:
        study = self._study
        return (study, self._is_current, *(() if study is None else (study.n_clusters, len(study._results))))

    def _describe_replaced_method(self) -> str:
        """Describe the source of the clusters if it cannot be refitted, and otherwise return ""."""
        if self._config is None or self._config.estimator is not None:
            return ""
        adapter = self._config.profile.adapter
        return "the given labels" if adapter is None else f"this {adapter.name}"

    def _format_note(self, study: Stability) -> str:
        n_rows = (
            study.n_rows
            if self.profile is None or not self.profile.source.rows.is_sample
            else self.profile.n_rows
        )
        rows = format_count(study.n_tested, "rows" if self.profile is None else self.profile.unit_name)
        rows = f"all {rows}" if study.n_tested == n_rows else f"a sample of {rows} of {n_rows:,}"
        return (
            f"{study.method} on {rows}, with {study.n_resamples} resamples"
            + ": this tests the table, not the clusters that were given"
            * bool(self._describe_replaced_method())
            + ". ★ marks the number that the method selects."
            " Noise has the table's spread and correlations, but no clusters."
            f" Stable is above both dashed lines, with at least {MIN_CLUSTER_ROWS} rows a cluster."
        )
