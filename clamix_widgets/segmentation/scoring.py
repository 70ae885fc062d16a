"""The base clusters of new rows, and their probabilities: the model's prediction, then each split's."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cluster.adapter import adapt_model
from ..cluster.adapter.inputs import convert_columns
from ..tables.clusters import Clusters
from ..tables.limits import format_truncated_list
from .base_clustering import BaseClustering, Split


def to_split_label(label: Hashable) -> Hashable:
    """Convert a label to text, the type of a split's parts, unless it would then stop meaning unassigned."""
    return label if label is np.nan or label in (-2, -3) else str(label)


def apply_splits(
    splits: Sequence[Split], rows: Any, clusters: Clusters, codes: np.ndarray
) -> tuple[Clusters, np.ndarray]:
    """Replace each split's parent by its parts, in `clusters` and in the cluster `codes` of `rows`."""
    for split in splits:
        labels = list(map(to_split_label, clusters.labels))
        is_parent = np.array([label in split.parent for label in labels])
        if not is_parent.any():
            clusters = Clusters.from_labels(labels, keep_order=True)[0]
            continue
        clusters = Clusters.from_labels(replace_parent(labels, split), keep_order=True)[0]
        row_indices = np.flatnonzero(is_parent[codes])
        lookup = [0 if label in split.parent else clusters.get_index(label) for label in labels]
        codes = np.array(lookup, np.min_scalar_type(len(clusters)))[codes]
        if len(row_indices):
            part_indices = adapt_model(split.model).predict_batch(rows.take(row_indices))
            # A row without any input of the split stays in the parent, as part of its first part.
            codes[row_indices] = clusters.get_index(split.parts[0]) + np.maximum(part_indices, 0)
    return clusters, codes


def replace_parent(labels: Iterable[Hashable], split: Split) -> list[Hashable]:
    """Return `labels` with the parts of `split` at the index of its parent."""
    groups = (split.parts if label in split.parent else [label] for label in map(to_split_label, labels))
    return list(dict.fromkeys(label for group in groups for label in group))


def predict_clusters(base: BaseClustering, rows: Any, *, is_batch: bool) -> tuple[Clusters, np.ndarray]:
    """Return the base clusters of `rows` and each row's index in them.

    With `is_batch`, the checks that need a representative sample of rows are skipped.
    """
    if base.model is None or not (adapter := adapt_model(base.model)).can_predict:
        labels = rows[base.label_column]
    elif is_batch:
        labels = adapter.predict_batch(_convert_inputs(base, rows))
    else:
        labels = adapter.predict(rows, base.schema)
    return apply_splits(base.splits, rows, *Clusters.from_column(pd.Series(labels, copy=False)))


def has_probabilities(model: Any) -> bool:
    """Test whether `model` gives a probability for each cluster."""
    return model is not None and hasattr(adapt_model(model).model, "predict_proba")


def predict_probabilities(base: BaseClustering, rows: Any) -> dict[Hashable, np.ndarray]:
    """Compute each row's probability of each base cluster. A part has its share of its parent's."""
    columns = np.transpose(_predict_model_probabilities(base.model, _convert_inputs(base, rows)))
    labels = getattr(adapt_model(base.model).model, "classes_", range(len(columns)))
    probabilities = dict(zip(Clusters.from_labels(labels, keep_order=True)[0].labels, columns, strict=True))
    for split in base.splits:
        probabilities = {to_split_label(label): column for label, column in probabilities.items()}
        parent = sum(probabilities.pop(label, 0.0) for label in split.parent)
        if has_probabilities(split.model):
            shares = _predict_model_probabilities(split.model, rows)
        else:
            shares = np.eye(len(split.parts))[np.maximum(adapt_model(split.model).predict_batch(rows), 0)]
        probabilities |= {part: parent * shares[:, index] for index, part in enumerate(split.parts)}
    return probabilities


def get_input_columns(base: BaseClustering, columns: Sequence[Hashable]) -> list[Hashable] | None:
    """Select the `columns` that the model and the splits read. Return None if they are unknown."""
    names = [] if base.label_column is None else [base.label_column]
    for model in (base.model, *(split.model for split in base.splits)):
        if model is not None:
            if (model_names := adapt_model(model).get_input_columns(columns)) is None:
                return None
            names += model_names
    return list(dict.fromkeys(names))


def check_label_column(base: BaseClustering, columns: Sequence[Hashable]) -> None:
    """Raise a ValueError unless `columns` include the one that holds the given labels of `base`."""
    if base.label_column is None:
        raise ValueError(
            "This segmentation has no model that predicts, and its labels were not a column. Add the "
            "original labels to the table, and name them: load_segmentation(path, label_column=...)."
        )
    if base.label_column not in columns:
        raise ValueError(
            f"This segmentation has no model, and names the labels in column {base.label_column!r}, which "
            f"the table lacks. Its columns: {format_truncated_list(columns, 12)}."
        )


@dataclass(frozen=True, eq=False)
class BaseClassifier:
    """A `BaseClustering` as an estimator, by which a profile labels its rows, in memory or in an engine."""

    base: BaseClustering
    feature_names_in_: Sequence[Hashable] = ()
    is_batch: bool = False

    def predict(self, rows: Any) -> Any:
        clusters, codes = predict_clusters(self.base, rows, is_batch=self.is_batch)
        if self.is_batch:
            return clusters.index.take(codes).to_numpy()
        return to_categorical(clusters, codes, self.base.add_clusters(clusters).clusters.labels)


def to_categorical(clusters: Clusters, codes: np.ndarray, order: Iterable[Hashable]) -> pd.Categorical:
    """Convert cluster `codes` to labels that a profile lists in `order`."""
    code_by_label = {label: code for code, label in enumerate(x for x in order if x is not np.nan)}
    lookup = np.array([code_by_label.get(label, -1) for label in clusters.labels], np.int16)
    return pd.Categorical.from_codes(lookup[codes], pd.Index(code_by_label, object, tupleize_cols=False))


def _convert_inputs(base: BaseClustering, rows: Any) -> Any:
    """Convert `rows` to the types of the schema, unless the model has a schema of its own."""
    adapter = adapt_model(base.model)
    if adapter.schema is not None or not isinstance(rows, pd.DataFrame):
        return rows
    return convert_columns(rows, base.schema, adapter.get_input_columns(rows.columns) or rows.columns)


def _predict_model_probabilities(model: Any, rows: Any) -> np.ndarray:
    adapter = adapt_model(model)
    return adapter.model.predict_proba(adapter.select_inputs(rows))
