"""Leisch's neighbourhoods: each row's distances to its assigned centre and to the nearest other one."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.arrays import safe_divide
from ...core.centroids.centers import compute_median
from ...core.centroids.families import Family, NearestTwo, find_nearest_two, get_family
from ...core.hulls import find_hull_vertices
from ...core.threads import map_threads
from ...tables.alignment import align_values, align_weights
from ...tables.frames import to_frame

OUTER_HULL_FACTOR = 2.5


class Hull(NamedTuple):
    """The convex hull of some rows.

    Attributes
    ----------
    vertices : ndarray of shape (n_vertices,)
        The row indices of the vertices, in order around the hull.
    n_rows : int
        The number of rows that the hull was computed from.
    """

    vertices: np.ndarray
    n_rows: int


class Neighborhood:
    """Each row's closest and second-closest centre, its shadow, and the similarity of the clusters.

    For a clustering without centres, or a table that is not all numbers, use
    `ClusterProfile(table, labels).neighborhood()`.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        Finite numbers.
    centers : array-like of shape (n_clusters, n_features)
        If both are DataFrames, the columns are matched to those of `X` by name.
    family : {"kmeans", "kmedians", "angle", "jaccard", "ejaccard"} or Family, default="kmeans"
        The distance function.
    labels : Series or array of shape (n_rows,), optional
        Each row's index in `centers`, or -1 if it is unassigned. They are kept even if another centre is
        nearer. By default a row is assigned to its closest centre, and a tie to the lowest index.
    weights : Series or array of shape (n_rows,), optional
        Row weights, which apply to sizes, means, medians and similarities.

    Attributes
    ----------
    labels, second : ndarray of shape (n_rows,)
        The index of each row's assigned centre, and of the nearest other one; -1 if there is none.
    distance, second_distance : ndarray of shape (n_rows,)
        The distances d1 and d2 to those centres.
    shadow : ndarray of shape (n_rows,)
        2·d1 / (d1 + d2): 0 at the centre, 1 on the border, above 1 if another centre is nearer; NaN for -1.
    similarity : ndarray of shape (n_clusters, n_clusters)
        The summed shadows of the rows of i whose second centre is j, over the size of i. The diagonal is 0.
    centers : ndarray of shape (n_clusters, n_features)
    clusters : pandas.Index
        The label of each centre.
    space : str
        A description of the distance.

    Examples
    --------
    >>> neighborhood = Neighborhood([[0.0], [1.0], [4.0]], centers=[[0.0], [4.0]])
    >>> neighborhood.labels.tolist(), neighborhood.second.tolist(), neighborhood.shadow.tolist()
    ([0, 0, 1], [1, 1, 0], [0.0, 0.5, 0.0])
    >>> neighborhood.similarity.tolist()
    [[0.0, 0.25], [0.0, 0.0]]
    """

    def __init__(
        self,
        X: ArrayLike,
        centers: ArrayLike,
        family: str | Family = "kmeans",
        *,
        labels: Any = None,
        weights: Any = None,
    ) -> None:
        family, table = get_family(family), to_frame(X)
        rows, points = _validate_numbers("X", table), _validate_numbers("centers", to_frame(centers))
        if points.shape[1] != rows.shape[1]:
            raise ValueError(f"centers have {points.shape[1]} columns, but X has {rows.shape[1]}.")
        if isinstance(X, pd.DataFrame) and isinstance(centers, pd.DataFrame) and set(X) == set(centers):
            points = points[:, centers.columns.get_indexer(X.columns)]
        if labels is not None:
            labels = _validate_labels(align_values(table, labels, "labels"), len(points))
        rows = family.prepare(rows)
        nearest = find_nearest_two(rows, points, family, None if labels is None else np.maximum(labels, 0))
        if labels is not None and (unassigned := np.flatnonzero(labels < 0)).size:
            nearest.labels[unassigned], nearest.distance[unassigned] = -1, np.nan
            closest = find_nearest_two(rows[unassigned], points, family)
            nearest.second[unassigned], nearest.second_distance[unassigned] = closest[:2]
        clusters = pd.RangeIndex(len(points), name="cluster")
        self._set_distances(nearest, points, align_weights(table, weights), clusters)
        self.space = f"the distance of the family {family.name}"

    @classmethod
    def _from_distances(
        cls, nearest: NearestTwo, centers: np.ndarray, weights: np.ndarray | None, clusters: pd.Index
    ) -> Self:
        neighborhood = cls.__new__(cls)
        neighborhood._set_distances(nearest, centers, weights, clusters)
        return neighborhood

    def _set_distances(
        self, nearest: NearestTwo, centers: np.ndarray, weights: np.ndarray | None, clusters: pd.Index
    ) -> None:
        self.labels, self.distance, self.second, self.second_distance = nearest
        self.centers, self.weights, self.clusters = centers, weights, clusters
        totals = self.distance + self.second_distance
        # A row whose two distances are both 0, or both infinite, is on the border.
        self.shadow = np.divide(
            2 * self.distance,
            totals,
            out=np.ones(len(totals)),
            where=(totals != 0) & (self.distance != np.inf),
        )
        self.shadow[(self.distance == np.inf) & (self.second_distance < np.inf)] = 2
        self.sizes = np.bincount(self.labels + 1, weights, len(centers) + 1)[1:]
        self.similarity = safe_divide(self._sum_by_center_pair(self.shadow), self.sizes[:, None])

    def __repr__(self) -> str:
        return f"<Neighborhood: {len(self.labels):,} rows, {np.count_nonzero(self.sizes):,} clusters>"

    @cached_property
    def second_shares(self) -> np.ndarray:
        """At (i, j), the share of cluster i whose second centre is j."""
        return safe_divide(self._sum_by_center_pair(np.ones(len(self.labels))), self.sizes[:, None])

    @cached_property
    def mean_shadows(self) -> np.ndarray:
        """The mean shadow of each cluster."""
        return self._compute_cluster_means(self.shadow)

    @cached_property
    def misplaced(self) -> np.ndarray:
        """The share of each cluster that is nearer to another centre."""
        return self._compute_cluster_means(self.shadow > 1 + 1e-9)

    @cached_property
    def median_distances(self) -> np.ndarray:
        """The median distance from each cluster's rows to its centre."""

        def compute_median_distance(rows: np.ndarray) -> float:
            weights = None if self.weights is None else self.weights[rows]
            return compute_median(self.distance[rows, None], weights)[0] if len(rows) else np.nan

        return np.array(map_threads(compute_median_distance, self.members))

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The indices of each cluster's rows that have a positive weight."""
        return split_rows_by_group(self.labels, len(self.centers), self.weights)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row of statistics for each cluster.

        The columns are size, mean_distance, median_distance, max_distance, separation (the minimum distance
        from a member to another centre), mean_shadow and misplaced (the share with a shadow above 1).
        """

        def reduce_by_cluster(values: np.ndarray, reduce: Callable[[np.ndarray], float]) -> list[float]:
            return [reduce(values[rows]) if len(rows) else np.nan for rows in self.members]

        columns = {
            "size": self.sizes,
            "mean_distance": self._compute_cluster_means(self.distance),
            "median_distance": self.median_distances,
            "max_distance": reduce_by_cluster(self.distance, np.max),
            "separation": reduce_by_cluster(self.second_distance, np.min),
            "mean_shadow": self.mean_shadows,
            "misplaced": self.misplaced,
        }
        return pd.DataFrame(columns, self.clusters)

    def compute_shadow_curves(self, max_steps: int = 200) -> list[tuple[np.ndarray, np.ndarray]]:
        """Compute each cluster's sorted shadows as a step function.

        Parameters
        ----------
        max_steps : int, default=200
            A cluster with more rows is summarised by this many quantiles, from its minimum to its maximum.

        Returns
        -------
        list of (ndarray of shape (n_steps + 1,), ndarray of shape (n_steps,))
            For each cluster, the edges of the steps, from 0 to 1 by weight, and their heights.
        """

        def compute_curve(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shadows, weights = self.shadow[rows], None if self.weights is None else self.weights[rows]
            if len(rows) > max_steps:
                heights = compute_weighted_quantiles(shadows, weights, np.linspace(0, 1, max_steps))
                return np.linspace(0, 1, max_steps + 1), heights
            order = shadows.argsort()
            edges = np.append(0, np.cumsum(np.ones(len(rows)) if weights is None else weights[order]))
            return edges / (edges[-1] or 1), shadows[order]

        return map_threads(compute_curve, self.members)

    def compute_hulls(self, coordinates: ArrayLike) -> list[tuple[Hull, Hull]]:
        """Compute each cluster's convex hulls around the rows within 1 and 2.5 median distances.

        Parameters
        ----------
        coordinates : array-like of shape (n_rows, 2)
            The plane in which the hulls are computed. The distances are those of the full space.

        Returns
        -------
        list of (Hull, Hull)
            The inner and the outer hull of each cluster.
        """
        points = np.asarray(coordinates, dtype=float)
        if points.shape != (len(self.labels), 2) or not np.isfinite(points).all():
            raise ValueError(
                f"coordinates must be finite numbers of shape ({len(self.labels)}, 2); "
                f"got shape {points.shape}."
            )
        # The tolerance keeps the rows at the median distance inside, despite rounding.
        radii = self.median_distances * (1 + 1e-12)

        def compute_hull(rows: np.ndarray) -> Hull:
            return Hull(rows[find_hull_vertices(points.take(rows, axis=0))], len(rows))

        def compute_hull_pair(cluster_index: int) -> tuple[Hull, Hull]:
            rows, radius = self.members[cluster_index], radii[cluster_index]
            distances = self.distance[rows]
            inner_rows, outer_rows = rows[distances <= radius], rows[distances <= OUTER_HULL_FACTOR * radius]
            return compute_hull(inner_rows), compute_hull(outer_rows)

        return map_threads(compute_hull_pair, range(len(self.centers)))

    def _compute_cluster_means(self, values: np.ndarray) -> np.ndarray:
        if self.weights is not None:
            values = np.where(self.weights > 0, values, 0) * self.weights
        return safe_divide(
            np.bincount(self.labels + 1, values, len(self.centers) + 1)[1:], self.sizes, np.nan
        )

    def _sum_by_center_pair(self, values: np.ndarray) -> np.ndarray:
        """Sum weighted `values` by assigned and second centre. Row and column 0 collect -1, and are dropped."""
        size = len(self.centers) + 1
        values = values if self.weights is None else values * self.weights
        pair_codes = (self.labels + 1) * size + self.second + 1
        return np.bincount(pair_codes, values, size * size).reshape(size, size)[1:, 1:]


def compute_weighted_quantiles(
    values: np.ndarray, weights: np.ndarray | None, levels: ArrayLike
) -> np.ndarray:
    """Compute the quantiles of `values` at `levels` by the inverted CDF. They are NaN if `values` is empty."""
    if not len(values):
        return np.full(np.shape(levels), np.nan)
    if weights is not None:
        return np.quantile(values, np.asarray(levels), method="inverted_cdf", weights=weights)
    # One vectorised sort is faster than a selection at each of many ranks.
    return np.sort(values)[np.ceil(np.asarray(levels) * len(values) - 1e-9).astype(int).clip(1) - 1]


def split_rows_by_group(groups: np.ndarray, n_groups: int, weights: np.ndarray | None) -> list[np.ndarray]:
    """List the row indices of each group, without the group -1 and the rows with zero weight."""
    # NumPy uses radix sort for small integer types.
    keys = (groups + 1).astype(np.min_scalar_type(n_groups))
    if weights is not None:
        keys *= weights > 0
    bounds = np.cumsum(np.bincount(keys, minlength=n_groups + 1))
    return np.split(np.argsort(keys, kind="stable"), bounds)[1:-1]


def _validate_numbers(parameter: str, table: pd.DataFrame) -> np.ndarray:
    advice = "For a mixed or incomplete table, use ClusterProfile(table, labels).neighborhood()."
    if any(dtype.kind not in "biuf" for dtype in table.infer_objects().dtypes):
        raise TypeError(f"{parameter} must hold only numbers. {advice}")
    numbers = table.astype(float).to_numpy()
    if not np.isfinite(numbers).all():
        raise ValueError(f"{parameter} has missing or infinite values. {advice}")
    return numbers


def _validate_labels(labels: pd.Series, center_count: int) -> np.ndarray:
    if not labels.isin(range(-1, center_count)).all():
        raise ValueError(
            f"labels must be indices into centers, from 0 to {center_count - 1}, or -1 for unassigned rows. "
            "For other labels, use ClusterProfile(table, labels).neighborhood()."
        )
    return labels.to_numpy(dtype=np.intp)
