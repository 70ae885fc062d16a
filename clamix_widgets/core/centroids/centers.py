"""The centre of a set of rows under each family's distance. `weights` are positive, or None for equal."""

import numpy as np
lazy from scipy.optimize import minimize

from ..arrays import FloatArray


def normalize_rows(X: FloatArray) -> FloatArray:
    """Scale each row to unit Euclidean norm. A zero row stays zero."""
    norms = np.sqrt(np.einsum("...i,...i->...", X, X))[..., None]
    return X / np.where(norms > 0, norms, 1)


def compute_mean(X: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    return X.mean(axis=0) if weights is None else weights @ X / weights.sum()


def compute_mean_direction(X: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    return normalize_rows(compute_mean(X, weights))


def compute_median(X: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Compute each column's weighted median. An integer weight is equivalent to repeating the row."""
    columns = np.array(X.T, order="C")
    if weights is None:
        # A vectorised sort is faster than np.median, whose multi-rank selection is not vectorised.
        columns.sort(axis=1)
        return (columns[:, (len(X) - 1) // 2] + columns[:, len(X) // 2]) / 2
    # The tolerance keeps rounding error in the cumulative sum from deciding an exact tie.
    half_weights = weights.sum() / 2 * np.array([1 - 1e-12, 1 + 1e-12])
    medians = np.empty(len(columns))
    for index, column in enumerate(columns):
        order = column.argsort()
        medians[index] = column[order[weights[order].cumsum().searchsorted(half_weights)]].mean()
    return medians


def compute_jaccard_center(X: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Find a local minimum of the mean Jaccard distance in the unit cube.

    The search starts from the best indicator vector of the m most frequent columns: most minima are at
    vertices of the cube, and descent from the mean often reaches a poor one.
    """
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    row_sums = X.sum(axis=1)

    column_order = np.argsort(-(shares @ X), kind="stable")
    overlaps = X[:, column_order].cumsum(axis=1)
    similarities = shares @ (overlaps / (row_sums[:, None] + np.arange(1, X.shape[1] + 1) - overlaps))
    start = np.zeros(X.shape[1])
    start[column_order[: similarities.argmax() + 1]] = 1

    def compute_loss_and_gradient(center: FloatArray) -> tuple[float, FloatArray]:
        intersections = X @ center
        unions = np.maximum(row_sums + center.sum() - intersections, 1e-12)
        loss_per_size = shares * intersections / unions**2
        return -shares @ (intersections / unions), loss_per_size.sum() - (shares / unions + loss_per_size) @ X

    result = minimize(
        compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start)
    )
    # Zero rows have distance 0 from the origin and 1 from any other point, which the gradient misses.
    return np.zeros(len(start)) if shares[row_sums == 0].sum() > -result.fun else result.x
