"""The contingency table of two partitions of the same rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..cluster.adapter import adapt_model, is_estimator
from ..core import association
from ..core.arrays import safe_divide
from ..core.counting import count_codes
from ..core.threads import split_into_blocks
from ..tables.alignment import align_weights, get_named_columns
from ..tables.frames import to_frame
from .base_profile import BaseProfile
from .labeling import Labeling
from .wording import format_count

# Cochran's rule for the validity of the chi-square approximation.
_MIN_EXPECTED_COUNT, _MAX_SPARSE_FRACTION = 5, 0.2
_MAX_PREFERRED_LEVELS = 12


class Crosstab:
    """Cross-tabulate two clusterings, or a clustering and a categorical column, and test their association.

    Parameters
    ----------
    labels_a, labels_b : Series, array of shape (n_rows,), fitted estimator, or column name of `data`
        The row groups and the column groups. A Series is matched by index, an array by position.
    weights : Series, array of shape (n_rows,), or column name of `data`, optional
        Survey weights. The table holds their sums. The residuals and the test account for their variance,
        and do not depend on their scale.
    data : DataFrame, optional
        The labeled table, from which `rows` selects.
    names : (str, str), optional
        The names of the two labelings. By default, those of their Series, column or estimator.
    dropna : bool, default=False
        Whether to drop rows with a missing label or an estimator's -1, which otherwise form the last group.
    frequency_weights : bool, default=False
        Whether each weight is a count of identical rows, as in an aggregated table.

    Attributes
    ----------
    weighted : bool
        Whether the rows have weights.

    Examples
    --------
    >>> crosstab = Crosstab(list("aaaaaabbbbbb"), [0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1])
    >>> crosstab.table.to_numpy().tolist()
    [[5, 1], [1, 5]]
    >>> round(crosstab.p_value, 3), round(crosstab.cramers_v, 3)
    (0.021, 0.667)
    >>> crosstab.rows("a", 1).index.tolist()
    [5]
    """

    # Set if the first labels are a profile's clusters, and the second one of its variables.
    _profile: BaseProfile | None = None
    _variable: Hashable = None
    # Whether the two labelings are clusterings that may have input columns in common.
    _shares_inputs = False

    def __init__(
        self,
        labels_a: Any,
        labels_b: Any,
        weights: Any = None,
        *,
        data: Any = None,
        names: tuple[Hashable, Hashable] | None = None,
        dropna: bool = False,
        frequency_weights: bool = False,
    ) -> None:
        table = _build_empty_table(labels_a, labels_b) if data is None else to_frame(data).copy(deep=False)
        if data is None:
            labels_a, labels_b = (
                adapt_model(labels, is_training_table=True) if is_estimator(labels) else labels
                for labels in (labels_a, labels_b)
            )
        a, b = Labeling.from_labels(table, labels_a, "a"), Labeling.from_labels(table, labels_b, "b")
        if names is not None:
            if not isinstance(names, tuple | list) or len(names) != 2:
                raise TypeError(f"names must be a pair, one for each labeling; got {names!r}.")
            a, b = replace(a, name=names[0]), replace(b, name=names[1])
        if a.name == b.name:
            a, b = replace(a, name=f"{a.name} (a)"), replace(b, name=f"{b.name} (b)")
        row_weights = align_weights(table, weights)
        counts = _count_pairs(a, b, row_weights)
        squared_sums = (
            counts if row_weights is None or frequency_weights else _count_pairs(a, b, row_weights**2)
        )
        self._data, self.weighted = table, row_weights is not None
        if is_estimator(labels_a) and is_estimator(labels_b):
            self._shares_inputs = _may_share_inputs(
                *(_get_input_columns(table, each) for each in (labels_a, labels_b))
            )
        self._set_counts(a, b, counts, squared_sums, dropna)

    @classmethod
    def from_profile(
        cls, profile: BaseProfile, other: Any, name: Hashable | None = None, *, dropna: bool = False
    ) -> Crosstab:
        """Cross-tabulate a profile's clusters, with its merges and weights, against another grouping.

        Parameters
        ----------
        profile : ClusterProfile
            The row groups.
        other : column name, Series, array of shape (n_rows,) or fitted estimator
            The column groups. A column is grouped by the levels of its variable.
        name : hashable, optional
            The name of `other`. If it is given, the raw values of an in-memory column are used as labels.
        dropna : bool, default=False
            Whether to drop unassigned rows and missing values.

        Returns
        -------
        Crosstab
            The cross-tabulation.
        """
        rows = profile.rows
        titles = tuple(map(profile.format_title, profile.clusters))
        a = Labeling("cluster", profile.clusters, titles, rows.cluster_codes, profile.unassigned)
        crosstab = object.__new__(cls)
        is_column = bool(get_named_columns(rows.table, other)) or isinstance(other, str)
        if is_column and (name is None or rows.is_sample):
            b, counts = _build_variable_labeling(profile, other), profile.counts(other)
            crosstab._variable = other
        elif rows.is_sample:
            raise ValueError(
                "The rows of a lazy table stay in their engine, so other labels cannot be aligned with them. "
                "Add the labels to the table as a text column, and pass its name."
            )
        else:
            b = Labeling.from_labels(rows.table, other, "other labels", is_clustering=True)
            counts = _count_pairs(a, b, rows.weights)
            inputs = _get_input_columns(rows.table, other)
            crosstab._shares_inputs = _may_share_inputs(profile.inputs, inputs)

        if rows.weights is None or rows.is_sample or profile.frequency_weights:
            totals = profile.cluster_counts
            squared_sums = counts * safe_divide(totals.squared_weight_sums, totals.sizes)[:, None]
        else:
            squared_sums = _count_pairs(a, b, rows.weights**2)
        crosstab._profile, crosstab._data, crosstab.weighted = profile, rows.table, profile.weighted
        b = b if name is None else replace(b, name=name)
        crosstab._set_counts(a, b, counts, squared_sums, dropna)
        return crosstab

    def _set_counts(
        self, a: Labeling, b: Labeling, counts: np.ndarray, squared_sums: np.ndarray, dropna: bool
    ) -> None:
        if dropna:
            counts, squared_sums = (
                cells * np.outer(~a.unassigned, ~b.unassigned) for cells in (counts, squared_sums)
            )
        if not counts.any():
            raise ValueError("No row has both labels and a weight above zero, so there is nothing to cross.")
        self._labeling_a, self._labeling_b = a, b
        # A group with zero weight would have an expected count of zero.
        self._indices_a = np.flatnonzero(counts.any(axis=1))
        self._indices_b = np.flatnonzero(counts.any(axis=0))
        cells = np.ix_(self._indices_a, self._indices_b)
        self._counts, self._squared_weight_sums = counts[cells], squared_sums[cells]

    def __repr__(self) -> str:
        return (
            f"<Crosstab: {self._labeling_a.name} by {self._labeling_b.name}, "
            f"{len(self._indices_a)} x {len(self._indices_b)}; "
            f"p = {self.p_value:.2g}, Cramér's V = {self.cramers_v:.2f}, "
            f"adjusted Rand index = {self.adjusted_rand_index:.2f}>"
        )

    @property
    def table(self) -> pd.DataFrame:
        """The number of rows in each pair of groups, or the sum of their weights."""
        return self._to_frame(self._counts if self.weighted else self._counts.astype(np.int64))

    @property
    def expected(self) -> pd.DataFrame:
        """The expected table under independence."""
        return self._to_frame(association.compute_expected_counts(self._counts))

    @property
    def residuals(self) -> pd.DataFrame:
        """The Pearson residuals: without weights, (observed − expected) / √expected."""
        return self._to_frame(association.compute_residuals(self._counts, self._squared_weight_sums)[0])

    @property
    def adjusted_residuals(self) -> pd.DataFrame:
        """Residuals scaled to a variance of 1 under independence."""
        return self._to_frame(association.compute_residuals(self._counts, self._squared_weight_sums)[1])

    @cached_property
    def statistic(self) -> float:
        """The chi-square statistic, with no continuity correction."""
        return association.compute_chi_square(self._counts, self._squared_weight_sums) if self.df else 0.0

    @property
    def df(self) -> int:
        """The degrees of freedom."""
        return (len(self._indices_a) - 1) * (len(self._indices_b) - 1)

    @property
    def p_value(self) -> float:
        """The p-value of the chi-square test of independence; 1 if either labeling has one group."""
        return float(chdtrc(self.df, self.statistic)) if self.df else 1.0

    @property
    def is_sparse(self) -> bool:
        """Whether over 20% of the expected counts are below 5, which makes `p_value` inaccurate."""
        expected = (
            association.compute_expected_counts(self._counts)
            * self._counts.sum()
            / self._squared_weight_sums.sum()
        )
        return bool((expected < _MIN_EXPECTED_COUNT).mean() > _MAX_SPARSE_FRACTION)

    @property
    def cramers_v(self) -> float:
        """Cramér's V: 0 for independence, 1 if one labeling determines the other."""
        return association.compute_cramers_v(self._counts)

    @property
    def adjusted_rand_index(self) -> float:
        """The agreement of the two partitions: 1 if they are the same, about 0 for chance."""
        return association.compute_adjusted_rand_index(self._counts, self._squared_weight_sums)

    def rows(self, a: Any, b: Any) -> Any:
        """Select the rows of a cell.

        Parameters
        ----------
        a, b : label or list of labels
            The groups of the first and of the second labeling.

        Returns
        -------
        table
            Rows of `data`, or without it a DataFrame of the two labels. For a profile, rows in the type of
            its table; for a lazy table, a lazy filter.
        """
        if self._profile is None:
            return self._take_rows(self._find_rows(a, b))
        profile = self._profile
        if not self._is_sampled:
            return profile.source.take_rows(self._find_rows(a, b))
        cluster_indices = np.concatenate(
            [
                profile._get_original_indices(self._labeling_a.labels[index])
                for index in self._labeling_a.get_indices(a)
            ]
        )
        return profile.source.select_rows(
            cluster_indices, (profile.variable(self._variable), self._labeling_b.get_indices(b))
        )

    def _take_first_rows(self, a: Any, b: Any, n: int = 5) -> pd.DataFrame:
        """Return the first `n` of `rows`, without scanning further. For a lazy table, use its sample."""
        return self._take_rows(self._find_rows(a, b, n))

    def _sum_cells(self, a: Any, b: Any) -> float:
        """Return the number of `rows`, or the sum of their weights."""
        cells = (
            np.isin(self._indices_a, self._labeling_a.get_indices(a)),
            np.isin(self._indices_b, self._labeling_b.get_indices(b)),
        )
        return float(self._counts[np.ix_(*cells)].sum())

    def _format_size(self, size: float) -> str:
        """Format a sum of cells: "25 rows", or "weight 31.4"."""
        noun = "rows" if self._profile is None else self._profile.unit_name
        return f"weight {format_count(size)}" if self.weighted else format_count(size, noun)

    @property
    def _title(self) -> str:
        return f"{self._labeling_a.name if self._profile is None else 'Clusters'} by {self._labeling_b.name}"

    def _format_cell_name(self, a: Any, b: Any) -> str:
        """Format a pair of groups: "Cluster 2, age: 60+"."""
        first = (
            self._labeling_a.format_label(a)
            if self._profile is not None
            else f"{self._labeling_a.name}: {self._labeling_a.format_label(a)}"
        )
        return f"{first}, {self._labeling_b.name}: {self._labeling_b.format_label(b)}"

    @property
    def n_rows(self) -> int:
        """The number of labeled rows, regardless of their weights."""
        return len(self._labeling_a.codes) if self._profile is None else self._profile.n_rows

    @property
    def _is_sampled(self) -> bool:
        """Whether only a sample of the rows is in memory. The counts still cover all rows."""
        return self._profile is not None and self._profile.rows.is_sample

    @property
    def is_circular(self) -> bool:
        """Whether the labelings may be dependent by construction, which invalidates `p_value`.

        This holds for a clustering and one of its inputs, and for two clusterings with common inputs.
        """
        return self._shares_inputs or (
            self._profile is not None
            and self._variable is not None
            and not self._profile.is_background(self._variable)
        )

    def _find_rows(self, a: Any, b: Any, max_rows: float = np.inf) -> np.ndarray:
        matches = [np.zeros(0, np.intp)]
        for block in split_into_blocks(len(self._labeling_a.codes)):
            mask = self._labeling_a.match_rows(a, block) & self._labeling_b.match_rows(b, block)
            matches.append(block.start + np.flatnonzero(mask))
            if sum(map(len, matches)) >= max_rows:
                return np.concatenate(matches)[: int(max_rows)]
        return np.concatenate(matches)

    def _take_rows(self, row_indices: np.ndarray) -> pd.DataFrame:
        if isinstance(self._data, pd.DataFrame) and len(self._data.columns):
            return self._data.take(row_indices)
        columns = [
            labeling.take_labels(labeling.codes[row_indices]).to_series(index=self._data.index[row_indices])
            for labeling in (self._labeling_a, self._labeling_b)
        ]
        return pd.concat(columns, axis=1)

    def _to_frame(self, values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(
            values,
            self._labeling_a.take_labels(self._indices_a),
            self._labeling_b.take_labels(self._indices_b),
            copy=True,
        )


def list_crosstab_variables(profile: BaseProfile) -> list[Hashable]:
    """List the variables that partition the rows, background variables first."""
    names = [variable.name for variable in profile.variables] if profile.source.has_row_values else []
    return sorted(names, key=lambda name: not profile.is_background(name))


def find_most_associated_variable(profile: BaseProfile) -> Hashable:
    """Find the variable of highest mean specificity, preferring background variables with few levels."""
    if not profile.source.has_row_values:
        return None
    strengths = profile.cluster_counts.sizes @ np.nan_to_num(profile._get_comparison().adjusted)
    ranks = [
        (
            len(variable.labels) <= _MAX_PREFERRED_LEVELS,
            profile.is_background(variable.name),
            not variable.intervals,
            strength,
        )
        for variable, strength in zip(profile.variables, strengths, strict=True)
    ]
    return profile.variables[ranks.index(max(ranks))].name


def _may_share_inputs(inputs: Sequence[Hashable] | None, others: Sequence[Hashable] | None) -> bool:
    return inputs is None or others is None or not set(inputs).isdisjoint(others)


def _build_empty_table(*labelings: Any) -> pd.DataFrame:
    """Build a table without columns, whose index the `labelings` are aligned with."""
    first, second = map(_get_stored_labels, labelings)
    if len(first) != len(second) and not all(isinstance(labels, pd.Series) for labels in labelings):
        raise ValueError(
            f"Both must label the same rows, but their lengths are {len(first):,} and {len(second):,}."
        )
    if not len(first):
        raise ValueError("The labels are empty, so there is nothing to cross.")
    indexes = [labels.index for labels in labelings if isinstance(labels, pd.Series)]
    return pd.DataFrame(index=indexes[0] if indexes else pd.RangeIndex(len(first)))


def _get_stored_labels(labels: Any) -> Any:
    if pd.api.types.is_scalar(labels):
        raise TypeError(f"Got {labels!r} as labels. To name a column, pass its table as data=.")
    if not is_estimator(labels):
        return labels
    adapter = adapt_model(labels)
    if adapter.fitted_labels is None:
        raise ValueError(f"This {adapter.name} has no labels_. Fit it, or pass the table as data=.")
    return adapter.fitted_labels


def _get_input_columns(table: Any, labels: Any) -> list[Hashable] | None:
    return adapt_model(labels).get_input_columns(table.columns) if is_estimator(labels) else None


def _build_variable_labeling(profile: BaseProfile, name: Hashable) -> Labeling:
    index = profile._get_variable_index(name)
    if not profile.source.has_row_values:
        raise ValueError(
            f"A unit has a distribution over the values of {name!r}, so it belongs to no single cell. "
            "Pass one label per unit instead."
        )
    return Labeling.from_variable(profile.variables[index], profile.source.get_codes(index))


def _count_pairs(a: Labeling, b: Labeling, weights: np.ndarray | None) -> np.ndarray:
    return count_codes(a.codes, len(a.labels), [b.codes], [len(b.labels)], weights)[0]
