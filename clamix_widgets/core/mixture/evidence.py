"""How well a fitted mixture explains the rows, net of what its parameters cost."""

import numpy as np
from scipy.special import gammaln

from ..arrays import FloatArray
from .data import MixtureData
from .em import MixtureFit, compute_scatters

# The prior sample sizes that are tried, in multiples of the columns: from free covariances to a shared one.
_PRIOR_SIZE_FACTORS = 2.0 ** np.arange(-1, 8, 2)


def compute_evidence(data: MixtureData, fit: MixtureFit) -> float:
    """Approximate the log marginal likelihood.

    A parameter costs log(n) / 2, as in BIC. The joint covariances are integrated out instead, because that
    cost is far too high for the covariance of a small component.
    """
    parameter_cost = np.log(data.weights.sum()) / 2
    parameter_count = fit.parameter_count - len(fit.parameters.proportions) * len(data.pair_indices[0])
    correction = _integrate_covariances(data, fit, parameter_cost) if data.joint_count else 0.0
    return float(fit.log_likelihood - parameter_cost * parameter_count + correction)


def compute_entropy(responsibilities: FloatArray, weights: FloatArray) -> float:
    """Compute the log-likelihood that is lost by assigning each row to its most probable component."""
    return float(-np.log(responsibilities.max(axis=0)) @ weights)


def _integrate_covariances(data: MixtureData, fit: MixtureFit, parameter_cost: float) -> float:
    """Compute the change in log-likelihood from fitted covariances to the best inverse-Wishart prior on them."""
    column_count, covariances = data.joint_count, fit.parameters.covariances
    sizes, _, scatters = compute_scatters(data, fit.expectation.sums)
    scatters += sizes[:, None, None] * np.diag(data.variance_floors[:column_count])
    traces = np.linalg.solve(covariances, scatters).trace(axis1=1, axis2=2)
    fitted = -0.5 * (sizes * np.linalg.slogdet(covariances)[1] + traces).sum()

    pooled = scatters.sum(axis=0) / sizes.sum()
    # The axes are: the prior's centre (pooled, or its diagonal), its sample size, and the components.
    prior_sizes = (column_count + 1 + (column_count + 2) * _PRIOR_SIZE_FACTORS)[:, None]
    priors = np.array([pooled, np.diag(pooled.diagonal())])[:, None, None] * prior_sizes[..., None, None]
    posterior_sizes = prior_sizes + sizes

    def compute_log_normalizer(scale: FloatArray, size: FloatArray) -> FloatArray:
        log_gamma = gammaln((size[..., None] - np.arange(column_count)) / 2).sum(axis=-1)
        return log_gamma + size / 2 * (column_count * np.log(2) - np.linalg.slogdet(scale)[1])

    integrated = compute_log_normalizer(priors + scatters, posterior_sizes) - compute_log_normalizer(
        priors, prior_sizes
    )
    center_costs = parameter_cost * np.array([[column_count * (column_count + 1) / 2], [column_count]])
    return float((integrated.sum(axis=-1) - center_costs).max() - fitted)
