"""Neural gas: a centroid method that depends little on where it starts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray, IndexArray
from ..core.centroids.assignment import PreparedRows
from ..core.centroids.families import Family
from ..core.centroids.fit import anneal_centers
from .checks import check_count
from .kcca import KCCA


class NeuralGas(KCCA):
    """Neural gas: each row updates every centre, with a weight that decays with the centre's rank.

    A row updates its centre of rank r (from 0) with the weight exp(−r / λ), and λ decays geometrically from
    `n_clusters` / 4 to 0.1. Each step draws a batch of 256 rows by weight (16 a cluster, if that is more).
    The centres are then refined on all rows, as in `KCCA`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    family : str or Family, default="kmeans"
        As in `KCCA`. A custom centre function must use its weights.
    n_steps : int, default=200
        The number of annealing steps.
    init : {"k-means++", "random"} or array of shape (n_clusters, n_features), default="k-means++"
        The initial centres, as in `KCCA`.
    n_init : int, default=3
        The number of initializations.
    max_iter : int, default=300
        The maximum number of iterations after annealing.
    random_state : int, RandomState or None, default=0
        The seed of the initialization and the batches.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, mean_distance_, n_iter_, family_
        As in `KCCA`.

    Examples
    --------
    >>> X = [[0, 0], [0, 2], [10, 0], [10, 2]]
    >>> NeuralGas(n_clusters=2, random_state=0).fit(X).mean_distance_
    1.0
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        family: str | Family = "kmeans",
        n_steps: int = 200,
        init: str | ArrayLike = "k-means++",
        n_init: int = 3,
        max_iter: int = 300,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            n_clusters, family=family, init=init, n_init=n_init, max_iter=max_iter, random_state=random_state
        )
        self.n_steps = n_steps

    def _refine_centers(
        self, rows: PreparedRows, centers: FloatArray, draw: Callable[[int], IndexArray]
    ) -> FloatArray:
        n_steps, batch_size = check_count("n_steps", self.n_steps), max(256, 16 * len(centers))
        batches = draw(n_steps * batch_size).reshape(n_steps, batch_size)
        return anneal_centers((rows.X[batch] for batch in batches), n_steps, centers, rows.family)
