"""The stored fields of `OrdinalMixture` and `LatentClassMixture`."""

from typing import Any

import numpy as np

from ...cluster.latent_class_mixture import LatentClassMixture
from ...cluster.ordinal_mixture import OrdinalMixture
from ...core.mixture.columns import CategoricalColumn, MixtureColumns, NumericColumn
from ...core.mixture.em import Parameters
from ...core.ordinal.em import MixtureFit
from ...tables.encoder import TableEncoder
from ...tables.schema.schema import Schema
from ...tables.schema.serialization import serialize_value
from ..fields import (
    NON_NEGATIVE,
    POSITIVE,
    Fields,
    read_array,
    read_field,
    read_value,
    read_values,
    write_values,
)
from .inputs import read_inputs, write_columns

_MAX_BYTE_LEVELS = 255


def write_ordinal_mixture(model: OrdinalMixture) -> dict[str, Any]:
    return {
        "columns": write_columns(model),
        "schema": model.schema_.to_dict(),
        "levels": write_values(model.levels_),
        "weights": model.weights_.tolist(),
        # The origin is the middle of the scale.
        "means": (model.means_ - model.thresholds_.mean()).tolist(),
        "stds": model.stds_.tolist(),
        "log_likelihood": model.log_likelihood_,
        "n_parameters": model.n_parameters_,
    }


def read_ordinal_mixture(data: Fields) -> OrdinalMixture:
    schema, levels = Schema.from_dict(data["schema"]), list(read_values(data, "levels"))
    if any(variable.missing_code != len(levels) for variable in schema.variables):
        raise ValueError("each item of the schema must have all levels")
    weights = read_array(data, "weights", None, bounds=POSITIVE)
    if (np.diff(weights) > 0).any():
        raise ValueError("weights must not increase")
    means = read_array(data, "means", len(weights), len(schema))
    stds = read_array(data, "stds", *means.shape, bounds=POSITIVE)
    model = OrdinalMixture(len(weights), levels=levels, schema=schema)
    read_inputs(model, data, schema)
    model.levels_, model.n_components_ = levels, len(weights)
    model.n_parameters_ = read_field(data, "n_parameters", int)
    parameters = np.column_stack([np.log(weights), means / stds, 1 / stds])
    model._set_parameters(MixtureFit(parameters, read_array(data, "log_likelihood").reshape(1), True))
    return model


def write_latent_classes(model: LatentClassMixture) -> dict[str, Any]:
    numeric = [
        {
            "index": column.column_index,
            "spikes": column.spikes.tolist(),
            "lower": serialize_value(column.lower),
            "upper": serialize_value(column.upper),
            "log_scale": column.log_scale,
            "center": column.center,
            "scale": column.scale,
            "variance_floor": column.variance_floor,
        }
        for column in model._columns.numeric
    ]
    categorical = [
        {
            "index": column.column_index,
            "levels": column.levels.tolist(),
            "has_other_level": bool(column.level_count > len(column.levels)),
            "is_ordered": column.is_ordered,
        }
        for column in model._columns.categorical
    ]
    return {
        "columns": write_columns(model),
        "encoder": model._encoder.to_dict(),
        "numeric": numeric,
        "categorical": categorical,
        "joint_count": model._joint_count,
        "weights": model._parameters.proportions.tolist(),
        "means": model._parameters.means.tolist(),
        "covariances": model._parameters.covariances.tolist(),
        "variances": model._parameters.variances.tolist(),
        "probabilities": model._parameters.probabilities.tolist(),
        "is_sliced": bool(model.is_sliced_),
        "n_parameters": int(model.n_parameters_),
    }


def _read_mixture_columns(data: Fields, feature_count: int) -> MixtureColumns:
    def read_index(column: Fields) -> int:
        return int(read_array(column, "index", dtype=int, bounds=(0, feature_count)))

    def read_numeric(column: Fields) -> NumericColumn:
        lower, upper = np.array([read_value(column[key]) for key in ("lower", "upper")], float).tolist()
        if not lower <= upper:
            raise ValueError("lower must not exceed upper")
        return NumericColumn(
            column_index=read_index(column),
            spikes=read_array(column, "spikes", None),
            lower=lower,
            upper=upper,
            log_scale=float(read_array(column, "log_scale", bounds=NON_NEGATIVE)),
            center=float(read_array(column, "center")),
            scale=float(read_array(column, "scale", bounds=POSITIVE)),
            variance_floor=float(read_array(column, "variance_floor", bounds=NON_NEGATIVE)),
        )

    def read_categorical(column: Fields) -> CategoricalColumn:
        levels = read_array(column, "levels", None)
        if not 0 < len(levels) < _MAX_BYTE_LEVELS:
            raise ValueError(f"levels must have 1 to {_MAX_BYTE_LEVELS - 1} elements")
        level_count = len(levels) + read_field(column, "has_other_level", bool)
        return CategoricalColumn(
            read_index(column), levels, level_count, read_field(column, "is_ordered", bool)
        )

    return MixtureColumns(
        tuple(map(read_numeric, read_field(data, "numeric", list))),
        tuple(map(read_categorical, read_field(data, "categorical", list))),
    )


def read_latent_classes(data: Fields) -> LatentClassMixture:
    encoder = TableEncoder.from_dict(data["encoder"])
    columns = _read_mixture_columns(data, len(encoder.center_))
    weights = read_array(data, "weights", None, bounds=POSITIVE)
    count, numeric_count = len(weights), len(columns.numeric)
    joint_count = int(read_array(data, "joint_count", dtype=int, bounds=(0, columns.max_joint_count + 1)))
    level_count = sum(column.level_count for column in columns.categorical)
    parameters = Parameters(
        proportions=weights,
        means=read_array(data, "means", count, numeric_count),
        covariances=read_array(data, "covariances", count, joint_count, joint_count),
        variances=read_array(data, "variances", count, numeric_count - joint_count, bounds=POSITIVE),
        probabilities=read_array(data, "probabilities", count, level_count, bounds=POSITIVE),
    )
    # This raises unless the covariances are positive definite.
    np.linalg.cholesky(parameters.covariances)
    model = LatentClassMixture(count, schema=encoder.schema_)
    read_inputs(model, data, encoder.schema_)
    model._encoder, model._columns = encoder, columns
    model._parameters, model._joint_count = parameters, joint_count
    model.n_components_, model.weights_ = count, weights
    model.covariance_type_ = "full" if joint_count else "diag"
    model.is_sliced_ = read_field(data, "is_sliced", bool)
    model.n_parameters_ = read_field(data, "n_parameters", int)
    return model
