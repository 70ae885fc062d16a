"""The options of set-valued questions in a lazy table. The engine calls the in-memory encoding on batches."""

from collections.abc import Collection, Hashable, Sequence
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ...clusters import Clusters
from ...schema.inference import encode_table
from ...schema.schema import REPORT_UNSEEN_VALUES, Schema
from ...schema.variables import Variable
from .aggregation import AggregationQuery
from .batches import BatchFunction
from .inference import CountedVariable
from .table import LazyTable

# A column with more values in this many rows is not a checkbox.
_CHECKED_ROWS, _MAX_CHECKBOX_VALUES = 1_000, 2


def infer_options(table: LazyTable, skip: Collection[Hashable], arguments: dict[str, Any]) -> list[Variable]:
    """Find the options in the sample. `arguments` are those of `encode_table`."""
    sample, schema = table.sample, arguments["schema"] or Schema(())
    in_schema = {name for option_set in schema.option_sets for name in option_set.columns}
    others = [
        name
        for name, column in table.columns.items()
        if not (
            column.is_text
            or name in in_schema
            or sample[name].head(_CHECKED_ROWS).nunique() <= _MAX_CHECKBOX_VALUES
        )
    ]
    # `bins` and `include` may name columns that the sample lacks, and do not apply to options.
    with REPORT_UNSEEN_VALUES.set(False):
        encoded = encode_table(
            sample,
            schema=schema,
            skip={*skip, *others},
            allow_empty=True,
            levels={name: order for name, order in arguments["levels"].items() if name in sample},
        )
    return [variable for variable in encoded.variables if variable.option is not None]


def build_option_function(table: LazyTable, options: Sequence[Variable]) -> BatchFunction:
    """Build the function that adds the code of option i as the column "option{i}"."""
    schema = Schema(tuple(options))
    dtypes = {f"option{index}": int for index in range(len(options))}
    return table.build_batch_function(partial(_encode_batch, schema), dtypes, schema.columns)


def add_option_codes(query: AggregationQuery, options: Sequence[Variable]) -> AggregationQuery:
    """Return `query` on a table that has the columns of `build_option_function`."""
    table = query.table
    native = table.dialect.stream_batch_columns(table.native, build_option_function(table, options))
    return AggregationQuery(table.with_native(native), query.labels, query.weights)


def count_options(
    query: AggregationQuery, clusters: Clusters, options: Sequence[Variable]
) -> list[CountedVariable]:
    """Count all `options` in one pass."""
    if not options:
        return []
    terms = {
        f"option{index}code{code}": (nw.col(f"option{index}") == code).cast(nw.Float64) * query.weight
        for index in range(len(options))
        for code in range(3)
    }
    result = add_option_codes(query, options).sum_terms(terms, {}, None)
    counts, undefined = np.zeros((len(clusters), len(terms))), np.full(len(clusters), np.nan)
    counts[query.encode_labels(result, clusters)] = result[list(terms)].to_numpy(float)
    blocks = np.hsplit(counts, len(options))
    return [CountedVariable(*pair, undefined, undefined) for pair in zip(options, blocks, strict=True)]


def _encode_batch(schema: Schema, batch: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(schema.encode(batch).codes)))
