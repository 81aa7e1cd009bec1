"""MCP over HTTP+SSE, where a stream's first event names an endpoint for POSTs, and responses are events.

Within the gateway such a POST is written as one of streamable HTTP: it goes to the stream's address, and its
endpoint is its session id. So its path and query stay the same from one session and trial to the next."""

import re
from dataclasses import replace
from urllib.parse import quote, urljoin, urlsplit

from hardknock_chaos.protocols import sse
from hardknock_chaos.protocols.messages import Request, header, without

SESSION_HEADER = "mcp-session-id"
NEW_STREAM = "event stream:"
"""The session id that asks the gateway to open a stream. Every other id of this transport starts with it.
No server's own id does, since those have no space."""


def may_open_a_stream(request: Request) -> bool:
    if request.method != "GET" or "text/event-stream" not in (header(request.headers, "accept") or ""):
        return False
    return not (header(request.headers, SESSION_HEADER) or header(request.headers, "last-event-id"))


def has_the_usual_path(request: Request) -> bool:
    """Nothing else in the request that opens a stream says that it is MCP."""
    return may_open_a_stream(request) and request.path.rstrip("/").endswith("/sse")


def endpoint_in(event: bytes) -> str | None:
    """The address that an `endpoint` event names, as it is written."""
    is_one = sse.field_of(event, b"event") == "endpoint"
    return (sse.data_of(event) or b"").decode(errors="replace").strip() if is_one else None


def target_of(endpoint: str, opening: Request) -> str | None:
    """The path and query of an endpoint, which may be relative to the stream's. None if it is no URL."""
    try:
        parts = urlsplit(urljoin(f"http://host{opening.path}", endpoint))
    except ValueError:
        return None
    return quote(parts.path + (f"?{parts.query}" if parts.query else ""), safe="!$%&'()*+,/:;=?@[]") or "/"


def session_for(target: str, number: int) -> str:
    """The id of the stream of this number. Some servers, and all recordings, name one endpoint for all."""
    return f"{NEW_STREAM}{target}#{number}"


def endpoint_of(request: Request) -> str | None:
    """The target to which a request really goes: empty for a new stream, None for another transport."""
    session = header(request.headers, SESSION_HEADER) or ""
    return session.removeprefix(NEW_STREAM).partition("#")[0] if session.startswith(NEW_STREAM) else None


def path_of(request: Request) -> str:
    """The path that the server sees, with * in the place of a session's id."""
    endpoint = endpoint_of(request)
    return (
        re.sub(r"(?<=/)(?=[^/]*\d)[^/]{16,}", "*", endpoint.partition("?")[0]) if endpoint else request.path
    )


def in_session(request: Request, session: str | None) -> Request:
    headers = without(request.headers, SESSION_HEADER)
    return replace(request, headers=(*headers, (SESSION_HEADER, session)) if session else headers)
