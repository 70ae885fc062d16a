from functools import cache

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.charts.latent import build_density_chart
from clamix_widgets.charts.ratings import (
    build_corrected_chart,
    build_probability_chart,
    build_stacked_chart,
    build_usage_chart,
    get_level_shades,
)
from clamix_widgets.explain.ratings import Ratings
from clamix_widgets.scene.theme import FOREGROUND, NEGATIVE, POSITIVE, get_palette_color
from tests.scenes import assert_readable

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ITEMS = cw.datasets.make_ratings(300).filter(like="burger:")
TEXT_LEVELS = [
    f"{level} with the statement" for level in ("Strongly disagree", "Disagree", "Agree", "Strongly agree")
]
RNG = np.random.default_rng(0)
QUESTION = "To what extent would you say that the following describes the brand? {}"
CASES = {
    "survey": (ITEMS, 3, None),
    "words": (
        ITEMS.fillna(4).map(lambda x: TEXT_LEVELS[x // 2]).rename(columns=QUESTION.format),
        4,
        TEXT_LEVELS,
    ),
    "many components": (ITEMS, 25, None),
    "many items": (pd.DataFrame(RNG.integers(0, 11, (60, 120))), 2, None),
    "a hundred levels": (pd.DataFrame(RNG.integers(0, 101, (60, 3))), 2, range(101)),
    "two levels": (ITEMS.fillna(4) > 4, 2, None),
    "straight-liners": (pd.DataFrame(np.repeat([[-3], [0], [3]], 5, axis=0) * np.ones(4)), 3, None),
    "one level": (pd.DataFrame(np.ones((9, 2))), 1, None),
}


@cache
def fit_ratings(case):
    table, n_components, levels = CASES[case]
    mixture = cw.OrdinalMixture(n_components, levels=levels, n_init=2, tol=1e-4).fit(table)
    return Ratings.from_profile(cw.ClusterProfile(table.assign(half=np.arange(len(table)) % 2), mixture))


def get_rectangles(scene, color, opacity=1.0):
    """Return the largest layer of `color` and `opacity`, with shape (n_rectangles, 4, 2)."""
    layers = [layer for layer in scene.layers if (layer.color, layer.opacity) == (color, opacity)]
    return max(layers, key=lambda layer: len(layer.points)).points.reshape(-1, 4, 2)


@pytest.mark.parametrize("width", [320, 600, 1300])
@pytest.mark.parametrize("case", CASES)
def test_every_chart_is_readable(case, width):
    ratings = fit_ratings(case)
    for build_chart in (
        build_stacked_chart,
        build_probability_chart,
        build_usage_chart,
        build_corrected_chart,
    ):
        assert_readable(build_chart(ratings, width))
    assert_readable(build_density_chart(ratings, width, ratings.items[0]))


def test_stacked_bars_diverge_at_the_scale_midpoint():
    ratings = fit_ratings("words")
    scene, (_, opacities) = build_stacked_chart(ratings, 1300), get_level_shades(4)
    low, high = get_rectangles(scene, NEGATIVE, opacities[1]), get_rectangles(scene, POSITIVE, opacities[2])
    np.testing.assert_allclose(low[:, 1, 0], high[:, 0, 0])
    assert len(np.unique(high[:, 0, 0].round(6))) == 4
    lengths, probabilities = np.ptp(high[..., 0], axis=1), ratings.probabilities[..., 2].ravel()
    np.testing.assert_allclose(lengths / lengths.max(), probabilities / probabilities.max(), atol=1e-9)


@pytest.mark.parametrize(
    ("build_chart", "values"), [(build_probability_chart, "probabilities"), (build_usage_chart, "usage")]
)
def test_bar_heights_are_proportional_to_shares(build_chart, values):
    ratings = fit_ratings("survey")
    heights = np.ptp(get_rectangles(build_chart(ratings, 900), get_palette_color(1))[..., 1], axis=1)
    shares = getattr(ratings, values)[1].ravel()
    np.testing.assert_allclose(heights / heights.max(), shares / shares.max(), atol=1e-9)


def test_corrected_bars_point_up_for_ratios_above_one():
    ratings = fit_ratings("survey")
    scene = build_corrected_chart(ratings, 900)
    bars, lines = get_rectangles(scene, get_palette_color(2)), get_rectangles(scene, FOREGROUND, 0.7)
    assert set(bars[:, 0, 1]) == set(lines[..., 1].ravel())
    np.testing.assert_array_equal(bars[:, 2, 1] < bars[:, 0, 1], ratings.corrected[2].ravel() > 1)


def test_area_between_thresholds_is_the_answer_probability():
    ratings = fit_ratings("survey")
    scene, areas = build_density_chart(ratings, 900, "burger: tasty"), []
    for color, opacity in list(zip(*get_level_shades(7), strict=True))[1:-1]:
        x, y = max(
            (layer for layer in scene.layers if (layer.color, layer.opacity) == (color, opacity)),
            key=lambda layer: layer.lengths[0],
        ).points.T
        areas.append(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)))
    probabilities = ratings.probabilities[:, 0, 1:-1].sum(axis=0)
    np.testing.assert_allclose(areas / np.sum(areas), probabilities / probabilities.sum(), rtol=0.01)


def test_pages_partition_the_items():
    ratings = fit_ratings("many items")
    pages = [build_stacked_chart(ratings, 900, page).targets for page in range(4)]
    labeled_items = [
        target.key["item"] for targets in pages for target in targets if list(target.key) == ["item"]
    ]
    assert labeled_items == list(ratings.items)


def test_scale_usage_is_labelled_as_fitted_with_the_counts_beside_it():
    ratings = fit_ratings("survey")
    answers = ITEMS[ratings.model.labels_ == 0].stack().dropna()
    tooltip = next(t.tooltip for t in build_usage_chart(ratings, 800).targets if "all items" in t.tooltip)
    assert f"4: {ratings.usage[0, 3]:.0%} fitted, {(answers == 4).mean():.0%} counted" in tooltip
