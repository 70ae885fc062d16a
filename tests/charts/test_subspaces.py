import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.charts.subspace_list import build_subspace_list_chart
from clamix_widgets.charts.subspaces import build_subspaces_chart
from clamix_widgets.explain.subspace_plane import SubspaceGrid
from clamix_widgets.scene.theme import get_palette_color
from tests.scenes import assert_readable


def build_focused_chart(table, search, subspace, width=900, pair=None, min_density=None):
    focused = search.focus(subspace, min_density)
    profile = cw.ClusterProfile(table, focused)
    return build_subspaces_chart(focused, profile, SubspaceGrid(focused, subspace), pair, width)


def test_plane_matches_the_weighted_histogram():
    table, _, (subspace,) = cw.datasets.make_subspaces(2000, 4, dimensions=[3], share=0.3)
    weights = np.random.default_rng(0).uniform(1, 3, len(table))
    search = cw.DenseUnits(dict.fromkeys(table, np.arange(6) / 5)).fit(table, sample_weight=weights)
    x_name, _, y_name = subspace
    plane = SubspaceGrid(search, subspace).build_plane(
        y_name, x_name, search.threshold(subspace), search.clusters_
    )
    for shares, rows in [(plane.shares, 1), (plane.clusters[0], search.labels_ == 0)]:
        expected, _, _ = np.histogram2d(table[y_name], table[x_name], 5, [(0, 1)] * 2, weights=weights * rows)
        np.testing.assert_allclose(shares, expected / weights.sum())


def test_outline_is_closed_and_follows_the_cluster_boundary():
    ring = [(x, y) for x in range(3) for y in range(3) if (x, y) != (1, 1)]
    table = pd.DataFrame(ring * 10 + [(3, 3)], columns=["x", "y"])
    scene = build_focused_chart(table, cw.DenseUnits(min_density=0.05).fit(table), ("x", "y"))
    (outline,) = [layer for layer in scene.layers if layer.stroke and layer.color == get_palette_color(0)]
    assert len(outline.lengths) == 12 + 4
    assert set(np.unique(outline.points.round(6), axis=0, return_counts=True)[1]) == {2}


def test_high_cardinality_axes_are_pooled_and_keep_the_dense_category():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.integers(300, size=6000), "spend": rng.random(6000)})
    table.loc[:500] = 277, 0.5
    table["shop"] = "shop " + table["shop"].astype(str)
    search = cw.DenseUnits(bins=200).fit(table)
    plane = SubspaceGrid(search, ["shop", "spend"]).build_plane("shop", "spend", 0.01, [])
    assert plane.shares.shape == (20, 40)
    assert plane.shares.sum() == pytest.approx(1)
    assert plane.x_axis.ticks[plane.dense.sum(axis=1).argmax()] == "shop 277"
    assert plane.x_axis.ticks[-1] == "281 others"


@pytest.mark.parametrize("width", [420, 600, 760, 1300])
@pytest.mark.parametrize("pair", [("make", "price"), ("price", "make"), ("fuel-type", "body-style")])
def test_long_names_are_readable(width, pair):
    cars = cw.datasets.load_cars().add_prefix("As the importer stated it in 1985: ")
    pair = tuple(f"As the importer stated it in 1985: {name}" for name in pair)
    assert_readable(build_focused_chart(cars, cw.EntropySubspaces().fit(cars), pair, width, pair))


def test_pages_list_every_subspace_in_order():
    search = cw.EntropySubspaces(max_entropy=3, max_dimensions=2).fit(cw.datasets.load_votes())
    listed_subspaces, page = [], 0
    while True:
        keys = [target.key for target in build_subspace_list_chart(search.scores_, 400, page).targets]
        listed_subspaces += [key["subspace"] for key in keys if key and key.get("subspace")]
        if {"page": (page := page + 1)} not in keys:
            break
    assert listed_subspaces == search.subspaces_
    assert page > 10
