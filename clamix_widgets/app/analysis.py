"""Table loading and request handling, shared by the command line and the dashboard."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.sampling import sample_row_indices
from ..io.files import read_table
from ..tables.schema.inference import infer_schema
from ..tables.schema.schema import Schema
from ..tables.schema.survey_tools import find_metadata_columns
from .request import AnalysisRequest

_WEIGHT_COLUMN_NAMES = ("weight", "weights", "wt", "wgt")
_MAX_PROPOSAL_ROWS = 2_000


def load_table(source: Any, **options: Any) -> pd.DataFrame:
    """Call `read_table`, convert the column names to strings, and move a stored index to columns."""
    table = read_table(source, **options)
    if not isinstance(table.index, pd.RangeIndex):
        index_names = [name for name in table.index.names if name is not None and name not in table.columns]
        table = table.reset_index(index_names).reset_index(drop=True)
    table.columns = pd.Index(map(str, table.columns))
    return table


def detect_survey_weights(table: pd.DataFrame, request: AnalysisRequest) -> AnalysisRequest:
    """Return `request` with `weights` set, if it has none and an input column contains survey weights."""
    for name in request.get_inputs(list(table.columns)) if request.weights is None else ():
        if name.lower() in _WEIGHT_COLUMN_NAMES and name not in request.included:
            column = table[name]
            # Survey weights have mean 1, which distinguishes them from the weight of a car or a patient.
            if column.dtype.kind == "f" and column.ge(0).all() and abs(column.mean() - 1) < 0.05:
                return replace(request, weights=name)
    return request


def propose_background(table: pd.DataFrame, request: AnalysisRequest) -> tuple[AnalysisRequest, list[str]]:
    """Make the inputs that the schema proposes background, unless they are included. Also return their names."""
    proposed_names = set(find_metadata_columns(table.columns))
    if request.labels is None:
        # A sample spares a pass over the rows. If it has no variable, the analysis reports that.
        with suppress(ValueError):
            sample = table.take(sample_row_indices(len(table), _MAX_PROPOSAL_ROWS))
            proposed_names |= infer_schema(sample).background.keys()
    inputs = [name for name in request.get_inputs(list(table.columns)) if name not in request.included]
    names = [name for name in inputs if name in proposed_names]
    return replace(request, background=[*request.background, *names]), names


def format_report_title(file_name: str) -> str:
    """Return the default report title for `file_name`."""
    return f"Clusters in {Path(file_name).stem}"


def build_arguments(table: Any, request: AnalysisRequest, segmentation: Any = None) -> dict[str, Any]:
    """Validate `request` against `table`, and convert it to keyword arguments of `explore` and `build_profile`.

    The clusters come from the labels column, or else from `segmentation`, or else from the method.
    """
    columns = list(table.columns)
    request.validate(columns)
    inputs = request.get_inputs(columns)
    labels = segmentation if request.labels is None else request.labels
    if not inputs and labels is None:
        raise ValueError("No column has the role input. Clustering requires at least one input column.")
    arguments: dict[str, Any] = {
        "weights": request.weights,
        "inputs": inputs if labels is None or (request.labels is not None and request.background) else None,
        "outcomes": list(request.outcomes),
        "bins": request.bins,
        "include": list(request.included),
        "exclude": list(request.ignored),
    }
    levels: Any = request.column_levels or request.levels
    is_rating_fit = labels is None and request.method == "ratings"
    if request.levels and (is_rating_fit or request.column_levels):
        schema = infer_request_schema(table, request, request.levels)
        scale = schema.find_rating_scale(inputs if is_rating_fit else None, request.levels)
        # In a rating fit, the declared scale selects the items, and also applies to those that are numeric.
        items = [name for name in (scale.items if scale else ()) if is_rating_fit or not schema[name].axis]
        levels = {**dict.fromkeys(items, request.levels), **request.column_levels}
        if is_rating_fit:
            arguments["inputs"] = items
    if levels or request.has_overrides:
        arguments["schema"] = infer_request_schema(table, request, levels)
    if labels is not None:
        return arguments | {"labels": labels}
    return arguments | {"method": request.method, "n_clusters": request.n_clusters}


def infer_request_schema(table: pd.DataFrame, request: AnalysisRequest, levels: Any) -> Schema:
    """Infer the schema of `table` with `levels` and with the other overrides in `request`."""
    return infer_schema(
        table,
        column_types=request.column_types,
        missing_values=request.missing_values,
        levels=levels or None,
        bins=request.bins,
        include=list(request.included),
    )
