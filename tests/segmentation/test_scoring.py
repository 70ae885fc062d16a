import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.mixture import GaussianMixture

import clamix_widgets as cw
from clamix_widgets.explain.editing import create_segmentation, profile_segmentation
from clamix_widgets.tables.sources.dispatch import open_table
from tests.segmentation.samples import add_missing_values, fit_profile, fit_segmentation, load_table

ENGINES = {"polars": lambda table: pl.from_pandas(table).lazy(), "duckdb": duckdb.from_df}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("kind", ["split", "leaders"])
def test_a_lazy_table_gets_the_labels_of_pandas(engine, kind):
    segmentation, table = fit_segmentation(kind)[0], add_missing_values(load_table(kind))
    lazy_table = ENGINES[engine](table)
    result, expected = segmentation.predict(lazy_table), segmentation.predict(table)
    assert type(result) is type(lazy_table)
    assert open_table(result).collect()["cluster"].tolist() == expected.tolist()
    assert profile_segmentation(lazy_table, segmentation).sizes.to_dict() == expected.value_counts().to_dict()
    with pytest.raises(ValueError, match=r"lacks.*'price'"):
        segmentation.predict(ENGINES[engine](table.drop(columns="price")))


def test_probabilities_are_summed_over_merges():
    profile, table = fit_profile("auto"), load_table("auto")[::-1]
    probabilities = create_segmentation(profile).merge([0, 2], "ends").predict_proba(table)
    assert (probabilities.columns.tolist(), probabilities.index.tolist()) == (
        ["ends", "1"],
        table.index.tolist(),
    )
    np.testing.assert_allclose(probabilities, profile.model.predict_proba(table) @ [[1, 0], [0, 1], [1, 0]])


@pytest.mark.parametrize("engine", ENGINES)
def test_parts_share_the_probability_of_their_parent(engine):
    segmentation, table = fit_segmentation("split")[0], load_table("split")
    probabilities = segmentation.predict_proba(table)
    assert tuple(probabilities) == segmentation.clusters
    parent = fit_profile("auto").model.predict_proba(table)[:, 1:].sum(axis=1)
    np.testing.assert_allclose(probabilities.iloc[:, 1:].sum(axis=1), parent)
    result = open_table(segmentation.predict_proba(ENGINES[engine](table))).collect()
    np.testing.assert_allclose(result[[f"probability {label}" for label in probabilities]], probabilities)


def test_a_third_party_mixture_has_probabilities():
    table = load_table("auto")[["length", "curb-weight"]]
    model = GaussianMixture(2, random_state=0).fit(table)
    segmentation = create_segmentation(cw.ClusterProfile(table, model))
    np.testing.assert_allclose(segmentation.predict_proba(pl.from_pandas(table)), model.predict_proba(table))


def test_a_model_without_probabilities_is_named():
    with pytest.raises(ValueError, match="Leaders has none"):
        fit_segmentation("leaders")[0].predict_proba(load_table("leaders"))


@pytest.mark.parametrize("row_count", [0, 1])
def test_few_rows_are_labeled(row_count):
    segmentation, labels = fit_segmentation("split")
    pd.testing.assert_series_equal(segmentation.predict(load_table("split")[:row_count]), labels[:row_count])
