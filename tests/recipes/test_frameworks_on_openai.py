"""LangChain and LiteLLM send the openai SDK's name, and are told from it by how they use it."""

import pytest

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recipes.recognition import recognise

ROLE_FIRST = b'{"model":"m","messages":[{"role":"user","content":"x"}]}'
CONTENT_FIRST = b'{"model":"m","stream":false,"messages":[{"content":"x","role":"user"}]}'


@pytest.mark.parametrize(
    ("raw", "timeout", "body", "client"),
    [
        ("true", None, CONTENT_FIRST, "langchain"),
        ("true", "30.0", CONTENT_FIRST, "langchain"),
        (None, None, CONTENT_FIRST, "langchain"),
        ("true", "600.0", ROLE_FIRST, "litellm"),
        (None, "600", CONTENT_FIRST, "openai"),
        (None, None, ROLE_FIRST, "openai"),
        (None, "30.0", ROLE_FIRST, "openai"),
        ("true", "600", ROLE_FIRST, "openai"),
    ],
)
def test_one_sign_alone_does_not_make_a_framework(raw, timeout, body, client):
    sent = {
        "user-agent": "OpenAI/Python 3.76.1",
        "x-stainless-raw-response": raw,
        "x-stainless-read-timeout": timeout,
    }
    headers = tuple((name, value) for name, value in sent.items() if value)

    name, version = recognise(Request("POST", "/v1/chat/completions", headers, body))

    assert name == client
    assert version == ("3.76.1" if client == "openai" else None)
