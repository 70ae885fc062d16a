"""The geometry of the profile charts encodes the profile's values."""

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.charts.barchart import BarchartOptions, build_barchart
from clamix_widgets.charts.distribution import build_distribution_chart
from clamix_widgets.charts.frame import cluster_colors, compute_ticks
from clamix_widgets.charts.overview import build_overview_chart
from clamix_widgets.charts.sizes import build_sizes_chart
from clamix_widgets.charts.specificity import build_specificity_chart
from clamix_widgets.charts.tree import build_tree_chart
from clamix_widgets.explain.merge_tree import MergeTree
from clamix_widgets.scene.theme import FOREGROUND, MUTED, NEGATIVE, POSITIVE
from tests.awkward import many_clusters, odd_names
from tests.scenes import assert_readable, get_boxes, get_texts


@pytest.fixture(scope="module")
def cars():
    return cw.ClusterProfile(cw.datasets.load_cars(), "body-style")


def get_key_values(scene, name):
    return [target.key[name] for target in scene.targets if target.key and set(target.key) == {name}]


def test_ticks_are_round():
    assert compute_ticks(0, 0.85).round(9).tolist() == [0, 0.2, 0.4, 0.6, 0.8]
    assert compute_ticks(-7, 130, 3).tolist() == [0, 50, 100]


def test_size_bars_are_proportional(cars):
    scene = build_sizes_chart(cars, 300)
    lengths = np.array([np.diff(get_boxes(scene, color)[-1, ::2])[0] for color in cluster_colors(cars)])
    np.testing.assert_allclose(lengths / lengths.sum(), cars.sizes / 205)


@pytest.mark.parametrize("against", ["all", "rest", "sedan"])
def test_specificity_bars_end_at_s_and_change_color_at_chance(cars, against):
    scene = build_specificity_chart(cars, "wagon", 400, against=against, top=5)
    names = get_key_values(scene, "variable")
    assert names == list(cars.specificity(against, adjusted=True).loc["wagon"].nlargest(5).index)
    origin = get_boxes(scene, MUTED)[-1, 0]
    colored = get_boxes(scene, cluster_colors(cars)[cars.get_cluster_index("wagon")])[-5:] - origin
    s, chance = cars.specificity(against).loc["wagon", names], cars.chance(against).loc["wagon", names]
    scale = colored[0, 2] / s.iloc[0]
    np.testing.assert_allclose(colored[:, 2] / scale, s)
    np.testing.assert_allclose(colored[:, 0] / scale, np.minimum(s, chance))


def test_specificity_sort_options(cars):
    def get_variable_order(**options):
        return get_key_values(build_specificity_chart(cars, "wagon", 400, top=None, **options), "variable")

    raw = cars.specificity().loc["wagon"]
    assert get_variable_order(sort="table") == list(raw.index)
    assert get_variable_order(sort="name", reverse=True) == sorted(raw.index, reverse=True)
    assert raw[get_variable_order(sort="raw")].is_monotonic_decreasing


def test_background_variables_are_marked():
    profile = cw.ClusterProfile(
        cw.datasets.load_cars()[["price", "width", "fuel-type"]], "fuel-type", inputs=["price"]
    )
    assert {"price", "width †"} <= set(get_texts(build_specificity_chart(profile, "gas", 400)))


@pytest.mark.parametrize("variable", ["height", "price", "drive-wheels"])
def test_the_shaded_area_is_twice_the_specificity(cars, variable):
    scene = build_distribution_chart(cars, "wagon", variable, 500)
    shaded = np.vstack(
        [get_boxes(scene, MUTED), get_boxes(scene, cluster_colors(cars)[cars.get_cluster_index("wagon")])]
    )
    (zero_y, _), (y, percent) = sorted(
        ((t.y, float(t.text[:-1])) for t in scene.texts if t.text[-1] == "%"), reverse=True
    )[:2]
    area = (shaded[:, 3] - shaded[:, 1]).sum() * percent / 100 / (zero_y - y)
    assert area == pytest.approx(2 * cars.specificity().loc["wagon", variable])


def test_zero_shares_have_text_labels_instead_of_ratios():
    profile = cw.ClusterProfile(pd.DataFrame({"x": list("aaaabbbb")}), [0] * 4 + [1] * 4)
    assert {"only here", "never"} <= set(
        get_texts(build_distribution_chart(profile, 0, "x", 400, against="rest"))
    )


@pytest.mark.parametrize("width", [260, 400, 860])
def test_every_kind_of_variable_is_readable(cars, width):
    for profile in (cars, cw.ClusterProfile(*odd_names())):
        for variable in profile.variables:
            for cluster in profile.clusters:
                assert_readable(build_distribution_chart(profile, cluster, variable.name, width))


def test_each_barchart_option_can_be_disabled():
    profile = cw.ClusterProfile(cw.datasets.load_votes(), "party")
    bars, democrat_color = profile.bars(), cluster_colors(profile)[0]
    default_scene = build_barchart(profile, 800)
    assert len(get_boxes(default_scene, democrat_color)) == bars.shaded()[0].sum() < 16
    assert len(get_boxes(default_scene, FOREGROUND)) == 1 + 2 * 16
    assert get_key_values(default_scene, "variable") == [bars.variables[j] for j in bars.order_bars()]

    options = BarchartOptions(
        reference_points=False, highlight=False, sort_clusters="label", sort_variables="table"
    )
    plain_scene = build_barchart(profile, 800, options=options)
    assert not len(get_boxes(plain_scene, FOREGROUND)) and not len(get_boxes(plain_scene, MUTED))
    assert get_key_values(plain_scene, "variable") == list(bars.variables)
    lengths = np.diff(get_boxes(plain_scene, democrat_color)[:, ::2]).ravel()
    np.testing.assert_allclose(lengths / lengths[0], bars.values[0] / bars.values[0, 0])


def test_highlighted_zero_bar_has_a_minimum_length():
    profile = cw.ClusterProfile(pd.DataFrame({"member": [False] * 4 + [True] * 4}), [0] * 4 + [1] * 4)
    ((left, _, right, _),) = get_boxes(build_barchart(profile, 600), cluster_colors(profile)[0])
    assert 1 <= right - left <= 2


def test_tree_shows_a_leaf_label_exactly_once(cars):
    tree = MergeTree.from_profile(cars)
    assert get_texts(build_tree_chart(cars, tree, 600)).count("wagon") == 1
    assert (
        get_texts(build_tree_chart(cars.merge(dict.fromkeys(cars.clusters, "cars")), tree, 600)).count(
            "wagon"
        )
        == 1
    )


def test_pages_partition_the_clusters():
    profile = cw.ClusterProfile(*many_clusters())
    for build_page in (
        lambda page: build_barchart(profile, 900, options=BarchartOptions(page=page)),
        lambda page: build_overview_chart(profile, 900, page=page),
    ):
        pages = get_key_values(build_page(0), "page")
        assert len(pages) > 1
        assert sorted(
            cluster for page in pages for cluster in get_key_values(build_page(page), "cluster")
        ) == list(range(200))


def test_the_overview_prints_s_in_each_cell(cars):
    scene, table = build_overview_chart(cars, 700), cars.specificity()
    cells = [target for target in scene.targets if len(target.key or ()) == 2]
    assert len(cells) == table.size
    for cell in cells:
        (cell_text,) = (t.text for t in scene.texts if cell.x0 < t.x < cell.x1 and cell.y0 < t.y < cell.y1)
        assert cell_text == f"{table.loc[cell.key['cluster'], cell.key['variable']]:.2f}"


def test_direction_is_visible_in_the_specificity_bars_and_the_overview():
    labels = np.arange(90) // 30
    profile = cw.ClusterProfile(
        pd.DataFrame({"up": labels, "down": -labels, "color": np.array(list("rgb"))[labels]}), labels
    )
    scene = build_specificity_chart(profile, 2, 400)
    text_by_y = {text.y: text.text for text in scene.texts if text.text in ("▲", "▼")}
    assert {t.text: text_by_y[t.y] for t in scene.texts if t.y in text_by_y and t.text.isalpha()} == {
        "up": "▲",
        "down": "▼",
    }
    overview = build_overview_chart(profile, 600)
    cell = next(target for target in overview.targets if target.key == {"cluster": 2, "variable": "down"})
    for color, expected in ((NEGATIVE, True), (POSITIVE, False)):
        assert (
            np.isclose(get_boxes(overview, color)[:, :2], [cell.x0 + 1, cell.y0 + 1]).all(axis=1).any()
            == expected
        )


def test_the_overview_has_the_best_variable_of_each_cluster(cars):
    best = cars.specificity(adjusted=True).idxmax(axis=1)
    assert set(best) <= set(get_key_values(build_overview_chart(cars, 700, top=2), "variable"))


def test_barchart_prints_means_in_their_units_and_incomplete_bases():
    is_member = pd.array([True] + [None] * 29 + [True, False] * 15, "boolean")
    table = pd.DataFrame({"price": np.arange(60) * 20.0, "member": is_member})
    scene = build_barchart(cw.ClusterProfile(table, np.arange(60) // 30), 700)
    assert {"290", "890", "100% n=1"} <= set(get_texts(scene))
    assert any("100% of 1 with a value" in target.tooltip for target in scene.targets)
    assert_readable(scene)


def test_labels_that_differ_only_in_the_middle_stay_distinct():
    template = "Thinking of your last flight, was the {} that we offered on board good enough?"
    table = pd.DataFrame({template.format(item): [0, 1, 2] * 9 for item in ("meal", "seat")})
    profile = cw.ClusterProfile(table, [0, 1, 2] * 9)
    for scene in (
        build_specificity_chart(profile, 0, 400),
        build_overview_chart(profile, 600),
        build_barchart(profile, 600),
    ):
        assert all(any(item in text for text in get_texts(scene)) for item in ("meal", "seat"))


@pytest.mark.parametrize(("labels", "against"), [([0] * 4, "all"), ([0] * 4, "rest"), ([0, 0, 1, 1], 0)])
def test_charts_say_when_there_is_nothing_to_compare(labels, against):
    profile = cw.ClusterProfile(pd.DataFrame({"x": list("aabb")}), labels)
    for scene in (
        build_specificity_chart(profile, 0, 500, against=against),
        build_distribution_chart(profile, 0, "x", 500, against=against),
    ):
        text = " ".join(get_texts(scene))
        assert "nothing to compare" in text
        assert "0.00" not in text


@pytest.mark.parametrize("width", [260, 600])
def test_options_are_side_by_side_as_shares_of_those_who_answered(width):
    games = [["Chess", "Go"]] * 45 + [["Go"]] * 15 + [None] * 40 + [["Poker"], ["Poker", "Go"]] * 50
    profile = cw.ClusterProfile(pd.DataFrame({"games": games}), np.arange(200) // 100)
    scene = build_distribution_chart(profile, 0, "games: Chess", width)
    assert sorted(get_key_values(scene, "variable")) == ["games: Chess", "games: Go", "games: Poker"]
    (y,) = (text.y for text in scene.texts if text.text == "Chess")
    assert [text.text for text in scene.texts if text.y == y] == ["Chess", "75%", "28%"]
    assert_readable(scene)


def test_every_cut_has_a_drag_target_when_merge_heights_tie():
    profile = cw.ClusterProfile(pd.DataFrame({"x": list("abcdef") * 3}), list("abcdef") * 3)
    bands = [
        target
        for target in build_tree_chart(profile, MergeTree.from_profile(profile), 600).targets
        if target.mode == "drag"
    ]
    assert [band.key["n_clusters"] for band in bands] == [6, 5, 4, 3, 2, 1]
    assert min(band.x1 - band.x0 for band in bands) > 4


def test_long_options_lose_their_common_start():
    options = [f"The Annual Championship of {sport}" for sport in ("Chess", "Go")]
    profile = cw.ClusterProfile(
        pd.DataFrame({"events": [options, options[:1], options[1:]] * 20}), [0, 1] * 30
    )
    chart = build_distribution_chart(profile, 0, profile.variables[0].name, 400)
    assert {"…Chess", "…Go"} <= set(get_texts(chart))
