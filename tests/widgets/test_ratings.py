import pytest

import clamix_widgets as cw

SURVEY = cw.datasets.make_ratings(300)


def fit_mixture(brand, n_components):
    return cw.OrdinalMixture(n_components, n_init=2).fit(SURVEY.filter(like=f"{brand}:"))


@pytest.fixture(scope="module")
def profile():
    return cw.ClusterProfile(SURVEY, fit_mixture("burger", 3))


def test_item_and_selected_variable_are_synchronized(profile):
    chart = cw.RatingsChart(profile, cw.Selection(variable="burger: fast"), chart="density")
    assert "burger: fast" in chart.scene().title
    chart._handle_pick({"cluster": 2, "item": "burger: spicy"})
    assert (chart.selection.cluster, chart.selection.variable) == (2, "burger: spicy")
    chart.selection.variable = "age"
    assert "burger: spicy" in chart.scene().title


@pytest.mark.parametrize("kind", cw.RatingsChart.chart.values)
def test_merges_and_names_appear_in_every_chart(profile, kind):
    chart = cw.RatingsChart(profile, chart=kind)
    chart.selection.merge([0, 1], "mild")
    assert {text.text for text in chart.scene().texts if text.bold} - {chart.scene().title} == {
        "mild",
        "Cluster 2",
    }


def test_tab_is_offered_only_for_a_mixture(profile):
    explorer = cw.explore(SURVEY, profile.model)
    chart = explorer.view("Ratings")
    chart.chart, chart.item = "density", "burger: fast"
    explorer.selection.solution = fit_mixture("sandwich", 2)
    assert "sandwich: " in chart.scene().title and not chart.error
    explorer.view("Crosstab")
    explorer.selection.solution = SURVEY["region"]
    assert "Ratings" not in explorer.tabs


def test_mixture_fitted_on_an_array():
    answers = SURVEY.filter(like="burger:").fillna(4).to_numpy(int)
    chart = cw.RatingsChart(cw.ClusterProfile(answers, cw.OrdinalMixture(2, n_init=1).fit(answers)))
    chart._handle_pick({"item": 3})
    assert (chart.item, chart.selection.variable) == (3, 3)


def test_invalid_input_raises(profile):
    with pytest.raises(ValueError, match="no item 'age'"):
        cw.RatingsChart(profile, item="age")
    with pytest.raises(TypeError, match="fitted mixture itself"):
        cw.RatingsChart(cw.ClusterProfile(SURVEY, "region"))
