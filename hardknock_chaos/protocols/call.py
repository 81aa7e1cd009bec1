"""A request as faults and reflexes see it."""

from dataclasses import dataclass

from hardknock_chaos.protocols.dialect import Dialect, ReplyInfo, RequestInfo
from hardknock_chaos.protocols.messages import Headers, Request, json_value

_LARGEST_REMEMBERED = 2**16


@dataclass(slots=True)
class Lag:
    """The time that a call has lost in the gateway. A hold makes up for it, to be right for the agent."""

    seconds: float

    def rest_of(self, delay: float) -> float:
        made_up = min(self.seconds, delay)
        self.seconds -= made_up
        return delay - made_up


@dataclass(slots=True)
class Call:
    id: int
    request: Request
    dialect: Dialect
    facts: RequestInfo
    step: int
    attempt: int
    credential: str | None = None
    session: str | None = None
    safe_to_repeat: bool = False
    idempotency_key: str | None = None
    credential_is_sound: bool = False
    """Nothing in the trial has spoiled its credential, so a refusal would be the account's trouble."""
    tool_calls_before: int = 0
    """How many tool calls this service had carried when this step began."""
    lag: Lag | None = None
    _last_read: tuple[bytes, ReplyInfo | None] | None = None

    def read_reply(self, headers: Headers, body: bytes) -> ReplyInfo | None:
        """What a whole reply says, or None if it is not JSON. Several sinks ask, and share the answer."""
        if self._last_read and self._last_read[0] is body:
            return self._last_read[1]
        reading = None
        if (value := json_value(headers, body, b"{", b"[")) is not None:
            self.dialect.read_whole(self.request, value, reading := ReplyInfo())
        self._last_read = (body, reading) if len(body) <= _LARGEST_REMEMBERED else None
        return reading
