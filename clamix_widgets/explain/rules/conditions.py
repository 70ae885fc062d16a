"""The conditions of a rule. Each has three equivalent forms: text, a query and a boolean mask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

import numpy as np
import pandas as pd

from ...tables.schema.axes import DateAxis, DurationAxis, NumberAxis, TimeAxis
from ...tables.schema.variables import Variable
from ..wording import format_axis_value, format_list
from ..words.phrases import MAX_LISTED_VALUES, format_column_name, is_term, shorten_level
from .queries import (
    format_column_reference,
    format_comparison_operands,
    format_literal,
    format_microsecond_reference,
    format_option_query,
)

_TIME_OPERATORS = {DateAxis: ("is on or before", "is after"), TimeAxis: ("is at or before", "is after")}


@dataclass(frozen=True, eq=False)
class Threshold:
    """The test `value > number` if `above`, else `value <= number`. Missing values pass if `or_missing`."""

    variable: Variable
    column: pd.Series
    axis: NumberAxis
    above: bool
    number: float
    or_missing: bool

    def compute_mask(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        numbers = self.variable.to_numbers(self.column.iloc[rows])
        if self.or_missing:
            return ~(numbers <= self.number if self.above else numbers > self.number)
        return numbers > self.number if self.above else numbers <= self.number

    @property
    def text(self) -> str:
        operators = _TIME_OPERATORS.get(type(self.axis), ("≤", ">"))
        name = format_column_name(self.variable.display_name)
        text = f"{name} {operators[self.above]} {format_axis_value(self.variable, self.number)}"
        return f"{text} (or missing)" if self.or_missing else text

    def format_query(self, columns: pd.Index) -> str:
        name, dtype = format_column_reference(self.variable.name, columns), self.column.dtype
        is_object = dtype.kind in "OU"
        if is_object or self.variable.missing_values:
            # Non-null cells that the schema treats as missing, such as 99 or "n/a".
            placeholders = self.column[np.isnan(self.variable.to_numbers(self.column))].dropna()
            if len(placeholders):
                operand, literals = format_comparison_operands(name, placeholders)
                name += f".mask({operand}.isin([{', '.join(literals)}]))"
        if isinstance(self.axis, TimeAxis):
            # Times of day have no literal, but their ISO text has the same order.
            bound, numpy_dtype = format_literal(str(self.axis.from_number(self.number))), "str"
        elif isinstance(self.axis, DateAxis | DurationAxis):
            bound = format_literal(str(self.axis.from_number(self.number)))
            numpy_dtype = "datetime64[us]" if isinstance(self.axis, DateAxis) else "timedelta64[us]"
        else:
            bound, numpy_dtype = NumberAxis().format_exact(self.number), "float"
        if isinstance(dtype, pd.PeriodDtype):
            name += ".dt.start_time"
        elif dtype.kind in "mM":
            name = format_microsecond_reference(name, self.column)
        elif is_object:
            name += f".astype({numpy_dtype!r})"
        # numexpr does not support durations, and upcasts float32, which changes comparisons with a decimal
        # literal.
        if isinstance(self.axis, DurationAxis) or (dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8):
            test = f"{name}.{'gt' if self.above else 'le'}({bound})"
        else:
            test = f"{name} {'>' if self.above else '<='} {bound}"
        return f"({test} or {name}.isna())" if self.or_missing else test


@dataclass(frozen=True, eq=False)
class Membership:
    """The test that a row's code is in `named`, or not in it if `negated`. `named` may hold the missing code."""

    variable: Variable
    column: pd.Series
    codes: np.ndarray
    named: tuple[int, ...]
    negated: bool = False

    def compute_mask(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        codes = self.codes[rows]
        return np.logical_or.reduce([codes == code for code in self.named]) ^ self.negated

    @property
    def text(self) -> str:
        variable = self.variable
        if variable.checked_code == 0:
            state = "selected" if self._includes_missing == self.negated else "not selected"
            return f"{format_column_name(variable.item_and_group[0])} is {state}"
        if variable.checked_code == 1 and self.named in ((0,), (1,)) and not self.negated:
            return (
                f"{format_column_name(variable.title)} is {'selected' if self.named[0] else 'not selected'}"
            )
        name = format_column_name(variable.display_name)
        labels = [
            _format_value_label(shorten_level(variable, code))
            for code in self.named
            if code != variable.missing_code
        ]
        if len(labels) > MAX_LISTED_VALUES and not self.negated:
            labels = [f"from {labels[0]} to {labels[-1]}"]
        if self._includes_missing and labels and not self.negated:
            return f"{name} is {format_list(labels, 'or')} (or missing)"
        if self._includes_missing:
            labels.append("missing")
        if self.negated and len(labels) > 2:
            return f"{name} is none of {format_list(labels)}"
        verb = "is" if not self.negated else "is not" if len(labels) == 1 else "is neither"
        return f"{name} {verb} {format_list(labels, 'nor' if self.negated else 'or')}"

    def format_query(self, columns: pd.Index) -> str:
        name = format_column_reference(self.variable.name, columns)
        operand, literals = format_comparison_operands(name, self._find_spellings())
        tests = []
        if len(literals) == 1 and not self.negated:
            tests.append(f"{operand} == {literals[0]}")
        elif literals:
            tests.append(f"{operand} {'not in' if self.negated else 'in'} [{', '.join(literals)}]")
        if self._includes_missing:
            tests.append(f"{name}.{'notna' if self.negated else 'isna'}()")
        if self.negated or len(tests) == 1:
            return " and ".join(tests)
        return f"({' or '.join(tests)})"

    @property
    def _includes_missing(self) -> bool:
        return self.variable.missing_code in self.named

    def _find_spellings(self) -> pd.Series:
        """Return the non-null values of `column` whose code is in `named`, in code order.

        They can differ from `variable.values`, since a schema converts "Yes" to True and 99 to missing.
        """
        spellings = []
        for code in self.named:
            cells = self.column[self.codes == code].dropna().drop_duplicates()
            if len(cells):
                spellings.append(cells)
            elif code != self.variable.missing_code:
                spellings.append(pd.Series([self.variable.values[code]]))
        return pd.concat(spellings) if spellings else self.column.iloc[:0]


@dataclass(frozen=True, eq=False)
class OptionTest(Membership):
    """The test that a row holds an option of a set-valued question, or does not if `negated`."""

    @property
    @override
    def text(self) -> str:
        item, question = self.variable.item_and_group
        if is_term(self.variable):
            return f"{format_column_name(question)} {'does not mention' if self.negated else 'mentions'} “{item}”"
        return f"{format_column_name(self.variable.title)} is {'not ' * self.negated}selected"

    @override
    def format_query(self, columns: pd.Index) -> str:
        option = self.variable.option
        if option is None or option.option_set.kind == "checkboxes":
            return super().format_query(columns)
        return f"{'not ' * self.negated}{format_option_query(option, columns)}"


type Condition = Threshold | Membership


def format_conditions(conditions: Sequence[Condition]) -> str:
    """Join `conditions` with "and", merging consecutive memberships of one column."""
    merged: list[Condition] = []
    for condition in conditions:
        previous = merged[-1] if merged else None
        if (
            isinstance(previous, Membership)
            and isinstance(condition, Membership)
            and previous.variable.name == condition.variable.name
        ):
            negated = previous.negated and condition.negated
            named = [
                code
                for code in sorted({*previous.named, *condition.named})
                if negated or all((code in each.named) != each.negated for each in (previous, condition))
            ]
            merged[-1] = replace(previous, named=tuple(named), negated=negated)
        else:
            merged.append(condition)
    return " and ".join(condition.text for condition in merged)


def _format_value_label(label: str) -> str:
    """Quote `label` unless it is a single word that is not a keyword of the rule text."""
    return (
        f"“{label}”"
        if label.lower() in ("missing", "not", "neither", "and", "or", "nor")
        else format_column_name(label)
    )
