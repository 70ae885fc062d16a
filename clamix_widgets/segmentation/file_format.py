"""The JSON document of a segmentation. The package `models` defines the fields of its models."""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..cluster.adapter import adapt_model, is_estimator
from ..tables.clusters import Clusters
from ..tables.limits import check_cluster_count
from ..tables.schema.schema import Schema
from ..tables.schema.serialization import serialize_value
from .base_clustering import BaseClustering, Split
from .fields import Fields, read_array, read_field, read_value, read_values, write_values
from .labels import ClusterId
lazy from .models.kinds import is_serializable, read_model, write_model

FORMAT_NAME = "clamix-widgets-segmentation"
FORMAT_VERSION = 1
# What reading a field of the wrong type or size raises.
DAMAGE_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Document(NamedTuple):
    """The fields of a `Segmentation`."""

    base: BaseClustering
    merges: frozenset[ClusterId]
    names: frozendict[ClusterId, Hashable]


def write_document(document: Document) -> str:
    """Convert `document` to JSON, with one line for each top-level field."""
    base = document.base
    data = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "fingerprint": base.fingerprint,
        "clusters": write_values(base.clusters.labels),
        "unassigned": np.flatnonzero(base.clusters.unassigned).tolist(),
        **write_edits(document.merges, document.names),
        "inputs": None if base.inputs is None else write_values(base.inputs),
        "label_column": serialize_value(base.label_column),
        "schema": _remove_row_values(base.schema).to_dict(),
        "model": _write_root_model(base.model),
        "splits": [write_split(split) | {"model": write_model(split.model)} for split in base.splits],
    }
    lines = (f'  "{key}": {json.dumps(value, allow_nan=False)}' for key, value in data.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read_document(text: str | bytes, model: Any, subject: str) -> Document:
    """Invert `write_document`. `model` is the third-party estimator, and `subject` names `text` in errors."""
    try:
        data = json.loads(text)
    except (RecursionError, ValueError) as error:
        raise ValueError(f"{subject} is damaged or is not a segmentation: invalid JSON ({error}).") from error
    if not isinstance(data, dict) or data.get("format") != FORMAT_NAME:
        raise ValueError(f"{subject} is not a segmentation: its format field is not {FORMAT_NAME!r}.")
    if type(version := data.get("format_version")) is int and version > FORMAT_VERSION:
        raise ValueError(
            f"{subject} has format_version {version}, which is newer than the version {FORMAT_VERSION} that "
            "this release reads. Upgrade clamix-widgets."
        )
    try:
        if read_field(data, "format_version", int) != FORMAT_VERSION:
            raise ValueError(f"format_version {version} does not exist")
        base = _read_base(data)
        merges, names = read_edits(data, len(base.clusters))
        external = data["model"] if base.model is None else None
        class_name = None if external is None else read_field(external, "class_name", str)
    except DAMAGE_ERRORS as error:
        cause = f"the field {error} is absent" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{subject} is damaged: {cause}.") from error
    if external is not None:
        _check_external_model(model, str(class_name), external.get("centers_digest"), subject)
        base = replace(base, model=model)
    elif model is not None:
        raise ValueError(f"{subject} was not made with a third-party estimator. Omit model.")
    return Document(base, merges, names)


def write_edits(merges: frozenset[ClusterId], names: frozendict[ClusterId, Hashable]) -> dict[str, Any]:
    """Convert merges and names to the fields "merges" and "names"."""
    return {
        "merges": [{"clusters": indices} for indices in sorted(map(sorted, merges))],
        "names": [{"clusters": sorted(ids), "name": serialize_value(name)} for ids, name in names.items()],
    }


def read_edits(data: Fields, cluster_count: int) -> tuple[frozenset[ClusterId], frozendict]:
    """Invert `write_edits` for a base of `cluster_count` clusters."""

    def read_cluster_id(entry: Fields) -> ClusterId:
        if not len(indices := read_array(entry, "clusters", None, dtype=int, bounds=(0, cluster_count))):
            raise ValueError("a merge or a name has no clusters")
        return frozenset(indices.tolist())

    merges = list(map(read_cluster_id, read_field(data, "merges", list)))
    if sum(map(len, merges)) > len(frozenset[int]().union(*merges)):
        raise ValueError("merges overlap")
    names = {read_cluster_id(entry): read_value(entry["name"]) for entry in read_field(data, "names", list)}
    return frozenset(merges), frozendict(names)


def write_split(split: Split) -> dict[str, Any]:
    """Convert `split`, without its model, to JSON types."""
    return {
        "parent": write_values(split.parent),
        "name": serialize_value(split.name),
        "parts": list(split.parts),
        "method": split.method,
    }


def read_split(data: Fields, model: Any) -> Split:
    """Invert `write_split`."""
    parent, parts = read_values(data, "parent"), tuple(map(str, read_values(data, "parts")))
    return Split(parent, read_value(data["name"]), parts, read_field(data, "method", str), model)


def _read_base(data: Fields) -> BaseClustering:
    labels = read_values(data, "clusters")
    check_cluster_count(len(labels))
    if not labels:
        raise ValueError("clusters is empty")
    unassigned = read_array(data, "unassigned", None, dtype=int, bounds=(0, len(labels)))
    is_stored = data["model"] is not None and data["model"]["kind"] != "external"
    splits = tuple(
        read_split(each, _read_clusterer(each["model"])) for each in read_field(data, "splits", list)
    )
    for split in splits:
        adapter = adapt_model(split.model)
        if len(split.parts) != getattr(adapter.final_step, adapter.count_parameter or "", None):
            raise ValueError("a split must have one part for each cluster of its model")
    return BaseClustering(
        schema=Schema.from_dict(data["schema"]),
        model=_read_clusterer(data["model"]) if is_stored else None,
        clusters=Clusters(labels, frozenset(labels[index] for index in unassigned)),
        fingerprint=read_field(data, "fingerprint", str),
        inputs=None if data["inputs"] is None else read_values(data, "inputs"),
        label_column=read_value(data["label_column"]),
        splits=splits,
    )


def _read_clusterer(data: Fields) -> Any:
    """Read a model, and check that its parts fit together by predicting a row of missing values."""
    adapter = adapt_model(read_model(data))
    if not adapter.can_predict:
        raise ValueError("the model does not assign clusters")
    schema = adapter.schema
    if schema is not None and all(variable.kind != "distribution" for variable in schema.variables):
        columns = getattr(adapter.model, "_array_columns", schema.columns)
        row = pd.DataFrame([[None] * len(columns)], columns=pd.Index(columns, tupleize_cols=False))
        # An encoder that keeps missing values can precede a step that rejects them.
        if (
            getattr(adapter.transformers[0] if len(adapter.transformers) == 1 else None, "missing", "")
            != "keep"
        ):
            adapter.predict_batch(row)
    return adapter.estimator


def _remove_row_values(schema: Schema) -> Schema:
    """Drop the variables whose levels identify rows or depend on the labels: personal data, and terms of texts."""
    return Schema(
        tuple(
            variable
            for variable in schema.variables
            if not (variable.is_personal or (variable.option and variable.option.option_set.kind == "terms"))
        ),
        schema.excluded,
    )


def _write_root_model(model: Any) -> dict[str, Any] | None:
    if model is None or not (adapter := adapt_model(model)).can_predict:
        return None
    if is_serializable(adapter.model):
        return write_model(adapter.model)
    return {"kind": "external", "class_name": adapter.name, "centers_digest": _compute_centers_digest(model)}


def _compute_centers_digest(model: Any) -> str | None:
    """Identify a fit by its centers, rounded so that a refit with the same seed matches."""
    if (centers := adapt_model(model).centers) is None or not isinstance(centers, np.ndarray):
        return None
    scale = np.abs(centers).max(initial=0) or 1
    return hashlib.sha256(np.round(centers / scale * 1e5).astype("<i4").tobytes()).hexdigest()


def _check_external_model(model: Any, class_name: str, centers_digest: Any, subject: str) -> None:
    if model is None:
        raise ValueError(
            f"{subject} was made with a third-party estimator ({class_name[:80]}), which is not stored in it. "
            "Pass the fitted estimator again: load_segmentation(path, model=estimator)."
        )
    name = adapt_model(model).name if is_estimator(model) else type(model).__name__
    if name != class_name:
        raise ValueError(f"model must be the fitted {class_name[:80]} of {subject}; got {name}.")
    if centers_digest is not None and _compute_centers_digest(model) != centers_digest:
        raise ValueError(
            f"model is not the {name} of {subject}: its cluster centers differ, so the names would go to other "
            "clusters. Pass the estimator that was fitted then."
        )
