"""Significance criteria on a grid. Evidence is a log-likelihood ratio, in nats."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, rel_entr

from ..arrays import BoolArray, FloatArray, IndexArray
from .grid import Grid

# With many rows every difference is significant, so a minimum effect size is also required.
MIN_ODDS_RATIO = 1.25
# About two standard deviations. The threshold is low because a unit must reach it in every projection.
MIN_UNIT_EVIDENCE = 2.0
# Added to the logarithm of the number of hypotheses, it gives a family-wise error rate below 1%.
EVIDENCE_MARGIN = 4.6


def compute_evidence(mass: NDArray, trials: NDArray | float, rate: NDArray) -> FloatArray:
    """Compute the evidence against `mass` ~ Binomial(`trials`, `rate`); 0 unless `mass` exceeds the mean."""
    expected = np.maximum(trials * rate, np.finfo(float).tiny)
    log_ratio = rel_entr(mass, expected) + rel_entr(
        np.maximum(trials - mass, 0), np.maximum(trials - expected, 1e-9)
    )
    return np.where(mass > expected * (1 + 1e-9), log_ratio, 0.0)


def exceeds_odds_ratio(mass: NDArray, trials: NDArray | float, rate: NDArray) -> BoolArray:
    """Return whether the odds of `mass` in `trials` are at least `MIN_ODDS_RATIO` times those of `rate`."""
    return (mass * (1 - rate) >= MIN_ODDS_RATIO * rate * (trials - mass)) & (
        mass > trials * rate * (1 + 1e-9)
    )


def is_overrepresented(mass: NDArray, trials: NDArray, rate: NDArray) -> BoolArray:
    """Return whether `mass` exceeds `rate * trials` by both the minimum odds ratio and evidence."""
    mask = exceeds_odds_ratio(mass, trials, rate)
    if mask.any():
        mask &= compute_evidence(mass, trials, rate) >= MIN_UNIT_EVIDENCE
    return mask


def compute_chance_rates(grid: Grid) -> FloatArray:
    """Compute each item's null rate: its marginal share, but at least the uniform share.

    A cluster's rows are absent from other clusters' cells, so they are overrepresented in the remaining
    cells. The uniform floor keeps that artefact from counting as a cluster. It cannot occur in a column of
    two cells.
    """
    return np.where(
        grid.sizes[grid.item_columns] > 2, np.maximum(grid.shares, grid.uniform_shares), grid.shares
    )


def find_overrepresented_cells(tables: FloatArray, first_items: IndexArray, rates: FloatArray) -> BoolArray:
    """Return the mask of cells in stacked two-way `tables` that are overrepresented along both axes.

    `first_items`, of shape (tables, 2), has the items of each table's first cell.
    """
    row_rates, column_rates = (
        rates[first_items[:, [side]] + np.arange(tables.shape[side + 1])] for side in (0, 1)
    )
    row_mass = tables.sum(axis=2, keepdims=True)
    mask = exceeds_odds_ratio(tables, row_mass, column_rates[:, None])
    pair, row, column = cells = np.nonzero(mask)
    mask[cells] = is_overrepresented(
        tables[cells], row_mass[pair, row, 0], column_rates[pair, column]
    ) & is_overrepresented(tables[cells], tables.sum(axis=1)[pair, column], row_rates[pair, row])
    return mask


def get_min_cluster_size(grid: Grid) -> float:
    """Return the minimum cluster size: 10 rows (at most 5% of the table), and at least 0.2% of the table."""
    return max(min(10, grid.total / 20), grid.total / 500)


def compute_search_cost(grid: Grid, first_units: IndexArray, n_units: IndexArray) -> FloatArray:
    """Compute the log of the number of possible clusters of each shape, plus `EVIDENCE_MARGIN`."""
    n_columns, n_dimensions = len(grid.sizes), first_units.shape[1]
    log_n_subspaces = (
        gammaln(n_columns + 1) - gammaln(n_dimensions + 1) - gammaln(n_columns - n_dimensions + 1)
    )
    log_n_cells = np.log(grid.sizes)[grid.item_columns[first_units]].sum(axis=1)
    return EVIDENCE_MARGIN + log_n_subspaces + log_n_cells + (n_units - 1) * np.log(2 * n_dimensions)
