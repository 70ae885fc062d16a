"""The structure of meta-estimators: pipelines, parameter searches and column transformers."""

from collections.abc import Hashable
from copy import copy
from typing import Any

import pandas as pd


def inherits_from(estimator: Any, *class_names: str) -> bool:
    """Test the estimator's class by name, because importing the class would load scikit-learn."""
    return any(base.__name__ in class_names for base in type(estimator).__mro__)


def unwrap_estimator(estimator: Any) -> Any:
    """Replace a fitted parameter search or a `FrozenEstimator` by its model, in a pipeline's last step too."""
    if inherits_from(estimator, "FrozenEstimator"):
        return unwrap_estimator(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return unwrap_estimator(estimator.best_estimator_)
    if hasattr(estimator, "steps") and not isinstance(estimator, type):
        name, step = estimator.steps[-1]
        if (unwrapped_step := unwrap_estimator(step)) is not step:
            estimator = copy(estimator)
            estimator.steps = [*estimator.steps[:-1], (name, unwrapped_step)]
    return estimator


def flatten_steps(estimator: Any) -> list[Any]:
    """List the steps of nested pipelines, without "passthrough". Another estimator is its own only step."""
    if not hasattr(estimator, "steps"):
        return [estimator]
    steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner_step for step in steps for inner_step in flatten_steps(step)]


def get_parameter_prefix(estimator: Any) -> str:
    """Get the prefix that routes a fit parameter to the last step, such as "kmeans__"."""
    if not hasattr(estimator, "steps"):
        return ""
    name, step = estimator.steps[-1]
    return f"{name}__{get_parameter_prefix(step)}"


def get_selected_columns(step: Any, columns: list[Hashable]) -> list[Hashable]:
    """Filter the `columns` that `step` was fitted on: a `ColumnTransformer` drops the unselected ones."""
    if not hasattr(step, "transformers_"):
        return columns
    names = pd.Series(columns, columns, object)
    selectors = [selector for _, transformer, selector in step.transformers_ if transformer != "drop"]
    selected = {name for selector in selectors for name in _resolve_selector(names, selector)}
    return [name for name in columns if name in selected]


def get_output_names(transformers: list[Any], input_names: Any, feature_count: int) -> list[str]:
    """Name the output features of `transformers`, or number them if a transformer has no names."""
    names = input_names
    try:
        for transformer in transformers:
            names = transformer.get_feature_names_out(names)
        return [str(name).rpartition("__")[2] for name in names]
    except AttributeError, ValueError:
        return [f"feature {index}" for index in range(feature_count)]


def _resolve_selector(names: pd.Series, selector: Any) -> list[Hashable]:
    """Convert a `ColumnTransformer` selector (names, indices, a mask or a slice) to column names."""
    selector = [selector] if pd.api.types.is_scalar(selector) else selector
    keys = (selector.start, selector.stop) if isinstance(selector, slice) else (selector := list(selector))
    return (names.loc if any(isinstance(key, str) for key in keys) else names.iloc)[selector].tolist()
