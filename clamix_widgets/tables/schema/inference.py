"""Inference of a table's schema, in the same pass that encodes the table."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ...core.threads import MIN_THREADED_ROWS, map_threads
from ..frames import check_has_variables, to_frame, validate_exclude
from .checkboxes import infer_checkbox_options
from .columns import (
    Bins,
    ColumnExcludedError,
    EncodedColumn,
)
from .encoding_options import DEFAULT_BINS, EncodingOptions
from .factors import format_values
from .multiselect import infer_delimited_options
from .schema import EncodedTable, Schema, make_names_distinct
from .survey_text import split_question
from .variables import Variable, encode_options

__all__ = ["DEFAULT_BINS", "EncodingOptions", "encode_table", "infer_schema"]


def infer_schema(
    table: Any,
    *,
    column_types: Mapping[Hashable, str] | None = None,
    missing_values: Any = None,
    levels: Any = None,
    bins: int | Mapping[Hashable, Bins] = DEFAULT_BINS,
    include: Any = (),
    exclude: Any = (),
) -> Schema:
    """Infer the type, levels and bin edges of each column of a table.

    Parameters
    ----------
    table : DataFrame or array-like of shape (n_rows, n_columns)
        A pandas, Polars or Arrow table in memory, a 2-D array or a dict of columns.
    column_types : dict, optional
        ``{column: type}``, where type is "nominal", "ordered", "binary", "numeric", "date", "duration",
        "time", "multiselect" or "text". "numeric", "date", "duration" and "time" parse text.
    missing_values : dict or list, optional
        The values to treat as missing: ``{column: values}``, or one list for all columns.
    levels : dict or list, optional
        The order of levels, lowest first: ``{column: levels}``, or one rating scale for all text columns
        that use it. Other values come last, and make the variable nominal.
    bins : int or dict, default=6
        The approximate number of intervals of a numeric column, or ``{column: number or edges}``.
    include : list of column names, default=()
        Columns to keep even if they are constant or look like identifiers.
    exclude : list of column names, default=()
        Columns to exclude.

    Returns
    -------
    Schema
        The variables, and the reason for each exclusion.

    Examples
    --------
    >>> table = pd.DataFrame({"zip": [10115, 80331, 10115], "trust": ["Low", "High", "Don't know"]})
    >>> schema = infer_schema(
    ...     table,
    ...     column_types={"zip": "nominal"},
    ...     missing_values={"trust": ["Don't know"]},
    ...     levels={"trust": ["Low", "High"]},
    ... )
    >>> [(variable.kind, variable.labels) for variable in schema.variables]
    [('nominal', ('10115', '80331')), ('ordered', ('Low', 'High'))]
    """
    frame = to_frame(table)
    excluded = dict.fromkeys(validate_exclude(exclude, include, frame.columns), "listed in exclude")
    overrides = {"column_types": column_types, "missing_values": missing_values, "levels": levels}
    encoded = encode_table(frame, bins, include=include, skip=excluded, **overrides)
    return Schema(encoded.variables, encoded.excluded | excluded)


def encode_table(
    table: Any,
    bins: int | Mapping[Hashable, Bins] = DEFAULT_BINS,
    *,
    schema: Schema | None = None,
    include: Any = (),
    skip: Collection[Hashable] = (),
    allow_empty: bool = False,
    **overrides: Any,
) -> EncodedTable:
    """Encode each column by its variable in `schema`, or else by an inferred one.

    Columns in `skip`, such as the labels, are neither encoded nor reported as excluded. `overrides` are
    the `column_types`, `missing_values` and `levels` of `infer_schema`. A table without any variable is an
    error, unless `allow_empty`.

    >>> table = pd.DataFrame({"id": [1, 2, 3], "fuel": ["gas", None, "diesel"], "doors": [2, 4, 4]})
    >>> encoded = encode_table(table)
    >>> encoded.variables[-1].labels, encoded.codes[-1].tolist(), list(encoded.excluded)
    (('2', '4'), [0, 1, 1], ['id'])
    """
    frame = to_frame(table)
    options = EncodingOptions.from_arguments(bins, include, frame.columns, schema=schema, **overrides)
    columns = {name: column for name, column in frame.items() if name not in skip}
    fixed = _restrict_schema(options.schema, columns, frame.columns).encode(frame)
    encoded_by_name = dict(zip(fixed.schema, zip(fixed.variables, fixed.codes, strict=True), strict=True))
    questions = frame.attrs.get("questions", {})
    declared_sets = [
        {**declared, "label": declared["label"] or name}
        for name, declared in frame.attrs.get("multiple_response_sets", {}).items()
        if not any(options.get_fixed(each) or options.column_types.get(each) for each in declared["columns"])
    ]
    choices = _encode_choices(columns, declared_sets, fixed.schema, options.missing_values)

    def encode_or_exclude(name: Hashable) -> list[EncodedColumn] | str:
        if fixed.variables and (names := fixed.schema.get_names([name])):
            return [encoded_by_name[each] for each in names if fixed.schema[each].column == name]
        if isinstance(reason := options.get_fixed(name), str):
            return reason
        if name in choices:
            return choices[name]
        try:
            return options.encode_variables(name, columns[name], questions.get(name, ""))
        except ColumnExcludedError as error:
            return options.validate_exclusion(name, str(error))

    results = map_threads(encode_or_exclude, list(columns), parallel=len(frame) > MIN_THREADED_ROWS)
    included = [pair for result in results if not isinstance(result, str) for pair in result]
    excluded = {
        name: result for name, result in zip(columns, results, strict=True) if isinstance(result, str)
    }
    if not allow_empty:
        check_has_variables(included, excluded, len(frame))
    variables = make_names_distinct((variable for variable, _ in included), frame.columns)
    codes_by_name = {variable.name: codes for variable, (_, codes) in zip(variables, included, strict=True)}
    inferred = {
        each.name: _add_question(each, questions) for each in variables if each.name not in fixed.schema
    }
    checkboxes = Schema(
        tuple(
            infer_checkbox_options(
                [each for name, each in inferred.items() if options.column_types.get(name) is None],
                {name: questions.get(name) or name for name in frame.columns},
                declared_sets,
            )
        )
    )
    codes_by_name.update(zip(checkboxes, checkboxes.encode(frame).codes, strict=True))
    inferred.update(zip(checkboxes, checkboxes.variables, strict=True))
    variables = _make_titles_distinct([inferred.get(each.name, each) for each in variables], fixed.schema)
    encoded = EncodedTable(variables, tuple(codes_by_name.values()), frame.index, excluded, fixed.unseen)
    if options.shared_levels:
        # Raises if no column uses the scale.
        encoded.schema.find_rating_scale(levels=options.shared_levels)
    return encoded


def _restrict_schema(schema: Schema, columns: Collection[Hashable], table_columns: pd.Index) -> Schema:
    """Select the variables of `columns`. A question loses those of its columns that the table lacks."""
    variables = []
    for variable in (each for each in schema.variables if each.column in columns):
        if option := variable.option:
            present = tuple(name for name in option.option_set.columns if name in table_columns)
            variable = replace(
                variable, option=replace(option, option_set=replace(option.option_set, columns=present))
            )
        variables.append(variable)
    return Schema(tuple(variables))


def _encode_choices(
    columns: Mapping[Hashable, pd.Series],
    declared_sets: Sequence[Mapping[str, Any]],
    fixed: Schema,
    missing_values: Mapping[Hashable, tuple],
) -> dict[Hashable, list[EncodedColumn]]:
    """Encode SPSS sets in which each column holds one choice. All options belong to a set's first column."""
    result: dict[Hashable, list[EncodedColumn]] = {}
    for declared in declared_sets:
        members = {name: columns[name] for name in declared["columns"] if name in columns}
        if declared["counted_values"] is not None or not members or fixed.get_names(members):
            continue
        masked_values = tuple(
            dict.fromkeys(value for name in members for value in missing_values.get(name, ()))
        )
        if options := infer_delimited_options(members, declared["label"], "", masked_values):
            result |= {name: [] for name in members}
            result[next(iter(members))] = list(zip(options, encode_options(options, members), strict=True))
    return result


def _add_question(variable: Variable, questions: Mapping[Hashable, Any]) -> Variable:
    """Set the question of `variable`, with its item first."""
    if variable.option is not None or not questions.get(variable.name):
        return variable
    item, group = split_question(questions[variable.name])
    return replace(variable, question=f"{item} ({group})" if group else item)


def _make_titles_distinct(variables: Sequence[Variable], fixed: Schema) -> tuple[Variable, ...]:
    """Put the column name in each title that reads like another, unless the variable is in `fixed`."""
    titles = [" ".join(variable.title.split()) for variable in variables]
    title_counts = Counter(titles)

    def add_name(variable: Variable) -> Variable:
        if variable.question:
            return replace(variable, question=f"{variable.name} ({variable.question})")
        return (
            replace(variable, question=labels[variable.name])
            if labels[variable.name] != str(variable.name)
            else variable
        )

    duplicates = [each.name for each, title in zip(variables, titles, strict=True) if title_counts[title] > 1]
    labels = dict(zip(duplicates, format_values(duplicates), strict=True))
    return tuple(
        add_name(each) if each.name in labels and each.name not in fixed else each for each in variables
    )
