"""Array type aliases and array helpers that all layers share."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type BoolArray = NDArray[np.bool_]
type ArrayOrScalar = np.ndarray | np.number | float
type RowSelector = slice | np.ndarray


def safe_divide(numerator: ArrayOrScalar, denominator: ArrayOrScalar, default: float = 0.0) -> np.ndarray:
    """Divide elementwise, and return `default` where `denominator` is not positive."""
    result = np.full(np.broadcast_shapes(np.shape(numerator), np.shape(denominator)), default)
    return np.divide(numerator, denominator, out=result, where=denominator > 0)
