"""Cluster labels: their order, their display names, and which of them mean "unassigned"."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .distinct import find_used_codes, natural_sort_key
from .limits import check_cluster_count, format_truncated_list
from .schema.factors import factorize, format_values
from .schema.variables import recode

# Besides -1 for noise, HDBSCAN labels rows with infinities -2, and rows with missing values -3.
_UNASSIGNED_LABELS = (-1, "-1", -2, -3, np.nan)
# A merge can convert any of those labels to text.
_UNNAMED_LABELS = (*_UNASSIGNED_LABELS, "-2", "-3")


def normalize_label(label: Any) -> Hashable:
    """Convert `label` to a Python scalar, and any missing label to `np.nan`.

    3.0 becomes 3, because one NaN converts an integer column to floats.
    """
    if pd.api.types.is_scalar(label) and pd.isna(label):
        return np.nan
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return int(label) if isinstance(label, float) and label.is_integer() else label


@dataclass(frozen=True, eq=False)
class Clusters:
    """Distinct labels in display order, and the subset of them that holds unassigned rows."""

    labels: tuple[Hashable, ...]
    unassigned_labels: frozenset[Hashable] = frozenset()

    @classmethod
    def from_labels(cls, labels: Iterable[Any], keep_order: bool = False) -> tuple[Clusters, np.ndarray]:
        """Return the distinct clusters of `labels`, and the cluster index of each label."""
        normalized = [normalize_label(label) for label in labels]
        distinct = list(dict.fromkeys(normalized))
        check_cluster_count(len(distinct))
        return cls._from_order(distinct if keep_order else sorted(distinct, key=natural_sort_key), normalized)

    @classmethod
    def _from_order(
        cls, order: Iterable[Hashable], labels: Sequence[Hashable], unassigned: Iterable[Hashable] = ()
    ) -> tuple[Clusters, np.ndarray]:
        unassigned = frozenset(labels) & {*_UNASSIGNED_LABELS, *unassigned}
        order = sorted(order, key=lambda label: (label in unassigned, label is np.nan))
        clusters = cls(tuple(order), unassigned)
        return clusters, np.array([clusters._index_by_label[label] for label in labels])

    @classmethod
    def from_column(cls, labels: pd.Series) -> tuple[Clusters, np.ndarray]:
        """Return the clusters of a label column, and each row's cluster index in the smallest dtype."""
        try:
            check_cluster_count(labels.iloc[:10_000].nunique())
            codes, values = factorize(labels)
        except (TypeError, NotImplementedError) as error:
            raise TypeError(
                "Each label must be one number or text, not a list or other container."
            ) from error
        used_codes = np.flatnonzero(find_used_codes(codes, len(values))).tolist()
        used_codes += [-1] * bool(codes.min() < 0)
        check_cluster_count(len(used_codes))
        values = [*values, np.nan]
        clusters, indices = cls.from_labels(
            (values[code] for code in used_codes), isinstance(labels.dtype, pd.CategoricalDtype)
        )
        if codes.dtype == np.uint8 and indices.tolist() == used_codes:
            return clusters, codes
        lookup = np.zeros(len(values), int)
        lookup[used_codes] = indices
        return clusters, recode(codes, lookup)

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple:
        # Unpickling creates a new NaN object, which is not equal to the `np.nan` key.
        return _unpickle_clusters, (self.labels, self.unassigned_labels)

    @cached_property
    def _index_by_label(self) -> dict[Hashable, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def index(self) -> pd.Index:
        """The labels as a pandas index named "cluster"."""
        dtype = None if len(set(map(type, self.labels))) == 1 else object
        return pd.Index(self.labels, dtype=dtype, name="cluster", tupleize_cols=False)

    @cached_property
    def unassigned(self) -> np.ndarray:
        """Boolean mask of the clusters that hold unassigned rows."""
        return np.array([label in self.unassigned_labels for label in self.labels])

    @cached_property
    def _is_unnamed(self) -> np.ndarray:
        return self.unassigned & [label in _UNNAMED_LABELS for label in self.labels]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The display name of each cluster."""
        names = list(format_values(self.labels))
        is_unambiguous = self._is_unnamed.sum() == 1 and "unassigned" not in names
        for index in np.flatnonzero(self._is_unnamed):
            detail = "no label" if self.labels[index] is np.nan else names[index]
            names[index] = "unassigned" if is_unambiguous else f"unassigned ({detail})"
        return tuple(names)

    def format_title(self, index: int) -> str:
        """Format a cluster's name as a heading: "Cluster 3", "small", "Unassigned"."""
        name = self.names[index]
        if self._is_unnamed[index]:
            return name.capitalize()
        return f"Cluster {name}" if self._needs_prefix(index) else name

    def format_phrase(self, index: int) -> str:
        """Format a cluster's name for use inside a sentence: "cluster 3", "small"."""
        return f"cluster {self.names[index]}" if self._needs_prefix(index) else self.names[index]

    def _needs_prefix(self, index: int) -> bool:
        """Return whether the name is ambiguous without the word "cluster"."""
        name = self.names[index]
        is_code = not isinstance(self.labels[index], str) or len(name) < 2 or name.isdigit()
        return not self._is_unnamed[index] and (is_code or name in ("all", "rest", "the rest", "all rows"))

    def get_index(self, cluster: Any) -> int:
        """Return the index of the label `cluster`, or else of its text: 3 also matches "3"."""
        label = normalize_label(cluster)
        for key in (label, str(label)) if isinstance(label, Hashable) else ():
            if key in self._index_by_label:
                return self._index_by_label[key]
        raise ValueError(
            f"There is no cluster {cluster!r}. The clusters are {format_truncated_list(self.labels, 12)}."
        )

    def encode_labels(self, labels: pd.Series) -> np.ndarray:
        """Return the cluster index of each element of `labels`."""
        present, codes = self.from_column(labels) if len(labels) else (self, np.zeros(0, int))
        return recode(codes, [self.get_index(label) for label in present.labels])

    def map_labels(self, mapping: Mapping[Any, Any]) -> list[Hashable]:
        """Return `labels` with the replacements ``{label: new label}`` of `mapping`."""
        labels = list(self.labels)
        for old_label, new_label in mapping.items():
            if not isinstance(new_label, Hashable):
                raise TypeError(
                    f"merge takes {{cluster: new label}}, as in {{0: 'small', 4: 'small'}}; got {new_label!r}."
                )
            labels[self.get_index(old_label)] = normalize_label(new_label)
        return labels

    def rename_labels(self, mapping: Mapping[Any, Any]) -> tuple[Clusters, np.ndarray]:
        """Apply ``{label: new label}``, and return the new clusters and the new index of each old cluster.

        Clusters with the same new label merge, at the position of the first. The result is unassigned if
        all of them are.
        """
        labels = self.map_labels(mapping)
        assigned = {
            label for label, unassigned in zip(labels, self.unassigned, strict=True) if not unassigned
        }
        return self._from_order(dict.fromkeys(labels), labels, set(labels) - assigned)


def _unpickle_clusters(labels: tuple[Hashable, ...], unassigned_labels: frozenset[Hashable]) -> Clusters:
    return Clusters(tuple(map(normalize_label, labels)), frozenset(map(normalize_label, unassigned_labels)))
