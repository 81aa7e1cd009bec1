"""Keeping secrets out of everything that is stored or shown."""

import base64
import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

MIN_SECRET_LENGTH = 8
REDACTED = "[redacted]"


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._pattern: re.Pattern[bytes] | None = None
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            if len(secret) >= MIN_SECRET_LENGTH and secret not in self._secrets:
                self._secrets.add(secret)
                self._pattern = None

    def data(self, data: bytes) -> bytes:
        if not self._secrets:
            return data
        if self._pattern is None:
            forms = {form for secret in self._secrets for form in _spellings(secret)}
            self._pattern = re.compile(b"|".join(map(re.escape, sorted(forms, key=len, reverse=True))))
        return self._pattern.sub(REDACTED.encode(), data)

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
    """The secret as programs tend to print it: bare, line by line, in JSON, in a URL and in base64."""
    raw = _encode(secret)
    lines = [line.strip() for line in raw.splitlines()]
    encoded = {json.dumps(secret)[1:-1].encode(), quote(raw, safe="").encode()}
    # The last characters of base64 depend on what follows the secret, such as the newline of an `echo`.
    in_base64 = base64.b64encode(raw)[: len(raw) // 3 * 4]
    return {raw, in_base64, *encoded, *(line for line in lines if len(line) >= MIN_SECRET_LENGTH)}
