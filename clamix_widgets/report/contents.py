"""The format-independent content of a report."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..charts.frame import cluster_colors, format_cluster_size
from ..core.significance import SIGNIFICANCE_LEVEL
from ..explain.outcomes import Outcome, compute_outcomes
from ..explain.profile import ClusterProfile
from ..explain.rules.rule import Rule
from ..explain.separation import Separation, compute_separation
from ..explain.wording import format_count
from ..explain.words.sentences import Sentence, build_sentences
from ..tables.counts import compute_effective_size
from ..tables.schema.variables import Variable
from .disclosure.levels import MIN_ROW_COUNT
from .disclosure.profile import DisclosedProfile, format_names

MAX_CLUSTERS = 500
WITHHELD = "withheld"


@dataclass(frozen=True, eq=False)
class ClusterSection:
    """The text of one cluster. `rule` is None if it is withheld."""

    cluster_index: int
    cluster: Hashable
    title: str
    suggested_name: str
    color: str
    size_text: str
    share: float
    sentences: list[Sentence]
    rule: Rule | None
    is_withheld: bool = False

    @property
    def rule_text(self) -> str:
        return str(self.rule or "The rule is withheld, because it names a value that few rows have.")


@dataclass(frozen=True, eq=False)
class ReportContents:
    """The content of a report. `profile` is an `DisclosedProfile` unless rows are included."""

    profile: ClusterProfile
    against: Hashable
    title: str

    @classmethod
    def from_profile(
        cls, profile: ClusterProfile, against: Any, include_rows: bool, title: str | None
    ) -> Self:
        """Validate the arguments of `write_report`, and apply disclosure control unless `include_rows`."""
        if len(profile.clusters) > MAX_CLUSTERS:
            raise ValueError(
                f"{len(profile.clusters):,} clusters exceeds the limit of {MAX_CLUSTERS} for a report. "
                "Merge the small ones first."
            )
        reference = profile._get_comparison(against).against
        report_profile = profile if include_rows else DisclosedProfile(profile)
        if isinstance(report_profile, DisclosedProfile) and isinstance(reference, int):
            label = profile.clusters[reference]
            if (
                label not in report_profile.clusters
                or report_profile.is_withheld[report_profile.get_cluster_index(label)]
            ):
                raise ValueError(
                    f"{profile.format_title(label)} has fewer than {MIN_ROW_COUNT} {profile.unit_name}, and "
                    "comparing with it would disclose them. Change against, or pass include_rows=True."
                )
        return cls(report_profile, against, title or "What sets each cluster apart")

    @property
    def includes_rows(self) -> bool:
        return not isinstance(self.profile, DisclosedProfile)

    @property
    def base_profile(self) -> ClusterProfile:
        """The profile before variables and values were withheld. Never print its values."""
        return self.profile.base if isinstance(self.profile, DisclosedProfile) else self.profile

    @property
    def contrast_name(self) -> str:
        """The group that tests and rules contrast a cluster with: the reference cluster, or else the rest."""
        is_cluster = isinstance(self.profile._get_comparison(self.against).against, int)
        return self.profile.format_reference(self.against) if is_cluster else "the rest"

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return compute_outcomes(self.profile)

    @cached_property
    def separation(self) -> Separation:
        return compute_separation(self.base_profile)

    @property
    def subtitle(self) -> str:
        profile = self.profile
        facts = [
            format_count(profile.n_rows, profile.unit_name) + ", weighted" * profile.weighted,
            format_count(len(self.base_profile.variables), "variables"),
            format_count(int((~profile.unassigned).sum()), "clusters")
            + f" ({self.separation.text})" * bool(self.separation.text),
            f"compared with {profile.format_reference(self.against)}",
        ]
        return " · ".join(facts)

    @cached_property
    def sections(self) -> list[ClusterSection]:
        return [self._build_section(index, color) for index, color in enumerate(cluster_colors(self.profile))]

    @property
    def described_sections(self) -> list[ClusterSection]:
        return [section for section in self.sections if not section.is_withheld]

    def rank_variables(self, section: ClusterSection) -> list[Variable]:
        """Sort the variables by descending adjusted specificity. A question has only its most specific option."""
        comparison = self.profile._get_comparison(self.against)
        scores = comparison.keep_best_options(comparison.adjusted)[section.cluster_index]
        order = np.argsort(-scores, kind="stable")
        return [self.profile.variables[index] for index in order[scores[order] != -np.inf]]

    def get_relative_size(self, section: ClusterSection) -> float:
        """Return the size of `section` as a fraction of the largest cluster's, or 0 if it is withheld."""
        sizes = self.profile.sizes
        return float(sizes.iloc[section.cluster_index] / sizes.max())

    def _build_section(self, index: int, color: str) -> ClusterSection:
        profile, cluster = self.profile, self.profile.clusters[index]
        title, size_text = profile.format_title(cluster), format_cluster_size(profile, index)
        share = float(profile.sizes.iloc[index] / profile.sizes.sum())
        if isinstance(profile, DisclosedProfile) and profile.is_withheld[index]:
            if profile.weighted:
                share = math.nan
                size_text = (
                    f"{format_count(profile.row_counts.iloc[index], profile.unit_name)}, weight withheld"
                )
            sentence = Sentence(f"It is too small to describe without giving its {profile.unit_name} away.")
            return ClusterSection(index, cluster, title, "", color, size_text, share, [sentence], None, True)
        sentences = build_sentences(profile, cluster, self.against)
        if isinstance(profile, DisclosedProfile):
            rule = profile.find_disclosed_rule(cluster, self.against)
            if not _has_finding(sentences) and _has_finding(
                build_sentences(profile.base, cluster, self.against)
            ):
                outcome_sentences = [each for each in sentences if each.variable in profile.outcomes]
                sentences = [Sentence("The values that set it apart are withheld."), *outcome_sentences]
        else:
            rule = profile.rule(cluster, self.against)
        # Suggest a name only for a cluster whose label is a number.
        is_unnamed = (
            title != profile.name(cluster) and not profile.unassigned[index] and len(profile.clusters) > 1
        )
        suggested_name = profile.suggest_name(cluster) if is_unnamed else ""
        return ClusterSection(index, cluster, title, suggested_name, color, size_text, share, sentences, rule)

    @property
    def notes(self) -> list[tuple[str, str]]:
        """The explanatory notes, as (heading, paragraph) pairs."""
        profile = self.profile
        units, reference = profile.unit_name, profile.format_reference(self.against)
        notes = {
            "Specificity": "The number s says how far a variable's distribution in a cluster is from "
            f"that in {reference}: 0 if they are the same, 1 if they do not overlap. A small cluster scores "
            "above 0 by chance alone, so variables are ranked by how far they go beyond chance.",
            "Shares": f"A share is of all the cluster's {units}, those with a missing value included. "
            f"Barcharts, means and the options of a multi-select question leave those {units} out.",
            "Rules": f"A rule is the set of at most three conditions that best picks out a cluster's {units} "
            f"from {self.contrast_name}. It describes this table, and may do less well on new data.",
        }
        if self.separation.text:
            notes = {"Clusters": self.separation.explanation, **notes}
        if self.outcomes:
            notes["Outcomes"] = (
                f"An outcome's base is the {units} with a value, and its index is 100 times its mean over the overall "
                f"mean. ▲ and ▼ mark a mean above or below the rest, at a false discovery rate of "
                f"{SIGNIFICANCE_LEVEL:.0%}."
            )
        if profile.weighted:
            counts = profile.cluster_counts
            effective_size = compute_effective_size(counts.sizes.sum(), counts.squared_weight_sums.sum())
            effective_size_text = format_count(round(effective_size.item()))
            notes["Weights"] = (
                f"Shares and means are weighted; numbers of {units} are not. With these weights the {units} are "
                f"as precise as {effective_size_text} unweighted ones, and chance is judged by such effective sizes."
            )
        background = [
            variable.option.option_set.title if variable.option else variable.title
            for variable in profile.variables
            if profile.is_background(variable.name)
        ]
        if background:
            notes["Background"] = (
                f"The clustering did not use the variables marked †: {format_names(list(dict.fromkeys(background)))}."
            )
        if len(self.base_profile._featured_indices) < len(self.base_profile.variables):
            notes["Variables"] = "Of the matrix's columns, only the most specific to each cluster are shown."
        if profile.excluded:
            reasons = [f"{name} ({reason.split(':')[0]})" for name, reason in profile.excluded.items()]
            notes["Excluded"] = f"These columns are not analysed: {format_names(reasons)}."
        if isinstance(profile, DisclosedProfile):
            notes["Privacy"] = " ".join(["This report holds no row of the data.", *profile.notes])
        else:
            notes["Privacy"] = (
                f"This report shows single {units} of the data. Share it as you would the data."
            )
        return list(notes.items())


def _has_finding(sentences: list[Sentence]) -> bool:
    return any(sentence.finding for sentence in sentences)
