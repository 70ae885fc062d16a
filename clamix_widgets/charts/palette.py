"""The palette index of each cluster before merges, which a split does not change for the other clusters."""

from collections.abc import Hashable
from itertools import count

import numpy as np

from ..explain.base_profile import BaseProfile
from ..explain.editing import create_segmentation, get_root_profile
from ..explain.profile import ClusterProfile
from ..segmentation.scoring import to_split_label


def get_palette_indices(profile: BaseProfile) -> np.ndarray:
    """Return the palette index of each of ``profile.source.clusters``."""
    return profile.source.get_or_create(get_palette_indices, lambda: _compute_palette_indices(profile))


def inherit_palette_indices(subset: BaseProfile, profile: BaseProfile) -> None:
    """Give the clusters of `subset`, a profile of some rows that has not been drawn, their colours in `profile`."""
    indices = [profile.source.clusters.get_index(label) for label in subset.source.clusters.labels]
    subset.source.get_or_create(get_palette_indices, lambda: get_palette_indices(profile)[indices])


def _compute_palette_indices(profile: BaseProfile) -> np.ndarray:
    """Replay the splits: the parts take the lowest free indices, starting with that of their parent."""
    labels = profile.source.clusters.labels
    if (
        not isinstance(profile, ClusterProfile)
        or (root := get_root_profile(profile)).source is profile.source
    ):
        return np.arange(len(labels))
    index_by_label: dict[Hashable, int] = {
        to_split_label(label): index for index, label in enumerate(root.source.clusters.labels)
    }
    for split in create_segmentation(profile).base.splits[len(create_segmentation(root).base.splits) :]:
        for label in split.parent:
            index_by_label.pop(label, None)
        used_indices = set(index_by_label.values())
        index_by_label.update(
            zip(split.parts, (index for index in count() if index not in used_indices), strict=False)
        )
    new_indices = count(max(index_by_label.values()) + 1)
    return np.array([index_by_label.get(to_split_label(label), next(new_indices)) for label in labels])
