"""The membership probabilities of a mixture model, for the clusters after merges."""

from typing import Any

import numpy as np

from .base_profile import BaseProfile


def predict_cluster_probabilities(profile: BaseProfile, table: Any) -> np.ndarray | None:
    """Predict the probability of each of ``profile.clusters`` for each row of the in-memory `table`.

    The probability of a merged cluster is the sum over its components. Return None if the model has no
    probabilities, or if the clusters are not its components.
    """
    probabilities = None if profile.adapter is None else profile.adapter.predict_proba(table)
    if probabilities is None:
        return None
    probabilities, clusters = np.asarray(probabilities, float), profile.source.clusters
    components = list(getattr(profile.model, "classes_", range(probabilities.shape[1])))
    membership = np.zeros((len(components), len(profile.clusters)))
    for index in np.flatnonzero(~clusters.unassigned):
        if clusters.labels[index] not in components:
            return None
        membership[components.index(clusters.labels[index]), profile.merge_indices[index]] = 1
    return probabilities @ membership
