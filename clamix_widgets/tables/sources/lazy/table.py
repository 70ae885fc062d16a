"""A lazy table under internal column names, with its summary statistics and its sample."""

from collections.abc import Callable, Collection, Hashable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd

from ...frames import check_column_names, check_has_rows
from ...limits import format_truncated_list
from .batches import BatchFunction
from .columns import LazyColumn
from .dialects import Step
from .engines import find_dialect
from .sampling import fetch_sample

_SAMPLE_ROW_RANGE = (10_000, 50_000)
_SAMPLE_CELLS = 5_000_000


class LazyTable:
    """A lazy table with its columns renamed "c0", "c1", ..., plus each converted column's `key`."""

    def __init__(self, table: Any) -> None:
        native = nw.to_native(table, pass_through=True)
        dialect = find_dialect(native)
        assert dialect is not None
        self.dialect = dialect
        self.names = dialect.get_column_names(native)
        check_column_names(pd.Index(self.names, tupleize_cols=False))
        self.safe_names = [f"c{index}" for index in range(len(self.names))]
        native = dialect.resolve_dtypes(dialect.rename_columns(native, self.safe_names))
        self.columns: dict[Hashable, LazyColumn] = {}
        times, lists, casts = {}, {}, {}
        for name, (safe_name, dtype) in zip(self.names, dialect.get_schema(native).items(), strict=True):
            is_supported = dtype.is_integer() or dtype in (nw.Float32, nw.Float64, nw.Boolean, nw.String)
            column = LazyColumn(name, safe_name if is_supported else f"{safe_name}k", dtype)
            if (dtype.is_nested() and not column.is_list) or dtype == nw.Binary:
                continue
            self.columns[name] = column
            if column.is_time:
                times[column.key] = safe_name
            elif column.is_list:
                lists[column.key] = safe_name
            elif not is_supported:
                casts[column.key] = nw.col(safe_name).cast(nw.Float64 if column.is_number else nw.String)
        native = self.dialect.add_joined_lists(native, lists) if lists else native
        self.native = self.dialect.add_microseconds(native, times) if times else native
        if casts:
            self.native = self.dialect.map_rows(self.native, lambda rows: rows.with_columns(**casts))

    def get_column(self, name: Any, parameter: str) -> LazyColumn:
        """Return the column `name`. Error messages call it `parameter`."""
        if not pd.api.types.is_scalar(name):
            raise TypeError(
                f"The rows of a lazy table are unordered, so {parameter} must be the name of one of its "
                f"columns; got {type(name).__name__}. Join the values to the table first."
            )
        if name not in self.columns:
            names = format_truncated_list(self.columns, 12)
            raise ValueError(f"{parameter}={name!r} is not a column of scalars. Those columns are: {names}.")
        return self.columns[name]

    @property
    def n_rows(self) -> int:
        return self._summary["rows"]

    def get_range(self, column: LazyColumn) -> tuple[Any, Any]:
        """Return the minimum and maximum of a numeric column; missing values if it is empty."""
        return self._summary[f"low_{column.key}"], self._summary[f"high_{column.key}"]

    @property
    def engine_names(self) -> list[str]:
        """The names of all columns of `native`, including the added ones."""
        return [str(name) for name in self.dialect.get_column_names(self.native)]

    def with_native(self, native: Any) -> Self:
        """Return a copy that wraps `native`, which has the same rows. It shares the summary and sample."""
        extended = copy(self)
        extended.native = native
        return extended

    def build_batch_function(
        self,
        compute: Callable[[pd.DataFrame], pd.DataFrame],
        dtypes: Mapping[str, type],
        names: Collection[Hashable] | None,
    ) -> BatchFunction:
        """Bind `compute` to the columns `names`, or to all scalar columns if that is None."""
        names = self.columns if names is None else names
        return BatchFunction(compute, [self.get_column(name, "The model's input") for name in names], dtypes)

    def get_unused_name(self, name: Hashable, replaced: Hashable = None) -> Hashable:
        """Append underscores to `name` until no column, other than `replaced` itself, has it."""
        # Column names are case-insensitive in some engines.
        while any(
            str(other).lower() == str(name).lower() and not other == name == replaced for other in self.names
        ):
            name = f"{name}_"
        return name

    def to_original(self, step: Step, extra: dict[Hashable, str] | None = None) -> Any:
        """Apply `step`, and return a native table with the user's columns and ``{name: key}`` of `extra`."""
        keys = dict(zip(self.names, self.safe_names, strict=True)) | (extra or {})
        native = self.dialect.map_rows(self.native, lambda rows: step(rows).select(*keys.values()))
        return self.dialect.rename_columns(native, list(keys))

    @cached_property
    def _summary(self) -> dict[str, Any]:
        """The count "rows", and "low_{key}" and "high_{key}" of numeric keys, often from Parquet metadata."""
        keys = [column.key for column in self.columns.values() if column.is_number]
        summary = self._compute_summary({key: nw.col(key) for key in keys})
        # Some engines order NaN above every number. Skipping NaN needs a full scan, so do it only then.
        nan_keys = [key for key in keys if pd.isna(summary[f"high_{key}"])]
        if nan_keys and summary["rows"]:
            summary |= self._compute_summary(
                {key: nw.col(key).cast(nw.Float64).fill_nan(None) for key in nan_keys}
            )
        check_has_rows((summary["rows"], len(self.names)))
        return summary

    @property
    def is_sampled(self) -> bool:
        return self.n_rows > self._sample_size

    @cached_property
    def sample(self) -> pd.DataFrame:
        """A fixed sample of the scalar columns: about 50,000 rows, or fewer for a wide table."""
        if not self.columns:
            raise ValueError("No column can be a variable: all hold lists or other containers. Unnest some.")
        keys = [column.key for column in self.columns.values()]
        native = self.dialect.map_rows(self.native, lambda rows: rows.select(keys))
        cells = fetch_sample(
            self.dialect, native, list(self.columns.values()), self._sample_size, self.n_rows
        )
        return pd.DataFrame(
            {name: column.restore_dtype(cells[column.key]) for name, column in self.columns.items()}
        )

    @property
    def _sample_size(self) -> int:
        return int(np.clip(_SAMPLE_CELLS // len(self.names), *_SAMPLE_ROW_RANGE))

    def _compute_summary(self, numbers: dict[str, nw.Expr]) -> dict[str, Any]:
        extremes = {f"low_{key}": number.min() for key, number in numbers.items()}
        extremes |= {f"high_{key}": number.max() for key, number in numbers.items()}
        partitions = self.dialect.collect(
            self.dialect.map_partitions(self.native, lambda rows: rows.select(rows=nw.len(), **extremes))
        )
        summary = {
            name: partitions[name].min() if name.startswith("low") else partitions[name].max()
            for name in extremes
        }
        summary = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in summary.items()
        }
        return summary | {"rows": int(partitions["rows"].sum())}
