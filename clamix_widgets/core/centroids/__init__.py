"""Distances, centres and the steps of a K-centroids fit."""
