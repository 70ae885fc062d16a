import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

import clamix_widgets as cw
from clamix_widgets.cluster.leaders.automatic import choose_leaders
from clamix_widgets.cluster.registry import fit_method


def make_planted_table(n_rows, n_clusters, n_informative, n_noise=0, imbalance=1):
    """Generate numeric and nominal columns that depend on the cluster, and `n_noise` that do not."""
    rng = np.random.default_rng(0)
    sizes = np.geomspace(imbalance, 1, n_clusters)
    labels = rng.choice(n_clusters, n_rows, p=sizes / sizes.sum())
    columns = {}
    for j in range(n_informative):
        numbers = rng.normal(0, 2, n_clusters)[labels] + rng.normal(size=n_rows)
        columns[f"number{j}"] = numbers if j % 3 else np.exp(numbers)
        m = [2, 3, 5, 8][j % 4]
        typical, other = rng.integers(m, size=n_clusters)[labels], rng.integers(m, size=n_rows)
        columns[f"letter{j}"] = np.array(list("abcdefgh"))[np.where(rng.random(n_rows) < 0.7, typical, other)]
    for j in range(n_noise):
        columns[f"noise{j}"] = rng.random(n_rows) < 0.5 if j % 2 else rng.normal(size=n_rows)
    return pd.DataFrame(columns), labels


@pytest.mark.parametrize(
    ("n_rows", "n_clusters", "n_informative", "n_noise", "imbalance"),
    [(400, 2, 5, 2, 1), (150, 4, 6, 0, 1), (2000, 5, 6, 8, 1), (3000, 5, 8, 3, 15), (6000, 20, 12, 0, 1)],
)
def test_planted_clusters_are_found(n_rows, n_clusters, n_informative, n_noise, imbalance):
    table, labels = make_planted_table(n_rows, n_clusters, n_informative, n_noise, imbalance)
    model = choose_leaders(table)
    assert model.n_clusters == n_clusters
    assert adjusted_rand_score(labels, model.labels_) > 0.9


def test_high_cardinality_column_does_not_mask_clusters():
    table, labels = make_planted_table(6000, 5, 6)
    model = choose_leaders(
        table.assign(town=pd.Categorical(np.random.default_rng(1).integers(1500, size=6000)))
    )
    assert "town" in model.variable_weights_
    assert model.n_clusters == 5
    assert adjusted_rand_score(labels, model.labels_) > 0.9


def test_planted_distributions_are_found():
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=300)
    counts = rng.multinomial(200, rng.dirichlet(np.full(10, 3), 5)[labels])
    model = choose_leaders(cw.Distributions({"answer": pd.DataFrame(counts)}))
    assert adjusted_rand_score(labels, model.labels_) > 0.98


@pytest.mark.parametrize(("load", "agreement"), [(load_iris, 0.65), (load_wine, 0.85)])
def test_iris_and_wine_have_three_clusters(load, agreement):
    table, labels = load(return_X_y=True, as_frame=True)
    model = choose_leaders(table)
    assert model.n_clusters == 3
    assert adjusted_rand_score(labels, model.labels_) > agreement


def test_cluster_counts_of_votes_and_cars():
    votes = cw.datasets.load_votes()
    model = choose_leaders(votes, schema=cw.infer_schema(votes, exclude="party"))
    assert "party" not in model.variable_weights_
    assert model.n_clusters == 2
    assert {choose_leaders(votes, random_state=seed).n_clusters for seed in range(4)} == {2}
    assert pd.crosstab(model.labels_, votes["party"]).max(axis=1).sum() > 0.85 * len(votes)
    assert 4 <= choose_leaders(cw.datasets.load_cars()).n_clusters <= 6


def test_parameters_reproduce_fit_and_downweight_noise():
    table, _ = make_planted_table(1000, 3, 4, 3)
    model = choose_leaders(table, 4)
    assert {"noise0", "noise1", "noise2"} <= set(model.variable_weights)
    assert model.variable_weights_["noise1"] < model.variable_weights_.max() / 2
    refitted = clone(model).fit(table)
    np.testing.assert_array_equal(refitted.labels_, model.labels_)
    assert refitted.inertia_ == pytest.approx(model.inertia_)


def test_zero_weight_clusters_are_ignored():
    table, labels = make_planted_table(3000, 6, 8)
    model = choose_leaders(table.assign(weight=(labels < 3) * 1e6), weights="weight")
    assert model.n_clusters == 3
    assert "weight" not in model.variable_weights_


@pytest.mark.parametrize(
    ("rows", "expected"), [([0, 50], 2), ([0, 50, 100] * 30, 3), ([0, 20, 50, 70, 100] * 30, 5)]
)
def test_a_few_distinct_rows_are_the_clusters(rows, expected):
    assert choose_leaders(cw.datasets.load_cars().iloc[rows]).n_clusters == expected


def test_a_lazy_table_gives_the_same_leaders():
    polars = pytest.importorskip("polars")
    table, labels = make_planted_table(500, 3, 6)
    model = fit_method("leaders", polars.from_pandas(table).lazy())
    assert adjusted_rand_score(model.predict(table), choose_leaders(table).labels_) == 1
    assert model.n_clusters == len(set(labels))
