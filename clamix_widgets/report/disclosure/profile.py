"""The profile from which a report without rows takes every figure."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, override

import numpy as np

from ...core.caching import get_or_compute
from ...explain.comparison import Comparison
from ...explain.profile import ClusterProfile
from ...explain.rules.columns import format_share_column_name
from ...explain.rules.conditions import Condition, Membership
from ...explain.rules.rule import Rule
from ...explain.wording import format_count, format_list
from ...tables.counts import compute_value_offsets
from ...tables.moments import MOMENT_POWERS, Moments
from .clusters import count_contributing_rows, exclude_clusters, find_small_clusters, pool_clusters
from .levels import MIN_ROW_COUNT, DisclosedVariable, disclose_variable
from .means import compute_sums, disclose_medians, find_disclosive_means
from .source import DisclosedComparison, DisclosedSource

_MAX_LISTED_NAMES = 12


class DisclosedProfile(ClusterProfile):
    """A profile in which each figure equals that of `profile`, is NaN, or has the base that `format_reference` states.

    Parameters
    ----------
    profile : ClusterProfile
        The profile to report.

    Attributes
    ----------
    base : ClusterProfile
        The profile with small clusters pooled or excluded, and all its values. Reports must not print from it.
    is_withheld : ndarray of bool of shape (n_clusters,)
        The clusters of which only the row count is reported.
    is_mean_withheld : ndarray of bool of shape (n_clusters, n_variables)
        The means that are NaN because they would disclose a row's value.
    notes : list of str
        Descriptions of what is withheld, for the report's reader.
    """

    source: DisclosedSource

    def __init__(self, profile: ClusterProfile) -> None:
        self.notes: list[str] = []
        self.base = base = self._protect_small_clusters(profile)
        disclosed, sums, withheld_means = [], [], []
        base.source.load_columns(base._featured_indices)
        for index in base._featured_indices:
            variable = base.variables[index]
            row_counts = count_contributing_rows(base, index)
            if (result := disclose_variable(index, variable, row_counts.sum(axis=0))) is None:
                continue
            disclosed.append(result)
            sums.append(compute_sums(base, index))
            withheld_means.append(
                find_disclosive_means(base, result, row_counts, sums[-1].sum(axis=0))
                if result.variable.kind == "interval"
                else np.zeros(len(base.clusters), bool)
            )
        if not disclosed:
            raise ValueError(
                f"Every column holds people's names, or only values that fewer than {MIN_ROW_COUNT} "
                f"{base.unit_name} have, so a report would disclose them. To allow that, pass include_rows=True."
            )
        self.is_mean_withheld = np.transpose(withheld_means)
        clipped_sums, excess_sums = np.where(self.is_mean_withheld, np.nan, np.transpose(sums, (1, 2, 0)))
        variables = tuple(each.variable for each in disclosed)
        counts = replace(
            base.cluster_counts,
            value_offsets=compute_value_offsets(variables),
            counts=np.hstack(
                [each.merge_levels(base.cluster_counts.get_counts(each.base_index)) for each in disclosed]
            ),
            clipped_sums=clipped_sums,
            excess_sums=excess_sums,
        )
        self._set_state(_build_source(base, disclosed), base.adapter, base.inputs, base.merges, counts)
        self.weighted = profile.weighted
        self._add_variable_notes()

    @override
    def format_reference(self, against: Any = "all") -> str:
        if self.is_withheld.any() and self._resolve_reference(against) in ("all", "rest"):
            row_count = self.cluster_counts.row_counts[~self.is_withheld].sum()
            rest = "the rest of " * (against == "rest")
            return f"{rest}the {format_count(row_count)} reported {self.unit_name}"
        return super().format_reference(against)

    def find_disclosed_rule(self, cluster: Any, against: Any) -> Rule | None:
        """Return the explorer's rule for `cluster`, or None if it names a value that is withheld."""
        rule = self.base.rule(cluster, against)
        return rule if all(map(self._is_disclosed, rule.conditions)) else None

    @override
    def _get_comparison(self, against: Any = "all") -> Comparison:
        base = self.base._get_comparison(against)
        return get_or_compute(
            self._comparisons,
            base.against,
            lambda: DisclosedComparison(
                self.source, self.cluster_counts, self.merge_indices, base.against, base
            ),
        )

    @override
    def _summarize_numbers(self, name: Hashable) -> Moments:
        moments = self.base._summarize_numbers(name)
        sums = np.where(self.is_withheld[:, None], 0.0, moments.sums)
        has_values = [power > 0 for _, power in MOMENT_POWERS]
        sums[np.outer(self.is_mean_withheld[:, self._get_variable_index(name)], has_values)] = np.nan
        return replace(moments, sums=sums)

    @override
    def _compute_medians(self, name: Hashable) -> tuple[np.ndarray, float]:
        disclosed = self.source.disclosed[self._get_variable_index(name)]
        medians = disclose_medians(self.base, disclosed)
        return medians[:-1], float(medians[-1])

    def _protect_small_clusters(self, profile: ClusterProfile) -> ClusterProfile:
        """Pool the small clusters. If the pool is small too, exclude it, since a total would disclose it."""
        (is_small, row_count), units = find_small_clusters(profile), profile.unit_name
        if row_count >= MIN_ROW_COUNT:
            profile, label = pool_clusters(profile, is_small)
            self.notes.append(
                f"“{label}” pools the {format_count(is_small.sum())} clusters that have fewer than "
                f"{MIN_ROW_COUNT} {units} each."
            )
            is_small = np.zeros(len(profile.clusters), bool)
        self.is_withheld = is_small
        if is_small.all():
            raise ValueError(
                f"With fewer than {MIN_ROW_COUNT} {units}, a report would disclose them. "
                "To allow that, pass include_rows=True."
            )
        if not is_small.any():
            return profile
        titles = format_names([profile.format_title(profile.clusters[i]) for i in np.flatnonzero(is_small)])
        row_counts = profile.cluster_counts.row_counts
        self.notes.append(
            f"Withheld for having fewer than {MIN_ROW_COUNT} {units}{' with any weight' * profile.weighted}: "
            f"{titles}. Except for the numbers of {units} and their unweighted shares, every figure is based on the "
            f"other {format_count(row_counts[~is_small].sum(), units)}."
        )
        return exclude_clusters(profile, is_small)

    def _add_variable_notes(self) -> None:
        few_rows = f"fewer than {MIN_ROW_COUNT} {self.unit_name}"
        if any(each.is_hidden.any() for each in self.source.disclosed):
            self.notes.append(f"A value that {few_rows} have is counted, but not named.")
        if any(variable.kind == "interval" for variable in self.variables):
            self.notes.append(
                f"Medians are rounded to three digits, and withheld for up to {2 * MIN_ROW_COUNT} {self.unit_name}."
            )
        featured = (self.base.variables[index] for index in self.base._featured_indices)
        dropped = [each for each in featured if each.name not in self._variable_indices]
        if columns := [each.name for each in dropped if not (each.is_checkbox or each.option)]:
            self.notes.append(
                f"Columns of people's names, or with only such rare values, are withheld: {format_names(columns)}."
            )
        if n_options := len(dropped) - len(columns):
            self.notes.append(f"Options or terms withheld because {few_rows} have them: {n_options:,}.")
        if titles := [self.variables[i].title for i in np.flatnonzero(self.is_mean_withheld.any(axis=0))]:
            self.notes.append(
                "A mean that would disclose one value is withheld, as are the overall mean and the indices, in: "
                f"{format_names(titles)}."
            )

    def _is_disclosed(self, condition: Condition) -> bool:
        name = condition.variable.name
        if name not in self._variable_indices:
            return name not in self.base._variable_indices and name in self._list_share_columns()
        disclosed = self.source.disclosed[self._variable_indices[name]]
        if isinstance(condition, Membership):
            return not disclosed.is_hidden[list(condition.named)].any()
        original = self.base.variables[disclosed.base_index]
        return (
            bool(original.intervals) or condition.number not in original.coordinates[disclosed.is_hidden[:-1]]
        )

    def _list_share_columns(self) -> set[Hashable]:
        """List the derived columns that a rule on distributions may test. Their names contain a category."""
        return {
            format_share_column_name(variable.name, label)
            for variable in self.variables
            for label in (*variable.labels, variable.missing_label)
        }


def _build_source(profile: ClusterProfile, disclosed: list[DisclosedVariable]) -> DisclosedSource:
    source, names = profile.source, {each.variable.name for each in disclosed}
    return DisclosedSource(
        original=None,
        columns=source.columns,
        variables=tuple(each.variable for each in disclosed),
        excluded=source.excluded,
        clusters=source.clusters,
        cluster_counts=source.cluster_counts,
        rows=source.rows,
        roles=replace(source.roles, outcomes=tuple(name for name in profile.outcomes if name in names)),
        base=source,
        base_counts=profile.cluster_counts,
        disclosed=tuple(disclosed),
    )


def format_names(names: list[Any]) -> str:
    """Join the first few `names` for a note, and count the others."""
    listed_names = [str(name) for name in names[:_MAX_LISTED_NAMES]]
    return format_list(
        listed_names + [f"{len(names) - len(listed_names):,} more"] * (len(names) > len(listed_names))
    )
