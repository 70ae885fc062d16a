"""Size limits, and the list formatting that error messages share."""

from collections.abc import Iterable
from itertools import islice

MAX_CLUSTERS = 2_000
MAX_VARIABLES = 10_000
MAX_VALUES = 50_000
MAX_BINS = 1_000
MAX_CELLS = 50_000_000
# Above this, a float64 cannot represent every integer.
MAX_EXACT_INTEGER = 2**53


def format_truncated_list(items: Iterable[object], max_items: int = 5) -> str:
    """Join the reprs of the first `max_items` items, and append " and more" if any remain."""
    first = list(islice(items, max_items + 1))
    return ", ".join(map(repr, first[:max_items])) + (" and more" if len(first) > max_items else "")


def check_cluster_count(n_clusters: int) -> None:
    """Raise a ValueError if `n_clusters` exceeds MAX_CLUSTERS."""
    if n_clusters > MAX_CLUSTERS:
        raise ValueError(
            f"The labels have more than {MAX_CLUSTERS:,} distinct values, the limit on clusters. "
            "Check that they are not an identifier or a measurement, or pool the small clusters."
        )


def check_cell_count(n_clusters: int, n_values: int) -> None:
    """Raise a ValueError if a table of `n_clusters` by `n_values` counts exceeds MAX_CELLS."""
    if n_clusters * n_values > MAX_CELLS:
        raise ValueError(
            f"{n_clusters:,} clusters by {n_values:,} values is past the limit of {MAX_CELLS:,} counts. "
            "Drop the columns with the most distinct values, or pool their rare ones."
        )
