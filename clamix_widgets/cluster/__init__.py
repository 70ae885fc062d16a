"""Clustering methods, as scikit-learn estimators."""
