"""The description of each column in the setup dialog: how it was read, and its values."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..explain.profile import ClusterProfile
from ..explain.wording import format_count, format_percent
from ..tables.schema.factors import normalize_value
from ..tables.schema.variables import Variable

_MAX_HISTOGRAM_BARS = 12
_MAX_LISTED_VALUES = 8
_MAX_EDITABLE_LEVELS = 60
# Survey tools without a header row of wording number a question's items, as in q7_1 and q7_2.
_NUMBERED_ITEM = re.compile(r"(.*\d)[_.]\d+")
_EMPTY_SUMMARY = frozendict(group="", note="", values="", shares=(), missing="", levels=())


def summarize_columns(
    profile: ClusterProfile, columns: Sequence[str], attributes: Mapping[Hashable, Any]
) -> dict[Hashable, dict[str, Any]]:
    """Describe each of `columns` for the page's `Column`, from a `profile` of one cluster.

    `attributes` are the table's `attrs`, which have the wording of its columns.
    """
    schema = profile.schema
    questions, header_groups = attributes.get("questions", {}), attributes.get("header_groups", {})
    variables_by_column: dict[Hashable, list[Variable]] = {}
    for variable in schema.variables:
        option = variable.option if variable.name != variable.column else None
        for column in option.option_set.columns if option else [variable.name]:
            variables_by_column.setdefault(column, []).append(variable)
    summaries: dict[Hashable, dict[str, Any]] = {}
    for name in columns:
        match variables_by_column.get(name, []):
            case [] if name in schema.text_columns:
                summary = {"kind": "text", "note": "described by its most specific words"}
            case []:
                summary = {"kind": "excluded", "values": schema.excluded.get(name, "")}
            case [variable] if variable.name == name:
                summary = _summarize_variable(variable, profile.counts(name)[0])
            case options:
                summary = _summarize_options(options, np.array([profile.counts(o.name)[0] for o in options]))
        summary = summaries[name] = {
            **_EMPTY_SUMMARY,
            "item": name,
            "question": questions.get(name) or "",
            **summary,
        }
        numbered_item = _NUMBERED_ITEM.fullmatch(name)
        summary["group"] = (
            header_groups.get(name) or summary["group"] or (numbered_item[1] if numbered_item else "")
        )
    item_counts = Counter(summary["group"] for summary in summaries.values())
    for summary in summaries.values():
        if item_counts[summary["group"]] == 1:
            summary["group"] = ""
    return summaries


def _summarize_options(options: Sequence[Variable], counts: np.ndarray) -> dict[str, Any]:
    """Describe a column of multi-select answers. `counts` has the shape (n_options, 3)."""
    codes = np.argsort(-counts[:, 1], kind="stable")
    return {
        "kind": "multi-select",
        "group": options[0].item_and_group[1],
        "values": _format_values([options[code].item_and_group[0] for code in codes]),
        "shares": (counts[codes[:_MAX_HISTOGRAM_BARS], 1] / counts[0].sum()).round(4).tolist(),
        "missing": _format_missing_share(counts[0]),
    }


def _list_levels(variable: Variable) -> list[dict[str, Any]]:
    """List the values that the column editor can reorder or mark as missing, or none if there are too many."""
    values = (*variable.values, *variable.missing_values)
    is_editable = 0 < len(variable.values) <= _MAX_EDITABLE_LEVELS and variable.kind != "distribution"
    if (
        variable.option
        or not is_editable
        or not all(isinstance(value, str | int | float) for value in values)
    ):
        return []
    labels = (*variable.labels, *map(str, variable.missing_values))
    statuses = ["level"] * variable.n_answer_levels
    statuses += ["off_scale"] * (variable.missing_code - len(statuses)) + ["missing"] * len(
        variable.missing_values
    )
    return [
        {
            "value": value if isinstance(value, bool) else str(normalize_value(value)),
            "label": label,
            "status": status,
        }
        for value, label, status in zip(values, labels, statuses, strict=True)
    ]


def _format_values(labels: Sequence[str]) -> str:
    return ", ".join(labels[:_MAX_LISTED_VALUES]) + ", …" * (len(labels) > _MAX_LISTED_VALUES)


def _format_missing_share(counts: np.ndarray) -> str:
    return format_percent(counts[-1] / counts.sum()) if counts[-1] else ""


def _summarize_variable(variable: Variable, counts: np.ndarray) -> dict[str, Any]:
    shares, codes = counts[:-1] / counts.sum(), np.arange(len(variable.labels))
    if variable.kind == "nominal" and not variable.n_scale_levels:
        codes = np.argsort(-shares, kind="stable")
    shares = shares[codes]
    values = _format_values([variable.labels[code] for code in codes])
    if variable.kind == "interval":
        edges = np.array(variable.edges)
        values = f"{variable.format_number(edges[0])} to {variable.format_number(edges[-1])}"
        shares = _rebin_to_equal_width(edges, shares, variable.robust_range)
    elif variable.kind == "distribution":
        chunks = np.array_split(shares, min(_MAX_HISTOGRAM_BARS, len(shares)))
        shares = np.array([chunk.mean() for chunk in chunks])
    item, group = variable.item_and_group
    return {
        "question": variable.question if variable.question != variable.name else "",
        "item": item if group else variable.title,
        "group": group,
        "note": variable.background_reason,
        "kind": _format_kind(variable),
        "values": values,
        "shares": shares[:_MAX_HISTOGRAM_BARS].round(4).tolist(),
        "missing": _format_missing_share(counts),
        "levels": _list_levels(variable),
    }


def _rebin_to_equal_width(
    edges: np.ndarray, shares: np.ndarray, value_range: tuple[float, float] | None
) -> np.ndarray:
    """Interpolate `shares` onto equal-width bins, because the bars of quantile bins all have the same height."""
    low, high = value_range or (edges[0], edges[-1])
    inner_edges = np.linspace(low, high, _MAX_HISTOGRAM_BARS + 1)[1:-1]
    cumulative_shares = np.interp(inner_edges, np.clip(edges, low, high), np.append(0, np.cumsum(shares)))
    return np.nan_to_num(np.diff([0, *cumulative_shares, shares.sum()]))


def _format_kind(variable: Variable) -> str:
    if variable.is_checkbox:
        return "checkbox"
    if variable.kind in ("binary", "distribution"):
        return "yes/no" if variable.kind == "binary" else "counts"
    if variable.axis is not None:
        return variable.axis.name
    return format_count(len(variable.labels), "levels" if variable.kind == "ordered" else "values")
