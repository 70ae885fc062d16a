"""Tables whose rows stay in Polars, DuckDB, Dask or Spark, and the queries that count them."""
