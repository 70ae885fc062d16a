"""Ward's hierarchical clustering under Clamix's dissimilarities, as a scikit-learn estimator."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import FloatArray, IndexArray
from ...core.leaders.agglomeration import cut_linkage
from ...tables.alignment import align_weights
from ...tables.schema.inference import DEFAULT_BINS
from ...tables.schema.schema import Schema
from ..checks import check_n_clusters
from ..conventions import set_mixed_input_tags
from ..progress import track_progress
from .categories import normalize_variable_weights, validate_variable_weights
from .encoded_input import encode_input, get_dissimilarity, validate_table
from .estimator import Leaders
from .leader_set import LeaderSet

# All pairwise costs are stored: 1.6 GB at MAX_UNITS. The moments take about as much at MAX_CELLS.
MAX_UNITS = 20_000
MAX_CELLS = 10_000_000

_track_merges = partial(track_progress, description="Building the tree")


class Ward(ClusterMixin, BaseEstimator):
    """Merge units, or leaders, into a tree: at each step, the pair that increases the error least.

    Each height is exactly the increase in the error of the original units, also when the leaves are leaders.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters in `labels_`.
    dissimilarity : {"d1", "d2", "d3", "d4", "d5", "d6"}, optional
        As in `Leaders`. By default that of the given leaders, or else d1.
    variable_weights : dict or array-like of shape (columns,), optional
        As in `Leaders`. By default those of the given leaders, or else equal.
    ordered : bool, default=False
        As in `Leaders`, for a table. Leaders keep their own setting under d1.
    bins : int or dict, default=6
        The approximate number of intervals of a numeric column, or ``{column: number or edges}``.
    inputs : list of column names, optional
        The columns of a table to cluster by. By default, all.
    include : list of column names, default=()
        Columns to keep that would be excluded as identifiers, free text or constant.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.
        It takes precedence over `bins`. Leaders and `Distributions` have their own variables, and ignore it.

    Attributes
    ----------
    linkage_ : ndarray of shape (leaves - 1, 4)
        The merges in order, in SciPy's format.
    labels_ : ndarray of shape (leaves,)
        After a fit on ``leaders.leaders_``, the units' labels are ``labels_[leaders.labels_]``.
    inertia_ : float
        The error of the partition `labels_`.
    schema_ : Schema
        The fitted variables.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> leaders = cw.Leaders(n_clusters=25, random_state=0).fit(cw.datasets.load_cars())
    >>> tree = cw.Ward(n_clusters=6).fit(leaders.leaders_)
    >>> tree.linkage_.shape, tree.labels_[leaders.labels_].shape
    ((24, 4), (205,))
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        dissimilarity: str | None = None,
        variable_weights: Any = None,
        ordered: bool = False,
        bins: Any = DEFAULT_BINS,
        inputs: Any = None,
        include: Any = (),
        schema: Schema | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.dissimilarity = dissimilarity
        self.variable_weights = variable_weights
        self.ordered = ordered
        self.bins = bins
        self.inputs = inputs
        self.include = include
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the tree.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns), Distributions or LeaderSet
            At most 20,000 units, or the `leaders_` of a fitted `Leaders`.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_leaves,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        Ward
            The fitted estimator.
        """
        if isinstance(X, Leaders):
            check_is_fitted(X)
            X = X.leaders_
        fit_tree = self._link_leaders if isinstance(X, LeaderSet) else self._link_units
        self.linkage_, leaf_error = fit_tree(X, sample_weight)
        self.labels_ = self.cut(self.n_clusters)
        self.inertia_ = leaf_error + float(self.linkage_[: len(self.labels_) - self.n_clusters, 2].sum())
        return self

    def cut(self, n_clusters: int) -> IndexArray:
        """Cut the tree by the order of its merges.

        Parameters
        ----------
        n_clusters : int
            The number of clusters.

        Returns
        -------
        ndarray of shape (n_leaves,)
            The cluster of each leaf.
        """
        check_is_fitted(self)
        return cut_linkage(self.linkage_, check_n_clusters(n_clusters, len(self.linkage_) + 1))

    def _link_leaders(self, leaders: LeaderSet, sample_weight: Any) -> tuple[FloatArray, float]:
        if self.inputs is not None:
            raise ValueError(
                "inputs selects a table's columns. For leaders, give variable_weights of 0 instead."
            )
        check_n_clusters(self.n_clusters, len(leaders))
        dissimilarity = get_dissimilarity(
            leaders.dissimilarity if self.dissimilarity is None else self.dissimilarity
        )
        categories = (
            leaders._categories
            if dissimilarity.name == "d1"
            else replace(leaders._categories, embedding=None)
        )
        if self.variable_weights is not None:
            weight_by_name = validate_variable_weights(self.variable_weights, categories.names)
            categories = replace(
                categories, variable_weights=normalize_variable_weights(weight_by_name, categories.variables)
            )
        self.schema_ = Schema(categories.variables)
        weights = align_weights(leaders, sample_weight, "sample_weight")
        moments = leaders._compute_moments(dissimilarity)
        errors = categories.compute_errors(moments, dissimilarity.compute_leaders(moments), dissimilarity)
        linkage = categories.compute_linkage(moments, dissimilarity, weights=weights, track=_track_merges)
        return linkage, float(errors.sum() if weights is None else errors @ weights)

    def _link_units(self, X: Any, sample_weight: Any) -> tuple[FloatArray, float]:
        table = validate_table(X)
        _check_size(MAX_UNITS, len(table), "units")
        check_n_clusters(self.n_clusters, len(table))
        dissimilarity = get_dissimilarity("d1" if self.dissimilarity is None else self.dissimilarity)
        encoded = encode_input(
            table,
            dissimilarity,
            sample_weight,
            variable_weights=self.variable_weights,
            ordered=self.ordered,
            bins=self.bins,
            inputs=self.inputs,
            include=self.include,
            schema=self.schema,
        )
        units, categories = encoded.units, encoded.units.categories
        _check_size(MAX_CELLS, len(units) * len(categories.category_weights), "units times categories")
        linkage = categories.compute_linkage(
            units.compute_unit_moments(), dissimilarity, weights=units.weights, track=_track_merges
        )
        encoded.set_input_attributes(self)
        return linkage, 0.0

    def __sklearn_tags__(self) -> Tags:
        return set_mixed_input_tags(super().__sklearn_tags__())


def _check_size(limit: int, size: int, quantity: str) -> None:
    if size > limit:
        raise ValueError(
            f"Ward compares every pair of units, and {size:,} {quantity} exceeds its limit of {limit:,}. "
            "Reduce them to leaders first: Ward().fit(Leaders(n_clusters=25).fit(table).leaders_)."
        )
