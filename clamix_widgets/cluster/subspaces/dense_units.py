"""Subspace clustering by dense units (CLIQUE)."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ...core.subspaces.apriori import SearchTooLargeError
from ...core.subspaces.bitsets import RowSets
from ...core.subspaces.clusters import UnitCluster, find_level_clusters
from ...core.subspaces.distinct import iter_distinct_clusters
from ...core.subspaces.units import Level, iter_dense_levels
from ...tables.schema.schema import Schema
from ..checks import check_count, check_fraction
from ..progress import track_progress
from .search import SubspaceSearch

# Without min_density: the minimum row count of a unit, and the candidate count beyond which only reported
# clusters are extended.
_MIN_UNIT_ROWS = 3
_CANDIDATE_BUDGET = 4000


class DenseUnits(SubspaceSearch):
    """Find clusters in a few columns, as connected dense cells of a grid (CLIQUE).

    Takes mixed tables: numbers are cut into equally wide intervals, and a category is a cell. A row that is
    missing in a column is omitted only from the subspaces with that column.

    Parameters
    ----------
    bins : "auto", int or dict, default="auto"
        Intervals for each numeric column, or ``{column: number or edges}``. "auto" is the cube root of the
        number of rows, from 3 to 10.
    min_density : float, optional
        A unit is dense when it holds at least this share of all rows, and the search is exhaustive. With none
        given, the search follows the units that hold more rows than chance would put there, each subspace
        gets its own threshold, and of several clusters with much the same rows and columns only the strongest
        is kept.
    maximal : bool, default=True
        Omit the projections of reported clusters, and clusters that only extend another along an
        uninformative column. False reports every cluster of every subspace, and needs `min_density`.
    max_dimensions : int, optional
        The maximum number of columns in a subspace.
    max_units : int, default=200_000
        A search that would keep more dense units than this, or count 25 times as many candidates in one
        level, raises a ValueError.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.
        Its intervals are replaced by those of the grid.

    Attributes
    ----------
    subspaces_ : list of tuple
        The column names of each subspace with a reported cluster, strongest first.
    scores_ : DataFrame
        For each of `subspaces_`: its `dimensions`, number of `clusters`, their `share` of all rows, their
        `lift` over independent columns, and its `min_density`.
    clusters_ : list of SubspaceCluster
        They may overlap: see `memberships` and `summary`. The first `n_clusters_` make up `labels_`.
    labels_ : ndarray of shape (rows,)
        A flat labelling: the first cluster that holds the row, or -1.
    n_clusters_ : int
    variables_ : tuple of Variable
        The cells of each column.
    excluded_ : dict
        The reason for each excluded column.
    schema_ : Schema
        The fitted variables, by which new rows are converted.

    Examples
    --------
    >>> points = pd.DataFrame({"x": [1, 11, 21, 31, 41], "y": [19, 29, 39, 49, 59]})
    >>> edges = range(0, 70, 10)
    >>> search = DenseUnits(bins={"x": edges, "y": edges}, min_density=1 / 5).fit(points)
    >>> search.subspaces_, search.labels_.tolist()
    ([('x', 'y')], [0, 1, 2, 3, 4])
    >>> search.clusters_[1].description
    '10 < x ≤ 20 and 20 < y ≤ 30'
    """

    def __init__(
        self,
        bins: Any = "auto",
        min_density: float | None = None,
        *,
        maximal: bool = True,
        max_dimensions: int | None = None,
        max_units: int = 200_000,
        schema: Schema | None = None,
    ) -> None:
        self.bins = bins
        self.min_density = min_density
        self.maximal = maximal
        self.max_dimensions = max_dimensions
        self.max_units = max_units
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Search for dense units and their clusters.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            A table of any column types.
        y : None
            Ignored.
        sample_weight : column name, Series or array-like of shape (n_rows,), optional
            Non-negative weights. A Series is aligned by index.

        Returns
        -------
        DenseUnits
            The fitted estimator.
        """
        check_count("max_units", self.max_units)
        if self.min_density is not None:
            check_fraction("min_density", self.min_density)
        elif not self.maximal:
            raise ValueError(
                "maximal=False lists every cluster at one threshold. Set min_density too, such as 0.02."
            )
        max_dimensions = self._fit_grid(X, sample_weight)
        self._min_density = self.min_density
        self._levels: list[Level] = []
        try:
            if self.min_density is None:
                unit_clusters = self._search_above_chance(max_dimensions)
            else:
                unit_clusters = self._search_at_density(self.min_density, max_dimensions)
        except SearchTooLargeError as error:
            raise ValueError(self._format_limit_error(error.dimensions)) from None
        clusters = self._rank_clusters(unit_clusters)
        by_subspace: dict[tuple[int, ...], list[UnitCluster]] = {}
        for cluster in clusters:
            by_subspace.setdefault(cluster._variable_indices, []).append(cluster._unit_cluster)
        self.subspaces_ = [self._get_names(subspace) for subspace in by_subspace]
        self.scores_ = pd.DataFrame(
            [self._score_subspace(subspace, members) for subspace, members in by_subspace.items()],
            columns=["subspace", "dimensions", "clusters", "share", "lift", "min_density"],
        )
        self._set_clusters(clusters)
        return self

    def dense_units(self) -> pd.DataFrame:
        """Tabulate the units that the search kept.

        Returns
        -------
        DataFrame
            One row per unit: its `subspace`, `cells` (from 0), `labels` and `density`.
        """
        check_is_fitted(self)
        grid = self.grid_
        rows = []
        for level in self._levels:
            columns = grid.item_columns[level.units]
            cells = level.units - grid.offsets[columns]
            for unit in np.lexsort(np.hstack([columns, cells]).T[::-1]):
                subspace, unit_cells = tuple(columns[unit].tolist()), tuple(cells[unit].tolist())
                labels = tuple(
                    self.variables_[c].labels[cell] for c, cell in zip(subspace, unit_cells, strict=True)
                )
                rows.append((self._get_names(subspace), unit_cells, labels, level.mass[unit] / grid.total))
        return pd.DataFrame(rows, columns=["subspace", "cells", "labels", "density"])

    def threshold(self, subspace: Iterable[Hashable]) -> float:
        """Return the density threshold of a subspace.

        Parameters
        ----------
        subspace : tuple of column names
            The columns.

        Returns
        -------
        float
            The fraction of all rows that makes a unit dense.
        """
        check_is_fitted(self)
        return self._min_density or super().threshold(subspace)

    def _tests_significance(self) -> bool:
        return self._min_density is None

    def _search_at_density(self, min_density: float, max_dimensions: int) -> list[UnitCluster]:
        grid, row_sets = self.grid_, RowSets(self.grid_)
        levels = iter_dense_levels(
            grid,
            row_sets,
            min_density * grid.total,
            above_chance=False,
            max_units=self.max_units,
            track=track_progress,
        )
        self._levels = list(islice(levels, max_dimensions))
        return find_level_clusters(grid, row_sets, self._levels, self.maximal)

    def _search_above_chance(self, max_dimensions: int) -> list[UnitCluster]:
        grid, row_sets = self.grid_, RowSets(self.grid_)
        levels = iter_dense_levels(
            grid,
            row_sets,
            _MIN_UNIT_ROWS,
            above_chance=True,
            max_units=self.max_units,
            candidate_budget=_CANDIDATE_BUDGET,
            track=track_progress,
        )
        self._levels = list(islice(levels, max_dimensions))
        unit_clusters = []
        distinct = iter_distinct_clusters(grid, row_sets, self._levels, max_dimensions)
        for subspace, threshold, clusters in track_progress(distinct, "Subspaces"):
            self._thresholds[subspace] = threshold / grid.total
            unit_clusters += clusters
        return unit_clusters

    def _score_subspace(self, subspace: tuple[int, ...], clusters: Sequence[UnitCluster]) -> tuple:
        mass = sum(cluster.mass for cluster in clusters)
        lift = mass / max(sum(cluster.expected for cluster in clusters), mass * 1e-300)
        density = self._min_density or self._thresholds[subspace]
        return self._get_names(subspace), len(subspace), len(clusters), mass / self.grid_.total, lift, density

    def _format_limit_error(self, dimensions: int) -> str:
        remedies = ["use fewer columns", "raise max_units"]
        if dimensions > 2:
            remedies.insert(0, f"set max_dimensions={dimensions - 1}")
        if self.min_density is None:
            cause, remedies = "The search", ["lower bins", *remedies]
        else:
            cause = f"With min_density={self.min_density:g}, the search"
            remedies = ["raise min_density", "omit it to extend only significant units", *remedies]
        return (
            f"{cause} exceeds max_units={self.max_units:,} at {dimensions} dimensions. "
            f"To continue, {'; '.join(remedies[:-1])}; or {remedies[-1]}."
        )
