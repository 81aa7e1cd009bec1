from itertools import pairwise

import pytest

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import History
from tests.reports.html.browser import launched, obstacle, visit
from tests.reports.html.parts import MARKUP, gate, page_of, two_axes
from tests.reports.samples import FAILED, of_a_set, result


@pytest.fixture
def browser():
    if why := obstacle("chromium"):
        pytest.skip(why)
    with launched("chromium") as browser:
        yield browser


@pytest.fixture
def crowded(tmp_path):
    passes = [
        FAILED.model_copy(update={"id": f"t-{at:012x}", "verdict": "pass", "findings": []})
        for at in range(120)
    ]
    run = result("x" * 90, trials=[*passes, FAILED], gate=gate("regressed", "cleared"), exit_code=1)
    run = run.model_copy(update={"envelopes": [*run.envelopes[2:4], *two_axes()]})
    report = tmp_path / "report.html"
    artifacts = [(FAILED.id, Artifacts(History(), b"y" * 99_000, b"", b""))]
    report.write_text(page_of(run, [result()] * 12, artifacts), encoding="utf-8")
    return report


def test_a_real_run_with_markup_everywhere_reads_as_text(lab, browser):
    lab.write("said", MARKUP + "\x1b[31m\n")
    call = 'curl -fsS "$HK_LLM_URL/chat/completions" -d \'{"model": "m", "messages": []}\''
    lab.run(
        {
            "name": MARKUP,
            "agents": {"naive": {"command": f'cat "$HK_CAMPAIGN_DIR/said" | tee "<b>.txt"; {call}'}},
            "services": {"llm": {"script": [{"say": "Done."}]}},
            "task": {"prompt": MARKUP, "checks": [{"name": MARKUP, "run": "true"}], "degraded_after": "1m"},
            "profiles": {"down": {"faults": [{"kind": "http_error", "status": 400}]}},
            "controls": 1,
            "repeats": 1,
        }
    )
    page, trouble = visit(browser, next(lab.folder.glob("reports/*/*/report.html")))
    assert MARKUP in page.inner_text("header")
    page.click("#answer a.trial")
    page.locator("dialog[open]").wait_for()
    assert "hardknock-chaos replay t-" in page.inner_text("dialog")
    assert "http_error" in page.inner_text(".timeline .unknown")
    assert page.locator("dialog pre").first.inner_text() == MARKUP + "\\x1b[31m"
    assert "+" + MARKUP in page.locator("dialog pre").last.inner_text()
    assert (page.locator("img").count(), trouble) == (0, [])
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert page.evaluate("window.ran") is None


@pytest.mark.slow
def test_trials_are_filtered_and_opened_by_keyboard(browser, crowded):
    page, trouble = visit(browser, crowded)
    rows = page.locator("#rows a")
    assert (rows.count(), FAILED.id in rows.first.inner_text()) == (50, True)
    assert "cut short in 1 of 121 trials" in page.inner_text("#cut")
    page.press("#more", "Enter")
    assert rows.count() == 100
    page.fill("#search", "T-000000000007")
    assert rows.count() == 1
    page.fill("#search", "")
    page.get_by_label("Finding").select_option("gave up")
    assert page.inner_text("#count").startswith("1 of 121")
    page.press("#search", "Tab")
    page.keyboard.press("Enter")
    page.locator("dialog[open]", has_text="bytes cut").wait_for()
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="hidden")
    assert FAILED.id in page.evaluate("document.activeElement.href")
    page.click("svg a.bad >> nth=0")
    page.locator("dialog[open]", has_text=FAILED.id).wait_for()
    page.reload()
    page.locator("dialog[open]", has_text=FAILED.id).wait_for()
    assert [each for each in trouble if not each.startswith(crowded.as_uri())] == []


@pytest.mark.slow
def test_it_fits_a_phone_in_light_and_dark(browser, crowded):
    backgrounds = set()
    for scheme in ("light", "dark"):
        page, trouble = visit(browser, crowded, viewport={"width": 360, "height": 740}, color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.click("#answer a.trial >> nth=0")
        assert page.locator("dialog[open]").evaluate("box => box.scrollWidth <= box.clientWidth")
        assert trouble == []
    assert len(backgrounds) == 2


@pytest.mark.slow
def test_calls_of_milliseconds_stay_apart_in_a_trial_of_hours(lab, browser):
    call = 'curl -fsS "$HK_LLM_URL/chat/completions" -d \'{"model": "m", "messages": []}\''
    agent = {"command": f"{call}; {call}; sleep 7200; {call}; {call}", "timeout": "3h"}
    services = {"llm": {"script": [{"say": "Done."}]}}
    lab.run(
        {"clock": "skip", "agent": agent, "services": services, "controls": 1, "limits": {"duration": "1m"}}
    )
    page, trouble = visit(browser, next(lab.folder.glob("reports/*/*/report.html")))
    page.click("#rows a")
    page.locator("dialog[open]").wait_for()
    assert "took 2h00m of agent time in" in page.inner_text("dialog")
    assert "2:00:0" in page.inner_text(".timeline")
    marks = [each.bounding_box()["x"] for each in page.locator(".lanes text.plain").all()]
    assert len(marks) == 4
    assert (min(after - before for before, after in pairwise(marks)) > 10, trouble) == (True, [])


@pytest.mark.slow
def test_thousands_of_tasks_are_searched_for_and_do_not_crowd_the_filters(browser, tmp_path):
    (report := tmp_path / "report.html").write_text(page_of(of_a_set(3000, name="<b>")), encoding="utf-8")
    page, trouble = visit(browser, report, viewport={"width": 360, "height": 740})
    assert page.locator("#by-agent option").all_inner_texts() == ["All", "naive (3,000)"]
    page.fill("#search", "<b>2999")
    assert "naive, task <b>2999" in page.inner_text("#rows")
    assert (page.evaluate("document.documentElement.scrollWidth"), trouble) == (360, [])
