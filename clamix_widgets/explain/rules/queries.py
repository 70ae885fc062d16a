"""Quote column names and values so that `DataFrame.query` never evaluates them as code."""

import keyword
import math
import re
import unicodedata
from collections.abc import Hashable
from typing import Any

import pandas as pd

from ...tables.schema.options import Option

# Names that `query` resolves to a constant or a function even if a column has that name.
_RESERVED_NAME = re.compile(
    r"inf|Inf|datetime|Timestamp|list|tuple"
    r"|(arc)?(sin|cos|tan)h?|arctan2|exp|expm1|log|log1p|log10|sqrt|abs|floor|ceil"
)


def format_column_reference(name: Hashable, columns: pd.Index) -> str:
    """Format a reference to column `name`. A name that pandas cannot quote is looked up in `@table`."""
    if (
        not isinstance(name, str)
        or not name.isprintable()
        or name != unicodedata.normalize("NFKC", name)
        or _RESERVED_NAME.fullmatch(name)
    ):
        key = format_literal(name) if _has_literal(name) else f"@table.columns[{columns.get_loc(name)}]"
        return f"@table.get({key})"
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return f"`{name.replace('`', '``')}`"


def format_comparison_operands(reference: str, cells: pd.Series) -> tuple[str, list[str]]:
    """Return an expression for the column `reference`, and a literal to compare it with per distinct cell."""
    cells = cells.drop_duplicates()
    if not all(map(_has_literal, cells.tolist())):
        # Intervals, periods and similar values have no literal in a query, so they are compared as text.
        if cells.dtype.kind in "mM":
            # The text of a datetime64 cell depends on the other cells; that of a Timestamp does not.
            reference, cells = f"{reference}.astype('object')", cells.astype("object")
        reference, cells = f"{reference}.astype('str')", cells.astype("str")
    return reference, list(map(format_literal, cells.tolist()))


def format_microsecond_reference(reference: str, column: pd.Series) -> str:
    """Return an expression for a column of dates or durations in whole microseconds, the unit of their axis."""
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype):
        # Arrow columns cannot be compared with text.
        zone = getattr(dtype.pyarrow_dtype, "tz", None)
        dtype = pd.DatetimeTZDtype(column.dt.unit, zone) if zone else dtype.numpy_dtype
        reference += f".astype({format_literal(str(dtype))})"
    is_nanoseconds = pd.Series(dtype=dtype).dt.unit == "ns"
    return f"{reference}.dt.as_unit('us')" if is_nanoseconds else reference


def format_option_query(option: Option, columns: pd.Index) -> str:
    """Return an expression that is true for the rows that hold `option`, which must not be a checkbox."""
    kind = option.option_set.kind
    references = [format_column_reference(name, columns) for name in option.option_set.columns]
    if kind == "delimited":
        return f"{references[0]}.astype('str').str.contains({format_literal(option.pattern)})"
    if kind == "terms":
        # On objects, pandas uses Python's regular expressions, as the vectorizer does.
        pattern = format_literal(rf"\b{re.escape(option.value)}\b(?!['\u2019]t\b)")
        return f"{references[0]}.astype('str').astype('object').str.contains({pattern}, case=False, na=False)"
    if kind == "list":
        elements = f"{references[0]}.reset_index(drop=True).explode()"
        operand, (literal,) = format_comparison_operands(elements, pd.Series([option.value], dtype=object))
        return f"{operand}.isin([{literal}]).groupby(level=0).any().set_axis({references[0]}.index)"
    return f"({' or '.join(f'{reference} == {format_literal(option.value)}' for reference in references)})"


def _has_literal(value: Any) -> bool:
    return type(value) in (str, bool, int) or (type(value) is float and math.isfinite(value))


def format_literal(value: Any) -> str:
    """Return `repr(value)` with backslashes and backticks escaped, which break pandas' backtick parsing."""
    return repr(value).replace("\\\\", r"\x5c").replace("`", r"\x60")
