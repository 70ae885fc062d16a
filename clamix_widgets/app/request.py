"""The user's choice of column roles and method. No third-party package is imported, so `--help` is fast."""

import difflib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from ..cluster.registry import DEFAULT_METHOD, get_method

_MAX_LISTED_COLUMNS = 8
OVERRIDE_FIELDS = ("column_types", "column_levels", "missing_values")


@dataclass(frozen=True)
class AnalysisRequest:
    """The column roles and the method of one analysis. A column with no other role is an input.

    Parameters
    ----------
    labels : str, optional
        The column of cluster labels. If given, `method` is not used.
    weights : str, optional
        The column of row weights.
    background : sequence of str, default=()
        Columns that are profiled but not clustered on.
    outcomes : sequence of str, default=()
        Background columns that are summarized for every cluster.
    ignored : sequence of str, default=()
        Columns to exclude.
    included : sequence of str, default=()
        Columns to keep even if schema inference would exclude them, or propose them as background.
    method : str, default="auto"
        A name in the method registry.
    n_clusters : int, optional
        The number of clusters. By default, the method selects it.
    levels : sequence of str, optional
        The levels of a text rating scale, lowest first. Empty if the user declined the proposed scale.
    bins : int, default=6
        The number of intervals per numeric column.
    column_types, column_levels, missing_values : dict, default={}
        By column: the `column_types`, `levels` and `missing_values` of `infer_schema`.
    """

    labels: str | None = None
    weights: str | None = None
    background: Sequence[str] = ()
    outcomes: Sequence[str] = ()
    ignored: Sequence[str] = ()
    included: Sequence[str] = ()
    method: str = DEFAULT_METHOD
    n_clusters: int | None = None
    levels: Sequence[str] | None = None
    bins: int = 6
    column_types: Mapping[Any, str] = field(default_factory=dict)
    column_levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    missing_values: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    @property
    def columns_by_role(self) -> dict[str, Sequence[str]]:
        """The columns of each role other than "input"."""
        return {
            "labels": [] if self.labels is None else [self.labels],
            "weights": [] if self.weights is None else [self.weights],
            "background": self.background,
            "outcome": self.outcomes,
            "ignored": self.ignored,
        }

    @property
    def has_overrides(self) -> bool:
        """Whether a column has a type, a level order or missing values of its own."""
        return any(getattr(self, key) for key in OVERRIDE_FIELDS)

    def drop_overrides(self) -> Self:
        """Return a copy in which no column has a type, a level order or missing values of its own."""
        return replace(self, column_types={}, column_levels={}, missing_values={})

    def validate(self, columns: Sequence[str]) -> None:
        """Raise a ValueError for an unknown method, a name not in `columns`, or a column with two roles."""
        for name in chain(*self.columns_by_role.values(), self.included, self.column_types):
            if name not in columns:
                raise ValueError(f"There is no column {name!r}. {_format_suggestion(name, columns)}")
        role_by_name: dict[str, str] = {}
        for role, names in self.columns_by_role.items():
            for name in names:
                if role_by_name.setdefault(name, role) != role:
                    raise ValueError(f"Column {name!r} cannot be both {role_by_name[name]} and {role}.")
        get_method(self.method)

    def get_inputs(self, columns: Sequence[str]) -> list[str]:
        """Return the items of `columns` that have no other role."""
        non_inputs = set(chain(*self.columns_by_role.values()))
        return [name for name in columns if name not in non_inputs]

    def select_columns(self, columns: Container[str]) -> Self:
        """Return a copy without the roles and overrides of the names that are not in `columns`."""
        changes: dict[str, Any] = {
            **{key: None for key in ("labels", "weights") if getattr(self, key) not in columns},
            **{
                key: [name for name in getattr(self, key) if name in columns]
                for key in ("background", "outcomes", "ignored", "included")
            },
            **{
                key: {name: value for name, value in getattr(self, key).items() if name in columns}
                for key in OVERRIDE_FIELDS
            },
        }
        return replace(self, **changes)


def _format_suggestion(name: str, columns: Sequence[str]) -> str:
    column_by_key = {column.casefold(): column for column in columns}
    matches = difflib.get_close_matches(name.casefold(), column_by_key, n=1)
    matches = matches or [key for key in column_by_key if name.casefold() in key]
    if matches:
        return f"Did you mean {column_by_key[matches[0]]!r}?"
    ending = ", ..." if len(columns) > _MAX_LISTED_COLUMNS else "."
    return f"The columns are {', '.join(map(repr, columns[:_MAX_LISTED_COLUMNS]))}{ending}"
