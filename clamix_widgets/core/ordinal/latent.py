"""A latent Gaussian discretised at fixed thresholds, and its maximum-likelihood fit to answer counts.

The thresholds are one unit apart and centred on zero. A Gaussian is parameterised by `shift` = mean / std and
`slope` = 1 / std, in which the log-likelihood is concave, so Newton's method finds the global maximum.
"""

import numpy as np
from scipy.special import log_ndtr

from ..arrays import FloatArray, safe_divide

# For constant items and straight-lining respondents the maximum is at infinity. Beyond these limits the
# probabilities are nearly constant.
MIN_STD = 0.1
MAX_STD_PER_LEVEL = 25.0
MAX_STDS_BEYOND_SCALE = 6.0

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_DAMPING = 1e-10
_MIN_GAIN = 1e-13
_MAX_HALVINGS = 25


def get_thresholds(n_levels: int) -> FloatArray:
    """Return the `n_levels - 1` thresholds between adjacent levels."""
    return np.arange(n_levels - 1, dtype=np.float64) - (n_levels - 2) / 2


def compute_log_probabilities(shift: FloatArray, slope: FloatArray, n_levels: int) -> FloatArray:
    """Compute the log-probability of each level, on a new last axis. It stays finite in the tails."""
    edges = np.concatenate([[-np.inf], get_thresholds(n_levels), [np.inf]])
    z = slope[..., None] * edges - shift[..., None]
    lower, upper = z[..., :-1], z[..., 1:]
    # Reflecting the interval into the left tail avoids cancellation between two values near 1.
    log_upper, log_lower = log_ndtr(np.minimum(upper, -lower)), log_ndtr(np.minimum(lower, -upper))
    return log_upper + np.log(-np.expm1(log_lower - log_upper))


def clip_parameters(shift: FloatArray, slope: FloatArray, n_levels: int) -> tuple[FloatArray, FloatArray]:
    """Clip `shift` and `slope` to their limits."""
    slope = np.clip(slope, *_get_slope_limits(n_levels))
    max_shift = slope * (n_levels - 2) / 2 + MAX_STDS_BEYOND_SCALE
    return np.clip(shift, -max_shift, max_shift), slope


def estimate_from_moments(counts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Estimate `shift` and `slope` from the mean and variance of `counts` (..., n_levels)."""
    n_levels = counts.shape[-1]
    scores = np.arange(n_levels) - (n_levels - 1) / 2
    shares = safe_divide(counts, counts.sum(axis=-1, keepdims=True))
    mean = shares @ scores
    slope = np.clip(1 / np.sqrt(shares @ scores**2 - mean**2 + 1 / 12), *_get_slope_limits(n_levels))
    return mean * slope, slope


def update_parameters(
    counts: FloatArray, shift: FloatArray, slope: FloatArray, log_p: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Take one Newton step on `counts` (..., n_levels), with step halving where the likelihood decreases.

    `log_p` is `compute_log_probabilities(shift, slope, n_levels)`.
    """
    shape, n_levels = shift.shape, counts.shape[-1]
    shares, log_p = (
        safe_divide(counts, counts.sum(axis=-1, keepdims=True)).reshape(-1, n_levels),
        log_p.reshape(-1, n_levels),
    )
    shift, slope = shift.flatten(), slope.flatten()
    shift_step, slope_step, gain = _compute_newton_step(shares, shift, slope, log_p)
    pending = np.flatnonzero(gain > _MIN_GAIN)
    for halving in range(_MAX_HALVINGS):
        if not pending.size:
            break
        new_shift, new_slope = clip_parameters(
            shift[pending] + shift_step[pending] / 2**halving,
            slope[pending] + slope_step[pending] / 2**halving,
            n_levels,
        )
        change = compute_log_probabilities(new_shift, new_slope, n_levels) - log_p[pending]
        is_improved = np.vecdot(shares[pending], change) >= 0
        shift[pending[is_improved]], slope[pending[is_improved]] = (
            new_shift[is_improved],
            new_slope[is_improved],
        )
        pending = pending[~is_improved]
    return shift.reshape(shape), slope.reshape(shape)


def _compute_newton_step(
    shares: FloatArray, shift: FloatArray, slope: FloatArray, log_p: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the steps in `shift` and `slope`, and twice the predicted gain in log-likelihood."""
    n_levels = shares.shape[-1]
    thresholds = np.concatenate([[0.0], get_thresholds(n_levels), [0.0]])
    z = slope[:, None] * thresholds - shift[:, None]
    log_density = -0.5 * z**2 - _LOG_ROOT_TWO_PI
    log_density[:, [0, -1]] = -np.inf
    lower, upper = np.exp(log_density[:, :-1] - log_p), np.exp(log_density[:, 1:] - log_p)

    score_shift = lower - upper
    score_slope = upper * thresholds[1:] - lower * thresholds[:-1]
    lower, upper = lower * z[:, :-1], upper * z[:, 1:]
    gradient_shift, gradient_slope = np.vecdot(shares, score_shift), np.vecdot(shares, score_slope)
    # The negative Hessian.
    shift_shift = np.vecdot(shares, score_shift**2 + upper - lower) + _DAMPING
    shift_slope = np.vecdot(
        shares, score_shift * score_slope - upper * thresholds[1:] + lower * thresholds[:-1]
    )
    slope_slope = np.vecdot(
        shares, score_slope**2 + upper * thresholds[1:] ** 2 - lower * thresholds[:-1] ** 2
    )

    # Solve for the slope first, so that the shift step is optimal for a clipped slope.
    coupling = shift_slope / shift_shift
    curvature = np.maximum(slope_slope - coupling * shift_slope, _DAMPING)
    target_slope = slope + (gradient_slope - coupling * gradient_shift) / curvature
    slope_step = np.clip(np.clip(target_slope, slope / 4, slope * 4), *_get_slope_limits(n_levels)) - slope
    shift_step = gradient_shift / shift_shift - coupling * slope_step
    return shift_step, slope_step, gradient_shift * shift_step + gradient_slope * slope_step


def _get_slope_limits(n_levels: int) -> tuple[float, float]:
    # With one threshold, mean and std are not both identifiable, so a two-level scale fixes std at 1.
    return (1 / (MAX_STD_PER_LEVEL * n_levels), 1 / MIN_STD) if n_levels > 2 else (1.0, 1.0)
