"""Which client sent a request."""

import re
from functools import cache, lru_cache
from typing import get_args

from hardknock_chaos.protocols.messages import Request, header
from hardknock_chaos.recipes.catalogue import Layer, known_clients

_VERSION = re.compile(r"\d{1,8}(\.\d{1,8}){0,3}([-.]?(a|b|rc|alpha|beta|dev|post)\.?\d{0,8})?")
"""Nothing else of a header's value is kept."""
_BODY = "body"
"""In a client's signs, this stands for the request's body. Every other key is a header."""


def recognise(request: Request) -> tuple[str | None, str | None]:
    """A known client's name and version. A framework wins over the SDK beneath it."""
    values = tuple(header(request.headers, name) or "" for name in _telling_headers())
    for name, version, in_body in _clients_with(values):
        if in_body is None or re.search(in_body, request.body):
            return name, version
    return None, None


@cache
def _telling_headers() -> list[str]:
    keys = {key for each in known_clients().values() for signs in each.recognise for key in signs}
    return sorted(keys - {_BODY})


@lru_cache(maxsize=64)
def _clients_with(values: tuple[str, ...]) -> list[tuple[str, str | None, bytes | None]]:
    """Each client that these headers fit, with its version and what must still be found in the body."""
    sent, fitting = dict(zip(_telling_headers(), values, strict=True)), []
    for name, client in sorted(
        known_clients().items(), key=lambda each: get_args(Layer).index(each[1].layer)
    ):
        for signs in client.recognise:
            found = [sign.search(sent[key]) for key, sign in signs.items() if key != _BODY]
            if all(found):
                versions = (_VERSION.match(each.groupdict().get("version") or "") for each in found if each)
                in_body = signs[_BODY].pattern.encode() if _BODY in signs else None
                fitting.append((name, next((each[0] for each in versions if each), None), in_body))
    return fitting
