"""The clusters that a report may describe, and the number of rows behind each count."""

from copy import copy
from dataclasses import fields, replace

import numpy as np

from ...core.counting import sum_rows_by_group
from ...explain.base_profile import BaseProfile
from ...explain.profile import ClusterProfile
from ...tables.counts import ClusterCounts, compute_effective_size
from .levels import MIN_ROW_COUNT

_POOLED_LABEL = "Small clusters"


def find_small_clusters(profile: ClusterProfile) -> tuple[np.ndarray, float]:
    """Return the mask of the clusters with fewer than `MIN_ROW_COUNT` rows of positive weight, and their row count."""
    rows, counts = profile.rows, profile.cluster_counts
    row_counts = counts.row_counts
    if profile.frequency_weights:
        row_counts = counts.sizes
    elif rows.weights is not None:
        # A sample can omit rows. The effective sample size is a second lower bound on the row count.
        effective_sizes = compute_effective_size(counts.sizes, counts.squared_weight_sums)
        observed_counts = np.bincount(rows.cluster_codes, rows.weights > 0, len(profile.clusters))
        row_counts = np.maximum(observed_counts, np.ceil(effective_sizes - 1e-9))
    is_small = row_counts < MIN_ROW_COUNT
    return is_small, row_counts[is_small].sum()


def pool_clusters(profile: ClusterProfile, is_pooled: np.ndarray) -> tuple[ClusterProfile, str]:
    """Merge the clusters of the mask `is_pooled`. Return the new profile and the label of the pool."""
    label = _POOLED_LABEL
    while label in profile.clusters:
        label += "′"
    return profile.merge({profile.clusters[index]: label for index in np.flatnonzero(is_pooled)}), label


def exclude_clusters(profile: ClusterProfile, is_excluded: np.ndarray) -> ClusterProfile:
    """Give the rows of the clusters of the mask `is_excluded` the weight 0, so that no total includes them."""
    source = profile.source
    is_kept = ~is_excluded[profile.merge_indices]
    weights = is_kept[source.rows.cluster_codes] * (
        1.0 if source.rows.weights is None else source.rows.weights
    )
    source = replace(
        source,
        rows=replace(source.rows, weights=weights),
        cluster_counts=_clear_counts(source.cluster_counts, ~is_kept),
    )
    result = object.__new__(type(profile))
    result._set_state(
        source,
        profile.adapter,
        profile.inputs,
        profile.merges,
        _clear_counts(profile.cluster_counts, is_excluded),
    )
    result.weighted = profile.weighted
    return result


def _clear_counts(counts: ClusterCounts, is_cleared: np.ndarray) -> ClusterCounts:
    arrays = {field.name: copy(getattr(counts, field.name)) for field in fields(counts)}
    for name in arrays.keys() - {"value_offsets", "row_counts"}:
        arrays[name][is_cleared] = 0
    return ClusterCounts(**arrays)


def count_contributing_rows(profile: BaseProfile, variable_index: int) -> np.ndarray:
    """Count the rows of positive weight by cluster and code. The sample of a lazy table gives lower bounds."""
    source, rows, n_clusters = profile.source, profile.rows, len(profile.clusters)
    counts = profile.cluster_counts.get_counts(variable_index)
    if source.has_row_values and (profile.frequency_weights or not profile.weighted):
        return counts
    has_weight = np.ones(len(rows.cluster_codes), bool) if rows.weights is None else rows.weights > 0
    if not source.has_row_values:
        has_value = (source.get_shares(variable_index) > 0) & has_weight[:, None]
        return sum_rows_by_group(has_value.astype(float), rows.cluster_codes, n_clusters)
    cells = rows.cluster_codes.astype(np.intp) * counts.shape[1] + source.get_codes(variable_index)
    return np.bincount(cells, has_weight, counts.size).reshape(counts.shape)
