import asyncio
import errno
import io
import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import clamix_widgets as cw
from clamix_widgets.charts.frame import cluster_colors
from clamix_widgets.widgets import header
from tests.scenes import assert_readable, get_texts


@pytest.fixture(scope="module")
def table():
    points, _ = make_blobs(240, centers=[[0, 0], [0, 8], [30, 0], [30, 30]], random_state=0)
    return pd.DataFrame(points, columns=["x", "y"]).assign(note=["=1+1", "plain"] * 120)


def open_explorer(table, n_clusters=3):
    return cw.explore(table, method="kmeans", n_clusters=n_clusters, inputs=["x", "y"])


def edit_clusters(explorer):
    explorer.selection.rename(explorer.profile.sizes.idxmax(), "big")
    explorer.split_cluster("big", method="kmeans")
    explorer.selection.rename("big b", "north")


def run_menu_item(explorer, label, content=b""):
    menu, responses = explorer._export_menu, []
    menu.send = lambda response, buffers: responses.append(response | {"content": buffers[0]})
    item = next(item for item in menu.items if item["label"].startswith(label))
    menu._receive_message(None, item | {"request_id": "1"}, [memoryview(content)])
    return responses[0]


def get_stored_entry(explorer):
    explorer._stored_edits.update_record()
    record = json.loads(json.dumps(explorer._stored_edits.record))
    return record["entry"] and record["entry"] | {"key": record["key"]}


def test_split_is_one_undo_step_and_its_parts_are_compared_with_their_parent(table):
    explorer = open_explorer(table)
    explorer.selection.rename(explorer.profile.sizes.idxmax(), "big")
    explorer.selection.cluster, labels = "big", explorer.labels
    explorer.selector._buttons.click_button("split")
    assert explorer.selection.cluster == "big a"
    assert explorer.labels[labels == "big"].value_counts().to_dict() == {"big a": 60, "big b": 60}
    assert explorer.segmentation.predict(table).tolist() == explorer.labels.tolist()

    parts = explorer.view("Parts")
    assert parts.shown.sizes.to_dict() == {"big a": 60, "big b": 60}
    assert any("120 rows" in text for text in get_texts(parts.scene()))
    assert_readable(parts.scene())
    assert not [title for title in explorer.tabs if title != "How many?" and explorer.view(title).error]
    explorer.view("Parts")
    explorer.selection.undo()
    assert explorer.labels.equals(labels) and "Parts" not in explorer.tabs


def test_a_split_keeps_the_colors_of_other_clusters_and_its_parts_have_theirs_in_every_view(table):
    def get_colors(profile):
        return dict(zip(map(str, profile.clusters), cluster_colors(profile), strict=True))

    explorer = open_explorer(table)
    for cluster in (1, 0):
        before = get_colors(explorer.profile)
        explorer.split_cluster(cluster, method="kmeans")
        after = get_colors(explorer.profile)
        assert after[f"{cluster}a"] == before.pop(str(cluster))
        assert before.items() < after.items() and len(set(after.values())) == len(after)
        assert get_colors(explorer.view("Parts").shown).items() < after.items()


def test_the_same_clusters_under_other_labels_keep_their_edits(table):
    explorer = open_explorer(table)
    original = explorer.labels
    edit_clusters(explorer)
    sizes = explorer.profile.sizes
    explorer.recluster(4)
    assert "north" not in explorer.profile.clusters
    explorer.selection.solution = (original + 1) % 3
    assert explorer.profile.sizes["north"] == sizes["north"]


def test_loading_the_current_model_again_removes_merges_and_keeps_names(table):
    explorer = open_explorer(table, 4)
    explorer.selection.rename(3, "mine")
    explorer.selection.merge([0, 1])
    explorer.selection.solution = explorer.profile.model
    assert explorer.profile.clusters == ("0", "1", "2", "mine")


@pytest.mark.parametrize("initial_count", [3, 2])
def test_stored_edits_and_copied_code_reproduce_the_labels(table, initial_count):
    first = open_explorer(table, initial_count)
    assert get_stored_entry(first) is None
    first.recluster(3)
    edit_clusters(first)

    second = open_explorer(table, initial_count)
    labels = second.labels
    assert get_stored_entry(second) is None
    entry = get_stored_entry(first)
    assert second._stored_edits.record["key"] == first._stored_edits.record["initial_key"]
    second._stored_edits.restore_entry(entry)
    assert second.labels.tolist() == first.labels.tolist()
    second.selection.undo()
    assert second.labels.equals(labels)

    third = open_explorer(table, initial_count)
    exec(run_menu_item(first, "Copy as code")["text"], {"explorer": third})
    assert third.labels.tolist() == first.labels.tolist()


def test_a_saved_segmentation_opens_in_another_explorer_and_a_damaged_one_changes_nothing(table):
    first, second = open_explorer(table), open_explorer(table, 2)
    edit_clusters(first)
    content = run_menu_item(first, "Save segmentation")["content"]
    run_menu_item(second, "Open segmentation", content[:-20])
    assert second.error and not second.selection.can_undo
    run_menu_item(second, "Open segmentation", content)
    assert not second.error and second.labels.tolist() == first.labels.tolist()
    reopened = cw.explore(table, cw.Segmentation.from_json(content))
    assert reopened.labels.tolist() == first.labels.tolist() and "Parts" in reopened.tabs


def test_data_exports_have_the_labels_and_csv_counts_escaped_cells(table):
    explorer = open_explorer(table)
    read_excel = partial(pd.read_excel, engine="openpyxl")
    for label, read_file in (("Excel", read_excel), ("Parquet", pd.read_parquet), ("CSV", pd.read_csv)):
        response = run_menu_item(explorer, f"Data with clusters ({label})")
        assert read_file(io.BytesIO(response["content"]))["cluster"].tolist() == explorer.labels.tolist()
        assert ("120 cells" in response["note"]) == (label == "CSV")
    assert run_menu_item(explorer, "Slides")["name"] == "clusters.pptx"


def test_header_states_the_separation_after_the_first_paint(table, monkeypatch):
    monkeypatch.setattr(header, "_SEPARATION_DELAY_SECONDS", 0)

    async def read_headers(table):
        facts = open_explorer(table)._header._facts
        before = facts.value
        await asyncio.sleep(0.01)
        return before, facts.value

    before, after = asyncio.run(read_headers(table))
    assert "separate groups" not in before and "<summary>separate groups<" in after
    cloud = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])
    assert "slices of one cloud" in asyncio.run(read_headers(cloud))[1]


def test_header_lists_the_columns_proposed_as_background_unless_they_are_inputs(table):
    survey = table.assign(**{"Duration (in seconds)": np.arange(240) % 97, "Progress": np.arange(240) % 9})
    survey = survey.assign(Finished=[True, False] * 120, RecordedDate=pd.date_range("2025", periods=240))
    facts = cw.explore(survey, method="kmeans", n_clusters=2)._header._facts.value
    assert "4 columns as background" in facts and "<b>Progress</b>: survey metadata" in facts
    facts = cw.explore(survey, method="kmeans", n_clusters=2, inputs=["x", "Progress"])._header._facts.value
    assert "<b>Progress</b>" not in facts


def test_a_failed_save_keeps_the_old_figure(table, tmp_path, monkeypatch):
    path, chart = tmp_path / "figure.svg", open_explorer(table).specificity
    path.write_text("old")

    def raise_disk_error(*_):
        raise OSError(errno.ENOSPC, "disk full")

    monkeypatch.setattr("os.replace", raise_disk_error)
    with pytest.raises(OSError, match="disk full"):
        chart.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
