"""Run the benchmarks, or those whose topics are named, and write their rows into docs/performance.md."""

import importlib
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from .harness import Result

RESULTS_PATH = Path(__file__).parent.parent / "docs" / "performance.md"
TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
LIBRARIES = (
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "polars",
    "duckdb",
    "stepmix",
    "kmodes",
    "bqplot",
    "voila",
)
HEADER = "| Topic | Case | Ours | Peer | Peer / ours | Target | Met |\n|---|---|--:|---|--:|---|---|\n"


def run_topic(topic: str) -> list[str]:
    rows = []
    for result in importlib.import_module(f".bench_{topic}", __package__).run_benchmarks():
        rows.append(_format_row(topic, result))
        print(rows[-1], flush=True)
    return rows


def _format_row(topic: str, result: Result) -> str:
    def format_number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    peer = (
        ""
        if result.peer_value is None
        else f"{result.peer_name}: {format_number(result.peer_value)} {result.unit}"
    )
    ratio = "" if result.ratio is None else f"{format_number(result.ratio)}x"
    target = "" if result.max_value is None else f"≤ {format_number(result.max_value)} {result.unit}"
    if result.min_ratio is not None:
        target = f"≥ {format_number(result.min_ratio)}x"
    status = {True: "yes", False: "**no**", None: ""}[result.meets_target]
    cells = [topic, result.case, f"{format_number(result.value)} {result.unit}", peer, ratio, target, status]
    return f"| {' | '.join(cells)} |"


def _describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    processor = models[0] if models else platform.processor()
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{os.process_cpu_count()} cores of {processor}, {system}, {libraries}."


def main(topics: list[str]) -> None:
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. The topics are: {', '.join(TOPICS)}.")
    for topic in topics or TOPICS:
        # A new process for each topic, so that none inherits another's memory or thread pools.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            new_rows = pool.submit(run_topic, topic).result()
        preamble, _, table = RESULTS_PATH.read_text(encoding="utf-8").partition("## Results")
        other_rows = [
            row
            for row in table.splitlines()
            if row.startswith(tuple(f"| {t} |" for t in TOPICS if t != topic))
        ]
        rows = "\n".join(sorted(other_rows + new_rows, key=lambda row: row.split("|")[1]))
        RESULTS_PATH.write_text(
            f"{preamble}## Results\n\n{_describe_machine()}\n\n{HEADER}{rows}\n", encoding="utf-8"
        )
