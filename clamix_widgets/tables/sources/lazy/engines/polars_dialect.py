"""The dialect of Polars."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import pandas as pd
lazy import polars as pl

from ..batches import BatchFunction
from ..columns import LIST_SEPARATOR, LazyColumn
from ..dialects import Dialect, Lookups


class PolarsDialect(Dialect):
    def get_column_names(self, table: Any) -> list[Hashable]:
        return list(table.collect_schema())

    def collect(self, table: Any, max_rows: int | None = None) -> pd.DataFrame:
        return (table if max_rows is None else table.head(max_rows)).collect(engine="streaming").to_pandas()

    def rename_columns(self, table: Any, names: Sequence[Hashable]) -> Any:
        return table.select(pl.nth(position).alias(str(name)) for position, name in enumerate(names))

    def get_schema(self, table: Any) -> nw.Schema:
        # Arrow has no 128-bit integers. As decimals, they are fetched as floats.
        dtypes = super().get_schema(table).items()
        return nw.Schema(
            {name: nw.Decimal() if dtype in (nw.Int128, nw.UInt128) else dtype for name, dtype in dtypes}
        )

    def add_microseconds(self, table: Any, sources: Mapping[str, str]) -> Any:
        schema = table.collect_schema()

        def convert(source: str) -> pl.Expr:
            if schema[source] in (pl.Duration, pl.Time):
                return pl.col(source).cast(pl.Duration("us")).dt.total_microseconds()
            return pl.col(source).dt.timestamp("us")

        return table.with_columns(**{name: convert(source) for name, source in sources.items()})

    def add_row_hash(self, table: Any, name: str, columns: Sequence[LazyColumn]) -> Any:
        cells = (pl.col(each.key).cast(pl.Float32) if each.is_float else pl.col(each.key) for each in columns)
        hashes = pl.sum_horizontal(cell.hash(seed) // 2**16 for seed, cell in enumerate(cells))
        return table.with_columns((hashes.hash(0) // 2**11 / 2.0**53).alias(name))

    def add_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        def compute(cells: pl.Series) -> pl.Series:
            return pl.DataFrame(function(cells.struct.unnest().to_pandas())).to_struct()

        dtype = pl.Struct(pl.Schema(function.schema))
        results = pl.struct(function.keys).map_batches(compute, dtype, is_elementwise=True)
        return table.with_columns(results=results).unnest("results")

    def add_joined_lists(self, table: Any, sources: Mapping[str, str]) -> Any:
        texts = {name: pl.col(source).cast(pl.List(pl.String)) for name, source in sources.items()}
        return table.with_columns(**{name: cell.list.join(LIST_SEPARATOR) for name, cell in texts.items()})

    def add_list_positions(self, table: Any, lookups: Lookups) -> Any:
        def find_position(source: str, values: list[Any]) -> Any:
            positions = list(range(1, len(values) + 2))
            return pl.col(source).replace_strict([*values, None], positions, default=0, return_dtype=pl.Int32)

        return table.with_columns(**{name: find_position(*lookup) for name, lookup in lookups.items()})
