"""Deterministic starting partitions for EM, from the rows as points in a Euclidean space."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ..arrays import BoolArray, FloatArray, IndexArray, safe_divide
from ..sampling import sample_row_indices
from .data import MixtureData

_WARD_ROWS = 1_000
_LLOYD_ITERATIONS = 5
_POWER_ITERATIONS = 6
_DUPLICATE_DISTANCE = 1e-5


def embed_rows(data: MixtureData) -> FloatArray:
    """Compute centred coordinates of shape (n_dimensions, n_rows), with NaN where missing.

    Numbers and the ranks of ordered levels have variance 1. Two different categories are 2 apart.
    """
    blocks = [data.numbers]
    for codes, level_count, is_ordered in zip(data.codes, data.level_counts, data.is_ordered, strict=True):
        is_observed = codes < level_count
        is_scalar = is_ordered or level_count == 2
        block = (codes[None] if is_scalar else codes == np.arange(level_count)[:, None]).astype(float)
        if is_observed.any():
            block -= block[:, is_observed].mean(axis=1, keepdims=True)
            block *= 1 / (block[:, is_observed].std() or 1) if is_ordered else 2 if is_scalar else 2**0.5
        blocks.append(np.where(is_observed, block, np.nan))
    return np.vstack(blocks)


class StartGenerator:
    """Partitions of the rows of `data`, and bisections of their subsets."""

    def __init__(self, data: MixtureData, max_count: int) -> None:
        points = embed_rows(data)
        self._is_observed, self._points = (~np.isnan(points)).astype(float), np.nan_to_num(points)
        self._weights, self._numeric_count = data.weights, len(data.numbers)
        self._tree_rows = sample_row_indices(len(data), max(_WARD_ROWS, 2 * max_count))
        self._tree, self.distinct_row_count = np.empty((0, 4)), 1
        if len(data) > 1:
            gram = self._points[:, self._tree_rows].T @ self._points[:, self._tree_rows]
            squares = squareform(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, checks=False)
            self._tree = linkage(np.sqrt(np.maximum(squares, 0)), "ward")
            self.distinct_row_count += int((self._tree[:, 2] > _DUPLICATE_DISTANCE).sum())
            # A cut cannot separate merges of equal height, which categories often have.
            self._tree[:, 2] = np.arange(len(self._tree))

    def partition(self, cluster_count: int) -> IndexArray:
        """Cut Ward's tree, and refine by k-means on the observed coordinates."""
        if cluster_count == 1:
            return np.zeros(len(self._weights), np.intp)
        labels = np.full(len(self._weights), -1)
        labels[self._tree_rows] = fcluster(self._tree, cluster_count, "maxclust") - 1
        cluster_indices = np.arange(labels.max() + 1)[:, None]
        for _ in range(_LLOYD_ITERATIONS):
            masses = (labels == cluster_indices) * self._weights
            centers = safe_divide(masses @ self._points.T, masses @ self._is_observed.T)
            nearest = (centers**2 @ self._is_observed - 2 * centers @ self._points).argmin(axis=0)
            if len(np.unique(nearest)) < len(cluster_indices) or np.array_equal(nearest, labels):
                return np.where(labels < 0, nearest, labels)
            labels = nearest
        return labels

    def bisect(self, rows: IndexArray) -> list[BoolArray]:
        """Cut `rows` across their first two principal axes, and across their most bimodal numeric column."""
        points = self._points[:, rows]
        points -= points.mean(axis=1, keepdims=True)
        axes = points[:, np.linspace(0, len(rows) - 1, 4).astype(int)]
        for _ in range(_POWER_ITERATIONS):
            axes = np.linalg.qr(points @ (points.T @ axes))[0]
        scores = np.linalg.svd(axes.T @ points, full_matrices=False)[2][:2]
        projections = np.vstack([scores, points[: self._numeric_count]])
        thresholds, explained_shares = _find_best_cuts(projections)
        selected = list(range(len(scores)))
        if self._numeric_count:
            selected.append(len(scores) + int(explained_shares[len(scores) :].argmax()))
        masks = [projections[index] > thresholds[index] for index in selected]
        return [mask for mask in masks if mask.any() and not mask.all()]


def _find_best_cuts(projections: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Solve 2-means exactly on each centred row of `projections`: its threshold, and the variance explained."""
    ordered, row_count = np.sort(projections, axis=1), projections.shape[1]
    left_counts = np.arange(1, row_count)
    explained = (
        np.cumsum(ordered, axis=1)[:, :-1] ** 2 * row_count / (left_counts * (row_count - left_counts))
    )
    best = np.arange(len(ordered)), explained.argmax(axis=1)
    return ordered[best], safe_divide(explained[best], np.vecdot(ordered, ordered))
