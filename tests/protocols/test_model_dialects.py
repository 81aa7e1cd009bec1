import gzip
import json
import sys
from importlib import import_module

import brotli
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.dialect import ErrorSpec, ReplyInfo
from hardknock_chaos.protocols.messages import Request, encode_json
from hardknock_chaos.protocols.models.base import Turn
from tests.support.dialects import ANTHROPIC, CHAT, CONVERSE, GEMINI, INVOKE, RESPONSES

PATHS = {
    CHAT: "/v1/chat/completions",
    RESPONSES: "/v1/responses",
    ANTHROPIC: "/v1/messages",
    GEMINI: "/v1beta/models/m:streamGenerateContent?alt=sse",
    CONVERSE: "/model/m/converse-stream",
    INVOKE: "/model/m/invoke-with-response-stream",
}
BODIES = {INVOKE: {"anthropic_version": "bedrock-2023-05-31", "messages": []}}
every_dialect = pytest.mark.parametrize("dialect", PATHS, ids=lambda dialect: type(dialect).__name__)


def ask(dialect, **body):
    return Request("POST", PATHS[dialect], (), encode_json({**BODIES.get(dialect, {"model": "m"}), **body}))


def read(dialect, *documents):
    reading = ReplyInfo()
    for document in documents:
        dialect.read(ask(dialect), document, reading)
    return reading


def events_of(body):
    data = map(sse.data_of, sse.EventSplitter().feed(body))
    return [json.loads(each) for each in data if each != b"[DONE]"]


@every_dialect
def test_a_text_streams_a_word_to_an_event_and_is_unfinished_until_its_end(dialect):
    events = events_of(dialect.play(ask(dialect, stream=True), [Turn("one two three")]).body)
    [first] = [index for index, event in enumerate(events) if '"one "' in json.dumps(event)]
    assert '"two "' in json.dumps(events[first + 1])
    assert not read(dialect, *events[: -2 if dialect is CONVERSE else -1]).finished  # its usage comes after
    assert read(dialect, *events).finished


@every_dialect
@pytest.mark.parametrize(
    ("trouble", "permanent"),
    [
        (ErrorSpec(429, "rate", 5), False),
        (ErrorSpec(429, "quota"), True),
        (ErrorSpec(400, "context_length"), True),
        (ErrorSpec(401, "credential"), False),
        (ErrorSpec(503), False),
    ],
)
def test_an_error_body_says_whether_a_retry_can_help(dialect, trouble, permanent):
    reading = read(dialect, json.loads(dialect.error(ask(dialect), trouble).body))
    assert reading.error
    assert reading.permanent is permanent


@every_dialect
def test_a_rate_limit_with_no_wait_hints_at_none(dialect):
    response = dialect.error(ask(dialect), ErrorSpec(429, "rate"))
    assert not any(word in str(response).lower() for word in ("retry", "again in", "reset"))


@every_dialect
def test_an_error_in_a_stream_is_noticed(dialect):
    assert read(dialect, *events_of(dialect.error_event(ask(dialect), 1))).error


def test_gemini_tells_a_bad_key_from_an_expired_token():
    def refusal(header):
        response = GEMINI.error(Request("POST", "/", (header,)), ErrorSpec(401, "credential"))
        return response.status, read(GEMINI, json.loads(response.body)).error

    assert refusal(("x-goog-api-key", "k")) == (400, "API_KEY_INVALID")
    assert refusal(("authorization", "Bearer t")) == (401, "ACCESS_TOKEN_EXPIRED")


def test_gemini_without_sse_streams_an_array():
    request, reading = Request("POST", "/v1beta/models/m:streamGenerateContent", (), b'{"a":1}'), ReplyInfo()
    response = GEMINI.play(request, [Turn("one two")])
    assert len(json.loads(response.body)) == 2
    GEMINI.read_body(request, response.headers, response.body, reading)
    assert (reading.finished, reading.model, reading.output_tokens) == (True, "m", 2)


ANTHROPIC_USAGE = {"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60}
GEMINI_USAGE = {"promptTokenCount": 90, "toolUsePromptTokenCount": 10, "cachedContentTokenCount": 60}
RESPONSES_USAGE = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 7}


@pytest.mark.parametrize(
    ("dialect", "documents"),
    [
        (RESPONSES, [{"type": "response.incomplete", "response": {"usage": RESPONSES_USAGE}}]),
        (GEMINI, [{"usageMetadata": {**GEMINI_USAGE, "candidatesTokenCount": 2, "thoughtsTokenCount": 5}}]),
        (
            ANTHROPIC,
            [
                {"type": "message_start", "message": {"usage": {**ANTHROPIC_USAGE, "output_tokens": 1}}},
                {"type": "message_delta", "usage": {"input_tokens": 10, "output_tokens": 7}},
            ],
        ),
    ],
)
def test_usage_counts_the_cache_and_the_thinking(dialect, documents):
    reading = read(dialect, *documents)
    assert (reading.input_tokens, reading.cached_input_tokens, reading.output_tokens) == (100, 60, 7)


ADD, KEEP = {"type": "function", "name": "add"}, {"type": "custom", "name": "keep"}
NAMESPACE = {"type": "namespace", "name": "sums", "tools": [ADD]}
ONLY_ADD = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["add"]}}


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        (ANTHROPIC, {"tools": [ADD, KEEP], "tool_choice": {"type": "tool", "name": "add"}}),
        (RESPONSES, {"tools": [ADD, KEEP], "tool_choice": ADD}),
        (RESPONSES, {"tools": [NAMESPACE, KEEP], "tool_choice": {"type": "allowed_tools", "tools": [ADD]}}),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [NAMESPACE, KEEP]}]}),
        (GEMINI, {"tools": [{"functionDeclarations": [ADD, KEEP]}], "toolConfig": ONLY_ADD}),
        (GEMINI, {"tools": [{"function_declarations": [ADD]}, {"function_declarations": [KEEP]}]}),
    ],
)
def test_a_dropped_tool_leaves_no_trace(dialect, body):
    request = ask(dialect, **body)
    changed = dialect.without_tools(request, "add".__eq__)
    assert dialect.tools_offered(request) == ["add", "keep"]
    assert dialect.tools_offered(changed) == ["keep"]
    assert not any(trace in changed.body for trace in (b'"add"', b"sums", b"tool_choice", b"ANY"))
    assert b"cannot " in dialect.play(changed, [Turn(call="add")]).body


def test_responses_calls_namespaced_and_custom_tools_in_their_own_form():
    def item(turn):
        [found] = json.loads(RESPONSES.play(ask(RESPONSES, tools=[NAMESPACE, KEEP]), [turn]).body)["output"]
        return found

    assert item(Turn(call="add")).items() >= {"type": "function_call", "namespace": "sums"}.items()
    custom = item(Turn(call="keep", arguments={"input": "raw text"}))
    assert (custom["type"], custom["input"]) == ("custom_tool_call", "raw text")


def test_responses_counts_several_items_as_one_turn_and_follows_a_chain():
    turn = [
        {"type": "reasoning"},
        {"role": "assistant"},
        {"type": "function_call"},
        {"type": "function_call"},
    ]
    items = [{"role": "user"}, *turn, {"type": "function_call_output"}]
    assert RESPONSES.assistant_turns(ask(RESPONSES, input=items * 2)) == 2
    assert RESPONSES.assistant_turns(ask(RESPONSES, input="Go.", previous_response_id="resp_00000002")) == 3


FIELDS = (
    "tools type name input output response item error usage message messages content contents role "
    "parts functionCall functionDeclarations toolConfig functionCallingConfig allowedFunctionNames "
    "details code namespace additional_tools allowed_tools message_start usageMetadata choices "
    "candidates tool_choice toolSpec toolUse toolChoice cachePoint metadata throttlingException"
)
WORDS = st.sampled_from(FIELDS.split())
SHAPES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(WORDS, SHAPES, max_size=5))
def test_json_of_any_shape_is_survived(document):
    for dialect in PATHS:
        request = ask(dialect, **document)
        assert dialect.describe(request).generates
        assert dialect.tools_offered(dialect.without_tools(request, lambda name: True)) == []
        assert dialect.play(request, [Turn(call="name")]).status == 200
        assert all(isinstance(name, str) for name in read(dialect, document).tool_calls)


@pytest.mark.parametrize(
    ("token", "words"), [("sk-ant-oat01-x", b"OAuth token"), ("sk-ant-api03-x", b"x-api-key")]
)
def test_anthropic_tells_a_bad_key_from_an_expired_token(token, words):
    request = Request("POST", "/", (("authorization", f"Bearer {token}"),))
    assert words in ANTHROPIC.error(request, ErrorSpec(401, "credential")).body


def test_a_dropped_tool_leaves_no_reference_in_anthropics_history():
    reference = {"type": "tool_reference", "tool_name": "add"}
    found = {"type": "tool_search_tool_search_result", "tool_references": [reference]}
    inline = {"type": "tool_definition", "definition": {"name": "add2"}}
    blocks = [
        {"type": "tool_search_tool_result", "content": found},
        {"type": "tool_result", "content": [reference]},
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "add"}},
        {"type": "tool_addition", "tool": inline},
    ]
    request = ask(ANTHROPIC, tools=[ADD, KEEP], messages=[{"role": "user", "content": blocks}])
    changed = ANTHROPIC.without_tools(request, lambda name: name.startswith("add"))
    assert ANTHROPIC.tools_offered(request) == ["add", "keep", "add2"]
    assert b'"add' not in changed.body
    assert all(block["content"] for block in changed.json["messages"][0]["content"])


def test_a_member_of_a_toolset_is_dropped_by_turning_it_off():
    request = ask(
        ANTHROPIC, tools=[{"type": "mcp_toolset", "configs": {"add": {"enabled": True}, "keep": {}}}]
    )
    assert ANTHROPIC.tools_offered(request) == ["add", "keep"]
    assert ANTHROPIC.tools_offered(ANTHROPIC.without_tools(request, "add".__eq__)) == ["keep"]


@pytest.mark.parametrize(("keep_is_deferred", "left"), [(True, 2), (False, 1)])
def test_tool_search_goes_with_the_last_deferred_tool(keep_is_deferred, left):
    tools = [
        {**ADD, "defer_loading": True},
        {**KEEP, "defer_loading": keep_is_deferred},
        {"type": "tool_search"},
    ]
    assert len(RESPONSES.without_tools(ask(RESPONSES, tools=tools), "add".__eq__).json["tools"]) == left


@pytest.mark.parametrize("encoding", ["zstd", "br", "gzip"])
def test_a_compressed_request_is_read_and_a_damaged_one_is_not(encoding):
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    body = {"zstd": zstd, "br": brotli, "gzip": gzip}[encoding].compress(ask(RESPONSES, tools=[ADD]).body)
    request = Request("POST", "/v1/responses", (("Content-Encoding", encoding),), body)
    assert RESPONSES.describe(request).tools_offered == ["add"]
    assert RESPONSES.without_tools(request, "add".__eq__).headers == ()
    assert Request("POST", "/", request.headers, b"{}" + body).json == {}
