import os

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.timeType.enabled": "true",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.timestampType": "TIMESTAMP_NTZ",
        "spark.sql.session.timeZone": "America/New_York",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(params=["polars", "duckdb", "dask", pytest.param("spark", marks=pytest.mark.spark)])
def to_lazy(request, tmp_path):
    """Return a function that converts an Arrow table to one engine's lazy table."""
    connection = duckdb.connect()  # Before DuckDB 2, a relation does not keep its connection open.

    def convert(table):
        if request.param == "polars":
            return pl.from_arrow(table).lazy()
        if request.param == "duckdb":
            return connection.from_arrow(table)
        if request.param == "spark":
            return request.getfixturevalue("spark").createDataFrame(table)
        import dask.dataframe as dd

        nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
        return dd.from_pandas(table.to_pandas(types_mapper=nullable.get, date_as_object=False), npartitions=3)

    return convert
