"""Keeping secrets out of everything that is stored or shown."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

MIN_SECRET_LENGTH = 8
REDACTED = "[redacted]"
_SHORTEST_STUB = 4
_TELLING_PART = 16
_GAP = re.compile(rb"(\n?\[\.\.\. \d+ bytes left out \.\.\.\]\n)")  # as BoundedBytes marks it


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), most_added: int | None = None) -> None:
        """With `most_added`, it keeps these secrets and only so many of the latest others."""
        self._secrets = {secret: _spellings(secret) for secret in secrets if len(secret) >= MIN_SECRET_LENGTH}
        self._added: dict[str, None] = {}
        self._most_added = most_added

    def __bool__(self) -> bool:
        return bool(self._secrets)

    @cached_property
    def _forms(self) -> set[bytes]:
        return {form for forms in self._secrets.values() for form in forms}

    def add(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            if secret in self._added:
                self._added[secret] = self._added.pop(secret)
            elif len(secret) >= MIN_SECRET_LENGTH and secret not in self._secrets:
                self._secrets[secret], self._added[secret] = _spellings(secret), None
                vars(self).pop("_forms", None)
                if self._most_added is not None and len(self._added) > self._most_added:
                    oldest = next(iter(self._added))
                    del self._added[oldest], self._secrets[oldest]

    def data(self, data: bytes) -> bytes:
        if not self._secrets:
            return data
        pieces = _GAP.split(self._whole(data))
        for gap in range(1, len(pieces), 2):
            pieces[gap - 1] = self._without_last_stub(pieces[gap - 1])
            pieces[gap + 1] = self._without_first_stub(pieces[gap + 1])
        return b"".join(pieces)

    def cut_short(self, data: bytes) -> bytes:
        """For data that may end in the middle of a secret."""
        return self._without_last_stub(self.data(data))

    def finds_part_in(self, data: bytes) -> bool:
        """Whether it holds a secret, or enough of one to tell."""
        step = _TELLING_PART // 2
        starts = (
            (form, at) for form in self._forms for at in range(0, max(1, len(form) - _TELLING_PART), step)
        )
        return any(form[at : at + _TELLING_PART] in data for form, at in starts)

    def _whole(self, data: bytes) -> bytes:
        # Only what is there goes into a pattern, since `re` keeps hundreds of them.
        present = sorted((form for form in self._forms if form in data), key=len, reverse=True)
        return re.sub(b"|".join(map(re.escape, present)), REDACTED.encode(), data) if present else data

    def _without_last_stub(self, data: bytes) -> bytes:
        size = max((size for form, size in self._stubs() if data.endswith(form[:size])), default=0)
        return data[:-size] + REDACTED.encode() if size else data

    def _without_first_stub(self, data: bytes) -> bytes:
        size = max((size for form, size in self._stubs() if data.startswith(form[-size:])), default=0)
        return REDACTED.encode() + data[size:] if size else data

    def _stubs(self) -> Iterator[tuple[bytes, int]]:
        return ((form, size) for form in self._forms for size in range(_SHORTEST_STUB, len(form)))

    def text(self, text: str) -> str:
        return self.data(_encode(text)).decode(errors="replace")

    def value(self, value: Any) -> Any:
        """A JSON-like value with every text in it redacted."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        return [self.value(item) for item in value] if isinstance(value, list | tuple) else value


def _encode(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _spellings(secret: str) -> set[bytes]:
    """The secret as programs tend to print it: bare, line by line, in JSON, in a URL, UTF-16 and base64."""
    raw = _encode(secret)
    lines = [line.strip() for line in raw.splitlines()]
    encoded = {json.dumps(secret)[1:-1].encode(), quote(raw, safe="").encode()}
    # Base64 spells three bytes at a time, and what stands before and after the secret shifts the groups.
    shifted = (raw[skipped:] for skipped in range(3))
    in_base64 = (base64.b64encode(rest)[: len(rest) // 3 * 4] for rest in shifted)
    wide = secret.encode("utf-16-le", errors="replace")[:-1]
    return {raw, wide, *in_base64, *encoded, *(line for line in lines if len(line) >= MIN_SECRET_LENGTH)}
