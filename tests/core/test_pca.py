import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from clamix_widgets.core.pca import MAX_DENSE_FEATURES, compute_principal_axes, impute_missing


def make_correlated_rows(n_rows=200, n_columns=5):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_columns)) @ rng.normal(size=(n_columns, n_columns))


@pytest.mark.parametrize("data", ["volunteers", "auto", "nclus"])
def test_agrees_with_r(shared, data):
    reference = json.loads((shared / "reference/kcca.json").read_text())
    X = pd.read_csv(shared / f"reference/{data}.csv")[reference["variables"][data]].to_numpy(float)
    actual, expected = compute_principal_axes(X), reference["pca"][data]
    loadings = np.transpose(expected["loadings"])
    assert_allclose(actual.variances * len(X) / (len(X) - 1), expected["variances"])
    assert_allclose(actual.axes[: len(loadings)], loadings, atol=1e-9)
    assert_allclose(actual.project(X[:5], [0, 1]), expected["scores_first_5_rows"], atol=1e-9)


def test_weights_match_repeated_rows():
    X, weights = make_correlated_rows(), np.arange(200) % 4
    weighted, repeated = compute_principal_axes(X, weights), compute_principal_axes(X.repeat(weights, axis=0))
    assert_allclose(weighted.variances, repeated.variances)
    assert_allclose(weighted.axes, repeated.axes, atol=1e-9)


def test_large_offset_preserves_variances():
    X = make_correlated_rows()
    assert_allclose(compute_principal_axes(X + 1e9).variances, compute_principal_axes(X).variances, rtol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_iterative_solver_matches_full_decomposition(container):
    X = make_correlated_rows(60, MAX_DENSE_FEATURES + 20) * (np.arange(MAX_DENSE_FEATURES + 20) % 7 == 0)
    truncated, full = compute_principal_axes(container(X), n_largest=3), compute_principal_axes(X)
    assert_allclose(truncated.variance_ratios, full.variance_ratios[:3], rtol=1e-6)
    assert_allclose(truncated.axes, full.axes[:3], atol=1e-4)


def test_missing_value_is_imputed_by_regression():
    x = np.linspace(0, 1, 50)
    X = np.column_stack([x, 2 * x + 1])
    incomplete = X.copy()
    incomplete[3, 1] = np.nan
    assert_allclose(impute_missing(incomplete, compute_principal_axes(X)), X, atol=0.01)
