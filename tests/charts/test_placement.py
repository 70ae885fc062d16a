import numpy as np
from scipy.spatial.distance import pdist

from clamix_widgets.charts.placement import Box, LabelPlacer, separate_boxes

FRAME = Box(0, 0, 600, 400)


def test_coincident_boxes_separate_with_bounded_displacement():
    centers = separate_boxes(np.full((12, 2), 200.0), np.full((12, 2), 10.0), FRAME)
    assert pdist(centers, "chebyshev").min() >= 20
    assert np.abs(centers - 200).max() < 60


def test_disjoint_boxes_do_not_move():
    points = np.array([[50.0, 50], [90, 50]])
    assert (separate_boxes(points, np.full((2, 2), 10.0), FRAME) == points).all()


def test_label_stays_inside_the_frame_and_is_none_when_no_space_remains():
    placer = LabelPlacer(FRAME)
    assert placer.place_label(595, 200, (80, 16), (4,)).x1 <= 595
    assert [placer.place_label(595, 200, (80, 16), (4,)) for _ in range(12)][-1] is None
