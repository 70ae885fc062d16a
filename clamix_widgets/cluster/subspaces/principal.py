"""The transformation method of subspace clustering: project rows on eigenvectors of their covariance."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...core.pca import compute_principal_axes, impute_missing
from ...tables.encoder import TableEncoder
from ...tables.schema.axes import NumberAxis
from ...tables.schema.inference import encode_table
from ...tables.schema.schema import Schema
from ...tables.schema.variables import Variable
from ..checks import check_choice, check_count
from ..conventions import (
    set_input_columns,
    set_mixed_input_tags,
    split_weights,
    validate_frame,
    validate_new_frame,
)

MAX_DIMENSIONS = 5_000
_PROBE_ROWS = 100
_NUMBER_AXIS = NumberAxis()


class PrincipalSubspace(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Project a table on the directions of least or of greatest variance.

    Parameters
    ----------
    n_components : int, default=1
        The number of eigenvectors to keep.
    keep : {"smallest", "largest"}, default="smallest"
        The eigenvalues to keep. The smallest reveal linear constraints; the largest suit plots.
    scale : "auto" or bool, default="auto"
        Whether each column is first scaled to variance 1. "auto" does so only for a table that mixes in
        categories or dates, whose units cannot be compared.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_dimensions)
        Unit vectors, the most extreme eigenvalue first. The largest entry of each is positive.
    eigenvalues_ : ndarray of shape (n_components,)
        The variance along each component, divided by n rather than n − 1.
    explained_variance_ratio_ : ndarray of shape (n_components,)
    loadings_ : DataFrame of shape (n_dimensions, n_components)
        `components_` by name. A number is one dimension, and a category one for each of its values.
    mean_, scale_ : ndarray of shape (n_dimensions,)
        Components apply to (x − `mean_`) / `scale_`.
    excluded_ : dict
        The reason for each excluded column: constant, empty, an identifier or free text.
    schema_ : Schema
        The fitted variables, by which new rows are converted.

    Notes
    -----
    A row with a missing cell is omitted from that column's covariances only. `transform` imputes such a cell,
    or an unseen category, by regression on the rest of the row.

    Examples
    --------
    >>> points = [[3, 3], [0, 2], [-1, -1], [2, 0]]
    >>> PrincipalSubspace(n_components=2, keep="largest").fit(points).eigenvalues_.round(6).tolist()
    [4.0, 1.0]
    >>> PrincipalSubspace().fit(points).components_.round(3).tolist()
    [[0.707, -0.707]]
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        keep: str = "smallest",
        scale: str | bool = "auto",
        schema: Schema | None = None,
    ) -> None:
        self.n_components = n_components
        self.keep = keep
        self.scale = scale
        self.schema = schema

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Compute the eigenvectors of the weighted covariance.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            A table of any column types.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        PrincipalSubspace
            The fitted estimator.
        """
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> np.ndarray:
        """Fit and project, encoding the table once.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            A table of any column types.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        complete = self._fit(X, sample_weight)
        return self.transform(X) if complete is None else self._axes.project(complete, self._axis_indices)

    def _fit(self, X: Any, sample_weight: ArrayLike | None) -> np.ndarray | None:
        """Fit, and return the encoded matrix unless it omits a row or has a missing cell."""
        n_components = check_count("n_components", self.n_components)
        keep = check_choice("keep", self.keep, ("smallest", "largest"))
        if self.scale not in ("auto", True, False):
            raise ValueError(f"scale must be 'auto', True or False; got {self.scale!r}.")
        table, weights = split_weights(X, validate_frame(X), sample_weight)
        set_input_columns(self, table.columns, list(table.columns))
        if not (has_all_rows := weights.all()):
            table, weights = table[weights > 0], weights[weights > 0]
        self._fit_encoder(table, None if sample_weight is None else weights)
        variable_indices = self._encoder.variable_indices_
        onehot_variables = np.flatnonzero(np.bincount(variable_indices) > 1)
        _check_size(n_components, len(table), len(variable_indices), len(onehot_variables))

        numbers, is_complete = self._encode_rows(table)
        # A one-hot group sums to 1, a zero-variance direction that must not be reported.
        self._axes = compute_principal_axes(
            numbers,
            None if sample_weight is None else weights,
            null_directions=np.equal.outer(onehot_variables, variable_indices).astype(float),
        )
        self._axis_indices = np.arange(len(self._axes.axes))[:: 1 if keep == "largest" else -1][:n_components]

        self.components_, self.eigenvalues_ = (
            self._axes.axes[self._axis_indices],
            self._axes.variances[self._axis_indices],
        )
        self.explained_variance_ratio_ = self._axes.variance_ratios[self._axis_indices]
        self.scale_ = self._encoder.scale_
        self.mean_ = self._axes.mean * self.scale_ + self._encoder.center_
        self._n_features_out = n_components
        dimensions = self._encoder.get_feature_names_out().tolist()
        self.loadings_ = pd.DataFrame(self.components_.T, dimensions, self.get_feature_names_out())
        return numbers if has_all_rows and is_complete else None

    def transform(self, X: Any) -> np.ndarray:
        """Project rows on the components.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            New rows, converted by `schema_`.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        check_is_fitted(self)
        numbers, is_complete = self._encode_rows(validate_new_frame(self, X))
        return self._axes.project(
            numbers if is_complete else impute_missing(numbers, self._axes), self._axis_indices
        )

    def __sklearn_tags__(self) -> Tags:
        return set_mixed_input_tags(super().__sklearn_tags__())

    def _fit_encoder(self, table: pd.DataFrame, weights: np.ndarray | None) -> None:
        self.schema_ = _resolve_schema(table, self.schema)
        self.excluded_ = dict(self.schema_.excluded)
        is_mixed = any(each.kind != "binary" and each.axis != _NUMBER_AXIS for each in self.schema_.variables)
        is_scaled = is_mixed if self.scale == "auto" else self.scale
        self._encoder = TableEncoder(
            self.schema_,
            scaling="standard" if is_scaled else "none",
            missing="keep",
            text_scales="categories",
        )
        # An unscaled encoder has no statistics to estimate.
        self._encoder.fit(table if is_scaled else table.head(1), sample_weight=weights if is_scaled else None)

    def _encode_rows(self, table: pd.DataFrame) -> tuple[np.ndarray, bool]:
        """Return the encoded matrix, which may share memory with `table`, and whether it is free of NaN."""
        is_identity = (
            self._encoder.scaling == "none"
            and tuple(table.columns) == self.schema_.names
            and all(dtype.kind in "iuf" for dtype in table.dtypes)
            and all(
                each.intervals and each.axis == _NUMBER_AXIS and not each.missing_values
                for each in self.schema_.variables
            )
        )
        if is_identity and _is_finite(numbers := table.astype(float).to_numpy()):
            return numbers, True
        numbers = self._encoder.transform(table)
        return numbers, _is_finite(numbers)


def _resolve_schema(table: pd.DataFrame, schema: Schema | None) -> Schema:
    """Return the schema of `table`. A numeric matrix is declared unbinned, since binning costs more than the fit."""
    # A named integer column may be an identifier, and a two-valued one is binary: both need inference.
    kinds = "iuf" if isinstance(table.columns, pd.RangeIndex) else "f"
    if schema is None and all(dtype.kind in kinds for dtype in table.dtypes):
        head = table.head(_PROBE_ROWS).astype(float).to_numpy()
        if ((head > np.fmin.reduce(head)) & (head < np.fmax.reduce(head))).any(axis=0).all():
            intervals = (pd.Interval(-np.inf, np.inf, "both"),)
            return Schema(
                tuple(Variable(name, "interval", ("any",), (), intervals, _NUMBER_AXIS) for name in table)
            )
    return encode_table(table, schema=schema).schema


def _is_finite(numbers: np.ndarray) -> bool:
    return bool(np.isfinite(np.einsum("ij->", numbers)))


def _check_size(n_components: int, n_rows: int, n_dimensions: int, n_onehot_groups: int) -> None:
    if n_components > (max_rank := n_dimensions - n_onehot_groups):
        raise ValueError(
            f"n_components={n_components} is more than the {max_rank} directions in which the table can vary "
            f"(n_samples={n_rows}, n_features={n_dimensions}). Constant columns and identifiers do not count."
        )
    if n_dimensions > MAX_DIMENSIONS:
        raise ValueError(
            f"The table has {n_dimensions:,} dimensions, counting one per category, which exceeds the limit "
            f"of {MAX_DIMENSIONS:,}. Drop columns, or pool rare categories."
        )
