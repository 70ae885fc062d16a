"""The settings of a quick stability study for a profile, with the profile's model if it can be refitted."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...cluster.adapter import adapt_model
from ..base_profile import BaseProfile
from ..separation import compute_separation
from .selection import get_fitted_count
from .study import Stability

MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 500, 2_000
SAMPLE_CELLS = 30_000
RESAMPLE_COUNT, NOISE_COUNT = 10, 3
# The profile's cluster count is also tested if the sample has at least this many rows per cluster.
_MIN_ROWS_PER_CLUSTER = 8


@dataclass(frozen=True, eq=False)
class StabilityConfig:
    """`estimator` is the profile's model, or None if the study uses the default method instead."""

    profile: BaseProfile
    estimator: Any
    inputs: list[Hashable]

    @classmethod
    def from_profile(cls, profile: BaseProfile) -> Self:
        """Choose the estimator and its input columns for `profile`."""
        adapter, table, codes = profile.adapter, _get_table(profile), profile.source.rows.cluster_codes
        # A model that was fitted on scaled columns would find other clusters in the table.
        if adapter and adapter.count_parameter and adapter.reproduces_labels(table, codes):
            inputs = adapter.get_required_columns(table)
            return cls(profile, profile.model, inputs or _get_input_columns(profile))
        return cls(profile, None, _get_input_columns(profile))

    def is_equivalent(self, other: StabilityConfig) -> bool:
        """Test whether `other` differs in nothing but the cluster count."""
        weights, other_weights = self.profile.source.rows.weights, other.profile.source.rows.weights
        return (
            self.profile.source.original is other.profile.source.original
            and (weights is other_weights or np.array_equal(weights, other_weights))  # type: ignore[arg-type]
            and (self.inputs, self._format_parameters()) == (other.inputs, other._format_parameters())
        )

    def create_study(self) -> Stability:
        """Create the study without running any fit."""
        source = self.profile.source
        uses_weights = self.estimator is None or adapt_model(self.estimator).supports_weights
        return Stability(
            _get_table(self.profile),
            self.estimator,
            weights=source.rows.weights if uses_weights else None,
            inputs=self.inputs,
            schema=self.profile.schema if source.has_row_values and not source.is_sparse else None,
            n_resamples=RESAMPLE_COUNT,
            n_noise=NOISE_COUNT,
            max_rows=int(np.clip(SAMPLE_CELLS // len(self.inputs), MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS)),
            wait=False,
        )

    def add_clusters(self, study: Stability) -> None:
        """Make `study` test the profile's count, and its very clusters if they are those of `estimator`."""
        profile, count = self.profile, int((~self.profile.unassigned).sum())
        if self.estimator is not None:
            adapter = adapt_model(self.estimator)
            # A component may have no rows.
            count = get_fitted_count(adapter) or count
            study._add_solution(count, adapter)
            study._separations[count] = compute_separation(profile)
        if 2 <= count <= min(study.n_tested // _MIN_ROWS_PER_CLUSTER, study._max_clusters):
            study._add_counts(count)

    def get_solution(self, study: Stability, n_clusters: int) -> Any:
        """Get a value for `Selection.solution`: the model, or its labels if it reads components."""
        model = study.solution(n_clusters)
        if self.profile.source.is_sparse and model is not self.profile.model:
            return adapt_model(model).get_labels(_get_table(self.profile))
        return model

    def _format_parameters(self) -> str:
        if self.estimator is None:
            return ""
        return repr(adapt_model(self.estimator).clone_with_count(2, seed=0).get_params())


def _get_table(profile: BaseProfile) -> Any:
    source: Any = profile.source
    return source.get_components() if source.is_sparse else source.rows.table


def _get_input_columns(profile: BaseProfile) -> list[Hashable]:
    """List the input columns, without any that copies the labels and would make every clustering real."""
    if profile.source.is_sparse:
        return list(_get_table(profile).columns)

    def copies_labels(name: Hashable) -> bool:
        counts = profile.counts(name)
        return np.count_nonzero(counts) == counts.any(axis=0).sum() == counts.any(axis=1).sum()

    names = [variable.name for variable in profile.variables]
    inputs = [name for name in names if not profile.is_background(name)] or names
    inputs = [name for name in inputs if not copies_labels(name)] or inputs
    return list(dict.fromkeys(profile.variable(name).column for name in inputs))
