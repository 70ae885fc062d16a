"""The table of one outcome by cluster, for the workbook and the deck."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..explain.outcomes import Outcome
from ..explain.wording import format_count, format_percent
from .contents import WITHHELD, ReportContents
from .disclosure.profile import DisclosedProfile


class OutcomeColumn(NamedTuple):
    """One statistic of each described cluster, then of all. "value" is in the units of the outcome."""

    heading: str
    kind: Literal["value", "count", "share", "probability"]
    values: np.ndarray
    is_withheld: np.ndarray

    def format_cell(self, outcome: Outcome, row: int) -> str:
        value = float(self.values[row])
        if np.isnan(value):
            return WITHHELD if self.is_withheld[row] else ""
        if self.kind == "value":
            return outcome.format_value(value)
        return format_count(value) if self.kind == "count" else format_percent(value)


def tabulate_outcome(contents: ReportContents, outcome: Outcome) -> dict[str, OutcomeColumn]:
    """Return the columns that have a value, by the names that `summarize_outcomes` uses."""
    profile, rows = contents.profile, [*(each.cluster_index for each in contents.described_sections), -1]
    is_hidden = np.zeros(len(profile.clusters), bool)
    if isinstance(profile, DisclosedProfile):
        is_hidden = profile.is_mean_withheld[:, profile._get_variable_index(outcome.variable.name)]
    # A withheld mean also withholds the overall mean, and every figure that is relative to that.
    is_mean_hidden = np.append(is_hidden, is_hidden.any())
    is_relative_hidden = np.append(np.full(len(is_hidden), is_hidden.any()), False)
    medians = (
        np.full(len(is_mean_hidden), np.nan)
        if outcome.is_rate
        else np.append(*outcome.compute_medians(profile))
    )
    bases = np.append(outcome.bases, outcome.bases.sum())
    none = np.zeros(len(bases), bool)
    columns: dict[str, tuple[str, Any, Any, np.ndarray]] = {
        "base": ("Base", "count", bases, none),
        "mean": (
            "Rate" if outcome.is_rate else "Mean",
            "value",
            [*outcome.means, outcome.overall_mean],
            is_mean_hidden,
        ),
        "ci_low": ("95% interval: from", "value", [*outcome.ci_lows, np.nan], np.append(is_hidden, False)),
        "ci_high": ("to", "value", [*outcome.ci_highs, np.nan], np.append(is_hidden, False)),
        "median": (
            "Median" + " (approximate)" * profile.rows.is_sample,
            "value",
            medians,
            (bases > 0) & (not outcome.is_rate),
        ),
        "index": ("Index", "count", np.round([*outcome.indices, np.nan]), is_relative_hidden),
        "total": (
            "Total",
            "count" if outcome.is_rate else "value",
            [*outcome.totals, outcome.totals.sum()],
            is_mean_hidden,
        ),
        "share_of_total": ("Share of total", "share", [*outcome.shares_of_total, np.nan], is_relative_hidden),
        "p_value": ("Corrected p", "probability", [*outcome.p_values, np.nan], none),
    }
    return {
        name: OutcomeColumn(heading, kind, np.array(values, float)[rows], is_withheld[rows])
        for name, (heading, kind, values, is_withheld) in columns.items()
        if name == "mean" or is_withheld.any() or not np.isnan(values).all()
    }
