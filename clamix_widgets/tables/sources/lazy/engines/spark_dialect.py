"""The dialect of Spark."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import pyarrow as pa
lazy from pyspark.sql import functions, types

from ..batches import BatchFunction
from ..columns import LIST_SEPARATOR, LazyColumn
from ..dialects import Dialect, Lookups


class SparkDialect(Dialect):
    def get_schema(self, table: Any) -> nw.Schema:
        schema = super().get_schema(table)
        for field in table.schema:
            if isinstance(field.dataType, types.DayTimeIntervalType):
                schema[field.name] = nw.Duration("us")
            elif isinstance(field.dataType, types.TimeType):
                schema[field.name] = nw.Time()
            elif isinstance(field.dataType, types.UserDefinedType | types.MapType | types.VariantType):
                schema[field.name] = nw.Struct({})
        return schema

    def rename_columns(self, table: Any, names: Sequence[Hashable]) -> Any:
        return table.toDF(*names)

    def add_row_hash(self, table: Any, name: str, columns: Sequence[LazyColumn]) -> Any:
        # xxhash64 skips nulls, so each cell is hashed with its position first.
        cells = (f"CAST({each.key} AS FLOAT)" if each.is_float else each.key for each in columns)
        hashes = ", ".join(f"xxhash64({seed}, {cell})" for seed, cell in enumerate(cells))
        return table.selectExpr("*", f"shiftrightunsigned(xxhash64({hashes}), 11) / {2**53}D AS {name}")

    def add_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        def compute(*arrays: pa.Array) -> pa.Array:
            return (
                function(pa.table(list(arrays), function.keys).to_pandas()).to_struct_array().combine_chunks()
            )

        type_names = {int: "BIGINT", float: "DOUBLE", str: "STRING"}
        fields = ", ".join(f"{key}: {type_names[dtype]}" for key, dtype in function.dtypes.items())
        # A deterministic function may be run once for each expression that reads its result.
        udf = functions.arrow_udf(compute, f"STRUCT<{fields}>").asNondeterministic()
        return table.withColumn("results", udf(*function.keys)).select(*table.columns, "results.*")

    def add_microseconds(self, table: Any, sources: Mapping[str, str]) -> Any:
        type_names = dict(table.dtypes)

        def format_microseconds(source: str) -> str:
            if type_names[source] == "timestamp":
                return f"unix_micros({source})"
            if type_names[source].startswith("time("):
                return f"time_diff('MICROSECOND', TIME '00:00:00', {source})"
            if type_names[source].startswith("interval"):
                return f"CAST(CAST(CAST({source} AS INTERVAL SECOND) AS DECIMAL(25, 6)) * 1000000 AS BIGINT)"
            return f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({source} AS TIMESTAMP_NTZ))"

        return table.selectExpr(
            "*", *(f"{format_microseconds(source)} AS {name}" for name, source in sources.items())
        )

    def add_joined_lists(self, table: Any, sources: Mapping[str, str]) -> Any:
        return table.withColumns(
            {name: functions.array_join(source, LIST_SEPARATOR) for name, source in sources.items()}
        )

    def add_list_positions(self, table: Any, lookups: Lookups) -> Any:
        def find_position(source: str, values: list[Any]) -> Any:
            position = functions.array_position(functions.lit(values), functions.col(source))
            return functions.coalesce(position, functions.lit(len(values) + 1)).cast("int")

        return table.withColumns({name: find_position(*lookup) for name, lookup in lookups.items()})
