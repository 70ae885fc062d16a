"""The dialect of Dask."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ....schema.axes import TimeAxis, infer_axis
from ..batches import BatchFunction
from ..columns import LIST_SEPARATOR, LazyColumn
from ..dialects import Dialect, Lookups, Step

# The number of partitions that one task reduces.
_FAN_IN = 16
_INFERRED_CELLS = 20


class DaskDialect(Dialect):
    """Steps run on each pandas partition: Dask's planner is slow with thousands of small expressions."""

    def get_schema(self, table: Any) -> nw.Schema:
        """Infer the dtype of an object column, such as dates, decimals or lists, from its first cells."""
        schema = nw.from_native(table._meta).collect_schema()
        if not (names := [name for name, dtype in table.dtypes.items() if dtype == np.dtype(object)]):
            return schema

        def take_first_cells(partition: pd.DataFrame) -> pd.Series:
            return pd.Series(
                [{name: partition[name].dropna().head(_INFERRED_CELLS).tolist() for name in names}]
            )

        first_cells = (
            table[names].map_partitions(take_first_cells, meta=(None, object), clear_divisions=True).compute()
        )
        for name in names:
            schema[name] = _infer_dtype(list(chain.from_iterable(each[name] for each in first_cells)))
        return schema

    def add_microseconds(self, table: Any, sources: Mapping[str, str]) -> Any:
        def convert(cells: pd.Series) -> Any:
            if isinstance(cells.dtype, pd.ArrowDtype) or cells.dtype == object:
                cells = pa.array(cells, from_pandas=True).to_pandas(date_as_object=False)
            axis = infer_axis(cells) or TimeAxis()
            return pd.array(axis.to_numbers(cells), "Int64")

        return _map_partitions(
            table, lambda rows: rows.assign(**{name: convert(rows[key]) for name, key in sources.items()})
        )

    def rename_columns(self, table: Any, names: Sequence[Hashable]) -> Any:
        return table.rename(columns=dict(zip(table.columns, names, strict=True)))

    def resolve_dtypes(self, table: Any) -> Any:
        """Fetch the levels of ordered categoricals, which Dask does not read from Parquet metadata."""
        names = [name for name, dtype in table.dtypes.items() if _has_unknown_levels(table[name], dtype)]
        if not names:
            return table

        def list_levels(partition: pd.DataFrame) -> pd.Series:
            return pd.Series([{name: _to_categorical(partition[name]).categories for name in names}])

        levels = table[names].map_partitions(list_levels, meta=(None, object), clear_divisions=True).compute()
        orders = {
            name: list(dict.fromkeys(chain.from_iterable(each[name] for each in levels))) for name in names
        }

        def set_levels(partition: pd.DataFrame) -> pd.DataFrame:
            return partition.assign(
                **{name: _to_categorical(partition[name]).set_categories(orders[name]) for name in names}
            )

        return _map_partitions(table, set_levels)

    def add_row_hash(self, table: Any, name: str, columns: Sequence[LazyColumn]) -> Any:
        def add_hash(partition: pd.DataFrame) -> pd.DataFrame:
            with np.errstate(over="ignore"):
                cells = pd.DataFrame(
                    {
                        each.key: partition[each.key].to_numpy(np.float32, na_value=np.nan)
                        if each.is_float
                        else partition[each.key].array
                        for each in columns
                    }
                )
            hashes = pd.util.hash_array(pd.util.hash_pandas_object(cells, index=False).to_numpy())
            return partition.assign(**{name: (hashes >> 11) / 2.0**53})

        return _map_partitions(table, add_hash)

    def add_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        def add_results(partition: pd.DataFrame) -> pd.DataFrame:
            results = function(partition).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
            return partition.assign(**{key: cells.array for key, cells in results.items()})

        return _map_partitions(table, add_results)

    def add_joined_lists(self, table: Any, sources: Mapping[str, str]) -> Any:
        def join_cells(cells: pd.Series) -> Any:
            texts = cells.astype(object).map(
                lambda cell: LIST_SEPARATOR.join(filter(pd.notna, cell)), "ignore"
            )
            return texts.astype("str").array

        return _map_partitions(
            table, lambda rows: rows.assign(**{name: join_cells(rows[key]) for name, key in sources.items()})
        )

    def add_list_positions(self, table: Any, lookups: Lookups) -> Any:
        def find_position(cells: pd.Series, values: list[Any]) -> np.ndarray:
            codes, uniques = pd.factorize(cells)
            position_by_value = {value: position for position, value in enumerate(values, 1)}
            return np.array(
                [*(position_by_value.get(value, 0) for value in uniques), len(values) + 1], np.int32
            )[codes]

        def assign(partition: pd.DataFrame) -> pd.DataFrame:
            return partition.assign(
                **{name: find_position(partition[key], values) for name, (key, values) in lookups.items()}
            )

        return _map_partitions(table, assign)

    def map_rows(self, table: Any, step: Step) -> Any:
        def apply(partition: pd.DataFrame) -> pd.DataFrame:
            result = step(nw.from_native(partition.reset_index(drop=True))).to_native()
            return result.set_axis(partition.index[result.index])

        return _map_partitions(table, apply)

    def map_partitions(self, table: Any, step: Step) -> Any:
        def apply(partition: pd.DataFrame) -> pd.DataFrame:
            return step(nw.from_native(partition.reset_index(drop=True))).to_native()

        return table.map_partitions(
            apply, meta=apply(table._meta)[:0], enforce_metadata=False, clear_divisions=True
        )

    def sum_groups(self, table: Any, step: Step, by: Sequence[str]) -> Any:
        # Infinities of both signs must leave a sum undefined, as in the other engines.
        def sum_partition(partition: pd.DataFrame) -> pd.DataFrame:
            groups = [partition[name] for name in by]
            terms = partition.drop(columns=list(by))
            sums, undefined = (
                each.groupby(groups, dropna=False, observed=True, sort=False).sum()
                for each in (terms, terms.isna())
            )
            return sums.mask(undefined > 0).reset_index()

        sums = self.map_partitions(table, step)
        while sums.npartitions > 1:
            combined = sums.repartition(npartitions=max(1, sums.npartitions // _FAN_IN))
            sums = combined.map_partitions(sum_partition, meta=sums._meta, enforce_metadata=False)
        return sums

    def collect(self, table: Any, max_rows: int | None = None) -> pd.DataFrame:
        if max_rows is not None:
            table = table.map_partitions(
                pd.DataFrame.head, max_rows, meta=table._meta, enforce_metadata=False
            )
        return table.compute().iloc[:max_rows].reset_index(drop=True)


def _map_partitions(table: Any, function: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
    return table.map_partitions(function, meta=function(table._meta), enforce_metadata=False)


def _infer_dtype(cells: list[Any]) -> Any:
    try:
        return nw.from_native(pa.table({"cells": cells})).schema["cells"]
    except pa.ArrowException:  # Scalars of mixed types are compared as text.
        return nw.Object() if all(map(pd.api.types.is_scalar, cells)) else nw.Struct({})


def _has_unknown_levels(column: Any, dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return pa.types.is_dictionary(dtype.pyarrow_dtype) and dtype.pyarrow_dtype.ordered
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)
    return is_ordered and not (column.cat.known and len(dtype.categories))


def _to_categorical(column: pd.Series) -> pd.Categorical:
    return pd.Categorical(pa.array(column).to_pandas() if isinstance(column.dtype, pd.ArrowDtype) else column)
