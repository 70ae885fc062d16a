"""The neighbourhood of a profile's clusters, cached so that a rename is free and a merge takes one pass."""

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...core.caching import get_or_compute
from ...core.centroids.families import NearestTwo
from ...core.graph_layout import compute_graph_layout
from ...core.threads import map_threads
from ...tables.schema.variables import Variable
from ..base_profile import BaseProfile
from ..wording import format_count
from .neighborhood import Neighborhood, compute_weighted_quantiles, split_rows_by_group
from .space_selection import select_space
from .spaces import Space

# Each cached partition holds five numbers per row.
_MAX_CACHED_PARTITIONS, _MAX_CACHED_ROWS = 8, 3_000_000
_MAX_CACHED_RESULTS = 12
_MAX_STALE_FRACTION = 0.3


@dataclass(eq=False)
class _PartitionCache:
    """The results for one grouping of the original clusters into nodes."""

    node_by_original: np.ndarray
    neighborhood: Neighborhood | None = None
    results: dict[Hashable, Any] = field(default_factory=dict)


class _SourceCache:
    """The results that all merges of one source share."""

    def __init__(self, profile: BaseProfile, space_name: str) -> None:
        rows, cluster_count = profile.source.rows, len(profile.source.clusters)
        self.space = select_space(profile, space_name)
        self.sizes = np.bincount(rows.cluster_codes, rows.weights, cluster_count)
        self.partitions: dict[Hashable, _PartitionCache] = {}
        self.last_partition: _PartitionCache | None = None
        self.last_layout = np.full((cluster_count, 2), np.nan)
        self.planes: dict[Hashable, Any] = {}


class Geometry:
    """A profile's rows in their space, around its *nodes*: the clusters that have a centre.

    Unassigned clusters have none, nor do clusters with zero weight among the rows in memory. Nodes are in
    the order of the original clusters, so a rename does not reorder them.

    Attributes
    ----------
    cluster_indices : ndarray of shape (n_nodes,)
        Each node's index in `profile.clusters`.
    clusters : list
        Each node's label.
    plane_cache : dict
        Projections of `space`, shared by all merges of the profile.
    """

    def __init__(self, profile: BaseProfile, space: str = "auto") -> None:
        self.profile, source, merge_indices = profile, profile.source, profile.merge_indices
        self._cache = source.get_or_create(_SourceCache, lambda: _SourceCache(profile, space), space)
        self.space: Space = self._cache.space
        self.plane_cache = self._cache.planes

        has_center = (np.bincount(merge_indices, self._cache.sizes) > 0) & ~profile.unassigned
        self.cluster_indices = pd.unique(merge_indices[has_center[merge_indices]])
        if not len(self.cluster_indices):
            raise ValueError("Every row is unassigned, so no cluster has a centre.")
        self.clusters = [profile.clusters[index] for index in self.cluster_indices]
        self._node_by_cluster = np.full(len(has_center), -1)
        self._node_by_cluster[self.cluster_indices] = np.arange(len(self.cluster_indices))
        nodes = self._node_by_original = self._node_by_cluster[merge_indices]
        max_size = int(np.clip(_MAX_CACHED_ROWS // len(source.rows.cluster_codes), 1, _MAX_CACHED_PARTITIONS))
        self._partition = get_or_compute(
            self._cache.partitions, nodes.tobytes(), lambda: _PartitionCache(nodes), max_size
        )

    def __len__(self) -> int:
        return len(self.cluster_indices)

    def get_node(self, cluster: Hashable) -> int:
        """Get the node of `cluster`, or -1 if it has no centre."""
        return int(self._node_by_cluster[self.profile.get_cluster_index(cluster)])

    def get_row_cluster_indices(self, rows: np.ndarray) -> np.ndarray:
        """Get the index in `profile.clusters` of the cluster of each of `rows`."""
        return self.profile.merge_indices[self.profile.source.rows.cluster_codes[rows]]

    def get_or_compute[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return `compute()`, cached under `key` for this partition of the rows, whatever its labels."""
        return get_or_compute(self._partition.results, key, compute, _MAX_CACHED_RESULTS)

    @property
    def neighborhood_by_node(self) -> Neighborhood:
        """The neighbourhood whose labels are node indices."""
        partition = self._partition
        if partition.neighborhood is None:
            groups = self._node_by_original.take(self.profile.source.rows.cluster_codes)
            centers, nearest = self._update_distances(groups) or self._compute_distances(groups)
            nodes = pd.RangeIndex(len(self))
            partition.neighborhood = Neighborhood._from_distances(nearest, centers, self.space.weights, nodes)
        self._cache.last_partition = partition
        return partition.neighborhood

    def get_labeled_neighborhood(self) -> Neighborhood:
        """Get the neighbourhood under the clusters' current labels."""
        neighborhood = self.neighborhood_by_node
        labeled = copy(neighborhood)
        labeled.clusters = self.profile.sizes.index.take(self.cluster_indices)
        labeled.summary = neighborhood.summary.set_axis(labeled.clusters)
        labeled.centers = self.space.get_center_values(neighborhood.centers)
        labeled.space = self.space.description
        return labeled

    @cached_property
    def edge_weights(self) -> np.ndarray:
        """The symmetrised similarities s_ij + s_ji, of shape (n_nodes, n_nodes)."""
        similarity = self.neighborhood_by_node.similarity
        return similarity + similarity.T

    def compute_layout(self) -> np.ndarray:
        """Compute each node's graph coordinates. After a merge, nodes start from the previous layout."""

        def compute() -> np.ndarray:
            has_node = self._node_by_original >= 0
            previous, initial = self._cache.last_layout[has_node], None
            # Original clusters with equal coordinates are being split, and give no direction to move in.
            if np.isfinite(previous).all() and len(np.unique(previous, axis=0)) > len(self):
                initial = pd.DataFrame(previous).groupby(self._node_by_original[has_node]).mean().to_numpy()
            return compute_graph_layout(self.edge_weights, initial)

        coordinates = self.get_or_compute(compute_graph_layout, compute)
        self._cache.last_layout = np.vstack([coordinates, [np.nan, np.nan]])[self._node_by_original]
        return coordinates

    def compute_quantiles(self, variable: Variable, levels: tuple[float, ...]) -> np.ndarray:
        """Compute a numeric variable's quantiles in each node and overall: (n_nodes + 1, n_levels)."""

        def compute() -> np.ndarray:
            numbers = self.profile.source.get_numbers(self.profile._get_variable_index(variable.name))
            assert numbers is not None
            members, weights = self.neighborhood_by_node.members, self.space.weights

            def compute_group(rows: np.ndarray) -> np.ndarray:
                rows = rows[np.isfinite(numbers[rows])]
                row_weights = None if weights is None else weights[rows]
                return compute_weighted_quantiles(numbers[rows], row_weights, levels)

            return np.array(map_threads(compute_group, [*members, np.arange(len(numbers))]), float)

        return self.get_or_compute((compute_weighted_quantiles, variable.name, levels), compute)

    def format_note(self) -> str:
        """Format a figure's note on its distance, its sample and its omitted clusters."""
        profile, row_count = self.profile, len(self.space.points)
        sentences = [f"Measured by {self.space.description}."]
        if row_count < profile.n_rows:
            total = format_count(profile.n_rows, profile.unit_name)
            sentences.append(f"From a sample of {row_count:,} of the {total}.")
        if omitted_count := int((~profile.unassigned).sum()) - len(self):
            omitted = format_count(omitted_count, "clusters")
            sentences.append(f"Not shown: {omitted} with no weight in these rows.")
        return " ".join(sentences)

    def _compute_distances(self, groups: np.ndarray) -> tuple[np.ndarray, NearestTwo]:
        centers = self._compute_centers(self.space, groups, {})
        return centers, self.space.find_nearest_two(centers, groups)

    def _update_distances(self, groups: np.ndarray) -> tuple[np.ndarray, NearestTwo] | None:
        """Update the last neighbourhood incrementally. Return None if recomputing it is faster.

        A row whose two nearest centres are unchanged is compared with the new centres only.
        """
        partition = self._cache.last_partition
        if partition is None or (previous := partition.neighborhood) is None:
            return None
        node_by_originals = {key: node for node, key in enumerate(_group_originals(self._node_by_original))}
        # The current node of each previous node, or -1. The last entry maps the previous -1.
        node_map = np.array(
            [*(node_by_originals.get(key, -1) for key in _group_originals(partition.node_by_original)), -1]
        )
        second = node_map[previous.second]
        stale_rows = np.flatnonzero((node_map[previous.labels] != groups) | (second < 0) | (groups < 0))
        unchanged_centers = {
            node: center
            for node, center in zip(node_map.tolist(), previous.centers, strict=False)
            if node >= 0
        }
        new_nodes = np.setdiff1d(np.arange(len(self)), list(unchanged_centers))
        if len(stale_rows) > _MAX_STALE_FRACTION * len(groups) or not len(new_nodes):
            return None
        stale_space = self.space.take(stale_rows)
        centers = self._compute_centers(stale_space, groups[stale_rows], unchanged_centers)
        *_, nearest_new, new_distance = self.space.find_nearest_two(
            centers[new_nodes], np.full(len(groups), -1)
        )
        second = np.where(new_distance < previous.second_distance, new_nodes[nearest_new], second)
        second_distance = np.minimum(new_distance, previous.second_distance)
        nearest = NearestTwo(groups, previous.distance.copy(), second, second_distance)
        recomputed = stale_space.find_nearest_two(centers, groups[stale_rows])
        for values, stale_values in zip(nearest[1:], recomputed[1:], strict=True):
            values[stale_rows] = stale_values
        return centers, nearest

    def _compute_centers(
        self, space: Space, groups: np.ndarray, center_by_node: dict[int, np.ndarray]
    ) -> np.ndarray:
        """Complete `center_by_node`: the model's centre for an unmerged cluster, else that of its rows."""
        model_centers, labels = space.model_centers, self.profile.source.clusters.labels
        if model_centers is not None:
            for node, originals in enumerate(_group_originals(self._node_by_original)):
                label = labels[originals[0]]
                if len(originals) == 1 and isinstance(label, int) and 0 <= label < len(model_centers):
                    center_by_node[node] = model_centers[label]
        if len(center_by_node) == len(self):
            return np.array([center_by_node[node] for node in range(len(self))])
        pending_nodes = np.append(np.arange(len(self)), -1)
        pending_nodes[list(center_by_node)] = -1
        centers = space.compute_centers(pending_nodes[groups], len(self))
        for node, center in center_by_node.items():
            centers[node] = center
        return centers


def _group_originals(node_by_original: np.ndarray) -> list[tuple[int, ...]]:
    """List the indices of the original clusters in each node."""
    groups = split_rows_by_group(node_by_original, node_by_original.max() + 1, None)
    return [tuple(indices.tolist()) for indices in groups]
