import io
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from clamix_widgets.cluster import progress as module
from clamix_widgets.cluster.progress import track_progress


def test_a_short_loop_is_silent(capsys):
    assert list(track_progress(range(5), "Counting")) == [0, 1, 2, 3, 4]
    assert capsys.readouterr() == ("", "")


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(module, "PROGRESS_DELAY_SECONDS", -1)


def run_loop():
    assert list(track_progress(range(5), "Counting")) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_loop_shows_bar_only_on_a_terminal(no_delay, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    run_loop()
    output = capsys.readouterr().err
    assert ("Counting" in output and "1/5" in output) if is_terminal else output == ""


def test_notebook_bar_is_one_output_that_ends_empty_from_main_thread_only(no_delay, capsys, monkeypatch):
    stdout, messages = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})(), []
    monkeypatch.setattr(sys, "stdout", stdout)
    monkeypatch.setattr(
        module, "publish_display_data", lambda data, **options: messages.append((data, options))
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(run_loop).result()
    assert not messages
    run_loop()
    assert [options["update"] for _, options in messages] == [False] + [True] * (len(messages) - 1)
    assert len({options["transient"]["display_id"] for _, options in messages}) == 1
    assert "Counting" in messages[0][0]["text/plain"] and messages[-1][0] == {}
    assert stdout.getvalue() == capsys.readouterr().err == ""
