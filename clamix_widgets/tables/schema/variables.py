"""The levels of one column, and the conversion of cells to level codes."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...core.threads import split_into_blocks
from ..distinct import find_used_codes
from ..limits import format_truncated_list
from .axes import NumberAxis, infer_axis
from .factors import factorize, mask_values, match_coordinates, normalize_value
from .indicators import Columns, build_indicators
from .options import Option
from .survey_text import is_checked_label, is_no_yes_pair, is_unchecked_label, parse_boolean, split_question

type Kind = Literal["binary", "nominal", "ordered", "interval", "distribution"]

_BYTE_VALUES = np.arange(256)


def get_code_dtype(max_code: int) -> np.dtype:
    """Return the smallest unsigned dtype that holds `max_code`."""
    return np.min_scalar_type(max_code)


@dataclass(frozen=True)
class Variable:
    """The type and levels of one column.

    The code of a cell is the index of its level. Missing cells have the code ``len(labels)``.

    Parameters
    ----------
    name : hashable
        The column name.
    kind : {"binary", "nominal", "ordered", "interval", "distribution"}
        The levels of a binary variable are no, then yes.
    labels : tuple of str
        The text of each level, excluding missing.
    values : tuple, default=()
        The original value of each level. Empty if `kind` is "interval".
    intervals : tuple of pandas.Interval, default=()
        The range of each level on `axis`, if `kind` is "interval". A spike has equal ends.
    axis : NumberAxis, optional
        The mapping of numbers, dates or durations to floats. None for categories.
    robust_range : (float, float), optional
        The range of the data on `axis`, excluding outliers.
    n_scale_levels : int, default=0
        The number of leading levels of a nominal variable that form a scale, such as never to often.
    question : str, default=""
        The wording of the column, from ``table.attrs["questions"]``.
    missing_values : tuple, default=()
        Values that are treated as missing.
    n_off_scale_levels : int, default=0
        The number of trailing levels of a nominal variable that are non-answers, such as "Don't know".
    background_reason : str, default=""
        Why the column is not a clustering input by default, if it is not.
    option : Option, optional
        The option of a set-valued question that this binary variable indicates.
    is_personal : bool, default=False
        Whether the levels are people's names or contact details.
    """

    name: Hashable
    kind: Kind
    labels: tuple[str, ...]
    values: tuple[Any, ...] = ()
    intervals: tuple[pd.Interval, ...] = ()
    axis: NumberAxis | None = None
    robust_range: tuple[float, float] | None = None
    n_scale_levels: int = 0
    question: str = ""
    missing_values: tuple[Any, ...] = ()
    n_off_scale_levels: int = 0
    background_reason: str = ""
    option: Option | None = None
    is_personal: bool = False

    @property
    def column(self) -> Hashable:
        """The name of the column that holds the cells. It is `name`, unless several options share a column."""
        if self.option is None or self.option.option_set.kind == "checkboxes":
            return self.name
        return self.option.option_set.columns[0]

    @property
    def n_answer_levels(self) -> int:
        """The number of leading levels that are answers. Clustering treats the other levels as missing."""
        return self.n_scale_levels or self.missing_code - self.n_off_scale_levels

    @property
    def display_name(self) -> Hashable:
        """The question, or else the column name."""
        return self.question or self.name

    @cached_property
    def checked_code(self) -> int | None:
        """The code of a checked checkbox, which is its last level. None for other variables.

        A checkbox is an option paired with "Not selected", or a single value among blanks that repeats
        the column's item or reads "Selected".
        """
        if self.missing_code == 1:
            option = " ".join(self.labels[0].split())
            return 0 if is_checked_label(option) or option == split_question(self.display_name)[0] else None
        return 1 if self.kind == "binary" and is_unchecked_label(self.labels[0]) else None

    @property
    def is_checkbox(self) -> bool:
        """Whether the column is a survey checkbox."""
        return self.checked_code is not None

    @property
    def is_indicator(self) -> bool:
        """Whether the column records presence or absence: its answers are no and yes, or one among blanks."""
        if self.n_scale_levels == 2:
            return is_no_yes_pair(*self.labels[:2])
        return self.kind == "binary" or (self.missing_code == 1 and self.kind != "distribution")

    @property
    def is_ordered(self) -> bool:
        """Whether the levels, or the first `n_scale_levels` of them, have an order."""
        if self.kind == "distribution":
            return self.axis is not None or all(any(map(str.isdigit, label)) for label in self.labels)
        return self.n_scale_levels > 1 or (self.kind in ("ordered", "interval") and self.missing_code > 1)

    @cached_property
    def title(self) -> str:
        """The name in charts. A checkbox starts with its option, as in "Your weight (q8)"."""
        text = str(self.display_name)
        if self.option is not None:
            return text
        if self.checked_code == 1 and not is_checked_label(option := self.labels[1]) and option not in text:
            return f"{option} ({text})"
        return text

    @cached_property
    def item_and_group(self) -> tuple[str, str]:
        """The column's own item, and the question that it shares with other columns, or ""."""
        if self.option is not None:
            return self.option.label, self.option.option_set.title
        item, group = split_question(self.display_name)
        if self.checked_code == 1 and not group and "?" in item and self.title != item:
            return " ".join(self.labels[1].split()), item
        return item, group

    @property
    def missing_code(self) -> int:
        """The code of missing cells."""
        return len(self.labels)

    @cached_property
    def missing_label(self) -> str:
        """The label "missing", in parentheses if a level has that label."""
        label = "missing"
        while label in self.labels:
            label = f"({label})"
        return label

    @property
    def edges(self) -> tuple[float, ...]:
        """The left end of the first interval, then the right end of each. Empty for other kinds."""
        return (*(first.left for first in self.intervals[:1]), *(each.right for each in self.intervals))

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The coordinate of each of `values` on `axis`, or its index if there is no axis."""
        if self.axis is None or self.kind == "binary":
            return np.arange(len(self.values), dtype=float)
        return self.axis.to_numbers(pd.Series(self.values)).astype(float)

    def format_number(self, number: float) -> str:
        """Format a coordinate in the column's units: edges and levels exactly, other numbers rounded.

        Parameters
        ----------
        number : float
            A coordinate on `axis`.

        Returns
        -------
        str
            The formatted number, date or duration.
        """
        axis = self.axis or NumberAxis()
        if self.axis is not None and self.kind == "ordered" and number in self.coordinates:
            return self.labels[self.coordinates.tolist().index(number)]
        if number in self.edges or number in self.coordinates:
            return axis.format_exact(number)
        low, high = self.robust_range or (0.0, 0.0)
        return axis.format_rounded(number, high - low)

    def to_numbers(self, column: pd.Series) -> np.ndarray:
        """Convert cells to unbinned coordinates on `axis`, or to level indices if there is no axis.

        Parameters
        ----------
        column : Series of shape (n_rows,)
            The cells. Text is parsed as numbers, ISO 8601 dates or durations.

        Returns
        -------
        ndarray of shape (n_rows,)
            NaN where missing. A numeric column is not copied, so the result must not be modified.
        """
        if self.axis is None or (self.kind == "binary" and column.dtype.kind == "O"):
            return np.append(self.coordinates, np.nan)[self.encode(column)]
        return convert_to_numbers(self.name, column, self.axis, self.missing_values)

    def encode(self, column: Any) -> np.ndarray:
        """Convert cells to codes. A number takes the nearest level, and an unseen category is missing.

        Parameters
        ----------
        column : array-like of shape (n_rows,)
            The cells. Yes/No text, booleans and numeric text are converted to the variable's type.

        Returns
        -------
        ndarray of shape (n_rows,)
            Unsigned integer codes.
        """
        return encode_cells(self, column if isinstance(column, pd.Series) else pd.Series(column))[0]

    def encode_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Find the interval of each coordinate. Numbers out of range take the outermost interval.

        Parameters
        ----------
        numbers : ndarray of shape (n_rows,)
            Coordinates on `axis`, with NaN where missing.

        Returns
        -------
        ndarray of shape (n_rows,)
            Unsigned integer codes.
        """
        is_integer = numbers.dtype.kind != "f"
        # Counting the edges below each number is faster than a binary search.
        comparisons: list[tuple[np.ufunc, float]] = []
        for interval in self.intervals[:-1]:
            compare, round_edge = (
                (np.greater, math.floor) if interval.closed_right else (np.greater_equal, math.ceil)
            )
            # A Python scalar takes the array's dtype, so the float32 0.1 is not above the edge 0.1.
            comparisons.append((compare, round_edge(interval.right) if is_integer else float(interval.right)))
        codes = np.zeros(len(numbers), get_code_dtype(self.missing_code))
        for rows in split_into_blocks(len(numbers)):
            block, block_codes = np.ascontiguousarray(numbers[rows]), codes[rows]
            mask = np.empty(len(block), bool)
            for ufunc, edge in comparisons:
                block_codes += ufunc(block, edge, out=mask).view(np.uint8)
            if not is_integer and np.isnan(block, out=mask).any():
                block_codes += mask.view(np.uint8) * codes.dtype.type(self.missing_code)
        return codes

    def select_levels(self, codes: np.ndarray) -> Variable:
        """Return a copy with a subset of the levels.

        Parameters
        ----------
        codes : ndarray of int
            The codes of the levels to keep.

        Returns
        -------
        Variable
            A variable whose level i is level ``codes[i]`` of this one.
        """

        def take(items: tuple) -> tuple:
            return tuple(items[code] for code in codes) if items else ()

        return replace(
            self, labels=take(self.labels), values=take(self.values), intervals=take(self.intervals)
        )


def convert_to_numbers(
    name: Hashable, column: pd.Series, axis: NumberAxis, missing_values: tuple = ()
) -> np.ndarray:
    """Convert `column` to coordinates on `axis`, or raise a ValueError that names the column."""
    try:
        column_axis = infer_axis(column)
        if column_axis is not None and column_axis.name != axis.name:
            if column.notna().any():
                raise TypeError(f"its dtype is {column.dtype}")
            return np.full(len(column), np.nan)
        # Text such as "n/a" must be masked before it is parsed.
        numbers = axis.to_numbers(mask_values(column, missing_values) if column_axis is None else column)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {name!r} cannot be converted to {axis.name}s: {str(error).partition('. You might')[0]}. "
            "Correct the cells, or list them in missing_values."
        ) from error
    return (
        np.where(match_coordinates(numbers, missing_values, axis), np.nan, numbers)
        if missing_values
        else numbers
    )


def build_option_variable(name: Hashable, option: Option) -> Variable:
    """Build the binary variable that indicates `option`."""
    verb = "mentioned" if option.option_set.kind == "terms" else "selected"
    question = f"{option.label} ({option.option_set.title})"
    return Variable(name, "binary", (f"not {verb}", verb), (False, True), question=question, option=option)


def encode_options(variables: Sequence[Variable], frame: Columns) -> list[np.ndarray]:
    """Return the codes of `variables`, which are options of one question, from those of its columns in `frame`."""
    options = {variable.name: variable.option for variable in variables if variable.option}
    option_set = options[variables[0].name].option_set
    is_checkbox = option_set.kind == "checkboxes"
    values = [(name, option.value) if is_checkbox else option.value for name, option in options.items()]
    option_set = replace(option_set, columns=tuple(name for name in option_set.columns if name in frame))
    missing_values = tuple({value for variable in variables for value in variable.missing_values})
    indicators = build_indicators(option_set, values, frame, missing_values)
    return [indicators.get_codes(index) for index in range(len(variables))]


def encode_cells(variable: Variable, column: pd.Series) -> tuple[np.ndarray, dict[Any, int]]:
    """Return the codes of `column`, and the row count of each value that is not a level of `variable`."""
    if variable.intervals:
        return variable.encode_numbers(variable.to_numbers(column)), {}
    if variable.option is not None:
        (codes,) = encode_options([variable], {variable.column: column})
        # Without the question's other columns, a blank cell is an unchecked checkbox.
        return codes % 2 if len(variable.option.option_set.columns) > 1 else codes, {}
    try:
        codes, values = factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(f"Column {variable.name!r} cannot be converted: its cells are containers.") from error
    code_by_value = {value: code for code, value in enumerate(variable.values)}
    code_by_value |= dict.fromkeys(variable.missing_values, variable.missing_code)
    lookup = np.array([*(code_by_value.get(value, -1) for value in values), variable.missing_code])
    unseen: dict[Any, int] = {}
    if lookup.min() < 0:
        is_used = np.zeros(len(lookup), bool)
        is_used[:-1] = find_used_codes(codes, len(values))
        lookup[~is_used] = variable.missing_code
        unmatched = np.flatnonzero(lookup < 0)
        lookup[unmatched], is_unseen = _convert_values(variable, [values[code] for code in unmatched])
        if is_unseen.any():
            counts = np.bincount(codes[codes >= 0], minlength=len(values))
            unseen = {values[code]: int(counts[code]) for code in unmatched[is_unseen]}
            if (lookup[is_used] == variable.missing_code).all():
                _check_convertible(variable, list(unseen))
    return recode(codes, lookup), unseen


def _convert_values(variable: Variable, values: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Find the codes of `values`, none of which equals a level, and a mask of those that match no level."""
    code_by_key: dict[Any, int] = dict.fromkeys([None, ""], variable.missing_code)
    for spellings in (variable.labels, variable.values):
        code_by_key |= {normalize_value(spelling): code for code, spelling in enumerate(spellings)}
    code_by_key |= dict.fromkeys(map(normalize_value, variable.missing_values), variable.missing_code)
    is_binary = variable.kind == "binary"
    codes = np.array([code_by_key.get(normalize_value(value), -1) for value in values], np.intp)
    if is_binary:
        codes = np.where(
            codes < 0, [parse_boolean(normalize_value(value)) for value in values], codes
        ).astype(np.intp)
    is_unseen = codes < 0
    codes[is_unseen] = variable.missing_code
    # In a 0/1 column, text such as "Don't know" is an unseen answer. In other numeric columns it is an error.
    is_numeric = is_unseen & np.array(
        [not (is_binary and isinstance(normalize_value(value), str)) for value in values], bool
    )
    if variable.axis is not None and is_numeric.any():
        cells = pd.Series(compress(values, is_numeric))
        numbers = convert_to_numbers(variable.name, cells, variable.axis, variable.missing_values)
        coordinates = variable.coordinates
        nearest = np.searchsorted(coordinates[:-1] / 2 + coordinates[1:] / 2, numbers)
        codes[is_numeric] = np.where(np.isnan(numbers), variable.missing_code, nearest)
        is_unseen[is_numeric] = ~np.isnan(numbers) & (coordinates[nearest] != numbers)
    return codes, is_unseen


def _check_convertible(variable: Variable, unseen_values: list[Any]) -> None:
    """Reject a column without a single fitted level, unless it may hold new categories of the same type."""
    has_text = [any(isinstance(value, str) for value in side) for side in (variable.values, unseen_values)]
    if (
        len(unseen_values) > 1
        and variable.values
        and (variable.kind == "binary" or has_text[0] != has_text[1])
    ):
        raise ValueError(
            f"Column {variable.name!r} cannot be converted: it holds {format_truncated_list(unseen_values)}, "
            f"but its levels are {format_truncated_list(variable.values)}. Recode the column."
        )


def recode(codes: np.ndarray, lookup: Any) -> np.ndarray:
    """Compute ``lookup[codes]`` in the smallest dtype, in blocks because NumPy widens indices to 64 bits."""
    table = np.asarray(lookup, get_code_dtype(max(lookup)))
    if codes.dtype == np.int8:
        # Viewed as unsigned, -1 is 255, so the lookup needs no branch.
        codes, table = codes.view(np.uint8), table.take(_BYTE_VALUES, mode="clip")
    recoded = np.empty(len(codes), table.dtype)
    for rows in split_into_blocks(len(codes)):
        table.take(codes[rows], out=recoded[rows], mode="wrap")
    return recoded
