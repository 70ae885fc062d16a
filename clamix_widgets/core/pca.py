"""PCA of weighted rows with missing values, shared by `PrincipalSubspace` and the map."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from .threads import limit_blas_threads, map_blocks

type Rows = np.ndarray | sparse.csr_array

# Above this column count, Lanczos iteration for a few axes is faster than a full eigendecomposition.
MAX_DENSE_FEATURES = 500
_BLOCK_CELLS, _CACHED_CELLS, _N_CHUNKS = 1 << 19, 1 << 16, 8


@dataclass(frozen=True)
class PrincipalAxes:
    """Eigenvectors of a covariance matrix, in order of decreasing eigenvalue.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The weighted column means.
    variances : ndarray of shape (n_axes,)
        The eigenvalues of the covariance, which is normalised by the total weight (`ddof=0`).
    axes : ndarray of shape (n_axes, n_features)
        Unit vectors, each signed so that its largest entry in absolute value is positive.
    total_variance : float
        The trace of the covariance.
    """

    mean: np.ndarray
    variances: np.ndarray
    axes: np.ndarray
    total_variance: float

    @property
    def variance_ratios(self) -> np.ndarray:
        """The share of the total variance that lies along each axis."""
        return self.variances / (self.total_variance or 1.0)

    def project(self, X: Rows, components: list[int] | np.ndarray) -> np.ndarray:
        """Project complete rows on the axes `components`, giving shape (n_rows, len(components))."""
        axes = self.axes[components].T
        coordinates = X @ axes
        coordinates -= self.mean @ axes
        return coordinates


def compute_principal_axes(
    X: Rows,
    weights: np.ndarray | None = None,
    *,
    n_largest: int | None = None,
    null_directions: np.ndarray | None = None,
) -> PrincipalAxes:
    """Compute the principal axes of the rows of `X`.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_rows, n_features)
        NaN in a dense `X` is handled by pairwise deletion.
    weights : ndarray of shape (n_rows,), optional
        Row weights.
    n_largest : int, optional
        Compute only this many axes, which is much faster for wide data.
    null_directions : ndarray of shape (n_directions, n_features), optional
        Directions with zero variance by construction, such as the sum of a category's indicators.
        The axes are orthogonal to them.

    Returns
    -------
    PrincipalAxes
    """
    if n_largest is not None and X.shape[1] > MAX_DENSE_FEATURES:
        weights = np.ones(X.shape[0]) if weights is None else weights
        mean, variances, vectors, total = _compute_largest_axes(X, weights / weights.sum(), n_largest)
    else:
        mean, covariance = _compute_moments(X, weights)
        total = np.trace(covariance)
        if null_directions is None or not len(null_directions):
            variances, vectors = linalg.eigh(covariance)
        else:
            basis = linalg.null_space(null_directions)
            variances, vectors = linalg.eigh(basis.T @ covariance @ basis)
            vectors = basis @ vectors
        if n_largest is None:
            _canonicalize_null_space(variances, vectors)
    order = np.argsort(-variances, kind="stable")[:n_largest]
    axes = vectors.T[order]
    # Rounding makes equal entries tie, so that the sign does not depend on floating-point error.
    largest = np.abs(axes).round(12).argmax(axis=1)
    axes *= np.sign(axes[np.arange(len(axes)), largest])[:, None]
    return PrincipalAxes(mean, np.maximum(variances[order], 0), axes, float(total))


def impute_missing(X: np.ndarray, pca: PrincipalAxes) -> np.ndarray:
    """Replace each NaN by its linear regression on the observed values of its row.

    Mean imputation would violate the correlations and give large scores on the low-variance axes.
    """
    missing = np.isnan(X)
    if not missing.any():
        return X
    std = np.sqrt(pca.variances @ pca.axes**2)
    std[std == 0] = 1
    root = pca.axes * np.sqrt(pca.variances)[:, None] / std
    # The ridge keeps exact relations invertible, and damps the noise of pairwise covariances.
    precision = linalg.inv(root.T @ root + 1e-3 * np.eye(len(std)))
    scores = np.where(missing, 0.0, (X - pca.mean) / std)
    n_missing = missing.sum(axis=1)
    for count in np.unique(n_missing[n_missing > 0]):
        matching_rows = np.flatnonzero(n_missing == count)
        for rows in np.array_split(matching_rows, 1 + len(matching_rows) * count**2 // _BLOCK_CELLS):
            missing_columns = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            gradient = np.take_along_axis(scores[rows] @ precision, missing_columns, axis=1)
            missing_precision = precision[missing_columns[:, :, None], missing_columns[:, None, :]]
            scores[rows[:, None], missing_columns] = -np.linalg.solve(missing_precision, gradient[..., None])[
                ..., 0
            ]
    return np.where(missing, scores * std + pca.mean, X)


def _canonicalize_null_space(variances: np.ndarray, vectors: np.ndarray) -> None:
    """Replace the zero-variance eigenvectors in place by a basis independent of rounding error."""
    is_null = variances <= variances.max() * len(variances) * np.finfo(float).eps
    if is_null.sum() > 1:
        random_basis = np.random.default_rng(0).standard_normal((len(vectors), is_null.sum()))
        variances[is_null], vectors[:, is_null] = (
            0,
            vectors[:, is_null] @ np.linalg.qr(vectors[:, is_null].T @ random_basis).Q,
        )


def _compute_moments(X: Rows, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Compute the mean and the covariance, with pairwise deletion of NaN."""
    n_rows, n_features = X.shape
    origin = _estimate_mean(X)

    def accumulate_moments(chunk: slice) -> np.ndarray:
        products, sums, totals = result = np.zeros((3, n_features, n_features))
        for start in range(chunk.start, chunk.stop, step := max(1024, _CACHED_CELLS // n_features)):
            rows = slice(start, min(start + step, chunk.stop))
            block = (X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()) - origin
            root_weights = np.ones(len(block)) if weights is None else np.sqrt(weights[rows])
            if weights is not None:
                block *= root_weights[:, None]
            column_sums = root_weights @ block
            if np.isnan(column_sums).any():
                missing = np.isnan(block)
                block[missing] = 0
                present = ~missing * root_weights[:, None]
                sums += block.T @ present
                totals += present.T @ present
            else:
                sums += column_sums[:, None]
                totals += root_weights @ root_weights
            products += block.T @ block
        return result

    if n_features > MAX_DENSE_FEATURES:
        products, sums, totals = accumulate_moments(slice(0, n_rows))
    else:
        with limit_blas_threads():
            products, sums, totals = np.sum(
                map_blocks(accumulate_moments, n_rows, max(4096, -(-n_rows // _N_CHUNKS))), axis=0
            )
    totals[totals == 0] = np.inf
    means = sums / totals
    return origin + np.diag(means), products / totals - means * means.T


def _estimate_mean(X: Rows) -> np.ndarray:
    """Estimate the mean from a sample. Centring on it avoids cancellation for data far from zero."""
    if sparse.issparse(X):
        return np.zeros(X.shape[1])
    sample = X[:: max(1, len(X) // 1000)]
    return np.nansum(sample, axis=0, dtype=float) / np.maximum((~np.isnan(sample)).sum(axis=0), 1)


def _compute_largest_axes(
    X: Rows, weights: np.ndarray, n_axes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    mean = weights @ X
    total = (weights @ (X * X)).sum() - mean @ mean
    if total <= 1e-14 * (mean @ mean):
        return mean, np.zeros(n_axes), np.eye(len(mean), n_axes), 0.0

    def multiply_covariance(vector: np.ndarray) -> np.ndarray:
        return (weights * (X @ vector - mean @ vector)) @ X

    covariance = LinearOperator((len(mean), len(mean)), matvec=multiply_covariance, dtype=float)
    start = np.random.default_rng(0).standard_normal(len(mean))
    variances, vectors = eigsh(covariance, k=n_axes, v0=start, tol=1e-6)
    return mean, variances, vectors, total
