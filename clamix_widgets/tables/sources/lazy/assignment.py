"""Assignment of rows to clusters inside an engine, which calls a model's `predict` on batches."""

from functools import partial
from typing import Any

import narwhals as nw
import pandas as pd

from ...schema.schema import REPORT_UNSEEN_VALUES
from ..base import Labeler
from .columns import LazyColumn
from .table import LazyTable

_LABEL_KEY = "predicted"
# By NumPy dtype kind. Other labels are passed to the engine as text.
_LABEL_TYPES: dict[str, tuple[type, Any]] = {
    "i": (int, nw.Int64()),
    "u": (int, nw.Int64()),
    "f": (float, nw.Float64()),
}


def assign_clusters(
    table: LazyTable, labeler: Labeler, dtype: Any
) -> tuple[LazyTable, LazyTable, LazyColumn]:
    """Add a column with the predictions of `labeler`, whose pandas dtype is `dtype`.

    Return the table to count, an equal table for results that the user receives, and the new column.
    """
    label_type, label_dtype = _LABEL_TYPES.get(dtype.kind, (str, nw.String()))
    if isinstance(dtype, pd.CategoricalDtype):
        label_dtype = nw.Enum(dtype.categories)
    function = table.build_batch_function(
        partial(_predict_batch, labeler), {_LABEL_KEY: label_type}, labeler.get_input_columns(table.columns)
    )
    return (
        table.with_native(table.dialect.stream_batch_columns(table.native, function)),
        table.with_native(table.dialect.add_batch_columns(table.native, function)),
        LazyColumn(None, _LABEL_KEY, label_dtype),
    )


def _predict_batch(labeler: Labeler, batch: pd.DataFrame) -> pd.DataFrame:
    # The prediction for the sample has reported unseen values once.
    with REPORT_UNSEEN_VALUES.set(False):
        return pd.Series(labeler.predict_batch(batch)).to_frame()
