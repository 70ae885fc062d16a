"""The dashboard server: Voila on the loopback interface, with token authentication and one kernel per tab."""

import asyncio
import logging
import secrets
import signal
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import ipykernel.kernelspec
import nbformat
import tornado.ioloop
import tornado.web
import zmq
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_server import DEFAULT_STATIC_FILES_PATH
from traitlets.config import Config
from voila.app import Voila
from voila.tornado.handler import TornadoVoilaHandler

_HOST = "127.0.0.1"
_KERNEL_NAME = "python3"
_TEMPLATE_DIRECTORY = Path(__file__).parent / "page"
# Closing a tab shuts down its kernel. This timeout culls the kernels of crashed or disconnected tabs.
_IDLE_TIMEOUT_SECONDS = 30 * 60
_SIGNAL_POLL_MILLISECONDS = 250


class _CurrentInterpreterSpecManager(KernelSpecManager):
    """Offer only the running interpreter: an installed "python3" kernel may belong to another environment."""

    def find_kernel_specs(self) -> dict[str, str]:
        return {_KERNEL_NAME: str(ipykernel.kernelspec.RESOURCES)}

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = ipykernel.kernelspec.get_kernel_dict(["--HistoryManager.enabled=False"])
        return KernelSpec(resource_dir=str(ipykernel.kernelspec.RESOURCES), **spec)


class _OneTimeRedirectHandler(tornado.web.RequestHandler):
    """Redirect the first request to the URL with the token, which keeps the token out of the process list."""

    def initialize(self, redirect_urls: list[str]) -> None:
        self.redirect_urls = redirect_urls

    def get(self) -> None:
        self.redirect(self.redirect_urls.pop() if self.redirect_urls else "/")


class _PageHandler(TornadoVoilaHandler):
    async def prepare(self, **options: Any) -> None:
        await super().prepare(**options)
        # Reading the token sets the XSRF cookie, which a closing tab needs to shut down its kernel.
        _ = self.xsrf_token


class _DashboardServer(Voila):
    opens_browser = False
    template_paths: list[str]

    def setup_template_dirs(self) -> None:
        super().setup_template_dirs()
        self.template_paths = [str(_TEMPLATE_DIRECTORY), *self.template_paths]

    def init_settings(self) -> dict[str, Any]:
        settings = super().init_settings()
        settings["jinja2_env"].loader.searchpath.insert(0, str(_TEMPLATE_DIRECTORY))
        return settings

    def init_handlers(self) -> list[Any]:
        self._one_time_path = f"open/{secrets.token_urlsafe(24)}"
        redirect_route = (
            f"/{self._one_time_path}",
            _OneTimeRedirectHandler,
            {"redirect_urls": [f"/?token={self.token}"]},
        )
        return [redirect_route] + [
            (path, _PageHandler if handler is TornadoVoilaHandler else handler, *handler_arguments)
            for path, handler, *handler_arguments in super().init_handlers()
        ]

    def launch_browser(self) -> None:
        """Print the URL and open the browser. Voila calls this after it has bound its port."""
        self._lock_kernel_starts()
        _stop_on_signals(tornado.ioloop.IOLoop.current(), self._shut_down_kernels)
        print(f"The dashboard is at {self.connection_url}?token={self.token}\nCtrl-C stops it.", flush=True)
        if self.opens_browser:
            url = self.connection_url + self._one_time_path
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    def _lock_kernel_starts(self) -> None:
        self._kernel_start_lock, start_kernel = asyncio.Lock(), self.kernel_manager.start_kernel

        async def start_kernel_with_lock(*arguments: Any, **options: Any) -> str:
            async with self._kernel_start_lock:
                return await start_kernel(*arguments, **options)

        self.kernel_manager.start_kernel = start_kernel_with_lock

    async def _shut_down_kernels(self) -> None:
        """Abort the requests in progress, so that none starts or uses a kernel, then shut down every kernel."""
        # Voila and Tornado log each aborted page load as an error, with a traceback.
        logging.disable()
        # A start that is cancelled halfway leaves a process that the manager cannot shut down.
        await self._kernel_start_lock.acquire()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await self.kernel_manager.shutdown_all(now=True)


def _stop_on_signals(loop: Any, clean_up: Callable[[], Awaitable[None]]) -> None:
    """Await `clean_up` and stop `loop` on the first signal. Later signals are ignored, so that it completes."""
    signal_numbers = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]

    async def stop_loop() -> None:
        try:
            await clean_up()
        finally:
            loop.stop()

    def handle_signal(*_: object) -> None:
        for signal_number in signal_numbers:
            signal.signal(signal_number, signal.SIG_IGN)
        loop.asyncio_loop.call_soon_threadsafe(loop.add_callback, stop_loop)

    for signal_number in signal_numbers:
        signal.signal(signal_number, handle_signal)
    # On Windows a signal does not wake the selector loop, and Python runs handlers only between bytecodes.
    tornado.ioloop.PeriodicCallback(lambda: None, _SIGNAL_POLL_MILLISECONDS).start()


def serve_dashboard(arguments: dict[str, Any], port: int, open_browser: bool) -> None:
    """Serve `Dashboard.from_arguments(**arguments)` until interrupted. `arguments` must contain only literals."""
    code = f"from clamix_widgets.app.dashboard import Dashboard\nDashboard.from_arguments(**{arguments!r})"
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(code)],
        metadata={
            "title": "Clusters · clamix",
            "kernelspec": {"name": _KERNEL_NAME, "display_name": "Python"},
        },
    )
    config = Config()
    config.VoilaConfiguration.kernel_spec_manager_class = _CurrentInterpreterSpecManager
    config.VoilaConfiguration.file_allowlist = []
    config.VoilaConfiguration.allow_template_override = "NO"
    config.VoilaConfiguration.extension_allowlist = [
        "@voila-dashboards/widgets-manager8",
        "@jupyter-widgets/jupyterlab-manager",
        "anywidget",
        "bqplot",
        "bqscales",
    ]
    config.MappingKernelManager.cull_idle_timeout = _IDLE_TIMEOUT_SECONDS
    # Without encryption, any local user could read the kernel's messages.
    if zmq.has("curve"):
        config.MappingKernelManager.transport_encryption = "auto"
    # Tornado logs warnings for Jupyter's ping settings and for every 404 response.
    logging.getLogger("tornado").setLevel(logging.ERROR)
    # The notebook is in its own directory, so that no user file is under the server's root.
    with tempfile.TemporaryDirectory(prefix="clamix-") as directory:
        path = Path(directory, "dashboard.ipynb")
        nbformat.write(notebook, path)
        server = _DashboardServer(
            config=config,
            notebook_path=str(path),
            ip=_HOST,
            port=port,
            token=secrets.token_hex(24),
            # Otherwise Voila executes a voila.py in the working directory, which could override these settings.
            config_file_paths=[directory],
            connection_dir_root=directory,
            # Voila omits the static path; without it, every 404 prints a traceback.
            tornado_settings={"allow_remote_access": False, "static_path": DEFAULT_STATIC_FILES_PATH},
            log_level=logging.ERROR,
        )
        server.opens_browser = open_browser
        server.initialize([])
        server.start()
