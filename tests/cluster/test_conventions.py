"""Conventions that all estimators share: weights, seeds and schemas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import clamix_widgets as cw

RNG = np.random.default_rng(0)
SHUFFLED = pd.DataFrame(RNG.integers(1, 6, (80, 3)), RNG.permutation(80), list("abc"))
WEIGHTS = 4.0 ** SHUFFLED["a"] * RNG.uniform(1, 2, 80)
SEEDED = [
    cw.KCCA(4, n_init=1),
    cw.NeuralGas(4, n_init=1),
    cw.Leaders(4, n_init=1),
    cw.OrdinalMixture(2, n_init=1, tol=1e-3),
]
RESULTS = {
    SEEDED[0]: lambda model: model.cluster_centers_,
    SEEDED[1]: lambda model: model.cluster_centers_,
    SEEDED[2]: lambda model: model.leaders_.values,
    SEEDED[3]: lambda model: model.means_,
    cw.Ward(): lambda model: model.linkage_,
    cw.PrincipalSubspace(): lambda model: model.mean_,
    cw.DenseUnits(min_density=0.05): lambda model: model.dense_units()["density"],
    cw.EntropySubspaces(): lambda model: model.entropy("a"),
}


def get_class_name(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("estimator", RESULTS, ids=get_class_name)
def test_weight_series_is_aligned_by_index(estimator):
    def fit_result(table, weights):
        return RESULTS[estimator](clone(estimator).fit(table, sample_weight=weights))

    expected = fit_result(SHUFFLED, WEIGHTS.to_numpy())
    assert_allclose(fit_result(SHUFFLED, WEIGHTS.sort_index()), expected)


@pytest.mark.parametrize("estimator", SEEDED, ids=get_class_name)
def test_fit_is_deterministic_by_default(estimator):
    first, second = (clone(estimator).fit(SHUFFLED) for _ in range(2))
    assert_array_equal(RESULTS[estimator](first), RESULTS[estimator](second))


@pytest.mark.parametrize("estimator", RESULTS, ids=get_class_name)
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([-1] + [1] * 79, "is negative in 1"),
        ([0] * 80, "all zero"),
        ([1, 2, 3], "length of sample_weight is 3"),
    ],
)
def test_invalid_weights_raise(estimator, weights, message):
    with pytest.raises(ValueError, match=message):
        clone(estimator).fit(SHUFFLED, sample_weight=weights)


TABLE_ESTIMATORS = [estimator for estimator in RESULTS if not isinstance(estimator, cw.KCCA)]


@pytest.mark.parametrize("estimator", TABLE_ESTIMATORS, ids=get_class_name)
def test_weight_column_is_not_an_input(estimator):
    by_name = clone(estimator).fit(SHUFFLED.assign(weight=WEIGHTS), sample_weight="weight")
    by_value = clone(estimator).fit(SHUFFLED, sample_weight=WEIGHTS)
    assert by_name.schema_.names == tuple(by_name.feature_names_in_) == ("a", "b", "c")
    assert_allclose(RESULTS[estimator](by_name), RESULTS[estimator](by_value))


@pytest.mark.parametrize("estimator", TABLE_ESTIMATORS, ids=get_class_name)
def test_schema_defines_missing_values(estimator):
    is_skipped = np.arange(80)[:, None] % 9 == np.arange(3)
    coded, blank = SHUFFLED.mask(is_skipped, 99), SHUFFLED.mask(is_skipped)
    model = clone(estimator).set_params(schema=cw.infer_schema(coded, missing_values=[99])).fit(coded)
    assert_allclose(RESULTS[estimator](model), RESULTS[estimator](clone(estimator).fit(blank)))
    assert 99 in model.schema_["a"].missing_values
    assert cw.Schema.from_dict(model.schema_.to_dict()) == model.schema_


def test_subset_keeps_the_bin_edges_of_the_schema():
    cars = cw.datasets.load_cars()
    schema, subset = cw.infer_schema(cars), cars.nsmallest(60, "price")
    assert cw.Leaders(2, n_init=1, schema=schema).fit(subset).schema_ == schema
    assert cw.Leaders(2, n_init=1).fit(subset).schema_["price"].edges != schema["price"].edges
