"""Conversions between a `Segmentation`, which has no counts, and a profile."""

from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..cluster.adapter import adapt_model
from ..core.sampling import sample_row_indices
from ..segmentation.base_clustering import BaseClustering
from ..segmentation.scoring import (
    BaseClassifier,
    apply_splits,
    check_label_column,
    get_input_columns,
    to_categorical,
)
from ..segmentation.segmentation import Segmentation
from ..tables.sources.base import to_name_list
from ..tables.sources.dispatch import open_table
from .profile import ClusterProfile

# Above 0.5, a name matches at most one cluster of a clustering.
_MIN_JACCARD = 0.5
_MAX_COMPARED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class _Origin:
    """The `segmentation` that labeled `profile`, and the profile before the splits made on this table."""

    segmentation: Segmentation
    profile: ClusterProfile
    root_profile: ClusterProfile


def _get_origin(profile: ClusterProfile) -> _Origin | None:
    return profile.source.get_or_create(_Origin, lambda: None)


def bind_segmentation(
    profile: ClusterProfile, segmentation: Segmentation, root_profile: ClusterProfile | None = None
) -> ClusterProfile:
    """Make `segmentation` the result of `create_segmentation` for a new `profile` of its base clusters."""
    source, base = profile.source, segmentation.base
    inputs = None if base.inputs is None else [name for name in base.inputs if name in source.columns]
    # The centers and the probabilities of the model do not describe the parts of a split.
    profile._set_state(source, None if base.splits else base.model, inputs, {}, source.cluster_counts)
    origin = _Origin(replace(segmentation, base=base.bind_source(source)), profile, root_profile or profile)
    source.get_or_create(_Origin, lambda: origin)
    return profile


def get_root_profile(profile: ClusterProfile) -> ClusterProfile:
    """Return the profile that was opened, before the splits that led to `profile`."""
    return profile if (origin := _get_origin(profile)) is None else origin.root_profile


def remove_edits(profile: ClusterProfile) -> ClusterProfile:
    """Return the profile before the merges and names of `profile_segmentation`. Return any other unchanged."""
    origin = _get_origin(profile)
    return origin.profile if origin is not None and _has_origin_edits(profile, origin) else profile


def _has_origin_edits(profile: ClusterProfile, origin: _Origin) -> bool:
    return (
        profile is origin.profile
        or profile.merges == apply_segmentation(origin.profile, origin.segmentation).merges
    )


def create_segmentation(profile: ClusterProfile) -> Segmentation:
    """Create the segmentation of `profile`, including the merges and renames from `profile.merge`."""
    if (origin := _get_origin(profile)) is None:
        base = BaseClustering.from_source(profile.source, profile.model, profile.inputs)
    elif _has_origin_edits(profile, origin):
        return origin.segmentation
    else:
        base = origin.segmentation.base
    names = {
        frozenset(map(base.clusters.get_index, profile.get_original_labels(label))): label
        for label in profile.merges.values()
    }
    return Segmentation(base, frozenset(indices for indices in names if len(indices) > 1), frozendict(names))


def apply_segmentation(profile: ClusterProfile, segmentation: Segmentation) -> ClusterProfile:
    """Return `profile` with the merges and names of `segmentation`, matched by original label."""
    if not (mapping := segmentation._label_mapping):
        origin = _get_origin(profile)
        # The bound profile itself stands for the edits of its origin.
        return copy(profile) if origin is not None and origin.segmentation._label_mapping else profile
    merges, original_labels = profile.merges, profile.source.clusters.labels
    return profile.merge(
        {merges.get(label, label): mapping[label] for label in original_labels if label in mapping}
    )


def profile_segmentation(table: Any, segmentation: Segmentation, **options: Any) -> ClusterProfile:
    """Profile the current clusters of `segmentation` in `table`. `options` go to `ClusterProfile`.

    The schema is that of the segmentation, unless `options` have another.
    """
    base, columns, is_lazy = segmentation.base, list_columns(table), open_table(table).is_lazy
    if options.get("schema") is None:
        options["schema"] = base.schema
    if (inputs := options.pop("inputs", None)) is not None:
        segmentation = replace(segmentation, base=replace(base, inputs=tuple(to_name_list(inputs))))
    if not segmentation.can_predict:
        check_label_column(base, columns)
        options["exclude"] = [*to_name_list(options.get("exclude")), base.label_column]
    labels: Any = create_classifier(base, columns, is_lazy=is_lazy)
    if is_lazy and not base.splits:
        # An engine is faster with a column, or with a model's additive costs.
        if not segmentation.can_predict:
            labels = options["exclude"].pop()
        elif adapt_model(base.model).schema is not None:
            labels = base.model
    profile = bind_segmentation(ClusterProfile(table, labels, **options), segmentation)
    return apply_segmentation(profile, create_segmentation(profile))


def relabel_with_segmentation(profile: ClusterProfile, segmentation: Segmentation) -> ClusterProfile:
    """Profile the base clusters of `segmentation` in the rows of `profile`, with its variables and weights."""
    profile, base = get_root_profile(profile), segmentation.base
    source = profile.source
    if segmentation.can_predict or base.label_column in source.columns:
        is_column = not (segmentation.can_predict or base.splits)
        classifier = create_classifier(base, list(source.columns), is_lazy=source.rows.is_sample)
        return bind_segmentation(
            profile.relabeled(base.label_column if is_column else classifier), segmentation
        )
    if not source.rows.is_sample:
        clusters, codes = apply_splits(
            base.splits, source.rows.table, source.clusters, source.rows.cluster_codes
        )
        result = bind_segmentation(
            profile.relabeled(to_categorical(clusters, codes, clusters.labels)), segmentation
        )
        if create_segmentation(result).fingerprint == segmentation.fingerprint:
            return result
    raise ValueError("This segmentation has no model, and it names other labels than those of this table.")


def list_columns(table: Any) -> list[Hashable]:
    """List the column names of any kind of table, without running a query."""
    reader: Any = open_table(table)
    return list(reader.columns if reader.is_lazy else reader.load_sample().columns)


def create_classifier(base: BaseClustering, columns: list[Hashable], *, is_lazy: bool) -> BaseClassifier:
    """Create the estimator that gives a table with these `columns` the labels of `base`."""
    return BaseClassifier(base, get_input_columns(base, columns) or (), is_batch=is_lazy)


def find_previous_name(
    profile: ClusterProfile, cluster: Hashable, history: Iterable[tuple[Segmentation, ClusterProfile]]
) -> Hashable | None:
    """Find the name in `history` whose rows have the highest Jaccard index with those of `cluster`.

    `history` holds segmentations with their profiles, latest first. Names that `profile` uses are skipped.
    """
    row_count = len(profile.source.rows.cluster_codes)
    sample = sample_row_indices(row_count, _MAX_COMPARED_ROWS)
    mask = np.isin(profile.source.rows.cluster_codes[sample], profile._get_original_indices(cluster))
    skipped_names = set(map(profile.name, profile.clusters))
    best_name, best_jaccard = None, _MIN_JACCARD
    for segmentation, named_profile in history:
        codes = named_profile.source.rows.cluster_codes
        for cluster_id, name in reversed(segmentation.names.items()):
            if len(codes) == row_count and str(name) not in skipped_names:
                skipped_names.add(str(name))
                labels = {segmentation.base.clusters.labels[index] for index in cluster_id}
                is_named = np.array([label in labels for label in named_profile.source.clusters.labels])
                named_mask = is_named[codes[sample]]
                jaccard = (mask & named_mask).sum() / max((mask | named_mask).sum(), 1)
                if jaccard > best_jaccard:
                    best_name, best_jaccard = name, jaccard
    return best_name
