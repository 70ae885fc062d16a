"""Clustering again inside one cluster, and the comparison of the parts with their parent."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from itertools import count
from string import ascii_lowercase
from typing import Any

import numpy as np

from ..cluster.registry import fit_method, get_method
from ..segmentation.base_clustering import BaseClustering, Split
from ..segmentation.labels import ClusterId
from ..segmentation.scoring import apply_splits, replace_parent, to_categorical, to_split_label
from ..segmentation.segmentation import Segmentation
from ..tables.clusters import Clusters
from ..tables.sources.base import Source
from .editing import bind_segmentation, create_classifier, get_root_profile
from .profile import ClusterProfile

MAX_PARTS = len(ascii_lowercase)


def split_cluster(
    profile: ClusterProfile,
    segmentation: Segmentation,
    cluster: Hashable,
    n_clusters: int = 2,
    method: str = "auto",
) -> ClusterProfile:
    """Divide the current `cluster` of `segmentation`, whose base `profile` has, into `n_clusters` parts.

    The result is the profile of the new base. Its `create_segmentation` has the other merges and names.
    """
    if not isinstance(n_clusters, int | np.integer) or not 2 <= n_clusters <= MAX_PARTS:
        raise ValueError(f"n_clusters must be an integer from 2 to {MAX_PARTS}; got {n_clusters!r}.")
    clusters = segmentation._merged[0]
    index = clusters.get_index(cluster)
    if clusters.unassigned[index]:
        raise ValueError(f"Unassigned rows are not a cluster, so {clusters.names[index]!r} cannot be split.")
    labels = [
        segmentation.base.clusters.labels[member] for member in sorted(segmentation._get_cluster_id(cluster))
    ]
    used_labels = [*list_base_labels(segmentation.base), *clusters.labels]
    parts = name_parts(clusters.names[index], int(n_clusters), used_labels)
    split = Split(tuple(map(to_split_label, labels)), clusters.labels[index], parts, method, None)
    return add_split(profile, segmentation, split)


def add_split(
    profile: ClusterProfile,
    segmentation: Segmentation,
    split: Split,
    edit: Callable[[Segmentation], Segmentation] | None = None,
) -> ClusterProfile:
    """Fit the model of `split`, and profile the base clusters after it. `edit` replaces their merges and names."""
    source, old_base = profile.source, segmentation.base
    old_labels = list(map(to_split_label, old_base.clusters.labels))
    if len(set(old_labels)) < len(old_labels):
        raise ValueError("A split converts the labels to text, but two labels have the same text.")
    split = replace(split, model=_fit_parts(profile, split))
    clusters = Clusters.from_labels(replace_parent(old_labels, split), keep_order=True)[0]
    base = replace(old_base, clusters=clusters, splits=(*old_base.splits, split))

    def translate_id(cluster_id: ClusterId) -> ClusterId | None:
        labels = {old_labels[index] for index in cluster_id}
        if labels & set(split.parent) and not labels >= set(split.parent):
            return None
        return frozenset(map(clusters.get_index, replace_parent(labels, split)))

    # The parent's name is kept for the union of its parts, so that merging them restores it.
    names = {new: name for old, name in segmentation.names.items() if (new := translate_id(old))}
    parts_id = frozenset(map(clusters.get_index, split.parts))
    merges = frozenset(
        new for old in segmentation.merges if (new := translate_id(old)) and not new & parts_id
    )
    labels: Any
    if source.rows.is_sample:
        labels = create_classifier(base, list(source.columns), is_lazy=True)
    else:
        split_labels = apply_splits([split], source.rows.table, source.clusters, source.rows.cluster_codes)
        labels = to_categorical(*split_labels, clusters.labels)
    split_profile = profile.relabeled(labels)
    if len(set(split_profile.clusters) & set(split.parts)) < 2:
        raise ValueError(f"Cluster {split.name!r} cannot be split: method={split.method!r} finds one part.")
    result = Segmentation(base, merges, frozendict(names))
    return bind_segmentation(
        split_profile, result if edit is None else edit(result), get_root_profile(profile)
    )


def build_parent_profile(
    profile: ClusterProfile, segmentation: Segmentation, cluster: Hashable = None
) -> ClusterProfile | None:
    """Profile only the rows of the latest split that made `cluster`, so that "all" is their parent.

    `profile` has the base clusters of `segmentation`, and so does the result. With `cluster` None, the split is
    the last. Return None if there is no such split.
    """
    base = segmentation.base
    members = range(len(base.clusters)) if cluster is None else segmentation._get_cluster_id(cluster)
    labels = {base.clusters.labels[index] for index in members}
    split_indices = [index for index, split in enumerate(base.splits) if not labels.isdisjoint(split.parts)]
    if not split_indices:
        return None
    parts: list[Hashable] = list(base.splits[split_indices[-1]].parts)
    for later_split in base.splits[split_indices[-1] + 1 :]:
        parts = replace_parent(parts, later_split)
    source = profile.source
    if not len(row_indices := _find_rows(source, parts)):
        return None

    def build_profile() -> ClusterProfile:
        rows = source.rows
        return ClusterProfile(
            rows.table.take(row_indices),
            to_categorical(source.clusters, rows.cluster_codes[row_indices], source.clusters.labels),
            None if rows.weights is None else rows.weights[row_indices],
            inputs=profile.inputs,
            exclude=_list_ignored_columns(source),
            schema=source.schema,
            outcomes=profile.outcomes,
            frequency_weights=profile.frequency_weights,
        )

    return source.get_or_create(build_parent_profile, build_profile, *parts)


def _list_ignored_columns(source: Source) -> list[Hashable]:
    """List the columns of labels and weights, and those in `exclude`."""
    described = {*source.excluded, *source.schema.columns}
    return [name for name in source.columns if name not in described]


def _find_rows(source: Source, labels: Iterable[Hashable]) -> np.ndarray:
    """Find the rows in memory whose label, as text, is one of `labels`."""
    labels = set(labels)
    is_selected = np.array([to_split_label(label) in labels for label in source.clusters.labels])
    return np.flatnonzero(is_selected[source.rows.cluster_codes])


def _fit_parts(profile: ClusterProfile, split: Split) -> Any:
    source, part_count = profile.source, len(split.parts)
    if not get_method(split.method).accepts_n_clusters:
        raise ValueError(f"A split needs a method that accepts n_clusters; got method={split.method!r}.")
    if source.is_sparse:
        raise ValueError("A cluster of a sparse matrix cannot be split. Pass its rows to explore instead.")
    rows, row_indices = source.rows, _find_rows(source, split.parent)
    if len(row_indices) < part_count:
        raise ValueError(
            f"Cluster {split.name!r} cannot be split into n_clusters={part_count}: its number of "
            f"{source.unit_name}{' in the sample' * rows.is_sample} is {len(row_indices)}."
        )
    inputs = [variable.column for variable in source.variables if not profile.is_background(variable.name)]
    try:
        return fit_method(
            split.method,
            rows.table.take(row_indices),
            part_count,
            schema=source.schema,
            inputs=list(dict.fromkeys(inputs)),
            weights=None if rows.weights is None else rows.weights[row_indices],
        )
    except ValueError as error:
        raise ValueError(f"Cluster {split.name!r} cannot be split. {error}") from error


def list_base_labels(base: BaseClustering) -> list[Hashable]:
    """List the labels that `base` has, and those that its splits replaced."""
    return [*base.clusters.labels, *(label for split in base.splits for label in split.parent)]


def name_parts(name: str, part_count: int, used_labels: Iterable[Hashable]) -> tuple[str, ...]:
    """Append letters to `name`, as in "2a" or "big a". Unlike "2.1", no program reads those as numbers."""
    used = set(map(str, used_labels))
    stem = name if name[-1].isdigit() else f"{name} "
    candidates = (tuple(stem + letter + "′" * n for letter in ascii_lowercase[:part_count]) for n in count())
    return next(parts for parts in candidates if used.isdisjoint(parts))
