"""The stored fields of the steps of a centroid method."""

from typing import Any

import numpy as np

from ...cluster.imputer import PrototypeImputer
from ...cluster.kcca import KCCA
from ...cluster.neural_gas import NeuralGas
from ...cluster.subspaces.principal import PrincipalSubspace
from ...core.centroids.families import FAMILIES
from ...core.pca import PrincipalAxes
from ...tables.encoder import TableEncoder
from ..fields import (
    NON_NEGATIVE,
    Fields,
    read_array,
    read_choice,
    read_values,
)
from .inputs import read_inputs, write_columns


def _write_feature_names(model: Any) -> list[str]:
    return list(getattr(model, "feature_names_in_", ()))


def _read_feature_names(model: Any, data: Fields, feature_count: int) -> None:
    model.n_features_in_ = feature_count
    if names := read_values(data, "feature_names"):
        model.feature_names_in_ = np.array(names, object).reshape(feature_count)


def write_imputer(imputer: PrototypeImputer) -> dict[str, Any]:
    return {"prototypes": imputer.prototypes_.tolist(), "feature_names": _write_feature_names(imputer)}


def read_imputer(data: Fields) -> PrototypeImputer:
    imputer = PrototypeImputer()
    imputer.prototypes_ = read_array(data, "prototypes", None, None)
    _read_feature_names(imputer, data, imputer.prototypes_.shape[1])
    return imputer


def write_projection(model: PrincipalSubspace) -> dict[str, Any]:
    return {
        "columns": write_columns(model),
        "encoder": model._encoder.to_dict(),
        "keep": model.keep,
        "n_components": len(model.components_),
        "mean": model._axes.mean.tolist(),
        "axes": model._axes.axes.tolist(),
        "variances": model._axes.variances.tolist(),
    }


def read_projection(data: Fields) -> PrincipalSubspace:
    encoder = TableEncoder.from_dict(data["encoder"])
    feature_count = len(encoder.center_)
    axes = read_array(data, "axes", None, feature_count)
    variances = read_array(data, "variances", len(axes), bounds=NON_NEGATIVE)
    count = int(read_array(data, "n_components", dtype=int, bounds=(1, len(axes) + 1)))
    keep = read_choice(data, "keep", ("smallest", "largest"))
    model = PrincipalSubspace(count, keep=keep, scale=encoder.scaling != "none")
    read_inputs(model, data, encoder.schema_)
    model._encoder, model._n_features_out = encoder, count
    model._axes = PrincipalAxes(read_array(data, "mean", feature_count), variances, axes, variances.sum())
    model._axis_indices = np.arange(len(axes))[:: 1 if keep == "largest" else -1][:count]
    model.components_, model.eigenvalues_ = axes[model._axis_indices], variances[model._axis_indices]
    return model


def write_centroids(model: KCCA) -> dict[str, Any]:
    return {
        "family": model.family_.name,
        "centers": model.cluster_centers_.tolist(),
        "feature_names": _write_feature_names(model),
    }


def read_centroids(data: Fields) -> KCCA:
    centers, family = read_array(data, "centers", None, None), read_choice(data, "family", FAMILIES)
    model = (KCCA if data["kind"] == "kcca" else NeuralGas)(len(centers), family=family)
    model.family_, model.cluster_centers_, model._n_features_out = FAMILIES[family], centers, len(centers)
    _read_feature_names(model, data, centers.shape[1])
    return model
