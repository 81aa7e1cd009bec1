"""The query of a service's own URL, which an agent may or may not send itself."""

from dataclasses import replace
from string import punctuation
from urllib.parse import quote, unquote_plus

from hardknock_chaos.protocols.messages import Request


class BaseQuery:
    """The parameters that belong to every request under a service's base path."""

    def __init__(self, base_path: str = "", query: str = "") -> None:
        self.base_path = base_path
        self._pairs = _pairs(quote(query, safe=punctuation, errors="surrogateescape"))

    def added_to(self, request: Request) -> Request:
        """The request with each parameter that it lacks. One that the agent sent keeps the agent's value."""
        path, _, query = request.target.partition("?")
        sent = {_decoded(pair)[0] for pair in _pairs(query)}
        lacking = [pair for pair in self._pairs if _decoded(pair)[0] not in sent]
        if not lacking or not f"{path}/".startswith(f"{self.base_path}/") or "/.well-known/" in path:
            return request
        return replace(request, target=f"{path}?{'&'.join([*lacking, *_pairs(query)])}")

    def taken_from(self, request: Request) -> Request:
        """The request as an agent sends it that was given the address without the query."""
        if not self._pairs:
            return request
        path, _, query = request.target.partition("?")
        own = set(map(_decoded, self._pairs))
        rest = "&".join(pair for pair in _pairs(query) if _decoded(pair) not in own)
        return replace(request, target=f"{path}?{rest}" if rest else path)


def _pairs(query: str) -> list[str]:
    return [pair for pair in query.split("&") if pair]


def _decoded(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return unquote_plus(name), unquote_plus(value)
