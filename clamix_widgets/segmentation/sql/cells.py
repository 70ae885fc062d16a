"""The conversion of cells to the numbers and codes of a schema's variables, in SQL."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from ...tables.schema.axes import NumberAxis
from ...tables.schema.factors import normalize_value
from ...tables.schema.schema import Schema
from ...tables.schema.survey_text import parse_boolean
from ...tables.schema.variables import Variable
from .dialects import SOURCE
from .query import Query

_BOOLEAN_TEXTS = (("false", "no", "n", "f", "0", "0.0"), ("true", "yes", "y", "t", "1", "1.0"))


@dataclass(frozen=True, eq=False)
class Cells:
    """The columns of the user's table or, if `features` are given, those numbers of an earlier step."""

    query: Query
    features: Mapping[Hashable, str] | None = None
    input_step: str = "inputs"
    code_step: str = "codes"

    def read_number(self, variable: Variable) -> str:
        """Add the coordinate of `variable` on its axis, which is null if missing, and return its alias."""
        axis = variable.axis or NumberAxis()
        missing_numbers = [
            axis.to_numbers(pd.Series([key])).item()
            for key in map(normalize_value, variable.missing_values)
            if not isinstance(key, str) and isinstance(key, Real) == (axis.name == "number")
        ]
        return self.read_column(variable.column, axis, missing_numbers)

    def read_column(self, name: Hashable, axis: NumberAxis, missing_numbers: list[float]) -> str:
        """Add the column `name` as a double on `axis`, and return its alias."""
        dialect, cell = self.query.dialect, self._get_cell(name)
        if axis.name == "number":
            number = f"NULLIF({dialect.cast_to_double(cell)}, {dialect.cast_to_double("'NaN'")})"
        else:
            number = dialect.cast_to_double(dialect.convert_to_microseconds(cell, axis))
        for missing_number in missing_numbers:
            number = f"NULLIF({number}, {dialect.format_number(missing_number)})"
        return self.query.add_column(self.input_step, f"number {name}", number)

    def read_code(self, variable: Variable) -> str:
        """Add the code that `Variable.encode` gives, and return its alias."""
        if variable.kind == "distribution":
            raise ValueError(
                "to_sql needs one value in each cell, but the model was fitted on Distributions."
            )
        if variable.option is not None:
            cases = self._list_option_cases(variable)
        elif variable.axis is not None and (variable.kind != "binary" or self.features is not None):
            cases = self._list_number_cases(variable)
        else:
            cases = self._list_text_cases(variable)
        code = f"CASE {' '.join(f'WHEN {test} THEN {code}' for test, code in cases)} ELSE {variable.missing_code} END"
        return self.query.add_column(self.code_step, f"code {variable.name}", code if cases else "0")

    def format_empty_test(self, schema: Schema) -> str:
        """Format the condition that every variable of `schema` is missing or off its scale."""
        return " AND ".join(
            f"{self.read_number(each)} IS NULL"
            if each.intervals
            else f"{self.read_code(each)} >= {each.n_answer_levels}"
            for each in schema.variables
        )

    def _get_cell(self, name: Hashable) -> str:
        if self.features is not None:
            return self.features[name]
        if not isinstance(name, str):
            raise ValueError(
                f"to_sql needs column names that are text; got {name!r}. If the model was fitted on an array, "
                "fit it on a DataFrame."
            )
        return f"{SOURCE}.{self.query.dialect.quote_name(name)}"

    def _read_text(self, name: Hashable, *, trim: bool = True) -> str:
        text = self.query.dialect.cast_to_text(self._get_cell(name))
        text = self.query.dialect.trim_whitespace(text) if trim else text
        return self.query.add_column(self.input_step, f"text {name}", text)

    def _list_number_cases(self, variable: Variable) -> list[tuple[str, int]]:
        """List the conditions of the intervals, or of the nearest level."""
        number, format_number = self.read_number(variable), self.query.format_number
        if variable.intervals:
            limits = [("<=" if each.closed_right else "<", each.right) for each in variable.intervals[:-1]]
        else:
            coordinates = variable.coordinates
            if (np.diff(coordinates) < 0).any():
                return [(f"{number} = {format_number(x)}", code) for code, x in enumerate(coordinates)]
            limits = [("<=", midpoint) for midpoint in coordinates[:-1] / 2 + coordinates[1:] / 2]
        tests = [f"{number} {operator} {format_number(limit)}" for operator, limit in limits]
        return [(test, code) for code, test in enumerate([*tests, f"{number} IS NOT NULL"])]

    def _list_text_cases(self, variable: Variable) -> list[tuple[str, int]]:
        """List the spellings of each level. A number or a boolean is compared as text, whatever its SQL type."""
        texts = [value for value in variable.values if isinstance(value, str)]
        cases = []
        if len({text.strip() for text in texts}) < len(texts):
            cell = self._read_text(variable.column, trim=False)
            cases = [(self._format_membership(cell, [text]), variable.values.index(text)) for text in texts]
        cell = self._read_text(variable.column)
        code_by_text = {
            text: code
            for values in (variable.labels, variable.values)
            for code, value in enumerate(values)
            for text in _list_spellings(value)
        }
        missing_texts = [text for value in variable.missing_values for text in _list_spellings(value)]
        if missing_texts:
            cases.append((self._format_membership(cell, missing_texts), variable.missing_code))
        texts_by_code: dict[int, list[str]] = {}
        for text, code in code_by_text.items():
            texts_by_code.setdefault(code, []).append(text)
        cases += [(self._format_membership(cell, texts), code) for code, texts in texts_by_code.items()]
        if variable.kind == "binary":
            for code, texts_of_code in enumerate(_BOOLEAN_TEXTS):
                spellings = [text for text in texts_of_code if parse_boolean(normalize_value(text)) == code]
                spellings += [label.lower() for label in variable.labels if parse_boolean(label) == code]
                cases.append((self._format_membership(f"LOWER({cell})", spellings), code))
        return cases

    def _list_option_cases(self, variable: Variable) -> list[tuple[str, int]]:
        assert variable.option is not None
        option, option_set, dialect = variable.option, variable.option.option_set, self.query.dialect
        if option_set.kind == "list":
            cell = self._get_cell(variable.column)
            tests = [dialect.find_element(cell, str(option.value)), f"{cell} IS NOT NULL"]
            is_selected, is_answered = (
                self.query.add_column(self.input_step, f"has {name}", test)
                for name, test in zip((variable.name, variable.column), tests, strict=True)
            )
        elif option_set.kind == "terms":
            raise ValueError(f"to_sql cannot find the terms of the free text in column {variable.column!r}.")
        else:
            cells = list(map(self._read_text, option_set.columns))
            blanks = ["", *(text for value in variable.missing_values for text in _list_spellings(value))]
            is_answered = " OR ".join(f"NOT ({self._format_membership(cell, blanks)})" for cell in cells)
            if option_set.kind == "delimited":
                is_selected = dialect.match_pattern(cells[0], option.pattern)
            else:
                cells = cells if option_set.kind == "choices" else [self._read_text(variable.column)]
                is_selected = " OR ".join(
                    self._format_membership(cell, _list_spellings(option.value)) for cell in cells
                )
        return [(is_selected, 1), (is_answered, 0)]

    def _format_membership(self, cell: str, texts: list[str]) -> str:
        literals = list(map(self.query.dialect.quote_text, dict.fromkeys(texts)))
        return f"{cell} = {literals[0]}" if len(literals) == 1 else f"{cell} IN ({', '.join(literals)})"


def _list_spellings(value: object) -> list[str]:
    """List the texts that a database can give for a cell that equals `value`."""
    if isinstance(value, bool):
        return [str(value).lower()]
    key = normalize_value(value)
    return [str(value).strip(), str(key), f"{key}.0"] if isinstance(key, int) else [str(value).strip()]
