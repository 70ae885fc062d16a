"""The statement that selects a table's columns and each row's cluster."""

from collections.abc import Callable, Hashable, Sequence

from ...tables.clusters import Clusters
from ..base_clustering import BaseClustering
from ..scoring import to_split_label
from .dialects import DIALECTS, Dialect
from .models import ModelWriter
from .query import Query


def write_statement(
    base: BaseClustering,
    get_current_labels: Callable[[Clusters], Sequence[Hashable]],
    table: str | Sequence[str],
    dialect_name: str,
    column: str | None,
) -> str:
    """Write the SQL of `Segmentation.to_sql`. `get_current_labels` applies the merges and names."""
    if not isinstance(dialect_name, str) or dialect_name not in DIALECTS:
        raise ValueError(f"dialect must be one of {', '.join(map(repr, DIALECTS))}; got {dialect_name!r}.")
    names = table.split(".") if isinstance(table, str) else table
    if not (
        isinstance(names, list | tuple) and names and all(isinstance(name, str) and name for name in names)
    ):
        raise ValueError(
            f"table must be a name such as 'customers' or 'sales.customers', or a tuple of its parts; "
            f"got {table if isinstance(table, str) else type(table).__name__!r}."
        )
    query = Query(dialect := DIALECTS[dialect_name])
    code, cluster_count = ModelWriter(query, "").write_labels(base.model)
    label_by_code: dict[int, Hashable] = {label: label for label in (*range(cluster_count), -1)}
    for index, split in enumerate(base.splits, 1):
        part, _ = ModelWriter(query, f"split_{index}_").write_labels(split.model)
        label_by_code = {key: to_split_label(label) for key, label in label_by_code.items()}
        parent_codes = [key for key, label in label_by_code.items() if label in split.parent]
        expression = (
            f"CASE WHEN {code} IN ({', '.join(map(str, parent_codes))}) "
            f"THEN {cluster_count} + GREATEST({part}, 0) ELSE {code} END"
        )
        code = query.add_column(f"split_{index}", f"label after split {index}", expression)
        label_by_code = {key: label for key, label in label_by_code.items() if key not in parent_codes}
        label_by_code |= dict(enumerate(split.parts, cluster_count))
        cluster_count += len(split.parts)
    clusters, indices = Clusters.from_labels(label_by_code.values())
    labels = get_current_labels(clusters)
    pairs = zip(label_by_code, indices, strict=True)
    cases = "".join(f"\n    WHEN {key} THEN {_format_label(dialect, labels[index])}" for key, index in pairs)
    result = f"CASE {code}{cases}\n  END AS {dialect.quote_name(column or _choose_column_name(base))}"
    return query.format_statement(".".join(map(dialect.quote_name, names)), result)


def _format_label(dialect: Dialect, label: Hashable) -> str:
    return str(label) if type(label) is int else dialect.quote_text(str(label))


def _choose_column_name(base: BaseClustering) -> str:
    name, used_names = (
        "cluster",
        {str(name).lower() for name in (*base.schema.columns, *base.schema.excluded)},
    )
    while name in used_names:
        name += "_"
    return name
