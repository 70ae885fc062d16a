"""Detection of a table's extent in a sheet: title rows and header rows."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from .cells import is_missing, is_number_or_date, normalize_text
from .options import AmbiguousFileError, ReadOptions

# The number of leading rows used to detect the layout.
HEAD_ROW_COUNT = 200
# Second header rows of SurveyMonkey and Qualtrics that add nothing to the first.
_HEADER_BOILERPLATE = re.compile(r'(?:Open-Ended )?Response|\{"ImportId.*')
# Qualtrics writes short names, then each question's wording, and in CSV files a row of import ids.
_QUALTRICS_IMPORT_ID = '{"ImportId"'
_QUALTRICS_COLUMNS = {("StartDate", "Start Date"), ("ResponseId", "Response ID"), ("V1", "ResponseID")}
# A row of text may be a header if data has as many unique cells with at most this probability.
_MAX_UNIQUE_ROW_CHANCE = 1e-3

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The row indices of a sheet's header and body, and its column names."""

    header_start: int
    body_start: int
    names: list[str]  # one unique name per column
    generated_names: frozenset[str]  # the names generated for columns with a blank header
    item_headers: dict[
        str, tuple[str, str]
    ]  # the group and the item of each column, under several header rows
    questions: dict[str, str]  # the wording of each column, if the header has a row for it
    original_headers: dict[str, str]  # the cell of a one-row header, where it differs from the name


def detect_layout(head: Sequence[Row], options: ReadOptions, prose_rows: Collection[int] = ()) -> Layout:
    """Locate the header in `head`, the leading rows of a sheet, and derive the column names.

    `prose_rows` are the indices of the rows whose delimiters are spaced like punctuation.
    """
    width = max(map(len, head), default=0)
    rows = [
        [" ".join(normalize_text(cell).split()) for cell in row] + [""] * (width - len(row)) for row in head
    ]
    start = options.skip_rows or 0
    start = next((i for i in range(start, len(rows)) if any(rows[i])), len(rows))
    if start == len(rows):
        raise ValueError(
            "The file is empty."
            if not options.skip_rows
            else f"No row remains after skip_rows={options.skip_rows}."
        )
    if options.skip_rows is None:
        start = _skip_titles(rows, list(map(len, head)), start, options)
    qualtrics_row_count = _count_qualtrics_rows(rows[start:])
    header_row_count = options.header_rows
    if header_row_count is None:
        if options.skip_rows is None and not qualtrics_row_count:
            _check_full_width_title(rows, start, start in prose_rows)
        header_row_count = qualtrics_row_count or _count_header_rows(rows[start:])
        if header_row_count > 1:
            options.notes.append(f"The header has {header_row_count} rows (option: header_rows).")
    has_questions = header_row_count == qualtrics_row_count > 0
    name_rows = rows[start : start + (1 if has_questions else header_row_count)]
    header_names = _join_headers(name_rows) if name_rows else [""] * width
    names = _deduplicate_names([name or f"column {i + 1}" for i, name in enumerate(header_names)])
    generated_names = frozenset(
        name for name, header_name in zip(names, header_names, strict=True) if not header_name
    )
    groups = accumulate(name_rows[0] if name_rows else (), lambda previous, cell: cell or previous)
    item_headers = (
        dict(zip(names, zip(groups, name_rows[-1], strict=True), strict=True)) if len(name_rows) > 1 else {}
    )
    wordings = zip(names, rows[start + 1], strict=True) if has_questions else ()
    headers = zip(names, head[start], strict=False) if len(name_rows) == 1 else ()
    return Layout(
        start,
        start + header_row_count,
        names,
        generated_names,
        item_headers,
        {name: wording for name, wording in wordings if wording and wording != name},
        {name: header for name, header in headers if header != name},
    )


def _count_qualtrics_rows(rows: Sequence[Row]) -> int:
    """Return the number of header rows if `rows` start with a Qualtrics header, and 0 otherwise."""
    if len(rows) > 2 and any(cell.startswith(_QUALTRICS_IMPORT_ID) for cell in rows[2]):
        return 3
    return 2 if len(rows) > 1 and not _QUALTRICS_COLUMNS.isdisjoint(zip(*rows[:2], strict=True)) else 0


def _find_value_columns(rows: Sequence[Row]) -> list[int]:
    """Return the indices of the columns of `rows` that contain only numbers and dates."""
    columns = ({cell for cell in column if not is_missing(cell)} for column in zip(*rows, strict=True))
    return [i for i, cells in enumerate(columns) if cells and all(map(is_number_or_date, cells))]


def _skip_preamble(rows: Sequence[Row], start: int) -> int:
    """Return the index of the header that follows comment lines, or prose and an empty row, or else `start`.

    Such lines may contain delimiters, so their number of cells does not distinguish them from a header.
    """
    end = next((i for i in range(start, len(rows)) if not rows[i][0].startswith("#")), start)
    is_comment = end > start
    if not is_comment:
        end = next((i for i in range(start, len(rows)) if not any(rows[i])), start)
    end = next((i for i in range(end, len(rows)) if any(rows[i])), start)
    # A long block above a short one is the table, and the short one is a summary or a legend.
    is_long = not is_comment and end - start > len(rows) - end
    if end == start or is_long or _recurs_in_columns(rows[end], rows[end + 1 :]):
        return start
    value_columns = _find_value_columns(rows[end + 1 :])
    if not value_columns:
        # Among text, only the width distinguishes a header from the lines above it.
        widths = [len(_find_filled_indices(row)) for row in rows]
        is_header = widths[end] == max(widths[end:]) and widths[end] not in widths[start:end]
        return end if is_header and (is_comment or end - start == 2) else start
    has_data = not is_comment and any(
        all(is_number_or_date(row[i]) for i in value_columns) for row in rows[start + 1 : end]
    )
    return end if _is_header(rows[end], rows[end + 1 :]) and not has_data else start


def _is_header(row: Row, body_rows: Sequence[Row]) -> bool:
    """Return whether `body_rows` have columns of numbers or dates, and `row` has text above each."""
    cells = [row[i] for i in _find_value_columns(body_rows)]
    return bool(cells) and not any(is_missing(cell) or is_number_or_date(cell) for cell in cells)


def _recurs_in_columns(row: Row, body_rows: Sequence[Row]) -> bool:
    """Return whether a cell of `row` is one of several values in its column, so that `row` is data.

    A column with a single value does not count, because a checkbox column repeats its header.
    """
    columns = ({cell for cell in column if not is_missing(cell)} for column in zip(*body_rows, strict=True))
    return any(len(values) > 1 and cell in values for cell, values in zip(row, columns, strict=False))


def _find_filled_indices(row: Row) -> list[int]:
    return [i for i, cell in enumerate(row) if cell]


def _skip_titles(rows: Sequence[Row], field_counts: Sequence[int], start: int, options: ReadOptions) -> int:
    """Return the index of the first row from `start` that is not a title or a key-value pair."""
    filled_counts = [len(_find_filled_indices(row)) for row in rows]
    preamble_end = _skip_preamble(rows, start)
    max_filled_count = max(filled_counts[preamble_end:])
    for i in range(preamble_end, len(rows) - 1):
        # Unlike a row of a header, a line of prose does not have the table's number of fields.
        is_prose = field_counts[i] != field_counts[i + 1] == filled_counts[i + 1] and _is_header(
            rows[i + 1], rows[i + 2 :]
        )
        if is_prose:
            max_filled_count = max(filled_counts[i + 1 :])
        elif filled_counts[i] and not _is_title(rows[i], rows[i + 1], max_filled_count):
            if i > start:
                options.notes.append(
                    f"The header is in row {i + 1}; the rows above are skipped (option: skip_rows)."
                )
            return i
    return start


def _is_title(row: Row, next_row: Row, max_filled_count: int) -> bool:
    filled_indices = _find_filled_indices(row)
    if len(filled_indices) >= max_filled_count:
        return False
    if len(filled_indices) == max_filled_count - 1 and filled_indices[0] == 1 and any(next_row):
        return False  # A header whose index column is unnamed.
    is_compact = filled_indices[-1] - filled_indices[0] < len(filled_indices)
    is_short = len(filled_indices) == 1 or 2 * len(filled_indices) <= max_filled_count
    is_labeled = row[filled_indices[0]].endswith(":") or (
        len(filled_indices) == 2 and is_number_or_date(row[filled_indices[1]])
    )
    return (
        is_labeled
        or (is_short and is_compact)
        or (not any(next_row) and len(filled_indices) < max(3, max_filled_count - 1))
    )


def _check_full_width_title(rows: Sequence[Row], start: int, is_prose: bool) -> None:
    """Raise if row `start` may be a title that has as many fields as the header below it."""
    index = next((i for i in range(start + 1, len(rows) - 1) if any(rows[i])), None)
    if index is None:
        return
    first, second, body_rows = rows[start], rows[index], rows[index + 1 :]
    names = [second[i] for i in _find_filled_indices(first)]
    if (
        len(names) < 2
        or _find_filled_indices(first) != _find_filled_indices(second)
        or len(set(names)) < len(names)
        or any(is_missing(name) or is_number_or_date(name) for name in names)
        or _recurs_in_columns(second, body_rows)
    ):
        return
    if value_columns := _find_value_columns(body_rows):
        # Text above several value columns is more often a row of units, which `_count_header_rows` reports.
        is_units = len(value_columns) > 1 and index == start + 1 and not any(map(is_number_or_date, first))
        is_header = _is_header(second, body_rows) and (is_prose or not is_units)
    else:
        is_header = is_prose or _estimate_unique_row_chance(second, body_rows) <= _MAX_UNIQUE_ROW_CHANCE
    if is_header:
        raise AmbiguousFileError(
            f"Row {start + 1}, which starts with {next(filter(None, first))!r}, may be a title, because row "
            f"{index + 1} also looks like column names. If both are names, use the option header_rows.",
            "skip_rows",
            {index: f"row {start + 1} is a title", start: f"row {start + 1} has the column names"},
        )


def _estimate_unique_row_chance(row: Row, body_rows: Sequence[Row]) -> float:
    """Estimate the probability that a data row has new values where `row` has them (Good-Turing)."""
    counts = (Counter(column) for column in zip(*body_rows, strict=True))
    return math.prod(
        (list(count.values()).count(1) + 1) / (len(body_rows) + 1)
        for cell, count in zip(row, counts, strict=True)
        if cell not in count
    )


def _count_header_rows(rows: Sequence[Row]) -> int:
    if len(rows) < 3:
        return 1
    first, second = rows[:2]
    # Rows 2 and 3 may be headers too, so numeric and date columns are detected from later rows.
    body_rows = rows[3:] if len(rows) > 5 else rows[2:]
    value_columns = _find_value_columns(body_rows)
    if _looks_like_data([first[i] for i in value_columns]):
        raise AmbiguousFileError(
            f"The first row contains values such as {first[value_columns[0]]}, where column names are expected.",
            "header_rows",
            {0: "the file has no header", 1: "those are the names"},
        )

    def count_text_cells(row: Row) -> int:
        """Count the text cells of `row` in `value_columns`. Return 0 if any is a number or a date."""
        cells = [row[i] for i in value_columns if not is_missing(row[i])]
        return 0 if any(map(is_number_or_date, cells)) else len(cells)

    gap_indices = [i for i in _find_filled_indices(second) if i > 0 and not first[i]]
    gap_count = len(gap_indices)
    if gap_count and count_text_cells(second):
        if count_text_cells(second) >= 2 or not set(gap_indices).isdisjoint(value_columns):
            return 2
        if _recurs_in_columns(second, rows[2:]):
            return 1
    is_units = count_text_cells(second) == sum(not is_missing(cell) for cell in second) > 0
    if (
        is_units
        or count_text_cells(second) >= (1 if gap_count else 2)
        or (gap_count >= 2 and not any(map(is_number_or_date, second)))
    ):
        header_row_count = 3 if count_text_cells(rows[2]) >= 2 else 2
        example = next(
            second[i]
            for i in [*value_columns, *_find_filled_indices(second)]
            if not is_missing(second[i]) or not value_columns
        )
        raise AmbiguousFileError(
            f"The row below the column names contains {example!r}, and may be part of the header. "
            "If the first row is a title, use the option skip_rows.",
            "header_rows",
            {header_row_count: f"the header has {header_row_count} rows", 1: "it is data"},
        )
    return 1


def _looks_like_data(names: Sequence[str]) -> bool:
    """Return whether `names` are all numbers or dates, other than increasing integers such as years."""
    if not names or not all(map(is_number_or_date, names)):
        return False
    if all(name.isdecimal() for name in names) and len(names) > 1:
        return not all(int(a) < int(b) for a, b in pairwise(names))
    return True


def _join_headers(rows: Sequence[Row]) -> list[str]:
    """Build short column names from a row of groups (merged cells, so mostly blank) and rows of items."""
    top, *lower = rows
    if not lower:
        return list(top)
    items = [
        " ".join(c for c in cells if c and not _HEADER_BOILERPLATE.fullmatch(c))
        for cells in zip(*lower, strict=True)
    ]
    groups: list[str] = []
    for cell, item in zip(top, items, strict=True):
        groups.append(cell or (groups[-1] if groups and item else ""))
    group_sizes, item_counts = Counter(groups), Counter(items)

    def join_name(group: str, item: str) -> str:
        if not group or not item or group == item:
            return group or item
        if group_sizes[group] == 1:
            return f"{group} ({item.strip('()[]')})"
        # The item comes first, because the group is often a full question followed by instructions.
        return item if item_counts[item] == 1 else f"{item} ({''.join(group.partition('?')[:2])})"

    return [join_name(group, item) for group, item in zip(groups, items, strict=True)]


def _deduplicate_names(names: Sequence[str]) -> list[str]:
    unique_names: dict[str, None] = {}
    for name in names:
        candidate, suffix_number = name, 1
        while candidate in unique_names or (suffix_number > 1 and candidate in names):
            suffix_number += 1
            candidate = f"{name} ({suffix_number})"
        unique_names[candidate] = None
    return list(unique_names)
