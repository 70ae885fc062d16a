import asyncio

import pytest

import clamix_widgets as cw
from clamix_widgets.explain.rules import rule
from clamix_widgets.widgets import summary


@pytest.fixture
def search_calls(monkeypatch):
    monkeypatch.setattr(summary, "_PREFETCH_DELAY_SECONDS", 0)
    monkeypatch.setattr(summary, "_PREFETCH_INTERVAL_SECONDS", 0)
    calls, search = [], rule.find_best_conditions
    monkeypatch.setattr(rule, "find_best_conditions", lambda *args: calls.append(args) or search(*args))
    return calls


def run_until_idle(action):
    async def run_event_loop():
        view = cw.ClusterSummary(cw.ClusterProfile(cw.datasets.load_cars(), "body-style"))
        action(view)
        for _ in range(50):
            await asyncio.sleep(0)
        return view

    return asyncio.run(run_event_loop())


def test_rules_are_prefetched_when_idle(search_calls):
    view = run_until_idle(lambda view: None)
    assert len(search_calls) == 5
    view.selection.cluster = "wagon"
    assert len(search_calls) == 5
    assert view.lines[2] == str(cw.ClusterProfile(cw.datasets.load_cars(), "body-style").rule("wagon"))


def test_close_cancels_prefetching(search_calls):
    run_until_idle(lambda view: view.close())
    assert len(search_calls) == 1
