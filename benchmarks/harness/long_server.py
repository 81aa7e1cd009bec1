"""The model of the `long_session` rows, on loopback. It prints its port, and calls a tool in every reply."""

import json
import os
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.harness.long_agent import said_at

EVENT_GAP = 0.001


def _event(data: Any, name: str = "") -> bytes:
    text = data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))
    return (f"event: {name}\n" if name else "").encode() + f"data: {text}\n\n".encode()


def _named(name: str, **data: Any) -> bytes:
    return _event({"type": name, **data}, name)


def _pieces(arguments: str) -> list[str]:
    return [arguments[at : at + 5] for at in range(0, len(arguments), 5)]


def _chat(id: str, arguments: str, tokens: int, *, stream: bool) -> Any:
    head = {
        "id": f"chatcmpl-{os.urandom(14).hex()}",
        "created": int(time.time()),
        "model": "bench-2025-01-01",
    }
    head |= {"object": "chat.completion" + ".chunk" * stream, "system_fingerprint": "fp_44709d6fcb"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    call = {
        "id": id,
        "type": "function",
        "function": {"name": "tool_0", "arguments": "" if stream else arguments},
    }
    if not stream:
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        return head | {
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
            "usage": usage,
        }

    def chunk(delta: Any, reason: str | None = None) -> bytes:
        return _event(
            head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}], "usage": None}
        )

    return [
        chunk({"role": "assistant", "tool_calls": [{"index": 0} | call]}),
        *(
            chunk({"tool_calls": [{"index": 0, "function": {"arguments": each}}]})
            for each in _pieces(arguments)
        ),
        chunk({}, "tool_calls"),
        _event(head | {"choices": [], "usage": usage}),
        _event("[DONE]"),
    ]


def _responses(id: str, arguments: str, tokens: int, asked: Any) -> Iterator[bytes]:
    """Three of its events repeat the request's instructions and tools, as OpenAI's do."""
    item = {"id": f"fc_{os.urandom(12).hex()}", "type": "function_call", "call_id": id, "name": "tool_0"}
    response = {"id": f"resp_{os.urandom(12).hex()}", "object": "response", "status": "in_progress"}
    response |= {"instructions": asked["instructions"], "model": "bench-2025-01-01"}
    begun = response | {"output": [], "tools": asked["tools"], "usage": None}
    yield _named("response.created", response=begun)
    yield _named("response.in_progress", response=begun)
    yield _named("response.output_item.added", output_index=0, item=item | {"arguments": ""})
    for piece in _pieces(arguments):
        yield _named(
            "response.function_call_arguments.delta", item_id=item["id"], output_index=0, delta=piece
        )
    yield _named("response.output_item.done", output_index=0, item=(item := item | {"arguments": arguments}))
    usage = {"input_tokens": tokens, "output_tokens": 20}
    yield _named(
        "response.completed", response=begun | {"status": "completed", "output": [item], "usage": usage}
    )


def _anthropic(id: str, arguments: str, tokens: int) -> Iterator[bytes]:
    message = {
        "id": f"msg_{os.urandom(12).hex()}",
        "role": "assistant",
        "model": "bench-20250101",
        "content": [],
    }
    yield _named("message_start", message=message | {"usage": {"input_tokens": tokens, "output_tokens": 1}})
    block = {"type": "tool_use", "id": id, "name": "tool_0", "input": {}}
    yield _named("content_block_start", index=0, content_block=block)
    for piece in _pieces(arguments):
        yield _named(
            "content_block_delta", index=0, delta={"type": "input_json_delta", "partial_json": piece}
        )
    yield _named("content_block_stop", index=0)
    yield _named("message_delta", delta={"stop_reason": "tool_use"}, usage={"output_tokens": 20})
    yield _named("message_stop")


def reply_to(path: str, body: bytes, number: int) -> Any:
    """A document, or a list of events."""
    id, said, tokens, asked = f"call_{number:06}", {"a": said_at(number)}, len(body) // 4, json.loads(body)
    if path.endswith("/responses"):
        return list(_responses(id, json.dumps(said), tokens, asked))
    if path.endswith("/messages"):
        return list(_anthropic(id, json.dumps(said), tokens))
    if path.endswith("generateContent"):
        content = {"role": "model", "parts": [{"functionCall": {"id": id, "name": "tool_0", "args": said}}]}
        usage = {"promptTokenCount": tokens, "candidatesTokenCount": 20}
        return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
    if path.endswith("/converse"):
        message = {
            "role": "assistant",
            "content": [{"toolUse": {"toolUseId": id, "name": "tool_0", "input": said}}],
        }
        usage = {"inputTokens": tokens, "outputTokens": 20}
        return {"output": {"message": message}, "stopReason": "tool_use", "usage": usage}
    return _chat(id, json.dumps(said), tokens, stream=asked["stream"])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        number = int(self.headers["x-turn"])
        reply = reply_to(self.path, self.rfile.read(int(self.headers["content-length"])), number)
        self.send_response(200)
        self.send_header("x-request-id", f"req_{os.urandom(16).hex()}")
        self.send_header("x-ratelimit-limit-requests", "10000")
        self.send_header("x-ratelimit-remaining-requests", str(9999 - number))
        if isinstance(reply, list):
            self._stream(reply)
            return
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events: list[bytes]) -> None:
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in [*events, b""]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
            time.sleep(EVENT_GAP)

    def log_message(self, *_: Any) -> None:
        pass


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        print(server.server_port, flush=True)
        server.serve_forever()
