import io

import numpy as np
import pandas as pd
import pypdf
import pytest
from playwright.sync_api import expect

import clamix_widgets as cw

pytestmark = pytest.mark.browser


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a profile's report from its file. Any other request, dialog or error fails the test."""
    path, errors, pages = tmp_path / "report.html", [], []

    def open_report(profile, scripts=True, **options):
        cw.write_report(profile, path, **options)
        page = browser.new_page(java_script_enabled=scripts, offline=True)
        pages.append(page)
        page.on(
            "request", lambda request: request.url.startswith(path.as_uri()) or errors.append(request.url)
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda error: errors.append(error))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not errors


def test_clicks_and_keys_select_the_cluster_and_the_variable(open_report):
    profile = cw.ClusterProfile(cw.datasets.load_cars(), "drive-wheels")
    page = open_report(profile)
    heading, selected_chart = (
        page.locator("h1:visible, .page > h2:visible"),
        page.locator(".selected:visible svg"),
    )
    expect(heading).to_have_text("What sets each cluster apart")

    page.locator(".clusters td", has_text="76 rows").click()
    expect(heading).to_have_text("rwd")
    expect(page.locator(".sentences:visible")).to_have_text(profile.describe("rwd"))
    expect(page.locator(".rule:visible")).to_have_text(str(profile.rule("rwd")))

    ninth = profile.top_variables(9).loc[("rwd", 9)]
    page.locator(".specificity:visible [data-variable]").nth(8).click()
    expect(selected_chart).to_have_attribute("aria-label", ninth["variable"])
    page.locator(".specificity:visible [data-variable]").nth(8).hover(position={"x": 9, "y": 5})
    expect(page.get_by_role("tooltip")).to_contain_text(f"{ninth['specificity']:.3f}")
    page.locator("select:visible").select_option(label="engine-location")
    expect(selected_chart).to_have_attribute("aria-label", "engine-location")
    page.go_back()
    expect(selected_chart).to_have_attribute("aria-label", ninth["variable"])

    heading.click()
    page.keyboard.press("ArrowLeft")
    expect(heading).to_have_text("fwd")

    page.get_by_role("link", name="Summary").click()
    price_index = [variable.name for variable in profile.variables].index("price")
    page.locator(f".wide [data-cluster='0'][data-variable='{price_index}']").first.click()
    expect(heading).to_have_text("4wd")
    expect(selected_chart).to_have_attribute("aria-label", "price")

    pdf_pages = [
        pdf_page.extract_text() for pdf_page in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    ]
    assert pdf_pages[0].startswith("What sets each cluster apart")
    assert [pdf_page.split()[0] for pdf_page in pdf_pages[-3:]] == ["4wd", "fwd", "rwd"]

    page.set_viewport_size({"width": 600, "height": 800})
    assert page.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")


def test_markup_in_the_data_stays_text(open_report):
    texts = ["<img src=x onerror=alert(1)>", "</script><script>alert(1)</script>", '"><b>{{ 7*7 }}</b>']
    values = np.repeat(texts, 10)
    profile = cw.ClusterProfile(pd.DataFrame({texts[0]: values, texts[2]: values}), values)
    page = open_report(profile, title=texts[1], include_rows=True)
    expect(page).to_have_title(texts[1])
    page.get_by_role("navigation").get_by_text(texts[0]).click()
    expect(page.locator(".page > h2:visible")).to_have_text(texts[0])
    page.get_by_text("Its 10 rows").locator("visible=true").click()
    expect(page.locator(".rows:visible td").first).to_have_text(texts[0])
    assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 1)


def test_all_pages_are_visible_without_javascript(open_report):
    page = open_report(cw.ClusterProfile(cw.datasets.load_votes(), "party"), scripts=False)
    expect(page.locator(".page:visible")).to_have_count(3)


def test_report_is_readable_on_a_phone(open_report):
    profile = cw.ClusterProfile(cw.datasets.load_cars(), "drive-wheels", outcomes=["price"])
    page = open_report(profile)
    page.set_viewport_size({"width": 360, "height": 740})
    find_broken_words = """() => [...document.querySelectorAll(".current :is(th, td, p, li, dt, dd, small)")]
        .flatMap((element) => [...element.childNodes].filter((node) => node instanceof Text))
        .flatMap((node) => [...node.data.matchAll(/\\w+/g)].filter((match) => {
            const range = new Range();
            range.setStart(node, match.index);
            range.setEnd(node, match.index + match[0].length);
            return range.getClientRects().length > 1;
        }))"""
    for name in ("Summary", "rwd"):
        page.locator("nav a", has_text=name).click()
        expect(page.locator("nav [aria-current]")).to_contain_text(name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate(find_broken_words) == []
        scales = page.locator("svg:visible").evaluate_all(
            "charts => charts.map((chart) => chart.clientWidth / chart.viewBox.baseVal.width)"
        )
        assert min(scales) >= 0.75
