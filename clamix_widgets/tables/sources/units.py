"""Tables whose rows are the units of a `Distributions`."""

from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np
import pandas as pd

from ...core.arrays import safe_divide
from ...core.counting import sum_rows_by_group
from ...core.specificity import estimate_permutation_chance
from ..alignment import align_weights, get_named_columns
from ..clusters import Clusters
from ..counts import ClusterCounts, Reference, compute_effective_size, compute_value_offsets, sum_weights
from ..distributions import Distributions, apply_schema
from ..frames import validate_exclude
from ..limits import check_cell_count
from .base import ALL_ROWS, CountOptions, RowIndices, Rows, Source, TableReader, encode_clusters


@dataclass(frozen=True, eq=False, kw_only=True)
class DistributionSource(Source):
    """A source whose `rows.table` is a `Distributions` with the same variables.

    `masses`, of shape (n_units, n_values), is each unit's weighted contribution to the counts.
    """

    has_row_values = False
    unit_name = "units"

    masses: np.ndarray

    @override
    def get_column(self, variable_index: int) -> None:
        return None

    @override
    def get_codes(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        counts = self.rows.table.counts[variable_index][row_indices]
        return np.where(
            counts.any(axis=1), counts.argmax(axis=1), self.variables[variable_index].missing_code
        )

    @override
    def get_shares(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        counts = self.rows.table.counts[variable_index][row_indices]
        return safe_divide(counts, counts.sum(axis=1, keepdims=True))

    @override
    def average_scores(self, variable_index: int, row_indices: RowIndices, scores: np.ndarray) -> np.ndarray:
        counts = self.rows.table.counts[variable_index][row_indices]
        return safe_divide(counts @ np.nan_to_num(scores), counts @ ~np.isnan(scores), np.nan)

    @override
    def count_rows_by_value(self, variable_index: int) -> np.ndarray:
        return np.count_nonzero(self.rows.table.counts[variable_index], axis=0)

    @override
    def take_rows(self, row_indices: np.ndarray) -> Distributions:
        return self.original.take(row_indices)

    @override
    def relabel(self, labels: Any) -> Source:
        _reject_column_names(self.original, labels)
        clusters, cluster_codes = encode_clusters(self.original, labels)
        rows = replace(self.rows, cluster_codes=cluster_codes)
        return replace(
            self, clusters=clusters, cluster_counts=_count_units(rows, self.masses, clusters), rows=rows
        )

    @override
    def compute_chance(
        self, counts: ClusterCounts, merge_indices: np.ndarray, against: Reference
    ) -> np.ndarray:
        sizes = counts.row_counts
        if not isinstance(against, int):
            return estimate_permutation_chance(
                self.masses, counts.starts, sizes, against_all=against == "all"
            )
        cluster_codes = merge_indices[self.rows.cluster_codes]
        pools = (self.masses[np.isin(cluster_codes, [index, against])] for index in range(len(sizes)))
        return np.vstack(
            [
                estimate_permutation_chance(pool, counts.starts, sizes[[index]], against_all=False)
                for index, pool in enumerate(pools)
            ]
        )

    @override
    def compute_sample_sizes(
        self,
        counts: ClusterCounts,
        merge_indices: np.ndarray,
        variable_indices: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        # The members of a unit are correlated, so a unit is one observation regardless of its total count.
        rows, cluster_codes = self.rows, merge_indices[self.rows.cluster_codes]
        unit_weights = rows.table.weights * (1.0 if rows.weights is None else rows.weights[:, None])
        # A unit of frequency weight w counts as w equal units.
        squares = unit_weights * (rows.table.weights if self.roles.frequency_weights else unit_weights)
        sums = (sum_rows_by_group(terms, cluster_codes, len(weights)) for terms in (unit_weights, squares))
        return compute_effective_size(*sums)[:, variable_indices]


class DistributionReader(TableReader):
    """The reader of a `Distributions`. Its counts are already binned, so `bins` and `include` are unused."""

    has_row_values = False
    unit_name = "units"

    @override
    def load_sample(self) -> Distributions:
        return self.original

    @override
    def collect(self) -> pd.DataFrame:
        return self.original.to_frame()

    @override
    def count_clusters(self, labels: Any, options: CountOptions) -> Source:
        original, weights = self.original, options.weights
        skip = validate_exclude(options.exclude, (), [*original.columns, *original.excluded])
        _reject_column_names(original, labels, weights)
        clusters, cluster_codes = encode_clusters(original, labels)
        units = apply_schema(original, original.schema if options.schema is None else options.schema, skip)
        rows = Rows(units, cluster_codes, align_weights(original, weights))
        masses = np.hstack([units.compute_masses(index) for index in range(len(units.variables))])
        if rows.weights is not None:
            masses *= rows.weights[:, None]
        return DistributionSource(
            original=original,
            columns=tuple(original.columns),
            variables=units.variables,
            excluded=units.excluded,
            clusters=clusters,
            cluster_counts=_count_units(rows, masses, clusters),
            rows=rows,
            masses=masses,
        )


def _reject_column_names(units: Distributions, *arguments: Any) -> None:
    if get_named_columns(units, *arguments):
        raise ValueError(
            "For Distributions, labels and weights must be a Series or an array with one value per unit."
        )


def _count_units(rows: Rows, masses: np.ndarray, clusters: Clusters) -> ClusterCounts:
    variables, n_clusters = rows.table.variables, len(clusters)
    check_cell_count(n_clusters, masses.shape[1])
    weights = np.ones(len(masses)) if rows.weights is None else rows.weights
    row_counts, sizes, squared_weight_sums = sum_weights(rows.cluster_codes, n_clusters, weights)
    counts = sum_rows_by_group(masses, rows.cluster_codes, n_clusters)
    undefined = np.full((n_clusters, len(variables)), np.nan)
    offsets = compute_value_offsets(variables)
    return ClusterCounts(offsets, counts, row_counts, sizes, squared_weight_sums, undefined, undefined)
