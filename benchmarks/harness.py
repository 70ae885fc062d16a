"""The result type and the time and memory measurements that all benchmarks share."""

import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One row of the table in docs/performance.md.

    With a peer, the target is `peer_value / value >= min_ratio`. Without one, it is `value <= max_value`.
    """

    case: str
    value: float
    unit: str = "s"
    peer_name: str = ""
    peer_value: float | None = None
    min_ratio: float | None = None
    max_value: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.peer_value is None else self.peer_value / self.value

    @property
    def meets_target(self) -> bool | None:
        if self.min_ratio is not None and self.ratio is not None:
            return self.ratio >= self.min_ratio
        return None if self.max_value is None else self.value <= self.max_value


def measure_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum time of `repeats` calls, since interference can only add time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_peak_megabytes(function: Callable[[], object]) -> float:
    """Return the peak memory that Python and NumPy allocate during the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
