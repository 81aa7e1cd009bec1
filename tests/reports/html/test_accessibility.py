"""The page on a narrow phone and on a desk, in light and dark, as axe-core and a ruler find it."""

import pytest

from tests.reports import scans
from tests.reports.html.browser import AXE, visit
from tests.reports.html.pages import crowded, written
from tests.reports.html.test_compare_view import PASSED, artifacts
from tests.reports.samples import FAILED, result

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not AXE.exists(), reason="axe-core is not installed: run `make clients`"),
    pytest.mark.parametrize(
        "browser", ["chromium", "chromium-dark", "firefox", "firefox-dark"], indirect=True, scope="module"
    ),
]

# A recipe keeps its lines, and scrolls in its own box.
OVERFLOWING = """() => [...document.querySelectorAll("body *:not(pre *, svg *, option)")].filter((each) =>
    each.getBoundingClientRect().right > document.documentElement.clientWidth + 1 && !each.closest("dialog")
    || !each.matches(".copy pre, select, svg") && each.clientWidth && each.scrollWidth > each.clientWidth + 1
).map((each) => each.outerHTML.slice(0, 90))"""


def checked(browser, report, width, place=""):
    page, _ = visit(browser, report, place, viewport={"width": width, "height": 700})
    page.evaluate(f"() => {{ {AXE.read_text()} }}")
    page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true; })")
    return page


def violations(page):
    options = {"rules": {"target-size": {"enabled": True}}, "resultTypes": ["violations"], "preload": False}
    found = page.evaluate("async (options) => (await axe.run(options)).violations", options)
    return {each["id"]: [node["html"][:120] for node in each["nodes"][:3]] for each in found}


def test_a_crowded_page_fits_a_phone_and_passes_axe_with_a_trial_closed_and_open(browser, tmp_path, request):
    page = checked(browser, crowded(tmp_path), 320)
    red = page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")
    assert (red < 50) == request.node.callspec.params["browser"].endswith("dark")
    assert (page.evaluate(OVERFLOWING), violations(page)) == ([], {})

    page.click("#answer a.trial >> nth=0")
    page.locator("dialog[open] .timeline").wait_for()
    assert (page.evaluate(OVERFLOWING), violations(page)) == ([], {})

    page.evaluate(
        """() => {
            const close = document.getElementById("close"), title = document.getElementById("trial-title");
            close.textContent = "";
            title.style.color = "#777";
            title.style.background = "#888";
            title.style.width = "30rem";
        }"""
    )
    assert {"button-name", "color-contrast"} <= violations(page).keys()
    assert page.evaluate(OVERFLOWING)
    page.close()


def test_a_scan_passes_axe_on_a_desk_and_fits_a_phone(browser, tmp_path):
    page = checked(browser, written(tmp_path, scans.careless()), 1280)
    assert violations(page) == {}
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.evaluate(OVERFLOWING) == []
    page.close()


def test_two_trials_side_by_side_pass_axe(browser, tmp_path):
    report = written(tmp_path, result(trials=[FAILED, PASSED]), artifacts=artifacts(FAILED))
    page = checked(browser, report, 1280, f"#{FAILED.id}?view=compare")
    page.locator(".compared").first.wait_for()
    assert violations(page) == {}
    page.close()
