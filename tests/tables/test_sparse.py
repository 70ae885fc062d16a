"""A sparse matrix must give the results of its dense columns, without a dense copy."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from clamix_widgets import ClusterProfile, explore
from clamix_widgets.core import sparse as sparse_core
from clamix_widgets.explain.build import build_profile


def make_counts(n_rows=600, n_columns=150):
    """Return counts in which cluster i has the markers 3i to 3i + 2, and lacks column 10 + i."""
    rng = np.random.default_rng(0)
    labels, rates = np.arange(n_rows) % 3, np.full((3, n_columns), 0.2)
    rates[:, 10:13] = 8
    for cluster in range(3):
        rates[cluster, 3 * cluster : 3 * cluster + 3], rates[cluster, 10 + cluster] = 2, 0
    return sparse.csr_array(rng.poisson(rates[labels])), labels, [f"g{index}" for index in range(n_columns)]


def make_awkward_columns(n_rows=400):
    rng = np.random.default_rng(1)
    is_stored = rng.random(n_rows) < 0.4
    return pd.DataFrame(
        {
            "signed": rng.normal(size=n_rows) * is_stored,
            "negative": -rng.integers(1, 9, n_rows) * is_stored,
            "indicator": is_stored * 1.0,
            "full": rng.integers(1990, 2020, n_rows),
            "tenths": rng.choice([0, 0.1, 0.2, 0.3], n_rows),
            "tiny": rng.random(n_rows) * 1e-9 * is_stored,
            "gaps": np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows) * is_stored),
            "one row": np.arange(n_rows) == 7,
            "zero": 0.0,
            "five": 5.0,
        },
        dtype=float,
    )


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize(("dtype", "is_weighted"), [("float32", False), ("float64", True)])
def test_counts_and_means_equal_those_of_the_dense_table(convert, dtype, is_weighted, monkeypatch):
    monkeypatch.setattr(sparse_core, "_SLAB_VALUES", 500)
    frame, labels = make_awkward_columns().astype(dtype), np.arange(400) % 4 - 1
    weights = np.random.default_rng(0).random(400) if is_weighted else None
    actual = ClusterProfile(convert(frame.to_numpy()), labels, weights, feature_names=frame.columns)
    expected = ClusterProfile(frame, labels, weights, schema=actual.schema)
    assert list(actual.excluded) == ["zero", "five"]
    assert actual.variable("indicator").kind == "binary"
    assert len(actual.variable("full").labels) == 3
    assert "0" in actual.variable("signed").labels
    np.testing.assert_allclose(actual.cluster_counts.counts, expected.cluster_counts.counts, atol=1e-9)
    assert_frame_equal(actual.specificity(adjusted=True), expected.specificity(adjusted=True))
    np.testing.assert_allclose(actual.bars()._means, expected.bars()._means, rtol=1e-5)
    for index in range(len(actual.variables)):
        np.testing.assert_array_equal(actual.source.get_codes(index), expected.source.get_codes(index))
        np.testing.assert_array_equal(
            actual.source.count_rows_by_value(index), expected.source.count_rows_by_value(index)
        )


def test_markers_are_the_features_that_a_cluster_has():
    matrix, labels, names = make_counts()
    profile = ClusterProfile(matrix, labels, feature_names=names)
    higher, lower = (profile.top_variables(n, direction=each) for n, each in ((3, "higher"), (1, "lower")))
    for cluster in range(3):
        assert set(higher.loc[cluster, "variable"]) == set(names[3 * cluster : 3 * cluster + 3])
    assert lower["variable"].tolist() == ["g10", "g11", "g12"]
    assert "g10" in profile.describe(0)


def test_components_separate_the_clusters():
    matrix, labels, names = make_counts()
    profile, _ = build_profile(matrix, method="kmeans", n_clusters=3, exclude=["g20"], feature_names=names)
    assert adjusted_rand_score(profile.labels, labels) > 0.95
    assert set(names) - set(profile.inputs) == {"g20"}


def test_explorer_changes_the_cluster_count_and_explains_why_it_cannot_predict():
    matrix, labels, names = make_counts()
    explorer = explore(matrix, n_clusters=2, feature_names=names)
    explorer.recluster(3)
    assert adjusted_rand_score(explorer.labels, labels) > 0.95
    assert explorer.profile.inputs == tuple(names)
    with pytest.raises(ValueError, match="sparse matrix keeps only its labels"):
        explorer.segmentation.predict(matrix)
    explorer.close()


def test_duplicate_entries_and_stored_zeros_are_read_without_changing_the_matrix():
    matrix = sparse.csr_array(([1.0, 2.0, 0.0, 3.0, 1.0], [0, 0, 0, 0, 0], [0, 2, 3, 4, 5, 5]), shape=(5, 1))
    profile = ClusterProfile(matrix, [0, 0, 0, 1, 1])
    assert profile.source.get_column(0).tolist() == [3, 0, 3, 1, 0]
    assert profile.counts(0).tolist() == [[1, 0, 2, 0], [1, 1, 0, 0]]
    assert matrix.data.tolist() == [1, 2, 0, 3, 1]


def test_a_schema_bins_and_other_labels_apply_to_a_matrix():
    matrix, labels, names = make_counts()
    frame = pd.DataFrame(matrix.toarray(), columns=names)
    profile = ClusterProfile(matrix, labels, feature_names=names, bins={"g10": [0, 5, 30]}, exclude=["g1"])
    assert profile.variable("g10").edges == (0, 5, 30)
    assert "g1" not in profile.schema
    options = {"schema": profile.schema, "exclude": ["g1"]}
    later = ClusterProfile(matrix[:90], labels[:90], feature_names=names, **options)
    assert_frame_equal(
        later.specificity(), ClusterProfile(frame[:90], labels[:90], **options).specificity(), check_like=True
    )
    expected = ClusterProfile(frame, labels[::-1], **options)
    assert_frame_equal(profile.relabeled(labels[::-1]).specificity(), expected.specificity(), check_like=True)


def test_a_frame_of_sparse_columns_keeps_its_dense_columns_and_its_index():
    matrix, labels, names = make_counts()
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, np.arange(600) + 50, names).assign(
        group=labels, odd=labels == 1
    )
    profile = ClusterProfile(frame, "group")
    assert profile.source.is_sparse
    assert profile.specificity("rest").loc[1, "odd"] == 1
    assert_frame_equal(
        profile.specificity()[names], ClusterProfile(matrix, labels, feature_names=names).specificity()
    )
    assert profile.select(2).index.tolist() == profile.labels.index[labels == 2].tolist()


def test_a_model_of_the_matrix_or_of_its_embedding_gives_the_labels():
    matrix, _, _ = make_counts()
    for features in (matrix.astype(float), matrix[:, :13].toarray()):
        model = KMeans(3, n_init=1, random_state=0).fit(features)
        assert ClusterProfile(matrix.astype(float), model).labels.tolist() == model.labels_.tolist()


def test_100000_columns_are_profiled_without_a_dense_copy():
    matrix = sparse.random_array((20_000, 100_000), density=1e-4, format="csr", rng=0)
    tracemalloc.start()
    try:
        markers = ClusterProfile(matrix, np.arange(20_000) % 2).top_variables(5, direction="higher")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert len(markers) == 10


def test_markers_take_less_memory_than_a_matrix_of_5_million_values(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    rng = np.random.default_rng(0)
    columns = rng.integers(0, 20, (5_000, 1_000), np.int32) + np.arange(0, 20_000, 20, dtype=np.int32)
    offsets = np.arange(0, columns.size + 1, 1_000, dtype=np.int32)
    matrix = sparse.csr_array((rng.random(columns.size, np.float32), columns.ravel(), offsets))
    labels = np.arange(5_000) % 20
    ClusterProfile(matrix[:40, :40], labels[:40]).top_variables()  # Resolves the lazy imports.
    tracemalloc.start()
    try:
        ClusterProfile(matrix, labels).top_variables(10, direction="higher")
        assert tracemalloc.get_traced_memory()[1] < matrix.data.nbytes + matrix.indices.nbytes
    finally:
        tracemalloc.stop()


def test_invalid_input_raises():
    matrix, labels, names = make_counts(30, 20)
    with pytest.raises(ValueError, match="3 names, but the matrix has 20 columns"):
        ClusterProfile(matrix, labels, feature_names=names[:3])
    with pytest.raises(ValueError, match="repeated column names: 'g'"):
        ClusterProfile(matrix, labels, feature_names=["g"] * 20)
    with pytest.raises(ValueError, match="has its own column names"):
        ClusterProfile(pd.DataFrame({"x": labels}), labels, feature_names=["y"])
    with pytest.raises(ValueError, match="2-D and real"):
        ClusterProfile(matrix * 1j, labels)
    with pytest.raises(ValueError, match="No column can be a variable"):
        ClusterProfile(sparse.csr_array((30, 4)), labels)


@pytest.mark.anndata
@pytest.mark.parametrize("is_dense", [False, True])
def test_anndata_is_read_by_its_attributes(is_dense, tmp_path):
    import anndata

    matrix, labels, names = make_counts()
    cells = [f"cell {index}" for index in range(600)]
    data = anndata.AnnData(
        matrix.toarray() if is_dense else matrix,
        pd.DataFrame({"leiden": pd.Categorical(labels.astype(str)), "batch": np.arange(600) % 2}, cells),
        pd.DataFrame(index=names),
        obsm={"X_umap": np.random.default_rng(0).normal(size=(600, 2)) + 9 * labels[:, None]},
    )
    profile = ClusterProfile(data, "leiden")
    assert set(profile.top_variables(3, direction="higher").loc["1", "variable"]) == {"g3", "g4", "g5"}
    assert [variable.name for variable in profile.variables if profile.is_background(variable.name)] == [
        "batch"
    ]
    assert list(profile.source.embeddings) == ["X_umap"]
    assert profile.select("2").obs_names.tolist() == cells[2::3]
    assert profile.labels.index.tolist() == cells
    data.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    with pytest.raises(TypeError, match="to_memory"):
        ClusterProfile(backed, "leiden")
    backed.file.close()
