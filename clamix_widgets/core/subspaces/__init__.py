"""Subspace clustering on a grid: dense units (CLIQUE) and entropy (ENCLUS)."""
