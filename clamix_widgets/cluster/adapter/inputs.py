"""The path from a table to the features that a model clusters."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse
lazy from sklearn.utils import get_tags

from ...tables.limits import MAX_CELLS, format_truncated_list
from ...tables.schema.schema import Schema
from .steps import flatten_steps, get_output_names, get_selected_columns, unwrap_estimator


class IncompatibleTableError(ValueError):
    """The table lacks the model's input columns, or has them in other units."""


class ModelInputs:
    """The steps of an estimator, the columns that it reads and their transformation.

    Attributes
    ----------
    estimator : estimator
        The argument, unchanged.
    model : estimator or Pipeline
        `estimator` without parameter searches and other wrappers.
    transformers : list of transformers
        The steps of a pipeline before `final_step`.
    final_step : estimator
        The step that clusters.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.model = estimator, unwrap_estimator(estimator)
        *self.transformers, self.final_step = self._steps = flatten_steps(self.model)

    @property
    def name(self) -> str:
        """The class name of `final_step`."""
        return type(self.final_step).__name__

    @property
    def is_pipeline(self) -> bool:
        """Whether the table is transformed before it is clustered."""
        return bool(self.transformers)

    @property
    def schema(self) -> Schema | None:
        """The `Schema` by which the model reads a table, or None."""
        return getattr(self._steps[0], "schema_", None)

    @property
    def levels(self) -> dict[Hashable, Sequence[Any]]:
        """The level order that the model gives each column, for the columns that have one."""
        return {}

    @property
    def accepts_mixed_tables(self) -> bool:
        """Whether `final_step` takes text columns."""
        return get_tags(self.final_step).input_tags.string

    def get_input_columns(self, columns: Collection[Hashable]) -> list[Hashable] | None:
        """Select the `columns` that the model uses. Return None if they are unknown."""
        names = self._get_column_names(columns)
        # A name outside `columns` is a derived feature, which may depend on any column.
        if not names or not all(name in columns for name in names):
            return None
        return get_selected_columns(self._steps[0], names)

    def get_required_columns(self, table: Any) -> list[Hashable] | None:
        """List the columns of `table` to pass to the model, in order. Return None if it lacks any.

        A model that was fitted on an array takes all columns or, if their count differs, the numeric ones.
        """
        columns = table.columns
        if names := self._get_column_names(columns):
            return names if all(name in columns for name in names) else None
        feature_count = getattr(self._steps[0], "n_features_in_", len(columns))
        if feature_count != len(columns) and isinstance(table, pd.DataFrame):
            columns = table.select_dtypes(["number", "bool"]).columns
        return list(columns) if len(columns) == feature_count else None

    def select_inputs(self, table: Any) -> Any:
        """Convert `table` to the form that the model was fitted on: its input columns, or their array."""
        if not isinstance(table, pd.DataFrame) or not hasattr(self._steps[0], "n_features_in_"):
            return table
        if (columns := self.get_required_columns(table)) is not None:
            return table[columns] if self._get_column_names(table.columns) else table[columns].to_numpy()
        if absent_names := [name for name in self._feature_names if name not in table.columns]:
            raise IncompatibleTableError(
                f"The estimator was fitted on columns that the table lacks: "
                f"{format_truncated_list(absent_names)}. Pass its labels instead."
            )
        raise self._make_scale_error()

    @property
    def _feature_names(self) -> list[Hashable]:
        return list(getattr(self._steps[0], "feature_names_in_", ()))

    def _get_column_names(self, columns: Collection[Hashable]) -> list[Hashable]:
        """List the names by which the model reads a table with `columns`. Empty if it reads by position."""
        if self._feature_names or self.schema is None:
            return self._feature_names
        # scikit-learn records only text names, whereas a schema knows any.
        return list(self.schema.columns) if all(name in columns for name in self.schema.columns) else []

    def transform(self, table: Any, rows: slice | np.ndarray = slice(None)) -> Any:
        """Compute the features that `final_step` receives for `rows` of `table`. Return None if unknown."""
        if not isinstance(table, pd.DataFrame):
            return table
        if (names := self.get_required_columns(table)) is None:
            return None
        inputs = table[names].iloc[rows]
        if not self.is_pipeline:
            return inputs
        try:
            features = self._apply_transformers(
                inputs if self._get_column_names(names) else inputs.to_numpy()
            )
        except AttributeError, TypeError, ValueError:  # Some embeddings, such as t-SNE, have no transform.
            return None
        if isinstance(features, pd.DataFrame):
            return features
        if sparse.issparse(features):
            if len(table) * features.shape[1] > MAX_CELLS:
                return None
            features = features.toarray()
        feature_names = get_output_names(self.transformers, names, features.shape[1])
        return pd.DataFrame(features, columns=feature_names, copy=False)

    def _apply_transformers(self, features: Any) -> Any:
        for transformer in self.transformers:
            features = transformer.transform(features)
        return features

    def _make_scale_error(self) -> IncompatibleTableError:
        return IncompatibleTableError(
            f"This {self.name} was not fitted on the table's columns as they are: it saw others, or saw them "
            "scaled. Pass its predict(X) as the labels, or fit a Pipeline on the table."
        )


def convert_columns(table: pd.DataFrame, schema: Schema, names: Collection[Hashable]) -> pd.DataFrame:
    """Convert the columns `names` of `table` to the numbers and the yes/no values of `schema`."""
    table = table.copy(deep=False)
    for name in filter(schema.__contains__, names):
        variable, column = schema[name], table[name]
        if variable.kind == "binary" and not column.dropna().isin(variable.values).all():
            codes = schema.select([name]).encode(table).codes[0]
            table[name] = pd.Series(variable.values).reindex(codes).set_axis(table.index)
        elif variable.axis is not None and variable.axis.name == "number" and column.dtype.kind == "O":
            table[name] = variable.to_numbers(column)
    return table
