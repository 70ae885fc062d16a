"""The part of a subspace search that assigns rows. The search itself keeps every row's grid cell."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..cluster.conventions import validate_new_frame
from ..core.arrays import IndexArray
from ..tables.schema.schema import Schema


class Region(NamedTuple):
    """The grid cells of one cluster: `cells` has one column of codes for each of `variable_indices`."""

    variable_indices: IndexArray
    cells: IndexArray


@dataclass(eq=False)
class DenseRegions:
    """Assign each row to the first of `regions` that contains it, or to -1."""

    schema_: Schema
    regions: list[Region]

    @classmethod
    def from_search(cls, search: Any) -> Self:
        clusters = search.clusters_[: search.n_clusters_]
        return cls(
            search.schema_, [Region(np.array(each._variable_indices), each.units) for each in clusters]
        )

    def predict(self, X: Any) -> IndexArray:
        encoded = self.schema_.encode(validate_new_frame(self, X))
        labels = np.full(len(encoded), -1)
        for label, region in enumerate(self.regions):
            rows = np.flatnonzero(labels < 0)
            for index, codes in zip(region.variable_indices, region.cells.T, strict=True):
                rows = rows[np.isin(encoded.codes[index][rows], codes)]
            cells = pd.MultiIndex.from_arrays(
                [encoded.codes[index][rows] for index in region.variable_indices]
            )
            labels[rows[cells.isin(list(map(tuple, region.cells.tolist())))]] = label
        return labels
