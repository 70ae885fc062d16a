"""Families of centroid methods (a distance with its centre), and the search for the two nearest centres."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import FloatArray, IndexArray
from ..threads import map_blocks
from .centers import (
    compute_jaccard_center,
    compute_mean,
    compute_mean_direction,
    compute_median,
    normalize_rows,
)


@dataclass(frozen=True)
class Family:
    """A distance function and the matching centre function, for `KCCA` and `NeuralGas`.

    Parameters
    ----------
    distance : callable
        `distance(X, centers)` returns an array of shape (n_rows, n_centers). It is called on blocks of rows,
        from several threads.
    center : callable, default=weighted mean
        `center(X, weights)` returns the centre of a cluster's rows, of shape (n_features,). `weights` is
        None if all weights are equal.
    prepare : callable, default=numpy.asarray
        `prepare(X)` validates or rescales rows before `distance` and `center` receive them. It must not
        modify `X`.
    name : str, default="custom"
        The name used in error messages and chart notes.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.spatial.distance import cdist
    >>> chebyshev = Family(
    ...     distance=lambda X, centers: cdist(X, centers, "chebyshev"),
    ...     center=lambda X, weights: (X.min(axis=0) + X.max(axis=0)) / 2,
    ... )
    >>> chebyshev.compute_distances(np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]]))
    array([[4.]])
    """

    distance: Callable[[FloatArray, FloatArray], FloatArray]
    center: Callable[[FloatArray, FloatArray | None], FloatArray] = compute_mean
    prepare: Callable[[FloatArray], FloatArray] = np.asarray
    name: str = "custom"

    def compute_distances(self, X: FloatArray, centers: FloatArray) -> FloatArray:
        """Call `distance` and validate its result.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            Rows returned by `prepare`.
        centers : ndarray of shape (n_centers, n_features)
            Cluster centres.

        Returns
        -------
        ndarray of shape (n_rows, n_centers)
            The distance from each row to each centre.

        Raises
        ------
        ValueError
            If the result has another shape, or contains NaN or infinity.
        """
        result = np.asarray(self.distance(X, centers), dtype=np.float64)
        if result.shape != (len(X), len(centers)):
            raise ValueError(
                f"The {self.name} distance must return one number for each row and centre, of shape "
                f"{(len(X), len(centers))}; it returned shape {result.shape}."
            )
        if not np.isfinite(result).all():
            raise ValueError(
                f"The {self.name} distance returned NaN or infinity. Rescale very large values, "
                "and define the distance for every row, including zero rows."
            )
        return result

    @property
    def is_least_squares(self) -> bool:
        """Whether this is k-means: Euclidean distance with the mean as centre."""
        return self.distance is euclidean_distances and self.center is compute_mean

    def compute_loss(self, distances: FloatArray) -> FloatArray:
        """Convert distances to the losses whose weighted sum is `inertia_`.

        Parameters
        ----------
        distances : ndarray
            Distances from `compute_distances`.

        Returns
        -------
        ndarray
            The squared distances if `is_least_squares`, and otherwise `distances`.
        """
        return distances**2 if self.is_least_squares else distances


# These return Fortran-ordered arrays, in which a minimum over centres is vectorised.


def euclidean_distances(X: FloatArray, centers: FloatArray) -> FloatArray:
    return cdist(centers, X).T


def manhattan_distances(X: FloatArray, centers: FloatArray) -> FloatArray:
    return cdist(centers, X, "cityblock").T


def cosine_distances(X: FloatArray, centers: FloatArray) -> FloatArray:
    """Compute 1 − cosine for unit-norm rows `X`. A zero row has distance 1 from every centre."""
    return np.maximum(1 - normalize_rows(centers) @ X.T, 0).T


def jaccard_distances(X: FloatArray, centers: FloatArray) -> FloatArray:
    """Compute 1 − x·c / (Σx + Σc − x·c). The distance between two zero vectors is 0."""
    intersections = centers @ X.T
    unions = centers.sum(axis=1)[:, None] + X.sum(axis=1) - intersections
    return np.maximum(
        1 - np.divide(intersections, unions, out=np.ones_like(intersections), where=unions > 0), 0
    ).T


def _check_unit_interval(X: FloatArray) -> FloatArray:
    if X.min() < 0 or X.max() > 1:
        raise ValueError(
            f"The Jaccard distance needs values from 0 to 1, but X ranges from {X.min():g} to {X.max():g}. "
            "Encode yes as 1 and no as 0, or use family='angle' for counts."
        )
    return X


FAMILIES = {
    family.name: family
    for family in (
        Family(euclidean_distances, compute_mean, name="kmeans"),
        Family(manhattan_distances, compute_median, name="kmedians"),
        Family(cosine_distances, compute_mean_direction, normalize_rows, name="angle"),
        Family(jaccard_distances, compute_jaccard_center, _check_unit_interval, name="jaccard"),
        Family(jaccard_distances, compute_mean, _check_unit_interval, name="ejaccard"),
    )
}


def get_family(family: str | Family) -> Family:
    """Return the `Family` with the given name, or `family` itself if it is a `Family`."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in FAMILIES:
        raise ValueError(
            f"family must be one of {', '.join(map(repr, FAMILIES))}, or Family(distance, center); "
            f"got {family!r}."
        )
    return FAMILIES[family]


class NearestTwo(NamedTuple):
    """Each row's assigned centre and nearest other centre. With one centre, `second` is -1 at infinity."""

    labels: IndexArray
    distance: FloatArray
    second: IndexArray
    second_distance: FloatArray


def find_two_smallest(distances: FloatArray, labels: IndexArray | None = None) -> NearestTwo:
    """Find the two nearest centres in `distances` (n_rows, n_centers). Ties go to the lowest index.

    If `labels` is given, it is kept as the first centre even where another is nearer.
    """
    remaining = np.array(distances, dtype=np.float64, order="C")
    rows = np.arange(len(remaining))
    if labels is None:
        labels = remaining.argmin(axis=1)
    distance = remaining[rows, labels]
    remaining[rows, labels] = np.inf
    second = remaining.argmin(axis=1)
    second_distance = remaining[rows, second]
    return NearestTwo(labels, distance, np.where(second == labels, -1, second), second_distance)


def find_nearest_two(
    X: FloatArray, centers: FloatArray, family: Family, labels: IndexArray | None = None
) -> NearestTwo:
    """Apply `find_two_smallest` to prepared rows in blocks, without an (n_rows, n_centers) array."""
    n_rows = len(X)
    result = NearestTwo(
        np.empty(n_rows, np.intp), np.empty(n_rows), np.empty(n_rows, np.intp), np.empty(n_rows)
    )

    def search_block(rows: slice) -> None:
        nearest = find_two_smallest(
            family.compute_distances(X[rows], centers), None if labels is None else labels[rows]
        )
        for output, values in zip(result, nearest, strict=True):
            output[rows] = values

    map_blocks(search_block, n_rows, get_block_size(centers))
    return result


def get_block_size(centers: FloatArray) -> int:
    """Return the row count at which a block and its distances to `centers` fit in the CPU cache."""
    return max(256, 2**19 // sum(centers.shape))
