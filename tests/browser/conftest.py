from contextlib import ExitStack

import pytest

from tests.browser.driver import Server, launch_chromium


# Playwright keeps an event loop running in this thread, which would break `asyncio.run` in later modules.
@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def get_server(tmp_path_factory):
    server_by_kind = {}
    with ExitStack() as stack:

        def get_or_start_server(kind):
            if kind not in server_by_kind:
                server_by_kind[kind] = stack.enter_context(Server(kind, tmp_path_factory.mktemp(kind)))
            return server_by_kind[kind]

        yield get_or_start_server


@pytest.fixture
def open_app(browser, get_server):
    """Run code in "voila", "lab" or "notebook" and return its `App`. An error in the console fails the test."""
    apps = []

    def open_source(source, kind="voila", **options):
        apps.append(get_server(kind).open(browser, source, **options))
        return apps[-1]

    yield open_source
    errors = [error for app in apps for error in app.errors]
    for app in apps:
        app.close()
    assert not errors
