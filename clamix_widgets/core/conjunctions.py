"""Beam search for the conjunction of conditions on coded columns that predicts a class with the best F1."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from .significance import compute_log_likelihood_ratio

MAX_CONDITIONS = 3
MAX_NAMED_VALUES = 3
# Later conditions can only lower recall, so a partial rule is also scored with a recall-weighted F-beta.
LOOK_AHEAD_BETAS = (1.0, 3.0)
TIE_TOLERANCE = 1e-9
# A condition names a value only if it has this many rows, or this share of the class or of the other rows.
MIN_VALUE_ROWS, MIN_VALUE_SHARE = 5, 0.15
# In a column with more values, some value fits the class by chance, so each needs evidence of its own.
_MAX_UNTESTED_VALUES = 8
# The thresholds of a column are strongly correlated, and fit noise as well as about this many independent ones.
_MAX_INDEPENDENT_CUTS = 8
# The minimum likelihood ratio of a condition, before multiplying by the number that it was chosen from.
_MIN_LIKELIHOOD_RATIO = 3


@dataclass(frozen=True)
class Term:
    """A condition on `column`: a mask of allowed codes (the last is missing), and of matching rows."""

    column: int
    allowed_codes: np.ndarray
    row_mask: np.ndarray


type Conjunction = tuple[Term, ...]


def compute_f_score(
    true_positives: np.ndarray, false_positives: np.ndarray, class_weight: float, beta: float = 1.0
) -> np.ndarray:
    """Compute the F-beta score for a class whose total weight is `class_weight`."""
    return (1 + beta**2) * true_positives / (true_positives + false_positives + beta**2 * class_weight)


class ConjunctionSearch:
    """Beam search on a fixed set of rows.

    One weighted histogram of the rows that a rule covers scores every condition that could extend it.

    Parameters
    ----------
    codes : int array of shape (n_rows, n_columns)
        In `range(n_codes)`. The last code means missing.
    n_codes : int
        The number of codes, including the missing code.
    ordered : bool array of shape (n_columns,)
        A condition on an ordered column is a threshold. On a nominal column it includes or excludes a few
        codes; code 0 pools the values that a condition may not name.
    is_member : bool array of shape (n_rows,)
        The target class.
    weights : float array of shape (n_rows,)
        Row weights.
    row_counts : float array of shape (n_rows,)
        The number of observations that each row stands for, which is the evidence for a condition.
    """

    def __init__(
        self,
        codes: np.ndarray,
        n_codes: int,
        ordered: np.ndarray,
        is_member: np.ndarray,
        weights: np.ndarray,
        row_counts: np.ndarray,
    ) -> None:
        self.columns = np.ascontiguousarray(codes.T)
        self.ordered, self.is_member, self.weights = ordered, is_member, weights
        self.class_weight = float(weights[is_member].sum())
        self._class_weights = np.stack([weights * is_member, weights * ~is_member])
        self.shape = (2, codes.shape[1], n_codes)
        self.cells = codes + n_codes * (np.arange(codes.shape[1]) + codes.shape[1] * ~is_member[:, None])
        self._class_counts = np.stack([row_counts * is_member, row_counts * ~is_member])
        code_counts = np.bincount(
            self.cells.ravel(), np.repeat(row_counts, self.shape[1]), math.prod(self.shape)
        ).reshape(self.shape)
        self._value_counts = np.count_nonzero(code_counts.any(axis=0), axis=1)
        self.is_nameable = self._find_nameable_codes(code_counts)

    def find_best_rule(self, beam_width: int, penalty: float = TIE_TOLERANCE) -> Conjunction:
        """Return the best rule found. Each condition must raise F1 by at least `penalty`, and beyond chance."""
        beam: list[Conjunction] = [()]
        finalists: list[Conjunction] = []
        for depth in range(1, MAX_CONDITIONS + 1):
            betas = LOOK_AHEAD_BETAS if depth < MAX_CONDITIONS else (1.0,)
            if not beam:
                break
            histograms = self._compute_histograms(beam)
            beams = [self._extend_rules(beam, histograms, beta, beam_width) for beta in betas]
            finalists += beams[0][: max(1, beam_width // 2) if depth == MAX_CONDITIONS else 1]
            beam = list(
                {self.compute_coverage(rule).tobytes(): rule for rules in beams for rule in rules}.values()
            )
        subrules = [
            subrule
            for rule in self._refine_rules(finalists)
            for n in range(len(rule))
            for subrule in combinations(rule, n + 1)
        ]
        subrules.sort(key=lambda rule: penalty * len(rule) - self.score_rule(rule))
        return next(filter(self._is_supported, subrules), ())

    def compute_coverage(self, rule: Conjunction) -> np.ndarray:
        """Return the mask of rows that satisfy every condition of `rule`."""
        row_mask = np.ones(len(self.is_member), dtype=bool)
        for term in rule:
            row_mask &= term.row_mask
        return row_mask

    def score_rule(self, rule: Conjunction) -> float:
        """Compute the F1 score of `rule`."""
        return self.score_mask(self.compute_coverage(rule))

    def score_mask(self, row_mask: np.ndarray) -> float:
        """Compute the F1 score of predicting `row_mask`."""
        true_positives, false_positives = self._class_weights @ row_mask
        return float(compute_f_score(true_positives, false_positives, self.class_weight))

    def _find_nameable_codes(self, code_counts: np.ndarray) -> np.ndarray:
        """Return the mask, of shape (n_columns, n_codes), of the values that a condition may single out."""
        class_sizes = self._class_counts.sum(axis=1)
        sizes = code_counts.sum(axis=0)
        is_frequent = (code_counts >= MIN_VALUE_SHARE * class_sizes[:, None, None]).any(axis=0)
        log_ratios = compute_log_likelihood_ratio(
            code_counts[0], sizes, class_sizes[0] - code_counts[0], (class_sizes.sum() - sizes).clip(0)
        )
        is_associated = log_ratios > np.log(_MIN_LIKELIHOOD_RATIO * self._value_counts)[:, None]
        needs_test = ~self.ordered & (self._value_counts > _MAX_UNTESTED_VALUES)
        return (is_frequent | (sizes >= MIN_VALUE_ROWS)) & (is_associated | ~needs_test[:, None])

    def _is_supported(self, rule: Conjunction) -> bool:
        """Test whether each condition, given the others, separates the class better than the best would by chance.

        This is a minimum description length test. It stands in for cross-validation, which would repeat the search.
        """
        # A single exact condition is a fact about the table, however few rows it has.
        if len(rule) == 1 and self.score_rule(rule) > 1 - TIE_TOLERANCE:
            return True
        for index, term in enumerate(rule):
            others = self.compute_coverage(rule[:index] + rule[index + 1 :])
            kept, dropped = (self._class_counts @ (others & side) for side in (term.row_mask, ~term.row_mask))
            n_values = int(self._value_counts[term.column])
            n_named = min(np.count_nonzero(term.allowed_codes), np.count_nonzero(~term.allowed_codes))
            n_choices = (
                min(n_values - 1, _MAX_INDEPENDENT_CUTS)
                if self.ordered[term.column] or n_values <= 2
                else math.comb(n_values, min(int(n_named), n_values // 2))
            )
            log_ratio = compute_log_likelihood_ratio(kept[0], kept.sum(), dropped[0], dropped.sum())
            if log_ratio <= math.log(_MIN_LIKELIHOOD_RATIO * self.shape[1] * max(n_choices, 1)):
                return False
        return True

    def _make_term(self, column: int, allowed_codes: np.ndarray) -> Term:
        return Term(column, allowed_codes, allowed_codes.take(self.columns[column]))

    def _compute_histograms(self, rules: list[Conjunction]) -> np.ndarray:
        """Sum the covered weight, in shape (2, n_rules * n_columns, n_codes): members, then non-members."""
        histograms = []
        for rule in rules:
            rows = np.flatnonzero(self.compute_coverage(rule))
            weights = np.repeat(self.weights[rows], self.shape[1])
            cells = self.cells.take(rows, axis=0).ravel()
            histograms.append(np.bincount(cells, weights, math.prod(self.shape)).reshape(self.shape))
        return np.concatenate(histograms, axis=1, dtype=float)

    def _extend_rules(
        self, rules: list[Conjunction], histograms: np.ndarray, beta: float, beam_width: int
    ) -> list[Conjunction]:
        """Return the best rules with one more condition, deduplicated by coverage."""
        scores, allowed_codes = self._find_best_terms(histograms, beta)
        rule_by_coverage: dict[bytes, Conjunction] = {}
        for flat_index in np.argsort(-scores.round(12), axis=None, kind="stable")[: 4 * beam_width].tolist():
            parent, column = divmod(flat_index, self.shape[1])
            if scores[parent, column] < 0:
                break
            extended_rule = (*rules[parent], self._make_term(column, allowed_codes[parent, column]))
            rule_by_coverage.setdefault(self.compute_coverage(extended_rule).tobytes(), extended_rule)
            if len(rule_by_coverage) == beam_width:
                break
        return list(rule_by_coverage.values())

    def _refine_rules(self, rules: list[Conjunction]) -> list[Conjunction]:
        """Run coordinate ascent: replace each condition by the best given the others, until convergence."""
        rules = list(rules)
        n_optimal_terms = [1] * len(rules)  # The last condition was chosen given the others.
        while pending := [i for i, rule in enumerate(rules) if n_optimal_terms[i] < len(rule)]:
            candidates = self._find_best_terms(self._compute_histograms([rules[i][1:] for i in pending]), 1.0)
            for i, scores, allowed_codes in zip(pending, *candidates, strict=True):
                column, (first, *others) = int(scores.argmax()), rules[i]
                if scores[column] > self.score_rule(rules[i]) + TIE_TOLERANCE:
                    rules[i], n_optimal_terms[i] = (
                        (*others, self._make_term(column, allowed_codes[column])),
                        1,
                    )
                else:
                    rules[i], n_optimal_terms[i] = (*others, first), n_optimal_terms[i] + 1
        return rules

    def _find_best_terms(self, histograms: np.ndarray, beta: float) -> tuple[np.ndarray, np.ndarray]:
        """For each rule and column, return the score and allowed codes of the best condition to add."""
        scores, allowed_codes = np.full(histograms.shape[1], -1.0), np.zeros(histograms.shape[1:], dtype=bool)
        ordered = np.resize(self.ordered, len(scores))
        is_nameable = np.resize(self.is_nameable, allowed_codes.shape)
        has_missing = histograms[..., -1].any(axis=0) & is_nameable[:, -1]
        for column_mask, candidates in (
            (ordered, partial(self._iter_cuts, with_missing=False)),
            (ordered & has_missing, partial(self._iter_cuts, with_missing=True)),
            (~ordered, partial(self._iter_value_sets, is_nameable=is_nameable[~ordered])),
        ):
            columns = np.flatnonzero(column_mask)
            for score, codes in candidates(histograms[:, columns], beta) if len(columns) else ():
                is_better = score > scores[columns] + TIE_TOLERANCE
                scores[columns[is_better]], allowed_codes[columns[is_better]] = (
                    score[is_better],
                    codes[is_better],
                )
        return scores.reshape(-1, self.shape[1]), allowed_codes.reshape(-1, *self.shape[1:])

    def _iter_cuts(
        self, histogram: np.ndarray, beta: float, with_missing: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the best upper bound, then the best lower bound, of each ordered column."""
        cumulative = histogram[..., :-1].cumsum(axis=-1)
        for is_upper, side in enumerate((cumulative, cumulative[..., -1:] - cumulative)):
            true_positives, false_positives = side + histogram[..., -1:] if with_missing else side
            scores = compute_f_score(true_positives, false_positives, self.class_weight, beta)
            cut = scores.argmax(axis=1)
            allowed_codes = (np.greater if is_upper else np.less_equal)(
                np.arange(self.shape[2]), cut[:, None]
            )
            allowed_codes[:, -1] = with_missing
            yield scores[np.arange(len(cut)), cut], allowed_codes

    def _iter_value_sets(
        self, histogram: np.ndarray, beta: float, is_nameable: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield greedily grown sets of codes to include and to exclude, for each nominal column."""
        columns = np.arange(histogram.shape[1])
        codes = np.flatnonzero((histogram.any(axis=0) & is_nameable)[:, 1:].any(axis=0)) + 1
        if not len(codes):
            return
        weights = histogram[..., codes]
        sums = np.stack([np.zeros(weights.shape[:2]), histogram.sum(axis=-1)])
        is_named = np.zeros((2, *weights.shape[1:]), dtype=bool)
        for _ in range(MAX_NAMED_VALUES):
            for exclude, sign in enumerate((1, -1)):
                steps = sign * weights * ~is_named[exclude]
                true_positives, false_positives = sums[exclude, :, :, None] + steps
                scores = np.where(
                    is_named[exclude] | ~is_nameable[:, codes],
                    -1,
                    compute_f_score(true_positives, false_positives, self.class_weight, beta),
                )
                best_code = scores.argmax(axis=1)
                is_named[exclude, columns, best_code] = True
                sums[exclude] += steps[:, columns, best_code]
                allowed_codes = np.full((len(columns), self.shape[2]), bool(exclude))
                allowed_codes[:, codes] ^= is_named[exclude]
                yield scores[columns, best_code], allowed_codes
