"""A mixture model for tables of numbers, ordered levels and categories."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..core.arrays import FloatArray, IndexArray
from ..core.mixture.columns import MAX_JOINT_COLUMNS, fit_columns, get_column_types
from ..core.mixture.data import MixtureData
from ..core.mixture.em import Expectation, Parameters, compute_expectation, run_em
from ..core.mixture.evidence import compute_entropy
from ..core.mixture.search import search_mixture
from ..core.sampling import sample_row_indices
from ..core.threads import limit_blas_threads, map_blocks
from ..tables.alignment import align_weights
from ..tables.encoder import TableEncoder
from ..tables.schema.schema import Schema
from .checks import check_choice, check_count, check_n_clusters
from .conventions import (
    draw_seed,
    infer_input_schema,
    scale_to_sample_size,
    set_input_columns,
    set_mixed_input_tags,
    split_weights,
    validate_frame,
    validate_new_frame,
)

# The search runs on a sample, of fewer rows if the table is wide. EM on all rows then refines its result.
SEARCH_ROWS = (1_000, 3_000)
_SEARCH_CELLS = 300_000
_COLUMN_FIT_ROWS = 20_000


class LatentClassMixture(DensityMixin, BaseEstimator):
    """Find clusters in a table of numbers, ordered levels, categories and yes/no columns.

    Within a component, numbers are Gaussian and each other column is an independent multinomial. Missing
    values, and answers off a rating scale, are integrated out. The search has no random starts, so a table
    of up to 3,000 rows and 100 columns gives the same clusters with every seed.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" selects the count with the best integrated classification likelihood, which can be 1.
    covariance_type : {"auto", "full", "diag"}, default="auto"
        Whether numbers are correlated within a component. "auto" tries both. "full" covers at most 40
        columns, and none with a spike.
    robust : bool, default=True
        Whether to give a spike, such as the zeros of an amount, a probability of its own, to take the
        logarithm of skewed amounts, and to clip far outliers.
    prior_strength : float, default=1.0
        Scales the pseudo-rows that shrink each component toward the pooled estimates. With 0 the fit is
        plain maximum likelihood, and columns without signal are not pooled either.
    min_components, max_components : int, default=1 and 40
        The range of the count that "auto" selects.
    frequency_weights : bool, default=False
        True if a weight counts identical rows. Otherwise they are survey weights, whose scale means nothing,
        and the criteria use the effective sample size.
    max_rows : int, optional
        Fit on a sample of at most this many rows. All rows are labelled.
    max_iter : int, default=100
        The maximum number of EM iterations after the search.
    tol : float, default=1e-3
        EM has converged when an iteration changes the mean log-likelihood by less than this.
    random_state : int, RandomState or None, default=0
        The seed of the samples of rows.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.

    Attributes
    ----------
    n_components_ : int
    covariance_type_ : {"full", "diag"}
    weights_ : ndarray of shape (n_components,)
        The components' shares, largest first.
    means_ : DataFrame of shape (n_components, n_numeric_columns)
        The centres of the Gaussians in the columns' own units, without spikes. For a logged column this
        is the median.
    labels_ : ndarray of shape (n_rows,)
        The most probable component; -1, unassigned, for a row without any value.
    is_sliced_ : bool
        True if no mixture of `n_components` explains the rows better than one component does. The
        components then describe a k-means partition.
    criteria_ : Series
        The selection criterion of each count that the search visited. Lower is better.
    n_parameters_, n_iter_ : int
    converged_ : bool
        If False, `fit` has also raised a `ConvergenceWarning`.
    schema_ : Schema
        The fitted variables, by which new rows are converted.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> mixture = LatentClassMixture().fit(load_wine(as_frame=True).data)
    >>> mixture.n_components_
    3
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "auto",
        robust: bool = True,
        prior_strength: float = 1.0,
        min_components: int = 1,
        max_components: int = 40,
        frequency_weights: bool = False,
        max_rows: int | None = None,
        max_iter: int = 100,
        tol: float = 1e-3,
        random_state: int | np.random.RandomState | None = 0,
        schema: Schema | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.robust = robust
        self.prior_strength = prior_strength
        self.min_components = min_components
        self.max_components = max_components
        self.frequency_weights = frequency_weights
        self.max_rows = max_rows
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.schema = schema

    def fit(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Search for the mixture, and refine it by EM.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The table.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        LatentClassMixture
            The fitted estimator.
        """
        self._check_parameters()
        table, weights = split_weights(X, validate_frame(X), sample_weight)
        rng = np.random.default_rng(draw_seed(self.random_state))
        matrix = self._fit_encoder(table)
        rows = np.flatnonzero(weights > 0)
        rows = rows[sample_row_indices(len(rows), self.max_rows or len(rows), rng)]
        column_rows = rows[sample_row_indices(len(rows), _COLUMN_FIT_ROWS, rng)]
        self._columns = fit_columns(
            matrix[column_rows], get_column_types(self.schema_.variables), self.robust
        )
        if not any(self._columns):
            raise ValueError(
                f"No column varies among the rows with a positive weight (n_samples={len(rows)})."
            )
        data = self._columns.encode(matrix if len(rows) == len(matrix) else matrix[rows], weights[rows])
        with limit_blas_threads():
            self._fit_parameters(
                data if (has_values := data.has_values).all() else data.take(has_values), rng
            )
        self.labels_ = self._evaluate(matrix, _get_labels)
        return self

    def fit_predict(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> IndexArray:
        """Fit the mixture and return `labels_`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The table.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> IndexArray:
        """Assign each row to the most probable component.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows. They are converted by `schema_`.

        Returns
        -------
        ndarray of shape (n_rows,)
            -1 for a row without any value.
        """
        return self._evaluate(self._encode_table(X), _get_labels)

    def predict_proba(self, X: Any) -> FloatArray:
        """Compute the posterior probability of each component.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            A row without any value gets `weights_`.
        """
        return self._evaluate(self._encode_table(X), lambda _, expectation: expectation.responsibilities.T)

    def score_samples(self, X: Any) -> FloatArray:
        """Compute the log-likelihood of each row's values, in the columns' own units.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        matrix = self._encode_table(X)
        scores = self._evaluate(matrix, lambda _, expectation: expectation.log_likelihoods)
        for column in self._columns.numeric:
            scores += column.compute_log_jacobian(matrix[:, column.column_index])
        return scores

    def score(self, X: Any, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute the weighted mean log-likelihood per row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
        """
        return float(
            np.average(self.score_samples(X), weights=align_weights(X, sample_weight, "sample_weight"))
        )

    def bic(self, X: Any, sample_weight: ArrayLike | None = None) -> float:
        """Compute the Bayesian information criterion.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
            Lower is better.
        """
        weights = self._get_criterion_weights(X, sample_weight)
        return float(-2 * self.score_samples(X) @ weights + self.n_parameters_ * np.log(weights.sum()))

    def icl(self, X: Any, sample_weight: ArrayLike | None = None) -> float:
        """Compute the integrated classification likelihood: BIC, plus a penalty on uncertain assignments.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The rows.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        float
            Lower is better.
        """
        weights = self._get_criterion_weights(X, sample_weight)
        return self.bic(X, sample_weight) + 2 * compute_entropy(self.predict_proba(X).T, weights)

    def __sklearn_tags__(self) -> Tags:
        return set_mixed_input_tags(super().__sklearn_tags__())

    def _check_parameters(self) -> None:
        if isinstance(self.n_components, str):
            check_choice("n_components, as text,", self.n_components, ("auto",))
        check_choice("covariance_type", self.covariance_type, ("auto", "full", "diag"))
        check_count("max_components", self.max_components, check_count("min_components", self.min_components))
        check_count("max_iter", self.max_iter)
        if self.max_rows is not None:
            check_count("max_rows", self.max_rows)
        for name in ("tol", "prior_strength"):
            if not (isinstance(value := getattr(self, name), Real) and 0 <= float(value) < np.inf):
                raise ValueError(f"{name} must be a number of at least 0, got {value!r}.")

    def _fit_encoder(self, table: pd.DataFrame) -> FloatArray:
        schema = infer_input_schema(table, self.schema)
        # Without scaling or imputation, the encoder learns nothing from the rows.
        self._encoder = TableEncoder(schema, scaling="none", missing="keep", categories="codes")
        self.schema_ = self._encoder.fit(table.iloc[:1]).schema_
        set_input_columns(self, table.columns, self.schema_.columns)
        return self._encoder.transform(table)

    def _get_joint_counts(self) -> list[int]:
        """List the numbers of jointly Gaussian columns to try."""
        max_count = self._columns.max_joint_count
        if (
            self.covariance_type == "full"
            and not max_count
            and len(self._columns.numeric) > MAX_JOINT_COLUMNS
        ):
            raise ValueError(
                f"covariance_type='full' takes at most {MAX_JOINT_COLUMNS} numeric columns. Use 'diag'."
            )
        return {"auto": sorted({0, max_count}), "full": [max_count], "diag": [0]}[self.covariance_type]

    def _fit_parameters(self, data: MixtureData, rng: np.random.Generator) -> None:
        count = (
            None
            if self.n_components == "auto"
            else check_n_clusters(self.n_components, len(data), "n_components")
        )
        search_size = max(int(np.clip(_SEARCH_CELLS // self.n_features_in_, *SEARCH_ROWS)), 2 * (count or 0))
        sample = data.take(sample_row_indices(len(data), search_size, rng))
        result = search_mixture(
            replace(sample, weights=scale_to_sample_size(sample.weights, self.frequency_weights)),
            len(sample) / len(data),
            self._get_joint_counts(),
            count,
            (self.min_components, self.max_components),
            self.prior_strength,
        )
        fit, self._joint_count = result.best.fit, result.best.data.joint_count
        if not result.is_sliced:
            weights = scale_to_sample_size(data.weights, self.frequency_weights)
            data = replace(data, weights=weights, joint_count=self._joint_count)
            sums = fit.expectation.sums * (weights.sum() / result.best.data.weights.sum())
            fit = run_em(data, sums, self.prior_strength, self.max_iter, self.tol)
        order = np.argsort(-fit.parameters.proportions, kind="stable")
        self._parameters = Parameters(*(array[order] for array in fit.parameters))
        self.n_components_, self.weights_ = len(order), self._parameters.proportions
        self.covariance_type_ = "full" if self._joint_count else "diag"
        self.is_sliced_, self.converged_ = result.is_sliced, result.is_sliced or fit.converged
        self.n_parameters_, self.n_iter_ = fit.parameter_count, fit.iteration_count
        self.criteria_ = -2 * pd.Series(result.icl_by_count, dtype=float, name="icl").rename_axis(
            "n_components"
        )
        if not self.converged_:
            warnings.warn(
                f"LatentClassMixture has not converged after max_iter={self.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )

    @property
    def means_(self) -> pd.DataFrame:
        """The centres of the Gaussians, of shape (n_components, n_numeric_columns)."""
        columns = sorted(
            zip(self._columns.numeric, self._parameters.means.T, strict=True), key=lambda pair: pair[0][0]
        )
        means = {
            self.schema_.names[column.column_index]: column.decode(numbers) for column, numbers in columns
        }
        return pd.DataFrame(means, pd.RangeIndex(self.n_components_))

    def _encode_table(self, X: Any) -> FloatArray:
        check_is_fitted(self, "weights_")
        return self._encoder.transform(validate_new_frame(self, X))

    def _evaluate(self, matrix: FloatArray, extract: Callable[[MixtureData, Expectation], np.ndarray]) -> Any:
        """Run an E-step on each block of rows, and concatenate what `extract` keeps of it."""

        def evaluate_block(rows: slice) -> np.ndarray:
            data = self._columns.encode(matrix[rows], joint_count=self._joint_count)
            return extract(data, compute_expectation(data, self._parameters, with_sums=False))

        with limit_blas_threads():
            return np.concatenate(map_blocks(evaluate_block, len(matrix)))

    def _get_criterion_weights(self, X: Any, sample_weight: ArrayLike | None) -> FloatArray:
        weights = split_weights(X, validate_frame(X), sample_weight)[1] * (self.predict(X) >= 0)
        return scale_to_sample_size(weights, self.frequency_weights)


def _get_labels(data: MixtureData, expectation: Expectation) -> IndexArray:
    return np.where(data.has_values, expectation.responsibilities.argmax(axis=0), -1)
