"""The columns that a stored model requires."""

from typing import Any

import pandas as pd

from ...cluster.conventions import set_input_columns
from ...tables.schema.schema import Schema
from ..fields import Fields, read_values, write_values


def write_columns(model: Any) -> list[Any]:
    """List the columns that `model` requires: those that it uses or, if it has no names, all of an array's."""
    if hasattr(model, "feature_names_in_"):
        return write_values(model.schema_.columns)
    return write_values(model._array_columns)


def read_inputs(model: Any, data: Fields, schema: Schema) -> None:
    columns = read_values(data, "columns")
    if not set(schema.columns) <= set(columns):
        raise ValueError("columns lacks a column of the model's schema")
    model.schema_ = schema
    set_input_columns(model, pd.Index(columns, object, tupleize_cols=False), columns)
