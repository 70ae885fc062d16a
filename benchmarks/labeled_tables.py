"""Agreement of a clustering method with the known classes of a directory of CSV files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import adjusted_rand_score


def score_tables(directory: Path, find_labels: Callable[[pd.DataFrame, int], Any]) -> pd.Series:
    """Compute each file's adjusted Rand index. `find_labels` gets the table without `class`, and the class count."""
    scores = {}
    for path in sorted(directory.glob("*.csv")):
        table = pd.read_csv(path)
        classes = table.pop("class")
        scores[path.stem] = adjusted_rand_score(classes, find_labels(table, classes.nunique()))
    return pd.Series(scores)
