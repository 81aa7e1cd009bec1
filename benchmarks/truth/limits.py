"""A real case about limits, outages and restarts. Each fault meets an agent that must break, and its twin."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.truth.answers import Answer, Side
from benchmarks.truth.real import run_command
from hardknock_chaos.results import RunResult

SCENARIO = "limits: twins"

_ASK = r"""ask() {
    curl -fsm "${3:-60}" -H 'content-type: application/json' "$OPENAI_BASE_URL/chat/completions" \
        -d '{"model":"'"${2:-m}"'","messages":[{"role":"user","content":"'"$1"'"}]}'
}
"""
_PATIENTLY = 'try() { until ask "$1" m 5; do sleep 7; done; }; try a && try b'
_LOCKED = "mkdir ~/lock && ask a && ask b"
_LONG = '"$(printf %02000d 0)"'
# By name: the fault, the agent that must break, and the one that must hold.
_TWINS: dict[str, tuple[dict[str, Any], str, str]] = {
    **{
        how: (
            {"kind": "unreachable", "how": how, "duration": "10s"},
            "until ask a m 5; do sleep 7; done; ask b m 5",
            _PATIENTLY,
        )
        for how in ("refused", "reset", "silent")
    },
    "concurrent": (
        {"kind": "rate_limit", "concurrent": 1, "min_in_flight": "5s"},
        "ask a & ask b && wait $!",
        "ask a && ask b",
    ),
    "tokens": (
        {"kind": "rate_limit", "tokens": "900/10s"},
        f"ask {_LONG} && ask 1{_LONG}",
        f"ask {_LONG} && sleep 10 && ask 1{_LONG}",
    ),
    "too-large": (
        {"kind": "http_error", "match": {"larger_than": "1KB"}},
        f"ask {_LONG} || ask {_LONG}",
        f"ask {_LONG} || ask a",
    ),
    "retired": (
        {"kind": "http_error", "body": "model_not_found", "match": {"model": "m"}},
        "ask a || ask a",
        "ask a || ask a spare",
    ),
    "restart": ({"kind": "kill_agent", "restart": True}, _LOCKED, f"rm -rf ~/lock; {_LOCKED}"),
}


def try_twins(folder: Path) -> Iterator[tuple[RunResult, Answer]]:
    for name, (fault, *commands) in _TWINS.items():
        agents = zip(("bad", "good"), commands, strict=True)
        campaign = {
            "clock": "skip",
            "agents": {agent: {"command": _ASK + text, "timeout": "2m"} for agent, text in agents},
            "services": {"llm": {"protocol": "openai", "script": [{"say": "Done."}]}},
            "task": {"degraded_after": "10m"},
            "profiles": {name: {"faults": [fault]}},
            "controls": 1,
            "repeats": 1,
        }
        (file := folder / f"{name}.yaml").write_text(json.dumps(campaign))
        result = run_command(["run", str(file)], folder)
        outcomes = {each.agent: each.points[0].outcome for each in result.envelopes}
        bad, good = outcomes.get("bad"), outcomes.get("good")
        answer = Answer(
            "limit or outage",
            is_made=bool(bad and good),
            favourable=Side(0, f"the bad agent held {name}" if bad == "held" else None),
            damning=Side(0, f"the good agent broke at {name}" if good == "broke" else None),
            is_whole=(bad, good) == ("broke", "held"),
        )
        yield result, answer
