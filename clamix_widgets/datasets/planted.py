"""Simulated subspace clusters in uniform noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def make_subspaces(
    n_rows: int = 3000,
    n_columns: int = 30,
    dimensions: Sequence[int] = (3, 4, 5),
    share: float = 0.15,
    spread: float = 0.03,
    random_state: int | None = 0,
) -> tuple[pd.DataFrame, pd.Series, list[tuple[str, ...]]]:
    """Simulate uniform noise in [0, 1] with clusters that are each concentrated in a few columns.

    Parameters
    ----------
    n_rows : int, default=3000
        The number of rows.
    n_columns : int, default=30
        The number of columns.
    dimensions : sequence of int, default=(3, 4, 5)
        The number of columns of each cluster. No two clusters have a column in common.
    share : float, default=0.15
        Each cluster's share of the rows.
    spread : float, default=0.03
        The standard deviation of each cluster in the columns of its subspace.
    random_state : int or None, default=0
        The seed. None gives a different table on each call.

    Returns
    -------
    table : DataFrame of shape (n_rows, n_columns)
        The columns are named "x0", "x1", and so on.
    labels : Series of shape (n_rows,)
        Each row's cluster, or -1 for noise.
    subspaces : list of tuple
        The column names of each cluster.

    Examples
    --------
    >>> table, labels, subspaces = make_subspaces(200, 8, dimensions=[2, 3])
    >>> table.shape, [len(subspace) for subspace in subspaces]
    ((200, 8), [2, 3])
    """
    if sum(dimensions) > n_columns:
        raise ValueError(f"dimensions add up to {sum(dimensions)}, which is more than n_columns={n_columns}.")
    if not 0 <= share * len(dimensions) <= 1:
        raise ValueError(f"{len(dimensions)} clusters cannot each have share={share} of the rows.")
    rng = np.random.default_rng(random_state)
    values = rng.random((n_columns, n_rows))
    names = [f"x{column}" for column in range(n_columns)]
    labels = np.full(n_rows, -1)
    cluster_size = int(share * n_rows)
    labels[: cluster_size * len(dimensions)] = np.repeat(np.arange(len(dimensions)), cluster_size)
    rng.shuffle(labels)
    subspaces = []
    for cluster, columns in enumerate(np.split(rng.permutation(n_columns), np.cumsum(dimensions))[:-1]):
        centers = rng.uniform(0.15, 0.85, (len(columns), 1))
        values[np.ix_(columns, labels == cluster)] = rng.normal(
            centers, spread, (len(columns), cluster_size)
        ).clip(0, 1)
        subspaces.append(tuple(names[column] for column in sorted(columns)))
    return pd.DataFrame(values.T, columns=names), pd.Series(labels, name="planted"), subspaces
