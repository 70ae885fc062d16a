"""One cluster of a subspace search, described by column names and values."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from math import prod

import numpy as np
import pandas as pd

from ...core.subspaces.boxes import Box, cover_with_boxes
from ...core.subspaces.clusters import UnitCluster
from ...core.subspaces.grid import Grid
from ...tables.grid import format_condition, get_extent
from ...tables.schema.variables import Variable

_MAX_BRIEF_CONDITIONS = 6
# A box cover of more units is too slow for `brief`, which lists and views call.
_MAX_BRIEF_UNITS = 1000


class SubspaceCluster:
    """Dense units of one subspace that are connected through their faces.

    Attributes
    ----------
    subspace : tuple
        The names of its columns.
    share : float
        The weighted share of all rows that lie in it.
    lift : float
        The ratio of its rows to those expected under independent columns (in one dimension, under a uniform
        distribution).
    units : ndarray of shape (n_units, len(subspace))
        Each unit's cell along each column, counted from 0.
    """

    def __init__(self, unit_cluster: UnitCluster, grid: Grid, variables: Sequence[Variable]) -> None:
        self._unit_cluster, self._grid = unit_cluster, grid
        self._variable_indices = grid.get_subspace(unit_cluster.units[0])
        self._variables = [variables[index] for index in self._variable_indices]
        self.subspace: tuple[Hashable, ...] = tuple(variable.name for variable in self._variables)
        self.share = unit_cluster.mass / grid.total
        self.lift = unit_cluster.mass / max(
            unit_cluster.expected, float(np.finfo(float).tiny) * unit_cluster.mass
        )
        self.units = unit_cluster.units - grid.offsets[list(self._variable_indices)]

    @property
    def boxes(self) -> list[dict[Hashable, pd.Interval | tuple[Hashable, ...]]]:
        """Boxes whose union is exactly the cluster, by decreasing mass: ``{column: interval or values}``."""
        return [
            {
                variable.name: get_extent(variable, *bounds)
                for variable, bounds in zip(self._variables, box, strict=True)
            }
            for box in self._cover
        ]

    @property
    def description(self) -> str:
        """`boxes` as text."""
        texts = [self._format_box(box) for box in self._cover]
        return texts[0] if len(texts) == 1 else " or ".join(f"({text})" for text in texts)

    @property
    def brief(self) -> str:
        """The description if it is short, and otherwise the one box that encloses the cluster."""
        low, high = self.units.min(axis=0).tolist(), self.units.max(axis=0).tolist()
        enclosing = self._format_box(tuple(zip(low, high, strict=True)))
        if prod(last - first + 1 for first, last in zip(low, high, strict=True)) == len(self.units):
            return enclosing
        max_boxes = _MAX_BRIEF_CONDITIONS // len(self.subspace)
        if max_boxes > 1 and len(self.units) <= _MAX_BRIEF_UNITS and len(self._cover) <= max_boxes:
            return self.description
        return f"within {enclosing}"

    def __repr__(self) -> str:
        return f"<SubspaceCluster, {self.share:.1%} of rows: {self.brief}>"

    @cached_property
    def _cover(self) -> list[Box]:
        offsets = self._grid.offsets[list(self._variable_indices)].tolist()
        return [
            tuple((low - offset, high - offset) for (low, high), offset in zip(box, offsets, strict=True))
            for box in cover_with_boxes(self._grid, self._unit_cluster.units, self._unit_cluster.unit_mass)
        ]

    def _format_box(self, box: Box) -> str:
        return " and ".join(
            format_condition(variable, *bounds) for variable, bounds in zip(self._variables, box, strict=True)
        )
