"""Detect findings that repeat one another, from a sample of the rows."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.arrays import safe_divide
from ...core.sampling import sample_row_indices
from .findings import Finding, FindingExtractor
from .phrases import is_term

SAMPLE_SIZE = 10_000
MIN_REPEATED_CORRELATION = 0.85


class _Signature(NamedTuple):
    """Centered unit vectors over the sample, or zeros where they do not apply.

    `mask` marks the rows that a finding on categories holds for. `ranks` holds the codes of an ordered variable,
    centered inside and outside the cluster, so that two numbers that merely both separate it are uncorrelated.
    """

    mask: np.ndarray
    ranks: np.ndarray


class RepetitionFilter:
    """Pass each finding that does not repeat an earlier one, and collect the others in `repeated`."""

    def __init__(self, extractor: FindingExtractor) -> None:
        self.repeated: list[Finding] = []
        self._extractor, self._source = extractor, extractor.profile.source
        self._rows = sample_row_indices(len(self._source.rows.cluster_codes), SAMPLE_SIZE)
        self._signatures: list[_Signature] = []

    def iter_new(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Yield the `findings` that repeat none that this filter has yielded."""
        for finding in findings:
            # A distribution has no value per row, and a sparse column costs a pass over the matrix.
            if self._source.has_row_values and finding.variable_index >= self._source.n_sparse_variables:
                signature = self._compute_signature(finding)
                if any(
                    abs(vector @ other) >= MIN_REPEATED_CORRELATION
                    for earlier in self._signatures
                    for vector, other in zip(signature, earlier, strict=True)
                ):
                    self.repeated.append(finding)
                    continue
                self._signatures.append(signature)
            yield finding

    @cached_property
    def _is_member(self) -> np.ndarray:
        is_merged = self._extractor.profile.merge_indices == self._extractor.cluster_index
        return is_merged[self._source.rows.cluster_codes[self._rows]]

    def _compute_signature(self, finding: Finding) -> _Signature:
        variable, codes = finding.variable, self._source.get_codes(finding.variable_index, self._rows)
        mask, ranks = np.zeros((2, len(codes)))
        # Terms that occur together, such as "late" and "delivery", each add meaning.
        if finding.is_about_missing or not (variable.intervals or is_term(variable)):
            is_matched = np.isin(codes, finding.codes)
            mask = is_matched - is_matched.mean()
        if variable.is_ordered and not finding.is_about_missing:
            for group in (self._is_member, ~self._is_member):
                if (has_value := group & (codes < variable.n_answer_levels)).any():
                    ranks[has_value] = codes[has_value] - codes[has_value].mean()
        return _Signature(*(safe_divide(vector, np.linalg.norm(vector)) for vector in (mask, ranks)))
