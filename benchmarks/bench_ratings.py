"""OrdinalMixture against StepMix's categorical model, and Crosstab against pandas with SciPy."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency
from sklearn.exceptions import ConvergenceWarning
from stepmix import StepMix

import clamix_widgets as cw

from .harness import Result, measure_seconds

ITERATIONS = 30


def _make_ratings(n_rows: int, skip_rate: float = 0.0) -> np.ndarray:
    """Simulate ten items coded from 0 to 6, as StepMix requires."""
    items = cw.datasets.make_ratings(n_rows, skip_rate=skip_rate).filter(like="burger:")
    return items.to_numpy(dtype=float, na_value=np.nan) - 1


def _make_stepmix(measurement: str = "categorical", **options: float) -> StepMix:
    return StepMix(3, measurement=measurement, random_state=0, verbose=0, progress_bar=0, **options)


def _measure_iteration_seconds(model: cw.OrdinalMixture | StepMix, X: np.ndarray, repeats: int) -> float:
    """Return the time of a whole fit, encoding included, divided by `n_iter_`."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return measure_seconds(lambda: model.fit(X), repeats) / model.n_iter_


def run_benchmarks() -> Iterator[Result]:
    fixed_iteration_model = cw.OrdinalMixture(3, n_init=1, max_iter=ITERATIONS, tol=0)
    X = _make_ratings(50_000)
    seconds = _measure_iteration_seconds(fixed_iteration_model, X, 5)
    peer_seconds = _measure_iteration_seconds(_make_stepmix(max_iter=ITERATIONS, abs_tol=0), X, 2)
    case = "Ordinal mixture, an iteration: 50k x 10 items x 7 levels, k = 3"
    yield Result(case, 1e3 * seconds, "ms", "StepMix", 1e3 * peer_seconds, min_ratio=5)
    tenfold_seconds = _measure_iteration_seconds(fixed_iteration_model, _make_ratings(500_000), 3)
    yield Result(
        "Ordinal mixture: time at 500k rows over time at 50k", tenfold_seconds / seconds, "x", max_value=12
    )

    for case, X, measurement, n_init in [
        ("715 x 10 with skipped answers, 20 restarts", _make_ratings(715, 0.02), "categorical_nan", 20),
        ("20k x 10, 2 restarts", _make_ratings(20_000), "categorical", 2),
    ]:
        # StepMix uses OrdinalMixture's tolerance, which is looser than its own default.
        models = cw.OrdinalMixture(3, n_init=n_init), _make_stepmix(measurement, n_init=n_init, abs_tol=1e-7)
        seconds, peer_seconds = (
            measure_seconds(lambda model=model, X=X: model.fit(X), 2) for model in models
        )
        yield Result(
            f"Ordinal mixture, to convergence: {case}", seconds, "s", "StepMix", peer_seconds, min_ratio=2
        )

    for n_rows in (1000, 2_000_000):
        a, b = np.random.default_rng(0).integers(0, 8, (2, n_rows))
        seconds = measure_seconds(lambda a=a, b=b: cw.Crosstab(a, b).p_value)
        peer_seconds = measure_seconds(lambda a=a, b=b: chi2_contingency(pd.crosstab(a, b)))
        yield Result(
            f"Crosstab and test: {n_rows:,} rows", seconds, "s", "pandas, SciPy", peer_seconds, min_ratio=2
        )
