import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.explain.editing import apply_segmentation
from clamix_widgets.explain.stored_edits import export_edits, format_edits_as_code, restore_edits
from clamix_widgets.widgets.overlay import PickEvent

TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(size=(150, 2)) + np.repeat([[0], [6], [12]], 50, axis=0),
    columns=["x", "y"],
)


def test_a_drag_of_the_density_threshold_is_one_undo_step():
    table, _, subspaces = cw.datasets.make_subspaces(1000, 5, dimensions=[2], share=0.3)
    explorer = cw.explore(table, cw.DenseUnits().fit(table))
    browser = explorer.view("Subspaces")
    browser.select(subspaces[0])
    before, fingerprints = explorer.segmentation, set()
    for min_density in (0.004, 0.008, 0.012):
        browser._receive_event(PickEvent("move", {"min_density": min_density}, gesture_id="drag"))
        fingerprints.add(explorer.segmentation.fingerprint)
    assert len(fingerprints - {before.fingerprint}) > 1
    explorer.selection.undo()
    assert explorer.segmentation is before


def test_a_double_click_on_a_cluster_count_loads_once():
    explorer = cw.explore(TABLE, cw.KCCA(3, n_init=1).fit(TABLE))
    before, chart = explorer.segmentation, explorer.view("How many?")
    for _ in range(2):
        chart._receive_event(PickEvent("click", {"n_clusters": 2}))
    assert len(explorer.profile.clusters) == 2
    explorer.selection.undo()
    assert explorer.segmentation is before


def apply_random_edits(explorer, rng, count):
    for _ in range(count):
        clusters, action = explorer.profile.clusters, rng.integers(5)
        first, second = (clusters[index] for index in rng.integers(len(clusters), size=2))
        # A name can be in use, and a cluster can be too small to split.
        with suppress(ValueError):
            if action == 0:
                explorer.selection.merge([first, second])
            elif action == 1:
                explorer.split_cluster(first, method="kmeans")
            elif action == 2:
                explorer.selection.undo()
            else:
                explorer.selection.rename(first, ["a", "b", "0a", 0, 1, 2][rng.integers(6)])


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_survive_the_file_the_storage_and_the_code(seed):
    rng, labels = np.random.default_rng(seed), cw.KCCA(4, n_init=1).fit(TABLE)
    # The second round edits the file that the first one saved.
    for _ in range(2):
        explorer, replayed = cw.explore(TABLE, labels), cw.explore(TABLE, labels)
        apply_random_edits(explorer, rng, 10)
        profile, segmentation = explorer.selection._get_base_profile(), explorer.segmentation
        expected = explorer.labels.astype(str).tolist()
        labels = cw.Segmentation.from_json(segmentation.to_json())
        assert labels.predict(TABLE).astype(str).tolist() == expected
        if edits := export_edits(profile, segmentation):
            restored = restore_edits(replayed.selection._get_base_profile(), json.loads(json.dumps(edits)))
            assert apply_segmentation(*restored).labels.astype(str).tolist() == expected
        exec(format_edits_as_code(profile, segmentation), {"explorer": replayed})
        assert replayed.labels.astype(str).tolist() == expected
        explorer.close()
        replayed.close()
