"""The state of a profile, and the look-ups that sentences, rules, bars and geometry depend on."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..cluster.adapter import adapt_model
from ..core.caching import get_or_compute
from ..tables.counts import ClusterCounts, Reference
from ..tables.limits import format_truncated_list
from ..tables.moments import Moments, compute_median
from ..tables.schema.schema import Schema
from ..tables.schema.variables import Variable, recode
from ..tables.sources.base import Rows, Source
from .comparison import ClusterReference, Comparison
from .ranking import MAX_FEATURED_VARIABLES, select_featured_indices


class BaseProfile:
    """A source, its merges, and the counts after those merges.

    This class is internal. `ClusterProfile` adds the constructor and the analyses, which import this class.

    Attributes
    ----------
    source : Source
        The rows and counts before merges.
    cluster_counts : ClusterCounts
        The counts after merges.
    merge_indices : ndarray of int
        The index in `clusters` of each of ``source.clusters``.
    adapter : ModelAdapter or None
        The adapter of `model`.
    """

    merge_indices: np.ndarray

    def _set_state(
        self,
        source: Source,
        model: Any,
        inputs: Iterable[Hashable] | None,
        merges: Mapping[Hashable, Hashable],
        cluster_counts: ClusterCounts,
    ) -> None:
        self.source, self.cluster_counts = source, cluster_counts
        self._clusters, self.merge_indices = (
            source.clusters.rename_labels(merges)
            if merges
            else (source.clusters, np.arange(len(source.clusters)))
        )
        self.adapter = None if model is None else adapt_model(model)
        self.model: Any = None if self.adapter is None else self.adapter.estimator
        self.inputs = None if inputs is None else tuple(inputs)
        self.variables, self.excluded, self.unit_name = source.variables, source.excluded, source.unit_name
        self.weighted = source.rows.weights is not None
        roles = source.roles
        self.outcomes, self.weight_name = roles.outcomes, roles.weight_name
        self.frequency_weights = roles.frequency_weights
        self.n_rows = int(cluster_counts.row_counts.sum())
        self._comparisons: dict[Reference, Comparison] = {}
        self._last_merge: dict[Hashable, Any] = {}

    @property
    def schema(self) -> Schema:
        """The `Schema` by which the table was counted."""
        return self.source.schema

    @property
    def clusters(self) -> tuple[Hashable, ...]:
        """The cluster labels, unassigned last. Every result with one row per cluster is in this order."""
        return self._clusters.labels

    @property
    def merges(self) -> Mapping[Hashable, Hashable]:
        """The mapping ``{original label: current label}`` of the clusters that were merged or renamed."""
        return self._to_merges(self.clusters)

    @property
    def unassigned(self) -> np.ndarray:
        """Boolean mask of the clusters that hold unassigned rows, such as those labeled -1 or missing."""
        return self._clusters.unassigned

    @property
    def sizes(self) -> pd.Series:
        """The total weight of each cluster; without weights, its number of rows."""
        sizes = self.cluster_counts.sizes if self.weighted else self.cluster_counts.row_counts
        return pd.Series(sizes, self._clusters.index, name="size", copy=True)

    @property
    def row_counts(self) -> pd.Series:
        """The number of rows of each cluster."""
        return pd.Series(self.cluster_counts.row_counts, self._clusters.index, name=self.unit_name, copy=True)

    @property
    def labels(self) -> Any:
        """Each row's label after merges: a Series with the table's index, or a lazy table."""
        return self.source.build_labels(self._clusters, self.merge_indices)

    @cached_property
    def rows(self) -> Rows:
        """The rows in memory, with their cluster codes after merges."""
        rows = self.source.rows
        if self._clusters is self.source.clusters:
            return rows
        return replace(rows, cluster_codes=recode(rows.cluster_codes, self.merge_indices))

    def merge(self, mapping: Mapping[Any, Any]) -> Self:
        """Merge or rename clusters, using only the counts.

        Parameters
        ----------
        mapping : dict
            ``{cluster: new label}``. Clusters with the same new label become one, at the position of the
            first. The other clusters are unchanged.

        Returns
        -------
        ClusterProfile
            The merged profile. This profile is unchanged.
        """
        mapping = dict(mapping)
        if not mapping:
            return self
        labels = self._clusters.map_labels(mapping)

        def build_profile() -> Any:
            merges = self._to_merges(labels)
            clusters, _ = self.source.clusters.rename_labels(merges)
            indices = np.array([clusters.get_index(label) for label in labels])
            counts = self.cluster_counts.merge_clusters(indices, len(clusters))
            merged = object.__new__(type(self))
            merged._set_state(self.source, self.adapter, self.inputs, merges, counts)
            return merged

        return get_or_compute(self._last_merge, tuple(labels), build_profile, max_size=1)

    def select(self, cluster: Any) -> Any:
        """Select the rows of a cluster.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        table
            The rows, in the type of the input table. For a lazy table, a lazy filter.
        """
        return self.source.select_rows(self._get_original_indices(cluster))

    def variable(self, name: Hashable) -> Variable:
        """Look up the variable of a column.

        Parameters
        ----------
        name : hashable
            The column name.

        Returns
        -------
        Variable
            Its type, levels and bin edges.
        """
        return self.variables[self._get_variable_index(name)]

    def as_reference(self, cluster: Any) -> Hashable:
        """Convert a cluster label to a value of `against`.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        hashable
            The label itself, or a wrapper if the label is "all" or "rest".
        """
        label = self.clusters[self.get_cluster_index(cluster)]
        return ClusterReference(label) if label in ("all", "rest") else label

    def get_cluster_index(self, cluster: Any) -> int:
        """Look up the position of a cluster.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        int
            The index in `clusters`.
        """
        return self._clusters.get_index(cluster.label if isinstance(cluster, ClusterReference) else cluster)

    def _get_original_indices(self, cluster: Any) -> np.ndarray:
        """Return the indices in ``source.clusters`` of the clusters that were merged into `cluster`."""
        return np.flatnonzero(self.merge_indices == self.get_cluster_index(cluster))

    def get_original_labels(self, cluster: Any) -> tuple[Hashable, ...]:
        """List the clusters that were merged into a cluster.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        tuple
            Their labels before all merges and renames.
        """
        return tuple(self.source.clusters.labels[index] for index in self._get_original_indices(cluster))

    def name(self, cluster: Any) -> str:
        """Format a cluster's label as text.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        str
            For example "3", "small" or "unassigned".
        """
        return self._clusters.names[self.get_cluster_index(cluster)]

    def format_title(self, cluster: Any) -> str:
        """Format a cluster's label as a heading.

        Parameters
        ----------
        cluster : cluster label
            The cluster.

        Returns
        -------
        str
            For example "Cluster 3", "small" or "Unassigned".
        """
        return self._clusters.format_title(self.get_cluster_index(cluster))

    def format_reference(self, against: Any = "all") -> str:
        """Format a reference group for use inside a sentence.

        Parameters
        ----------
        against : {"all", "rest"} or cluster label, default="all"
            The reference group.

        Returns
        -------
        str
            For example "all rows", "the rest" or "cluster 2".
        """
        reference = self._resolve_reference(against)
        if isinstance(reference, str):
            return f"all {self.unit_name}" if reference == "all" else "the rest"
        return self._clusters.format_phrase(reference)

    def _get_variable_index(self, name: Hashable) -> int:
        """Return the index in `variables` of the column `name`."""
        if name in self._variable_indices:
            return self._variable_indices[name]
        if name in self.excluded:
            raise ValueError(
                f"Column {name!r} is excluded ({self.excluded[name]}). To keep it, pass include=[{name!r}]."
            )
        names = format_truncated_list(self._variable_indices, 12)
        raise ValueError(f"There is no variable {name!r}. The variables are {names}.")

    def is_background(self, name: Hashable) -> bool:
        """Test whether a variable is a background variable.

        Parameters
        ----------
        name : hashable
            The column name.

        Returns
        -------
        bool
            True if `inputs` is known and lacks the variable's column. If it is unknown, true for outcomes and
            for the columns that the schema proposes as background.
        """
        variable = self.variable(name)
        if self.inputs is None:
            return name in self.outcomes or bool(variable.background_reason)
        return name not in self._input_names and variable.column not in self._input_names

    def counts(self, name: Hashable) -> np.ndarray:
        """Return the weighted counts of a variable in every cluster.

        Parameters
        ----------
        name : hashable
            The column name.

        Returns
        -------
        ndarray of shape (n_clusters, n_values + 1)
            A read-only array. The last column counts missing values.
        """
        return self.cluster_counts.get_counts(self._get_variable_index(name))

    def _summarize_numbers(self, name: Hashable) -> Moments:
        """Return the weighted sums of a variable's values in each cluster, over all rows."""
        source, index = self.source, self._get_variable_index(name)
        moments = source.get_or_create(Moments, lambda: source.compute_moments(index), index)
        moments = moments.merge_clusters(self.merge_indices, len(self.clusters))
        return moments.to_frequency_weights() if self.frequency_weights else moments

    def _compute_medians(self, name: Hashable) -> tuple[np.ndarray, float]:
        """Compute a variable's weighted median in each cluster and overall, from the rows in memory."""
        numbers, rows = self.source.get_scores(self._get_variable_index(name)), self.rows

        def compute_for_rows(mask: np.ndarray | slice) -> float:
            return compute_median(numbers[mask], None if rows.weights is None else rows.weights[mask])

        medians = [compute_for_rows(rows.cluster_codes == index) for index in range(len(self.clusters))]
        return np.array(medians), compute_for_rows(slice(None))

    def _get_comparison(self, against: Any = "all") -> Comparison:
        """Return the cached comparison with the reference `against`. Do not modify its arrays."""
        reference = self._resolve_reference(against)
        return get_or_compute(
            self._comparisons,
            reference,
            lambda: Comparison(self.source, self.cluster_counts, self.merge_indices, reference),
        )

    def _resolve_reference(self, against: Any) -> Reference:
        if isinstance(against, str) and against in ("all", "rest"):
            return against
        try:
            return self.get_cluster_index(against)
        except ValueError:
            clusters = format_truncated_list(self.clusters, 12)
            raise ValueError(
                f"against must be 'all', 'rest' or one of the clusters ({clusters}); got {against!r}."
            ) from None

    def _to_merges(self, labels: Iterable[Hashable]) -> Mapping[Hashable, Hashable]:
        """Convert new `labels` of the current clusters to ``{original label: new label}``."""
        labels = list(labels)
        pairs = zip(self.source.clusters.labels, (labels[index] for index in self.merge_indices), strict=True)
        return frozendict((old, new) for old, new in pairs if old is not new and old != new)

    @property
    def _featured_indices(self) -> list[int]:
        """The variables to use where all are listed or read: for a wide sparse matrix, only the most specific.

        They depend on the clusters before merges, so results that the source caches stay valid.
        """
        source = self.source
        if source.n_sparse_variables <= MAX_FEATURED_VARIABLES:
            return list(range(len(self.variables)))

        def get_comparison() -> Comparison:
            if self._clusters is source.clusters:
                return self._get_comparison()
            return Comparison(source, source.cluster_counts, np.arange(len(source.clusters)), "all")

        return source.get_or_create(
            select_featured_indices, lambda: select_featured_indices(get_comparison())
        )

    @cached_property
    def _variable_indices(self) -> dict[Hashable, int]:
        return {variable.name: index for index, variable in enumerate(self.variables)}

    @cached_property
    def _input_names(self) -> frozenset[Hashable]:
        return frozenset(self.inputs or ())


def get_color_indices(profile: BaseProfile) -> np.ndarray:
    """Return each cluster's palette index: that of its largest original cluster, or -1 if unassigned."""
    source, color_indices = profile.source, np.empty(len(profile.clusters), int)
    order = np.lexsort(
        (-np.arange(len(source.clusters)), source.cluster_counts.sizes, ~source.clusters.unassigned)
    )
    # With repeated indices, NumPy keeps the last assignment.
    color_indices[profile.merge_indices[order]] = order
    return np.where(profile.unassigned, -1, color_indices)
