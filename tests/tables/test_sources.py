"""The behavior that all implementations of `Source` and `TableReader` share."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from clamix_widgets import ClusterProfile, Distributions
from clamix_widgets.tables.sources.dispatch import open_table
from clamix_widgets.tables.sources.lazy import table as lazy_table

TABLE = pd.DataFrame({"fuel": ["gas", "diesel", None, "gas"], "doors": [2, 4, 4, 5], "group": [0, 0, 1, 1]})
TABLES = {
    "pandas": TABLE,
    "polars": pl.from_pandas(TABLE),
    "lazy": pl.from_pandas(TABLE).lazy(),
    "distributions": Distributions.from_groups(TABLE.drop(columns="group").reset_index(), by="index"),
}


@pytest.fixture(params=TABLES)
def source(request, monkeypatch):
    # The tests address rows by position, but the sample of a lazy table is sorted by hash.
    monkeypatch.setattr(lazy_table, "fetch_sample", lambda dialect, table, *_: dialect.collect(table))
    labels = TABLE["group"].to_numpy() if request.param == "distributions" else "group"
    return ClusterProfile(TABLES[request.param], labels).source


def test_row_accessors_agree(source):
    row_indices = np.array([2, 1])
    assert source.schema["fuel"].labels == ("diesel", "gas")
    assert source.get_codes(0).tolist() == [1, 0, 2, 1]
    assert source.get_shares(0, row_indices).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert_array_equal(source.average_scores(0, row_indices, np.array([0.25, 1, np.nan])), [np.nan, 0.25])
    assert source.count_rows_by_value(0).tolist() == [1, 2, 1]
    assert source.cluster_counts.get_counts(0).tolist() == [[1, 1, 0], [0, 1, 1]]


def test_numbers_require_an_axis_and_raw_values(source):
    numbers = source.get_numbers(1, np.array([3, 0]))
    assert source.get_numbers(0) is None
    assert numbers.tolist() == [5, 2] if source.has_row_values else numbers is None


def test_cache_is_keyed_by_owner_and_not_copied(source):
    first = source.get_or_create(list, list, "a")
    assert source.get_or_create(list, list, "a") is first
    assert source.get_or_create(list, list, "b") is not first
    assert source.get_or_create(dict, dict, "a") == {}
    assert replace(source).get_or_create(list, list, "a") is not first


def test_cluster_counts_are_immutable_and_compare_by_value(source):
    counts = source.cluster_counts
    assert len({counts, pickle.loads(pickle.dumps(counts)), counts.merge_clusters(np.arange(2), 2)}) == 1
    assert counts != counts.merge_clusters(np.array([1, 0]), 2)
    with pytest.raises(ValueError, match="read-only"):
        counts.counts[0, 0] = 9


@pytest.mark.parametrize("kind", TABLES)
def test_reader_loads_all_rows_of_a_small_table(kind):
    reader = open_table(TABLES[kind])
    assert len(reader.load_sample()) == len(reader.collect()) == 4
    assert isinstance(reader.collect(), pd.DataFrame)
    assert (reader.is_lazy, reader.has_row_values) == (kind == "lazy", kind != "distributions")
