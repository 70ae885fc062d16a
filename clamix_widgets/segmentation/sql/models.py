"""The prediction of each kind of model in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...cluster.adapter import adapt_model
from ...cluster.imputer import PrototypeImputer
from ...cluster.kcca import KCCA
from ...cluster.latent_class_mixture import LatentClassMixture
from ...cluster.leaders.estimator import Leaders
from ...cluster.leaders.two_stage import TwoStageWard
from ...cluster.ordinal_mixture import OrdinalMixture
from ...cluster.subspaces.principal import PrincipalSubspace
from ...core.arrays import FloatArray
from ...tables.encoder import TableEncoder
from ...tables.schema.axes import NumberAxis
from ..dense_regions import DenseRegions
from ..models.kinds import is_serializable
from .cells import Cells
from .mixture import write_mixture_costs
from .query import Query, format_argmin, format_sum


@dataclass(frozen=True, eq=False)
class ModelWriter:
    """Add the steps of one model to `query`. Their names start with `prefix`."""

    query: Query
    prefix: str

    def write_labels(self, model: Any) -> tuple[str, int]:
        """Return the alias of the model's label, which is -1 for unassigned, and its number of clusters."""
        adapter, cells = adapt_model(model), Cells(self.query)
        step, empty_tests = adapter.final_step, []
        if not is_serializable(adapter.model):
            raise ValueError(
                f"to_sql cannot express this {adapter.name}: it is, or includes, a third-party estimator or a "
                "custom distance. Use predict, which also takes DuckDB and Spark tables, or a built-in method."
            )
        if adapter.is_pipeline and not isinstance(step, KCCA):
            raise ValueError(
                f"to_sql cannot express a pipeline that ends in {adapter.name}. Fit it on the table."
            )
        if isinstance(step, KCCA):
            label, count = self._write_nearest(self._format_distances(step, self._write_features(adapter)))
        elif isinstance(step, Leaders | TwoStageWard):
            label, count = self._write_leaders(step)
        elif isinstance(step, OrdinalMixture):
            codes = list(map(cells.read_code, step.schema_.variables))
            label, count = self._write_nearest(
                [
                    format_sum(
                        [
                            self.query.format_number(prior),
                            *map(self.query.format_lookup, codes, costs, strict=True),
                        ]
                    )
                    for prior, costs in zip(-np.log(step.weights_), -step._log_probabilities, strict=True)
                ]
            )
        elif isinstance(step, LatentClassMixture):
            features = self._write_encoder(step._encoder, cells, "features")
            costs, empty_test = write_mixture_costs(self.query, self.prefix, step, features)
            label, count = self._write_nearest(costs)
            empty_tests.append(empty_test)
        else:
            label, count = self._write_regions(
                step if isinstance(step, DenseRegions) else DenseRegions.from_search(step)
            )
        if adapter.schema is not None:
            empty_tests.append(cells.format_empty_test(adapter.schema))
            label = f"CASE {' '.join(f'WHEN {test} THEN -1\n      ' for test in empty_tests)}ELSE {label} END"
        return self._add_column("labels", f"{self.prefix}model label", label), count

    def _add_column(self, step: str, name: str, expression: str) -> str:
        return self.query.add_column(self.prefix + step, name, expression)

    def _write_nearest(self, costs: Sequence[str], labels: list[int] | None = None) -> tuple[str, int]:
        aliases = [
            self._add_column("costs", f"{self.prefix}cost {index}", cost) for index, cost in enumerate(costs)
        ]
        return format_argmin(aliases, labels), len(costs) if labels is None else max(labels) + 1

    def _write_leaders(self, model: Leaders | TwoStageWard) -> tuple[str, int]:
        leaders = model if isinstance(model, Leaders) else model.leaders_model_
        codes = list(map(Cells(self.query).read_code, leaders.variables_))
        tables = list(leaders._compute_value_costs().values())
        costs = [
            format_sum(
                [
                    self.query.format_lookup(code, table[:, index])
                    for code, table in zip(codes, tables, strict=True)
                ]
            )
            for index in range(len(leaders.leaders_))
        ]
        return self._write_nearest(
            costs, None if isinstance(model, Leaders) else model.ward_.labels_.tolist()
        )

    def _write_regions(self, model: DenseRegions) -> tuple[str, int]:
        cases = []
        for label, region in enumerate(model.regions):
            codes = [
                Cells(self.query).read_code(model.schema_.variables[index])
                for index in region.variable_indices
            ]
            cells = (
                " AND ".join(map("{} = {}".format, codes, cell, strict=True))
                for cell in region.cells.tolist()
            )
            cases.append(f"\n      WHEN {' OR '.join(f'({cell})' for cell in cells)} THEN {label}")
        return f"CASE {''.join(cases)} ELSE -1 END" if cases else "-1", len(cases)

    def _write_features(self, adapter: Any) -> list[str]:
        """Add the steps of the transformers, and return the aliases of the features of the last step."""
        cells, transformers = Cells(self.query), list(adapter.transformers)
        if transformers and isinstance(transformers[0], TableEncoder):
            has_nulls = transformers[0].missing == "keep"
            features = self._write_encoder(transformers.pop(0), cells, "features")
        elif len(names := getattr((*transformers, adapter.final_step)[0], "feature_names_in_", ())):
            features, has_nulls = [cells.read_column(name, NumberAxis(), []) for name in names], True
        else:
            raise ValueError(f"to_sql needs column names, but this {adapter.name} was fitted on an array.")
        for index, transformer in enumerate(transformers):
            if isinstance(transformer, PrototypeImputer):
                features, has_nulls = (
                    self._write_imputer(transformer.prototypes_, features, f"imputed_{index}"),
                    False,
                )
            elif isinstance(transformer, PrincipalSubspace) and not has_nulls:
                features = self._write_projection(transformer, features, f"projected_{index}")
            else:
                raise ValueError(
                    f"to_sql cannot express {type(transformer).__name__} at this index of a pipeline. Start the "
                    "pipeline with one TableEncoder that replaces missing values, or use predict."
                )
        return features

    def _write_encoder(self, encoder: TableEncoder, cells: Cells, step: str) -> list[str]:
        """Add the features of `TableEncoder.transform`, with null for NaN."""
        query, expressions = self.query, []
        first_features = np.searchsorted(encoder.variable_indices_, encoder.variable_indices_)
        for feature, variable_index in enumerate(encoder.variable_indices_):
            variable = encoder.schema_.variables[variable_index]
            encoding = encoder._get_encoding(variable)
            value = cells.read_number(variable) if encoding == "number" else cells.read_code(variable)
            test = f"{value} < {variable.n_answer_levels}"
            if encoding == "number":
                test = f"ABS({value}) < {query.format_number(np.inf)}"
            elif encoding in ("presence", "onehot"):
                test = test if encoding == "onehot" else "TRUE"
                value = f"CASE {value} WHEN {feature - first_features[feature]} THEN 1 ELSE 0 END"
            lower, upper = encoder.lower_limits_[feature], encoder.upper_limits_[feature]
            if np.isfinite([lower, upper]).all():
                test = f"{value} IS NOT NULL" if encoding == "number" else test
                value = (
                    f"LEAST(GREATEST({value}, {query.format_number(lower)}), {query.format_number(upper)})"
                )
            fill_value = encoder.fill_values_[feature]
            fallback = "" if np.isnan(fill_value) else f" ELSE {query.format_number(fill_value)}"
            value = f"CASE WHEN {test} THEN {value}{fallback} END"
            value = value if encoding == "number" else query.dialect.cast_to_double(value)
            value, scale = query.format_difference(value, encoder.center_[feature]), encoder.scale_[feature]
            expressions.append(value if scale == 1 else f"{value} / {query.format_number(scale)}")
        pairs = zip(encoder.get_feature_names_out(), expressions, strict=True)
        return [self._add_column(step, f"x {name}", expression) for name, expression in pairs]

    def _write_imputer(self, prototypes: FloatArray, features: list[str], step: str) -> list[str]:
        distances = [
            self._add_column(
                f"{step}_distances",
                f"prototype distance {index}",
                format_sum(
                    [f"COALESCE(POWER({x}, 2), 0)" for x in self._format_differences(features, prototype)]
                ),
            )
            for index, prototype in enumerate(prototypes)
        ]
        nearest = self._add_column(f"{step}_prototype", "nearest prototype", format_argmin(distances))
        return [
            self._add_column(
                step,
                f"imputed {feature}",
                f"COALESCE({feature}, {self.query.format_lookup(nearest, values)})",
            )
            for feature, values in zip(features, prototypes.T, strict=True)
        ]

    def _write_projection(self, model: PrincipalSubspace, features: list[str], step: str) -> list[str]:
        # The columns of an array are named by their indices.
        features_by_name = {name: features[name] for name in model.schema_.columns}  # type: ignore[call-overload]
        cells = Cells(
            self.query, features_by_name, f"{self.prefix}{step}_inputs", f"{self.prefix}{step}_codes"
        )
        for variable in model._encoder.schema_.variables:
            cells.read_number(variable)
        features = self._write_encoder(model._encoder, cells, f"{step}_features")
        return [
            self._add_column(
                step,
                f"component {index}",
                self.query.format_difference(
                    f"({self.query.format_dot_product(features, axis)})", model._axes.mean @ axis
                ),
            )
            for index, axis in enumerate(model.components_)
        ]

    def _format_differences(self, features: list[str], point: FloatArray) -> list[str]:
        return list(map(self.query.format_difference, features, point, strict=True))

    def _format_distances(self, model: KCCA, features: list[str]) -> list[str]:
        """Format, for each center, a cost that increases with the family's distance."""
        query, family = self.query, model.family_.name

        def format_distance(center: FloatArray) -> str:
            if family in ("kmeans", "kmedians"):
                template = "POWER({}, 2)" if family == "kmeans" else "ABS({})"
                return format_sum(list(map(template.format, self._format_differences(features, center))))
            if family == "angle":
                return query.format_dot_product(features, -center / (np.linalg.norm(center) or 1))
            intersection = f"({query.format_dot_product(features, center)})"
            union = f"{query.format_number(center.sum())} + ({format_sum(features)}) - {intersection}"
            return f"-COALESCE({intersection} / NULLIF({union}, 0), 1)"

        return list(map(format_distance, model.cluster_centers_))
