"""One column of every dtype, through every engine, against pandas."""

from datetime import date, time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clamix_widgets import ClusterProfile

N_ROWS = 120
STEPS = np.arange(N_ROWS)
GROUPS = STEPS // 60
# Repeated and unevenly spaced, so that no column looks like an identifier.
NUMBERS = (STEPS // 2) ** 2 // 30
NANOSECONDS = 1_700_000_000 * 10**9 + NUMBERS * (86_400 * 10**9 + 1)
LEVELS = pd.Categorical.from_codes(STEPS // 40, ["pear", "apple", "fig"], ordered=True)


def make_column(values, dtype=None):
    return pa.array(values, dtype, mask=STEPS % 17 == 3)


COLUMNS = {
    **{name: make_column(NUMBERS, name) for name in ("int8", "int16", "int32", "int64")},
    **{name: make_column(NUMBERS, name) for name in ("uint8", "uint16", "uint32", "uint64")},
    **{name: make_column((NUMBERS / 4).astype(name)) for name in ("float16", "float32", "float64")},
    "decimal": make_column([Decimal(int(number)) / 4 for number in NUMBERS], pa.decimal128(10, 2)),
    "bool": make_column(STEPS > 50),
    **{name: make_column(list(LEVELS), name) for name in ("string", "large_string")},
    "dictionary": make_column(sorted(LEVELS)).dictionary_encode(),
    "ordered": pa.array(LEVELS),
    "date": make_column([date(2020, 1, 1) + timedelta(int(days)) for days in NUMBERS]),
    "time": make_column([time(int(number) // 5, int(number) % 60) for number in NUMBERS]),
    **{f"timestamp_{unit}": make_column(NUMBERS * 10**6, pa.timestamp(unit)) for unit in ("s", "ms", "us")},
    "timestamp_ns": make_column(NANOSECONDS, pa.timestamp("ns")),
    "zoned_us": make_column(NANOSECONDS // 1000, pa.timestamp("us", "Asia/Tokyo")),
    "zoned_ns": make_column(NANOSECONDS, pa.timestamp("ns", "Asia/Tokyo")),
    **{f"duration_{unit}": make_column(NUMBERS * 10**6, pa.duration(unit)) for unit in ("ms", "us", "ns")},
    "null": pa.nulls(N_ROWS),
    "binary": make_column([bytes([step]) * 9 for step in STEPS]),
    "vector": make_column([[step / 7, 0.5] for step in STEPS]),
    "tags": make_column([["a, b", "c", "d"][step % 2 : 1 + step // 50] for step in STEPS]),
    "struct": make_column([{"a": int(group)} for group in GROUPS]),
    "map": make_column([[("a", int(group))] for group in GROUPS], pa.map_(pa.string(), pa.int64())),
}
TABLE = pa.table({"group": GROUPS, **COLUMNS})
# Columns whose dtype the engine cannot store. DuckDB and Spark show instants in the session's time zone.
UNSUPPORTED = {
    "duckdb": ["float16", "ordered"],
    "spark": [
        "float16",
        "ordered",
        "dictionary",
        "null",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "timestamp_ns",
        "zoned_us",
        "zoned_ns",
        "duration_ns",
    ],
}


def open_source(engine, table, path, request):
    if engine == "pandas[pyarrow]":
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    if engine == "arrow":
        return table
    if engine.startswith("polars"):
        frame = pl.from_arrow(table).cast({"ordered": pl.Enum(LEVELS.categories.tolist())})
        return frame.lazy() if engine == "polars lazy" else frame
    if engine == "duckdb":
        connection = duckdb.connect()
        connection.sql("SET TimeZone = 'Asia/Tokyo'")
        return connection.from_arrow(table)
    if engine == "spark":
        return request.getfixturevalue("spark").createDataFrame(table)
    import dask.dataframe as dd

    pq.write_table(table, path, row_group_size=40)
    options = {"dtype_backend": "pyarrow"} if engine == "dask[pyarrow]" else {}
    return dd.read_parquet(path, split_row_groups=True, **options)


def summarize_profile(profile):
    described = {v.name: (v.kind, v.labels, profile.counts(v.name).tolist()) for v in profile.variables}
    return described | dict.fromkeys(profile.excluded, "excluded")


@pytest.mark.parametrize(
    "engine",
    [
        "pandas[pyarrow]",
        "arrow",
        "polars",
        "polars lazy",
        "duckdb",
        "dask",
        "dask[pyarrow]",
        pytest.param("spark", marks=pytest.mark.spark),
    ],
)
def test_every_dtype_matches_pandas(engine, tmp_path, request):
    table = TABLE.drop_columns(UNSUPPORTED.get(engine, []))
    actual = summarize_profile(
        ClusterProfile(open_source(engine, table, tmp_path / "t.parquet", request), "group")
    )
    expected = summarize_profile(ClusterProfile(table.to_pandas(), "group"))
    for name, summary in expected.items():
        assert actual[name] == summary, name
    assert [name for name in ("vector", "struct", "map") if actual[name] != "excluded"] == []


@pytest.mark.parametrize("types_mapper", [None, pd.ArrowDtype])
def test_the_query_of_a_rule_equals_its_mask_for_every_dtype(types_mapper):
    frame, mismatches = TABLE.to_pandas(types_mapper=types_mapper), {}
    for variable in ClusterProfile(frame, "group").variables:
        for cluster in (0, 1):
            rule = ClusterProfile(frame[[variable.column]], GROUPS).rule(cluster)
            try:
                assert frame.query(rule.query).index.tolist() == np.flatnonzero(rule.mask).tolist()
            except Exception as error:
                mismatches[variable.name] = rule.query, repr(error)[:80]
    assert mismatches == {}


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "datetime64[ns, Asia/Tokyo]", "timedelta64[ns]"])
def test_nanoseconds_past_a_threshold_do_not_split_query_and_mask(dtype):
    frame = pd.DataFrame({"x": pd.Series(STEPS // 2 * 86_400 * 10**9 + 500).astype(dtype)})
    for cluster in (0, 1):
        rule = ClusterProfile(frame, GROUPS).rule(cluster)
        assert frame.query(rule.query).index.tolist() == np.flatnonzero(cluster == GROUPS).tolist()


def test_128_bit_integers_are_numbers():
    expected = summarize_profile(ClusterProfile({"x": NUMBERS}, GROUPS))
    frame = pl.DataFrame({"x": pl.Series(NUMBERS, dtype=pl.Int128), "group": GROUPS})
    relation = (
        duckdb.connect()
        .from_arrow(pa.table({"x": NUMBERS, "g": GROUPS}))
        .project('x::HUGEINT x, g AS "group"')
    )
    for table in (frame, frame.lazy(), relation):
        assert summarize_profile(ClusterProfile(table, "group")) == expected


@pytest.mark.spark
def test_spark_feature_vectors_are_excluded(spark):
    from pyspark.ml.feature import VectorAssembler

    table = VectorAssembler(inputCols=["x"], outputCol="features").transform(
        spark.sql("SELECT id % 2 AS g, id % 4 AS x FROM range(60)")
    )
    profile = ClusterProfile(table, "g")
    assert list(profile.excluded) == ["features"]
    assert profile.select(1).schema == table.schema
