"""Ward's tree on a profile's clusters, computed from their counts or, for the default mixture, their centres."""

import numpy as np

from ..cluster.leaders.categories import CategorySpace, normalize_variable_weights
from ..cluster.leaders.leader_set import LeaderSet
from ..core.arrays import FloatArray
from ..core.leaders.agglomeration import compute_ward_linkage
from ..core.leaders.dissimilarities import DISSIMILARITIES, Dissimilarity
from .base_profile import BaseProfile
lazy from .distances.geometry import Geometry
lazy from .distances.space_selection import has_latent_class_space


def compute_cluster_linkage(profile: BaseProfile) -> FloatArray:
    """Compute a SciPy linkage whose leaves are the assigned clusters of `profile`, in order.

    Each height is the increase in error that the merge causes. The error is that of the `Leaders` model that
    produced the labels, or else d1 over the input variables, with an ordinal embedding of ordered values.
    For a `LatentClassMixture` it is the squared distance of the map, since intervals would erase its gaps.

    Examples
    --------
    >>> from clamix_widgets import ClusterProfile
    >>> table = {"fuel": ["gas", "gas", "diesel", "diesel", "gas", "gas"]}
    >>> compute_cluster_linkage(ClusterProfile(table, [0, 0, 1, 1, 2, 2])).round(2).tolist()
    [[0.0, 2.0, 0.0, 2.0], [1.0, 3.0, 2.67, 3.0]]
    """
    assigned = np.flatnonzero(~profile.unassigned)
    if len(assigned) < 2:
        return np.empty((0, 4))
    if has_latent_class_space(profile) and len(geometry := Geometry(profile)) == len(assigned):
        centers = geometry.neighborhood_by_node.centers[np.argsort(geometry.cluster_indices)]
        masses = profile.sizes.to_numpy()[assigned, None]
        moments = np.stack([masses * centers**power for power in (2, 1, 0)])
        return compute_ward_linkage(moments, np.ones(centers.shape[1]), DISSIMILARITIES["d1"])
    leaders = None if profile.adapter is None else profile.adapter.leaders
    if leaders is not None and np.array_equal(leaders.sizes, profile.source.cluster_counts.row_counts):
        dissimilarity, space = DISSIMILARITIES[leaders.dissimilarity], leaders._categories
        leader_moments = leaders._compute_moments(dissimilarity)
        groups = [np.array(profile.get_original_labels(profile.clusters[index])) for index in assigned]
        moments = np.stack([leader_moments[:, group].sum(axis=1) for group in groups], axis=1)
    else:
        dissimilarity, space = _build_count_space(profile, leaders)
        counts = np.hstack([profile.counts(name) for name in space.names])
        if profile.source.has_row_values and (leaders is None or leaders._categories.embedding is not None):
            space = space.with_ordinal_embedding(counts.sum(axis=0))
        moments = space.compute_row_moments(counts[assigned], dissimilarity)
    return space.compute_linkage(moments, dissimilarity)


def _build_count_space(
    profile: BaseProfile, leaders: LeaderSet | None
) -> tuple[Dissimilarity, CategorySpace]:
    """Choose the dissimilarity and variable weights for clusters that are given only by counts."""
    featured = [profile.variables[index] for index in profile._featured_indices]
    variables = tuple([each for each in featured if not profile.is_background(each.name)] or featured)
    weights = {variable.name: 1.0 for variable in variables}
    name = "d1"
    if leaders is not None:
        fitted_weights = dict(
            zip(leaders._categories.names, leaders._categories.variable_weights, strict=True)
        )
        if shared := tuple(variable for variable in variables if variable.name in fitted_weights):
            variables, weights = shared, fitted_weights
        # Pooled counts determine all moments of single values, but only d1's moments of distributions.
        name = leaders.dissimilarity if profile.source.has_row_values else name
    has_missing = np.array([profile.counts(variable.name)[:, -1].any() for variable in variables])
    has_zeros = np.ones(len(variables), bool)
    return DISSIMILARITIES[name], CategorySpace(
        variables, has_missing, has_zeros, normalize_variable_weights(weights, variables)
    )
