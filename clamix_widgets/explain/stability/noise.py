"""Reference tables with the size, spread and correlations of a table, but no clusters."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import FloatArray, IndexArray
from ...core.mixture.data import MixtureData
from ...core.noise import GaussianReference, UniformReference, draw_weighted_permutation
from ...tables.distributions import Distributions
from ...tables.schema.variables import Variable

type Table = np.ndarray | pd.DataFrame | Distributions | MixtureData

MAX_DISCRETE_VALUES = 11
# Neither always gives the lower error: a split helps the uniform one more, and tails help the Gaussian.
REFERENCE_CLASSES = (UniformReference, GaussianReference)


class NoiseGenerator:
    """Draws tables of the same type and shape as `table`.

    Ordered columns are drawn from one reference distribution with their correlations. The others are
    permuted independently. An array holds measurements; a DataFrame is encoded by `variables`.
    """

    def __init__(
        self, table: Table, weights: FloatArray, rng: np.random.Generator, variables: Sequence[Variable] = ()
    ) -> None:
        self._table, self._weights = table, weights
        self._score_slices: dict[int, slice] = {}
        self._permuted_groups: list[list[int]] = []
        self._scores: list[FloatArray] = []
        self._is_discrete: list[bool] = []
        if isinstance(table, np.ndarray):
            self._add_array(table)
        elif isinstance(table, Distributions):
            self._add_distributions(table)
        elif isinstance(table, MixtureData):
            self._add_mixture_data(table)
        else:
            self._add_frame(table, variables)
        self._references = [
            reference_class(np.column_stack(self._scores), weights, np.array(self._is_discrete), rng)
            for reference_class in (REFERENCE_CLASSES if self._scores else ())
        ]

    def draw_table(self, reference_index: int, rng: np.random.Generator) -> Table:
        """Draw a table from the distribution `REFERENCE_CLASSES[reference_index]`."""
        scores, rows_by_score = (
            self._references[reference_index].draw(rng) if self._references else (np.empty((0, 0)), {})
        )
        slices = self._score_slices.items()
        source_rows = {
            column: rows_by_score[span.start] for column, span in slices if span.start in rows_by_score
        }
        for group in self._permuted_groups:
            source_rows |= dict.fromkeys(group, draw_weighted_permutation(self._weights, rng))
        values = {column: scores[:, span] for column, span in slices if column not in source_rows}

        table = self._table
        if isinstance(table, Distributions):
            return _replace_counts(table, source_rows, values)
        if isinstance(table, MixtureData):
            arrays = [table.numbers.copy(), table.codes.copy()]
            for i, column in enumerate([*arrays[0], *arrays[1]]):
                column[:] = values[i][:, 0] if i in values else column[source_rows[i]]
            return replace(table, numbers=arrays[0], codes=arrays[1])
        if isinstance(table, np.ndarray):
            return np.column_stack(
                [values[i] if i in values else column[source_rows[i]] for i, column in enumerate(table.T)]
            )
        columns = {i: column.array.take(source_rows[i]) for i, (_, column) in enumerate(table.items())}
        return pd.DataFrame(columns, copy=False).set_axis(table.columns, axis=1)

    def _add_scores(self, column: int, scores: Any, is_discrete: bool) -> None:
        scores = np.reshape(scores, (len(self._weights), -1)).T
        self._score_slices[column] = slice(len(self._scores), len(self._scores) + len(scores))
        self._scores.extend(scores)
        self._is_discrete.extend([is_discrete] * len(scores))

    def _add_codes(self, column: int, codes: np.ndarray, variable: Variable) -> None:
        is_present = codes != variable.missing_code
        if variable.kind in ("ordered", "interval") and len(np.unique(codes[is_present])) > 2:
            self._add_scores(column, np.where(is_present, codes, np.nan), is_discrete=True)
        else:
            self._permuted_groups.append([column])

    def _add_array(self, table: np.ndarray) -> None:
        is_set_in_group = np.ones(len(table), bool)
        for index, column in enumerate(table.T):
            values = np.unique(column[~np.isnan(column)])
            if len(values) > 2:
                self._add_scores(index, column, len(values) <= MAX_DISCRETE_VALUES or np.isnan(column).any())
                continue
            # Adjacent, mutually exclusive indicators encode one categorical variable, and are permuted together.
            is_set = column > values.min(initial=np.inf)
            if (is_set_in_group & is_set).any() or not self._permuted_groups:
                self._permuted_groups.append([])
                is_set_in_group = np.zeros(len(table), bool)
            self._permuted_groups[-1].append(index)
            is_set_in_group |= is_set

    def _add_mixture_data(self, data: MixtureData) -> None:
        for index, column in enumerate(data.numbers):
            self._add_scores(index, column, bool(np.isnan(column).any()))
        columns = zip(data.codes, data.level_counts, data.is_ordered, strict=True)
        for index, (codes, level_count, is_ordered) in enumerate(columns, len(data.numbers)):
            if is_ordered and level_count > 2:
                self._add_scores(index, np.where(codes < level_count, codes, np.nan), is_discrete=True)
            else:
                self._permuted_groups.append([index])

    def _add_frame(self, table: pd.DataFrame, variables: Sequence[Variable]) -> None:
        variable_by_name = {variable.name: variable for variable in variables}
        for index, (name, column) in enumerate(table.items()):
            if variable := variable_by_name.get(name):
                self._add_codes(index, variable.encode(column), variable)
            else:
                self._permuted_groups.append([index])

    def _add_distributions(self, table: Distributions) -> None:
        for index, (variable, counts) in enumerate(zip(table.variables, table.counts, strict=True)):
            if variable.kind != "distribution":
                self._add_codes(index, counts.argmax(axis=1), variable)
            elif counts.any():
                shares = np.where(counts.any(axis=1, keepdims=True), table.compute_shares(index), np.nan)
                self._add_scores(index, shares, is_discrete=False)


def _replace_counts(
    table: Distributions, source_rows: dict[int, IndexArray], shares: dict[int, FloatArray]
) -> Distributions:
    """Copy `table` with each variable's counts permuted by `source_rows`, or redistributed by `shares`."""
    counts = list(table.counts)
    for index, rows in source_rows.items():
        counts[index] = counts[index][rows]
    for index, variable_shares in shares.items():
        positive = variable_shares.clip(0) + 1e-12
        positive[:, ~counts[index].any(axis=0)] = 0
        counts[index] = positive * (counts[index].sum(axis=1) / positive.sum(axis=1))[:, None]
    noise = copy(table)
    noise.counts = tuple(counts)
    return noise
