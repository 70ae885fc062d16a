"""Repeated fits of a `LatentClassMixture`, on rows that are encoded once and without its search."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...cluster.adapter import ModelAdapter
from ...cluster.conventions import scale_to_sample_size
from ...core.arrays import FloatArray, IndexArray, safe_divide
from ...core.mixture.data import MixtureData
from ...core.mixture.em import run_em, sum_partition
from ...core.mixture.starts import StartGenerator, embed_rows
from .noise import NoiseGenerator
from .refits import RefitResult, draw_rows

_MAX_ITER, _TOLERANCE = 6, 1e-2


class _Baseline(NamedTuple):
    labels: IndexArray
    model: Any


@dataclass(frozen=True, eq=False)
class MixtureRefitTask:
    """Has the interface of `RefitTask`. A noise table has no `adapter` and no `table`, and is cut by k-means."""

    data: MixtureData
    adapter: Any = None
    table: Any = None
    is_sample: bool = False
    _baselines: dict[int, _Baseline] = field(default_factory=dict)
    # Ward's tree of a resample serves every count.
    _starts_by_seed: dict[int | None, StartGenerator] = field(default_factory=dict)

    # A resample needs the baseline that an earlier fit has stored.
    is_parallel = False

    @classmethod
    def from_table(
        cls, adapter: ModelAdapter, table: Any, weights: FloatArray | None, is_sample: bool
    ) -> Self:
        """Encode `table` as the model does."""
        model = adapter.refit(table, weights, 1, seed=0)
        return cls(model._columns.encode(model._encode_table(table), weights), adapter, table, is_sample)

    def count_distinct_rows(self) -> int:
        return self._get_starts(None, self.data).distinct_row_count

    def create_noise_generator(self, rng: np.random.Generator) -> NoiseGenerator:
        return NoiseGenerator(self.data, self.data.weights / self.data.weights.mean(), rng)

    def with_table(self, data: MixtureData) -> MixtureRefitTask:
        return MixtureRefitTask(data)

    def set_baseline(self, n_clusters: int, labels: IndexArray, model: Any) -> None:
        self._baselines[n_clusters] = _Baseline(labels, model)

    def run_fit(self, n_clusters: int, seed: int, n_init: int | None, resample: bool) -> RefitResult:
        """Fit the model itself if `n_init` is None. The error is that of k-means, which suits noise too."""
        rows, _, draw_counts, _ = draw_rows(len(self.data), seed, resample)
        if n_init is None:
            if n_clusters not in self._baselines:
                self._baselines[n_clusters] = self._fit_baseline(n_clusters, seed)
            return RefitResult(rows, self._baselines[n_clusters].labels, np.nan)
        if not resample:
            labels = self._partition(None, self.data, n_clusters)
            return RefitResult(rows, labels, self._compute_error(labels))
        data = replace(self.data.take(rows), weights=self.data.weights[rows] * draw_counts)
        labels, baseline = self._partition(seed, data, n_clusters), self._baselines.get(n_clusters)
        if baseline is not None and not baseline.model.is_sliced_:
            # The search would find the better of the optimum near the baseline and that near a fresh start.
            labels = _fit_best_start(baseline.model, data, [labels, baseline.labels[rows]])
        return RefitResult(rows, labels, np.nan)

    def _fit_baseline(self, n_clusters: int, seed: int) -> _Baseline:
        model = self.adapter.clone_with_count(n_clusters, seed)
        selected = next(
            (each.model for each in self._baselines.values() if each.model.n_components == "auto"), None
        )
        # A sample only approximates the solution, so it does not repeat what the search on all rows decided.
        if self.is_sample and selected is not None:
            if selected.is_sliced_:
                return _Baseline(self._partition(None, self.data, n_clusters), selected)
            model.set_params(covariance_type=selected.covariance_type_)
        return _Baseline(model.fit(self.table, sample_weight=self.data.weights).labels_, model)

    def _get_starts(self, seed: int | None, data: MixtureData) -> StartGenerator:
        if seed not in self._starts_by_seed:
            self._starts_by_seed[seed] = StartGenerator(data, max_count=1)
        return self._starts_by_seed[seed]

    def _partition(self, seed: int | None, data: MixtureData, n_clusters: int) -> IndexArray:
        starts = self._get_starts(seed, data)
        return starts.partition(min(n_clusters, starts.distinct_row_count))

    @cached_property
    def _points(self) -> tuple[FloatArray, np.ndarray]:
        points = embed_rows(self.data)
        return np.nan_to_num(points), ~np.isnan(points)

    def _compute_error(self, labels: IndexArray) -> float:
        """Sum the squared distances to the clusters' means over the observed coordinates."""
        (points, is_observed), weights = self._points, self.data.weights
        masses = (labels[:, None] == np.arange(labels.max() + 1)) * weights[:, None]
        explained = safe_divide((points @ masses) ** 2, is_observed @ masses)
        return float((points**2 @ weights).sum() - explained.sum())


def _fit_best_start(model: Any, data: MixtureData, starts: list[IndexArray]) -> IndexArray:
    weights = scale_to_sample_size(data.weights, frequency_weights=False)
    data = replace(data, weights=weights, joint_count=model._joint_count)
    fits = []
    for start in starts:
        distinct, labels = np.unique(start, return_inverse=True)
        sums = sum_partition(data, labels, len(distinct))
        fits.append(run_em(data, sums, model.prior_strength, _MAX_ITER, _TOLERANCE))
    return max(fits, key=lambda fit: fit.log_likelihood).expectation.responsibilities.argmax(axis=0)
