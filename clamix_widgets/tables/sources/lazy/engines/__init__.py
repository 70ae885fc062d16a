"""One dialect for each engine. An engine is imported only when a table of its kind is opened."""

import sys
from typing import Any

import narwhals as nw

from ..dialects import Dialect
lazy from .dask_dialect import DaskDialect
lazy from .duckdb_dialect import DuckDBDialect
lazy from .polars_dialect import PolarsDialect
lazy from .spark_dialect import SparkDialect


def find_dialect(table: Any) -> Dialect | None:
    """Return the dialect of a lazy table, or None for any other object."""
    if "dask.dataframe" in sys.modules and isinstance(table, sys.modules["dask.dataframe"].DataFrame):
        return DaskDialect()
    frame = nw.from_native(table, pass_through=True)
    if not isinstance(frame, nw.LazyFrame):
        return None
    engine = frame.implementation
    if engine.is_polars():
        return PolarsDialect()
    if engine.is_duckdb():
        return DuckDBDialect()
    if engine.is_pyspark() or engine.is_pyspark_connect():
        return SparkDialect()
    raise TypeError(
        f"A lazy table must come from Polars, DuckDB, Dask or Spark; got one from {engine}. Collect it first."
    )
