"""Cassettes that version 0.1.0 recorded between the real mcp client and server. They are never edited.

The server was tests/gateway/transports/real_bank_server.py, for resumed.json with a slow tool `look_up`.
"""

import json
import shutil
import socket
from pathlib import Path

import pytest

from hardknock_chaos.evidence.files.cassettes import read_cassette
from hardknock_chaos.history import History
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.recognise import HTTP, MCP
from hardknock_chaos.recordings.mcp_migration import migrated
from hardknock_chaos.recordings.playback import Playback
from hardknock_chaos.recordings.recording import RecordedExchange, RecordedRequest, Reply
from hardknock_chaos.recordings.stored import Recording

KEPT = Path(__file__).with_name("format-1-mcp")


def recording(name):
    [tasks] = read_cassette(KEPT / f"{name}.json").recordings.values()
    [services] = tasks.values()
    return Recording(services["bank"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sse", "resumed"])
def test_the_real_client_gets_every_result_and_the_file_stays_as_it_was(lab, monkeypatch, name):
    shutil.copytree(KEPT, lab.folder, dirs_exist_ok=True)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BANK_URL", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        trials = lab.run(lab.folder / f"{name}.yaml")["trials"]
    [control] = [each for each in trials if each["purpose"] == "control"]
    assert (control["basis"], control["verdict"]) == ("replayed", "pass")
    assert (lab.folder / f"{name}.json").read_bytes() == (KEPT / f"{name}.json").read_bytes()


def test_no_call_is_made_up_for_a_result_whose_call_was_left_out():
    """The server closed the stream of each `pay_later`, and 0.1.0 dropped the call as an outage."""
    text = (KEPT / "closed.json").read_text()
    assert '"bob"' not in text and "paid" in text
    assert migrated(dict(enumerate(recording("closed")))) == {}


@pytest.mark.parametrize(("dialect", "events"), [(MCP, 1), (HTTP, 9)])
def test_a_stream_that_is_not_taken_for_mcp_keeps_its_responses(dialect, events):
    request = Request("GET", "/sse", (("accept", "text/event-stream"),))
    call = Call(1, request, dialect, dialect.describe(request), 1, 1)
    asked = RecordedRequest(method="GET", target="/sse", details={}, selectors={})
    assert len(Playback(recording("sse")).take(asked, call, History()).events) == events


def results(ids, calls, endpoint="/m?s=1", target="/m?s=1"):
    """Which of a stream's responses each call gets, by id. None if the recording is left as it was."""
    events = [f"data: {json.dumps({'jsonrpc': '2.0', 'id': id, 'result': {}})}\n\n" for id in ids]
    stream = Reply(status=200, events=[f"event: endpoint\ndata: {endpoint}\n\n", *events])
    post = RecordedRequest(method="POST", target=target, body={"jsonrpc": "2.0", "method": "tools/call"})
    exchanges = [
        RecordedExchange(request=RecordedRequest(method="GET", target="/sse"), reply=stream),
        *[RecordedExchange(request=post, reply=Reply(status=202))] * calls,
    ]
    replies = [each.reply.events for each in migrated(dict(enumerate(exchanges))).values()][1:]
    return [[json.loads(event[6:])["id"] for event in each] for each in replies] or None


@pytest.mark.parametrize(
    ("ids", "calls", "expected"),
    [
        ([0, 2, 1], 3, [[0], [1], [2]]),
        (["r-10", "r-9"], 2, [["r-9"], ["r-10"]]),
        ([1, 3], 4, [[1], [], [3], []]),
        ([1, 2, 3], 2, None),
        ([1, 9], 3, None),
        ([1, 1], 2, None),
        (["f3a", "0c1"], 2, None),
        ([], 1, None),
    ],
)
def test_a_response_goes_to_its_call_or_to_none(ids, calls, expected):
    assert results(ids, calls) == expected


@pytest.mark.parametrize(
    ("endpoint", "target", "fits"),
    [
        ("/base/m?s=1&api_key=[redacted]", "/m?s=1", True),
        ("<hk:HK_BANK_URL>/m?s=1", "/m?s=1", True),
        ("?s=1", "/sse?s=1", True),
        ("/m?s=1", "/m?s=2", False),
        ("/m", "/other", False),
    ],
)
def test_a_post_belongs_to_the_stream_that_named_its_address(endpoint, target, fits):
    assert (results([1], 1, endpoint, target) is not None) == fits
