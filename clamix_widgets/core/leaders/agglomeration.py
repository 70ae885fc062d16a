"""Ward's method on clusters' moments, for weights that differ by unit and by category.

SciPy's `linkage` does not apply: no Lance-Williams update holds for such weights. Nor does a nearest-neighbour
chain, since a merge can bring a cluster closer to a third one. So the minimum-cost pair is found at every step.
"""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np
lazy from scipy.cluster.hierarchy import fcluster

from ..arrays import FloatArray, IndexArray
from .dissimilarities import Dissimilarity

# A unit of weight 0 has merge cost 0 with every cluster. The search raises its weight to this fraction of the
# smallest positive weight, so that it merges with a similar cluster.
_MIN_RELATIVE_WEIGHT = 1e-9
# Added to masses to avoid a branch for division by zero.
_MASS_EPSILON = 1e-150


class _MergeCostKernel(Protocol):
    """A vectorised form of the merge cost between one cluster and many."""

    def compute_features(self, moments: FloatArray) -> FloatArray:
        """Convert moments of shape (3, ..., n_categories) to features of shape (..., n_features)."""

    def compute_costs(self, query: FloatArray, candidates: FloatArray) -> FloatArray:
        """Compute the cost of merging `query` (n_features,) with each row of `candidates`."""


class _SharedMassKernel:
    """Least squares for groups of categories with equal masses: one matrix product per group."""

    def __init__(self, moments: FloatArray, alpha: FloatArray, groups: list[list[int]]) -> None:
        self.center = moments[1].sum(axis=0) / (moments[2].sum(axis=0) + _MASS_EPSILON)
        self.scale = np.sqrt(alpha)
        self.first_columns = np.array([group[0] for group in groups])
        self.columns = np.concatenate(groups)
        self.bounds = np.cumsum([0, *map(len, groups)])
        self.spans = list(zip(self.bounds[:-1].tolist(), self.bounds[1:].tolist(), strict=True))

    def compute_features(self, moments: FloatArray) -> FloatArray:
        masses = moments[2] + _MASS_EPSILON
        points = ((moments[1] / masses - self.center) * self.scale).take(self.columns, axis=-1)
        norms = np.add.reduceat(points * points, self.bounds[:-1], axis=-1)
        return np.concatenate([points, norms, 1 / masses.take(self.first_columns, axis=-1)], axis=-1)

    def compute_costs(self, query: FloatArray, candidates: FloatArray) -> FloatArray:
        doubled = -2 * query
        total = None
        for norm_index, (start, stop) in enumerate(self.spans, start=len(self.columns)):
            mass_index = norm_index + len(self.spans)
            squared_distances = candidates[:, start:stop] @ doubled[start:stop]
            squared_distances += candidates[:, norm_index]
            squared_distances += query[norm_index]
            squared_distances /= candidates[:, mass_index] + query[mass_index]
            total = squared_distances if total is None else total + squared_distances
        assert total is not None
        return total


class _CategoryMassKernel:
    """Least squares with a mass for each category."""

    def __init__(self, alpha: FloatArray, dissimilarity: Dissimilarity) -> None:
        self.alpha = alpha
        self.mass_moment = 2 if dissimilarity.leader_power == 0 else 0

    def compute_features(self, moments: FloatArray) -> FloatArray:
        inverse_masses = 1 / (moments[self.mass_moment] + _MASS_EPSILON)
        return np.concatenate([moments[1] * inverse_masses, inverse_masses], axis=-1)

    def compute_costs(self, query: FloatArray, candidates: FloatArray) -> FloatArray:
        width = len(self.alpha)
        squared_distances = candidates[:, :width] - query[:width]
        squared_distances *= squared_distances
        squared_distances /= candidates[:, width:] + query[width:]
        return squared_distances @ self.alpha


class _SquareRootKernel:
    """Under d3 and d6 a cluster's minimum error is 2√(AC) − 2B, and B cancels in the merge cost."""

    def __init__(self, alpha: FloatArray) -> None:
        self.alpha = 2 * alpha

    def compute_features(self, moments: FloatArray) -> FloatArray:
        root_terms = np.sqrt(moments[0] * moments[2]) @ self.alpha
        return np.concatenate([moments[0], moments[2], root_terms[..., None]], axis=-1)

    def compute_costs(self, query: FloatArray, candidates: FloatArray) -> FloatArray:
        width = len(self.alpha)
        products = candidates[:, :width] + query[:width]
        products *= candidates[:, width:-1] + query[width:-1]
        return np.sqrt(products, out=products) @ self.alpha - candidates[:, -1] - query[-1]


def _select_kernel(moments: FloatArray, alpha: FloatArray, dissimilarity: Dissimilarity) -> _MergeCostKernel:
    if dissimilarity.leader_power == 1:
        return _SquareRootKernel(alpha)
    if dissimilarity.name == "d1":
        groups: dict[bytes, list[int]] = {}
        for column, masses in enumerate(moments[2].T):
            groups.setdefault(masses.tobytes(), []).append(column)
        if len(groups) <= 16:
            return _SharedMassKernel(moments, alpha, list(groups.values()))
    return _CategoryMassKernel(alpha, dissimilarity)


def _find_merge_sequence(
    moments: FloatArray, kernel: _MergeCostKernel, track: Callable[[range], Iterable[int]]
) -> IndexArray:
    """Return the pairs of nodes in merge order.

    Each node caches its costs to older nodes only. That set never grows, so its minimum is a lower bound,
    which is recomputed only when it is the global minimum and its partner has been merged.
    """
    n_leaves = moments.shape[1]
    active_features = np.asfortranarray(kernel.compute_features(moments))
    sums = list(moments.transpose(1, 0, 2))
    node_by_slot, slot_by_node = np.arange(n_leaves), list(range(n_leaves))
    leaves = node_by_slot.copy()
    merged_penalty = np.zeros(2 * n_leaves - 1)
    min_costs = np.full(n_leaves, np.inf)
    partner = [0] * (2 * n_leaves - 1)
    cost_cache: dict[int, tuple[FloatArray, IndexArray]] = {}
    pairs = []

    def compare_with_older_nodes(node: int, slot: int, nodes: IndexArray) -> None:
        costs = kernel.compute_costs(active_features[slot], active_features[:slot])
        cost_cache[node] = costs, nodes
        best = costs.argmin()
        min_costs[slot], partner[node] = costs[best], nodes.item(best)

    def find_min_cost_node(n_active: int) -> int:
        while True:
            slot = min_costs[:n_active].argmin()
            node = node_by_slot.item(slot)
            if not merged_penalty[partner[node]]:
                return node
            costs, nodes = cost_cache[node]
            costs += merged_penalty[: len(nodes)] if node < n_leaves else merged_penalty.take(nodes)
            best = costs.argmin()
            min_costs[slot], partner[node] = costs[best], nodes.item(best)

    n_active = n_leaves
    for node in track(range(1, 2 * n_leaves - 1)):
        if node < n_leaves:
            compare_with_older_nodes(node, node, leaves[:node])
            continue
        right = find_min_cost_node(n_active)
        left = partner[right]
        pairs.append((left, right))
        for child in left, right:
            merged_penalty[child] = np.inf
            cost_cache.pop(child, None)
            n_active -= 1
            slot, last = slot_by_node[child], node_by_slot.item(n_active)
            active_features[slot], min_costs[slot], node_by_slot[slot], slot_by_node[last] = (
                active_features[n_active],
                min_costs[n_active],
                last,
                slot,
            )
        sums.append(sums[left] + sums[right])
        if n_active:
            active_features[n_active], node_by_slot[n_active] = kernel.compute_features(sums[node]), node
            slot_by_node.append(n_active)
            compare_with_older_nodes(node, n_active, node_by_slot[:n_active].copy())
            n_active += 1
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def compute_ward_linkage(
    moments: FloatArray,
    alpha: FloatArray,
    dissimilarity: Dissimilarity,
    weights: FloatArray | None = None,
    track: Callable[[range], Iterable[int]] = iter,
) -> FloatArray:
    """Repeatedly merge the two clusters whose union increases the error least.

    Parameters
    ----------
    moments : ndarray of shape (3, n, categories)
        The moments of the leaves under `dissimilarity`.
    alpha : ndarray of shape (categories,)
        The weight of each category's variable.
    dissimilarity : Dissimilarity
        Defines the error.
    weights : ndarray of shape (n,), optional
        Multipliers of the leaves' moments.
    track : callable
        Wraps the loop, to show progress.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        A SciPy linkage whose heights are the increases in error.
    """
    n_leaves = moments.shape[1]
    search_moments = moments
    if weights is not None:
        min_weight = _MIN_RELATIVE_WEIGHT * weights[weights > 0].min()
        search_moments, moments = (
            moments * np.maximum(weights, min_weight)[:, None],
            moments * weights[:, None],
        )
    pairs = _find_merge_sequence(search_moments, _select_kernel(search_moments, alpha, dissimilarity), track)

    nodes = np.empty((2 * n_leaves - 1, 3, moments.shape[2]))
    nodes[:n_leaves] = moments.transpose(1, 0, 2)
    sizes = [1] * n_leaves
    for node, (left, right) in enumerate(pairs.tolist(), start=n_leaves):
        np.add(nodes[left], nodes[right], out=nodes[node])
        sizes.append(sizes[left] + sizes[right])
    left_moments, right_moments = nodes[pairs].transpose(1, 2, 0, 3)
    heights = dissimilarity.compute_merge_costs(left_moments, right_moments) @ alpha
    return np.column_stack([pairs, heights, sizes[n_leaves:]])


def cut_linkage(linkage: FloatArray, n_clusters: int) -> IndexArray:
    """Label the leaves after all but the last `n_clusters - 1` merges, in order of first occurrence."""
    if n_clusters > len(linkage):
        return np.arange(n_clusters)
    # Heights can tie or decrease, so the cut uses the merge order instead.
    ranked_linkage = linkage.copy()
    ranked_linkage[:, 2] = np.arange(len(linkage))
    labels = fcluster(ranked_linkage, len(linkage) - n_clusters, criterion="distance")
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]
