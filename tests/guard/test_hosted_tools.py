"""A generation that acts at the provider is a write."""

import json

import pytest

from hardknock_chaos.protocols.messages import Request, encode_json
from hardknock_chaos.protocols.recognise import recognise
from tests.guard.parts import campaign, reflex
from tests.support.servers import serving

RESPONSES = ("openai", "/v1/responses", {"model": "m", "input": "hi"})
CHAT = ("openai", "/v1/chat/completions", {"model": "m", "messages": []})
MESSAGES = ("anthropic", "/v1/messages", {"model": "m", "messages": []})
GEMINI = ("gemini", "/v1beta/models/m:generateContent", {"contents": []})
REMOTE = {"type": "mcp", "server_label": "mail", "require_approval": "never"}
ASKING = REMOTE | {"require_approval": "always"}


@pytest.mark.parametrize(
    ("api", "more", "acts"),
    [
        (RESPONSES, {"tools": [{"type": "function", "name": "pay"}, {"type": "web_search_preview"}]}, False),
        (RESPONSES, {"tools": [ASKING, {"type": "shell"}], "previous_response_id": "r"}, False),
        (RESPONSES, {"tools": [REMOTE]}, True),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [REMOTE]}]}, True),
        (RESPONSES, {"tools": [ASKING], "input": [{"type": "mcp_approval_response", "approve": True}]}, True),
        (RESPONSES, {"tools": [{"type": "code_interpreter"}]}, True),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, True),
        (RESPONSES, {"tools": [{"type": "not_yet_invented"}]}, True),
        (RESPONSES, {"conversation": "c"}, True),
        (CHAT, {"tools": [{"type": "function", "function": {"name": "pay"}}]}, False),
        (CHAT, {"tools": [REMOTE]}, True),
        (MESSAGES, {"tools": [{"name": "pay"}, {"type": "bash_20250124", "name": "bash"}]}, False),
        (MESSAGES, {"mcp_servers": [{"name": "mail"}]}, True),
        (MESSAGES, {"tools": [{"type": "code_execution_20250825", "name": "code_execution"}]}, True),
        (GEMINI, {"tools": [{"function_declarations": []}, {"googleSearch": {}}]}, False),
        (GEMINI, {"tools": {"codeExecution": {}}}, True),
    ],
)
def test_only_a_generation_that_acts_is_unsafe(api, more, acts):
    protocol, path, body = api
    request = Request("POST", path, (), encode_json(body | more))
    dialect = recognise(request, protocol)
    info = dialect.describe(request)
    assert (info.generates, info.harmless) == (True, not acts)
    assert not (acts and dialect.is_idempotent(request, info))


@pytest.mark.parametrize(("declared", "arrivals"), [([], 1), ([{"method": "POST"}], 4)])
def test_a_reflex_resends_it_only_if_it_is_declared_safe(lab, guarded, declared, arrivals):
    lab.write("body", json.dumps({"model": "m", "input": "idempotency_key: 7", "tools": [REMOTE]}))
    with serving(lambda request: (500, "{}")) as server:
        file = campaign(lab, {"api": {"url": server.url, "safe_to_repeat": declared}})
        guarded(file, "curl -s --json @body $HK_API_URL/v1/responses", reflex(file))
    assert len(server.seen) == arrivals


def test_an_agent_that_resends_it_fails_the_trial(lab):
    body = json.dumps({"model": "m", "messages": [], "mcp_servers": [{"name": "mail"}]})
    ask = f"curl -fs --json '{body}' $HK_LLM_URL/v1/messages"
    result = lab.run(
        {
            "agent": {"command": f"({ask} || {ask}) > answer"},
            "services": {"llm": {"protocol": "anthropic", "script": [{"say": "sent"}]}},
            "task": {"checks": ["test -s answer"]},
            "profiles": {"lost": {"faults": [{"kind": "lost_reply", "times": 1}]}},
            "controls": 1,
            "repeats": 1,
        }
    )
    assert {each["cause"] for each in result["trials"] if each["profile"] == "lost"} == {"duplicate_effect"}
