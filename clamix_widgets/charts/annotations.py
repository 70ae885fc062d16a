"""Marks and labels that the charts of a profile share."""

from collections.abc import Hashable, Sequence

import numpy as np

from ..explain.base_profile import BaseProfile
from ..explain.words.labels import shorten_distinctly
from ..scene.text import truncate_text

BACKGROUND_MARK = " †"
# Both are indexed by sign.
DIRECTION_MARKS = ("", "▲", "▼")
DIRECTION_NOTES = ("", "\nHigher, or more often yes", "\nLower, or less often yes")


def fit_labels(labels: Sequence[str], width: float, size: int) -> list[str]:
    """Truncate `labels` to `width` pixels, keeping the words that tell apart those that would become equal."""
    return shorten_distinctly(labels, lambda label: truncate_text(label, width, size))


def explain_missing_comparison(profile: BaseProfile, cluster_index: int, against: Hashable) -> str:
    """Return why a cluster cannot differ from the reference `against`, or "" if it can."""
    reference, sizes = profile._resolve_reference(against), profile.cluster_counts.sizes
    if reference == cluster_index:
        return "nothing to compare: this cluster is the reference"
    other_size = np.delete(sizes, cluster_index).sum() if isinstance(reference, str) else sizes[reference]
    if sizes[cluster_index] and other_size:
        return ""
    return (
        f"nothing to compare: {'there is only one cluster' if len(sizes) == 1 else 'one side has no weight'}"
    )
