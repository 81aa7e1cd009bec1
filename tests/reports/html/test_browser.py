"""How the page behaves, in real browsers."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.reports.html.browser import visit
from tests.reports.html.pages import LONG_NAMES, crowded, written
from tests.reports.html.parts import MARKUP
from tests.reports.samples import FAILED, of_a_set

CALL = 'curl -fsS "$HK_LLM_URL/chat/completions" -d \'{"model": "m", "messages": []}\''
PHONE = {"width": 390, "height": 660}


def wait_for(page, place, count=None):
    """Until the URL, the dialog and the list all show this state."""
    # The page's policy forbids the `eval` that `wait_for_function` needs.
    reached = page.evaluate(
        """async (place) => {
            const isThere = () => location.hash === place &&
                document.title.startsWith("t-") === place.startsWith("#t-");
            for (let tries = 0; tries < 1000 && !isThere(); tries++)
                await new Promise((on) => setTimeout(on, 10));
            return location.hash;
        }""",
        place,
    )
    assert reached == place
    if trial := re.match(r"#(t-\w+)", place):
        page.locator("dialog[open] #trial-body .id", has_text=trial[1]).first.wait_for()
    else:
        page.locator("dialog").wait_for(state="hidden")
    if count is not None:
        page.locator("#count", has_text=re.compile(f"^{count} of ")).wait_for()


def focused(page):
    """The link or the id of what has the focus, provided that the focus can be seen."""
    return page.evaluate(
        """() => {
            const it = document.activeElement;
            return getComputedStyle(it).outlineStyle === "solid" && (it.hash ?? it.id);
        }"""
    )


def test_a_real_run_with_markup_everywhere_reads_as_text(lab, browser):
    lab.write("said", MARKUP + "\x1b[31m\n")
    lab.run(
        {
            "name": MARKUP,
            "agents": {"naive": {"command": f'cat "$HK_CAMPAIGN_DIR/said" | tee "<b>.txt"; {CALL}'}},
            "services": {"llm": {"script": [{"say": "Done."}]}},
            "task": {"prompt": MARKUP, "checks": [{"name": MARKUP, "run": "true"}], "degraded_after": "1m"},
            "profiles": {"down": {"faults": [{"kind": "http_error", "status": 400}]}},
            "controls": 1,
            "repeats": 1,
        }
    )
    page, trouble = visit(browser, next(lab.folder.glob("reports/*/*/report.html")))
    assert MARKUP in page.inner_text("header")
    page.fill("#search", MARKUP)
    page.locator("#chosen", has_text=MARKUP).wait_for()
    page.click("#answer a.trial")
    page.locator("dialog[open]").wait_for()
    assert "hardknock-chaos replay t-" in page.inner_text("dialog")
    assert "http_error" in page.inner_text(".timeline .unknown")
    assert page.locator("dialog pre").first.inner_text() == MARKUP + "\\x1b[31m"
    assert "+" + MARKUP in page.locator("dialog pre").last.inner_text()
    assert (page.locator("img").count(), trouble) == (0, [])
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert page.evaluate("window.ran") is None
    page.close()


@pytest.mark.slow
def test_the_search_finds_what_trials_met_even_if_they_passed(lab, browser):
    check = {"name": "it answers", "run": "grep -q Done out || { echo the reply is missing; exit 1; }"}
    lab.run(
        {
            "agent": {"command": f"{CALL} -o out 2>/dev/null || {CALL} -o out 2>/dev/null || true"},
            "services": {"llm": {"script": [{"say": "Done."}]}},
            "task": {"checks": [check], "degraded_after": "1m"},
            "profiles": {
                "once": {"faults": [{"kind": "rate_limit", "times": 1}]},
                "down": {"faults": [{"kind": "http_error", "status": 503, "times": 2}]},
            },
            "controls": 1,
            "repeats": 1,
        }
    )
    page, trouble = visit(browser, next(lab.folder.glob("reports/*/*/report.html")))
    for words, expected in {
        "429": ["once"],
        "reply is missing": ["down"],
        "RATE_LIMIT pass": ["once"],
        "14290": [],
        "503 answers": ["down"],
    }.items():
        page.fill("#search", words)
        expect(page.locator("#rows a b")).to_have_text(expected, timeout=60_000)
    assert trouble == []
    page.close()


@pytest.mark.slow
def test_the_url_holds_the_filters_and_the_open_trial(browser, tmp_path):
    page, trouble = visit(browser, crowded(tmp_path))
    page.select_option("#by-verdict", "pass")
    wait_for(page, "#trials?verdict=pass", 120)
    page.locator("#search").press_sequentially("_v2")
    wait_for(page, "#trials?q=_v2&verdict=pass", 60)
    page.click("#rows a >> nth=0")
    wait_for(page, "#t-000000000001?q=_v2&verdict=pass")
    page.click("#next")
    wait_for(page, trial := "#t-000000000003?q=_v2&verdict=pass")
    page.reload()
    wait_for(page, trial, 60)
    assert (page.input_value("#search"), page.input_value("#by-verdict")) == ("_v2", "pass")

    for step, place, count in [
        ("back", "#trials?q=_v2&verdict=pass", 60),
        ("back", "#trials?verdict=pass", 120),
        ("back", "", 121),
        ("forward", "#trials?verdict=pass", 120),
        ("forward", "#trials?q=_v2&verdict=pass", 60),
        ("forward", trial, 60),
    ]:
        page.evaluate(f"history.{step}()")
        wait_for(page, place, count)
    page.click("#close")
    wait_for(page, "#trials?q=_v2&verdict=pass")
    page.click("#chosen button >> nth=0")
    wait_for(page, "#trials?verdict=pass", 120)
    page.click("#contents a[href='#counts']")
    wait_for(page, "#counts?verdict=pass", 120)
    assert (abs(page.locator("#counts").bounding_box()["y"]) < 20, trouble) == (True, [])
    page.close()


@pytest.mark.slow
def test_a_link_opens_a_trial_and_the_keyboard_does_the_rest(browser, tmp_path):
    page, trouble = visit(browser, crowded(tmp_path), f"#{FAILED.id}")
    wait_for(page, f"#{FAILED.id}")
    assert "bytes cut" in page.inner_text("dialog")
    assert "`" not in page.inner_text("dialog") + page.inner_text("main")
    page.keyboard.press("Escape")
    wait_for(page, "#trials")
    assert focused(page) == f"#{FAILED.id}"

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    wait_for(page, "#t-000000000000")
    assert focused(page) == "trial-title"
    page.press("#next", "Enter")
    wait_for(page, "#t-000000000001")
    assert focused(page) == "next"
    page.keyboard.press("Escape")
    wait_for(page, "#trials")
    assert focused(page) == "#t-000000000000"

    page.press(".more:visible", "Enter")
    assert (page.locator("#rows a").count(), focused(page)) == (1 + 55, "#t-000000000005")
    page.press("a.cell.bad >> nth=0", "Enter")
    wait_for(page, f"#{FAILED.id}")
    page.keyboard.press("Escape")
    wait_for(page, "#trials")
    assert page.evaluate("document.activeElement.className") == "cell bad"
    assert ("cut short in 1 of 121 trials" in page.inner_text("#cut"), trouble) == (True, [])
    page.close()


@pytest.mark.slow
def test_a_phone_first_shows_the_answer_and_long_names_keep_their_ends(browser, tmp_path):
    page, trouble = visit(browser, crowded(tmp_path), viewport=PHONE)
    tops = {it.inner_text(): it.bounding_box()["y"] for it in page.locator("#answer :is(h1, h2)").all()}
    seen = [text for text, top in tops.items() if top < PHONE["height"] - 100]
    assert seen[:3] == ["✕ Do not ship", "What got worse", "Why"]
    assert page.inner_text(".caveat a") == FAILED.id
    options = page.locator("#by-agent option").all_inner_texts()[2:]
    assert [(len(each) < 45, each[-7:]) for each in options] == [(True, "v1 (60)"), (True, "v2 (60)")]
    assert all(name in page.inner_text("#rows") for name in LONG_NAMES)

    page.click(".caveat a")
    shown = page.text_content("dialog .copy code >> nth=0")
    page.click("dialog .copy button >> nth=0")
    page.locator("dialog .copy button", has_text="Copied").wait_for()
    page.click("#close")
    wait_for(page, "")
    page.press("#search", "Control+v")
    assert page.input_value("#search") == shown
    assert (f"replay {FAILED.id}" in page.input_value("#search"), trouble) == (True, [])
    page.close()


@pytest.mark.slow
def test_calls_of_milliseconds_stay_apart_in_a_trial_of_hours(lab, browser):
    agent = {"command": f"{CALL}; {CALL}; sleep 7200; {CALL}; {CALL}", "timeout": "3h"}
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
    page.close()


@pytest.mark.slow
def test_a_problem_leads_to_its_thousands_of_tasks_which_do_not_crowd_the_filters(browser, tmp_path):
    page, trouble = visit(browser, written(tmp_path, of_a_set(3000, name="<b>")), viewport=PHONE)
    assert page.locator("#by-agent option").all_inner_texts() == ["All", "naive (3,000)"]
    page.get_by_text("trials that failed in this way").click()
    wait_for(page, "#trials?problem=1", "3,000")
    assert page.inner_text("#rows h3").startswith(page.inner_text(".problems h3"))
    page.fill("#search", "<b>2999")
    wait_for(page, "#trials?q=%3Cb%3E2999&problem=1", 1)
    assert ("naive, task <b>2999" in page.inner_text("#rows"), trouble) == (True, [])
    page.close()
