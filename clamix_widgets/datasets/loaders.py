"""Loaders of the three bundled data sets. Each call returns a new copy."""

from pathlib import Path
from typing import Literal

import pandas as pd

lazy from ..tables.distributions import Distributions

DATA_DIRECTORY = Path(__file__).parent


def load_cars() -> pd.DataFrame:
    """Load the UCI Automobile data: 205 car models imported into the United States in 1985.

    Lengths are in inches, weights in pounds and prices in dollars. Credit: Jeffrey Schlimmer (1985),
    UCI Machine Learning Repository, CC BY 4.0.

    Returns
    -------
    DataFrame of shape (205, 26)
        18 numeric and 8 text columns; 7 have missing values.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cw.datasets.load_cars().shape
    (205, 26)
    """
    return pd.read_csv(DATA_DIRECTORY / "cars.csv")


def load_votes() -> pd.DataFrame:
    """Load 16 key votes of 1984 by the 435 members of the United States House of Representatives.

    Credit: Congressional Voting Records (1987), UCI Machine Learning Repository, CC BY 4.0.

    Returns
    -------
    DataFrame of shape (435, 17)
        `party`, then one nullable boolean column per vote: True for, False against, missing if neither.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> cw.datasets.load_votes()["party"].value_counts().to_dict()
    {'democrat': 267, 'republican': 168}
    """
    votes = pd.read_csv(DATA_DIRECTORY / "votes.csv", true_values=["y"], false_values=["n"])
    return votes.astype(dict.fromkeys(votes.columns.drop("party"), "boolean"))


def load_pyramids(weights: Literal["counts", "equal"] = "counts") -> Distributions:
    """Load the population pyramids of 237 countries and areas in 2020.

    Credit: United Nations, Department of Economic and Social Affairs, Population Division,
    World Population Prospects 2024, CC BY 3.0 IGO.

    Parameters
    ----------
    weights : {"counts", "equal"}, default="counts"
        Weight each country by its population, or weight all countries equally.

    Returns
    -------
    Distributions
        The variables `women` and `men`, each a (237, 17) table of people by age group, 0-4 to 80+.

    Examples
    --------
    >>> import clamix_widgets as cw
    >>> len(cw.datasets.load_pyramids().index)
    237
    """
    population = pd.read_csv(DATA_DIRECTORY / "pyramids.csv", index_col=["sex", "country"])
    return Distributions({sex: population.loc[sex] for sex in ("women", "men")}, weights=weights)
