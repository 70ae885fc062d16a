"""A mixture model for rating scales that separates response style from opinion."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import FloatArray
from ..core.ordinal import latent
from ..core.ordinal.answers import Answers, Codes, deduplicate_rows
from ..core.ordinal.em import MixtureFit, fit_mixture, split_parameters
from ..tables.alignment import align_weights
from ..tables.schema.axes import NumberAxis
from ..tables.schema.factors import format_values, normalize_value
from ..tables.schema.scales import RatingScale, encode_ratings
from ..tables.schema.schema import Schema
from ..tables.schema.survey_text import parse_boolean
from ..tables.schema.variables import Variable
from .checks import check_choice, check_count, check_n_clusters
from .conventions import (
    scale_to_sample_size,
    set_input_columns,
    set_mixed_input_tags,
    split_weights,
    validate_frame,
    validate_new_frame,
)
from .progress import track_progress

MAX_AUTO_COMPONENTS = 8
# "auto" stops after this many consecutive counts that do not improve the criterion.
_MAX_FITS_WITHOUT_IMPROVEMENT = 2


class OrdinalMixture(DensityMixin, BaseEstimator):
    """Find groups of respondents in ratings, with a latent Gaussian for each item and group.

    Within a component, each item is an independent Gaussian, cut into answers at equally spaced thresholds
    that all items share. A component whose means all lean one way, or whose standard deviations are all
    wide, is a way of using the scale and not an opinion. The model is from F. Leisch's useR! 2009 talk.

    Parameters
    ----------
    n_components : int, list of int or "auto", default="auto"
        From a list, the number with the lowest `criterion` is kept. "auto" counts up from 1, to at most 8,
        and stops after two in a row that are no better.
    levels : list, optional
        The answers from lowest to highest. By default, the order in `schema`, that of ordered categoricals
        or of a recognized text scale, or else every integer from the lowest answer to the highest (at most 11).
    missing_values : value or list, optional
        Answers outside the scale, such as "Don't know" or 99. They are skipped, like blanks.
    criterion : {"bic", "aic"}, default="bic"
        The information criterion that selects the number of components.
    frequency_weights : bool, default=False
        True if a weight counts identical respondents. Otherwise they are survey weights, whose scale means
        nothing, and AIC and BIC use the effective sample size. The fitted parameters are the same.
    n_init : int, default=20
        The number of initializations; the highest likelihood is kept.
    max_iter : int, default=1000
        The maximum number of EM iterations of one run.
    tol : float, default=1e-7
        A run has converged when three iterations gain less than this in log-likelihood per respondent.
    random_state : int, RandomState or None, default=0
        The seed of the initialization.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.

    Attributes
    ----------
    n_components_ : int
    weights_ : ndarray of shape (n_components,)
        The components' shares, largest first.
    means_, stds_ : ndarray of shape (n_components, n_items)
        In the answers' own numbers, if those are consecutive; otherwise the levels count from 1.
    thresholds_ : ndarray of shape (n_levels - 1,)
        The cuts in the same units: 1.5, 2.5, ... for a scale that starts at 1.
    levels_ : list of length n_levels
    probabilities_ : ndarray of shape (n_components, n_items, n_levels)
        The probability of each answer.
    scale_usage_ : ndarray of shape (n_components, n_levels)
        `probabilities_` averaged over the items.
    corrected_profiles_ : ndarray of shape (n_components, n_items, n_levels)
        `probabilities_` divided by `scale_usage_`.
    labels_ : ndarray of shape (n_respondents,)
        The most probable component; -1, unassigned, for those who answered nothing.
    criteria_ : DataFrame
        The log-likelihood, number of parameters, AIC, BIC and convergence of each number of components tried.
    log_likelihood_ : float
        The sum over respondents, each times their weight.
    log_likelihood_history_ : ndarray of shape (n_iter_,)
    n_parameters_, n_iter_ : int
    converged_ : bool
        If False, `fit` has also raised a `ConvergenceWarning`.
    schema_ : Schema
        The fitted variables, by which new rows are converted.

    Examples
    --------
    >>> from clamix_widgets.datasets import make_ratings
    >>> ratings = make_ratings().filter(like="burger:")
    >>> mixture = OrdinalMixture().fit(ratings)
    >>> mixture.n_components_
    3
    >>> mixture.stds_.mean(axis=1).round().tolist()  # the smallest group uses the ends of the scale
    [1.0, 1.0, 3.0]
    """

    levels_: list[Any]
    schema_: Schema
    labels_: NDArray[np.intp]
    n_components_: int
    n_parameters_: int

    def __init__(
        self,
        n_components: int | Iterable[int] | str = "auto",
        *,
        levels: Iterable[Any] | None = None,
        missing_values: Any = None,
        criterion: str = "bic",
        frequency_weights: bool = False,
        n_init: int = 20,
        max_iter: int = 1000,
        tol: float = 1e-7,
        random_state: int | np.random.RandomState | None = 0,
        schema: Schema | None = None,
    ) -> None:
        self.n_components = n_components
        self.levels = levels
        self.missing_values = missing_values
        self.criterion = criterion
        self.frequency_weights = frequency_weights
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.schema = schema

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture by EM.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_respondents,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        OrdinalMixture
            The fitted estimator.
        """
        criterion = check_choice("criterion", self.criterion, ("aic", "bic"))
        n_init, max_iter = check_count("n_init", self.n_init), check_count("max_iter", self.max_iter)
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise ValueError(f"tol must be a number of at least 0, got {self.tol!r}.")
        table, weights = split_weights(X, validate_frame(X), sample_weight)
        codes, scale = encode_ratings(table, self.levels, self.missing_values, self.schema)
        set_input_columns(self, table.columns, scale.items)
        self.levels_, self.schema_ = list(scale.levels), _build_item_schema(scale, self.schema)
        n_levels = len(self.levels_)
        weights = self._mask_empty_rows(codes, weights)
        has_weight = weights > 0
        answers = Answers(*deduplicate_rows(codes[has_weight], weights[has_weight], n_levels), n_levels)
        n_free = min(n_levels - 1, 2) * int((answers.codes < n_levels).any(axis=0).sum())

        fits: dict[int, MixtureFit] = {}
        criteria: dict[int, dict[str, Any]] = {}
        for n_components in self._get_candidate_counts(int(has_weight.sum())):
            fits[n_components] = fit = fit_mixture(
                answers,
                n_components,
                n_init=n_init,
                max_iter=max_iter,
                tol=self.tol,
                rng=check_random_state(self.random_state),
                track=partial(track_progress, description=f"Fitting {n_components} components"),
            )
            criteria[n_components] = self._compute_criteria(
                fit.history[-1], n_components * (n_free + 1) - 1, weights
            )
            criteria[n_components]["converged"] = fit.converged
            best = min(criteria, key=lambda count: criteria[count][criterion])
            if isinstance(self.n_components, str) and n_components - best >= _MAX_FITS_WITHOUT_IMPROVEMENT:
                break

        self.criteria_ = pd.DataFrame.from_dict(criteria, orient="index").rename_axis("n_components")
        self.n_components_, self.n_parameters_ = best, criteria[best]["n_parameters"]
        self._set_parameters(fits[best])
        self.labels_ = self._assign_labels(codes)
        if not self.converged_:
            warnings.warn(
                f"OrdinalMixture has not converged after max_iter={max_iter} iterations. "
                "Raise max_iter or tol, or fit fewer components.",
                ConvergenceWarning,
                stacklevel=2,
            )
        if isinstance(self.n_components, str) and best == MAX_AUTO_COMPONENTS:
            warnings.warn(
                f"{criterion.upper()} was still decreasing at {best} components, the maximum for 'auto'. "
                "See criteria_, and pass the number that you can interpret, or a list to search further.",
                stacklevel=2,
            )
        return self

    def fit_predict(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> NDArray[np.intp]:
        """Fit the mixture and return `labels_`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_respondents,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        ndarray of shape (n_respondents,)
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Assign each respondent to the most probable component.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers. They are converted by `schema_`.

        Returns
        -------
        ndarray of shape (n_respondents,)
            -1 for a respondent without any answer.
        """
        return self._assign_labels(self._encode_answers(X))

    def predict_proba(self, X: Any) -> FloatArray:
        """Compute the posterior probability of each component.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.

        Returns
        -------
        ndarray of shape (n_respondents, n_components)
        """
        return softmax(self._compute_log_joint(self._encode_answers(X)), axis=1)

    def score_samples(self, X: Any) -> FloatArray:
        """Compute the log-likelihood of each respondent's answers.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.

        Returns
        -------
        ndarray of shape (n_respondents,)
        """
        return logsumexp(self._compute_log_joint(self._encode_answers(X)), axis=1)

    def score(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute the weighted mean log-likelihood per respondent.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_respondents,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        return float(np.average(scores, weights=align_weights(X, sample_weight, "sample_weight")))

    def aic(self, X: Any, sample_weight: ArrayLike | None = None) -> float:
        """Compute the Akaike information criterion.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.
        sample_weight : column name, Series or array-like of shape (n_respondents,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
            Lower is better.
        """
        return self._evaluate_criteria(X, sample_weight)["aic"]

    def bic(self, X: Any, sample_weight: ArrayLike | None = None) -> float:
        """Compute the Bayesian information criterion.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_respondents, n_items)
            The answers.
        sample_weight : column name, Series or array-like of shape (n_respondents,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
            Lower is better.
        """
        return self._evaluate_criteria(X, sample_weight)["bic"]

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Any, NDArray[np.intp]]:
        """Draw respondents from the model.

        Parameters
        ----------
        n_samples : int, default=1
            The number of respondents.
        random_state : int or RandomState, optional
            By default, the estimator's `random_state`.

        Returns
        -------
        answers : DataFrame or ndarray of shape (n_samples, n_items)
            A DataFrame if the items have names.
        components : ndarray of shape (n_samples,)
            The component of each respondent.
        """
        check_is_fitted(self)
        rng = check_random_state(self.random_state if random_state is None else random_state)
        components = rng.choice(self.n_components_, check_count("n_samples", n_samples), p=self.weights_)
        codes = np.searchsorted(self.thresholds_, rng.normal(self.means_[components], self.stds_[components]))
        answers = pd.Index(self.levels_).to_numpy()[codes]
        if hasattr(self, "feature_names_in_"):
            return pd.DataFrame(answers, columns=self.feature_names_in_), components
        return answers, components

    def __sklearn_tags__(self) -> Tags:
        tags = set_mixed_input_tags(super().__sklearn_tags__())
        tags.input_tags.categorical = True
        return tags

    def _get_candidate_counts(self, n_respondents: int) -> Iterable[int]:
        """Return the numbers of components to fit."""
        if isinstance(self.n_components, str):
            check_choice("n_components, as text,", self.n_components, ("auto",))
            return range(1, min(MAX_AUTO_COMPONENTS, n_respondents) + 1)
        requested = self.n_components if isinstance(self.n_components, Iterable) else [self.n_components]
        if not (counts := {check_n_clusters(count, n_respondents, "n_components") for count in requested}):
            raise ValueError("n_components is empty. Give a number, a list of numbers or 'auto'.")
        return sorted(counts)

    def _set_parameters(self, fit: MixtureFit) -> None:
        order = np.argsort(-split_parameters(fit.parameters)[0], kind="stable")
        log_weights, shift, slope = split_parameters(fit.parameters[order])
        n_levels, first = len(self.levels_), self.levels_[0]
        is_consecutive = isinstance(first, Real) and self.levels_ == [
            first + step for step in range(n_levels)
        ]
        middle = (float(first) if is_consecutive else 1) + (n_levels - 1) / 2
        self.weights_ = np.exp(log_weights)
        self.means_, self.stds_ = middle + shift / slope, 1 / slope
        self.thresholds_ = middle + latent.get_thresholds(n_levels)
        self._log_probabilities = latent.compute_log_probabilities(shift, slope, n_levels)
        self.probabilities_ = np.exp(self._log_probabilities)
        self.scale_usage_ = self.probabilities_.mean(axis=1)
        # Computed on the log scale, because an unused level would give 0 / 0.
        self.corrected_profiles_ = self.n_features_in_ * softmax(self._log_probabilities, axis=1)
        self.log_likelihood_history_, self.log_likelihood_ = fit.history, float(fit.history[-1])
        self.n_iter_, self.converged_ = len(fit.history), fit.converged

    def _encode_answers(self, X: Any) -> Codes:
        check_is_fitted(self, "weights_")
        return np.array(self.schema_.encode(validate_new_frame(self, X)).codes, np.uint8).T

    def _mask_empty_rows(self, codes: Codes, weights: FloatArray | None) -> FloatArray:
        """Return `weights`, or ones, with 0 for the rows without any answer."""
        masked = (codes < len(self.levels_)).any(axis=1) * (1.0 if weights is None else weights)
        if not masked.any():
            raise ValueError("There is no answer to fit: every row is blank or has the weight 0.")
        return masked

    def _compute_log_joint(self, codes: Codes) -> FloatArray:
        answers = Answers(codes, np.ones(len(codes)), len(self.levels_))
        return answers.compute_log_joint(np.log(self.weights_), self._log_probabilities)

    def _assign_labels(self, codes: Codes) -> NDArray[np.intp]:
        return np.where(
            (codes < len(self.levels_)).any(axis=1), self._compute_log_joint(codes).argmax(axis=1), -1
        )

    def _evaluate_criteria(self, X: Any, sample_weight: ArrayLike | None) -> dict[str, Any]:
        codes = self._encode_answers(X)
        weights = self._mask_empty_rows(codes, align_weights(X, sample_weight, "sample_weight"))
        return self._compute_criteria(
            logsumexp(self._compute_log_joint(codes), axis=1) @ weights, self.n_parameters_, weights
        )

    def _compute_criteria(
        self, log_likelihood: float, n_parameters: int, weights: FloatArray
    ) -> dict[str, Any]:
        sample_size = scale_to_sample_size(weights, self.frequency_weights).sum()
        deviance = -2 * log_likelihood * sample_size / weights.sum()
        return {
            "log_likelihood": float(log_likelihood),
            "n_parameters": n_parameters,
            "aic": float(deviance + 2 * n_parameters),
            "bic": float(deviance + np.log(sample_size) * n_parameters),
        }


def _build_item_schema(scale: RatingScale, schema: Schema | None) -> Schema:
    """Give every item all levels of `scale`, so that its codes index the scale."""
    keys = [normalize_value(level) for level in scale.levels]
    is_numeric = all(isinstance(key, Real) for key in keys) and keys == sorted(keys)
    template = Variable(
        None,
        "binary" if list(map(parse_boolean, keys)) == [0, 1] else "ordered",
        format_values(scale.levels),
        tuple(keys) if is_numeric else scale.levels,
        axis=NumberAxis() if is_numeric else None,
    )
    declared = {variable.name: variable.missing_values for variable in (schema.variables if schema else ())}
    return Schema(
        tuple(
            replace(template, name=name, missing_values=(*scale.missing_values, *declared.get(name, ())))
            for name in scale.items
        )
    )
