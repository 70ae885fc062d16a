import asyncio

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.widgets import selector as selector_module
from clamix_widgets.widgets.search_menu import find_matches
from clamix_widgets.widgets.suggested_names import list_unnamed_clusters
from tests.scenes import assert_readable, get_texts


@pytest.fixture(scope="module")
def cars():
    return cw.datasets.load_cars()


@pytest.fixture
def explorer(cars):
    return cw.explore(cars, pd.factorize(cars["body-style"])[0] - 1)


def test_suggested_names_change_labels_only_when_accepted_in_one_undo_step(explorer):
    explorer.selection.rename(1, "mine")
    labels, names = explorer.labels, explorer.selector.suggested_names
    assert names == {cluster: explorer.profile.suggest_name(cluster) for cluster in ("0", "2", "3")}
    assert set(names.values()) <= set(get_texts(explorer.selector.scene(420)))
    assert_readable(explorer.selector.scene(200))
    assert explorer.labels.equals(labels)

    explorer.selector._buttons.click_button("accept")
    assert explorer.labels.equals(labels.replace(names))
    assert explorer.selector.suggested_names == {}
    explorer.selector._buttons.click_button("undo")
    assert explorer.labels.equals(labels)
    explorer.selector._buttons.click_button("redo")
    assert explorer.labels.equals(labels.replace(names))


@pytest.mark.parametrize(
    ("label", "is_unnamed"),
    [("7", True), ("2a", True), ("1+2 and 3 more", True), ("1+2b", True), ("4wd", False), ("big+2", False)],
)
def test_only_numbered_clusters_are_unnamed(cars, label, is_unnamed):
    profile = cw.ClusterProfile(cars, np.where(cars["price"] > 10_000, label, "cheap"))
    assert list_unnamed_clusters(cw.ClusterSelector(profile).selection, profile) == [label] * is_unnamed


def test_a_number_that_the_user_typed_is_a_name(explorer):
    explorer.selection.rename(0, "2024")
    assert "2024" not in explorer.selector.suggested_names


def test_suggestions_are_drawn_after_the_first_paint(cars, monkeypatch):
    monkeypatch.setattr(selector_module, "_SUGGESTION_DELAY_SECONDS", 0)

    async def get_tooltips():
        selector = cw.ClusterSelector(cw.ClusterProfile(cars, np.arange(205) % 2))
        before = selector._scene
        await asyncio.sleep(0.01)
        return [[target.tooltip for target in scene.targets] for scene in (before, selector._scene)]

    before, after = asyncio.run(get_tooltips())
    assert "Suggested" not in before[0] and "Suggested name: " in after[0]


def test_matches_have_every_word_and_rank_equal_texts_then_prefixes_first():
    texts = ["ABCD4", "CD40", "cd4", "rating of price", *(f"gene {number}" for number in range(20_000))]
    assert find_matches(texts, " CD4") == ([2, 1, 0], 3)
    assert find_matches(texts, "price rat") == ([3], 1)
    assert find_matches(texts, "") == (list(range(50)), 20_004)
