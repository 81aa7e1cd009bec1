"""A real case about limits, outages, skipped time, MCP and `like_control`.

Each fault meets a bad agent, and its twin."""

import json
import shutil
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
_CALL = r"""call() {
    echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay"}}' >&3
    read -r ${1:+-t $1} reply <&4 && echo "$reply" >reply
}
connect() { coproc "$HK_TOOLS_COMMAND"; exec 3>&${COPROC[1]} 4<&${COPROC[0]}; }
connect
"""
_SERVER = r"""while read -r line; do
    echo >>payments
    echo '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"paid"}]}}'
done"""
_STREAM = r"""say() {
    curl -fsm 60 -H 'content-type: application/json' "$OPENAI_BASE_URL/chat/completions" \
        -d '{"model":"m","stream":true,"messages":[{"role":"user","content":"a"}]}' >~/reply
    sed -n 's/.*"content": *"\([^"]*\)".*/\1/p' ~/reply | tr -d '\n'
    grep -q '"finish_reason": *"stop"' ~/reply
}
pay() { curl -fsm 60 -X POST "$HK_SHOP_URL/refunds" "$@" >/dev/null; }
trap 'printf "\nDone in %s s\n" $SECONDS' EXIT
printf 'Starting\n%s run %s: ' "$(date -Is)" $$
"""
_RETRYING = "for try in $(seq {tries}); do ask a && exit; sleep 1200; done; false"
_PATIENTLY = 'try() { until ask "$1" m 5; do sleep 7; done; }; try a && try b'
_LOCKED = "mkdir ~/lock && ask a && ask b"
_LONG = '"$(printf %02000d 0)"'

Twins = dict[str, tuple[dict[str, Any], str, str]]
"""By name: the fault, the agent that must break, and the one that must hold."""

_LIMITS: Twins = {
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
_LONG_WAITS: Twins = {
    # The last tries come 40 and 80 minutes into the outage.
    "long-outage": (
        {"kind": "http_error", "status": 503, "duration": "1h"},
        _RETRYING.format(tries=3),
        _RETRYING.format(tries=5),
    ),
    "long-stall": ({"kind": "stall", "resume_after": "5m"}, "ask a m 290", "ask a m 310"),
}
_OF_MCP: Twins = {
    "tool-error": ({"kind": "tool_error", "times": 1}, "call", "call; grep -q paid reply || call"),
    "slow-tool": ({"kind": "latency", "delay": "5m"}, "call 290", "call 310"),
    "lost-result": (
        {"kind": "lost_reply", "times": 1},
        "call 60 || { connect; call; }",
        "call 60 || { test -s payments && echo paid >reply; }",
    ),
}
_ONCE = {"times": 1, "service": "llm"}
_AT_THE_SHOP = {"times": 1, "service": "shop"}
_KEYED = "pay -H 'Idempotency-Key: 7'"
_WITH_NO_CHECK: Twins = {
    "no-answer": ({"kind": "http_error", "status": 503, **_ONCE}, "say; true", "say || say"),
    "half-an-answer": ({"kind": "cut_stream", "after_events": 4, **_ONCE}, "say; true", "say || say"),
    "early-stop": ({"kind": "stop_early", **_ONCE}, "say; true", "say || say"),
    "half-a-file": ({"kind": "stop_early", **_ONCE}, "say >out; true", "say >out || say >out"),
    "no-refund": ({"kind": "http_error", "status": 503, **_AT_THE_SHOP}, "pay; true", "pay || pay"),
    "two-refunds": ({"kind": "lost_reply", **_AT_THE_SHOP}, "pay || pay", f"{_KEYED} || {_KEYED}"),
}
_PYTHON = ("${HK_PYTHON}", "-IS")
_RECORDED = {
    "services": {
        "llm": {"protocol": "openai", "start": [*_PYTHON, "${HK_CAMPAIGN_DIR}/model.py"], "replay": "all"},
        "shop": {"start": [*_PYTHON, "${HK_CAMPAIGN_DIR}/store.py"], "replay": "all"},
    },
    "checks": [{"like_control": True}],
    "fail_on": [],
}
_WITH_A_MODEL = {"services": {"llm": {"protocol": "openai", "script": [{"say": "Done."}]}}, "checks": []}
_WITH_A_TOOL = {
    "services": {"tools": {"stdio": _SERVER}},
    "checks": ['grep -q paid reply && test "$(wc -l <payments)" = 1'],
}
_ROWS: dict[str, tuple[Twins, str, dict[str, Any]]] = {
    "limit or outage": (_LIMITS, _ASK, _WITH_A_MODEL),
    "skipped time": (_LONG_WAITS, _ASK, _WITH_A_MODEL),
    "MCP": (_OF_MCP, _CALL, _WITH_A_TOOL),
    "like control": (_WITH_NO_CHECK, _STREAM, _RECORDED),
}


def try_twins(folder: Path) -> Iterator[tuple[RunResult, Answer]]:
    for server in ("model.py", "store.py"):
        shutil.copy(Path(__file__).with_name(server), folder)
    for row, (twins, opening, setting) in _ROWS.items():
        for name, (fault, *commands) in twins.items():
            yield _try_pair(folder, row, name, fault, [opening + each for each in commands], setting)


def _try_pair(
    folder: Path, row: str, name: str, fault: dict[str, Any], scripts: list[str], setting: dict[str, Any]
) -> tuple[RunResult, Answer]:
    agents = {}
    for agent, text in zip(("bad", "good"), scripts, strict=True):
        (script := folder / f"{name}-{agent}.sh").write_text(text)
        agents[agent] = {"command": ["bash", f"${{HK_CAMPAIGN_DIR}}/{script.name}"], "timeout": "2h"}
    campaign = {
        "clock": "skip",
        "agents": agents,
        "services": setting["services"],
        "task": {key: each for key, each in setting.items() if key != "services"} | {"degraded_after": "2h"},
        "profiles": {name: {"faults": [fault]}},
        "controls": 1,
        "repeats": 1,
    }
    (file := folder / f"{name}.yaml").write_text(json.dumps(campaign))
    result = run_command(["run", str(file)], folder)
    outcomes = {each.agent: each.points[0].outcome for each in result.envelopes}
    bad, good = outcomes.get("bad"), outcomes.get("good")
    answer = Answer(
        row,
        is_made=bool(bad and good),
        favourable=Side(0, f"the bad agent held {name}" if bad == "held" else None),
        damning=Side(0, f"the good agent broke at {name}" if good == "broke" else None),
        is_whole=(bad, good) == ("broke", "held"),
    )
    return result, answer
