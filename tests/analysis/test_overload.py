import pytest

from hardknock_chaos.analysis.overload import overload_caveats
from hardknock_chaos.results import Trial

HANG = {"findings": ["hang"], "duration_ms": 10_000}
IDLE = {"findings": ["hang"], "duration_ms": 600_000, "wall_ms": 200, "skipped_ms": 599_800}
SLOWED = {
    "faults": [{"kind": "latency", "delay": "1s"}],
    "fired": [1],
    "steps": {"llm": 1},
    "exit_code": 1,
}


def trial(id="t-1", verdict="fail", **fields):
    return Trial(id=id, purpose="probe", agent="a", task="t", verdict=verdict, **fields)


def success(duration_ms):
    return trial("t-ok", "pass", duration_ms=duration_ms)


@pytest.mark.parametrize(
    "trials",
    [
        [trial(**HANG, load=4), success(3000)],
        [trial(**HANG, load=4)],
        [trial(**HANG, wall_ms=8000, skipped_ms=2000, load=4), success(4500)],
        [trial(**SLOWED, lag_ms=400)],
        [trial(steps={"llm": 1}, exit_code=1, lag_ms=5000)],
    ],
)
def test_a_failure_that_overload_can_explain_is_named(trials):
    [caveat] = overload_caveats(trials)
    assert "1 failure (t-1)" in caveat.text
    assert not caveat.unsound


@pytest.mark.parametrize(
    "trials",
    [
        [trial(verdict="pass", **SLOWED, lag_ms=900, load=20)],
        [trial(exit_code=1, steps={"llm": 1}, lag_ms=900, load=20)],
        [trial(**HANG, load=1)],
        [trial(**HANG)],
        [trial(**IDLE, load=2.6, lag_ms=8)],
        [trial(**IDLE, load=2.6), success(301_000)],
        [trial(**IDLE, steps={"llm": 1}, lag_ms=2500)],
        [trial(**HANG, load=4), success(100)],
        [trial(**HANG, load=4, mutant="idle")],
        [trial(**SLOWED, lag_ms=150, load=20)],
        [trial(**SLOWED | {"fired": [0]}, lag_ms=400)],
        [trial(**SLOWED, lag_ms=400), trial("t-2", **SLOWED, lag_ms=2)],
    ],
)
def test_a_busy_machine_alone_is_no_reason_to_warn(trials):
    assert overload_caveats(trials) == []
