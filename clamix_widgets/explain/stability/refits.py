"""Repeated fits of a clustering estimator: for each cluster count, on resamples and on noise."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ...cluster.adapter import ModelAdapter, adapt_model
from ...cluster.leaders.encoded_input import EncodedInput, encode_input, get_dissimilarity, validate_table
from ...cluster.leaders.relocation import compute_leaders
from ...cluster.leaders.units import count_distinct_units
from ...core.arrays import FloatArray, IndexArray
from ...tables.limits import MAX_CLUSTERS
from ..distances.neighborhood import split_rows_by_group
from .noise import NoiseGenerator


class RefitResult(NamedTuple):
    """The `labels` of the distinct `rows` of one fit. `error` is NaN where it is not needed."""

    rows: IndexArray
    labels: IndexArray
    error: float


def draw_rows(row_count: int, seed: int, resample: bool) -> tuple[IndexArray, ...]:
    """Draw a bootstrap sample, or all rows: the distinct rows, their first draws, their counts, and the draws."""
    draws = (
        np.random.default_rng(seed).integers(row_count, size=row_count) if resample else np.arange(row_count)
    )
    return *np.unique(draws, return_index=True, return_counts=True), draws


def fit_transform_features(adapter: ModelAdapter, table: Any) -> Any:
    """Fit copies of the model's transformers to `table`. The result is an array if the model needs numbers."""
    for transformer in adapter.transformers:
        table = clone(transformer).fit_transform(table)
    table = validate_table(table.toarray() if sparse.issparse(table) else table)
    if not isinstance(table, pd.DataFrame) or adapter.accepts_mixed_tables:
        return table
    for name, dtype in table.infer_objects().dtypes.items():
        if dtype.kind not in "biuf":
            raise ValueError(
                f"{adapter.name} needs numbers, but column {name!r} has dtype {dtype}. Select numeric columns "
                "with inputs, or omit estimator: the default takes any table."
            )
    return np.ascontiguousarray(table.to_numpy(dtype=float, na_value=np.nan))


@dataclass(frozen=True, eq=False)
class RefitTask:
    """A real or noise table, and the model to fit to it. `encoded_input` is None if `table` is an array."""

    adapter: ModelAdapter
    table: Any
    weights: FloatArray | None
    encoded_input: EncodedInput | None
    _baselines: dict[int, IndexArray] = field(default_factory=dict)

    is_parallel = True

    @classmethod
    def from_table(cls, adapter: ModelAdapter, table: Any, weights: FloatArray | None) -> Self:
        """Encode `table` once for all of its fits."""
        encoded_input = None
        if adapter.supports_encoded_refit:
            encoded_input = adapter.encode_input(table, weights)
        elif not isinstance(table, np.ndarray):
            encoded_input = encode_input(table, get_dissimilarity("d1"), weights)
        return cls(adapter, table, weights, encoded_input)

    def count_distinct_rows(self) -> int:
        """Count the distinct rows. The count may stop at `MAX_CLUSTERS`."""
        if self.encoded_input is not None:
            return count_distinct_units(self.encoded_input.units, MAX_CLUSTERS)
        return len(pd.DataFrame(self.table).drop_duplicates())

    def create_noise_generator(self, rng: np.random.Generator) -> NoiseGenerator:
        """Fit the reference distributions to the table."""
        weights, variables = np.ones(len(self.table)) if self.weights is None else self.weights, ()
        if self.encoded_input is not None:
            units = self.encoded_input.units
            weights = weights if units.masses is None else units.masses
            variables = units.categories.variables  # type: ignore[assignment]
        # A unit without counts still needs a positive weight in the reference distribution.
        return NoiseGenerator(self.table, np.maximum(weights / weights.mean(), 1e-9), rng, variables)

    def with_table(self, table: Any) -> RefitTask:
        """Create the task of a noise table."""
        return RefitTask.from_table(self.adapter, table, self.weights)

    def set_baseline(self, n_clusters: int, labels: IndexArray, model: Any) -> None:
        """Use the `labels` that a fitted `model` gives the rows, in place of a fit with `n_init` None."""
        self._baselines[n_clusters] = labels

    def run_fit(self, n_clusters: int, seed: int, n_init: int | None, resample: bool) -> RefitResult:
        """Cluster the rows or, if `resample` is True, a bootstrap sample of them."""
        rows, first_draws, draw_counts, draws = draw_rows(len(self.table), seed, resample)
        if n_init is None and n_clusters in self._baselines:
            return RefitResult(rows, self._baselines[n_clusters], np.nan)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if self.adapter.supports_encoded_refit and self.encoded_input is not None:
                units = self.encoded_input.units
                if resample:
                    masses = np.ones(len(rows)) if units.masses is None else units.masses[rows]
                    units = units.take(rows, masses * draw_counts)
                # A resample may have fewer distinct rows than `n_clusters`.
                n_clusters = min(n_clusters, count_distinct_units(units, n_clusters))
                encoded_input = replace(self.encoded_input, units=units)
                fitted = adapt_model(self.adapter.refit_encoded(encoded_input, n_clusters, seed, n_init))
                labels = fitted.fitted_labels
            else:
                table = self.table[draws] if isinstance(self.table, np.ndarray) else self.table.take(draws)
                weights = None if self.weights is None else self.weights[draws]
                fitted = adapt_model(self.adapter.refit(table, weights, n_clusters, seed, n_init))
                labels = fitted.model.predict(table) if fitted.fitted_labels is None else fitted.fitted_labels
                labels = np.asarray(labels)[first_draws]
        if resample:
            return RefitResult(rows, labels, np.nan)
        error = fitted.training_error
        return RefitResult(rows, labels, self._compute_error(fitted, labels) if error is None else error)

    def _compute_error(self, fitted: ModelAdapter, labels: IndexArray) -> float:
        """Sum the rows' losses to their clusters' centres: in the model's metric, or in d1 for categories."""
        distinct_labels, groups = np.unique(labels, return_inverse=True)
        weights = np.ones(len(groups)) if self.weights is None else self.weights
        if self.encoded_input is not None:
            units = self.encoded_input.units
            leaders = compute_leaders(units, units.sum_by_cluster(groups, len(distinct_labels)))
            return float(units.compute_assigned_distances(leaders, groups) @ weights)
        table = pd.DataFrame(self.table)
        # A missing value takes its cluster's mean, which adds no error.
        features = table.fillna(table.groupby(groups).transform("mean")).fillna(0).to_numpy()
        family = fitted.get_family(features)
        features, error = family.prepare(features), 0.0
        for rows in split_rows_by_group(groups, len(distinct_labels), None):
            center = family.center(features[rows], weights[rows])
            error += (
                family.compute_loss(family.compute_distances(features[rows], center[None]))[:, 0]
                @ weights[rows]
            )
        return float(error)
