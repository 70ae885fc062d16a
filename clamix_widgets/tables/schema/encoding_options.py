"""The options of schema inference, and their application to one column."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.sampling import sample_row_indices
from ..frames import validate_column_names
from ..limits import MAX_BINS, format_truncated_list
from .columns import (
    COLUMN_TYPES,
    SAMPLE_ROWS,
    Bins,
    ColumnExcludedError,
    EncodedColumn,
    encode_column,
)
from .factors import mask_values, to_value_tuple
from .identifiers import is_free_text, is_personal_column
from .multiselect import find_delimiter, infer_delimited_options, infer_list_options
from .scales import validate_levels
from .schema import TEXT_REASON, Schema
from .survey_tools import find_metadata_columns
from .variables import Variable, encode_options

DEFAULT_BINS = 6


@dataclass(frozen=True)
class EncodingOptions:
    """The validated arguments that control how columns become variables. See `infer_schema`."""

    default_bins: int
    column_bins: Mapping[Hashable, Bins]
    forced: frozenset[Hashable]
    column_types: Mapping[Hashable, str]
    missing_values: Mapping[Hashable, tuple]
    levels: Mapping[Hashable, tuple]
    shared_levels: tuple
    schema: Schema
    background: Mapping[Hashable, str]

    @classmethod
    def from_arguments(
        cls,
        bins: Any,
        include: Any,
        columns: Collection[Hashable],
        *,
        schema: Schema | None = None,
        column_types: Mapping[Hashable, str] | None = None,
        missing_values: Any = None,
        levels: Any = None,
    ) -> EncodingOptions:
        """Validate the arguments against the table's `columns`."""
        if not isinstance(schema, Schema | None):
            raise TypeError(f"schema must be a Schema, from infer_schema; got {type(schema).__name__}.")
        column_bins, default_bins = (dict(bins), DEFAULT_BINS) if isinstance(bins, Mapping) else ({}, bins)
        for n_bins in [default_bins, *(value for value in column_bins.values() if not np.iterable(value))]:
            if not isinstance(n_bins, int | np.integer) or not 2 <= n_bins <= MAX_BINS:
                raise ValueError(
                    f"bins must be a whole number from 2 to {MAX_BINS:,}, or {{column: number or edges}}; "
                    f"got {n_bins!r}."
                )
        column_types = {} if column_types is None else column_types
        if not isinstance(column_types, Mapping) or any(t not in COLUMN_TYPES for t in column_types.values()):
            raise ValueError(
                f"column_types must map columns to one of {format_truncated_list(COLUMN_TYPES, 10)}; "
                f"got {column_types!r:.200}."
            )
        forced = frozenset(
            name
            for parameter, names in {
                "include": include,
                "bins": column_bins,
                "column_types": column_types,
            }.items()
            for name in validate_column_names(parameter, names, columns)
        )
        if not isinstance(missing_values, Mapping):
            missing_values = {} if missing_values is None else dict.fromkeys(columns, missing_values)
        shared_levels = () if levels is None or isinstance(levels, Mapping) else validate_levels(levels)
        levels = levels if isinstance(levels, Mapping) else {}
        schema = Schema(()) if schema is None else schema
        # A column named in bins is binned again, with the type and missing values that it has in the schema.
        rebinned = [schema[name] for name in column_bins if name in schema]
        for variable in rebinned:
            axis_name = variable.axis.name if variable.axis else "nominal"
            column_types = {variable.name: axis_name.replace("number", "numeric"), **column_types}
            missing_values = {variable.name: variable.missing_values, **missing_values}
        return cls(
            default_bins,
            column_bins,
            forced,
            column_types,
            {
                name: to_value_tuple(missing_values[name])
                for name in validate_column_names("missing_values", missing_values, columns)
            },
            {
                name: validate_levels(levels[name])
                for name in validate_column_names("levels", levels, columns)
            },
            shared_levels,
            schema.drop(column_bins) if rebinned else schema,
            find_metadata_columns(columns),
        )

    def get_fixed(self, name: Hashable) -> Variable | str | None:
        """Return the schema's variable or exclusion reason for a column, or None if it must be inferred."""
        if name in self.schema:
            return self.schema[name]
        return None if name in self.forced else self.schema.excluded.get(name)

    def encode_column(self, name: Hashable, column: pd.Series, keep_empty: bool = False) -> EncodedColumn:
        """Infer the variable of a column and encode it, or raise ColumnExcludedError."""
        if self.column_types.get(name) == "text":
            raise ColumnExcludedError(TEXT_REASON)
        variable, codes = encode_column(
            name,
            column,
            self.column_bins.get(name, self.default_bins),
            forced=name in self.forced,
            cut=name in self.column_bins,
            keep_empty=keep_empty,
            column_type=self.column_types.get(name),
            missing_values=self.missing_values.get(name, ()),
            levels=self.levels.get(name, ()),
            shared_levels=self.shared_levels,
        )
        if name in self.background:
            variable = replace(variable, background_reason=self.background[name])
        return variable, codes

    def encode_variables(self, name: Hashable, column: pd.Series, title: str = "") -> list[EncodedColumn]:
        """Infer and encode the options of a multi-select column, or else its one variable.

        `title` is the wording of the column. Raises ColumnExcludedError, with TEXT_REASON for free text.
        """
        column_type = self.column_types.get(name)
        if column_type not in (None, "multiselect") or name in self.levels:
            return [self.encode_column(name, column)]
        is_declared, title = column_type is not None, title or str(name)
        missing_values = self.missing_values.get(name, ())
        try:
            result = [] if is_declared else [self.encode_column(name, column)]
            reason = "no option occurs in two rows"
        except ColumnExcludedError as error:
            result, reason = [], str(error)
        values: Sequence[Any] | None
        if result:
            ((variable, codes),) = result
            if variable.kind != "nominal" or variable.n_scale_levels or variable.is_personal:
                return result
            values, n_present = variable.values, int(np.count_nonzero(codes != variable.missing_code))
        else:
            column = mask_values(column, missing_values)
            values, n_present = _sample_distinct_values(column)
        is_personal = not (result or is_declared or values is None) and is_personal_column(
            name, values or (), n_present
        )
        options = []
        if values is None:
            options = infer_list_options(name, column, title, is_declared)
        elif not is_personal and (delimiter := find_delimiter(values, is_declared)):
            options = infer_delimited_options({name: column}, title, delimiter, missing_values, is_declared)
        elif not (is_personal or name in self.forced or column.dtype == "category") and is_free_text(
            values, n_present
        ):
            raise ColumnExcludedError(TEXT_REASON)
        if options:
            background_reason = self.background.get(name, "")
            options = [replace(each, background_reason=background_reason) for each in options]
            return list(zip(options, encode_options(options, {name: column}), strict=True))
        if not result:
            raise ColumnExcludedError(reason)
        return result

    def has_edges(self, name: Hashable) -> bool:
        """Return whether the edges of a column are fixed, so that its empty intervals must be kept."""
        return name in self.schema or np.iterable(self.column_bins.get(name))

    def validate_exclusion(self, name: Hashable, reason: str) -> str:
        """Return `reason`, or raise a ValueError if the column was explicitly requested."""
        if name in self.forced and reason != TEXT_REASON:
            raise ValueError(f"Column {name!r} cannot be included ({reason}). Recode it first.")
        return reason


def _sample_distinct_values(column: pd.Series) -> tuple[Sequence[Any] | None, int]:
    """Return the distinct values of a sample of cells, or None for containers, and the size of the sample."""
    cells = column.take(sample_row_indices(len(column), SAMPLE_ROWS)).dropna()
    try:
        return cells.unique().tolist(), len(cells)
    except TypeError, NotImplementedError:
        return None, len(cells)
