"""Dissimilarities, packed rows and agglomeration for the leaders method and Ward's method."""
