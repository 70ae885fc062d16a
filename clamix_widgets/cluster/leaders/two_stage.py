"""The Clamix workflow as one estimator: reduce the units to leaders, then cut Ward's tree on them."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...core.arrays import IndexArray
from ..checks import check_count
from ..conventions import set_mixed_input_tags
from .encoded_input import EncodedInput
from .estimator import Leaders
from .units import count_distinct_units
from .ward import Ward


class TwoStageWard(ClusterMixin, BaseEstimator):
    """Assign each unit to a leader, and each leader to a cluster of Ward's tree.

    Unlike `Ward`, it takes any number of units and can `predict`.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters at which the tree is cut.
    leaders : Leaders, optional
        The unfitted first stage; by default ``Leaders(25)``. Its `n_clusters` is limited to the number of
        distinct units, and raised to at least this estimator's.

    Attributes
    ----------
    labels_ : ndarray of shape (n_units,)
    leaders_model_ : Leaders
        The fitted first stage.
    ward_ : Ward
        The tree on the leaders.
    schema_ : Schema
        The columns that the model uses.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cars = cw.datasets.load_cars()
    >>> model = TwoStageWard(4).fit(cars)
    >>> bool((model.predict(cars) == model.labels_).all())
    True
    """

    def __init__(self, n_clusters: int = 2, *, leaders: Leaders | None = None) -> None:
        self.n_clusters = n_clusters
        self.leaders = leaders

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the leaders and their tree.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns) or Distributions
            The units to cluster.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_units,), optional
            Unit weights.

        Returns
        -------
        TwoStageWard
            The fitted estimator.
        """
        return self._fit_encoded(self._clone_leaders()._encode_input(X, sample_weight))

    def predict(self, X: Any) -> IndexArray:
        """Assign each unit to the cluster of its nearest leader.

        Parameters
        ----------
        X : DataFrame, array-like of shape (n_units, n_columns) or Distributions
            New units, converted by `schema_`.

        Returns
        -------
        ndarray of shape (n_units,)
        """
        check_is_fitted(self)
        return self.ward_.labels_[self.leaders_model_.predict(X)]

    def __sklearn_tags__(self) -> Tags:
        return set_mixed_input_tags(super().__sklearn_tags__())

    def _clone_leaders(self) -> Leaders:
        return Leaders(25) if self.leaders is None else clone(self.leaders)

    def _fit_encoded(self, encoded: EncodedInput) -> Self:
        leaders, n_clusters = self._clone_leaders(), check_count("n_clusters", self.n_clusters)
        n_leaders = min(leaders.n_clusters, count_distinct_units(encoded.units, leaders.n_clusters))
        self.leaders_model_ = leaders.set_params(n_clusters=max(n_clusters, n_leaders))._fit_encoded(encoded)
        self.ward_ = Ward(n_clusters).fit(leaders.leaders_)
        self.labels_ = self.ward_.labels_[leaders.labels_]
        encoded.set_input_attributes(self)
        return self
