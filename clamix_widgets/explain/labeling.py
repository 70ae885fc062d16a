"""A partition of rows, by their labels or by a variable's values."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..cluster.adapter import adapt_model, is_estimator
from ..tables.alignment import align_labels
from ..tables.clusters import Clusters, normalize_label
from ..tables.distinct import natural_sort_key
from ..tables.limits import format_truncated_list
from ..tables.schema.factors import format_values
from ..tables.schema.variables import Variable, get_code_dtype, recode

_LABEL_COLLECTIONS = (set, frozenset, list)


@dataclass(frozen=True, eq=False)
class Labeling:
    """One axis of a crosstab.

    `codes` holds each row's index in `labels`, and `texts` the display text of each label. `unassigned` is
    the mask of the labels that denote no group: missing, and -1 in a clustering.
    """

    name: Hashable
    labels: tuple[Hashable, ...]
    texts: tuple[str, ...]
    codes: np.ndarray
    unassigned: np.ndarray
    is_clustering: bool = False

    @classmethod
    def from_labels(
        cls, table: Any, labels: Any, default_name: Hashable, *, is_clustering: bool = False
    ) -> Labeling:
        """Align `labels` with `table`. -1 is unassigned only if `is_clustering` or for an estimator."""
        adapter = adapt_model(labels) if is_estimator(labels) else None
        column = align_labels(table, adapter.get_labels(table) if adapter else labels)
        clusters, codes = Clusters.from_column(column)
        name = adapter.name if adapter else column.name
        name = default_name if name is None else name
        if is_clustering or adapter:
            texts = tuple(f"Cluster {text}" if text.isdigit() else text for text in clusters.names)
            return cls(name, clusters.labels, texts, codes, clusters.unassigned, is_clustering=True)

        values = [label for label in clusters.labels if label is not np.nan]
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if (is_categorical and -1 in values) or any(
            isinstance(value, Real) and value < -1 for value in values
        ):
            values.sort(key=column.dtype.categories.get_loc if is_categorical else natural_sort_key)
            codes = recode(codes, [(*values, np.nan).index(label) for label in clusters.labels])
        return cls.from_variable(Variable(name, "nominal", format_values(values), tuple(values)), codes)

    @classmethod
    def from_variable(cls, variable: Variable, codes: np.ndarray) -> Labeling:
        """Group the rows by their `codes` of `variable`."""
        labels = (*(variable.values or variable.labels), np.nan)
        unassigned = np.arange(len(labels)) == variable.missing_code
        return cls(variable.name, labels, (*variable.labels, variable.missing_label), codes, unassigned)

    def get_indices(self, label: Any) -> list[int]:
        """Return the index in `labels` of `label`, or of each element of a set or list."""
        labels = list(map(normalize_label, label if isinstance(label, _LABEL_COLLECTIONS) else [label]))
        if unknown := [each for each in labels if each not in self._index_by_label]:
            raise ValueError(
                f"{self.name!r} has no group {format_truncated_list(unknown)}. "
                f"It has {format_truncated_list(self.labels, 12)}."
            )
        return [self._index_by_label[each] for each in labels]

    def match_rows(self, label: Any, rows: slice) -> np.ndarray:
        """Return the mask of the `rows` that have `label`, or any element of a set or list."""
        codes = np.array(self.get_indices(label), get_code_dtype(len(self.labels)))
        # For a few values, kind="sort" compares with each one, which is faster than a look-up table.
        return np.isin(self.codes[rows], codes, kind="sort")

    def take_labels(self, indices: np.ndarray) -> pd.Index:
        """Return the labels at `indices`."""
        distinct, inverse = np.unique(indices, return_inverse=True)
        return Clusters(tuple(self.labels[index] for index in distinct)).index.take(inverse).rename(self.name)

    def resolve_label(self, label: Any) -> Hashable:
        """Return the element of `labels` that equals `label`, or a frozenset for a set or list."""
        labels = [self.labels[index] for index in self.get_indices(label)]
        return frozenset(labels) if isinstance(label, _LABEL_COLLECTIONS) else labels[0]

    def format_caption(self, index: int) -> str:
        """Format a group for a chart, replacing the generic "Cluster" with the name of the clustering."""
        text = self.texts[index]
        is_numbered = self.is_clustering and text == f"Cluster {self.labels[index]}"
        return f"{self.name} {self.labels[index]}" if is_numbered else text

    def format_label(self, label: Any) -> str:
        """Format `label`, or the number of elements of a set or list."""
        indices = self.get_indices(label)
        return self.texts[indices[0]] if len(indices) == 1 else f"{len(indices):,} others"

    @cached_property
    def _index_by_label(self) -> dict[Hashable, int]:
        return {normalize_label(label): index for index, label in enumerate(self.labels)}
