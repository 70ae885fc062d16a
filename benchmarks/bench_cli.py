"""The command line, start-up included, and `read_table` against `pandas.read_csv`."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

from clamix_widgets import read_table

from .harness import Result, measure_seconds
from .tables import make_mixed_table

COMMAND = Path(sys.executable).with_name("clamix-widgets")


def measure_process_seconds(*arguments: object, repeats: int = 3) -> float:
    return measure_seconds(
        lambda: subprocess.run(list(map(str, arguments)), check=True, capture_output=True), repeats
    )


def write_csv(path: Path, n_rows: int, n_columns: int, n_groups: int) -> Path:
    table, labels = make_mixed_table(n_rows, n_columns, n_groups)
    pl.from_pandas(table.round(3).assign(segment=labels)).write_csv(path)
    return path


def run_benchmarks() -> Iterator[Result]:
    yield Result(
        "clamix-widgets --help", measure_process_seconds(COMMAND, "--help", repeats=5), max_value=0.3
    )
    peer_name = f"pandas {pd.__version__} read_csv"
    with tempfile.TemporaryDirectory() as directory:
        tall = write_csv(Path(directory, "tall.csv"), 1_000_000, 25, 25)
        case = "describe, 1M x 25 CSV with labels, start-up included"
        seconds = measure_process_seconds(COMMAND, "describe", tall, "--labels", "segment")
        parse_seconds = measure_seconds(partial(pd.read_csv, tall))
        yield Result(case, seconds, peer_name=f"{peer_name} alone", peer_value=parse_seconds, min_ratio=1)
        script_seconds = measure_process_seconds(
            sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", tall
        )
        yield Result(case, seconds, peer_name=f"{peer_name}, start-up included", peer_value=script_seconds)
        yield Result(
            "read_table, 1M x 25 CSV",
            measure_seconds(partial(read_table, tall)),
            peer_name=peer_name,
            peer_value=parse_seconds,
            min_ratio=1 / 1.5,
        )

        wide = write_csv(Path(directory, "wide.csv"), 10_000, 500, 200)
        yield Result(
            "describe, 10,000 x 500 CSV with 200 clusters, start-up included",
            measure_process_seconds(COMMAND, "describe", wide, "--labels", "segment", repeats=2),
        )
