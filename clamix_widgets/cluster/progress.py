"""The progress bar of long fits."""

import io
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import length_hint
from uuid import uuid4

lazy from IPython.display import publish_display_data
lazy from tqdm import tqdm

PROGRESS_DELAY_SECONDS = 2.0
_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


@contextmanager
def redirect_progress(listener: Callable[[float], None]) -> Iterator[None]:
    """Call `listener` with the completed fraction of each long loop, instead of showing a bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track_progress[Step](steps: Iterable[Step], description: str, total: int | None = None) -> Iterator[Step]:
    """Yield `steps`, with a tqdm bar once they have taken more than `PROGRESS_DELAY_SECONDS`.

    The bar is cleared when the loop exits. It is disabled for pipes, log files and background threads.
    """
    total = total or length_hint(steps) or None
    remaining, listener = iter(steps), _listener.get()
    next_report_time = time.monotonic() + PROGRESS_DELAY_SECONDS
    for n_done, step in enumerate(remaining, start=1):
        yield step
        if n_done == total or time.monotonic() <= next_report_time:
            continue
        if listener is None:
            yield from _iterate_with_bar(remaining, description, n_done, total)
        elif total:
            listener(n_done / total)
            next_report_time = time.monotonic() + PROGRESS_DELAY_SECONDS / 10


def _iterate_with_bar[Step](
    steps: Iterator[Step], description: str, n_done: int, total: int | None
) -> Iterator[Step]:
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    is_visible = threading.current_thread() is threading.main_thread() and (
        in_notebook or sys.stderr.isatty()
    )
    file = _DisplayWriter() if in_notebook else sys.stderr
    with tqdm(steps, description, total, False, file, initial=n_done, disable=not is_visible) as bar:
        yield from bar


class _DisplayWriter(io.TextIOBase):
    """A stream that shows its last line in one notebook output, which is empty when the line is blank.

    Voila keeps every line of stdout despite carriage returns, and shows "Loading widget..." for a closed widget.
    """

    encoding = "utf-8"
    _display_id = ""

    def write(self, text: str) -> int:
        """Replace the output with `text`."""
        line, is_update = text.strip(), bool(self._display_id)
        if line or is_update:
            self._display_id = self._display_id or uuid4().hex
            bundle = {"text/plain": line} if line else {}
            publish_display_data(bundle, transient={"display_id": self._display_id}, update=is_update)
        return len(text)
