"""Keeps what an agent prints, within bounds, and places each line on the timeline."""

from collections import deque
from typing import Literal

import trio

from hardknock_chaos.gateway.core.recorder import Recorder
from hardknock_chaos.history import History, Printed
from hardknock_chaos.processes.bounded import BoundedBytes

MAX_OUTPUT_BYTES = 8 * 2**20
_TIMELINE_LINES = 400
"""How many lines the timeline keeps from the start, and again from the end."""
_LINE_WIDTH = 1000
# Lines are redacted before they are cut to width, so that no cut leaves half a secret unrecognised.
_RAW_LINE_BYTES = 16 * 1024

Stream = Literal["stdout", "stderr"]


class AgentOutput:
    """The agent's stdout and stderr over a whole trial, turns and restarts included."""

    def __init__(self, recorder: Recorder) -> None:
        self.stdout, self.stderr = BoundedBytes(MAX_OUTPUT_BYTES), BoundedBytes(MAX_OUTPUT_BYTES)
        self.by_turn: list[BoundedBytes] = []
        """The stdout of each turn of a conversation so far."""
        self._recorder = recorder
        self._first: list[tuple[float, Stream, bytes]] = []
        self._last: deque[tuple[float, Stream, bytes]] = deque(maxlen=_TIMELINE_LINES)

    @property
    def answer(self) -> bytes:
        """The stdout that is graded. A right answer in an earlier turn must not pass a spoiled last one."""
        return (self.by_turn[-1] if self.by_turn else self.stdout).value()

    def begin_turn(self) -> None:
        if self.answer[-1:] not in (b"", b"\n"):
            self.stdout.add(b"\n")
        self.by_turn.append(BoundedBytes(MAX_OUTPUT_BYTES))

    async def collect(self, name: Stream, stream: trio.abc.ReceiveStream, copy: BoundedBytes) -> None:
        kept, unfinished = [self.stdout, *self.by_turn[-1:]] if name == "stdout" else [self.stderr], b""
        async for chunk in stream:
            for each in (*kept, copy):
                each.add(bytes(chunk))
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            self._note(name, lines)
            unfinished = unfinished[:_RAW_LINE_BYTES]
        self._note(name, [unfinished] if unfinished else [])

    def merged_into(self, history: History) -> History:
        """The history with the printed lines in their places."""
        printed = [
            Printed(at_ms=at_ms, stream=name, text=self._shown(line))
            for at_ms, name, line in (*self._first, *self._last)
            if line.strip()
        ]
        return History(sorted([*printed, *history.events], key=lambda event: event.at_ms))

    def stderr_lines_since(self, since_ms: float) -> int:
        lines = (*self._first, *self._last)
        return sum(name == "stderr" and at_ms >= since_ms for at_ms, name, _ in lines)

    def _shown(self, line: bytes) -> str:
        redactor = self._recorder.redactor
        clean = redactor.cut_short(line) if len(line) == _RAW_LINE_BYTES else redactor.data(line)
        return clean.decode(errors="replace").rstrip()[:_LINE_WIDTH]

    def _note(self, name: Stream, lines: list[bytes]) -> None:
        at_ms, room = round(self._recorder.elapsed * 1000, 1), _TIMELINE_LINES - len(self._first)
        self._first += [(at_ms, name, line[:_RAW_LINE_BYTES]) for line in lines[:room]]
        self._last += [(at_ms, name, line[:_RAW_LINE_BYTES]) for line in lines[room:][-_TIMELINE_LINES:]]
