"""Colours for the values of a variable."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..explain.base_profile import BaseProfile
from ..scene.theme import MUTED, UNASSIGNED, get_palette_color
from .frame import LegendEntry, select_largest

# The ends are neither near white nor near black, so that both show on light and dark pages.
_SEQUENTIAL_STOPS = np.array([[240, 205, 110], [235, 140, 65], [205, 70, 85], [140, 40, 130], [70, 45, 150]])
_STEP_COUNT, _LEGEND_STEPS, _MAX_CATEGORIES = 17, 5, 10
_CLIPPED_SHARE = 0.02


class RowColors(NamedTuple):
    """Each row's colour and value as text. Rows are drawn by ascending `layers`."""

    colors: np.ndarray
    layers: np.ndarray
    texts: list[str]
    legend: list[LegendEntry]


def get_sequential_colors(fractions: np.ndarray) -> np.ndarray:
    """Map `fractions` from 0 to 1 to a few colours, from light to dark. Each colour is one layer of a scene."""
    positions, stops = np.linspace(0, 1, _STEP_COUNT), np.linspace(0, 1, len(_SEQUENTIAL_STOPS))
    channels = np.column_stack([np.interp(positions, stops, channel) for channel in _SEQUENTIAL_STOPS.T])
    colors = np.array([f"#{bytes(rgb).hex()}" for rgb in channels.round().astype(int).tolist()])
    steps = np.rint(np.clip(fractions, 0, 1) * (_STEP_COUNT - 1))
    return colors[steps.astype(int)]


def compute_row_colors(profile: BaseProfile, name: Hashable, rows: np.ndarray) -> RowColors:
    """Colour `rows` by a variable: on a ramp if it is ordered, and otherwise by category."""
    variable, index = profile.variable(name), profile._get_variable_index(name)
    if variable.intervals and (numbers := profile.source.get_numbers(index, rows)) is not None:
        return _color_numbers(profile, name, numbers)
    codes, labels = profile.source.get_codes(index, rows), [*variable.labels, variable.missing_label]
    counts, level_count = profile.counts(name).sum(axis=0), variable.n_answer_levels
    colors = np.full(len(labels), UNASSIGNED, object)
    colors[-1] = MUTED
    if variable.is_ordered or variable.kind == "binary":
        colors[:level_count] = get_sequential_colors(np.linspace(0, 1, level_count))
        listed = np.unique(np.linspace(0, level_count - 1, _MAX_CATEGORIES).round().astype(int))
        layers = np.where(codes < level_count, 1 + codes.astype(int), 0)
    else:
        listed = select_largest(counts[:level_count], _MAX_CATEGORIES)
        colors[listed] = [get_palette_color(rank) for rank in range(len(listed))]
        layers = np.isin(codes, listed).astype(int)
    legend = [LegendEntry(labels[code], colors[code], "dot") for code in listed]
    legend += [LegendEntry("other", UNASSIGNED, "dot")] * bool(counts[colors == UNASSIGNED].any())
    legend += [LegendEntry(labels[-1], MUTED, "dot")] * bool(counts[-1])
    return RowColors(colors[codes].astype(str), layers, [labels[code] for code in codes], legend)


def _color_numbers(profile: BaseProfile, name: Hashable, numbers: np.ndarray) -> RowColors:
    variable = profile.variable(name)
    # In a sparse column, 0 means absent.
    is_sparse = profile._get_variable_index(name) < profile.source.n_sparse_variables
    is_colored = np.isfinite(numbers) & ~(is_sparse & (numbers == 0))
    colors, fractions, legend = np.full(len(numbers), MUTED), np.zeros(len(numbers)), []
    if is_colored.any():
        low, high = np.quantile(numbers[is_colored], [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
        low, high = (low, high) if low < high else (numbers[is_colored].min(), numbers[is_colored].max())
        fractions[is_colored] = (numbers[is_colored] - low) / (high - low) if low < high else 1
        colors = np.where(is_colored, get_sequential_colors(fractions), colors)
        steps = np.linspace(0, 1, _LEGEND_STEPS) if low < high else np.ones(1)
        texts = [variable.format_number(low + step * (high - low)) for step in steps]
        legend = [
            LegendEntry(*entry, "dot") for entry in zip(texts, get_sequential_colors(steps), strict=True)
        ]
    if not is_colored.all():
        legend.insert(0, LegendEntry("0" if is_sparse else variable.missing_label, MUTED, "dot"))
    layers = np.where(is_colored, 1 + np.rint(fractions.clip(0, 1) * (_LEGEND_STEPS - 1)), 0)
    texts = [
        variable.format_number(number) if np.isfinite(number) else variable.missing_label
        for number in numbers
    ]
    return RowColors(colors, layers, texts, legend)
