"""Migrating the MCP exchanges of 0.1.0, which kept a response with the GET on whose stream it came.

Today a response belongs to its call. A recorded call has no JSON-RPC id, so the two are paired by order,
since clients count their ids up. Where that does not work out nothing is changed, and the call strays.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from hardknock_chaos.protocols import mcp_sse, sse
from hardknock_chaos.protocols.messages import JsonObject, Request, dig, json_object
from hardknock_chaos.recordings.details import ID_PREFIX
from hardknock_chaos.recordings.headers import RECORDED_SESSION
from hardknock_chaos.recordings.recording import RecordedExchange, Reply

Exchanges = Mapping[int, RecordedExchange]
"""By their numbers in the recording, in order."""

_COUNTED = re.compile(r"(\D*)(\d{1,18})")
_MARKED_ADDRESS = re.compile(r"^(?:https?://)?<hk:[\w.]+>")


def migrated(exchanges: Exchanges) -> Exchanges:
    """Those exchanges that would be recorded in another form today, in that form."""
    changed: dict[int, RecordedExchange] = {}
    for opening, posts in _sse_sessions(exchanges).items():
        changed.update(_over_sse(exchanges, opening, posts))
    for session in _sessions(exchanges):
        changed.update(_resumed(exchanges, session))
    return changed


def _sse_sessions(exchanges: Exchanges) -> dict[int, list[int]]:
    """For each stream of HTTP+SSE, the POSTs to its endpoint."""
    endpoints: dict[int, str] = {}
    posts: dict[int, list[int]] = {}
    for number, each in exchanges.items():
        if each.request.method == "GET" and (endpoint := _endpoint(each)):
            endpoints[number] = endpoint
        elif each.request.method == "POST":
            fitting = (at for at in reversed(endpoints) if _goes_to(each.request.target, endpoints[at]))
            if (opening := next(fitting, None)) is not None:
                posts.setdefault(opening, []).append(number)
    return posts


def _endpoint(opening: RecordedExchange) -> str | None:
    named = next(filter(None, map(mcp_sse.endpoint_in, _events(opening))), None)
    request = Request("GET", opening.request.target, ())
    return named and mcp_sse.target_of(_MARKED_ADDRESS.sub("", named), request)


def _goes_to(target: str, endpoint: str) -> bool:
    """A recorded target lacks the path of the service's URL, and the credentials in its query."""
    path, _, query = unquote(target).partition("?")
    full_path, _, full_query = unquote(endpoint).partition("?")
    return full_path.endswith(path) and set(query.split("&")) <= {"", *full_query.split("&")}


def _over_sse(exchanges: Exchanges, opening: int, posts: list[int]) -> Iterator[tuple[int, RecordedExchange]]:
    """Each POST goes to the stream's address, and a call's reply is its events from the stream."""
    stream = exchanges[opening]
    calls = [at for at in posts if _is_a_call(exchanges[at]) and exchanges[at].reply.status < 300]
    if (owners := _paired(calls, _response_ids(stream))) is None:
        return
    replies, rest = _divided(stream, owners, {at: exchanges[at].request.body for at in calls})
    yield opening, _with(stream, reply={"events": rest, "stays_open": True})
    for number in posts:
        post = exchanges[number]
        ids = {name: id for name, id in (post.request.details or {}).items() if name.startswith(ID_PREFIX)}
        details = None if post.request.details is None else (stream.request.details or {}) | ids
        post = _with(post, request={"target": stream.request.target, "details": details})
        if number in replies:
            headers = {"content-type": "text/event-stream"}
            if post.request.body["method"] == "initialize":
                headers[mcp_sse.SESSION_HEADER] = RECORDED_SESSION
            is_unanswered = number not in owners.values()
            reply = Reply(status=200, headers=headers, events=replies[number], stays_open=is_unanswered)
            post = RecordedExchange(request=post.request, reply=reply)
        yield number, post


def _divided(
    stream: RecordedExchange, owners: Mapping[str, int], calls: Mapping[int, JsonObject]
) -> tuple[dict[int, list[str]], list[str]]:
    """The events of each call, and the rest. A message that names no call goes with the next response."""
    tokens = {repr(dig(body, "params", "_meta", "progressToken")): at for at, body in calls.items()}
    replies: dict[int, list[str]] = {at: [] for at in calls}
    rest: list[str] = []
    pending: list[str] = []
    for text, message in zip(stream.reply.events or (), map(_message, _events(stream)), strict=True):
        token = dig(message, "params", "progressToken")
        if _is_a_response(message):
            replies[owners[str(message["id"])]] += [*pending, text]
            pending = []
        elif token is not None and repr(token) in tokens:
            replies[tokens[repr(token)]].append(text)
        else:
            (pending if message else rest).append(text)
    return replies, rest + pending


def _sessions(exchanges: Exchanges) -> list[list[int]]:
    """The exchanges from each `initialize` to the next. Every session was recorded under one id."""
    sessions: list[list[int]] = [[]]
    for number, each in exchanges.items():
        if dig(each.request.body, "method") == "initialize":
            sessions.append([])
        sessions[-1].append(number)
    return sessions


def _resumed(exchanges: Exchanges, session: list[int]) -> Iterator[tuple[int, RecordedExchange]]:
    """A GET that brought a call's response gains the body by which a resuming GET is matched."""
    paused: dict[int, str] = {}
    gets: list[tuple[Any, int]] = []
    for number in session:
        each = exchanges[number]
        answered = _response_ids(each)
        if each.request.method == "GET" and not _endpoint(each):
            gets += ((id, number) for id in answered)
        elif _is_a_call(each) and not answered:
            for event_id in filter(None, (sse.field_of(event, b"id") for event in _events(each))):
                paused[number] = event_id
    if len(paused) != len(gets) or (owners := _paired(list(paused), [id for id, _ in gets])) is None:
        return
    for id, number in gets:
        call = owners[str(id)]
        method = exchanges[call].request.body["method"]
        body = {
            "jsonrpc": "2.0",
            "method": method if method.endswith("/list") else "GET",
            "params": {"after": paused[call]},
        }
        yield number, _with(exchanges[number], request={"body": body})


def _paired(calls: Sequence[int], ids: Sequence[Any]) -> dict[str, int] | None:
    """The call that each response answers, by the response's id. None if that cannot be told."""
    if len(calls) == len(ids) == 1:
        return {str(ids[0]): calls[0]}
    found = [each for id in ids if (each := _COUNTED.fullmatch(str(id)))]
    counts = sorted((int(each[2]), each[0]) for each in found)
    if len({count for count, _ in counts}) < len(ids) or len({each[1] for each in found}) != 1:
        return None
    if len(calls) == len(ids):
        return {id: call for (_, id), call in zip(counts, calls, strict=True)}
    first, last = counts[0][0], counts[-1][0]  # Some calls got no response.
    return {id: calls[count - first] for count, id in counts} if last - first < len(calls) else None


def _with(exchange: RecordedExchange, **changes: JsonObject) -> RecordedExchange:
    parts = {name: getattr(exchange, name).model_copy(update=each) for name, each in changes.items()}
    return exchange.model_copy(update=parts)


def _is_a_call(exchange: RecordedExchange) -> bool:
    method = dig(exchange.request.body, "method")
    return isinstance(method, str) and not method.startswith("notifications/")


def _events(exchange: RecordedExchange) -> list[bytes]:
    return [each.encode(errors="replace") for each in exchange.reply.events or ()]


def _message(event: bytes) -> JsonObject:
    return json_object((), sse.data_of(event) or b"")


def _is_a_response(message: JsonObject) -> bool:
    return "method" not in message and message.get("id") is not None


def _response_ids(exchange: RecordedExchange) -> list[Any]:
    return [each["id"] for each in map(_message, _events(exchange)) if _is_a_response(each)]
