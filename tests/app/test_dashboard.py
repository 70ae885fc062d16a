import re

import numpy as np
import pandas as pd
import pytest

import clamix_widgets as cw
from clamix_widgets.app.dashboard import Dashboard
from clamix_widgets.app.samples import SAMPLES
from clamix_widgets.cluster import progress
from clamix_widgets.explain.editing import create_segmentation, relabel_with_segmentation
from tests.app.page_simulator import PageSimulator, RequestError

GROUP = np.arange(90) % 3
SHOPS = pd.DataFrame(
    {
        "id": np.arange(90) + 770_000,
        "till": np.array(["staffed", "self", "none"])[GROUP],
        "area": 100 * GROUP + np.arange(90) % 7,
        "zone": np.array(["B", "A", "C", "?"])[np.arange(90) % 4],
        "postcode": 10_000 + 37 * (np.arange(90) % 15),
    }
)
SHOPS_CSV = SHOPS.to_csv(index=False).encode()
ROLES = {"zone": "background", "postcode": "background"}


@pytest.fixture
def open_page():
    """Open dashboards that share one browser storage. Without arguments, no initial analysis is run."""
    storage, pages = {}, []

    def open_page(*arguments):
        pages.append(
            PageSimulator(Dashboard.from_arguments(*arguments) if arguments else Dashboard(), storage)
        )
        return pages[-1]

    yield open_page
    for page in pages:
        page.dashboard.close()


@pytest.fixture
def page(open_page):
    """A page that shows three clusters of the uploaded shops."""
    page = open_page()
    page.resume_analysis()
    page.upload_file("shops.csv", SHOPS_CSV)
    page.submit_form(ROLES, method="kmeans", n_clusters=3)
    return page


def name_by_till(page):
    for cluster, till in SHOPS["till"].groupby(page.explorer.labels).first().items():
        page.explorer.selection.rename(cluster, f"{till} shops")


def test_each_sample_is_informative_and_closes_the_previous_explorer(page):
    for name, sample in SAMPLES.items():
        previous_explorer = page.explorer
        page.send_request("open_sample", name=name)
        profile = page.explorer.profile
        assert page.analysis["name"] == sample.title and previous_explorer.comm is None
        assert len(profile.clusters) > 1 and "burger style" not in profile.schema
        for cluster in profile.clusters:
            assert "Nothing sets it apart" not in profile.describe(cluster)


def test_reading_again_keeps_the_settings_and_a_fit_reports_progress(page, monkeypatch, capsys):
    content = ("город,n,cluster\n" + "Тверь,1,a\nОмск,9,b\nОмск,-99,a\nТверь,2,b\n" * 5).encode()
    page.upload_file("a.csv", content)
    assert page.get_column("cluster")["role"] == "labels"
    form = page.get_form_values(
        {"cluster": {"role": "input"}, "n": {"role": "background"}}, method="kmedians"
    )
    with pytest.raises(RequestError, match="klingon"):
        page.send_request("reread_file", options={"encoding": "klingon"}, form=form)
    page.send_request("reread_file", options={"missing": "-99; x", "skip_rows": ""}, form=form)
    assert [column["role"] for column in page.form["columns"]] == ["input", "background", "input"]
    assert (page.get_column("n")["missing"], page.form["choices"]["method"]) == ("25%", "kmedians")

    monkeypatch.setattr(progress, "PROGRESS_DELAY_SECONDS", 0)
    page.submit_form({"cluster": "ignored"}, n_clusters=2)
    assert page.explorer.profile.sizes.tolist() == [10, 10]
    assert any(0 < (message.get("fraction") or 0) <= 1 for message in page.messages)
    assert capsys.readouterr().err == ""


def test_form_opens_on_the_displayed_analysis(page):
    page.explorer.recluster(6)
    page.upload_file("wrong.csv", b"a,b\n" + b"1,x\n2,y\n" * 9)
    with pytest.raises(RequestError, match=r"broken\.xlsx") as error:
        page.upload_file("broken.xlsx", b"PK\x03\x04 cut short")
    assert error.value.args[0]["form"]["columns"] == []
    form = page.send_request("open_form")["form"]
    assert (form["name"], form["choices"]) == ("shops.csv", {"method": "kmeans", "n_clusters": 6})
    assert page.get_column("zone")["role"] == "background"


def test_form_changes_type_order_and_missing_values(page):
    page.send_request("open_form")
    changes = {"zone": {"levels": ["C", "B", "A"], "missing_values": ["?"]}, "postcode": {"type": "nominal"}}
    page.send_request("edit_form", form=page.get_form_values(changes))
    levels = [(level["label"], level["status"]) for level in page.get_column("zone")["levels"]]
    assert levels == [("C", "level"), ("B", "level"), ("A", "level"), ("?", "missing")]
    page.submit_form()
    schema = page.explorer.profile.schema
    assert (schema["zone"].kind, schema["zone"].labels) == ("ordered", ("C", "B", "A"))
    assert (schema["postcode"].kind, len(schema["postcode"].labels)) == ("nominal", 15)


def test_errors_name_no_python_parameter(page):
    page.send_request("open_form")
    explorer = page.explorer
    forms = [
        page.get_form_values(n_clusters=150),
        page.get_form_values({"zone": {"role": "weights"}}),
        *(page.get_form_values({"till": {"type": name}}) for name in ("numeric", "binary", "date")),
    ]
    requests = [lambda form=form: page.send_request("submit_form", form=form) for form in forms]
    for send_request in [*requests, lambda: page.upload_file("constant.csv", b"a,b\n" + b"1,x\n" * 3)]:
        with pytest.raises(RequestError) as error:
            send_request()
        assert not re.search(r"\w=|[a-z]_[a-z]|\(\)", error.value.args[0]["text"])
    assert page.explorer is explorer
    with explorer._report_errors():
        explorer.recluster(150)
    assert "The number of clusters (150) exceeds" in explorer.error


def test_a_run_that_gives_the_same_clusters_keeps_their_names(page):
    name_by_till(page)
    for method in ("leaders", "kmedians"):
        page.send_request("open_form")
        page.submit_form({"postcode": "ignored"}, method=method)
        assert page.explorer.labels.tolist() == (SHOPS["till"] + " shops").tolist()
    assert page.analysis["history"] == []


def test_an_undone_name_does_not_come_back(page):
    page.explorer.selection.rename(0, "mine")
    page.explorer.selection.undo()
    page.send_request("open_form")
    page.submit_form()
    assert "mine" not in page.explorer.profile.clusters and len(page.storage) == 1


def test_named_analysis_is_kept_when_another_replaces_it(page):
    page.explorer.selection.rename(0, "mine")
    labels = page.explorer.labels
    page.send_request("open_form")
    page.submit_form(n_clusters=2)
    assert page.explorer.view("Crosstab").others["previous clusters"].equals(labels)
    page.send_request("open_sample", name="votes")
    ((key, summary),) = page.analysis["history"]
    assert "k-means" in summary and "mine" in summary
    page.send_request("restore_analysis", key=key)
    assert page.explorer.labels.equals(labels) and page.analysis["history"] == []


def test_upload_is_requested_again_and_restored_without_stored_rows(page, open_page):
    page.explorer.recluster(5)
    page.explorer.selection.merge([0, 1], "mine")
    page.explorer.split_cluster("mine", method="kmeans")
    assert not re.search(r"\b7700\d\d\b", str(page.storage))
    for _ in range(2):
        new_page = open_page()
        assert new_page.resume_analysis()["requested_file"] == "shops.csv"
    assert "is restored" in new_page.upload_file("renamed.csv", SHOPS_CSV)["notice"]
    assert new_page.explorer.labels.equals(page.explorer.labels)
    assert new_page.send_request("open_form")["form"]["choices"] == {"method": "kmeans", "n_clusters": 5}
    assert new_page.get_column("zone")["role"] == "background"


def test_another_version_of_an_upload_starts_with_its_roles(page):
    page.upload_file("shops.csv", SHOPS.drop(columns="postcode").to_csv(index=False).encode())
    assert (page.get_column("zone")["role"], page.form["choices"]["method"]) == ("background", "kmeans")


def test_named_file_resumes_unless_the_arguments_change(open_page, tmp_path):
    path = tmp_path / "shops.csv"
    path.write_bytes(SHOPS_CSV)
    arguments = str(path), {"method": "kmeans", "n_clusters": 2}
    page = open_page(*arguments)
    page.resume_analysis()
    page.send_request("open_form")
    page.submit_form(ROLES, n_clusters=3)
    name_by_till(page)
    labels = page.explorer.labels

    resumed_page = open_page(*arguments)
    resumed_page.resume_analysis()
    assert resumed_page.explorer.labels.equals(labels)
    other_page = open_page(str(path), {"labels": "zone"})
    other_page.resume_analysis()
    assert other_page.analysis["description"] == "clusters from zone"

    SHOPS[:60].to_csv(path, index=False)
    changed_page = open_page(*arguments)
    changed_page.resume_analysis()
    assert changed_page.explorer.labels.tolist() == labels[:60].tolist()


def test_damaged_storage_is_ignored(page, open_page):
    page.storage.update({key: text[:40] for key, text in page.storage.items()}, a="[]", b='{"version": 1}')
    assert open_page().resume_analysis() == {}


def test_segmentation_file_is_applied_to_the_displayed_table(page, open_page, tmp_path):
    name_by_till(page)
    page.explorer.segmentation.save(tmp_path / "saved.json")
    new_rows = SHOPS[10:70]
    page.upload_file("new.csv", new_rows.to_csv(index=False).encode())
    page.submit_form(method="kmeans", n_clusters=2)
    with pytest.raises(RequestError, match=r"bad\.json"):
        page.upload_file("bad.json", b"{}")
    page.upload_file("saved.json", (tmp_path / "saved.json").read_bytes())
    assert page.explorer.labels.tolist() == (new_rows["till"] + " shops").tolist()
    assert page.send_request("open_form")["form"]["segmentation_name"] == "saved.json"

    page.explorer.selection.rename("self shops", "mine")
    new_page = open_page()
    new_page.resume_analysis()
    assert "is restored" in new_page.upload_file("new.csv", new_rows.to_csv(index=False).encode())["notice"]
    assert new_page.explorer.labels.equals(page.explorer.labels)


@pytest.mark.parametrize("has_names", [False, True])
def test_clusters_that_the_explorer_loaded_are_resumed(page, open_page, has_names):
    other = cw.explore(SHOPS, inputs=["area"], method="leaders", n_clusters=4)
    if has_names:
        other.selection.rename(0, "mine")
        profile = relabel_with_segmentation(page.explorer.profile, other.segmentation)
        page.explorer.selection._load_segmentation(profile, create_segmentation(profile))
    else:
        page.explorer.selection.solution = other.profile.model
    new_page = open_page()
    new_page.resume_analysis()
    new_page.upload_file("shops.csv", SHOPS_CSV)
    assert new_page.explorer.labels.tolist() == other.labels.tolist()
    other.close()


def test_initial_error_is_displayed(open_page, tmp_path):
    page = open_page(str(tmp_path / "gone.csv"))
    with pytest.raises(RequestError, match=r"gone\.csv"):
        page.resume_analysis()
    assert page.explorer is None
