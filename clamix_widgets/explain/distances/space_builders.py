"""Construction of each kind of `Space` from the rows of a profile."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...cluster.adapter import ModelAdapter
from ...cluster.leaders.units import RowUnits, Units
from ...core.arrays import RowSelector, safe_divide
from ...core.centroids.families import FAMILIES, Family
from ...core.centroids.points import Points
from ...core.sampling import sample_row_indices
from ...tables.encoder import TableEncoder
from ...tables.schema.variables import Variable
from ..base_profile import BaseProfile
from ..wording import format_count
from .spaces import Direction, FamilySpace, ImputedSpace, LeaderSpace, MixtureSpace, Space
lazy from ...cluster.leaders.encoded_input import encode_input, get_dissimilarity

ALL_ROWS = slice(None)

_REGRESSION_ROWS, _MAX_REGRESSION_FEATURES = 2_000, 300
_DISTANCE_NAMES = {
    "kmeans": "Euclidean",
    "kmedians": "Manhattan",
    "angle": "cosine",
    "jaccard": "Jaccard",
    "ejaccard": "Jaccard",
}

type CodedVariable = tuple[Variable, np.ndarray]


class SpaceBuilder:
    """Builds spaces on the variables that the clustering used, whose indices are `variable_indices`."""

    def __init__(self, profile: BaseProfile) -> None:
        self.profile, self._source, self._rows = profile, profile.source, profile.source.rows
        names = [variable.name for variable in profile.variables]
        subspace_columns = profile.adapter.subspace_columns if profile.adapter else set()
        input_indices = [index for index, name in enumerate(names) if not profile.is_background(name)]
        subspace_indices = [index for index in input_indices if names[index] in subspace_columns]
        self.variable_indices = subspace_indices or input_indices or list(range(len(names)))
        self.names = [names[index] for index in self.variable_indices]

    def build_standardized_space(self, rows: RowSelector = ALL_ROWS) -> Space:
        """Scale numbers to variance 1, and one-hot encode categories, so that typical distances are equal."""
        inputs = self._get_coded_inputs(rows)
        ordered = [
            (variable, codes) for variable, codes in inputs if variable.kind in ("interval", "ordered")
        ]
        coded = [(variable, codes) for variable, codes in inputs if variable.kind in ("nominal", "binary")]
        description = _describe_standardized(bool(ordered), bool(coded))
        names, weights = [variable.name for variable, _ in ordered], self._get_weights(rows)
        numbers = np.empty((len(inputs[0][1]), 0), np.float32)
        if ordered:
            encoder = TableEncoder(self.profile.schema.select(names), scaling="robust", dtype="float32")
            numbers = encoder.fit_transform(self._rows.table[names].iloc[rows], sample_weight=weights)
        # A missing number is imputed by the mean, and is also a category.
        for variable, codes in ordered:
            if (is_missing := codes == variable.missing_code).any():
                coded.append((Variable(variable.name, "nominal", ("known",)), is_missing.view(np.uint8)))
        points, directions = _build_points(numbers, names, coded, np.ones(len(coded)))
        return Space(description, points, directions, weights)

    def build_category_space(self, rows: RowSelector = ALL_ROWS) -> Space:
        """One-hot encode every variable, numbers by their intervals."""
        coded = self._get_coded_inputs(rows)
        scales = np.full(len(coded), len(coded) ** -0.5)
        points, directions = _build_points(np.empty((len(coded[0][1]), 0)), [], coded, scales)
        description = "Euclidean distance on one-hot categories and intervals"
        return Space(description, points, directions, self._get_weights(rows))

    def build_raw_space(self, rows: RowSelector = ALL_ROWS) -> Space | None:
        """Use the columns unchanged. Return None unless they are finite numbers."""
        if any(self.profile.variables[index].option for index in self.variable_indices):
            return None
        if (numbers := _to_finite_numbers(self._rows.table[self.names].iloc[rows])) is None:
            return None
        return self._build_family_space(numbers, self.names, FAMILIES["kmeans"], _describe_features(), rows)

    def build_component_space(self) -> Space:
        """Measure the rows of a sparse matrix on its components. An arrow is a covariance with them."""
        source: Any = self._source
        numbers = source.get_components().to_numpy()
        rows = sample_row_indices(len(numbers), _REGRESSION_ROWS)
        indices = [index for index in self.profile._featured_indices if index < source.n_sparse_variables]
        names = [self.profile.variables[index].name for index in indices]
        values = np.nan_to_num(self._rows.table.take(rows)[names].to_numpy(float), posinf=0, neginf=0)
        numbers = np.nan_to_num(numbers, posinf=0, neginf=0)
        values = (values - values.mean(axis=0)) / _compute_scales(values)
        covariances = values.T @ numbers[rows] / len(rows) / (numbers[rows].std(axis=0).max() or 1)
        directions = [
            Direction(name, str(name), 0, vector) for name, vector in zip(names, covariances, strict=True)
        ]
        description = f"Euclidean distance on {format_count(numbers.shape[1], 'components')} of the matrix"
        return Space(description, Points(numbers), directions, self._rows.weights)

    def build_latent_class_space(self, model: Any) -> Space:
        """Standardise the columns as a `LatentClassMixture` reads them. What it integrates out is at the mean."""
        variables, matrix = model.schema_.variables, model._encode_table(self._rows.table)
        transforms = {each.column_index: each._replace(spikes=np.empty(0)) for each in model._columns.numeric}
        numeric = [index for index, each in enumerate(variables) if each.intervals or each.is_ordered]
        numbers, variances = (
            np.empty((len(matrix), len(numeric)), np.float32, order="F"),
            np.zeros(len(matrix)),
        )
        for output, index in zip(numbers.T, numeric, strict=True):
            values = transforms[index].encode(matrix[:, index]) if index in transforms else matrix[:, index]
            is_missing = np.isnan(values)
            present = np.zeros(1) if is_missing.all() else values[~is_missing]
            output[:] = np.where(is_missing, 0, (values - present.mean()) / (present.std() or 1))
            variances += is_missing
        coded, embeddings = [], []
        for index in sorted(set(range(len(variables))).difference(numeric)):
            variable, missing_code = variables[index], variables[index].missing_code
            # The encoder gives 1 for the only value of a column, whose code is 0, and 0 for its blanks.
            codes = (
                1 - matrix[:, index]
                if missing_code == 1
                else np.nan_to_num(matrix[:, index], nan=missing_code)
            )
            coded.append((variable, codes.astype(np.min_scalar_type(missing_code))))
            embeddings.append(sparse.eye_array(missing_code + 1, format="lil"))
            if missing_code > 1:
                counts = np.bincount(coded[-1][1], minlength=missing_code + 1)[:-1]
                shares = safe_divide(counts, counts.sum())
                embeddings[-1][-1] = np.append(shares, 0)
                variances += (codes == missing_code) * (1 - shares @ shares)
        names = [variables[index].name for index in numeric]
        embedding = sparse.block_diag(embeddings, "csr") if coded else None
        points, directions = _build_points(numbers, names, coded, np.ones(len(coded)), embedding)
        description = _describe_standardized(bool(numeric), bool(coded))
        if any(column.log_scale for column in transforms.values()):
            description += ", with skewed amounts on a log scale"
        return ImputedSpace(description, points, directions, self._rows.weights, imputed_variances=variances)

    def build_distribution_space(self) -> Space:
        """Measure units that are distributions by the dissimilarity d1."""
        table, weights = self._rows.table, self._rows.weights
        return _build_unit_space(
            encode_input(table, get_dissimilarity("d1"), weights, inputs=self.names).units, {}
        )

    def build_model_space(
        self, adapter: ModelAdapter, rows: RowSelector, standardize: bool = False
    ) -> Space | None:
        """Apply the model's metric to its features. Return None if the table does not give finite ones."""
        features = adapter.transform(self._rows.table, rows)
        if features is None or (numbers := _to_finite_numbers(features)) is None:
            return None
        description = _describe_features(adapter, numbers.shape[1])
        if standardize:
            description = "standardised numbers"
            numbers = (numbers - numbers.mean(axis=0)) / _compute_scales(numbers)
        family = adapter.get_family(numbers)
        space = self._build_family_space(numbers, list(features.columns), family, description, rows)
        is_derived = not set(features.columns) <= {*self.profile.schema.names, *self.profile.schema.columns}
        if space and is_derived and rows is ALL_ROWS and numbers.shape[1] <= _MAX_REGRESSION_FEATURES:
            return replace(space, directions=self._regress_directions(space))
        return space

    def build_mixture_space(self, adapter: ModelAdapter, sample_indices: np.ndarray) -> Space | None:
        """Measure the features of a Gaussian mixture by each component's Mahalanobis distance."""
        if (space := self.build_model_space(adapter, ALL_ROWS)) is None:
            return None
        numbers, means = space.points.numbers, np.asarray(adapter.centers)
        scales = np.ones(means.shape[1])
        # The model ignores the units of its columns, so the column with the largest must not dominate the map.
        if adapter.is_scale_invariant and not adapter.is_pipeline:
            scales = _compute_scales(numbers[sample_indices])
        covariances = np.asarray(adapter.covariances) / np.outer(scales, scales)
        return MixtureSpace(
            f"Mahalanobis distance on {_describe_features(adapter, len(scales))}",
            Points(numbers / scales),
            space.directions,
            space.weights,
            np.hstack([means / scales, covariances.reshape(len(covariances), -1)]),
            prior_covariance=covariances.mean(axis=0),
            scales=scales,
        )

    def build_leader_space(self, adapter: ModelAdapter) -> Space | None:
        """Measure rows by the dissimilarity of a `Leaders` or `Ward`. Return None for another model."""
        codes_by_variable = {}
        if self._source.has_row_values:
            codes_by_variable = dict(self._get_coded_inputs(ALL_ROWS))
        encoded = adapter.encode_units(self._rows.table, self._rows.weights, codes_by_variable)
        return None if encoded is None else _build_unit_space(*encoded)

    def _get_coded_inputs(self, rows: RowSelector) -> list[CodedVariable]:
        variables = self.profile.variables
        return [(variables[index], self._source.get_codes(index, rows)) for index in self.variable_indices]

    def _get_weights(self, rows: RowSelector) -> np.ndarray | None:
        return None if self._rows.weights is None else self._rows.weights[rows]

    def _build_family_space(
        self, numbers: np.ndarray, names: Sequence[Hashable], family: Family, features: str, rows: RowSelector
    ) -> Space | None:
        try:
            numbers = family.prepare(numbers)
        except ValueError:
            return None
        points, directions = _build_points(numbers, names, [], np.empty(0))
        description = f"{_DISTANCE_NAMES.get(family.name, family.name)} distance on {features}"
        if family.is_least_squares:
            return Space(description, points, directions, self._get_weights(rows))
        return FamilySpace(description, points, directions, self._get_weights(rows), family=family)

    def _regress_directions(self, space: Space) -> list[Direction]:
        """Regress each variable on a pipeline's features, so that an arrow names a column and not "pca0"."""
        rows = sample_row_indices(len(space.points), _REGRESSION_ROWS)
        standardized, features = self.build_standardized_space(rows), space.points.numbers[rows]
        slopes = np.linalg.pinv(features - features.mean(axis=0), 1e-8) @ standardized.points.to_matrix()
        return [
            Direction(name, text, 0, slopes[:, start : start + len(vector)] @ vector)
            for name, text, start, vector in standardized.directions
        ]


def _describe_standardized(has_numbers: bool, has_categories: bool) -> str:
    parts = ["standardised numbers"] * has_numbers + ["one-hot categories"] * has_categories
    return f"Euclidean distance on {' and '.join(parts)}"


def _describe_features(adapter: ModelAdapter | None = None, feature_count: int = 0) -> str:
    if adapter and adapter.is_pipeline:
        return f"the pipeline's {format_count(feature_count, 'features')}"
    return "the columns as they are"


def _compute_scales(numbers: np.ndarray) -> np.ndarray:
    deviations = numbers.std(axis=0)
    return np.where(deviations > 0, deviations, 1)


def _to_finite_numbers(table: pd.DataFrame) -> np.ndarray | None:
    if any(dtype.kind not in "biuf" for dtype in table.dtypes):
        return None
    numbers = table.astype(float).to_numpy()
    return numbers if np.isfinite(np.einsum("ij,ij->", numbers, numbers)) else None


def _build_unit_space(units: Units, column_names: Mapping[Any, Hashable]) -> Space:
    """Build the space of encoded `units`. `column_names` renames the variables that are only numbered."""
    categories = units.categories
    if isinstance(units, RowUnits):
        coded = [
            (replace(variable, name=column_names.get(variable.name, variable.name)), codes)
            for variable, codes in zip(categories.variables, units.codes, strict=True)
        ]
        embedding = categories.embedding
        if embedding is not None:
            embedding = (
                embedding @ sparse.eye_array(embedding.shape[0], format="csr")[categories.value_indices]
            )
        scales = np.sqrt(categories.variable_weights)
        points, directions = _build_points(np.empty((len(units), 0)), [], coded, scales, embedding)
    else:
        points = Points(units.compute_points())
        directions = [
            Direction(name, f"{name}: {label}", index, np.ones(1))
            for index, (name, label) in enumerate(categories.index)
        ]
    description = f"the root of the dissimilarity {units.dissimilarity.name}"
    return LeaderSpace(description, points, directions, units.weights, units=units)


def _build_points(
    numbers: np.ndarray,
    names: Sequence[Hashable],
    coded: Sequence[CodedVariable],
    variable_scales: np.ndarray,
    embedding: sparse.csr_array | None = None,
) -> tuple[Points, list[Direction]]:
    """A value's coordinates are its one-hot vector, or its row of `embedding`, times its variable's scale."""
    widths = [variable.missing_code + 1 for variable, _ in coded]
    scales = np.repeat(variable_scales, np.array(widths, int))
    scaling = sparse.csr_array(
        (scales, np.arange(len(scales)), np.arange(len(scales) + 1)), (len(scales),) * 2
    )
    directions = [Direction(name, str(name), index, np.ones(1)) for index, name in enumerate(names)]
    start = len(names)
    for variable, _ in coded:
        name, labels, value_count = variable.name, variable.labels, variable.missing_code
        arrow_labels = list(enumerate(labels)) if variable.kind == "nominal" and value_count > 1 else []
        if variable.kind != "nominal" and value_count > 1:
            # Ordered values share one arrow, which points from low to high.
            vector = np.arange(value_count) - (value_count - 1) / 2
            if embedding is not None:
                values = slice(start - len(names), start - len(names) + value_count)
                vector = vector @ embedding[values, values]
            needs_label = variable.kind == "binary" and variable.values[-1] != 1
            text = f"{name}: {labels[-1]}" if needs_label else str(name)
            directions.append(Direction(name, text, start, vector / np.linalg.norm(vector)))
        for code, label in [*arrow_labels, (value_count, variable.missing_label)]:
            directions.append(Direction(name, f"{name}: {label}", start + code, np.ones(1)))
        start += value_count + 1
    coordinates = scaling if embedding is None else scaling @ embedding
    return Points(numbers, [codes for _, codes in coded], widths, coordinates), directions
