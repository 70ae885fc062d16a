import json
import os
import pickle
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN, KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import clamix_widgets as cw
from clamix_widgets.explain.editing import create_segmentation, profile_segmentation
from clamix_widgets.segmentation.models.kinds import _FORMATS
from clamix_widgets.segmentation.segmentation import Segmentation, load_segmentation
from tests.segmentation.samples import KINDS, add_missing_values, fit_segmentation, load_table

VERSION_1_DIRECTORY = Path(__file__).with_name("version_1")
NUMBERS = load_table("auto")[["length", "curb-weight"]]


def reload(segmentation, model=None):
    return Segmentation.from_json(segmentation.to_json(), model)


def test_every_method_gives_identical_labels_in_another_process(tmp_path):
    for kind in KINDS:
        fit_segmentation(kind)[0].save(tmp_path / f"{kind}.json")
    code = (
        "import json, sys; from tests.segmentation.samples import KINDS, load_table;"
        "from clamix_widgets.segmentation.segmentation import load_segmentation as load;"
        "print(json.dumps({k: load(f'{sys.argv[1]}/{k}.json').predict(load_table(k)).tolist() for k in KINDS}))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path], env=os.environ | {"PYTHONHASHSEED": "1"}
    )
    assert json.loads(output) == {kind: fit_segmentation(kind)[1].tolist() for kind in KINDS}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "distributions"])
def test_a_reloaded_model_treats_missing_values_alike_and_can_be_saved_again(kind):
    segmentation, table = fit_segmentation(kind)[0], add_missing_values(load_table(kind))
    loaded = reload(reload(segmentation))
    assert (loaded.clusters, loaded.fingerprint) == (segmentation.clusters, segmentation.fingerprint)
    pd.testing.assert_series_equal(loaded.predict(table), segmentation.predict(table))
    if segmentation.has_probabilities:
        pd.testing.assert_frame_equal(loaded.predict_proba(table), segmentation.predict_proba(table))


@pytest.mark.parametrize("path", sorted(VERSION_1_DIRECTORY.glob("*.json")), ids=lambda path: path.stem)
def test_version_1_files_give_their_recorded_labels(path):
    """Never regenerate these files: users have ones like them."""
    table, model = load_table(path.stem), None
    if path.stem == "external":
        model = KMeans(2, init=[[160, 2000], [190, 3200]], n_init=1).fit(NUMBERS)
    profile = profile_segmentation(table, load_segmentation(path, model))
    assert profile.labels.astype(str).tolist() == path.with_suffix(".txt").read_text().splitlines()


def test_each_kind_of_model_has_a_version_1_file():
    text = "".join(path.read_text() for path in VERSION_1_DIRECTORY.glob("*.json"))
    assert [kind for kind in (*_FORMATS, "external") if f'"kind": "{kind}"' not in text] == []


@pytest.mark.parametrize(
    "model",
    [
        cw.Leaders(3, dissimilarity="d4", variable_weights={"length": 3}),
        cw.KCCA(3, family="kmedians"),
        cw.LatentClassMixture(3, covariance_type="diag", robust=False),
        cw.EntropySubspaces(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("table", [NUMBERS, NUMBERS.to_numpy()], ids=["frame", "array"])
def test_estimators_that_the_user_fitted_are_stored(model, table):
    if isinstance(table, np.ndarray) and isinstance(model, cw.Leaders):
        model = cw.Leaders(3, ordered=True)
    profile = cw.ClusterProfile(table, model.fit(table))
    assert reload(create_segmentation(profile)).predict(table).tolist() == profile.labels.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_no_field_has_one_element_per_row(kind):
    def iter_lengths(data):
        if isinstance(data, dict | list):
            yield len(data)
            for item in data.values() if isinstance(data, dict) else data:
                yield from iter_lengths(item)

    assert len(load_table(kind)) not in set(iter_lengths(json.loads(fit_segmentation(kind)[0].to_json())))


def test_personal_data_is_not_stored():
    table = NUMBERS.assign(email=np.resize([f"user{index}@example.com" for index in range(20)], len(NUMBERS)))
    profile = cw.ClusterProfile(table, cw.KCCA(2).fit(NUMBERS), include=["email"])
    assert "email" in profile.schema
    assert "@example.com" not in create_segmentation(profile).to_json()


def test_a_third_party_estimator_is_passed_again():
    def fit_pipeline(n_clusters):
        return make_pipeline(StandardScaler(), KMeans(n_clusters, random_state=0)).fit(NUMBERS)

    model = fit_pipeline(3)
    segmentation = create_segmentation(cw.ClusterProfile(NUMBERS, model)).rename(1, "named")
    for same_model in (pickle.loads(pickle.dumps(model)), fit_pipeline(3)):
        assert reload(segmentation, same_model).predict(NUMBERS).equals(segmentation.predict(NUMBERS))
    for other, message in [
        (None, "Pass the fitted estimator again"),
        (fit_pipeline(4), "centers differ"),
        ("x", "got str"),
    ]:
        with pytest.raises(ValueError, match=message):
            reload(segmentation, other)
    with pytest.raises(ValueError, match="Omit model"):
        reload(fit_segmentation("leaders")[0], model)


def test_labels_keep_their_names_and_merges(tmp_path):
    table = NUMBERS.assign(segment=np.resize([3, 1, np.nan, 2, -1], len(NUMBERS)))
    segmentation = (
        create_segmentation(cw.ClusterProfile(table, "segment")).merge([1, 2], "low").rename(None, "blank")
    )
    segmentation.save(path := tmp_path / "labels.json")
    loaded = load_segmentation(path)
    assert profile_segmentation(table[:5], loaded).labels.tolist() == ["3", "low", "blank", "low", "-1"]
    with pytest.raises(ValueError, match="created from labels"):
        loaded.predict(table)
    renamed = table.rename(columns={"segment": "group"})
    with pytest.raises(ValueError, match="column 'segment', which the table lacks"):
        profile_segmentation(renamed, loaded)
    assert (
        profile_segmentation(renamed, load_segmentation(path, label_column="group")).clusters
        == loaded.clusters
    )


def test_an_estimator_without_predict_is_saved_as_its_labels():
    segmentation = create_segmentation(cw.ClusterProfile(NUMBERS, DBSCAN(30).fit(NUMBERS))).rename(
        -1, "noise"
    )
    loaded = reload(segmentation)
    assert loaded.clusters == segmentation.clusters
    with pytest.raises(ValueError, match="label_column"):
        profile_segmentation(NUMBERS, loaded)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "segments.json").write_text("old")
    segmentation = fit_segmentation("leaders")[0].rename(1, object())
    with pytest.raises(TypeError, match="no JSON form"):
        segmentation.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "newer.*Upgrade"),
        ({"format_version": "1"}, "damaged: format_version must have type int"),
        ({"format": "other"}, "not a segmentation"),
        ({"model": {"kind": "os.system"}}, "kind must be one of"),
        ({"model": {"kind": "kcca"}}, "the field 'centers' is absent"),
        ({"merges": [{"clusters": [0, 1]}, {"clusters": [1, 2]}]}, "merges overlap"),
        ({"names": [{"clusters": [9], "name": "x"}]}, "clusters must hold"),
        ({"clusters": [0, 0, 1]}, "duplicates"),
    ],
)
def test_invalid_fields_are_named(change, message):
    data = json.loads(fit_segmentation("kmeans")[0].to_json())
    with pytest.raises(ValueError, match=message):
        Segmentation.from_json(json.dumps(data | change))


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"format": ', b"[" * 200_000, pickle.dumps({})], ids=range(5)
)
def test_other_files_are_rejected(content, tmp_path):
    (path := tmp_path / "other.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"'other\.json' is .*not a segmentation"):
        load_segmentation(path)


@pytest.mark.parametrize("kind", ["split", "ward", "principal", "ratings", "dense-units"])
def test_a_replaced_field_is_rejected_or_harmless(kind):
    original, table = json.loads(fit_segmentation(kind)[0].to_json()), load_table(kind)[:20]
    rng = np.random.default_rng(0)
    for _ in range(40):
        data = node = deepcopy(original)
        while True:
            key = list(node)[rng.integers(len(node))] if isinstance(node, dict) else rng.integers(len(node))
            key = "model" if node is data and rng.random() < 0.6 else key
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
                break
            node = node[key]
        node[key] = [None, "text", [], {}, [[1]], float("nan")][rng.integers(6)]
        try:
            assert len(Segmentation.from_json(json.dumps(data)).predict(table)) == len(table)
        except ValueError as error:
            assert len(str(error)) < 500
