"""The hashes by which requests are looked up, made without writing each message again."""

import hashlib
import json
from itertools import compress, count, repeat
from operator import is_
from typing import Any, NamedTuple

from hardknock_chaos.recordings.details import hidden_in
from hardknock_chaos.recordings.recording import LABEL, RecordedRequest
from hardknock_chaos.redaction.redactor import REDACTED

_MAX_REMEMBERED_BYTES = 16 * 2**20
_BYTES_OF_AN_ITEM = 512
_MIN_REQUESTS = 16
_MAX_DEPTH = 3
_MIN_REMEMBERED_TEXT = 1024
_encode = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Key(NamedTuple):
    """What is compared of a request's method, target and body."""

    hash: bytes
    """It is equal where the requests' `key` is."""
    hidden: list[str]
    """What stands for each hidden value, in order."""


class KeyMaker:
    """Makes requests' keys. It knows a message by its identity, which a conversation's requests share."""

    def __init__(self) -> None:
        self._digests: dict[int, str] = {}
        self._kept_alive: list[Any] = []
        self._size = self._requests = 0

    def of(self, request: RecordedRequest) -> Key:
        self._requests += 1
        if self._size > _MAX_REMEMBERED_BYTES and self._requests > _MIN_REQUESTS:
            self._digests, self._kept_alive, self._size, self._requests = {}, [], 0, 0
        text = _digest([request.method, request.target]) + self._abridged(request.body, 0)
        return Key(hashlib.sha256(LABEL.sub(REDACTED, text).encode()).digest(), hidden_in(text))

    def _abridged(self, value: Any, depth: int) -> str:
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            pairs = [f"{_encode(key)}:{self._abridged(value[key], depth + 1)}" for key in sorted(value)]
            return f"{{{','.join(pairs)}}}"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"({','.join(self._remembered(value))})"
        is_long = isinstance(value, str) and len(value) >= _MIN_REMEMBERED_TEXT
        return self._remembered([value])[0] if is_long else _digest(value)

    def _remembered(self, values: list[Any]) -> list[str]:
        digests: list[Any] = list(map(self._digests.get, map(id, values)))
        for at in [*compress(count(), map(is_, digests, repeat(None)))]:
            hidden: list[str] = []
            text = _written(values[at], hidden)
            digests[at] = self._digests[id(values[at])] = _hashed(text, hidden)
            self._kept_alive.append(values[at])
            self._size += len(text) + _BYTES_OF_AN_ITEM
        return digests


def _digest(value: Any) -> str:
    hidden: list[str] = []
    return _hashed(_written(value, hidden), hidden)


def _hashed(text: str, hidden: list[str]) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32] + "".join(hidden)


def _written(value: Any, hidden: list[str]) -> str:
    """A JSON value in one spelling, without its labels. Its hidden values are added to `hidden`.

    A text has its length before it, since escaping a long one as JSON does costs more than hashing it."""
    if isinstance(value, str):
        if REDACTED[:-1] in value:
            hidden += hidden_in(value)
            value = LABEL.sub(REDACTED, value)
        return f"{len(value)}'{value}"
    if isinstance(value, dict):
        pairs = [_written(key, hidden) + _written(value[key], hidden) for key in sorted(value)]
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{','.join([_written(item, hidden) for item in value])}]"
    return repr(value)
