import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw


@pytest.fixture(scope="module")
def planted():
    table, labels, subspaces = cw.datasets.make_subspaces(1500, 10, dimensions=[2, 3], share=0.2)
    return table, labels, subspaces


def get_view_texts(view, width=None):
    return [text.text for text in view.scene(width).texts]


@pytest.mark.parametrize("method", [cw.DenseUnits, cw.EntropySubspaces])
def test_selecting_a_subspace_loads_it_and_none_restores_the_search(planted, method):
    table, labels, subspaces = planted
    search = method().fit(table)
    explorer = cw.explore(table, search)
    assert explorer.tabs[0] == "Subspaces"
    explorer.selection.rename(0, "tight")
    browser = explorer.view("Subspaces")
    assert "tight" in get_view_texts(browser)
    browser._handle_pick({"subspace": subspaces[0]})
    assert explorer.profile.clusters == (0, -1)
    assert np.mean((explorer.labels == 0) == (labels == 0)) > 0.95
    assert explorer.profile.specificity().shape == (2, 10)
    assert explorer.selection.variable in subspaces[0]
    browser._handle_pick({"subspace": None})
    assert explorer.labels.replace({"tight": "0"}).astype(int).tolist() == search.labels_.tolist()
    assert "tight" in explorer.profile.clusters
    assert not browser.error


def test_grid_follows_the_selected_cluster(planted):
    search = cw.DenseUnits().fit(planted[0])
    browser = cw.SubspaceBrowser(cw.ClusterProfile(planted[0], search))
    browser.selection.cluster = 1
    assert browser.subspace == search.clusters_[1].subspace
    assert search.clusters_[1].brief in get_view_texts(browser)


def test_every_slider_step_loads_its_clusters(planted):
    table, _, subspaces = planted
    explorer = cw.explore(table, cw.DenseUnits(min_density=0.04).fit(table))
    browser = explorer.view("Subspaces")
    browser.select(subspaces[1])
    steps = [target.key for target in browser.scene().targets if target.mode == "drag"]
    assigned_counts = []
    for key in steps:
        browser._handle_pick(key)
        assert [step for step in steps if browser._is_active(step)] == [key]
        assigned_counts.append((explorer.labels != -1).sum())
    assert len(steps) > 4
    assert (np.diff(assigned_counts) < 0).all()
    browser.select(subspaces[1], 0.9)
    assert explorer.profile.clusters == (-1,)
    assert any(text.startswith("No cluster stands out") for text in get_view_texts(browser))


def test_browsers_share_the_subspace_without_an_explorer(planted):
    table, _, subspaces = planted
    profile, selection = cw.ClusterProfile(table, cw.DenseUnits().fit(table)), cw.Selection()
    first = cw.SubspaceBrowser(profile, selection)
    first.select(subspaces[0])
    second = cw.SubspaceBrowser(profile, selection)
    assert second.subspace == selection.solution.focus_[0] == subspaces[0]
    second.select(["x0"])
    assert "Dense units in x0" in get_view_texts(first)
    second.select(None)
    assert first.search.focus_ is None


def test_axis_menus_swap_columns(planted):
    table, _, subspaces = planted
    browser = cw.SubspaceBrowser(cw.ClusterProfile(table, cw.DenseUnits().fit(table)))
    browser.select(subspaces[1])
    across, up = browser.children[0].children
    a, b = across.label, up.label
    across.label = b
    assert (across.label, up.label) == (b, a)
    assert f"Dense units in {b} and {a}" in get_view_texts(browser)
    browser.select(subspaces[0])
    assert {across.label, up.label} == set(subspaces[0])


def test_search_stays_displayed_after_loading_other_labels(planted):
    table, labels, _ = planted
    explorer = cw.explore(table, cw.DenseUnits().fit(table))
    browser = explorer.view("Subspaces")
    explorer.selection.solution = np.arange(len(table)) % 5
    assert not any("cluster" in (target.key or {}) for target in browser.scene().targets)
    browser.select(None)
    assert len(explorer.profile.clusters) == labels.nunique()


def test_empty_search_displays_a_message():
    table = pd.DataFrame(np.random.default_rng(0).random((300, 4)))
    browser = cw.explore(table, cw.EntropySubspaces().fit(table)).view("Subspaces")
    assert "The search found no subspace of note." in get_view_texts(browser)
    browser.select([0, 1])
    assert "Dense units in 0 and 1" in get_view_texts(browser)


def test_profile_without_a_search_raises():
    profile = cw.ClusterProfile(cw.datasets.load_cars(), "make")
    assert not cw.SubspaceBrowser.applies(profile)
    with pytest.raises(ValueError, match="must be a fitted subspace search"):
        cw.SubspaceBrowser(profile)


def test_selected_cluster_is_described_regardless_of_size():
    cars = cw.datasets.load_cars()
    search = cw.DenseUnits(min_density=0.01, max_dimensions=2).fit(cars).focus(["make", "body-style"])
    browser = cw.SubspaceBrowser(cw.ClusterProfile(cars, search), cw.Selection(cluster=30))
    assert search.clusters_[30].description in get_view_texts(browser)
    assert "Of 31 clusters, 30 are outlined and 6 described." in get_view_texts(browser)


def test_a_name_follows_its_cluster_into_its_subspace_and_across_thresholds(planted):
    search = cw.DenseUnits().fit(planted[0])
    explorer = cw.explore(planted[0], search)
    browser, subspace = explorer.view("Subspaces"), search.clusters_[0].subspace
    explorer.selection.rename(0, "tight")
    labels = explorer.labels
    with explorer.selection._history.group_edits("drag"):
        for min_density in (None, 0.02, 0.025):
            browser.select(subspace, min_density)
            assert "tight" in explorer.profile.clusters and "tight" in get_view_texts(browser)
    explorer.selection.undo()
    assert explorer.labels.equals(labels)


def test_a_merged_cluster_is_described_once():
    cars = cw.datasets.load_cars()
    search = cw.DenseUnits(min_density=0.01, max_dimensions=2).fit(cars).focus(["make", "body-style"])
    browser = cw.SubspaceBrowser(cw.ClusterProfile(cars, search))
    browser.selection.merge([0, 1], "both")
    texts = get_view_texts(browser, 1300)
    assert texts.count("both") == 1
    assert f"{search.clusters_[0].brief}; or {search.clusters_[1].brief}" in texts


@pytest.mark.parametrize("step", [1, -1])
def test_a_threshold_labels_the_displayed_rows_whether_or_not_they_are_the_training_rows(planted, step):
    table = planted[0][::step]
    explorer = cw.explore(table, cw.DenseUnits().fit(planted[0]))
    explorer.view("Subspaces").select(planted[2][0], 0.02)
    assert explorer.labels.tolist() == explorer.selection.solution.predict(table).tolist()
