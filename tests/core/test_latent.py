import numpy as np
import pytest
from scipy import optimize, stats

from clamix_widgets.core.ordinal import latent
from clamix_widgets.core.ordinal.answers import Answers, deduplicate_rows


def fit_latent_gaussians(counts, steps=60):
    shift, slope = latent.estimate_from_moments(counts)
    log_likelihoods = []
    for _ in range(steps):
        log_p = latent.compute_log_probabilities(shift, slope, counts.shape[-1])
        log_likelihoods.append((counts * log_p).sum(axis=-1))
        shift, slope = latent.update_parameters(counts, shift, slope, log_p)
    return shift, slope, np.array(log_likelihoods)


def test_probabilities_are_areas_between_thresholds():
    areas = np.diff(stats.norm(0.7, 1.6).cdf([-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf]))
    log_p = latent.compute_log_probabilities(np.array(0.7 / 1.6), np.array(1 / 1.6), 5)
    np.testing.assert_allclose(np.exp(log_p), areas)


@pytest.mark.parametrize("side", [-1, 1])
def test_tail_probabilities_are_precise(side):
    log_p = latent.compute_log_probabilities(np.array(side * 60.0), np.array(10.0), 7)[::side]
    np.testing.assert_allclose(log_p[:-1], stats.norm.logcdf([-85, -75, -65, -55, -45, -35]))


def test_newton_matches_scipy_minimize():
    counts = np.random.default_rng(0).integers(1, 50, (5, 6)).astype(float)
    *_, log_likelihoods = fit_latent_gaussians(counts, steps=8)
    for row, actual in zip(counts, log_likelihoods[-1], strict=True):
        best = optimize.minimize(
            lambda x, row=row: -row @ latent.compute_log_probabilities(x[0], np.exp(x[1]), 6), [0.0, 0.0]
        )
        assert actual == pytest.approx(-best.fun, abs=1e-7)


@pytest.mark.parametrize("n_levels", [1, 2, 3, 7, 101])
def test_likelihood_never_decreases_on_degenerate_counts(n_levels):
    rng = np.random.default_rng(1)
    counts = rng.exponential(size=(300, n_levels)) ** 6 * (rng.random((300, n_levels)) < 2 / n_levels)
    shift, slope, log_likelihoods = fit_latent_gaussians(counts, steps=25)
    assert np.isfinite([shift, slope]).all()
    assert (np.diff(log_likelihoods, axis=0) >= -1e-9 * np.abs(log_likelihoods[1:])).all()


@pytest.mark.parametrize("n_rows", [5, 20_000])
def test_packed_e_step_matches_dense(n_rows):
    rng = np.random.default_rng(2)
    codes, weights = rng.integers(0, 5, (n_rows, 7), dtype=np.uint8), rng.random(n_rows)
    log_p, log_weights = np.log(rng.dirichlet(np.ones(4), (2, 3, 7))), np.log(rng.dirichlet(np.ones(3), 2))
    likelihoods, sizes, counts = Answers(codes, weights, 4).compute_expectations(log_weights, log_p)

    one_hot = np.eye(5)[codes][..., :4]
    joint = np.exp(np.einsum("ril,mcil->mcr", one_hot, log_p) + log_weights[..., None])
    shares = joint / joint.sum(axis=1, keepdims=True) * weights
    np.testing.assert_allclose(likelihoods, np.log(joint.sum(axis=1)) @ weights)
    np.testing.assert_allclose(sizes, shares.sum(axis=2))
    np.testing.assert_allclose(counts, np.einsum("mcr,ril->mcil", shares, one_hot))


def test_deduplication_compares_all_items_of_wide_rows():
    codes = np.eye(70, dtype=np.uint8)[[69, 0, 69, 35, 0, 69]] * 7
    rows, weights = deduplicate_rows(codes, np.arange(6.0), 7)
    assert dict(zip(rows.argmax(axis=1), weights, strict=True)) == {0: 5, 35: 3, 69: 7}
