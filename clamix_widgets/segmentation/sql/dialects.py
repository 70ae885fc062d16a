"""The SQL that differs between DuckDB, PostgreSQL and Spark. sqlglot quotes every name and text."""

import math
from collections.abc import Sequence
from typing import ClassVar, override

from sqlglot import exp

from ...tables.schema.axes import NumberAxis

# The alias of the user's table, and the column that carries its whole row from one step to the next.
SOURCE, SOURCE_ROW = "_source", "source_row"


class Dialect:
    """DuckDB's SQL, from which the other dialects differ."""

    name: ClassVar[str] = "duckdb"
    double_type: ClassVar[str] = "DOUBLE"
    text_type: ClassVar[str] = "TEXT"
    packed_row: ClassVar[str] = "STRUCT_PACK(*COLUMNS(*))"
    unpacked_row: ClassVar[str] = f"{SOURCE_ROW}.*"
    step_suffix: ClassVar[str] = ""
    max_columns: ClassVar[float] = math.inf

    def quote_name(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def quote_text(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.name)

    def format_number(self, number: float) -> str:
        """Format a double without loss. Without an exponent, a literal would be a decimal."""
        if math.isinf(number):
            return self.cast_to_double("'Infinity'" if number > 0 else "'-Infinity'")
        text = repr(float(number))
        return text if "e" in text else f"{text.removesuffix('.0')}e0"

    def cast_to_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double_type})"

    def cast_to_text(self, value: str) -> str:
        return f"CAST({value} AS {self.text_type})"

    def trim_whitespace(self, text: str) -> str:
        return f"TRIM({text}, ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160))"

    def convert_to_microseconds(self, value: str, axis: NumberAxis) -> str:
        """Convert a date, a time of day or a duration to its coordinate on `axis`."""
        return f"ROUND(EXTRACT(EPOCH FROM {value}) * 1e6)"

    def match_pattern(self, text: str, pattern: str) -> str:
        return f"REGEXP_MATCHES({text}, {self.quote_text(pattern)})"

    def find_element(self, array: str, text: str) -> str:
        """Test whether `array` has an element whose text is `text`."""
        return f"LIST_CONTAINS(CAST({array} AS TEXT[]), {self.quote_text(text)})"

    def build_array(self, items: Sequence[str]) -> str:
        return f"ARRAY[{', '.join(items)}]"

    def remove_nulls(self, array: str) -> str:
        return f"LIST_FILTER({array}, LAMBDA item: item IS NOT NULL)"

    def get_element(self, array: str, index: str) -> str:
        """Get the element at a zero-based `index`."""
        return f"({array})[{index} + 1]"

    def get_length(self, array: str) -> str:
        return f"LEN({array})"

    def divide_integers(self, dividend: str, divisor: str) -> str:
        return f"({dividend} // {divisor})"

    def generate_array(self, length: str, element: str) -> str:
        """Build the array of `element`, an expression in ``i``, for ``i`` from 0 to `length` - 1."""
        return f"LIST_TRANSFORM(RANGE({length}), LAMBDA i: {element})"

    def iterate_array(self, initial: str, step_count: str, update: str, index: str) -> str:
        """Replace the array ``m`` by `update` for ``p`` from 0 to `step_count` - 1, and get its element `index`."""
        # The elements of the reduced list must have the type of the accumulator.
        steps = f"LIST_TRANSFORM(RANGE({step_count}), LAMBDA i: {{'m': CAST([] AS DOUBLE[]), 'p': i}})"
        update = update.replace("(m)", "(state.m)").replace("(p)", "(step.p)")
        result = f"LIST_REDUCE({steps}, LAMBDA state, step: {{'m': {update}, 'p': step.p}}, {{'m': {initial}, 'p': 0}})"
        return self.get_element(f"({result}).m", index)


class PostgresDialect(Dialect):
    name = "postgres"
    double_type = "FLOAT8"
    # The bare alias would denote a column of that name, if there is one.
    packed_row = f"COALESCE({SOURCE}.*)"
    unpacked_row = f"({SOURCE_ROW}).*"
    # Without it, the planner copies each expression of a step into every use in the next.
    step_suffix = " OFFSET 0"
    max_columns = 1664

    @override
    def format_number(self, number: float) -> str:
        return super().format_number(number).removesuffix("e0")

    @override
    def trim_whitespace(self, text: str) -> str:
        return f"B{super().trim_whitespace(text)}"

    @override
    def match_pattern(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.quote_text(pattern)}"

    @override
    def find_element(self, array: str, text: str) -> str:
        return f"{self.quote_text(text)} = ANY(CAST({array} AS TEXT[]))"

    @override
    def remove_nulls(self, array: str) -> str:
        return f"ARRAY_REMOVE({array}, NULL)"

    @override
    def get_length(self, array: str) -> str:
        return f"CARDINALITY({array})"

    @override
    def divide_integers(self, dividend: str, divisor: str) -> str:
        return f"({dividend} / {divisor})"

    @override
    def generate_array(self, length: str, element: str) -> str:
        return f"ARRAY(SELECT {self.cast_to_double(element)} FROM GENERATE_SERIES(0, {length} - 1) AS i ORDER BY i)"

    @override
    def iterate_array(self, initial: str, step_count: str, update: str, index: str) -> str:
        steps = f"SELECT 0, {initial} UNION ALL SELECT p + 1, {update} FROM steps WHERE p < {step_count}"
        result = f"SELECT {self.get_element('m', index)} FROM steps WHERE p = {step_count}"
        return f"(WITH RECURSIVE steps(p, m) AS ({steps}) {result})"


class SparkDialect(Dialect):
    name = "spark"
    text_type = "STRING"
    packed_row = f"STRUCT({SOURCE}.*)"

    @override
    def trim_whitespace(self, text: str) -> str:
        return rf"BTRIM({text}, ' \t\n\r\u00a0')"

    @override
    def convert_to_microseconds(self, value: str, axis: NumberAxis) -> str:
        if axis.name != "date":
            raise ValueError(f"dialect='spark' cannot read a {axis.name} column. Convert it to a number.")
        if getattr(axis, "timezone", None) is not None:
            return f"UNIX_MICROS({value})"
        return f"TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({value} AS TIMESTAMP_NTZ))"

    @override
    def match_pattern(self, text: str, pattern: str) -> str:
        return f"{text} RLIKE {self.quote_text(pattern)}"

    @override
    def find_element(self, array: str, text: str) -> str:
        return f"ARRAY_CONTAINS(CAST({array} AS ARRAY<STRING>), {self.quote_text(text)})"

    @override
    def build_array(self, items: Sequence[str]) -> str:
        return f"ARRAY({', '.join(items)})"

    @override
    def remove_nulls(self, array: str) -> str:
        return f"ARRAY_COMPACT({array})"

    @override
    def get_element(self, array: str, index: str) -> str:
        return f"({array})[CAST({index} AS INT)]"

    @override
    def get_length(self, array: str) -> str:
        return f"SIZE({array})"

    @override
    def divide_integers(self, dividend: str, divisor: str) -> str:
        return f"({dividend} DIV {divisor})"

    @override
    def generate_array(self, length: str, element: str) -> str:
        return f"TRANSFORM(SEQUENCE(0, {length} - 1), i -> {element})"

    @override
    def iterate_array(self, initial: str, step_count: str, update: str, index: str) -> str:
        return self.get_element(
            f"AGGREGATE(SEQUENCE(0, {step_count} - 1), {initial}, (m, p) -> {update})", index
        )


DIALECTS = {dialect.name: dialect for dialect in (Dialect(), PostgresDialect(), SparkDialect())}
