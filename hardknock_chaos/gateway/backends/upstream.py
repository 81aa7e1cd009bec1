"""The backend for a real HTTP service."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TypeVar

import trio

from hardknock_chaos.common.units import rough_duration
from hardknock_chaos.gateway.backends.blame import ErrorReader, watch_reply
from hardknock_chaos.gateway.backends.error_bodies import ErrorBodies
from hardknock_chaos.gateway.backends.links import with_links_to_gateway, with_service_as_origin
from hardknock_chaos.gateway.backends.timing import UpstreamTiming
from hardknock_chaos.gateway.core.sink import Backend, Head, Relay, Severed, Sink, deliver
from hardknock_chaos.gateway.net import transfer
from hardknock_chaos.gateway.net.dialer import Address, DialFailed, dial, proxy_credentials, proxy_for
from hardknock_chaos.gateway.net.http_reader import BadMessage, HttpReader, MessageHead, encode_head
from hardknock_chaos.gateway.net.transfer import HungUp, request_timestamps
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import (
    Request,
    dig,
    header,
    json_response,
    parse_json,
    without,
)

# Under the 5 s after which common servers close an idle connection, so that we do not race them.
_IDLE_LIMIT = 4.0
_MIN_SILENCE = 0.5
# On loopback the kernel connects at once, so the wait is ours. Only a full backlog delays it, by 1 s or more.
_MAX_OWN_DIAL = 0.5

T = TypeVar("T")


class _NoAnswer(Exception):
    """The service broke off or spoke garbage."""


@dataclass
class _Connection:
    stream: trio.abc.Stream
    reader: HttpReader
    idle_since: float | None = None

    def is_usable(self, now: float) -> bool:
        return now - (self.idle_since or 0) < _IDLE_LIMIT and not self.reader.has_unread


class _OutageSevering(Relay):
    def __init__(self, onward: Sink, tell: Callable[[str], object]) -> None:
        super().__init__(onward)
        self._tell = tell
        self._is_outage = False

    async def start(self, head: Head) -> None:
        self._is_outage = head.source == "gateway" and head.status == 502
        if not self._is_outage:
            await self.onward.start(head)

    async def send(self, piece: bytes) -> None:
        if self._is_outage:
            self._tell(str(dig(parse_json(piece), "error", "message")))
            raise Severed("service")
        await self.onward.send(piece)


async def sever_on_outage(tell: Callable[[str], object], onward: Backend, call: Call, sink: Sink) -> None:
    """Middleware for a real job, which could take the gateway's 502 for the service's own reply."""
    await onward(call, _OutageSevering(sink, tell))


class Upstream:
    """A backend that passes calls to a real HTTP service, over a pool of connections.

    With `is_ours`, the harness started the service, and its error statuses are part of the trial.
    With `uses_http_proxy`, a plain-HTTP service is asked through the host's proxy, as the agent would ask."""

    def __init__(
        self,
        service: str,
        url: str,
        timing: UpstreamTiming,
        errors: ErrorBodies,
        *,
        is_ours: bool,
        uses_http_proxy: bool = False,
    ) -> None:
        self.timing = timing
        self.address = Address.of(url)
        self._proxy = proxy_for(self.address) if uses_http_proxy and self.address.scheme == "http" else None
        self._service = service
        self._errors = errors
        self._is_ours = is_ours
        self._idle: list[_Connection] = []
        self._longest_wait = 0.0

    async def __call__(self, call: Call, sink: Sink) -> None:
        try:
            connection, head = await self._ask(call, sink)
        except DialFailed as error:
            await self._answer_502(f"could not be reached: {error}", sink)
        except _NoAnswer as error:
            if isinstance(error.__cause__, BadMessage):
                await self._answer_502(str(error), sink)
            else:
                self._blame(sink, str(error))
                raise Severed("service") from error
        else:
            if call.lag and (arrival := connection.reader.last_arrival):
                call.lag.seconds += trio.current_time() - arrival
            await self._relay(call, connection, head, self.timing.watching(call, sink))

    async def aclose(self) -> None:
        while self._idle:
            await trio.aclose_forcefully(self._idle.pop().stream)

    def _about(self, text: str) -> str:
        return f"The service {self._service} at {self.address.url} {text}."

    def _blame(self, sink: Sink, problem: str) -> None:
        sink.blame_service(self._about(problem), is_ours=self._is_ours)

    def _watch(self, sink: Sink, call: Call, head: Head) -> Sink:
        def blame(problem: str) -> None:
            sink.blame_service(self._about(problem))

        return watch_reply(sink, call, head, self.timing, blame, is_ours=self._is_ours)

    async def _answer_502(self, problem: str, sink: Sink) -> None:
        self._blame(sink, problem)
        error = {"message": self._about(problem), "type": "bad_gateway"}
        await deliver(json_response(502, {"error": error}), sink, "gateway")

    async def _connect(self, call: Call, sink: Sink) -> _Connection:
        while self._idle:
            if (connection := self._idle.pop()).is_usable(self.timing.clock.now()):
                return connection
            await trio.aclose_forcefully(connection.stream)
        began = trio.current_time()
        peer = Address.of(self._proxy) if self._proxy else self.address
        with self.timing.clock.outside():
            stream = await self._wait(lambda: dial(peer, tunnelled=not self._proxy), call, sink)
        self.timing.connected(stream)
        if call.lag and isinstance(stream, trio.SocketStream):
            request_timestamps(stream.socket)
            if self.address.is_loopback and (took := trio.current_time() - began) < _MAX_OWN_DIAL:
                call.lag.seconds += took
        return _Connection(stream, HttpReader(stream, of_requests=False))

    async def _ask(self, call: Call, sink: Sink) -> tuple[_Connection, MessageHead]:
        for resends in count():
            connection = await self._connect(call, sink)
            try:
                # A service may refuse a large request, and hang up, before it has read all of it.
                with suppress(HungUp):
                    await self.timing.waiting(transfer.send(connection.stream, self._encode(call.request)))
                if not resends:  # the agent sent it once
                    sink.reached()
                while (head := await self._wait(connection.reader.head, call, sink)).status < 200:
                    if head.status == 101 and header(call.request.headers, "upgrade"):
                        break
            except BaseException as error:
                await trio.aclose_forcefully(connection.stream)
                went_stale = isinstance(error, _NoAnswer) and connection.idle_since is not None
                if not (went_stale and call.info.harmless):
                    raise
            else:
                break
        return connection, head

    def _encode(self, request: Request) -> bytes:
        headers = without(
            with_service_as_origin(request.headers, self.address), "host", "content-length", "accept-encoding"
        )
        headers = (("Host", self.address.authority), *headers, ("Accept-Encoding", "identity"))
        if request.body or request.method in ("POST", "PUT", "PATCH"):
            headers += (("Content-Length", str(len(request.body))),)
        target = request.target
        if self._proxy:
            target, headers = self.address.url + target, headers + proxy_credentials(self._proxy)
        return encode_head(f"{request.method} {target} HTTP/1.1", headers) + request.body

    async def _wait(self, operation: Callable[[], Awaitable[T]], call: Call, sink: Sink) -> T:
        """Wait on the service. If the agent gives up during an unusual silence, blame the service."""
        since = trio.current_time()
        if call.if_given_up is not None:
            call.if_given_up.append(partial(self._blame_a_silence, call, sink, since))
        try:
            result = await self.timing.waiting(operation())
        except HungUp as error:
            raise _NoAnswer("closed the connection before its reply was whole") from error
        except BadMessage as error:
            raise _NoAnswer(f"did not answer in HTTP ({error})") from error
        except trio.Cancelled:
            self._blame_a_silence(call, sink, since)
            raise
        finally:
            if call.if_given_up:
                call.if_given_up.clear()
        if not call.info.housekeeping:
            self._longest_wait = max(self._longest_wait, trio.current_time() - since)
        return result

    def _blame_a_silence(self, call: Call, sink: Sink, since: float) -> None:
        waited = trio.current_time() - since
        is_unusual = waited > max(_MIN_SILENCE, 2 * self._longest_wait)
        if is_unusual and not self._is_ours and not call.info.housekeeping:
            text = self._about(f"gave no answer for {rough_duration(waited)}")
            sink.blame_service(text, silent_since=since)

    async def _relay(self, call: Call, connection: _Connection, message: MessageHead, sink: Sink) -> None:
        bodiless = call.request.method == "HEAD" or message.status in (101, 204, 304)
        headers = with_links_to_gateway(message.end_to_end(), call.request, self.address)
        head = Head(message.status, headers, 0 if bodiless else message.length)
        head.reason, head.trailers = message.reason, message.trailers
        head.is_ahead = not connection.reader.has_leftovers
        if head.status == 101:
            head.switched = (connection.stream, connection.reader.after_upgrade)
        sink = self._watch(sink, call, head)
        # A client may act on an error's status alone, but on a 200 only once it has read the body.
        error = sink if isinstance(sink, ErrorReader) and head.status >= 400 else None
        if error:
            self._errors.expect(error)
        reader = connection.reader
        next_piece = partial(_next_piece, reader, message)
        reusable = was_left = False
        try:
            await sink.start(head)
            if not bodiless:
                while piece := await (
                    reader.piece() if reader.has_a_piece else self._wait(next_piece, call, sink)
                ):
                    await sink.send(piece)
                reusable = message.keep_alive and not reader.has_leftovers
        except _NoAnswer as broken:
            self._blame(sink, str(broken))
            raise Severed("service") from broken
        except BaseException:
            was_left = not bodiless
            raise
        finally:
            if error and was_left:
                self._errors.read_on(error, next_piece, connection.stream)
            else:
                if error:
                    error.read(b"")
                await self._release(connection, head, reusable=reusable)
        await sink.finish()

    async def _release(self, connection: _Connection, head: Head, *, reusable: bool) -> None:
        if reusable:
            connection.idle_since = self.timing.clock.now()
            self._idle.append(connection)
        elif not head.switched:
            await trio.aclose_forcefully(connection.stream)


async def _next_piece(reader: HttpReader, message: MessageHead) -> bytes:
    try:
        return await reader.piece()
    except HungUp as error:
        was_reset = error.__cause__ is not None
        if message.length is None and not message.is_chunked and not was_reset:
            return b""  # such a body ends where its connection does
        raise
