"""The significance test of a difference in means."""

import numpy as np
lazy from scipy.special import stdtr

from ..core.arrays import safe_divide
from ..tables.counts import Reference
from ..tables.moments import Moments


def compute_mean_p_values(moments: Moments, against: Reference = "rest") -> np.ndarray:
    """Run a two-sided t test of each cluster's mean against the rest, or against the cluster index `against`.

    On skewed values, Welch's standard error is too small when a cluster misses the tail, and the pooled one
    is too small when it hits it, so the larger is used. The result is NaN where the test is undefined.
    """
    other = moments.sum_reference("rest" if against == "all" else against)
    pooled = Moments(moments.origin, moments.sums + other.sums)
    sizes, other_sizes = moments.effective_sizes, other.effective_sizes
    size_factor = safe_divide(sizes + other_sizes, sizes * other_sizes, np.nan)
    pooled_variances = pooled.mean_variances * pooled.effective_sizes * size_factor
    errors = np.sqrt(np.maximum(moments.mean_variances + other.mean_variances, pooled_variances))
    with np.errstate(invalid="ignore"):  # A value may be infinite.
        statistics = safe_divide(np.abs(moments.means - other.means), errors, np.nan)
    p_values = 2 * stdtr(np.minimum(sizes, other_sizes) - 1, -statistics)
    if isinstance(against, int):
        p_values[against] = np.nan
    return p_values
