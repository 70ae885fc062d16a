"""Format shares, counts, values and lists for sentences, charts and reports."""

import math
import re
from collections.abc import Hashable, Sequence

from ..tables.schema.axes import NumberAxis
from ..tables.schema.variables import Variable

# Shares are ratios of weighted sums, so an exact 0 or 1 can be off by a few ulps.
ROUNDING_ERROR = 1e-12


def format_percent(share: float) -> str:
    """Format `share` as a percentage that is "0%" or "100%" only if `share` is exactly 0 or 1.

    Examples
    --------
    >>> [format_percent(share) for share in (0, 0.0004, 0.004, 0.126, 0.996, 0.9999, 1)]
    ['0%', '<0.1%', '0.4%', '13%', '99.6%', '>99.9%', '100%']
    """
    if share != share:
        return "–"
    if abs(share) <= ROUNDING_ERROR or abs(share - 1) <= ROUNDING_ERROR:
        return f"{round(share):.0%}"
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0095 or 0.9905 < share < 1 else f"{share:.0%}"


def format_count(n: float, noun: str = "") -> str:
    """Format a count or weight sum `n`, followed by the plural `noun`, whose final "s" is dropped if `n` is 1.

    Examples
    --------
    >>> format_count(1234567), format_count(12.34), format_count(1523.7), format_count(0.004)
    ('1,234,567', '12.3', '1,524', '0.004')
    >>> format_count(1, "rows"), format_count(25, "rows")
    ('1 row', '25 rows')
    """
    number = f"{n:.2g}" if abs(n) < 1 else f"{n:,.{int(abs(n) < 100)}f}".removesuffix(".0")
    return f"{number} {noun.removesuffix('s') if number == '1' else noun}".rstrip()


def format_axis_value(variable: Variable, number: float) -> str:
    """Format `number` exactly, in the units of `variable`, with thousands separators unless it may be a year."""
    if variable.kind == "ordered" and variable.axis and number in variable.coordinates:
        return variable.format_number(number)
    text = (variable.axis if variable.axis and math.isfinite(number) else NumberAxis()).format_exact(number)
    return _insert_separators(variable, text)


def format_mean(variable: Variable, number: float) -> str:
    """Format a computed `number` in the units of `variable`, rounded. For a text scale it is a score."""
    if variable.axis is None:
        return f"{number:.1f}"
    low, high = variable.robust_range or (0.0, 0.0)
    axis = variable.axis if math.isfinite(number) else NumberAxis()
    return _insert_separators(variable, axis.format_rounded(float(number), high - low))


def _insert_separators(variable: Variable, text: str) -> str:
    """Insert thousands separators in `text`, but not in four digits if the range of `variable` may be years."""
    if type(variable.axis) is not NumberAxis:
        return text
    low, high = variable.robust_range or (0.0, 0.0)
    min_digits = 5 if low >= 1000 and high < 3000 else 4
    return re.sub(rf"(?<![.\d])\d{{{min_digits},}}", lambda digits: f"{int(digits[0]):,}", text)


def format_p_value(p_value: float) -> str:
    """Format `p_value` as "p = 0.012" or "p < 0.001"."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def format_weighting(weight_name: Hashable | None) -> str:
    """Format the phrase that names the weights, such as "weighted by revenue"."""
    is_generic = weight_name is None or str(weight_name).lower() in ("weight", "weights")
    return "weighted" if is_generic else f"weighted by {weight_name}"


def format_list(items: Sequence[str], conjunction: str = "and") -> str:
    """Join `items` with commas, and with `conjunction` before the last item.

    Examples
    --------
    >>> format_list(["red", "green", "blue"], "or")
    'red, green or blue'
    """
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)
