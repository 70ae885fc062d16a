"""A sparse matrix with named columns, from SciPy, pandas or AnnData."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse
lazy from sklearn.utils.extmath import randomized_svd

from ..core.arrays import safe_divide
from ..core.sparse import extract_columns, sample_matrix_rows, shuffle_columns
from ..core.threads import map_blocks
from .frames import check_has_rows
from .limits import MAX_CELLS, format_truncated_list

MAX_SPARSE_COLUMNS = 1_000_000
# A DataFrame with fewer sparse columns is an ordinary table, which has finer intervals.
MIN_SPARSE_FRAME_COLUMNS = 100
MAX_COMPONENTS = 20
_COMPONENT_FIT_VALUES = 3_000_000
_MIN_SIGNAL_RATIO = 1.01
_MAX_CACHED_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class SparseTable:
    """A sparse matrix, and dense columns for the same rows. Indexing by name returns dense columns.

    Attributes
    ----------
    matrix : CSR or CSC matrix of shape (n_rows, n_features)
        It is shared with the user's object, and never modified.
    feature_names : pandas.Index
    annotations : DataFrame
        The dense columns, if any, and the row index.
    original : object
        The user's object.
    embeddings : mapping of str to ndarray of shape (n_rows, n_dimensions)
    """

    matrix: Any
    feature_names: pd.Index
    annotations: pd.DataFrame
    original: Any
    embeddings: Mapping[str, np.ndarray] = frozendict()
    _cached_columns: dict[Hashable, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_input(cls, table: Any, feature_names: Any = None) -> SparseTable:
        """Wrap a table for which `is_sparse_input` is true, without copying a CSR or CSC matrix."""
        matrix, annotations, embeddings, names = table, None, {}, None
        if isinstance(table, pd.DataFrame):
            is_sparse = _find_sparse_columns(table)
            matrix, annotations = table.loc[:, is_sparse].sparse.to_coo().tocsc(), table.loc[:, ~is_sparse]
            names = table.columns[is_sparse]
        elif _is_anndata(table):
            if not (isinstance(table.X, np.ndarray) or sparse.issparse(table.X)):
                raise TypeError(
                    f"X of the AnnData must be a matrix in memory; got {type(table.X).__name__}. "
                    "Call to_memory(), or set X to one of its layers."
                )
            matrix, annotations, names = table.X, table.obs.copy(deep=False), table.var_names
            arrays = {
                name: np.asarray(value) for name, value in table.obsm.items() if not sparse.issparse(value)
            }
            embeddings = {
                name: each for name, each in arrays.items() if each.ndim == 2 and each.dtype.kind in "iuf"
            }
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise ValueError(
                f"The matrix must be 2-D and real; got shape {matrix.shape} and dtype {matrix.dtype}."
            )
        check_has_rows(matrix.shape)
        names = _validate_feature_names(names if feature_names is None else feature_names, matrix.shape[1])
        if getattr(matrix, "format", None) not in ("csr", "csc"):
            matrix = sparse.csr_array(matrix)
        annotations = (
            pd.DataFrame(index=pd.RangeIndex(matrix.shape[0])) if annotations is None else annotations
        )
        result = cls(matrix, names, annotations, table, embeddings)
        if not result.columns.is_unique:
            duplicates = format_truncated_list(result.columns[result.columns.duplicated()].unique())
            raise ValueError(
                f"The table has repeated column names: {duplicates}. Rename them, or pass distinct feature_names."
            )
        return result

    @property
    def index(self) -> pd.Index:
        """The row index."""
        return self.annotations.index

    @cached_property
    def columns(self) -> pd.Index:
        """The feature names, then the names of the annotations."""
        extra = self.annotations.columns
        return self.feature_names.append(extra) if len(extra) else self.feature_names

    @property
    def attrs(self) -> dict:
        """The metadata of the annotations."""
        return self.annotations.attrs

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, list):
            features = self.load_columns(key)
            columns = {
                name: features[name] if name in features else self.annotations[name].array for name in key
            }
            return pd.DataFrame(columns, self.index)
        if key in self.annotations.columns:
            return self.annotations[key]
        return pd.Series(self.load_columns([key])[key], self.index, name=key, copy=False)

    def load_columns(self, names: Sequence[Hashable]) -> dict[Hashable, np.ndarray]:
        """Extract the matrix columns among `names` in one pass, and keep the latest ones for later calls."""
        names, cache = [name for name in names if name not in self.annotations.columns], self._cached_columns
        if len(names) * len(self) > MAX_CELLS:
            raise ValueError(
                f"{len(names):,} columns of {len(self):,} rows exceed the limit of {MAX_CELLS:,} dense cells. "
                "Select fewer columns of the sparse matrix."
            )
        columns = {name: column for name in names if (column := cache.pop(name, None)) is not None}
        if absent := [name for name in names if name not in columns]:
            dense = extract_columns(self.matrix, [self.feature_names.get_loc(name) for name in absent])
            columns |= dict(zip(absent, dense, strict=True))
        cache |= columns
        for name in list(cache)[: -max(len(columns), _MAX_CACHED_CELLS // len(self), 1)]:
            cache.pop(name, None)
        return columns

    def take(self, row_indices: np.ndarray) -> SparseTable:
        """Return some rows. `original` is unchanged."""
        embeddings = {name: points[row_indices] for name, points in self.embeddings.items()}
        annotations = self.annotations.take(row_indices)
        return replace(self, matrix=self.matrix[row_indices], annotations=annotations, embeddings=embeddings)

    def take_original(self, row_indices: np.ndarray) -> Any:
        """Return some rows of the user's object, in its own type."""
        if isinstance(self.original, pd.DataFrame):
            return self.original.take(row_indices)
        return (self.original if _is_anndata(self.original) else self.matrix)[row_indices]

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with a sparse column for each feature, then the annotations."""
        features = pd.DataFrame.sparse.from_spmatrix(self.matrix, self.index, self.feature_names)
        return pd.concat([features, self.annotations], axis=1)

    @cached_property
    def components(self) -> pd.DataFrame:
        """At most 20 dense coordinates of each row, for clustering and for distances.

        They are the embedding "X_pca", or else a truncated SVD of the rows scaled to unit length, without
        the components that independent columns would also have.
        """
        if self.matrix.shape[1] <= MAX_COMPONENTS:
            return self[list(self.feature_names)]
        scores = (
            self.embeddings["X_pca"][:, :MAX_COMPONENTS]
            if "X_pca" in self.embeddings
            else self._compute_scores()
        )
        return pd.DataFrame(
            scores, self.index, [f"component {index + 1}" for index in range(scores.shape[1])]
        )

    def _compute_scores(self) -> np.ndarray:
        sample = _normalize_rows(sample_matrix_rows(self.matrix, _COMPONENT_FIT_VALUES))
        decompose = partial(
            randomized_svd, n_components=min(MAX_COMPONENTS, *sample.shape), n_iter=4, random_state=0
        )
        _, singular_values, axes = decompose(sample)
        # Parallel analysis. The first component is the mean row, which shuffling keeps.
        is_signal = singular_values[1:] > _MIN_SIGNAL_RATIO * decompose(shuffle_columns(sample))[1][1:]
        axes = np.ascontiguousarray(axes[: max(1 + np.cumprod(is_signal).sum(), 3)].T)
        block_rows = max(1, len(self) * _COMPONENT_FIT_VALUES // max(self.matrix.nnz, 1))
        return np.vstack(
            map_blocks(lambda rows: _normalize_rows(self.matrix[rows]) @ axes, len(self), block_rows)
        )


def is_sparse_input(table: Any) -> bool:
    """Test for a SciPy sparse matrix, an AnnData, or a DataFrame with many sparse columns."""
    if isinstance(table, pd.DataFrame):
        return (
            table.shape[1] >= MIN_SPARSE_FRAME_COLUMNS
            and _find_sparse_columns(table).sum() >= MIN_SPARSE_FRAME_COLUMNS
        )
    return _is_anndata(table) or ("scipy.sparse" in sys.modules and sparse.issparse(table))


def wrap_sparse(table: Any, feature_names: Any = None) -> Any:
    """Convert sparse input to a `SparseTable`, and return any other table unchanged."""
    if is_sparse_input(table):
        return SparseTable.from_input(table, feature_names)
    if feature_names is None:
        return table
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return pd.DataFrame(table, columns=_validate_feature_names(feature_names, table.shape[1]), copy=False)
    raise ValueError(f"feature_names is for a matrix, but a {type(table).__name__} has its own column names.")


def _is_anndata(table: Any) -> bool:
    # Reading an attribute of a lazy table can run its query.
    return all(hasattr(type(table), name) for name in ("X", "obs", "obsm", "var_names"))


def _find_sparse_columns(frame: pd.DataFrame) -> np.ndarray:
    """Return the mask of the sparse numeric columns whose unstored cells are 0."""
    return np.array(
        [
            isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0
            for dtype in frame.dtypes
        ]
    )


def _validate_feature_names(names: Any, n_columns: int) -> pd.Index:
    if not 0 < n_columns <= MAX_SPARSE_COLUMNS:
        raise ValueError(f"The matrix must have 1 to {MAX_SPARSE_COLUMNS:,} columns; got {n_columns:,}.")
    if isinstance(names, Mapping | set | str):
        raise TypeError(f"feature_names must list the names in column order; got a {type(names).__name__}.")
    index = pd.RangeIndex(n_columns) if names is None else pd.Index(names, tupleize_cols=False)
    if len(index) != n_columns:
        raise ValueError(f"feature_names has {len(index):,} names, but the matrix has {n_columns:,} columns.")
    if isinstance(index.dtype, pd.StringDtype):
        # An Arrow-backed index would create every string again for each list and hash table of the names.
        return pd.Index(names if isinstance(names, list) else index, dtype=object)
    return index


def _normalize_rows(matrix: Any) -> Any:
    """Return a single-precision copy with rows of unit length, and 0 for values that are not finite."""
    rows = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    rows.data[~np.isfinite(rows.data)] = 0
    lengths = np.sqrt(rows.power(2) @ np.ones(rows.shape[1], np.float32))
    rows.data *= np.repeat(safe_divide(np.ones_like(lengths), lengths), np.diff(rows.indptr))
    return rows
