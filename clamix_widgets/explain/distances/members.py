"""The most typical and the least typical rows of a cluster."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...cluster.checks import check_count
from ..base_profile import BaseProfile
from ..probabilities import predict_cluster_probabilities
from .geometry import Geometry

_IDENTIFIER_SAMPLE_ROWS, _MIN_DISTINCT_FRACTION = 1_000, 0.9


class Members(NamedTuple):
    """Two disjoint arrays of row indices, most extreme first, and the `distance` of every row of the table."""

    nearest: np.ndarray
    farthest: np.ndarray
    distance: np.ndarray
    n_rows: int


def find_members(geometry: Geometry, cluster: Hashable, n: int) -> Members:
    """Find the `n` rows nearest to the centre of `cluster` and the `n` farthest; if it has none, any centre."""
    n = check_count("n", n)
    neighborhood, node, profile = geometry.neighborhood_by_node, geometry.get_node(cluster), geometry.profile
    if node >= 0:
        rows, distances = neighborhood.members[node], neighborhood.distance
    else:
        rows = np.flatnonzero(profile.rows.cluster_codes == profile.get_cluster_index(cluster))
        distances = neighborhood.second_distance
    member_distances = distances[rows]
    nearest = _find_smallest(member_distances, min(n, (len(rows) + 1) // 2))
    negated = -member_distances
    negated[nearest] = np.inf
    farthest = _find_smallest(negated, min(n, len(rows) - len(nearest)))
    return Members(rows[nearest], rows[farthest], distances, len(rows))


def _find_smallest(values: np.ndarray, count: int) -> np.ndarray:
    """Find the indices of the `count` smallest values, in ascending order. Ties go to the lowest index."""
    if not count:
        return np.empty(0, np.intp)
    candidates = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
    return candidates[np.argsort(values[candidates], kind="stable")[:count]]


def predict_member_probabilities(
    profile: BaseProfile, cluster: Hashable, rows: np.ndarray
) -> np.ndarray | None:
    """Predict the probability of `cluster` for each of `rows`. Return None if the model has none for it."""
    cluster_index = profile.get_cluster_index(cluster)
    if not len(rows) or profile.unassigned[cluster_index]:
        return None
    probabilities = predict_cluster_probabilities(profile, profile.source.rows.table.take(rows))
    return None if probabilities is None else probabilities[:, cluster_index]


def build_members_frame(geometry: Geometry, cluster: Hashable, n: int) -> pd.DataFrame:
    """Build a frame of the rows of `find_members`, indexed by "most" or "least" and by the table's index.

    The columns "distance", "shadow", "next cluster" and, for a mixture, "probability" come first, with a
    trailing underscore if the table has a column of that name. A sparse matrix gives its most specific columns.
    """
    members, neighborhood = find_members(geometry, cluster, n), geometry.neighborhood_by_node
    rows, source = np.concatenate([members.nearest, members.farthest]), geometry.profile.source
    table = source.rows.table.take(rows)
    if source.is_sparse:
        features = [
            index for index in geometry.profile._featured_indices if index < source.n_sparse_variables
        ]
        table = table[[*(source.variables[index].column for index in features), *table.annotations.columns]]
    elif not source.has_row_values:
        table = table.to_frame(shares=True)
        table.columns = [f"{variable}: {category}" for variable, category in table.columns]
    table.columns = table.columns.to_flat_index()
    label_by_node = [*geometry.clusters, None]
    measures = {
        "distance": members.distance[rows],
        "shadow": neighborhood.shadow[rows],
        "next cluster": [label_by_node[node] for node in neighborhood.second[rows]],
    }
    if (probabilities := predict_member_probabilities(geometry.profile, cluster, rows)) is not None:
        measures["probability"] = probabilities
    for index, (name, values) in enumerate(measures.items()):
        while name in table.columns:
            name += "_"
        table.insert(index, name, values)
    nearest_count = len(members.nearest)
    return pd.concat(
        {"most": table.iloc[:nearest_count], "least": table.iloc[nearest_count:]}, names=["typical"]
    )


def get_row_names(profile: BaseProfile, rows: np.ndarray) -> tuple[str, list[str]]:
    """Get a heading and a name for each of `rows`: from the index or, if that is a counter, an identifier."""
    table = profile.source.rows.table
    index = table.index
    table = table.annotations if profile.source.is_sparse else table
    if profile.source.has_row_values and index.dtype.kind in "iu" and index.name is None:
        for name in filter(table.columns.__contains__, profile.excluded):
            sample = table[name].iloc[:_IDENTIFIER_SAMPLE_ROWS]
            if len(sample) > 1 and sample.dropna().astype(str).nunique() > _MIN_DISTINCT_FRACTION * len(
                sample
            ):
                return str(name), [str(value) for value in table[name].take(rows)]
    heading = ", ".join(str(name) for name in index.names if name is not None)
    if not heading:
        heading = "sample row" if len(index) < profile.n_rows else profile.unit_name.removesuffix("s")
    labels = index.take(rows)
    return heading, [
        ", ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    ]
