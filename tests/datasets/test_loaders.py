import numpy as np
import pytest

import clamix_widgets as cw


def test_cars_match_published_shape_and_missing_counts():
    cars = cw.datasets.load_cars()
    assert cars.shape == (205, 26)
    assert cars.select_dtypes("number").shape[1] == 18
    assert cars.isna().sum()[lambda missing_counts: missing_counts > 0].to_dict() == {
        "normalized-losses": 41,
        "num-of-doors": 2,
        "bore": 4,
        "stroke": 4,
        "horsepower": 2,
        "peak-rpm": 2,
        "price": 4,
    }
    assert (cars["price"].min(), cars["price"].max()) == (5118, 45400)


def test_votes_are_nullable_booleans():
    votes = cw.datasets.load_votes()
    assert votes.shape == (435, 17)
    assert (votes.dtypes.iloc[1:] == "boolean").all()
    assert votes.isna().sum().sum() == 392
    assert votes["crime"].sum() == 248


def test_pyramids_sum_to_world_population():
    pyramids = cw.datasets.load_pyramids()
    assert [variable.name for variable in pyramids.variables] == ["women", "men"]
    assert [len(variable.labels) for variable in pyramids.variables] == [17, 17]
    assert len(pyramids.index) == 237
    # The source's own figure for the world; a region left among the countries would be counted twice.
    assert sum(counts.sum() for counts in pyramids.counts) == pytest.approx(7_887_001_296, rel=1e-6)


def test_pyramids_accept_equal_weights():
    assert np.ptp(cw.datasets.load_pyramids(weights="equal").weights) == 0


def test_each_call_returns_a_new_copy():
    cars = cw.datasets.load_cars()
    cars.loc[0, "price"] = -1
    assert cw.datasets.load_cars().loc[0, "price"] == 13495
