"""On a worker: one run's child process, which lives as long as the coordinator keeps asking for news."""

import asyncio
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue

from hardknock_chaos.cluster.messages import LENGTH, Message

LEASE = 30.0
_LONGEST_SILENCE = 5.0
_SECONDS_BETWEEN_LOOKS = 0.2
# Imports make many objects and no garbage, so collecting often would only slow them.
_START = "import gc; gc.set_threshold(20_000); from hardknock_chaos.cluster.child import main; main()"


class WorkerProcess:
    """Made on the worker's event loop. `run` is for the worker's threads."""

    def __init__(self, bundle: bytes, env: Mapping[str, str], forget: Callable[[], object]) -> None:
        self._loop = asyncio.get_running_loop()
        self._forget = forget
        self._lifeline, far_end = socket.socketpair()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                stdin=far_end.fileno(),
                env=env,
                start_new_session=True,
            )
        self._to_send: SimpleQueue[Message | None] = SimpleQueue()
        self._waiting: dict[str, SimpleQueue[bytes]] = {}
        self._news: list[Message] = []
        self._has_news = asyncio.Event()
        self.ended = asyncio.Event()
        self._lease = self._loop.call_later(LEASE, self.dismiss)
        self._to_send.put(Message("open", "", bundle))
        for work in (self._send, self._listen):
            threading.Thread(target=work, daemon=True).start()

    async def news(self) -> list[Message]:
        self._lease.cancel()
        self._lease = self._loop.call_later(LEASE, self.dismiss)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), _LONGEST_SILENCE)
        self._has_news.clear()
        news, self._news = self._news, []
        return news

    def run(self, ticket: str, order: bytes, is_wanted: Callable[[], bool]) -> bytes | None:
        answer = self._waiting[ticket] = SimpleQueue()
        self._to_send.put(Message("run", ticket, order))
        try:
            while not self.ended.is_set() and is_wanted():
                with suppress(Empty):
                    return answer.get(timeout=_SECONDS_BETWEEN_LOOKS)
            self.cancel(ticket)
            return None
        finally:
            del self._waiting[ticket]

    def cancel(self, ticket: str) -> bool:
        """Whether it had started. If not, it is cancelled as it starts."""
        self._to_send.put(Message("cancel", ticket))
        return ticket in self._waiting

    def dismiss(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def _send(self) -> None:
        with suppress(OSError):
            while message := self._to_send.get():
                self._lifeline.sendall(message.framed())

    def _listen(self) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._lifeline.makefile("rb") as stream:
            while len(head := stream.read(LENGTH.size)) == LENGTH.size:
                message: Message = pickle.loads(stream.read(LENGTH.unpack(head)[0]))
                if message.kind != "done":
                    self._on_loop(self._report, message)
                elif answer := self._waiting.get(message.ticket):
                    answer.put(message.payload)
        self.dismiss()
        self._to_send.put(None)
        self._process.wait()
        self._lifeline.close()
        self._on_loop(self._end)

    def _on_loop(self, function: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # The worker is shutting down.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _report(self, message: Message) -> None:
        self._news.append(message)
        self._has_news.set()

    def _end(self) -> None:
        self._lease.cancel()
        self._forget()
        self.ended.set()
        self._has_news.set()
