"""Horizontal dendrograms, with the leaves on the left so that each has space for a label."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.cluster.hierarchy import leaves_list

from ..scene.canvas import Canvas


def get_leaf_order(linkage: np.ndarray) -> np.ndarray:
    return leaves_list(linkage) if len(linkage) else np.zeros(1, int)


def draw_branches(
    canvas: Canvas,
    linkage: np.ndarray,
    leaf_x: float,
    leaf_ys: np.ndarray,
    merge_xs: np.ndarray,
    colors: Sequence[str],
    width: float = 1.5,
) -> None:
    """Draw a SciPy `linkage`. `colors` has one entry per node, leaves first, for the edge to its parent."""
    n_leaves = len(leaf_ys)
    children = linkage[:, :2].astype(int)
    xs = np.concatenate([np.full(n_leaves, leaf_x), merge_xs])
    ys = np.concatenate([leaf_ys, np.empty(n_leaves - 1)])
    for merge_index, pair in enumerate(children):
        ys[n_leaves + merge_index] = ys[pair].mean()
    node_colors = np.array(colors)
    canvas.segments(xs[children], ys[children], merge_xs[:, None], ys[children], node_colors[children], width)
    low, high = np.sort(ys[children], axis=1).T
    canvas.segments(merge_xs, low - width / 2, merge_xs, high + width / 2, node_colors[n_leaves:], width)
