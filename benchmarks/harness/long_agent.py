"""The agent of the `long_session` rows: `long_agent.py SHAPE CALLS`.

It holds one conversation with tools, in a protocol's own shape. The conversation ends at about 200 KB however
many calls it takes. Each turn adds the model's words and a tool's result.
"""

import http.client
import json
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

CONVERSATION_BYTES = 200_000
_random = random.Random(1)
_WORDS = ["".join(_random.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(3000)]


def words(count: int, source: random.Random = _random) -> str:
    return " ".join(source.choices(_WORDS, k=count))


SYSTEM = words(600)
_SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string", "description": words(8)} for name in "abc"},
}
TOOLS = [{"name": f"tool_{number}", "description": words(40)} for number in range(10)]

Turn = tuple[str, str, str]
"""The id of the model's call of a tool, its argument, and the result."""


def _chat(turn: Turn) -> list[Any]:
    id, said, result = turn
    call = {
        "id": id,
        "type": "function",
        "function": {"name": "tool_0", "arguments": json.dumps({"a": said})},
    }
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def _responses(turn: Turn) -> list[Any]:
    id, said, result = turn
    call = {"type": "function_call", "call_id": id, "name": "tool_0", "arguments": json.dumps({"a": said})}
    return [call, {"type": "function_call_output", "call_id": id, "output": result}]


def _anthropic(turn: Turn) -> list[Any]:
    id, said, result = turn
    return [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": id, "name": "tool_0", "input": {"a": said}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]},
    ]


def _gemini(turn: Turn) -> list[Any]:
    _, said, result = turn
    return [
        {"role": "model", "parts": [{"functionCall": {"name": "tool_0", "args": {"a": said}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "tool_0", "response": {"output": result}}}]},
    ]


def _bedrock(turn: Turn) -> list[Any]:
    id, said, result = turn
    return [
        {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": id, "name": "tool_0", "input": {"a": said}}}],
        },
        {"role": "user", "content": [{"toolResult": {"toolUseId": id, "content": [{"text": result}]}}]},
    ]


def _one_text(turn: Turn) -> list[Any]:
    return [f"Action: {turn[1]}\nObservation: {turn[2]}\n"]


def _with_marker(messages: list[Any]) -> list[Any]:
    """Anthropic's clients move the cache's marker to the latest message."""
    marked = [each | {"cache_control": {"type": "ephemeral"}} for each in messages[-1]["content"]]
    return [*messages[:-1], messages[-1] | {"content": marked}]


def _request(shape: str, items: list[Any]) -> tuple[str, dict[str, Any]]:
    model: dict[str, Any] = {"model": "bench", "stream": shape.endswith("-stream")}
    task = "Do the task."
    if shape.startswith("chat"):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}, *items]
        tools = [{"type": "function", "function": each | {"parameters": _SCHEMA}} for each in TOOLS]
        return "/chat/completions", model | {"messages": messages, "tools": tools}
    if shape.startswith("responses"):
        tools = [each | {"type": "function", "parameters": _SCHEMA} for each in TOOLS]
        given = [{"role": "user", "content": task}, *items]
        return "/responses", model | {"instructions": SYSTEM, "input": given, "tools": tools}
    if shape.startswith("anthropic"):
        messages = _with_marker([{"role": "user", "content": [{"type": "text", "text": task}]}, *items])
        tools = [each | {"input_schema": _SCHEMA} for each in TOOLS]
        return "/v1/messages", model | {
            "max_tokens": 99,
            "system": SYSTEM,
            "messages": messages,
            "tools": tools,
        }
    if shape == "gemini":
        return "/v1beta/models/bench:generateContent", {
            "systemInstruction": {"parts": [{"text": SYSTEM}]},
            "contents": [{"role": "user", "parts": [{"text": task}]}, *items],
            "tools": [{"functionDeclarations": [each | {"parameters": _SCHEMA} for each in TOOLS]}],
        }
    if shape == "bedrock":
        return "/model/bench/converse", {
            "system": [{"text": SYSTEM}],
            "messages": [{"role": "user", "content": [{"text": task}]}, *items],
            "toolConfig": {
                "tools": [{"toolSpec": each | {"inputSchema": {"json": _SCHEMA}}} for each in TOOLS]
            },
        }
    return "/chat/completions", model | {
        "messages": [{"role": "user", "content": f"{SYSTEM}\n{''.join(items)}"}]
    }


SHAPES: dict[str, tuple[str, Callable[[Turn], list[Any]]]] = {
    "chat": ("openai", _chat),
    "chat-stream": ("openai", _chat),
    "responses-stream": ("openai", _responses),
    "anthropic-stream": ("anthropic", _anthropic),
    "gemini": ("gemini", _gemini),
    "bedrock": ("bedrock", _bedrock),
    "one-text": ("openai", _one_text),
}
"""The protocol of each, and what a turn adds to its conversation."""


def said_at(number: int) -> str:
    """What the model says in reply to a call. The agent checks that it got the reply with that number."""
    return words(12, random.Random(number))


def _credential(shape: str) -> str:
    if shape != "bedrock":
        return "Bearer dummy-key-of-the-benchmark"
    scope = "DUMMYACCESSKEY/20250101/us-east-1/bedrock/aws4_request"
    return f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature={os.urandom(32).hex()}"


def main(shape: str, calls: int) -> None:
    url = urlsplit(os.environ["HK_LLM_URL"])
    connection = http.client.HTTPConnection(url.netloc)
    items: list[Any] = []
    for number in range(calls):
        path, body = _request(shape, items)
        headers = {
            "content-type": "application/json",
            "authorization": _credential(shape),
            "x-turn": str(number),
        }
        connection.request("POST", url.path + path, json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        if f"call_{number:06}".encode() not in (text := reply.read()) or reply.status != 200:
            sys.exit(f"Call {number} got {reply.status}: {text[:500]!r}")
        result = f"{Path.cwd()}/{words(max(1, (CONVERSATION_BYTES // calls - 90) // 7))}"
        items += SHAPES[shape][1]((f"call_{number:06}", said_at(number), result))
    Path("done").touch()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
