"""Selection of the reader for a table: the only code that tests the kind of a table."""

from typing import Any

import numpy as np
import pandas as pd

from ..distributions import Distributions
from ..sparse_table import SparseTable, wrap_sparse
from .base import TableReader
from .frame import FrameReader
from .units import DistributionReader
lazy from .lazy.engines import find_dialect
lazy from .lazy.source import LazyReader
lazy from .sparse.source import SparseReader


def open_table(table: Any) -> TableReader:
    """Return the reader for `table`, without reading any rows."""
    if isinstance(table, Distributions):
        return DistributionReader(table)
    if isinstance(table := wrap_sparse(table), SparseTable):
        return SparseReader(table)
    # The first test avoids importing narwhals for pandas and NumPy input.
    if isinstance(table, pd.DataFrame | np.ndarray) or find_dialect(table) is None:
        return FrameReader(table)
    return LazyReader(table)
