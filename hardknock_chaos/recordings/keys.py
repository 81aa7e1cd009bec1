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
_BYTES_OF_A_NUMBER = 8
_MIN_REQUESTS = 16
_MAX_DEPTH = 3
_MIN_REMEMBERED_TEXT = 1024
_MIN_LONG_TEXT, _UNSETTLED_END, _MAX_LONG_TEXTS = 8192, 2048, 8
_encode = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Key(NamedTuple):
    """What is compared of a request's method, target and body."""

    hash: bytes
    """It is equal where the requests' `key` is."""
    hidden: list[str]
    """What stands for each hidden value, in order."""


class _Start(NamedTuple):
    """The first lines of a long text, hashed."""

    text: str
    hash: "hashlib._Hash"
    hidden: list[str]


class _LongTexts:
    """Hashes long texts. Of one that begins as a recent one did, it reads only the rest."""

    def __init__(self) -> None:
        self._starts: list[_Start] = []
        self.has_grown = False
        """A text was an earlier one with more lines."""

    def digest(self, text: str, hidden: list[str]) -> str:
        """The hash of a text without its labels. Its hidden values are added to `hidden`."""
        start = next((each for each in reversed(self._starts) if text.startswith(each.text)), None)
        self._starts = [each for each in self._starts[-_MAX_LONG_TEXTS:] if each is not start]
        known, hash, found = start or _Start("", hashlib.sha256(), [])
        # No label spans two lines, so the hash does not depend on where the text is cut.
        cut = max(len(known), text.rfind("\n", len(known), len(text) - _UNSETTLED_END))
        hash.update(_as_bytes(_unlabelled(text[len(known) : cut], found)))
        if cut:
            self._starts.append(_Start(text[:cut], hash.copy(), found))
        self.has_grown |= 0 < len(known) < cut
        hidden += found
        hash.update(_as_bytes(_unlabelled(text[cut:], hidden)))
        return hash.hexdigest()


class KeyMaker:
    """Makes requests' keys. It knows a message by its identity, which a conversation's requests share."""

    def __init__(self) -> None:
        self._digests: dict[int, str] = {}
        self._kept_alive: list[Any] = []
        self._size = self._requests = 0
        self._long_texts = _LongTexts()

    def of(self, request: RecordedRequest) -> Key:
        self._requests += 1
        if self._size > _MAX_REMEMBERED_BYTES and self._requests > _MIN_REQUESTS:
            self._digests, self._kept_alive, self._size, self._requests = {}, [], 0, 0
        text = self._digest([request.method, request.target]) + self._abridged(request.body, 0)
        return Key(hashlib.sha256(LABEL.sub(REDACTED, text).encode()).digest(), hidden_in(text))

    def _abridged(self, value: Any, depth: int) -> str:
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            pairs = [f"{_encode(key)}:{self._abridged(value[key], depth + 1)}" for key in sorted(value)]
            return f"{{{','.join(pairs)}}}"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return f"({','.join(self._remembered(value))})"
        is_long = isinstance(value, str) and len(value) >= _MIN_REMEMBERED_TEXT
        return self._remembered([value])[0] if is_long else self._digest(value)

    def _remembered(self, values: list[Any]) -> list[str]:
        digests: list[Any] = list(map(self._digests.get, map(id, values)))
        for at in [*compress(count(), map(is_, digests, repeat(None)))]:
            self._long_texts.has_grown = False
            digests[at] = self._digest(values[at])
            if not self._long_texts.has_grown:  # or the next request will have another in its place
                self._digests[id(values[at])] = digests[at]
                self._kept_alive.append(values[at])
                self._size += _BYTES_OF_AN_ITEM
        return digests

    def _digest(self, value: Any) -> str:
        hidden: list[str] = []
        return hashlib.sha256(_as_bytes(self._written(value, hidden))).hexdigest()[:32] + "".join(hidden)

    def _written(self, value: Any, hidden: list[str]) -> str:
        """A JSON value in one spelling, without its labels. Its hidden values are added to `hidden`.

        A text has its length before it, since escaping a long one as JSON does costs more than hashing it."""
        if isinstance(value, str):
            self._size += len(value)
            if _is_long(value):
                return f"#{self._long_texts.digest(value, hidden)}"
            value = _unlabelled(value, hidden)
            return f"{len(value)}'{value}"
        if isinstance(value, dict):
            pairs = [self._written(key, hidden) + self._written(value[key], hidden) for key in sorted(value)]
            return f"{{{','.join(pairs)}}}"
        if isinstance(value, list):
            return f"[{','.join([self._written(item, hidden) for item in value])}]"
        self._size += _BYTES_OF_A_NUMBER
        return repr(value)


def _is_long(text: str) -> bool:
    """Without its labels, which make it less than twice as long. Texts that differ by them hash alike."""
    if len(text) >= 2 * _MIN_LONG_TEXT:
        return True
    return len(text) >= _MIN_LONG_TEXT and len(LABEL.sub(REDACTED, text)) >= _MIN_LONG_TEXT


def _unlabelled(text: str, hidden: list[str]) -> str:
    if "[" not in text or REDACTED[:-1] not in text:
        return text
    hidden += hidden_in(text)
    return LABEL.sub(REDACTED, text)


def _as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
