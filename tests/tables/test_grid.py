import numpy as np
import pandas as pd

from clamix_widgets.tables.grid import (
    compute_adjacency,
    encode_grid,
    format_condition,
    get_extent,
)


def encode_column(values, bins="auto"):
    encoded = encode_grid(pd.DataFrame({"x": values}), bins)
    return encoded.variables[0], encoded.codes[0]


def test_intervals_are_equally_wide_and_hold_their_rows():
    values = np.random.default_rng(0).triangular(0, 1, 10, 2000)
    variable, codes = encode_column(values)
    widths = np.diff(variable.edges)
    assert len(widths) == 10
    assert np.ptp(widths) < 0.08 * widths.mean()
    assert all(value in variable.intervals[code] for value, code in zip(values, codes, strict=True))


def test_outlier_does_not_collapse_grid():
    _, codes = encode_column(np.append(np.linspace(0, 1, 1000), 1e9))
    assert np.bincount(codes).max() < 250


def test_integer_cells_have_equal_width():
    _, codes = encode_column(np.arange(1500) % 15, bins=10)
    assert set(np.bincount(codes)[:-1]) == {200}


def test_only_consecutive_numbers_are_adjacent():
    assert not compute_adjacency(encode_column(list("abcabc"))[0]).any()
    assert not compute_adjacency(encode_column([0, 1, 0, 1])[0]).any()
    assert compute_adjacency(encode_column([1, 2, 3, 99] * 5)[0]).tolist() == [True, True, False, False]


def test_cell_range_as_condition_and_interval():
    variable, _ = encode_column(np.linspace(0, 8, 50), bins=4)
    assert [format_condition(variable, 0, 1), format_condition(variable, 2, 2)] == ["0 ≤ x ≤ 4", "4 < x ≤ 6"]
    assert get_extent(variable, 1, 2) == pd.Interval(2.0, 6.0)


def test_integers_get_integer_edges():
    variable, _ = encode_column(np.arange(1000) % 72 + 3)
    assert len(variable.labels) == 10
    assert all(float(edge).is_integer() for edge in variable.edges)
