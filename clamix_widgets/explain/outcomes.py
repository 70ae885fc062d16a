"""Outcomes, such as revenue or churn, by cluster and in their own units."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import ndtri, stdtrit

from ..core.arrays import safe_divide
from ..core.significance import SIGNIFICANCE_LEVEL, apply_fdr_correction
from ..tables.counts import Reference
from ..tables.moments import MOMENT_POWERS, Moments
from ..tables.schema.axes import DateAxis, TimeAxis
from ..tables.schema.variables import Variable
from ..tables.sources.base import to_name_list
from .base_profile import BaseProfile
from .mean_tests import compute_mean_p_values
from .wording import format_mean, format_percent

# A nominal outcome has a rate for each of its most frequent values.
MAX_NOMINAL_RATES = 6


@dataclass(frozen=True, eq=False)
class Outcome:
    """The statistics of one outcome. Each array has one element per cluster, and NaN where undefined.

    Attributes
    ----------
    code : int or None
        The level whose rate this is, or None for a mean. The levels of a text scale are scored from 1.
    p_values : ndarray
        Of each cluster against the rest, or against a reference cluster, corrected over all outcomes.
    """

    variable: Variable
    code: int | None
    moments: Moments
    p_values: np.ndarray

    @property
    def is_rate(self) -> bool:
        return self.code is not None

    @property
    def name(self) -> Hashable:
        """The column name, followed by the value for a nominal column."""
        return f"{self.variable.name}{self._suffix}" if self._suffix else self.variable.name

    @property
    def title(self) -> str:
        return self.variable.title + self._suffix

    @property
    def bases(self) -> np.ndarray:
        return self.moments.row_counts

    @property
    def means(self) -> np.ndarray:
        return self.moments.means.clip(0, 1) if self.is_rate else self.moments.means

    @property
    def overall_mean(self) -> float:
        return float(self.moments.sum_reference("all").means[0])

    @property
    def totals(self) -> np.ndarray:
        """The weighted sums. Dates, times of day and text scales have none."""
        is_additive = self.is_rate or (self.variable.axis is not None and self._has_zero)
        return self.moments.totals if is_additive else np.full(len(self.bases), np.nan)

    @property
    def shares_of_total(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # A value may be infinite.
            return safe_divide(self.totals, self.totals.sum(), np.nan)

    @property
    def indices(self) -> np.ndarray:
        """100 times the ratio of the mean to the overall mean, if that is positive."""
        with np.errstate(invalid="ignore"):
            return 100 * safe_divide(self.means, np.float64(self.overall_mean * self._has_zero), np.nan)

    @property
    def ci_lows(self) -> np.ndarray:
        return self._compute_bound(-1)

    @property
    def ci_highs(self) -> np.ndarray:
        return self._compute_bound(1)

    @property
    def signs(self) -> np.ndarray:
        """1 where the mean is significantly above that of the rest, -1 where it is below, and else 0."""
        is_higher = self.means > self.moments.sum_reference("rest").means
        return np.where(is_higher, 1, -1) * (self.p_values <= SIGNIFICANCE_LEVEL)

    def format_value(self, number: float) -> str:
        """Format a mean, a median or a bound in the units of the column."""
        if np.isnan(number):
            return "–"
        return format_percent(number) if self.is_rate else format_mean(self.variable, number)

    def compute_medians(self, profile: BaseProfile) -> tuple[np.ndarray, float]:
        """Compute the median of each cluster and of all rows. They are approximate if the rows are a sample."""
        if self._suffix:
            return np.full(len(self.bases), np.nan), np.nan
        medians, overall = profile._compute_medians(self.variable.name)
        offset = _is_text_scale(self.variable)
        return medians + offset, overall + offset

    @property
    def _suffix(self) -> str:
        return f": {self.variable.labels[self.code or 0]}" if _is_nominal(self.variable) else ""

    @property
    def _has_zero(self) -> bool:
        return not isinstance(self.variable.axis, DateAxis | TimeAxis)

    def _compute_bound(self, sign: int) -> np.ndarray:
        """Compute one end of the 95% interval: Wilson's for a rate, and Student's for a mean."""
        sizes, means, level = self.moments.effective_sizes, self.means, 1 - SIGNIFICANCE_LEVEL / 2
        if not self.is_rate:
            errors = np.sqrt(self.moments.mean_variances)
            return means + sign * stdtrit(sizes - 1, level) * errors
        shrinkage = safe_divide(ndtri(level) ** 2, sizes, np.nan)
        margins = np.sqrt(shrinkage * means * (1 - means) + shrinkage**2 / 4)
        return ((means + shrinkage / 2 + sign * margins) / (1 + shrinkage)).clip(0, 1)


def compute_outcomes(profile: BaseProfile, columns: Any = None, against: Reference = "rest") -> list[Outcome]:
    """Summarize `columns`, by default `profile.outcomes`. Only background variables are tested."""
    names = profile.outcomes if columns is None else dict.fromkeys(to_name_list(columns))
    entries = [(profile.variable(name), *entry) for name in names for entry in _iter_moments(profile, name)]
    p_values = np.full((len(entries), len(profile.clusters)), np.nan)
    for row, (variable, _, moments) in zip(p_values, entries, strict=True):
        if profile.is_background(variable.name):
            row[:] = compute_mean_p_values(moments, against)
    return [Outcome(*entry, row) for entry, row in zip(entries, apply_fdr_correction(p_values), strict=True)]


def has_approximate_medians(profile: BaseProfile) -> bool:
    """Return whether the rows in memory, which medians are computed from, are only some of the table's."""
    rows = profile.source.rows
    return rows.is_sample and len(rows.cluster_codes) < profile.n_rows


def build_outcome_frame(profile: BaseProfile, columns: Any) -> pd.DataFrame:
    """Build the result of `ClusterProfile.summarize_outcomes`."""
    outcomes = compute_outcomes(profile, columns)
    if not outcomes:
        raise ValueError("There is no outcome to summarize. Pass columns, or outcomes= to ClusterProfile.")

    def concatenate(arrays: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(arrays))

    names = pd.Index([outcome.name for outcome in outcomes], object, tupleize_cols=False)
    codes = np.divmod(np.arange(len(names) * len(profile.clusters)), len(profile.clusters))
    return pd.DataFrame(
        {
            "base": concatenate(outcome.bases for outcome in outcomes),
            "mean": concatenate(outcome.means for outcome in outcomes),
            "median": concatenate(outcome.compute_medians(profile)[0] for outcome in outcomes),
            "total": concatenate(outcome.totals for outcome in outcomes),
            "share_of_total": concatenate(outcome.shares_of_total for outcome in outcomes),
            "index": concatenate(outcome.indices for outcome in outcomes),
            "ci_low": concatenate(outcome.ci_lows for outcome in outcomes),
            "ci_high": concatenate(outcome.ci_highs for outcome in outcomes),
            "p_value": concatenate(outcome.p_values for outcome in outcomes),
            "is_median_approximate": has_approximate_medians(profile),
        },
        pd.MultiIndex([names, profile._clusters.index], codes, names=["column", "cluster"]),
    ).pipe(_convert_times, outcomes)


def _convert_times(frame: pd.DataFrame, outcomes: list[Outcome]) -> pd.DataFrame:
    """Replace the coordinates of dates, times and durations by values of those types."""
    axes = [None if outcome.is_rate else outcome.variable.axis for outcome in outcomes]
    if any(axis and axis.name != "number" for axis in axes):
        row_axes = [axes[code] for code in frame.index.codes[0]]
        for column in ("mean", "median", "total", "ci_low", "ci_high"):
            frame[column] = [
                axis.from_number(number) if axis and np.isfinite(number) else number
                for axis, number in zip(row_axes, frame[column], strict=True)
            ]
    return frame


def _is_nominal(variable: Variable) -> bool:
    return not (variable.is_indicator or variable.is_ordered or variable.axis)


def _is_text_scale(variable: Variable) -> bool:
    return variable.is_ordered and variable.axis is None and not variable.is_indicator


def _iter_moments(profile: BaseProfile, name: Hashable) -> Iterator[tuple[int | None, Moments]]:
    """Yield the `Outcome.code` and the moments of each outcome that the variable `name` gives."""
    variable = profile.variable(name)
    moments = profile._summarize_numbers(name)
    if not _is_nominal(variable):
        code = min(1, variable.missing_code - 1) if variable.is_indicator else None
        yield code, replace(moments, origin=moments.origin + _is_text_scale(variable))
        return
    counts = profile.counts(name)[:, : variable.n_answer_levels]
    shares = safe_divide(counts, counts.sum(axis=1, keepdims=True))
    codes = np.argsort(-counts.sum(axis=0), kind="stable")[:MAX_NOMINAL_RATES].tolist()
    # The rates of two values are complementary, and the rarer one is usually the event of interest.
    for code in codes[1:] if len(codes) == 2 else sorted(codes):
        # Every power of a 0/1 value is the value itself. Within a cluster, weights are taken as unrelated to it.
        sums = [
            moments.sums[:, MOMENT_POWERS.index((i, 0))] * shares[:, code] ** min(j, 1)
            for i, j in MOMENT_POWERS
        ]
        yield code, Moments(0.0, np.column_stack(sums))
