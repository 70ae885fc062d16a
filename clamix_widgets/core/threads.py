"""Thread parallelism for NumPy operations, which release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache

lazy from threadpoolctl import ThreadpoolController

# A float64 block of this length and a few temporaries fit in the CPU cache.
BLOCK_ROWS = 65_536
# Below this row count, per-column work mostly holds the GIL, so threads do not help.
MIN_THREADED_ROWS = 30_000
_MAX_THREADS = 16
_THREAD_NAME = "clamix"


def get_thread_count() -> int:
    """Return the number of usable cores, limited by `OMP_NUM_THREADS` (which joblib sets in workers)."""
    n_cores = os.process_cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(n_cores, int(limit) if limit.isdigit() else _MAX_THREADS))


def split_into_blocks(n_rows: int, block_size: int = BLOCK_ROWS) -> list[slice]:
    """Split `range(n_rows)` into consecutive slices of at most `block_size` rows."""
    return [slice(start, min(start + block_size, n_rows)) for start in range(0, n_rows, block_size)]


def map_threads[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], parallel: bool = True
) -> list[Output]:
    """Apply `function` to each item and return the results in order. Nested calls run serially."""
    items = list(items)
    n_workers = min(get_thread_count(), len(items))
    if not parallel or n_workers < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_workers, thread_name_prefix=_THREAD_NAME) as pool:
        return list(pool.map(function, items))


def map_blocks[Output](
    function: Callable[[slice], Output], n_rows: int, block_size: int = BLOCK_ROWS
) -> list[Output]:
    """Apply `function` to each slice of rows, in order. The slices are independent of the thread count."""
    return map_threads(function, split_into_blocks(n_rows, block_size))


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    """Return a cached controller: scanning the loaded libraries takes longer than a small fit."""
    return ThreadpoolController()


def limit_blas_threads() -> AbstractContextManager:
    """Limit BLAS to one thread, since its idle threads busy-wait and compete with `map_threads`."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")
