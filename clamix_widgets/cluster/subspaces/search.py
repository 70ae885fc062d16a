"""The base of the subspace searches: the grid, the clusters of a subspace, memberships and flat labels."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ...core.subspaces.clusters import MAX_CLUSTER_SHARE, SubspaceCells, UnitCluster
from ...core.subspaces.grid import Grid, Subspace
from ...tables.distributions import Distributions
from ...tables.frames import validate_column_names
from ...tables.grid import compute_adjacency, encode_grid
from ...tables.limits import format_truncated_list
from ...tables.schema.schema import Schema
from ..checks import check_count, check_fraction
from ..conventions import (
    set_input_columns,
    set_mixed_input_tags,
    split_weights,
    validate_frame,
    validate_new_frame,
)
from .cluster import SubspaceCluster

MAX_COLUMNS = 1000
MAX_MEMBERSHIPS = 500_000_000
# The maximum number of clusters in `labels_`.
MAX_FLAT_CLUSTERS = 100


class SubspaceSearch(ClusterMixin, BaseEstimator):
    """The base of `DenseUnits` and `EntropySubspaces`."""

    bins: Any
    schema: Schema | None
    max_dimensions: int | None
    subspaces_: list[tuple[Hashable, ...]]
    scores_: pd.DataFrame
    _unfocused: Self | None
    _last_cells: SubspaceCells | None

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Assign each row to the first of the `n_clusters_` clusters that contains it.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns)
            New rows, converted by `schema_`. A number beyond the fitted range is in the outermost cell.

        Returns
        -------
        ndarray of shape (n_rows,)
            An index into `clusters_`, or -1.
        """
        codes, _ = self._encode_rows(X)
        return self._assign_flat_labels(codes)

    def memberships(self, X: Any = None) -> pd.DataFrame:
        """Test whether each row lies in each of `clusters_`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_columns), optional
            By default, the fitted rows.

        Returns
        -------
        DataFrame of shape (n_rows, len(clusters_))
        """
        check_is_fitted(self)
        codes, index = (self._codes, self._index) if X is None else self._encode_rows(X)
        if len(index) * len(self.clusters_) > MAX_MEMBERSHIPS:
            raise ValueError(
                f"{len(index):,} rows by {len(self.clusters_):,} clusters exceeds the limit of "
                f"{MAX_MEMBERSHIPS:,} memberships. Pass fewer rows, or take one subspace with focus()."
            )
        is_member = np.zeros((len(index), len(self.clusters_)), bool, order="F")
        for cluster_index, rows in enumerate(self._iter_cluster_rows(self.clusters_, codes)):
            is_member[rows, cluster_index] = True
        return pd.DataFrame(is_member, index=index, copy=False).rename_axis(columns="cluster")

    def summary(self) -> pd.DataFrame:
        """Tabulate `clusters_`.

        Returns
        -------
        DataFrame
            One row per cluster: its subspace, share, lift, number of units and description.
        """
        check_is_fitted(self)
        rows = [(c.subspace, c.share, c.lift, len(c.units), c.brief) for c in self.clusters_]
        return pd.DataFrame(rows, columns=["subspace", "share", "lift", "units", "description"]).rename_axis(
            "cluster"
        )

    def focus(self, subspace: Iterable[Hashable] | None, min_density: float | None = None) -> Self:
        """Restrict `clusters_` and `labels_` to one subspace, largest cluster first.

        Parameters
        ----------
        subspace : tuple of column names, or None
            Any columns, whether or not the search reported them. None returns the unfocused search.
        min_density : float, optional
            The fraction of all rows that makes a unit dense. By default, `threshold(subspace)`.

        Returns
        -------
        estimator
            A fitted copy.
        """
        check_is_fitted(self)
        if subspace is None:
            return self._unfocused or self
        cells = self._get_cells(subspace)
        density = (
            self.threshold(subspace) if min_density is None else check_fraction("min_density", min_density)
        )
        focused = copy.copy(self)
        # Copied, so that refitting this search does not change the focused one.
        focused._unfocused = self._unfocused or copy.copy(self)
        focused.focus_ = (self._get_names(cells.subspace), density)
        unit_clusters = cells.find_clusters(
            density * self.grid_.total, significant_only=self._tests_significance()
        )
        focused._set_clusters(self._wrap_clusters(unit_clusters))
        return focused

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
        indices = self._get_variable_indices(subspace)
        if indices not in self._thresholds:
            self._thresholds[indices] = self._get_cells(subspace).find_best_threshold() / self.grid_.total
        return self._thresholds[indices]

    def _get_cells(self, subspace: Iterable[Hashable]) -> SubspaceCells:
        """Return the occupied cells of a subspace. The last result is cached."""
        indices = self._get_variable_indices(subspace)
        if self._last_cells is None or self._last_cells.subspace != indices:
            self._last_cells = SubspaceCells(self.grid_, indices)
        return self._last_cells

    def __sklearn_tags__(self) -> Tags:
        tags = set_mixed_input_tags(super().__sklearn_tags__())
        tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def _tests_significance(self) -> bool:
        return True

    def _fit_grid(self, X: Any, sample_weight: ArrayLike | None) -> int:
        """Encode the rows as grid cells, and return the maximum number of dimensions of a subspace."""
        # A failed refit must not leave the previous result with the new grid.
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        max_dimensions = (
            MAX_COLUMNS if self.max_dimensions is None else check_count("max_dimensions", self.max_dimensions)
        )
        if isinstance(X, Distributions):
            raise TypeError("A subspace search needs one value in each cell. For Distributions, use Leaders.")
        frame, weights = split_weights(X, validate_frame(X), sample_weight)
        if frame.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"The table has {frame.shape[1]:,} columns, more than a subspace search's limit of "
                f"{MAX_COLUMNS:,}. Select fewer columns."
            )
        has_weight = weights > 0
        encoded = encode_grid(frame if has_weight.all() else frame[has_weight], self.bins, self.schema)
        set_input_columns(self, frame.columns, list(frame.columns))
        self.schema_ = encoded.schema
        self.variables_, self.excluded_ = encoded.variables, encoded.excluded
        self.grid_ = Grid(
            encoded.codes, [compute_adjacency(variable) for variable in self.variables_], weights[has_weight]
        )
        self.focus_: tuple[tuple[Hashable, ...], float] | None = None
        self._unfocused = self._last_cells = None
        self._index = frame.index
        self._codes = self.grid_.codes
        if not has_weight.all():
            self._codes = self.schema_.encode(frame).codes
        self._thresholds: dict[Subspace, float] = {}
        return min(max_dimensions, len(self.variables_))

    def _encode_rows(self, X: Any) -> tuple[tuple[NDArray, ...], pd.Index]:
        check_is_fitted(self)
        encoded = self.schema_.encode(validate_new_frame(self, X))
        return encoded.codes, encoded.index

    def _iter_cluster_rows(
        self, clusters: Sequence[SubspaceCluster], codes: Sequence[NDArray]
    ) -> Iterator[NDArray]:
        """Yield each cluster's row indices. Clusters of one subspace are disjoint, so they share one pass."""
        for _, group in groupby(clusters, lambda cluster: cluster._variable_indices):
            units = [cluster._unit_cluster.units for cluster in group]
            rows, cluster_indices = self.grid_.locate_groups(units, codes)
            ends = np.cumsum(np.bincount(cluster_indices, minlength=len(units)))
            yield from np.split(rows[np.argsort(cluster_indices, kind="stable")], ends[:-1])

    def _assign_flat_labels(self, codes: Sequence[NDArray]) -> NDArray[np.intp]:
        labels = np.full(len(codes[0]), -1)
        for label, rows in enumerate(self._iter_cluster_rows(self.clusters_[: self.n_clusters_], codes)):
            labels[rows[labels[rows] < 0]] = label
        return labels

    def _get_names(self, subspace: Subspace) -> tuple[Hashable, ...]:
        return tuple(self.variables_[index].name for index in subspace)

    def _get_variable_indices(self, subspace: Any) -> Subspace:
        check_is_fitted(self)
        names = validate_column_names("subspace", subspace, [*self.schema_, *self.excluded_])
        if not names:
            raise ValueError("subspace names no column. Give at least one.")
        if excluded := {name: self.excluded_[name] for name in names if name in self.excluded_}:
            raise ValueError(
                f"The search excluded {format_truncated_list(excluded)} ({next(iter(excluded.values()))})."
            )
        return tuple(index for index, variable in enumerate(self.variables_) if variable.name in names)

    def _wrap_clusters(self, unit_clusters: Iterable[UnitCluster]) -> list[SubspaceCluster]:
        return [SubspaceCluster(cluster, self.grid_, self.variables_) for cluster in unit_clusters]

    def _rank_clusters(self, unit_clusters: Iterable[UnitCluster]) -> list[SubspaceCluster]:
        # A cluster that holds most rows, as with correlated columns, would leave none for the others.
        return sorted(
            self._wrap_clusters(unit_clusters), key=lambda cluster: cluster.share > MAX_CLUSTER_SHARE
        )

    def _set_clusters(self, clusters: Sequence[SubspaceCluster]) -> None:
        """Label each row with its first cluster, skipping clusters whose rows are mostly assigned already."""
        grid = self.grid_
        labels = np.full(grid.n_rows, -1)
        flat: dict[SubspaceCluster, None] = {}
        for cluster, rows in zip(clusters, self._iter_cluster_rows(clusters, grid.codes), strict=True):
            unassigned = rows[labels[rows] < 0]
            if (
                len(unassigned) if grid.weights is None else grid.weights[unassigned].sum()
            ) >= cluster._unit_cluster.mass / 2:
                labels[unassigned], flat[cluster] = len(flat), None
            if len(flat) == MAX_FLAT_CLUSTERS:
                break
        self.clusters_, self.n_clusters_ = list(flat | dict.fromkeys(clusters)), len(flat)
        # Rows of weight 0 are not on the grid.
        self.labels_ = labels if self._codes is grid.codes else self._assign_flat_labels(self._codes)
