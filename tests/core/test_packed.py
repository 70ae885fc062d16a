import numpy as np
import pytest

from clamix_widgets.core.leaders.packed import Assignment, PackedRows, round_for_exact_sums

WIDTHS = [2, 3, 7, 7, 300, 4, 1, 6]


@pytest.fixture(scope="module")
def codes():
    rng = np.random.default_rng(0)
    return [rng.integers(width, size=20_000).astype(np.min_scalar_type(width)) for width in WIDTHS]


@pytest.mark.parametrize("n_clusters", [1, 2, 5, 16, 25, 60])
@pytest.mark.parametrize("tied", [False, True])
def test_quantization_and_pruning_match_exact_search(codes, n_clusters, tied):
    rng, rows = np.random.default_rng(1), PackedRows(codes, WIDTHS)
    assignment, costs = Assignment(rows), rng.random((sum(WIDTHS), n_clusters))
    counts = None
    for change in [0, 0.3, 0.01, 1e-3, 1e-6, 0, 0.1]:
        costs = costs + change * rng.random(costs.shape)
        rounded_costs = round_for_exact_sums(np.round(4 * costs) if tied else costs, 100)
        moves = assignment.update_labels(rounded_costs)
        totals = sum(rounded_costs[start + column] for start, column in zip(rows.starts, codes, strict=False))
        np.testing.assert_array_equal(assignment.labels, totals.argmin(axis=1))
        count_changes = rows.count_values(n_clusters, assignment.labels, None, moves)
        counts = count_changes if counts is None else counts + count_changes
    expected = np.zeros_like(counts)
    for start, column in zip(rows.starts, codes, strict=False):
        np.add.at(expected, (start + column, assignment.labels), 1)
    np.testing.assert_array_equal(counts, expected)


def test_rounded_sums_are_order_independent():
    values = np.random.default_rng(0).lognormal(0, 3, 1000)
    rounded = round_for_exact_sums(values, values.sum())
    assert np.cumsum(rounded)[-1] == np.cumsum(rounded[::-1])[-1] == rounded.sum()
    np.testing.assert_allclose(rounded, values, atol=1e-15 * values.sum())
