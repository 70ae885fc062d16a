"""One segmentation in several waves of data: the clusters' shares, what changed inside them, and their fit."""

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..core.arrays import FloatArray, safe_divide
from ..core.sampling import sample_row_indices
from ..core.significance import apply_holm_correction, compute_share_p_values
from ..segmentation.segmentation import Segmentation
from ..tables.counts import compute_effective_size
from ..tables.encoder import TableEncoder
from ..tables.frames import validate_column_names
from ..tables.schema.schema import Schema, UnseenValueWarning
from ..tables.schema.variables import Variable
from ..tables.sources.dispatch import open_table
from .editing import apply_segmentation, create_segmentation, list_columns, profile_segmentation, remove_edits
from .profile import ClusterProfile
from .wording import format_percent

MAX_WAVES = 120
SIGNIFICANCE_LEVEL = 0.05
# A row fits no cluster if it is farther from every center than this share of the first wave's rows.
_FIT_QUANTILE = 0.99
_MIN_REPORTED_MISFIT = 0.05
_MAX_FIT_CELLS = 5_000_000
# In standardized units. Without it, a feature that is constant within clusters would decide alone.
_VARIANCE_FLOOR = 0.05


class PoorFitWarning(UserWarning):
    """Many rows of a later wave are far from every cluster.

    Parameters
    ----------
    *args : tuple
        The message.
    **kwargs : dict
        Passed to `UserWarning`.
    """


class Change(NamedTuple):
    """A variable's shares by value in one cluster, in the first wave (`before`) and in a later one (`after`)."""

    variable: Variable
    before: FloatArray
    after: FloatArray
    p_value: float

    @property
    def distance(self) -> float:
        """The total variation distance."""
        return float(np.abs(self.after - self.before).sum() / 2)

    @property
    def value_labels(self) -> tuple[str, ...]:
        return (*self.variable.labels, self.variable.missing_label)


@dataclass(frozen=True, eq=False)
class Waves:
    """The profile of each wave, before merges and names. The first wave is the baseline."""

    profiles: dict[Hashable, ClusterProfile]

    @property
    def baseline(self) -> ClusterProfile:
        return next(iter(self.profiles.values()))

    def compute_shares(self, segmentation: Segmentation) -> pd.DataFrame:
        """Tabulate each cluster's share of each wave, with Wilson's interval and a test against the baseline."""
        profiles = [apply_segmentation(profile, segmentation) for profile in self.profiles.values()]
        labels = order_clusters(segmentation, profiles)
        sizes, rows = np.zeros((2, len(labels), len(profiles)))
        for column, profile in enumerate(profiles):
            indices = list(map(labels.index, profile.clusters))
            sizes[indices, column], rows[indices, column] = profile.sizes, profile.row_counts
        shares = sizes / sizes.sum(axis=0)
        squared_weight_sums = np.array(
            [profile.cluster_counts.squared_weight_sums.sum() for profile in profiles]
        )
        sample_sizes = np.broadcast_to(
            compute_effective_size(sizes.sum(axis=0), squared_weight_sums), shares.shape
        )
        lower, upper = compute_wilson_interval(shares, sample_sizes)
        p_values = np.full(shares.shape, np.nan)
        for column in range(1, len(profiles)):
            pair = [0, column]
            p_values[:, column] = apply_holm_correction(
                compute_share_p_values(shares.T[pair], sample_sizes.T[pair])
            )
        columns = {"rows": rows.astype(int), "share": shares, "lower": lower, "upper": upper}
        columns |= {"change": shares - shares[:, :1], "p_value": p_values}
        levels = [pd.Index(each, object, tupleize_cols=False) for each in (labels, list(self.profiles))]
        index = pd.MultiIndex.from_product(levels, names=["cluster", "wave"])
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def find_changes(self, segmentation: Segmentation, cluster: Hashable, wave: Hashable) -> list[Change]:
        """Compare `cluster` in `wave` with the baseline. Significant changes come first, then the largest.

        The result is empty if the cluster has no weight in one of the two waves.
        """
        pair = [apply_segmentation(profile, segmentation) for profile in (self.baseline, self.profiles[wave])]
        if not all(cluster in profile.clusters for profile in pair):
            return []
        indices = [profile.get_cluster_index(cluster) for profile in pair]
        sample_sizes = np.array(
            [
                compute_effective_size(
                    profile.cluster_counts.sizes, profile.cluster_counts.squared_weight_sums
                )[index]
                for profile, index in zip(pair, indices, strict=True)
            ]
        )
        changes = []
        for variable in pair[0].variables if sample_sizes.all() else ():
            if variable.name in pair[1].schema and pair[1].schema[variable.name].labels == variable.labels:
                counts = np.array(
                    [each.counts(variable.name)[i] for each, i in zip(pair, indices, strict=True)]
                )
                shares = safe_divide(counts, counts.sum(axis=1, keepdims=True))
                p_values = compute_share_p_values(
                    shares, np.broadcast_to(sample_sizes[:, None], shares.shape)
                )
                # Two values have one degree of freedom, and so one test.
                value_count = np.count_nonzero(shares.any(axis=0))
                p_value = min(p_values.min() * (value_count if value_count > 2 else 1), 1.0)
                changes.append(Change(variable, shares[0], shares[1], p_value))
        corrected = apply_holm_correction(np.array([change.p_value for change in changes]))
        changes = [
            change._replace(p_value=p_value) for change, p_value in zip(changes, corrected, strict=True)
        ]
        return sorted(changes, key=lambda change: (change.p_value >= SIGNIFICANCE_LEVEL, -change.distance))

    @cached_property
    def fit(self) -> pd.DataFrame:
        """Each wave's share of rows that are far from every cluster, and whether that share is a poor fit."""
        shares, sample_sizes = np.transpose(_measure_misfit(list(self.profiles.values())))
        lower, upper = compute_wilson_interval(shares, sample_sizes)
        is_poor = (shares >= _MIN_REPORTED_MISFIT) & (lower > upper[0])
        index = pd.Index(list(self.profiles), object, name="wave", tupleize_cols=False)
        return pd.DataFrame({"far_share": shares, "lower": lower, "upper": upper, "is_poor": is_poor}, index)

    def format_fit_warning(self) -> str:
        """Name the waves that fit poorly, or return ""."""
        shares = self.fit["far_share"]
        parts = [
            f"{format_percent(share)} of the rows of {wave}"
            for wave, share in shares[self.fit["is_poor"]].items()
        ]
        if not parts:
            return ""
        parts = parts if len(parts) <= 3 else [*parts[-2:], f"rows of {len(parts) - 2} earlier waves"]
        return (
            f"No cluster fits {', '.join(parts)} (in {shares.index[0]}: {format_percent(shares.iloc[0])}). "
            "They are assigned anyway. Check the units of the columns, or segment again."
        )


def profile_waves(segmentation: Segmentation, tables: Any, by: Hashable, weights: Hashable) -> Waves:
    """Profile each wave by the schema of `segmentation`. The parameters are those of `compare_waves`."""
    if not isinstance(segmentation, Segmentation):
        raise TypeError(
            f"segmentation must be a Segmentation, such as explorer.segmentation; got {type(segmentation).__name__}."
        )
    if not isinstance(weights, Hashable):
        raise TypeError(
            f"weights must be the name of a column that every wave has; got {type(weights).__name__}."
        )
    if isinstance(tables, Mapping) == (by is not None):
        raise TypeError(
            "Pass the waves as {name: table}, or as one table with the name of its wave column in by."
        )
    tables = tables if by is None else _split_by_column(tables, by)
    _check_wave_count(len(tables))
    base, profiles = segmentation.base, {}
    used_columns = {*base.schema.columns, weights, base.label_column} - {by}
    # The baseline comes last, so that its segmentation has the clusters of all waves.
    for wave, table in reversed(list(tables.items())):
        try:
            exclude = [name for name in list_columns(table) if name not in used_columns]
            profile = profile_segmentation(table, segmentation, weights=weights, exclude=exclude)
        except ValueError as error:
            raise ValueError(f"Wave {wave!r}: {error}") from error
        profiles[wave], segmentation = remove_edits(profile), create_segmentation(profile)
    return Waves(dict(reversed(profiles.items())))


def order_clusters(segmentation: Segmentation, profiles: list[ClusterProfile]) -> list[Hashable]:
    """List the clusters that have rows in any of `profiles`, in the order of `segmentation`."""
    labels = dict.fromkeys(label for profile in profiles for label in profile.clusters)
    return [label for label in dict.fromkeys([*segmentation.clusters, *labels]) if label in labels]


def compute_wilson_interval(shares: FloatArray, sample_sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute Wilson's 95% score interval of each share."""
    ratios = ndtri(1 - SIGNIFICANCE_LEVEL / 2) ** 2 / sample_sizes
    centers = shares + ratios / 2
    variances = shares * (1 - shares) + ratios / 4
    margins = np.sqrt(ratios * variances)
    return np.maximum(centers - margins, 0) / (1 + ratios), np.minimum((centers + margins) / (1 + ratios), 1)


def _check_wave_count(count: int) -> None:
    if not 2 <= count <= MAX_WAVES:
        raise ValueError(f"The number of waves must be from 2 to {MAX_WAVES}; got {count:,}.")


def _split_by_column(table: Any, by: Hashable) -> dict[Hashable, Any]:
    """Split `table` by the sorted values of column `by`, or by its categories in their order."""
    validate_column_names("by", [by], list_columns(table))
    reader = open_table(table)
    if reader.is_lazy:
        frame = nw.from_native(table).lazy()
        column = frame.select(nw.col(str(by))).unique().head(MAX_WAVES + 1).collect().to_pandas()[by]
    else:
        frame = reader.load_sample()
        column = frame[by]
    if column.isna().any():
        raise ValueError(f"by={by!r} has missing values. Every row must belong to a wave.")
    codes, waves = pd.factorize(column, sort=True)
    _check_wave_count(len(waves))
    if reader.is_lazy:
        return {wave: frame.filter(nw.col(str(by)) == wave).to_native() for wave in waves.tolist()}
    return {wave: frame[codes == code] for code, wave in enumerate(waves.tolist())}


def _measure_misfit(profiles: list[ClusterProfile]) -> list[tuple[float, float]]:
    """Return each wave's share of rows beyond the baseline's limit of distance, and its effective sample size.

    The distance is to the nearest mean of the baseline's clusters, on the unbinned inputs, in units of their
    pooled spread within clusters. It does not depend on the model, so it also covers splits and given labels.
    """
    baseline = profiles[0]
    variables = [
        variable
        for variable in baseline.variables
        if not baseline.is_background(variable.name)
        and all(variable.name in each.schema for each in profiles)
    ]
    source = baseline.source
    if source.is_sparse or not (source.has_row_values and variables) or baseline.unassigned.all():
        return [(np.nan, np.nan)] * len(profiles)
    schema = Schema(tuple(variables))
    encoder = TableEncoder(schema, missing="keep")
    max_rows = _MAX_FIT_CELLS // sum(1 if each.axis else each.missing_code + 1 for each in variables)

    def encode_sample(profile: ClusterProfile) -> tuple[FloatArray, np.ndarray, FloatArray]:
        rows = profile.source.rows
        indices = sample_row_indices(len(rows.cluster_codes), min(max_rows, 20_000))
        table = rows.table.take(indices)[list(schema.columns)]
        weights = np.ones(len(indices)) if rows.weights is None else rows.weights[indices]
        with warnings.catch_warnings(action="ignore", category=UnseenValueWarning):
            features = (encoder.fit(table) if profile is baseline else encoder).transform(table)
        return features, rows.cluster_codes[indices], weights

    features, codes, weights = encode_sample(baseline)
    is_assigned = ~baseline.unassigned[codes]
    groups = pd.DataFrame(features[is_assigned]).groupby(codes[is_assigned])
    centers = groups.mean().fillna(0).to_numpy()
    variances = (features[is_assigned] - groups.transform("mean")).var(ddof=0).fillna(0).to_numpy()
    precisions = 1 / (variances + _VARIANCE_FLOOR)

    def compute_deviations(features: FloatArray) -> FloatArray:
        """Compute the sum and the maximum of each row's squared deviations from its nearest center."""
        values = np.nan_to_num(features)
        distances = ~np.isnan(features) @ (centers**2 * precisions).T
        distances -= 2 * values @ (centers * precisions).T
        squares = np.nan_to_num(features - centers[distances.argmin(axis=1)]) ** 2 * precisions
        return np.array([squares.sum(axis=1), squares.max(axis=1)])

    # The sum detects a shift in many columns, and the maximum a shift in one column of many.
    deviations = compute_deviations(features[is_assigned])
    limits = np.quantile(deviations, _FIT_QUANTILE, axis=1, method="higher", keepdims=True) + 1e-9
    results = []
    for profile in profiles:
        features, _, weights = encode_sample(profile)
        is_far = (compute_deviations(features) > limits).any(axis=0)
        share = safe_divide(weights @ is_far, weights.sum())
        sample_size = (
            weights.sum()
            if profile.frequency_weights
            else compute_effective_size(np.asarray(weights.sum()), weights @ weights)
        )
        results.append((float(share), float(sample_size)))
    return results
