import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from clamix_widgets.core.counting import combine_codes, count_codes, group_by_width, sum_clipped
from clamix_widgets.core.threads import get_thread_count, map_blocks


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(7, 3), (150_000, 1), (150_000, 5), (150_000, 300)])
def test_joint_counts_match_per_variable_counts(n_rows, n_clusters):
    rng, widths = np.random.default_rng(0), [1, 2, 2, 3, 7, 7, 256, 300]
    cluster_codes = rng.integers(0, n_clusters, n_rows).astype(np.min_scalar_type(n_clusters - 1))
    codes = [rng.integers(0, width, n_rows).astype(np.min_scalar_type(width - 1)) for width in widths]
    for weights in (None, rng.integers(0, 5, n_rows) / 4):
        counts = count_codes(cluster_codes, n_clusters, codes, widths, weights)
        for actual, column, width in zip(counts, codes, widths, strict=True):
            expected = np.zeros((n_clusters, width))
            np.add.at(expected, (cluster_codes, column), 1 if weights is None else weights)
            assert_array_equal(actual, expected)


def test_clipped_sums_skip_nan_and_zero_weights():
    numbers = np.array([0.5, 3.0, np.nan, -2.0, np.inf, np.inf])
    cluster_codes, weights = np.array([0, 0, 0, 1, 1, 2]), np.array([2.0, 1, 1, 1, 0, 1])
    sums, excess = sum_clipped(cluster_codes, 3, numbers, (0.0, 1.0), weights)
    assert_allclose(sums, [2, 0, 1])
    assert_allclose(excess, [2, -2, np.inf])


def test_block_order_and_omp_num_threads_limit(monkeypatch):
    assert map_blocks(lambda rows: (rows.start, rows.stop), 5, 2) == [(0, 2), (2, 4), (4, 5)]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert get_thread_count() == 1


def test_groups_cover_each_variable_once_within_max_cells():
    assert group_by_width([2, 7, 300, 3, 7, 1, 5], 50) == [[2], [1, 4, 5], [6, 3, 0]]
    assert group_by_width([3, 2], 0) == [[0], [1]]
    assert max(map(len, group_by_width([1] * 100, 4096))) == 13


@pytest.mark.parametrize("widths", [[256], [1, 256], [2, 128], [300, 300], [70_000, 70_000, 3]])
def test_combined_codes_equal_ravel_multi_index(widths):
    rng = np.random.default_rng(0)
    codes = [np.append(rng.integers(width, size=50), width - 1) for width in widths]
    assert_array_equal(combine_codes(codes, widths), np.ravel_multi_index(codes, widths))
