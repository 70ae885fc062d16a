"""The operations that narwhals lacks. The package `engines` implements them.

Only `rename_columns` receives users' column names. Users' values are passed as constants, never as SQL text.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import pandas as pd

from .batches import BatchFunction
from .columns import LazyColumn

type Step = Callable[[Any], Any]
type Lookups = Mapping[str, tuple[str, list[Any]]]


class Dialect(ABC):
    """The operations of one engine. `table` is always the engine's native lazy table."""

    def get_column_names(self, table: Any) -> list[Hashable]:
        return list(table.columns)

    def get_schema(self, table: Any) -> nw.Schema:
        return nw.from_native(table).collect_schema()

    @abstractmethod
    def rename_columns(self, table: Any, names: Sequence[Hashable]) -> Any:
        """Assign `names` to the columns, by position."""

    def resolve_dtypes(self, table: Any) -> Any:
        """Complete the dtypes that the engine knows only in part."""
        return table

    @abstractmethod
    def add_row_hash(self, table: Any, name: str, columns: Sequence[LazyColumn]) -> Any:
        """Add `name`, a float that is uniform on [0, 1) and depends only on the row's values in `columns`.

        Floats are hashed in single precision, because the last digits of a parallel sum vary between runs.
        """

    @abstractmethod
    def add_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        """Add the columns that `function` computes from each batch of rows."""

    def stream_batch_columns(self, table: Any, function: BatchFunction) -> Any:
        """Do as `add_batch_columns` does, for a query whose result is not returned to the user."""
        return self.add_batch_columns(table, function)

    @abstractmethod
    def add_microseconds(self, table: Any, sources: Mapping[str, str]) -> Any:
        """Add ``{name: source column}``, in microseconds since 1970, since midnight, or of a duration."""

    @abstractmethod
    def add_joined_lists(self, table: Any, sources: Mapping[str, str]) -> Any:
        """Add ``{name: source column}``: a list's non-null elements, joined by `LIST_SEPARATOR`."""

    @abstractmethod
    def add_list_positions(self, table: Any, lookups: Lookups) -> Any:
        """Add ``{name: (source column, values)}``: the 1-based position in values, 0 if absent, last if null."""

    def map_rows(self, table: Any, step: Step) -> Any:
        """Apply `step`, a row-wise function of a narwhals frame."""
        return step(nw.from_native(table)).to_native()

    def map_partitions(self, table: Any, step: Step) -> Any:
        """Apply `step`, a function of a narwhals frame, to the whole table or to each partition."""
        return self.map_rows(table, step)

    def sum_groups(self, table: Any, step: Step, by: Sequence[str]) -> Any:
        """Apply `step`, which groups by the columns `by` and returns sums in the other columns."""
        return self.map_partitions(table, step)

    def count_unpivoted(self, table: Any, columns: list[str], by: list[str], weighted: bool) -> Any:
        """Unpivot `columns` into "column" and "value", and compute the "rows" and "size" of each group.

        Unless `by` has "column", no two of the columns may share a value.
        """
        kept = ["label", "size"] if weighted else ["label"]

        def count_groups(rows: Any) -> Any:
            groups = rows.unpivot(columns, index=kept, variable_name="column", value_name="value").group_by(
                by
            )
            if weighted:
                return groups.agg(nw.col("size").sum(), rows=nw.len())
            return groups.agg(rows=nw.len()).with_columns(size=nw.col("rows"))

        return self.sum_groups(table, count_groups, by)

    def collect(self, table: Any, max_rows: int | None = None) -> pd.DataFrame:
        """Execute the query, and fetch at most `max_rows` rows."""
        frame = nw.from_native(table)
        return (frame if max_rows is None else frame.head(max_rows)).collect().to_pandas()
