"""A request as faults and reflexes see it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from hardknock_chaos.protocols.dialect import Dialect, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import Headers, JsonObject, Request

_MAX_REMEMBERED_BYTES = 2**16

Notify = Callable[[JsonObject], Callable[[], Awaitable[None]]]
"""Sends a message, and gives a function that waits for its answer, if it is a request."""


@dataclass(slots=True)
class Lag:
    """The time that a call has lost in the gateway. An injected delay is shortened by as much."""

    seconds: float

    def rest_of(self, delay: float) -> float:
        made_up = min(self.seconds, delay)
        self.seconds -= made_up
        return delay - made_up


@dataclass(slots=True)
class Call:
    """One attempt at a step: a request, and what the gateway knows about it."""

    id: int
    request: Request
    dialect: Dialect
    info: RequestInfo
    step: int
    attempt: int
    credential: str | None = None
    session: str | None = None
    safe_to_repeat: bool = False
    idempotency_key: str | None = None
    credential_is_sound: bool = False
    """No fault has spoiled the credential, so a refusal would be about the user's account."""
    tool_calls_before: int = 0
    """How many tool calls this service had carried when this step began."""
    lag: Lag | None = None
    was_let_in: bool | None = None
    """Whether a fault that refuses connections was asked about this request's. None if none is to be."""
    if_given_up: list[Callable[[], None]] | None = None
    """What the backend would do if it were cancelled now. Kept where an agent's giving up does not do so."""
    notify: Notify | None = None
    """On stdio, sends the agent a message in the server's name."""
    on_notice: Callable[[JsonObject], None] | None = None
    """On stdio, it is given the server's own messages, during this call and until the next."""
    _last_read: tuple[bytes, ReplyInfo | None] | None = None

    def read_reply(self, headers: Headers, body: bytes) -> ReplyInfo | None:
        """What a whole reply says, or None if it is not JSON. Several sinks ask, and share the answer."""
        if self._last_read and self._last_read[0] is body:
            return self._last_read[1]
        read = ReplyInfo()
        info = read if self.dialect.read_body(self.request, headers, body, read) else None
        self._last_read = (body, info) if len(body) <= _MAX_REMEMBERED_BYTES else None
        return info
