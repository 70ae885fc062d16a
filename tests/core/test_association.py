import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from clamix_widgets.core import association


def build_contingency_table(a, b, weights):
    return np.histogram2d(a, b, [np.arange(a.max() + 2), np.arange(b.max() + 2)], weights=weights)[0]


@pytest.mark.parametrize("seed", range(5))
def test_unweighted_measures_match_scipy_and_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    a = rng.integers(0, 2 + seed, 300)
    b = np.where(rng.random(300) < 0.3, a % 4, rng.integers(0, 4, 300))
    counts = build_contingency_table(a, b, None)
    test = stats.chi2_contingency(counts, correction=False)
    pearson = (counts - test.expected_freq) / np.sqrt(test.expected_freq)
    np.testing.assert_allclose(association.compute_residuals(counts, counts)[0], pearson)
    assert association.compute_chi_square(counts, counts) == pytest.approx(test.statistic)
    assert association.compute_cramers_v(counts) == pytest.approx(
        stats.contingency.association(counts.astype(int))
    )
    assert association.compute_adjusted_rand_index(counts, counts) == pytest.approx(adjusted_rand_score(a, b))


def test_weighted_chi_square_is_calibrated_under_independence():
    rng = np.random.default_rng(0)
    p_values, naive, adjusted = [], [], []
    for _ in range(600):
        a, b = rng.choice(3, 800, p=[0.6, 0.3, 0.1]), rng.integers(0, 4, 800)
        weights = rng.lognormal(0, 0.6, 800) * np.array([1, 2, 6])[a]
        weights /= weights.mean()
        counts, squared_weight_sums = (
            build_contingency_table(a, b, weights),
            build_contingency_table(a, b, weights**2),
        )
        p_values.append(stats.chi2.sf(association.compute_chi_square(counts, squared_weight_sums), 6))
        naive.append(stats.chi2.sf(association.compute_chi_square(counts, counts), 6))
        adjusted.append(association.compute_residuals(counts, squared_weight_sums)[1])
    assert np.mean(np.array(naive) < 0.05) > 0.4
    assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=0.025)
    np.testing.assert_allclose(np.std(adjusted, axis=0), 1, atol=0.12)


@pytest.mark.parametrize(
    ("a", "b"), [([0, 0, 0], [0, 0, 0]), ([0, 1, 2], [2, 0, 1]), ([0, 0, 0], [0, 1, 2]), ([0], [0])]
)
def test_rand_index_of_trivial_partitions(a, b):
    counts = build_contingency_table(np.array(a), np.array(b), None)
    assert association.compute_adjusted_rand_index(counts, counts) == adjusted_rand_score(a, b)
