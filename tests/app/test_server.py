import subprocess
import sys

# Like Ctrl-C on Windows, `interrupt_main` schedules the signal handler without waking the selector.
CODE = """
import _thread, threading, tornado.ioloop
from clamix_widgets.app.server import _stop_on_signals

async def clean_up():
    print("cleaned up")

loop = tornado.ioloop.IOLoop.current()
_stop_on_signals(loop, clean_up)
loop.add_callback(threading.Timer(0.3, _thread.interrupt_main).start)
loop.start()
"""


def test_signal_that_does_not_wake_the_selector_stops_the_loop():
    process = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True, timeout=120)
    assert (process.returncode, process.stdout) == (0, "cleaned up\n")
