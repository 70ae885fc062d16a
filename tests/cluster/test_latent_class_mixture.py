"""The latent class mixture: agreement with peers, recovery of clusters, and degenerate input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks
from stepmix import StepMix

from benchmarks.tables import make_mixed_table as make_benchmark_table
from clamix_widgets import LatentClassMixture
from clamix_widgets.core.mixture import data as mixture_data

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MAXIMUM_LIKELIHOOD = {"robust": False, "prior_strength": 0, "tol": 1e-9, "max_iter": 2000}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Column types and starts depend on the rows, which repeats change."
}


def make_mixed_table(rng, n_rows, shares, missing_rate=0.0, noise_count=0):
    classes = rng.choice(len(shares), n_rows, p=shares)
    centers = 5.0 * np.array([[0, 0, 0], [1, 0, 1], [0, 1, 1], [1, 1, -1]])
    numbers = centers[classes] + rng.normal(size=(n_rows, 3))
    is_typical = rng.random(n_rows) < 0.8
    table = pd.DataFrame(
        {
            "length": numbers[:, 0],
            "age": numbers[:, 1],
            "spend": np.exp(numbers[:, 2] / 2) * (rng.random(n_rows) < 0.7),
            "region": np.array(list("nesw"))[np.where(is_typical, classes, rng.integers(4, size=n_rows))],
            "member": rng.random(n_rows) < np.where(classes % 2, 0.9, 0.2),
            "rating": np.clip(np.round(1 + classes + rng.normal(0, 0.8, n_rows)), 1, 5),
        }
        | {f"noise{index}": rng.normal(size=n_rows) for index in range(noise_count)}
    )
    return table.mask(rng.random(table.shape) < missing_rate), classes


@parametrize_with_checks(
    [LatentClassMixture(2, covariance_type="diag")], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
@pytest.mark.filterwarnings("ignore::clamix_widgets.UnseenValueWarning")
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_agrees_with_gaussian_mixture(covariance_type):
    X = make_blobs(600, 3, centers=3, cluster_std=[1, 2, 3], random_state=2)[0]
    actual = LatentClassMixture(3, covariance_type=covariance_type, **MAXIMUM_LIKELIHOOD).fit(X)
    expected = GaussianMixture(
        3, covariance_type=covariance_type, tol=1e-9, max_iter=2000, random_state=0
    ).fit(X)
    order = np.argsort(-expected.weights_)
    assert_allclose(actual.weights_, expected.weights_[order], atol=1e-3)
    assert_allclose(actual.means_, expected.means_[order], atol=1e-2)
    assert_allclose(actual.predict_proba(X), expected.predict_proba(X)[:, order], atol=1e-2)
    assert actual.score(X) == pytest.approx(expected.score(X), abs=1e-4)
    assert actual.bic(X) == pytest.approx(expected.bic(X), abs=0.1)
    assert actual.icl(X) == pytest.approx(
        expected.bic(X) - 2 * np.log(expected.predict_proba(X).max(axis=1)).sum(), abs=0.5
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_agrees_with_stepmix_on_mixed_columns_with_missing_values():
    table = make_mixed_table(np.random.default_rng(0), 500, [0.6, 0.4], missing_rate=0.1)[0]
    table = table[["length", "age", "region", "rating"]].dropna(how="all")
    codes = table.assign(
        region=table["region"].map(dict(zip("nesw", range(4), strict=True))), rating=table["rating"] - 1
    )
    measurement = {
        "numbers": {"model": "gaussian_diag_nan", "n_columns": 2},
        "levels": {"model": "categorical_nan", "n_columns": 2},
    }
    expected = StepMix(2, measurement=measurement, n_init=3, random_state=0, progress_bar=0, verbose=0)
    expected.fit(codes.to_numpy(float))
    actual = LatentClassMixture(2, covariance_type="diag", **MAXIMUM_LIKELIHOOD).fit(table)
    order = np.argsort(-expected.weights_)
    assert actual.score(table) == pytest.approx(expected.score(codes.to_numpy(float)), abs=1e-3)
    assert_allclose(
        actual.predict_proba(table), expected.predict_proba(codes.to_numpy(float))[:, order], atol=1e-2
    )


def test_missing_correlated_numbers_are_integrated_out():
    rng = np.random.default_rng(0)
    X = make_blobs(200, 4, centers=2, random_state=0)[0] @ rng.normal(size=(4, 4))
    X[rng.random(X.shape) < 0.25] = np.nan
    X = X[~np.isnan(X).all(axis=1)]
    mixture = LatentClassMixture(2, covariance_type="full", **MAXIMUM_LIKELIHOOD).fit(X)
    scales = np.array([column.scale for column in mixture._columns.numeric])
    means, covariances = mixture.means_.to_numpy(), mixture._parameters.covariances * np.outer(scales, scales)

    def compute_scores(means, covariances):
        log_densities = [
            [
                multivariate_normal.logpdf(row[mask], mean[mask], covariance[np.ix_(mask, mask)])
                for mean, covariance in zip(means, covariances, strict=True)
            ]
            for row, mask in zip(X, ~np.isnan(X), strict=True)
        ]
        return logsumexp(np.log(mixture.weights_) + log_densities, axis=1)

    scores = compute_scores(means, covariances)
    assert_allclose(mixture.score_samples(X), scores, rtol=1e-8)
    # EM has found a maximum of that likelihood.
    for step in (-0.05, 0.05):
        assert compute_scores(means + step, covariances).sum() < scores.sum()
        assert compute_scores(means, covariances * (1 + step)).sum() < scores.sum()


def test_density_of_a_logged_column_integrates_to_one():
    amounts = pd.DataFrame({"amount": np.random.default_rng(0).lognormal(3, 0.8, 2000)})
    mixture = LatentClassMixture(1).fit(amounts)
    grid = pd.DataFrame({"amount": np.linspace(0, amounts["amount"].quantile(0.997), 5000)})
    assert mixture.means_["amount"][0] == pytest.approx(np.exp(3), rel=0.06)
    assert np.trapezoid(np.exp(mixture.score_samples(grid)), grid["amount"]) == pytest.approx(1, abs=0.01)


def test_blocks_give_the_same_fit_as_cached_features(monkeypatch):
    table = make_mixed_table(np.random.default_rng(0), 700, [0.5, 0.5], missing_rate=0.1)[0]
    expected = LatentClassMixture(2, covariance_type="full").fit(table).predict_proba(table)
    monkeypatch.setattr(mixture_data, "_MAX_CACHED_CELLS", 0)
    monkeypatch.setattr(mixture_data, "_BLOCK_CELLS", 0)
    assert_allclose(
        LatentClassMixture(2, covariance_type="full").fit(table).predict_proba(table), expected, atol=1e-8
    )


@pytest.mark.parametrize("seed", range(3))
def test_finds_unequal_clusters_among_noise_and_gaps(seed):
    table, classes = make_mixed_table(np.random.default_rng(seed), 1200, [0.75, 0.17, 0.05, 0.03], 0.03, 8)
    mixture = LatentClassMixture().fit(table)
    assert mixture.n_components_ == 4
    assert adjusted_rand_score(classes, mixture.labels_) > 0.95
    assert_array_equal(mixture.predict(table), mixture.labels_)


def test_finds_many_clusters_that_each_column_barely_shows():
    table, classes = make_benchmark_table(10_000, 25, 20)
    mixture = LatentClassMixture().fit(table)
    assert 18 <= mixture.n_components_ <= 22
    # The groups overlap: the true count gives 0.62.
    assert adjusted_rand_score(classes, mixture.labels_) > 0.55


@pytest.mark.parametrize(("load", "min_rand"), [(load_wine, 0.85), (load_iris, 0.9)])
def test_finds_the_classes_of_real_tables(load, min_rand):
    X, classes = load(return_X_y=True)
    assert adjusted_rand_score(classes, LatentClassMixture(3).fit_predict(X)) > min_rand


NOISE = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated": lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "spiked": lambda rng, shape: rng.lognormal(3, 1, shape) * (rng.random(shape) < 0.4),
    "rounded": lambda rng, shape: rng.normal(0, 3, shape).round(),
    "ratings": lambda rng, shape: rng.integers(1, 6, shape),
    "outlier": lambda rng, shape: np.vstack([rng.normal(size=shape), np.full(shape[1], 1e9)]),
    "duplicated": lambda rng, shape: rng.normal(size=shape)[:, [0, 0, 1, 1]],
}


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize("n_rows", [100, 800])
def test_noise_is_one_component(kind, n_rows):
    assert (
        LatentClassMixture().fit(NOISE[kind](np.random.default_rng(n_rows), (n_rows, 4))).n_components_ == 1
    )


def test_a_cloud_is_sliced_evenly():
    mixture = LatentClassMixture(4).fit(np.random.default_rng(0).normal(size=(1000, 3)))
    assert mixture.is_sliced_
    assert np.bincount(mixture.labels_).min() > 150


def test_a_row_without_values_is_unassigned():
    table = make_mixed_table(np.random.default_rng(0), 200, [0.5, 0.5])[0].reindex(range(203))
    mixture = LatentClassMixture(2).fit(table)
    assert np.flatnonzero(mixture.labels_ == -1).tolist() == [200, 201, 202]
    assert_allclose(mixture.predict_proba(table)[-1], mixture.weights_)


@pytest.mark.parametrize("n_components", ["auto", 2, 6])
@pytest.mark.parametrize("n_rows", [6, 13, 300])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_degenerate_columns_stay_finite(n_components, n_rows, scale):
    x, y = np.random.default_rng(0).normal(size=(2, n_rows)) * scale
    rare = np.arange(n_rows) == 0
    table = pd.DataFrame({"x": x, "copy": x, "y": y, "sum": x + y, "constant": 1.0, "rare": rare})
    table["sparse"] = np.where(np.arange(n_rows) < 2, y, np.nan)
    mixture = LatentClassMixture(n_components).fit(table)
    assert np.isfinite([mixture.bic(table), mixture.icl(table)]).all()
    assert_allclose(mixture.predict_proba(table).sum(axis=1), 1)
    assert len(set(mixture.labels_)) == mixture.n_components_


def test_weights_set_the_shares_and_their_scale_does_not_matter():
    table, classes = make_mixed_table(np.random.default_rng(0), 400, [0.5, 0.5])
    weights = np.where(classes, 1.0, 3.0)
    first, second = (LatentClassMixture().fit(table, sample_weight=weights * scale) for scale in (1, 1e6))
    assert first.weights_[0] == pytest.approx(weights[classes == 0].sum() / weights.sum(), abs=0.01)
    assert_allclose(first.predict_proba(table), second.predict_proba(table), atol=1e-8)


def test_rows_with_weight_zero_do_not_shape_the_fit():
    X = make_blobs(300, centers=[[0, 0], [9, 0], [0, 9]], shuffle=False, random_state=0)[0]
    assert LatentClassMixture().fit(X, sample_weight=np.arange(300) < 200).n_components_ == 2


def test_the_seed_does_not_matter_for_a_small_table():
    X = load_wine().data
    assert_array_equal(*(LatentClassMixture(random_state=seed).fit_predict(X) for seed in (0, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 5}, "4 distinct rows"),
        ({"n_components": "many"}, "n_components"),
        ({"covariance_type": "tied"}, "covariance_type"),
        ({"prior_strength": -1}, "prior_strength"),
        ({"min_components": 3, "max_components": 2}, "max_components"),
    ],
)
def test_invalid_parameters_are_named(options, message):
    table = pd.DataFrame({"a": list("xxyy") * 5, "b": list("uvuv") * 5})
    with pytest.raises(ValueError, match=message):
        LatentClassMixture(**options).fit(table)
