"""Numerical algorithms on NumPy and SciPy arrays."""
