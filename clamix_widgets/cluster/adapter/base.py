"""The interface to a fitted estimator, implemented from scikit-learn's conventions alone."""

from collections.abc import Hashable, Sequence
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse
lazy from sklearn.base import clone
lazy from sklearn.metrics import adjusted_rand_score
lazy from sklearn.utils.validation import has_fit_parameter

from ...core.sampling import sample_row_indices
from ...tables.schema.schema import Schema
from ..empty_rows import find_empty_rows
from .inputs import IncompatibleTableError, ModelInputs, convert_columns
from .scale_checks import MIN_CHECKED_ROWS, explains_rows_better, matches_centers, matches_signs
from .steps import flatten_steps, get_parameter_prefix
lazy from ...core.centroids.families import Family
lazy from .metrics import SCALE_INVARIANT_METRICS, build_family

_CHECKED_ROWS = 2_000
_MIN_REPRODUCED_RAND = 0.97
# An array in one of these is valid for one cluster count only.
_INITIAL_STATE_PARAMETERS = ("init", "means_init", "weights_init", "precisions_init")


class ModelAdapter(ModelInputs):
    """A uniform interface to a clustering estimator. Create one with `adapt_model`.

    A subclass for a kind of model overrides `matches` and the members that differ.

    Parameters
    ----------
    estimator : estimator, Pipeline or fitted parameter search
    is_training_table : bool, default=False
        Whether `estimator` was fitted on the table that `get_labels` will be given.
    """

    # Whether the model's distance is defined on the numeric output of `transform`.
    uses_feature_space = True

    def __init__(self, estimator: Any, *, is_training_table: bool = False) -> None:
        super().__init__(estimator)
        self._is_training_table = is_training_table

    @classmethod
    def matches(cls, final_step: Any) -> bool:
        """Test whether this class is the adapter of `final_step`."""
        return True

    # Labels

    @property
    def can_predict(self) -> bool:
        """Whether the model can label new rows."""
        return hasattr(self.model, "predict")

    @property
    def fitted_labels(self) -> Any:
        """The labels of the training rows, or None if the model does not store them."""
        return getattr(self.final_step, "labels_", None)

    def get_labels(self, table: Any) -> Any:
        """Label the rows of `table`, with `predict` whenever it has the model's input columns.

        `fitted_labels` are returned, by position, only if the model cannot predict from `table`: it has no
        `predict`, or it was fitted on other columns or on a transformation of these.
        """
        return self._unassign_empty_rows(table, self._select_labels(table))

    def _select_labels(self, table: Any) -> Any:
        labels = self.fitted_labels
        has_same_length = labels is not None and len(labels) == len(table.index)
        if has_same_length and (self._is_training_table or not self.can_predict):
            return labels
        if not self.can_predict:
            raise self._make_length_error(len(table.index))
        if not has_same_length:
            return self._predict_checked(self.select_inputs(table))
        try:
            inputs = self.select_inputs(table)
        except IncompatibleTableError:
            return labels
        if self._is_transformed_training_table(table, np.asarray(labels)):
            return labels
        return self._predict_checked(inputs)

    def predict(self, table: Any, schema: Schema | None = None) -> Any:
        """Predict a label for each row of `table`. Raise ValueError with the cause if that is impossible.

        `schema` is that of the training table. It converts the inputs of a model that has no schema itself.
        """
        if not self.can_predict:
            raise ValueError(f"{self.name} has no predict method, so it cannot label new rows.")
        if schema is not None and self.schema is None and isinstance(table, pd.DataFrame):
            table = convert_columns(table, schema, self.get_input_columns(table.columns) or table.columns)
        return self._unassign_empty_rows(table, self._predict_checked(self.select_inputs(table)))

    def predict_batch(self, table: pd.DataFrame) -> Any:
        """Predict without the checks of `predict`, which need a representative sample of rows."""
        return self._unassign_empty_rows(table, self.model.predict(self.select_inputs(table)))

    def predict_proba(self, table: Any) -> np.ndarray | None:
        """Predict the cluster probabilities of each row of `table`. Return None if the model has none."""
        if not hasattr(self.model, "predict_proba"):
            return None
        inputs = self.select_inputs(table)
        self._check_scale(inputs)
        return self.model.predict_proba(inputs)

    def _unassign_empty_rows(self, table: Any, labels: Any) -> Any:
        """Set the label -1 where a model with a schema has no input value, whatever it imputes or counts."""
        schema = self.schema
        if (
            schema is None
            or not isinstance(table, pd.DataFrame)
            or not set(schema.columns) <= set(table.columns)
        ):
            return labels
        if len(empty_rows := find_empty_rows(table, schema)):
            labels = np.array(labels)
            labels[empty_rows] = -1
        return labels

    def _predict_checked(self, inputs: Any) -> Any:
        self._check_scale(inputs)
        try:
            labels = self.model.predict(inputs)
        except ValueError as error:
            # scikit-learn's message gives advice on supervised learning.
            if "contains NaN" not in str(error):
                raise
            raise ValueError(
                f"{self.name} cannot label rows with missing values. Drop them from the table, as for the "
                "fit, or fit a Pipeline that starts with an imputer."
            ) from error
        is_unverified = isinstance(inputs, np.ndarray) and self._reference_points is None
        if is_unverified and len(labels) >= MIN_CHECKED_ROWS and len(pd.unique(labels)) == 1:
            fitted_labels = self.fitted_labels
            if fitted_labels is None or len(pd.unique(fitted_labels)) > 1:
                raise self._make_scale_error()
        return labels

    def _is_transformed_training_table(self, table: Any, labels: np.ndarray) -> bool:
        """Test whether `table` holds the training rows as they were before scaling or imputation."""
        if not isinstance(table, pd.DataFrame) or self._includes_preprocessing:
            return False
        row_indices = sample_row_indices(len(table), _CHECKED_ROWS)
        sample = table.take(row_indices)[self.get_required_columns(table)]
        labels = labels[row_indices]
        try:
            predicted = self.predict(sample)
        except TypeError, ValueError:
            # With no predictions to compare with, the labels have to be better than chance.
            predicted = np.random.default_rng(0).permutation(labels)
            if len(sample) < MIN_CHECKED_ROWS or not any(dtype.kind in "biuf" for dtype in sample.dtypes):
                return True
        return not np.array_equal(predicted, labels) and explains_rows_better(sample, labels, predicted)

    @property
    def _includes_preprocessing(self) -> bool:
        return self.is_pipeline and bool(self._feature_names)

    def _check_scale(self, inputs: Any) -> None:
        """Raise IncompatibleTableError if `inputs` are not in the units that the model was fitted on."""
        if self._includes_preprocessing or (points := self._reference_points) is None:
            return
        sample = inputs.take(sample_row_indices(len(inputs), _CHECKED_ROWS), axis=0)
        features = self._apply_transformers(sample)
        features = pd.DataFrame(features.toarray() if sparse.issparse(features) else features)
        numbers = features.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
        numbers = numbers[np.isfinite(numbers).all(axis=1)]
        if len(numbers) and not (matches_signs(numbers, points) and self._matches_scale(numbers)):
            raise self._make_scale_error()

    @property
    def _reference_points(self) -> np.ndarray | None:
        """Fitted points that are known to be in the units of the training features."""
        return None

    def _matches_scale(self, features: np.ndarray) -> bool:
        return matches_centers(features, np.asarray(self._reference_points))

    def _make_length_error(self, row_count: int) -> ValueError:
        if self.fitted_labels is None:
            return ValueError(
                f"This {self.name} has no labels_ and no predict. Fit it first, if it is a clustering."
            )
        return ValueError(
            f"This {self.name} has {len(self.fitted_labels):,} labels and no predict, but the table has "
            f"{row_count:,} rows. If rows were dropped before the fit, drop them from the table too."
        )

    # Feature space

    @property
    def centers(self) -> np.ndarray | None:
        """The cluster centres in the feature space, indexed by label, or None."""
        return getattr(self.final_step, "cluster_centers_", None)

    @property
    def covariances(self) -> np.ndarray | None:
        """The covariances of a Gaussian model, of shape (n_clusters, n_features, n_features), or None."""
        return None

    @property
    def is_scale_invariant(self) -> bool:
        """Whether the model's distance ignores the units of the features."""
        return getattr(self.final_step, "metric", None) in SCALE_INVARIANT_METRICS

    def get_family(self, features: np.ndarray) -> Family:
        """Get the model's distance and centre functions for `features`, of shape (n_rows, n_features)."""
        step = self.final_step
        parameters = dict(getattr(step, "metric_params", None) or {})
        metric = getattr(step, "metric", None) or "euclidean"
        if metric == "minkowski" and getattr(step, "p", None) is not None:
            parameters.setdefault("p", step.p)
        return build_family("euclidean" if metric == "precomputed" else metric, parameters, features)

    def encode_units(self, table: Any, weights: Any, codes_by_variable: dict) -> tuple[Any, dict] | None:
        """Encode `table` as the `Units` of a model that measures a dissimilarity; None for another model.

        `codes_by_variable` holds columns that are encoded already. The second result maps the variables of
        a model that was fitted on an array to column names.
        """
        return None

    # Models with their own views

    @property
    def leaders(self) -> Any:
        """The `LeaderSet` of a model that reads the table directly, or None."""
        return None

    @property
    def subspace_search(self) -> Any:
        """The fitted `DenseUnits` or `EntropySubspaces`, or None."""
        return None

    @property
    def subspace_columns(self) -> set[Hashable]:
        """The columns in which the model found its clusters; empty if it uses all of its inputs."""
        return set()

    @property
    def ordinal_mixture(self) -> Any:
        """The fitted `OrdinalMixture`, or None."""
        return None

    # Refitting

    @property
    def count_parameter(self) -> str | None:
        """The parameter that sets the cluster count, or None if the model cannot be refitted on a sample."""
        step = self.final_step
        parameters = step.get_params(deep=False) if hasattr(step, "get_params") else {}
        is_clusterer = hasattr(step, "fit_predict") or hasattr(step, "predict")
        # A connectivity matrix is valid for the training rows only.
        if not is_clusterer or hasattr(parameters.get("connectivity"), "shape"):
            return None
        return next((name for name in ("n_clusters", "n_components") if name in parameters), None)

    @property
    def is_count_selected(self) -> bool:
        """Whether the method selected the cluster count, as opposed to being given it."""
        count = getattr(self.final_step, self.count_parameter or "", None)
        return getattr(self.estimator, "is_count_selected_", False) or isinstance(count, str | Sequence)

    @property
    def count_scores(self) -> pd.Series | None:
        """The criterion that selected the cluster count, by count, where higher is better. None if it was given."""
        return getattr(self.estimator, "count_scores_", None)

    @property
    def supports_weights(self) -> bool:
        """Whether `fit` takes row weights."""
        return has_fit_parameter(self.final_step, "sample_weight")

    @property
    def supports_encoded_refit(self) -> bool:
        """Whether `encode_input` and `refit_encoded` are available."""
        return False

    @property
    def training_error(self) -> float | None:
        """The value of the objective that the fit minimised, or None."""
        return getattr(self.final_step, "inertia_", None)

    def clone_with_count(self, n_clusters: int, seed: int, n_init: int | None = None) -> Any:
        """Create an unfitted copy of the model that finds `n_clusters` clusters.

        If `n_init` is None, the copy keeps the model's `n_init`, and its `random_state` unless that is None.
        """
        changes: dict[Any, Any] = {self.count_parameter: n_clusters}
        # Nested estimators, such as the first stage of TwoStageWard, have seeds too.
        for path, value in self.final_step.get_params().items():
            name = path.rpartition("__")[2]
            if name == "random_state" and (n_init is not None or value is None):
                changes[path] = seed
            elif name == "n_init" and n_init is not None:
                changes[path] = n_init
            elif path == "distance_threshold" or (path in _INITIAL_STATE_PARAMETERS and np.ndim(value)):
                changes[path] = signature(type(self.final_step)).parameters[path].default
        model = clone(self.model)
        flatten_steps(model)[-1].set_params(**changes)
        return model

    def clone_for_columns(self, columns: list | None, *, overwrite: bool) -> tuple[Any, list | None]:
        """Create an unfitted copy that clusters on `columns`, and list the columns to select before its fit.

        A model with an `inputs` parameter selects them itself. Its own value is kept unless `overwrite`.
        """
        model = clone(self.model)
        if "inputs" not in model.get_params(deep=False):
            return model, columns
        if columns is not None and (overwrite or model.inputs is None):
            model.set_params(inputs=columns)
        return model, None

    def refit(self, X: Any, weights: Any, n_clusters: int, seed: int, n_init: int | None = None) -> Any:
        """Fit `clone_with_count(n_clusters, seed, n_init)` to `X`, and pass `weights` to its last step."""
        options = {} if weights is None else {f"{get_parameter_prefix(self.model)}sample_weight": weights}
        return self.clone_with_count(n_clusters, seed, n_init).fit(X, **options)

    def encode_input(self, table: Any, weights: Any) -> Any:
        """Encode `table` once for several calls of `refit_encoded`, if `supports_encoded_refit`."""
        raise NotImplementedError

    def refit_encoded(self, encoded_input: Any, n_clusters: int, seed: int, n_init: int | None) -> Any:
        """Fit as `refit` does, to the result of `encode_input`."""
        raise NotImplementedError

    def reproduces_labels(self, table: Any, labels: np.ndarray) -> bool:
        """Test whether the model gives the partition `labels` from `table`, by `predict` or by a refit."""
        try:
            if self.can_predict:
                rows = sample_row_indices(len(table), _CHECKED_ROWS)
                labels, new_labels = labels[rows], self.predict(table.take(rows))
            elif len(table) <= _CHECKED_ROWS:
                new_labels = clone(self.model).fit_predict(self.select_inputs(table))
            else:  # The cost of most methods without `predict` is quadratic in the rows.
                return False
        except AttributeError, KeyError, TypeError, ValueError:
            return False
        return adjusted_rand_score(labels, new_labels) >= _MIN_REPRODUCED_RAND
