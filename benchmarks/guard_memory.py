"""Guard's resident memory over many requests: `python -m benchmarks.guard_memory [REQUESTS]`.

Each request has a new body, credential and Idempotency-Key, and comes under a `twice` rule. One in five fails
for good, and one in fifty is throttled once, so that a reflex fires and is recorded.
"""

import http.client
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psutil

REQUESTS = 50_000
_SAMPLES = 10
_REPLY = b"HTTP/1.1 %d X\r\ncontent-length: 2\r\n\r\n{}"


def serve() -> None:
    throttled = None
    with socket.create_server(("127.0.0.1", int(os.environ["HK_PORT"]))) as listener:
        while True:
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                while line := stream.readline():
                    if line.startswith(b"call "):
                        number = int(line[5:])
                        status = 400 if number % 5 == 1 else 200
                        if number % 50 == 0 and throttled != number:
                            status, throttled = 429, number
                        connection.sendall(_REPLY % status)


def call(requests: int) -> None:
    guard = psutil.Process().parents()[2]
    connection = http.client.HTTPConnection(urlsplit(os.environ["HK_API_URL"]).netloc)
    for number in range(1, requests + 1):
        headers = {"authorization": f"Bearer token-{number:020}", "idempotency-key": f"key-{number}"}
        connection.request("POST", "/pay", f"call {number}\n", headers)
        reply = connection.getresponse()
        reply.read()
        assert reply.status == (400 if number % 5 == 1 else 200), reply.status
        if number % (requests // _SAMPLES) == 0:
            print(f"{number:>7} requests  {guard.memory_info().rss / 2**20:.1f} MB", flush=True)


def main(requests: int) -> None:
    from tests.guard.parts import campaign, export, reflex
    from tests.support.lab import COMMAND, Lab

    this = [sys.executable, str(Path(__file__).resolve())]
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        file = campaign(lab, {"api": {"start": [*this, "serve"]}}, [{"twice": {"method": "POST"}}])
        argv = [
            COMMAND,
            "guard",
            file,
            "--reflexes",
            export(lab, reflex(file)),
            "--",
            *this,
            "call",
            str(requests),
        ]
        subprocess.run(argv, env=os.environ | {"HARDKNOCK_CHAOS_HOME": f"{folder}/evidence"}, check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve"]:
            serve()
        case ["call", count]:
            call(int(count))
        case arguments:
            main(int(arguments[0]) if arguments else REQUESTS)
