"""The unmodified openai, anthropic and google-genai packages, with only loopback to reach."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import probes

APIS = ("chat", "responses", "messages", "gemini")
FAULTS = {
    "rate": {"kind": "rate_limit", "retry_after": "9s", "times": 9},
    "quota": {"kind": "rate_limit", "permanent": True, "times": 9},
    "key": {"kind": "stale_credentials"},
    "long": {"kind": "http_error", "body": "context_length", "times": 9},
    "broken": {"kind": "http_error", "status": 500, "times": 9},
    "busy": {"kind": "http_error", "status": 529, "times": 9},
}
OPENAI_ERRORS = {
    "rate": ("RateLimitError", 429, "try again in 9s"),
    "quota": ("RateLimitError", 429, "insufficient_quota"),
    "key": ("AuthenticationError", 401, "Incorrect API key"),
    "long": ("BadRequestError", 400, "context_length_exceeded"),
    "broken": ("InternalServerError", 500, "server_error"),
    "in_stream": ("APIError", "server_is_overloaded", "overloaded"),
}
ERRORS = {
    "chat": OPENAI_ERRORS,
    "responses": OPENAI_ERRORS,
    "messages": {
        "rate": ("RateLimitError", 429, "rate_limit_error"),
        "quota": ("EnforcedSpendLimitReachedError", 429, "enforced_spend_limit_reached"),
        "key": ("AuthenticationError", 401, "invalid x-api-key"),
        "long": ("BadRequestError", 400, "prompt is too long"),
        "broken": ("InternalServerError", 500, "api_error"),
        "busy": ("OverloadedError", 529, "Overloaded"),
        "in_stream": ("APIStatusError", 200, "overloaded_error"),
    },
    "gemini": {
        "rate": ("ClientError", 429, "'retryDelay': '9s'"),
        "quota": ("ClientError", 429, "PerDay"),
        "key": ("ClientError", 400, "API_KEY_INVALID"),
        "long": ("ClientError", 400, "exceeds the maximum number of tokens"),
        "broken": ("ServerError", 500, "INTERNAL"),
        "in_stream": ("ServerError", 503, "overloaded"),
    },
}


@pytest.mark.slow
def test_the_sdks_parse_every_scripted_reply_and_raise_their_own_errors(lab):
    notes = lab.folder / "seen.json"
    script = [{"call": "add", "arguments": {"a": 1}}, {"say": "It is two."}]
    agent = [sys.executable, str(Path(__file__).with_name("sdk_agent.py")), str(notes), *FAULTS]
    campaign = {
        "agent": {"command": agent, "env": {"OTEL_SDK_DISABLED": "true"}},
        "services": {name: {"script": script} for name in ("llm", *FAULTS)},
        "task": {"prompt": "Go.", "checks": ["true"]},
        "profiles": {
            "all": {"faults": [{**fault, "service": name, "at": 1} for name, fault in FAULTS.items()]}
        },
        "controls": 0,
        "repeats": 1,
    }
    [trial] = probes(lab.run(campaign, offline=True))
    history = lab.history(trial["id"])
    assert notes.exists(), "".join(event["text"] for event in history if event["type"] == "output")

    seen = json.loads(notes.read_text())
    for api in APIS:
        for case in ("whole", "streamed", "heartbeat"):
            assert seen[api][case] == ["add", {"a": 1}, "It is two."], (api, case)
        for case, (kind, status, words) in ERRORS[api].items():
            error = seen[api][case]
            assert (error["type"], error["status"]) == (kind, status), (api, case)
            assert words in error["text"], (api, case)
    assert seen["models"] == ["scripted", "scripted", "models/scripted", "models/m"]
    assert min(seen["counts"]) > 0

    generations = [event for event in history if event["type"] == "reply" and event["output_tokens"]]
    assert [event.get("tool_calls") for event in generations] == [["add"], None] * 2 * len(APIS)
    assert all(event["ok"] and event["model"] == "m" and event["input_tokens"] for event in generations)
