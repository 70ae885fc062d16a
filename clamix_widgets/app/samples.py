"""The bundled datasets, each with the request that its first analysis uses."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .. import datasets
from .request import AnalysisRequest


class Sample(NamedTuple):
    title: str
    load: Callable[[], Any]
    request: AnalysisRequest


def _load_burger_ratings() -> Any:
    """Load one brand's ratings, without the columns of true styles, which would be the top variables."""
    return datasets.make_ratings().filter(regex=r"^(burger:|age|visits|gender|region)")


SAMPLES = {
    "cars": Sample("Cars of 1985", datasets.load_cars, AnalysisRequest()),
    "votes": Sample(
        "Votes in Congress", datasets.load_votes, AnalysisRequest(background=["party"], n_clusters=3)
    ),
    "ratings": Sample(
        "Brand ratings (simulated)",
        _load_burger_ratings,
        AnalysisRequest(background=["age", "visits", "gender", "region"], method="ratings"),
    ),
    # Weighted by population, the cluster with India is so large that it equals the reference.
    "pyramids": Sample(
        "Population pyramids", partial(datasets.load_pyramids, "equal"), AnalysisRequest(n_clusters=4)
    ),
}
