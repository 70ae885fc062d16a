"""A query as a sequence of steps, each of which adds named columns to the previous one."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched, count

from .dialects import SOURCE, SOURCE_ROW, Dialect

# Engines limit the depth of an expression, so a longer sum is grouped by parentheses.
_MAX_CHAINED_TERMS = 100
_MAX_ALIAS_LENGTH = 40


class Query:
    """The common table expressions of a query. Only the step "inputs" reads the user's columns."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._steps: dict[str, dict[str, str]] = {"inputs": {}, "codes": {}}
        self._aliases = {SOURCE_ROW}

    def add_column(self, step: str, name: str, expression: str) -> str:
        """Add `expression` to `step`, unless it has it, and return its alias. A new step comes last."""
        columns = self._steps.setdefault(step, {})
        if expression not in columns:
            stem = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:_MAX_ALIAS_LENGTH]
            candidates = (stem if index == 1 else f"{stem}_{index}" for index in count(1))
            columns[expression] = next(alias for alias in candidates if alias not in self._aliases)
            self._aliases.add(columns[expression])
        return columns[expression]

    def format_number(self, number: float) -> str:
        return self.dialect.format_number(number)

    def format_difference(self, value: str, number: float) -> str:
        """Format ``(value - number)``."""
        if not number:
            return value
        return f"({value} {'-' if number > 0 else '+'} {self.format_number(abs(number))})"

    def format_dot_product(self, values: Sequence[str], coefficients: Iterable[float]) -> str:
        pairs = zip(values, coefficients, strict=True)
        return format_sum([f"{self.format_number(number)} * {value}" for value, number in pairs if number])

    def format_lookup(self, code: str, numbers: Iterable[float]) -> str:
        """Format ``numbers[code]`` as a double. Any other code, or null, gives 0."""
        cases = " ".join(f"WHEN {index} THEN {self.format_number(x)}" for index, x in enumerate(numbers))
        return self.dialect.cast_to_double(f"CASE {code} {cases} ELSE 0 END")

    def format_statement(self, table: str, result: str) -> str:
        """Format the statement that selects all columns of `table`, and `result`."""
        dialect = self.dialect
        if len(self._aliases) > dialect.max_columns:
            raise ValueError(
                f"The query needs {len(self._aliases):,} intermediate columns, and dialect={dialect.name!r} "
                f"allows {dialect.max_columns:,}. Use fewer inputs or splits, or use predict."
            )
        previous, carried, blocks = f"{table} AS {SOURCE}", f"{dialect.packed_row} AS {SOURCE_ROW}", []
        for index, (step, columns) in enumerate(filter(lambda item: item[1], self._steps.items()), 1):
            items = [carried, *(f"{expression} AS {alias}" for expression, alias in columns.items())]
            name = f"step_{index}_{step}"
            blocks.append(
                f"{name} AS (\n  SELECT\n    {',\n    '.join(items)}\n  FROM {previous}{dialect.step_suffix}\n)"
            )
            previous, carried = name, "*"
        return f"WITH {', '.join(blocks)}\nSELECT\n  {dialect.unpacked_row},\n  {result}\nFROM {previous}"


def format_sum(terms: Sequence[str]) -> str:
    """Join `terms` with plus signs, one term a line."""
    if len(terms) > _MAX_CHAINED_TERMS:
        return format_sum(
            [f"({format_sum(group)})" for group in batched(terms, _MAX_CHAINED_TERMS, strict=False)]
        )
    return "\n      + ".join(terms) or "0"


def format_argmin(costs: Sequence[str], results: Iterable[object] | None = None) -> str:
    """Format the element of `results`, by default the index, at the first minimum of `costs`."""
    pairs = zip(costs, range(len(costs)) if results is None else results, strict=True)
    minimum = f"LEAST({', '.join(costs)})" if len(costs) > 1 else costs[0]
    return f"CASE {minimum} {' '.join(f'WHEN {cost} THEN {result}' for cost, result in pairs)} END"
