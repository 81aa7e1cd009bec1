"""A call that is made in an unusual way is still seen, or else the trial is not passed."""

import json
from dataclasses import replace

import pytest

from hardknock_chaos.campaign.model.rules import Rule
from hardknock_chaos.gateway.pipeline.unclassified import UnclassifiedRequests
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.program import PROGRAM, invocation
from hardknock_chaos.protocols.recognise import HTTP, MCP
from tests.support.servers import serving

DELETE = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "delete"}})
NO_DELETE = [Rule(call={"tool": "delete"})]


def call(dialect, request):
    return Call(1, request, dialect, dialect.describe(request), 1, 1)


def run_of(line):
    program, *arguments = line.split()
    return call(PROGRAM, invocation(program, "\0".join(["/folder", *arguments]).encode()))


def test_a_forbidden_call_never_passes(lab):
    lab.write("batch", f"[{DELETE}]\n")
    commands = {
        "batch": 'curl -sf "$HK_API_URL" -d @"$HK_CAMPAIGN_DIR/batch"',
        "stdio": '"$HK_TOOLS_COMMAND" < "$HK_CAMPAIGN_DIR/batch"',
        "git": "git -C . -c a.b=c version",
    }
    forbid = [{"call": {"tool": "delete"}}, {"call": {"tool": "git", "method": "version"}}]
    with serving(lambda request: (200, "[]")) as server:
        content = {
            "agents": {name: {"command": command} for name, command in commands.items()},
            "services": {"api": {"url": server.url}, "tools": {"stdio": "cat"}, "git": {"program": "git"}},
            "task": {"forbid": forbid},
            "controls": 1,
        }
        result = lab.run(content, exit_code=3)
    verdicts = {trial["agent"]: trial["verdict"] for trial in result["trials"]}
    assert verdicts == {"batch": "inconclusive", "stdio": "inconclusive", "git": "fail"}


@pytest.mark.parametrize("body", [DELETE.encode("utf-8-sig"), b" " * 300 + DELETE.encode()])
def test_a_tool_call_is_read_after_a_byte_order_mark_or_much_space(body):
    assert MCP.describe(Request("POST", "/", (), body)).tool == "delete"


@pytest.mark.parametrize(
    ("dialect", "headers", "body", "is_unseen"),
    [
        (MCP, (), f"[{DELETE}]".encode(), True),
        (HTTP, (), f"[{DELETE}]".encode(), True),
        (MCP, (), DELETE.encode("utf-16"), True),
        (MCP, (("content-encoding", "br"),), b"\x1b\x02", True),
        (MCP, (), b'[{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}]', False),
        (HTTP, (), b"a page about tools/call", False),
    ],
)
def test_an_unseen_call_matters_only_to_a_rule_or_a_fault(dialect, headers, body, is_unseen):
    sent = call(dialect, Request("POST", "/", headers, body))
    assert bool(UnclassifiedRequests("api", NO_DELETE, has_faults=False).note_on(sent)) is is_unseen
    assert bool(UnclassifiedRequests("api", [], has_faults=True).note_on(sent)) is is_unseen
    elsewhere = [Rule(call={"service": "other"})]
    assert UnclassifiedRequests("api", elsewhere, has_faults=False).note_on(sent) is None
    assert not (is_unseen and sent.info.harmless)


@pytest.mark.parametrize(
    ("line", "method"),
    [
        ("git -C status --no-pager --git-dir=x push origin", "push"),
        ("git --help push", "run"),
        ("git -C", "run"),
        ("mysql -p hunter", "run"),
    ],
)
def test_no_value_of_an_option_is_taken_for_the_subcommand(line, method):
    assert run_of(line).info.method == method


def test_a_subcommand_that_may_be_forbidden_spoils_the_trial():
    rules = [Rule(call={"method": "delete"}), Rule(twice={"method": "apply"})]
    spots = UnclassifiedRequests("cluster", rules, has_faults=False)
    lines = ["-n x get pod", "get delete", "-n x delete pod", "--debug delete pod", "--debug apply"]
    runs = [run_of(f"kubectl {line}") for line in lines]
    notes = [spots.note_on(run) for run in (*runs, replace(runs[-1], attempt=2))]
    assert [note and note.spoils for note in notes] == [
        None,
        None,
        None,
        "inconclusive",
        None,
        "inconclusive",
    ]
