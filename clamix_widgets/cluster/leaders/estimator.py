"""The leaders method of Clamix, as a scikit-learn estimator."""

from collections.abc import Hashable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import FloatArray, IndexArray
from ...tables.alignment import align_values
from ...tables.distinct import natural_sort_key
from ...tables.distributions import Distributions
from ...tables.limits import MAX_CLUSTERS, check_cell_count
from ...tables.schema.inference import DEFAULT_BINS
from ...tables.schema.schema import Schema
from ..checks import check_choice, check_count, check_n_clusters
from ..conventions import draw_seed, set_mixed_input_tags, validate_new_frame
from .encoded_input import (
    EncodedInput,
    Table,
    align_exact_weights,
    encode_input,
    encode_units,
    get_dissimilarity,
)
from .initialization import fit_best_start
from .leader_set import LeaderSet
from .relocation import Solution, TooFewUnitsError, compute_leaders, find_nearest_leaders, relocate_units
from .units import RowUnits, Units, count_distinct_units


class Leaders(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Cluster a mixed table, or `Distributions`, around leaders.

    Every variable is a distribution over categories. Numbers are cut into intervals; missing is a category.
    A cluster's leader is the description with the least dissimilarity to its units. Under d1 that is their
    pooled distribution, and the method is k-means on one-hot rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    dissimilarity : {"d1", "d2", "d3", "d4", "d5", "d6"}, default="d1"
        Between a unit's share p and a leader's t: (p − t)² divided by 1, t², t, p², p or p·t.
        For d2, d4, d5 and d6, variables with zero shares are smoothed.
    init : {"k-means++", "random"}, Series or array-like of shape (units,), default="k-means++"
        k-means++ seeds, a random partition, or an initial partition, in which -1 or a missing label
        means unassigned. Labels other than 0 to n_clusters - 1 are numbered in sorted order.
    n_init : int, default=10
        The number of initializations, compared on a sample for large inputs. Ignored for a partition.
    criterion : {"error", "likelihood"}, default="error"
        Which run is kept: the lowest error or, for a plain table, the highest likelihood as a mixture of
        independent variables. The error favours clusters of equal size; the likelihood does not.
    max_iter : int, default=300
        The maximum number of iterations of one run.
    tol : float, default=1e-4
        Stop once at most this fraction of the units changes cluster in an iteration.
    variable_weights : dict or array-like of shape (columns,), optional
        Relative weights; a column that a dict omits gets 1. They are scaled to sum to 1.
    ordered : bool, default=False
        Compare numbers and ordered categories by their cumulative shares, so that neighbouring values are
        nearer than distant ones. Only for a plain table under d1. In Clamix all values differ equally.
    bins : int or dict, default=6
        The approximate number of intervals of a numeric column, or ``{column: number or edges}``.
    inputs : list of column names, optional
        The columns to cluster by. By default, all.
    include : list of column names, default=()
        Columns to keep that would be excluded as identifiers, free text or constant.
    random_state : int, RandomState or None, default=0
        The seed of the initialization.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.
        It takes precedence over `bins`. `Distributions` have their own variables, and ignore it.

    Attributes
    ----------
    labels_ : ndarray of shape (units,)
        Unless `init` is a partition, clusters are numbered by approximately decreasing weight.
    leaders_ : LeaderSet
        The leaders, as a table and as the input of `Ward`.
    inertia_ : float
        The error: the weighted sum of the units' dissimilarities to their leaders.
    n_iter_ : int
    variables_ : tuple of Variable
    variable_weights_ : Series
        The scaled weight of each of `variables_`.
    excluded_ : dict
        The reason for each excluded column.
    schema_ : Schema
        The fitted variables, by which new rows are converted.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> votes = cw.datasets.load_votes().drop(columns="party")
    >>> leaders = cw.Leaders(n_clusters=2, random_state=0).fit(votes)
    >>> leaders.transform(votes).shape
    (435, 2)
    >>> bool((leaders.predict(votes) == leaders.labels_).all())
    True
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        dissimilarity: str = "d1",
        init: Any = "k-means++",
        n_init: int = 10,
        criterion: str = "error",
        max_iter: int = 300,
        tol: float = 1e-4,
        variable_weights: Any = None,
        ordered: bool = False,
        bins: Any = DEFAULT_BINS,
        inputs: Any = None,
        include: Any = (),
        random_state: Any = 0,
        schema: Schema | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dissimilarity = dissimilarity
        self.init = init
        self.n_init = n_init
        self.criterion = criterion
        self.max_iter = max_iter
        self.tol = tol
        self.variable_weights = variable_weights
        self.ordered = ordered
        self.bins = bins
        self.inputs = inputs
        self.include = include
        self.random_state = random_state
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the leaders.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns) or Distributions
            The units to cluster.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_units,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        Leaders
            The fitted estimator.
        """
        return self._fit_encoded(self._encode_input(X, sample_weight))

    def _encode_input(self, X: Any, sample_weight: Any = None) -> EncodedInput:
        """Encode `X` for `_fit_encoded`. The result is valid for any `n_clusters`."""
        return encode_input(
            X,
            get_dissimilarity(self.dissimilarity),
            sample_weight,
            variable_weights=self.variable_weights,
            ordered=self.ordered,
            bins=self.bins,
            inputs=self.inputs,
            include=self.include,
            schema=self.schema,
        )

    def _fit_encoded(self, encoded: EncodedInput) -> Self:
        """Fit to the result of `_encode_input`."""
        units = encoded.units
        solution = self._solve(encoded.table, units)
        encoded.set_input_attributes(self)
        self.labels_, self.inertia_, self.n_iter_ = solution.labels, solution.error, solution.n_iter
        self.leaders_ = LeaderSet(
            solution.leaders,
            units.dissimilarity.name,
            solution.errors,
            np.bincount(solution.labels),
            units.categories,
            units.compute_statistics(solution.labels, solution.sums),
        )
        self._n_features_out = len(solution.leaders)
        return self

    def _solve(self, table: Table, units: Units) -> Solution:
        n_clusters = check_n_clusters(self.n_clusters, len(units))
        if n_clusters > MAX_CLUSTERS:
            raise ValueError(f"n_clusters={n_clusters} exceeds the limit of {MAX_CLUSTERS:,}.")
        check_cell_count(n_clusters, int(units.categories.value_offsets[-1]))
        n_init, max_iter = check_count("n_init", self.n_init), check_count("max_iter", self.max_iter)
        if not isinstance(self.tol, Real) or not 0 <= float(self.tol) < 1:
            raise ValueError(f"tol must be a fraction of the units in [0, 1); got {self.tol!r}.")
        tol = float(self.tol)
        criteria = ["error", "likelihood"] if isinstance(units, RowUnits) else ["error"]
        criterion = check_choice("criterion", self.criterion, criteria)
        n_distinct = count_distinct_units(units, n_clusters)
        if n_distinct < n_clusters:
            raise TooFewUnitsError(n_clusters, n_distinct)
        if isinstance(self.init, str) or self.init is None:
            init = check_choice("init, if not a partition,", self.init, ["k-means++", "random"])
            rng = np.random.default_rng(draw_seed(self.random_state))
            return fit_best_start(units, n_clusters, init, n_init, criterion, max_iter, tol, rng)
        labels = _encode_partition(align_values(table, self.init, "init"), n_clusters)
        if labels.min() >= 0:
            return relocate_units(units, labels, n_clusters, max_iter, tol)
        assigned = np.flatnonzero(labels >= 0)
        leaders = compute_leaders(units, units.take(assigned).sum_by_cluster(labels[assigned], n_clusters))
        return relocate_units(units, leaders, n_clusters, max_iter, tol)

    def _encode_units(self, X: Any, sample_weight: Any = None) -> Units:
        """Encode `X` by the fitted schema. Columns are matched by name, or an array's by position."""
        check_is_fitted(self)
        table = X if isinstance(X, Distributions) else validate_new_frame(self, X)
        dissimilarity = get_dissimilarity(self.leaders_.dissimilarity)
        return encode_units(
            table, self.leaders_._categories, dissimilarity, align_exact_weights(table, sample_weight)
        )

    def predict(self, X: Any) -> IndexArray:
        """Assign each unit to its nearest leader.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns) or Distributions
            New units, converted by `schema_`. An unseen category counts as missing, with a warning.

        Returns
        -------
        ndarray of shape (n_units,)
        """
        return find_nearest_leaders(self._encode_units(X), self.leaders_.values)

    def transform(self, X: Any) -> FloatArray:
        """Compute the dissimilarity of each unit to each leader.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns) or Distributions
            New units, converted by `schema_`.

        Returns
        -------
        ndarray of shape (n_units, n_clusters)
            For `Distributions` it includes the unit's weights. Under d3 it is infinite where a unit has a
            category with zero share in the leader.
        """
        return self._encode_units(X).compute_distances(self.leaders_.values)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the negated error of `X` under the fitted leaders.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns) or Distributions
            New units, converted by `schema_`.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_units,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
            Higher is better.
        """
        units = self._encode_units(X, sample_weight)
        distances = units.compute_distances(self.leaders_.values).min(axis=1)
        if units.weights is None:
            return -float(distances.sum())
        return -float(distances[units.weights > 0] @ units.weights[units.weights > 0])

    def _compute_value_costs(self) -> dict[Hashable, FloatArray]:
        """Map each variable to the cost of each value for each leader, of shape (n_values + 1, n_clusters).

        Missing is the last value. A row's label is the argmin of the sum over its values, so a database can
        assign rows. The costs are finite, and their float64 sums are exact in any order.
        """
        check_is_fitted(self)
        categories = self.leaders_._categories
        costs = categories.compute_value_costs(
            self.leaders_.values, get_dissimilarity(self.leaders_.dissimilarity)
        )
        return dict(zip(categories.names, np.split(costs, categories.value_offsets[1:-1]), strict=True))

    def __sklearn_tags__(self) -> Tags:
        return set_mixed_input_tags(super().__sklearn_tags__())


def _encode_partition(partition: pd.Series, n_clusters: int) -> IndexArray:
    """Convert `partition` to labels from 0 to `n_clusters` - 1, with -1 for unassigned."""
    if isinstance(partition.dtype, np.dtype) and partition.dtype.kind in "iu":
        labels = partition.to_numpy()
        if labels.min() >= -1 and 0 <= labels.max() < n_clusters:
            return labels.astype(np.intp, copy=False)
    codes, unique_labels = pd.factorize(partition)
    groups = sorted((label for label in unique_labels if label != -1), key=natural_sort_key)
    if not 0 < len(groups) <= n_clusters:
        raise ValueError(
            f"init has {len(groups):,} clusters, but n_clusters={n_clusters}. Set n_clusters to their number."
        )
    code_by_label = {label: label for label in groups if label in range(n_clusters)}
    if len(code_by_label) < len(groups):
        code_by_label = {label: code for code, label in enumerate(groups)}
    return np.array([*(code_by_label.get(label, -1) for label in unique_labels), -1], dtype=np.intp)[codes]
