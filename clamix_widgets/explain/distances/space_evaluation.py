"""Evaluation of a space on a sample: how well its distances explain a profile's labels."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.sampling import sample_row_indices
from ..base_profile import BaseProfile
from .spaces import Space

_SAMPLE_CELLS, _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS = 400_000, 2_000, 10_000
_MAX_MISASSIGNMENT_RATE, _MAX_DISTANCE_RATIO = 0.02, 1.5
_MIN_Z_SCORE = 2.5
_TOLERANCE = 1e-9


class SpaceEvaluator:
    """A fixed sample of the assigned rows. A space passed to a method must hold only `row_indices`."""

    def __init__(self, profile: BaseProfile) -> None:
        clusters, codes = profile.source.clusters, profile.source.rows.cluster_codes
        size = int(np.clip(_SAMPLE_CELLS // len(profile.variables), _MIN_SAMPLE_ROWS, _MAX_SAMPLE_ROWS))
        row_indices = sample_row_indices(len(codes), size)
        sample_codes: np.ndarray = codes[row_indices]
        is_assigned: np.ndarray = np.logical_not(clusters.unassigned[sample_codes])
        sample_codes = sample_codes[is_assigned]
        self.row_indices: np.ndarray = row_indices[is_assigned]
        self.labels: pd.Index = clusters.index.take(sample_codes)
        cluster_indices, groups = np.unique(sample_codes, return_inverse=True)
        self._groups: np.ndarray = groups
        self._group_labels = [clusters.labels[index] for index in cluster_indices]
        self._group_sizes: np.ndarray = np.bincount(self._groups)[self._groups]

    def find_misassigned(self, space: Space) -> np.ndarray:
        """Mark the rows that are nearer to another cluster's centre than to their own."""
        distances, second_distances = self._compute_distances(space)
        return distances > second_distances * (1 + _TOLERANCE)

    def explains_labels_better(self, space: Space, baseline: Space) -> bool:
        """Test whether `space` misassigns under half as many rows as `baseline`, by more than chance."""
        errors, baseline_errors = self.find_misassigned(space), self.find_misassigned(baseline)
        # McNemar's test.
        threshold = _MIN_Z_SCORE * np.sqrt(np.count_nonzero(errors != baseline_errors))
        return bool(baseline_errors.sum() - errors.sum() > max(threshold, errors.sum()))

    def validate_centers(self, space: Space, centers: Any) -> bool:
        """Test whether `centers` fit the labels. They do not after a refit, or if their units differ."""
        if not len(self.row_indices) or not all(label in range(len(centers)) for label in self._group_labels):
            return False
        if np.shape(centers)[1:] != space.compute_centers(self._groups, len(self._group_labels)).shape[1:]:
            return False
        centers = np.asarray(centers, float)[np.array(self._group_labels, int)]
        nearest = space.find_nearest_two(centers, self._groups)
        mask = (self._group_sizes > 1) & np.isfinite(nearest.distance)
        optimal_total = self._compute_distances(space)[0][mask].sum()
        return bool(
            np.mean(nearest.distance > nearest.second_distance * (1 + _TOLERANCE)) <= _MAX_MISASSIGNMENT_RATE
            and nearest.distance[mask].sum() <= _MAX_DISTANCE_RATIO * optimal_total + _TOLERANCE
        )

    def _compute_distances(self, space: Space) -> tuple[np.ndarray, np.ndarray]:
        centers = space.compute_centers(self._groups, len(self._group_labels))
        nearest = space.find_nearest_two(centers, self._groups)
        # Leave-one-out correction: a row attracts its own mean, which favours high-dimensional spaces.
        correction = self._group_sizes / np.maximum(self._group_sizes - 1, 1)
        return nearest.distance * correction, nearest.second_distance
