"""The dashboard when the user changes their mind, the page reloads, or the server or kernel goes away."""

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.dashboard_driver import DashboardProcess

pytestmark = pytest.mark.browser

QUESTION = "How often do you visit these places in a typical month?"
PLACES = ["Library", "Market", "Cinema"]


@pytest.fixture
def survey_path(tmp_path):
    group, rng = np.arange(120) % 2, np.random.default_rng(0)
    answers = np.array(["Never", "Rarely", "Often", "Always"])
    columns = {f"{QUESTION} {place}": answers[2 * group + rng.integers(0, 2, 120)] for place in PLACES}
    columns |= {"spend": 50 * group + rng.integers(0, 30, 120), "zone": rng.choice(["B", "A", "C", "X"], 120)}
    pd.DataFrame(columns).assign(weight=[0.5, 1.25, 1.25] * 40).to_csv(tmp_path / "survey.csv", index=False)
    return tmp_path / "survey.csv"


def test_form_keeps_the_settings_and_the_current_analysis(browser, tmp_path, survey_path):
    with DashboardProcess(tmp_path, "--no-browser") as server:
        tab = server.open_tab(browser)
        tab.upload(survey_path)
        tab.dialog.get_by_label("Set all shown").select_option("background")
        expect(tab.get_role_menu("weight")).to_have_value("weights")
        tab.click_button("Find clusters")
        expect(tab.error_banner).to_contain_text("No column has the role input")

        tab.dialog.get_by_label("Find columns").fill("typical visit")
        assert tab.dialog.locator("tr.cw-item:visible td:first-child").all_inner_texts() == PLACES
        expect(tab.get_role_menu("spend")).to_be_hidden()
        tab.dialog.get_by_label(f"Role of all items of {QUESTION}").select_option("input")
        tab.dialog.get_by_label("Find columns").fill("")
        tab.get_role_menu("spend").select_option("outcome")
        tab.dialog.get_by_label("k-means").check()

        tab.click_button("Type of zone")
        tab.click_button("Move C up")
        tab.dialog.get_by_label("Meaning of X").select_option("missing")
        tab.click_button("Apply")
        tab.dialog.get_by_text("Options for reading").click()
        tab.click_button("Read again")
        expect(tab.dialog.get_by_role("row", name="zone")).to_contain_text("A, C, B")
        expect(tab.get_role_menu("spend")).to_have_value("outcome")
        expect(tab.get_role_menu(f"{QUESTION} Market")).to_have_value("input")
        expect(tab.dialog.get_by_label("k-means")).to_be_checked()
        tab.click_button("Find clusters")

        tab.page.get_by_label("find", exact=True).select_option("6 clusters")
        expect(tab.page.locator(".cw-facts")).to_contain_text("6 clusters", timeout=60_000)
        (tmp_path / "wrong.csv").write_text("a,b\n" + "1,x\n2,y\n" * 9)
        tab.upload(tmp_path / "wrong.csv")
        tab.click_button("Cancel")
        tab.click_button("Data and method")
        expect(tab.dialog.get_by_role("heading", level=2)).to_have_text("survey.csv")
        tab.get_role_menu("zone").select_option("ignored")
        tab.click_button("Find clusters")
        assert "4 variables · 6 clusters" in tab.get_facts() and tab.errors == []

        psutil.Process(server.process.pid).children()[0].kill()
        expect(tab.page.get_by_role("alert")).to_contain_text("process has ended", timeout=60_000)
        tab.close()


def test_analysis_resumes_after_a_reload_and_a_restart(browser, tmp_path, survey_path):
    with DashboardProcess(tmp_path, "--no-browser") as server:
        tab = server.open_tab(browser)
        tab.page.get_by_label("Samples").select_option("votes")
        tab.wait_for_response()
        tab.rename_cluster("1", "Moderates")
        tab.reload()
        assert tab.get_facts().startswith("435 rows") and tab.has_cluster("Moderates")

        tab.upload(survey_path)
        tab.get_role_menu("zone").select_option("ignored")
        tab.click_button("Find clusters")
        tab.rename_cluster("1", "Regulars")
        segmentation_path = tmp_path / "saved.json"
        segmentation_path.write_bytes(tab.download("Save segmentation").read_bytes())
        tab.rename_cluster("0", "Occasional")
        facts = tab.get_facts()
    expect(tab.page.get_by_role("alert")).to_contain_text("Disconnected", timeout=60_000)
    expect(tab.page.get_by_role("button", name="Data and method")).to_be_disabled()

    with DashboardProcess(tmp_path, "--no-browser", port=server.port) as server:
        tab = server.open_tab(tab.page.context)
        with tab.page.expect_file_chooser() as chooser:
            tab.page.get_by_role("button", name="Choose survey.csv").click()
        chooser.value.set_files(survey_path)
        tab.wait_for_response()
        assert tab.get_facts() == facts and tab.has_cluster("Regulars") and tab.has_cluster("Occasional")
        tab.upload(segmentation_path)
        assert tab.has_cluster("Regulars") and not tab.has_cluster("Occasional") and tab.errors == []
        tab.close()


def test_slow_page_completes_its_requests_and_two_exports(browser, tmp_path):
    with DashboardProcess(tmp_path, "--no-browser") as server:
        context = browser.new_context()
        # On a slow machine, anywidget's 2 s limit on a model's initialization expires first.
        context.add_init_script(
            "const { timeout } = AbortSignal; AbortSignal.timeout = (ms) => ms === 2000 ? timeout(0) : timeout(ms);"
        )
        tab = server.open_tab(context)
        tab.click_button("Data and method")
        tab.click_button("Cancel")
        names = []
        tab.page.on("download", lambda download: names.append(download.suggested_filename))
        with tab.page.expect_download(lambda download: download.suggested_filename.endswith(".xlsx")):
            for item in ("Report (PDF)", "Tables (Excel)"):
                tab.page.locator(".cw-export > button").click()
                tab.page.get_by_role("button", name=item).click()
        assert [name.rsplit(".")[-1] for name in names] == ["pdf", "xlsx"]
        tab.close()
