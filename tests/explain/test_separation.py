import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, KMeans
from sklearn.datasets import make_blobs, make_circles

import clamix_widgets as cw
from clamix_widgets.explain.separation import compute_separation

NOISE_GENERATORS = {
    "Gaussian": lambda rng, shape: rng.normal(size=shape),
    "correlated": lambda rng, shape: rng.normal(size=shape) + 2 * rng.normal(size=(shape[0], 1)),
    "uniform": lambda rng, shape: rng.random(shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(2, shape),
    "zero-inflated": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.5),
    "incomplete": lambda rng, shape: np.where(rng.random(shape) < 0.15, np.nan, rng.normal(size=shape)),
    "Likert": lambda rng, shape: (
        (rng.normal(3, 1, (shape[0], 1)) + rng.normal(0, 0.8, shape)).round().clip(1, 5)
    ),
    "binary": lambda rng, shape: rng.random(shape) < 0.4,
    "nominal": lambda rng, shape: rng.choice(list("abcd"), shape),
}
BLOBS, GROUPS = make_blobs(300, centers=np.eye(3) * 6, random_state=0)


def fit_kmeans(table, n_clusters):
    features = pd.get_dummies(pd.DataFrame(table)).astype(float).fillna(0).to_numpy()
    return KMeans(n_clusters, random_state=0).fit_predict(features)


def separate(table, labels, **options):
    return compute_separation(cw.ClusterProfile(table, labels, **options))


@pytest.mark.parametrize("kind", NOISE_GENERATORS)
def test_clusters_fitted_to_noise_are_slices(kind):
    # With long tails, k-means may spend all but one cluster on a few outliers.
    verdicts = {"slices", "undetermined"} if kind in ("skewed", "heavy-tailed") else {"slices"}
    for seed, (shape, n_clusters) in enumerate([((80, 3), 2), ((150, 40), 2), ((400, 8), 3), ((2000, 3), 7)]):
        table = pd.DataFrame(NOISE_GENERATORS[kind](np.random.default_rng(seed), shape))
        assert separate(table, fit_kmeans(table, n_clusters)).verdict in verdicts


@pytest.mark.parametrize(("row_count", "column_count"), [(45, 3), (300, 3), (300, 50), (5000, 10)])
def test_blobs_are_separate(row_count, column_count):
    X, _ = make_blobs(row_count, centers=np.eye(3, column_count) * 6, random_state=1)
    assert separate(X, fit_kmeans(X, 3)).text == "separate groups"


def test_slices_of_blobs_are_grouped_by_blob():
    labels = 2 * GROUPS + ((GROUPS == 1) & (BLOBS[:, 0] > 0))
    separation = separate(BLOBS, labels)
    assert separation.groups == ((0,), (2, 3), (4,))
    assert separation.text == "3 separate groups, some sliced"
    assert separation.explanation.endswith("There is none between 2 and 3.")


def test_merges_and_names_are_followed():
    profile = cw.ClusterProfile(BLOBS, 2 * GROUPS + ((GROUPS == 1) & (BLOBS[:, 0] > 0)))
    assert compute_separation(profile.merge({2: "both", 3: "both"})).verdict == "separate"
    assert {2, "right"} in map(set, compute_separation(profile.merge({3: "right"})).groups)
    single = compute_separation(profile.merge(dict.fromkeys(profile.clusters, "one")))
    assert (single.verdict, single.text, single.explanation) == ("undetermined", "", "")


def test_nested_rings_are_separate():
    assert separate(*make_circles(400, noise=0.04, factor=0.5, random_state=0)).verdict == "separate"


def test_unassigned_rows_between_clusters_are_not_a_dip():
    X = np.random.default_rng(0).random((1000, 2))
    labels = DBSCAN(0.045, min_samples=9).fit_predict(X)
    assert labels.max() > 2 and separate(X, labels).verdict == "slices"


def test_associated_categories_are_separate():
    rng = np.random.default_rng(0)
    answers = np.where(rng.random((300, 8)) < 0.8, GROUPS[:, None], rng.integers(3, size=(300, 8)))
    assert separate(pd.DataFrame(np.array(list("xyz"))[answers]), GROUPS).verdict == "separate"


def test_a_small_distant_cluster_of_a_large_table_is_separate():
    labels = np.arange(50_000) < 15
    X = np.random.default_rng(0).normal(size=(len(labels), 2)) + 12 * labels[:, None]
    assert separate(X, labels).verdict == "separate"


def test_weights_and_inputs_define_the_density():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(-1, 1, 2000)})
    labels = (table["x"] > 0).to_numpy()
    assert separate(table, labels, weights=table["x"] ** 2).verdict == "separate"
    table["background"] = rng.normal(size=2000) + 9 * labels
    assert separate(table, labels, inputs=["x"]).verdict == "slices"


def test_distributions():
    rng = np.random.default_rng(0)
    counts = np.array([rng.multinomial(80, shares) for shares in (np.eye(3) * 0.55 + 0.15)[GROUPS]])
    assert separate(cw.Distributions({"votes": pd.DataFrame(counts)}), GROUPS).verdict == "separate"


def test_small_clusters_are_untested():
    separation = separate(BLOBS, np.where(np.arange(300) < 3, 9, GROUPS))
    assert (separation.verdict, separation.untested) == ("separate", (9,))
    assert separate(BLOBS[:12], GROUPS[:12]).text.startswith("clusters too small")


def test_the_classes_of_the_separated_tables_are_separate(shared):
    paths = sorted((shared / "clustering" / "separated").glob("*.csv"))
    assert {separate(pd.read_csv(path), "class").verdict for path in paths} == {"separate"}
