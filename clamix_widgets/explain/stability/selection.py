"""The cluster count that a method selects by itself: the one that `explore` opens with."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ...cluster.adapter import ModelAdapter
from ...cluster.adapter.steps import inherits_from
from ...cluster.count_selection import score_cluster_counts
from ...cluster.leaders.automatic import configure_leaders
from ...core.arrays import FloatArray


def get_fitted_count(adapter: ModelAdapter) -> int | None:
    """Get the cluster count of a fitted model, or None if it is unfitted or has no count."""
    step = adapter.final_step
    count = getattr(step, "n_components_", getattr(step, adapter.count_parameter or "", None))
    return int(count) if isinstance(count, int | np.integer) and hasattr(step, "n_features_in_") else None


def select_count(adapter: ModelAdapter, features: Any, weights: FloatArray | None, seed: int) -> int | None:
    """Run the selector of the kind of the clustering step on its `features`. Return None if it has none."""
    step = adapter.final_step
    seed = seed if getattr(step, "random_state", None) is None else step.random_state
    if inherits_from(step, "LatentClassMixture", "OrdinalMixture"):
        mixture = clone(step).set_params(n_components="auto", random_state=seed)
        return mixture.fit(features, sample_weight=weights).n_components_
    if inherits_from(step, "Leaders", "Ward", "TwoStageWard"):
        leaders = getattr(step, "leaders", None) or step
        options = {name: getattr(leaders, name, None) for name in ("schema", "inputs")}
        return configure_leaders(features, weights=weights, random_state=seed, **options)[0].n_clusters
    if inherits_from(step, "KCCA", "NeuralGas", "KMeans", "MiniBatchKMeans"):
        return int(score_cluster_counts(features, weights, getattr(step, "family", "kmeans"), seed).idxmax())
    return None
