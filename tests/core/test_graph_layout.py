import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from clamix_widgets.core.graph_layout import compute_graph_layout, select_strong_edges


def make_ring(n_nodes):
    return 0.5 * (np.roll(np.eye(n_nodes), 1, axis=1) + np.roll(np.eye(n_nodes), -1, axis=1))


def test_ring_layout_is_circular_and_ordered():
    coordinates = compute_graph_layout(make_ring(9))
    assert_allclose(np.hypot(*coordinates.T), np.hypot(*coordinates[0]), rtol=0.02)
    nearest = np.argsort(cdist(coordinates, coordinates), axis=1)[:, 1:3]
    assert (np.take_along_axis(make_ring(9), nearest, axis=1) > 0).all()


def test_strong_edge_is_shorter():
    coordinates = compute_graph_layout(np.array([[0, 1.5, 0], [1.5, 0, 0.1], [0, 0.1, 0]]))
    assert np.hypot(*(coordinates[0] - coordinates[1])) < 0.6 * np.hypot(*(coordinates[1] - coordinates[2]))


def test_disconnected_components_are_separated():
    coordinates = compute_graph_layout(np.kron(np.eye(2), make_ring(3)))
    distances = cdist(coordinates, coordinates)
    assert distances[:3, 3:].min() > distances[:3, :3].max()


def test_optimal_start_is_preserved():
    reflected = compute_graph_layout(make_ring(7))[:, ::-1]
    assert_allclose(compute_graph_layout(make_ring(7), reflected), reflected, atol=0.05)


def test_strongest_edge_of_each_node_ignores_min_strength():
    strength = np.array([[0, 0.9, 0.02], [0.9, 0, 0.03], [0.02, 0.03, 0]])
    assert select_strong_edges(strength, 0.1).tolist() == [[1, 2], [0, 1]]
