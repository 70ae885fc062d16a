"""Rows that give a clustering nothing to go on."""

import numpy as np
import pandas as pd

from ..core.arrays import IndexArray
from ..tables.schema.schema import Schema


def find_empty_rows(table: pd.DataFrame, schema: Schema) -> IndexArray:
    """Find the rows in which every variable of `schema` is missing or off its scale."""
    rows = np.arange(len(table))
    # Each column is read only for the rows that remain, so the first usually ends the search.
    for variable in schema.variables:
        if variable.option is None and len(rows):
            column = table[variable.column]
            codes = variable.encode(column if len(rows) == len(table) else column.take(rows))
            rows = rows[codes >= variable.n_answer_levels]
    # Whether a multi-select question was answered depends on all of its columns.
    if len(rows) and (names := [variable.name for variable in schema.variables if variable.option]):
        encoded = schema.select(names).encode(table.take(rows))
        pairs = zip(encoded.variables, encoded.codes, strict=True)
        rows = rows[np.all([codes == variable.missing_code for variable, codes in pairs], axis=0)]
    return rows
