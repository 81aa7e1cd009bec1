"""Which client sent a request."""

import re
from functools import cache, lru_cache
from typing import get_args

from hardknock_chaos.protocols.messages import Headers, header
from hardknock_chaos.recipes.catalogue import Layer, known_clients

_VERSION = re.compile(r"\d{1,8}(\.\d{1,8}){0,3}([-.]?(a|b|rc|alpha|beta|dev|post)\.?\d{0,8})?")
"""Nothing else of a header's value is kept."""


def recognise(headers: Headers) -> tuple[str | None, str | None]:
    """A known client's name and version. A framework wins over the SDK beneath it."""
    return _client_with(tuple(header(headers, name) for name in _telling_headers()))


@cache
def _telling_headers() -> list[str]:
    return sorted({name for each in known_clients().values() for signs in each.recognise for name in signs})


@lru_cache(maxsize=64)
def _client_with(values: tuple[str | None, ...]) -> tuple[str | None, str | None]:
    sent = {name: value for name, value in zip(_telling_headers(), values, strict=True) if value is not None}
    for name, client in sorted(
        known_clients().items(), key=lambda each: get_args(Layer).index(each[1].layer)
    ):
        for signs in client.recognise:
            found = [
                match for key, sign in signs.items() if key in sent and (match := sign.search(sent[key]))
            ]
            if len(found) == len(signs):
                versions = (_VERSION.match(each.groupdict().get("version") or "") for each in found)
                return name, next((each[0] for each in versions if each), None)
    return None, None
