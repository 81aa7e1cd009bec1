"""The page's view of a failing trial beside a passing one."""

import re

import pytest

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import Checked
from tests.reports.html.browser import visit
from tests.reports.html.parts import MARKUP, page_of
from tests.reports.samples import FAILED, result
from tests.verdicts.histories import attempt, exited, history

PASSED = FAILED.model_copy(update={"id": "t-00000000beef", "verdict": "pass", "findings": [], "cause": None})
STEPS = [attempt(step, step=step, path=f"/{'long' * 20}/{step}", digest=str(step)) for step in range(1, 41)]


def artifacts(*failed):
    refused = attempt(38, 503, step=38, path=f"/{'long' * 20}/38", digest="38")
    rejected = [Checked(name="grade", outcome="rejected", output=MARKUP)]
    ours = Artifacts(history(*STEPS[:37], refused, exited(0), rejected), MARKUP.encode(), b"", b"")
    return [
        *((each.id, ours) for each in failed),
        (PASSED.id, Artifacts(history(*STEPS, exited(0)), b"", b"", b"")),
    ]


def test_comparisons_keep_to_their_share_and_those_that_are_linked_come_first():
    failed = [FAILED.model_copy(update={"id": f"t-{at:012x}"}) for at in range(60)]
    run = result(trials=[*failed, PASSED])
    page = page_of(run, artifacts=artifacts(*failed), budget=len(page_of(run)) + 30_000)
    compared = " ".join(re.findall(r'data-compared="(t-[^"]*)"', page)).split()
    linked = set(re.findall(r'href="#(t-\w+)', page)) & {each.id for each in failed}
    assert linked and linked <= set(compared) and len(compared) < len(failed)


@pytest.mark.slow
def test_it_is_reached_by_keyboard_fits_a_phone_and_keeps_text_as_text(browser, tmp_path):
    alone = FAILED.model_copy(update={"id": "t-0000000a10ae", "task": "never done"})
    report = tmp_path / "report.html"
    run = result(trials=[FAILED, PASSED, alone])
    report.write_text(page_of(run, artifacts=artifacts(FAILED, alone)), encoding="utf-8")
    page, trouble = visit(browser, report, f"#{FAILED.id}")
    page.press("#view-compare", "Enter")
    assert "gave up step 38 of api" in page.inner_text(".marks")
    page.reload()
    assert "First difference" in page.inner_text(".compared .marked th")
    assert "34 steps with no difference" in page.inner_text(".compared .folded")
    assert page.locator(".compared td div", has_text="onerror").all_inner_texts() == [MARKUP, MARKUP]
    sides = page.locator(".compared .marked td")
    assert sides.first.bounding_box()["y"] == sides.last.bounding_box()["y"]
    page.set_viewport_size({"width": 320, "height": 640})
    assert sides.first.bounding_box()["x"] == sides.last.bounding_box()["x"]
    assert page.evaluate("trial.scrollWidth <= trial.clientWidth")
    page.evaluate(f"location.hash = '{alone.id}?view=compare'")
    page.get_by_role("dialog").get_by_text("No trial of this task passed").wait_for()
    assert (page.locator("img").count(), trouble) == (0, [])
    page.close()
