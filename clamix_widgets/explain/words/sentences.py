"""Describe a cluster in a few sentences."""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ...core.significance import SIGNIFICANCE_LEVEL
from ..base_profile import BaseProfile
from ..outcomes import Outcome, compute_outcomes
from ..wording import ROUNDING_ERROR, format_count, format_list, format_percent, format_weighting
from .findings import Finding, FindingExtractor
from .labels import get_distinct_variable
from .phrases import (
    format_categories,
    format_column_name,
    format_predicate,
    format_range,
    is_numeric,
    is_term,
    merge_bands,
)
from .repetition import RepetitionFilter

MAX_SENTENCES = 4
# The largest difference, in percentage points, that the "Nothing sets it apart" sentence quotes as a bound.
MAX_NEGLIGIBLE_POINTS = 10
_SINGULAR_VERBS = {
    "have": "has",
    "lack": "lacks",
    "leave": "leaves",
    "answer": "answers",
    "select": "selects",
    "mention": "mentions",
}
_MAX_LIST_LENGTH = 60


@dataclass(frozen=True)
class Sentence:
    """One sentence, the finding that it states, if any, and the name of the variable that it is about."""

    text: str
    finding: Finding | None = None
    variable: Hashable | None = None


def describe_cluster(profile: BaseProfile, cluster: Any, against: Any = "all") -> str:
    """Join the sentences of `build_sentences` into one paragraph."""
    return " ".join(sentence.text for sentence in build_sentences(profile, cluster, against))


def build_sentences(profile: BaseProfile, cluster: Any, against: Any = "all") -> list[Sentence]:
    """Build the sentences that compare `cluster` with `against`: by decreasing specificity, then the outcomes."""
    extractor = FindingExtractor(profile, cluster, against)
    explanation = _explain_undefined_comparison(extractor)
    sentences = [Sentence(explanation)] if explanation else _describe_differences(extractor, against)
    sentences += _iter_outcome_sentences(extractor, against, is_compared=not explanation)
    if profile.weighted and profile.source.has_row_values:
        # The first number names the weights, since a share of revenue is not a share of the rows.
        for index, sentence in enumerate(sentences):
            if sentence.variable is not None:
                sentences[index] = _prepend_clause(sentence, format_weighting(profile.weight_name))
                break
    return sentences


def _describe_differences(extractor: FindingExtractor, against: Any) -> list[Sentence]:
    profile, repetitions = extractor.profile, RepetitionFilter(extractor)
    ranked, missing = list(extractor.iter_findings()), extractor.find_missing_value_findings()
    selected = _select_findings(repetitions.iter_new(each for each in ranked if each.is_significant), missing)
    repeated = [finding for finding in repetitions.repeated if not finding.is_about_missing]
    background = []
    if not any(profile.is_background(finding.variable.name) for finding in selected):
        candidates = (each for each in extractor.iter_background_findings() if each.is_significant)
        background = list(islice(repetitions.iter_new(candidates), 1))
    if selected or background:
        sentences = _build_finding_sentences(selected, extractor, against)
        sentences += _list_variables("The same pattern shows in", repeated, extractor)
        unstated = [finding for finding in missing if finding not in (*selected, *background)]
        sentences += _list_variables("Values are also missing unusually often in", unstated, extractor)
        return sentences + [
            _prepend_clause(sentence, "among background variables")
            for sentence in _build_finding_sentences(background, extractor, against)
        ]
    reference = profile.format_reference(against)
    if ranked:
        caveat = f"Its differences from {reference} are no larger than chance could give."
        return [Sentence(caveat), *_build_finding_sentences(ranked[:2], extractor, against)]
    # Specificity is the maximum share difference over all subsets of a variable's values.
    specificity = extractor.comparison.specificity[extractor.cluster_index].copy()
    specificity[[profile._get_variable_index(name) for name in profile.outcomes]] = 0
    points = math.ceil(100 * specificity.max() - ROUNDING_ERROR)
    if points > MAX_NEGLIGIBLE_POINTS:
        reason = "it differs about as much as a random group of its size"
    else:
        reason = (
            f"no share differs by more than {format_count(points, 'points')}"
            if points
            else "every share is the same"
        )
    subject = "Outcomes aside, nothing" if profile.outcomes else "Nothing"
    return [Sentence(f"{subject} sets it apart from {reference}: {reason}.")]


def _explain_undefined_comparison(extractor: FindingExtractor) -> str | None:
    """Return a sentence that says why the comparison is undefined, or None if it is defined."""
    unit_name = extractor.profile.unit_name
    if extractor.comparison.against == extractor.cluster_index:
        return "This is the cluster that the others are compared with."
    if len(extractor.profile.clusters) == 1:
        return f"It holds all the {unit_name}, so there is nothing to compare it with."
    if not extractor.size:
        return f"Its {unit_name} have no weight, so there is nothing to describe."
    if not extractor.other_size:
        return f"The {unit_name} that it is compared with have no weight."
    return None


def _select_findings(candidates: Iterable[Finding], missing: list[Finding]) -> list[Finding]:
    """Select up to `MAX_SENTENCES` findings, at most one about missing values, which tend to co-occur."""
    selected: list[Finding] = []
    has_missing = False
    for finding in candidates:
        if not (has_missing and finding.is_about_missing):
            selected.append(finding)
            has_missing |= finding.is_about_missing
        if len(selected) == MAX_SENTENCES:
            break
    return [*selected[: MAX_SENTENCES - 1], missing[0]] if missing and not has_missing else selected


def _list_variables(opening: str, findings: list[Finding], extractor: FindingExtractor) -> list[Sentence]:
    """Build a sentence that lists the variables of `findings` after `opening`, or counts them if that is long."""
    names = []
    for finding in findings:
        variable = get_distinct_variable(extractor.profile.source, finding.variable_index)
        item, group = variable.item_and_group
        name = (group if finding.is_about_missing else item) if variable.option else variable.display_name
        names.append(format_column_name(name))
    if len("".join(names)) > _MAX_LIST_LENGTH:
        names = [f"{format_count(len(names))} other variable{'s' * (len(names) > 1)}"]
    return [Sentence(f"{opening} {format_list(names)}.")] if names else []


def _prepend_clause(sentence: Sentence, clause: str) -> Sentence:
    text = sentence.text
    return replace(sentence, text=f"{clause[0].upper()}{clause[1:]}, {text[0].lower()}{text[1:]}")


def _iter_outcome_sentences(
    extractor: FindingExtractor, against: Any, is_compared: bool
) -> Iterator[Sentence]:
    """Yield a sentence for each outcome. Of a nominal outcome, it gives the rate that is most in excess."""
    profile, index, reference = extractor.profile, extractor.cluster_index, extractor.comparison.against
    outcomes = compute_outcomes(profile, against=reference)

    def compute_reference_mean(outcome: Outcome) -> float:
        return outcome.moments.sum_reference(reference).means[index]

    for name in profile.outcomes:
        outcome = max(
            (each for each in outcomes if each.variable.name == name),
            key=lambda each: each.means[index] - compute_reference_mean(each),
        )
        variable, mean, base = outcome.variable, outcome.means[index], outcome.bases[index]
        column_name = format_column_name(variable.display_name)
        if math.isnan(mean):
            if not base:
                yield Sentence(f"It has no value for {column_name}.", variable=name)
            continue
        if outcome.code is None:
            scale = f" out of {variable.n_answer_levels}" * (variable.axis is None)
            text = f"Mean {column_name} is {outcome.format_value(mean)}{scale}"
        elif variable.is_indicator:
            text = f"The rate of {column_name} is {format_percent(mean)}"
        else:
            text = f"{format_percent(mean)} {format_predicate(variable, [outcome.code])}"
        if profile.counts(name)[index, variable.n_answer_levels :].any() and variable.missing_code > 1:
            text += f" ({format_count(base, profile.unit_name)} with a value)"
        if is_compared and not math.isnan(reference_mean := compute_reference_mean(outcome)):
            group = _format_reference_group(extractor, against, "for")
            text += f", against {outcome.format_value(reference_mean)} {group}"
            text += "; chance could explain the difference" * bool(
                outcome.p_values[index] > SIGNIFICANCE_LEVEL
            )
        yield Sentence(f"{text}.", variable=name)


def _build_finding_sentences(
    findings: list[Finding], extractor: FindingExtractor, against: Any
) -> list[Sentence]:
    previous_questions = ["", *(finding.variable.item_and_group[1] for finding in findings)]
    return [
        Sentence(
            _format_finding(finding, extractor, against, previous_question), finding, finding.variable.name
        )
        for finding, previous_question in zip(findings, previous_questions, strict=False)
    ]


def _format_finding(
    finding: Finding, extractor: FindingExtractor, against: Any, previous_question: str
) -> str:
    profile, share = extractor.profile, finding.share
    variable = get_distinct_variable(profile.source, finding.variable_index)
    quantifier = (
        f"only {format_percent(share)}" if finding.difference < 0 < share < 0.5 else _format_quantifier(share)
    )
    if is_term(variable) and sum(each.kind == "terms" for each in profile.source.option_indices) == 1:
        previous_question = variable.item_and_group[1]
    if variable.kind == "distribution":
        claim = f"For {format_column_name(variable.name)}, {quantifier} are {_format_distribution_values(finding)}"
    elif profile.cluster_counts.row_counts[extractor.cluster_index] == 1 and not profile.frequency_weights:
        verb, rest = format_predicate(variable, finding.codes, previous_question).split(" ", 1)
        claim = f"It {_SINGULAR_VERBS[verb] if share else f'does not {verb}'} {rest}"
    else:
        if variable.option and not finding.is_about_missing:
            quantifier += " of those who answered" * bool(
                extractor.get_counts(finding.variable_index)[:2, -1].any()
            )
        claim = f"{quantifier.capitalize()} {format_predicate(variable, finding.codes, previous_question)}"
    group = _format_reference_group(extractor, against, "of")
    reference = (
        format_percent(finding.reference) if group == "overall" else _format_quantifier(finding.reference)
    )
    return f"{claim}, against {reference} {group}."


def _format_distribution_values(finding: Finding) -> str:
    variable, codes = finding.variable, finding.codes
    if finding.is_about_missing:
        return "missing" if len(codes) == 1 else "known"
    if is_numeric(variable):
        return format_range(variable, codes[0], codes[-1])
    bands = merge_bands(variable, codes)
    return f"in the range {bands}" if bands else format_categories(variable, codes)


def _format_reference_group(extractor: FindingExtractor, against: Any, preposition: str) -> str:
    name = extractor.profile.format_reference(against)
    is_overall = extractor.comparison.against == "all" and name == f"all {extractor.profile.unit_name}"
    return "overall" if is_overall else f"{preposition} {name}"


def _format_quantifier(share: float) -> str:
    return "none" if share == 0 else "all" if share == 1 else format_percent(share)
