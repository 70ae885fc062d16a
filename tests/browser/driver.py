"""Run code in a real Jupyter server and drive the result in Chromium. Tests, benchmarks and screenshots share this."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

TIMEOUT_MS = 90_000
COMMANDS = {"voila": "voila", "lab": "jupyterlab", "notebook": "notebook"}
# bqplot sets a few SVG attributes before it has their values, requests to other hosts are aborted below, and
# anywidget's initialization timeout does not affect a `Channel`.
IGNORED_CONSOLE_ERRORS = re.compile(
    r"attribute \w+: (Expected|Unexpected)|Failed to load resource|net::ERR_FAILED|Failed to initialize model"
)
# Hidden widgets through which a test evaluates expressions in the kernel.
PROBE_CODE = """
import ipywidgets as _w, json as _json
_request = _w.Text(continuous_update=False).add_class("probe-request")
_response = _w.Textarea().add_class("probe-response")
def _evaluate(change):
    serial, code = change.new.split(" ", 1)
    try:
        _response.value = _json.dumps([serial, eval(code, globals()), None], default=lambda x: x.tolist())
    except Exception as error:
        _response.value = _json.dumps([serial, None, repr(error)])
_request.observe(_evaluate, "value")
_w.HBox([_request, _response], layout={"display": "none"})
"""


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        executable_path = (
            os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
        )
        browser = playwright.chromium.launch(executable_path=executable_path)
        yield browser
        browser.close()


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """Voila, JupyterLab or Notebook on loopback, with a token and with none of the user's own settings."""

    def __init__(self, kind, directory):
        self.kind, self.directory, self.token = kind, Path(directory), secrets.token_hex(16)
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._page_numbers = count()
        if kind == "voila":
            options = ["--Voila.ip=127.0.0.1", f"--token={self.token}", "--show_tracebacks=True"]
            # Notebook 7 is installed beside Voila here, and its own extension cannot load in Voila's page.
            options += ["--VoilaConfiguration.extension_denylist=@jupyter-notebook/lab-extension"]
        else:
            options = ["--ip=127.0.0.1", f"--IdentityProvider.token={self.token}", "--expose-app-in-browser"]
            options += ["--allow-root", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
        home = self.directory / ".home"
        settings_path = home / "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
        settings_path.parent.mkdir(parents=True, exist_ok=True)
        settings_path.write_text('{"fetchNews": "false", "checkForUpdates": false}')
        subdirectories = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython"}
        subdirectories |= {"JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces"}
        with open(self.directory / ".log", "w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", COMMANDS[kind], "--no-browser", f"--port={port}", *options],
                cwd=directory,
                env=os.environ
                | {"PYTHONPATH": str(Path(__file__).parents[2])}
                | {name: str(home / subdirectory) for name, subdirectory in subdirectories.items()},
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                urllib.request.urlopen(f"{self.url}/api/kernels?token={self.token}", timeout=30)
                return self
            except urllib.error.HTTPError:
                return self
            except OSError:
                time.sleep(0.2)
        self.__exit__()
        raise RuntimeError(f"{self.kind} did not start:\n{(self.directory / '.log').read_text()}")

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait(60)

    def open(self, browser, source, *, dark=False, size=(1366, 768), scale=1):
        """Run a cell of code, or the notebook at a path, and return its page once every chart is drawn."""
        if isinstance(source, Path):
            notebook = nbformat.read(source, 4)
        else:
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
            notebook.metadata.kernelspec = {
                "name": "python3",
                "display_name": "Python 3",
                "language": "python",
            }
        notebook.cells.append(
            nbformat.v4.new_code_cell(PROBE_CODE, metadata={"jupyter": {"source_hidden": True}})
        )
        name = f"page{next(self._page_numbers)}.ipynb"
        nbformat.write(notebook, self.directory / name)
        app = App(
            browser.new_context(viewport={"width": size[0], "height": size[1]}, device_scale_factor=scale)
        )
        if self.kind == "voila":
            app.page.goto(
                f"{self.url}/voila/render/{name}?token={self.token}&theme={'dark' if dark else 'light'}"
            )
        else:
            route = f"lab/workspaces/{name[:-6]}/tree" if self.kind == "lab" else "notebooks"
            app.page.goto(f"{self.url}/{route}/{name}?token={self.token}")
            _wait_until_ready(app.page, dark)
            # Ignore errors that Jupyter logs during its own startup.
            app.errors.clear()
            _run_all_cells(app.page)
        app.page.wait_for_function(
            "document.querySelector('.probe-request input')"
            " || document.body.textContent.includes('most recent call last')",
            polling=100,
        )
        assert app.page.locator(".probe-request").count(), (self.directory / ".log").read_text()[
            -4000:
        ] + app.page.inner_text("body")
        app.wait_until_idle()
        return app


def _wait_until_ready(page, dark):
    context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
    page.wait_for_function(f"{context}?.session?.kernel?.status === 'idle'")
    theme = "JupyterLab Dark" if dark else "JupyterLab Light"
    page.evaluate("theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", theme)
    page.wait_for_selector(f"body[data-jp-theme-name='{theme}']", state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")


def _run_all_cells(page):
    # A windowed notebook omits off-screen cells from the DOM.
    page.evaluate("""() => {
        const notebook = jupyterapp.shell.currentWidget.content;
        notebook.notebookConfig = {...notebook.notebookConfig, windowingMode: 'none'};
        return jupyterapp.commands.execute('notebook:run-all-cells');
    }""")


class App:
    """A page, with its console errors and its aborted requests to other hosts."""

    def __init__(self, context):
        self.page, self.errors, self.external_requests = context.new_page(), [], []
        self._serials = count()
        context.set_default_timeout(TIMEOUT_MS)
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), self._abort_request)
        self.page.on("pageerror", lambda error: self._record_error(str(error)))
        self.page.on("console", lambda message: message.type == "error" and self._record_error(message.text))

    def _abort_request(self, route):
        self.external_requests.append(route.request.url)
        route.abort()

    def _record_error(self, text):
        if not IGNORED_CONSOLE_ERRORS.search(text):
            self.errors.append(text)

    def evaluate_in_kernel(self, expression):
        """Evaluate the Python `expression` in the kernel, after all pending picks are acknowledged."""
        self.page.wait_for_function("!document.querySelector('.cw-surface[aria-busy=true]')")
        serial = str(next(self._serials))
        self.page.eval_on_selector(
            ".probe-request input",
            "(input, text) => { input.value = text; input.dispatchEvent(new Event('change', {bubbles: true})); }",
            f"{serial} {expression}",
        )
        response = "document.querySelector('.probe-response textarea').value"
        self.page.wait_for_function(f"{response}.startsWith('[\"{serial}\"')")
        _, value, error = json.loads(self.page.evaluate(response))
        assert error is None, error
        return value

    def wait_until_idle(self):
        """Wait until the kernel is idle and the charts have stopped changing."""
        state_script = """() => [...document.querySelectorAll('.cw-frame')].map(frame =>
            frame.querySelector('.cw-surface') && frame.querySelector('text.label') ? frame.innerHTML.length : -1)"""
        deadline, previous_state = time.monotonic() + TIMEOUT_MS / 1000, None
        while (current_state := self.page.evaluate(state_script)) != previous_state or -1 in current_state:
            assert time.monotonic() < deadline, f"Charts were not drawn: {current_state}, {self.errors}"
            if self.page.locator(".probe-request").count():
                self.evaluate_in_kernel("None")
            self.page.wait_for_timeout(150)
            previous_state = current_state

    def get_chart(self, title):
        """Return the locator of the chart whose title contains `title`."""
        surface = self.page.locator(f".cw-surface[aria-label*={json.dumps(title, ensure_ascii=False)}]")
        return self.page.locator(".cw-frame", has=surface).first

    def get_texts(self, title):
        """Return a chart's rendered texts, from top to bottom."""
        return self.get_chart(title).evaluate("""frame => [...frame.querySelectorAll('text.label')]
            .map(text => [text.getBoundingClientRect(), text.textContent])
            .sort(([a], [b]) => Math.round(a.y - b.y) || a.x - b.x).map(([, text]) => text)""")

    def get_text_center(self, title, text):
        """Scroll `text` into view and return its centre in page coordinates."""
        label = self.get_chart(title).locator("text.label", has_text=re.compile(f"^{re.escape(text)}$")).first
        label.evaluate("text => text.scrollIntoView({block: 'nearest'})")
        box = label.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click_text(self, title, text):
        self.page.mouse.click(*self.get_text_center(title, text))
        self.wait_until_idle()

    def open_tab(self, title):
        """Open the view `title`: click the tab whose tooltip lists it, then choose it in the menu."""
        tabs = self.page.locator(".cw-tabs")
        tab = tabs.get_by_title(re.compile(rf"(^|, ){re.escape(title)}(,|$)"))
        tab.click()
        if tab.get_attribute("title") != title:
            tabs.get_by_label("view").select_option(label=title)
        self.evaluate_in_kernel("None")
        self.wait_until_idle()

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.wait_until_idle()

    def close(self):
        self.page.context.close()
