from collections import Counter

import pytest

from hardknock_chaos.faults.effects import Admit
from hardknock_chaos.faults.schedule import Hit, Schedule
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP
from tests.support.wire import fault


def strikes(paths, seed=1, kind="rate_limit", **settings):
    """A request a second. Each letter is a step, and a repeated letter a retry."""
    schedule, steps, attempts = Schedule(0, fault(kind=kind, **settings), seed), {}, Counter()
    for second, path in enumerate(paths):
        request = Request("GET", f"/{path}")
        attempts[path] += 1
        step = steps.setdefault(path, len(steps) + 1)
        yield schedule.strike(
            Call(second, request, HTTP, HTTP.describe(request), step, attempts[path]), second
        )


def pattern(paths, **settings):
    return "".join(map(letter, strikes(paths, **settings)))


def letter(decision):
    if isinstance(decision, Hit):
        return "." if isinstance(decision.effect, Admit) else "x"
    return "s" if decision else "."


@pytest.mark.parametrize(
    ("settings", "paths", "expected"),
    [
        ({}, "aab", "xxx"),
        ({"at": 3}, "aaabcd", "....xx"),
        ({"after": "2s"}, "abcd", "..xx"),
        ({"after": "1s", "at": 3}, "abcd", "..xx"),
        ({"times": 2}, "aaab", "xx.."),
        ({"times": 0}, "ab", ".."),
        ({"probability": 0}, "ab", ".."),
        ({"at": 2, "duration": "2s"}, "abbbc", ".xx.."),
        ({"times": 1, "duration": "1h"}, "aa", "x."),
        ({"times": 2}, "ababab", "xx...."),
        ({"times": 2, "per": "step"}, "ababab", "xxxx.."),
        ({"match": {"path": "/[bd]"}, "at": 2}, "abcd", "...x"),
        ({"match": {"method": "get"}}, "a", "x"),
        ({"match": {"method": "POST", "path": "/a"}}, "a", "."),
        ({"match": {"tool": "*"}}, "a", "."),
        ({"rate": "2/8s"}, "abcdefghi", "..xx.xxx."),
        ({"rate": "1/s"}, "abc", "..."),
    ],
)
def test_when_a_fault_strikes(settings, paths, expected):
    assert pattern(paths, **settings) == expected


def test_probability_follows_the_seed():
    drawn = pattern(range(1000), probability=0.3)
    assert set(drawn) == {"x", "s"}
    assert 250 < drawn.count("x") < 350
    assert drawn == pattern(range(1000), probability=0.3) != pattern(range(1000), probability=0.3, seed=2)


def test_a_steps_draws_do_not_depend_on_how_it_interleaves_with_others():
    in_turn, mixed = pattern("a" * 20 + "b" * 20, probability=0.5), pattern("ab" * 20, probability=0.5)
    assert in_turn == mixed[::2] + mixed[1::2]
    assert set(in_turn[:20]) == {"x", "s"}


def test_a_spared_request_does_not_use_up_times():
    assert pattern(range(100), probability=0.2, times=5).count("x") == 5


def test_jitter_spreads_both_ways_and_never_below_zero():
    delays = [hit.effect.seconds for hit in strikes(range(200), kind="latency", delay="1s", jitter="2s")]
    assert min(delays) == 0
    assert 2.5 < max(delays) <= 3
