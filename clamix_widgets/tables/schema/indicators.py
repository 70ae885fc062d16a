"""The sparse indicator matrix of a set-valued question, for every way in which a table stores one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import CountVectorizer

from ..limits import format_truncated_list
from .factors import factorize, mask_values, normalize_value
from .options import OptionSet
from .survey_text import parse_boolean

# A negated contraction is one token, so that "won't" is not the term "won".
TERM_PATTERN = r"\w\w+(?:['\u2019]t\b)?"

type Columns = Mapping[Hashable, pd.Series] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Indicators:
    """Which rows hold which options.

    Attributes
    ----------
    matrix : csc_array of shape (n_rows, n_options)
    is_answered : ndarray of bool of shape (n_rows,)
    """

    matrix: Any
    is_answered: np.ndarray

    def get_codes(self, option_index: int) -> np.ndarray:
        """Return the codes of an option's variable: 1 if a row holds it, 0 if not, and 2 if it did not answer."""
        codes = (~self.is_answered).view(np.uint8) * np.uint8(2)
        start, stop = self.matrix.indptr[option_index : option_index + 2]
        codes[self.matrix.indices[start:stop]] = 1
        return codes


def build_indicators(
    option_set: OptionSet, values: Sequence[Any], frame: Columns, missing_values: tuple = ()
) -> Indicators:
    """Find the options `values` in the columns of `frame`. The options of checkboxes are (column, cell) pairs."""
    columns = {name: mask_values(frame[name], missing_values) for name in option_set.columns}
    first = columns[option_set.columns[0]]
    if option_set.kind == "checkboxes":
        return _read_checkboxes(columns, values)
    if option_set.kind == "list":
        return _read_lists(first, values, option_set.columns[0])
    if option_set.kind == "terms":
        return read_terms(first, CountVectorizer(vocabulary=values, token_pattern=TERM_PATTERN))
    parts = [_read_delimited(column, values, option_set.delimiter, name) for name, column in columns.items()]
    matrix = sum((part.matrix for part in parts[1:]), parts[0].matrix)
    return Indicators(matrix, np.logical_or.reduce([part.is_answered for part in parts]))


def split_cell(cell: Any, delimiter: str) -> tuple[str, ...]:
    """Split a cell into its non-blank parts. A reader may have converted the single code "3" to a number."""
    text = cell if isinstance(cell, str) else str(normalize_value(cell))
    return tuple(filter(None, map(str.strip, text.split(delimiter) if delimiter else [text])))


def explode_lists(column: pd.Series) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Return the row index and the code of each element of the list cells, and the distinct elements."""
    elements = column.reset_index(drop=True).explode().dropna()
    codes, values = factorize(elements)
    return elements.index.to_numpy()[codes >= 0], codes[codes >= 0], values


def read_terms(column: pd.Series, vectorizer: Any) -> Indicators:
    """Fit `vectorizer` on the non-blank cells of `column`, and find its terms in them."""
    texts = column.astype("str")
    is_answered = (texts.str.strip().fillna("") != "").to_numpy(bool)
    counts = sparse.coo_array(vectorizer.fit_transform(texts[is_answered].tolist()))
    rows = np.flatnonzero(is_answered)[counts.row]
    return Indicators(_build_matrix(rows, counts.col, len(column), counts.shape[1]), is_answered)


def _build_matrix(rows: Any, option_indices: Any, n_rows: int, n_options: int) -> Any:
    return sparse.csc_array((np.ones(len(rows), bool), (rows, option_indices)), (n_rows, n_options))


def _read_checkboxes(columns: Mapping[Hashable, pd.Series], options: Sequence[Any]) -> Indicators:
    factors = {}
    is_answered = np.zeros(len(next(iter(columns.values()))), bool)
    for name, column in columns.items():
        codes, cells = factorize(column)
        keys = [*map(normalize_value, cells), None]
        factors[name] = codes, keys
        is_answered |= np.array([key not in (None, "") for key in keys])[codes]
    rows = []
    for name, value in options:
        (codes, keys), checked_key = factors[name], normalize_value(value)
        is_checked = [
            key == checked_key or (parse_boolean(key) == 1 and parse_boolean(checked_key) == 1)
            for key in keys
        ]
        rows.append(np.flatnonzero(np.array(is_checked)[codes]))
    option_indices = np.repeat(range(len(rows)), list(map(len, rows)))
    return Indicators(
        _build_matrix(np.concatenate(rows), option_indices, len(is_answered), len(rows)), is_answered
    )


def _read_lists(column: pd.Series, values: Sequence[Any], name: Hashable) -> Indicators:
    rows, codes, elements = explode_lists(column)
    index_by_value = {value: index for index, value in enumerate(values)}
    lookup = np.array([index_by_value.get(element, -1) for element in elements], np.intp)
    cells = column.iloc[:1000].dropna().tolist()
    if texts := [
        cell
        for cell in cells
        if isinstance(cell, str) and cell not in index_by_value and set(cell) & set("[,;|")
    ]:
        raise ValueError(
            f"Column {name!r} was fitted on lists, but holds text such as {format_truncated_list(texts, 2)}. "
            "Split its cells into lists."
        )
    is_option = lookup[codes] >= 0
    matrix = _build_matrix(rows[is_option], lookup[codes[is_option]], len(column), len(values))
    return Indicators(matrix, column.notna().to_numpy())


def _read_delimited(column: pd.Series, values: Sequence[str], delimiter: str, name: Hashable) -> Indicators:
    """Parse each distinct cell once. An option that contains `delimiter` is a run of consecutive parts."""
    try:
        codes, cells = factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {name!r} was fitted on delimited text, but its cells are containers."
        ) from error
    index_by_run = {split_cell(value, delimiter): index for index, value in enumerate(values)}
    run_lengths = set(map(len, index_by_run))
    # The last element stands for the code -1 of missing cells.
    cell_parts = [*(split_cell(cell, delimiter) if cell is not None else () for cell in cells), ()]
    pairs = [
        (cell_index, index_by_run[run])
        for cell_index, parts in enumerate(cell_parts)
        for length in run_lengths
        for start in range(len(parts) - length + 1)
        if (run := parts[start : start + length]) in index_by_run
    ]
    cell_indices, option_indices = np.array(pairs, np.intp).reshape(-1, 2).T
    by_cell = _build_matrix(cell_indices, option_indices, len(cell_parts), len(values))
    is_answered = np.array(list(map(bool, cell_parts)))[codes]
    return Indicators(by_cell.tocsr()[codes.astype(np.intp)].tocsc(), is_answered)
