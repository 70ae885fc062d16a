"""The readable columns of a lazy table, and their pandas dtypes."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

# The ASCII unit separator.
LIST_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class LazyColumn:
    """A user's column, and `key`, the engine's column that holds it as numbers, booleans or text."""

    name: Hashable
    key: str
    dtype: Any

    @property
    def is_time(self) -> bool:
        return self.dtype in (nw.Date, nw.Datetime, nw.Duration, nw.Time)

    @property
    def is_number(self) -> bool:
        return self.dtype.is_numeric() or self.is_time

    @property
    def is_float(self) -> bool:
        return self.dtype.is_numeric() and not self.dtype.is_integer()

    @property
    def is_text(self) -> bool:
        return not self.is_number and self.dtype != nw.Boolean

    @property
    def is_list(self) -> bool:
        """Whether the cells are lists of text. `key` holds each list's elements, joined by `LIST_SEPARATOR`."""
        return isinstance(self.dtype, nw.List) and self.dtype.inner in (nw.String, nw.Categorical, nw.Enum)

    def restore_dtype(self, cells: pd.Series) -> pd.Series:
        """Convert cells of `key` to the pandas dtype of the user's column."""
        if self.is_list:
            return cells.astype(object).map(lambda text: text.split(LIST_SEPARATOR) if text else [], "ignore")
        if self.dtype == nw.Enum:
            categories = {str(category): category for category in self.dtype.categories}
            return (
                cells.astype(object)
                .map(categories)
                .astype(pd.CategoricalDtype(list(categories.values()), True))
            )
        if self.dtype == nw.Float32:
            return pd.Series(cells.to_numpy(dtype=np.float32, na_value=np.nan), cells.index)
        if self.dtype == nw.Boolean:
            return cells.astype("boolean" if cells.hasnans else bool)
        if not self.is_time:
            return cells
        microseconds = cells.astype("Int64").to_numpy(dtype=np.int64, na_value=np.iinfo(np.int64).min)
        times = pd.Series(microseconds.view("m8[us]" if self.dtype == nw.Duration else "M8[us]"), cells.index)
        if self.dtype == nw.Time:
            return times.dt.time
        zone = getattr(self.dtype, "time_zone", None)
        return times if zone is None else times.dt.tz_localize("UTC").dt.tz_convert(zone)
