"""The variables of a table, and a table encoded by them."""

import os
import warnings
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.threads import BLOCK_ROWS, map_threads
from ..frames import check_has_variables, to_frame, validate_column_names
from ..limits import format_truncated_list
from .options import OptionSet
from .scales import RatingScale, find_rating_scale
from .serialization import deserialize_value, deserialize_variable, serialize_value, serialize_variable
from .variables import Variable, encode_cells, encode_options

TEXT_REASON = "free text: only terms that differ between the clusters are shown"
_PACKAGE_DIRECTORY = f"{Path(__file__).parents[2]}{os.sep}"
# Code that encodes many batches switches the warning off. `warnings.catch_warnings` is not thread-safe.
REPORT_UNSEEN_VALUES = ContextVar("report_unseen_values", default=True)


class UnseenValueWarning(UserWarning):
    """A table has values that are not levels of the schema's variables.

    Parameters
    ----------
    *args : tuple
        The message.
    **kwargs : dict
        Passed to `UserWarning`.
    """


@dataclass(frozen=True, repr=False)
class Schema:
    """The immutable description of a table's columns, from `infer_schema`.

    It is applied unchanged to new rows and subsets. ``schema[name]`` is the `Variable` of a column, and
    iteration yields the variables' names. A multi-select column has a variable "column: option" for each option.

    Parameters
    ----------
    variables : tuple of Variable
        One for each described column, in table order.
    excluded : mapping, default={}
        The reason for the exclusion of each other column.

    Examples
    --------
    >>> from clamix_widgets.tables.schema.inference import infer_schema
    >>> schema = infer_schema(pd.DataFrame({"smoker": [True, False, True]}))
    >>> schema.encode(pd.DataFrame({"smoker": ["No", "Yes"]})).codes[0].tolist()
    [0, 1]
    """

    variables: tuple[Variable, ...]
    excluded: Mapping[Hashable, str] = frozendict()

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", tuple(self.variables))
        object.__setattr__(self, "excluded", frozendict(self.excluded))

    @cached_property
    def _variable_by_name(self) -> dict[Hashable, Variable]:
        return {variable.name: variable for variable in self.variables}

    def __getitem__(self, name: Hashable) -> Variable:
        if name not in self:
            reason = self.excluded.get(name, f"the variables are {format_truncated_list(self, 12)}")
            raise KeyError(f"{name!r} is not a variable of the schema ({reason}).")
        return self._variable_by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self._variable_by_name

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._variable_by_name)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        return f"<Schema: {len(self):,} variables ({format_truncated_list(self)}), {len(self.excluded):,} excluded>"

    @property
    def names(self) -> tuple[Hashable, ...]:
        """The names of the variables."""
        return tuple(self)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The columns that `encode` reads."""
        groups = (each.option.option_set.columns if each.option else (each.name,) for each in self.variables)
        return tuple(dict.fromkeys(chain.from_iterable(groups)))

    @property
    def background(self) -> dict[Hashable, str]:
        """The columns that are not clustering inputs by default, each with the reason."""
        return {each.column: each.background_reason for each in self.variables if each.background_reason}

    @property
    def text_columns(self) -> tuple[Hashable, ...]:
        """The excluded columns that hold free text, which a profile describes by their terms."""
        return tuple(name for name, reason in self.excluded.items() if reason == TEXT_REASON)

    @property
    def option_sets(self) -> dict[OptionSet, tuple[Hashable, ...]]:
        """The names of the variables of each set-valued question."""
        groups: dict[OptionSet, list[Hashable]] = {}
        for variable in self.variables:
            if variable.option is not None:
                groups.setdefault(variable.option.option_set, []).append(variable.name)
        return {option_set: tuple(names) for option_set, names in groups.items()}

    @cached_property
    def _names_by_column(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """The names of the variables that share a column, for each such column."""
        sets = self.option_sets.items()
        return {column: names for each, names in sets if each.kind != "checkboxes" for column in each.columns}

    def get_names(self, columns: Iterable[Hashable]) -> list[Hashable]:
        """List the variables of some columns.

        Parameters
        ----------
        columns : iterable of hashable
            Column names, or variable names. Others are ignored.

        Returns
        -------
        list
            The names of the variables, with every option of a multi-select column.
        """
        names = chain.from_iterable(self._names_by_column.get(column, (column,)) for column in columns)
        return [name for name in dict.fromkeys(names) if name in self]

    @property
    def question_groups(self) -> dict[str, tuple[Hashable, ...]]:
        """The column names of each question that several variables share."""
        groups: dict[str, list[Hashable]] = {}
        for variable in self.variables:
            groups.setdefault(variable.item_and_group[1], []).append(variable.name)
        return {question: tuple(names) for question, names in groups.items() if question and len(names) > 1}

    def select(self, names: Iterable[Hashable]) -> Schema:
        """Return the schema of a subset of the columns.

        Parameters
        ----------
        names : iterable of hashable
            Variables, multi-select columns or excluded columns.

        Returns
        -------
        Schema
            The variables in the order of `names`.
        """
        names = validate_column_names(
            "names", names, self._variable_by_name | self._names_by_column | dict(self.excluded)
        )
        excluded = {name: self.excluded[name] for name in names if name in self.excluded}
        return Schema(tuple(self[name] for name in self.get_names(names)), excluded)

    def drop(self, names: Collection[Hashable]) -> Schema:
        """Return the schema without some columns.

        Parameters
        ----------
        names : collection of hashable
            The columns to remove. Unknown names are ignored.

        Returns
        -------
        Schema
            The remaining variables and exclusions.
        """
        dropped: set[Hashable] = {names} if isinstance(names, str) else set(names)
        dropped.update(self.get_names(dropped))
        return self.select([name for name in (*self, *self.excluded) if name not in dropped])

    def encode(self, table: Any) -> EncodedTable:
        """Convert a table to the codes of this schema's variables.

        Parameters
        ----------
        table : DataFrame or array-like of shape (n_rows, n_columns)
            Columns are matched by name. Other columns are ignored.

        Returns
        -------
        EncodedTable
            The codes, and the counts of unseen values.

        Raises
        ------
        ValueError
            If a column is absent or cannot be converted.

        Warns
        -----
        UnseenValueWarning
            If a column has values that are not among its levels.
        """
        frame = to_frame(table)
        check_has_columns(frame, self.columns)
        pairs = [(variable, frame[variable.name]) for variable in self.variables if variable.option is None]
        results = map_threads(lambda pair: encode_cells(*pair), pairs, parallel=len(frame) > BLOCK_ROWS)
        codes_by_name, unseen = {}, {}
        for (variable, _), (codes, unseen_counts) in zip(pairs, results, strict=True):
            codes_by_name[variable.name] = codes
            if unseen_counts:
                unseen[variable.name] = unseen_counts
        for names in self.option_sets.values():
            codes_by_name.update(
                zip(names, encode_options([self[name] for name in names], frame), strict=True)
            )
        warn_unseen_values(unseen, len(frame))
        all_codes = tuple(codes_by_name[name] for name in self)
        return EncodedTable(self.variables, all_codes, frame.index, dict(self.excluded), unseen)

    def find_rating_scale(
        self, columns: Iterable[Hashable] | None = None, levels: Sequence[Any] = ()
    ) -> RatingScale | None:
        """Find the rating scale that the most variables share.

        Parameters
        ----------
        columns : iterable of hashable, optional
            The candidate items. By default, all variables.
        levels : sequence, default=()
            A declared scale, lowest first. It is an error if no candidate uses it.

        Returns
        -------
        RatingScale or None
            None if `levels` is empty and no two variables share a scale.
        """
        names = self.names if columns is None else columns
        return find_rating_scale([self[name] for name in names if name in self], levels)

    def to_dict(self) -> dict[str, Any]:
        """Serialize the schema.

        Returns
        -------
        dict
            Only JSON types, with no NaN or infinity.
        """
        return {
            "variables": [serialize_variable(variable) for variable in self.variables],
            "excluded": [[serialize_value(name), reason] for name, reason in self.excluded.items()],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Schema:
        """Restore a serialized schema.

        Parameters
        ----------
        data : dict
            The result of `to_dict`.

        Returns
        -------
        Schema
            A schema equal to the serialized one.
        """
        try:
            variables = tuple(map(deserialize_variable, data["variables"]))
            return cls(variables, {deserialize_value(name): reason for name, reason in data["excluded"]})
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"data is not a serialized Schema: {error!r}.") from error


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """A table as level codes.

    Parameters
    ----------
    variables : tuple of Variable
        The encoded columns.
    codes : tuple of ndarray of shape (n_rows,)
        Unsigned integer codes for each variable. Missing cells have ``variable.missing_code``.
    index : pandas.Index
        The row index.
    excluded : dict
        The reason for the exclusion of each other column.
    unseen : dict, default={}
        ``{column: {value: row count}}`` for the values that are not levels of a given schema.
    without_terms : EncodedTable, optional
        The table before the terms of its text columns were added.
    vocabularies : dict, default={}
        A cache of the terms of each text column, and their indicator matrix.
    """

    variables: tuple[Variable, ...]
    codes: tuple[np.ndarray, ...]
    index: pd.Index
    excluded: dict[Hashable, str]
    unseen: dict[Hashable, dict[Any, int]] = field(default_factory=dict)
    without_terms: EncodedTable | None = None
    vocabularies: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def schema(self) -> Schema:
        """The variables and exclusions."""
        return Schema(self.variables, self.excluded)

    def drop_columns(self, names: Collection[Hashable]) -> EncodedTable:
        """Return the table without some columns.

        Parameters
        ----------
        names : collection of hashable
            The columns to remove. At least one variable must remain.

        Returns
        -------
        EncodedTable
            A table that shares the remaining code arrays.
        """
        schema = self.schema.drop(names)
        check_has_variables(schema, schema.excluded, len(self))
        without_terms = self.without_terms and self.without_terms._select(
            self.without_terms.schema.drop(names)
        )
        return replace(self._select(schema), without_terms=without_terms)

    def _select(self, schema: Schema) -> EncodedTable:
        codes = tuple(codes for name, codes in zip(self.schema, self.codes, strict=True) if name in schema)
        unseen = {name: counts for name, counts in self.unseen.items() if name in schema}
        return replace(
            self, variables=schema.variables, codes=codes, excluded=dict(schema.excluded), unseen=unseen
        )


def make_names_distinct(variables: Iterable[Variable], columns: Iterable[Hashable]) -> tuple[Variable, ...]:
    """Rename each option whose generated name is that of one of `columns`, or of another option."""
    used_names, result = set(columns), []
    for variable in variables:
        while variable.name != variable.column and variable.name in used_names:
            variable = replace(variable, name=f"{variable.name}_")
        used_names.add(variable.name)
        result.append(variable)
    return tuple(result)


def check_has_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> None:
    """Raise a ValueError that lists those of `names` that are not columns of `frame`."""
    if absent := [name for name in names if name not in frame.columns]:
        raise ValueError(
            f"The table lacks {format_truncated_list(absent)}, which the schema was fitted on. Add these columns."
        )


def warn_unseen_values(unseen: Mapping[Hashable, Mapping[Any, int]], n_rows: int) -> None:
    """Issue one UnseenValueWarning for ``{column: {value: row count}}``, unless it is empty."""
    if not REPORT_UNSEEN_VALUES.get():
        return
    if details := [
        f"{name!r} in {sum(counts.values()):,} of {n_rows:,} rows ({format_truncated_list(counts)})"
        for name, counts in list(unseen.items())[:5]
    ]:
        warnings.warn(
            f"Values not in the schema: {'; '.join(details)}{'; and more' * (len(unseen) > 5)}. "
            "Unseen categories are treated as missing, and numbers as the nearest level.",
            UnseenValueWarning,
            skip_file_prefixes=(_PACKAGE_DIRECTORY,),
        )
