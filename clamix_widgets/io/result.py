"""What a reader returns: the typed table, and a function that loads the cells behind it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class OriginalCells:
    """The cells of a file before type inference."""

    values: pd.DataFrame
    # The Excel format code of each row, for the columns that have one other than "General".
    number_formats: dict[Any, np.ndarray] = field(default_factory=dict)
    # The header cell of each column that `read_table` renamed.
    headers: dict[Any, str] = field(default_factory=dict)


class ReadResult(NamedTuple):
    """A typed table, and a function that returns its original cells in the same order of rows."""

    table: pd.DataFrame
    load_original: Callable[[], OriginalCells]


class SharedDict(dict[str, Any]):
    """A dict that is not deep-copied. pandas copies `attrs` on every column access, which is slow for large ones."""

    def __deepcopy__(self, _: object) -> Self:
        return self
