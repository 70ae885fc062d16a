"""Collision avoidance for markers and labels."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
# Candidate directions, by increasing deviation from the preferred angle.
_ANGLE_OFFSETS = np.pi / 6 * np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6])


class Box(NamedTuple):
    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def from_center(cls, x: float, y: float, width: float, height: float) -> Box:
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def center(self) -> np.ndarray:
        return np.array([self.x0 + self.x1, self.y0 + self.y1]) / 2


def separate_boxes(points: np.ndarray, half_sizes: np.ndarray, frame: Box) -> np.ndarray:
    """Move boxes with centres `points` and `half_sizes`, both of shape (n, 2), until they do not overlap.

    The boxes stay within `frame`, so some overlap remains if it is too small.
    """
    low, high = np.array(frame[:2]) + half_sizes, np.array(frame[2:]) - half_sizes
    # Jitter gives coincident boxes a direction in which to separate.
    angles = _GOLDEN_ANGLE * np.arange(len(points))
    points = points.clip(low, high)
    jitter = 0.05 * np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(int(np.clip(3e4 / len(points), 10, 400))):
        first, second = KDTree(points).query_pairs(2 * half_sizes.max(), np.inf, output_type="ndarray").T
        offsets, min_offsets = points[first] - points[second], half_sizes[first] + half_sizes[second]
        is_overlapping = (np.abs(offsets) < min_offsets).all(axis=1)
        if not is_overlapping.any():
            break
        offsets = offsets[is_overlapping] + jitter[first[is_overlapping]]
        separation = (np.abs(offsets) / min_offsets[is_overlapping]).max(axis=1, keepdims=True)
        displacements = offsets / separation * 0.6 * (1.02 - separation)
        moves = np.zeros_like(points)
        np.add.at(moves, first[is_overlapping], displacements)
        np.subtract.at(moves, second[is_overlapping], displacements)
        # Limit the step, since the displacements from many neighbours add up and would overshoot.
        points = (points + moves.clip(-half_sizes / 3, half_sizes / 3)).clip(low, high)
    return points


class LabelPlacer:
    """Greedy placement of non-overlapping labels within `frame`."""

    def __init__(self, frame: Box) -> None:
        self._frame = frame
        self._occupied = np.empty((0, 4))

    def reserve(self, box: Box) -> None:
        """Mark `box` as occupied."""
        self._occupied = np.vstack([self._occupied, box])

    def place_label(
        self, x: float, y: float, size: tuple[float, float], gaps: tuple[float, ...], angle: float = 0.0
    ) -> Box | None:
        """Reserve and return a free box of `size` beside (`x`, `y`), or None if there is none.

        Candidates are tried in the order of `gaps`, then by deviation from `angle`.
        """
        half_size = np.array(size) / 2
        directions = np.column_stack([np.cos(angle + _ANGLE_OFFSETS), np.sin(angle + _ANGLE_OFFSETS)])
        directions = np.round(directions, 9) + 1e-12
        steps = np.concatenate(
            [directions * ((half_size + gap) / np.abs(directions)).min(axis=1, keepdims=True) for gap in gaps]
        )
        low, high = steps + np.array([x, y]) - half_size, steps + np.array([x, y]) + half_size
        is_inside = ((low >= self._frame[:2]) & (high <= self._frame[2:])).all(axis=1)
        collisions = ((low[:, None] < self._occupied[:, 2:]) & (high[:, None] > self._occupied[:, :2])).all(
            axis=2
        )
        free_indices = np.flatnonzero(is_inside & ~collisions.any(axis=1))
        if not len(free_indices):
            return None
        box = Box(*low[free_indices[0]], *high[free_indices[0]])
        self.reserve(box)
        return box
