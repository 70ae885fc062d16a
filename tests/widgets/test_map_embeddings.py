import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles

import clamix_widgets as cw
from clamix_widgets.explain.distances.projection import compute_outlines
from clamix_widgets.explain.hierarchy import compute_cluster_linkage
from clamix_widgets.explain.markers import summarize_markers
from tests.scenes import assert_readable, get_texts

RNG = np.random.default_rng(0)
GROUPS = np.arange(300) % 3
# Genes 0 to 4 mark the first group, 5 to 9 the second, and 10 to 14 the third.
COUNTS = RNG.poisson(np.where(np.arange(200) // 5 == GROUPS[:, None], 4, 0.1)).astype(float)
GENES = [f"gene{index}" for index in range(200)]


class AnnotatedMatrix:
    X = sparse.csr_array(COUNTS)
    obs = pd.DataFrame({"type": np.array(list("abc"))[GROUPS], "batch": RNG.choice(list("xy"), 300)})
    obsm = frozendict(
        X_other=RNG.normal(size=(300, 5)), X_umap=RNG.normal(size=(300, 2)) + 9 * GROUPS[:, None]
    )
    var_names = pd.Index(GENES)


@pytest.fixture(scope="module")
def cells():
    return cw.ClusterProfile(AnnotatedMatrix(), "type")


def contains(polygons, points):
    return (
        sum(Path(ring).contains_points(points).astype(int) for polygon in polygons for ring in polygon) % 2
        == 1
    )


def test_hulls_on_custom_coordinates_enclose_no_empty_space():
    ring = make_circles((600, 2), noise=0.04, random_state=0, shuffle=False)[0][:600]
    islands = make_blobs(400, centers=[[3, 0], [6, 0]], cluster_std=0.2, random_state=0)[0]
    points, labels = np.vstack([ring, islands]), np.repeat([0, 1], [600, 400])
    view = cw.ClusterMap(cw.ClusterProfile(points, labels), coordinates=points)
    outlines = compute_outlines(view._geometry, view.plane)
    for label, empty_point in enumerate([[0, 0], [4.5, 0]]):
        assert not contains(outlines.outer[label], [empty_point])
        assert np.linalg.norm(outlines.centers[label] - empty_point) > 0.8
        for hulls, share in ((outlines.inner, 0.5), (outlines.outer, 0.9)):
            assert contains(hulls[label], points[labels == label]).mean() == pytest.approx(share, abs=0.07)


def test_the_map_takes_embeddings_by_name(cells):
    view = cw.ClusterMap(cells)
    np.testing.assert_array_equal(view.plane.coordinates, AnnotatedMatrix.obsm["X_umap"])
    view.coordinates = "X_other"
    assert view.plane.titles == ("other 1", "other 2")
    view.coordinates = None
    assert {arrow.variable for arrow in view.plane.select_arrows(3)} <= set(GENES[:15])
    view.coordinates = "X_tsne"
    assert "not an embedding" in view.error and "X_other" in view.error


@pytest.mark.parametrize("name", ["price", "make", "num-of-doors", "normalized-losses", "symboling"])
def test_the_map_is_coloured_by_any_variable(name):
    view = cw.ClusterMap(cw.ClusterProfile(cw.datasets.load_cars(), "body-style"), color=name)
    assert view.scene().title.startswith(name)
    assert_readable(view.scene())


def test_colours_follow_the_values_and_the_selected_variable(cells):
    view = cw.ClusterMap(cells, color="gene0", hulls=False, centers=False, edges=False)
    zeros = next(layer for layer in view.scene().layers if len(layer.lengths) > 100)
    assert "muted" in zeros.color and len(zeros.lengths) == (COUNTS[:, 0] == 0).sum()
    view.selection.cluster = "b"
    assert view.color == "gene0"
    view.selection.variable = "batch"
    assert view.color == "batch" and {"x", "y"} <= set(get_texts(view.scene()))


@pytest.mark.parametrize(
    "view_class", [cw.ClusterGraph, cw.ShadowPlot, cw.MemberTable, cw.ClusterTree, cw.DotPlot]
)
def test_views_do_not_densify_a_sparse_matrix(view_class):
    profile = cw.ClusterProfile(sparse.csr_array(COUNTS), GROUPS, feature_names=GENES)
    assert_readable(view_class(profile).scene())
    assert len(profile.source.rows.table._cached_columns) < 30


def test_a_sparse_matrix_has_members_separation_and_stability(cells):
    members = cells.members("a", n=2)
    np.testing.assert_array_equal(members["gene0"], COUNTS[members.index.get_level_values(1), 0])
    assert cells.separation().verdict == "separate"
    explorer = cw.Explorer(cells)
    chart = explorer.view("How many?")
    assert chart.stability.best == 3
    chart.load(4)
    assert len(explorer.profile.clusters) == 4 and chart._is_active({"n_clusters": 4})


def test_the_dot_plot_shows_each_clusters_markers(cells):
    view = cw.DotPlot(cells, n=5)
    shown = [text for text in get_texts(view.scene()) if text in GENES]
    assert [set(shown[start : start + 5]) for start in (0, 5, 10)] == [
        set(GENES[s : s + 5]) for s in (0, 5, 10)
    ]
    assert_readable(view.scene(320))
    view.variables = ["gene199"]
    assert [text for text in get_texts(view.scene()) if text in GENES] == ["gene199"]


@pytest.mark.parametrize("convert", [sparse.csr_array, np.asarray])
def test_marker_statistics_are_weighted_and_follow_merges(convert):
    weights, values = np.linspace(1, 3, 300), COUNTS[:, :12] * RNG.lognormal(size=(300, 12))
    profile = cw.ClusterProfile(convert(values), GROUPS, weights).merge({1: 0})
    markers = summarize_markers(profile, range(12))
    for cluster, mask in ((0, GROUPS < 2), (2, GROUPS == 2)):
        index = profile.get_cluster_index(cluster)
        assert markers.means[:, index] == pytest.approx(np.average(values[mask], 0, weights[mask]))
        assert markers.shares[:, index] == pytest.approx(np.average(values[mask] != 0, 0, weights[mask]))


def test_a_mixture_shows_rows_at_their_own_values_and_their_probabilities():
    X = pd.DataFrame(make_blobs(300, cluster_std=2, random_state=42)[0], columns=["x", "y"])
    profile = cw.ClusterProfile(X, cw.LatentClassMixture(3).fit(X))
    assert len(np.unique(cw.ClusterMap(profile).plane.coordinates, axis=0)) == 300
    merged = profile.merge({2: 0})
    members = merged.members(0)
    expected = profile.model.predict_proba(members[["x", "y"]])[:, [0, 2]].sum(axis=1)
    assert members["probability"].to_numpy() == pytest.approx(expected)
    assert "probability" in get_texts(cw.MemberTable(merged).scene())
    assert "probability" not in cw.ClusterProfile(X, profile.labels).members(0)


def test_a_mixture_of_a_mixed_table_does_not_map_what_is_missing():
    cars = cw.datasets.load_cars()[
        ["price", "width", "fuel-type", "make", "num-of-doors", "normalized-losses"]
    ]
    profile = cw.ClusterProfile(cars, cw.LatentClassMixture(3).fit(cars))
    texts = [arrow.text for arrow in cw.ClusterMap(profile).plane.arrows]
    assert "width" in texts and not any("missing" in text for text in texts)
    assert "log scale" in profile.neighborhood().space


def test_a_nearly_empty_row_is_not_typical_of_a_mixture():
    X = pd.DataFrame(make_blobs(200, 6, centers=[[0] * 6, [3] * 6], random_state=0)[0]).add_prefix("x")
    X.iloc[:40, 1:] = np.nan
    profile = cw.ClusterProfile(X, cw.LatentClassMixture(2).fit(X))
    assert profile.members(0, 10).loc["most"].index.min() >= 40


def test_the_tree_of_a_mixture_sees_gaps():
    X = pd.DataFrame({"x": np.repeat([0, 1, 30, 31.5], [30, 90, 30, 90]) + RNG.normal(0, 0.05, 240)})
    profile = cw.ClusterProfile(X, cw.LatentClassMixture(4, robust=False).fit(X))
    linkage = compute_cluster_linkage(profile)
    assert {frozenset(X["x"][profile.labels.isin(pair)] > 15) for pair in linkage[:2, :2]} == {
        frozenset([False]),
        frozenset([True]),
    }
    assert linkage[:, 2].sum() == pytest.approx(240, rel=1e-3)
