"""The services: `servers.py api|tools`. A call named NAME-takes-N is answered after N seconds."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress


def work_on(name):
    time.sleep(float(name.partition("-takes-")[2] or 0))


def answer(connection):
    with suppress(ConnectionError), connection, connection.makefile("rb") as incoming:
        if head := list(iter(lambda: incoming.readline().strip(), b"")):
            work_on(head[0].split()[1].decode())
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")


if sys.argv[1] == "api":
    listener = socket.create_server(("127.0.0.1", int(os.environ["HK_PORT"])))
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0],)).start()

for message in map(json.loads, sys.stdin):
    work_on(message["params"].get("name", ""))
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"content": []}}), flush=True)
