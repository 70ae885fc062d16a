"""The table of each cluster's most specific variables."""

import numpy as np
import pandas as pd

from ..core.threads import BLOCK_ROWS, split_into_blocks
from .comparison import Comparison

MAX_FEATURED_VARIABLES = 60
_SIGN_BY_DIRECTION = {"higher": 1, "lower": -1}
# Indexed by sign.
_DIRECTION_TEXTS = np.array(["", "higher", "lower"])


def build_ranking_frame(
    comparison: Comparison, clusters: pd.Index, names: pd.Index, n: int, adjusted: bool, direction: str | None
) -> pd.DataFrame:
    """Build the result of `ClusterProfile.top_variables`. `names` holds the name of each variable."""
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"n must be an integer of at least 1; got {n!r}.")
    if direction not in (None, *_SIGN_BY_DIRECTION):
        raise ValueError(f"direction must be 'higher', 'lower' or None; got {direction!r}.")
    # Chance has the largest temporary arrays, so computing it first lowers the peak memory.
    chance, directions = comparison.chance, comparison.direction

    top: list[np.ndarray] = []
    for rows in split_into_blocks(len(clusters), max(1, BLOCK_ROWS // 2 // len(names))):
        block = comparison.compute_adjusted(rows) if adjusted else comparison.specificity[rows]
        if direction is not None:
            block = np.where(directions[rows] == _SIGN_BY_DIRECTION[direction], block, -np.inf)
        top += [select_top_indices(row, n) for row in comparison.keep_best_options(block)]
    cells = np.repeat(np.arange(len(top)), list(map(len, top))), np.concatenate(top)
    ranks = np.concatenate([np.arange(len(indices)) for indices in top])
    rank_level = pd.RangeIndex(1, max(map(len, top)) + 1)
    return pd.DataFrame(
        {
            "variable": names.take(cells[1]),
            "specificity": comparison.specificity[cells],
            "chance": chance[cells],
            "adjusted": comparison.compute_adjusted(cells),
            "direction": _DIRECTION_TEXTS[directions[cells]],
        },
        pd.MultiIndex([clusters, rank_level], [cells[0], ranks], names=[clusters.name, "rank"]),
    )


def select_featured_indices(comparison: Comparison) -> list[int]:
    """Select each cluster's most specific columns of a sparse matrix, and all other variables."""
    source, n_features = comparison.source, comparison.source.n_sparse_variables
    n = max(MAX_FEATURED_VARIABLES // len(source.clusters), 1)
    top = [select_top_indices(scores[:n_features], n) for scores in comparison.adjusted]
    return [*np.unique(np.concatenate(top)).tolist(), *range(n_features, len(source.variables))]


def select_top_indices(scores: np.ndarray, n: int) -> np.ndarray:
    """Return the indices of the `n` highest `scores` above -inf. Ties keep the order of the table."""
    threshold = np.partition(scores, -n)[-n] if n < len(scores) else -np.inf
    candidates = np.flatnonzero((scores >= threshold) & (scores > -np.inf))
    return candidates[np.argsort(-scores[candidates], kind="stable")[:n]]
