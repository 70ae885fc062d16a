"""Python functions of pandas batches, in the form in which an engine calls them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from ....core.threads import BLOCK_ROWS, split_into_blocks
from .columns import LazyColumn

_ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string()}


@dataclass(frozen=True)
class BatchFunction:
    """A picklable function from a batch of an engine's `columns` to an Arrow table of new columns.

    `compute` takes the batch under the user's names and dtypes. It returns one column for each element of
    `dtypes`, which maps the keys of the new columns to int, float or str.
    """

    compute: Callable[[pd.DataFrame], pd.DataFrame]
    columns: Sequence[LazyColumn]
    dtypes: Mapping[str, type]

    @property
    def keys(self) -> list[str]:
        """The engine's names of the input columns."""
        return [column.key for column in self.columns]

    @property
    def schema(self) -> pa.Schema:
        """The schema of the result."""
        return pa.schema({key: _ARROW_TYPES[dtype] for key, dtype in self.dtypes.items()})

    def __call__(self, batch: pd.DataFrame) -> pa.Table:
        # An engine's partition can have any size.
        blocks = [self._compute_block(batch[rows]) for rows in split_into_blocks(len(batch), 4 * BLOCK_ROWS)]
        return pa.concat_tables(blocks) if blocks else self.schema.empty_table()

    def _compute_block(self, block: pd.DataFrame) -> pa.Table:
        block = block.reset_index(drop=True)
        inputs = {column.name: column.restore_dtype(block[column.key]) for column in self.columns}
        result = self.compute(pd.DataFrame(inputs, copy=False))
        arrays = [
            pa.array(cells.astype("str") if dtype is str else cells, from_pandas=True).cast(
                _ARROW_TYPES[dtype]
            )
            for (_, cells), dtype in zip(result.items(), self.dtypes.values(), strict=True)
        ]
        return pa.table(arrays, schema=self.schema)
