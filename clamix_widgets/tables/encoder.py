"""A fitted conversion of a table to a numeric matrix."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from sklearn.exceptions import NotFittedError
lazy from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

from ..core.sampling import sample_row_indices
from ..core.threads import BLOCK_ROWS, map_threads, split_into_blocks
from .alignment import align_weights
from .frames import to_frame
from .limits import MAX_CELLS, format_truncated_list
from .schema.inference import infer_schema
from .schema.schema import Schema, check_has_columns
from .schema.serialization import deserialize_value, serialize_value
from .schema.variables import Variable

_CHOICES = {
    "scaling": ("none", "standard", "robust"),
    "missing": ("mean", "median", "zero", "keep"),
    "categories": ("onehot", "codes", "drop"),
    "text_scales": ("rank", "categories"),
    "dtype": ("float64", "float32"),
}
_STATISTICS = ("center_", "scale_", "fill_values_", "lower_limits_", "upper_limits_")
_ROBUST_SAMPLE_ROWS = 20_000
_ROBUST_TAIL = 0.02


class TableEncoder:
    """Convert a table to a numeric matrix by its schema, as a scikit-learn transformer.

    Numbers, dates and durations are not binned. Ordered levels become their rank, and binary columns
    0 and 1. A column with one value among blanks becomes 1 where it is present and 0 elsewhere.
    Off-scale answers, such as "Don't know", are missing.

    Parameters
    ----------
    schema : Schema, optional
        The columns to encode. By default it is inferred in `fit`.
    scaling : {"standard", "robust", "none"}, default="standard"
        "standard" gives each variable mean 0 and total variance 1 over its features, ignoring missing cells.
        The options of a multi-select question share the scale of the one that varies most.
        "robust" first clips far outliers, and is fitted on at most 20,000 rows.
    missing : {"mean", "median", "zero", "keep"}, default="mean"
        The replacement, before scaling, of missing cells, unseen categories and unclipped infinities.
        "keep" leaves NaN.
    categories : {"onehot", "codes", "drop"}, default="onehot"
        The encoding of nominal variables. "codes" is one unscaled feature of level codes, whose mean and
        median are the mode. "drop" keeps only those with two levels, as 0 and 1.
    text_scales : {"rank", "categories"}, default="rank"
        The encoding of a nominal variable whose levels form a scale.
    dtype : {"float64", "float32"}, default="float64"
        The dtype of the matrix.

    Attributes
    ----------
    schema_ : Schema
        The encoded variables.
    variable_indices_ : ndarray of shape (n_features,)
        The index in ``schema_.variables`` of each feature's variable.
    category_counts_ : ndarray of shape (n_features,)
        The number of levels of a feature of codes, and 0 for other features.
    center_, scale_ : ndarray of shape (n_features,)
        A feature is ``(x - center_) / scale_``.
    fill_values_ : ndarray of shape (n_features,)
        The unscaled replacement of missing cells.
    lower_limits_, upper_limits_ : ndarray of shape (n_features,)
        The unscaled clipping limits, which are infinite unless `scaling` is "robust".
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the encoded columns, if all are strings.
    n_features_in_ : int
        The number of encoded columns.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [20, 40, None, 30], "city": ["Oslo", "Rome", "Oslo", "Oslo"]})
    >>> TableEncoder(scaling="none").fit_transform(table).tolist()
    [[20.0, 1.0, 0.0], [40.0, 0.0, 1.0], [30.0, 1.0, 0.0], [30.0, 1.0, 0.0]]
    """

    center_: np.ndarray
    scale_: np.ndarray
    fill_values_: np.ndarray
    lower_limits_: np.ndarray
    upper_limits_: np.ndarray

    def __init__(
        self,
        schema: Schema | None = None,
        *,
        scaling: str = "standard",
        missing: str = "mean",
        categories: str = "onehot",
        text_scales: str = "rank",
        dtype: str = "float64",
    ) -> None:
        self.schema = schema
        self.scaling = scaling
        self.missing = missing
        self.categories = categories
        self.text_scales = text_scales
        self.dtype = dtype

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Compute the scaling and the replacements of missing cells.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The table.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            Row weights. A Series is matched by index.

        Returns
        -------
        TableEncoder
            This encoder.
        """
        frame = to_frame(X)
        weights = align_weights(frame if isinstance(X, pd.DataFrame) else X, sample_weight, "sample_weight")
        self._set_schema(infer_schema(frame, bins=2) if self.schema is None else self.schema)
        if self.scaling == "robust" and len(frame) > _ROBUST_SAMPLE_ROWS:
            rows = sample_row_indices(len(frame), _ROBUST_SAMPLE_ROWS)
            check_has_columns(frame, self.schema_.columns)
            frame = frame[list(self.schema_.columns)].take(rows)
            weights = None if weights is None else weights[rows]
        statistics = [
            self._compute_statistics(variable, numbers, weights)
            for variable, numbers in self._read_columns(frame)
        ]
        vars(self).update(zip(_STATISTICS, np.hstack(statistics), strict=True))
        if self.scaling != "none":
            self._share_option_scales()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Convert a table by the fitted schema.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            Columns are matched by name. Other columns are ignored.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            The matrix, in Fortran order.
        """
        self._check_fitted()
        frame, n_features = to_frame(X), len(self.variable_indices_)
        if n_features > len(self.schema_) and len(frame) * n_features > 10 * MAX_CELLS:
            raise ValueError(
                f"{len(frame):,} rows by {n_features:,} one-hot features exceeds the limit of "
                f"{10 * MAX_CELLS:,} cells. Drop columns, or pool rare categories."
            )
        matrix = np.empty((len(frame), n_features), self.dtype, order="F")
        columns = list(self._read_columns(frame))
        first_features = np.searchsorted(self.variable_indices_, self.variable_indices_)

        def fill_feature(feature: int) -> None:
            variable, numbers = columns[self.variable_indices_[feature]]
            is_onehot = self._get_encoding(variable) == "onehot"
            for rows in split_into_blocks(len(frame)):
                block = numbers[rows].astype(float)
                if self.scaling == "robust" and not is_onehot:
                    block.clip(self.lower_limits_[feature], self.upper_limits_[feature], out=block)
                is_missing = ~np.isfinite(block)
                if is_onehot:
                    np.equal(block, feature - first_features[feature], out=block)
                block[is_missing] = self.fill_values_[feature]
                block -= self.center_[feature]
                np.divide(block, self.scale_[feature], out=matrix[rows, feature], casting="same_kind")

        map_threads(fill_feature, range(n_features), parallel=len(frame) > BLOCK_ROWS)
        return matrix

    def fit_transform(self, X: Any, y: None = None, sample_weight: Any = None) -> np.ndarray:
        """Fit the encoder, and convert the same table.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            The table.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), optional
            Row weights. A Series is matched by index.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            The matrix, in Fortran order.
        """
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Get the feature names: the column name, or "column: level" for a one-hot feature.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of shape (n_features,)
            Strings, with dtype object.
        """
        self._check_fitted()
        return np.array([name for each in self.schema_.variables for name in self._get_names(each)], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the constructor parameters.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, because no parameter is an estimator.

        Returns
        -------
        dict
            The parameter values by name.
        """
        return {name: getattr(self, name) for name in ("schema", *_CHOICES)}

    def set_params(self, **params: Any) -> Self:
        """Set constructor parameters.

        Parameters
        ----------
        **params : dict
            The parameter values by name.

        Returns
        -------
        TableEncoder
            This encoder.
        """
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"TableEncoder has no parameter {format_truncated_list(sorted(unknown))}.")
        vars(self).update(params)
        return self

    def to_dict(self) -> dict[str, Any]:
        """Serialize the fitted encoder.

        Returns
        -------
        dict
            Only JSON types, with no NaN or infinity.
        """
        self._check_fitted()
        return {
            "schema": self.schema_.to_dict(),
            **{name: getattr(self, name) for name in _CHOICES},
            **{name: list(map(serialize_value, getattr(self, name))) for name in _STATISTICS},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Restore a fitted encoder.

        Parameters
        ----------
        data : dict
            The result of `to_dict`.

        Returns
        -------
        TableEncoder
            An encoder that gives the same matrices as the serialized one.
        """
        try:
            schema = Schema.from_dict(data["schema"])
            encoder = cls(schema, **{name: data[name] for name in _CHOICES})
            encoder._set_schema(schema)
            for name in _STATISTICS:
                statistic = np.array(list(map(deserialize_value, data[name])), float)
                setattr(encoder, name, statistic.reshape(encoder.variable_indices_.shape))
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"data is not a serialized TableEncoder: {error!r}.") from error
        return encoder

    def __repr__(self) -> str:
        return f"TableEncoder({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"

    def __sklearn_tags__(self) -> Tags:
        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[self.dtype]),
            input_tags=InputTags(allow_nan=True, string=True),
        )

    def _check_fitted(self) -> None:
        if not hasattr(self, "center_"):
            raise NotFittedError("This TableEncoder is not fitted. Call fit first.")

    def _set_schema(self, schema: Schema) -> None:
        """Validate the parameters, and set the fitted attributes that depend only on `schema`."""
        if not isinstance(schema, Schema):
            raise TypeError(f"schema must be a Schema, from infer_schema; got {type(schema).__name__}.")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {format_truncated_list(choices)}; got {value!r}.")
        variables = tuple(variable for variable in schema.variables if self._get_encoding(variable) != "drop")
        if not variables:
            raise ValueError(
                f"No column can be encoded with categories={self.categories!r}. "
                "The table needs numbers, ordered levels or two-valued columns."
            )
        self.schema_, self.n_features_in_ = Schema(variables), len(Schema(variables).columns)
        self.variable_indices_ = np.repeat(
            range(len(variables)), [len(self._get_names(v)) for v in variables]
        )
        level_counts = [each.n_answer_levels * (self._get_encoding(each) == "codes") for each in variables]
        self.category_counts_ = np.take(level_counts, self.variable_indices_)
        vars(self).pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in self.schema_.columns):
            self.feature_names_in_ = np.array(self.schema_.columns, object)

    def _share_option_scales(self) -> None:
        """Give a question's options their largest standard deviation. Its own would make a rare option an outlier."""
        index_by_name = {name: index for index, name in enumerate(self.schema_)}
        for names in self.schema_.option_sets.values():
            features = np.searchsorted(self.variable_indices_, [index_by_name[name] for name in names])
            shares = self.center_[features]
            self.scale_[features] = np.sqrt(np.max(shares * (1 - shares))) or 1.0

    def _get_encoding(self, variable: Variable) -> str:
        """Return "number", "presence", "rank", or one of the choices of `categories`."""
        if len(variable.labels) <= 1 and not variable.intervals:
            return "presence" if variable.labels else "drop"
        if variable.axis is not None and variable.kind != "binary":
            return "number"
        is_rank = (
            variable.kind != "nominal"
            or (variable.n_scale_levels and self.text_scales == "rank")
            or (variable.n_answer_levels <= 2 and self.categories == "drop")
        )
        return "rank" if is_rank else self.categories

    def _get_names(self, variable: Variable) -> list[str]:
        if self._get_encoding(variable) == "onehot":
            return [f"{variable.name}: {label}" for label in variable.labels[: variable.n_answer_levels]]
        return [str(variable.name)]

    def _read_columns(self, frame: pd.DataFrame) -> Iterator[tuple[Variable, np.ndarray]]:
        """Yield each variable with its unscaled numbers or level codes, which are NaN where missing."""
        check_has_columns(frame, self.schema_.columns)
        discrete = Schema(
            tuple(each for each in self.schema_.variables if self._get_encoding(each) != "number")
        )
        codes_by_name = dict(zip(discrete, discrete.encode(frame).codes, strict=True))
        for variable in self.schema_.variables:
            encoding = self._get_encoding(variable)
            if encoding == "number":
                yield variable, variable.to_numbers(frame[variable.name])
            elif encoding == "presence":
                yield variable, codes_by_name[variable.name] == 0
            else:
                lookup = np.arange(variable.missing_code + 1, dtype=np.float32)
                lookup[variable.n_answer_levels :] = np.nan
                yield variable, lookup[codes_by_name[variable.name]]

    def _compute_statistics(
        self, variable: Variable, numbers: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        """Compute the `_STATISTICS` of one variable, as an array of shape (5, n_variable_features)."""
        encoding = self._get_encoding(variable)
        is_valid = np.isfinite(numbers) if weights is None else np.isfinite(numbers) & (weights > 0)
        if not is_valid.any():
            numbers, weights = np.zeros(1), None
        elif not is_valid.all():
            numbers, weights = numbers[is_valid], None if weights is None else weights[is_valid]
        numbers, low, high = numbers.astype(float, copy=False), -np.inf, np.inf
        mean: Any
        median: Any = 0.0
        if encoding in ("onehot", "codes"):
            counts = np.bincount(numbers.astype(np.intp), weights, variable.n_answer_levels)
            mean, median = counts / counts.sum(), np.arange(len(counts)) == counts.argmax()
            variance = mean @ (1 - mean)
            if encoding == "codes":
                mean = median = counts.argmax()
        else:
            if self.scaling == "robust" and variable.kind != "binary":
                low, high = np.quantile(numbers, [_ROBUST_TAIL, 1 - _ROBUST_TAIL])
                low, high = (2 * low - high, 2 * high - low) if high > low else (numbers.min(), numbers.max())
                numbers = numbers.clip(low, high)
            # Subtracting an element makes the variance of a constant column exactly 0.
            offsets = numbers - numbers[0]
            mean = np.average(offsets, weights=weights)
            mean, variance = mean + numbers[0], np.average((offsets - mean) ** 2, weights=weights)
            if self.missing == "median":
                median = np.quantile(numbers, 0.5, weights=weights, method="inverted_cdf")
        fill_value = {"mean": mean, "median": median, "zero": 0.0, "keep": np.nan}[self.missing]
        is_scaled = self.scaling != "none" and encoding != "codes"
        scale = np.sqrt(variance) if is_scaled and variance > 0 else 1.0
        statistics = np.broadcast_arrays(np.atleast_1d(mean) * is_scaled, scale, fill_value, low, high)
        return np.array(statistics, float)
