"""EM for mixtures of latent Gaussians. All restarts run together as one batch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ..arrays import FloatArray
from . import latent
from .answers import Answers

# With more than twice this many distinct rows, restarts run on a sample; the best continues on all rows.
SAMPLE_ROWS = 20_000
_MAX_STEP_LENGTH = 30.0
# A restart is pruned if this many repeats of its last gain would not reach the best likelihood.
_PRUNING_HORIZON = 300
_MIN_COMPONENT_WEIGHT = 1e-100


@dataclass(frozen=True)
class MixtureFit:
    """The parameters of one mixture, and its log-likelihood after each iteration."""

    parameters: FloatArray
    history: FloatArray
    converged: bool


def split_parameters(parameters: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Split `parameters` (..., n_components, 1 + 2 * n_items) into log-weights, shifts and slopes."""
    n_items = parameters.shape[-1] // 2
    return parameters[..., 0], parameters[..., 1 : 1 + n_items], parameters[..., 1 + n_items :]


def fit_mixture(
    answers: Answers,
    n_components: int,
    *,
    n_init: int,
    max_iter: int,
    tol: float,
    rng: np.random.RandomState,
    track: Callable[[range], Iterable[int]] = iter,
) -> MixtureFit:
    """Return the best of `n_init` EM runs. `track` wraps the iteration loop to report progress."""
    if n_components == 1:
        n_init = 1
    sample = answers
    if n_init > 1 and len(answers.codes) > 2 * SAMPLE_ROWS:
        sample_counts = rng.multinomial(SAMPLE_ROWS, answers.weights / answers.weights.sum())
        sample = Answers(
            answers.codes[sample_counts > 0], sample_counts[sample_counts > 0].astype(float), answers.n_levels
        )
    best = _run_em(
        sample, _initialize_parameters(sample, n_components, n_init, rng), track(range(max_iter)), tol
    )
    return best if sample is answers else _run_em(answers, best.parameters[None], track(range(max_iter)), tol)


def _initialize_parameters(
    answers: Answers, n_components: int, n_init: int, rng: np.random.RandomState
) -> FloatArray:
    """Initialise each component from the pooled shares and one respondent's answers and level shares."""
    probabilities = answers.weights / answers.weights.sum()
    with_replacement = bool(np.count_nonzero(probabilities) < n_components)
    seeds = np.array(
        [rng.choice(len(probabilities), n_components, with_replacement, probabilities) for _ in range(n_init)]
    )
    seed_answers = np.eye(answers.n_levels + 1)[answers.codes[seeds], :-1]
    level_shares = seed_answers.mean(axis=2, keepdims=True)
    _, total, counts = answers.compute_expectations(
        np.zeros((1, 1)), np.zeros((1, 1, answers.n_items, answers.n_levels))
    )
    mixing_ratio = rng.uniform(size=(n_init, 1, 1, 1))
    initial_counts = counts / total + mixing_ratio * level_shares + (1 - mixing_ratio) * seed_answers + 0.01
    return _join_parameters(np.zeros(seeds.shape), *latent.estimate_from_moments(initial_counts))


def _run_em(answers: Answers, parameters: FloatArray, iterations: Iterable[int], tol: float) -> MixtureFit:
    """Run every restart to convergence and return the best.

    Every third iteration extrapolates from the last two updates (SQUAREM; Varadhan and Roland, 2008). An
    extrapolation that lowers the likelihood is rejected, so the likelihood is non-decreasing.
    """
    min_gain = tol * answers.weights.sum()
    active = np.arange(len(parameters))
    best_parameters, likelihoods = parameters.copy(), np.full(len(parameters), -np.inf)
    last_iteration = np.zeros(len(parameters), dtype=int)
    history: list[FloatArray] = []
    iterates = [parameters]
    for iteration in iterations:
        is_extrapolating = len(iterates) == 3
        candidates = _extrapolate(iterates, answers.n_levels) if is_extrapolating else iterates[-1]
        likelihood, updated = _run_em_step(answers, candidates)
        is_accepted = (
            likelihood >= likelihoods[active] if is_extrapolating else np.ones(len(active), dtype=bool)
        )
        best_parameters[active[is_accepted]], likelihoods[active[is_accepted]] = (
            candidates[is_accepted],
            likelihood[is_accepted],
        )
        last_iteration[active] = iteration
        history.append(likelihoods.copy())
        if not is_extrapolating:
            iterates.append(updated)
            continue
        updated[~is_accepted] = iterates[-1][~is_accepted]
        if len(history) > 3:
            gains = np.abs(history[-1] - history[-4])[active]
            is_improving = (gains >= min_gain) & (
                gains * _PRUNING_HORIZON >= likelihoods.max() - likelihoods[active]
            )
            active, updated = active[is_improving], updated[is_improving]
        if not active.size:
            break
        iterates = [updated]
    best = int(likelihoods.argmax())
    return MixtureFit(
        best_parameters[best], np.array(history)[: last_iteration[best] + 1, best], best not in active
    )


def _run_em_step(answers: Answers, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log-likelihood at `parameters`, and the updated parameters."""
    log_weights, shift, slope = split_parameters(parameters)
    log_p = latent.compute_log_probabilities(shift, slope, answers.n_levels)
    likelihood, sizes, counts = answers.compute_expectations(log_weights, log_p)
    shares = np.maximum(sizes / sizes.sum(axis=-1, keepdims=True), _MIN_COMPONENT_WEIGHT)
    return likelihood, _join_parameters(
        np.log(shares), *latent.update_parameters(counts, shift, slope, log_p)
    )


def _extrapolate(iterates: list[FloatArray], n_levels: int) -> FloatArray:
    first, second, third = iterates
    velocity, acceleration = second - first, third - 2 * second + first
    velocity_norm, acceleration_norm = (
        np.linalg.norm(part, axis=(1, 2), keepdims=True) for part in (velocity, acceleration)
    )
    step_length = np.clip(velocity_norm / np.maximum(acceleration_norm, 1e-100), 1, _MAX_STEP_LENGTH)
    log_weights, shift, slope = split_parameters(
        first + 2 * step_length * velocity + step_length**2 * acceleration
    )
    return _join_parameters(log_weights, *latent.clip_parameters(shift, slope, n_levels))


def _join_parameters(log_weights: FloatArray, shift: FloatArray, slope: FloatArray) -> FloatArray:
    return np.concatenate([log_softmax(log_weights, axis=-1)[..., None], shift, slope], axis=-1)
