"""Lazy tables against hand-written queries for the same counts. This takes about a minute."""

import os
import resource
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb

import clamix_widgets as cw

from .harness import Result, measure_seconds

FILE_ROWS = 5_000_000
FILES = 20


def _connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    return connection


def write_parquet(directory: Path) -> None:
    """Write one file and hard-link it `FILES` times: it reads like many files but is written once."""
    numbers = [f"1000 * random() * random() AS number{column}" for column in range(4)]
    texts = [f"'value ' || hash(i, {size}) % {size} AS text{size}" for size in (4, 12, 50)]
    others = [
        "(hash(i, 0) % 25)::INT AS segment",
        "(hash(i, 1) % 5)::INT AS rating",
        "random() < 0.3 AS flag",
    ]
    query = f"SELECT {', '.join(numbers + texts + others)} FROM range({FILE_ROWS}) AS t(i)"
    with _connect() as connection:
        connection.sql(query).write_parquet(str(directory / "0.parquet"))
    for number in range(1, FILES):
        os.link(directory / "0.parquet", directory / f"{number}.parquet")


def build_counting_sql(profile: cw.ClusterProfile) -> str:
    """Build one scan with grouping sets. It is given the bin edges, and computes no means."""

    def build_bin_expression(name: str, edges: tuple[float, ...]) -> str:
        choices = " ".join(f"WHEN {name} <= {edge} THEN {index}" for index, edge in enumerate(edges[1:]))
        return f"CASE {choices} END AS {name}" if edges else name

    names = [variable.name for variable in profile.variables]
    codes = ", ".join(build_bin_expression(variable.name, variable.edges) for variable in profile.variables)
    sets = ", ".join(f"(segment, {name})" for name in names)
    return (
        f"SELECT segment, {', '.join(names)}, count(*) FROM (SELECT segment, {codes} FROM parquet) "
        f"GROUP BY GROUPING SETS ({sets})"
    )


def _measure_profile(files: str) -> tuple[float, float, str]:
    """Return the seconds, the process's peak megabytes, and the SQL for the same counts."""
    profiles = []
    table = _connect().read_parquet(files)
    seconds = measure_seconds(lambda: profiles.append(cw.ClusterProfile(table, "segment")), 2)
    assert profiles[0].n_rows == FILES * FILE_ROWS
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, peak, build_counting_sql(profiles[0])


def run_benchmarks() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as directory, _connect() as connection:
        write_parquet(Path(directory))
        files = f"{directory}/*.parquet"
        # A forked process would start with this one's peak memory.
        with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
            profile_seconds, peak, query = pool.submit(_measure_profile, files).result()
        table = connection.read_parquet(files)
        peer_seconds = measure_seconds(lambda: table.query("parquet", query).fetchall(), 2)
        case = "DuckDB: 100M x 10 in Parquet"
        yield Result(
            f"{case}, 25 clusters", profile_seconds, "s", "hand-written SQL", peer_seconds, min_ratio=1 / 1.5
        )
        yield Result(f"{case}, peak memory of the process", peak, "MB", max_value=2000)

        table = connection.read_parquet(f"{directory}/0.parquet")
        seconds = measure_seconds(lambda: cw.explore(table, n_clusters=8, exclude="segment").close(), 1)
        yield Result("DuckDB: explore 5M x 9 with no labels, 8 clusters", seconds)
