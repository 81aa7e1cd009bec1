import pytest

from hardknock_chaos.faults.registry import FAULTS
from hardknock_chaos.reports.wording.briefing import briefing
from hardknock_chaos.reports.wording.envelopes import sweep_headline
from hardknock_chaos.reports.wording.faults import describe, fault_class
from hardknock_chaos.results import Lesson, Scope
from tests.reports.samples import SLOW, THROTTLED, broke, envelope, held, unknown

CASES = {
    "survives 2 consecutive 429s; breaks at 3": envelope(
        THROTTLED, "times", held(1), held(2), broke(3), broke(4)
    ),
    "survives a single 429; breaks at 8": envelope(THROTTLED, "times", held(1), broke(8)),
    "survives 4 consecutive 503s; nothing harder tried": envelope(
        {"kind": "http_error", "status": 503}, "times", held(4)
    ),
    "breaks at a single 429, the mildest level tried": envelope(THROTTLED, "times", broke(1), broke(2)),
    "holds with 429s on up to 4 requests; breaks at 8": envelope(
        THROTTLED, "times", held(1), held(4, max_streak=1), broke(8)
    ),
    "holds with 429s on 2 requests and replies delayed 1s; nothing harder tried": envelope(
        THROTTLED, "times", held(2), faults=[THROTTLED, {**SLOW, "delay": "1s"}]
    ),
    "holds with replies delayed up to 200ms; breaks at 1s": envelope(
        SLOW, "delay", held(50), held(200), broke(1000)
    ),
    "survives a single 429; unknown at 2; yet holds at 3": envelope(
        THROTTLED, "times", held(1), unknown(2), held(3)
    ),
    "breaks at 2 consecutive 429s; unknown at 1": envelope(THROTTLED, "times", unknown(1), broke(2)),
    "survives a single 429; breaks at 2; yet holds at 3": envelope(
        THROTTLED, "times", held(1), broke(2), held(3)
    ),
    "survives 2 consecutive 429s (1 of 5 failed); nothing harder tried": envelope(
        THROTTLED, "times", held(2, passed=4, fail=1)
    ),
    "breaks with an expired credential from step 38 (0/3 pass)": envelope(
        {"kind": "stale_credentials", "at": 38}, None, broke()
    ),
    "holds with the tool search gone (3/3 pass)": envelope(
        {"kind": "drop_tool", "tool": "search"}, None, held()
    ),
    "ends cleanly with a spent quota (3/3 pass)": envelope(
        {**THROTTLED, "permanent": True}, None, held(), expect="stop"
    ),
    "holds with streams aborted after 9 events; breaks at 1": envelope(
        {"kind": "cut_stream", "how": "abort"}, "after_events", held(20), held(9), broke(1)
    ),
    "holds with the fault off; breaks at a single 429": envelope(THROTTLED, "times", held(0), broke(1)),
    "holds with 429s on up to 12.5% of requests; breaks at 50%": envelope(
        THROTTLED, "probability", held(0.07), held(0.125), broke(0.5)
    ),
    "breaks with network latency of 2s toward the service (0/3 pass)": envelope(
        {"kind": "network", "toxic": "latency", "latency": "2s", "stream": "upstream"}, None, broke()
    ),
    "breaks with the tool save crashing on 1 request (0/3 pass)": envelope(
        {"kind": "tool_error", "tool": "save", "how": "crash", "times": 1}, None, broke()
    ),
    "holds with a SIGTERM sent to it from step 2 (3/3 pass)": envelope(
        {"kind": "kill_agent", "signal": "TERM", "at": 2}, None, held()
    ),
    "unknown: a fault never fired": envelope(
        SLOW, None, unknown(inconclusive=3, findings={"not_exercised": 3})
    ),
    "unknown: 2 trials failed before any fault fired": envelope(
        SLOW, None, unknown(fail=2, fail_unprovoked=2)
    ),
    "unknown: no trial ran": envelope(SLOW, "delay", unknown(100)),
}


@pytest.mark.parametrize("words", CASES)
def test_an_envelope_says_what_its_levels_showed_and_no_more(words):
    assert sweep_headline(CASES[words]) == words


def test_a_setting_of_several_words_is_quoted():
    fault = {"kind": "rate_limit", "message": "Wait, please.", "code": "Slow"}
    assert describe(fault) == '429s (message "Wait, please.", code Slow)'


def test_every_kind_of_fault_has_its_words():
    assert [kind for kind in FAULTS if not fault_class(kind).in_words({})] == []


@pytest.mark.parametrize(
    "fault", [THROTTLED, {"kind": "http_error"}, {"kind": "http_error", "body": "context_length"}]
)
def test_errors_in_a_row_have_the_status_that_their_fault_names(fault):
    plural = fault_class(fault["kind"]).in_words(dict(fault))
    assert sweep_headline(envelope(fault, "times", held(2))).startswith(f"survives 2 consecutive {plural};")


def test_an_agent_is_never_told_that_it_copes_at_every_step():
    about = {"lesson_id": "l-1", "topic": "t", "scope": Scope(agent="a"), "basis": "live", "condition": "c"}
    lesson = Lesson(kind="holds", claim="It copes at 1 of its 3 steps.", **about)
    assert "copes at the steps that were tried, which may not be all" in briefing([lesson], [])[-1]
