"""Fit a clustering if needed, and profile it. `explore`, the command line and the dashboard share this."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

from ..cluster.adapter import ModelAdapter, adapt_model
from ..cluster.registry import fit_method, get_method
from ..segmentation.segmentation import Segmentation
from ..tables.frames import validate_column_names, validate_exclude
from ..tables.schema.inference import DEFAULT_BINS, encode_table
from ..tables.schema.schema import Schema
from ..tables.sources.base import to_name_list
from ..tables.sources.dispatch import open_table
from ..tables.sparse_table import SparseTable, wrap_sparse
from .editing import profile_segmentation
from .profile import ClusterProfile
from .sparse_clustering import prepare_sparse_clustering


def build_profile(
    table: Any,
    labels: Any = None,
    *,
    method: str = "auto",
    n_clusters: int | None = None,
    schema: Schema | None = None,
    weights: Any = None,
    bins: int | Mapping[Hashable, Any] = DEFAULT_BINS,
    inputs: Any = None,
    include: Any = (),
    exclude: Any = (),
    outcomes: Any = (),
    frequency_weights: bool = False,
    feature_names: Any = None,
    random_state: int | None = 0,
) -> tuple[ClusterProfile, Callable[[int], Any] | None]:
    """Profile `labels`, or else the clusters that `method` fits. The parameters are those of `explore`.

    Also returns a function that refits the method with another number of clusters. It is None if `labels`
    are given, or if the method has no `n_clusters`.
    """
    table = wrap_sparse(table, feature_names)
    profile_labels = partial(
        ClusterProfile,
        table,
        weights=weights,
        bins=bins,
        include=include,
        exclude=exclude,
        schema=schema,
        outcomes=outcomes,
        frequency_weights=frequency_weights,
    )
    if labels is not None:
        if n_clusters is not None or method != "auto":
            raise ValueError("Pass labels to explain, or method and n_clusters to fit, but not both.")
        if isinstance(labels, Segmentation):
            return profile_segmentation(table, labels, inputs=inputs, **profile_labels.keywords), None
        return profile_labels(labels, inputs=inputs), None

    ignored = [*to_name_list(exclude), *to_name_list(outcomes)]
    accepts_n_clusters = get_method(method).accepts_n_clusters
    if isinstance(table, SparseTable):
        fit_labels, inputs = prepare_sparse_clustering(
            table, method, inputs=inputs, ignored=ignored, weights=weights, random_state=random_state
        )
        return profile_labels(
            fit_labels(n_clusters), inputs=inputs
        ), fit_labels if accepts_n_clusters else None

    reader = open_table(table)
    rows = reader.load_sample()
    excluded = validate_exclude(exclude, include, rows.columns)
    # `bins` and `include` reach the method through a schema. Without them, the fit infers one in its own pass.
    has_default_bins = isinstance(bins, int) and bins == DEFAULT_BINS
    if reader.has_row_values and (
        validate_column_names("include", include, rows.columns) or not has_default_bins
    ):
        schema = encode_table(rows, bins, schema=schema, include=include, skip=excluded).schema

    def fit_model(n_clusters: int | None) -> ModelAdapter:
        model = fit_method(
            method,
            rows,
            n_clusters,
            schema=schema,
            inputs=inputs,
            exclude=ignored,
            weights=weights,
            frequency_weights=frequency_weights,
            random_state=random_state,
        )
        return adapt_model(model, is_training_table=not reader.is_lazy)

    adapter = fit_model(n_clusters)
    profile = profile_labels(adapter, inputs=adapter.get_input_columns(rows.columns) or inputs)
    return profile, fit_model if accepts_n_clusters else None
