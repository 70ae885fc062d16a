"""Subspace clustering: clusters in a few columns, or along a few directions."""
