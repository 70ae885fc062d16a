"""Units that are described by count tables rather than by single values."""

from collections.abc import Collection, Hashable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ..core.arrays import safe_divide
from ..core.counting import sum_rows_by_group
from .alignment import align_weights, get_named_columns
from .frames import check_has_variables, to_frame, validate_column_names
from .limits import MAX_CELLS, format_truncated_list
from .schema.columns import Bins, ColumnExcludedError
from .schema.factors import format_values, to_python_scalars
from .schema.inference import DEFAULT_BINS, EncodingOptions, encode_table
from .schema.schema import Schema, warn_unseen_values
from .schema.variables import Variable, encode_cells

type Weighting = Literal["counts", "equal"]
type BinsByColumn = int | Mapping[Hashable, Bins]


class Distributions:
    """A table of units that are described by count tables, such as countries by their age groups.

    `explore`, `ClusterProfile`, `Leaders` and `Ward` accept it in place of a table.

    Parameters
    ----------
    tables : dict
        For each variable, a DataFrame of counts of shape (n_units, n_categories), in which NaN counts as 0.
        A Series is a scalar column, with one value per unit. All are aligned by index.
    weights : {"counts", "equal"}, default="counts"
        The weight of a unit on a variable: its total count, or 1. With "counts", its weight on a scalar
        column is the mean of its totals. A unit without counts for a variable has weight 0 on it.
    bins : int or dict, default=6
        The intervals of numeric scalar columns, as in `ClusterProfile`.

    Attributes
    ----------
    index : pandas.Index
        The unit labels.
    variables : tuple of Variable
        The described columns.
    counts : tuple of ndarray of shape (n_units, n_categories + 1)
        One array per variable. The last column counts missing values.
    weights : ndarray of shape (n_units, n_variables)
        The weight of each unit on each variable.
    excluded : dict
        The reason for the exclusion of each other column.

    Examples
    --------
    >>> ages = pd.DataFrame({"young": [30, 5], "old": [10, 15]}, index=["Aston", "Brill"])
    >>> units = Distributions({"age": ages})
    >>> units
    <Distributions: 2 units; variables 'age'; weights='counts'>
    >>> units.to_frame(shares=True)["age"]
           young   old
    Aston   0.75  0.25
    Brill   0.25  0.75
    """

    index: pd.Index
    variables: tuple[Variable, ...]
    counts: tuple[np.ndarray, ...]
    weights: np.ndarray
    weighting: Weighting
    excluded: dict[Hashable, str]

    def __init__(
        self, tables: Mapping[Hashable, Any], weights: Weighting = "counts", bins: BinsByColumn = DEFAULT_BINS
    ) -> None:
        if not isinstance(tables, Mapping):
            raise TypeError(
                f"Distributions takes a dict of count tables, such as {{'age': frame}}; "
                f"got {type(tables).__name__}. For a long table, use Distributions.from_groups."
            )
        inputs = {
            name: table if isinstance(table, pd.Series) else to_frame(table) for name, table in tables.items()
        }
        table_names = [name for name, table in inputs.items() if isinstance(table, pd.DataFrame)]
        if not table_names:
            raise ValueError(
                "Distributions needs at least one count table: a DataFrame of units by categories."
            )
        index = inputs[table_names[0]].index
        inputs = {name: _align_table(name, table, table_names[0], index) for name, table in inputs.items()}
        parts = {name: _read_count_table(name, inputs[name]) for name in table_names}
        scalar_columns = pd.DataFrame(
            {name: inputs[name] for name in inputs if name not in parts}, index=index
        )
        if isinstance(bins, Mapping):
            validate_column_names("bins", bins, scalar_columns.columns)
        scalar_parts, excluded = _encode_scalar_columns(scalar_columns, bins)
        parts |= scalar_parts
        totals = np.mean([parts[name][1].sum(axis=1) for name in table_names], axis=0)
        self._set_state(index, [parts[name] for name in inputs if name in parts], totals, weights, excluded)

    @classmethod
    def from_groups(
        cls,
        table: Any,
        by: Any,
        *,
        bins: BinsByColumn = DEFAULT_BINS,
        weights: Weighting = "counts",
        row_weights: Any = None,
    ) -> Self:
        """Count the values of a long table's columns within each unit.

        A column that is constant within every unit, such as a store's region, remains a scalar column.

        Parameters
        ----------
        table : DataFrame of shape (n_rows, n_columns)
            The long table.
        by : column name or list of column names
            The key of each row's unit. Rows with a missing key form one unit.
        bins : int or dict, default=6
            The intervals of numeric columns, as in `ClusterProfile`.
        weights : {"counts", "equal"}, default="counts"
            The weight of a unit: the total weight of its rows, or 1.
        row_weights : column name, Series or array of shape (n_rows,), optional
            The weight of each row.

        Returns
        -------
        Distributions
            One unit for each distinct key.

        Examples
        --------
        >>> sales = pd.DataFrame({"store": ["a", "a", "a", "b"], "paid": ["card", "cash", "card", "cash"]})
        >>> Distributions.from_groups(sales, by="store").to_frame()["paid"].loc["a"].to_dict()
        {'card': 2.0, 'cash': 1.0}
        """
        frame = to_frame(table)
        keys = validate_column_names("by", by, frame.columns)
        # Grouping by the columns themselves avoids a clash with an index level of the same name.
        groups = frame.groupby([frame[key] for key in keys], dropna=False, observed=True)
        unit, index = groups.ngroup().to_numpy(), groups.size().index
        weight_values = align_weights(frame, row_weights)
        encoded = encode_table(frame, bins, skip=[*keys, *get_named_columns(frame, row_weights)])
        unit_row_indices = np.empty(len(index), np.intp)
        unit_row_indices[unit] = np.arange(len(unit))

        def is_constant(codes: np.ndarray) -> bool:
            return np.array_equal(codes, codes[unit_row_indices][unit])

        parts, scalar_columns = {}, []
        for variable, codes in zip(encoded.variables, encoded.codes, strict=True):
            if (
                variable.option is None
                and is_constant(codes)
                and is_constant(pd.factorize(frame[variable.name])[0])
            ):
                scalar_columns.append(variable.name)
            else:
                counts = _count_codes(variable, codes, unit, len(index), weight_values)
                parts[variable.name] = replace(variable, kind="distribution", option=None), counts
        scalar_parts, excluded = _encode_scalar_columns(frame[scalar_columns].take(unit_row_indices), bins)
        parts |= scalar_parts
        if not parts:
            raise ValueError(
                f"No column describes the units: {format_truncated_list(excluded.items())}. "
                "Add columns that vary."
            )
        units = cls.__new__(cls)
        ordered_parts = [parts[name] for name in dict.fromkeys([*encoded.schema, *parts]) if name in parts]
        units._set_state(
            index, ordered_parts, np.bincount(unit, weight_values), weights, {**encoded.excluded, **excluded}
        )
        return units

    def _set_state(
        self,
        index: pd.Index,
        parts: list[tuple[Variable, np.ndarray]],
        unit_totals: np.ndarray,
        weighting: Weighting,
        excluded: dict[Hashable, str],
    ) -> None:
        if not isinstance(weighting, str) or weighting not in ("counts", "equal"):
            raise ValueError(
                f"weights must be 'counts' or 'equal'; got {weighting!r:.60}. "
                "Pass custom weights as the profile's weights, or the estimator's sample_weight."
            )
        self.index, self.weighting, self.excluded = index, weighting, excluded
        self.variables, self.counts = zip(*parts, strict=True)
        scalar_weights = unit_totals if weighting == "counts" else np.ones(len(index))
        totals = np.column_stack(
            [counts.sum(axis=1) if part.kind == "distribution" else scalar_weights for part, counts in parts]
        )
        self.weights = totals.astype(float) if weighting == "counts" else (totals > 0).astype(float)

    @property
    def columns(self) -> pd.Index:
        """The variables' names."""
        return pd.Index([variable.name for variable in self.variables], tupleize_cols=False)

    @property
    def schema(self) -> Schema:
        """The variables and the excluded columns."""
        return Schema(self.variables, self.excluded)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of units and the number of variables."""
        return len(self.index), len(self.variables)

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        contents = f"{len(self):,} units; variables {format_truncated_list(self.columns)}"
        return f"<Distributions: {contents}; weights={self.weighting!r}>"

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(
            max_rows=10, max_cols=20, float_format="{:,.10g}".format, notebook=True
        )

    def compute_shares(self, index: int) -> np.ndarray:
        """Compute each unit's distribution on one variable.

        Parameters
        ----------
        index : int
            The index in `variables`.

        Returns
        -------
        ndarray of shape (n_units, n_categories + 1)
            Rows that sum to 1, or to 0 for a unit without counts.
        """
        counts = self.counts[index]
        return safe_divide(counts, counts.sum(axis=1, keepdims=True))

    def compute_masses(self, index: int) -> np.ndarray:
        """Compute each unit's contribution to a cluster's counts of one variable.

        Parameters
        ----------
        index : int
            The index in `variables`.

        Returns
        -------
        ndarray of shape (n_units, n_categories + 1)
            The shares multiplied by the units' weights.
        """
        counts = self.counts[index]
        return counts * safe_divide(self.weights[:, [index]], counts.sum(axis=1, keepdims=True))

    def take(self, indices: Any) -> Self:
        """Select units.

        Parameters
        ----------
        indices : array of int or bool
            The unit indices, or a mask.

        Returns
        -------
        Distributions
            The selected units, with the same variables.
        """
        subset = copy(self)
        subset.index, subset.weights = self.index[indices], self.weights[indices]
        subset.counts = tuple(counts[indices] for counts in self.counts)
        return subset

    def to_frame(self, shares: bool = False) -> pd.DataFrame:
        """Convert to a DataFrame.

        Parameters
        ----------
        shares : bool, default=False
            Whether to return shares rather than counts.

        Returns
        -------
        DataFrame
            One row per unit, and one column per (variable, category).
        """
        frames = []
        for index, (variable, counts) in enumerate(zip(self.variables, self.counts, strict=True)):
            cells = self.compute_shares(index) if shares else counts
            frame = pd.DataFrame(cells, self.index, [*variable.labels, variable.missing_label])
            frames.append(frame if counts[:, -1].any() else frame.iloc[:, :-1])
        return pd.concat(frames, axis=1, keys=self.columns)


def apply_schema(units: Distributions, schema: Schema, skip: Collection[Hashable]) -> Distributions:
    """Recode the counts of `units` to the levels of `schema`, and drop its excluded columns and `skip`."""
    reasons = {name: schema.excluded[name] for name in units.columns if name in schema.excluded}
    excluded = {name: reason for name, reason in {**units.excluded, **reasons}.items() if name not in skip}
    indices = [index for index, name in enumerate(units.columns) if name not in skip and name not in excluded]
    check_has_variables(indices, excluded, len(units))
    result = copy(units)
    result.weights, result.excluded = units.weights[:, indices], excluded
    parts = (_recode_counts(units.variables[index], units.counts[index], schema) for index in indices)
    result.variables, result.counts = zip(*parts, strict=True)
    return result


def _recode_counts(variable: Variable, counts: np.ndarray, schema: Schema) -> tuple[Variable, np.ndarray]:
    if variable.name not in schema:
        return variable, counts
    target = schema[variable.name]
    if (target.values, target.intervals) != (variable.values, variable.intervals):
        if variable.intervals:
            raise ValueError(
                f"{variable.name!r} is already binned, with other edges than the schema's. "
                "Pass the schema's edges as the bins of Distributions."
            )
        codes = target.encode(pd.Series([*variable.values, None], dtype=object))
        _, unseen = encode_cells(target, pd.Series(variable.values, dtype=object))
        totals = dict(zip(variable.values, counts.sum(axis=0).round().astype(int).tolist(), strict=False))
        if unseen := {value: totals[value] for value in unseen if totals[value]}:
            warn_unseen_values({variable.name: unseen}, round(counts.sum()))
        counts = sum_rows_by_group(counts.T, codes, target.missing_code + 1).T
    return replace(target, kind="distribution") if variable.kind == "distribution" else target, counts


def _align_table(name: Hashable, table: Any, first_name: Hashable, index: pd.Index) -> Any:
    if not table.index.is_unique:
        repeated = table.index[table.index.duplicated()].unique()
        raise ValueError(
            f"The table {name!r} repeats the units {format_truncated_list(repeated)}. Sum or rename the repeats."
        )
    if table.index.equals(index):
        return table
    problems = [
        f"{len(units):,} only in {owner!r} ({format_truncated_list(units)})"
        for owner, units in [
            (first_name, index[~index.isin(table.index)]),
            (name, table.index[~table.index.isin(index)]),
        ]
        if len(units)
    ]
    if problems:
        raise ValueError(
            f"The tables' units do not match: {'; '.join(problems)}. Give every table the same index; "
            "reindex(..., fill_value=0) adds a unit that has no counts."
        )
    return table.reindex(index)


def _read_count_table(name: Hashable, frame: pd.DataFrame) -> tuple[Variable, np.ndarray]:
    frame = frame.infer_objects()
    non_numeric = [column for column, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    if non_numeric:
        raise TypeError(
            f"The table {name!r} must hold only counts, but its columns {format_truncated_list(non_numeric)} "
            "are not numbers. Move the units' names to the index with set_index."
        )
    counts = np.zeros((len(frame), frame.shape[1] + 1))
    counts[:, :-1] = frame.to_numpy(dtype=float, na_value=np.nan)
    counts[np.isnan(counts)] = 0
    for problem, mask in {"negative": counts < 0, "infinite": np.isinf(counts)}.items():
        if mask.any():
            raise ValueError(
                f"The table {name!r} has {problem} counts for the units "
                f"{format_truncated_list(frame.index[mask.any(axis=1)])}. Counts must be finite and at least 0."
            )
    if not counts.any():
        raise ValueError(f"The table {name!r} has no counts at all. Remove it from tables.")
    values = tuple(to_python_scalars(frame.columns))
    return Variable(name, "distribution", format_values(values), values), counts


def _count_codes(
    variable: Variable, codes: np.ndarray, unit: np.ndarray, n_units: int, weights: np.ndarray | None = None
) -> np.ndarray:
    width = variable.missing_code + 1
    if n_units * width > MAX_CELLS:
        raise ValueError(
            f"{n_units:,} units by the {width - 1:,} values of {variable.name!r} exceeds the limit of "
            f"{MAX_CELLS:,} counts. Drop that column, or pool its rare values."
        )
    return np.bincount(unit * width + codes, weights, n_units * width).reshape(n_units, width).astype(float)


def _encode_scalar_columns(
    frame: pd.DataFrame, bins: BinsByColumn
) -> tuple[dict[Hashable, tuple[Variable, np.ndarray]], dict[Hashable, str]]:
    """Encode columns that have one value per unit as one-hot counts, and return the exclusions too."""
    options = EncodingOptions.from_arguments(bins, (), list(bins) if isinstance(bins, Mapping) else ())
    parts, excluded = {}, {}
    for name, column in frame.items():
        try:
            variable, codes = options.encode_column(name, column)
        except ColumnExcludedError as error:
            excluded[name] = str(error)
        else:
            parts[name] = variable, _count_codes(variable, codes, np.arange(len(frame)), len(frame))
    return parts, excluded
