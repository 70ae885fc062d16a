import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from clamix_widgets import ClusterProfile, Distributions


def test_bar_labels_and_values_for_each_variable_kind():
    table = pd.DataFrame(
        {
            "owner": ["yes", "no", "no", "no", "yes", "yes", None, "no"],
            "engine": ["std"] * 6 + ["turbo"] * 2,
            "body": list("aabcabcc"),
            "size": pd.Categorical(list("SSSMLLLL"), list("SML"), ordered=True),
            "ticked": ["x", None, None, None, "x", "x", "x", None],
        }
    )
    bars = ClusterProfile(table, [0] * 4 + [1] * 4).bars()
    assert bars.labels == ("owner", "engine: turbo", "body: a", "body: b", "body: c", "size → L", "ticked: x")
    assert_allclose(
        bars.values,
        [[1 / 4, 0, 1 / 2, 1 / 4, 1 / 4, 1 / 8, 1 / 4], [2 / 3, 1 / 2, 1 / 4, 1 / 4, 1 / 2, 1, 3 / 4]],
    )
    assert_allclose(bars.reference[:, 0], 3 / 7)
    assert (bars.format_value(0, 0), bars.format_value(1, 5)) == ("25%", "3.0 of 3 (about L)")


def test_outlier_is_clipped_on_the_scale_but_included_in_the_mean():
    price = np.r_[np.linspace(0, 100, 199), 1e7]
    bars = ClusterProfile({"price": price}, np.arange(200) >= 100).bars()
    assert_allclose(bars.values[:, 0], [0.25, 0.75], atol=0.01)
    assert float(bars.format_value(1, 0).replace(",", "")) == pytest.approx(price[100:].mean(), abs=1)


def test_only_the_common_values_of_a_nominal_variable_get_bars():
    towns = np.repeat(list("abcdefghij"), [9, 1, 8, 1, 7, 1, 6, 5, 1, 4])
    bars = ClusterProfile({"town": towns}, np.arange(len(towns)) % 2).bars()
    assert bars.labels == tuple(f"town: {name}" for name in "aceghj")


def test_a_distribution_gives_a_bar_for_each_category():
    units = Distributions({"age": pd.DataFrame({"young": [30, 10, 0], "old": [10, 30, 20]})})
    bars = ClusterProfile(units, [0, 1, 1]).bars("rest")
    assert_allclose(bars.values, [[3 / 4, 1 / 4], [1 / 6, 5 / 6]])
    assert_allclose(bars.reference, bars.values[::-1])


def test_shading_uses_either_threshold_inclusively():
    shares = {"absolute": (95, 45), "relative": (15, 5), "neither": (55, 45)}
    table = {name: np.r_[np.arange(100) < a, np.arange(100) < b] for name, (a, b) in shares.items()}
    bars = ClusterProfile(table, np.arange(200) // 100).bars()
    assert bars.shaded().tolist() == [[True, True, False]] * 2
    assert bars.shaded(absolute=0.3)[0].tolist() == [False, True, False]
    assert bars.shaded(relative=0.1)[0].tolist() == [True, True, True]


@pytest.mark.parametrize("n_clusters", [2, 4])
def test_only_background_bars_are_tested(n_clusters):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, n_clusters, 400)
    table = pd.DataFrame(
        {
            "used": labels % 2,
            "share": rng.random(400) < 0.4 + 0.2 * (labels == 0),
            "rating": rng.integers(1, 6, 400),
        }
    )
    share = stats.chi2_contingency(pd.crosstab(labels, table["share"])).pvalue
    rating = stats.kruskal(*(group for _, group in table["rating"].groupby(labels))).pvalue
    for weights in (None, np.full(400, 1000.0)):
        bars = ClusterProfile(table, labels, weights, inputs=["used"]).bars()
        assert_allclose(bars.p_values, [np.nan, 2 * share, rating])
        assert bars.shaded().tolist() == [[True, True, False]] * n_clusters


def test_bar_and_cluster_orders():
    table = pd.DataFrame({"a": [1, 1, 1, 0, 0, 0, 1], "b": [0, 0, 1, 0, 1, 0, 0], "c": [1, 1, 1, 0, 0, 1, 1]})
    bars = ClusterProfile(table, [0, 0, 1, 2, 2, 2, -1]).bars()
    assert bars.order_clusters("mean").tolist() == [2, 0, 1, 3]
    assert bars.order_clusters("size").tolist() == [2, 0, 1, 3]
    assert bars.order_clusters("label").tolist() == [0, 1, 2, 3]
    assert bars.order_bars("overall").tolist() == [2, 0, 1]
    assert bars.order_bars("similarity").tolist() == [1, 0, 2]
    assert bars.order_bars("specificity")[0] == 0
    with pytest.raises(ValueError, match="by must be one of 'similarity'"):
        bars.order_bars("name")
