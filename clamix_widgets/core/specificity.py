"""Batagelj's specificity, and its expected value under random assignment.

The values of all variables are concatenated on the last axis; `starts` holds each variable's first index.
"""

from collections.abc import Callable

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.special import erf, gammaln

from .arrays import safe_divide
from .threads import map_blocks

_PERMUTATION_COUNT_RANGE = (30, 400)
_PERMUTATION_CELL_BUDGET = 1e8


def sum_by_variable(cells: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Sum `cells` over the values of each variable."""
    return np.add.reduceat(cells, starts, axis=-1)


def compute_shares(counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Normalise `counts` to sum to 1 for each variable. A variable with no counts stays 0."""
    sums = sum_by_variable(counts, starts)
    return counts / np.repeat(
        np.where(sums > 0, sums, 1.0), np.diff(starts, append=counts.shape[-1]), axis=-1
    )


def compute_specificity(counts: np.ndarray, reference: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Compute the total variation distance for each variable; 0 where either distribution is empty.

    >>> cluster, reference = np.array([2.0, 0, 1, 4, 0, 15]), np.array([71.0, 123, 83, 365, 44, 62])
    >>> compute_specificity(cluster, reference, np.array([0])).round(7).tolist()
    [0.5989305]
    """
    distance = (
        sum_by_variable(np.abs(compute_shares(counts, starts) - compute_shares(reference, starts)), starts)
        / 2
    )
    return np.minimum(distance, 1.0) * (
        (sum_by_variable(counts, starts) > 0) & (sum_by_variable(reference, starts) > 0)
    )


def compute_contrast(share: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Compute `share / reference` where that is at least 1, and `-reference / share` elsewhere."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # Rounding error must not give equal shares a negative sign.
        is_equal = np.abs(share - reference) < 1e-12 * reference
        return np.where(is_equal, 1.0, np.where(share > reference, share / reference, -reference / share))


def compute_dominance(counts: np.ndarray, reference: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Compute Cliff's delta, P(X > Y) - P(X < Y), for each variable with ordered values; 0 if either is empty.

    >>> compute_dominance(np.array([1.0, 3]), np.array([2.0, 2]), np.array([0])).tolist()
    [0.25]
    """
    shares, reference_shares = compute_shares(counts, starts), compute_shares(reference, starts)
    below = reference_shares.cumsum(axis=-1) - reference_shares
    # The cumulative sum includes the preceding variables.
    offsets = 2 * below[..., starts] + sum_by_variable(reference_shares, starts)
    ranks = 2 * below + reference_shares
    return sum_by_variable(shares * ranks, starts) - offsets * sum_by_variable(shares, starts)


def compute_selection_factor(n_candidates: int) -> float:
    """Compute the expected largest of `n_candidates` absolute normal errors, relative to that of one error.

    >>> [round(compute_selection_factor(n), 3) for n in (1, 2, 100)]
    [1.0, 1.414, 3.443]
    """
    probabilities = erf(np.linspace(0, 7, 500))
    return float(np.trapezoid(1 - probabilities**n_candidates) / np.trapezoid(1 - probabilities))


def adjust_for_chance(observed: np.ndarray, chance: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Rescale `observed` to 0 at `chance` and 1 at `ceiling`. Return 0 where `chance` reaches `ceiling`."""
    headroom = ceiling - chance
    return np.minimum(safe_divide(observed - chance, np.where(headroom > 1e-6 * ceiling, headroom, 0.0)), 1.0)


def compute_split_chance(
    pooled: np.ndarray, starts: np.ndarray, size: np.ndarray, other_size: np.ndarray
) -> np.ndarray:
    """Compute the expected specificity between the two groups of a random split of pooled rows.

    Parameters
    ----------
    pooled : ndarray of shape (values,) or (clusters, values)
        The pool's shares.
    size, other_size : ndarray of shape (clusters,)
        The row counts of the two groups. Effective sizes need not be integers.

    Returns
    -------
    ndarray of shape (clusters, variables)
    """
    pool_size, smaller_size = size + other_size, np.minimum(size, other_size)
    is_integer = bool((size == np.rint(size)).all() and (other_size == np.rint(other_size)).all())
    log_gamma = _make_log_gamma(pool_size.max() + 2 if is_integer else np.inf, len(size) * pooled.shape[-1])

    def compute_deviations(rows: slice) -> np.ndarray:
        total = np.maximum(pool_size[rows, None], 2.0)
        n_successes = (pooled if pooled.ndim == 1 else pooled[rows]) * total
        n_successes = np.clip(np.minimum(n_successes, total - n_successes), 0.0, None)
        n_drawn = np.maximum(smaller_size[rows, None], 1.0)
        return sum_by_variable(
            _compute_hypergeometric_deviation(total, n_successes, n_drawn, log_gamma), starts
        )

    deviations = np.concatenate(map_blocks(compute_deviations, len(size), max(1, 32_768 // pooled.shape[-1])))
    scales = safe_divide(pool_size, 2 * size * other_size)
    deviations *= scales[:, None]
    return np.minimum(deviations, 1.0)


def estimate_permutation_chance(
    masses: np.ndarray, starts: np.ndarray, sizes: np.ndarray, *, against_all: bool
) -> np.ndarray:
    """Estimate the mean specificity of random groups of units against all units, or against the rest.

    `masses` has shape (units, values), and the result (len(sizes), variables). The seed is fixed.
    """
    n_units, total_counts = len(masses), masses.sum(axis=0)
    n_permutations = int(np.clip(_PERMUTATION_CELL_BUDGET / masses.size, *_PERMUTATION_COUNT_RANGE))
    rng = np.random.default_rng(0)
    draws = np.array([rng.choice(n_units, sizes.max(), replace=False) for _ in range(n_permutations)])
    means, counts, n_drawn = {}, np.zeros((n_permutations, masses.shape[1])), 0
    for size in np.unique(sizes).tolist():
        # Groups are nested, so each size only adds the new units to `counts`.
        new_units = draws[:, n_drawn:size]
        members = (
            np.ones(new_units.size),
            new_units.ravel(),
            np.arange(n_permutations + 1) * new_units.shape[1],
        )
        counts += csr_array(members, shape=(n_permutations, n_units)) @ masses
        n_drawn = size
        rest_counts = np.where(total_counts - counts > 1e-12 * total_counts, total_counts - counts, 0.0)
        scores = compute_specificity(counts, total_counts if against_all else rest_counts, starts)
        means[size] = safe_divide(
            scores.sum(axis=0), np.count_nonzero(sum_by_variable(counts, starts), axis=0)
        )
    return np.array([means[size] for size in sizes.tolist()])


def _compute_hypergeometric_deviation(
    total: np.ndarray,
    n_successes: np.ndarray,
    n_drawn: np.ndarray,
    log_gamma: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """E|X - EX| = 2 m (n_failures - n_drawn + m) P(X = m) / total, with m = floor(EX) + 1."""
    next_count = np.floor(n_successes * (n_drawn / total)) + 1
    n_failures = total - n_successes
    log_deviation = (
        log_gamma(n_successes + 1) + log_gamma(n_failures + 1) - log_gamma(n_failures - n_drawn + next_count)
    )
    log_deviation -= (
        log_gamma(next_count) + log_gamma(n_successes - next_count + 1) + log_gamma(n_drawn - next_count + 1)
    )
    log_deviation += log_gamma(n_drawn + 1) + log_gamma(total - n_drawn + 1) - log_gamma(total + 1)
    return np.exp(log_deviation) * (2 / total)


def _make_log_gamma(max_integer: float, n_evaluations: int) -> Callable[[np.ndarray], np.ndarray]:
    """Return `gammaln`, or a lookup table of it if the arguments are integers and that is cheaper."""
    if max_integer > 3 * n_evaluations:
        return gammaln
    table = gammaln(np.arange(max_integer + 3))
    return lambda values: table.take((values + 0.5).astype(np.intp))
