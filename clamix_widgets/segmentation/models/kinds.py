"""The kinds of stored model.

A file selects only an entry of `_FORMATS`: it names no class and no attribute. Nothing with one element per
training row is stored.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline, make_pipeline

from ...cluster.adapter.steps import flatten_steps
from ...cluster.imputer import PrototypeImputer
from ...cluster.kcca import KCCA
from ...cluster.latent_class_mixture import LatentClassMixture
from ...cluster.leaders.estimator import Leaders
from ...cluster.leaders.two_stage import TwoStageWard
from ...cluster.neural_gas import NeuralGas
from ...cluster.ordinal_mixture import OrdinalMixture
from ...cluster.subspaces.dense_units import DenseUnits
from ...cluster.subspaces.entropy import EntropySubspaces
from ...cluster.subspaces.principal import PrincipalSubspace
from ...core.centroids.families import FAMILIES
from ...tables.encoder import TableEncoder
from ...tables.schema.schema import Schema
from ..dense_regions import DenseRegions, Region
from ..fields import Fields, read_array, read_choice, read_field
from .centroids import (
    read_centroids,
    read_imputer,
    read_projection,
    write_centroids,
    write_imputer,
    write_projection,
)
from .inputs import read_inputs, write_columns
from .leaders import read_leaders, read_ward, write_leaders, write_ward
from .mixtures import read_latent_classes, read_ordinal_mixture, write_latent_classes, write_ordinal_mixture


def is_serializable(model: Any) -> bool:
    """Test whether `write_model` stores `model`. A subclass or a custom `Family` has code of its own."""
    if type(model) is Pipeline:
        return all(map(is_serializable, flatten_steps(model)))
    family = getattr(model, "family_", None)
    return type(model) in _KIND_BY_CLASS and (family is None or family in FAMILIES.values())


def write_model(model: Any) -> dict[str, Any]:
    """Convert a fitted model, for which `is_serializable` is true, to JSON types."""
    kind = _KIND_BY_CLASS[type(model)]
    return {"kind": kind, **_FORMATS[kind].write(model)}


def read_model(data: Fields) -> Any:
    """Invert `write_model`. The result predicts as the original does, and has no `labels_`."""
    return _FORMATS[read_choice(data, "kind", _FORMATS)].read(data)


def _write_pipeline(pipeline: Pipeline) -> dict[str, Any]:
    return {"steps": list(map(write_model, flatten_steps(pipeline)))}


def _read_pipeline(data: Fields) -> Pipeline:
    return make_pipeline(*map(read_model, read_field(data, "steps", list)))


def _write_regions(model: Any) -> dict[str, Any]:
    regions = model if isinstance(model, DenseRegions) else DenseRegions.from_search(model)
    return {
        "columns": write_columns(model),
        "schema": Schema(regions.schema_.variables).to_dict(),
        "regions": [
            {"variables": region.variable_indices.tolist(), "cells": region.cells.tolist()}
            for region in regions.regions
        ],
    }


def _read_regions(data: Fields) -> DenseRegions:
    model = DenseRegions(Schema.from_dict(data["schema"]), [])
    for region in read_field(data, "regions", list):
        indices = read_array(region, "variables", None, dtype=int, bounds=(0, len(model.schema_)))
        model.regions.append(Region(indices, read_array(region, "cells", None, len(indices), dtype=int)))
    read_inputs(model, data, model.schema_)
    return model


class _Format(NamedTuple):
    classes: tuple[type, ...]
    write: Callable[[Any], dict[str, Any]]
    read: Callable[[Fields], Any]


_FORMATS = {
    "pipeline": _Format((Pipeline,), _write_pipeline, _read_pipeline),
    "encoder": _Format((TableEncoder,), TableEncoder.to_dict, TableEncoder.from_dict),
    "imputer": _Format((PrototypeImputer,), write_imputer, read_imputer),
    "projection": _Format((PrincipalSubspace,), write_projection, read_projection),
    "kcca": _Format((KCCA,), write_centroids, read_centroids),
    "neural_gas": _Format((NeuralGas,), write_centroids, read_centroids),
    "leaders": _Format((Leaders,), write_leaders, read_leaders),
    "ward": _Format((TwoStageWard,), write_ward, read_ward),
    "ordinal_mixture": _Format((OrdinalMixture,), write_ordinal_mixture, read_ordinal_mixture),
    "latent_class_mixture": _Format((LatentClassMixture,), write_latent_classes, read_latent_classes),
    "regions": _Format((DenseUnits, EntropySubspaces, DenseRegions), _write_regions, _read_regions),
}
_KIND_BY_CLASS = {model_class: kind for kind, entry in _FORMATS.items() for model_class in entry.classes}
