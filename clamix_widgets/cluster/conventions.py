"""Input handling that all estimators share: tables, column names, weights and seeds."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags, check_random_state

from ..core.arrays import FloatArray
from ..tables.alignment import align_weights, get_named_columns
from ..tables.frames import to_frame
from ..tables.schema.inference import encode_table
from ..tables.schema.schema import Schema


def validate_frame(X: Any) -> pd.DataFrame:
    """Convert `X` to a DataFrame, rejecting complex data as scikit-learn's contract requires."""
    frame = to_frame(X)
    if all(dtype.kind == "c" for dtype in frame.dtypes):
        raise ValueError("Complex data not supported. Pass the real and imaginary parts as columns.")
    return frame


def split_weights(X: Any, frame: pd.DataFrame, sample_weight: Any) -> tuple[pd.DataFrame, FloatArray]:
    """Return `frame`, the converted `X`, without a column that `sample_weight` names, and the row weights."""
    weights = align_weights(frame if hasattr(X, "columns") else X, sample_weight, "sample_weight")
    if names := get_named_columns(frame, sample_weight):
        frame = frame.drop(columns=names)
    return frame, np.ones(len(frame)) if weights is None else weights


def infer_input_schema(table: pd.DataFrame, schema: Schema | None) -> Schema:
    """Return the schema of the columns of `table`, inferring those that `schema` does not define."""
    if schema is not None and set(table.columns) <= set(schema.columns):
        return schema.select(table.columns)
    return encode_table(table, schema=schema).schema


def set_input_columns(estimator: Any, table_columns: pd.Index, inputs: Sequence[Hashable]) -> None:
    """Set `feature_names_in_` and `n_features_in_`, and the names that an array's columns get at `predict`."""
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in inputs):
        estimator.feature_names_in_ = np.array(inputs, dtype=object)
        estimator._array_columns = list(inputs)
    else:
        estimator._array_columns = list(table_columns)
    estimator.n_features_in_ = len(estimator._array_columns)


def validate_new_frame(estimator: Any, X: Any) -> pd.DataFrame:
    """Convert `X` for a fitted estimator. Columns match by position only if either side has no names."""
    frame, columns = validate_frame(X), estimator._array_columns
    is_unnamed = not hasattr(X, "columns") and isinstance(frame.columns, pd.RangeIndex)
    is_fitted_unnamed = columns == list(range(len(columns))) and not frame.columns.isin(columns).any()
    if not (is_unnamed or is_fitted_unnamed):
        return frame
    if frame.shape[1] != len(columns):
        raise ValueError(
            f"X has {frame.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{len(columns)} features as input."
        )
    return frame.set_axis(pd.Index(columns, tupleize_cols=False), axis=1)


def draw_seed(random_state: Any) -> int:
    """Draw a seed for NumPy's generators from any `random_state` that scikit-learn accepts."""
    return check_random_state(random_state).randint(2**31 - 1)


def set_mixed_input_tags(tags: Tags) -> Tags:
    """Declare support for missing values and strings in `tags`, and return them."""
    tags.input_tags.allow_nan = tags.input_tags.string = True
    return tags


def scale_to_sample_size(weights: FloatArray, frequency_weights: bool) -> FloatArray:
    """Scale survey weights to sum to Kish's effective sample size. Frequency weights already count rows."""
    return weights if frequency_weights else weights * (weights.sum() / (weights @ weights))
