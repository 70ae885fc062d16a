"""The names that the cluster list suggests for clusters that have only a number."""

import re
from collections.abc import Hashable, Iterator

from ..explain.profile import ClusterProfile
from .selection import Selection

# Such as "3", "1+2", "2a" (a part of a split) or "1+2 and 3 more".
_NUMBERED_NAME = re.compile(r"-?\d[\d.]*[a-z]?′*(\+-?\d[\d.]*[a-z]?′*)*( and \d+ more)?")


def list_unnamed_clusters(selection: Selection, profile: ClusterProfile) -> list[Hashable]:
    """List the assigned clusters of `profile` whose label is a number that the user has not typed."""
    segmentation = selection.segmentation
    return [
        cluster
        for cluster, is_unassigned in zip(profile.clusters, profile.unassigned, strict=True)
        if not is_unassigned
        and _NUMBERED_NAME.fullmatch(profile.name(cluster))
        and cluster in segmentation.clusters
        and not (segmentation.names and segmentation._get_cluster_id(cluster) in segmentation.names)
    ]


def iter_suggested_names(selection: Selection, profile: ClusterProfile) -> Iterator[tuple[Hashable, str]]:
    """Yield each unnamed cluster with a distinct name: an earlier name of its rows, or else a generated one."""
    used_names, has_names = set(map(profile.name, profile.clusters)), selection.has_names
    for cluster in list_unnamed_clusters(selection, profile):
        previous_name = selection._find_previous_name(cluster) if has_names else None
        name = profile.suggest_name(cluster) if previous_name is None else str(previous_name)
        while name in used_names:
            name += "′"
        used_names.add(name)
        yield cluster, name
