"""Markers of a sparse matrix of expression values. This takes about a minute."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

import clamix_widgets as cw

from .harness import Result, measure_peak_megabytes, measure_seconds

N_COLUMNS = 20_000
N_CLUSTERS = 20
VALUES_PER_ROW = 1_000
# scanpy's rank_genes_groups t-test on 50,000 rows, timed on the reference machine. It needs Python 3.14.
SCANPY_SECONDS = 1.7


def make_expression_matrix(n_rows: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Return log-normalized counts with unequal column frequencies, and labels with ten markers each."""
    rng = np.random.default_rng(0)
    labels, frequencies = np.arange(5_000) % N_CLUSTERS, rng.lognormal(0, 1.2, N_COLUMNS)
    blocks = []
    for cluster in range(N_CLUSTERS):
        rates = frequencies * VALUES_PER_ROW * 1.1 / frequencies.sum()
        rates[10 * cluster : 10 * cluster + 10] = 3
        blocks.append(
            sparse.csr_array(rng.poisson(rates, (len(labels) // N_CLUSTERS, N_COLUMNS)), dtype=np.float32)
        )
    rows = rng.integers(0, len(labels), n_rows)
    matrix = sparse.vstack(blocks, format="csr")[rows]
    matrix.data *= np.repeat(rng.lognormal(0, 0.3, n_rows).astype(np.float32), np.diff(matrix.indptr))
    np.log1p(matrix.data, out=matrix.data)
    return matrix, np.sort(labels)[rows]


def measure_size(n_rows: int) -> Iterator[Result]:
    matrix, labels = make_expression_matrix(n_rows)
    case = f"Sparse: {n_rows:,} x {N_COLUMNS:,}, {matrix.nnz / 1e6:.0f}M non-zeros"
    names = [f"gene {index}" for index in range(N_COLUMNS)]

    def find_markers() -> None:
        markers = cw.ClusterProfile(matrix, labels, feature_names=names).top_variables(10, direction="higher")
        assert set(markers.loc[0, "variable"]) == set(names[:10])

    seconds = measure_seconds(find_markers)
    if n_rows == 50_000:
        yield Result(f"{case}, profile and markers", seconds, "s", "scanpy, as recorded", SCANPY_SECONDS, 3)
    else:
        yield Result(f"{case}, profile and markers", seconds)
    megabytes = (matrix.data.nbytes + matrix.indices.nbytes) / 1e6
    yield Result(
        f"{case}, extra memory", measure_peak_megabytes(find_markers), "MB", "the matrix", megabytes, 1
    )

    explorer = cw.explore(matrix, labels, feature_names=names)
    # In a kernel, the rules of the neighboring clusters are found while it is idle.
    for cluster in (1, 2, 3):
        explorer.profile.rule(cluster)
    clusters = iter(range(1, N_CLUSTERS))
    for state, max_value in (("prefetched", 100), ("not prefetched", None)):
        seconds = measure_seconds(lambda: setattr(explorer.selection, "cluster", next(clusters)))
        yield Result(f"{case}, a click in Python, rule {state}", 1000 * seconds, "ms", max_value=max_value)
    explorer.close()


def run_benchmarks() -> Iterator[Result]:
    for n_rows in (5_000, 50_000, 150_000):
        yield from measure_size(n_rows)
