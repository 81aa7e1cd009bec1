"""A trial's clock, and the history as it is written."""

from collections import defaultdict
from dataclasses import fields, replace
from itertools import count

import trio

from hardknock_chaos.history import AnyEvent, Event, Fired, History
from hardknock_chaos.redaction import Redactor


class Recorder:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self.history = History()
        self.request_ids = count(1)
        self.last_fault_time = float("-inf")
        self._started: float | None = None
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def start_clock(self) -> None:
        self._started = trio.current_time()

    @property
    def elapsed(self) -> float:
        """Seconds since the agent started."""
        return 0.0 if self._started is None else trio.current_time() - self._started

    def add(self, event: AnyEvent) -> AnyEvent:
        event.at_ms = round(self.elapsed * 1000, 1)
        self.history.events.append(event)
        if isinstance(event, Fired):
            self.last_fault_time = trio.current_time()
        return event

    def number(self, kind: str, value: str | None) -> int | None:
        """Stands for a credential or a session in the history: unlike a hash, it gives nothing away."""
        if value is None:
            return None
        known = self._numbers[kind]
        return known.setdefault(value, len(known) + 1)

    def redacted_history(self) -> History:
        """A copy of the history so far, without any secret known by now."""
        return History(map(self._redacted, self.history.events))

    def _redacted(self, event: Event) -> Event:
        texts = {key.name: getattr(event, key.name) for key in fields(event) if key.name in _FREE_TEXT}
        return replace(event, **self.redactor.value(texts))


_FREE_TEXT = {
    "path",
    "tool",
    "tools",
    "tools_offered",
    "tool_calls",
    "model",
    "detail",
    "after",
    "error",
    "text",
    "name",
    "output",
    "paths",
    "asked",
    "answered",
}
