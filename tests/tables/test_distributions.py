import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.tables.schema.schema import UnseenValueWarning

AGES = pd.DataFrame({"young": [30, 5, 0], "old": [10, 15, 0]}, index=["Aston", "Brill", "Cley"])
HOMES = pd.DataFrame({"flat": [1, 8, 2], "house": [9, 2, 2]}, index=AGES.index)
SALES = pd.DataFrame(
    {
        "store": ["a", "a", "a", "b", "b", None],
        "paid": ["card", "cash", None, "cash", "cash", "card"],
        "region": ["north", "north", "north", "south", "south", "south"],
        "items": [1, 2, 3, 4, 5, 6],
    }
)


def test_tables_are_aligned_by_index():
    coast = pd.Series({"Cley": True, "Aston": False, "Brill": False})
    units = cw.Distributions({"age": AGES, "home": HOMES.iloc[::-1], "coast": coast})
    np.testing.assert_array_equal(units.to_frame()["home"], HOMES)
    assert units.to_frame()["coast"].iloc[:, 1].tolist() == [0, 0, 1]
    assert units.weights.tolist() == [[40, 10, 25], [20, 10, 15], [0, 4, 2]]


def test_unit_without_counts_has_zero_weight_on_that_variable():
    units = cw.Distributions({"age": AGES.replace(0, np.nan), "home": HOMES}, weights="equal")
    assert units.weights.tolist() == [[1, 1], [1, 1], [0, 1]]
    assert units.to_frame(shares=True)["age"].loc["Cley"].tolist() == [0, 0]


@pytest.mark.parametrize(("weights", "young"), [("counts", 35 / 60), ("equal", 0.5)])
def test_a_profile_pools_the_units_by_their_weights(weights, young):
    profile = cw.ClusterProfile(cw.Distributions({"age": AGES}, weights), [0, 1, 1])
    shares = profile.distribution(1, "age").loc["young"]
    assert (shares["share"], shares["reference"]) == pytest.approx((0.25, young))


def test_a_long_table_is_counted_within_units():
    units = cw.Distributions.from_groups(SALES.drop(columns="items"), by="store")
    assert units.to_frame()["paid"].to_numpy().tolist() == [[1, 1, 1], [0, 2, 0], [1, 0, 0]]
    assert [variable.kind == "distribution" for variable in units.variables] == [True, False]
    assert units.weights[:, 1].tolist() == [3, 2, 1]
    assert pd.isna(units.index[-1])


def test_from_groups_applies_row_weights():
    units = cw.Distributions.from_groups(SALES, by=["region", "store"], row_weights="items")
    assert list(units.columns) == ["paid"]
    assert units.to_frame()["paid"].loc["south", "b"].tolist() == [0, 9, 0]


def test_given_schema_recodes_the_categories():
    schema = cw.Distributions({"age": AGES}).schema
    units = cw.Distributions({"age": AGES[["old", "young"]].assign(infant=[3, 0, 4]), "home": HOMES})
    with pytest.warns(UnseenValueWarning, match="'age' in 7 of 67"):
        profile = cw.ClusterProfile(units, [0, 1, 1], schema=schema)
    assert profile.schema.variables == (schema["age"], units.schema["home"])
    assert profile.counts("age").tolist() == [[30, 10, 3], [5, 15, 4]]


def test_given_schema_with_other_edges_raises():
    table = pd.DataFrame({"unit": np.arange(100) % 2, "x": np.linspace(0, 1, 100)})
    coarse, fine = (cw.Distributions.from_groups(table, by="unit", bins=bins) for bins in (2, 5))
    with pytest.raises(ValueError, match="'x' is already binned"):
        cw.ClusterProfile(coarse, [0, 1], schema=fine.schema)


def test_take_does_not_modify_the_original():
    units = cw.Distributions({"age": AGES})
    assert units.take([1]).to_frame()["age"].loc["Brill"].tolist() == [5, 15]
    assert units.shape == (3, 1)


def test_html_repr_escapes_names():
    assert "<b>" not in cw.Distributions({"<b>x</b>": AGES.rename({"Aston": "<b>y</b>"})})._repr_html_()


@pytest.mark.parametrize(
    ("tables", "error", "message"),
    [
        ({"age": AGES - 6}, ValueError, "'age' has negative counts for the units 'Brill', 'Cley'"),
        ({"age": AGES.replace(5, np.inf)}, ValueError, "infinite counts for the units 'Brill'"),
        ({"age": AGES, "home": HOMES.iloc[:2]}, ValueError, r"1 only in 'age' \('Cley'\)"),
        ({"age": AGES.iloc[[0, 0]]}, ValueError, "repeats the units 'Aston'"),
        ({"age": AGES * 0}, ValueError, "no counts at all"),
        ({"age": AGES.reset_index()}, TypeError, "set_index"),
        ({"age": AGES["old"]}, ValueError, "at least one count table"),
        (AGES, TypeError, "from_groups"),
    ],
)
def test_invalid_tables_raise(tables, error, message):
    with pytest.raises(error, match=message):
        cw.Distributions(tables)


def test_invalid_options_raise():
    with pytest.raises(ValueError, match="'counts' or 'equal'"):
        cw.Distributions({"age": AGES}, weights=[1, 2, 3])
    with pytest.raises(ValueError, match="by names 'shop'"):
        cw.Distributions.from_groups(SALES, by="shop")


def test_each_option_of_a_multiselect_column_is_a_distribution():
    games = [
        "Chess, Go",
        "Chess",
        "Go, Darts",
        "Darts, Chess",
        "Go",
        "Darts",
        "Chess, Go, Darts",
        "Go, Darts",
    ] * 10
    units = cw.Distributions.from_groups(pd.DataFrame({"club": list("aabb") * 20, "games": games}), by="club")
    assert units.to_frame()["games: Chess"]["selected"].to_dict() == {"a": 20, "b": 20}
    assert cw.ClusterProfile(units, [0, 1]).specificity("rest").loc[0, "games: Darts"] == 0.75
