"""Suggest a short name for a cluster from its most specific values."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any
from weakref import WeakKeyDictionary

from ..base_profile import BaseProfile
from .findings import Finding, FindingExtractor
from .name_parts import NamePart, build_name_part, is_typical
from .phrases import is_term
from .repetition import RepetitionFilter

MAX_NAME_LENGTH = 52
_MAX_CANDIDATES = 10
# The minimum ratio of the second part's score to the first's. A weaker part would only lengthen the name.
_MIN_RELATIVE_SCORE = 0.4
# The score multiplier for each trait that makes a part less telling: a negation, a middle range, a list, and so on.
_WEAKNESS_PENALTY = 0.75
_SUGGESTED_NAMES_CACHE: WeakKeyDictionary[BaseProfile, list[str]] = WeakKeyDictionary()


def suggest_name(profile: BaseProfile, cluster: Any) -> str:
    """Suggest a name such as "high price, rwd" for `cluster`.

    The name differs from every other cluster's current and suggested name, since equal names merge clusters.
    """
    cluster_index = profile.get_cluster_index(cluster)
    names = _SUGGESTED_NAMES_CACHE.setdefault(profile, [])
    if len(names) <= cluster_index:
        used_names = {profile.name(other) for other in profile.clusters} | set(names)
        for pending_cluster in profile.clusters[len(names) : cluster_index + 1]:
            current_name = profile.name(pending_cluster)
            names.append(
                next(
                    name
                    for name in _iter_candidate_names(profile, pending_cluster)
                    if name == current_name or name not in used_names
                )
            )
            used_names.add(names[-1])
    return names[cluster_index]


def _iter_candidate_names(profile: BaseProfile, cluster: Any) -> Iterator[str]:
    """Yield an infinite sequence of candidate names for `cluster`, the best first."""
    extractor = FindingExtractor(profile, cluster)
    # That a value is known says nothing about what a cluster is.
    findings = (
        each for each in extractor.iter_findings() if not each.is_about_missing or len(each.codes) == 1
    )
    part_by_finding = {each: build_name_part(each, extractor) for each in islice(findings, _MAX_CANDIDATES)}
    scores = {finding: _score_part(finding, part, profile) for finding, part in part_by_finding.items()}
    ranked = sorted(scores, key=lambda finding: (not finding.is_significant, -scores[finding]))
    distinct = list(RepetitionFilter(extractor).iter_new(ranked))
    if not distinct:
        best = "average"
    else:
        first = part_by_finding[distinct[0]]
        pairs = {each: first.join(part) for each in distinct[1:] if (part := part_by_finding[each]) != first}
        best = next(
            (
                name
                for finding, name in pairs.items()
                if len(name) <= MAX_NAME_LENGTH
                and not finding.is_about_missing
                and finding.is_significant == distinct[0].is_significant
                and scores[finding] >= _MIN_RELATIVE_SCORE * scores[distinct[0]]
            ),
            str(first),
        )
        yield from (best, *pairs.values())
    yield from (best if number == 1 else f"{best} ({number})" for number in count(1))


def _score_part(finding: Finding, part: NamePart, profile: BaseProfile) -> float:
    """Score a part by its share difference. A name implies that it holds for the cluster, and says what that is."""
    variable = finding.variable
    n_weaknesses = (
        part.is_negative
        + (part.prefix == "medium ")
        + (len(finding.codes) > 1 and not variable.is_ordered)
        + 3 * finding.is_about_missing
        + 2 * (not is_term(variable) and not is_typical(finding))
        + (not is_term(variable) and profile.is_background(variable.name))
        + (len(str(part)) > MAX_NAME_LENGTH)
    )
    return abs(finding.difference) * _WEAKNESS_PENALTY**n_weaknesses
