"""Derive cluster labels from cluster IDs and user-assigned names."""

from collections.abc import Hashable, Iterable

import numpy as np

from ..tables.clusters import Clusters

# The identity of a cluster: the indices of the original clusters that it contains. Its label is derived.
type ClusterId = frozenset[int]

_MAX_JOINED_NAMES = 4


def compute_labels(
    original: Clusters, merges: Iterable[ClusterId], names: frozendict[ClusterId, Hashable]
) -> dict[ClusterId, Hashable]:
    """Compute the label of each current cluster. The labels have one type, and are distinct as text."""
    merges = sorted(merges, key=min)
    unmerged_indices = sorted(set(range(len(original))).difference(*merges))
    default_labels = {frozenset([index]): original.labels[index] for index in unmerged_indices}
    default_labels |= {cluster_id: _join_names(original, cluster_id, names) for cluster_id in merges}

    # On a collision the earlier entry keeps its label: names (latest first), then default labels.
    labels = {cluster_id: names[cluster_id] for cluster_id in reversed(names) if cluster_id in default_labels}
    labels |= {cluster_id: label for cluster_id, label in default_labels.items() if cluster_id not in labels}
    non_missing = {cluster_id: label for cluster_id, label in labels.items() if label is not np.nan}
    used_texts: set[str] = set()
    for cluster_id, label in non_missing.items():
        while str(label) in used_texts:
            label = f"{label}′"
        used_texts.add(str(label))
        non_missing[cluster_id] = label
    if len(set(map(type, non_missing.values()))) > 1:
        non_missing = {cluster_id: str(label) for cluster_id, label in non_missing.items()}
    return labels | non_missing


def _join_names(original: Clusters, cluster_id: ClusterId, names: frozendict[ClusterId, Hashable]) -> str:
    """Join the names of the largest named subsets of `cluster_id`, and the labels of its other members."""
    text_by_index = {index: original.names[index] for index in cluster_id}
    unnamed_indices = set(cluster_id)
    latest_first = reversed(names)
    for subset in sorted(latest_first, key=len, reverse=True):
        if subset <= unnamed_indices:
            unnamed_indices -= subset
            for index in subset:
                del text_by_index[index]
            text_by_index[min(subset)] = str(names[subset])
    texts = [text_by_index[index] for index in sorted(text_by_index)]
    if len(texts) > _MAX_JOINED_NAMES:
        return f"{texts[0]}+{texts[1]} and {len(texts) - 2} more"
    return "+".join(texts)
