"""Conversion of a scikit-learn `metric` parameter to a `Family`: a distance function and its centre."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
lazy from sklearn.metrics import pairwise_distances

from ...core.centroids.centers import compute_mean, normalize_rows
from ...core.centroids.families import FAMILIES, Family

_FAMILY_BY_METRIC = {
    **dict.fromkeys(["euclidean", "l2", "nan_euclidean"], "kmeans"),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], "kmedians"),
    "cosine": "angle",
}
_METRIC_ALIASES = {"p": "minkowski", "infinity": "chebyshev", "matching": "hamming"}
_BOOLEAN_METRICS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
SCALE_INVARIANT_METRICS = ("hamming", "mahalanobis", "seuclidean", *_BOOLEAN_METRICS)


def build_family(metric: Any, parameters: Mapping[str, Any], features: np.ndarray) -> Family:
    """Build the family of `metric`, a name or a callable on two rows, with its keyword `parameters`.

    `features` are the rows from which "seuclidean" and "mahalanobis" estimate omitted parameters.
    """
    parameters = dict(parameters)
    if callable(metric):
        name = getattr(metric, "__name__", "custom")
        return Family(partial(_compute_distances, metric=metric, **parameters), name=name)
    metric = _METRIC_ALIASES.get(metric, metric)
    if metric == "minkowski" and "w" not in parameters:
        metric = {1: "manhattan", 2: "euclidean"}.get(parameters.get("p", 2), metric)
    if metric in _FAMILY_BY_METRIC:
        return FAMILIES[_FAMILY_BY_METRIC[metric]]
    if metric == "haversine":
        return Family(partial(pairwise_distances, metric=metric), name=metric)
    # SciPy would estimate these again from each block of rows.
    if metric == "seuclidean" and "V" not in parameters:
        parameters["V"] = features.var(axis=0, ddof=1)
    if metric == "mahalanobis" and "VI" not in parameters:
        covariance = parameters.pop("V") if "V" in parameters else np.cov(features.T)
        parameters["VI"] = np.linalg.pinv(np.atleast_2d(covariance))
    distance = partial(_compute_distances, metric=metric, **parameters)
    if metric == "correlation":
        return Family(distance, prepare=_standardize_rows, name=metric)
    if metric in _BOOLEAN_METRICS:
        return Family(distance, _compute_mode, lambda X: (X != 0).astype(float), metric.title())
    if metric == "hamming":
        return Family(distance, _compute_mode, name="Hamming")
    return Family(distance, compute_mean, name=metric)


def _compute_distances(X: np.ndarray, centers: np.ndarray, metric: Any, **parameters: Any) -> np.ndarray:
    # NaN is 0 / 0: a constant row is uncorrelated with every centre, and two rows of zeros are identical.
    return np.nan_to_num(cdist(X, centers, metric, **parameters), nan=float(metric == "correlation"))


def _standardize_rows(X: np.ndarray) -> np.ndarray:
    """Centre and normalise each row, so that the mean row has the largest mean correlation with the rows."""
    return normalize_rows(X - X.mean(axis=1, keepdims=True))


def _compute_mode(X: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Compute each column's weighted mode, which minimises the Hamming distance."""
    factorized = (np.unique(column, return_inverse=True) for column in X.T)
    return np.array([values[np.bincount(codes, weights).argmax()] for values, codes in factorized])
