import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import clamix_widgets as cw
from clamix_widgets.cluster.registry import fit_method
from clamix_widgets.core.association import compute_agreement
from clamix_widgets.explain.build import build_profile
from clamix_widgets.explain.stability.config import StabilityConfig
from clamix_widgets.tables.schema.inference import infer_schema

FAST_OPTIONS = {"n_resamples": 5, "n_jobs": 1}
BLOBS, GROUPS = make_blobs(240, centers=np.eye(3, 4) * 9, random_state=0)


def make_mixed_table():
    table = pd.DataFrame(BLOBS.copy(), columns=list("abcd"))
    table.loc[::17, "a"] = np.nan
    return table.assign(kind=np.array(["x", "y", "z"])[GROUPS], weight=np.linspace(0, 3, len(table)))


NOISE_GENERATORS = {
    "square": lambda rng: rng.random((300, 2)),
    "elongated": lambda rng: rng.normal(size=(300, 4)) * [8, 2, 1, 1],
    "one factor": lambda rng: 2 * rng.normal(size=(300, 1)) + rng.normal(size=(300, 8)),
    "long tails": lambda rng: rng.lognormal(0, 1.5, (300, 4)),
    "ratings": lambda rng: (rng.normal(3, 1, (300, 1)) + rng.normal(0, 0.7, (300, 8))).round().clip(1, 5),
    "yes or no": lambda rng: (rng.random((300, 8)) < 0.3) * 1.0,
}


@pytest.mark.parametrize("estimator", [cw.KCCA(n_init=3), None], ids=["KCCA", "default"])
@pytest.mark.parametrize("kind", NOISE_GENERATORS)
def test_noise_has_no_real_clusters(kind, estimator):
    stability = cw.Stability(
        NOISE_GENERATORS[kind](np.random.default_rng(1)), estimator, [2, 3, 4], **FAST_OPTIONS
    )
    assert stability.best is None


@pytest.mark.parametrize("seed", [42, 7])
def test_three_blobs_of_two_columns(seed):
    stability = cw.Stability(make_blobs(300, random_state=seed)[0], n_clusters=[2, 3, 4], **FAST_OPTIONS)
    assert stability.best == 3 and stability.summary.loc[3, "verdict"] == "real"
    assert stability.summary.loc[4, "groups"] == 3 and stability.summary.loc[4, "verdict"] != "real"


@pytest.mark.parametrize("method", ["auto", "leaders", "ward", "kmeans", "kmedians", "angle", "principal"])
@pytest.mark.parametrize("n_clusters", [None, 6])
def test_the_study_selects_the_count_that_explore_opens_with(method, n_clusters):
    X = pd.DataFrame(make_blobs(150, 3, centers=4, random_state=3)[0], columns=list("abc"))
    config = StabilityConfig.from_profile(build_profile(X, method=method, n_clusters=n_clusters)[0])
    study = config.create_study()
    config.add_clusters(study)
    study.advance(0)
    assert study.selected == len(build_profile(X, method=method)[0].clusters)


def test_a_selected_count_outside_the_default_range_is_tested_first():
    X = make_blobs(
        240, centers=[(x, y) for x in range(4) for y in range(3)], cluster_std=0.05, random_state=0
    )[0]
    stability = cw.Stability(X, wait=False, **FAST_OPTIONS)
    while not len(stability.summary):
        stability.advance(0)
    assert list(stability.summary.index) == [12] and stability.best == 12


def test_a_single_cloud_is_opened_as_two_slices_and_has_no_best_count():
    stability = cw.Stability(
        np.random.default_rng(0).normal(size=(200, 4)), n_clusters=[2, 3], **FAST_OPTIONS
    )
    assert (stability.selected, stability.best) == (2, None)
    assert stability.conclusion.startswith("The method selects 2 clusters: slices of one cloud")


def test_rows_without_values_are_not_tested():
    table = pd.DataFrame(BLOBS, columns=list("abcd")).mask(np.tile(np.arange(240)[:, None] < 20, 4))
    stability = cw.Stability(table, n_clusters=3, **FAST_OPTIONS)
    assert (stability.n_tested, list(stability.clusters(3).index), stability.best) == (220, [0, 1, 2], 3)


def test_a_reproducible_partition_of_noise_is_not_real():
    rectangle = np.random.default_rng(1).random((600, 2)) * [5, 1]
    stability = cw.Stability(rectangle, cw.KCCA(), 2, **FAST_OPTIONS)
    row = stability.summary.loc[2]
    assert row["rand"] > 0.8 and row["noise_rand"] > 0.8 and row["verdict"] == "like noise"
    assert "noise" in stability.conclusion


@pytest.mark.parametrize(
    "estimator",
    [
        cw.KCCA(family="kmedians"),
        cw.KCCA(3, init=BLOBS[:3]),
        KMeans(),
        GaussianMixture(),
        AgglomerativeClustering(),
        AgglomerativeClustering(None, distance_threshold=15),
        make_pipeline(StandardScaler(), PCA(3), KMeans()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_estimator_finds_planted_groups(estimator):
    stability = cw.Stability(BLOBS, estimator, [2, 3, 4], **FAST_OPTIONS)
    assert stability.best == 3
    assert adjusted_rand_score(GROUPS, cw.ClusterProfile(BLOBS, stability.solution(3)).labels) > 0.95
    assert not hasattr(estimator, "n_features_in_")


def test_the_error_uses_the_metric_of_the_estimator():
    estimator = AgglomerativeClustering(metric="manhattan", linkage="average")
    stability = cw.Stability(BLOBS, estimator, 3, **FAST_OPTIONS)
    table = pd.DataFrame(BLOBS)
    residuals = table - table.groupby(stability.solution(3).labels_).transform("median")
    expected = residuals.abs().sum(axis=None) / (table - table.median()).abs().sum(axis=None)
    assert stability.summary.loc[3, "error"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "model",
    [
        AgglomerativeClustering(None, distance_threshold=30),
        make_pipeline(StandardScaler(), AgglomerativeClustering(None, distance_threshold=15)),
        GridSearchCV(GaussianMixture(random_state=0), {"n_components": [3]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_profile_is_tested_with_its_own_model(model):
    config = StabilityConfig.from_profile(cw.ClusterProfile(BLOBS, model.fit(BLOBS)))
    assert config.estimator is model
    solution = cw.ClusterProfile(BLOBS, config.create_study().solution(5))
    assert len(solution.clusters) == 5 and config.is_equivalent(StabilityConfig.from_profile(solution))


@pytest.mark.parametrize("method", ["leaders", "ward", "kmedians", "principal"])
def test_a_registry_model_is_refitted_and_measured_in_its_own_space(method):
    table = make_mixed_table()
    profile = cw.ClusterProfile(table, fit_method(method, table, 3, inputs=["a", "b", "c"]))
    assert ("d1" if method in ("leaders", "ward") else "pipeline") in profile.neighborhood().space
    config = StabilityConfig.from_profile(profile)
    assert (config.estimator, config.inputs) == (profile.model, ["a", "b", "c"])
    assert cw.Stability(table, config.estimator, 3, inputs=config.inputs, **FAST_OPTIONS).best == 3


def test_the_default_estimator_uses_the_schema():
    table = make_mixed_table()
    schema = infer_schema(table, bins={"b": [-9, 0.5, 19]})
    solution = cw.Stability(table, n_clusters=2, schema=schema, wait=False).solution(2)
    assert solution.schema_["b"] == schema["b"]


def test_the_default_estimator_accepts_a_mixed_weighted_table():
    table = make_mixed_table()
    stability = cw.Stability(table, n_clusters=[2, 3, 4], weights="weight", **FAST_OPTIONS)
    assert (stability.best, stability.method, stability.n_rows) == (3, "LatentClassMixture", len(table) - 1)
    model = stability.solution(3)
    assert "weight" not in model.feature_names_in_
    shares = table["weight"].groupby(model.labels_).sum() / table["weight"].sum()
    assert stability.clusters(3)["share"].to_numpy() == pytest.approx(shares.to_numpy())


def test_a_pipeline_may_encode_a_mixed_table_and_take_weights():
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["b", "c"]))
    pipeline = make_pipeline(encoder, KMeans())
    assert cw.Stability(make_mixed_table(), pipeline, [2, 3, 4], weights="weight", **FAST_OPTIONS).best == 3


def test_an_estimator_for_mixed_tables_needs_no_predict():
    rng = np.random.default_rng(0)
    answers = np.where(rng.random((240, 8)) < 0.8, GROUPS[:, None], rng.integers(3, size=(240, 8)))
    table = pd.DataFrame(np.array(["x", "y", "z"])[answers])
    assert cw.Stability(table, cw.Ward(), [3, 4], **FAST_OPTIONS).best == 3


def test_distributions():
    rng = np.random.default_rng(0)
    counts = np.array([rng.multinomial(80, shares) for shares in (np.eye(3) * 0.55 + 0.15)[GROUPS]])
    counts[5] = 0
    units = cw.Distributions({"votes": pd.DataFrame(counts)})
    assert cw.Stability(units, n_clusters=[2, 3, 4], **FAST_OPTIONS).best == 3


def test_rows_with_zero_weight_are_ignored():
    X = np.vstack([BLOBS, np.random.default_rng(0).normal(0, 30, (100, 4))])
    weighted = cw.Stability(X, cw.KCCA(), [3], weights=np.arange(len(X)) < len(BLOBS), **FAST_OPTIONS)
    pd.testing.assert_frame_equal(
        weighted.summary, cw.Stability(BLOBS, cw.KCCA(), [3], **FAST_OPTIONS).summary
    )


def test_error_is_relative_and_jaccard_identifies_the_split_cluster():
    stability = cw.Stability(BLOBS, KMeans(n_init=3), [3, 4], **FAST_OPTIONS)
    total = ((BLOBS - BLOBS.mean(axis=0)) ** 2).sum()
    assert stability.summary.loc[3, "error"] == pytest.approx(stability.solution(3).inertia_ / total)
    is_unsplit = np.bincount(stability.solution(4).labels_) == 80
    jaccard = stability.clusters(4)["jaccard"]
    assert jaccard[~is_unsplit].max() < jaccard[is_unsplit].min()


def test_agreement_equals_the_definitions():
    first, second = np.array([0, 0, 0, 1, 1, 3]), np.array([7, 7, -1, -1, -1, -1])
    rand, jaccard = compute_agreement(first, second, np.ones(6), 4)
    assert rand == pytest.approx(adjusted_rand_score(first, second))
    assert jaccard == pytest.approx([2 / 3, 2 / 4, 0, 1 / 4])


def test_a_large_table_is_tested_on_a_sample_and_refitted_on_all_rows():
    stability = cw.Stability(BLOBS, cw.KCCA(), [3], max_rows=60, **FAST_OPTIONS)
    assert (stability.n_tested, stability.n_rows, len(stability.solution(3).labels_)) == (60, 240, 240)


def test_parallel_and_incremental_runs_give_the_same_result():
    def create_study(**options):
        return cw.Stability(BLOBS, cw.KCCA(n_init=1), [2, 4], n_resamples=3, **options)

    incremental = create_study(wait=False)
    while not len(incremental.summary):
        incremental.advance(0)
    assert list(incremental.summary.index) == [2] and not incremental.is_finished
    incremental = pickle.loads(pickle.dumps(incremental))
    incremental.finish()
    pd.testing.assert_frame_equal(incremental.summary, create_study(n_jobs=2).summary)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", [cw.KCCA(), None], ids=["KCCA", "default"])
def test_few_distinct_rows_shorten_the_default_range(estimator):
    X = np.repeat([[0, 0, 5], [1, 1, 5], [2, 0, 5]], [20, 20, 1], axis=0)
    stability = cw.Stability(X, estimator, **FAST_OPTIONS)
    assert stability.n_clusters == (2, 3)
    assert np.isfinite(stability.summary.drop(columns="verdict")).all(axis=None)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (BLOBS, {"estimator": DBSCAN()}, "n_clusters or n_components"),
        (BLOBS, {"estimator": PCA()}, "clustering estimator"),
        (BLOBS, {"estimator": KMeans}, "such as KMeans"),
        (BLOBS, {"estimator": GaussianMixture(), "weights": np.ones(240)}, "cannot use weights"),
        (make_mixed_table(), {"estimator": KMeans()}, "column 'kind'"),
        (make_mixed_table(), {"inputs": ["e"]}, "'e'"),
        (BLOBS, {"n_clusters": [1, 2]}, "at least 2"),
        (BLOBS, {"n_clusters": []}, "empty"),
        (BLOBS, {"n_clusters": 121}, "The maximum is 120"),
        (BLOBS[:9], {}, "at least 10 rows"),
    ],
)
def test_invalid_input_raises_an_error_with_the_cause(table, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cw.Stability(table, **options)


def test_a_gaussian_mixture_finds_anisotropic_clusters():
    anisotropic = make_blobs(300, random_state=170)[0] @ [[0.6, -0.6], [-0.4, 0.8]]
    model = make_pipeline(StandardScaler(), GaussianMixture(n_init=3))
    assert cw.Stability(anisotropic, model, [2, 3, 4], **FAST_OPTIONS).best == 3
    gaussian = np.random.default_rng(0).multivariate_normal([0, 0], np.cov(anisotropic.T), 300)
    assert set(cw.Stability(gaussian, model, [2, 3], **FAST_OPTIONS).summary["verdict"]) == {"like noise"}
