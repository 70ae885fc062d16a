"""Splits, merges and names apart from their clustering: as JSON for a later run, or as Python code.

Each `profile` here has the base clusters of its segmentation. Edits start from the profile that was opened.
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..segmentation.base_clustering import compute_digest
from ..segmentation.fields import read_field, read_values, write_values
from ..segmentation.file_format import DAMAGE_ERRORS, read_edits, read_split, write_edits, write_split
from ..segmentation.labels import ClusterId
from ..segmentation.scoring import to_split_label
from ..segmentation.segmentation import Segmentation
from ..tables.sources.base import Source
from .editing import create_segmentation, get_root_profile
from .profile import ClusterProfile
from .splitting import MAX_PARTS, add_split, list_base_labels, name_parts


def compute_edit_key(profile: ClusterProfile) -> str:
    """Compute a digest of the columns and of the partition before splits. It does not depend on the labels."""
    source = get_root_profile(profile).source
    return compute_digest([source.columns, _identify_partition(source)[0]], np.zeros(0), 1)


def export_edits(profile: ClusterProfile, segmentation: Segmentation) -> dict[str, Any] | None:
    """Convert the edits of `segmentation` to JSON types, without rows or models. Return None if it has none."""
    root_profile = get_root_profile(profile)
    start = create_segmentation(root_profile)
    splits = segmentation.base.splits[len(start.base.splits) :]
    if not splits and (segmentation.merges, segmentation.names) == (start.merges, start.names):
        return None
    digest, labels = _identify_partition(root_profile.source)
    return {
        "partition": digest,
        "root_clusters": write_values(labels),
        "splits": list(map(write_split, splits)),
        "clusters": write_values(segmentation.base.clusters.labels),
        **write_edits(segmentation.merges, segmentation.names),
    }


def restore_edits(profile: ClusterProfile, edits: Mapping[str, Any]) -> tuple[ClusterProfile, Segmentation]:
    """Apply the result of `export_edits` to a profile of the same partition. Splits are fitted again.

    Returns the base profile, which is new if there are splits, and the segmentation.
    """
    profile = get_root_profile(profile)
    digest, new_labels = _identify_partition(profile.source)
    try:
        is_same_partition = edits["partition"] == digest
        root_labels, labels = read_values(edits, "root_clusters"), read_values(edits, "clusters")
        splits = [read_split(entry, None) for entry in read_field(edits, "splits", list)]
        merges, names = read_edits(edits, len(labels))
        if any(not 2 <= len(split.parts) <= MAX_PARTS for split in splits):
            raise ValueError(f"a split must have 2 to {MAX_PARTS} parts")
    except DAMAGE_ERRORS as error:
        raise ValueError(f"The stored edits are damaged: {error!r}.") from error
    if not is_same_partition or len(root_labels) != len(new_labels):
        raise ValueError("The stored edits belong to other clusters.")
    new_by_old = dict(zip(map(to_split_label, root_labels), map(to_split_label, new_labels), strict=True))

    def apply_names(segmentation: Segmentation) -> Segmentation:
        base_labels = map(to_split_label, segmentation.base.clusters.labels)
        index_by_label = {label: index for index, label in enumerate(base_labels)}
        indices = [index_by_label.get(new_by_old.get(label, label)) for label in map(to_split_label, labels)]

        def translate_id(cluster_id: ClusterId) -> ClusterId:
            return frozenset(new for old in cluster_id if (new := indices[old]) is not None)

        return Segmentation(
            segmentation.base,
            frozenset(ids for ids in map(translate_id, merges) if len(ids) > 1),
            frozendict((translate_id(ids), name) for ids, name in names.items() if translate_id(ids)),
        )

    for split in splits:
        split = replace(split, parent=tuple(new_by_old.get(label, label) for label in split.parent))
        edit = apply_names if split.parts == splits[-1].parts else None
        profile = add_split(profile, create_segmentation(profile), split, edit)
    segmentation = create_segmentation(profile)
    return profile, segmentation if splits else apply_names(segmentation)


def transfer_edits(
    old_profile: ClusterProfile, segmentation: Segmentation, new_profile: ClusterProfile
) -> tuple[ClusterProfile, Segmentation] | None:
    """Do as `restore_edits` does, if `segmentation` has edits and both profiles have the same partition."""
    edits = export_edits(old_profile, segmentation)
    if edits is None or edits["partition"] != _identify_partition(get_root_profile(new_profile).source)[0]:
        return None
    return restore_edits(new_profile, edits)


def _identify_partition(source: Source) -> tuple[str, list[Hashable]]:
    """Return a digest of the partition of the rows, and the labels in the order of their first rows."""

    def identify() -> tuple[str, list[Hashable]]:
        codes, cluster_count = source.rows.cluster_codes, len(source.clusters)
        first_rows = np.full(cluster_count, len(codes))
        np.minimum.at(first_rows, codes, np.arange(len(codes)))
        order = np.argsort(first_rows, kind="stable")
        header = [
            source.cluster_counts.row_counts[order].tolist(),
            source.clusters.unassigned[order].tolist(),
        ]
        digest = compute_digest(header, np.argsort(order)[codes], cluster_count)
        return digest, [source.clusters.labels[index] for index in order]

    return source.get_or_create(_identify_partition, identify)


def format_edits_as_code(profile: ClusterProfile, segmentation: Segmentation, name: str = "explorer") -> str:
    """Write the statements that give a newly opened explorer, called `name`, the edits of `segmentation`."""
    start = create_segmentation(get_root_profile(profile))
    splits = segmentation.base.splits[len(start.base.splits) :]
    targets = _get_labels_by_members(segmentation)
    script = _EditScript(name, _get_labels_by_members(start))
    groups = [*targets, *(frozenset(split.parent) for split in splits)]
    if not all(any(members <= group for group in groups) for members in script.labels):
        script = _EditScript(name, _get_labels_by_members(start.reset()))
        script.lines.append(f"{name}.selection.segmentation = {name}.segmentation.reset()")
    base_labels = list_base_labels(start.base)
    for split in splits:
        script.assign_label(frozenset(split.parent), split.name)
        arguments = f"{_format_reference(split.name)}, n_clusters={len(split.parts)}"
        arguments += "" if split.method == "auto" else f", method={split.method!r}"
        script.lines.append(f"{name}.split_cluster({arguments})")
        # Other names are in use than when the split was made, so the parts can get other labels.
        parts = name_parts(str(split.name), len(split.parts), [*base_labels, *script.labels.values()])
        base_labels += parts
        del script.labels[frozenset(split.parent)]
        script.labels |= {frozenset([old]): new for old, new in zip(split.parts, parts, strict=True)}
    for members, label in targets.items():
        script.assign_label(members, label)
    return "\n".join(script.lines)


def _get_labels_by_members(segmentation: Segmentation) -> dict[frozenset[Hashable], Hashable]:
    """Map the base labels of each current cluster, as text, to its label."""
    base_labels = list(map(to_split_label, segmentation.base.clusters.labels))
    return {
        frozenset(base_labels[index] for index in segmentation._get_cluster_id(label)): label
        for label in segmentation.clusters
    }


def _format_label(label: Hashable) -> str:
    """Format a label as a Python literal. A cluster is also found by the text of its label."""
    return "None" if label is np.nan else repr(label if isinstance(label, int | float) else str(label))


def _format_reference(label: Hashable) -> str:
    """Format the label of an existing cluster. 3 finds it whether or not the labels are text by then."""
    return str(label) if re.fullmatch(r"0|-?[1-9][0-9]*", str(label)) else _format_label(label)


class _EditScript:
    """Statements, and the `labels` that the clusters have after them."""

    def __init__(self, name: str, labels: dict[frozenset[Hashable], Hashable]) -> None:
        self.name, self.labels = name, labels
        self.lines: list[str] = []

    def assign_label(self, members: frozenset[Hashable], label: Hashable) -> None:
        """Add the statements after which `members` are one cluster with `label`."""
        groups = [group for group in self.labels if group <= members]
        if not groups or (groups == [members] and str(self.labels[members]) == str(label)):
            return
        for other, other_label in list(self.labels.items()):
            if other not in groups and str(other_label) == str(label):
                self.assign_label(other, f"{label} (before renaming)")
        old_labels = [_format_reference(self.labels.pop(group)) for group in groups]
        call = f"merge([{', '.join(old_labels)}]" if len(groups) > 1 else f"rename({old_labels[0]}"
        self.lines.append(f"{self.name}.selection.{call}, {_format_label(label)})")
        self.labels[members] = label
