import pytest

from hardknock_chaos.protocols.messages import Request, encode_json
from hardknock_chaos.protocols.models.base import Turn
from hardknock_chaos.protocols.recognise import HTTP, base_urls, recognise
from tests.support.dialects import ANTHROPIC, CHAT, GEMINI, RESPONSES
from tests.support.wire import open_wire

TALK = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize(
    ("path", "body", "protocol", "dialect"),
    [
        ("/v1/messages", {"channel": "ops", "text": "Hello"}, None, HTTP),
        ("/v1/messages", {"model": "m", "messages": TALK}, None, HTTP),
        ("/chats/7/messages", {"model": "m", "messages": TALK, "max_tokens": 9}, None, HTTP),
        ("/v1/responses", {"answers": [1, 2]}, None, HTTP),
        ("/surveys/7/responses", {"model": "Civic", "input": "A fine car"}, None, HTTP),
        ("/v1/messages", {"model": "m", "messages": TALK, "max_tokens": 9}, None, ANTHROPIC),
        ("/v1/responses", {"model": "m", "input": "Hello"}, None, RESPONSES),
        ("/responses", {"model": "m", "input": TALK}, None, RESPONSES),
        ("/v1beta/models/m:generateContent", {"contents": []}, None, GEMINI),
        ("/v1/responses", {}, "openai", RESPONSES),
        ("/v1/chat/completions", {}, "openai", CHAT),
        ("/v1/chat/completions", {}, "http", HTTP),
    ],
)
def test_only_a_call_to_a_model_is_safe_to_repeat(path, body, protocol, dialect):
    request = Request("POST", path, (), encode_json(body))
    assert recognise(request, protocol) is dialect
    assert dialect.describe(request).harmless is (dialect is not HTTP)


def test_a_post_to_one_of_anthropics_sessions_is_no_generation():
    request = Request(
        "POST", "/v1/sessions/7/messages", (("anthropic-version", "2023-06-01"),), b'{"text":"Hi"}'
    )
    assert not recognise(request, None).describe(request).harmless


@pytest.mark.parametrize(
    ("protocol", "path", "paths"),
    [
        ("openai", "", ["/v1", "/v1"]),
        ("openai", "/api/v4/", ["/api/v4", "/api/v4"]),
        ("anthropic", "", ["", ""]),
        ("anthropic", "/proxy/v1/", ["/proxy", "/proxy"]),
        ("gemini", "", ["", "/v1beta"]),
        ("gemini", "/v1", ["", "/v1"]),
        ("mcp", "/v1", []),
    ],
)
def test_each_sdk_gets_the_address_in_the_form_that_it_expects(protocol, path, paths):
    assert list(base_urls(protocol, f"http://v1{path}").values()) == [f"http://v1{each}" for each in paths]


async def test_the_scripted_model_refuses_in_the_askers_dialect():
    async with open_wire(script=[Turn("Hi")]) as wire:
        garbled = await wire.request("POST", "/v1/messages", b"{")
        unknown = await wire.request("POST", "/v1beta/models/m:embedContent", {})
    assert (garbled.status, garbled.json["type"]) == (400, "error")
    assert (unknown.status, unknown.json["error"]["status"]) == (404, "NOT_FOUND")
    assert "no POST /v1beta/models/m:embedContent" in unknown.json["error"]["message"]


def test_another_json_rpc_api_is_not_taken_for_mcp():
    request = Request("POST", "/rpc", (), b'{"jsonrpc": "2.0", "id": 1, "method": "initializePayment"}')
    assert recognise(request, None) is HTTP


@pytest.mark.parametrize(("allowed", "left"), [("ab", "b"), ("a", None)])
def test_a_dropped_tool_leaves_a_chats_allowed_tools(allowed, left):
    def tools(names):
        return [{"type": "function", "function": {"name": name}} for name in names]

    def choice(names):
        return names and {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools(names)}}

    request = Request("POST", "/").with_json({"tools": tools("ab"), "tool_choice": choice(allowed)})
    assert CHAT.without_tools(request, lambda name: name == "a").json.get("tool_choice") == choice(left)
