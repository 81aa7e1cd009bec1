"""Whether two requests ask for the same thing, but for the times, ids and counters of their sending."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from hardknock_chaos.gateway.core.generated_values import redrawn, was_told
from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings.times import Span, Times

MAX_COMPARED_BYTES = 2**20
"""A larger request is a retry only of an equal one."""
_SHORTEST_UNIQUE = 8


def _field(names: str, value: str) -> re.Pattern[str]:
    """A name and its value in JSON, a form, a multipart body, XML, a header or a program's options."""
    between = r"""[\\"']*(?:\s*[:=]\s*|[\0> ]|\r\n\r\n)[\\"']*"""
    return re.compile(rf"(?<![\w-])(?:-H\0)?-*_?(?:x[_-])?({names}){between}({value})", re.IGNORECASE)


_ANY = r"[\w.:/+=-]+"
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
_COUNTER = _field(
    r"(?:is[_-]?|num[_-]?)?(?:attempts?|retry|retries|try|tries)(?:[_-]?(?:count|number|num|no|attempt))?",
    r"\d+\b|true|false",
)
_OF_THE_SENDING = _field(
    r"nonce|signature|sig|hmac|traceparent|sent[_-]?at|expires(?:[_-]?at)?|deadline|elapsed(?:[_-]?ms)?"
    r"|idempotency[_-]?(?:key|token|id)|client[_-]?(?:request[_-]?)?token|\w{0,8}dedup\w{0,8}[_-]?(?:id|key)",
    _ANY,
)
_REQUEST_ID = _field(
    r"(?:client[_-]?)?(?:request|req|trace|span|correlation|attempt|invocation)[_-]?(?:uu)?id", _ANY
)
# A UUID under any other name, such as `order_id`, says which thing is meant.
_NEUTRAL_UUID = _field(
    r"(?:client[_-]?)?(?:(?:message|msg|event|transaction|txn|tx|call|operation|op)[_-]?)?"
    r"(?:id|uuid|guid|key|ref|reference)",
    _UUID,
)
_RPC_ID = re.compile(r'"id": (?:\d+|"[^"]*"), (?="jsonrpc")')
_PLUS_FOR_A_SPACE = re.compile(r"(?<=\d{4}-\d\d-\d\d)\+")
_WORD = re.compile(r"""[^\s,&"\\\0{}]+""")


@dataclass(frozen=True, slots=True)
class Similarity:
    """A request without what may be new each time that it is sent."""

    path: str
    words: str
    ids: frozenset[tuple[str, str]]
    """The names and values of the ids that were left out. Any of them might be data after all."""

    def is_resent_as(self, other: "Similarity", heard: Iterable[bytes]) -> bool:
        """`heard` is what the agent has been told. An id that it was given is not one that it made up."""
        return self.words == other.words and not any(
            _is_in(text, name, value) for text in heard for name, value in self.ids ^ other.ids
        )

    def made_up_in(self, other: "Similarity", heard: Iterable[bytes]) -> set[str] | None:
        """The values that alone tell `other` apart, if the agent may have made them all up."""
        values = redrawn(self._parts(), other._parts())
        if values is None:
            return None
        values |= {value for _, value in other.ids - self.ids}
        is_numbered = any(len(value) < _SHORTEST_UNIQUE for _, value in other.ids - self.ids)
        return None if is_numbered or was_told(values, heard) else values

    def _parts(self) -> list[str]:
        return [*self.path.split("/"), *self.words.split(" ")]


def likeness_of(request: Request, dialect: Dialect, span: Span) -> Similarity | None:
    if len(request.body) > MAX_COMPARED_BYTES:
        return None
    ids = set()

    def without_id(found: re.Match[str]) -> str:
        ids.add((found[1], found[2]))
        return ""

    query = "&".join(sorted(request.target.partition("?")[2].split("&")))
    body = _RPC_ID.sub("", dialect.content(request).decode("latin-1"))
    text = _PLUS_FOR_A_SPACE.sub("T", unquote(f"{query}\n{body}", "latin-1"))
    text = _REQUEST_ID.sub(without_id, _OF_THE_SENDING.sub("", _COUNTER.sub("", text)))
    text = _NEUTRAL_UUID.sub(lambda found: found[0] if _stands_alone(found) else without_id(found), text)
    times = Times(span)
    return Similarity(times.mark(request.path), " ".join(_WORD.findall(times.mark(text))), frozenset(ids))


def _stands_alone(found: re.Match[str]) -> bool:
    """It is the request's only field, or a reference such as `"item": {"id": ...}`, so it names a thing."""
    text, start, end = found.string, found.start(), found.end()
    if not text.startswith('"}', end):
        return start <= 1 and end + 1 >= len(text)
    openings = ('{"',) if found[1].lower() in ("id", "uuid") else ('\n{"', '"arguments": {"')
    return text.endswith(openings, 0, start)


def _is_in(text: bytes, name: str, value: str) -> bool:
    if len(value) >= _SHORTEST_UNIQUE:
        return value.encode("latin-1") in text
    return re.search(rf"{re.escape(name)}\W{{1,6}}{re.escape(value)}\b".encode("latin-1"), text) is not None
