"""One small segmentation of shipped data for each kind of model."""

from functools import cache

import numpy as np

import clamix_widgets as cw
from clamix_widgets.cluster.registry import METHODS
from clamix_widgets.explain.build import build_profile
from clamix_widgets.explain.editing import create_segmentation
from clamix_widgets.explain.splitting import split_cluster

CAR_COLUMNS = [
    "fuel-type",
    "body-style",
    "num-of-doors",
    "length",
    "curb-weight",
    "horsepower",
    "bore",
    "price",
]
KINDS = (*METHODS, "split", "distributions")


@cache
def load_table(kind):
    if kind == "distributions":
        return cw.datasets.load_pyramids()
    if kind == "jaccard":
        return cw.datasets.load_votes().iloc[:, :8]
    if kind == "ratings":
        return cw.datasets.make_ratings(300).select_dtypes("number")
    return cw.datasets.load_cars()[CAR_COLUMNS]


@cache
def fit_profile(kind):
    method = {"split": "auto", "distributions": "leaders"}.get(kind, kind)
    return build_profile(
        load_table(kind), method=method, n_clusters=3 if METHODS[method].accepts_n_clusters else None
    )[0]


@cache
def fit_segmentation(kind):
    """Return the segmentation of `kind`, with a name, and the rows' labels by its profile."""
    profile = fit_profile("auto" if kind == "split" else kind)
    segmentation = create_segmentation(profile).rename(0, "it's \\ first")
    if kind == "split":
        profile = split_cluster(profile, segmentation.merge([1, 2], "big"), "big", 3)
        profile = split_cluster(profile, create_segmentation(profile), "big a", 2, "kmeans")
        segmentation = create_segmentation(profile).merge(["big b", "big a b"], "mixed")
    return segmentation, profile.merge(segmentation._label_mapping).labels


def add_missing_values(table, share=0.25):
    """Blank random cells of `table`, and all of its first row."""
    is_missing = np.random.default_rng(0).random(table.shape) < share
    is_missing[0] = True
    return table.mask(is_missing)
