"""The `Rule` result type, and the search for a cluster's rule."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ...tables.schema.variables import recode
from ..base_profile import BaseProfile
from ..wording import format_count, format_percent, format_weighting
from .columns import RuleTable
from .conditions import Condition, format_conditions
from .search import StratifiedSampler, find_best_conditions

MIN_GOOD_F1 = 0.7
MIN_GOOD_PRECISION_AND_RECALL = 0.6
# The minimum F1 gain of a good rule over matching every row, as a fraction of the maximum possible gain.
MIN_GOOD_F1_GAIN = 0.3


@dataclass(frozen=True, eq=False)
class Rule:
    """A conjunction of at most three conditions that selects the rows of a cluster.

    Returned by `ClusterProfile.rule`. ``str(rule)`` gives the conditions with their recall and precision.

    Attributes
    ----------
    precision : float
        The weighted share of the matching rows that are in the cluster. Against another cluster, only the rows
        of the two count.
    recall : float
        The weighted share of the cluster's rows that match.
    f1 : float
        The harmonic mean of `precision` and `recall`, which the search maximizes.
    good : bool
        Whether `f1` is at least 0.7, `precision` and `recall` are at least 0.6, and `f1` exceeds that of
        matching every row by at least 30% of the possible gain.
    conditions : tuple
        The conditions. Empty if none has a higher F1 than matching every row.
    table : DataFrame
        The frame that `mask` and `query` refer to: the profile's table, the sample of a lazy table, or the
        units' shares for `Distributions`.
    is_sample : bool
        Whether `table` is a sample, in which case the scores are estimates.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> table = pd.DataFrame({"fuel": list("ddddgggg"), "doors": [2, 4, 2, 4, 2, 4, 4, 4]})
    >>> rule = cw.ClusterProfile(table, [0, 1, 0, 1, 2, 2, 2, 2]).rule(1)
    >>> rule.text, rule.f1
    ('fuel is d and doors is 4', 1.0)
    >>> table.query(rule.query).index.tolist()
    [1, 3]
    """

    precision: float
    recall: float
    f1: float
    good: bool
    conditions: tuple[Condition, ...] = field(repr=False)
    table: pd.DataFrame = field(repr=False)
    is_sample: bool = field(repr=False)
    _unit_name: str = field(repr=False)
    _weighting: str = field(repr=False)
    # The cluster that the rule tells this one from, or "" for all other rows.
    _reference_name: str = field(default="", repr=False)

    @property
    def text(self) -> str:
        """The conditions in words, or "" if there are none."""
        return format_conditions(self.conditions)

    @property
    def query(self) -> str:
        """An expression for ``table.query`` that selects the matching rows."""
        tests = [condition.format_query(self.table.columns) for condition in self.conditions]
        return " and ".join(tests) or "index == index"

    @property
    def mask(self) -> pd.Series:
        """A boolean Series with the index of `table`, true for the matching rows."""
        mask = np.ones(len(self.table), dtype=bool)
        for condition in self.conditions:
            mask &= condition.compute_mask()
        return pd.Series(mask, self.table.index, name="matches")

    def _format_scores(self) -> str:
        """Format `recall` and `precision` as a sentence."""
        notes = [
            self._weighting,
            f"in a sample of {format_count(len(self.table), self._unit_name)}" * self.is_sample,
        ]
        note = f" ({', '.join(filter(None, notes))})" * any(notes)
        if self.precision == self.recall == 1:
            others = f"none of {self._reference_name}" if self._reference_name else "nothing else"
            return f"It matches the whole cluster and {others}{note}."
        recall = "the whole" if self.recall == 1 else f"{format_percent(self.recall)} of the"
        precision = "all" if self.precision == 1 else f"{format_percent(self.precision)} of"
        matching = f"{precision} the matching {self._unit_name}{' of the two' * bool(self._reference_name)}"
        return f"It matches {recall} cluster, and {matching} are in the cluster{note}."

    def __str__(self) -> str:
        against = f" against {self._reference_name}" * bool(self._reference_name)
        if not self.conditions:
            return f"No short rule picks out this cluster{against}."
        prefix = (
            f"Rule{against}:"
            if self.good
            else f"No short rule picks out this cluster well{against}. The best is:"
        )
        return f"{prefix} {self.text}. {self._format_scores()}"

    def __repr__(self) -> str:
        scores = f"precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}"
        return f"<Rule {self.text!r}: {scores}>"


def find_rule(profile: BaseProfile, cluster: Any, against: Any = "all") -> Rule:
    """Return the best rule for `cluster`. It is cached by the clusters' rows, so it survives renames."""
    cluster_index, reference = profile.get_cluster_index(cluster), profile._resolve_reference(against)
    # A rule separates the cluster from other rows, so "all", "rest" and the cluster itself mean the same.
    other_index = None if isinstance(reference, str) or reference == cluster_index else reference
    key = (
        tuple(np.flatnonzero(profile.merge_indices == index).tolist())
        for index in (cluster_index, other_index)
    )
    rule = profile.source.get_or_create(Rule, lambda: _search_rule(profile, cluster_index, other_index), *key)
    return rule if other_index is None else replace(rule, _reference_name=profile.format_reference(against))


def _find_rows(profile: BaseProfile, cluster_index: int) -> np.ndarray:
    """Return the mask of a cluster's rows, without recoding the labels of all clusters."""
    is_merged, codes = profile.merge_indices == cluster_index, profile.source.rows.cluster_codes
    return (
        codes == int(is_merged.argmax())
        if is_merged.sum() == 1
        else recode(codes, is_merged.astype(int)).view(bool)
    )


def _search_rule(profile: BaseProfile, cluster_index: int, other_index: int | None) -> Rule:
    source, rows, is_member = profile.source, profile.source.rows, _find_rows(profile, cluster_index)
    table = source.get_or_create(RuleTable, lambda: RuleTable.from_profile(profile))
    if other_index is None:
        sampler = source.get_or_create(
            StratifiedSampler, lambda: StratifiedSampler(len(is_member), rows.weights)
        )
        comparison = profile._get_comparison()
    else:
        is_compared = is_member | _find_rows(profile, other_index)
        sampler = StratifiedSampler(
            len(is_member), is_compared * (1.0 if rows.weights is None else rows.weights)
        )
        comparison = profile._get_comparison(profile.as_reference(profile.clusters[other_index]))
    columns = table.select_columns(comparison.adjusted[cluster_index])
    conditions, coverage = find_best_conditions(columns, is_member, sampler, profile.frequency_weights)
    true_positives, matched_weight, member_weight, total_weight = coverage
    precision, recall = (
        true_positives / weight if weight else 0.0 for weight in (matched_weight, member_weight)
    )
    baseline_f1 = 2 * member_weight / (total_weight + member_weight or 1)
    min_f1 = max(MIN_GOOD_F1, baseline_f1 + MIN_GOOD_F1_GAIN * (1 - baseline_f1))
    good = (
        bool(conditions) and coverage.f1 >= min_f1 and min(precision, recall) >= MIN_GOOD_PRECISION_AND_RECALL
    )
    weighting = format_weighting(profile.weight_name) * (profile.weighted and source.has_row_values)
    return Rule(
        precision,
        recall,
        coverage.f1,
        good,
        conditions,
        table.frame,
        rows.is_sample,
        profile.unit_name,
        weighting,
    )
