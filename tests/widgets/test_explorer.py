import gc
import io
import weakref
import zipfile

import numpy as np
import pandas as pd
import pytest
from ipywidgets.widgets import widget
from matplotlib.figure import Figure
from sklearn.cluster import KMeans

import clamix_widgets as cw
from clamix_widgets.cluster.registry import METHODS
from clamix_widgets.explain.base_profile import get_color_indices
from clamix_widgets.widgets.explorer_exports import export_figures
from tests.awkward import TABLES, odd_names
from tests.scenes import assert_readable, get_texts

SIGNATURES = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}


@pytest.fixture
def cars():
    return cw.datasets.load_cars()


def open_all_views(explorer):
    return [
        explorer.selector,
        explorer.specificity,
        explorer.distribution,
        *map(explorer.view, explorer.tabs),
    ]


def test_rows_and_labels_follow_the_selection_and_merges(cars):
    cars = cars.set_axis(range(1000, 795, -1))
    before = cars.copy()
    explorer = cw.explore(cars, "body-style")
    explorer.selection.cluster = "wagon"
    pd.testing.assert_frame_equal(explorer.rows, cars[cars["body-style"] == "wagon"])
    explorer.selection.merge(["wagon", "sedan"], "family")
    expected = cars["body-style"].astype(object).replace(["wagon", "sedan"], "family")
    assert explorer.labels.to_dict() == expected.to_dict()
    assert list(explorer.rows.index) == list(expected.index[expected == "family"])
    assert "What sets family apart" in get_texts(explorer.specificity.scene())
    pd.testing.assert_frame_equal(cars, before)


def test_clustering_is_deterministic(cars):
    pd.testing.assert_series_equal(cw.explore(cars).labels, cw.explore(cars).labels)


def test_names_are_restored_with_their_clustering(cars):
    explorer = cw.explore(cars, n_clusters=3)
    explorer.selection.rename(1, "mine")
    explorer.recluster(5)
    assert sorted(set(explorer.labels)) == [0, 1, 2, 3, 4]
    explorer.recluster(3)
    assert set(explorer.labels) == {"0", "mine", "2"}


def test_undo_and_redo_traverse_clusterings_and_names(cars):
    explorer = cw.explore(cars, n_clusters=3)
    selection, label_history = explorer.selection, [explorer.labels]
    model = KMeans(2, random_state=0).fit(cars[["length", "width"]])
    for step in (
        lambda: selection.rename(1, "mine"),
        lambda: explorer.recluster(5),
        lambda: selection.merge([0, 1]),
        lambda: setattr(selection, "solution", model),
        lambda: explorer.recluster(3),
        lambda: selection.rename("mine", "yours"),
    ):
        step()
        label_history.append(explorer.labels)
    for labels in reversed(label_history[:-1]):
        selection.undo()
        assert (
            explorer.labels.equals(labels) and explorer.selector.shown.clusters == explorer.profile.clusters
        )
    assert not selection.can_undo
    for labels in label_history[1:]:
        selection.redo()
        assert (
            explorer.labels.equals(labels) and explorer.selector.shown.clusters == explorer.profile.clusters
        )


def test_previous_name_is_suggested_for_similar_rows_in_another_clustering(cars):
    explorer = cw.explore(cars, "drive-wheels")
    explorer.selection.rename("rwd", "driven from behind")
    explorer.selection.solution = (cars["drive-wheels"] == "fwd").map({True: "front", False: "other"})
    assert [explorer.selection._find_previous_name(c) for c in ("front", "other")] == [
        None,
        "driven from behind",
    ]


def test_solution_is_loaded_in_every_view(cars):
    explorer = cw.explore(cars, "body-style")
    bars = explorer.view("Barcharts")
    model = KMeans(2, random_state=0).fit(cars[["length", "width"]])
    explorer.selection.solution = model
    assert explorer.labels.tolist() == model.labels_.tolist()
    assert {"Cluster 1", "height †", "length"} <= set(get_texts(bars.scene()))


def test_given_labels_cannot_be_reclustered(cars):
    with pytest.raises(ValueError, match="given labels"):
        cw.explore(cars, "make").recluster(3)
    with pytest.raises(ValueError, match="not both"):
        cw.explore(cars, "make", n_clusters=3)
    with pytest.raises(ValueError, match="not both"):
        cw.explore(cars, "make", method="ward")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_predicts_the_current_labels(cars, method):
    table = (
        cw.datasets.make_ratings(200)
        if method == "ratings"
        else cw.datasets.load_votes()
        if method == "jaccard"
        else cars
    )
    accepts_n_clusters = METHODS[method].accepts_n_clusters
    explorer = cw.explore(table, method=method, n_clusters=3 if accepts_n_clusters else None)
    if accepts_n_clusters:
        explorer.recluster(4)
        assert (~explorer.profile.unassigned).sum() == 4
    explorer.selection.rename(0, "first")
    pd.testing.assert_series_equal(explorer.segmentation.predict(table[::-1]), explorer.labels[::-1])


def test_schema_bins_and_exclude_apply_to_the_fit_and_to_the_profile(cars):
    schema = cw.infer_schema(cars.drop(columns="price"), column_types={"symboling": "nominal"})
    explorer = cw.explore(
        cars, n_clusters=3, schema=schema, bins={"price": [0, 10_000, 50_000]}, exclude=["make"]
    )
    for actual in (explorer.segmentation.schema, explorer.segmentation.model.schema_):
        assert actual["symboling"].kind == "nominal" and len(actual["price"].labels) == 2
        assert "make" not in actual


def test_loading_the_current_solution_again_adds_no_undo_step(cars):
    explorer = cw.explore(cars, "body-style")
    model = KMeans(2, random_state=0).fit(cars[["length", "width"]])
    for solution in (model, None, model):
        explorer.selection.solution = solution
    explorer.selection.undo()
    assert not explorer.selection.can_undo and explorer.selection.solution is None


def test_a_selection_of_another_profile_raises(cars):
    selection = cw.explore(cars, "body-style").selection
    with pytest.raises(ValueError, match="linked to another profile"):
        cw.Explorer(cw.ClusterProfile(cars, "fuel-type"), selection)


def test_tabs_list_only_applicable_views(cars):
    explorer = cw.explore(cars, "fuel-type")
    assert not {"Overview", "Tree", "Graph", "Ratings", "Subspaces"} & set(explorer.tabs)
    with pytest.raises(ValueError, match="The views are: Barcharts"):
        explorer.view("Tree")
    assert "Map" not in cw.explore(cars, n_clusters=3, inputs=["price"]).tabs


def test_distributions_get_a_crosstab_after_reclustering():
    explorer = cw.explore(cw.datasets.load_pyramids(), n_clusters=3)
    assert "Map" in explorer.tabs and "Crosstab" not in explorer.tabs
    explorer.recluster(4)
    assert explorer.view("Crosstab").crosstab.table.shape == (4, 3)


def test_cuts_are_nested_and_keep_colors(cars):
    explorer = cw.explore(cars, n_clusters=10)
    tree, labels, color_indices = explorer.view("Tree"), explorer.labels, set(range(10))
    for n_clusters in range(9, 2, -1):
        tree.cut(n_clusters)
        assert explorer.labels.nunique() == n_clusters
        assert (explorer.labels.groupby(labels).nunique() == 1).all()
        assert set(get_color_indices(explorer.profile)) < color_indices
        color_indices = set(get_color_indices(explorer.profile))
    tree.cut(10)
    assert explorer.labels.equals(labels)


def test_tree_is_rebuilt_after_a_manual_merge(cars):
    explorer = cw.explore(cars, "make")
    tree = explorer.view("Tree")
    explorer.selection.merge(["jaguar", "chevrolet"], "odd couple")
    tree.cut(20)
    assert not tree.error and explorer.labels.nunique() == 20
    assert explorer.labels[cars["make"].isin(["jaguar", "chevrolet"])].nunique() == 1


@pytest.mark.parametrize("make_table", TABLES)
def test_every_view_of_an_awkward_table_is_readable(make_table):
    explorer = cw.explore(*make_table())
    for cluster in (explorer.profile.clusters[0], explorer.profile.clusters[-1]):
        for against in ("all", "rest", explorer.profile.clusters[0]):
            explorer.selection.update({"cluster": cluster, "against": against})
            assert not [view.error for view in [explorer.summary, *open_all_views(explorer)] if view.error]
    explorer.selection.against = "all"
    for view in open_all_views(explorer):
        for width in (560, 1300):
            assert_readable(view.scene(width))


def test_data_text_is_escaped():
    explorer = cw.explore(*odd_names())
    explorer.selection.cluster = "<b>x</b>"
    page = "".join(w.value for w in widget._instances.values() if type(w).__name__ == "HTML")
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>invoice</b>" in page
    assert "<b>x</b>" not in page and "<i>y</i>" not in page


def test_every_view_renders_without_a_browser(cars, tmp_path):
    explorer = cw.explore(cars, n_clusters=4)
    for view in [explorer, *open_all_views(explorer)]:
        ax = view.plot(Figure().subplots())
        assert len(ax.texts) > 3
        assert view._repr_mimebundle_()["image/png"].startswith(SIGNATURES["png"])
    for suffix, signature in SIGNATURES.items():
        explorer.save(tmp_path / f"figure.{suffix}")
        assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(signature)
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        explorer.save(tmp_path / "figure.doc")


def test_static_fallback_includes_the_open_tab_and_the_summary(cars):
    explorer = cw.explore(cars, "body-style")
    explorer.view("Tree")
    assert {"What sets convertible apart", "Which clusters are most alike"} <= set(
        get_texts(explorer._build_static_scene())
    )
    assert_readable(explorer._build_static_scene())
    assert explorer.profile.describe("convertible") in explorer.summary._repr_mimebundle_()["text/plain"]


def test_exports_use_current_names(cars, tmp_path):
    explorer = cw.explore(cars, "body-style")
    explorer.selection.rename("wagon", "estate car")
    explorer.to_html(tmp_path / "report.html")
    assert "estate car" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert b"estate car" in zipfile.ZipFile(
        io.BytesIO(export_figures(explorer._list_visible_views()).content)
    ).read("barcharts.svg")


def test_callback_error_is_displayed_and_then_cleared(cars, monkeypatch):
    explorer = cw.explore(cars, "body-style")
    with monkeypatch.context() as patch:
        patch.setattr(explorer.distribution, "draw", lambda width: {}["<oops>"])
        explorer.selection.cluster = "wagon"
    assert "KeyError" in explorer.distribution.error and "&lt;oops&gt;" in explorer.distribution.error
    explorer.selection.cluster = "sedan"
    assert not explorer.distribution.error


def test_selection_changes_leak_no_widget_models(cars):
    explorer = cw.explore(cars, n_clusters=6)
    variables = [variable.name for variable in explorer.profile.variables]

    def change_selection(step_count):
        for step in range(step_count):
            explorer.selection.update({"cluster": step % 6, "variable": variables[step % 25]})

    # The bqplot mark of a text style is created on first use.
    change_selection(150)
    before = set(widget._instances)
    change_selection(1000)
    assert set(widget._instances) == before


def test_close_releases_widget_models_and_the_table(cars):
    before = set(widget._instances)
    explorer = cw.explore(cars, n_clusters=4)
    open_all_views(explorer)
    explorer.recluster(2)
    explorer.selection.merge([0, 1])
    profile = weakref.ref(explorer.profile.source)
    explorer.close()
    assert [widget._instances[key] for key in set(widget._instances) - before] == []
    del explorer
    gc.collect()
    assert profile() is None


def test_closing_a_view_keeps_the_others_linked(cars):
    profile, selection = cw.ClusterProfile(cars, np.arange(205) % 3), cw.Selection()
    closed_view, open_view = cw.SpecificityChart(profile, selection), cw.DistributionPlot(profile, selection)
    closed_view.close()
    selection.variable = "price"
    assert open_view._overlay.scene["title"] == "price"
