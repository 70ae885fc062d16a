"""Rating answers as a sparse matrix, so that the E-step needs two matrix products."""

from itertools import batched

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import FloatArray
from ..counting import combine_codes
from ..leaders.packed import PackedRows, build_indicator_matrix
from ..threads import map_threads, split_into_blocks

type Codes = NDArray[np.uint8]
# The indicator matrix of a block of rows, its transpose, and the row weights.
type _Block = tuple[sparse.csr_array, sparse.csc_array, FloatArray]

_MAX_COMBINATIONS = 4096
_ROWS_PER_COMBINATION = 16
_BLOCK_ROWS = 8192
_BLOCKS_PER_TASK = 8


def deduplicate_rows(codes: Codes, weights: FloatArray, n_levels: int) -> tuple[Codes, FloatArray]:
    """Return the distinct rows of `codes` in a canonical order, and the total weight of each."""
    item_groups = batched(codes.T, int(62 / np.log2(n_levels + 1)), strict=False)
    words = np.array([combine_codes(items, [n_levels + 1] * len(items)) for items in item_groups], np.int64)
    order = np.lexsort(words)
    words = words[:, order]
    first_indices = np.flatnonzero(np.concatenate([[True], (words[:, 1:] != words[:, :-1]).any(axis=0)]))
    return codes[order[first_indices]], np.add.reduceat(weights[order], first_indices)


class Answers:
    """Rows of answer codes in `range(n_levels)`, with `n_levels` for a skipped answer.

    Several items are packed into one code. A row then needs one lookup per pack, in a table of all answer
    combinations that is small enough to rebuild at every step.
    """

    def __init__(self, codes: Codes, weights: FloatArray, n_levels: int) -> None:
        self.codes, self.weights, self.n_levels = codes, weights, n_levels
        n_rows, self.n_items = codes.shape
        max_pack_size = min(_MAX_COMBINATIONS, n_rows // _ROWS_PER_COMBINATION)
        packed = PackedRows(list(codes.T), [n_levels + 1] * self.n_items, max_pack_size)
        # A skipped answer does not contribute to the likelihood, so its column is dropped.
        self._answers_of_combination = packed.unpack[
            :, np.arange(packed.starts[-1]) % (n_levels + 1) < n_levels
        ]
        self._combinations_of_answer = self._answers_of_combination.T.tocsr()
        self._blocks: list[_Block] = []
        for rows in split_into_blocks(n_rows, _BLOCK_ROWS):
            combinations = build_indicator_matrix(packed.codes[:, rows], packed.bounds)
            self._blocks.append((combinations, combinations.T, weights[rows]))

    def compute_log_joint(self, log_weights: FloatArray, log_p: FloatArray) -> FloatArray:
        """Compute log P(component, answers) by row, for `log_p` (n_components, n_items, n_levels)."""
        table = self._answers_of_combination @ log_p.reshape(log_weights.size, -1).T
        return np.vstack([combinations @ table for combinations, _, _ in self._blocks]) + log_weights

    def compute_expectations(
        self, log_weights: FloatArray, log_p: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Run the E-step of several mixtures, for `log_p` (n_mixtures, n_components, n_items, n_levels).

        Returns each mixture's log-likelihood, the expected size of each component, and the expected counts
        of answers, in the shape of `log_p`.
        """
        table = self._answers_of_combination @ log_p.reshape(log_weights.size, -1).T
        parts = map_threads(
            lambda blocks: _sum_block_expectations(blocks, table, log_weights),
            batched(self._blocks, _BLOCKS_PER_TASK, strict=False),
        )
        likelihoods, sizes, counts = (np.sum(part, axis=0) for part in zip(*parts, strict=True))
        return likelihoods, sizes, (self._combinations_of_answer @ counts).T.reshape(log_p.shape)


def _sum_block_expectations(
    blocks: tuple[_Block, ...], table: FloatArray, log_weights: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    likelihoods, sizes, counts = (
        np.zeros(len(log_weights)),
        np.zeros(log_weights.shape),
        np.zeros(table.shape),
    )
    for combinations, transposed, weights in blocks:
        # With the rows on the last axis, sums over components are several times faster.
        joint = np.add((combinations @ table).T, log_weights.reshape(-1, 1), order="C")
        joint = joint.reshape(*log_weights.shape, -1)
        # An in-place softmax, whose normaliser is also the likelihood.
        maxima = joint.max(axis=1)
        joint -= maxima[:, None]
        np.exp(joint, out=joint)
        total = joint.sum(axis=1)
        joint *= (weights / total)[:, None]
        likelihoods += np.einsum("mr,r->m", np.log(total) + maxima, weights)
        sizes += joint.sum(axis=2)
        counts += transposed @ joint.reshape(log_weights.size, -1).T
    return likelihoods, sizes, counts
