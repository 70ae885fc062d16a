"""Helpers that inspect a scene's geometry without rendering it."""

import numpy as np

from clamix_widgets.scene.text import measure_text


def get_texts(scene):
    return [text.text for text in scene.texts]


def get_boxes(scene, color):
    """Return (left, top, right, bottom) of each filled shape of `color`."""
    paths = [
        path
        for layer in scene.layers
        if layer.color == color and layer.stroke is None
        for path in layer.split()
    ]
    return np.array([[*path.min(axis=0), *path.max(axis=0)] for path in paths]).reshape(-1, 4)


def _get_text_corners(text):
    width, half_height = measure_text(text.text, text.size, text.bold), text.size / 2
    left = -width * {"start": 0, "middle": 0.5, "end": 1}[text.align]
    unrotated = np.array(
        [
            left - half_height * 1j,
            left + width - half_height * 1j,
            left + width + half_height * 1j,
            left + half_height * 1j,
        ]
    )
    return unrotated * np.exp(1j * np.radians(text.angle)) + complex(text.x, text.y)


def _do_rectangles_overlap(a, b):
    """Test two rectangles, given as complex corner coordinates, with the separating axis theorem."""
    for side in (a[1] - a[0], a[2] - a[1], b[1] - b[0], b[2] - b[1]):
        projection_a, projection_b = (a * abs(side) / side).real, (b * abs(side) / side).real
        if projection_a.max() <= projection_b.min() + 0.01 or projection_b.max() <= projection_a.min() + 0.01:
            return False
    return True


def assert_readable(scene):
    """Assert that `scene` has a title, no clipped element and no overlapping text."""
    assert scene.title
    size = np.array([scene.width, scene.height])
    for layer in scene.layers:
        assert (layer.points >= -1).all() and (layer.points <= size + 1).all(), f"{layer.color} is clipped"
    corners = np.array([_get_text_corners(text) for text in scene.texts])
    points = np.stack([corners.real, corners.imag], axis=2)
    low, high = points.min(axis=1), points.max(axis=1)
    is_outside = ((low < -1) | (high > size + 1)).any(axis=1)
    assert not is_outside.any(), f"{scene.texts[is_outside.argmax()]} is clipped"
    for i, j in np.argwhere(np.triu(((low[:, None] < high) & (low < high[:, None])).all(axis=2), 1)):
        assert not _do_rectangles_overlap(corners[i], corners[j]), (
            f"{scene.texts[i]} overlaps {scene.texts[j]}"
        )
