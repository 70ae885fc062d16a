"""Expectation-maximisation for a latent class mixture. Each step is one matrix product with the features."""

from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray, IndexArray
from ..threads import map_blocks
from .data import IncompleteRows, MixtureData

_LOG_2PI = float(np.log(2 * np.pi))
_TINY = 1e-12
# Pooled correlations are shrunk by this share, so that no nearly collinear direction dominates the densities.
_DIAGONAL_SHARE = 0.1


class Parameters(NamedTuple):
    """The first axis of each array is the components.

    `means` covers all numeric columns, `covariances` the joint ones and `variances` the independent ones.
    `probabilities` holds the levels of all categorical columns side by side.
    """

    proportions: FloatArray
    means: FloatArray
    covariances: FloatArray
    variances: FloatArray
    probabilities: FloatArray


class Expectation(NamedTuple):
    """The result of an E-step. `sums` has shape (n_features, n_components), the responsibilities the transpose."""

    responsibilities: FloatArray
    log_likelihoods: FloatArray
    sums: FloatArray


def compute_expectation(data: MixtureData, parameters: Parameters, with_sums: bool = True) -> Expectation:
    """Run an E-step, in blocks of rows if the features are too large to keep."""
    precisions = np.linalg.inv(parameters.covariances)
    log_normalizers = -0.5 * (np.linalg.slogdet(parameters.covariances)[1] + data.joint_count * _LOG_2PI)
    coefficients = _compute_coefficients(data, parameters, precisions, log_normalizers).T
    means = parameters.means[:, : data.joint_count]

    def process(block: MixtureData, features: FloatArray) -> Expectation:
        log_densities = coefficients @ features
        imputations = [_condition(group, means, precisions) for group in block.incomplete_rows]
        for group, imputation in zip(block.incomplete_rows, imputations, strict=True):
            log_densities[:, group.rows] += imputation.log_kernels + log_normalizers[:, None]
        maxima = log_densities.max(axis=0)
        log_densities -= maxima
        # The limit keeps subnormal numbers, which are slow, out of the product below.
        responsibilities = np.exp(np.maximum(log_densities, -100, out=log_densities), out=log_densities)
        totals = responsibilities.sum(axis=0)
        responsibilities /= totals
        sums = np.zeros(0)
        if with_sums:
            masses = responsibilities * block.weights
            sums = features @ masses.T
            for group, imputation in zip(block.incomplete_rows, imputations, strict=True):
                _add_imputed_sums(block, sums, group, imputation, masses[:, group.rows])
        return Expectation(responsibilities, np.log(totals) + maxima, sums)

    if data.cached_features is not None:
        return process(data, data.cached_features)
    results = map_blocks(
        lambda rows: process(block := data.take(rows), block.compute_features()), len(data), data.block_rows
    )
    responsibilities, log_likelihoods, sums = zip(*results, strict=True)
    return Expectation(np.hstack(responsibilities), np.hstack(log_likelihoods), np.sum(sums, axis=0))


def estimate_parameters(data: MixtureData, sums: FloatArray, prior_strength: float) -> Parameters:
    """Run an M-step. Pseudo-rows, scaled by `prior_strength`, shrink each component toward the pooled estimates."""
    parts, joint_count = data.split_features(sums), data.joint_count
    sizes, joint_means, scatters = compute_scatters(data, sums)
    pseudo_rows = prior_strength * (joint_count + 2)
    pooled = scatters.sum(axis=0) / sizes.sum()
    diagonal_share = max(_DIAGONAL_SHARE, pseudo_rows / (sizes.sum() + pseudo_rows))
    pooled += diagonal_share * (np.diag(pooled.diagonal()) - pooled)
    covariances = (scatters + pseudo_rows * pooled) / (sizes + pseudo_rows)[:, None, None]
    covariances += np.diag(data.variance_floors[:joint_count])

    counts = parts.observed + _TINY
    means = parts.values / counts
    squares = np.maximum(parts.squares - parts.values * means, 0)
    pooled_variances = squares.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    pseudo_rows = 3 * prior_strength
    variances = (squares + pseudo_rows * pooled_variances) / (counts + pseudo_rows)
    variances += data.variance_floors[joint_count:, None]

    shares = _normalize_levels(data, parts.indicators.sum(axis=1, keepdims=True) + _TINY)
    probabilities = _normalize_levels(data, parts.indicators + (prior_strength + _TINY) * shares)
    return Parameters(
        sizes / sizes.sum(), np.hstack([joint_means, means.T]), covariances, variances.T, probabilities.T
    )


def pool_uninformative_columns(data: MixtureData, sums: FloatArray, parameters: Parameters) -> int:
    """Give all components one distribution on each column that does not repay its parameters under BIC.

    Only independent numeric and categorical columns are pooled, in place. Returns the number of parameters saved.
    """
    parts, component_count = data.split_features(sums), len(parameters.proportions)
    counts = parts.observed.sum(axis=1) + _TINY
    means = parts.values.sum(axis=1) / counts
    variances = parts.squares.sum(axis=1) / counts - means**2 + data.variance_floors[data.joint_count :]
    shares = _normalize_levels(data, parts.indicators.sum(axis=1) + _TINY)
    numeric_gains = 0.5 * np.vecdot(parts.observed.T, np.log(variances / parameters.variances), axis=0)
    level_gains = np.vecdot(parts.indicators.T, np.log(parameters.probabilities / shares), axis=0)
    gains = np.concatenate([numeric_gains, np.add.reduceat(level_gains, data.level_starts)])
    extra_counts = (component_count - 1) * data.column_parameter_counts
    is_pooled = gains < np.log(parts.constant.sum()) / 2 * extra_counts
    # With every column pooled, the components would be identical.
    if is_pooled.all() and not data.joint_count:
        return 0
    is_numeric_pooled, is_categorical_pooled = is_pooled[: len(counts)], is_pooled[len(counts) :]
    np.copyto(parameters.means[:, data.joint_count :], means, where=is_numeric_pooled)
    np.copyto(parameters.variances, variances, where=is_numeric_pooled)
    np.copyto(parameters.probabilities, shares, where=is_categorical_pooled[data.level_columns])
    return int(extra_counts @ is_pooled)


def compute_scatters(data: MixtureData, sums: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Compute each component's size, and the mean and scatter matrix of its joint columns."""
    parts, (first, second) = data.split_features(sums), data.pair_indices
    sizes = parts.constant[0] + _TINY
    means = parts.joint.T / sizes[:, None]
    products = np.empty((len(sizes), data.joint_count, data.joint_count))
    products[:, first, second] = products[:, second, first] = parts.products.T
    return sizes, means, products - parts.joint.T[:, :, None] * means[:, None, :]


def _normalize_levels(data: MixtureData, counts: FloatArray) -> FloatArray:
    """Scale counts of shape (n_levels, ...) to sum to 1 within each categorical column."""
    return counts / np.add.reduceat(counts, data.level_starts)[data.level_columns]


def sum_partition(data: MixtureData, labels: IndexArray, component_count: int) -> FloatArray:
    """Sum the features by label, to start EM. A missing joint value counts as the mean of its component."""
    masses = (labels == np.arange(component_count)[:, None]) * data.weights
    if data.incomplete_rows:
        joint = data.numbers[: data.joint_count]
        means = np.nan_to_num(joint) @ masses.T / (~np.isnan(joint) @ masses.T + _TINY)
        data = data.take(np.arange(len(data)))
        np.copyto(data.numbers[: data.joint_count], means[:, labels], where=np.isnan(joint))
    if data.cached_features is not None:
        return data.cached_features @ masses.T
    return np.sum(
        map_blocks(
            lambda rows: data.take(rows).compute_features() @ masses[:, rows].T, len(data), data.block_rows
        ),
        axis=0,
    )


class MixtureFit(NamedTuple):
    parameters: Parameters
    expectation: Expectation
    log_likelihood: float
    parameter_count: int
    iteration_count: int
    converged: bool


def run_em(
    data: MixtureData,
    sums: FloatArray,
    prior_strength: float,
    max_iter: int,
    tol: float,
    pools_columns: bool = True,
) -> MixtureFit:
    """Iterate from `sums` until the mean log-likelihood changes by less than `tol`."""
    previous, threshold, iteration = -np.inf, tol * data.weights.sum(), 0
    while True:
        iteration += 1
        parameters = estimate_parameters(data, sums, prior_strength)
        parameter_count = data.count_parameters(sums.shape[1])
        if pools_columns and prior_strength:
            parameter_count -= pool_uninformative_columns(data, sums, parameters)
        expectation = compute_expectation(data, parameters)
        sums, log_likelihood = expectation.sums, float(expectation.log_likelihoods @ data.weights)
        if (converged := bool(abs(log_likelihood - previous) < threshold)) or iteration >= max_iter:
            return MixtureFit(parameters, expectation, log_likelihood, parameter_count, iteration, converged)
        previous = log_likelihood


def _compute_coefficients(
    data: MixtureData, parameters: Parameters, precisions: FloatArray, log_normalizers: FloatArray
) -> FloatArray:
    coefficients = np.empty((data.feature_count, len(precisions)))
    parts = data.split_features(coefficients)
    joint_means, means = parameters.means[:, : data.joint_count], parameters.means[:, data.joint_count :]
    linear = np.matvec(precisions, joint_means)
    first, second = data.pair_indices
    parts.constant[:] = np.log(parameters.proportions)
    parts.complete[:] = log_normalizers - 0.5 * np.vecdot(linear, joint_means)
    parts.joint[:] = linear.T
    parts.products[:] = (precisions[:, first, second] * np.where(first == second, -0.5, -1.0)).T
    variances = parameters.variances
    parts.observed[:] = -0.5 * (np.log(variances) + _LOG_2PI + means**2 / variances).T
    parts.values[:] = (means / variances).T
    parts.squares[:] = -0.5 / variances.T
    parts.indicators[:] = np.log(parameters.probabilities).T
    return coefficients


class _Imputation(NamedTuple):
    """Under each component: the rows with conditional means filled in, and each pattern's conditional covariance."""

    values: FloatArray
    covariances: FloatArray
    log_kernels: FloatArray


def _condition(group: IncompleteRows, means: FloatArray, precisions: FloatArray) -> _Imputation:
    """Integrate the missing columns out. Only their block of the precision matrix has to be inverted."""
    patterns, row_indices = group.patterns, np.arange(len(group.rows))[:, None]
    blocks = precisions[:, patterns[:, :, None], patterns[:, None, :]]
    covariances = np.linalg.inv(blocks)
    log_factors = 0.5 * (patterns.shape[1] * _LOG_2PI - np.linalg.slogdet(blocks)[1])
    missing_columns = patterns[group.pattern_indices]
    offsets = group.values - means[:, None]
    offsets[:, row_indices, missing_columns] = 0
    gradients = offsets @ precisions
    missing_gradients = gradients[:, row_indices, missing_columns]
    shifts = np.einsum("knij,knj->kni", covariances[:, group.pattern_indices], missing_gradients)
    squares = np.einsum("kni,kni->kn", gradients, offsets) - np.einsum(
        "kni,kni->kn", shifts, missing_gradients
    )
    offsets[:, row_indices, missing_columns] = -shifts
    offsets += means[:, None]
    return _Imputation(offsets, covariances, log_factors[:, group.pattern_indices] - 0.5 * squares)


def _add_imputed_sums(
    data: MixtureData, sums: FloatArray, group: IncompleteRows, imputation: _Imputation, masses: FloatArray
) -> None:
    parts, patterns = data.split_features(sums), group.patterns
    weighted = imputation.values * masses[:, :, None]
    products = weighted.mT @ imputation.values
    cells = (patterns[:, :, None] * data.joint_count + patterns[:, None, :]).ravel()
    for product, covariances, row_masses in zip(products, imputation.covariances, masses, strict=True):
        pattern_masses = np.bincount(group.pattern_indices, row_masses)[:, None, None]
        product += np.bincount(cells, (covariances * pattern_masses).ravel(), product.size).reshape(
            product.shape
        )
    parts.joint[:] += weighted.sum(axis=1).T
    parts.products[:] += products[:, *data.pair_indices].T
