"""The fitted map from a numeric matrix to a mixture's standardised numbers and category codes."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..arrays import FloatArray
from .data import MixtureData

type ColumnType = Literal["numeric", "ordered", "nominal"]

MAX_LEVELS = 30
# A full covariance of more columns costs more than it explains.
MAX_JOINT_COLUMNS = 40
# The share of the rows at each end of a column that is clipped. A component must be larger.
TAIL_SHARE = 0.0025
_MIN_SPIKE_SHARE, _MIN_SPIKE_ROWS, _MIN_SPIKE_RATIO = 0.05, 8, 4
_MIN_VARIANCE = 1e-4


class CategoricalColumn(NamedTuple):
    """A multinomial on a column of the matrix. Unless it is ordered, values outside `levels` share a last level."""

    column_index: int
    levels: FloatArray
    level_count: int
    is_ordered: bool

    def encode(self, values: FloatArray) -> np.ndarray:
        codes = np.zeros(len(values), np.uint8)
        if self.is_ordered:
            for midpoint in self.levels[:-1] / 2 + self.levels[1:] / 2:
                codes += values > midpoint
        else:
            for code, level in enumerate(self.levels):
                codes += (values == level) * np.uint8(len(self.levels) - code)
            codes = len(self.levels) - codes
        codes[np.isnan(values)] = self.level_count
        return codes


class NumericColumn(NamedTuple):
    """A Gaussian on a column of the matrix, without its `spikes`. A `log_scale` of 0 means no logarithm."""

    column_index: int
    spikes: FloatArray
    lower: float
    upper: float
    log_scale: float
    center: float
    scale: float
    variance_floor: float

    def encode(self, values: FloatArray) -> FloatArray:
        numbers = np.clip(values, self.lower, self.upper)
        if self.log_scale:
            # Like a logarithm above log_scale, and defined at and below 0.
            numbers = np.arcsinh(numbers / self.log_scale)
        numbers -= self.center
        numbers /= self.scale
        for spike in self.spikes:
            numbers[values == spike] = np.nan
        return numbers

    def decode(self, numbers: FloatArray) -> FloatArray:
        values = numbers * self.scale + self.center
        return np.sinh(values) * self.log_scale if self.log_scale else values

    def compute_log_jacobian(self, values: FloatArray) -> FloatArray:
        """Compute the term that converts a log-density of the encoded numbers to the column's own units."""
        stretch = np.hypot(np.clip(values, self.lower, self.upper), self.log_scale) if self.log_scale else 1.0
        return np.where(np.isnan(self.encode(values)), 0.0, -np.log(self.scale * stretch))


class MixtureColumns(NamedTuple):
    """The columns of a mixture. Numeric ones with spikes come last, and also have a categorical for the spikes."""

    numeric: tuple[NumericColumn, ...]
    categorical: tuple[CategoricalColumn, ...]

    @property
    def max_joint_count(self) -> int:
        """The number of leading numeric columns that a full covariance covers."""
        count = sum(not len(column.spikes) for column in self.numeric)
        return count if 2 <= count <= MAX_JOINT_COLUMNS else 0

    def encode(
        self, matrix: FloatArray, weights: FloatArray | None = None, joint_count: int = 0
    ) -> MixtureData:
        numbers = np.empty((len(self.numeric), len(matrix)))
        codes = np.empty((len(self.categorical), len(matrix)), np.uint8)
        columns: list[NumericColumn | CategoricalColumn] = [*self.numeric, *self.categorical]
        outputs: list[np.ndarray] = [*numbers, *codes]
        for output, column in zip(outputs, columns, strict=True):
            output[:] = column.encode(matrix[:, column.column_index])
        return MixtureData(
            numbers,
            codes,
            np.array([column.level_count for column in self.categorical], np.intp),
            np.array([column.is_ordered for column in self.categorical], bool),
            np.array([column.variance_floor for column in self.numeric]),
            np.ones(len(matrix)) if weights is None else weights,
            joint_count,
        )


def get_column_types(variables: Iterable[Any]) -> list[ColumnType]:
    """Get the column type of each variable of a schema."""
    return [
        "numeric" if each.intervals else "ordered" if each.is_ordered else "nominal" for each in variables
    ]


def fit_columns(
    matrix: FloatArray, column_types: Sequence[ColumnType], robust: bool = True
) -> MixtureColumns:
    """Decide the distribution of each column of `matrix`, in which NaN is missing. Constant columns have none.

    With `robust`, numeric columns are split at their spikes, clipped, and logged if they are skewed.
    """
    numeric, categorical = [], []
    for index, (column, column_type) in enumerate(zip(matrix.T, column_types, strict=True)):
        values = np.sort(column[~np.isnan(column)])
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) < 2:
            continue
        has_few_levels = len(distinct) <= min(MAX_LEVELS, len(values) / 2)
        if column_type == "nominal" or (column_type == "ordered" and has_few_levels):
            levels = np.sort(distinct[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])
            level_count = len(levels) + (len(levels) < len(distinct))
            categorical.append(CategoricalColumn(index, levels, level_count, column_type == "ordered"))
            continue
        spikes = _find_spikes(distinct, counts) if robust else distinct[:0]
        if len(spikes):
            categorical.append(CategoricalColumn(index, spikes, len(spikes) + 1, False))
        if len(distinct) - len(spikes) > 1:
            numeric.append(_fit_numeric_column(index, values[~np.isin(values, spikes)], spikes, robust))
    numeric.sort(key=lambda column: bool(len(column.spikes)))
    return MixtureColumns(tuple(numeric), tuple(categorical))


def _find_spikes(distinct: FloatArray, counts: np.ndarray) -> FloatArray:
    """Find the common values that are several times as frequent as both of their neighbours."""
    neighbor_counts = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    min_count = max(_MIN_SPIKE_ROWS, _MIN_SPIKE_SHARE * counts.sum())
    return distinct[counts >= np.maximum(min_count, _MIN_SPIKE_RATIO * neighbor_counts)]


def _fit_numeric_column(index: int, values: FloatArray, spikes: FloatArray, robust: bool) -> NumericColumn:
    lower, upper, log_scale = -np.inf, np.inf, 0.0
    if robust:
        tail_count = min(max(1, int(TAIL_SHARE * len(values))), len(values) // 10)
        low, high = values[tail_count], values[-1 - tail_count]
        low, high = (low, high) if low < high else (values[0], values[-1])
        lower, upper = low - (high - low) / 10, high + (high - low) / 10
        values = values.clip(lower, upper)
        if values[0] >= 0 and (skewness := _compute_skewness(values)) > 1:
            candidate_scale = float(np.quantile(values[values > 0], 0.05))
            logarithms = np.arcsinh(values / candidate_scale)
            if abs(_compute_skewness(logarithms)) < skewness:
                values, log_scale = logarithms, candidate_scale
    span = values[-1] - values[0]
    scale = float((values / span).std() * span)
    # Rounded values are ties. With this floor, a component on one value has no more density than its share.
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct) / scale
    resolutions = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) * (counts > 1)
    variance_floor = max(np.quantile(np.repeat(resolutions, counts), 0.9) ** 2 / 12, _MIN_VARIANCE)
    return NumericColumn(
        index,
        spikes,
        float(lower),
        float(upper),
        log_scale,
        float(values.mean()),
        scale,
        float(variance_floor),
    )


def _compute_skewness(sorted_values: FloatArray) -> float:
    offsets = (sorted_values - sorted_values.mean()) / (sorted_values[-1] - sorted_values[0])
    return float(np.mean(offsets**3) / np.mean(offsets**2) ** 1.5)
