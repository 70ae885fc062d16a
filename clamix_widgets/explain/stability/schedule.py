"""The queue of a stability study's fits, and the statistics of each cluster count that it finishes."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from ...cluster.progress import track_progress
from ...core.arrays import FloatArray, IndexArray, safe_divide
from ...core.association import compute_agreement
from ...core.threads import get_thread_count
from ..separation import Separation
from .noise import REFERENCE_CLASSES
from .refits import RefitResult
from .verdicts import StabilityResult

_RESAMPLED_NOISE_TABLES = 4
_BASELINE = -1
# Starting worker processes takes a few seconds, which a shorter study does not recover.
_MIN_PARALLEL_SECONDS, _TIMED_FITS = 8.0, 9


class _FitKey(NamedTuple):
    """Table 0 is the real table, and the others are noise. Resample 0 is the table without resampling.

    So is resample `_BASELINE`, which uses the estimator's own `n_init` and gives the clusters under test.
    """

    n_clusters: int
    table_index: int
    resample_index: int


class FitSchedule:
    """Runs the fits of `task`, a `RefitTask` or a `MixtureRefitTask`, one cluster count after another.

    `compute_separation` takes a count and its labels. The other arguments are those of `Stability`.
    """

    def __init__(
        self,
        task: Any,
        weights: FloatArray,
        compute_separation: Callable[[int, IndexArray], Separation],
        *,
        seed: int,
        n_resamples: int,
        n_noise: int,
        n_init: int,
        n_jobs: int | None,
    ) -> None:
        self.results: dict[int, StabilityResult] = {}
        self._tasks, self._weights, self._compute_separation = (
            {0: task},
            weights / weights.mean(),
            compute_separation,
        )
        self._seed, self._n_resamples, self._n_init, self._n_jobs = seed, n_resamples, n_init, n_jobs
        self._refits: dict[_FitKey, RefitResult] = {}
        self._table_indices = range(1 + len(REFERENCE_CLASSES) * n_noise)
        self._fit_keys = [_FitKey(1, table_index, 0) for table_index in self._table_indices]
        self._completed_count = 0

    @property
    def progress(self) -> float:
        """The fraction of the fits that have run."""
        return self._completed_count / len(self._fit_keys)

    @property
    def is_finished(self) -> bool:
        return self._completed_count == len(self._fit_keys)

    def add_counts(self, counts: Iterable[int]) -> None:
        """Queue the fits of new cluster counts."""
        self._fit_keys += [
            _FitKey(k, table_index, resample_index)
            for k in counts
            for table_index in self._table_indices
            for resample_index in range(
                0 if table_index else _BASELINE, 1 + self._count_resamples(table_index)
            )
        ]

    def prioritize_count(self, n_clusters: int | None) -> None:
        """Move the fits of one count to the front. Call this before any fit has run."""
        self._fit_keys.sort(key=lambda key: key.n_clusters not in (1, n_clusters))

    def run_until(self, deadline: float) -> None:
        """Run at least one fit, and start none after the `time.monotonic` value `deadline`."""
        for key in self._fit_keys[self._completed_count :]:
            self._record_refit(key, self._get_task(key.table_index).run_fit(*self._get_fit_arguments(key)))
            if time.monotonic() >= deadline:
                return

    def run_all(self) -> None:
        """Run the remaining fits, with a progress bar and worker processes if they take long."""
        remaining_count = len(self._fit_keys) - self._completed_count
        for key, refit in track_progress(self._run_fits(), "Testing clusters", remaining_count):
            self._record_refit(key, refit)

    def _run_fits(self) -> Iterator[tuple[_FitKey, RefitResult]]:
        keys = iter(self._fit_keys[self._completed_count :])
        requested_jobs = self._n_jobs if self._tasks[0].is_parallel else 1
        n_jobs, durations = requested_jobs or 1, []
        while n_jobs == 1 and (key := next(keys, None)):
            task, start_time = self._get_task(key.table_index), time.monotonic()
            yield key, task.run_fit(*self._get_fit_arguments(key))
            durations.append(time.monotonic() - start_time)
            remaining_seconds = np.median(durations[-_TIMED_FITS:]) * (
                len(self._fit_keys) - self._completed_count
            )
            if (
                requested_jobs is None
                and len(durations) >= _TIMED_FITS
                and remaining_seconds > _MIN_PARALLEL_SECONDS
            ):
                n_jobs = get_thread_count()
        if remaining_keys := list(keys):
            tasks = [self._get_task(table_index) for table_index in self._table_indices]
            jobs = (
                delayed(tasks[key.table_index].run_fit)(*self._get_fit_arguments(key))
                for key in remaining_keys
            )
            yield from zip(remaining_keys, Parallel(n_jobs, return_as="generator")(jobs), strict=True)

    def _count_resamples(self, table_index: int) -> int:
        return int(table_index <= _RESAMPLED_NOISE_TABLES) if table_index else self._n_resamples

    def _get_fit_arguments(self, key: _FitKey) -> tuple[int, int, int | None, bool]:
        if key.resample_index == _BASELINE:
            return key.n_clusters, self._seed, None, False
        # Each fit has its own seed, so the result depends on neither the order nor the workers.
        seed = (self._seed + key.table_index * (self._n_resamples + 1) + key.resample_index) % 2**31
        return key.n_clusters, seed, self._n_init, key.resample_index > 0

    def _get_task(self, table_index: int) -> Any:
        if table_index not in self._tasks:
            rng = np.random.default_rng([self._seed, table_index])
            noise = self._noise_generator.draw_table((table_index - 1) % len(REFERENCE_CLASSES), rng)
            self._tasks[table_index] = self._tasks[0].with_table(noise)
        return self._tasks[table_index]

    @cached_property
    def _noise_generator(self) -> Any:
        return self._tasks[0].create_noise_generator(np.random.default_rng([self._seed, 0]))

    def _record_refit(self, key: _FitKey, refit: RefitResult) -> None:
        self._refits[key] = refit
        self._completed_count += 1
        k = key.n_clusters
        if k > 1 and (self.is_finished or self._fit_keys[self._completed_count].n_clusters != k):
            self.results = dict(sorted({**self.results, k: self._compute_result(k)}.items()))
            self._refits = {key: refit for key, refit in self._refits.items() if key.n_clusters == 1}

    def _compute_result(self, k: int) -> StabilityResult:
        weights, table_indices = self._weights, self._table_indices

        def compare_resamples(table_index: int) -> list[np.ndarray]:
            """Compute the Rand indices and the Jaccard indices of the resamples of one table."""
            baseline = self._refits[_FitKey(k, table_index, 0 if table_index else _BASELINE)]
            labels, codes = np.unique(baseline.labels, return_inverse=True)
            resample_indices = range(1, 1 + self._count_resamples(table_index))
            refits = (self._refits[_FitKey(k, table_index, index)] for index in resample_indices)
            agreements = [
                compute_agreement(codes[refit.rows], refit.labels, weights[refit.rows], len(labels))
                for refit in refits
            ]
            return [np.array(values) for values in zip(*agreements, strict=True)]

        def get_errors(n_clusters: int) -> np.ndarray:
            return np.array([self._refits[_FitKey(n_clusters, index, 0)].error for index in table_indices])

        errors = safe_divide(get_errors(k), get_errors(1))
        labels, codes = np.unique(self._refits[_FitKey(k, 0, _BASELINE)].labels, return_inverse=True)
        rand_indices, jaccard_indices = compare_resamples(0)
        noise_indices = table_indices[1 : 1 + _RESAMPLED_NOISE_TABLES]
        return StabilityResult(
            n_clusters=k,
            error=float(errors[0]),
            noise_errors=errors[1:].reshape(-1, len(REFERENCE_CLASSES)).T,
            rand_indices=rand_indices,
            noise_rand_indices=np.concatenate([compare_resamples(index)[0] for index in noise_indices]),
            labels=labels,
            shares=np.bincount(codes, weights) / weights.sum(),
            jaccard=jaccard_indices.mean(axis=0),
            min_cluster_rows=int(np.bincount(codes).min()),
            separation=self._compute_separation(k, codes),
        )
