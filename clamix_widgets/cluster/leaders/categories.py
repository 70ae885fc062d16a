"""The space of leaders: the concatenated categories of the clustered variables."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.arrays import FloatArray, IndexArray
from ...core.leaders.agglomeration import compute_ward_linkage
from ...core.leaders.dissimilarities import Dissimilarity, smooth_shares
from ...core.leaders.packed import round_for_exact_sums
from ...tables.frames import validate_column_names
from ...tables.limits import MAX_BINS
from ...tables.schema.variables import Variable


@dataclass(frozen=True, eq=False)
class CategorySpace:
    """A variable's *values* always end with missing; its *categories* do only if something was missing.

    Attributes
    ----------
    variables : tuple of Variable
    has_missing, has_zeros : ndarray of shape (variables,)
        Whether any unit has a missing value, and whether any has a share of 0.
    variable_weights : ndarray of shape (variables,)
        They sum to 1.
    embedding : sparse array of shape (values, categories), optional
        The point of each value under d1, if not its one-hot vector. See `with_ordinal_embedding`.
    """

    variables: tuple[Variable, ...]
    has_missing: np.ndarray
    has_zeros: np.ndarray
    variable_weights: FloatArray
    embedding: sparse.csr_array | None = None

    @cached_property
    def names(self) -> list[Hashable]:
        return [variable.name for variable in self.variables]

    @cached_property
    def value_counts(self) -> IndexArray:
        """The number of values of each variable."""
        return np.array([variable.missing_code + 1 for variable in self.variables])

    @cached_property
    def category_counts(self) -> IndexArray:
        """The number of categories of each variable."""
        return self.value_counts - 1 + self.has_missing

    @cached_property
    def category_offsets(self) -> IndexArray:
        """The index of each variable's first category."""
        return np.cumsum(self.category_counts) - self.category_counts

    @cached_property
    def value_offsets(self) -> IndexArray:
        """The index of each variable's first value, followed by the total number of values."""
        return np.cumsum([0, *self.value_counts])

    @cached_property
    def variable_indices(self) -> IndexArray:
        """The index of each category's variable."""
        return np.repeat(np.arange(len(self.category_counts)), self.category_counts)

    @cached_property
    def value_indices(self) -> IndexArray:
        """The index of each category among the values."""
        return (
            np.arange(len(self.variable_indices))
            + (self.value_offsets[:-1] - self.category_offsets)[self.variable_indices]
        )

    @cached_property
    def category_weights(self) -> FloatArray:
        """The weight of each category's variable."""
        return self.variable_weights[self.variable_indices]

    @property
    def index(self) -> pd.MultiIndex:
        pairs = [
            (variable.name, label)
            for variable, size in zip(self.variables, self.category_counts, strict=True)
            for label in (*variable.labels, variable.missing_label)[:size]
        ]
        return pd.MultiIndex.from_tuples(pairs, names=["variable", "category"])

    def sum_by_variable(self, cells: np.ndarray) -> FloatArray:
        """Sum `cells` over each variable's categories, along the last axis."""
        return np.add.reduceat(cells, self.category_offsets, axis=-1)

    def with_ordinal_embedding(self, counts: FloatArray) -> Self:
        """Return a copy that embeds ordinal values by their order, given the overall value `counts`."""
        counts_by_variable = np.split(counts, self.value_offsets[1:-1])
        if not any(map(_is_ordinal, self.variables)):
            return self
        blocks = [
            sparse.coo_array(_embed_cumulative(value_counts)[:, :size])
            if _is_ordinal(variable)
            else sparse.eye_array(len(value_counts), size)
            for variable, value_counts, size in zip(
                self.variables, counts_by_variable, self.category_counts, strict=True
            )
        ]
        return replace(self, embedding=sparse.csr_array(sparse.block_diag(blocks)))

    @cached_property
    def _embedding_operators(self) -> tuple[sparse.csr_array, sparse.csr_array, FloatArray]:
        """The matrices from counts to sums of points and of squared points, and each value's squared norm."""
        assert self.embedding is not None
        squares = self.embedding.power(2)
        return (
            self.embedding[self.value_indices].T.tocsr(),
            squares[self.value_indices].T.tocsr(),
            squares @ self.category_weights,
        )

    def embed_shares(self, shares: FloatArray) -> FloatArray:
        """Embed distributions of shape (n_clusters, n_categories)."""
        return shares if self.embedding is None else (self._embedding_operators[0] @ shares.T).T

    def embed_moments(self, moments: FloatArray) -> FloatArray:
        """Convert the moments of one-hot rows to those of the embedded rows."""
        if self.embedding is None:
            return moments
        return np.stack(
            [(self._embedding_operators[1] @ moments[0].T).T, self.embed_shares(moments[1]), moments[2]]
        )

    def compute_errors(
        self, moments: FloatArray, leaders: FloatArray, dissimilarity: Dissimilarity
    ) -> FloatArray:
        """Sum the dissimilarities of each cluster's units to its leader."""
        return (
            dissimilarity.compute_errors(self.embed_moments(moments), self.embed_shares(leaders))
            @ self.category_weights
        )

    def compute_linkage(
        self, moments: FloatArray, dissimilarity: Dissimilarity, **options: Any
    ) -> FloatArray:
        """Build Ward's tree on clusters with these moments. `options` go to `compute_ward_linkage`."""
        return compute_ward_linkage(
            self.embed_moments(moments), self.category_weights, dissimilarity, **options
        )

    def compute_row_powers(self, dissimilarity: Dissimilarity) -> tuple[FloatArray, FloatArray]:
        """Compute the powers (3, 1, n_categories) of a row's share in its category and in any other."""
        present, absent = np.ones(len(self.variable_indices)), np.zeros(len(self.variable_indices))
        if dissimilarity.needs_smoothing:
            present, absent = (
                smooth_shares(count, 1, self.category_counts[self.variable_indices])
                for count in (present, absent)
            )
        powers = np.reshape(dissimilarity.powers, (3, 1, 1))
        return present**powers, absent**powers

    def compute_row_moments(self, counts: FloatArray, dissimilarity: Dissimilarity) -> FloatArray:
        """Compute the moments of clusters of rows from `counts` of shape (n_clusters, n_values)."""
        counts = np.ascontiguousarray(counts).take(self.value_indices, axis=1)
        totals = np.repeat(self.sum_by_variable(counts), self.category_counts, axis=1)
        if not dissimilarity.needs_smoothing:
            # Shares of 0 and 1 equal their squares.
            return np.stack([counts, counts, totals])
        present, absent = self.compute_row_powers(dissimilarity)
        return present * counts + absent * (totals - counts)

    def compute_value_costs(
        self, leaders: FloatArray, dissimilarity: Dissimilarity, finite: bool = True
    ) -> FloatArray:
        """Compute each value's term in a row's dissimilarity to each leader, shape (n_values, n_clusters).

        Under d3 a value with zero share in a leader has infinite cost. If `finite`, that cost instead exceeds
        the sum of all others, which preserves the argmin and still assigns a row that every leader excludes.
        """
        if self.embedding is None:
            present, absent = self.compute_row_powers(dissimilarity)
            coefficients = dissimilarity.compute_coefficients(leaders) * self.category_weights
            costs = np.repeat(
                self.sum_by_variable((absent * coefficients).sum(axis=0)).T, self.value_counts, axis=0
            )
            costs[self.value_indices] += ((present - absent) * coefficients).sum(axis=0).T
        else:
            points = self.embed_shares(leaders)
            costs = np.repeat(
                self.sum_by_variable(points**2 * self.category_weights).T, self.value_counts, axis=0
            )
            costs += self._embedding_operators[2][:, None] - 2 * (
                self.embedding @ (points * self.category_weights).T
            )
        if dissimilarity.name == "d1":
            # Without a missing category, a missing or unseen value has share 0 in every leader.
            costs[self.value_offsets[1:] - 1] += np.where(self.has_missing, 0, self.variable_weights)[:, None]
        np.maximum(costs, 0, out=costs)
        max_total = np.maximum.reduceat(costs.ravel(), self.value_offsets[:-1] * len(leaders)).sum()
        if (is_excluded := dissimilarity.find_excluded_categories(leaders)).any():
            clusters, categories = np.nonzero(is_excluded)
            costs[self.value_indices[categories], clusters] = 2 * max_total + 1 if finite else np.inf
            max_total = (2 * max_total + 1) * len(self.variables)
        return round_for_exact_sums(costs, max_total)


def _is_ordinal(variable: Variable) -> bool:
    return variable.kind in ("interval", "ordered") and 2 < variable.missing_code <= MAX_BINS + 2


def _embed_cumulative(counts: FloatArray) -> FloatArray:
    """Embed each value of an ordinal variable as its rescaled cumulative shares, shape (n_values, n_values).

    The scale preserves the variance of the one-hot vectors, and so the variable's weight. Missing is embedded
    at the mean of the other values, plus a unit offset in a separate dimension.
    """
    shares = counts[:-1] / (counts[:-1].sum() or 1)
    cumulative = np.cumsum(shares)
    variance = cumulative @ (1 - cumulative)
    embedding = np.triu(np.ones((len(counts), len(counts))))
    embedding[-1, :-1] = cumulative
    embedding *= np.sqrt((1 - shares @ shares) / variance) if variance > 1e-9 else 1
    embedding[:, -2:] = 0
    embedding[-1, -1] = 1
    return embedding


def validate_variable_weights(
    variable_weights: Any, columns: Sequence[Hashable] | pd.Index
) -> dict[Hashable, float]:
    """Map each column to its weight, from a dict (default 1), a sequence in column order, or None."""
    if variable_weights is None:
        return dict.fromkeys(columns, 1.0)
    if isinstance(variable_weights, Mapping | pd.Series):
        weight_by_name = dict(variable_weights.items())
        validate_column_names("variable_weights", list(weight_by_name), columns)
        variable_weights = [weight_by_name.get(name, 1.0) for name in columns]
    try:
        weights = np.asarray(variable_weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"variable_weights must be numbers, such as {{'price': 2}}: {error}") from error
    if weights.shape != (len(columns),):
        raise ValueError(
            f"variable_weights must have one number for each of the {len(columns)} columns; got shape "
            f"{weights.shape}. Or pass a dict, such as {{'price': 2}}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "variable_weights must be finite and not negative, and at least one must be above 0."
        )
    return dict(zip(columns, weights.tolist(), strict=True))


def normalize_variable_weights(
    weights: Mapping[Hashable, float], variables: Sequence[Variable]
) -> FloatArray:
    """Return the weights of `variables`, scaled to sum to 1."""
    selected = np.array([weights[each.name if each.name in weights else each.column] for each in variables])
    return selected / selected.sum()
