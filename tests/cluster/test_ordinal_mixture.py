import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from clamix_widgets import OrdinalMixture
from clamix_widgets.core.ordinal import em as ordinal_em
from clamix_widgets.datasets import make_ratings
from clamix_widgets.tables.schema.inference import infer_schema
from clamix_widgets.tables.schema.schema import UnseenValueWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHARES = np.array([0.5, 0.3, 0.2])
MEANS = np.array([[2, 3, 5, 6, 4, 3], [6, 5, 5, 2, 6, 6.5], [4, 4, 2, 4, 1.5, 4]])
STDS = np.array([[0.8, 1, 0.6, 1, 1.2, 0.7], [1, 0.7, 1, 1.4, 0.8, 1], [2.5, 2, 2, 3, 1.5, 2]])


def make_answers(n_rows, skip_rate=0.0):
    rng = np.random.default_rng(0)
    components = rng.choice(3, n_rows, p=SHARES)
    answers = np.clip(np.rint(rng.normal(MEANS[components], STDS[components])), 1, 7)
    return np.where(rng.random(answers.shape) < skip_rate, np.nan, answers)


def compute_log_likelihoods(X, shares, means, stds):
    """Evaluate the definition directly, for complete answers that start at 1."""
    edges = np.concatenate([[-np.inf], np.arange(1.5, X.max()), [np.inf]])
    codes = X.astype(int)[:, None, :]
    areas = special.ndtr((edges[codes] - means) / stds) - special.ndtr((edges[codes - 1] - means) / stds)
    return np.log(areas.prod(axis=2) @ shares + 1e-300)


def assert_likelihood_is_monotonic(mixture):
    assert np.diff(mixture.log_likelihood_history_).min() >= -1e-10 * (1 - mixture.log_likelihood_)


@pytest.fixture(scope="module")
def survey():
    return make_ratings()


@pytest.fixture(scope="module")
def ratings(survey):
    return survey.filter(like="burger:")


@pytest.fixture(scope="module")
def mixture(ratings):
    return OrdinalMixture(3).fit(ratings)


EXPECTED_FAILURES = dict.fromkeys(
    ["check_positive_only_tag_during_fit", "check_sample_weight_equivalence_on_dense_data"],
    "ignores the categorical tag and passes fractions; negative codes and weights are tested below",
)


@parametrize_with_checks(
    [OrdinalMixture(2, n_init=2, tol=1e-3)], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(6))
def test_log_likelihood_never_decreases(seed):
    rng = np.random.default_rng(seed)
    X = make_answers(rng.integers(20, 300), skip_rate=0.2)
    weights = rng.exponential(size=len(X))
    mixture = OrdinalMixture(2 + seed, n_init=1, tol=1e-5, random_state=seed).fit(X, sample_weight=weights)
    assert_likelihood_is_monotonic(mixture)
    assert mixture.log_likelihood_ == pytest.approx(mixture.score_samples(X) @ weights)


@pytest.mark.parametrize("sample_rows", [1000, ordinal_em.SAMPLE_ROWS])
def test_planted_parameters_are_recovered(monkeypatch, sample_rows):
    monkeypatch.setattr(ordinal_em, "SAMPLE_ROWS", sample_rows)
    mixture = OrdinalMixture(3, n_init=4).fit(make_answers(20_000, skip_rate=0.15))
    np.testing.assert_allclose(mixture.weights_, SHARES, atol=0.01)
    np.testing.assert_allclose(mixture.means_, MEANS, atol=0.1)
    np.testing.assert_allclose(mixture.stds_, STDS, rtol=0.05)


def test_fit_matches_direct_optimization():
    X = make_answers(150)[:, :3]
    mixture = OrdinalMixture(2, tol=1e-10).fit(X)
    direct = compute_log_likelihoods(X, mixture.weights_, mixture.means_, mixture.stds_)
    np.testing.assert_allclose(mixture.score_samples(X), direct)

    def compute_loss(x):
        shares = special.expit([x[0], -x[0]])
        return -compute_log_likelihoods(X, shares, x[1:7].reshape(2, 3), np.exp(x[7:].reshape(2, 3))).sum()

    rng = np.random.default_rng(0)
    starts = [np.concatenate([[0], rng.uniform(2, 6, 6), np.full(6, 0.5)]) for _ in range(4)]
    best = min(optimize.minimize(compute_loss, start).fun for start in starts)
    assert mixture.log_likelihood_ == pytest.approx(-best, abs=1e-5)


@pytest.mark.parametrize(("brand", "n_styles"), [("burger", 3), ("sandwich", 2)])
def test_bic_finds_the_simulated_response_styles(survey, brand, n_styles):
    items = survey.filter(like=f"{brand}:")
    mixture = OrdinalMixture(n_init=5).fit(items)
    assert mixture.n_components_ == n_styles
    assert list(mixture.criteria_.index) == list(range(1, n_styles + 3))
    assert mixture.bic(items) == pytest.approx(mixture.criteria_["bic"].min())
    assert adjusted_rand_score(survey[f"{brand} style"], mixture.labels_) > 0.9


def test_warns_at_max_auto_components(ratings, monkeypatch):
    monkeypatch.setattr("clamix_widgets.cluster.ordinal_mixture.MAX_AUTO_COMPONENTS", 2)
    with pytest.warns(UserWarning, match="BIC was still decreasing at 2"):
        OrdinalMixture(n_init=1).fit(ratings)


def test_aic_chooses_from_a_list(ratings):
    mixture = OrdinalMixture([3, 1], criterion="aic", n_init=3).fit(ratings)
    assert (list(mixture.criteria_.index), mixture.n_components_, mixture.n_parameters_) == ([1, 3], 3, 62)
    assert mixture.aic(ratings) == pytest.approx(-2 * mixture.log_likelihood_ + 2 * 62)
    assert mixture.bic(ratings) == pytest.approx(-2 * mixture.log_likelihood_ + np.log(1000) * 62)


def test_scale_usage_and_corrected_profiles(mixture):
    np.testing.assert_allclose(mixture.probabilities_.sum(axis=2), 1)
    np.testing.assert_allclose(mixture.scale_usage_, mixture.probabilities_.mean(axis=1))
    np.testing.assert_allclose(
        mixture.corrected_profiles_ * mixture.scale_usage_[:, None], mixture.probabilities_
    )


def test_fit_is_invariant_to_answer_coding(ratings, mixture):
    centered = OrdinalMixture(3).fit(ratings - 4)
    np.testing.assert_allclose(centered.means_, mixture.means_ - 4)
    np.testing.assert_allclose(centered.thresholds_, np.arange(-2.5, 3))

    words = list("gfedcba")
    text = ratings.fillna(0).map(["?", *words].__getitem__)
    text_model = OrdinalMixture(3, levels=words, missing_values="?").fit(text)
    np.testing.assert_allclose(text_model.means_, mixture.means_)
    np.testing.assert_array_equal(text_model.predict(text), mixture.labels_)
    assert set(text_model.sample(200)[0].stack()) == set(words)


def test_missing_answers_are_marginalized(ratings, mixture):
    every_answer = ratings.iloc[[0] * 7].assign(**{"burger: tasty": range(1, 8)})
    skipped = every_answer.iloc[:1].assign(**{"burger: tasty": np.nan})
    assert mixture.score(skipped) == pytest.approx(special.logsumexp(mixture.score_samples(every_answer)))


def test_empty_rows_are_unassigned_and_ignored(ratings, mixture):
    padded = ratings.reindex(range(1500))
    refitted = OrdinalMixture(3).fit(padded)
    np.testing.assert_array_equal(refitted.labels_, [*mixture.labels_, *[-1] * 500])
    np.testing.assert_allclose(refitted.predict_proba(padded)[-1], mixture.weights_)
    assert refitted.bic(padded) == pytest.approx(mixture.bic(ratings))


def test_frequency_weights_equal_repeated_rows(ratings):
    repeats = np.random.default_rng(0).integers(0, 4, len(ratings))
    weighted = OrdinalMixture(3, n_init=3, frequency_weights=True).fit(ratings, sample_weight=repeats)
    repeated = OrdinalMixture(3, n_init=3).fit(ratings.loc[ratings.index.repeat(repeats)])
    np.testing.assert_allclose(weighted.means_, repeated.means_)
    pd.testing.assert_frame_equal(weighted.criteria_, repeated.criteria_)


def test_weights_scaled_to_a_population_add_no_components(ratings):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(ratings))
    small, large = (
        OrdinalMixture([3, 4], n_init=3).fit(ratings, sample_weight=weights * factor) for factor in (1, 1e5)
    )
    assert small.n_components_ == large.n_components_ == 3
    assert small.bic(ratings, weights) == pytest.approx(large.criteria_["bic"][3])


def test_a_series_of_weights_is_matched_by_index(ratings):
    weights = pd.Series(np.linspace(0.1, 3, len(ratings)), ratings.index)
    fits = [
        OrdinalMixture(1).fit(ratings, sample_weight=sample_weight)
        for sample_weight in (weights[::-1], weights.to_numpy())
    ]
    np.testing.assert_allclose(fits[0].means_, fits[1].means_)


def test_samples_follow_the_model(ratings, mixture):
    answers, components = mixture.sample(30_000)
    assert list(answers.columns) == list(ratings.columns)
    np.testing.assert_allclose(np.bincount(components) / 30_000, mixture.weights_, atol=0.01)
    observed = pd.crosstab(components, answers["burger: fast"], normalize="index").reindex(
        columns=range(1, 8)
    )
    np.testing.assert_allclose(observed.fillna(0), mixture.probabilities_[:, 5], atol=0.02)


EDGE_CASES = {
    "straight-liners": np.vstack([make_answers(100), np.repeat([[1.0], [4], [7]], 30, axis=0) * np.ones(6)]),
    "only the ends": np.where(make_answers(100) > 4, 7, 1),
    "two levels": make_answers(100) > 4,
    "unused levels": np.array([0, 1, 1, 2, 2, 6, 7, 7])[make_answers(100).astype(int)],
    "constant items": np.column_stack([make_answers(100), np.tile([1, 4, 7], (100, 1))]),
    "an unanswered item": np.column_stack([make_answers(100), np.full(100, np.nan)]),
    "all the same": np.full((10, 3), 5),
    "one outlier among many items": np.vstack([np.ones((200, 400)), np.full((1, 400), 7)]),
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_results_are_finite(case):
    X = EDGE_CASES[case]
    mixture = OrdinalMixture(4, n_init=3).fit(X)
    assert mixture.converged_
    assert_likelihood_is_monotonic(mixture)
    opposite = np.full_like(X[:1], mixture.levels_[-1])
    for values in (mixture.means_, mixture.stds_, mixture.corrected_profiles_, mixture.bic(opposite)):
        assert np.isfinite(values).all()
    np.testing.assert_allclose(mixture.predict_proba(np.vstack([X, opposite])).sum(axis=1), 1)


def test_straight_liners_get_components_of_their_own():
    labels = OrdinalMixture(6).fit_predict(EDGE_CASES["straight-liners"])
    assert len(set(labels[100:])) == 3
    assert not set(labels[100:]) & set(labels[:100])


def test_warns_without_convergence(ratings):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        mixture = OrdinalMixture(3, max_iter=2).fit(ratings)
    assert (mixture.converged_, mixture.n_iter_) == (False, 2)


@pytest.mark.parametrize(
    "options",
    [{"n_components": value} for value in (0, "many", [], 2.5, 5000)]
    + [{"criterion": "icl"}, {"tol": -1}, {"n_init": 0}, {"max_iter": 0}],
)
def test_invalid_parameter_raises(ratings, options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        OrdinalMixture(**options).fit(ratings)


def test_numbers_beyond_the_scale_take_its_end_and_are_reported(ratings, mixture):
    with pytest.warns(UnseenValueWarning, match=r"'burger: tasty' in \d+ of 1,000 rows \(8"):
        probabilities = mixture.predict_proba(ratings + 1)
    np.testing.assert_array_equal(probabilities, mixture.predict_proba((ratings + 1).clip(upper=7)))


@pytest.mark.parametrize(
    ("levels", "is_declared"), [(["Disagree", "Neutral", "Agree"], False), (["Meh", "Fine", "Ace"], True)]
)
def test_text_levels_are_ordered_by_the_schema(ratings, levels, is_declared):
    numbers = ratings.clip(3, 5)
    text = numbers.fillna(0).map({0: "Don't know", **dict(enumerate(levels, 3))}.get)
    schema = infer_schema(text, levels=levels) if is_declared else None
    model, expected = (
        OrdinalMixture(2, n_init=2, schema=schema).fit(text),
        OrdinalMixture(2, n_init=2).fit(numbers),
    )
    assert model.levels_ == levels
    np.testing.assert_allclose(model.probabilities_, expected.probabilities_)
    np.testing.assert_array_equal(model.predict(text.iloc[:, ::-1]), expected.labels_)


@pytest.mark.parametrize("case", ["ten_items", "all_items", "all_items_with_missing"])
def test_bfi_rises_with_k_and_stays_under_the_unconstrained_model(shared, case):
    reference = json.loads((shared / "reference/ordinal.json").read_text())[case]
    items = pd.read_csv(shared / "reference/bfi.csv")[reference["items"]]
    items = items.dropna() if reference["rows"] == "complete" else items
    assert len(items) == reference["n"]
    actual = OrdinalMixture([1, 2, 3], n_init=4).fit(items).criteria_["log_likelihood"].to_numpy()
    bounds = np.array([fit["log_likelihood"] for fit in reference["fits"]])
    assert (np.diff(actual) > 0).all()
    assert (actual <= bounds).all()


def test_one_component_is_scipys_fit_to_censored_data():
    answers = make_answers(300)[:, :1]
    lower, upper = (
        np.where(answers == 1, -np.inf, answers - 0.5),
        np.where(answers == 7, np.inf, answers + 0.5),
    )
    expected = stats.norm.fit(stats.CensoredData(interval=np.hstack([lower, upper])))
    mixture = OrdinalMixture(1).fit(answers)
    assert (mixture.means_.item(), mixture.stds_.item()) == pytest.approx(expected, abs=1e-3)


def test_star_wars_characters(shared):
    survey = pd.read_csv(shared / "surveys/star-wars.csv", header=1, encoding="cp1252")
    items = survey.loc[:, "Han Solo":"Yoda"]
    neutral = "Neither favorably nor unfavorably (neutral)"
    levels = ["Very unfavorably", "Somewhat unfavorably", neutral, "Somewhat favorably", "Very favorably"]
    mixture = OrdinalMixture(3).fit(items)
    assert mixture.levels_ == levels
    assert mixture.converged_
    assert mixture.means_.shape == (3, 14)
    np.testing.assert_array_equal(mixture.labels_ == -1, ~items.isin(levels).any(axis=1))
    top_level_share = pd.Series(mixture.weights_ @ mixture.probabilities_[..., -1], items.columns)
    np.testing.assert_allclose(
        top_level_share, (items == levels[-1]).sum() / items.isin(levels).sum(), atol=0.05
    )


def test_weighted_survey(shared):
    survey = pd.read_csv(shared / "surveys/weighted-survey.csv")
    items, weights = survey.filter(like="q0007"), survey["weight"]
    levels = ["Never, and not open to it", "Never, but open to it", "Rarely", "Sometimes", "Often"]
    plain, weighted = (
        OrdinalMixture(3, levels=levels, missing_values="No answer").fit(items, sample_weight=sample_weight)
        for sample_weight in (None, weights)
    )
    assert weighted.converged_
    assert_likelihood_is_monotonic(weighted)
    assert weighted.score(items, sample_weight=weights) > plain.score(items, sample_weight=weights)
    assert weighted.score(items) < plain.score(items)
