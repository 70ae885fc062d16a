"""The user's table with its original cells, plus a cluster column and membership probabilities."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ..explain.editing import create_segmentation
from ..explain.profile import ClusterProfile
from ..io.original import read_original_cells
from ..tables.frames import to_frame
from ..tables.sources.dispatch import open_table
from .arrow_cells import to_arrow


@dataclass(frozen=True, eq=False)
class ExportColumn:
    """One column of an exported table.

    Attributes
    ----------
    header : str
        The header cell. It need not be unique.
    cells : Series
        The values. Those of Polars, Arrow and DuckDB have an Arrow dtype, so that no type changes.
    number_formats : ndarray or None
        The Excel format code of each cell, if the column was read from a workbook.
    is_numeric_text : bool
        Whether `cells` is the text of a column that was read as numbers.
    """

    header: str
    cells: pd.Series
    number_formats: np.ndarray | None = None
    is_numeric_text: bool = False


@dataclass(frozen=True, eq=False)
class ExportTable:
    """The columns of an exported table, and each row's cluster index if it has a cluster column."""

    columns: list[ExportColumn]
    cluster_codes: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0].cells), len(self.columns)


def check_table_size(shape: tuple[int, int], format_name: str, max_rows: int, max_cells: int) -> None:
    """Raise if a table of this `shape` exceeds `max_rows` or `max_cells`."""
    n_rows, n_columns = shape
    if n_rows > max_rows or n_rows * n_columns > max_cells:
        raise ValueError(
            f"{n_rows:,} rows by {n_columns:,} columns exceeds the limit for {format_name}: {max_rows:,} rows and "
            f"{max_cells:,} cells. Write the rows to a .csv or .parquet file."
        )


def to_export_table(table: Any) -> ExportTable:
    """Fetch all rows of any `table`. A pandas index comes first, unless it is the default one."""
    if isinstance(table, ExportTable):
        return table
    frame = None if isinstance(table, pd.DataFrame) else nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame) and not frame.implementation.is_pandas():
        return ExportTable(
            _split_frame(frame.to_arrow().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))
        )
    table = open_table(table).collect()
    has_default_index = table.index.names == [None] and table.index.equals(pd.RangeIndex(len(table)))
    index_columns = (
        [] if has_default_index else _split_frame(table.iloc[:, :0].reset_index(allow_duplicates=True))
    )
    return ExportTable(index_columns + _restore_original_cells(table))


def append_columns(table: Any, columns: Mapping[str, Any]) -> ExportTable:
    """Append `columns` to `table`, by position. A name that is already in use gets a trailing underscore."""
    result = list(to_export_table(table).columns)
    for name, values in columns.items():
        while any(column.header == name for column in result):
            name += "_"
        result.append(ExportColumn(name, pd.Series(values)))
    return ExportTable(result)


def build_labeled_table(profile: ClusterProfile) -> ExportTable:
    """Return the profile's table with a cluster column, and a probability column for each cluster if known."""
    labels, columns = profile.labels, {}
    if isinstance(labels, pd.Series):
        inputs, cluster_codes = profile.rows.table, profile.rows.cluster_codes
        original = profile.source.original
        if profile.source.is_sparse:
            # A matrix is not exported, since that would make it dense.
            table = to_export_table(inputs.annotations)
        else:
            # The source's copy of a pandas table is isolated from the user's later edits.
            table = to_export_table(inputs if isinstance(original, pd.DataFrame) else original)
        if not (isinstance(inputs, pd.DataFrame) and _has_equal_values(inputs.get("cluster"), labels)):
            # A nullable dtype prevents a missing label from converting 3 to 3.0.
            columns["cluster"] = labels.convert_dtypes()
    else:
        table = to_export_table(labels)
        cluster_codes = _encode_label_column(profile, table)
        inputs = None
    segmentation = create_segmentation(profile)
    if segmentation.has_probabilities:
        # A model that supplied only its training labels may be unable to score the table.
        with suppress(ValueError):
            probabilities = segmentation.predict_proba(_to_model_input(table) if inputs is None else inputs)
            is_unassigned = profile.unassigned[cluster_codes]
            for label, column in probabilities.items():
                columns[f"probability {label}"] = np.where(is_unassigned, np.nan, column)
    return ExportTable(append_columns(table, columns).columns, cluster_codes)


def _format_header(name: Hashable) -> str:
    return ": ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def _split_frame(frame: pd.DataFrame) -> list[ExportColumn]:
    return [ExportColumn(_format_header(name), cells) for name, cells in frame.items()]


def _restore_original_cells(table: pd.DataFrame) -> list[ExportColumn]:
    """Split `table` into columns, with the cells of the file that it was read from, if any."""
    original = read_original_cells(table)
    if original is None:
        return _split_frame(table)
    return [
        ExportColumn(
            _format_header(original.headers.get(name, name)),
            cells,
            original.number_formats.get(name),
            is_numeric_text=table[name].dtype.kind in "iuf" and isinstance(cells.dtype, pd.StringDtype),
        )
        for name, cells in original.values.items()
    ]


def _has_equal_values(column: pd.Series | None, labels: pd.Series) -> bool:
    if column is None:
        return False
    first, second = (series.to_numpy(object, na_value=None) for series in (column, labels))
    return bool((first == second).all())


def _to_model_input(table: ExportTable) -> pd.DataFrame:
    """Convert the fetched rows of a lazy table to the dtypes that a model receives from an engine."""
    return to_frame(pa.table({column.header: to_arrow(column.cells) for column in table.columns}))


def _encode_label_column(profile: ClusterProfile, table: ExportTable) -> np.ndarray:
    """Return the cluster index of each row of a lazy table. After a merge, the engine may store labels as text."""
    index_by_text = {str(cluster): index for index, cluster in enumerate(profile.clusters)}
    column = next(column for column in reversed(table.columns) if column.header.rstrip("_") == "cluster")
    codes, labels = pd.factorize(column.cells, use_na_sentinel=False)
    indices = [index_by_text[x] if x in index_by_text else profile.get_cluster_index(x) for x in labels]
    return np.array(indices)[codes]
