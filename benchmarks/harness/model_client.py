"""The agent of the gateway's rows: `model_client.py URL REQUESTS QUERY FOLDER [PAUSE]`.

It sends distinct 1 KB chat completions, one after another on one connection, and leaves in FOLDER a line for
each: when it was sent, the seconds until its reply was whole, and the bytes received. It sleeps PAUSE
seconds before each.
"""

import os
import socket
import sys
import time

_HEAD = (
    "POST /v1/chat/completions{query} HTTP/1.1\r\nHost: {host}\r\nAccept: application/json\r\n"
    "Accept-Encoding: gzip, deflate\r\nConnection: keep-alive\r\nContent-Type: application/json\r\n"
    "User-Agent: bench/1.0\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n"
)
_BODY = '{"model":"bench","messages":[{"role":"system","content":"%s"},{"role":"user","content":"%08d"}]}'


def _receive(connection: socket.socket) -> bytes:
    if not (data := connection.recv(2**18)):
        sys.exit("The reply was cut short.")
    return data


def _take_reply(connection: socket.socket) -> int:
    data = b""
    while b"\r\n\r\n" not in data:
        data += _receive(connection)
    head, _, tail = data.partition(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200"):
        sys.exit(head.decode())
    declared = head.lower().partition(b"content-length:")[2].partition(b"\r\n")[0]
    size = len(tail)
    while size < int(declared) if declared else not tail.endswith(b"\r\n0\r\n\r\n"):
        data = _receive(connection)
        size, tail = size + len(data), tail[-8:] + data[-8:]
    return size


def main(url: str, requests: str, query: str, folder: str, pause: str = "") -> None:
    host, lines = url.split("/")[2], []
    key = os.environ.get("BENCH_KEY", "sk-dummy-key-of-the-benchmark")
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(host.partition(":")[2])))
        for number in range(int(requests)):
            body = _BODY % ("word " * 186, number)
            request = (_HEAD.format(query=query, host=host, key=key, length=len(body)) + body).encode()
            if pause:
                time.sleep(float(pause))
            sent = time.monotonic()
            connection.sendall(request)
            size = _take_reply(connection)
            lines.append(f"{sent} {time.monotonic() - sent} {size}\n")
    with open(f"{folder}/{os.getpid()}.replies", "w") as file:  # noqa: PTH123 (pathlib would slow its start)
        file.writelines(lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
