"""The setup dialog's form: a table's schema and a request as JSON, and a submitted form as a request."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..cluster.registry import METHODS
from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_list
from ..tables.schema.columns import COLUMN_TYPES
from ..tables.schema.schema import Schema
from .analysis import detect_survey_weights, infer_request_schema, propose_background
from .column_summaries import summarize_columns
from .messages import reword_message
from .request import OVERRIDE_FIELDS, AnalysisRequest

_LABEL_COLUMN_NAMES = ("cluster", "segment")
_MAX_LISTED_COLUMNS = 3
_TYPE_LABELS = {
    "nominal": "categories",
    "ordered": "ordered levels",
    "binary": "yes/no",
    "numeric": "number",
    "multiselect": "multi-select",
    "text": "free text",
}
# The page's name for each override of a column, and the request's.
_FIELD_BY_OVERRIDE = dict(zip(("type", "levels", "missing_values"), OVERRIDE_FIELDS, strict=True))
EMPTY_FORM: dict[str, Any] = {
    **dict.fromkeys(["size", "segmentation_name"], ""),
    **dict.fromkeys(["notes", "columns", "column_types", "methods"], ()),
    "has_fixed_roles": False,
    "choices": {"method": "", "n_clusters": None},
    "scale": None,
}


def suggest_request(
    table: pd.DataFrame, previous: AnalysisRequest | None = None, previous_columns: Container[str] = ()
) -> AnalysisRequest:
    """Keep the `previous` roles of the `previous_columns` that remain, and suggest roles for the others."""
    request = (previous or AnalysisRequest()).select_columns(set(table.columns))
    new_names = [name for name in request.get_inputs(list(table.columns)) if name not in previous_columns]
    column_by_key = {name.lower(): name for name in new_names}
    if request.labels is None:
        labels = next((column_by_key[key] for key in _LABEL_COLUMN_NAMES if key in column_by_key), None)
        request = replace(request, labels=labels)
    # Proposals skip included columns.
    kept_names = [name for name in table.columns if name in previous_columns]
    proposal = replace(request, included=[*request.included, *kept_names])
    proposal, _ = propose_background(table, detect_survey_weights(table, proposal))
    return replace(proposal, included=request.included)


def build_form_data(table: Any, request: AnalysisRequest) -> tuple[dict[str, Any], Schema]:
    """Return the parts of the dialog's `FormState` that describe `table` and `request`, and the schema."""
    schema = None
    if request.has_overrides:
        schema = infer_request_schema(table, replace(request, included=()), request.column_levels)
    # A profile of one cluster infers the schema and counts the values in one pass, for any type of table.
    profile = ClusterProfile(table, np.zeros(len(table), int), bins=request.bins, schema=schema)
    schema, has_row_values = profile.schema, profile.source.has_row_values
    attributes = table.attrs if has_row_values else {}
    summaries = summarize_columns(profile, list(table.columns), attributes)
    roles: dict[Any, str | None] = {
        name: _get_default_role(schema, name) for name in schema.excluded if name not in request.included
    }
    for role, names in request.columns_by_role.items():
        # A proposal does not bring back an excluded column, such as a survey tool's response ID.
        roles |= {name: role for name in names if role != "background" or name not in roles}
    methods = [
        {
            "name": name,
            "title": method.title,
            "summary": method.summary,
            "accepts_n_clusters": method.accepts_n_clusters,
            "disabled_reason": ""
            if has_row_values or method.accepts_distributions
            else "Needs a table of rows.",
        }
        for name, method in METHODS.items()
    ]
    notes = [reword_message(note, "form") for note in attributes.get("notes", ())]
    if proposed := [str(name) for name in schema.background if roles.get(name) == "background"]:
        remainder = [f"{len(proposed) - _MAX_LISTED_COLUMNS} more"] * (len(proposed) > _MAX_LISTED_COLUMNS)
        listed_names = format_list(proposed[:_MAX_LISTED_COLUMNS] + remainder)
        notes.insert(0, f"Proposed as background, being survey metadata or non-answers: {listed_names}.")
    form_data = {
        "size": f"{format_count(len(table), profile.unit_name)}, {format_count(len(table.columns), 'columns')}",
        "notes": notes,
        "has_fixed_roles": not has_row_values,
        "columns": [
            {
                "name": name,
                "role": roles.get(name, "input"),
                "overrides": _get_overrides(request, name),
                **summary,
            }
            for name, summary in summaries.items()
        ],
        "column_types": [(name, _TYPE_LABELS.get(name, name)) for name in COLUMN_TYPES],
        "methods": methods,
        "choices": {"method": request.method, "n_clusters": request.n_clusters},
        "scale": _build_scale_field(schema, request),
    }
    return form_data, schema


def parse_form(form: dict[str, Any], schema: Schema, bins: int) -> AnalysisRequest:
    """Convert the values of a `form` that displayed `schema` to a request."""
    # The default role of an excluded column is omitted, so that the profile keeps the reason for its exclusion.
    roles = {
        column["name"]: column["role"]
        for column in form["columns"]
        if column["role"] != _get_default_role(schema, column["name"])
    }

    def find_columns(*selected_roles: str) -> list[str]:
        return [name for name, role in roles.items() if role in selected_roles]

    overrides: dict[str, Any] = {
        field: {column["name"]: column[key] for column in form["columns"] if column.get(key)}
        for key, field in _FIELD_BY_OVERRIDE.items()
    }
    return AnalysisRequest(
        labels=next(iter(find_columns("labels")), None),
        weights=next(iter(find_columns("weights")), None),
        background=find_columns("background"),
        outcomes=find_columns("outcome"),
        ignored=find_columns("ignored"),
        included=[name for name in find_columns("input", "background", "outcome") if name in schema.excluded],
        method=form["method"],
        n_clusters=form["n_clusters"],
        levels=form["levels"],
        bins=bins,
        **overrides,
    )


def _get_default_role(schema: Schema, name: Any) -> str | None:
    """Return the role that an excluded column has unless it is included, and None for other columns."""
    if name not in schema.excluded:
        return None
    return "background" if name in schema.text_columns else "ignored"


def _get_overrides(request: AnalysisRequest, name: Any) -> dict[str, Any]:
    values = {key: getattr(request, field).get(name) for key, field in _FIELD_BY_OVERRIDE.items()}
    return {key: value for key, value in values.items() if value}


def _build_scale_field(schema: Schema, request: AnalysisRequest) -> dict[str, Any] | None:
    """Return the requested rating scale, or else the most common text scale that has no declared order."""
    if request.levels:
        return {"title": "Treat as a scale", "levels": list(request.levels), "is_enabled": True}
    scale = schema.find_rating_scale()
    if scale is None or not scale.is_text:
        return None
    title = f"Treat as a scale ({len(scale.items):,} columns)"
    is_enabled = scale.is_certain and request.levels is None
    return {"title": title, "levels": list(map(str, scale.levels)), "is_enabled": is_enabled}
