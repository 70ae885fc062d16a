from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_blobs

import clamix_widgets as cw
from tests.scenes import assert_readable

VIEWS = [cw.ClusterMap, cw.ClusterGraph, cw.ShadowPlot, cw.MemberTable]
CARS = cw.datasets.load_cars()


def make_blob_table(n_rows, n_clusters):
    X, labels = make_blobs(n_rows, 4, centers=n_clusters, cluster_std=2, random_state=0)
    return pd.DataFrame(X, columns=list("abcd")), labels


def make_awkward_table():
    rng = np.random.default_rng(0)
    columns = {
        "when": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=120), "D"),
        "how long": pd.to_timedelta(rng.integers(9000, size=120), "s"),
        "<b>$x$</b> and a very long survey question that goes on and on": rng.choice(
            ["yes", "no", None], 120
        ),
        ("a", 1): pd.Categorical(rng.choice(["low", "high", "mid"], 120), ["low", "mid", "high"], True),
        0: np.r_[rng.normal(size=80) * 1e12, np.inf, [np.nan] * 39],
        "town": rng.integers(40, size=120).astype(str),
    }
    labels = ["a name that is far too long for any chart to show", "all", None] * 39 + ["one", "two", "two"]
    return pd.DataFrame(columns), labels


PROFILES = {
    "makes": lambda: cw.ClusterProfile(CARS, "make"),
    "d3 leaders": lambda: cw.ClusterProfile(
        CARS, cw.Leaders(5, dissimilarity="d3", random_state=0).fit(CARS)
    ),
    "votes": lambda: cw.ClusterProfile(cw.datasets.load_votes(), "party"),
    "pyramids": lambda: cw.ClusterProfile(cw.datasets.load_pyramids(), np.arange(237) % 4 - 1),
    "grouped": lambda: cw.ClusterProfile(cw.Distributions.from_groups(CARS, by="make"), np.arange(22) % 3),
    "awkward": lambda: cw.ClusterProfile(*make_awkward_table()),
    "weightless": lambda: cw.ClusterProfile(
        CARS, "body-style", weights=(CARS["body-style"] != "wagon") * 2.5
    ),
    "collinear": lambda: cw.ClusterProfile(pd.DataFrame({"x": np.arange(30.0) ** 2}), np.arange(30) // 10),
    "one spot": lambda: cw.ClusterProfile(pd.DataFrame({"x": [0, 1] * 12}), np.arange(24) // 2),
    "singletons": lambda: cw.ClusterProfile(pd.DataFrame({"x": [0.5, 1, 7], "y": [2, 0, 2]}), list("abc")),
    "one cluster": lambda: cw.ClusterProfile(CARS, np.zeros(205)),
    "many": lambda: cw.ClusterProfile(*make_blob_table(3000, 120)),
}


@cache
def get_profile(name):
    return PROFILES[name]()


def join_texts(view):
    return " ".join(text.text for text in view.scene().texts)


def find_target_key(view, *names):
    return next(target.key for target in view.scene().targets if target.key and tuple(target.key) == names)


@pytest.mark.parametrize("view_class", VIEWS)
@pytest.mark.parametrize("name", PROFILES)
def test_views_are_readable_for_every_profile_and_width(name, view_class):
    profile = get_profile(name)
    view = view_class(profile)
    for cluster, width in [(profile.clusters[0], 1000), (profile.clusters[-1], 560)]:
        view.selection.cluster = cluster
        assert not view.error
        assert_readable(view.scene(width))
    view.close()


@pytest.mark.parametrize("name", ["awkward", "grouped", "weightless", "singletons"])
def test_graph_draws_every_variable_with_every_glyph(name):
    graph = cw.ClusterGraph(get_profile(name))
    for variable in graph.profile.variables[:7]:
        graph.show(variable.name)
        for graph.glyph in ("pie", "bars", "auto"):
            assert not graph.error
            assert_readable(graph.scene(560))


def test_single_column_is_mapped_on_a_line():
    x, y = cw.ClusterMap(get_profile("collinear")).plane.coordinates.T
    assert (np.diff(x) > 0).all() and not y.any()


def test_box_glyph_shows_the_weighted_median():
    table = pd.DataFrame({"age": np.arange(20.0, 60)})
    weights = np.where(table["age"] == 22, 100, 1)
    graph = cw.ClusterGraph(cw.ClusterProfile(table, np.arange(40) // 20, weights=weights), nodes="variable")
    assert "median 22" in join_texts(graph) and "median 49" in join_texts(graph)


def test_pie_glyph_shows_the_cluster_shares():
    graph = cw.ClusterGraph(get_profile("votes"), nodes="variable")
    counts = graph.profile.counts(graph.variable)[0]
    assert f"{counts[1] / counts.sum():.0%}" in join_texts(graph)


@pytest.mark.parametrize("view_class", VIEWS)
def test_views_follow_merges_renames_and_undo(view_class):
    view = view_class(cw.ClusterProfile(CARS, "body-style"))
    before = view.scene().texts
    view.selection.merge(["convertible", "hardtop"], "sporty")
    assert "sporty" in join_texts(view) and not view.error
    view.selection.merge(view.shown.clusters, "everything")
    expected = "nothing to compare" if view_class is cw.ShadowPlot else "everything"
    assert expected in join_texts(view) and not view.error
    view.selection.undo()
    view.selection.undo()
    assert {text.text for text in view.scene().texts} == {text.text for text in before}


@pytest.mark.parametrize("view_class", VIEWS[:2])
def test_edge_sets_the_reference_until_a_cluster_is_picked(view_class):
    view = view_class(get_profile("votes"), cw.Selection(against="rest"))
    view._handle_pick(find_target_key(view, "cluster", "against"))
    assert (view.selection.cluster, view.selection.against) == ("democrat", "republican")
    view._handle_pick({"cluster": "republican"})
    assert (view.selection.cluster, view.selection.against) == ("republican", "rest")
    selector = cw.ClusterSelector(view.profile, view.selection)
    for cluster in ("democrat", "republican"):
        view._handle_pick(find_target_key(view, "cluster", "against"))
        selector._handle_pick({"cluster": cluster})
        assert (view.selection.cluster, view.selection.against) == (cluster, "rest")


def test_hiding_a_layer_moves_no_other_text():
    view = cw.ClusterMap(get_profile("votes"))
    for layer in ("points", "hulls", "edges", "arrows", "centers"):
        before = view.scene()
        setattr(view, layer, False)
        assert len(view.scene().layers) < len(before.layers)
        # Between the legend and the note, which both list the visible layers_texts.
        top, bottom = 40, next(text.y for text in before.texts if text.text.startswith("Component 1"))
        assert {text for text in view.scene().texts if top < text.y <= bottom} <= set(before.texts)


def test_points_are_sampled_and_hulls_use_all_rows():
    X, labels = make_blob_table(5000, 3)
    profile = cw.ClusterProfile(X, labels)
    assert "a fixed sample of 50; hulls and edges use all 5,000 rows" in join_texts(
        cw.ClusterMap(profile, n_points=50)
    )
    small_sample, all_rows = (
        cw.ClusterMap(profile, n_points=n, points=False, arrows=False).scene() for n in (50, 5000)
    )
    assert [len(layer.points) for layer in small_sample.layers[-12:]] == [
        len(layer.points) for layer in all_rows.layers[-12:]
    ]


def test_coordinates_can_be_set_replaced_and_cleared():
    view = cw.ClusterMap(get_profile("makes"), coordinates=CARS[["length", "width"]])
    assert "length" in join_texts(view) and "Component" not in join_texts(view)
    view.coordinates = CARS[["height", "width"]].to_numpy()
    np.testing.assert_array_equal(view.plane.coordinates[:, 0], CARS["height"])
    for table in (pl.from_pandas(CARS[["length", "height"]]), CARS[["length", "width"]]):
        previous_scene, view.coordinates = view._scene, table
        assert view._scene is not previous_scene and not view.error
        np.testing.assert_array_equal(view.plane.coordinates, table.to_numpy())
    view.coordinates = ["price", "width"]
    assert "missing or infinite" in view.error
    view.coordinates = None
    assert "Component 1" in join_texts(view) and not view.error


def test_shadow_plot_sorts_by_mean_shadow():
    view = cw.ShadowPlot(get_profile("d3 leaders"), order="shadow")
    means = sorted(view.profile.neighborhood().summary["mean_shadow"])
    drawn_texts = [text.text for text in view.scene().texts if text.text.startswith("mean 0")]
    assert drawn_texts == [f"mean {mean:.2f}" for mean in means]


def test_members_are_labeled_by_an_identifier_column():
    table = CARS.assign(plate=[f"plate-{number}" for number in range(205)])
    view = cw.MemberTable(cw.ClusterProfile(table, "body-style"), n=2)
    drawn_texts = [text.text for text in view.scene().texts if text.text.startswith("plate-")]
    assert drawn_texts == view.to_frame()["plate"].tolist()


def test_map_legend_lists_visible_layers_at_constant_height():
    view = cw.ClusterMap(cw.ClusterProfile(CARS, "drive-wheels"))
    initial_text, height = join_texts(view), view.scene().height
    view.hulls = view.edges = view.centers = False
    for word in ("inner hull", "neighbours"):
        assert word in initial_text and word not in join_texts(view)
    assert "4wd fwd rwd" in join_texts(view)
    assert view.scene().height == height


def test_node_labels_are_placed_away_from_edges():
    corners = np.repeat([[0, 0], [4, 0], [2, 3.5]], 60, axis=0)
    points = pd.DataFrame(corners + np.random.default_rng(0).normal(size=corners.shape), columns=["x", "y"])
    names = np.repeat(["the first cluster", "the second cluster", "the third cluster"], 60)
    scene = cw.ClusterGraph(cw.ClusterProfile(points, names)).scene()
    ys = [text.y for text in scene.texts if text.text in names]
    nodes = [(target.y0 + target.y1) / 2 for target in scene.targets if target.shape == "circle"]
    assert min(ys) < min(nodes) and max(ys) > max(nodes)


def test_explorer_offers_only_applicable_views():
    titles = {view.title for view in VIEWS}
    assert titles <= set(cw.explore(CARS, "body-style").tabs)
    assert titles & set(cw.explore(CARS, np.zeros(205)).tabs) == {"Map", "Members"}
