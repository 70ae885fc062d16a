import numpy as np
import pandas as pd
import polars as pl
import pytest

import clamix_widgets as cw

CARS = cw.datasets.load_cars()


@pytest.fixture
def mosaic():
    profile = cw.ClusterProfile(CARS, "body-style", inputs=["length", "num-of-doors"])
    return cw.MosaicPlot(profile, other="drive-wheels")


def get_preview_html(mosaic):
    return mosaic.children[-1].caption.value + mosaic.children[-1].table.value


def test_tile_selects_its_cluster_variable_and_rows(mosaic):
    with pytest.raises(ValueError, match="No tile is selected"):
        _ = mosaic.rows
    mosaic._handle_pick({"tile": ("wagon", "4wd")})
    assert (mosaic.selection.cluster, mosaic.selection.variable) == ("wagon", "drive-wheels")
    pd.testing.assert_frame_equal(
        mosaic.rows, CARS.query("`body-style` == 'wagon' and `drive-wheels` == '4wd'")
    )
    assert "wagon, drive-wheels: 4wd</b>: 4 rows" in get_preview_html(mosaic)


def test_tile_follows_the_selection_and_merges(mosaic):
    mosaic.tile = ("wagon", "rwd")
    mosaic.selection.cluster = "hardtop"
    assert mosaic.tile == ("hardtop", "rwd")
    mosaic.selection.merge(["hardtop", "convertible"], "sporty")
    assert mosaic.tile == ("sporty", "rwd")
    assert set(mosaic.rows["body-style"]) == {"hardtop", "convertible"}
    assert f"{len(mosaic.rows)} rows" in get_preview_html(mosaic)
    mosaic.other = "aspiration"
    assert mosaic.tile is None and "<table" not in get_preview_html(mosaic)
    assert mosaic.scene().title == "Clusters by aspiration" and not mosaic.error


def test_empty_and_pooled_tiles(mosaic):
    mosaic.tile = ("convertible", "4wd")
    assert mosaic.rows.empty and "0 rows" in get_preview_html(mosaic)
    mosaic._handle_pick({"tile": (frozenset({"wagon", "sedan"}), "4wd")})
    assert set(mosaic.rows["body-style"]) == {"wagon", "sedan"}


def test_dropna_excludes_missing_and_unassigned_rows():
    labels = CARS["body-style"].replace({"hardtop": np.nan})
    mosaic = cw.MosaicPlot(cw.ClusterProfile(CARS, labels), other="price", tile=(None, frozenset([None])))
    assert mosaic.crosstab.table.to_numpy().sum() == len(CARS)
    mosaic.dropna = True
    assert mosaic.crosstab.table.to_numpy().sum() == (labels.notna() & CARS["price"].notna()).sum()
    mosaic.tile = ("sedan", mosaic.crosstab.table.columns[0])
    mosaic.selection.cluster = np.nan
    assert mosaic.tile is None and not mosaic.error


def test_explorer_offers_compared_and_previous_clusterings():
    explorer = cw.explore(CARS, "body-style", compare={"drive": CARS["drive-wheels"][::-1]})
    mosaic = explorer.view("Crosstab")
    np.testing.assert_array_equal(
        mosaic.crosstab.table, pd.crosstab(CARS["body-style"], CARS["drive-wheels"])
    )
    mosaic.tile = ("wagon", "4wd")
    explorer.selection.solution = CARS["aspiration"]
    assert mosaic.tile is None
    mosaic.other = "previous clusters"
    np.testing.assert_array_equal(mosaic.crosstab.table, pd.crosstab(CARS["aspiration"], CARS["body-style"]))
    assert not mosaic.error and not explorer.error


def test_distributions_require_another_clustering():
    pyramids = cw.datasets.load_pyramids()
    row_indices = np.arange(len(pyramids))
    mosaic = cw.MosaicPlot(cw.ClusterProfile(pyramids, row_indices % 2))
    assert "compare=" in " ".join(text.text for text in mosaic.scene().texts)
    mosaic.others = {"thirds": row_indices % 3}
    mosaic.tile = (1, 2)
    assert mosaic.rows.index.equals(pyramids.index[5::6])
    assert "39 units" in get_preview_html(mosaic) and pyramids.index[5] in get_preview_html(mosaic)


def test_lazy_table_is_counted_exactly_and_previewed_from_its_sample():
    row_indices = np.arange(300_000)
    table = pl.LazyFrame({"group": row_indices % 3, "parity": row_indices % 2})
    mosaic = cw.MosaicPlot(cw.ClusterProfile(table, "group"), tile=(2, 1))
    assert "50,000 rows" in get_preview_html(mosaic) and "sample" in get_preview_html(mosaic)


def test_download_above_the_row_limit_raises(mosaic, monkeypatch):
    monkeypatch.setattr("clamix_widgets.widgets.tile_rows.MAX_DOWNLOAD_ROWS", 5)
    mosaic.tile = ("wagon", "4wd")
    assert mosaic.children[-1].export_csv()[1].count(b"wagon") == 4
    mosaic.tile = ("wagon", "rwd")
    with pytest.raises(ValueError, match="more than 5 rows"):
        mosaic.children[-1].export_csv()


def test_data_text_is_escaped():
    table = pd.DataFrame({"<i>": ["<img src=x>", "b"], "y": ["<u>", "c"]}, ["<s>", "t"])
    mosaic = cw.MosaicPlot(cw.Crosstab("<i>", "y", data=table), tile=("<img src=x>", "<u>"))
    assert "&lt;img" in get_preview_html(mosaic)
    assert not any(tag in get_preview_html(mosaic) for tag in ("<img", "<i>", "<u>", "<s>"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"other": "colour"}, "other must be one of.*'colour'"),
        ({"other": CARS["make"]}, "others=.name: labels"),
        ({"others": {"short": [0, 1]}}, "length of labels is 2"),
        ({"tile": "wagon"}, "must be a pair"),
        ({"other": "drive-wheels", "tile": ("van", "4wd")}, "no group 'van'"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cw.MosaicPlot(cw.ClusterProfile(CARS, "body-style"), **options)


def test_crosstab_input_rejects_profile_options():
    with pytest.raises(ValueError, match="other applies to a ClusterProfile"):
        cw.MosaicPlot(cw.Crosstab([0, 1], [0, 1]), other="x")
    with pytest.raises(TypeError, match="Crosstab or a ClusterProfile, not DataFrame"):
        cw.MosaicPlot(CARS)
