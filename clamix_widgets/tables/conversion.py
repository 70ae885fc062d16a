"""Conversion of in-memory Polars and Arrow tables to pandas, with few copies."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
lazy import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from ..core.threads import MIN_THREADED_ROWS, map_threads
from .distinct import find_used_codes, natural_sort_key
from .limits import MAX_EXACT_INTEGER


def convert_to_pandas(table: Any) -> pd.DataFrame | None:
    """Convert another library's table to pandas. Return None if narwhals does not recognize `table`."""
    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("This needs a table in memory, and got a lazy one. Collect it, or a sample, first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    native = frame.to_native()
    if frame.implementation.is_polars():
        columns = map_threads(
            _convert_polars_column, native.get_columns(), parallel=len(frame) > MIN_THREADED_ROWS
        )
        return pd.DataFrame(dict(zip(frame.columns, columns, strict=True)), copy=False)
    if frame.implementation.is_pyarrow():
        converted = native.to_pandas(date_as_object=False, split_blocks=True)
        for name, column in zip(native.column_names, native.columns, strict=True):
            if name in converted and _loses_digits(column):
                converted[name] = _convert_integers(column)
        return converted
    return frame.to_pandas()


def _loses_digits(column: Any) -> bool:
    """Return whether an Arrow column has nulls, which make it float64 in pandas, and integers too long for that."""
    if not (pa.types.is_integer(column.type) and 0 < column.null_count < len(column)):
        return False
    return any(abs(end) > MAX_EXACT_INTEGER for end in pc.min_max(column).as_py().values())


def _convert_integers(column: Any) -> Any:
    """Convert an Arrow column of 64-bit integers to a nullable pandas array."""
    return column.to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
    ).array


def _convert_polars_column(column: Any) -> pd.Series:
    """Convert categoricals by their codes, which is many times faster than Polars' own conversion."""
    if column.dtype in (pl.Int128, pl.UInt128):
        # Neither Arrow nor NumPy has 128-bit integers.
        narrowed = column.cast(pl.Int64, strict=False)
        if narrowed.null_count() > column.null_count():
            return pd.Series(column.to_list(), dtype=object)
        column = narrowed
    if column.dtype.is_integer() and column.has_nulls() and _loses_digits(column.to_arrow()):
        return pd.Series(_convert_integers(column.to_arrow()))
    if column.dtype not in (pl.Categorical, pl.Enum) or column.null_count() == len(column):
        return column.to_pandas()
    physical = column.to_physical()
    null_code = physical.max() + 1
    codes = (physical.cast(pl.UInt32).fill_null(null_code) if column.has_nulls() else physical).to_numpy()
    if column.dtype == pl.Enum:
        codes = _renumber_codes(codes, range(null_code), null_code)
        return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list(), ordered=True))
    # All Polars categoricals share one numbering, in order of first appearance.
    uniques = column.head(4096).drop_nulls().unique()
    if len(uniques) < find_used_codes(codes, null_code).sum():
        uniques = column.drop_nulls().unique()
    code_by_name = dict(zip(uniques.to_list(), uniques.to_physical().to_list(), strict=True))
    names = sorted(code_by_name, key=natural_sort_key)
    codes = _renumber_codes(codes, [code_by_name[name] for name in names], null_code)
    return pd.Series(pd.Categorical.from_codes(codes, names))


def _renumber_codes(codes: np.ndarray, order: Sequence[int], null_code: int) -> np.ndarray:
    """Replace each code by its index in `order`, and `null_code` by -1."""
    lookup = np.full(null_code + 1, -1, np.min_scalar_type(-len(order)))
    lookup[order] = np.arange(len(order))
    return lookup.take(codes)
