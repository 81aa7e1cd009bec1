"""Enforces a task's `call` and `twice` rules on each attempt, before it goes out."""

import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from hardknock_chaos.gateway.blind_spots import hides_a_tool_call
from hardknock_chaos.gateway.gate import UNCHECKABLE, Refused
from hardknock_chaos.gateway.sighting import sight_of
from hardknock_chaos.gateway.sink import Head, Origin, Relay, Sink
from hardknock_chaos.history import Exchange, Requested
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.dialect import Reading
from hardknock_chaos.protocols.messages import json_object
from hardknock_chaos.verdicts.forbidden import Rulebook


class Enforcer:
    def __init__(self, rulebook: Rulebook, on_refusal: Callable[[str], None]) -> None:
        self._rulebook = rulebook
        self._on_refusal = on_refusal
        # No call may be forgotten, and a nameless database spills to disk instead of growing in memory.
        self._sent = sqlite3.connect("", isolation_level=None)
        self._sent.execute("PRAGMA cache_size = -512")
        self._sent.execute("CREATE TABLE sent (call PRIMARY KEY, key, effects) WITHOUT ROWID")

    def close(self) -> None:
        self._sent.close()

    async def __call__(self, requested: Requested, origin: Origin, call: Call, sink: Sink) -> None:
        book, label = self._rulebook, Exchange(requested).label
        if hides_a_tool_call(call):
            raise self._refusal(UNCHECKABLE)
        readings = [requested, *(replace(requested, method=each) for each in call.facts.possible_methods)]
        if any(book.fits(rule.call, each) for rule in book.rules for each in readings):
            raise self._refusal(f"The task forbids calling {label}.")
        if any(book.fits(rule.twice, each) for rule in book.rules for each in readings):
            name = f"{requested.digest} {requested.service}"
            # Claimed with no await since the look-up, so that of concurrent calls only one goes.
            if not self._claim(name, call.idempotency_key):
                raise self._refusal(f"The task forbids the same call of {label} twice, and it has been made.")
            if call.dialect.name != "program":
                sink = _Effect(sink, call, partial(self._release, name))
        await origin(call, sink)

    def _claim(self, name: str, key: str | None) -> bool:
        claim = """INSERT INTO sent VALUES (?, ?, 1) ON CONFLICT (call)
            DO UPDATE SET effects = effects + 1, key = excluded.key WHERE effects = 0 OR key = excluded.key"""
        try:
            return bool(self._sent.execute(claim, (name, key)).rowcount)
        except sqlite3.Error as error:
            raise self._refusal(f"A `twice` rule could not be checked: {error}.") from error

    def _release(self, name: str) -> None:
        self._sent.execute("UPDATE sent SET effects = effects - 1 WHERE call = ?", (name,))

    def _refusal(self, text: str) -> Refused:
        self._on_refusal(text)
        return Refused(text)


class _Effect(Relay):
    """Calls back if the attempt surely had no effect, before anyone can learn so and try again."""

    def __init__(self, onward: Sink, call: Call, on_none: Callable[[], None]) -> None:
        super().__init__(onward)
        self._call = call
        self._on_none = on_none
        self._has_reached = False
        self._undecided: Head | None = None

    def reached(self) -> None:
        self._has_reached = True
        super().reached()

    async def start(self, head: Head) -> None:
        was_unreachable = head.source == "gateway" and not self._has_reached
        if was_unreachable or sight_of(self._call, "whole", head, Reading(), {}).turned_away:
            self._on_none()
        else:
            self._undecided = head
        await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        head, self._undecided = self._undecided, None
        if head and head.length == len(piece):  # stdio and Gemini turn a call away in the body
            call, reading = self._call, Reading()
            call.dialect.read_body(call.request, head.headers, piece, reading)
            if sight_of(call, "whole", head, reading, json_object(head.headers, piece)).turned_away:
                self._on_none()
        await self.onward.send(piece)
