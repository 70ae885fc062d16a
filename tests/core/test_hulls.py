import numpy as np
import pytest
from scipy.spatial import ConvexHull

from clamix_widgets.core.hulls import find_hull_vertices

RNG = np.random.default_rng(0)
POINT_SETS = {
    "skewed": np.exp(RNG.normal(size=(20_000, 2))),
    "thin": RNG.normal(size=(20_000, 2)) @ [[1, 1], [0, 1e-3]] + 1e4,
    "lattice": RNG.integers(4, size=(20_000, 2)).astype(float),
    "sorted": np.sort(RNG.normal(size=(20_000, 2)), axis=0),
    "mostly coincident": np.vstack([np.zeros((20_000, 2)), [[1, 0], [0, 1]]]),
}


@pytest.mark.parametrize("name", POINT_SETS)
def test_prefilter_keeps_all_vertices(name):
    points = POINT_SETS[name]
    expected = points[ConvexHull(points).vertices]
    assert set(map(tuple, points[find_hull_vertices(points)])) == set(map(tuple, expected))


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (np.empty((0, 2)), []),
        ([[1, 2]], [0]),
        ([[1, 2]] * 5, [0]),
        ([[1, 1], [3, 3], [2, 2], [0, 0]], [1, 3]),
        ([[5, 1], [5, 0], [5, 9]], [1, 2]),
    ],
)
def test_degenerate_hulls_return_endpoints(points, expected):
    assert find_hull_vertices(np.array(points, float)).tolist() == expected
