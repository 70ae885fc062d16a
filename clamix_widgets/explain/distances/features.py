"""A table's rows as the default clustering encodes them: standardised numbers and category codes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import FloatArray, IndexArray
from ...core.mixture.columns import fit_columns, get_column_types
from ...core.mixture.data import MixtureData
from ...core.sampling import sample_row_indices
from ...tables.encoder import TableEncoder
from ...tables.schema.schema import Schema
from ..base_profile import BaseProfile
from .space_builders import SpaceBuilder
lazy from ...cluster.conventions import infer_input_schema
lazy from ...cluster.leaders.encoded_input import encode_input, get_dissimilarity

_MAX_VARIABLES = 500


def encode_inputs(profile: BaseProfile, rows: IndexArray, weights: FloatArray) -> MixtureData:
    """Encode the variables that the clustering of `profile` used, in `rows`."""
    source: Any = profile.source
    if source.is_sparse:
        return _encode_points(source.get_components().to_numpy()[rows], weights)
    table, names = source.rows.table.take(rows), SpaceBuilder(profile).names
    if not source.has_row_values:
        return replace(encode_table_rows(table, names, None), weights=weights)
    return _encode_variables(table, profile.schema.select(names), weights)


def encode_table_rows(table: Any, columns: list | None, schema: Schema | None) -> MixtureData:
    """Encode `columns` of a DataFrame or of `Distributions`, with weights of 1. None means all columns."""
    weights = np.ones(len(table))
    if isinstance(table, pd.DataFrame):
        return _encode_variables(
            table, infer_input_schema(table[columns] if columns else table, schema), weights
        )
    return _encode_points(
        encode_input(table, get_dissimilarity("d1"), inputs=columns).units.compute_points(), weights
    )


def _encode_variables(table: pd.DataFrame, schema: Schema, weights: FloatArray) -> MixtureData:
    """Clip outliers, take logarithms of skewed amounts, and split off spikes. Very many variables are sampled."""
    names = [variable.name for variable in schema.variables if variable.labels] or schema.names
    schema = schema.select([names[index] for index in sample_row_indices(len(names), _MAX_VARIABLES)])
    matrix = TableEncoder(schema, scaling="none", missing="keep", categories="codes").fit_transform(table)
    return fit_columns(matrix, get_column_types(schema.variables)).encode(matrix, weights)


def _encode_points(points: Any, weights: FloatArray) -> MixtureData:
    """Wrap continuous `points`, of shape (n_rows, n_dimensions), without changing their relative scales."""
    no_columns = np.empty(0, np.intp)
    numbers, codes = np.array(points, float).T, np.empty((0, len(points)), np.uint8)
    return MixtureData(numbers, codes, no_columns, no_columns.astype(bool), np.zeros(len(numbers)), weights)
