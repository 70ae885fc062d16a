"""The dialect of DuckDB."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa
lazy import duckdb

from .....core.threads import BLOCK_ROWS
from ..batches import BatchFunction
from ..columns import LIST_SEPARATOR, LazyColumn
from ..dialects import (
    Dialect,
    Lookups,
)

_MAX_GROUPING_SETS = 32
# Types that narwhals or epoch_us does not accept.
_TIME_CASTS = {"TIMESTAMPTZ_NS": "::TIMESTAMPTZ", "TIME_NS": "::TIME", "TIME WITH TIME ZONE": "::TIME"}


class DuckDBDialect(Dialect):
    def rename_columns(self, table: Any, names: Sequence[Hashable]) -> Any:
        return table.select(
            *(duckdb.SQLExpression(f"#{position}").alias(str(name)) for position, name in enumerate(names, 1))
        )

    def get_schema(self, table: Any) -> nw.Schema:
        schema = super().get_schema(
            table.project(", ".join(f"{cell} AS {name}" for name, cell in _cast_times(table).items()))
        )
        for name, dtype in zip(table.columns, table.types, strict=True):
            if str(dtype).startswith(("MAP", "UNION")):
                schema[name] = nw.Struct({})
        return schema

    def add_row_hash(self, table: Any, name: str, columns: Sequence[LazyColumn]) -> Any:
        cells = ", ".join(f"TRY_CAST({each.key} AS FLOAT)" if each.is_float else each.key for each in columns)
        return table.project(f"*, (hash(hash({cells})) >> 11) / {2**53} AS {name}")

    def add_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        # `map` keeps the result on the user's connection. It passes the rows through pandas, which changes
        # decimals, NaN and large integers, so they are passed as text.
        def compute(batch: pd.DataFrame) -> pd.DataFrame:
            results = function(batch).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            return pd.concat([batch[list(texts)], results.set_axis(batch.index)], axis=1)

        texts = {f"{name}t": (name, dtype) for name, dtype in zip(table.columns, table.types, strict=True)}
        casts = (f"{name}::VARCHAR AS {text}" for text, (name, _) in texts.items())
        mapped = table.project(", ".join([*casts, *function.keys])).map(
            compute, schema=dict.fromkeys(texts, str) | dict(function.dtypes)
        )
        restored = (
            duckdb.ColumnExpression(text).cast(dtype).alias(name) for text, (name, dtype) in texts.items()
        )
        return mapped.select(*restored, *map(duckdb.ColumnExpression, function.dtypes))

    def stream_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        # The batches of `map` have only 2,048 rows. A connection cannot scan a stream of its own rows.
        schema = pa.unify_schemas([table.limit(0).to_arrow_table().schema, function.schema])
        return duckdb.connect().from_arrow(_BatchStream(table, function, schema))

    def add_microseconds(self, table: Any, sources: Mapping[str, str]) -> Any:
        cells = _cast_times(table)
        return table.project(
            ", ".join(["*", *(f"epoch_us({cells[source]}) AS {name}" for name, source in sources.items())])
        )

    def count_unpivoted(self, table: Any, columns: list[str], by: list[str], weighted: bool) -> Any:
        # Grouping sets take half the time of unpivoting, but their result has a column for each set.
        if by != ["label", "value"] or len(columns) > _MAX_GROUPING_SETS:
            return super().count_unpivoted(table, columns, by, weighted)
        sums = f"{'sum(size)' if weighted else 'count(*)'} AS size, count(*) AS rows"
        sets = ", ".join(f"(label, {column})" for column in columns)
        return table.aggregate(
            f"label, coalesce({', '.join(columns)}) AS value, {sums}", f"GROUPING SETS ({sets})"
        )

    def add_joined_lists(self, table: Any, sources: Mapping[str, str]) -> Any:
        texts = (
            f"CASE WHEN {source} IS NOT NULL THEN coalesce("
            f"array_to_string({source}, chr({ord(LIST_SEPARATOR)})), '') END AS {name}"
            for name, source in sources.items()
        )
        return table.project(", ".join(["*", *texts]))

    def add_list_positions(self, table: Any, lookups: Lookups) -> Any:
        # DuckDB evaluates a function once per Parquet dictionary entry, but a CASE once per row.
        def find_position(source: str, values: list[Any]) -> Any:
            constants, cell = duckdb.ConstantExpression(values), duckdb.ColumnExpression(source)
            position = duckdb.FunctionExpression("list_position", constants, cell)
            return duckdb.CoalesceOperator(position, cell.isnull().cast("INTEGER") * (len(values) + 1))

        positions = (find_position(*lookup).alias(name) for name, lookup in lookups.items())
        return table.select(duckdb.StarExpression(), *positions)


def _cast_times(table: Any) -> dict[str, str]:
    """Return an expression for each column, in which dates and times have a microsecond type."""
    return {
        name: name + _TIME_CASTS.get(str(dtype), "")
        for name, dtype in zip(table.columns, table.types, strict=True)
    }


@dataclass(frozen=True)
class _BatchStream:
    """An Arrow stream of `relation` with the columns of `function`. Every scan runs `relation` again."""

    relation: Any
    function: BatchFunction
    schema: pa.Schema

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self.schema, self._iter_batches()).__arrow_c_stream__()

    def _iter_batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self.relation.project("*").to_arrow_reader(2 * BLOCK_ROWS):
            results = self.function(batch.select(self.function.keys).to_pandas())
            yield from pa.table([*batch.columns, *results.columns], schema=self.schema).to_batches()
