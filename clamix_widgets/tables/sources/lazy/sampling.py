"""A sample of a lazy table that depends on the values of the rows, and not on their order."""

import math
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .columns import LazyColumn
from .dialects import Dialect

_HASH_KEY = "row_hash"
# The accepted shortfall of a sample's size, in standard deviations.
_SIZE_TOLERANCE = 4
# The first query groups at most this fraction of the rows, and at most this multiple of the sample size.
_FIRST_QUERY_FRACTION, _FIRST_QUERY_MULTIPLE = 0.02, 40
_BUCKET_COUNT = 4096


def fetch_sample(
    dialect: Dialect, table: Any, columns: Sequence[LazyColumn], size: int, n_rows: int
) -> pd.DataFrame:
    """Fetch about `size` of the `n_rows` rows of the native `table`, which has only `columns`.

    A distinct row with `copies` copies appears ``ceil(copies * size / n_rows - hash)`` times, where the hash
    of its values is uniform on [0, 1). The result is sorted by that hash.
    """
    hashed, fraction = dialect.add_row_hash(table, _HASH_KEY, columns), size / n_rows
    if fraction >= 1:
        return dialect.collect(hashed).sort_values(_HASH_KEY, kind="stable", ignore_index=True)
    keys = [*(column.key for column in columns), _HASH_KEY]
    rows = pd.DataFrame()

    def fetch_rows(is_candidate: nw.Expr) -> bool:
        """Fetch the sampled rows among the candidates, and return whether they are enough."""
        nonlocal rows
        rows = _fetch_distinct_rows(dialect, hashed, keys, is_candidate, fraction)
        copies = np.ceil(rows["copies"].to_numpy(float) * fraction - rows[_HASH_KEY].to_numpy(float))
        rows = rows.take(np.arange(len(rows)).repeat(copies.astype(int)))
        return len(rows) >= size - _SIZE_TOLERANCE * math.sqrt(size)

    # Grouping needs memory for each distinct candidate, so the filter is widened only as far as necessary.
    row_hash = nw.col(_HASH_KEY)
    limit = max(2 * fraction, min(_FIRST_QUERY_FRACTION, _FIRST_QUERY_MULTIPLE * fraction))
    is_complete = fetch_rows(row_hash < limit)
    if (
        not is_complete
        and (needed := rows.drop_duplicates(_HASH_KEY)["copies"].astype(float).median() * fraction) > limit
    ):
        limit = 2 * needed
        is_complete = fetch_rows(row_hash < limit)
    if not is_complete and (in_large_bucket := _find_large_buckets(dialect, hashed, fraction)) is not None:
        is_complete = fetch_rows((row_hash < limit) | in_large_bucket)
    if not is_complete:
        fetch_rows(row_hash < 1)
    return rows.sort_values(_HASH_KEY, kind="stable", ignore_index=True)


def _find_large_buckets(dialect: Dialect, hashed: Any, fraction: float) -> nw.Expr | None:
    """Build a filter for the ranges of hashes that may hold a frequent row of the sample, if there are any."""
    # A row with very many copies makes its bucket larger than the median.
    bucket = (nw.col(_HASH_KEY) * _BUCKET_COUNT).floor().cast(nw.Int32)
    counts = dialect.collect(
        dialect.sum_groups(
            hashed, lambda rows: rows.select(bucket=bucket).group_by("bucket").agg(rows=nw.len()), ["bucket"]
        )
    )
    sizes = np.bincount(counts["bucket"].to_numpy(int), counts["rows"].to_numpy(float), _BUCKET_COUNT)
    is_large = (sizes - np.median(sizes)) * fraction > np.arange(_BUCKET_COUNT) / _BUCKET_COUNT
    return bucket.is_in(np.flatnonzero(is_large).tolist()) if is_large.any() else None


def _fetch_distinct_rows(
    dialect: Dialect, hashed: Any, keys: list[str], is_candidate: nw.Expr, fraction: float
) -> pd.DataFrame:
    """Fetch the distinct candidate rows that appear in the sample, each with its number of "copies"."""
    distinct = dialect.sum_groups(
        hashed, lambda rows: rows.filter(is_candidate).group_by(keys).agg(copies=nw.len()), keys
    )
    is_sampled = nw.col(_HASH_KEY) < nw.col("copies") * fraction
    return dialect.collect(dialect.map_partitions(distinct, lambda rows: rows.filter(is_sampled)))
