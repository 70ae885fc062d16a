"""The terms of free text against scikit-learn's vectorizer alone, and multi-select cells against pandas."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

import clamix_widgets as cw

from .harness import Result, measure_seconds

N_CLUSTERS = 8


def _make_texts(labels: np.ndarray) -> pd.Series:
    """Simulate texts of 12 words with Zipf frequencies. A third of each cluster uses its own word."""
    rng = np.random.default_rng(0)
    syllables = [consonant + vowel for consonant, vowel in product("bdklmnprst", "aeo")]
    words = np.array(["".join(parts) for parts in product(syllables, repeat=3)])
    frequencies = 1 / np.arange(1, len(words) + 1)
    indices = rng.choice(len(words), (len(labels), 12), p=frequencies / frequencies.sum())
    is_marked = rng.random(len(labels)) < 1 / 3
    indices[is_marked, 0] = 1000 + labels[is_marked]
    return pd.Series([" ".join(row) for row in words[indices].tolist()])


def _make_answers(n_rows: int) -> pd.Series:
    """Simulate the cells of a multi-select question with 10 options."""
    combinations = [
        ";".join(f"Option {bit}" for bit in range(10) if mask >> bit & 1) for mask in range(1, 1024)
    ]
    return pd.Series(combinations).sample(n_rows, replace=True, random_state=0, ignore_index=True)


def run_benchmarks() -> Iterator[Result]:
    labels = np.arange(100_000) % N_CLUSTERS
    texts, answers = _make_texts(labels).to_frame("comment"), _make_answers(len(labels)).to_frame("q")
    yield Result(
        "Profile of a text column: 100k texts of 12 words",
        measure_seconds(lambda: cw.ClusterProfile(texts, labels).top_variables()),
        peer_name="CountVectorizer alone",
        peer_value=measure_seconds(
            lambda: CountVectorizer(binary=True).fit_transform(texts["comment"].tolist())
        ),
        min_ratio=1 / 1.3,
    )
    yield Result(
        "Profile of a multi-select column: 100k cells, 10 options",
        measure_seconds(lambda: cw.ClusterProfile(answers, labels).top_variables()),
        peer_name="pandas get_dummies",
        peer_value=measure_seconds(lambda: answers["q"].str.get_dummies(";").groupby(labels).mean(), 1),
    )
