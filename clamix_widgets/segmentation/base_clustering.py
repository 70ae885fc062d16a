"""The clustering that a `Segmentation` merges and names: a model, or given labels, and its splits."""

import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..tables.clusters import Clusters, normalize_label
from ..tables.schema.schema import Schema
from ..tables.sources.base import Source

_PROBE_ROWS = 100


@dataclass(frozen=True, eq=False)
class Split:
    """A second clustering inside one cluster.

    `parent` lists the base labels of that cluster, and `name` was its label. `model`, which the registry's
    `method` fitted, predicts an index into `parts`.
    """

    parent: tuple[Hashable, ...]
    name: Hashable
    parts: tuple[str, ...]
    method: str
    model: Any


@dataclass(frozen=True, eq=False)
class BaseClustering:
    """A schema, a fitted model (None for given labels) and the clusters after `splits`. It holds no rows.

    `clusters` can include some that have no row in the current table. `label_column` is the column that
    held the given labels, if one did. `is_sparse` selects an error message, and is not saved.
    """

    schema: Schema
    model: Any
    clusters: Clusters
    fingerprint: str
    inputs: tuple[Hashable, ...] | None = None
    label_column: Hashable = None
    splits: tuple[Split, ...] = ()
    is_sparse: bool = False

    @classmethod
    def from_source(cls, source: Source, model: Any, inputs: tuple[Hashable, ...] | None) -> Self:
        """Create the clustering of `source`, whose labels came from `model`."""
        fingerprint = compute_fingerprint(source, source.clusters)
        label_column = _find_label_column(source) if model is None else None
        return cls(
            source.schema,
            model,
            source.clusters,
            fingerprint,
            inputs,
            label_column,
            is_sparse=source.is_sparse,
        )

    def add_clusters(self, clusters: Clusters) -> Self:
        """Append those of `clusters` that are new. The indices of the others do not change."""
        labels = tuple(dict.fromkeys((*self.clusters.labels, *clusters.labels)))
        unassigned_labels = self.clusters.unassigned_labels | clusters.unassigned_labels
        return replace(self, clusters=Clusters(labels, unassigned_labels))

    def bind_source(self, source: Source) -> Self:
        """Return this clustering with the clusters and the fingerprint of `source`, which it has labeled."""
        base = self.add_clusters(source.clusters)
        return replace(base, fingerprint=compute_fingerprint(source, base.clusters))


def compute_fingerprint(source: Source, clusters: Clusters) -> str:
    """Compute the SHA-256 digest of the column names, the labels of `clusters` and each row's cluster."""
    # Row counts cover all rows of a lazy table, whereas `rows` is only its sample.
    header = [source.columns, clusters.labels, source.cluster_counts.row_counts.tolist()]
    return compute_digest(header, source.rows.cluster_codes, len(source.clusters))


def compute_digest(header: Any, codes: np.ndarray, cluster_count: int) -> str:
    """Compute a SHA-256 digest that depends on neither the byte order nor the dtype of `codes`."""
    digest = hashlib.sha256(json.dumps(header, default=str).encode())
    digest.update(np.ascontiguousarray(codes, np.min_scalar_type(cluster_count).newbyteorder("<")).data)
    return digest.hexdigest()


def _find_label_column(source: Source) -> Hashable:
    """Find the column that `source` does not describe because it holds the labels, or return None."""
    table, codes = source.rows.table, source.rows.cluster_codes
    if not isinstance(table, pd.DataFrame):
        return None
    described = {*source.excluded, *(variable.column for variable in source.variables)}
    rows = np.linspace(0, len(table) - 1, _PROBE_ROWS, dtype=int)
    labels = [repr(source.clusters.labels[code]) for code in codes[rows]]
    for name in source.columns:
        if name not in described and labels == [repr(normalize_label(x)) for x in table[name].take(rows)]:
            return name
    return None
