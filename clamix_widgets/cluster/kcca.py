"""K-centroids cluster analysis: k-means with any distance and centre."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import FloatArray, IndexArray
from ..core.centroids.assignment import Assigner, PreparedRows
from ..core.centroids.families import Family, cosine_distances, get_block_size, get_family
from ..core.centroids.fit import (
    SCORE_TOLERANCE,
    Partition,
    RowSampler,
    choose_initial_centers,
    compute_assigned_distances,
    fit_partition,
)
from ..core.threads import get_thread_count, limit_blas_threads, map_blocks, map_threads, split_into_blocks
from ..tables.alignment import align_weights, get_named_columns
from .checks import check_choice, check_count, check_n_clusters
from .conventions import draw_seed
from .progress import track_progress


class KCCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """K-centroids cluster analysis (Leisch): assign rows to the nearest centre, recompute centres, repeat.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    family : {"kmeans", "kmedians", "angle", "jaccard", "ejaccard"} or Family, default="kmeans"
        The distance and its centre: Euclidean and mean; Manhattan and median; 1 − cosine and mean direction;
        Jaccard and its minimiser; Jaccard and mean; or a custom `Family`.
    init : {"k-means++", "random"} or array of shape (n_clusters, n_features), default="k-means++"
        Rows spread out under the family's distance, distinct random rows, or the centres to start from.
    n_init : int, default=10
        The number of initializations; the lowest `inertia_` is kept. Ignored if `init` is an array.
    max_iter : int, default=300
        The maximum number of iterations of one run.
    random_state : int, RandomState or None, default=0
        The seed of the initialization.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_rows,)
        The nearest centre. Ties go to the lowest index.
    inertia_ : float
        The weighted sum of distances to the centres; of squared distances for "kmeans", as in scikit-learn.
    mean_distance_ : float
        The weighted mean distance to the centres, never squared.
    n_iter_ : int
    family_ : Family

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [0, 5], [20, 0], [20, 2], [21, 2]]
    >>> model = KCCA(n_clusters=2, family="kmedians", init=[[0, 0], [20, 0]]).fit(X)
    >>> model.cluster_centers_
    array([[ 0.,  1.],
           [20.,  2.]])
    >>> model.predict([[1, 1], [30, 1]])
    array([0, 1])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        family: str | Family = "kmeans",
        init: str | ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.family = family
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the cluster centres.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Finite numbers.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            A weight counts as that many copies of the row.

        Returns
        -------
        KCCA
            The fitted estimator.
        """
        family = get_family(self.family)
        rows = self._validate_rows(X, family, reset=True)
        weights = _validate_weights(X, sample_weight, len(rows))

        # Rows with zero weight, or zero norm under "angle", are labelled but not fitted.
        is_fitted_row = weights > 0
        if family.distance is cosine_distances:
            is_fitted_row &= rows.any(axis=1)
            if not is_fitted_row.any():
                raise ValueError("family='angle' needs rows with a direction, but every row is all zeros.")
        if is_fitted_row.all():
            centers, labels, distances, n_iter = self._fit_best_partition(rows, weights, family)
        else:
            centers, fitted_labels, _, n_iter = self._fit_best_partition(
                rows[is_fitted_row], weights[is_fitted_row], family
            )
            labels = _assign_nearest(rows, centers, family)
            labels[is_fitted_row] = fitted_labels
            distances = compute_assigned_distances(rows, centers, labels, family)

        self.family_ = family
        self.cluster_centers_, self.labels_, self.n_iter_ = centers, labels, n_iter
        self.inertia_ = _sum_weighted(family.compute_loss(distances), weights)
        self.mean_distance_ = _sum_weighted(distances, weights) / float(weights.sum())
        self._n_features_out = len(centers)
        n_nonempty = np.count_nonzero(np.bincount(labels))
        if n_nonempty < len(centers):
            warnings.warn(
                f"The data has only {n_nonempty} distinct rows, so {len(centers) - n_nonempty} of the "
                f"n_clusters={len(centers)} are empty.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def predict(self, X: ArrayLike) -> IndexArray:
        """Assign each row to its nearest centre.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Finite numbers.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        check_is_fitted(self, "cluster_centers_")
        return _assign_nearest(self._validate_rows(X, self.family_), self.cluster_centers_, self.family_)

    def transform(self, X: ArrayLike) -> FloatArray:
        """Compute the family's distance from each row to each centre.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Finite numbers.

        Returns
        -------
        ndarray of shape (n_rows, n_clusters)
        """
        check_is_fitted(self, "cluster_centers_")
        rows, centers = self._validate_rows(X, self.family_), self.cluster_centers_
        blocks = map_blocks(
            lambda block: self.family_.compute_distances(rows[block], centers),
            len(rows),
            get_block_size(centers),
        )
        return np.concatenate(blocks)

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute the negated inertia of `X` under the fitted centres.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Finite numbers.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
            Higher is better.
        """
        check_is_fitted(self, "cluster_centers_")
        rows, centers, family = self._validate_rows(X, self.family_), self.cluster_centers_, self.family_
        distances = compute_assigned_distances(rows, centers, _assign_nearest(rows, centers, family), family)
        return -_sum_weighted(family.compute_loss(distances), _validate_weights(X, sample_weight, len(rows)))

    def _fit_best_partition(self, X: FloatArray, all_weights: FloatArray, family: Family) -> Partition:
        n_clusters = check_n_clusters(self.n_clusters, len(X))
        n_init = check_count("n_init", self.n_init)
        steps = range(1, check_count("max_iter", self.max_iter) + 1)
        weights = None if (all_weights == all_weights[0]).all() else all_weights
        if isinstance(self.init, str):
            check_choice("init", self.init, ("k-means++", "random"))
            init_centers = None
        else:
            init_centers, n_init = self._validate_init(family, (n_clusters, X.shape[1])), 1
        # One generator per initialization makes the result independent of the thread count.
        seed = draw_seed(self.random_state)
        streams = np.random.default_rng(seed).spawn(n_init)
        sampler = cache(lambda: RowSampler(X, weights, np.random.default_rng(seed)))
        rows = PreparedRows(X, family)
        name = type(self).__name__

        def fit_once(rng: np.random.Generator) -> Partition:
            def draw_rows(size: int, preference: FloatArray | None = None) -> IndexArray:
                return sampler().draw(rng, size, preference)

            centers = (
                choose_initial_centers(rows, weights, n_clusters, draw_rows, self.init != "random")
                if init_centers is None
                else init_centers
            )
            iterations: Iterable[int] = track_progress(steps, f"{name} iterations") if n_init == 1 else steps
            return fit_partition(rows, weights, self._refine_centers(rows, centers, draw_rows), iterations)

        best, best_inertia = None, np.inf
        # Operations on small arrays mostly hold the GIL, so threads do not help.
        n_parallel = get_thread_count() if X.size > 2**17 else 1
        with limit_blas_threads():
            for group in track_progress(split_into_blocks(n_init, n_parallel), f"{name} starts"):
                for partition in map_threads(fit_once, streams[group]):
                    inertia = _sum_weighted(family.compute_loss(partition.distances), all_weights)
                    if best is None or inertia < best_inertia - SCORE_TOLERANCE * abs(best_inertia):
                        best, best_inertia = partition, inertia
        assert best is not None
        return best

    def _refine_centers(
        self, rows: PreparedRows, centers: FloatArray, draw: Callable[[int], IndexArray]
    ) -> FloatArray:
        """Return the initial centres unchanged; `NeuralGas` overrides this."""
        return centers

    def _validate_init(self, family: Family, shape: tuple[int, int]) -> FloatArray:
        centers: Any = self.init
        if isinstance(centers, pd.DataFrame) and set(centers) == set(getattr(self, "feature_names_in_", ())):
            centers = centers[self.feature_names_in_]
        if np.shape(centers) != shape:
            raise ValueError(
                f"init must be 'k-means++', 'random' or centres of shape (n_clusters, n_features) = {shape}; "
                f"got shape {np.shape(centers)}."
            )
        return family.prepare(check_array(centers, dtype=np.float64, order="C", input_name="init"))

    def _validate_rows(self, X: ArrayLike, family: Family, reset: bool = False) -> FloatArray:
        name = type(self).__name__
        advice = "Leaders clusters tables with categories and missing values as they are."
        if isinstance(X, pd.DataFrame):
            for label, dtype in X.dtypes.items():
                if not pd.api.types.is_numeric_dtype(dtype):
                    raise ValueError(
                        f"{name} needs numbers, but column {label!r} holds other values ({dtype}). {advice}"
                    )
        rows = validate_data(self, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False)
        if not np.isfinite(np.einsum("ij,ij->", rows, rows)):
            column = np.abs(rows).max(axis=0).argmax()
            column_text = f"column {X.columns[column] if isinstance(X, pd.DataFrame) else int(column)!r}"
            if np.isnan(rows[:, column]).any():
                raise ValueError(
                    f"{name} cannot use missing values (NaN), and {column_text} has some. {advice}"
                )
            raise ValueError(
                f"{name} needs finite numbers, but {column_text} has infinity or values too large to square."
            )
        return np.ascontiguousarray(family.prepare(rows), dtype=np.float64)


def _validate_weights(X: ArrayLike, sample_weight: ArrayLike | None, n_rows: int) -> FloatArray:
    if get_named_columns(X, sample_weight):
        raise TypeError(f"sample_weight={sample_weight!r} names a feature of X. Pass the weights separately.")
    weights = align_weights(X, sample_weight, "sample_weight")
    return np.ones(n_rows) if weights is None else weights


def _assign_nearest(X: FloatArray, centers: FloatArray, family: Family) -> IndexArray:
    with limit_blas_threads():
        return Assigner(PreparedRows(X, family))(centers)


def _sum_weighted(values: FloatArray, weights: FloatArray) -> float:
    # A BLAS dot product would start threads that compete with our thread pool.
    return float(np.einsum("i,i->", values, weights))
