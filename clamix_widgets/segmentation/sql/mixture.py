"""The costs of a `LatentClassMixture` in SQL: twice the negated log joint densities, up to a constant."""

from collections.abc import Sequence

import numpy as np

from ...cluster.latent_class_mixture import LatentClassMixture
from ...core.arrays import FloatArray
from ...core.mixture.columns import CategoricalColumn, NumericColumn
from .query import Query, format_sum


def write_mixture_costs(
    query: Query, prefix: str, model: LatentClassMixture, features: Sequence[str]
) -> tuple[list[str], str]:
    """Return the cost of each component, and the condition that a row has no value."""
    columns, parameters, joint_count = model._columns, model._parameters, model._joint_count
    names = model.schema_.names

    def add_column(kind: str, column: NumericColumn | CategoricalColumn, expression: str) -> str:
        return query.add_column(f"{prefix}transformed", f"{kind} {names[column.column_index]}", expression)

    numbers = [
        add_column("z", each, _format_number(query, each, features[each.column_index]))
        for each in columns.numeric
    ]
    levels = [
        add_column("level", each, _format_level(query, each, features[each.column_index]))
        for each in columns.categorical
    ]
    level_ends = np.cumsum([column.level_count for column in columns.categorical])
    joint_terms = _write_joint_terms(
        query, prefix, numbers[:joint_count], parameters.means[:, :joint_count], parameters.covariances
    )
    costs = []
    for component, terms in enumerate(joint_terms):
        terms.append(query.format_number(-2 * np.log(parameters.proportions[component])))
        means, variances = parameters.means[component, joint_count:], parameters.variances[component]
        for number, mean, variance in zip(numbers[joint_count:], means, variances, strict=True):
            square = f"POWER({query.format_difference(number, mean)}, 2) / {query.format_number(variance)}"
            terms.append(f"COALESCE({square} + {query.format_number(np.log(variance))}, 0)")
        level_costs = np.split(-2 * np.log(parameters.probabilities[component]), level_ends)[:-1]
        terms += map(query.format_lookup, levels, level_costs, strict=True)
        costs.append(format_sum(terms))
    return costs, " AND ".join(f"{alias} IS NULL" for alias in (*numbers, *levels))


def _format_number(query: Query, column: NumericColumn, value: str) -> str:
    """Format `NumericColumn.encode`."""
    number = value
    if np.isfinite([column.lower, column.upper]).any():
        number = f"LEAST(GREATEST({value}, {query.format_number(column.lower)}), {query.format_number(column.upper)})"
    if column.log_scale:
        number = f"ASINH({number} / {query.format_number(column.log_scale)})"
    # LEAST and GREATEST skip nulls.
    tests = [f"{value} <> {query.format_number(spike)}" for spike in column.spikes] or [
        f"{value} IS NOT NULL"
    ]
    number = f"{query.format_difference(number, column.center)} / {query.format_number(column.scale)}"
    return f"CASE WHEN {' AND '.join(tests)} THEN {number} END"


def _format_level(query: Query, column: CategoricalColumn, value: str) -> str:
    """Format `CategoricalColumn.encode`, with null for missing."""
    operator, limits = "=", column.levels
    if column.is_ordered:
        operator, limits = "<=", limits[:-1] / 2 + limits[1:] / 2
    tests = [f"{value} {operator} {query.format_number(limit)}" for limit in limits]
    tests += [f"{value} IS NOT NULL"] * (len(tests) < column.level_count)
    return f"CASE {' '.join(f'WHEN {test} THEN {code}' for code, test in enumerate(tests))} END"


def _write_joint_terms(
    query: Query, prefix: str, numbers: Sequence[str], means: FloatArray, covariances: FloatArray
) -> list[list[str]]:
    """Return each component's terms for the jointly Gaussian `numbers`, with nulls integrated out.

    Nulls are replaced by 0 in the quadratic form r'Pr of the precision matrix P. With g = Pr, and M the indices
    of the nulls, the marginal cost is that form plus ``log det P[M, M] - g[M]' inv(P[M, M]) g[M]``.
    """
    if not numbers:
        return [[] for _ in means]
    dialect, step = query.dialect, f"{prefix}filled"
    filled = [query.add_column(step, f"filled {number}", f"COALESCE({number}, 0)") for number in numbers]
    null_indices = [f"CASE WHEN {number} IS NULL THEN {index} END" for index, number in enumerate(numbers)]
    nulls = query.add_column(step, "null indices", dialect.remove_nulls(dialect.build_array(null_indices)))
    step = f"{prefix}gradients"
    null_count = query.add_column(step, "null count", dialect.get_length(nulls))
    all_terms = []
    for component, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        precision = np.linalg.inv(covariance)
        rows = [
            query.format_difference(
                f"({query.format_dot_product(filled, row).replace('\n      ', ' ')})", row @ mean
            )
            for row in precision
        ]
        array = dialect.build_array([f"\n      {dialect.cast_to_double(row)}" for row in rows])
        gradient = query.add_column(step, f"gradient {component}", array)
        terms = [
            f"{query.format_difference(number, center)} * {dialect.get_element(gradient, str(index))}"
            for index, (number, center) in enumerate(zip(filled, mean, strict=True))
        ]
        terms.append(query.format_number(np.linalg.slogdet(covariance)[1]))
        correction = _format_null_correction(query, precision, gradient, nulls, null_count)
        all_terms.append([*terms, f"CASE WHEN {null_count} = 0 THEN 0 ELSE {correction} END"])
    return all_terms


def _format_null_correction(
    query: Query, precision: FloatArray, gradient: str, nulls: str, count: str
) -> str:
    """Format Gaussian elimination of the flat matrix ``[[P[M, M], g[M]], [g[M]', 0]]``.

    Its last element ends as the negated quadratic form, to which each step adds the logarithm of its pivot.
    """
    dialect, size = query.dialect, f"({count} + 1)"
    get, row, column = dialect.get_element, dialect.divide_integers("i", size), f"(i % {size})"
    length, last = f"{size} * {size}", f"{size} * {size} - 1"
    flat_precision = dialect.build_array(list(map(query.format_number, precision.ravel())))
    initial = (
        f"CASE WHEN i = {last} THEN 0 WHEN {row} = {count} OR {column} = {count} "
        f"THEN {get(gradient, get(nulls, f'LEAST({row}, {column})'))} "
        f"ELSE {get(flat_precision, f'{get(nulls, row)} * {len(precision)} + {get(nulls, column)}')} END"
    )
    pivot = get("m", f"(p) * {size} + (p)")
    update = (
        f"{get('m', 'i')} - {get('m', f'{row} * {size} + (p)')} * {get('m', f'(p) * {size} + {column}')} / {pivot} "
        f"+ CASE WHEN i = {last} THEN LN({pivot}) ELSE 0 END"
    )
    # Rows and columns up to the pivot's are no longer read.
    update = f"CASE WHEN LEAST({row}, {column}) > (p) THEN {update} ELSE 0 END"
    return dialect.iterate_array(
        dialect.generate_array(length, initial), count, dialect.generate_array(length, update), last
    )
