import pytest

from hardknock_chaos.history import Closed, Exited, Fired, History, Replied, Requested
from hardknock_chaos.verdicts.case import Case
from hardknock_chaos.verdicts.findings.leftovers import late_reply, left_running
from hardknock_chaos.verdicts.measures import most_attempted, retry_rounds


def call(number, at_ms, *, took=1, ok=True, struck=False, step=None, **more):
    step = step or number
    asked = {
        "request": number,
        "service": "s",
        "step": step,
        "attempt": 1,
        "method": "M",
        "digest": str(step),
    }
    return [
        Requested(at_ms=at_ms, **asked, **more),
        *(
            [Fired(at_ms=at_ms, fault=0, kind="k", detail="", request=number, delay_ms=took)]
            if struck
            else []
        ),
        Replied(at_ms=at_ms + took, request=number, source="service", ending="whole", ok=ok),
    ]


def case(*calls, exit_code=0):
    return Case(History([*(event for each in calls for event in each), Exited(exit_code=exit_code)]))


@pytest.mark.parametrize(
    ("waits", "rounds"),
    [
        ([500, 1000, 200, 450, 900, 400, 480, 950], 3),
        ([400, 5000, 450, 5000, 380], 3),
        ([100, 200, 400, 800, 1600, 3200, 6400, 12800], None),
        ([500] * 11, None),
        ([300, 900, 200], None),
    ],
)
def test_waits_that_start_again_show_stacked_retries(waits, rounds):
    times = [sum(waits[:count]) for count in range(len(waits) + 1)]
    attempts = most_attempted(
        case(*(call(n, at, ok=False, struck=True, step=1) for n, at in enumerate(times)))
    )
    assert (len(attempts), retry_rounds(attempts)) == (len(times), rounds)


def test_equal_calls_sent_side_by_side_are_not_attempts():
    together = (call(number, number, took=900, ok=False, struck=True, step=1) for number in range(1, 7))
    assert len(most_attempted(case(*together))) == 1


def test_servers_that_are_used_in_turn_or_closed_in_time_are_not_left_running():
    failed, hello, work = call(1, 0, ok=False, server=1), call(2, 500, server=2), call(3, 900, server=2)
    assert "left 1 earlier one running" in left_running(case(failed, hello, work))
    assert not left_running(case(failed, hello, [Closed(at_ms=600, service="s", server=1)], work))
    assert not left_running(case(failed, hello, work, call(4, 1500, server=1)))
    assert not left_running(case(call(1, 0, server=1), hello, work))


def test_a_late_reply_needs_an_agent_that_moved_on_and_a_bad_end():
    slow = call(1, 0, took=3000, struck=True)
    assert "gone on" in late_reply(case(slow, call(2, 1000), exit_code=1))
    assert not late_reply(case(slow, call(2, 1000)))
    assert not late_reply(case(slow, call(2, 3001), exit_code=1))
    assert not late_reply(case(slow, call(2, 5), exit_code=1))
