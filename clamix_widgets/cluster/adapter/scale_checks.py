"""Tests for a model that was fitted on transformed columns, such as scaled ones, and is given the originals.

An estimator does not record the transformation, so its `predict` would return wrong labels without an error.
"""

import numpy as np
import pandas as pd

# Fewer rows say nothing about the range or the spread of a column.
MIN_CHECKED_ROWS = 30
_MAX_Z_SCORE = 3
# By Chebyshev's inequality, at most 4% of a mixture's training rows are 5 standard deviations from every mean.
_MAX_DEVIATIONS, _MAX_OUTLIER_RATE = 5, 0.05


def matches_signs(features: np.ndarray, centers: np.ndarray) -> bool:
    """Test whether some centre can be a mean of `features`, if those are non-negative, as counts are."""
    tolerance = 1e-6 * np.abs(centers).max()
    return len(features) < MIN_CHECKED_ROWS or features.min() < 0 or centers.min(axis=1).max() >= -tolerance


def matches_centers(features: np.ndarray, centers: np.ndarray) -> bool:
    """Test whether the columns of `features` have the location and the scale of `centers`."""
    center_min, center_max = centers.min(axis=0), centers.max(axis=0)
    diameter = np.linalg.norm(center_max - center_min)
    medians = np.median(features, axis=0)
    offset = np.maximum(center_min - medians, medians - center_max).max()
    if len(features) < MIN_CHECKED_ROWS:
        return bool(offset <= 10 * diameter or diameter == 0)
    low, high = features.min(axis=0), features.max(axis=0)
    margin = (high - low) / 10
    overlaps = (low == high) | ((center_max >= low - margin) & (center_min <= high + margin))
    return bool(overlaps.all() and (offset <= 3 * diameter or diameter == 0))


def matches_components(features: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> bool:
    """Test whether the columns of `features` have the location and the scale of a Gaussian mixture."""
    deviations = np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    margins = _MAX_DEVIATIONS * deviations
    is_outlier = (features < (means - margins).min(axis=0)) | (features > (means + margins).max(axis=0))
    if len(features) < MIN_CHECKED_ROWS:
        return not is_outlier.any(axis=1).all()
    is_compressed = (_MAX_DEVIATIONS * features.std(axis=0) < deviations.min(axis=0)).all()
    return not is_compressed and bool(is_outlier.mean(axis=0).max() <= _MAX_OUTLIER_RATE)


def explains_rows_better(table: pd.DataFrame, labels: np.ndarray, other_labels: np.ndarray) -> bool:
    """Test whether `labels` leave significantly less variance in the numeric columns than `other_labels`.

    This is a paired z-test on squared residuals. It uses ranks, which scaling and logarithms do not change.
    """
    ranks = table.select_dtypes(["number", "bool"]).astype(float).rank(pct=True).reset_index(drop=True)
    residuals, other_residuals = (
        ((ranks - ranks.groupby(groups).transform("mean")) ** 2).sum(axis=1).to_numpy()
        for groups in (labels, other_labels)
    )
    gains = other_residuals - residuals
    return bool(gains.sum() > _MAX_Z_SCORE * gains.std() * np.sqrt(len(gains)))
