"""A greedy exact cover of grid cells by boxes."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

import numpy as np

from ..arrays import IndexArray
from .grid import Grid

# The first and last item along each column.
type Box = tuple[tuple[int, int], ...]


def cover_with_boxes(grid: Grid, units: IndexArray, mass: np.ndarray) -> list[Box]:
    """Return non-redundant boxes whose union is exactly `units`, in order of decreasing mass.

    As in CLIQUE: grow a maximal box from the uncovered unit of largest mass, repeat, then remove redundant
    boxes.
    """
    mass_by_cell = dict(zip(map(tuple, units.tolist()), mass.tolist(), strict=True))
    cover_counts: Counter[tuple[int, ...]] = Counter()
    boxes = []
    for cell in sorted(mass_by_cell, key=lambda cell: -mass_by_cell[cell]):
        if not cover_counts[cell]:
            boxes.append(_grow_box(grid, mass_by_cell, cell))
            cover_counts.update(_iter_cells(boxes[-1]))
    required_boxes = []
    for box in sorted(boxes, key=lambda box: sum(mass_by_cell[cell] for cell in _iter_cells(box))):
        if all(cover_counts[cell] > 1 for cell in _iter_cells(box)):
            cover_counts.subtract(_iter_cells(box))
        else:
            required_boxes.append(box)
    return required_boxes[::-1]


def _grow_box(grid: Grid, mass_by_cell: dict[tuple[int, ...], float], seed: tuple[int, ...]) -> Box:
    """Extend the sides in round-robin order, which gives fewer boxes than one column at a time."""
    box = [(item, item) for item in seed]
    sides = list(product(range(len(seed)), (-1, 1)))
    while sides:
        dimension, step = sides.pop(0)
        low, high = box[dimension]
        item = low - 1 if step < 0 else high + 1
        slab = (*box[:dimension], (item, item), *box[dimension + 1 :])
        if grid.adjacent_to_next[min(item, item - step)] and all(
            cell in mass_by_cell for cell in _iter_cells(slab)
        ):
            box[dimension] = (min(low, item), max(high, item))
            sides.append((dimension, step))
    return tuple(box)


def _iter_cells(box: Box) -> Iterator[tuple[int, ...]]:
    return product(*(range(low, high + 1) for low, high in box))
