"""The immutable record of a clustering and of the edits made to it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..cluster.adapter import adapt_model
from ..io.atomic import write_atomically
from ..tables.clusters import Clusters, normalize_label
from ..tables.limits import format_truncated_list
from ..tables.schema.schema import Schema
from ..tables.sources.dispatch import open_table
from .base_clustering import BaseClustering
from .file_format import Document, read_document, write_document
from .labels import ClusterId, compute_labels
from .scoring import get_input_columns, has_probabilities, predict_clusters, predict_probabilities
lazy from .sql.statement import write_statement

# The values of `against` that are not cluster labels.
REFERENCES = ("all", "rest")


@dataclass(frozen=True)
class Segmentation:
    """An immutable clustering: its schema, its model, and the splits, merges and names applied to it.

    Get one from `Explorer.segmentation`, `Selection.segmentation` or `load_segmentation`. It holds no rows.
    `merge` and `rename` return a new instance.

    A cluster is identified by the original clusters that it contains, so a name never changes which rows it
    has or whether they are unassigned. After an edit the labels have one type: if they would mix types, all
    are converted to text. A method that takes a cluster also accepts ``3`` for ``"3"``.

    Parameters
    ----------
    base : BaseClustering
        The clustering after splits, before merges and names.
    merges : frozenset of frozenset of int, default=frozenset()
        Disjoint sets of indices of original clusters. Each set is one cluster.
    names : frozendict of {frozenset of int: label}, default=frozendict()
        Names by set of indices, oldest first. A name is kept while its cluster is merged into another.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cars = cw.datasets.load_cars()
    >>> segmentation = cw.explore(cars, n_clusters=3).segmentation
    >>> segmentation = segmentation.rename(0, "family").merge([1, 2])
    >>> segmentation.clusters
    ('family', '1+2')
    >>> sorted(segmentation.predict(cars).unique())
    ['1+2', 'family']
    """

    base: BaseClustering
    merges: frozenset[ClusterId] = frozenset()
    names: frozendict[ClusterId, Hashable] = field(default_factory=frozendict)

    def __repr__(self) -> str:
        return f"<Segmentation: {format_truncated_list(self.clusters, 12)}>"

    @property
    def schema(self) -> Schema:
        """The schema of the table that was clustered."""
        return self.base.schema

    @property
    def model(self) -> Any:
        """The fitted estimator, or None if labels were given."""
        return self.base.model

    @property
    def fingerprint(self) -> str:
        """A SHA-256 digest of the column names and the original labels of the rows, equal in every process.

        Merges and names do not change it.
        """
        return self.base.fingerprint

    @property
    def clusters(self) -> tuple[Hashable, ...]:
        """The current labels, unassigned last."""
        return self._merged[0].labels

    @property
    def can_predict(self) -> bool:
        """Whether there is a model that can assign new rows."""
        return self.model is not None and adapt_model(self.model).can_predict

    @property
    def has_probabilities(self) -> bool:
        """Whether the model is a mixture, or another that `predict_proba` can use."""
        return has_probabilities(self.model)

    def merge(self, clusters: Iterable[Hashable], name: Hashable | None = None) -> Self:
        """Merge clusters into one.

        Parameters
        ----------
        clusters : iterable of cluster labels
            The current labels of the clusters to merge.
        name : label, optional
            The label of the result. By default the members' names are joined, as in "Families+Luxury".

        Returns
        -------
        Segmentation
        """
        cluster_ids = {self._get_cluster_id(cluster) for cluster in clusters}
        if not cluster_ids:
            raise ValueError("clusters must contain at least one cluster.")
        union = frozenset[int]().union(*cluster_ids)
        merges = self.merges - cluster_ids | ({union} if len(union) > 1 else set())
        if name is None:
            return replace(self, merges=merges)
        other_names = {cluster_id: label for cluster_id, label in self.names.items() if cluster_id != union}
        names = frozendict(other_names | {union: self._validate_name(union, name)})
        return replace(self, merges=merges, names=names)

    def rename(self, cluster: Hashable, name: Hashable) -> Self:
        """Change the label of a cluster.

        Parameters
        ----------
        cluster : cluster label
            The current label.
        name : label
            The new label. It must not be blank, another cluster's label, "all", "rest", or a label that
            denotes unassigned rows, such as -1.

        Returns
        -------
        Segmentation
        """
        return self.merge([cluster], np.nan if name is None else name)

    def reset(self) -> Self:
        """Discard all merges and names. Splits remain.

        Returns
        -------
        Segmentation
        """
        return type(self)(self.base)

    def predict(self, table: Any) -> Any:
        """Assign rows to the current clusters.

        Parameters
        ----------
        table : DataFrame, array, Distributions, or a Polars, Arrow, DuckDB, Dask or Spark table
            Rows with the model's input columns. Other columns are ignored.

        Returns
        -------
        Series of shape (n_rows,), or lazy table
            The labels after splits, merges and renames, with the index of `table`. For a lazy table, that
            table with a column "cluster", which its engine computes batch by batch.

        Raises
        ------
        ValueError
            If there is no model, or it cannot predict.
        """
        self._check_model("predict")
        reader: Any = open_table(table)
        if not reader.is_lazy:
            if getattr(table, "shape", (1,))[0] == 0:
                return self._predict_rows(reader.collect())
            return self._predict_rows(reader.load_sample())
        labels = self.clusters
        dtype = int if all(type(label) is int for label in labels) else str
        return self._append_columns(
            reader,
            lambda rows: self._predict_rows(rows, is_batch=True).astype(dtype).to_frame(),
            {"cluster": dtype},
        )

    def predict_proba(self, table: Any) -> Any:
        """Compute each row's probability of belonging to each current cluster.

        A merged cluster has the sum of its members' probabilities, and the parts of a split share their parent's.

        Parameters
        ----------
        table : DataFrame, array, or a Polars, Arrow, DuckDB, Dask or Spark table
            Rows with the model's input columns. Other columns are ignored.

        Returns
        -------
        DataFrame of shape (n_rows, n_clusters), or lazy table
            One column for each label, with the index of `table`. For a lazy table, that table with a column
            "probability <label>" for each.

        Raises
        ------
        ValueError
            If there is no model, or it has no probabilities.
        """
        self._check_model("predict_proba")
        if not self.has_probabilities:
            raise ValueError(
                f"predict_proba needs a model with probabilities, such as that of method='auto' or 'ratings'; "
                f"{adapt_model(self.model).name} has none. Use predict."
            )
        reader: Any = open_table(table)
        if not reader.is_lazy:
            rows = reader.load_sample()
            if self._needs_input_check:
                self._predict_rows(rows)
            return self._predict_row_probabilities(rows)
        labels = self._predict_row_probabilities(reader.load_sample()).columns
        names = [f"probability {label}" for label in labels]
        return self._append_columns(
            reader,
            lambda rows: self._predict_row_probabilities(rows).set_axis(names, axis=1),
            dict.fromkeys(names, float),
        )

    def to_sql(
        self, table: str | Sequence[str], dialect: str = "duckdb", *, column: str | None = None
    ) -> str:
        """Write one SELECT statement that returns the columns of a table and each row's current cluster.

        Parameters
        ----------
        table : str or tuple of str
            The name of a table or view, such as "customers" or "sales.customers", or the parts of that name.
            It is quoted, as the column names are.
        dialect : {"duckdb", "postgres", "spark"}, default="duckdb"
            The database.
        column : str, optional
            The name of the result. By default "cluster", with "_" appended if the schema has such a column.

        Returns
        -------
        str
            The statement. It assigns rows as `predict` does, including those with nulls.

        Raises
        ------
        ValueError
            If there is no model, or SQL cannot express it.
        """
        self._check_model("to_sql")
        return write_statement(
            self.base, lambda clusters: self._get_current_labels(clusters).tolist(), table, dialect, column
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the schema, the model's parameters, the splits, the merges and the names as one JSON file.

        The file holds no rows and no code. A third-party estimator is not stored: pass it to
        `load_segmentation` again. If writing fails, an existing file is unchanged.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        """
        write_atomically(path, self.to_json().encode())

    def to_json(self) -> str:
        """Return the text that `save` writes.

        Returns
        -------
        str
        """
        return write_document(Document(self.base, self.merges, self.names))

    @classmethod
    def from_json(cls, text: str | bytes, model: Any = None) -> Self:
        """Read a segmentation from the content of a file.

        Parameters
        ----------
        text : str or bytes
            The result of `to_json`.
        model : fitted estimator, optional
            As in `load_segmentation`.

        Returns
        -------
        Segmentation
        """
        return cls(*read_document(text, model, "The file"))

    def _check_model(self, method_name: str) -> None:
        if self.model is None and self.base.is_sparse:
            raise ValueError(
                f"{method_name} needs a fitted model, but the segmentation of a sparse matrix keeps only its "
                "labels. To score new rows, fit a scikit-learn Pipeline on the matrix, such as TruncatedSVD "
                "and KMeans, pass it as labels, and call the Pipeline's own predict."
            )
        if self.model is None:
            raise ValueError(
                f"{method_name} needs a fitted model, but this segmentation was created from labels or from "
                "a sparse matrix. With a dense table, pass a fitted estimator as labels, or omit labels to fit one."
            )
        if not self.can_predict:
            raise ValueError(
                f"{adapt_model(self.model).name} has no predict method, so it cannot label new rows."
            )

    @property
    def _needs_input_check(self) -> bool:
        """Whether the model has no schema, so that only `predict` detects inputs in other units."""
        return adapt_model(self.model).schema is None

    def _append_columns(self, reader: Any, compute: Any, dtypes: dict[Any, type]) -> Any:
        input_columns = get_input_columns(self.base, reader.columns)
        if input_columns is None or self._needs_input_check:
            # This raises now, and not inside the engine, if columns are absent or in other units.
            self._predict_rows(reader.load_sample())
        return reader.append_columns(compute, dtypes, input_columns)

    def _add_clusters(self, clusters: Clusters) -> Self:
        """Include the base `clusters` that are new: a model can predict one that had no rows when it was fitted."""
        return replace(self, base=self.base.add_clusters(clusters))

    def _get_current_labels(self, clusters: Clusters) -> pd.Index:
        """Return the current label of each of the base `clusters`."""
        extended = self._add_clusters(clusters)
        current, merge_indices = extended._merged
        return current.index.take(merge_indices[list(map(extended.base.clusters.get_index, clusters.labels))])

    def _predict_rows(self, rows: Any, *, is_batch: bool = False) -> pd.Series:
        if len(rows.index):
            clusters, codes = predict_clusters(self.base, rows, is_batch=is_batch)
            labels = self._get_current_labels(clusters).take(codes)
        else:
            labels = self._merged[0].index[:0]
        return pd.Series(labels, rows.index, labels.dtype, "cluster", copy=False)

    def _predict_row_probabilities(self, rows: Any) -> pd.DataFrame:
        probabilities = predict_probabilities(self.base, rows)
        clusters = Clusters(tuple(probabilities))
        sums: dict[Hashable, np.ndarray] = {}
        for label, column in zip(self._get_current_labels(clusters), probabilities.values(), strict=True):
            sums[label] = sums[label] + column if label in sums else column
        order = self._add_clusters(clusters)._merged[0].index
        order = order[order.isin(sums)]
        return pd.DataFrame(np.stack([sums[label] for label in order]).T, rows.index, order, copy=False)

    @cached_property
    def _label_mapping(self) -> dict[Hashable, Hashable]:
        """Map each original label to its current label. Empty if there are no edits."""
        if not (self.merges or self.names):
            return {}
        original = self.base.clusters
        labels = compute_labels(original, self.merges, self.names)
        return {original.labels[index]: label for cluster_id, label in labels.items() for index in cluster_id}

    @cached_property
    def _merged(self) -> tuple[Clusters, np.ndarray]:
        """The current clusters, and the current index of each original cluster."""
        return self.base.clusters.rename_labels(self._label_mapping)

    def _get_cluster_id(self, cluster: Hashable) -> ClusterId:
        clusters, merge_indices = self._merged
        return frozenset(np.flatnonzero(merge_indices == clusters.get_index(cluster)).tolist())

    def _get_label(self, original_index: int) -> Hashable:
        """Return the current label of the cluster that contains the original cluster `original_index`."""
        return self.clusters[self._merged[1][original_index]]

    def _has_name(self, cluster: Hashable) -> bool:
        """Return whether `cluster` has a user-assigned name or an original label that is text."""
        cluster_id = self._get_cluster_id(cluster)
        original_label = self.base.clusters.labels[min(cluster_id)] if len(cluster_id) == 1 else None
        return isinstance(self.names.get(cluster_id, original_label), str)

    def _replace_merges(self, partition: Iterable[Iterable[Hashable]]) -> Self:
        """Make each set of original labels in `partition` one cluster, and discard all other merges."""
        cluster_ids = (frozenset(map(self.base.clusters.get_index, labels)) for labels in partition)
        return replace(self, merges=frozenset(indices for indices in cluster_ids if len(indices) > 1))

    def _validate_name(self, cluster_id: ClusterId, name: Hashable) -> Hashable:
        if not isinstance(name, Hashable):
            raise TypeError(f"name must be text or a number; got {name!r}.")
        label, original = normalize_label(name), self.base.clusters
        other_labels = {self._get_label(index) for index in range(len(original)) if index not in cluster_id}
        if str(label) in map(str, other_labels):
            raise ValueError(f"The name {name!r} is already used by another cluster.")
        if len(cluster_id) == 1 and str(label) == str(original.labels[min(cluster_id)]):
            return original.labels[min(cluster_id)]
        if not str(label).strip() or label in REFERENCES or Clusters.from_labels([label])[0].unassigned[0]:
            raise ValueError(
                f"The name {name!r} is blank or reserved: 'all' and 'rest' denote references, and -1 "
                "and missing values denote unassigned rows."
            )
        return label


def load_segmentation(
    path: str | PathLike[str], model: Any = None, *, label_column: Hashable = None
) -> Segmentation:
    """Read a file that `Segmentation.save` wrote. No code in it is run.

    Parameters
    ----------
    path : str or path-like
        The file.
    model : fitted estimator, optional
        The third-party estimator that the segmentation was made with, which the file does not hold.
    label_column : column name, optional
        For a segmentation of given labels, the column in which `explore` and `compare_waves` find them. By
        default, the column that they came from.

    Returns
    -------
    Segmentation

    Raises
    ------
    ValueError
        If the file is damaged or has a newer format, or if `model` is absent or is another fit.
    """
    path = Path(path).expanduser()
    base, merges, names = read_document(path.read_bytes(), model, repr(path.name))
    if label_column is not None:
        if base.model is not None:
            raise ValueError(f"{path.name!r} has a model, which computes the labels. Omit label_column.")
        base = replace(base, label_column=label_column)
    return Segmentation(base, merges, names)
