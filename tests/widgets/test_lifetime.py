import asyncio
import gc
import subprocess
import sys
import weakref

import ipywidgets
import pytest
from ipywidgets.embed import dependency_state
from ipywidgets.widgets import widget
from jupyter_client.manager import start_new_kernel

import clamix_widgets as cw


@pytest.fixture(scope="module")
def cars():
    return cw.datasets.load_cars()


def test_an_explorer_that_is_neither_displayed_nor_referenced_is_freed(cars):
    sources, widget_counts = [], []

    # With an event loop, as in a kernel, each explorer also has pending timers.
    async def open_explorers():
        for _ in range(4):
            explorer = cw.explore(cars, "body-style")
            explorer.view("Tree")
            sources.append(weakref.ref(explorer.profile.source))
            widget_counts.append(len(widget._instances))
        gc.collect()
        return [source() is None for source in sources]

    assert asyncio.run(open_explorers()) == [True, True, True, False]
    assert len(set(widget_counts)) == 1


def test_a_referenced_explorer_reopens_when_it_is_used(cars):
    first = cw.explore(cars, "body-style")
    cw.explore(cars, "fuel-type")
    assert first.comm is None
    first.specificity.top = 5
    first.selection.cluster = "wagon"
    assert first.specificity._overlay.scene["title"] == "What sets wagon apart"
    assert len(first.specificity._overlay.scene["targets"]) == len(first.specificity.scene().targets)
    assert widget._instances[first.model_id] is first
    assert first.specificity.model_id in dependency_state(first)
    assert "image/png" in first._repr_mimebundle_()


@pytest.mark.parametrize("get_child", [lambda explorer: explorer, lambda explorer: explorer.view("Tree")])
def test_an_explorer_with_a_view_in_a_container_stays_open(cars, get_child):
    first = cw.explore(cars, "body-style")
    cw.explore(cars, "fuel-type")
    box = ipywidgets.VBox([get_child(first)])
    cw.explore(cars, "fuel-type")
    assert box.children[0].comm is not None


def test_running_a_cell_again_frees_its_explorer_unless_another_cell_displays_it():
    manager, client = start_new_kernel(extra_arguments=["--ip=127.0.0.1"])

    def run_cell(cell_id, code):
        content = {"code": code, "silent": False, "store_history": True}
        client.shell_channel.send(
            client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        )
        reply = client.get_shell_msg(timeout=120)["content"]
        assert reply["status"] == "ok", reply.get("traceback")

    def assert_alive(expected):
        run_cell(
            "check",
            f"gc.collect(); actual = [ref() is not None for ref in refs]; assert actual == {expected}, actual",
        )

    explore_code = (
        "explorer = cw.explore(cars, 'fuel-type')\n"
        "refs.append(weakref.ref(explorer.profile.source))\n"
        "explorer"
    )
    try:
        run_cell(
            "setup", "import gc, weakref, clamix_widgets as cw; cars, refs = cw.datasets.load_cars(), []"
        )
        for _ in range(3):
            run_cell("a", explore_code)
        assert_alive([False, False, True])
        run_cell("b", "explorer")
        run_cell("a", explore_code)
        assert_alive([False, False, True, True])
        run_cell("b", "explorer")
        assert_alive([False, False, False, True])
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_interpreter_exit_prints_no_traceback():
    code = (
        "import clamix_widgets as cw; cars = cw.datasets.load_cars()\n"
        "explorers = [cw.explore(cars, 'body-style') for _ in range(2)]; explorers[1].view('Crosstab')\n"
        "chart = cw.SpecificityChart(cw.ClusterProfile(cars, 'make'))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr == ""
    )
