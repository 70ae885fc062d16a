"""The stored fields of `Leaders` and `TwoStageWard`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...cluster.leaders.categories import CategorySpace
from ...cluster.leaders.estimator import Leaders
from ...cluster.leaders.leader_set import LeaderSet
from ...cluster.leaders.two_stage import TwoStageWard
from ...cluster.leaders.ward import Ward
from ...core.leaders.dissimilarities import DISSIMILARITIES
from ...tables.schema.schema import Schema
from ..fields import NON_NEGATIVE, Fields, read_array, read_choice, read_field, read_value, write_values
from .inputs import read_inputs, write_columns


def write_leaders(model: Leaders) -> dict[str, Any]:
    leaders = model.leaders_
    categories, statistics = leaders._categories, leaders._statistics
    data = {
        "columns": write_columns(model),
        "schema": Schema(categories.variables).to_dict(),
        "dissimilarity": leaders.dissimilarity,
        "criterion": model.criterion,
        "has_missing": categories.has_missing.tolist(),
        "has_zeros": categories.has_zeros.tolist(),
        "variable_weights": categories.variable_weights.tolist(),
        "leaders": leaders.values.tolist(),
        "errors": leaders.errors.tolist(),
        "sizes": leaders.sizes.tolist(),
    }
    if categories.embedding is not None:
        matrix = categories.embedding.tocoo()
        data["embedding"] = {
            "rows": matrix.row.tolist(),
            "columns": matrix.col.tolist(),
            "values": matrix.data.tolist(),
        }
    if not isinstance(statistics, dict):
        return data | {"counts": statistics.tolist()}
    moments = [
        {"is_smoothed": is_smoothed, "power": power, "sums": write_values(sums.ravel())}
        for (is_smoothed, power), sums in sorted(statistics.items())
    ]
    return data | {"moments": moments}


def _read_categories(data: Fields) -> CategorySpace:
    variables = Schema.from_dict(data["schema"]).variables
    has_missing = read_array(data, "has_missing", len(variables), dtype=bool)
    has_zeros = read_array(data, "has_zeros", len(variables), dtype=bool)
    weights = read_array(data, "variable_weights", len(variables), bounds=NON_NEGATIVE)
    categories = CategorySpace(variables, has_missing, has_zeros, weights)
    if "embedding" not in data:
        return categories
    values = read_array(data["embedding"], "values", None)
    indices = tuple(read_array(data["embedding"], key, len(values), dtype=int) for key in ("rows", "columns"))
    shape = (categories.value_offsets[-1], len(categories.category_weights))
    return CategorySpace(
        variables, has_missing, has_zeros, weights, sparse.csr_array((values, indices), shape)
    )


def read_leaders(data: Fields) -> Leaders:
    categories = _read_categories(data)
    values = read_array(data, "leaders", None, len(categories.category_weights), bounds=NON_NEGATIVE)
    statistics: Any
    if "moments" in data:
        # A negative power of a zero share is infinite.
        statistics = {
            (read_field(each, "is_smoothed", bool), read_field(each, "power", int)): np.array(
                list(map(read_value, each["sums"])), float
            ).reshape(values.shape)
            for each in read_field(data, "moments", list)
        }
    else:
        statistics = read_array(data, "counts", len(values), categories.value_offsets[-1])
    schema, weights = Schema(categories.variables), categories.variable_weights.tolist()
    model = Leaders(
        len(values),
        dissimilarity=read_choice(data, "dissimilarity", DISSIMILARITIES),
        criterion=read_choice(data, "criterion", ("error", "likelihood")),
        variable_weights={
            each.column: weight for each, weight in zip(schema.variables, weights, strict=True)
        },
        ordered=categories.embedding is not None,
        inputs=list(schema.columns),
        schema=schema,
    )
    errors, sizes = read_array(data, "errors", len(values)), read_array(data, "sizes", None, dtype=int)
    model.leaders_ = LeaderSet(values, model.dissimilarity, errors, sizes, categories, statistics)
    model.inertia_, model._n_features_out = float(errors.sum()), len(values)
    _read_leader_inputs(model, data, categories)
    return model


def _read_leader_inputs(model: Any, data: Fields, categories: CategorySpace) -> None:
    read_inputs(model, data, Schema(categories.variables))
    model.variables_, model.excluded_ = categories.variables, {}
    names = pd.Index(categories.names, tupleize_cols=False)
    model.variable_weights_ = pd.Series(categories.variable_weights, names)


def write_ward(model: TwoStageWard) -> dict[str, Any]:
    return {
        "leaders": write_leaders(model.leaders_model_),
        "linkage": model.ward_.linkage_.tolist(),
        "leader_clusters": model.ward_.labels_.tolist(),
    }


def read_ward(data: Fields) -> TwoStageWard:
    leaders = read_leaders(data["leaders"])
    count = leaders.n_clusters
    labels = read_array(data, "leader_clusters", count, dtype=int, bounds=(0, count))
    model = TwoStageWard(int(labels.max()) + 1, leaders=leaders)
    model.leaders_model_, model.ward_ = leaders, Ward(model.n_clusters)
    model.ward_.labels_, model.ward_.linkage_ = labels, read_array(data, "linkage", count - 1, 4)
    _read_leader_inputs(model, data["leaders"], leaders.leaders_._categories)
    return model
