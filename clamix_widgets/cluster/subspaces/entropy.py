"""Subspace search by entropy (ENCLUS)."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from ...core.subspaces.apriori import SearchTooLargeError
from ...core.subspaces.bitsets import RowSets
from ...core.subspaces.clusters import UnitCluster
from ...core.subspaces.distinct import ExplainedRows
from ...core.subspaces.entropy import (
    EntropyScore,
    EntropyScorer,
    compute_joint_entropy,
    find_interesting_subspaces,
    find_low_entropy_subspaces,
)
from ...tables.schema.schema import Schema
from ..checks import check_count
from ..progress import track_progress
from .search import SubspaceSearch

# `fit` finds clusters in this many top-ranked subspaces; `focus` finds those of any other.
_MAX_CLUSTERED_SUBSPACES = 20


class EntropySubspaces(SubspaceSearch):
    """Find the sets of columns in which rows are concentrated, by the entropy of a grid (ENCLUS).

    Takes mixed tables: numbers are cut into equally wide intervals, and a category is a cell. A row that is
    missing in a column is omitted only from the subspaces with that column. Entropies are in bits.

    Parameters
    ----------
    bins : "auto", int or dict, default="auto"
        Intervals for each numeric column, or ``{column: number or edges}``. "auto" is the cube root of the
        number of rows, from 3 to 10.
    max_entropy : float, optional
        Report every subspace whose entropy is at most this. With none given, the search extends only the
        subspaces whose interest is above chance and whose columns are strongly linked pairwise, and reports
        those that it cannot extend.
    max_dimensions : int, optional
        The maximum number of columns in a subspace.
    max_subspaces : int, default=20_000
        A search with `max_entropy` that would measure more subspaces than this raises a ValueError.
    schema : Schema, optional
        The types, levels and missing values of the columns. Columns that it lacks are inferred.
        Its intervals are replaced by those of the grid.

    Attributes
    ----------
    subspaces_ : list of tuple
        The column names of each subspace, by falling interest: the sum of its columns' entropies less its
        own.
    scores_ : DataFrame
        For each of `subspaces_`: its `dimensions`, `entropy`, `interest`, and the share of rows that are
        `complete` in it.
    clusters_ : list of SubspaceCluster
        Connected dense cells in the first 20 subspaces, without repeats. They may overlap: see `memberships`
        and `summary`. The first `n_clusters_` make up `labels_`.
    labels_ : ndarray of shape (rows,)
        A flat labelling: the first cluster that holds the row, or -1.
    n_clusters_ : int
    min_link_ : float or None
        With no `max_entropy`, the weakest link followed: a pair's interest as a share of its column's best.
    variables_ : tuple of Variable
        The cells of each column.
    excluded_ : dict
        The reason for each excluded column.
    schema_ : Schema
        The fitted variables, by which new rows are converted.

    Examples
    --------
    >>> table = pd.DataFrame({"a": list("xxyy") * 25, "b": list("ppqq") * 25, "c": list("uvuv") * 25})
    >>> search = EntropySubspaces().fit(table)
    >>> search.subspaces_
    [('a', 'b')]
    >>> round(search.entropy("b", given="a"), 6), round(search.entropy("c", given="a"), 6)
    (0.0, 1.0)
    """

    def __init__(
        self,
        bins: Any = "auto",
        max_entropy: float | None = None,
        *,
        max_dimensions: int | None = None,
        max_subspaces: int = 20_000,
        schema: Schema | None = None,
    ) -> None:
        self.bins = bins
        self.max_entropy = max_entropy
        self.max_dimensions = max_dimensions
        self.max_subspaces = max_subspaces
        self.schema = schema

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Rank subspaces by interest, and find the clusters of the best.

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
        EntropySubspaces
            The fitted estimator.
        """
        check_count("max_subspaces", self.max_subspaces)
        if self.max_entropy is not None:
            if isinstance(self.max_entropy, bool) or not isinstance(self.max_entropy, Real):
                raise TypeError(f"max_entropy must be a number of bits, or None; got {self.max_entropy!r}.")
            if not self.max_entropy >= 0:
                raise ValueError(f"max_entropy must be at least 0 bits; got {self.max_entropy!r}.")
        scores = self._search(self._fit_grid(X, sample_weight))
        # Rounded, so that rounding errors do not decide between equal interests.
        scores.sort(key=lambda score: (-round(score.interest, 10), len(score.subspace), score.subspace))
        self.subspaces_ = [self._get_names(score.subspace) for score in scores]
        self.scores_ = pd.DataFrame(
            [
                (names, len(names), score.entropy, score.interest, score.mass / self.grid_.total)
                for names, score in zip(self.subspaces_, scores, strict=True)
            ],
            columns=["subspace", "dimensions", "entropy", "interest", "complete"],
        )
        self._set_clusters(self._rank_clusters(self._find_clusters(scores[:_MAX_CLUSTERED_SUBSPACES])))
        return self

    def entropy(
        self, columns: Hashable | Iterable[Hashable], given: Hashable | Iterable[Hashable] = ()
    ) -> float:
        """Compute H(columns | given) over the fitted rows that are complete in these columns.

        Parameters
        ----------
        columns : column name or list of them
            The columns to measure.
        given : column name or list of them, default=()
            The columns to condition on.

        Returns
        -------
        float
            The entropy in bits.
        """
        condition = () if isinstance(given, tuple | list) and not given else self._get_variable_indices(given)
        subspace = tuple(sorted({*self._get_variable_indices(columns), *condition}))
        codes, weights = self.grid_.select_complete_rows(subspace)
        sizes = self.grid_.sizes.tolist()
        joint = compute_joint_entropy(codes, [sizes[column] for column in subspace], weights)
        if not condition:
            return joint
        condition_codes = [codes[subspace.index(column)] for column in condition]
        return max(
            joint - compute_joint_entropy(condition_codes, [sizes[column] for column in condition], weights),
            0.0,
        )

    def interest(self, columns: Iterable[Hashable]) -> float:
        """Compute the sum of the columns' entropies minus their joint entropy.

        Parameters
        ----------
        columns : list of column names
            The subspace.

        Returns
        -------
        float
            The interest in bits; 0 for independent columns.
        """
        indices = self._get_variable_indices(columns)
        return EntropyScorer(self.grid_).score_subspace(indices).interest

    def _search(self, max_dimensions: int) -> list[EntropyScore]:
        scorer = EntropyScorer(self.grid_)
        self.min_link_: float | None = None
        if self.max_entropy is None:
            scores, self.min_link_ = find_interesting_subspaces(scorer, max_dimensions, track_progress)
            return scores
        try:
            return find_low_entropy_subspaces(
                scorer, self.max_entropy, max_dimensions, self.max_subspaces, track_progress
            )
        except SearchTooLargeError as error:
            raise ValueError(
                f"With max_entropy={self.max_entropy:g}, the search exceeds "
                f"max_subspaces={self.max_subspaces:,} at {error.dimensions} dimensions "
                f"(one column has up to {scorer.column_entropies.max():.2f} bits). "
                "To continue, lower max_entropy; omit it to extend only significant subspaces; "
                f"set max_dimensions={error.dimensions - 1}; use fewer columns; or raise max_subspaces."
            ) from None

    def _find_clusters(self, scores: Sequence[EntropyScore]) -> list[UnitCluster]:
        explained = ExplainedRows(self.grid_, RowSets(self.grid_))
        unit_clusters = []
        for score in track_progress(scores, "Clusters"):
            threshold, clusters = explained.find_new_clusters(score.subspace)
            explained.add_clusters(clusters)
            self._thresholds[score.subspace] = threshold / self.grid_.total
            unit_clusters += clusters
        return unit_clusters
