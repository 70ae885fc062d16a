"""The predictions of a fitted ordinal mixture for each cluster of a profile, after any merges."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..core.arrays import safe_divide
from ..tables.limits import format_truncated_list
from ..tables.schema.factors import format_values
from .base_profile import BaseProfile


def get_ordinal_mixture(profile: BaseProfile) -> Any:
    """Get the `OrdinalMixture` that gave the profile's labels, alone or in a pipeline; otherwise None."""
    return profile.adapter and profile.adapter.ordinal_mixture


@dataclass(frozen=True, eq=False)
class Ratings:
    """The answer distributions under the model. A merged cluster is the mixture of its components.

    Attributes
    ----------
    cluster_indices : ndarray of shape (n_clusters,)
        The indices in `profile.clusters` of the clusters that contain a component.
    component_shares : ndarray of shape (n_clusters, n_components)
        Each component's share of each cluster.
    """

    profile: BaseProfile
    model: Any
    items: tuple[Hashable, ...]
    levels: tuple[str, ...]
    cluster_indices: np.ndarray
    component_shares: np.ndarray

    @classmethod
    def from_profile(cls, profile: BaseProfile) -> Self:
        """Combine the components of the profile's mixture by its merges."""
        if profile.adapter is None or (model := profile.adapter.ordinal_mixture) is None:
            raise TypeError(
                "Ratings are shown for an OrdinalMixture. Pass the fitted mixture itself as the labels: "
                "ClusterProfile(table, mixture)."
            )
        components = range(model.n_components_)
        label_groups = map(profile.get_original_labels, profile.clusters)
        weights = (
            np.array([[label in group for label in components] for group in label_groups]) * model.weights_
        )
        indices = np.flatnonzero(weights.any(axis=1))
        if not indices.size:
            raise ValueError("No row of this table answered any of the mixture's items.")
        shares = weights[indices] / weights[indices].sum(axis=1, keepdims=True)
        # `levels` has a key for each item of a mixture that was fitted on named columns.
        items = tuple(profile.adapter.levels) or tuple(range(model.n_features_in_))
        if not profile.adapter.levels and (profile.adapter.is_pipeline or profile.source.columns != items):
            items = tuple(f"item {index + 1}" for index in range(len(items)))
        return cls(profile, model, items, format_values(model.levels_), indices, shares)

    def validate_item(self, item: Any) -> Hashable:
        """Return `item` if it is None or one of `items`. Raise ValueError otherwise."""
        if item is not None and item not in self.items:
            items = format_truncated_list(self.items, 12)
            raise ValueError(f"The mixture has no item {item!r}. Its items are {items}.")
        return item

    @property
    def is_renumbered(self) -> bool:
        """Whether the latent scale numbers the levels from 1, because they are not consecutive numbers."""
        return self.model.levels_[:-1] != (self.model.thresholds_ - 0.5).tolist()

    @property
    def probabilities(self) -> np.ndarray:
        """The probability of each answer, of shape (n_clusters, n_items, n_levels)."""
        return np.tensordot(self.component_shares, self.model.probabilities_, 1)

    @property
    def usage(self) -> np.ndarray:
        """`probabilities` averaged over the items, of shape (n_clusters, n_levels)."""
        return self.component_shares @ self.model.scale_usage_

    @cached_property
    def counts(self) -> np.ndarray:
        """The weighted counts of the answers in each cluster's rows, shaped like `probabilities`.

        They are 0 for an item that is not a column of the profile, as after a pipeline's transformer.
        """
        counts, profile = np.zeros(self.probabilities.shape), self.profile
        level_indices = {level: index for index, level in enumerate(self.model.levels_)}
        for item_index, item in enumerate(self.items):
            for code, value in enumerate(profile.variable(item).values if item in profile.schema else ()):
                if value in level_indices:
                    counts[:, item_index, level_indices[value]] = profile.counts(item)[
                        self.cluster_indices, code
                    ]
        return counts

    @property
    def counted_usage(self) -> np.ndarray:
        """Each level's share of the counted answers to all items, shaped like `usage`; NaN without counts."""
        return safe_divide(self.counts.sum(axis=1), self.counts.sum(axis=(1, 2))[:, None], np.nan)

    @property
    def corrected(self) -> np.ndarray:
        """`probabilities` divided by `usage`; 1 where `usage` is 0."""
        return safe_divide(self.probabilities, self.usage[:, None], 1.0)

    def compute_density(self, item_index: int, points: np.ndarray) -> np.ndarray:
        """Compute an item's latent density at `points`, of shape (n_clusters, n_points)."""
        means, stds = self.model.means_[:, [item_index]], self.model.stds_[:, [item_index]]
        densities = np.exp(-0.5 * ((points - means) / stds) ** 2) / (stds * np.sqrt(2 * np.pi))
        return self.component_shares @ densities

    def compute_moments(self, item_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Compute an item's latent mean and standard deviation in each cluster."""
        means, stds = self.model.means_[:, item_index], self.model.stds_[:, item_index]
        mean = self.component_shares @ means
        return mean, np.sqrt(np.vecdot(self.component_shares, stds**2 + (means - mean[:, None]) ** 2))
