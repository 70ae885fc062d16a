"""Weighted sums of a numeric column by cluster, from which means and their standard errors follow."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import safe_divide
from ..core.counting import sum_rows_by_group
from .counts import Reference, compute_effective_size, sum_reference

# The powers of the weight and of the deviation in each column of `Moments.sums`.
MOMENT_POWERS = ((0, 0), (1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (2, 2))


@dataclass(frozen=True, eq=False)
class Moments:
    """Sums over the rows that have a value and a positive weight. Each property has one element per cluster.

    Attributes
    ----------
    origin : float
        A typical value. Deviations are measured from it, which avoids cancellation in the variance.
    sums : ndarray of shape (n_clusters, 7)
        The sum of ``weight**i * deviation**j`` for each (i, j) of `MOMENT_POWERS`.
    """

    origin: float
    sums: np.ndarray

    @classmethod
    def from_values(
        cls, numbers: np.ndarray, cluster_codes: np.ndarray, n_clusters: int, weight_powers: np.ndarray
    ) -> Moments:
        """Sum `numbers`. `weight_powers`, of shape (3, n), holds each one's row count, weight and squared weight."""
        is_used = ~np.isnan(numbers) & (weight_powers[1] > 0)
        numbers, codes, weight_powers = numbers[is_used], cluster_codes[is_used], weight_powers[:, is_used]
        origin = choose_origin(numbers)
        deviations = numbers.astype(float) - origin
        sums = [np.bincount(codes, weight_powers[i] * deviations**j, n_clusters) for i, j in MOMENT_POWERS]
        return cls(origin, np.column_stack(sums))

    def merge_clusters(self, merge_indices: np.ndarray, n_clusters: int) -> Moments:
        """Add each cluster i into the new cluster ``merge_indices[i]``."""
        return replace(self, sums=sum_rows_by_group(self.sums, merge_indices, n_clusters))

    def sum_reference(self, against: Reference) -> Moments:
        """Return the moments of each cluster's reference group."""
        return replace(self, sums=sum_reference(self.sums, against))

    def to_frequency_weights(self) -> Moments:
        """Treat a row of weight w as w rows of weight 1."""
        return replace(self, sums=self.sums[:, [MOMENT_POWERS.index((1, j)) for _, j in MOMENT_POWERS]])

    @property
    def row_counts(self) -> np.ndarray:
        """The base: the number of rows, or with frequency weights their sum."""
        return np.rint(self._get_sums(0, 0)).astype(np.int64)

    @property
    def weights(self) -> np.ndarray:
        """The sum of the weights."""
        return self._get_sums(1, 0)

    @property
    def totals(self) -> np.ndarray:
        """The weighted sum of the values."""
        return self._get_sums(1, 1) + self.origin * self.weights

    @property
    def means(self) -> np.ndarray:
        """The weighted mean, or NaN without a base."""
        return safe_divide(self.totals, self.weights, np.nan)

    @property
    def effective_sizes(self) -> np.ndarray:
        """Kish's effective sample size."""
        return compute_effective_size(self.weights, self._get_sums(2, 0))

    @property
    def mean_variances(self) -> np.ndarray:
        """The squared standard error of the mean, by linearization; NaN with fewer than two rows."""
        shift, n_rows = safe_divide(self._get_sums(1, 1), self.weights), self._get_sums(0, 0)
        with np.errstate(invalid="ignore"):  # A value may be infinite.
            squares = (
                self._get_sums(2, 2) - 2 * shift * self._get_sums(2, 1) + shift**2 * self._get_sums(2, 0)
            )
        return safe_divide(squares.clip(0) * n_rows, self.weights**2 * (n_rows - 1).clip(0), np.nan)

    def _get_sums(self, weight_power: int, deviation_power: int) -> np.ndarray:
        return self.sums[:, MOMENT_POWERS.index((weight_power, deviation_power))]


def choose_origin(numbers: np.ndarray) -> float:
    """Return a central one of the first finite `numbers`, or 0 if there is none."""
    finite = numbers[np.isfinite(numbers)][:1000]
    return float(np.quantile(finite, 0.5, method="lower")) if len(finite) else 0.0


def compute_median(numbers: np.ndarray, weights: np.ndarray | None) -> float:
    """Compute the weighted median, skipping NaN. With integer weights it is the median of the repeated values."""
    is_used = ~np.isnan(numbers) if weights is None else ~np.isnan(numbers) & (weights > 0)
    if not is_used.any():
        return np.nan
    if weights is None:
        return float(np.median(numbers[is_used]))
    order = np.argsort(numbers[is_used])
    cumulative = weights[is_used][order].cumsum()
    middle = cumulative.searchsorted(cumulative[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(numbers[is_used][order[middle]].mean())
