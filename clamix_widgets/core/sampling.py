"""Row sampling. Without a generator, every call returns the same sample."""

from functools import lru_cache

import numpy as np


def sample_row_indices(n_rows: int, size: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Draw at most `size` sorted row indices uniformly, without replacement.

    If `rng` is None, the result is cached and read-only.
    """
    if rng is None:
        return _get_fixed_sample(n_rows, size)
    if n_rows <= size:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, size, replace=False, shuffle=False))


def sample_weighted_rows(
    n_rows: int,
    size: int,
    weights: np.ndarray | None = None,
    rng: np.random.Generator | None = None,
    *,
    stratified: bool = True,
) -> np.ndarray:
    """Draw `size` row indices with replacement, with probabilities proportional to `weights`.

    A stratified sample is sorted, and has one draw from each of `size` equal parts of the total weight.
    Otherwise the draws are independent.
    """
    quantiles = (rng or np.random.default_rng(0)).random(size)
    if stratified:
        quantiles = (np.arange(size) + quantiles) / size
    if weights is None:
        return (quantiles * n_rows).astype(np.intp)
    cumulative = weights.cumsum()
    return cumulative[:-1].searchsorted(quantiles * cumulative[-1], "right")


@lru_cache(maxsize=4)
def _get_fixed_sample(n_rows: int, size: int) -> np.ndarray:
    indices = sample_row_indices(n_rows, size, np.random.default_rng(0))
    indices.flags.writeable = False
    return indices
