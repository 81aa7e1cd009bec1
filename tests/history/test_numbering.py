"""A step has one number: the one that `at` takes."""

import re

import pytest

from hardknock_chaos.history import History, Requested
from hardknock_chaos.results.base import placement_text
from tests.support.lab import probes
from tests.verdicts.histories import attempt, history

SERVER = """
import json, sys
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"content": []}}), flush=True)
"""
# It lists the tools before each call, and tries a call twice.
AGENT = """
import itertools, json, os, subprocess, sys
server = subprocess.Popen(os.environ["HK_TOOLS_COMMAND"], shell=True, stdin=-1, stdout=-1, text=True)
ids = itertools.count(1)
def ask(method, **params):
    message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
    print(json.dumps(message), file=server.stdin, flush=True)
    return not json.loads(server.stdout.readline())["result"].get("isError")
ask("initialize", protocolVersion="2025-06-18")
for number, tool in enumerate(["read", "find", "read", "find"]):
    ask("tools/list")
    if not any(ask("tools/call", name=tool, arguments={"number": number}) for _ in range(2)):
        sys.exit(1)
open("done", "w").close()
"""


@pytest.mark.slow
def test_every_output_gives_the_number_that_at_takes_despite_a_handshake_and_retries(lab):
    lab.write("server.py", SERVER)
    lab.write("agent.py", AGENT)
    retried = {"kind": "tool_error", "at": 1, "times": 1}
    result = lab.run(
        {
            "agent": {"command": '"$HK_PYTHON" -IS "$HK_CAMPAIGN_DIR/agent.py"'},
            "services": {"tools": {"stdio": '"$HK_PYTHON" -IS "$HK_CAMPAIGN_DIR/server.py"'}},
            "task": {"checks": ["test -f done"], "degraded_after": "1m"},
            "profiles": {
                "third": {"faults": [retried, {"kind": "tool_error", "at": 3, "times": 2}]},
                "found": {"faults": [{"kind": "tool_error", "match": {"tool": "find"}, "at": 2, "times": 2}]},
            },
            "controls": 1,
            "repeats": 1,
        }
    )
    third, found = (probes(result, name)[0] for name in ("third", "found"))
    assert (third["struck"]["step"], third["steps_struck"]) == (3, {"tools": [1, 3]})
    events = lab.json("show", third["id"])["history"]
    calls = [(each["step"], each["attempt"]) for each in events if each.get("tool")]
    assert calls == [(1, 1), (1, 2), (2, 1), (3, 1), (3, 2)]
    shown = lab.cli("show", third["id"], "--full").stdout
    assert re.findall(r"step (\d+) -> tools/call", shown) == ["1", "1", "2", "3", "3"]
    assert "protocol -> initialize" in shown and "matching step" not in shown
    assert "call 3 of 4" in lab.cli("show", "last").stdout

    shown = " ".join(lab.cli("show", found["id"]).stdout.split())
    assert found["struck"]["step"] == 4
    assert re.search(r"step 4 -> tools/call find .{,60}\(its matching step 2\)", shown)


def test_a_history_that_counted_its_handshake_is_read_with_the_right_numbers():
    stored = history(
        attempt(step=1, housekeeping=True),
        attempt(step=2, status=503),
        attempt(step=1, service="llm"),
        attempt(step=3, housekeeping=True),
        attempt(step=2, attempt=2),
        attempt(step=4, resembles=2),
    )
    read = History.from_jsonl(stored.to_jsonl())
    requests = list(read.of(Requested))
    assert ([each.step for each in requests], requests[-1].resembles) == ([-1, 1, 1, -2, 1, 2], 1)
    assert History.from_jsonl(read.to_jsonl()).events == read.events


def test_a_fault_that_counts_only_some_steps_says_so():
    faults = [{"kind": "latency"}, {"kind": "http_error", "match": {"path": "/pay"}}]
    assert placement_text(((0, 2, 2), (1, 3, 3)), faults) == "at step 2 and at matching step 3"
