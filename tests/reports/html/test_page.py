import random
import re

import pytest

from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.history import History, Noted
from hardknock_chaos.reports.html.trend import trend
from hardknock_chaos.results import Caveat, Controls, FailedCheck
from tests.reports.html.parts import MARKUP, details, gate, page_of, required, two_axes
from tests.reports.samples import FAILED, THROTTLED, broke, envelope, held, result


def title(page):
    return re.sub("<.*?>", "", re.search("<h1>(.*)</h1>", page)[1])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "Measured only: nothing was required"),
        ({"requirements": required("met"), "envelopes": [], "trials": []}, "✓ Nothing here blocks shipping"),
        ({"requirements": required("met")}, "Nothing here blocks shipping"),  # beside what broke
        ({"requirements": required("met", "missed"), "exit_code": 1}, "✕ Do not ship"),
        ({"requirements": required("met"), "exit_code": 3}, "? Cannot tell whether to ship"),
        ({"requirements": required("met"), "exit_code": 4}, "? Cannot tell whether to ship"),
        ({"gate": gate("steady"), "exit_code": None}, "? Cannot tell whether to ship"),
        ({"gate": gate("steady", "cleared"), "envelopes": []}, "✓ Nothing here blocks shipping"),
        ({"gate": gate("regressed"), "exit_code": 1}, "✕ Do not ship"),
    ],
)
def test_the_title_is_the_answer(fields, expected):
    assert title(page_of(result().model_copy(update=fields))) == expected


def test_a_regression_comes_first_with_its_cause_and_what_changed():
    page = page_of(
        result(requirements=required("met"), exit_code=1).model_copy(
            update={"gate": gate("steady", "regressed")}
        )
    )
    places = [
        page.index(text) for text in ("was 20/20, now 1/8", "gave up", "1.4 -&gt; 1.5", "<h2>Requirements")
    ]
    assert places == sorted(places)


def test_two_axes_make_one_map_with_a_sign_in_each_cell():
    page = page_of(result(envelopes=two_axes()))
    assert page.count("<figure") == 1
    assert "".join(re.findall(r'<b><span aria-hidden="true">(.)', page)) == "✓✓✓✓✕✓✕✕"  # none if not tried


def test_a_level_that_was_slow_or_never_tried_is_neither_green_nor_red():
    ladder = envelope(THROTTLED, "times", held(1), held(2, degraded=1), broke(3), broke(4, fail=0))
    cells = re.findall(r'class="cell (\w+)".*?<small>(.*?)<', page_of(result(envelopes=[ladder])), re.DOTALL)
    assert cells == [("good", "held"), ("slow", "degraded"), ("bad", "broke"), ("plain", "not tried")]


def test_the_long_name_of_a_failed_check_keeps_its_end():
    failed = FAILED.model_copy(update={"failed_check": FailedCheck(name=f"pytest {'a/' * 50}test_two.py")})
    assert re.search(r"pytest [a/]+\.\.\.[a/]+test_two\.py", page_of(result(trials=[failed])))


def test_names_stay_text():
    page = page_of(result(MARKUP + "\x1b\udc80", campaign=MARKUP, caveats=[Caveat(code="note", text=MARKUP)]))
    assert "&lt;img src=x" in page
    assert not re.search("<img|<!--|\x1b|\udc80", page)


def test_the_trend_needs_a_condition_in_common():
    now = result(envelopes=[envelope(THROTTLED, "times", held(1), broke(2))], controls=[])
    assert [each.outcome for each in trend(now, [now]).series[0].readings] == ["broke", "broke"]
    assert trend(now, [result(envelopes=[], controls=[])]) is None


def test_the_trend_takes_no_unjudged_control_for_a_pass():
    def run(**counts):
        return result(envelopes=[], controls=[Controls(agent="naive", task="task", **counts)])

    (line,) = trend(run(passed=1, inconclusive=4, unjudged=4), [run(fail=5)]).series
    assert line.readings[0].outcome == "unknown"
    assert line.readings[0].text == "1/1 pass, 4 not judged"


def test_the_budget_holds_and_failures_keep_the_most():
    draw = random.Random(1)
    trials = [FAILED] + [
        FAILED.model_copy(update={"id": f"t-{at:012x}", "verdict": "pass" if at % 5 else "fail"})
        for at in range(200)
    ]
    history = History(Noted(text=f"note {at}") for at in range(150))
    artifacts = [
        (t.id, Artifacts(history, b"first " + draw.randbytes(4000).hex().encode() + b" last", b"", b""))
        for t in trials
    ]
    page = page_of(result(trials=trials), artifacts=artifacts, budget=200_000)
    assert 150_000 < len(page.encode()) < 205_000
    kept = details(page)
    linked, failed, passed = (kept[trial.id]["texts"][0] for trial in trials[:3])
    assert len(linked) > len(failed) > 3 * len(passed)
    assert re.fullmatch(r"first \w+\n\[\.\.\. [\d,]+ bytes cut \.\.\.\]\n\w+ last", passed)
    assert "lines cut" in str(kept[trials[2].id]["lines"])
    assert (
        sum(map(int, re.findall(r'data-cut="(\d+)"', page)))
        == sum(each["cut"] for each in kept.values())
        >= 200
    )
    roomy = details(page_of(result(trials=trials), artifacts=artifacts))
    assert not any(each["cut"] for each in roomy.values())
