"""Selection of a profile's space: its model's if that is known, or else the one that best explains the labels."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...cluster.adapter import ModelAdapter
from ...cluster.adapter.steps import inherits_from
from ..base_profile import BaseProfile
from .space_builders import ALL_ROWS, SpaceBuilder
from .space_evaluation import SpaceEvaluator
from .spaces import Space

SPACES = ("auto", "standardized", "raw", "categories")

# The intervals of fewer variables explain any labels made by thresholds, and map the rows to a few points.
_MIN_CATEGORY_VARIABLES = 6


def select_space(profile: BaseProfile, name: str) -> Space:
    """Build the space `name`, one of `SPACES`, for the rows of `profile`. Merges do not affect it."""
    if name not in SPACES:
        raise ValueError(f"space must be one of {', '.join(map(repr, SPACES))}; got {name!r}.")
    builder = SpaceBuilder(profile)
    if profile.source.is_sparse:
        if name != "auto":
            raise ValueError(
                f"A sparse matrix is measured on its components, not in space={name!r}. Use 'auto'."
            )
        return builder.build_component_space()
    if name == "auto" and (space := _select_leader_space(builder)):
        return space
    if not profile.source.has_row_values:
        if name not in ("auto", "categories"):
            raise ValueError(f"Distributions have no {name} columns. Use space='auto'.")
        return builder.build_distribution_space()
    if name == "auto":
        return _select_best_space(builder)
    if name == "categories":
        return builder.build_category_space()
    if (space := builder.build_raw_space() if name == "raw" else builder.build_standardized_space()) is None:
        raise ValueError("space='raw' needs columns of numbers with none missing. Use space='standardized'.")
    return space


def has_latent_class_space(profile: BaseProfile) -> bool:
    """Test whether the labels come from a `LatentClassMixture` that reads the table's own columns."""
    adapter = profile.adapter
    if adapter is None or adapter.is_pipeline or not inherits_from(adapter.final_step, "LatentClassMixture"):
        return False
    return adapter.get_required_columns(profile.source.rows.table) is not None


def _select_leader_space(builder: SpaceBuilder) -> Space | None:
    adapter = builder.profile.adapter
    if adapter is None or (space := builder.build_leader_space(adapter)) is None:
        return None
    if adapter.centers is None:
        return space
    evaluator = SpaceEvaluator(builder.profile)
    is_valid = evaluator.validate_centers(space.take(evaluator.row_indices), adapter.centers)
    return replace(space, model_centers=adapter.centers) if is_valid else space


def _select_best_space(builder: SpaceBuilder) -> Space:
    """Use the model's space, or else the standardised one unless another halves the misassignment rate."""
    evaluator, adapter = SpaceEvaluator(builder.profile), builder.profile.adapter
    if not len(evaluator.row_indices):
        return builder.build_standardized_space()
    if adapter and has_latent_class_space(builder.profile):
        return builder.build_latent_class_space(adapter.final_step)
    if adapter and adapter.uses_feature_space and (space := _select_model_space(builder, evaluator, adapter)):
        return space
    candidates = [builder.build_standardized_space, builder.build_raw_space]
    if len(builder.variable_indices) >= _MIN_CATEGORY_VARIABLES:
        candidates.append(builder.build_category_space)
    sample_spaces = (build(evaluator.row_indices) for build in candidates)
    rates = [evaluator.find_misassigned(space).mean() if space else np.inf for space in sample_spaces]
    rates[0] /= 2
    return candidates[int(np.argmin(rates))](ALL_ROWS) or builder.build_standardized_space()


def _select_model_space(
    builder: SpaceBuilder, evaluator: SpaceEvaluator, adapter: ModelAdapter
) -> Space | None:
    """Build the space of the model's features and metric. Return None if the table lacks the features."""
    build = partial(builder.build_model_space, adapter)
    if (sample_space := build(evaluator.row_indices)) is None:
        return None
    rows = builder.profile.source.rows
    if adapter.covariances is not None:
        # The model may have been fitted again since it gave the labels.
        sample = rows.table.take(evaluator.row_indices)
        is_current = np.array_equal(adapter.predict(sample), evaluator.labels)
        return builder.build_mixture_space(adapter, evaluator.row_indices) if is_current else None
    if adapter.centers is not None and evaluator.validate_centers(sample_space, adapter.centers):
        space = build(ALL_ROWS)
        return space and replace(space, model_centers=np.array(adapter.centers, float))
    if adapter.is_pipeline or adapter.is_scale_invariant:
        return build(ALL_ROWS)
    scaled_space = build(evaluator.row_indices, standardize=True)
    if scaled_space is None:
        return build(ALL_ROWS)
    # An estimator does not record whether its columns were scaled, so the labels have to show it.
    if adapter.centers is not None:
        is_scaled = evaluator.find_misassigned(scaled_space).mean() <= (
            2 * evaluator.find_misassigned(sample_space).mean()
        )
    else:
        is_scaled = evaluator.explains_labels_better(scaled_space, sample_space)
        is_scaled = is_scaled and not adapter.reproduces_labels(rows.table, rows.cluster_codes)
    return build(ALL_ROWS, standardize=bool(is_scaled))
