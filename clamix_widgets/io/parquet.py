"""Parquet reader. The file stores its column types, so none is inferred."""

import io
from pathlib import Path

import pandas as pd
import pyarrow

from .cells import mask_missing_values
from .options import ReadOptions
from .result import OriginalCells, ReadResult


def read_parquet(source: Path | bytes, options: ReadOptions) -> ReadResult:
    """Read a Parquet file. Of `options`, only `missing` applies."""

    def read(**arguments: str) -> pd.DataFrame:
        file = source if isinstance(source, Path) else io.BytesIO(source)
        try:
            return pd.read_parquet(file, engine="pyarrow", **arguments)
        except pyarrow.ArrowException as error:
            raise ValueError(f"The file is not a readable Parquet file ({error}).") from None

    table = read()
    for name in table.columns if options.missing else ():
        table[name] = mask_missing_values(table[name], options)

    def load_original() -> OriginalCells:
        stored = read()
        # NumPy has no missing integer, so the default dtypes round long integers to floats.
        for name, column in read(dtype_backend="numpy_nullable").items():
            if column.dtype.kind in "iu" and stored[name].dtype.kind == "f":
                stored[name] = column.array
        return OriginalCells(stored)

    return ReadResult(table, load_original)
