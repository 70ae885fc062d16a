"""The rows of a mixture, and the features in which a component's log-density is linear."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import BoolArray, FloatArray, IndexArray, RowSelector

# Features of at most this many cells are computed once. Larger ones are recomputed block by block.
_MAX_CACHED_CELLS = 4_000_000
_BLOCK_CELLS = 250_000


class FeatureParts(NamedTuple):
    """Views of an array whose first axis is the features: the features themselves, their sums, or coefficients."""

    constant: FloatArray
    complete: FloatArray
    joint: FloatArray
    products: FloatArray
    observed: FloatArray
    values: FloatArray
    squares: FloatArray
    indicators: FloatArray


@dataclass(frozen=True, eq=False)
class MixtureData:
    """Standardised numbers and category codes, stored column by column.

    Attributes
    ----------
    numbers : ndarray of shape (n_numeric, n_rows)
        NaN is missing. The first `joint_count` are jointly Gaussian within a component, the others independent.
    codes : ndarray of shape (n_categorical, n_rows)
        A code equal to the column's level count is missing.
    level_counts, is_ordered : ndarray of shape (n_categorical,)
    variance_floors : ndarray of shape (n_numeric,)
        Added to each variance, so that a component cannot collapse on tied values.
    weights : ndarray of shape (n_rows,)
    """

    numbers: FloatArray
    codes: np.ndarray
    level_counts: IndexArray
    is_ordered: BoolArray
    variance_floors: FloatArray
    weights: FloatArray
    joint_count: int = 0

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: RowSelector) -> MixtureData:
        return replace(
            self, numbers=self.numbers[:, rows], codes=self.codes[:, rows], weights=self.weights[rows]
        )

    @cached_property
    def level_columns(self) -> IndexArray:
        """The categorical column of each indicator feature."""
        return np.repeat(np.arange(len(self.level_counts)), self.level_counts)

    @cached_property
    def level_starts(self) -> IndexArray:
        """The first indicator feature of each categorical column."""
        return np.cumsum(self.level_counts) - self.level_counts

    @cached_property
    def column_parameter_counts(self) -> IndexArray:
        """One component's number of parameters for each independent numeric column, then each categorical."""
        return np.concatenate([np.full(len(self.numbers) - self.joint_count, 2), self.level_counts - 1])

    def count_parameters(self, component_count: int) -> int:
        joint_parameters = self.joint_count + len(self.pair_indices[0])
        return int(component_count * (1 + joint_parameters + self.column_parameter_counts.sum()) - 1)

    @property
    def has_values(self) -> BoolArray:
        """Whether each row has at least one value."""
        return ~np.isnan(self.numbers).all(axis=0) | (self.codes < self.level_counts[:, None]).any(axis=0)

    @cached_property
    def pair_indices(self) -> tuple[IndexArray, IndexArray]:
        """The two joint columns of each product feature."""
        first, second = np.triu_indices(self.joint_count)
        return first, second

    @cached_property
    def _part_bounds(self) -> list[int]:
        joint, independent = self.joint_count, len(self.numbers) - self.joint_count
        sizes = [0, 1, 1, joint, joint * (joint + 1) // 2, *[independent] * 3, len(self.level_columns)]
        return np.cumsum(sizes).tolist()

    @property
    def feature_count(self) -> int:
        return self._part_bounds[-1]

    def split_features(self, array: FloatArray) -> FeatureParts:
        bounds = self._part_bounds
        return FeatureParts(*[array[bounds[index] : bounds[index + 1]] for index in range(len(bounds) - 1)])

    @cached_property
    def cached_features(self) -> FloatArray | None:
        return self.compute_features() if len(self) * self.feature_count <= _MAX_CACHED_CELLS else None

    @property
    def block_rows(self) -> int:
        return max(256, _BLOCK_CELLS // self.feature_count)

    def compute_features(self) -> FloatArray:
        """Compute the features, of shape (n_features, n_rows).

        A missing value has zero features, which integrates an independent column out. A row that lacks any
        joint column has zeros for all of them, and `incomplete_rows` covers it.
        """
        features = np.empty((self.feature_count, len(self)))
        parts = self.split_features(features)
        joint, independent = self.numbers[: self.joint_count], self.numbers[self.joint_count :]
        is_incomplete = np.isnan(joint).any(axis=0)
        parts.constant[:], parts.complete[:], parts.joint[:] = 1, ~is_incomplete, joint
        parts.joint[:, is_incomplete] = 0
        start = 0
        for index, column in enumerate(parts.joint):
            stop = start + self.joint_count - index
            np.multiply(parts.joint[index:], column, out=parts.products[start:stop])
            start = stop
        is_missing = np.isnan(independent)
        parts.observed[:], parts.values[:] = ~is_missing, independent
        parts.values[is_missing] = 0
        np.square(parts.values, out=parts.squares)
        levels = np.arange(len(self.level_columns)) - self.level_starts[self.level_columns]
        parts.indicators[:] = self.codes[self.level_columns] == levels.astype(self.codes.dtype)[:, None]
        return features

    @cached_property
    def incomplete_rows(self) -> list[IncompleteRows]:
        """The rows that lack joint columns, grouped by how many."""
        is_missing = np.isnan(self.numbers[: self.joint_count])
        missing_counts = is_missing.sum(axis=0)
        groups = []
        for count in np.flatnonzero(np.bincount(missing_counts)[1:]) + 1:
            rows = np.flatnonzero(missing_counts == count)
            mask = is_missing[:, rows].T
            keys = mask @ (np.uint64(1) << np.arange(self.joint_count, dtype=np.uint64))
            _, first_rows, pattern_indices = np.unique(keys, return_index=True, return_inverse=True)
            patterns = np.nonzero(mask[first_rows])[1].reshape(-1, count)
            values = np.where(mask, 0, self.numbers[: self.joint_count, rows].T)
            groups.append(IncompleteRows(rows, values, patterns, pattern_indices))
        return groups


class IncompleteRows(NamedTuple):
    """Rows that lack the same number of joint columns.

    `values` has shape (n_rows, n_joint), with 0 for missing. `patterns` lists the distinct sets of missing
    columns, and `pattern_indices` gives each row's.
    """

    rows: IndexArray
    values: FloatArray
    patterns: IndexArray
    pattern_indices: IndexArray
