"""Selection of the cluster count of a centroid method, by the silhouette under its own distance."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import FloatArray, IndexArray, safe_divide
from ..core.centroids.families import Family
from ..core.sampling import sample_row_indices, sample_weighted_rows
from .kcca import KCCA

MAX_SELECTED_COUNT = 20
_SAMPLE_ROWS = 1_000
_STARTS = 5


def score_cluster_counts(
    features: FloatArray, weights: FloatArray | None, family: str | Family, seed: Any
) -> pd.Series:
    """Compute the mean silhouette of `KCCA` on a sample of `features`, for each count from 2."""
    if weights is None:
        sample = features[sample_row_indices(len(features), _SAMPLE_ROWS)]
    else:
        sample = features[sample_weighted_rows(len(features), min(len(features), _SAMPLE_ROWS), weights)]
    _, distinct_indices, counts = np.unique(sample, axis=0, return_inverse=True, return_counts=True)
    # With nearly as many clusters as distinct rows, any partition has a perfect silhouette.
    max_count = min(MAX_SELECTED_COUNT, max(2, int(np.sqrt(len(counts)) * 1.5)), len(sample))
    scores, distances = {}, None
    for count in range(2, max_count + 1):
        model = KCCA(count, family=family, n_init=_STARTS, random_state=seed).fit(sample)
        if distances is None:
            rows = model.family_.prepare(sample)
            distances = model.family_.compute_distances(rows, rows)
        scores[count] = _compute_silhouette(distances, model.labels_, counts[distinct_indices])
    return pd.Series(scores, dtype=float, name="silhouette").rename_axis("n_clusters")


def _compute_silhouette(distances: FloatArray, labels: IndexArray, copy_counts: IndexArray) -> float:
    """Compute the mean silhouette with one matrix product, which is many times faster than scikit-learn's loop."""
    membership = np.eye(labels.max() + 1)[labels]
    sums, sizes, assigned = distances @ membership, membership.sum(axis=0), (np.arange(len(labels)), labels)
    # Identical rows are not compared. On discrete columns they would favour a cluster for each common row.
    other_counts = sizes[labels] - copy_counts
    within = safe_divide(sums[assigned], other_counts)
    means = safe_divide(sums, sizes, np.inf)
    means[assigned] = np.inf
    nearest = np.nan_to_num(means.min(axis=1), posinf=0)
    widths = safe_divide(nearest - within, np.maximum(nearest, within))
    return float(np.mean(widths * (other_counts > 0)))
