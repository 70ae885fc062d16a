import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clamix_widgets as cw
from clamix_widgets.charts.mosaic import MAX_GROUPS, SHADES, build_mosaic_chart, get_shade_indices
from tests.scenes import assert_readable, get_texts

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CARS = cw.datasets.load_cars()
RNG = np.random.default_rng(0)
LONG_LABELS = pd.Series(RNG.zipf(1.5, 3000) % 9).map(
    "A very long answer to a question on which people differ, no. {}".format
)
CROSSTABS = {
    "cars": cw.Crosstab("make", "body-style", data=CARS),
    "transposed": cw.Crosstab("body-style", "make", "width", data=CARS),
    "long names": cw.Crosstab(LONG_LABELS, LONG_LABELS.to_numpy()[::-1]),
    "many groups": cw.Crosstab(*(RNG.zipf(1.2, (2, 20_000)) % 200)),
    "one cell": cw.Crosstab([0], [0]),
    "extreme weights": cw.Crosstab([0, 0, 1, 2], list("abbc"), [1e9, 1, 1, 1e-6]),
}


def get_tiles(scene):
    return {target.key["tile"]: target for target in scene.targets if target.key}


@pytest.mark.parametrize("width", [320, 600, 1300])
@pytest.mark.parametrize("case", CROSSTABS)
def test_mosaic_has_no_clipped_or_overlapping_text(case, width):
    assert_readable(build_mosaic_chart(CROSSTABS[case], width))


def test_shade_thresholds_are_two_and_four():
    residuals = np.array([-9, -4, -3.9, -2, -1.9, 0, 1.9, 2, 3.9, 4, 9])
    assert get_shade_indices(residuals).tolist() == [0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 4]


def test_tile_area_encodes_count_and_shade_encodes_residual():
    crosstab = cw.Crosstab("burger style", "age", data=cw.datasets.make_ratings())
    scene = build_mosaic_chart(crosstab, 900)
    boxes = [(box, layer) for layer in scene.layers if layer.stroke is None for box in layer.split()]
    areas, shades = [], set()
    for cell, tile in get_tiles(scene).items():
        center = [(tile.x0 + tile.x1) / 2, (tile.y0 + tile.y1) / 2]
        [(box, layer)] = [entry for entry in boxes if np.allclose(entry[0].mean(axis=0), center)]
        shade = SHADES[get_shade_indices(crosstab.residuals.loc[cell])]
        assert (layer.color, layer.opacity) == (shade.color, shade.opacity)
        assert f"{crosstab.table.loc[cell]} rows" in tile.tooltip
        areas.append(np.ptp(box, axis=0).prod() / crosstab.table.loc[cell])
        shades.add(shade)
    assert len(areas) == 12 and shades == set(SHADES)
    np.testing.assert_allclose(areas, np.mean(areas), rtol=0.02)
    assert {shade.text for shade in SHADES} <= {text.text for text in scene.texts}


def test_pooled_tiles_partition_the_rows():
    crosstab = CROSSTABS["many groups"]
    scene = build_mosaic_chart(crosstab, 1300)
    assert len(get_tiles(scene)) == MAX_GROUPS**2
    assert sum(crosstab._sum_cells(*cell) for cell in get_tiles(scene)) == 20_000
    assert "pooled in the picture only" in " ".join(text.text for text in scene.texts)


@pytest.mark.parametrize(("variable", "is_tested"), [("drive-wheels", False), ("fuel-type", True)])
def test_p_value_is_omitted_for_an_input_variable(variable, is_tested):
    profile = cw.ClusterProfile(CARS, "body-style", inputs=["drive-wheels"])
    scene = build_mosaic_chart(cw.Crosstab.from_profile(profile, variable), 1300)
    assert any("p = " in text.text for text in scene.texts) == is_tested


def test_two_clusterings_have_distinct_labels_and_a_p_value_only_for_disjoint_inputs():
    cars = cw.datasets.load_cars()
    size, shape, engine = (
        make_pipeline(StandardScaler(), KMeans(2, random_state=0)).fit(cars[columns])
        for columns in (["length", "width"], ["length", "height"], ["engine-size"])
    )
    shared_input_texts = get_texts(build_mosaic_chart(cw.Crosstab(size, shape, names=("size", "shape")), 800))
    assert {"size 0", "shape 0"} <= set(shared_input_texts) and "no p-value" in " ".join(shared_input_texts)
    profile = cw.ClusterProfile(cars, size)
    assert cw.Crosstab.from_profile(profile, shape).is_circular
    disjoint_input_texts = get_texts(build_mosaic_chart(cw.Crosstab.from_profile(profile, engine), 800))
    assert {"Cluster 0", "KMeans 0"} <= set(disjoint_input_texts) and "χ²" in " ".join(disjoint_input_texts)
