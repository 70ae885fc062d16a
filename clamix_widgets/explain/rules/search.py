"""Search for a rule on a sample of the rows, and evaluate it on all rows."""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...core.conjunctions import TIE_TOLERANCE, ConjunctionSearch
from ...core.sampling import sample_weighted_rows
from ...core.threads import split_into_blocks
from .columns import Column
from .conditions import Condition

# Tables up to this row count are searched without sampling, with more thresholds and a wider beam.
MAX_UNSAMPLED_ROWS = 5_000
STRATUM_SAMPLE_SIZE = 2_000
# On a sample, a smaller F1 gain is noise and does not justify another condition or a longer number.
SAMPLE_F1_TOLERANCE = 0.002
# The search repeats near its last rule if one sampled non-member represents over this share of the cluster.
MAX_SAMPLE_ROW_SHARE = 0.02
MAX_ROUNDS = 3
POOL_SIZE = 100_000


class Coverage(NamedTuple):
    """The total weights of the matching members, the matching rows, the members and all rows."""

    true_positives: float
    matched_weight: float
    member_weight: float
    total_weight: float

    @property
    def f1(self) -> float:
        return (
            2 * self.true_positives / (self.matched_weight + self.member_weight)
            if self.true_positives
            else 0.0
        )


class StratifiedSampler:
    """Stratified row sampling in proportion to weight, so that rows with a large weight are always drawn."""

    def __init__(self, n_rows: int, weights: np.ndarray | None) -> None:
        self.n_rows, self.weights = n_rows, weights

    def sample_strata(self, strata: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Sample each boolean mask in `strata`. Return the row indices and the weight that each represents."""
        rows, sample_weights = zip(*map(self._sample_stratum, strata), strict=True)
        return np.concatenate(rows), np.concatenate(sample_weights)

    @cached_property
    def _pool(self) -> tuple[np.ndarray, float]:
        """A sample of the whole table that all large strata share, and the weight that each of its rows represents."""
        total = self.n_rows if self.weights is None else self.weights.sum()
        return sample_weighted_rows(self.n_rows, POOL_SIZE, self.weights), total / POOL_SIZE

    def _sample_stratum(self, stratum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.n_rows > POOL_SIZE:
            pool, row_weight = self._pool
            rows = pool[stratum[pool]]
            if len(rows) >= STRATUM_SAMPLE_SIZE:
                sample = rows[sample_weighted_rows(len(rows), STRATUM_SAMPLE_SIZE)]
                return sample, np.full(STRATUM_SAMPLE_SIZE, row_weight * len(rows) / STRATUM_SAMPLE_SIZE)
        rows = np.flatnonzero(stratum)
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        if np.count_nonzero(weights) <= STRATUM_SAMPLE_SIZE:
            return rows[weights > 0], weights[weights > 0]
        sample = rows[sample_weighted_rows(len(rows), STRATUM_SAMPLE_SIZE, weights)]
        return sample, np.full(STRATUM_SAMPLE_SIZE, weights.sum() / STRATUM_SAMPLE_SIZE)


def find_best_conditions(
    columns: list[Column], is_member: np.ndarray, sampler: StratifiedSampler, is_frequency: bool
) -> tuple[tuple[Condition, ...], Coverage]:
    """Return the conditions with the highest penalized F1 for `is_member`, and their coverage on all rows.

    If `is_frequency`, a row of weight w is the evidence of w rows.
    """
    is_sampled, weights = len(is_member) > MAX_UNSAMPLED_ROWS, sampler.weights
    penalty = SAMPLE_F1_TOLERANCE if is_sampled else TIE_TOLERANCE
    strata = [is_member, ~is_member]
    candidates = []
    for _ in range(MAX_ROUNDS):
        rows, sample_weights = (
            sampler.sample_strata(strata) if is_sampled else (np.arange(len(is_member)), weights)
        )
        row_weights = np.ones(len(rows)) if sample_weights is None else sample_weights
        row_counts = row_weights if is_frequency else (row_weights > 0).astype(float)
        conditions = _search_conditions(columns, rows, is_member[rows], row_weights, row_counts, is_sampled)
        masks = [condition.compute_mask() for condition in conditions]
        candidates += _evaluate_subsets(conditions, masks, is_member, weights)
        coverage = candidates[-1][1]
        if (
            not (is_sampled and conditions)
            or coverage.total_weight / STRATUM_SAMPLE_SIZE <= MAX_SAMPLE_ROW_SHARE * coverage.member_weight
        ):
            break
        # Oversample the non-members that fail at most one condition, since an improvement must separate those.
        failure_counts = sum(((~mask).view(np.uint8) for mask in masks), np.uint8(0))
        strata = [
            is_member,
            *(
                ~is_member & stratum
                for stratum in (failure_counts == 0, failure_counts == 1, failure_counts > 1)
            ),
        ]
    return max(candidates, key=lambda candidate: candidate[1].f1 - penalty * len(candidate[0]))


def _search_conditions(
    columns: list[Column],
    rows: np.ndarray,
    is_member: np.ndarray,
    weights: np.ndarray,
    row_counts: np.ndarray,
    is_sampled: bool,
) -> list[Condition]:
    if not columns or not weights[is_member].any() or not weights[~is_member].any():
        return []
    n_codes, beam_width, penalty = (
        (96, 3, SAMPLE_F1_TOLERANCE) if is_sampled else (min(256, len(rows) + 2), 8, TIE_TOLERANCE)
    )
    codes, lookups = zip(*(column.encode(rows, is_member, n_codes) for column in columns), strict=True)
    ordered = np.array([column.ordered for column in columns])
    search = ConjunctionSearch(np.column_stack(codes), n_codes, ordered, is_member, weights, row_counts)
    terms = sorted(
        search.find_best_rule(beam_width, penalty), key=lambda term: (term.column, term.allowed_codes[0])
    )
    masks = [term.row_mask for term in terms]
    # Use the simplest form of each condition that keeps F1 at or above min_f1.
    min_f1 = search.score_rule(tuple(terms)) - penalty
    conditions = []
    for index, term in enumerate(terms):
        column, allowed_codes = columns[term.column], term.allowed_codes.copy()
        if column.variable.missing_code == 2:
            # "Is not yes" is written "is no", followed by "(or missing)" only if that is more than a few rows.
            allowed_codes[-1] &= search.is_nameable[term.column, -1]
        candidates = list(column.iter_conditions(allowed_codes, lookups[term.column]))
        for candidate in candidates:
            masks[index] = candidate.compute_mask(rows)
            if candidate is candidates[-1] or search.score_mask(np.logical_and.reduce(masks)) >= min_f1:
                conditions.append(candidate)
                break
    return conditions


def _evaluate_subsets(
    conditions: list[Condition], masks: list[np.ndarray], is_member: np.ndarray, weights: np.ndarray | None
) -> list[tuple[tuple[Condition, ...], Coverage]]:
    """Return every subset of `conditions` with its coverage, from one count of rows by bit pattern of `masks`."""
    patterns = is_member.astype(np.uint8)
    for bit, mask in enumerate(masks, start=1):
        patterns += mask.view(np.uint8) * np.uint8(1 << bit)
    counts = np.sum(
        [
            np.bincount(patterns[rows], None if weights is None else weights[rows], 2 << len(masks))
            for rows in split_into_blocks(len(is_member))
        ],
        axis=0,
    ).reshape(-1, 2)
    size, total = float(counts[:, 1].sum()), float(counts.sum())
    subsets = []
    for length in range(len(conditions) + 1):
        for subset in combinations(range(len(conditions)), length):
            required_bits = sum(1 << index for index in subset)
            passing = counts * (np.arange(len(counts)) & required_bits == required_bits)[:, None]
            true_positives, false_positives = float(passing[:, 1].sum()), float(passing[:, 0].sum())
            subsets.append(
                (
                    tuple(conditions[i] for i in subset),
                    Coverage(true_positives, true_positives + false_positives, size, total),
                )
            )
    return subsets
