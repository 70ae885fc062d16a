"""A least-recently-used cache in a dict that the caller owns."""

from collections.abc import Callable, Hashable

_MISSING = object()


def get_or_compute[Result](
    cache: dict, key: Hashable, compute: Callable[[], Result], max_size: int = 8
) -> Result:
    """Return `cache[key]`, calling `compute()` on a miss. Keep the `max_size` most recently used keys."""
    # Another thread may evict any key: JupyterLab runs widget callbacks and cells on different threads.
    result = cache.pop(key, _MISSING)
    result = cache[key] = compute() if result is _MISSING else result
    for stale_key in list(cache)[:-max_size]:
        cache.pop(stale_key, None)
    return result
