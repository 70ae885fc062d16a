"""Encode candidate columns for the rule search, and decode its terms into conditions."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import numpy as np
import pandas as pd

from ...core.conjunctions import MAX_NAMED_VALUES
from ...tables.schema.axes import NumberAxis
from ...tables.schema.binning import to_decimal_float
from ...tables.schema.variables import Variable
from ...tables.sources.base import Source
from ..base_profile import BaseProfile
from ..words.labels import get_distinct_variable
from .conditions import Condition, Membership, OptionTest, Threshold

MAX_VARIABLES = 60
# With fewer distinct values, such as 0 and 1, a membership test is clearer than a threshold.
_MIN_THRESHOLD_VALUES = 3
# Integer thresholds below this are counts or ratings and stay exact; other thresholds are rounded.
_MAX_UNROUNDED_INTEGER = 100


@dataclass(frozen=True)
class ShareAxis(NumberAxis):
    """An axis of shares, formatted as percentages."""

    def format_exact(self, number: float) -> str:
        return f"{100 * number:.12g}%"


@dataclass(frozen=True, eq=False)
class NumberColumn:
    """A column of numbers, dates or durations. Thresholds are not restricted to the schema's bin edges."""

    variable: Variable
    column: pd.Series
    codes: np.ndarray
    axis: NumberAxis
    ordered = True

    def encode(self, rows: np.ndarray, is_member: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the search codes of `rows`, and the threshold that each code represents."""
        numbers = self.variable.to_numbers(self.column.take(rows))
        order = np.argsort(numbers)
        sorted_numbers = numbers[order]
        finite = sorted_numbers[np.isfinite(sorted_numbers)]
        thresholds = np.unique(finite)
        if len(thresholds) > n_codes - 2:
            thresholds = np.unique(finite[np.linspace(0, len(finite) - 1, n_codes - 2).astype(int)])
        codes = np.empty(len(rows), np.intp)
        # searchsorted is several times faster on sorted input.
        codes[order] = np.where(
            np.isnan(sorted_numbers), n_codes - 1, np.searchsorted(thresholds, sorted_numbers)
        )
        return codes, thresholds

    def iter_conditions(self, allowed: np.ndarray, thresholds: np.ndarray) -> Iterator[Condition]:
        """Yield conditions that approximate the term `allowed`, from the simplest to the exact one."""
        above, or_missing = not allowed[0], bool(allowed[-1])
        threshold_index = min(int(np.count_nonzero(allowed[:-1] != above)) - 1, len(thresholds) - 1)
        if above == or_missing:
            yield Membership(self.variable, self.column, self.codes, (self.variable.missing_code,), not above)
        if threshold_index < 0:
            return
        exact = Threshold(
            self.variable,
            self.column,
            self.axis,
            above,
            to_decimal_float(thresholds[threshold_index], thresholds.dtype),
            or_missing,
        )
        if (
            self.variable.kind == "interval"
            or abs(exact.number) >= _MAX_UNROUNDED_INTEGER
            or exact.number % 1
        ):
            rounded_numbers = dict.fromkeys(
                number for pair in islice(self.axis.iter_round_bounds(exact.number), 16) for number in pair
            )
            yield from (replace(exact, number=number) for number in rounded_numbers)
        yield exact


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """A categorical column. A condition is a range of its values if `ordered`, otherwise a small set."""

    variable: Variable
    column: pd.Series
    codes: np.ndarray
    ordered: bool

    def encode(self, rows: np.ndarray, is_member: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the search codes of `rows`, and the lookup table from variable codes to search codes."""
        codes, n_values = self.codes.take(rows), self.variable.missing_code
        if self.ordered:
            lookup = np.append(np.arange(n_values) * min(n_values, n_codes - 1) // n_values, n_codes - 1)
        else:
            lookup = np.append(np.zeros(n_values, int), n_codes - 1)
            frequency = np.bincount(codes, is_member + 1 / len(rows), n_values + 1)[:-1]
            most_frequent = np.sort(np.argsort(-frequency, kind="stable")[: n_codes - 2])
            lookup[most_frequent] = np.arange(1, len(most_frequent) + 1)
        return lookup.take(codes), lookup

    def iter_conditions(self, allowed: np.ndarray, lookup: np.ndarray) -> Iterator[Condition]:
        """Yield conditions that approximate the term `allowed`, from the simplest to the exact one."""
        passing, missing_code = allowed[lookup], self.variable.missing_code
        included, excluded = (tuple(np.flatnonzero(side).tolist()) for side in (passing, ~passing))
        candidates = [(included, False), (excluded, True)]
        if passing[-1]:
            candidates.insert(0, (included[:-1], False))
        if len(included) == missing_code and not passing[-1]:
            candidates = [(included, False)] * (missing_code == 1) + [((missing_code,), True)]
        elif self.ordered or missing_code == 2:
            candidates = candidates[:-1]
        else:
            # The search limits either the included or the excluded set to MAX_NAMED_VALUES, so a candidate
            # remains.
            candidates = sorted(
                (candidate for candidate in candidates if len(candidate[0]) <= MAX_NAMED_VALUES),
                key=lambda candidate: len(candidate[0]),
            )
        yield from (
            Membership(self.variable, self.column, self.codes, *candidate)
            for candidate in candidates
            if candidate[0]
        )


@dataclass(frozen=True, eq=False)
class OptionColumn:
    """An option of a set-valued question. A row that did not answer has not selected it."""

    variable: Variable
    column: pd.Series
    codes: np.ndarray
    ordered = True

    def encode(self, rows: np.ndarray, is_member: np.ndarray, n_codes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the search codes of `rows`, and the lookup table from variable codes to search codes."""
        lookup = np.array([0, 1, 0])
        return lookup.take(self.codes.take(rows)), lookup

    def iter_conditions(self, allowed: np.ndarray, lookup: np.ndarray) -> Iterator[Condition]:
        """Yield the condition of the term `allowed`."""
        yield OptionTest(self.variable, self.column, self.codes, (1,), not allowed[1])


type Column = NumberColumn | CategoryColumn | OptionColumn


@dataclass(frozen=True, eq=False)
class RuleTable:
    """The frame that rules refer to, and the searchable columns of each variable."""

    frame: pd.DataFrame
    columns_by_variable: dict[int, list[Column]]

    @classmethod
    def from_profile(cls, profile: BaseProfile) -> Self:
        """Read the featured variables. Outcomes follow from the clusters, so no rule tests them."""
        source = profile.source
        indices = [i for i in profile._featured_indices if source.variables[i].name not in profile.outcomes]
        source.load_columns(indices)
        columns = {index: list(_iter_columns(source, index)) for index in indices}
        if source.is_sparse:
            names = source.schema.select([source.variables[index].name for index in indices]).columns
            return cls(source.rows.table[list(names)], columns)
        if source.has_row_values:
            return cls(source.rows.table, columns)
        shares = {each.variable.name: each.column for each in chain.from_iterable(columns.values())}
        return cls(pd.DataFrame(shares), columns)

    def select_columns(self, specificity: np.ndarray) -> list[Column]:
        """Return the columns of the `MAX_VARIABLES` most specific variables, sorted so that ties favour them."""
        indices = np.array(list(self.columns_by_variable), int)
        top_indices = indices[np.argsort(-specificity[indices], kind="stable")[:MAX_VARIABLES]]
        return [column for index in top_indices for column in self.columns_by_variable[index]]


def format_share_column_name(variable: Hashable, category: str) -> str:
    """Return the name of the column that holds the units' shares of `category`."""
    return f"{variable}: {category}"


def _iter_columns(source: Source, variable_index: int) -> Iterator[Column]:
    """Yield the searchable columns of one variable: one, or for a distribution one of shares per category."""
    variable, index = get_distinct_variable(source, variable_index), source.rows.table.index
    if variable.kind == "distribution":
        shares = source.get_shares(variable_index)
        shares[~shares.any(axis=1)] = np.nan
        categories = (*variable.labels, variable.missing_label)
        for code in np.flatnonzero(np.nansum(shares, axis=0)):
            name = format_share_column_name(variable.name, categories[code])
            share_variable = Variable(name, "interval", ("known",), axis=ShareAxis())
            column = pd.Series(shares[:, code], index)
            yield NumberColumn(share_variable, column, column.isna().to_numpy(np.uint8), ShareAxis())
        return
    codes, cells = source.get_codes(variable_index), source.get_column(variable_index)
    if cells is not None:
        yield _create_column(variable, cells, codes)
    else:
        # Without raw values, conditions test the level labels.
        labels = pd.Series(np.array([*variable.labels, None], dtype=object)[codes], index)
        label_variable = Variable(variable.name, variable.kind, variable.labels, variable.labels)
        yield CategoryColumn(
            label_variable, labels, codes, variable.is_ordered and not variable.n_scale_levels
        )


def _create_column(variable: Variable, column: pd.Series, codes: np.ndarray) -> Column:
    if variable.option is not None:
        return OptionColumn(variable, column, codes)
    is_integer = all(
        isinstance(value, int | float) and float(value).is_integer() for value in variable.values
    )
    if variable.axis is not None and (
        variable.intervals or len(variable.values) >= _MIN_THRESHOLD_VALUES or not is_integer
    ):
        return NumberColumn(variable, column, codes, variable.axis)
    return CategoryColumn(variable, column, codes, variable.kind == "ordered" and variable.missing_code > 2)
