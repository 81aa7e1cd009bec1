"""A chat completions API on loopback. It prints its port, and a request's query picks the reply.

With no query the reply is a 1 KB completion. `events=N` streams N word-sized chunks a millisecond apart, each
in its own write. `megabytes=N` is a body of that size, in chunks so that its length is not known ahead, and
`stream_megabytes=N` a stream of 16 KB events. `pause_ms=N` is the completion, that much later.
"""

import json
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

MEGABYTE = 2**20
EVENT_GAP = 0.001
_USAGE = {"prompt_tokens": 240, "completion_tokens": 160, "total_tokens": 400}


def _document(kind: str, **content: object) -> bytes:
    identity = {"id": "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT", "object": kind, "created": 1741569952}
    model = {"model": "bench-2025-01-01", "service_tier": "default", "system_fingerprint": "fp_44709d6fcb"}
    return json.dumps(identity | model | content, separators=(",", ":")).encode()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _event(data: bytes) -> bytes:
    return _chunk(b"data: %b\n\n" % data)


def _delta(text: str, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "logprobs": None, "finish_reason": finish_reason}
    return _event(_document("chat.completion.chunk", choices=[choice], usage=None))


def _head(kind: str, length: int | None) -> bytes:
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    others = "Date: Mon, 10 Mar 2025 01:25:52 GMT\r\nServer: bench\r\nX-Request-Id: req_5f1c0a7e"
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n{framing}\r\n{others}\r\n\r\n".encode()


def _completion() -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": "word " * 135}, "finish_reason": "stop"}
    body = _document("chat.completion", choices=[choice], usage=_USAGE)
    return _head("application/json", len(body)) + body


def _stream(connection: socket.socket, events: Iterable[bytes], gap: float) -> None:
    connection.sendall(_head("text/event-stream", None))
    for event in events:
        connection.sendall(event)
        if gap:
            time.sleep(gap)
    usage = _event(_document("chat.completion.chunk", choices=[], usage=_USAGE))
    connection.sendall(_delta("", "stop") + usage + _event(b"[DONE]") + _chunk(b""))


def _large_document(connection: socket.socket, megabytes: int) -> None:
    opening, closing = b'{"choices":[{"message":{"content":"', b'"},"finish_reason":"stop"}]}'
    connection.sendall(_head("application/json", None) + _chunk(opening))
    text = _chunk(b"x" * MEGABYTE)
    for _ in range(megabytes):
        connection.sendall(text)
    connection.sendall(_chunk(closing) + _chunk(b""))


def _serve(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    completion = _completion()
    with suppress(ConnectionError), connection, connection.makefile("rb") as incoming:
        while first_line := incoming.readline():
            length = 0
            while line := incoming.readline().strip().lower():
                if line.startswith(b"content-length:"):
                    length = int(line[15:])
            incoming.read(length)
            kind, _, amount = first_line.split()[1].decode().partition("?")[2].partition("=")
            if kind == "events":
                _stream(connection, (_delta(f" w{number}") for number in range(int(amount))), EVENT_GAP)
            elif kind == "stream_megabytes":
                _stream(connection, [_delta("x" * (MEGABYTE // 64))] * 64 * int(amount), 0)
            elif kind == "megabytes":
                _large_document(connection, int(amount))
            elif kind == "pause_ms":
                time.sleep(int(amount) / 1000)
                connection.sendall(completion)
            else:
                connection.sendall(completion)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=_serve, args=(listener.accept()[0],), daemon=True).start()
