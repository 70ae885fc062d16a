"""A cluster's most and least typical rows, as a table of its most specific variables."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..core.arrays import safe_divide
from ..explain.base_profile import BaseProfile
from ..explain.distances.geometry import Geometry
from ..explain.distances.members import find_members, get_row_names, predict_member_probabilities
from ..explain.wording import format_count, format_percent
from ..scene.canvas import Canvas
from ..scene.primitives import Scene
from ..scene.text import measure_text, truncate_text, wrap_text
from ..scene.theme import BODY, FOREGROUND, GRID, MUTED, NEGATIVE, SECONDARY, SMALL
from ..tables.schema.variables import Variable
from .frame import LegendEntry, cluster_colors, draw_note, format_cluster_name, measure_labels, start_chart

_PADDING, _HEADER_HEIGHT, _SECTION_HEIGHT = 8, 34, 26
_BAR_WIDTH, _SPARKLINE_WIDTH, _MAX_TEXT_WIDTH, _MAX_COLUMNS = 56, 210, 130, 24
_PROBABILITY_WIDTH = 70
_MAX_RARE_SHARE, _MAX_OPACITY = 0.1, 0.28


class _Column(NamedTuple):
    """One table column. `frequencies` is each cell's frequency in the cluster, relative to the mode's.

    For a distribution, `shares` holds each unit's shares, `texts` is empty, and `frequencies` holds the
    cluster's shares.
    """

    variable: Variable
    width: float
    texts: list[str]
    tooltips: list[str]
    frequencies: np.ndarray
    is_rare: np.ndarray
    shares: np.ndarray | None = None


def build_members_chart(
    geometry: Geometry, width: float, *, cluster: Hashable, against: Hashable = "all", n: int = 5
) -> Scene:
    """Build a table of the `n` rows of `cluster` that are nearest to its centre and the `n` farthest."""
    profile = geometry.profile
    neighborhood = geometry.neighborhood_by_node
    members = find_members(geometry, cluster, n)
    cluster_index, has_center = profile.get_cluster_index(cluster), geometry.get_node(cluster) >= 0
    color, rows = cluster_colors(profile)[cluster_index], np.concatenate([members.nearest, members.farthest])
    heading, names = get_row_names(profile, rows)
    neighbor_names = [
        profile.name(geometry.clusters[node]) if node >= 0 else "" for node in neighborhood.second[rows]
    ]

    name_width = measure_labels([heading, *names], min(190, width / 4), BODY) + 2 * _PADDING
    neighbor_width = (
        measure_labels(["nearest", *neighbor_names], min(170, width / 7), BODY) + 2 * _PADDING + 14
    )
    has_neighbor_column = any(neighbor_names) and width > 480
    probabilities = predict_member_probabilities(profile, cluster, rows)
    x_distance = name_width + _PROBABILITY_WIDTH * (probabilities is not None)
    x_neighbor = x_distance + _BAR_WIDTH + 58
    x_columns = x_neighbor + neighbor_width * has_neighbor_column
    columns = _build_columns(profile, cluster_index, against, rows, width - x_columns)

    legend = []
    if any(column.shares is None for column in columns):
        legend += [
            LegendEntry(
                "the stronger the shade, the commoner the value in the cluster", color, opacity=_MAX_OPACITY
            ),
            LegendEntry("rare in the cluster", NEGATIVE, "dot"),
        ]
    if any(column.shares is not None for column in columns):
        legend += [
            LegendEntry("the unit's distribution", color, opacity=0.7),
            LegendEntry("the cluster's", FOREGROUND, "line", 0.7),
        ]
    title = f"Typical and untypical members of {format_cluster_name(profile, cluster)}"
    if profile.unassigned[cluster_index]:
        title = f"{profile.format_title(cluster)} {profile.unit_name}, by their distance from the clusters"
    canvas, top = start_chart(width, title, legend)
    if not len(rows):
        return canvas.scene(
            draw_note(canvas, top, f"None of the rows at hand is in this cluster. {geometry.format_note()}")
        )

    sections = (
        ["Most typical", "Least typical"]
        if has_center
        else ["Nearest to a centre", "Farthest from any centre"]
    )
    pitch = 24 if all(column.shares is None for column in columns) else 34
    is_far = np.arange(len(rows)) >= len(members.nearest)
    ys = top + _HEADER_HEIGHT + _SECTION_HEIGHT * (1 + is_far) + pitch * np.arange(len(rows))
    right = x_columns + sum(column.width for column in columns)
    canvas.segments(0, top + _HEADER_HEIGHT, right, top + _HEADER_HEIGHT, MUTED)
    canvas.segments(0, ys + pitch, right, ys + pitch, GRID)
    for text, first_row in zip(sections, (0, len(members.nearest)), strict=True):
        if first_row < len(rows):
            canvas.text(0, ys[first_row] - 10, text, FOREGROUND, BODY, bold=True)
    _draw_header(canvas, 0, top, name_width, heading)
    _draw_header(canvas, x_distance, top, _BAR_WIDTH + 58, "distance to the centre")
    if has_neighbor_column:
        _draw_header(canvas, x_neighbor, top, neighbor_width, "next nearest" if has_center else "nearest")

    if probabilities is not None:
        _draw_header(canvas, name_width, top, _PROBABILITY_WIDTH, "probability")
        for probability, y in zip(probabilities.tolist(), ys + pitch / 2, strict=True):
            # A model's probability is never exactly 1, though it may round to that.
            canvas.text(x_distance - _PADDING, y, format_percent(min(probability, 0.9999)), align="end")

    distances = members.distance[rows]
    max_distance = distances[np.isfinite(distances)].max(initial=0) or 1.0
    end_xs = x_distance + _PADDING + np.maximum(_BAR_WIDTH * np.minimum(distances / max_distance, 1), 1)
    canvas.rects(x_distance + _PADDING, ys + pitch / 2 - 4, end_xs, ys + pitch / 2 + 4, color)
    colors = np.array(cluster_colors(profile))[geometry.cluster_indices[neighborhood.second[rows]]]
    if has_neighbor_column:
        canvas.dots(x_neighbor + _PADDING + 4, ys + pitch / 2, 4, colors)
    for row, name, neighbor_name, distance, y in zip(
        rows, names, neighbor_names, distances, ys + pitch / 2, strict=True
    ):
        canvas.text(_PADDING, y, name, fit=name_width - 2 * _PADDING)
        canvas.text(
            x_neighbor - 2, y, _format_distance(distance, max_distance), SECONDARY, SMALL, align="end"
        )
        lines = [name, f"Distance: {distance:.4g}"] + [f"Shadow: {neighborhood.shadow[row]:.3f}"] * has_center
        canvas.target(0, y - pitch / 2, x_neighbor, y + pitch / 2, "\n".join(lines))
        if has_neighbor_column:
            canvas.text(
                x_neighbor + _PADDING + 14,
                y,
                neighbor_name,
                bold=neighborhood.shadow[row] > 1 + 1e-9,
                fit=neighbor_width - _PADDING - 14,
            )
            neighbor = geometry.clusters[neighborhood.second[row]]
            tooltip = f"{profile.format_title(neighbor)}\nDistance: {neighborhood.second_distance[row]:.4g}"
            tooltip += "\nNearer than its own centre" * bool(neighborhood.shadow[row] > 1 + 1e-9)
            key = {"cluster": neighbor}
            canvas.target(x_neighbor, y - pitch / 2, x_columns, y + pitch / 2, tooltip, key)
    x = x_columns
    for column in columns:
        _draw_header(canvas, x, top, column.width, column.variable.title)
        canvas.target(
            x,
            top,
            x + column.width,
            top + _HEADER_HEIGHT,
            column.variable.title,
            {"variable": column.variable.name},
        )
        _draw_cells(canvas, column, x, ys, pitch, color)
        x += column.width

    note = f"{len(rows):,} of {format_count(members.n_rows, profile.unit_name)}"
    if len(columns) < len(profile.variables):
        note += f", by the {len(columns)} most specific of {len(profile.variables):,} variables"
    return canvas.scene(draw_note(canvas, ys[-1] + pitch + 6, f"{note}. {geometry.format_note()}"))


def _format_distance(distance: float, max_distance: float) -> str:
    if not np.isfinite(distance):
        return "∞"
    if not 1e-3 < max_distance < 1e5:
        return f"{distance:.0e}"
    return f"{distance:,.{max(0, 2 - int(np.floor(np.log10(max_distance))))}f}"


def _build_columns(
    profile: BaseProfile, cluster_index: int, against: Hashable, rows: np.ndarray, available_width: float
) -> list[_Column]:
    """Build the columns of the most specific variables that fit into `available_width`."""
    adjusted = np.nan_to_num(profile._get_comparison(against).adjusted[cluster_index], nan=-1)
    columns: list[_Column] = []
    variable_indices = np.argsort(-adjusted, kind="stable")[:_MAX_COLUMNS].tolist()
    profile.source.load_columns(variable_indices)
    for variable_index in variable_indices:
        column = _build_column(profile, cluster_index, variable_index, rows)
        if column.width > available_width:
            return columns or [column._replace(width=available_width)]
        columns.append(column)
        available_width -= column.width
    return columns


def _build_column(profile: BaseProfile, cluster_index: int, variable_index: int, rows: np.ndarray) -> _Column:
    variable, source = profile.variables[variable_index], profile.source
    counts = profile.counts(variable.name)[cluster_index]
    cluster_shares, labels = safe_divide(counts, counts.sum()), [*variable.labels, variable.missing_label]
    if variable.kind == "distribution":
        shares = source.get_shares(variable_index, rows)
        shown_codes = slice(None) if profile.counts(variable.name)[:, -1].any() else slice(-1)
        top_codes = np.abs(shares - cluster_shares).argmax(axis=1)
        tooltips = [
            f"{variable.display_name}\nDiffers most in {labels[code]}: {format_percent(unit_shares[code])}, "
            f"against {format_percent(cluster_shares[code])} in the cluster"
            for unit_shares, code in zip(shares, top_codes, strict=True)
        ]
        cluster_shares, shares = cluster_shares[shown_codes], shares[:, shown_codes]
        return _Column(variable, _SPARKLINE_WIDTH, [], tooltips, cluster_shares, np.empty(0), shares)
    codes = source.get_codes(variable_index, rows)
    texts = [labels[code] for code in codes]
    if variable.intervals and (numbers := source.get_numbers(variable_index, rows)) is not None:
        texts = [
            text if number != number else _format_cell(variable, number)
            for text, number in zip(texts, numbers.tolist(), strict=True)
        ]
    tooltips = [
        f"{variable.display_name}: {text}\n{format_percent(cluster_shares[code])} of the cluster: {labels[code]}"
        for text, code in zip(texts, codes, strict=True)
    ]
    header = max(measure_text(line, SMALL) for line in _wrap_header(variable.title, 84))
    width = (
        max(min(max(measure_text(text, BODY, True) for text in texts), _MAX_TEXT_WIDTH) + 8, header)
        + 2 * _PADDING
    )
    # The threshold is relative to the mode, since with many values every share is small.
    is_rare = cluster_shares[codes] < min(_MAX_RARE_SHARE, cluster_shares.max() / 3)
    return _Column(
        variable,
        width,
        texts,
        tooltips,
        np.where(is_rare, 0, safe_divide(cluster_shares[codes], cluster_shares.max())),
        is_rare,
    )


def _format_cell(variable: Variable, number: float) -> str:
    assert variable.axis is not None
    exact, rounded = variable.axis.format_exact(number), variable.format_number(number)
    return exact if len(exact) <= len(rounded) + 3 else rounded


def _wrap_header(text: str, width: float) -> list[str]:
    """Wrap `text` into at most two lines. A name without spaces breaks after its most central separator."""
    break_indices = [index + 1 for index, character in enumerate(text[:-1]) if character in "_-./"]
    if " " not in text and break_indices and measure_text(text, SMALL) > width:
        break_index = min(break_indices, key=lambda index: abs(2 * index - len(text)))
        return [truncate_text(part, width, SMALL) for part in (text[:break_index], text[break_index:])]
    return wrap_text(text, width, SMALL)


def _draw_header(canvas: Canvas, x: float, top: float, width: float, text: str) -> None:
    lines = _wrap_header(text, width - 2 * _PADDING + 0.1)
    canvas.text_lines(x + _PADDING, top + _HEADER_HEIGHT - 10, reversed(lines), -13, SECONDARY, SMALL)


def _draw_cells(canvas: Canvas, column: _Column, x: float, ys: np.ndarray, pitch: int, color: str) -> None:
    if column.shares is None:
        opacities = _MAX_OPACITY * np.round(4 * column.frequencies**2) / 4
        available_width = column.width - 2 * _PADDING - 4
        tops = ys[opacities > 0]
        canvas.rects(
            x + 1, tops + 1.5, x + column.width - 1, tops + pitch - 1.5, color, opacities[opacities > 0]
        )
        end_xs = np.array(
            [min(measure_text(text, BODY, bold=True), available_width) for text in column.texts]
        )
        canvas.dots(x + _PADDING + 5 + end_xs[column.is_rare], ys[column.is_rare] + pitch / 2, 2.5, NEGATIVE)
        for text, is_rare, y in zip(column.texts, column.is_rare.tolist(), ys, strict=True):
            canvas.text(x + _PADDING, y + pitch / 2, text, bold=is_rare, fit=available_width)
    else:
        edges = np.linspace(x + _PADDING, x + column.width - _PADDING, len(column.frequencies) + 1)
        baseline = ys[:, None] + pitch - 2
        scale = (pitch - 4) / max(column.shares.max(), column.frequencies.max(), 1e-9)
        canvas.rects(edges[:-1], baseline - scale * column.shares, edges[1:], baseline, color, 0.7)
        canvas.segments(
            edges[:-1],
            baseline - scale * column.frequencies,
            edges[1:],
            baseline - scale * column.frequencies,
            FOREGROUND,
            1,
            0.7,
        )
    for tooltip, y in zip(column.tooltips, ys, strict=True):
        canvas.target(x, y, x + column.width, y + pitch, tooltip)
