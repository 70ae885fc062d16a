"""Encoding of a table or Distributions as the units that Leaders and Ward cluster."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import FloatArray
from ...core.leaders.dissimilarities import DISSIMILARITIES, Dissimilarity
from ...core.leaders.packed import round_for_exact_sums
from ...core.sampling import sample_row_indices
from ...core.threads import BLOCK_ROWS
from ...tables.alignment import align_weights, get_named_columns
from ...tables.distributions import Distributions
from ...tables.frames import validate_column_names
from ...tables.limits import format_truncated_list
from ...tables.schema.inference import DEFAULT_BINS, encode_table
from ...tables.schema.schema import Schema, check_has_columns
from ...tables.schema.variables import Variable
from ..checks import check_choice
from ..conventions import set_input_columns, validate_frame
from .categories import CategorySpace, normalize_variable_weights, validate_variable_weights
from .units import DistributionUnits, RowUnits, Units

type Table = pd.DataFrame | Distributions


@dataclass(frozen=True, eq=False)
class EncodedInput:
    """A table, its units, the candidate columns, and the reason for each excluded one."""

    table: Table
    units: Units
    columns: list[Hashable]
    excluded: dict[Hashable, str]

    def set_input_attributes(self, estimator: Any) -> None:
        """Set the fitted attributes of `estimator` that describe its input."""
        estimator.variables_ = self.units.categories.variables
        estimator.variable_weights_ = pd.Series(
            self.units.categories.variable_weights, pd.Index(self.units.categories.names, tupleize_cols=False)
        )
        estimator.excluded_ = self.excluded
        estimator.schema_ = Schema(estimator.variables_, self.excluded)
        set_input_columns(
            estimator, self.table.columns, list(dict.fromkeys([*self.columns, *estimator.schema_.columns]))
        )


def get_dissimilarity(name: Any) -> Dissimilarity:
    return DISSIMILARITIES[check_choice("dissimilarity", name, DISSIMILARITIES)]


def validate_table(X: Any) -> Table:
    return X if isinstance(X, Distributions) else validate_frame(X)


def align_exact_weights(table: Table, sample_weight: Any) -> FloatArray | None:
    """Validate `sample_weight`, and round it so that all of its partial sums are exact."""
    weights = align_weights(table, sample_weight, "sample_weight")
    # Counts are updated incrementally, and exact sums keep an emptied count at exactly 0.
    return None if weights is None else round_for_exact_sums(weights, 2 * weights.sum())


def encode_input(
    X: Any,
    dissimilarity: Dissimilarity,
    sample_weight: Any = None,
    *,
    variable_weights: Any = None,
    ordered: bool = False,
    bins: Any = DEFAULT_BINS,
    inputs: Any = None,
    include: Any = (),
    schema: Schema | None = None,
) -> EncodedInput:
    """Define the variables of `X`, and encode its units."""
    table = validate_table(X)
    if ordered and (dissimilarity.name != "d1" or isinstance(table, Distributions)):
        raise ValueError(
            "ordered=True is for the columns of a plain table under d1. "
            "Omit it for Distributions and d2 to d6."
        )
    weights = align_exact_weights(table, sample_weight)
    weight_columns = get_named_columns(table, sample_weight)
    column_weights = validate_variable_weights(
        variable_weights, [name for name in table.columns if name not in weight_columns]
    )
    requested = set(
        column_weights if inputs is None else validate_column_names("inputs", inputs, table.columns)
    )
    columns = [name for name, weight in column_weights.items() if weight > 0 and name in requested]
    if not columns:
        raise ValueError("No input column remains. Name one in inputs, with a variable weight above 0.")

    if isinstance(table, Distributions):
        indices = table.columns.get_indexer(pd.Index(columns, tupleize_cols=False)).tolist()
        variables = tuple(table.variables[index] for index in indices)
        counts = [table.counts[index] for index in indices]
        has_missing = np.array([cells[:, -1].any() for cells in counts])
        counts = [
            cells if missing else cells[:, :-1] for cells, missing in zip(counts, has_missing, strict=True)
        ]
        has_zeros = np.array([(cells.any(axis=1) & ~cells.all(axis=1)).any() for cells in counts])
        categories = CategorySpace(
            variables, has_missing, has_zeros, normalize_variable_weights(column_weights, variables)
        )
        units = DistributionUnits(
            categories, dissimilarity, np.hstack(counts), table.weights[:, indices], weights
        )
        if not units.masses.any():
            raise ValueError("No unit has both counts and a weight above 0. Check sample_weight.")
        return EncodedInput(table, units, columns, dict(table.excluded))

    skipped = set(table.columns).difference(columns)
    if isinstance(bins, Mapping):
        bins = {name: column_bins for name, column_bins in bins.items() if name not in skipped}
    encoded = encode_table(table, bins, schema=schema, include=include, skip=skipped)
    pairs = zip(encoded.variables, encoded.codes, strict=True)
    categories = CategorySpace(
        encoded.variables,
        has_missing=np.array([codes.max() == variable.missing_code for variable, codes in pairs]),
        has_zeros=np.ones(len(encoded.variables), bool),
        variable_weights=normalize_variable_weights(column_weights, encoded.variables),
    )
    rows = RowUnits(categories, dissimilarity, encoded.codes, weights)
    if ordered:
        sample = rows.take(sample_row_indices(len(rows), BLOCK_ROWS))
        value_counts = sample.sum_by_cluster(np.zeros(len(sample), np.intp), 1)[0]
        rows = replace(rows, categories=categories.with_ordinal_embedding(value_counts))
    return EncodedInput(table, rows, columns, encoded.excluded)


def encode_units(
    table: Table, categories: CategorySpace, dissimilarity: Dissimilarity, weights: FloatArray | None = None
) -> Units:
    """Encode new data in a fitted category space. Variables are matched by name."""
    if isinstance(table, Distributions):
        check_has_columns(table, categories.names)
        indices = [table.columns.get_loc(name) for name in categories.names]
        counts = [
            _align_counts(fitted, table.variables[index], table.counts[index])
            for fitted, index in zip(categories.variables, indices, strict=True)
        ]
        in_categories = np.hstack(counts)[:, categories.value_indices]
        # Missing values cannot be compared with leaders that have none, so they carry no weight.
        cell_weights = table.weights[:, indices] * (categories.sum_by_variable(in_categories) > 0)
        return DistributionUnits(categories, dissimilarity, in_categories, cell_weights, weights)
    if any(variable.kind == "distribution" for variable in categories.variables):
        raise TypeError(
            "The leaders were fitted on Distributions, so they need Distributions, not a plain table."
        )
    codes = Schema(categories.variables).encode(table).codes
    return RowUnits(categories, dissimilarity, codes, weights)


def _align_counts(fitted: Variable, variable: Variable, counts: FloatArray) -> FloatArray:
    """Reorder the columns of `counts` from the values of `variable` to those of `fitted`."""
    code_by_label = {label: code for code, label in enumerate(fitted.labels)}
    used = np.flatnonzero(counts[:, :-1].any(axis=0))
    unknown = [variable.labels[column] for column in used if variable.labels[column] not in code_by_label]
    if unknown:
        raise ValueError(
            f"{variable.name!r} has categories that the leaders were not fitted on: {format_truncated_list(unknown)}. "
            "Use the same categories; for numbers, pass the same edges in bins."
        )
    aligned = np.zeros((len(counts), fitted.missing_code + 1))
    aligned[:, [code_by_label[variable.labels[column]] for column in used]] = counts[:, used]
    aligned[:, -1] = counts[:, -1]
    return aligned
