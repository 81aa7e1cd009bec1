"""What calls to a real HTTP service mean for a clock that skips time."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import trio

from hardknock_chaos.clock.clock import Clock, OutsideWait
from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.gateway.core.replies import ReplyReader
from hardknock_chaos.gateway.core.sink import Head, Relay, Sink
from hardknock_chaos.protocols import token_replies
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES
from hardknock_chaos.recordings.headers import moved_ahead

_SIGNED_HEADER = re.compile(r"signature|timestamp|^x-(?:amz|ms|goog)-date$|^dpop$", re.IGNORECASE)
_SIGNING_SCHEME = re.compile(r"aws|sharedkey|oauth |hawk |signature |\S*hmac", re.IGNORECASE)
_SIGNED_QUERY = re.compile(r"[?&][\w-]*(?:signature|sig)=", re.IGNORECASE)
_HARMLESS_SKEW = 1.0
_MAX_READS = 10_000
_BRING_IT_IN = "A service with `start` or `replay` shares the trial's clock."

T = TypeVar("T")


class UpstreamTiming:
    """The timing of a service that runs within the trial, and so by its clock."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock

    def waiting(self, operation: Awaitable[T]) -> Awaitable[T]:
        """What to await for an operation that waits on the service."""
        return operation

    def connected(self, stream: trio.abc.Stream) -> None:
        if isinstance(stream, trio.SocketStream):
            self.clock.connections.add(stream.socket)

    def asked(self, request: Request) -> None:
        """The agent has sent a request, which a fault may yet keep from the service."""

    def answered(self, call: Call, status: int) -> str | None:
        """The service has begun a reply. Returns its trouble, if skipped time may have caused that."""
        return None

    def watching(self, call: Call, sink: Sink) -> Sink:
        """The sink into which to push the reply."""
        return sink


class LiveTiming(UpstreamTiming):
    """The timing of a service outside the trial. Once its own time may matter, no more time is skipped."""

    def __init__(self, clock: Clock, service: str) -> None:
        super().__init__(clock)
        # A skipper is there before the services are, if the trial has one.
        reason = f"The live service {service} was at work."
        self._outside = None if clock.real_for_good else clock.outside(reason)
        self._service = service
        self._reads: set[int] = set()

    def waiting(self, operation: Awaitable[T]) -> Awaitable[T]:
        return _with_no_jump(self._outside, operation) if self._outside else operation

    def connected(self, stream: trio.abc.Stream) -> None:
        pass

    def asked(self, request: Request) -> None:
        if not self.clock.real_for_good and is_signed(request):
            self.clock.stay_real(
                f"The agent signs its requests to the live service {self._service} with the time."
            )

    def answered(self, call: Call, status: int) -> str | None:
        if status == 429 or status >= 500:
            self.clock.stay_real(
                f"The live service {self._service} really answered {status}, which takes real time to pass."
            )
        if self.clock.skipped > _HARMLESS_SKEW and (
            status in (401, 403) or (status == 400 and is_signed(call.request))
        ):
            ahead = rough_duration(self.clock.skipped)
            return f"answered {status} while the trial's clock was {ahead} ahead of its own"
        return None

    def watching(self, call: Call, sink: Sink) -> Sink:
        if self.clock.skipped > _HARMLESS_SKEW and token_replies.may_ask_for_a_token(call.request):
            sink = _TokenReader(sink, call, self.clock, self._service)
        is_plain = self.clock.real_for_good and not self.clock.skipped
        return (
            sink if is_plain else _LiveReply(sink, round(self.clock.skipped), partial(self._delivered, call))
        )

    def _delivered(self, call: Call) -> None:
        """An agent that has written, or asks again, may be waiting for the service to finish something."""
        if call.info.generates or call.info.housekeeping or self.clock.real_for_good:
            return
        read = hash((call.request.target, call.dialect.digest(call.request))) if call.info.harmless else None
        if read is None or read in self._reads:
            did = "wrote to" if read is None else "polled"
            self.clock.stay_real(
                f"The agent {did} the live service {self._service}, which may still be at work on that. "
                + _BRING_IT_IN
            )
        elif len(self._reads) < _MAX_READS:
            self._reads.add(read)


class _LiveReply(Relay):
    """A sink that moves a reply's dates to the trial's clock, and tells when no fault holds its head back."""

    def __init__(self, onward: Sink, ahead: int, on_delivery: Callable[[], None]) -> None:
        super().__init__(onward)
        self._ahead = ahead
        self._on_delivery = on_delivery

    async def start(self, head: Head) -> None:
        if self._ahead:
            head.headers = moved_ahead(head.headers, self._ahead)
        await self.onward.start(head)
        self._on_delivery()


class _TokenReader(ReplyReader):
    """A reader that excuses the agent if a new token looks expired only because time was skipped."""

    def __init__(self, onward: Sink, call: Call, clock: Clock, service: str) -> None:
        super().__init__(onward, call)
        self.limit = MAX_OAUTH_BYTES
        self._clock = clock
        self._service = service

    def on_end(self, head: Head) -> None:
        fields, now = token_replies.fields_of(head.headers, self.body()), self._clock.date()
        key = token_replies.token_key(self.call.request, fields)
        if key and token_replies.expires_between(fields, key, now - self._clock.skipped, now):
            self.blame_service(
                f"The live service {self._service} issued a token that had expired by the trial's clock, "
                f"which was {rough_duration(self._clock.skipped)} ahead of its own. {_BRING_IT_IN}"
            )


async def _with_no_jump(outside: OutsideWait, operation: Awaitable[T]) -> T:
    with outside:
        return await operation


def is_signed(request: Request) -> bool:
    """Whether a request proves its sender by a signature, which usually covers the time."""
    return bool(_SIGNED_QUERY.search(request.target)) or any(
        _SIGNING_SCHEME.match(value) if name.lower() == "authorization" else _SIGNED_HEADER.search(name)
        for name, value in request.headers
    )
