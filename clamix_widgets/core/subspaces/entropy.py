"""The level-wise search for subspaces of low entropy or high interest (ENCLUS). Entropies are in bits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb, log, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, kl_div, xlogy

from ..arrays import FloatArray, IndexArray
from .apriori import SearchTooLargeError, Track, generate_candidates
from .bitsets import RowSets
from .chance import EVIDENCE_MARGIN, compute_chance_rates, find_overrepresented_cells, get_min_cluster_size
from .grid import TOLERANCE, Grid, Subspace, compute_cell_indices, stack_pair_tables

# Two columns are linked if overrepresented cells contribute this share of their interest...
MIN_OVERREPRESENTED_SHARE = 0.1
# ...and their interest is this share of the strongest link of either column.
MIN_LINK = 1 / 3
# Without `max_entropy`, weak links are dropped until at most this many cliques of 3 or more columns remain.
MAX_LINKED_SUBSPACES = 1000
_MAX_JOINS = 100 * MAX_LINKED_SUBSPACES
# The link test is lenient because a subspace needs a link for every pair. A reported pair is tested strictly.
_LINK_STRICTNESS = 2.5


@dataclass(frozen=True)
class EntropyScore:
    """A subspace's entropy and interest, over the rows with a value in all its columns (their `mass`)."""

    subspace: Subspace
    entropy: float
    interest: float
    mass: float


def compute_entropy(mass: NDArray) -> float:
    """Compute the entropy of the distribution proportional to `mass`; 0 if all of `mass` is 0."""
    mass = mass[mass > 0]
    total = mass.sum()
    return max(float((log(total) - xlogy(mass, mass).sum() / total) / log(2)), 0.0) if total else 0.0


def compute_joint_entropy(
    codes: Sequence[NDArray], sizes: Sequence[int], weights: FloatArray | None
) -> float:
    cells, size = compute_cell_indices(codes, sizes)
    return compute_entropy(np.bincount(cells, weights, size))


class EntropyScorer:
    """Computes the entropy and interest of a grid's subspaces."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.column_entropies = np.array(
            [compute_entropy(shares) for shares in np.split(grid.shares, grid.offsets[1:])]
        )

    def score_subspace(self, subspace: Subspace) -> EntropyScore:
        codes, weights = self.grid.select_complete_rows(subspace)
        has_all_rows = len(codes[0]) == self.grid.n_rows
        return self._score_codes(
            subspace,
            codes,
            weights,
            float(self.column_entropies[list(subspace)].sum()) if has_all_rows else None,
        )

    def _score_codes(
        self,
        subspace: Subspace,
        codes: Sequence[NDArray],
        weights: FloatArray | None,
        marginal_entropy: float | None,
    ) -> EntropyScore:
        joint = compute_joint_entropy(codes, self.grid.sizes[list(subspace)].tolist(), weights)
        if marginal_entropy is None:
            marginal_entropy = sum(compute_entropy(np.bincount(column, weights)) for column in codes)
        mass = len(codes[0]) if weights is None else weights.sum()
        return EntropyScore(subspace, joint, max(marginal_entropy - joint, 0.0), float(mass))

    def score_pairs(self, pairs: IndexArray, tables: FloatArray) -> Iterator[EntropyScore]:
        """Score `pairs` of columns from their stacked contingency `tables`."""
        mass = tables.sum(axis=(1, 2))
        shares = tables / np.maximum(mass, np.finfo(float).tiny)[:, None, None]
        joint = entr(shares).sum(axis=(1, 2)) / log(2)
        marginal_entropy = sum(entr(shares.sum(axis=axis)).sum(axis=1) for axis in (1, 2)) / log(2)
        statistics = np.column_stack([joint, marginal_entropy - joint, mass]).clip(0).tolist()
        return (
            EntropyScore(tuple(pair), *values)
            for pair, values in zip(pairs.tolist(), statistics, strict=True)
        )

    def is_above_chance(self, score: EntropyScore, strictness: float) -> bool:
        """Return whether the interest has a p-value below exp(-strictness) under independent columns."""
        to_nats = score.mass * log(2)
        nats = score.interest * to_nats
        sizes = self.grid.sizes[list(score.subspace)].astype(float)
        # `2 * nats` is approximately chi-square. Its mean is below twice the degrees of freedom even on a
        # sparse grid, so with many rows most subspaces need no permutation test.
        if nats >= _compute_tail_bound(float(sizes.prod() - (sizes - 1).sum() - 1), strictness, 1):
            return True
        if nats < strictness:
            return False
        n_shuffles = 4 if len(score.subspace) == 2 else 1
        chance = np.mean(list(self._iter_shuffled_interests(score.subspace, n_shuffles))) * to_nats
        return nats >= _compute_tail_bound(max(chance, 0.5), strictness, 1 + 1 / n_shuffles)

    def _iter_shuffled_interests(self, subspace: Subspace, n_shuffles: int) -> Iterator[float]:
        codes, weights = self._shuffled_grid.select_complete_rows(subspace)
        # The rows are shuffled, so rotating each column by a different offset is equivalent to permuting it.
        step = max(len(codes[0]) // (len(codes) * n_shuffles + 1), 1)
        for shuffle in range(1, n_shuffles + 1):
            rotated = [np.roll(column, dimension * shuffle * step) for dimension, column in enumerate(codes)]
            yield self._score_codes(subspace, rotated, weights, None).interest

    @cached_property
    def _shuffled_grid(self) -> Grid:
        grid = self.grid
        order = np.random.default_rng(0).permutation(grid.n_rows)
        weights = None if grid.weights is None else grid.weights[order]
        return grid.with_rows([codes.take(order) for codes in grid.codes], weights)


def _compute_tail_bound(mean: float, strictness: float, inflation: float) -> float:
    """Bound the upper exp(-strictness) quantile of half a chi-square with `mean` (Laurent and Massart)."""
    return mean + sqrt(2 * mean * strictness * inflation) + strictness


def find_low_entropy_subspaces(
    scorer: EntropyScorer,
    max_entropy: float,
    max_dimensions: int,
    limit: int,
    track: Track,
) -> list[EntropyScore]:
    """Find each non-empty subspace whose entropy, and that of its projections, is at most `max_entropy`.

    Raises `SearchTooLargeError` before scoring more than `limit` subspaces.
    """
    grid, bound = scorer.grid, max_entropy + TOLERANCE
    _check_min_search_size(scorer, bound, max_dimensions, limit)
    level = [
        scorer.score_subspace((column,))
        for column in np.flatnonzero(scorer.column_entropies <= bound).tolist()
    ]
    accepted, columns, budget = list(level), np.arange(len(grid.sizes)), limit - len(level)
    for k in range(2, max_dimensions + 1):
        if not level:
            break
        candidates, _ = generate_candidates(np.array([score.subspace for score in level]), columns, budget)
        budget -= len(candidates)
        subspaces = list(map(tuple, candidates.tolist()))
        if k == 2 and len(level) == len(columns):
            scores = (
                m for stack in stack_pair_tables(grid.iter_pair_tables()) for m in scorer.score_pairs(*stack)
            )
        else:
            scores = (scorer.score_subspace(subspace) for subspace in subspaces)
        scores = track(scores, f"Subspaces of {k} dimensions", len(subspaces))  # type: ignore[assignment]
        level = [score for score in scores if score.entropy <= bound and score.mass > 0]
        accepted += level
    return accepted


def _check_min_search_size(scorer: EntropyScorer, bound: float, max_dimensions: int, limit: int) -> None:
    """Raise `SearchTooLargeError` early if the subspaces accepted by subadditivity exceed `limit`."""
    if scorer.grid.has_missing.any():
        return
    columns = np.arange(len(scorer.column_entropies))
    level, budget = columns[:, None], limit - len(columns)
    for _ in range(2, max_dimensions + 1):
        level = level[
            np.minimum(scorer.column_entropies[level].sum(axis=1), np.log2(scorer.grid.n_rows)) <= bound
        ]
        if not len(level):
            return
        level, _ = generate_candidates(level, columns, budget)
        budget -= len(level)


def find_interesting_subspaces(
    scorer: EntropyScorer, max_dimensions: int, track: Track
) -> tuple[list[EntropyScore], float]:
    """Find the maximal subspaces whose columns are pairwise linked and whose interest is above chance.

    Also returns the minimum link strength used, relative to a column's strongest link.
    """
    links = list(_iter_dependent_pairs(scorer, track)) if max_dimensions > 1 else []
    if not links:
        return [], MIN_LINK
    columns = np.arange(len(scorer.column_entropies))
    pairs = np.array([link.subspace for link in links])
    # Subtract the finite-sample bias, which would favour columns with many cells.
    bias = (scorer.grid.sizes[pairs] - 1).prod(axis=1) / (
        2 * log(2) * np.array([link.mass for link in links])
    )
    interest = np.array([link.interest for link in links])
    interest -= np.minimum(bias, interest / 2)
    strongest = np.zeros(len(columns))
    np.maximum.at(strongest, pairs, interest[:, None])
    strength = interest / strongest[pairs].min(axis=1)
    ranked = np.argsort(-strength, kind="stable")
    n_allowed = n_links = int((strength >= MIN_LINK).sum())
    while not _is_within_clique_limit(pairs[ranked[:n_links]], columns, max_dimensions):
        n_links = int(n_links * 0.9)

    strictness = EVIDENCE_MARGIN + log(comb(len(columns), 2))
    significant_pairs = {link.subspace for link in links if scorer.is_above_chance(link, strictness)}
    maximal_subspaces = [
        subspace
        for subspace in _iter_maximal_subspaces(scorer, pairs[ranked[:n_links]], max_dimensions, track)
        if len(subspace) > 2 or subspace in significant_pairs
    ]
    scores = [
        scorer.score_subspace(subspace)
        for subspace in track(maximal_subspaces, "Entropies", len(maximal_subspaces))
    ]
    return scores, MIN_LINK if n_links == n_allowed else float(strength[ranked[n_links - 1]])


def _iter_maximal_subspaces(
    scorer: EntropyScorer, level: IndexArray, max_dimensions: int, track: Track
) -> Iterator[Subspace]:
    """Extend linked pairs level by level, and yield the subspaces that have no extension."""
    grid, row_sets = scorer.grid, RowSets(scorer.grid)
    while len(level) and level.shape[1] < max_dimensions:
        candidates, parents = generate_candidates(level, np.arange(len(grid.sizes)), _MAX_JOINS)
        is_accepted = row_sets.compute_complete_mass(grid.missing_items[candidates]) >= get_min_cluster_size(
            grid
        )
        # Population interest never decreases when a column is added, and larger grids are too sparse to test.
        # So only triples, whose links were tested leniently, are tested.
        if candidates.shape[1] == 3:
            for triple in track(
                np.flatnonzero(is_accepted), "Subspaces of 3 dimensions", int(is_accepted.sum())
            ):
                score = scorer.score_subspace(tuple(candidates[triple].tolist()))
                is_accepted[triple] = scorer.is_above_chance(score, EVIDENCE_MARGIN)
        yield from map(tuple, np.delete(level, parents[is_accepted].ravel(), axis=0).tolist())
        level = candidates[is_accepted]
    yield from map(tuple, level.tolist())


def _iter_dependent_pairs(scorer: EntropyScorer, track: Track) -> Iterator[EntropyScore]:
    grid = scorer.grid
    n_pairs = comb(len(grid.sizes), 2)
    rates = compute_chance_rates(grid)
    for pairs, tables in stack_pair_tables(
        track(grid.iter_pair_tables(), "Subspaces of 2 dimensions", n_pairs)
    ):
        cells = find_overrepresented_cells(tables, grid.offsets[pairs], rates)
        has_candidates = cells.any(axis=(1, 2))
        pairs, tables, cells = pairs[has_candidates], tables[has_candidates], cells[has_candidates]
        rows = tables.sum(axis=2, keepdims=True)
        divergence = kl_div(
            tables, rows / rows.sum(axis=1, keepdims=True) * tables.sum(axis=1, keepdims=True)
        )
        is_concentrated = (divergence * cells).sum(axis=(1, 2)) >= MIN_OVERREPRESENTED_SHARE * divergence.sum(
            axis=(1, 2)
        )
        for score in scorer.score_pairs(pairs[is_concentrated], tables[is_concentrated]):
            if scorer.is_above_chance(score, _LINK_STRICTNESS):
                yield score


def _is_within_clique_limit(level: IndexArray, columns: IndexArray, max_dimensions: int) -> bool:
    n_cliques = 0
    try:
        while len(level) and level.shape[1] < max_dimensions and n_cliques <= MAX_LINKED_SUBSPACES:
            level, _ = generate_candidates(level, columns, _MAX_JOINS)
            n_cliques += len(level)
    except SearchTooLargeError:
        return False
    return n_cliques <= MAX_LINKED_SUBSPACES
