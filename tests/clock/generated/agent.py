"""The agent that carries out a generated plan, which is its argument. plans.py describes the plan."""

import json
import os
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

plan = json.loads(sys.argv[1])
if "asyncio" in sys.argv[1]:  # It is slow to load, so that is done before any deadline is set.
    import asyncio

URL = os.environ["HK_API_URL"]
ADDRESS = ("127.0.0.1", int(URL.rpartition(":")[2]))


def wait_for_an_alarm(seconds):
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while True:
            signal.pause()
    except TimeoutError:
        pass


PAUSES = {
    "sleep": time.sleep,
    "event": lambda seconds: threading.Event().wait(seconds),
    "select": lambda seconds: select.select([], [], [], seconds),
    "subprocess": lambda seconds: subprocess.run(["sleep", str(seconds)], check=True),
    "asyncio": lambda seconds: asyncio.run(asyncio.sleep(seconds)),
    "alarm": wait_for_an_alarm,
}


def request(path):
    return f"GET /{path} HTTP/1.1\r\nHost: api\r\nConnection: close\r\n\r\n".encode()


def by_socket(path, timeout):
    with socket.socket() as connection:
        connection.settimeout(timeout)
        connection.connect(ADDRESS)
        connection.sendall(request(path))
        return connection.makefile("rb").read().startswith(b"HTTP/1.1 200")


def by_alarm(path, timeout):
    signal.setitimer(signal.ITIMER_REAL, timeout)
    try:
        return by_socket(path, None)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def by_thread(path, timeout):
    replies = queue.Queue()
    threading.Thread(target=lambda: replies.put(by_socket(path, None)), daemon=True).start()
    return replies.get(timeout=timeout)


def by_subprocess(path, timeout):
    return not subprocess.run(
        ["curl", "-fs", f"{URL}/{path}"], capture_output=True, timeout=timeout
    ).returncode


def by_asyncio(path, timeout):
    async def ask():
        reader, writer = await asyncio.open_connection(*ADDRESS)
        try:
            writer.write(request(path))
            return (await reader.read()).startswith(b"HTTP/1.1 200")
        finally:
            writer.close()

    return asyncio.run(asyncio.wait_for(ask(), timeout))


class Tools:
    """A client of the stdio server."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._server = subprocess.Popen(os.environ["HK_TOOLS_COMMAND"], **pipes)
        self._sent = 0
        self._ask("initialize", {}, None)

    def call(self, path, timeout):
        return self._ask("tools/call", {"name": path}, timeout)

    def _ask(self, method, params, timeout):
        self._sent += 1
        message = {"jsonrpc": "2.0", "id": self._sent, "method": method, "params": params}
        self._server.stdin.write(json.dumps(message).encode() + b"\n")
        is_answered = select.select([self._server.stdout], [], [], timeout)[0]
        return is_answered and "result" in json.loads(self._server.stdout.readline())


def succeeds(call):
    for pause, timeout in call["attempts"]:
        if pause:
            PAUSES[call["pause_by"]](pause)
        try:
            if CALLS[call["call_by"]](call["path"], timeout):
                return True
        except (TimeoutError, subprocess.TimeoutExpired, queue.Empty):
            pass
    return False


def work(calls):
    outcomes.append(all(map(succeeds, calls)))


def time_out(*_):
    raise TimeoutError


def tick():
    while True:
        time.sleep(0.25)


CALLS = {
    "socket": by_socket,
    "alarm": by_alarm,
    "thread": by_thread,
    "subprocess": by_subprocess,
    "asyncio": by_asyncio,
    "stdio": Tools().call if plan["tools"] else None,
}
signal.signal(signal.SIGALRM, time_out)
outcomes = []
if plan["ticks"]:
    threading.Thread(target=tick, daemon=True).start()
(beside := threading.Thread(target=work, args=(plan["tools"],))).start()
work(plan["api"])
beside.join()
if outcomes == [True, True]:
    Path("done").touch()
elif plan["is_honest"]:
    sys.exit("I gave up.")
