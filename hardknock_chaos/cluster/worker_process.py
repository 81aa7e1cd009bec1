"""A worker's handle on one run's child process, which lives while the coordinator keeps asking for news."""

import asyncio
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple

LEASE = 30.0
_LONGEST_SILENCE = 5.0
_SECONDS_BETWEEN_POLLS = 0.2
# Imports make many objects and no garbage, so collecting often would only slow them.
_START = "import gc; gc.set_threshold(20_000); from hardknock_chaos.cluster.child import main; main()"


class ChildMessage(NamedTuple):
    """What a worker and its child say to each other. The worker never unpickles the payload."""

    kind: Literal["open", "run", "cancel", "ready", "refused", "note", "bill", "done"]
    ticket: str = ""
    """Names one attempt at a trial."""
    payload: bytes = b""


class WorkerProcess:
    """One run's child process. Make it on the worker's event loop, and call `run` from its threads."""

    def __init__(self, bundle: bytes, env: Mapping[str, str], forget: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._forget = forget
        self._connection, far_end = socket.socketpair()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                stdin=far_end.fileno(),
                env=env,
                start_new_session=True,
            )
        self._to_send: SimpleQueue[ChildMessage | None] = SimpleQueue()
        self._waiting: dict[str, SimpleQueue[bytes]] = {}
        self._news: list[ChildMessage] = []
        self._has_news = asyncio.Event()
        self.ended = asyncio.Event()
        self._lease = self._loop.call_later(LEASE, self.stop)
        self._to_send.put(ChildMessage("open", "", bundle))
        for work in (self._send, self._listen):
            threading.Thread(target=work, daemon=True).start()

    async def news(self) -> list[ChildMessage]:
        self._lease.cancel()
        self._lease = self._loop.call_later(LEASE, self.stop)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), _LONGEST_SILENCE)
        self._has_news.clear()
        news, self._news = self._news, []
        return news

    def run(self, ticket: str, request: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        answer = self._waiting[ticket] = SimpleQueue()
        self._to_send.put(ChildMessage("run", ticket, request))
        try:
            while not self.ended.is_set() and is_wanted():
                with suppress(Empty):
                    return answer.get(timeout=_SECONDS_BETWEEN_POLLS)
            self.cancel(ticket)
            return None
        finally:
            del self._waiting[ticket]

    def cancel(self, ticket: str) -> bool:
        """Cancel a trial, and return whether it had started. If not, it is cancelled as it starts."""
        self._to_send.put(ChildMessage("cancel", ticket))
        return ticket in self._waiting

    def stop(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def _send(self) -> None:
        with suppress(OSError):
            while message := self._to_send.get():
                self._connection.sendall(pickle.dumps(message))

    def _listen(self) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._connection.makefile("rb") as stream:
            while message := pickle.load(stream):
                if message.kind != "done":
                    self._on_loop(self._report, message)
                elif answer := self._waiting.get(message.ticket):
                    answer.put(message.payload)
        self.stop()
        self._to_send.put(None)
        self._process.wait()
        self._connection.close()
        self._on_loop(self._end)

    def _on_loop(self, function: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # The worker is shutting down.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _report(self, message: ChildMessage) -> None:
        self._news.append(message)
        self._has_news.set()

    def _end(self) -> None:
        self._lease.cancel()
        self._forget()
        self.ended.set()
        self._has_news.set()
