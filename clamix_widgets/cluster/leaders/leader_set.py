"""The fitted leaders, with the sufficient statistics for an exact Ward tree."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import FloatArray
from ...core.leaders.dissimilarities import Dissimilarity
from ...tables.frames import validate_column_names
from ...tables.limits import format_truncated_list
from .categories import CategorySpace
from .units import SufficientStatistics


@dataclass(frozen=True, eq=False, repr=False)
class LeaderSet:
    """The `leaders_` of a fitted `Leaders`. Pass it to `Ward`, or view it as a table.

    `leaders[name]` is a DataFrame of clusters by one variable's categories, and `to_frame()` has them all.

    Attributes
    ----------
    values : ndarray of shape (clusters, categories)
        The leaders. Under d1 they are their clusters' distributions.
    dissimilarity : str
    errors : ndarray of shape (clusters,)
        The summed dissimilarity of each cluster's units to its leader.
    sizes : ndarray of shape (clusters,)
        The number of units in each cluster.
    """

    values: FloatArray
    dissimilarity: str
    errors: FloatArray
    sizes: np.ndarray
    _categories: CategorySpace
    _statistics: SufficientStatistics

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __getitem__(self, variable: Hashable) -> pd.DataFrame:
        names = self._categories.names
        variable_index = names.index(validate_column_names("The key", [variable], names)[0])
        return (
            self.to_frame()
            .loc[:, self._categories.variable_indices == variable_index]
            .droplevel("variable", axis=1)
        )

    def __repr__(self) -> str:
        names = format_truncated_list(self._categories.names)
        return f"<{len(self)} leaders under {self.dissimilarity}; variables {names}>"

    def to_frame(self) -> pd.DataFrame:
        """Convert the leaders to a table.

        Returns
        -------
        DataFrame of shape (n_clusters, n_categories)
            The columns are (variable, category) pairs.
        """
        return pd.DataFrame(
            self.values, pd.RangeIndex(len(self), name="cluster"), self._categories.index, copy=True
        )

    def _compute_moments(self, dissimilarity: Dissimilarity) -> FloatArray:
        """Compute the clusters' moments under `dissimilarity`, of shape (3, n_clusters, n_categories)."""
        if isinstance(self._statistics, dict):
            return np.stack(
                [self._statistics[dissimilarity.needs_smoothing, power] for power in dissimilarity.powers]
            )
        return self._categories.compute_row_moments(self._statistics, dissimilarity)
