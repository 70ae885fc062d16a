"""The model adapter: the only code that inspects a fitted estimator. It does not load scikit-learn."""

from .base import ModelAdapter
from .kinds import adapt_model, is_estimator

__all__ = ["ModelAdapter", "adapt_model", "is_estimator"]
