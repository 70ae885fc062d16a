"""Detection of the rows below a table's data: totals, other summary statistics, and footnotes.

A label or a sum alone can be data, so a row is dropped only if other evidence agrees. Otherwise it gets a note.
"""

import math
import re
from collections.abc import Collection
from functools import cache

import numpy as np
import pandas as pd

from .cells import is_missing, is_number_or_date, normalize_text
from .layout import HEAD_ROW_COUNT
from .numbers import is_number, parse_numbers
from .options import ReadOptions

_TOTAL = re.compile(
    r"(?:grand |sub)?total[se]?(?: général| general| geral)?(?: \(.*\))?:?"
    r"|(?:sum|summe|somme|suma|summa|gesamt(?:ergebnis|summe)?|(?:eind)?totaal|razem|итого|всего|合計|合计|总计|합계):?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"```|[*©†#]|(?:sources?|notes?|base|generated|exported)\b.", re.IGNORECASE)
_MAX_SUMMARY_ROWS = 4
_MIN_TERM_COUNT = 2
# A value is often the sum of two or three others by chance, which needs no note.
_MIN_UNLABELED_TERM_COUNT = 4
# The fractional terms of a total may have been rounded after it was computed.
_RELATIVE_TOLERANCE = 1e-3
# A row without a label such as "Total" is dropped if data would match its sums with at most this probability.
_MAX_CHANCE = 1e-6


def drop_footer(
    body: pd.DataFrame, options: ReadOptions, detached_offsets: Collection[int] = ()
) -> pd.DataFrame:
    """Drop trailing totals and footnotes from `body`, whose cells are unparsed.

    `detached_offsets` are the negative indices of the rows that the file sets apart in a way that `body` does
    not show: by a blank line, or by having no delimiter.
    """
    if body.shape[1] < 2:
        return body
    labeled_start = len(body)
    while labeled_start > 1:
        cells = _get_filled_cells(body, labeled_start - 1)
        if cells and not _is_labeled_footer(body, cells, labeled_start - 1):
            break
        labeled_start -= 1
    labeled_rows = [i for i in range(labeled_start, len(body)) if _get_filled_cells(body, i)]
    end = next((i for i in labeled_rows if _is_outside_data(body, i, detached_offsets)), len(body))
    possible_footer_rows = set(labeled_rows)
    if labeled_start and any(
        map(_TOTAL.fullmatch, list(_get_filled_cells(body, labeled_start - 1).values())[:1])
    ):
        possible_footer_rows.add(labeled_start - 1)
    # Totals end at a labeled row, or just above the labeled rows.
    for stop in dict.fromkeys([labeled_start, *(i + 1 for i in labeled_rows[:_MAX_SUMMARY_ROWS])]):
        row_count, is_certain = _find_summary_rows(body.iloc[:stop])
        if is_certain:
            end = min(end, stop - row_count)
            break
        possible_footer_rows.update(range(stop - row_count, stop))
    for index in sorted(possible_footer_rows):
        if index < end and (cells := _get_filled_cells(body, index)):
            options.notes.append(
                f"The row {next(iter(cells.values()))!r} at the end may be a total or a footnote. "
                "It is kept: delete it if it is not data."
            )
    while end > 1 and not _get_filled_cells(body, end - 1):
        end -= 1
    if end == len(body):
        return body
    for index in reversed(range(end, len(body))):
        if cells := _get_filled_cells(body, index):
            options.notes.append(f"The row {next(iter(cells.values()))!r} below the data is skipped.")
    columns = {name: column.iloc[:end] for name, column in body.items()}
    return pd.DataFrame(
        {
            name: c.cat.remove_unused_categories() if c.dtype == "category" else c
            for name, c in columns.items()
        }
    )


def _get_filled_cells(body: pd.DataFrame, index: int) -> dict[str, str]:
    cells = {name: normalize_text(str(cell)) for name, cell in body.iloc[index].items() if pd.notna(cell)}
    return {name: cell for name, cell in cells.items() if cell}


def _is_labeled_footer(body: pd.DataFrame, cells: dict[str, str], index: int) -> bool:
    (name, first), *others = cells.items()
    is_total = _TOTAL.fullmatch(first) and all(is_number_or_date(cell) for _, cell in others)
    is_footnote = not others and _FOOTNOTE.match(first)
    return bool(is_total or is_footnote) and (body[name] == body[name].iloc[index]).sum() == 1


def _is_outside_data(body: pd.DataFrame, index: int, detached_offsets: Collection[int]) -> bool:
    """Return whether row `index` is detached, unlike the row above, or is text below numbers."""

    def is_detached(row_index: int) -> bool:
        return row_index - len(body) in detached_offsets or not _get_filled_cells(body, row_index - 1)

    previous = next((i for i in reversed(range(index)) if _get_filled_cells(body, i)), 0)
    if previous and is_detached(index) and not is_detached(previous):
        return True
    name, label = next(iter(_get_filled_cells(body, index).items()))
    column = body[name].iloc[: min(previous, HEAD_ROW_COUNT)].dropna()
    cells = [text for cell in column if not is_missing(text := normalize_text(str(cell)))]
    # "#7" and "*12" are identifiers or marked values.
    is_value = is_number(label[1:].strip())
    return len(cells) >= _MIN_TERM_COUNT and all(map(is_number_or_date, cells)) and not is_value


def _find_summary_rows(body: pd.DataFrame) -> tuple[int, bool]:
    """Count the trailing rows that hold the sums of the rows above, and other statistics next to the sums.

    Also returns whether a label or the precision of the sums rules out a coincidence.
    """

    @cache
    def get_numbers(name: str, head_only: bool) -> np.ndarray:
        column = body[name]
        if head_only and len(column) > HEAD_ROW_COUNT + _MAX_SUMMARY_ROWS:
            column = column.take(np.r_[:HEAD_ROW_COUNT, -_MAX_SUMMARY_ROWS:0])
        return _parse_cells(column)

    def is_sum(name: str, offset: int, row_count: int) -> bool:
        # The leading rows rule out most columns, without parsing the rest.
        head = get_numbers(name, True)
        if np.isnan(head[offset]) or (np.abs(head[:-row_count]) >= abs(head[offset])).any():
            return False
        values = get_numbers(name, False)
        min_term_count = _MIN_TERM_COUNT if has_total_label(offset) else _MIN_UNLABELED_TERM_COUNT
        return _is_sum(values[offset], values[:-row_count], min_term_count)

    @cache
    def has_total_label(offset: int) -> bool:
        cells = _get_filled_cells(body, offset)
        return any(
            _TOTAL.fullmatch(cell) and (body[name] == body[name].iloc[offset]).sum() == 1
            for name, cell in cells.items()
        )

    def is_certain_total(offset: int, row_count: int) -> bool:
        if has_total_label(offset):
            return True
        columns = [get_numbers(n, False) for n in numeric_columns[offset] if is_sum(n, offset, row_count)]
        # Proportional columns have the same chance, and are one coincidence.
        chances = {f"{_estimate_sum_chance(each[offset], each[:-row_count]):.6g}" for each in columns}
        # The row must also be the largest, which is one coincidence for all columns.
        return math.prod(map(float, chances)) / len(body) <= _MAX_CHANCE

    def is_statistic(name: str, offset: int, row_count: int) -> bool:
        values = get_numbers(name, False)
        return _is_statistic(values[offset], values[:-row_count])

    offsets = range(-min(_MAX_SUMMARY_ROWS, len(body) - _MIN_TERM_COUNT), 0)
    numeric_columns = {
        offset: [name for name, cell in _get_filled_cells(body, offset).items() if is_number(cell)]
        for offset in offsets
    }

    def has_label(offset: int) -> bool:
        """Return whether a cell of the row is empty, or is text that no other row has."""
        cells = _get_filled_cells(body, offset)
        columns = (body[name] for name in cells if name not in numeric_columns[offset])
        return len(cells) < body.shape[1] or any((c == c.iloc[offset]).sum() == 1 for c in columns)

    def is_total_row(offset: int, row_count: int) -> bool:
        names, mismatch_count = numeric_columns[offset], 0
        for name in names:
            mismatch_count += not is_sum(name, offset, row_count)
            if 2 * mismatch_count > len(names):
                return False
        if len(names) - mismatch_count == 1 and not has_label(offset):
            return False
        # A totals row may average the columns that have no meaningful sum.
        return mismatch_count < len(names) and (
            2 * mismatch_count < len(names) or is_summary_row(offset, row_count)
        )

    def is_summary_row(offset: int, row_count: int) -> bool:
        names = numeric_columns[offset]
        if not names:
            return not _get_filled_cells(body, offset)
        return all(is_statistic(name, offset, row_count) or is_sum(name, offset, row_count) for name in names)

    for row_count in range(1, len(offsets) + 1):
        is_total = {offset: is_total_row(offset, row_count) for offset in offsets[-row_count:]}
        if any(is_total.values()) and all(is_total[i] or is_summary_row(i, row_count) for i in is_total):
            return row_count, any(is_certain_total(i, row_count) for i in is_total if is_total[i])
    return 0, False


def _parse_cells(column: pd.Series) -> np.ndarray:
    """Convert `column` to floats, with NaN for each cell that is not a number."""
    if column.dtype.kind in "if":
        return column.to_numpy(float)
    codes, cells = pd.factorize(column)
    texts = [normalize_text(str(cell)) for cell in cells]
    indices = [i for i, text in enumerate(texts) if not is_missing(text) and is_number(text)]
    values = np.full(len(texts) + 1, np.nan)
    if numbers := parse_numbers(texts[i] for i in indices):
        values[indices] = numbers.to_array(numbers.decimal_marks[0])
    return values[codes]


def _is_sum(value: float, terms: np.ndarray, min_term_count: int) -> bool:
    terms = terms[np.isfinite(terms) & (terms != 0)]
    if len(terms) < min_term_count or not abs(value) > np.abs(terms).max():
        return False
    tolerance = _RELATIVE_TOLERANCE * abs(value) if (terms % 1).any() else 0
    return bool(abs(value - terms.sum()) <= tolerance)


def _estimate_sum_chance(value: float, terms: np.ndarray) -> float:
    """Estimate the probability that a data value of the magnitude of `value` is as close to the sum of `terms`."""
    terms = terms[np.isfinite(terms)]
    total = float(terms.sum())
    if abs(2 * float(terms[-1]) - total) <= _RELATIVE_TOLERANCE * abs(total):
        return 1.0  # In a series that doubles, every value is the sum of those above.
    # The resolution is the greatest common divisor, at 12 significant digits of `value`.
    unit = 10.0 ** (math.floor(math.log10(abs(value))) - 11)
    multiples = np.rint(terms / unit).astype(np.int64)
    resolution = unit * int(np.gcd.reduce(multiples))
    return min(1.0, max(resolution, 2 * abs(value - total)) / abs(value))


def _is_statistic(value: float, values: np.ndarray) -> bool:
    """Return whether `value` is the mean, median, minimum, maximum or count of `values`, after rounding."""
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    statistics = np.array([values.mean(), np.median(values), values.min(), values.max(), len(values)])
    return any(np.isclose(statistics.round(digits), value, rtol=1e-9).any() for digits in range(10))
