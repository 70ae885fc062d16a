"""Automatic configuration of Leaders: its settings, variable weights and number of clusters."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from ...core.arrays import FloatArray, safe_divide
from ...tables.distributions import Distributions
from ...tables.schema.schema import Schema
from ..checks import check_count
from ..conventions import draw_seed
from .cluster_count import MAX_AUTO_CLUSTERS, select_cluster_count
from .encoded_input import EncodedInput, validate_table
from .estimator import Leaders
from .initialization import sample_distinct_units
from .likelihood import compute_effective_weights, pool_rare_values
from .units import RowUnits

# Settings are selected on a sample, whose size decreases with the number of variables.
SAMPLE_SIZE_RANGE = (1_000, 4_000)
MAX_SAMPLE_CELLS = 400_000
# At full weight, an unrelated variable would split a large cluster by its values.
UNRELATED_WEIGHT = 0.2
SIGNIFICANCE_LEVEL = 0.01
MAX_TESTED_VALUES = 12
# With more variables, no single one has enough weight to split a cluster.
MAX_TESTED_VARIABLES = 100
# With many clusters, runs cost more and vary less.
DEFAULT_N_INIT, SMALL_TABLE_N_INIT, MANY_CLUSTERS_N_INIT = 10, 20, 3
# In a large table, the last reassignments have no visible effect on the profile.
LARGE_TABLE_ROWS, LARGE_TABLE_SETTINGS = 50_000, {"tol": 0.002, "max_iter": 30}


def choose_leaders(table: Any, n_clusters: int | None = None, **options: Any) -> Leaders:
    """Fit the `Leaders` that `configure_leaders` returns for the same arguments.

    >>> import clamix_widgets as cw
    >>> choose_leaders(cw.datasets.load_votes()).n_clusters
    2
    """
    model, encoded = configure_leaders(table, n_clusters, **options)
    return model._fit_encoded(encoded)


def configure_leaders(
    table: Any,
    n_clusters: int | None = None,
    *,
    schema: Schema | None = None,
    inputs: Any = None,
    weights: Any = None,
    random_state: Any = 0,
) -> tuple[Leaders, EncodedInput]:
    """Select the parameters of a d1 `Leaders` for a table in memory; return it unfitted, with its input.

    Ordinal values are compared in order, unrelated variables are downweighted, runs are compared by
    likelihood, and `n_clusters` is selected if it is None. The arguments are those of `fit_method`.
    """
    table = validate_table(table)
    has_rows = not isinstance(table, Distributions)
    model = Leaders(
        ordered=has_rows,
        criterion="likelihood" if has_rows else "error",
        inputs=inputs,
        schema=schema,
        random_state=random_state,
    )
    if len(table) > LARGE_TABLE_ROWS:
        model.set_params(**LARGE_TABLE_SETTINGS)
    encoded = model._encode_input(table, weights)
    rng = np.random.default_rng(draw_seed(random_state))
    size = int(np.clip(MAX_SAMPLE_CELLS // len(encoded.units.categories.variables), *SAMPLE_SIZE_RANGE))
    sample = sample_distinct_units(encoded.units, size, 2, rng)
    n_init = SMALL_TABLE_N_INIT if sample is encoded.units else DEFAULT_N_INIT
    if isinstance(sample, RowUnits) and (unrelated := _find_unrelated_variables(sample)).any():
        names = [
            name
            for name, is_unrelated in zip(sample.categories.names, unrelated, strict=True)
            if is_unrelated
        ]
        model.set_params(variable_weights=dict.fromkeys(names, UNRELATED_WEIGHT))
        encoded = _replace_variable_weights(encoded, np.where(unrelated, UNRELATED_WEIGHT, 1.0))
        sample = replace(sample, categories=encoded.units.categories)
    if n_clusters is None:
        n_clusters = select_cluster_count(sample, rng)
    elif check_count("n_clusters", n_clusters) > MAX_AUTO_CLUSTERS:
        n_init = MANY_CLUSTERS_N_INIT
    return model.set_params(n_clusters=n_clusters, n_init=n_init), encoded


def _replace_variable_weights(encoded: EncodedInput, weights: FloatArray) -> EncodedInput:
    categories = replace(encoded.units.categories, variable_weights=weights / weights.sum())
    return replace(encoded, units=replace(encoded.units, categories=categories))


def _find_unrelated_variables(rows: RowUnits) -> np.ndarray:
    """Flag the variables that chi-square tests relate to no other; none, if that holds for all."""
    n_variables = len(rows.codes)
    if not 2 < n_variables <= MAX_TESTED_VARIABLES:
        return np.zeros(n_variables, bool)
    weights = compute_effective_weights(rows)
    blocks = [_build_standardized_indicators(codes, weights) for codes in rows.codes]
    sizes = np.array([block.shape[1] for block in blocks])
    offsets, indicators = np.cumsum(sizes) - sizes, np.hstack(blocks)
    squares = (indicators.T @ indicators).astype(float) ** 2 * weights.sum()
    statistics = np.add.reduceat(np.add.reduceat(squares, offsets, axis=0), offsets, axis=1)
    p_values = chdtrc(np.maximum(np.outer(sizes - 1, sizes - 1), 1), statistics)
    np.fill_diagonal(p_values, 1)
    unrelated = p_values.min(axis=1) > SIGNIFICANCE_LEVEL / (n_variables - 1)
    # The options of a question share their column's weight.
    unrelated &= [variable.option is None for variable in rows.categories.variables]
    return unrelated & ~unrelated.all()


def _build_standardized_indicators(codes: np.ndarray, weights: FloatArray) -> np.ndarray:
    """Build one column per pooled value, so that two variables' squared products sum to chi-square / n."""
    counts = np.bincount(codes, weights)
    pooled = pool_rare_values(counts, MAX_TESTED_VALUES)
    shares = np.bincount(pooled, counts) / weights.sum()
    by_value = safe_divide(np.eye(len(shares)) - shares, np.sqrt(shares))
    return (by_value[pooled[codes]] * np.sqrt(weights / weights.sum())[:, None]).astype(np.float32)
