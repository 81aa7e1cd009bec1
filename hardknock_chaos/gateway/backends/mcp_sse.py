"""The service's end of MCP over HTTP+SSE: a response on the stream is made the reply to its POST."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import trio

from hardknock_chaos.gateway.backends.error_bodies import ErrorBodies
from hardknock_chaos.gateway.backends.links import at_gateway
from hardknock_chaos.gateway.backends.timing import UpstreamTiming
from hardknock_chaos.gateway.backends.upstream import Upstream
from hardknock_chaos.gateway.core.events import WholeEvents
from hardknock_chaos.gateway.core.sink import Head, Relay, Severed, Sink, deliver
from hardknock_chaos.gateway.net.transfer import alongside
from hardknock_chaos.protocols import mcp, mcp_sse, sse
from hardknock_chaos.protocols.call import Call
from hardknock_chaos.protocols.messages import JsonObject, Request, Response, dig, json_object, without
from hardknock_chaos.protocols.recognise import MCP
from hardknock_chaos.recordings.headers import RECORDED_SESSION

_MAX_STREAMS = 4096
_TURNS_TO_THE_AGENT = 3
"""The turns of the event loop in which a call passes an event on, unless a fault or a reflex holds it."""
_OF_THE_BODY = ("content-type", "content-length", "content-encoding")
_OF_THE_SESSION = ("ping", "notifications/cancelled", "notifications/resources/updated")


class _Receipt(Relay):
    """A sink that keeps the answer to a POST itself, which is usually a bare 202."""

    head = Head(202, ())
    body = b""

    async def start(self, head: Head) -> None:
        self.head = head

    async def send(self, piece: bytes) -> None:
        self.body += piece

    async def finish(self) -> None:
        pass


@dataclass
class _Waiting:
    """A request whose response has not come yet."""

    message: JsonObject
    inbox: trio.MemorySendChannel[bytes | _Receipt]


class _Stream(Relay):
    """A sink for the whole events of a server's stream, which takes out those that belong to a request."""

    def __init__(self, onward: Sink, on_endpoint: Callable[["_Stream", str], str]) -> None:
        super().__init__(onward)
        self.waiting: list[_Waiting] = []
        self.is_open = True
        self.was_ended_by_service = False
        self._on_endpoint = on_endpoint
        self._has_endpoint = False

    async def send(self, piece: bytes) -> None:
        if not self._has_endpoint and (endpoint := mcp_sse.endpoint_in(piece)):
            self._has_endpoint = True
            if (shown := self._on_endpoint(self, endpoint)) != endpoint:
                piece = sse.with_data(piece, shown.encode())
        elif self.waiting and (owner := self._owner_of(json_object((), sse.data_of(piece) or b""))):
            owner.inbox.send_nowait(piece)
            for _ in range(_TURNS_TO_THE_AGENT):  # or the next event would overtake this one
                await trio.lowlevel.checkpoint()
            return
        await self.onward.send(piece)

    def close(self) -> None:
        self.is_open = False
        for each in self.waiting:
            each.inbox.close()

    def _owner_of(self, message: JsonObject) -> _Waiting | None:
        """The request on whose stream a message would come over streamable HTTP, as far as can be told."""
        if "method" not in message:
            owner = next(
                (each for each in self.waiting if each.message["id"] == message.get("id", ...)), None
            )
            if owner:
                self.waiting.remove(owner)
            return owner
        subscription = dig(message, "params", "_meta", mcp.SUBSCRIPTION_ID)
        if subscription is not None:
            return next((each for each in self.waiting if each.message["id"] == subscription), None)
        if (token := dig(message, "params", "progressToken")) is not None:
            asked = (
                each
                for each in self.waiting
                if dig(each.message, "params", "_meta", "progressToken") == token
            )
            return next(asked, None)
        if message["method"] in _OF_THE_SESSION or str(message["method"]).endswith("/list_changed"):
            return None
        calls = [each for each in self.waiting if each.message["method"] != "subscriptions/listen"]
        return calls[0] if len(calls) == 1 else None


class UpstreamWithSse(Upstream):
    """An `Upstream` that makes an MCP server on HTTP+SSE look like one on streamable HTTP.

    The streams that a reflex opens last as long as `nursery`."""

    def __init__(
        self,
        nursery: trio.Nursery,
        service: str,
        url: str,
        timing: UpstreamTiming,
        errors: ErrorBodies,
        *,
        is_ours: bool,
        uses_http_proxy: bool,
    ) -> None:
        super().__init__(service, url, timing, errors, is_ours=is_ours, uses_http_proxy=uses_http_proxy)
        self._nursery = nursery
        self._streams: dict[str, _Stream] = {}
        """By the target of their endpoints."""

    async def __call__(self, call: Call, sink: Sink) -> None:
        if call.dialect is not MCP:
            await super().__call__(call, sink)
        elif (target := mcp_sse.endpoint_of(call.request)) is not None:
            await self._post(target, call, sink)
        elif mcp_sse.may_open_a_stream(call.request):
            await self._listen(call, sink, lambda target: None)
        else:
            if call.session == RECORDED_SESSION:
                self._excuse_replayed_session(sink)
            await super().__call__(call, sink)

    def _excuse_replayed_session(self, sink: Sink) -> None:
        sink.blame_service(
            f"The agent's session with {self._service} was only replayed, so the live service does not "
            f"know it. Give {self._service} `replay: all`, or take `replay` off it."
        )

    async def _listen(self, call: Call, sink: Sink, on_open: Callable[[str], object]) -> None:
        def register(stream: _Stream, endpoint: str) -> str:
            if target := mcp_sse.target_of(endpoint, call.request):
                self._streams[target] = stream
                if len(self._streams) > _MAX_STREAMS:
                    del self._streams[next(iter(self._streams))]
                on_open(target)
            return at_gateway(endpoint, call.request, self.address)

        stream = _Stream(sink, register)
        try:
            await super().__call__(call, WholeEvents(stream))
            stream.was_ended_by_service = True
        except Severed as severed:
            stream.was_ended_by_service = severed.source == "service"
            raise
        finally:
            stream.close()

    async def _listen_for_reflex(self, call: Call, task_status: trio.TaskStatus[str | None]) -> None:
        """Open a stream with the credentials of `call`. It reports its endpoint, or None if it has none."""
        kept = without(call.request.headers, *_OF_THE_BODY, "accept", "mcp-method", mcp.SESSION_HEADER)
        request = Request("GET", call.request.target, (*kept, ("accept", "text/event-stream")))
        opening = replace(call, request=request, info=MCP.describe(request), lag=None)
        has_opened = False

        def on_open(target: str) -> None:
            nonlocal has_opened
            has_opened = True
            task_status.started(target)

        with suppress(Severed):
            await self._listen(opening, _NeedingAnEndpoint(), on_open)
        if not has_opened:
            task_status.started(None)

    async def _post(self, target: str, call: Call, sink: Sink) -> None:
        if not target:
            opened = await self._nursery.start(self._listen_for_reflex, call)
            if not isinstance(opened, str):
                await deliver(Response(405), sink, "gateway")
                return
            target = opened
        if (stream := self._streams.get(target)) is None:
            self._excuse_replayed_session(sink)
            await deliver(mcp.session_not_found(), sink, "gateway")
            return
        call = replace(call, request=replace(mcp_sse.in_session(call.request, None), target=target))
        if not mcp.is_request(call.request.json):
            await super().__call__(call, sink)
            return
        inbox, arrivals = trio.open_memory_channel[bytes | _Receipt](math.inf)
        waiting, was_open = _Waiting(call.request.json, inbox), stream.is_open

        # It runs alongside, since a server may answer the POST only after it has sent the response.
        async def post() -> None:
            await Upstream.__call__(self, call, receipt := _Receipt(sink))
            with suppress(trio.ClosedResourceError):
                inbox.send_nowait(receipt)
            if not was_open:
                inbox.close()

        stream.waiting.append(waiting)
        try:
            async with alongside(post):
                if await self._reply(arrivals, target, call, sink):
                    return
        finally:
            stream.waiting = [each for each in stream.waiting if each is not waiting]
        if not stream.was_ended_by_service:
            raise Severed("gateway")
        self._blame(sink, "ended its stream before it had answered")
        raise Severed("service")

    async def _reply(
        self, arrivals: trio.MemoryReceiveChannel[bytes | _Receipt], target: str, call: Call, sink: Sink
    ) -> bool:
        """Push the reply into `sink` as a stream of its own. False if the server's stream ended first."""
        has_started = False
        while True:
            try:
                arrival = await self._wait(arrivals.receive, call, sink)
            except trio.EndOfChannel:
                return False
            if not has_started:
                has_started = True
                receipt = arrival if isinstance(arrival, _Receipt) else _Receipt(sink)
                if (head := receipt.head).status >= 300:
                    await deliver(Response(head.status, head.headers, receipt.body), sink, head.source)
                    return True
                headers = (*without(head.headers, *_OF_THE_BODY), ("content-type", "text/event-stream"))
                if call.info.method in mcp.OPENINGS:
                    headers += ((mcp.SESSION_HEADER, mcp_sse.session_for(target, 0)),)
                head = Head(200, headers)
                sink = self._watch(sink, call, head)
                sink.accepted()
                await sink.start(head)
            if isinstance(arrival, bytes):
                await sink.send(arrival)
                if mcp.answers(json_object((), sse.data_of(arrival) or b""), call.request):
                    await sink.finish()
                    return True


class _NeedingAnEndpoint(Sink):
    """A sink that drops a stream's events, and breaks off one that does not open with an endpoint."""

    _has_endpoint = False

    async def send(self, piece: bytes) -> None:
        self._has_endpoint = self._has_endpoint or mcp_sse.endpoint_in(piece) is not None
        if not self._has_endpoint and sse.data_of(piece):
            raise Severed("gateway")
