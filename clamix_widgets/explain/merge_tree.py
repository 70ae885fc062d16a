"""Ward's tree over a profile's clusters, and the partition that each cut of it gives."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .hierarchy import compute_cluster_linkage
from .profile import ClusterProfile

# The original labels of the clusters that were merged into one.
type LabelSet = frozenset[Hashable]


@dataclass(frozen=True, eq=False)
class MergeTree:
    """A SciPy `linkage` over `leaves`, which have the display `labels`. `unassigned` are never merged."""

    leaves: tuple[LabelSet, ...]
    labels: tuple[Hashable, ...]
    unassigned: tuple[LabelSet, ...]
    linkage: np.ndarray

    @classmethod
    def from_profile(cls, profile: ClusterProfile) -> Self:
        """Build the tree whose leaves are the assigned clusters of `profile`."""
        # Unassigned clusters are last.
        leaf_count, partition = int((~profile.unassigned).sum()), get_partition(profile)
        linkage = compute_cluster_linkage(profile)
        return cls(partition[:leaf_count], profile.clusters[:leaf_count], partition[leaf_count:], linkage)

    def cut(self, n_clusters: int) -> list[LabelSet]:
        """Return the partition with `n_clusters` assigned clusters, followed by the unassigned ones."""
        leaf_count = len(self.leaves)
        if not isinstance(n_clusters, int | np.integer) or not 1 <= n_clusters <= leaf_count:
            raise ValueError(
                f"n_clusters must be an integer from 1 to {leaf_count}, the number of leaves; got {n_clusters!r}."
            )
        nodes = dict(enumerate(self.leaves))
        children = self.linkage[: leaf_count - n_clusters, :2].astype(int).tolist()
        for node, (left, right) in enumerate(children, leaf_count):
            nodes[node] = nodes.pop(left) | nodes.pop(right)
        return [*nodes.values(), *self.unassigned]

    def has_cut(self, partition: Collection[LabelSet]) -> bool:
        """Return whether some cut gives exactly `partition`."""
        n_clusters = len(partition) - len(self.unassigned)
        return 1 <= n_clusters <= len(self.leaves) and set(self.cut(n_clusters)) == set(partition)

    def get_cluster_indices(self, profile: ClusterProfile) -> list[int]:
        """Return each leaf's index in `profile.clusters`. The clusters of `profile` must be a cut of this tree."""
        index_by_label = {
            label: index for index, labels in enumerate(get_partition(profile)) for label in labels
        }
        return [index_by_label[next(iter(leaf))] for leaf in self.leaves]


def get_partition(profile: ClusterProfile) -> tuple[LabelSet, ...]:
    """Return the original labels of each cluster of `profile`."""
    return tuple(frozenset(profile.get_original_labels(cluster)) for cluster in profile.clusters)
