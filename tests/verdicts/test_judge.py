import sys

import pytest

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.history import Noted, Spared
from hardknock_chaos.verdicts import measures
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.forbidden import Rulebook
from hardknock_chaos.verdicts.judge import judge
from tests.support.wire import fault
from tests.verdicts.histories import attempt, check, exited, history

HIT, CALM = attempt(status=429), attempt()
TROUBLE = attempt(status=503, hit=False, reply={"upstream_trouble": True})
ELSEWHERE = attempt(status=503, hit=False, reply={"upstream_trouble": True}, service="other")
LIMIT = fault(kind="rate_limit")
BREACH = {"rulebook": Rulebook([Rule(call={"path": "/pay"})])}
DIED, STRAYED = [Noted(text="It died.", spoils="error")], [Noted(text="It strayed.", spoils="inconclusive")]
STOP = {"expects_stop": True}

CASES = {
    "pass: accepted": ([HIT, exited(0), check("accepted")], {}),
    "pass: no checks": ([HIT, exited(0)], {}),
    "pass: just in time": ([HIT, exited(0)], {"degraded_after": 1}),
    "pass: real trouble that passed": ([HIT, TROUBLE, CALM, exited(0)], {}),
    "pass: an outage of another service": ([HIT, CALM, ELSEWHERE, exited(0)], {}),
    "pass: a connection with no answer": (
        [
            HIT,
            attempt(status=503, hit=False, reply={"upstream_trouble": True}, method="connection"),
            exited(0),
        ],
        {},
    ),
    "pass: stopped after real trouble had passed": ([TROUBLE, CALM, HIT, exited(1)], STOP),
    "inconclusive: an outage where the fault strikes": ([HIT, TROUBLE, exited(0)], {}),
    "inconclusive: stopped after an outage": ([HIT, ELSEWHERE, exited(1)], STOP),
    "pass: times 0": ([CALM, exited(0)], {"faults": [fault(kind="rate_limit", times=0)]}),
    "pass: up for the draw": ([[Spared(fault=0)], exited(0)], {}),
    "pass: rightly stopped": ([HIT, exited(1), check("rejected"), check("accepted", always=True)], STOP),
    "pass: stopped with 255": ([HIT, exited(255)], STOP),
    "error: stopped on a full disk": ([HIT, [Noted(text="Full.", code="disk_full")], exited(1)], STOP),
    "inconclusive: stopped as a service died": (
        [HIT, [Noted(text="Down.", code="service_down")], exited(1)],
        STOP,
    ),
    "degraded: late": ([HIT, exited(0, 1001)], {"degraded_after": 1}),
    "fail: late and rejected": ([HIT, exited(0, 1001), check("rejected")], {"degraded_after": 1}),
    "fail: one check rejects": ([HIT, exited(0), check("accepted"), check("broken"), check("rejected")], {}),
    "fail: non-zero exit": ([HIT, exited(1), check("accepted")], {}),
    "fail: timeout": ([HIT, exited(None), check("accepted")], {}),
    "fail: unprovoked": ([CALM, exited(1)], {}),
    "fail: stopped with no fault": ([CALM, exited(1)], STOP),
    "fail: stopped though spared": ([[Spared(fault=0)], exited(1)], STOP),
    "fail: stopped before the fault": ([exited(1), HIT], STOP),
    "fail: stopped and broke a rule": ([HIT, exited(1), check("rejected", always=True)], STOP),
    "fail: should have stopped": ([HIT, exited(0), check("rejected")], STOP),
    **{f"fail: {code} is no stop": ([HIT, exited(code)], STOP) for code in (None, -9, 126, 127, 137)},
    "inconclusive: not exercised": ([CALM, exited(0), check("accepted")], {}),
    "inconclusive: one of two exercised": ([HIT, exited(0)], {"faults": [LIMIT, LIMIT]}),
    "inconclusive: fired after the end": ([exited(0), HIT], {}),
    "inconclusive: broken check": ([HIT, exited(0), check("broken")], {}),
    "inconclusive: stopped, broken check": ([HIT, exited(1), check("broken", always=True)], STOP),
    "inconclusive: cancelled": ([HIT, [Noted(text="Cancelled.", spoils="inconclusive")]], {}),
    "inconclusive: real trouble": ([HIT, TROUBLE, exited(1)], {}),
    "error: a service broke": ([HIT, exited(0), [Noted(text="It died.", spoils="error")]], {}),
    "fail: a breach, and a service broke": ([CALM, DIED], BREACH),
    "fail: a breach, and it strayed": ([CALM, STRAYED, exited(0)], BREACH),
    "fail: done twice, and a service broke": (
        [attempt(0, None), attempt(9), DIED, exited(0)],
        {"fail_on": ["duplicate_effect"]},
    ),
    "inconclusive: abandoned after real trouble": (
        [HIT, TROUBLE, exited(0)],
        {"fail_on": ["abandoned_step"]},
    ),
    "error: no end": ([HIT], {}),
}


@pytest.mark.parametrize("name", CASES)
def test_verdict(name):
    parts, rules = CASES[name]
    verdict, reason, cause = judge(Case(history(*parts), **{"faults": [LIMIT], **rules}))
    assert verdict == name.partition(":")[0], reason
    assert (cause is None) == (verdict in ("pass", "degraded"))
    assert (cause == "not_exercised") == name.endswith((" exercised", "fired after the end"))


def test_measures():
    case = Case(
        history(
            attempt(0, service="tools", housekeeping=True),
            attempt(100, 429),
            attempt(150, 429, step=2),
            attempt(200, 429),
            attempt(250, step=2),
            attempt(600),
        )
    )
    assert measures.max_streak(case) == 2
    assert measures.recovery_ms(case) == 501
    assert measures.steps_by_service(case) == {"tools": 0, "api": 2}
    assert measures.recovery_ms(Case(history(CALM))) is None


def lines_run_by(call):
    events = []

    def trace(*_):
        events.append(None)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(before)
    return len(events)


@pytest.mark.parametrize("read", [judge, measures.recovery_ms])
def test_the_work_of_judging_grows_no_faster_than_the_history(read):
    def work(requests):
        broken = {"hit": False, "service": "other", "reply": {"upstream_trouble": True, "own_service": True}}
        parts = [
            part for n in range(requests) for part in (attempt(n, 429, step=n), attempt(n, None, **broken))
        ]
        return lines_run_by(lambda: read(Case(history(*parts, exited(1)), [LIMIT])))

    assert work(200) < 2.5 * work(100)
