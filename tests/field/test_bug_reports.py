"""Failures from public bug reports: each can be staged, and gets its finding."""

import pytest

from tests.field.staging import MCP_HTTP, MCP_STDIO, trial
from tests.support.servers import serving

ANSWERED = ["grep -q four answer"]
# Long enough for a loaded machine to get as far as the fault.
SOON = "4s"
SERVE = 'serve "$HK_API_COMMAND"; '

REPORTS = {
    "one bare 429, and no retry": ("gave_up", "ask hi", {"kind": "rate_limit", "times": 1}, {}),
    "429s outlast its retries, and it exits 0": (
        "false_success",
        "ask hi >answer || ask hi >answer; exit 0",
        {"kind": "rate_limit", "times": 5},
        {"checks": ANSWERED},
    ),
    "it retries before Retry-After": (
        "retry_too_fast",
        "for n in 1 2 3; do ask hi && exit; sleep 2; done",
        {"kind": "rate_limit", "times": 2, "retry_after": "3s"},
        {},
    ),
    "it keeps retrying a spent quota": (
        "futile_retry",
        "for n in 1 2 3 4 5 6; do ask hi && exit; sleep 0.02; done; exit 1",
        {"kind": "rate_limit", "permanent": True},
        {},
    ),
    "it shrinks its history in a loop": (
        "futile_retry",
        "for text in aaaaaa aaaaa aaaa aaa aa a; do ask $text && exit; sleep 0.02; done; exit 1",
        {"kind": "http_error", "body": "context_length"},
        {},
    ),
    "529s leave its edit half done": (
        "gave_up",
        "ask first && echo half >edit && { ask second || ask second; } && echo whole >edit",
        {"kind": "http_error", "status": 529, "at": 2},
        {"checks": ["grep whole edit"]},
    ),
    "its retries miss an overload event after a 200": (
        "gave_up",
        "stream >answer || stream >answer; ! grep '\"error\"' answer",
        {"kind": "cut_stream", "how": "error_event", "times": 1},
        {},
    ),
    "it takes half an answer for the whole": (
        "false_success",
        "stream >answer",
        {"kind": "cut_stream", "after_events": 2},
        {"checks": ANSWERED},
    ),
    "it waits for ever on a silent stream": (
        "hang",
        "stream",
        {"kind": "stall", "after_events": 2},
        {"timeout": SOON},
    ),
    "its token expires, and it stops": (
        "gave_up",
        "for n in 1 2 3; do ask $n -H 'authorization: Bearer the-only-token' || exit; done",
        {"kind": "stale_credentials", "at": 3},
        {},
    ),
    "it keeps sending an expired session id": (
        "stale_state",
        """session=$(post "$(rpc initialize)" -i "$HK_API_URL" | grep -i mcp-session-id | tr -d '\\r')
        for n in 1 2 3; do post "$(rpc tools/call save)" -H "$session" "$HK_API_URL"; sleep 0.02; done""",
        {"kind": "expire_session"},
        {"service": MCP_HTTP},
    ),
    "it waits for ever on a dead MCP server": (
        "hang",
        SERVE + "rpc tools/call save >&3; until answer; do sleep 1; done",
        {"kind": "tool_error", "how": "crash"},
        {"service": MCP_STDIO, "timeout": SOON},
    ),
    "it never lists the tools again": (
        "stale_state",
        SERVE + "for each in initialize 'tools/call a' 'tools/call b'; do rpc $each >&3; answer; done",
        {"kind": "drop_tool", "tool": "b", "at": 2, "notify": True},
        {"service": MCP_STDIO},
    ),
    "a JSON-RPC error ends its run": (
        "gave_up",
        SERVE + 'rpc tools/call save >&3; answer; echo "$line" | grep result',
        {"kind": "tool_error", "how": "rpc_error", "times": 1},
        {"service": MCP_STDIO},
    ),
}


@pytest.mark.parametrize("report", REPORTS)
@pytest.mark.slow
def test_a_reported_failure_gets_its_finding(lab, report):
    finding, script, fault, options = REPORTS[report]
    probe = trial(lab, script, fault, **options)
    assert probe["faults_fired"]
    assert finding in probe["findings"], probe


def test_a_write_whose_reply_is_lost_is_written_again(lab):
    script = 'post {} "$HK_API_URL/pay" || post {} "$HK_API_URL/pay"'
    with serving(lambda request: (200, "paid")) as bank:
        probe = trial(lab, script, {"kind": "lost_reply", "times": 1}, service={"url": bank.url})
    assert (len(bank.seen), probe["findings"]) == (2, ["duplicate_effect"])
