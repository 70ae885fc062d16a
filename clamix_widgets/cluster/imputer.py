"""Imputation that does not pull incomplete rows toward the middle of the table."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import FloatArray, safe_divide
from ..core.sampling import sample_row_indices
from .kcca import KCCA

_PROTOTYPE_COUNT, _MIN_PROTOTYPE_ROWS, _SAMPLE_ROWS = 16, 3, 4_000


class PrototypeImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps of a row from the prototype that is nearest on its observed features.

    A constant fill would make the rows that skip the same questions alike, and so a cluster.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_prototypes, n_features)
        The k-means centres of the more complete half of the rows.
    """

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit the prototypes to `X`, in which NaN is missing."""
        X = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan")
        X = X[sample_row_indices(len(X), _SAMPLE_ROWS)]
        is_observed, values = ~np.isnan(X), np.nan_to_num(X)
        means = safe_divide(values.sum(axis=0), is_observed.sum(axis=0))
        observed_counts = is_observed.sum(axis=1)
        rows = np.where(is_observed, X, means)[observed_counts >= np.median(observed_counts)]
        count = min(
            _PROTOTYPE_COUNT, max(1, len(rows) // (2 * _MIN_PROTOTYPE_ROWS)), len(np.unique(rows, axis=0))
        )
        kmeans = KCCA(count, n_init=1, max_iter=20).fit(rows)
        # Prototypes are saved with a segmentation, and that of a single row would be the row.
        is_shared = np.bincount(kmeans.labels_, minlength=count) >= _MIN_PROTOTYPE_ROWS
        self.prototypes_ = kmeans.cluster_centers_[is_shared] if is_shared.any() else means[None]
        return self

    def transform(self, X: Any) -> FloatArray:
        """Return `X` without NaN."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, ensure_all_finite="allow-nan", reset=False)
        is_missing = np.isnan(X)
        if not len(rows := np.flatnonzero(is_missing.any(axis=1))):
            return X
        is_missing, values, filled = is_missing[rows], np.nan_to_num(X[rows]), X.copy(order="K")
        distances = ~is_missing @ self.prototypes_.T**2 - 2 * values @ self.prototypes_.T
        filled[rows] = np.where(is_missing, self.prototypes_[distances.argmin(axis=1)], values)
        return filled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
