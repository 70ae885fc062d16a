"""Null reference distributions: simulated rows with the covariance of the data and no clusters."""

import numpy as np
from scipy.special import exprel, ndtri
from scipy.stats import rankdata

from .arrays import BoolArray, FloatArray, IndexArray
from .pca import compute_principal_axes

_Z_95 = 1.645


class UniformReference:
    """A uniform distribution on a box along the data's principal axes, with its mean and covariance.

    Parameters
    ----------
    scores : ndarray of shape (n_rows, n_columns)
        NaN means missing. Every column has at least one observed value.
    weights : ndarray of shape (n_rows,)
        Row weights.
    discrete : bool ndarray of shape (n_columns,)
        The columns that keep their observed values, reordered to match the ranks of the simulated ones.
    rng : Generator
        Used to calibrate the correlations of discrete columns.
    """

    def __init__(
        self,
        scores: FloatArray,
        weights: FloatArray,
        discrete: BoolArray,
        rng: np.random.Generator,
    ) -> None:
        self._scores, self._weights, self._discrete = scores, weights, np.flatnonzero(discrete)
        self._range = np.nanmin(scores, axis=0), np.nanmax(scores, axis=0)
        pca = compute_principal_axes(scores, weights)
        self._mean, self._root = pca.mean, np.sqrt(pca.variances)[:, None] * pca.axes
        if discrete.any():
            self._restore_correlations(rng)

    def draw(self, rng: np.random.Generator) -> tuple[FloatArray, dict[int, IndexArray]]:
        """Return simulated scores, and for each discrete column the source row of each value."""
        return self._draw_latent_scores(rng)

    def _draw_latent_scores(self, rng: np.random.Generator) -> tuple[FloatArray, dict[int, IndexArray]]:
        n_rows = len(self._scores)
        root = self._root[: n_rows - 1]
        scale = np.sqrt(self._weights / self._weights.sum())[:, None]
        points = self._draw_base_points(rng, (n_rows, len(root)))
        points -= np.average(points, 0, self._weights)
        # Whitening makes the covariance exact, so that its sampling error is not mistaken for structure.
        left, _, right = np.linalg.svd(points * scale, full_matrices=False)
        values = self._mean + (left @ right / scale) @ root

        source_rows = {}
        for column in self._discrete.tolist():
            source_rows[column] = self._match_ranks(self._scores[:, column], values[:, column], rng)
            values[:, column] = self._scores[source_rows[column], column]
        return values.clip(*self._range), source_rows

    def _draw_base_points(self, rng: np.random.Generator, shape: tuple[int, int]) -> FloatArray:
        return rng.random(shape)

    def _match_ranks(self, scores: FloatArray, ranking: FloatArray, rng: np.random.Generator) -> IndexArray:
        """Return source rows whose `scores` increase with `ranking`. Missing values go to random rows."""
        missing = np.isnan(scores)
        source_rows = (
            draw_weighted_permutation(self._weights, rng) if missing.any() else np.arange(len(scores))
        )
        donors, recipients = np.flatnonzero(~missing), np.flatnonzero(~missing[source_rows])
        donors, recipients = donors[scores[donors].argsort()], recipients[ranking[recipients].argsort()]
        source_rows[recipients] = donors[_match_quantiles(self._weights[donors], self._weights[recipients])]
        return source_rows

    def _restore_correlations(self, rng: np.random.Generator) -> None:
        """Inflate the latent correlations to compensate for their attenuation by discretisation."""
        target_covariance = self._root.T @ self._root
        covariance = target_covariance.copy()
        for _ in range(3):
            pca = compute_principal_axes(self._draw_latent_scores(rng)[0], self._weights)
            residual = target_covariance - pca.axes.T * pca.variances @ pca.axes
            np.fill_diagonal(residual, 0)
            covariance += 0.7 * residual
            variances, axes = np.linalg.eigh(covariance)
            self._root = (axes * np.sqrt(variances.clip(0))).T[::-1]


class GaussianReference(UniformReference):
    """A Gaussian copula in which each continuous column has the skew of the data.

    Such a column is a shifted lognormal that matches the 5%, 50% and 95% quantiles, so it is unimodal.
    """

    def __init__(
        self,
        scores: FloatArray,
        weights: FloatArray,
        discrete: BoolArray,
        rng: np.random.Generator,
    ) -> None:
        self._continuous = ~discrete
        columns = scores[:, self._continuous]
        low, self._median, high = np.nanquantile(columns, [0.05, 0.5, 0.95], axis=0).reshape(3, -1)
        # `min_range` keeps the skew finite when half of a column is a single value.
        min_range = np.nanstd(columns, axis=0) / 20 + np.finfo(float).tiny
        lower_range, upper_range = (
            np.maximum(self._median - low, min_range),
            np.maximum(high - self._median, min_range),
        )
        self._skew = np.log(upper_range / lower_range) / _Z_95
        self._scale = upper_range / (_Z_95 * exprel(self._skew * _Z_95))
        # Normal scores have the correlations that the lognormals need.
        normal = scores.copy()
        n_observed = (~np.isnan(columns)).sum(axis=0)
        normal[:, self._continuous] = ndtri((rankdata(columns, axis=0, nan_policy="omit") - 0.5) / n_observed)
        super().__init__(normal, weights, discrete, rng)

    def draw(self, rng: np.random.Generator) -> tuple[FloatArray, dict[int, IndexArray]]:
        values, source_rows = self._draw_latent_scores(rng)
        z = values[:, self._continuous]
        values[:, self._continuous] = self._median + self._scale * z * exprel(self._skew * z)
        return values, source_rows

    def _draw_base_points(self, rng: np.random.Generator, shape: tuple[int, int]) -> FloatArray:
        return rng.standard_normal(shape)


def draw_weighted_permutation(weights: FloatArray, rng: np.random.Generator) -> IndexArray:
    """Draw a source row for each row, preserving weighted shares. Equal weights give a permutation."""
    donors, recipients = rng.permutation(len(weights)), rng.permutation(len(weights))
    source_rows = np.empty_like(donors)
    source_rows[recipients] = donors[_match_quantiles(weights[donors], weights[recipients])]
    return source_rows


def _match_quantiles(donors: FloatArray, recipients: FloatArray) -> IndexArray:
    midpoints = (recipients.cumsum() - recipients / 2) / recipients.sum()
    return (donors.cumsum()[:-1] / donors.sum()).searchsorted(midpoints)
