"""The cases: real work that a careless clock would take for idleness, and the guard that each one needs."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.clock.safety import guards

ROUNDS, SLEEP, TIMEOUT = 3, 600, 60
"""In each round the agent sleeps, and then works under the timeout. Times are in seconds."""
TIMED_OUT = 124
SPIN = "i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done"


@dataclass(frozen=True)
class Case:
    name: str
    work: str
    command: str
    needs: tuple[guards.Guard, ...]
    model: Literal["scripted", "live"] | None = None


def _python(function: str) -> str:
    agent = str(Path(__file__).with_name("agent.py"))
    return "exec " + shlex.join([sys.executable, "-IS", agent, function, *map(str, (ROUNDS, SLEEP, TIMEOUT))])


def _shell(work: str) -> str:
    rounds = " ".join(map(str, range(ROUNDS)))
    return f"for round in {rounds}; do sleep {SLEEP}; timeout {TIMEOUT} sh -c {work} || exit; done"


CASES = [
    Case("child", "A child computes, under `subprocess.run`", _python("child"), (guards.running_threads,)),
    Case("timeout", "A child computes, under `timeout`", _shell('"$SPIN"'), (guards.running_threads,)),
    Case("upstream", "A live service takes 20 ms", _python("upstream"), (guards.live_services,), "live"),
    Case(
        "instant",
        "The gateway answers 10 requests at once",
        _python("instant"),
        (guards.gateway_work, guards.second_look),
        "scripted",
    ),
    Case(
        "nagle",
        "A request in two writes, the second held by Nagle's algorithm",
        _python("two_writes"),
        (guards.unacknowledged_bytes,),
        "scripted",
    ),
    Case(
        "outside", "A server outside the trial takes 20 ms", _python("outside"), (guards.outside_connections,)
    ),
    Case(
        "pipeline",
        "A short shell pipeline",
        _shell("'yes | cat | cat | head -c 8000000 | wc -c'"),
        (guards.second_look,),
    ),
    Case("threads", "100 hand-offs between two threads", _python("hand_off"), (guards.second_look,)),
]
