import numpy as np
import pytest

from clamix_widgets.core.sampling import sample_row_indices, sample_weighted_rows


@pytest.mark.parametrize("rng", [None, np.random.default_rng(1)])
def test_uniform_sample_is_sorted_and_distinct(rng):
    indices = sample_row_indices(100, 30, rng)
    assert len(indices) == 30 and (np.diff(indices) > 0).all()
    assert sample_row_indices(5, 30, rng).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("stratified", "tolerance"), [(True, 1), (False, 100)])
def test_draw_counts_are_proportional_to_weights(stratified, tolerance):
    counts = np.bincount(sample_weighted_rows(5, 4000, np.array([0, 1, 0, 3, 0.0]), stratified=stratified))
    assert counts[[0, 2]].tolist() == [0, 0] and len(counts) == 4
    assert abs(counts[1] - 1000) <= tolerance
