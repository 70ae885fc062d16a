"""The simulated table that the benchmarks share."""

import numpy as np
import pandas as pd


def make_mixed_table(n_rows: int, n_columns: int = 25, n_groups: int = 25) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate skewed numeric, categorical and boolean columns in overlapping groups, with the labels."""
    rng = np.random.default_rng(0)
    groups = rng.integers(n_groups, size=n_rows)
    columns = {}
    for column in range(n_columns):
        latent = rng.normal(0, 0.7, n_groups)[groups] + rng.standard_normal(n_rows)
        if column % 2 == 0:
            columns[f"number{column}"] = np.exp(latent)
        elif column % 6 == 1:
            columns[f"flag{column}"] = latent > 0.3
        else:
            codes = np.clip(1.5 * latent + 4, 0, 7).astype(np.int8)
            columns[f"category{column}"] = pd.Categorical.from_codes(codes, list("abcdefgh"))
    return pd.DataFrame(columns), groups
