"""The comparison of two requests, apart from the times, ids and counters that each sending makes anew."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from hardknock_chaos.common.incidental import without_incidentals
from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.recordings.times import Times, TimeSpan

MAX_COMPARED_BYTES = 2**20
"""A larger request is a retry only of an equal one."""
_MAX_GIST_BYTES = 2**13
"""Every request gets a gist on its way, so a larger one would be held up."""
_MIN_UNIQUE_LENGTH = 8
_MIN_RANDOM_LENGTH = 6
_MIN_DIFFERENCE = 4
"""In characters. Serial numbers and round amounts differ in fewer."""
_TOKEN = re.compile(r"[\w+/=.%-]+", re.ASCII)
_UNLIKE_A_WORD = re.compile(r"\d|[a-z][A-Z].*[a-z][A-Z]|[A-Z]{2}[a-z]|(?i:[^\W_aeiouy]{4}|q[^u])")
_NAMING = re.compile(
    r"""(?:/|(?:[a-z][_-](?i:id|uuid)s?|[a-z]I[dD]s?)[\\"':=\s\0\[]+|\0[^-\0][^\0]*\0)[\w-]*$"""
)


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
class RequestFingerprint:
    """A request without what may be new each time that it is sent."""

    path: str
    words: str
    ids: frozenset[tuple[str, str]]
    """The names and values of the ids that were left out. Any of them might be data after all."""

    def is_resent_as(self, other: "RequestFingerprint", heard: Iterable[bytes]) -> bool:
        """Whether `other` is a retry. An id that is in `heard` was given to the agent, and so is data."""
        return self.words == other.words and not any(
            _is_in(text, name, value) for text in heard for name, value in self.ids ^ other.ids
        )

    def made_up_in(self, other: "RequestFingerprint", heard: Iterable[bytes]) -> set[str] | None:
        """The values that alone tell `other` apart, if the agent may have made them all up."""
        values = _redrawn(self._parts(), other._parts())
        if values is None:
            return None
        values |= {value for _, value in other.ids - self.ids}
        is_numbered = any(len(value) < _MIN_UNIQUE_LENGTH for _, value in other.ids - self.ids)
        return None if is_numbered or _was_told(values, heard) else values

    def _parts(self) -> list[str]:
        return [*self.path.split("/"), *self.words.split(" ")]


def fingerprint_of(request: Request, dialect: Dialect, span: TimeSpan) -> RequestFingerprint | None:
    if len(request.body) > MAX_COMPARED_BYTES:
        return None
    ids = set()

    def without_id(found: re.Match[str]) -> str:
        ids.add((found[1], found[2]))
        return ""

    query = _sorted_query(request)
    body = _RPC_ID.sub("", dialect.content(request).decode("latin-1"))
    text = _PLUS_FOR_A_SPACE.sub("T", unquote(f"{query}\n{body}", "latin-1"))
    text = _REQUEST_ID.sub(without_id, _OF_THE_SENDING.sub("", _COUNTER.sub("", text)))
    text = _NEUTRAL_UUID.sub(lambda found: found[0] if _stands_alone(found) else without_id(found), text)
    times = Times(span)
    return RequestFingerprint(
        times.mark(request.path), " ".join(_WORD.findall(times.mark(text))), frozenset(ids)
    )


def gist_of(request: Request, dialect: Dialect) -> str | None:
    """A hash of the query and body that is the same in another trial, if the agent asks the same there."""
    if len(request.body) > _MAX_GIST_BYTES:
        return None
    text = unquote(f"{_sorted_query(request)}\n{dialect.content(request).decode('latin-1')}", "latin-1")
    return hashlib.blake2b(without_incidentals(text).encode(errors="replace"), digest_size=6).hexdigest()


def _sorted_query(request: Request) -> str:
    return "&".join(sorted(request.target.partition("?")[2].split("&")))


def _stands_alone(found: re.Match[str]) -> bool:
    """Whether a UUID names a thing, as the only field or in a reference such as `"item": {"id": ...}`."""
    text, start, end = found.string, found.start(), found.end()
    if not text.startswith('"}', end):
        return start <= 1 and end + 1 >= len(text)
    openings = ('{"',) if found[1].lower() in ("id", "uuid") else ('\n{"', '"arguments": {"')
    return text.endswith(openings, 0, start)


def _is_in(text: bytes, name: str, value: str) -> bool:
    if len(value) >= _MIN_UNIQUE_LENGTH:
        return value.encode("latin-1") in text
    return re.search(rf"{re.escape(name)}\W{{1,6}}{re.escape(value)}\b".encode("latin-1"), text) is not None


class Generated(bytes):
    """A model's reply. The model is part of the agent, so a value that first appears here is made up."""


def _redrawn(old: Sequence[str], new: Sequence[str]) -> set[str] | None:
    """The values that `new` has in place of those in `old`, or None unless all look random."""
    if len(old) != len(new):
        return None
    values = set()
    for before, after in zip(old, new, strict=True):
        if before != after:
            if (value := _redrawn_in(before, after)) is None:
                return None
            values.add(value)
    return values


def _redrawn_in(before: str, after: str) -> str | None:
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    if len(after) - start - end < _MIN_DIFFERENCE or abs(len(before) - len(after)) > 3:
        return None
    while start and after[start - 1].isalnum():
        start -= 1
    while end and after[-end].isalnum():
        end -= 1
    old, new = before[start : len(before) - end], after[start : len(after) - end]
    if len(new) < _MIN_RANDOM_LENGTH or not (_TOKEN.fullmatch(old) and _TOKEN.fullmatch(new)):
        return None
    return new if _UNLIKE_A_WORD.search(old) or _UNLIKE_A_WORD.search(new) else None


def _shared_start(one: str, other: str) -> int:
    differences = (at for at, (ours, theirs) in enumerate(zip(one, other, strict=False)) if ours != theirs)
    return next(differences, min(len(one), len(other)))


def may_name_a_thing(values: Iterable[str], request: Request) -> bool:
    """Whether a value is in a path, a field such as `order_id`, an argument, or the only field."""
    text = unquote(f"{request.target}\n{request.body.decode('latin-1')}", "latin-1")
    starts = (found.start() for value in values for found in re.finditer(re.escape(value), text))
    is_alone = not re.search(r"[,&\0]", text)
    return is_alone or any(_NAMING.search(text[max(0, start - 80) : start]) for start in starts)


def _was_told(values: Iterable[str], heard: Iterable[bytes]) -> bool:
    sought = [value.encode("latin-1") for value in values if len(value) >= _MIN_RANDOM_LENGTH]
    return any(value in text for text in heard if not isinstance(text, Generated) for value in sought)
