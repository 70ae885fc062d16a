"""Bundled and simulated data sets. CREDITS.md in this directory lists their sources and licences."""

from .loaders import load_cars, load_pyramids, load_votes
from .planted import make_subspaces
from .ratings import make_ratings

__all__ = ["load_cars", "load_pyramids", "load_votes", "make_ratings", "make_subspaces"]
