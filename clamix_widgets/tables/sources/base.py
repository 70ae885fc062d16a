"""The interfaces that each kind of table implements: `TableReader` without labels, `Source` with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from ..alignment import align_labels
from ..clusters import Clusters
from ..counts import ClusterCounts, Reference
from ..frames import validate_column_names
from ..moments import Moments
from ..schema.schema import Schema
from ..schema.variables import Variable

type RowIndices = np.ndarray | slice
# A variable, and the codes that a row may have.
type ValueFilter = tuple[Variable, Sequence[int]]

ALL_ROWS = slice(None)


@runtime_checkable
class Labeler(Protocol):
    """An object that computes the cluster labels of a table."""

    def get_labels(self, table: Any) -> Any:
        """Return one label for each row of an in-memory `table`."""

    def predict(self, table: Any) -> Any:
        """Compute the labels from the values of `table`, never from stored training labels."""

    def predict_batch(self, table: pd.DataFrame) -> Any:
        """Do as `predict` does, without the checks that need a representative sample of rows."""

    def get_input_columns(self, columns: Collection[Hashable]) -> list[Hashable] | None:
        """Select the `columns` that `predict` reads. Return None if they are unknown."""


def to_name_list(names: Any) -> list[Hashable]:
    """Convert None, one column name or several to a list."""
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def encode_clusters(table: Any, labels: Any) -> tuple[Clusters, np.ndarray]:
    """Return the clusters and each row's cluster index, from a column name, Series, array or `Labeler`."""
    values = labels.get_labels(table) if isinstance(labels, Labeler) else labels
    return Clusters.from_column(align_labels(table, values))


def compute_level_scores(variable: Variable) -> np.ndarray:
    """Return the number of each code of an unbinned variable: 0 and 1 for yes/no, and NaN for no answer."""
    if variable.missing_code == 1 and variable.axis is None:
        return np.array([1.0, 0.0])
    scores = np.append(variable.coordinates, np.nan)
    scores[variable.n_answer_levels :] = np.nan
    return scores


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that are in memory.

    Attributes
    ----------
    table : DataFrame or Distributions
    cluster_codes : ndarray of shape (n_rows,)
        The cluster index of each row.
    weights : ndarray of shape (n_rows,) or None
    is_sample : bool
        Whether these are a sample of a lazy table.
    """

    table: Any
    cluster_codes: np.ndarray
    weights: np.ndarray | None
    is_sample: bool = False


@dataclass(frozen=True)
class Roles:
    """The meaning of the weights, and the outcome columns, as given to `ClusterProfile`."""

    outcomes: tuple[Hashable, ...] = ()
    weight_name: Hashable = None
    frequency_weights: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Source(ABC):
    """A labeled table and its counts. Merged profiles share one source, which compares by identity.

    In all methods, `variable_index` refers to `variables`, `row_indices` to `rows`, and `merge_indices`
    maps each of `clusters` to its index after merges.

    Attributes
    ----------
    original : object
        The table that the user passed.
    columns : tuple
        The names of all its columns.
    has_row_values : bool
        Whether each row is one observation, with one raw value for each variable.
    unit_name : str
        The plural noun for a row.
    is_sparse : bool
        Whether the variables are too many, and too slow to extract, for any step to read all their rows.
    """

    has_row_values: ClassVar[bool] = True
    unit_name: ClassVar[str] = "rows"
    is_sparse: ClassVar[bool] = False

    original: Any
    columns: tuple[Hashable, ...]
    variables: tuple[Variable, ...]
    excluded: dict[Hashable, str]
    clusters: Clusters
    cluster_counts: ClusterCounts
    rows: Rows
    roles: Roles = Roles()
    _cache: dict[tuple, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def schema(self) -> Schema:
        """The variables and the excluded columns."""
        return self.get_or_create(Schema, lambda: Schema(self.variables, self.excluded))

    @property
    def embeddings(self) -> Mapping[str, np.ndarray]:
        """The coordinates that came with the rows, by name. Each has shape (n_rows, n_dimensions)."""
        return {}

    @property
    def n_sparse_variables(self) -> int:
        """The number of leading `variables` that are columns of a sparse matrix."""
        return 0

    def load_columns(self, variable_indices: Sequence[int]) -> None:  # noqa: B027
        """Prepare for reading the rows of several variables, if one pass for all of them is faster."""

    @cached_property
    def option_indices(self) -> dict[Any, np.ndarray]:
        """The indices in `variables` of the options of each `OptionSet`."""
        indices: dict[Any, list[int]] = {}
        for index, variable in enumerate(self.variables):
            if variable.option is not None:
                indices.setdefault(variable.option.option_set, []).append(index)
        return {option_set: np.array(members) for option_set, members in indices.items()}

    def with_roles(self, roles: Roles) -> Self:
        """Return a copy with `roles`. A row of frequency weight w counts as w rows of weight 1."""
        counts = self.cluster_counts
        if roles.frequency_weights:
            counts = replace(counts, squared_weight_sums=counts.sizes)
        return replace(self, roles=roles, cluster_counts=counts)

    def get_or_create[T](self, owner: Callable[..., T], create: Callable[[], T], *key: Hashable) -> T:
        """Memoize ``create()``, a result that merges do not change, for the lifetime of the source.

        `owner` is the class or function that produces the result, so the keys of two modules cannot collide.
        """
        if (owner, *key) not in self._cache:
            self._cache[owner, *key] = create()
        return self._cache[owner, *key]

    def build_labels(self, clusters: Clusters, merge_indices: np.ndarray) -> Any:
        """Return the label of every row, given the `clusters` after merges."""
        labels = clusters.index.take(merge_indices).take(self.rows.cluster_codes)
        return pd.Series(labels, index=self.rows.table.index, dtype=labels.dtype, name="cluster")

    def select_rows(self, cluster_indices: np.ndarray, where: ValueFilter | None = None) -> Any:
        """Return the rows of the given clusters that satisfy `where`, in the type of `original`."""
        mask = np.isin(self.rows.cluster_codes, cluster_indices)
        if where is not None:
            variable, codes = where
            mask &= np.isin(self.get_codes(self.variables.index(variable)), codes)
        return self.take_rows(np.flatnonzero(mask))

    def get_numbers(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray | None:
        """Return the raw values on the variable's axis, or None without an axis or raw values."""
        variable, column = self.variables[variable_index], self.get_column(variable_index)
        if column is None or variable.axis is None:
            return None
        return variable.to_numbers(column.iloc[row_indices])

    def get_scores(self, variable_index: int) -> np.ndarray:
        """Return each row's number; for a variable without an axis, its level's index. NaN if missing."""
        variable, column = self.variables[variable_index], self.get_column(variable_index)
        if column is None:
            raise ValueError(f"{variable.name!r} has no mean, because Distributions hold no raw values.")
        if variable.intervals:
            return variable.to_numbers(column).astype(float, copy=False)
        return compute_level_scores(variable)[self.get_codes(variable_index)]

    def compute_moments(self, variable_index: int) -> Moments:
        """Sum the values of `get_scores` over all rows of each of `clusters`."""
        numbers, rows = self.get_scores(variable_index), self.rows
        weights = np.ones(len(numbers)) if rows.weights is None else rows.weights
        return Moments.from_values(
            numbers, rows.cluster_codes, len(self.clusters), weights ** np.arange(3)[:, None]
        )

    @abstractmethod
    def get_column(self, variable_index: int) -> pd.Series | None:
        """Return the raw values, or None if only codes exist."""

    @abstractmethod
    def get_codes(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        """Return each row's code; for a distribution, its most frequent code."""

    @abstractmethod
    def get_shares(self, variable_index: int, row_indices: RowIndices = ALL_ROWS) -> np.ndarray:
        """Return each row's distribution, of shape (n_rows, n_values + 1). A single value is one-hot."""

    @abstractmethod
    def average_scores(self, variable_index: int, row_indices: RowIndices, scores: np.ndarray) -> np.ndarray:
        """Return each row's mean of `scores`, which has one element for each code. NaN scores are skipped."""

    @abstractmethod
    def count_rows_by_value(self, variable_index: int) -> np.ndarray:
        """Count the rows that have each code, ignoring weights. A sample may give a lower bound."""

    @abstractmethod
    def take_rows(self, row_indices: np.ndarray) -> Any:
        """Return the given rows; in the type of `original` if it is in memory."""

    @abstractmethod
    def relabel(self, labels: Any) -> Source:
        """Count the same rows by other `labels`. A column that `labels` names is no longer a variable."""

    @abstractmethod
    def compute_chance(
        self, counts: ClusterCounts, merge_indices: np.ndarray, against: Reference
    ) -> np.ndarray:
        """Compute the mean specificity under random assignment, of shape (n_clusters, n_variables)."""

    @abstractmethod
    def compute_sample_sizes(
        self,
        counts: ClusterCounts,
        merge_indices: np.ndarray,
        variable_indices: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """Compute the effective sample sizes of statistics on the variables `variable_indices`.

        `weights` and the result have shape (n_clusters, n_statistics); `weights` is the weight of the rows
        that each statistic uses.
        """


@dataclass(frozen=True)
class CountOptions:
    """The arguments of `ClusterProfile`. `levels` is the level order that a model gives its columns."""

    weights: Any
    schema: Schema | None
    bins: Any
    include: Any
    exclude: Any
    levels: Mapping[Hashable, Sequence[Any]]
    outcomes: tuple[Hashable, ...] = ()

    def get_encoding_arguments(self, columns: Collection[Hashable]) -> dict[str, Any]:
        """Return the keyword arguments that control the encoding of a table with these `columns`."""
        levels = {name: order for name, order in self.levels.items() if name in columns}
        include = [*to_name_list(self.include), *validate_column_names("outcomes", self.outcomes, columns)]
        return {"bins": self.bins, "include": include, "schema": self.schema, "levels": levels}


class TableReader(ABC):
    """A table without labels. `has_row_values` and `unit_name` are as in `Source`."""

    has_row_values: ClassVar[bool] = True
    unit_name: ClassVar[str] = "rows"
    is_lazy: ClassVar[bool] = False

    def __init__(self, original: Any) -> None:
        self.original = original

    @abstractmethod
    def load_sample(self) -> Any:
        """Return all rows as a DataFrame or `Distributions`; for a lazy table, its fixed sample."""

    @abstractmethod
    def collect(self) -> pd.DataFrame:
        """Return all rows as a DataFrame, even if there are none."""

    @abstractmethod
    def count_clusters(self, labels: Any, options: CountOptions) -> Source:
        """Count the table by `labels`: a column name, Series, array or `Labeler`."""
