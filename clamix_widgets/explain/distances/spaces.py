"""The spaces in which a row's distance to a cluster's centre is measured."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

import numpy as np

from ...cluster.leaders.relocation import compute_leaders
from ...cluster.leaders.units import DistributionUnits, Units
from ...core.arrays import safe_divide
from ...core.centroids.families import Family, NearestTwo, find_two_smallest
from ...core.centroids.points import Points
from ...core.threads import limit_blas_threads, map_blocks, map_threads
from .neighborhood import split_rows_by_group

type SquaredDistanceFunction = Callable[[slice], np.ndarray]


class Direction(NamedTuple):
    """A candidate arrow of the map: a unit `vector` whose entries begin at dimension `start`."""

    variable: Hashable
    text: str
    start: int
    vector: np.ndarray


@dataclass(frozen=True, eq=False)
class Space:
    """Euclidean distances to means. In every `groups` argument, -1 marks an unassigned row.

    Attributes
    ----------
    description : str
        The name of the distance, for a figure's note.
    points : Points
        The coordinates of the rows, for principal components.
    model_centers : ndarray or None
        The model's centres, indexed by label.
    """

    description: str
    points: Points
    directions: Sequence[Direction]
    weights: np.ndarray | None
    model_centers: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """Restrict the space to `rows`."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, points=self.points.take(rows), weights=weights)

    def compute_centers(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """Compute the centre of each group of rows."""
        return self.points.compute_group_means(groups + 1, n_groups + 1, self.weights)[1:]

    def get_center_points(self, centers: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Convert `centers` to the coordinates of `points`."""
        return centers

    def get_center_values(self, centers: np.ndarray) -> np.ndarray:
        """Convert `centers` to the values of `Neighborhood.centers`."""
        return centers

    def make_squared_distance_function(self, centers: np.ndarray) -> SquaredDistanceFunction:
        """Make a function from a block of rows to its squared distances, of shape (n_rows, n_centers)."""
        return self.points.make_squared_distance_function(centers)

    def find_nearest_two(self, centers: np.ndarray, groups: np.ndarray) -> NearestTwo:
        """Measure each row's assigned centre and the nearest other. An unassigned row has only the latter."""
        compute_squares, row_count = self.make_squared_distance_function(centers), len(groups)
        result = NearestTwo(groups, np.empty(row_count), np.empty(row_count, np.intp), np.empty(row_count))

        def search_block(rows: slice) -> None:
            squares, labels = compute_squares(rows), groups[rows]
            unassigned = labels < 0
            if unassigned.all():
                result.distance[rows], result.second[rows] = np.nan, squares.argmin(axis=1)
                result.second_distance[rows] = np.sqrt(squares[np.arange(len(squares)), result.second[rows]])
                return
            if unassigned.any():
                labels = np.where(unassigned, squares.argmin(axis=1), labels)
            _, first_squares, second, second_squares = find_two_smallest(squares, labels)
            second[unassigned], second_squares[unassigned] = labels[unassigned], first_squares[unassigned]
            first_squares[unassigned] = np.nan
            result.distance[rows], result.second[rows] = np.sqrt(first_squares), second
            result.second_distance[rows] = np.sqrt(second_squares)

        with limit_blas_threads():
            map_blocks(search_block, row_count, self.points.get_block_size(2 * len(centers)))
        return result


@dataclass(frozen=True, eq=False, kw_only=True)
class ImputedSpace(Space):
    """Root expected squared distances, for rows whose missing values lie at the mean.

    `imputed_variances` is each row's total variance of those values. Without it, an empty row would be typical.
    """

    imputed_variances: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return replace(super().take(rows), imputed_variances=self.imputed_variances[rows])

    def make_squared_distance_function(self, centers: np.ndarray) -> SquaredDistanceFunction:
        compute_squares = super().make_squared_distance_function(centers)
        return lambda rows: compute_squares(rows) + self.imputed_variances[rows, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class FamilySpace(Space):
    """The distance and the centre of `family`, on rows that it has prepared."""

    family: Family

    def compute_centers(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        numbers, weights = self.points.numbers, self.weights

        def compute_center(rows: np.ndarray) -> np.ndarray:
            if not len(rows):
                return np.zeros(numbers.shape[1])
            return self.family.center(numbers[rows], None if weights is None else weights[rows])

        return np.array(map_threads(compute_center, split_rows_by_group(groups, n_groups, weights)))

    def make_squared_distance_function(self, centers: np.ndarray) -> SquaredDistanceFunction:
        return lambda rows: self.family.compute_distances(self.points.numbers[rows], centers) ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureSpace(Space):
    """Mahalanobis distances, each under its cluster's covariance.

    A centre is a mean followed by that covariance, flattened. `prior_covariance` is the components' mean
    covariance. Every feature is divided by its entry of `scales`, which changes the map but no distance.
    """

    prior_covariance: np.ndarray
    scales: np.ndarray

    def compute_centers(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        means, weights = super().compute_centers(groups, n_groups), self.weights

        def compute_covariance(mean: np.ndarray, rows: np.ndarray) -> np.ndarray:
            offsets = self.points.numbers[rows] - mean
            factors = 1 if weights is None else safe_divide(weights[rows] * len(rows), weights[rows].sum())
            # The prior has the weight of one row, and keeps the covariance of a few rows invertible.
            return ((offsets.T * factors) @ offsets + self.prior_covariance).ravel() / (len(rows) + 1)

        members = split_rows_by_group(groups, n_groups, weights)
        return np.hstack([means, list(map(compute_covariance, means, members, strict=True))])

    def get_center_points(self, centers: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return centers[:, : len(self.scales)]

    def get_center_values(self, centers: np.ndarray) -> np.ndarray:
        return centers[:, : len(self.scales)] * self.scales

    def make_squared_distance_function(self, centers: np.ndarray) -> SquaredDistanceFunction:
        means, covariances = np.hsplit(centers, [len(self.scales)])
        whitenings = np.linalg.inv(np.linalg.cholesky(covariances.reshape(-1, *self.prior_covariance.shape)))

        def compute_squares(rows: slice) -> np.ndarray:
            numbers = self.points.numbers[rows]
            whitened = ((numbers - mean) @ matrix.T for mean, matrix in zip(means, whitenings, strict=True))
            return np.column_stack([np.einsum("ij,ij->i", offsets, offsets) for offsets in whitened])

        return compute_squares


@dataclass(frozen=True, eq=False, kw_only=True)
class LeaderSpace(Space):
    """The square root of a Clamix dissimilarity. Under d1, it is the Euclidean distance."""

    units: Units

    def take(self, rows: np.ndarray) -> Self:
        return replace(super().take(rows), units=self.units.take(rows))

    def compute_centers(self, groups: np.ndarray, n_groups: int) -> np.ndarray:
        return compute_leaders(self.units, self.units.sum_by_cluster(groups + 1, n_groups + 1)[1:])

    def get_center_points(self, centers: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return self.points.compute_group_means(groups + 1, len(centers) + 1, self.units.masses)[1:]

    def make_squared_distance_function(self, centers: np.ndarray) -> SquaredDistanceFunction:
        def compute_squares(rows: slice) -> np.ndarray:
            units = self.units.take(cast(np.ndarray, rows))
            if not isinstance(units, DistributionUnits):
                return units.compute_distances(centers)
            # A dissimilarity is proportional to the unit's weight, which would make large units untypical.
            sizes = (units.cell_weights @ units.categories.variable_weights)[:, None]
            return np.where(sizes > 0, safe_divide(units.compute_distances(centers), sizes), np.inf)

        return compute_squares
