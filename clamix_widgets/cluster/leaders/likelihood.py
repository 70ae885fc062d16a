"""The likelihood of a partition of rows, as a mixture of independent variables.

The error decreases with any split, even on a noise variable, and most for large clusters. The likelihood
does not increase with such a split.
"""

import numpy as np
from scipy.special import logsumexp

from ...core.arrays import FloatArray
from .relocation import Solution
from .units import RowUnits, Units

# The weight, in rows, of the prior that keeps every value's probability positive.
PRIOR_ROWS = 2
# Rare values are pooled, or their overfit would dominate the other variables.
MAX_UNPOOLED_VALUES = 20


def compute_effective_weights(units: Units) -> FloatArray:
    """Scale the units' weights to sum to the effective sample size."""
    masses = units.masses
    if masses is None:
        return np.ones(len(units))
    shares = masses / masses.sum()
    return shares / (shares @ shares)


def pool_rare_values(counts: np.ndarray, max_values: int) -> np.ndarray:
    """Map values to their frequency rank, with all ranks from `max_values` - 1 on sharing one code."""
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, min(max_values, int(np.count_nonzero(counts))) - 1)


def count_cluster_parameters(rows: RowUnits) -> int:
    return int((np.minimum(rows.categories.category_counts, MAX_UNPOOLED_VALUES) - 1).sum()) + 1


def compute_log_likelihood(rows: Units, solution: Solution) -> float:
    """Compute the log-likelihood of the mixture with the clusters' sizes and distributions."""
    assert isinstance(rows, RowUnits)
    weights = compute_effective_weights(rows)
    sizes, total = np.bincount(solution.labels, weights), weights.sum()
    counts = solution.sums * (total * len(rows.codes) / solution.sums.sum())
    offsets = rows.categories.value_offsets
    for variable in np.flatnonzero(rows.categories.category_counts > MAX_UNPOOLED_VALUES):
        variable_counts = counts[:, offsets[variable] : offsets[variable + 1]]
        is_rare = (
            pool_rare_values(variable_counts.sum(axis=0), MAX_UNPOOLED_VALUES) == MAX_UNPOOLED_VALUES - 1
        )
        variable_counts[:, is_rare] = variable_counts[:, is_rare].sum(axis=1, keepdims=True)
    shares = (counts + PRIOR_ROWS * counts.sum(axis=0) / total) / (sizes[:, None] + PRIOR_ROWS)
    joint = rows.packed.sum_costs(np.log(np.maximum(shares, 1e-300)).T) + np.log(sizes / total)
    return float(weights @ logsumexp(joint, axis=1))
