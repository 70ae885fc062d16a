import http.client
import io
import os
import signal
import sys
import time
import zipfile

import numpy as np
import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.dashboard_driver import DashboardProcess

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
MARKETS = ["=1+1", "Köln", "NA"]


def write_customers(path):
    """Write a CSV file in the format of German Excel, with a title row and ambiguous dates."""
    rows = [
        f"{i + 1000};{MARKETS[i % 3]};{10 * (i % 3) + i % 7},5;0{i % 9 + 1}/02/2024;{i % 2}"
        for i in range(90)
    ]
    path.write_bytes(
        "\r\n".join(["Customers", "", f"id;market;spend;joined;{MARKUP}", *rows]).encode("cp1252")
    )
    return path


def write_large(path):
    block = pd.DataFrame(np.random.default_rng(0).random((1000, 10))).add_prefix("x")
    body = block.assign(segment=["a", "b", "c", "d"] * 250).to_csv(index=False, header=False)
    path.write_text(",".join([*block, "segment\n"]) + body * 520)
    assert path.stat().st_size > 100e6
    return path


def http_get(server, path, **headers):
    connection = http.client.HTTPConnection(server.host, server.port, timeout=60)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.headers.get("Location", ""), response.read().decode(errors="replace")


def list_kernels(server):
    return psutil.Process(server.process.pid).children()


def wait_for_kernels(server, n_kernels, tab):
    deadline = time.monotonic() + 60
    while len(list_kernels(server)) > n_kernels:
        assert time.monotonic() < deadline, "The closed tab's kernel is still running."
        tab.page.wait_for_timeout(100)


def test_upload_and_download_in_two_tabs_then_sigint(browser, tmp_path):
    with DashboardProcess(tmp_path, "--no-browser") as server:
        tab = server.open_tab(browser)
        assert tab.get_facts().startswith("205 rows · 26 variables")
        assert "price" in tab.page.locator(".cw-first-screen").text_content()
        assert "overall" in tab.page.locator(".cw-summary").inner_text()

        tab.upload(write_customers(tmp_path / "customers.csv"))
        expect(tab.error_banner).to_contain_text("the day or the month may be first")
        tab.click_button("day first")
        expect(tab.dialog).to_contain_text("90 rows, 5 columns")
        expect(tab.get_role_menu("id")).to_have_value("ignored")
        expect(tab.dialog.get_by_role("row", name="joined")).to_contain_text("2024-02-01, 2024-02-02")
        tab.get_role_menu(MARKUP).select_option("background")
        tab.get_role_menu("joined").select_option("ignored")
        tab.dialog.get_by_label("Jaccard").check()
        tab.click_button("Find clusters")
        expect(tab.error_banner).to_contain_text("Jaccard needs yes/no columns")
        assert tab.get_facts().startswith("205 rows")

        tab.dialog.get_by_label("k-medians").check()
        tab.dialog.get_by_label("Number of clusters").fill("3")
        tab.click_button("Find clusters")
        assert tab.get_facts().startswith("90 rows · 3 variables · 3 clusters")
        assert not tab.page.locator("img[src=x]").count()

        (tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04 cut short")
        with open(tmp_path / "huge.csv", "wb") as huge:
            huge.truncate(501_000_000)
        for name, cause in (("broken.xlsx", "not a readable workbook"), ("huge.csv", "limit of 500 MB")):
            tab.upload(tmp_path / name)
            expect(tab.error_banner).to_contain_text(cause)
            assert tab.get_facts().startswith("90 rows")

        table = pd.read_csv(tab.download("Data with clusters (CSV)"), keep_default_na=False)
        assert len(table) == 90 and table["spend"][1] == "11,5"
        assert set(table["market"]) == {"'=1+1", "Köln", "NA"}
        assert sorted(pd.crosstab(table["market"], table["cluster"]).max()) == [30, 30, 30]
        assert "Clusters in customers" in tab.download("Report (HTML)").read_text()
        figures = zipfile.ZipFile(io.BytesIO(tab.download("Figures").read_bytes()))
        assert {name.rsplit(".")[-1] for name in figures.namelist()} >= {"png", "svg", "pdf"}

        other_tab = server.open_tab(tab.page.context)
        assert other_tab.get_facts().startswith("205 rows") and "Köln" not in other_tab.page.content()
        other_tab.upload(write_large(tmp_path / "large.csv"))
        expect(other_tab.get_role_menu("segment")).to_have_value("labels")
        other_tab.click_button("Explain clusters")
        assert other_tab.get_facts().startswith("520,000 rows · 10 variables · 4 clusters")
        assert tab.get_facts().startswith("90 rows") and "large.csv" not in tab.page.content()
        assert tab.errors + tab.external_requests + other_tab.errors + other_tab.external_requests == []

        running_kernels = list_kernels(server)
        assert len(running_kernels) == 2
        other_tab.page.close(run_before_unload=True)
        wait_for_kernels(server, 1, tab)

        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
        assert not any(kernel.is_running() for kernel in running_kernels)
        assert not list(server.temporary_directory.glob("clamix-*"))
        tab.close()


def test_unload_is_confirmed_if_the_storage_rejects_names(browser, tmp_path):
    with DashboardProcess(tmp_path, "--no-browser") as server:
        tab = server.open_tab(browser)
        tab.page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
        tab.rename_cluster("1", "Runabouts")
        tab.page.wait_for_selector(".cw-unsaved")
        with tab.page.expect_event("dialog", lambda dialog: dialog.dismiss() or True) as dialog_event:
            tab.page.evaluate("setTimeout(() => location.reload())")
        assert dialog_event.value.type == "beforeunload"

        tab.page.get_by_label("Samples").select_option(index=2)
        tab.wait_for_response()
        assert not tab.has_cluster("Runabouts")
        tab.page.get_by_label("Named earlier").select_option(index=1)
        tab.wait_for_response()
        assert tab.has_cluster("Runabouts") and tab.errors == []

        tab.page.on("dialog", lambda dialog: dialog.accept())
        tab.page.goto("about:blank")
        wait_for_kernels(server, 0, tab)
        tab.close()


@pytest.mark.parametrize("delay_seconds", [0, 1.5])
def test_sigint_during_a_page_load_is_silent(tmp_path, delay_seconds):
    with DashboardProcess(tmp_path, "--no-browser") as server:
        connection = http.client.HTTPConnection(server.host, server.port, timeout=60)
        connection.request("GET", f"/?token={server.token}")
        while not (kernels := list_kernels(server)):
            time.sleep(0.02)
        time.sleep(delay_seconds)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
        connection.close()
        assert not psutil.wait_procs(kernels, 30)[1] and server.log_path.read_text() == ""


def test_token_is_required_and_no_file_is_served(tmp_path):
    (tmp_path / "data.csv").write_text("group,x\n" + "private,1\nother,2\n" * 5)
    (tmp_path / "voila.json").write_text('{"VoilaConfiguration": {"file_allowlist": [".*"]}}')
    opener = tmp_path / "opener"
    opener.write_text(f"#!{sys.executable}\nimport sys; print(sys.argv[1])")
    opener.chmod(0o700)
    with DashboardProcess(tmp_path, "data.csv", "--labels", "group", BROWSER=str(opener)) as server:
        sockets = psutil.Process(server.process.pid).net_connections()
        assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
        for path in ("/", "/?token=wrong"):
            status, location, _ = http_get(server, path)
            assert status == 302 and location.startswith("/login")
        assert http_get(server, f"/?token={server.token}", Host="elsewhere.invalid")[0] == 403

        traversal_path = "../" * 12 + str(tmp_path / "data.csv").lstrip(os.sep)
        for route in ("", "voila/files/", "voila/static/", "voila/labextensions/", "voila/api/contents/"):
            for name in ("data.csv", "dashboard.ipynb", traversal_path):
                status, location, body = http_get(server, f"/{route}{name}?token={server.token}")
                if status == 302:
                    status, _, body = http_get(server, f"{location.split('?')[0]}?token={server.token}")
                assert status >= 400 and "private" not in body, (route, name)
        assert not list_kernels(server)

        link = server.process.stdout.readline().strip()
        assert server.token not in link
        path = link.removeprefix(f"http://{server.host}:{server.port}")
        assert http_get(server, path)[1] == f"/?token={server.token}"
        assert http_get(server, path)[1] == "/"
