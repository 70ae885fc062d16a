"""The content of the map: rows, centres and hulls in a plane, and the loadings of the variables."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.caching import get_or_compute
from ...core.pca import PrincipalAxes, compute_principal_axes
from ...core.sampling import sample_row_indices
from ...core.threads import limit_blas_threads
from ...tables.alignment import align_values
from ...tables.limits import format_truncated_list
from ..base_profile import BaseProfile
from ..wording import format_percent
from .geometry import Geometry
lazy from ...core.contours import Polygon, find_density_regions

MAX_COMPONENTS = 6
_PCA_SAMPLE_CELLS, _MIN_PCA_SAMPLE_ROWS = 4_000_000, 5_000
_MIN_VARIANCE_RATIO = 1e-12
_MAX_CANDIDATE_ARROWS = 200
_MIN_PARALLEL_COSINE = np.cos(np.radians(14))
_MAX_CACHED_PLANES = 2
# The shares of a cluster within its inner and its outer contour.
CONTOUR_SHARES = (0.5, 0.9)


class Arrow(NamedTuple):
    """A variable's loadings on the two axes."""

    variable: Hashable
    text: str
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class Plane:
    """The two-dimensional projection of a profile's rows that a map shows.

    Attributes
    ----------
    coordinates : ndarray of shape (n_rows, 2)
    titles : tuple of two str
        The axis titles.
    components : tuple of two int, or None
        The principal components, numbered from 1. None for custom coordinates.
    arrows : tuple of Arrow
        The loadings, longest first. Empty for custom coordinates.
    """

    coordinates: np.ndarray
    titles: tuple[str, str]
    components: tuple[int, int] | None = None
    arrows: tuple[Arrow, ...] = ()

    def select_arrows(self, count: int) -> list[Arrow]:
        """Select the longest arrows, with at most two in one direction and few for one variable.

        Parameters
        ----------
        count : int
            The maximum number of arrows.

        Returns
        -------
        list of Arrow
        """
        selected: list[Arrow] = []
        max_per_variable = max(2, count // max(1, len({arrow.variable for arrow in self.arrows})))
        for arrow in self.arrows:
            if len(selected) == count:
                break
            direction = np.array(arrow[2:]) / np.hypot(*arrow[2:])
            cosines = [direction @ other[2:] / np.hypot(*other[2:]) for other in selected]
            variable_count = sum(other.variable == arrow.variable for other in selected)
            if (
                sum(cosine > _MIN_PARALLEL_COSINE for cosine in cosines) < 2
                and variable_count < max_per_variable
            ):
                selected.append(arrow)
        return selected


class Outlines(NamedTuple):
    """Each node's centre, of shape (n_nodes, 2), and the polygons of its two hulls."""

    centers: np.ndarray
    inner: list[list[Polygon]]
    outer: list[list[Polygon]]


def get_principal_axes(geometry: Geometry) -> PrincipalAxes:
    """Get the first principal axes of the space. Those of a large table are fitted on a fixed sample."""

    def compute() -> PrincipalAxes:
        points, weights = geometry.space.points, geometry.space.weights
        size = max(_MIN_PCA_SAMPLE_ROWS, _PCA_SAMPLE_CELLS // points.n_dimensions)
        rows = np.arange(len(points)) if weights is None else np.flatnonzero(weights)
        rows = rows[sample_row_indices(len(rows), size)]
        with limit_blas_threads():
            matrix = points.take(rows).to_matrix()
            return compute_principal_axes(
                matrix, None if weights is None else weights[rows], n_largest=MAX_COMPONENTS
            )

    return geometry.profile.source.get_or_create(PrincipalAxes, compute, geometry.space)


def get_component_shares(geometry: Geometry) -> np.ndarray:
    """Get the variance ratio of each component that can be drawn. There are at least two."""
    ratios = get_principal_axes(geometry).variance_ratios
    return np.append(ratios, [0, 0])[: max(2, np.count_nonzero(ratios > _MIN_VARIANCE_RATIO))]


def build_principal_plane(geometry: Geometry, components: tuple[int, int]) -> Plane:
    """Project the rows on two principal `components`, numbered from 1."""
    ratios = get_component_shares(geometry)
    if not all(1 <= number <= len(ratios) for number in components):
        raise ValueError(f"components must be two numbers from 1 to {len(ratios)}; got {components}.")

    def compute() -> Plane:
        vectors = _get_axis_vectors(geometry, components)
        with limit_blas_threads():
            coordinates = geometry.space.points.multiply(vectors)
        coordinates -= vectors @ get_principal_axes(geometry).mean
        directions = geometry.space.directions
        loadings = np.array(
            [vectors[:, start : start + len(vector)] @ vector for *_, start, vector in directions]
        )
        lengths = np.hypot(*loadings.reshape(-1, 2).T)
        longest = np.argsort(-lengths.round(9), kind="stable")[:_MAX_CANDIDATE_ARROWS]
        longest = longest[lengths[longest] > 0.1 * lengths.max(initial=0)]
        arrows = tuple(Arrow(*directions[index][:2], *loadings[index]) for index in longest)
        x_title, y_title = (
            f"Component {number}: {format_percent(ratios[number - 1])} of the variance"
            for number in components
        )
        return Plane(coordinates, (x_title, y_title), components, arrows)

    return get_or_compute(geometry.plane_cache, components, compute, _MAX_CACHED_PLANES)


def list_embeddings(profile: BaseProfile) -> list[str]:
    """List the embeddings that came with the rows and can be drawn: those of two dimensions first."""
    widths = {name: points.shape[1] for name, points in profile.source.embeddings.items()}
    names = [name for name, width in widths.items() if width >= 2]
    return sorted(names, key=lambda name: (widths[name] != 2, name != "X_umap"))


def build_custom_plane(geometry: Geometry, coordinates: Any) -> Plane:
    """Validate `coordinates`: an embedding's name, two column names, a DataFrame (by index) or an array."""
    rows, embeddings = geometry.profile.source.rows, geometry.profile.source.embeddings
    if isinstance(coordinates, str):
        if coordinates not in list_embeddings(geometry.profile):
            names = format_truncated_list(list_embeddings(geometry.profile)) or "none"
            raise ValueError(
                f"coordinates={coordinates!r} is not an embedding in obsm. The table has: {names}. "
                "For columns, pass a list of two names."
            )
        stem = coordinates.removeprefix("X_")
        coordinates = pd.DataFrame(
            embeddings[coordinates][:, :2], rows.table.index, [f"{stem} 1", f"{stem} 2"]
        )
    if isinstance(coordinates, list | tuple) and len(coordinates) == 2 and np.ndim(coordinates) == 1:
        axes, titles = list(coordinates), [str(name) for name in coordinates]
    elif rows.is_sample:
        raise ValueError("The rows of a lazy table have no positions. Give coordinates as two column names.")
    elif np.ndim(coordinates) != 2 or np.shape(coordinates)[1] != 2:
        raise ValueError(
            f"coordinates must be two column names, or have the shape ({len(rows.cluster_codes)}, 2); "
            f"got shape {np.shape(coordinates)}."
        )
    elif isinstance(coordinates, pd.DataFrame):
        axes = [column for _, column in coordinates.items()]
        titles = [name if isinstance(name, str) else "xy"[i] for i, name in enumerate(coordinates.columns)]
    else:
        axes, titles = list(np.asarray(coordinates).T), ["x", "y"]
    columns = [align_values(rows.table, values, "coordinates").infer_objects() for values in axes]
    if any(column.dtype.kind not in "biuf" for column in columns):
        raise ValueError(f"coordinates must be numbers; got {columns[0].dtype} and {columns[1].dtype}.")
    points = np.column_stack([column.to_numpy(float, na_value=np.nan) for column in columns])
    if invalid_count := np.count_nonzero(~np.isfinite(points).all(axis=1)):
        raise ValueError(
            f"coordinates are missing or infinite in {invalid_count:,} of the rows. Impute or drop those rows."
        )
    return Plane(points, (titles[0], titles[1]))


def compute_outlines(geometry: Geometry, plane: Plane) -> Outlines:
    """Compute the centres and hulls in `plane`, from all rows."""

    def compute() -> Outlines:
        neighborhood, points, weights = (
            geometry.neighborhood_by_node,
            plane.coordinates,
            geometry.space.weights,
        )
        if plane.components is None:
            # A custom embedding may be nonlinear, so neither a mean nor a convex hull need lie among the rows.
            sample = points[sample_row_indices(len(points), _MIN_PCA_SAMPLE_ROWS)]
            ranges = np.ptp(np.quantile(sample, [0.01, 0.99], axis=0), axis=0)
            scales = np.where(ranges > 0, ranges, 1)
            results = [
                find_density_regions(
                    points[rows], None if weights is None else weights[rows], CONTOUR_SHARES, scales
                )
                for rows in neighborhood.members
            ]
            inner, outer = ([regions[index] for _, regions in results] for index in (0, 1))
            return Outlines(np.array([center for center, _ in results]), inner, outer)
        get_points = geometry.space.get_center_points
        center_points = geometry.get_or_compute(
            get_points, lambda: get_points(neighborhood.centers, neighborhood.labels)
        )
        vectors = _get_axis_vectors(geometry, plane.components)
        centers = (center_points - get_principal_axes(geometry).mean) @ vectors.T
        inner, outer = (
            [[[points[hull.vertices]]] for hull in hulls]
            for hulls in zip(*neighborhood.compute_hulls(points), strict=True)
        )
        return Outlines(centers, inner, outer)

    return geometry.get_or_compute((Outlines, plane.components or plane), compute)


def _get_axis_vectors(geometry: Geometry, components: tuple[int, int]) -> np.ndarray:
    """Get the two axes. One with no variance is zero, so that rounding errors are not drawn."""
    principal_axes = get_principal_axes(geometry)
    has_variance = principal_axes.variance_ratios > _MIN_VARIANCE_RATIO
    vectors = np.vstack([principal_axes.axes * has_variance[:, None], np.zeros(len(principal_axes.mean))])
    return vectors[np.subtract(components, 1)]
