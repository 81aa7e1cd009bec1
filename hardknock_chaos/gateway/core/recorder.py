"""A trial's history as it is written."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import trio

from hardknock_chaos.clock.clock import Clock
from hardknock_chaos.history import (
    KEYS,
    AnyEvent,
    Billed,
    Changed,
    Checked,
    Event,
    Exited,
    Fired,
    History,
    Noted,
    Prompted,
    Requested,
)
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.redaction.redactor import Redactor

MAX_EVENTS = 100_000
"""A trial with a longer history is inconclusive. A call to a model is four events."""
ENDLESS_ATTEMPTS = 1000
"""At one call. An agent that makes so many is not about to give up."""
_MAX_HEARD = 128
_MAX_QUESTIONS = 64
# In the order of a conversation, for every provider.
_TEXT_KEYS = (
    *("system", "systemInstruction", "instructions", "messages", "contents", "input"),
    *("content", "parts", "text", "output"),
)
_MAX_TEXT_DEPTH = 8


class Recorder:
    """The writer of one trial's history, with the trial's clock and what its services share."""

    def __init__(self, redactor: Redactor) -> None:
        self.clock = Clock()
        self.redactor = redactor
        self.history = History()
        self.request_ids = count(1)
        self.last_fault_time = float("-inf")
        """By Trio's clock, since it is compared with the silence of a live service."""
        self.heard: deque[bytes] = deque(maxlen=_MAX_HEARD)
        """The task's prompt and the latest successful replies: where the agent may have got an id from."""
        self.made_up: list[tuple[Requested, set[str]]] = []
        """Each request that `resembles` an earlier step, with the values in which it differs."""
        self.usual: Callable[[str, str], int] = lambda service, digest: 0
        """How often a control made the request with this digest, at most."""
        self.questions = OpenQuestions()
        self.retries_endlessly = trio.Event()
        self.on_new_turn: list[Callable[[], None]] = [self.questions.close_all]
        """What forgets the failed requests of a turn, so that nothing in the next counts as their retry."""
        self._turn: int | None = None
        self._started: float | None = None
        self._passthrough_problem: str | None = None
        self._numbers: defaultdict[str, dict[Hashable, int]] = defaultdict(dict)
        self._is_full = False
        self._late_bills: dict[tuple[str, bool, bool], Billed] = {}

    def start_clock(self) -> None:
        self._started = self.clock.now()

    @property
    def agent_started(self) -> bool:
        return self._started is not None

    @property
    def has_fired(self) -> bool:
        return self.last_fault_time > float("-inf")

    @property
    def elapsed(self) -> float:
        """Seconds since the agent started."""
        return 0.0 if self._started is None else self.clock.now() - self._started

    def add(self, event: AnyEvent) -> AnyEvent:
        event.at_ms = round(self.elapsed * 1000, 1)
        if len(self.history.events) < MAX_EVENTS:
            self.history.events.append(event)
        else:
            self._add_past_the_limit(event)
        if isinstance(event, Fired):
            self.last_fault_time = trio.current_time()
        elif isinstance(event, Requested):
            event.turn = self._turn
            if event.attempt > ENDLESS_ATTEMPTS:
                self.retries_endlessly.set()
        return event

    def begin_turn(self, prompted: Prompted) -> None:
        self._turn = self.add(prompted).turn
        self.hear(prompted.text.encode(errors="replace"))
        for forget in self.on_new_turn:
            forget()

    def _add_past_the_limit(self, event: Event) -> None:
        """Keep only how the trial ended and what it cost."""
        events = self.history.events
        if not self._is_full:
            self._is_full = True
            text = (
                f"The trial's history passed its limit of {MAX_EVENTS:,} events, so it cannot be judged. "
                "Give the agent a shorter task, or look for a loop of requests."
            )
            events.append(Noted(at_ms=event.at_ms, text=text, spoils="inconclusive", code="history_too_long"))
        if isinstance(event, Exited | Changed | Checked) or (
            isinstance(event, Noted) and event.spoils == "error" and event.request is None
        ):
            events.append(event)
        elif isinstance(event, Billed):
            self._add_to_late_bills(event)

    def _add_to_late_bills(self, bill: Billed) -> None:
        key = (bill.service, bill.estimated or bool(bill.unseen), bill.cost is None)
        if (total := self._late_bills.get(key)) is None:
            self._late_bills[key] = replace(bill, request=None)
            self.history.events.append(self._late_bills[key])
            return
        total.input_tokens += bill.input_tokens
        total.cached_input_tokens += bill.cached_input_tokens
        total.cache_write_tokens += bill.cache_write_tokens
        total.cache_write_1h_tokens += bill.cache_write_1h_tokens
        total.hosted_calls += bill.hosted_calls
        total.output_tokens += bill.output_tokens
        if total.cost is not None and bill.cost is not None:
            total.cost += bill.cost

    def hear(self, text: bytes) -> None:
        self.heard.append(text)

    def note_passthrough_problem(self, text: str) -> None:
        """A service has really failed towards someone other than the agent, such as a check."""
        self._passthrough_problem = text

    def take_passthrough_problem(self) -> str | None:
        """The latest such failure since this was last called."""
        problem, self._passthrough_problem = self._passthrough_problem, None
        return problem

    def note_made_up(self, request: Requested, values: set[str]) -> None:
        if self.history.events and self.history.events[-1] is request:
            self.made_up.append((request, values))

    def number(self, kind: str, value: Hashable) -> int | None:
        """The number that stands for a credential or a session in the history. A hash could leak it."""
        if value is None or self._is_full:
            return None
        known = self._numbers[kind]
        return known.setdefault(value, len(known) + 1)

    def redacted_history(self) -> History:
        """The history so far, without any secret known by now."""
        redact = cache(self.redactor.text)  # the same few paths and names come again and again
        return History([_redacted(event, redact) for event in self.history.events])


def _redacted(event: Event, redact: Callable[[str], str]) -> Event:
    changes: dict[str, Any] = {}
    for name in _FREE_TEXT_OF[event.type]:
        if said := getattr(event, name):
            clean = redact(said) if isinstance(said, str) else [redact(each) for each in said]
            if clean != said:
                changes[name] = clean
    return replace(event, **changes) if changes else event


_FREE_TEXT = {
    "path",
    "tool",
    "result_of",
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
    "originals",
    "drifted",
    "asked",
    "answered",
    "unseen",
}
_FREE_TEXT_OF = {kind: _FREE_TEXT.intersection(keys) for kind, keys in KEYS.items()}


class OpenQuestions:
    """The model calls that failed, kept to tell whether a later call to any model asks the same again.

    A question is known by its first text, usually the system prompt, and by its last."""

    def __init__(self) -> None:
        self._ends: dict[int, list[str]] = {}

    def add(self, call: Call) -> None:
        texts = list(_texts(call.request.json))
        self._ends[call.id] = texts[:1] + texts[-1:]
        if len(self._ends) > _MAX_QUESTIONS:
            del self._ends[next(iter(self._ends))]

    def restated_by(self, call: Call) -> list[int]:
        if not self._ends:
            return []
        said = "\n".join(_texts(call.request.json))
        return [request for request, ends in self._ends.items() if all(text in said for text in ends)]

    def close(self, *requests: int) -> None:
        for request in requests:
            self._ends.pop(request, None)

    def close_all(self) -> None:
        self._ends.clear()


def _texts(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and depth < _MAX_TEXT_DEPTH:
        for part in value if isinstance(value, list) else map(value.get, _TEXT_KEYS):
            yield from _texts(part, depth + 1)
