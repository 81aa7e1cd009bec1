"""The agent's end of MCP over HTTP+SSE: a POST gets 202, and its reply goes onto the agent's stream."""

from dataclasses import replace
from itertools import count
from urllib.parse import unquote

import trio

from hardknock_chaos.gateway.core.events import WholeEvents
from hardknock_chaos.gateway.core.sink import Handler, Head, Relay, Severed, Sink, deliver
from hardknock_chaos.gateway.net.transfer import HungUp
from hardknock_chaos.protocols import mcp, mcp_sse, sse
from hardknock_chaos.protocols.dialect import phrase
from hardknock_chaos.protocols.messages import Request, Response, dig, encode_json, json_object, without

_MAX_STREAMS = 4096


class SseStreams:
    """The streams that are open to one service, and the latest that have ended. `handle` is its pipeline."""

    def __init__(self, handle: Handler) -> None:
        self.handle = handle
        self._by_target: dict[str, _Stream] = {}
        self._numbers = count(1)

    def handler_for(self, request: Request) -> Handler | None:
        """The handler of a POST to a stream's endpoint. None for any other request."""
        stream = self._by_target.get(unquote(request.target)) if self._by_target else None
        return stream.post if stream and request.method == "POST" else None

    async def open(self, request: Request, sink: Sink) -> None:
        """Handle a GET that may open such a stream."""
        await _Stream(self, request, sink).run()

    def register(self, stream: "_Stream", endpoint: str) -> str:
        """Give a stream its session. Returns the endpoint to tell the agent, which no open stream shares."""
        if (target := mcp_sse.target_of(endpoint, stream.opening)) is None:
            return endpoint
        stream.session = mcp_sse.session_for(target, number := next(self._numbers))
        if (other := self._by_target.get(unquote(target))) and other.is_open:
            mark = f"{'&' if '?' in target else '?'}stream={number}"
            endpoint, target = endpoint + mark, target + mark
        self._by_target[unquote(target)] = stream
        if len(self._by_target) > _MAX_STREAMS:
            del self._by_target[next(iter(self._by_target))]
        return endpoint


class _Stream(Relay):
    """One stream to the agent, as a sink for its own events. The calls of its session run in its task."""

    def __init__(self, streams: SseStreams, opening: Request, sink: Sink) -> None:
        super().__init__(sink)
        self.opening = opening
        self.session: str | None = None
        self.is_open = self._takes_calls = True
        self.turn = trio.Semaphore(1)
        """Held from an event's first piece to its last."""
        self._streams = streams
        self._in_flight: dict[trio.CancelScope, bytes] = {}
        self._break: Exception | None = None

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as self._calls:
                try:
                    await self._streams.handle(self.opening, WholeEvents(self))
                except Severed as severed:  # the replies that have come still go out
                    self._break = severed
                except HungUp as error:
                    self._end(error)
                finally:
                    self._takes_calls = False
        finally:
            self.is_open = False
        if self._break:
            raise self._break
        await self.onward.finish()

    async def send(self, piece: bytes) -> None:
        if self.session is None and (endpoint := mcp_sse.endpoint_in(piece)):
            shown = self._streams.register(self, endpoint)
            piece = piece if shown == endpoint else sse.with_data(piece, shown.encode())
        async with self.turn:
            await self.onward.send(piece)

    async def finish(self) -> None:
        """`run` does that, after the last reply."""

    async def post(self, request: Request, sink: Sink) -> None:
        request = replace(mcp_sse.in_session(request, self.session), target=self.opening.target)
        if not mcp.is_request(request.json):
            if request.json.get("method") == "notifications/cancelled":
                self._cancel(encode_json(dig(request.json, "params", "requestId")))
            await self._streams.handle(request, sink)
            return
        reply = _Reply(self, request, sink)
        if self._takes_calls:
            self._calls.start_soon(self._call, request, reply)
        else:
            await self._call(request, reply)
        await reply.answer_post()

    def _cancel(self, request_id: bytes) -> None:
        for scope, own in self._in_flight.items():
            if own == request_id:
                scope.cancel()

    async def _call(self, request: Request, reply: "_Reply") -> None:
        try:
            with trio.CancelScope() as scope:
                self._in_flight[scope] = encode_json(request.json["id"])
                await self._streams.handle(request, reply)
                if reply.lacks_its_response:
                    self._end(None)
        except (Severed, HungUp) as error:  # the agent must learn that no response will come
            self._end(error)
        finally:
            del self._in_flight[scope]
            reply.is_decided.set()
            if reply.has_the_turn:  # no event can follow half of one
                self._end(Severed("gateway"))

    def _end(self, error: Exception | None) -> None:
        if self.is_open:
            self.is_open, self._break = False, self._break or error
            self._calls.cancel_scope.cancel()


class _Reply(Sink):
    """A sink that parts a reply into the answer to its POST and events on the stream."""

    def __init__(self, stream: _Stream, request: Request, post: Sink) -> None:
        self.asked_at = post.asked_at
        self.is_decided = trio.Event()
        """It is known what the POST gets."""
        self.has_the_turn = False
        self.lacks_its_response = True
        self._stream = stream
        self._request = request
        self._post = post
        self._head = Head(202, ())
        self._is_accepted = False
        self._refusal: Response | None = None
        self._body: list[bytes] = []
        self._splitter = sse.EventSplitter()

    async def answer_post(self) -> None:
        await self.is_decided.wait()
        if self._refusal:
            await deliver(self._refusal, self._post, self._head.source)
        elif self._is_accepted:
            headers = without(self._head.headers, "content-type", "content-length", mcp.SESSION_HEADER)
            await deliver(Response(202, headers, b"Accepted"), self._post, "gateway")
        else:
            raise Severed("gateway")

    def reached(self) -> None:
        self._post.reached()

    def accepted(self) -> None:
        self._is_accepted = True
        self.is_decided.set()

    async def start(self, head: Head) -> None:
        self._head = head
        if head.status < 300:
            self.accepted()

    async def send(self, piece: bytes) -> None:
        if self._head.is_stream and self._head.status < 300:
            await self._write(piece)
        else:
            self._body.append(piece)

    async def finish(self) -> None:
        status, body = self._head.status, b"".join(self._body)
        if status >= 300 and not self._is_accepted:
            self._refusal, self.lacks_its_response = Response(status, self._head.headers, body), False
            self.is_decided.set()
        elif status >= 300:  # A reflex's resend was refused, and the POST has long had its 202.
            error = mcp.rpc_error(self._request, mcp.INTERNAL_ERROR, f"{status} {phrase(status)}")
            await self._write(_as_event(error.body))
        elif body.strip():
            await self._write(_as_event(body.strip()))

    async def _write(self, piece: bytes) -> None:
        stream = self._stream
        if not stream.is_open:
            raise Severed("gateway")
        if not self.has_the_turn:
            await stream.turn.acquire()
            self.has_the_turn = True
        await stream.onward.send(piece)
        for data in filter(None, map(sse.data_of, self._splitter.feed(piece))):
            if "method" not in json_object((), data):  # a garbled response is one too
                self.lacks_its_response = False
        if not self._splitter.is_mid_event:
            self.has_the_turn = False
            stream.turn.release()


def _as_event(body: bytes) -> bytes:
    return b"event: message\n" + b"".join(b"data: %b\n" % line for line in body.splitlines()) + b"\n"
