"""Start the real `clamix-widgets` command and open its dashboard in Chromium."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from tests.browser.driver import App, find_free_port


class DashboardProcess:
    """The command as a subprocess in `directory`, with its own temporary directory."""

    def __init__(self, directory, *arguments, port=None, **environment):
        self.temporary_directory = Path(directory, ".temporary")
        self.temporary_directory.mkdir(exist_ok=True)
        command = Path(sys.executable).with_name("clamix-widgets")
        self.log_path = Path(directory, ".log")
        self.process = subprocess.Popen(
            [command, *arguments, "--port", str(port or find_free_port())],
            cwd=directory,
            env=os.environ | {"TMPDIR": str(self.temporary_directory)} | environment,
            stdout=subprocess.PIPE,
            stderr=(log := self.log_path.open("w")),
            text=True,
        )
        log.close()

    def __enter__(self):
        line = self.process.stdout.readline()
        assert line.startswith("The dashboard is at "), self.log_path.read_text()
        self.url = line.split()[-1]
        assert "Ctrl-C" in self.process.stdout.readline()
        parts = urlsplit(self.url)
        self.host, self.port, self.token = parts.hostname, parts.port, parts.query.removeprefix("token=")
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)

    def open_tab(self, parent):
        """Open a tab in `parent`, which is a browser or a browser context."""
        return DashboardTab(parent.new_context() if hasattr(parent, "new_context") else parent, self.url)


class DashboardTab(App):
    def __init__(self, context, url):
        super().__init__(context)
        self.page.goto(url)
        self.dialog = self.page.locator("dialog.cw-setup")
        self.error_banner = self.page.locator(".cw-request-error")
        self.wait_for_response()

    def wait_for_response(self):
        """Wait until the last request has completed and the charts are drawn."""
        self.page.wait_for_selector(".cw-app:not(.cw-busy)")
        self.wait_until_idle()

    def upload(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name="Open a file").click()
        chooser.value.set_files(path)
        self.wait_for_response()

    def click_button(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.wait_for_response()

    def reload(self):
        self.page.reload()
        self.wait_for_response()

    def rename_cluster(self, old_name, new_name):
        self.page.mouse.dblclick(*self.get_text_center("Clusters", old_name))
        self.page.locator(".cw-selector input").fill(new_name)
        self.press_keys("Enter")

    def has_cluster(self, name):
        return name in self.get_texts("Clusters")

    def get_role_menu(self, column):
        return self.page.get_by_label(f"Role of {column}", exact=True)

    def get_facts(self):
        return self.page.locator(".cw-facts").inner_text()

    def download(self, item):
        self.page.get_by_role("button", name="Export").click()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=item).click()
        return download.value.path()
