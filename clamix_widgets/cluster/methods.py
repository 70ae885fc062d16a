"""The fit function of each registry entry: which inputs it uses, and how it encodes them."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from ..core.arrays import FloatArray
from ..core.sampling import sample_row_indices
from ..tables.alignment import align_weights, get_named_columns
from ..tables.encoder import TableEncoder
from ..tables.frames import validate_column_names
from ..tables.schema.schema import Schema
from ..tables.schema.survey_tools import find_metadata_columns
from ..tables.sources.dispatch import open_table
from .checks import check_count
from .conventions import infer_input_schema
from .count_selection import score_cluster_counts
from .empty_rows import find_empty_rows
from .imputer import PrototypeImputer
from .kcca import KCCA
from .latent_class_mixture import LatentClassMixture
from .leaders.automatic import configure_leaders
from .leaders.encoded_input import EncodedInput
from .leaders.estimator import Leaders
from .leaders.two_stage import TwoStageWard
from .neural_gas import NeuralGas
from .ordinal_mixture import OrdinalMixture
from .subspaces.dense_units import DenseUnits
from .subspaces.principal import PrincipalSubspace

MIN_WARD_LEAVES = 25
MAX_PRINCIPAL_COMPONENTS = 5
# Models are fitted on a sample: more rows barely move them, and the dashboard cannot interrupt a fit.
MAX_CENTROID_FIT_ROWS = 50_000
MAX_MIXTURE_FIT_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class FitTask:
    """The validated arguments of `fit_method`. `table` is in memory, and `schema` defines exactly `inputs`."""

    table: Any
    has_row_values: bool
    n_clusters: int | None
    schema: Schema
    inputs: list[Any]
    weights: FloatArray | None
    random_state: Any
    frequency_weights: bool = False

    @classmethod
    def from_arguments(
        cls,
        table: Any,
        n_clusters: int | None,
        schema: Schema | None,
        inputs: Any,
        exclude: Collection[Hashable],
        weights: Any,
        seed: Any,
    ) -> Self:
        opened = open_table(table)
        table = opened.load_sample()
        candidates = (
            table.columns if inputs is None else validate_column_names("inputs", inputs, table.columns)
        )
        skipped = {*exclude, *get_named_columns(table, weights), *(() if schema is None else schema.excluded)}
        if not (columns := [name for name in candidates if name not in skipped]):
            raise ValueError("No input column remains: each one is excluded or holds the weights.")
        if n_clusters is not None:
            check_count("n_clusters", n_clusters)
        weights = align_weights(table, weights)
        if not opened.has_row_values:
            return cls(table, False, n_clusters, table.schema, columns, weights, seed)
        schema = infer_input_schema(table[columns], schema)
        # An excluded column can be the one that identifies a survey tool.
        if inputs is None and len(
            foreground := schema.drop({*schema.background, *find_metadata_columns(table.columns)})
        ):
            schema = foreground
        return cls(table, True, n_clusters, schema, columns, weights, seed).select_variables(schema.names)

    def select_variables(self, names: Iterable[Hashable]) -> Self:
        """Restrict the task to these variables, and to the rows that have a value for any of them."""
        schema = self.schema.select(names)
        table, weights = self.table[list(schema.columns)], self.weights
        if len(empty_rows := find_empty_rows(table, schema)):
            rows = np.delete(np.arange(len(table)), empty_rows)
            if not len(rows):
                raise ValueError(
                    "No row has a value for any input: all cells are missing or off their scale."
                )
            table, weights = table.take(rows), None if weights is None else weights[rows]
        return replace(self, table=table, schema=schema, inputs=list(schema.columns), weights=weights)

    def configure_leaders(self, n_clusters: int | None) -> tuple[Leaders, EncodedInput]:
        return configure_leaders(
            self.table,
            n_clusters,
            schema=self.schema if self.has_row_values else None,
            inputs=self.inputs,
            weights=self.weights,
            random_state=self.random_state,
        )


def fit_default(task: FitTask) -> LatentClassMixture | Leaders:
    if not task.has_row_values:
        return fit_leaders(task)
    # One cluster leaves nothing to explain, so a single cloud is opened as two slices.
    mixture = LatentClassMixture(
        task.n_clusters or "auto",
        min_components=2,
        frequency_weights=task.frequency_weights,
        max_rows=MAX_MIXTURE_FIT_ROWS,
        random_state=task.random_state,
        schema=task.schema,
    )
    return mixture.fit(task.table, sample_weight=task.weights)


def fit_leaders(task: FitTask) -> Leaders:
    model, encoded = task.configure_leaders(task.n_clusters)
    return model._fit_encoded(encoded)


def fit_ward(task: FitTask) -> TwoStageWard:
    n_clusters = task.n_clusters or task.configure_leaders(None)[0].n_clusters
    leaders, encoded = task.configure_leaders(max(MIN_WARD_LEAVES, 2 * n_clusters))
    return TwoStageWard(n_clusters, leaders=leaders)._fit_encoded(encoded)


def fit_kcca(task: FitTask, family: str) -> Pipeline:
    return _fit_pipeline(_select_numeric_variables(task), KCCA(family=family))


def fit_neural_gas(task: FitTask) -> Pipeline:
    return _fit_pipeline(_select_numeric_variables(task), NeuralGas())


def fit_principal_kmeans(task: FitTask) -> Pipeline:
    task = _select_numeric_variables(task)
    projection = PrincipalSubspace(min(MAX_PRINCIPAL_COMPONENTS, len(task.schema)), keep="largest")
    return _fit_pipeline(task, KCCA(), projection=projection)


def fit_jaccard(task: FitTask) -> Pipeline:
    if not (names := [variable.name for variable in task.schema.variables if variable.is_indicator]):
        raise ValueError("Jaccard needs yes/no columns, and no input is one. Leaders takes any column.")
    return _fit_pipeline(task.select_variables(names), KCCA(family="ejaccard"), scaling="none")


def fit_ordinal_mixture(task: FitTask) -> OrdinalMixture:
    schema = task.schema
    scale = schema.find_rating_scale()
    if scale is None and (binary := [each for each in schema.variables if each.kind == "binary"])[1:]:
        scale = schema.find_rating_scale(levels=binary[0].values)
    if scale is None:
        raise ValueError("The ordinal mixture needs rating items, but no inputs share a rating scale.")
    if scale.is_text and not scale.is_certain:
        raise ValueError(
            f"The answers of {scale.items[0]!r} have no known order: {'; '.join(schema[scale.items[0]].labels)}. "
            "List the scale's levels from lowest to highest, as in infer_schema(levels=...) (option: level)."
        )
    # An uncertain numeric scale is left to the estimator, whose error names the suspected missing-value codes.
    options = {"levels": scale.levels, "missing_values": scale.missing_values} if scale.is_certain else {}
    mixture = OrdinalMixture(
        "auto" if task.n_clusters is None else task.n_clusters,
        random_state=task.random_state,
        frequency_weights=task.frequency_weights,
        schema=schema.select(scale.items),
    )
    return mixture.set_params(**options).fit(task.table[list(scale.items)], sample_weight=task.weights)


def fit_dense_units(task: FitTask) -> DenseUnits:
    search = DenseUnits(schema=task.schema).fit(task.table, sample_weight=task.weights)
    if not search.n_clusters_:
        raise ValueError("No region of these inputs is denser than expected by chance. Try another method.")
    return search


def _select_numeric_variables(task: FitTask) -> FitTask:
    """Keep the numbers, ordered levels and two-valued columns."""
    names = [each.name for each in task.schema.variables if each.is_ordered or each.n_answer_levels in (1, 2)]
    if not names:
        raise ValueError(
            "This method needs numbers, ordered levels or two-valued columns, and no input is one. "
            "Leaders takes any column."
        )
    return task.select_variables(names)


def _fit_pipeline(
    task: FitTask, clusterer: KCCA, scaling: str = "standard", projection: PrincipalSubspace | None = None
) -> Pipeline:
    rows = sample_row_indices(len(task.table), MAX_CENTROID_FIT_ROWS)
    weights = None if task.weights is None else task.weights[rows]
    encoder = TableEncoder(task.schema, scaling=scaling, missing="keep", categories="drop")
    steps: list[Any] = [encoder, PrototypeImputer()]
    features = steps[1].fit_transform(encoder.fit_transform(task.table.take(rows), sample_weight=weights))
    if projection is not None:
        steps.append(projection)
        features = projection.fit_transform(features, sample_weight=weights)
    pipeline, n_clusters = make_pipeline(*steps, clusterer), task.n_clusters
    if n_clusters is None:
        pipeline.count_scores_ = score_cluster_counts(features, weights, clusterer.family, task.random_state)
        n_clusters = int(pipeline.count_scores_.idxmax())
    clusterer.set_params(n_clusters=n_clusters, random_state=task.random_state).fit(
        features, sample_weight=weights
    )
    return pipeline
