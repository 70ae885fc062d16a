"""One adapter class for each kind of model. To support another kind, add a subclass to `_ADAPTER_CLASSES`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .base import ModelAdapter
from .scale_checks import matches_components
from .steps import flatten_steps, inherits_from, unwrap_estimator
lazy from ...core.centroids.families import Family
lazy from ..leaders.encoded_input import encode_input, get_dissimilarity
lazy from ..leaders.units import RowUnits


class CentroidAdapter(ModelAdapter):
    """scikit-learn's estimators that assign a row to the nearest fitted point."""

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        names = ("KMeans", "MiniBatchKMeans", "BisectingKMeans", "MeanShift", "AffinityPropagation", "Birch")
        return inherits_from(final_step, *names)

    def get_labels(self, table: Any) -> Any:
        labels, fitted_labels = super().get_labels(table), self.fitted_labels
        # MeanShift(cluster_all=False) marks outliers in labels_, but not in predict.
        is_same = len(labels) == len(fitted_labels) and np.all(
            (labels == fitted_labels) | (fitted_labels < 0)
        )
        return fitted_labels if is_same else labels

    @property
    def _reference_points(self) -> np.ndarray | None:
        points: Any = getattr(self.final_step, "subcluster_centers_", self.centers)
        return points if np.ndim(points) == 2 and np.size(points) else None


class KCCAAdapter(ModelAdapter):
    """`KCCA` and `NeuralGas`."""

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        return hasattr(final_step, "family_")

    def get_family(self, features: np.ndarray) -> Family:
        return self.final_step.family_

    @property
    def _reference_points(self) -> np.ndarray | None:
        return self.centers if self.final_step.family_.name in ("kmeans", "kmedians") else None


class GaussianMixtureAdapter(ModelAdapter):
    """`GaussianMixture` and `BayesianGaussianMixture`."""

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        return hasattr(final_step, "covariances_") and hasattr(final_step, "covariance_type")

    @property
    def centers(self) -> np.ndarray:
        return self.final_step.means_

    @property
    def covariances(self) -> np.ndarray:
        component_count, feature_count = self.centers.shape
        covariances = self.final_step.covariances_
        if self.final_step.covariance_type in ("diag", "spherical"):
            return covariances.reshape(component_count, -1, 1) * np.eye(feature_count)
        return np.broadcast_to(covariances, (component_count, feature_count, feature_count))

    @property
    def is_scale_invariant(self) -> bool:
        return self.final_step.covariance_type != "spherical"

    @property
    def training_error(self) -> float:
        # A mixture minimises volume, not distance. Pooling keeps a degenerate component from dominating.
        pooled = np.tensordot(self.final_step.weights_, self.covariances, 1)
        return np.exp(np.linalg.slogdet(pooled)[1] / len(pooled))

    @property
    def _reference_points(self) -> np.ndarray:
        return self.centers

    def _matches_scale(self, features: np.ndarray) -> bool:
        return matches_components(features, self.centers, self.covariances)


class LeadersAdapter(ModelAdapter):
    """`Leaders`, `Ward` and `TwoStageWard`, which measure a dissimilarity on categories."""

    uses_feature_space = False

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        return inherits_from(final_step, "Leaders", "Ward", "TwoStageWard")

    @property
    def centers(self) -> np.ndarray | None:
        return self.final_step.leaders_.values if hasattr(self.final_step, "leaders_") else None

    @property
    def supports_encoded_refit(self) -> bool:
        return inherits_from(self.final_step, "Leaders")

    def encode_input(self, table: Any, weights: Any) -> Any:
        return self.final_step._encode_input(table, weights)

    def refit_encoded(self, encoded_input: Any, n_clusters: int, seed: int, n_init: int | None) -> Any:
        return flatten_steps(self.clone_with_count(n_clusters, seed, n_init))[-1]._fit_encoded(encoded_input)

    def encode_units(self, table: Any, weights: Any, codes_by_variable: dict) -> tuple[Any, dict] | None:
        step, column_names = getattr(self.final_step, "leaders_model_", self.final_step), {}
        if not hasattr(step, "variables_"):  # A Ward that was fitted on leaders.
            return None
        names = [variable.name for variable in step.variables_]
        if self.is_pipeline or not all(name in table.columns for name in names):
            table, codes_by_variable = self.transform(table), {}
            if isinstance(table, pd.DataFrame) and not hasattr(step, "feature_names_in_"):
                column_names = dict(enumerate(table.columns))
                table = table.set_axis(list(column_names), axis=1)
            if table is None or not all(name in table.columns for name in names):
                return None
        if not hasattr(step, "leaders_"):
            options = {"variable_weights": step.variable_weights_.to_dict(), "ordered": step.ordered}
            options |= {"inputs": names, "schema": step.schema_}
            dissimilarity = get_dissimilarity(step.dissimilarity or "d1")
            return encode_input(table, dissimilarity, weights, **options).units, column_names
        if not all(variable in codes_by_variable for variable in step.variables_):
            return step._encode_units(table, weights), column_names
        codes = [codes_by_variable[variable] for variable in step.variables_]
        dissimilarity = get_dissimilarity(step.leaders_.dissimilarity)
        return RowUnits(step.leaders_._categories, dissimilarity, codes, weights), column_names

    @property
    def leaders(self) -> Any:
        return None if self.is_pipeline else getattr(self.final_step, "leaders_", None)

    def _make_length_error(self, row_count: int) -> ValueError:
        error = super()._make_length_error(row_count)
        return ValueError(f"{error} For a tree of leaders, pass tree.labels_[leaders.labels_].")


class OrdinalMixtureAdapter(ModelAdapter):
    """`OrdinalMixture`."""

    uses_feature_space = False

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        return inherits_from(final_step, "OrdinalMixture")

    @property
    def ordinal_mixture(self) -> Any:
        return self.final_step

    @property
    def levels(self) -> dict[Hashable, Sequence[Any]]:
        step = self.final_step
        return dict.fromkeys(getattr(step, "feature_names_in_", ()), getattr(step, "levels_", ()))


class LatentClassAdapter(ModelAdapter):
    """`LatentClassMixture`."""

    uses_feature_space = False

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        return inherits_from(final_step, "LatentClassMixture")

    @property
    def count_scores(self) -> pd.Series | None:
        return -self.final_step.criteria_ if self.final_step.n_components == "auto" else None


class SubspaceSearchAdapter(ModelAdapter):
    """`DenseUnits` and `EntropySubspaces`."""

    uses_feature_space = False

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        return inherits_from(final_step, "SubspaceSearch")

    @property
    def subspace_search(self) -> Any:
        return None if self.is_pipeline else self.final_step

    @property
    def subspace_columns(self) -> set[Hashable]:
        return {name for subspace in getattr(self.subspace_search, "subspaces_", ()) for name in subspace}


_ADAPTER_CLASSES = (
    CentroidAdapter,
    KCCAAdapter,
    GaussianMixtureAdapter,
    LeadersAdapter,
    OrdinalMixtureAdapter,
    LatentClassAdapter,
    SubspaceSearchAdapter,
    ModelAdapter,
)


def is_estimator(value: Any) -> bool:
    """Test whether `value` is an estimator or a `ModelAdapter`, and not labels or a column name."""
    return not isinstance(value, pd.Series | pd.DataFrame) and any(
        hasattr(value, name) for name in ("fit", "labels_", "predict")
    )


def adapt_model(estimator: Any, *, is_training_table: bool = False) -> ModelAdapter:
    """Create the adapter for an estimator.

    Parameters
    ----------
    estimator : estimator, Pipeline, fitted parameter search or ModelAdapter
        An adapter is returned unchanged.
    is_training_table : bool, default=False
        Whether `estimator` was fitted on the table that `get_labels` will be given, which saves a prediction.

    Returns
    -------
    ModelAdapter
    """
    if isinstance(estimator, ModelAdapter):
        return estimator
    if isinstance(estimator, type):
        raise TypeError(f"Got the class {estimator.__name__}. Pass a fitted {estimator.__name__}().")
    final_step = flatten_steps(unwrap_estimator(estimator))[-1]
    adapter_class = next(candidate for candidate in _ADAPTER_CLASSES if candidate.matches(final_step))
    return adapter_class(estimator, is_training_table=is_training_table)
