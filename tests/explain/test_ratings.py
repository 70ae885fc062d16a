import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import clamix_widgets as cw
from clamix_widgets.explain.ratings import Ratings

SURVEY = cw.datasets.make_ratings(400)
ITEMS = SURVEY.filter(like="burger:")


@pytest.fixture(scope="module")
def mixture():
    return cw.OrdinalMixture(3, n_init=3).fit(ITEMS)


def test_unmerged_clusters_are_the_components(mixture):
    ratings = Ratings.from_profile(cw.ClusterProfile(SURVEY, mixture))
    np.testing.assert_allclose(ratings.probabilities, mixture.probabilities_)
    np.testing.assert_allclose(ratings.corrected, mixture.corrected_profiles_)
    np.testing.assert_allclose(ratings.compute_moments(2), [mixture.means_[:, 2], mixture.stds_[:, 2]])


def test_a_merged_cluster_is_the_mixture_of_its_components(mixture):
    ratings = Ratings.from_profile(cw.ClusterProfile(SURVEY, mixture).merge({0: "both", 2: "both"}))
    merged_index = ratings.profile.get_cluster_index("both")
    expected = np.average(mixture.probabilities_[[0, 2]], axis=0, weights=mixture.weights_[[0, 2]])
    np.testing.assert_allclose(ratings.probabilities[merged_index], expected)

    points = np.linspace(-20, 30, 20_001)
    density = ratings.compute_density(0, points)[merged_index]
    cumulative = np.interp(mixture.thresholds_, points, cumulative_trapezoid(density, points, initial=0))
    np.testing.assert_allclose(cumulative, expected[0].cumsum()[:-1], atol=1e-5)
    mean, std = (moment[merged_index] for moment in ratings.compute_moments(0))
    assert mean == pytest.approx(np.average(points, weights=density))
    assert std**2 == pytest.approx(np.average((points - mean) ** 2, weights=density))


def test_unassigned_rows_have_no_component(mixture):
    profile = cw.ClusterProfile(ITEMS.reindex(range(410)), mixture)
    assert profile.clusters == (0, 1, 2, -1)
    assert Ratings.from_profile(profile).cluster_indices.tolist() == [0, 1, 2]


def test_a_mixture_at_the_end_of_a_pipeline():
    selector = make_column_transformer(("passthrough", list(ITEMS)), verbose_feature_names_out=False)
    pipeline = make_pipeline(selector.set_output(transform="pandas"), cw.OrdinalMixture(2, n_init=1))
    assert Ratings.from_profile(cw.ClusterProfile(SURVEY, pipeline.fit(SURVEY))).items == tuple(ITEMS)


def test_labels_without_a_mixture_raise_an_error(mixture):
    with pytest.raises(TypeError, match="fitted mixture itself"):
        Ratings.from_profile(cw.ClusterProfile(SURVEY, mixture.labels_))
