import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import clamix_widgets as cw
from clamix_widgets import PrincipalSubspace

POINTS = [[3, 3], [0, 2], [-1, -1], [2, 0]]


def make_collinear_table(n_rows=400):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, n_rows))
    return pd.DataFrame({"a": a, "b": b, "sum": a + b + rng.normal(0, 0.01, n_rows)})


@parametrize_with_checks([PrincipalSubspace(), PrincipalSubspace(keep="largest", scale=True)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_four_point_example():
    assert_allclose(PrincipalSubspace(2, keep="largest").fit(POINTS).eigenvalues_, [4, 1])
    smallest = PrincipalSubspace()
    assert_allclose(smallest.fit_transform(POINTS)[:, 0], np.sqrt(2) * np.array([0, -1, 0, 1]), atol=1e-12)
    assert_allclose(smallest.eigenvalues_, [1])


def test_largest_components_match_pca():
    X = make_collinear_table()
    model, reference = PrincipalSubspace(2, keep="largest").fit(X), PCA(2).fit(X)
    assert_allclose(model.transform(X), reference.transform(X), atol=1e-9)
    assert_allclose(model.explained_variance_ratio_, reference.explained_variance_ratio_)


def test_smallest_component_finds_constraint_with_missing_values():
    X = make_collinear_table(4000)
    incomplete = X.mask(np.random.default_rng(1).random(X.shape) < 0.05)
    model = PrincipalSubspace().fit(incomplete)
    loadings = model.loadings_.iloc[:, 0]
    assert_allclose(loadings / loadings["a"], [1, 1, -1], atol=0.05)
    assert np.abs(model.transform(incomplete)).max() < 0.3


def test_one_hot_sum_is_not_a_component():
    X = make_collinear_table().drop(columns="sum").assign(kind=list("wxyz") * 100)
    model = PrincipalSubspace().fit(X)
    assert model.eigenvalues_[0] > 0.1
    assert list(model.loadings_.index) == ["a", "b", "kind: w", "kind: x", "kind: y", "kind: z"]
    with pytest.warns(cw.UnseenValueWarning, match="never seen"):
        assert np.isfinite(model.transform(X.assign(kind="never seen"))).all()


def test_mixed_table_in_pipeline():
    cars = cw.datasets.load_cars().assign(constant=1, serial=range(205))
    before = cars.copy()
    pipeline = make_pipeline(PrincipalSubspace(3, keep="largest"), cw.KCCA(3, random_state=0)).fit(cars)
    assert set(pipeline[0].excluded_) == {"constant", "serial"}
    assert len(set(pipeline.predict(cars))) == 3
    pd.testing.assert_frame_equal(cars, before)


@pytest.mark.parametrize("dtype", [int, float, "Float64"])
def test_numeric_fast_path_equals_the_inferred_schema(dtype):
    X = pd.DataFrame(make_collinear_table().mul(100).round().to_numpy()).astype(dtype)
    fast, inferred = (PrincipalSubspace(2, schema=schema).fit(X) for schema in (None, cw.infer_schema(X)))
    assert_allclose(fast.transform(X), inferred.transform(X.astype(str)), atol=1e-9)
    assert_allclose(fast.transform(X.astype(str)), inferred.transform(X), atol=1e-9)
    assert cw.Schema.from_dict(fast.schema_.to_dict()) == fast.schema_


def test_weights_are_matched_by_index():
    X, weights = make_collinear_table(), pd.Series(np.arange(400) % 3)
    weighted = PrincipalSubspace(2).fit(X, sample_weight=weights[::-1])
    assert_allclose(
        weighted.eigenvalues_, PrincipalSubspace(2).fit(X.loc[X.index.repeat(weights)]).eigenvalues_
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 3}, "more than the 2"),
        ({"keep": "biggest"}, "'smallest'"),
        ({"scale": "yes"}, "scale"),
    ],
)
def test_invalid_parameter_raises(options, message):
    with pytest.raises(ValueError, match=message):
        PrincipalSubspace(**options).fit(POINTS)
