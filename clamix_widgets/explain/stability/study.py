"""The stability study: which cluster counts give tighter clusters than noise, and reproducible ones."""

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from threadpoolctl import ThreadpoolController

from ...cluster.adapter import ModelAdapter, adapt_model
from ...cluster.adapter.steps import inherits_from
from ...cluster.checks import check_count
from ...cluster.empty_rows import find_empty_rows
from ...cluster.leaders.encoded_input import validate_table
from ...cluster.registry import fit_method
from ...core.sampling import sample_row_indices
from ...tables.alignment import align_weights, get_named_columns
from ...tables.frames import validate_column_names
from ...tables.schema.schema import Schema
from ..distances.features import encode_table_rows
from ..separation import Separation, sample_by_cluster, separate_clusters
from ..wording import format_count, format_list
from .mixture_refits import MixtureRefitTask
from .refits import RefitTask, fit_transform_features
from .schedule import FitSchedule
from .selection import get_fitted_count, select_count
from .verdicts import DEFAULT_COUNTS, MIN_ROWS, StabilityResult, format_conclusion, select_best_count

# The fits are too small to benefit from BLAS and OpenMP threads, which would only spin.
_get_threadpool_controller = cache(ThreadpoolController)


class Stability:
    """Test each cluster count: are the clusters separate, tighter than noise, and found again in resamples?

    The method selects its count as it does in `explore`, and the tests are the evidence on that count and on
    the others. Noise has the size, spread and correlations of the data, but no clusters.

    Parameters
    ----------
    table : DataFrame, array or Distributions
        The rows to cluster.
    estimator : estimator or Pipeline, optional
        A clustering estimator with `n_clusters` or `n_components`. Only clones of it are fitted. By default,
        the default method of `explore`.
    n_clusters : int or list of int, optional
        The cluster counts to test. By default, 2 to 10 and the selected count.
    weights : column name, Series or array of shape (n_rows,), optional
        Survey weights. Rows are resampled uniformly, and keep their weights.
    inputs : list of column names, optional
        The columns to cluster on. By default, all.
    schema : Schema, optional
        The variables of the default estimator. By default, they are inferred.
    n_resamples : int, default=20
        The number of bootstrap resamples of the table.
    n_noise : int, default=4
        The number of noise tables from each of two distributions, uniform and Gaussian.
    n_init : int, default=3
        The number of initialisations of each fit on a resample or on noise. The clusters under test are
        fitted with the estimator's own.
    max_rows : int or None, default=10_000
        A larger table is tested on a fixed sample of this size.
    n_jobs : int, optional
        The number of worker processes. By default, one per core if the study is long enough to benefit.
    random_state : int, RandomState or None, default=0
        The seed of the resamples, the noise and the fits.
    wait : bool, default=True
        If False, nothing is fitted until `advance` or `finish` is called.

    Attributes
    ----------
    n_clusters : tuple of int
        The cluster counts under test.
    selected : int or None
        The count that the method selects. None if it has no selector, or until the first fit.
    n_rows, n_tested : int
        The number of rows with a positive weight, and the number of those that are used.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> stability = Stability(X, cw.KCCA(n_init=3), range(2, 6))
    >>> stability.best
    3
    >>> stability.solution(3).cluster_centers_.shape
    (3, 2)
    """

    n_rows: int
    n_tested: int
    _sample_weights: np.ndarray | None
    _task: RefitTask | MixtureRefitTask

    def __init__(
        self,
        table: Any,
        estimator: Any = None,
        n_clusters: int | Iterable[int] | None = None,
        *,
        weights: Any = None,
        inputs: Any = None,
        schema: Schema | None = None,
        n_resamples: int = 20,
        n_noise: int = 4,
        n_init: int = 3,
        max_rows: int | None = 10_000,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        wait: bool = True,
    ) -> None:
        self._table = validate_table(table)
        self._weights = align_weights(self._table, weights)
        self.n_resamples = check_count("n_resamples", n_resamples, 2)
        self.n_noise = check_count("n_noise", n_noise, 3)
        n_init = check_count("n_init", n_init)
        self._seed = check_random_state(random_state).randint(2**31 - 1)

        columns = _select_columns(self._table, inputs, get_named_columns(self._table, weights))
        rows = self._sample_rows(max_rows)
        self._is_default = estimator is None
        if estimator is None:
            weights = None if self._weights is None else self._weights[rows]
            estimator = fit_method(
                "auto", self._table.take(rows), 1, schema=schema, inputs=columns, weights=weights
            )
            columns = list(estimator.schema_.columns)
        adapter = _validate_estimator(estimator, self._weights is not None)
        self.estimator, self._columns = adapter.clone_for_columns(columns, overwrite=inputs is not None)
        self._adapter, self._schema = adapt_model(self.estimator), adapter.schema or schema
        self._input_columns = columns
        self._set_sample(rows, adapter.schema)
        self._max_clusters = min(self._task.count_distinct_rows(), self.n_tested // 2)
        self.n_clusters: tuple[int, ...] = ()
        self.selected = get_fitted_count(adapter) if adapter.is_count_selected else None
        self._needs_selection, self._tests_selected_count = True, n_clusters is None
        self._separations: dict[int, Separation] = {}
        self._solutions: dict[int, Any] = {}
        self._schedule = FitSchedule(
            self._task,
            np.ones(self.n_tested) if self._sample_weights is None else self._sample_weights,
            self._compute_separation,
            seed=self._seed,
            n_resamples=self.n_resamples,
            n_noise=self.n_noise,
            n_init=n_init,
            n_jobs=n_jobs,
        )
        if n_clusters is None:
            n_clusters = DEFAULT_COUNTS[: max(self._max_clusters - 1, 1)]
        self._add_counts(n_clusters)
        if wait:
            self.finish()

    def __repr__(self) -> str:
        state = self.conclusion if self.is_finished else f"{self._schedule.progress:.0%} done"
        return f"<Stability of {self.method} on {format_count(self.n_tested, 'rows')}: {state}>"

    def _repr_html_(self) -> str:
        return f"<p>{self.conclusion if self.is_finished else ''}</p>{self.summary.round(3).to_html()}"

    @property
    def method(self) -> str:
        """The class name of the clustering estimator."""
        return self._adapter.name

    @property
    def summary(self) -> pd.DataFrame:
        """A row of statistics for each finished cluster count.

        `error` is relative to the error of one cluster, and `gap` is the fraction by which it is below
        `noise_error`. `rand` is the mean adjusted Rand index between the clusters and those of a resample,
        and `weakest` the lowest Jaccard index of a cluster. `verdict` is "real", "overlapping",
        "unstable" or "like noise". `groups` is the number of groups of clusters that dips in density divide.
        """
        names = ["error", "noise_error", "gap", "rand", "noise_rand", "weakest", "verdict"]
        results = self._results.values()
        rows = [[getattr(result, name) for name in names] for result in results]
        summary = pd.DataFrame(rows, pd.Index(self._results, name="n_clusters"), names)
        summary.insert(len(names) - 1, "groups", [len(result.separation.groups) for result in results])
        return summary

    @property
    def best(self) -> int | None:
        """`selected` if the tests support it, and otherwise the count that passes by most, or None."""
        return select_best_count(self._results, self.selected)

    @property
    def conclusion(self) -> str:
        """The result in a sentence or two."""
        return format_conclusion(self._results, self.selected)

    @property
    def is_finished(self) -> bool:
        """Whether all fits have run."""
        return self._schedule.is_finished

    def clusters(self, n_clusters: int) -> pd.DataFrame:
        """Get the size and the stability of each cluster of one tested count.

        Parameters
        ----------
        n_clusters : int
            A cluster count that has been tested.

        Returns
        -------
        DataFrame of shape (n_clusters, 2)
            Each cluster's `share` of the tested rows, and its mean `jaccard` index over the resamples.
            Unless the table was sampled, the labels are those of `solution(n_clusters)`.
        """
        if n_clusters not in self._results:
            tested = format_list([str(k) for k in self._results]) or "none yet"
            raise ValueError(f"n_clusters={n_clusters!r} was not tested. Tested: {tested}.")
        result = self._results[n_clusters]
        return pd.DataFrame(
            {"share": result.shares, "jaccard": result.jaccard}, pd.Index(result.labels, name="cluster")
        )

    def solution(self, n_clusters: int) -> Any:
        """Fit a clone of the estimator to all rows.

        Parameters
        ----------
        n_clusters : int
            The cluster count, which need not have been tested.

        Returns
        -------
        estimator or Pipeline
        """
        if check_count("n_clusters", n_clusters) not in self._solutions:
            table = self._select_inputs(self._table)
            self._solutions[n_clusters] = self._adapter.refit(table, self._weights, n_clusters, self._seed)
        return self._solutions[n_clusters]

    def advance(self, seconds: float) -> None:
        """Run at least one of the remaining fits. `summary` gains a row for each count that finishes.

        Parameters
        ----------
        seconds : float
            The time after which no further fit starts.
        """
        deadline = time.monotonic() + seconds
        with _get_threadpool_controller().limit(limits=1):
            self._select_count()
            self._schedule.run_until(deadline)

    def finish(self) -> None:
        """Run the remaining fits, with a progress bar if they take long."""
        with _get_threadpool_controller().limit(limits=1):
            self._select_count()
            self._schedule.run_all()

    @property
    def _results(self) -> dict[int, StabilityResult]:
        return self._schedule.results

    def _set_sample(self, rows: np.ndarray, schema: Schema | None) -> None:
        """Prepare the fits on `rows`, without those that have no value for `schema` and so are unassigned."""
        if (
            schema is not None
            and isinstance(self._table, pd.DataFrame)
            and set(schema.columns) <= set(self._table)
        ):
            rows = np.delete(rows, find_empty_rows(self._table.take(rows), schema))
            self.n_rows = len(rows) if self.n_rows == self.n_tested else self.n_rows
        self._sample, self.n_tested = self._table.take(rows), len(rows)
        self._sample_weights = None if self._weights is None else self._weights[rows]
        self._features = fit_transform_features(self._adapter, self._select_inputs(self._sample))
        step = self._adapter.final_step
        arguments = adapt_model(step), self._features, self._sample_weights
        self._task = (
            MixtureRefitTask.from_table(*arguments, is_sample=self.n_tested < self.n_rows)
            if inherits_from(step, "LatentClassMixture")
            else RefitTask.from_table(*arguments)
        )

    def _select_count(self) -> None:
        """Run the method's selector once, and test its count first."""
        if not self._needs_selection:
            return
        if self.selected is None and self._is_default:
            options = {"schema": self._schema, "inputs": self._input_columns, "weights": self._weights}
            adapter = adapt_model(fit_method("auto", self._table, **options))  # type: ignore[arg-type]
            self.selected = get_fitted_count(adapter)
            self._add_solution(self.selected or 1, adapter)
        elif self.selected is None:
            self.selected = select_count(self._adapter, self._features, self._sample_weights, self._seed)
        self._needs_selection = False
        if self._tests_selected_count and 2 <= (self.selected or 0) <= self._max_clusters:
            self._add_counts(self.selected or 0)
        self._schedule.prioritize_count(self.selected)

    def _add_solution(self, n_clusters: int, adapter: ModelAdapter) -> None:
        """Test the clusters of a model that is fitted already, so that they are those that `explore` shows."""
        self._solutions[n_clusters] = adapter.estimator
        if adapter.can_predict and n_clusters not in self._results:
            labels = adapter.predict(self._select_inputs(self._sample))
            self._task.set_baseline(n_clusters, np.asarray(labels), adapter.final_step)

    def _add_counts(self, n_clusters: int | Iterable[int]) -> None:
        """Schedule the fits of more cluster counts."""
        requested = n_clusters if isinstance(n_clusters, Iterable) else [n_clusters]
        counts = sorted({check_count("n_clusters", k, 2) for k in requested})
        if not counts:
            raise ValueError("n_clusters is empty. Pass the counts to test, such as range(2, 11).")
        if counts[-1] > self._max_clusters:
            raise ValueError(
                f"n_clusters={counts[-1]} cannot be tested on {self.n_tested:,} rows. The maximum is "
                f"{self._max_clusters}: half of the rows, and at most the number of distinct rows."
            )
        self._schedule.add_counts(k for k in counts if k not in self.n_clusters)
        self.n_clusters = tuple(sorted({*self.n_clusters, *counts}))

    def _compute_separation(self, n_clusters: int, labels: np.ndarray) -> Separation:
        if n_clusters in self._separations:
            return self._separations[n_clusters]
        rows, weights = sample_by_cluster(labels, self._sample_weights)
        return separate_clusters(replace(self._encoded_sample.take(rows), weights=weights), labels[rows])

    @cached_property
    def _encoded_sample(self) -> Any:
        """The input columns or, since a pipeline may derive its features from any text, those features."""
        if self._adapter.is_pipeline and self._schema is None:
            return encode_table_rows(validate_table(self._features), None, None)
        return encode_table_rows(self._sample, self._input_columns, self._schema)

    def _sample_rows(self, max_rows: int | None) -> np.ndarray:
        rows = np.arange(len(self._table)) if self._weights is None else np.flatnonzero(self._weights)
        self.n_rows = len(rows)
        if self.n_rows < MIN_ROWS:
            raise ValueError(
                f"Resampling needs at least {MIN_ROWS} rows with a positive weight; got {self.n_rows}."
            )
        size = self.n_rows if max_rows is None else check_count("max_rows", max_rows, MIN_ROWS)
        self.n_tested = min(size, self.n_rows)
        return rows[sample_row_indices(self.n_rows, size)]

    def _select_inputs(self, table: Any) -> Any:
        return table if self._columns is None else table[self._columns]


def _validate_estimator(estimator: Any, is_weighted: bool) -> ModelAdapter:
    if isinstance(estimator, type) or (adapter := adapt_model(estimator)).count_parameter is None:
        raise TypeError(
            "estimator must be a clustering estimator with n_clusters or n_components, such as KMeans(), and "
            f"no connectivity matrix; got {estimator!r:.60}. Omit it to use the default method."
        )
    if is_weighted and not adapter.supports_weights:
        raise ValueError(f"{adapter.name} cannot use weights. Omit them, or use Leaders, KCCA or KMeans.")
    return adapter


def _select_columns(table: Any, inputs: Any, weight_columns: list) -> list | None:
    """List the columns to pass to the estimator. Return None for the whole table."""
    if inputs is None and not weight_columns:
        return None
    names = table.columns if inputs is None else validate_column_names("inputs", inputs, table.columns)
    return [name for name in names if name not in weight_columns]
