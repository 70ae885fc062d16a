"""Sparse matrices, which are counted without a dense copy."""
