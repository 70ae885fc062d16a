"""The categories and shares of a cluster's chart in the deck."""

from collections.abc import Hashable

import numpy as np

from ...charts.frame import select_largest
from ...core.arrays import safe_divide
from ...explain.profile import ClusterProfile
from ...explain.wording import format_axis_value
from ...explain.words.phrases import format_range
from ...tables.schema.variables import Variable

_MAX_VALUES = 8


def tabulate_shares(
    profile: ClusterProfile, cluster: Hashable, variable: Variable, against: Hashable
) -> tuple[str, list[str], np.ndarray]:
    """Return a title, at most `_MAX_VALUES` labels, and their shares in `cluster` and in the reference.

    For an option, the labels are the options of its question that differ most, among the rows that answered.
    """
    if variable.option is None:
        return variable.title, *_tabulate_levels(profile, cluster, variable, against)
    option_set = variable.option.option_set
    options = [profile.variables[index] for index in profile.source.option_indices[option_set]]
    tables = (profile.distribution(cluster, option.name, against) for option in options)
    answers = np.array([table[["share", "reference"]].to_numpy(float)[:2] for table in tables])
    shares = safe_divide(answers[:, 1], answers.sum(axis=1))
    order = np.argsort(-np.abs(shares[:, 0] - shares[:, 1]), kind="stable")[:_MAX_VALUES]
    order = order[np.argsort(-shares[order, 0], kind="stable")]
    return option_set.title, [options[index].item_and_group[0] for index in order], shares[order]


def _tabulate_levels(
    profile: ClusterProfile, cluster: Hashable, variable: Variable, against: Hashable
) -> tuple[list[str], np.ndarray]:
    table = profile.distribution(cluster, variable.name, against)
    all_shares = np.nan_to_num(table[["share", "reference"]].to_numpy(float))
    labels, shares = list(variable.labels), all_shares[: variable.missing_code]
    missing_shares = all_shares[variable.missing_code :]
    max_count = _MAX_VALUES - bool(missing_shares.any())
    if len(labels) > max_count and variable.is_ordered and not variable.n_scale_levels:
        groups = np.array_split(np.arange(len(labels)), max_count)
        labels = [_format_group(variable, int(group[0]), int(group[-1])) for group in groups]
        shares = np.add.reduceat(shares, [group[0] for group in groups])
    elif len(labels) > max_count:
        codes = select_largest(shares.max(axis=1), max_count - 1)
        labels = [*(labels[code] for code in codes), f"{len(labels) - len(codes):,} others"]
        shares = np.vstack([shares[codes], np.delete(shares, codes, axis=0).sum(axis=0)])
    elif variable.intervals:
        labels = [_format_group(variable, code, code) for code in range(len(labels))]
    if missing_shares.any():
        return [*labels, variable.missing_label], np.vstack([shares, missing_shares])
    return labels, shares


def _format_group(variable: Variable, first: int, last: int) -> str:
    """Format the ordered levels `first` to `last` as one short label."""
    if not variable.intervals:
        return " to ".join(dict.fromkeys([variable.labels[first], variable.labels[last]]))
    low, high = variable.intervals[first], variable.intervals[last]
    if first == 0 or last == variable.missing_code - 1:
        return format_range(variable, first, last)
    return " to ".join(dict.fromkeys(format_axis_value(variable, edge) for edge in (low.left, high.right)))
