"""The clustering of a sparse matrix, which the methods see as a few dense components."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from typing import Any

from ..cluster.adapter import adapt_model
from ..cluster.registry import fit_method
from ..tables.alignment import align_weights, get_named_columns
from ..tables.frames import validate_column_names
from ..tables.sparse_table import SparseTable


def prepare_sparse_clustering(
    table: SparseTable,
    method: str,
    *,
    inputs: Any,
    ignored: Collection[Hashable],
    weights: Any,
    random_state: int | None,
) -> tuple[Callable[[int | None], Any], list[Hashable]]:
    """Select the matrix columns among `inputs`, other than `ignored`.

    Returns a function from `n_clusters` to the labels, whose calls share the components, and those columns.
    """
    is_input = ~table.feature_names.isin([*ignored, *get_named_columns(table, weights)])
    if inputs is not None:
        is_input &= table.feature_names.isin(validate_column_names("inputs", inputs, table.feature_names))
    if not is_input.any():
        raise ValueError("No column of the matrix is left to cluster. Check inputs, exclude and outcomes.")
    names, row_weights = table.feature_names[is_input], align_weights(table, weights)
    if not is_input.all():
        table = replace(table, matrix=table.matrix[:, is_input], feature_names=names, embeddings={})
    components = table.components

    def fit_labels(n_clusters: int | None) -> Any:
        model = fit_method(method, components, n_clusters, weights=row_weights, random_state=random_state)
        return adapt_model(model, is_training_table=True).get_labels(components)

    return fit_labels, names.tolist()
