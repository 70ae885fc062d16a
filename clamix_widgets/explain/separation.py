"""Whether a clustering's clusters are separate groups, or slices of one cloud."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..core.arrays import FloatArray, IndexArray, safe_divide
from ..core.density_dips import MIN_CLUSTER_ROWS, DensitySample, find_neighbors, group_clusters
from ..core.mixture.data import MixtureData
from ..core.threads import limit_blas_threads
from .base_profile import BaseProfile
from .distances.features import encode_inputs
from .distances.neighborhood import split_rows_by_group
from .wording import format_count, format_list

type SeparationVerdict = Literal["separate", "partly separate", "slices", "undetermined"]

_SAMPLE_ROWS = 2_000
# A small cluster is oversampled to a size in this range: the fewer clusters, the larger.
_OVERSAMPLED_ROWS = (40, 200)
_MAX_LISTED = 6


@dataclass(frozen=True)
class Separation:
    """The clusters, grouped so that the density of the rows dips between groups but not within one.

    Attributes
    ----------
    groups : tuple of tuple of cluster labels
        The clusters of one tuple are slices of one cloud.
    untested : tuple of cluster labels
        The clusters that have fewer than 10 rows, and so are in no group.
    """

    groups: tuple[tuple[Hashable, ...], ...]
    untested: tuple[Hashable, ...] = ()

    @property
    def verdict(self) -> SeparationVerdict:
        """One of "separate", "partly separate" and "slices"; "undetermined" without two tested clusters."""
        tested_count = sum(map(len, self.groups))
        if tested_count < 2:
            return "undetermined"
        return {tested_count: "separate", 1: "slices"}.get(len(self.groups), "partly separate")  # type: ignore[return-value]

    @property
    def text(self) -> str:
        """The verdict in a few words, or "" for a single cluster."""
        if sum(map(len, self.groups)) + len(self.untested) < 2:
            return ""
        return {
            "separate": "separate groups",
            "partly separate": f"{len(self.groups)} separate groups, some sliced",
            "slices": "slices of one cloud",
            "undetermined": "clusters too small to test for separation",
        }[self.verdict]

    @property
    def explanation(self) -> str:
        """The evidence in a sentence or two, with the clusters' labels."""
        sentences = []
        if self.verdict == "separate":
            sentences.append("The density of the rows dips between every two neighbouring clusters.")
        elif self.verdict == "slices":
            sentences.append(
                "No significant dip in density divides the clusters. They differ, but their borders are a "
                "convenience."
            )
        elif self.verdict == "partly separate":
            sliced = [_format_labels(group) for group in self.groups if len(group) > 1]
            listed = "; ".join(sliced[:_MAX_LISTED]) + "; and others" * (len(sliced) > _MAX_LISTED)
            sentences.append(
                f"Dips in density divide the rows into {len(self.groups)} groups. There is none between {listed}."
            )
        if self.untested and self.text:
            count = format_count(len(self.untested), "clusters")
            sentences.append(f"Not tested: {count} of fewer than {MIN_CLUSTER_ROWS} rows.")
        return " ".join(sentences)


def compute_separation(profile: BaseProfile) -> Separation:
    """Test the clusters of `profile` on a sample of its input variables. The result is cached by partition."""
    source, is_assigned = profile.source, ~profile.unassigned
    # Nodes are in the order of the original clusters, so that a rename changes neither them nor the cache key.
    cluster_indices = list(dict.fromkeys(profile.merge_indices[is_assigned[profile.merge_indices]].tolist()))
    node_by_cluster = np.full(len(is_assigned), -1)
    node_by_cluster[cluster_indices] = np.arange(len(cluster_indices))
    node_by_original = node_by_cluster[profile.merge_indices]

    def compute() -> Separation:
        nodes = node_by_original.take(source.rows.cluster_codes)
        rows, weights = sample_by_cluster(nodes, source.rows.weights)
        return separate_clusters(encode_inputs(profile, rows, weights), nodes[rows])

    if len(cluster_indices) < 2:
        return Separation((), tuple(profile.clusters[index] for index in cluster_indices))
    by_node = source.get_or_create(Separation, compute, node_by_original.tobytes(), profile.inputs)
    groups = sorted(sorted(cluster_indices[node] for node in group) for group in by_node.groups)  # type: ignore[call-overload]
    untested = sorted(set(cluster_indices).difference(*groups))
    return Separation(
        tuple(tuple(profile.clusters[index] for index in group) for group in groups),
        tuple(profile.clusters[index] for index in untested),
    )


def sample_by_cluster(labels: IndexArray, weights: FloatArray | None) -> tuple[IndexArray, FloatArray]:
    """Draw a fixed sample that oversamples small clusters. Return its rows, and weights that compensate."""
    rng, members = np.random.default_rng(0), split_rows_by_group(labels + 1, int(labels.max()) + 2, weights)
    sizes = np.array([len(rows) for rows in members])
    min_size = np.clip(_SAMPLE_ROWS // len(members), *_OVERSAMPLED_ROWS)
    sample_sizes = np.minimum(sizes, np.maximum(min_size, sizes * _SAMPLE_ROWS // sizes.sum()))
    rows = np.concatenate(
        [rng.choice(rows, size, replace=False) for rows, size in zip(members, sample_sizes, strict=True)]
    )
    factors = np.repeat(sizes / sample_sizes.clip(1), sample_sizes)
    return rows, factors if weights is None else factors * weights[rows]


def separate_clusters(data: MixtureData, labels: IndexArray) -> Separation:
    """Group the `labels` of the rows of `data`, where -1 is unassigned."""
    observed_counts = (~np.isnan(data.numbers)).sum(axis=0) + (data.codes < data.level_counts[:, None]).sum(
        axis=0
    )
    all_labels = np.unique(labels[labels >= 0]).tolist()
    # The position of a row with few values is mostly imputed.
    rows = np.flatnonzero(observed_counts > np.median(observed_counts) / 2)
    labels = labels[rows]
    tested = np.flatnonzero(np.bincount(labels[labels >= 0]) >= MIN_CLUSTER_ROWS)
    groups = [{index} for index in range(len(tested))]
    if len(tested) > 1:
        indices = np.where(np.isin(labels, tested), tested.searchsorted(labels), -1)
        with limit_blas_threads():
            groups = group_clusters(_build_density_sample(data.take(rows)), indices)
    return Separation(
        tuple(tuple(tested[sorted(group)].tolist()) for group in groups),
        tuple(label for label in all_labels if label not in tested),
    )


def _build_density_sample(data: MixtureData) -> DensitySample:
    is_nominal = ~data.is_ordered & (data.level_counts > 2)
    codes = np.where(data.codes < data.level_counts[:, None], data.codes, np.nan)
    values = np.vstack([data.numbers, codes[~is_nominal]]).T
    is_observed = ~np.isnan(values)
    values -= safe_divide(np.nansum(values, axis=0), is_observed.sum(axis=0))
    # Numbers are standardised already, or else they are components whose scale is meant.
    variances = safe_divide(np.nansum(values**2, axis=0), is_observed.sum(axis=0))
    rank_steps = (variances[len(data.numbers) :] + 1 / 12) ** -0.5
    values[:, len(data.numbers) :] *= rank_steps
    level_counts = data.level_counts[is_nominal]
    blocks = [
        column[:, None] == np.arange(count)
        for column, count in zip(codes[is_nominal], level_counts, strict=True)
    ]
    return DensitySample(
        _impute_from_neighbors(values),
        np.append(np.sqrt(12 * data.variance_floors), rank_steps),
        np.hstack([np.empty((len(data), 0)), *blocks]),
        np.cumsum(level_counts) - level_counts,
        data.weights,
    )


def _impute_from_neighbors(values: FloatArray) -> FloatArray:
    """Fill NaN from the nearest row that has a value. A mean would make a peak, and a cluster's mean a dip."""
    filled = values.copy()
    for donors in find_neighbors(values).T if np.isnan(values).any() else ():
        np.copyto(filled, values[donors], where=np.isnan(filled))
    return np.nan_to_num(filled)


def _format_labels(labels: Sequence[Hashable]) -> str:
    texts = [str(label) for label in labels[:_MAX_LISTED]]
    return format_list(texts + [f"{len(labels) - len(texts)} more"] * (len(labels) > len(texts)))
