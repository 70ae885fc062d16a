import numpy as np
import pandas as pd
import pytest

from clamix_widgets.explain.stability.noise import NoiseGenerator
from clamix_widgets.tables.schema.inference import infer_schema

UNIFORM, GAUSSIAN = 0, 1


def draw_noise(table, reference_index):
    rng = np.random.default_rng(0)
    variables = infer_schema(table).variables
    return NoiseGenerator(table, np.ones(len(table)), rng, variables).draw_table(reference_index, rng)


@pytest.mark.parametrize("reference_index", [UNIFORM, GAUSSIAN])
def test_noise_keeps_the_correlations_and_fills_the_gap(reference_index):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3)) + np.repeat([[-5], [5]], 1000, axis=0)
    noise_table = draw_noise(X, reference_index)
    assert np.corrcoef(noise_table.T)[np.triu_indices(3, 1)].min() > 0.6
    assert np.mean(np.abs(X[:, 0]) < 1) < 0.001 and np.mean(np.abs(noise_table[:, 0]) < 1) > 0.08


def test_gaussian_noise_keeps_the_skewness():
    X = np.random.default_rng(0).lognormal(size=(4000, 2))
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    assert np.quantile(draw_noise(X, GAUSSIAN), levels) == pytest.approx(np.quantile(X, levels), rel=0.15)


def test_indicators_of_one_category_stay_one_hot():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(3)[rng.integers(3, size=200)]] * 2)
    noise_table = draw_noise(X, UNIFORM)
    assert (noise_table[:, :3].sum(axis=1) == 1).all() and (noise_table[:, :3] != noise_table[:, 3:]).any()


@pytest.mark.parametrize("reference_index", [UNIFORM, GAUSSIAN])
def test_a_mixed_table_keeps_each_columns_values(reference_index):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "kind": rng.choice(list("abc"), 300)})
    table = table.assign(twin=table["kind"], y=table["x"].mask(rng.random(300) < 0.2))
    noise_table = draw_noise(table, reference_index)
    for name in table:
        assert (
            noise_table[name]
            .value_counts(dropna=False)
            .sort_index()
            .equals(table[name].value_counts(dropna=False).sort_index())
        )
    assert (noise_table["kind"] == noise_table["twin"]).mean() < 0.5 and noise_table["x"].corr(
        noise_table["y"]
    ) > 0.7
