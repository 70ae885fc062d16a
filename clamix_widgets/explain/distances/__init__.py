"""Distances between rows and clusters: spaces, neighbourhoods, projections and typical members."""
