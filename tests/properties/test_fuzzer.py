"""The fuzzer's first cases, and what it has found."""

import pytest

from benchmarks.fuzz import TARGETS, run_case
from hardknock_chaos.common.patterns import PathSet
from hardknock_chaos.evidence.files.cassettes import CASSETTE, Cassette, format_cassette
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import total_or_none
from hardknock_chaos.protocols.recognise import HTTP
from hardknock_chaos.recordings.depth import MAX_JSON_DEPTH
from hardknock_chaos.recordings.matching import Normaliser
from hardknock_chaos.recordings.places import Places
from hardknock_chaos.recordings.recording import (
    RecordedExchange,
    Reply,
)
from hardknock_chaos.recordings.replies import Scrubber, headers_for, pieces_for
from hardknock_chaos.recordings.stored import Recording, stored
from hardknock_chaos.recordings.times import TimeSpan
from hardknock_chaos.redaction.redactor import Redactor
from tests.support.dialects import GEMINI


@pytest.mark.parametrize("target", TARGETS)
def test_the_first_cases_pass(target, tmp_path):
    for case in range(20):
        run_case(target, 0, case, tmp_path)


def test_a_glob_with_many_double_stars_is_decided():
    paths = PathSet(["**/a/" * 20 + "b"])
    assert ("a/" * 60 + "b" in paths, "a/" * 60 + "c" in paths) == (True, False)


@pytest.mark.parametrize("depth", [MAX_JSON_DEPTH, MAX_JSON_DEPTH + 1, 600])
def test_json_of_any_depth_is_recorded_and_played(depth):
    request, places = Request("POST", "/", body=b"[" * depth + b"]" * depth), Places({})
    call = Call(1, request, HTTP, HTTP.describe(request), 1, 1)
    question, _ = Normaliser("", "", Redactor()).normalise(call, places, TimeSpan(0, 1))
    entry = RecordedExchange(
        request=question, reply=Scrubber(call, places, Redactor()).whole(200, (), request.body)
    )
    content = format_cassette(Cassette({"a": {"t": {"s": stored([entry])}}}))
    cassette = CASSETTE.parse(content, "c.json").recordings
    (kept,) = Recording(cassette["a"]["t"]["s"])
    assert (kept.request.key, pieces_for(kept.reply, request, places)) == (question.key, [request.body])


def test_a_replayed_header_stays_one_line_of_latin_1():
    reply = Reply(status=302, headers={"location": "<hk:HOME>/a\r\nb: c"})
    assert headers_for(reply, Request("GET", "/"), Places({"HOME": "/模"}), 0) == (
        ("location", "/%E6%A8%A1/a%0D%0Ab: c"),
    )


def test_a_tool_is_dropped_from_a_deeply_nested_request():
    body = b'{"tools": [{"functionDeclarations": [{"name": "a"}]}], "deep": %b}' % (b"[" * 600 + b"]" * 600)
    assert list(GEMINI.without_tools(Request("POST", "/", body=body), lambda name: True).json) == ["deep"]


def test_an_impossible_token_count_is_unknown():
    assert total_or_none({"tokens": 10**400}, "tokens") is None
