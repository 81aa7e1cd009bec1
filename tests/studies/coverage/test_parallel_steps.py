"""Calls that are under way at once must not share out a fault that is meant for one of them."""

import threading

import pytest

from tests.support.servers import serving

# CALLS has the calls, as BODY:TRIES. They start in that order, and go in rounds: none tries again until all
# have had their answer. With AT_ONCE, those of a round are sent side by side.
AGENT = """
import os, urllib.error, urllib.request
from concurrent.futures import ThreadPoolExecutor

def ask(body):
    try:
        return urllib.request.urlopen(os.environ["HK_API_URL"] + "/search", body.encode()).read()
    except urllib.error.HTTPError:
        return None

left = [(call.split(":")[0], int(call.split(":")[1])) for call in os.environ["CALLS"].split()]
while left:
    with ThreadPoolExecutor(int(os.environ["AT_ONCE"])) as pool:
        answers = list(pool.map(ask, [body for body, _ in left]))
    left = [(body, tries - 1) for (body, tries), answer in zip(left, answers) if not answer]
    assert all(tries for _, tries in left)
"""


def test_nothing_is_said_of_the_other_steps_if_they_are_equal_calls(lab):
    ask = 'curl -fs "$HK_API_URL/status"'
    with serving(lambda request: (200, "ok")) as server:
        content = {
            "agent": {"command": f"({ask} || {ask}) && {ask}"},
            "services": {"api": {"url": server.url}},
            "profiles": {"p": {"faults": [{"kind": "http_error", "times": 1}]}},
            "controls": 1,
            "repeats": 1,
        }
        coverage = lab.run(content)["envelopes"][0]["coverage"]
    assert (coverage["weakest"], coverage["others"]) == (2, 0)


def required(lab, calls, answer, at_once, exit_code):
    lab.write("agent.py", AGENT)
    with serving(answer) as server:
        content = {
            "agent": {
                "command": '"$HK_PYTHON" -S "$HK_CAMPAIGN_DIR/agent.py"',
                "env": {"CALLS": calls, "AT_ONCE": at_once},
            },
            "services": {"api": {"url": server.url}},
            "task": {"degraded_after": "5m"},
            "profiles": {"p": {"faults": [{"kind": "http_error", "times": 2}], "require": "all"}},
            "controls": 1,
            "repeats": 1,
            "target": 0.6,
            "confidence": 0.7,
            "limits": {"concurrency": 1},
        }
        [requirement] = lab.run(content, exit_code=exit_code)["requirements"]
    return requirement


@pytest.mark.parametrize(
    ("calls", "weakest"),
    [
        ("a:2 b:3", 1),
        pytest.param("a:3 b:2 c:3", 2, marks=pytest.mark.slow),
        pytest.param("a:3 b:3", None, marks=pytest.mark.slow),
    ],
)
def test_a_call_is_not_cleared_because_the_next_took_its_errors(lab, calls, weakest):
    requirement = required(lab, calls, lambda request: (200, "ok"), 1, 1 if weakest else 0)
    assert requirement["coverage"]["weakest"] == weakest


@pytest.mark.parametrize(
    ("tries", "outcome"), [(2, "missed"), pytest.param(3, "met", marks=pytest.mark.slow)]
)
def test_one_of_several_equal_calls_meets_the_whole_fault(lab, tries, outcome):
    together, arrivals = threading.Barrier(3), iter(range(3))

    def answer(request):
        if next(arrivals, None) is not None:  # the control's calls
            together.wait(30)
        return 200, "ok"

    assert required(lab, f"a:{tries} " * 3, answer, 3, int(outcome == "missed"))["outcome"] == outcome
