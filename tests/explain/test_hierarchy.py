import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.explain.hierarchy import compute_cluster_linkage

OPTIONS = [{"dissimilarity": f"d{number}"} for number in range(1, 7)]


@pytest.fixture(scope="module")
def cars():
    return cw.datasets.load_cars()


@pytest.mark.parametrize("options", OPTIONS)
def test_linkage_of_distributions_equals_ward_on_the_model(options):
    units = cw.datasets.load_pyramids()
    model = cw.Leaders(6, n_init=1, random_state=0, **options).fit(units)
    profile, expected = cw.ClusterProfile(units, model), cw.Ward().fit(model).linkage_
    np.testing.assert_allclose(compute_cluster_linkage(profile), expected)
    first, second = expected[0, :2].astype(int).tolist()
    merged = profile.merge({first: "both", second: "both"})
    np.testing.assert_allclose(compute_cluster_linkage(merged)[:, 2], expected[1:, 2])


@pytest.mark.parametrize("options", [*OPTIONS, {"ordered": True}])
def test_linkage_of_new_rows_is_computed_from_counts(cars, options):
    table = cars.select_dtypes(exclude="number").assign(symboling=cars["symboling"])
    model = cw.Leaders(5, n_init=1, random_state=0, variable_weights={"make": 3}, **options).fit(table)
    duplicated_linkage = compute_cluster_linkage(cw.ClusterProfile(pd.concat([table, table]), model))
    np.testing.assert_allclose(duplicated_linkage, cw.Ward().fit(model).linkage_ * [1, 1, 2, 1])


def test_linkage_of_given_labels_uses_inputs_and_level_order():
    table = pd.DataFrame({"size": np.repeat([1, 9, 2, 5], 4), "background": np.repeat(list("aabb"), 4)})
    labels = np.repeat([0, 1, 2, -1], 4)
    linkage = compute_cluster_linkage(cw.ClusterProfile(table, labels, inputs=["size"]))
    assert linkage[:, [0, 1, 3]].tolist() == [[0, 2, 2], [1, 3, 3]]


def test_one_cluster_has_no_merge(cars):
    assert compute_cluster_linkage(cw.ClusterProfile(cars, [0] * 200 + [-1] * 5)).shape == (0, 4)
