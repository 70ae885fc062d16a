"""The terms of free text, as background variables. They depend on the clusters, unlike the rest of a schema."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy import sparse
lazy from scipy.special import xlogy
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from .indicators import TERM_PATTERN, Indicators, read_terms
from .options import Option, OptionSet
from .schema import EncodedTable, make_names_distinct
from .variables import build_option_variable

MIN_TERM_ROWS = 5
MAX_TERMS_PER_CLUSTER = 5
MAX_TERMS = 200
# The probability that text unrelated to the clusters has any specific term.
_SIGNIFICANCE_LEVEL = 0.05
# scikit-learn's stop words include these, which are often the subject of a comment.
_CONTENT_WORDS = {"amount", "bill", "call", "detail", "empty", "fire", "interest", "system", "thick", "thin"}
_CONTRACTIONS = {"ll", "ve"}


def add_specific_terms(
    encoded: EncodedTable, frame: pd.DataFrame, cluster_codes: np.ndarray, n_clusters: int
) -> EncodedTable:
    """Add a variable for each cluster's most specific terms in each text column of `frame`.

    A text column without such terms stays excluded. Terms that an earlier call added are replaced.
    """
    base = encoded.without_terms or encoded
    names = [name for name in base.schema.text_columns if name in frame.columns]
    if not names:
        return base
    variables, codes, excluded = list(base.variables), list(base.codes), dict(base.excluded)
    for name in names:
        if name not in base.vocabularies:
            base.vocabularies[name] = _build_vocabulary(frame[name])
        terms, indicators = base.vocabularies[name]
        option_set = OptionSet("terms", (name,), _get_title(frame, name), "", len(terms))
        for index in _select_terms(indicators, cluster_codes, n_clusters) if terms else ():
            variable = build_option_variable(
                f"{name}: {terms[index]}", Option(terms[index], option_set, terms[index])
            )
            variables.append(replace(variable, background_reason="free text"))
            codes.append(indicators.get_codes(index))
            excluded.pop(name, None)
    return EncodedTable(
        make_names_distinct(variables, frame.columns), tuple(codes), base.index, excluded, base.unseen, base
    )


def _get_title(frame: pd.DataFrame, name: Hashable) -> str:
    return str(frame.attrs.get("questions", {}).get(name) or name)


def _build_vocabulary(column: pd.Series) -> tuple[list[str], Any]:
    """Return the terms that at least MIN_TERM_ROWS rows hold, and their `Indicators`."""
    vectorizer = CountVectorizer(token_pattern=TERM_PATTERN, min_df=MIN_TERM_ROWS)
    try:
        indicators = read_terms(column, vectorizer)
    except ValueError:  # No term is frequent enough.
        return [], None
    # Filtering the vocabulary is faster than filtering every token.
    tokens, stop_words = (
        vectorizer.get_feature_names_out(),
        (ENGLISH_STOP_WORDS | _CONTRACTIONS) - _CONTENT_WORDS,
    )
    indices = [index for index, token in enumerate(tokens) if token.isalpha() and token not in stop_words]
    return tokens[indices].tolist(), replace(indicators, matrix=indicators.matrix[:, indices])


def _select_terms(indicators: Indicators, cluster_codes: np.ndarray, n_clusters: int) -> list[int]:
    """Select, for each cluster, the terms whose share most exceeds the overall share, among significant ones."""
    matrix = indicators.matrix
    term_counts, n_terms = np.diff(matrix.indptr), matrix.shape[1]
    coordinates = cluster_codes[matrix.indices], np.repeat(np.arange(n_terms), term_counts)
    counts = sparse.csr_array((np.ones(matrix.nnz), coordinates), (n_clusters, n_terms))
    sizes = np.bincount(cluster_codes[indicators.is_answered], minlength=n_clusters)
    n_answered = int(sizes.sum())
    # The tail probability is at most exp(-log likelihood ratio), and is multiplied by the number of tests.
    min_log_ratio = math.log(n_clusters * n_terms / _SIGNIFICANCE_LEVEL)
    max_terms = min(max(MAX_TERMS // n_clusters, 1), MAX_TERMS_PER_CLUSTER)
    selected: set[int] = set()
    for size, start, stop in zip(sizes.tolist(), counts.indptr[:-1], counts.indptr[1:], strict=True):
        terms, inside = counts.indices[start:stop], counts.data[start:stop]
        overall = term_counts[terms]
        log_ratios = _compute_log_likelihood(inside, size) - _compute_log_likelihood(overall, n_answered)
        log_ratios += _compute_log_likelihood(overall - inside, n_answered - size)
        differences = inside / max(size, 1) - overall / n_answered
        candidates = np.flatnonzero((log_ratios > min_log_ratio) & (differences > 0))
        order = np.argsort(-differences[candidates], kind="stable")
        selected.update(terms[candidates[order[:max_terms]]].tolist())
    return sorted(selected)


def _compute_log_likelihood(successes: np.ndarray, n_trials: int) -> np.ndarray:
    """Compute the maximized Bernoulli log-likelihood."""
    failures = n_trials - successes
    return xlogy(successes, successes) + xlogy(failures, failures) - xlogy(n_trials, n_trials)
