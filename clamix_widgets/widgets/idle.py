"""Deferred work on the kernel's event loop."""

import asyncio
import weakref
from collections.abc import Callable
from functools import partial


def schedule_callback(delay_seconds: float, callback: Callable[[], object]) -> bool:
    """Schedule `callback` on the running event loop. Return False if there is none, as in a script."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return False
    loop.call_later(delay_seconds, callback)
    return True


class IdleTask:
    """A debounced `callback`, which runs `delay_seconds` after the last `schedule`, and never in a script."""

    def __init__(self, delay_seconds: float, callback: Callable[[], object]) -> None:
        self._delay_seconds, self._callback, self._serial = delay_seconds, callback, 0

    def schedule(self, delay_seconds: float | None = None) -> None:
        """Replace any pending call with a new one, after `delay_seconds` if that is given."""
        self.cancel()
        delay_seconds = self._delay_seconds if delay_seconds is None else delay_seconds
        # The timer refers to the task weakly, so that it does not keep a discarded widget alive.
        schedule_callback(delay_seconds, partial(IdleTask._run, weakref.ref(self), self._serial))

    def cancel(self) -> None:
        """Cancel any pending call. A timer's own handle is not thread-safe, so a serial number is used."""
        self._serial += 1

    @staticmethod
    def _run(reference: weakref.ref[IdleTask], serial: int) -> None:
        if (task := reference()) is not None and task._serial == serial:
            task._callback()
