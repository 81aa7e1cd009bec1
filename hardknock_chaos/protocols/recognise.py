"""Every installed protocol, and which of them a request speaks."""

from functools import cache

from hardknock_chaos.common.registry import Registry
from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.mcp import Mcp
from hardknock_chaos.protocols.messages import Request, header
from hardknock_chaos.protocols.models.base import ModelDialect

PROTOCOLS = Registry[Dialect]("protocols", "protocol", Dialect, lambda dialect: dialect.name)
HTTP, MCP = Dialect(), Mcp()


@cache
def dialects_of(protocol: str | None) -> tuple[Dialect, ...]:
    """The dialects of one protocol or, for None, of all that load."""
    if protocol is None:
        return tuple(dialect for name in PROTOCOLS.usable for dialect in dialects_of(name))
    main = {"http": HTTP, "mcp": MCP}.get(protocol) or PROTOCOLS[protocol]()
    return (main, *main.siblings())


def model_protocols() -> dict[str, ModelDialect]:
    """The main dialect of each model provider, by its protocol's name."""
    return {name: main for name in PROTOCOLS.usable if isinstance(main := dialects_of(name)[0], ModelDialect)}


def base_urls(protocol: str | None, url: str) -> dict[str, str]:
    """The variables that send a protocol's SDKs to `url`, whether or not it ends in the API's version."""
    dialect = model_protocols().get(protocol or "")
    return dialect.base_urls(url.rstrip("/")) if dialect else {}


def recognise(request: Request, protocol: str | None) -> Dialect:
    """The dialect of a request. `protocol` is the service's, or None if it declares none."""
    dialects = dialects_of(protocol)
    if protocol is None:
        return next((each for each in dialects if each.recognises(request)), HTTP)
    return next((each for each in dialects if each.serves(request)), dialects[0])


def likeliest_model_dialect(request: Request) -> ModelDialect:
    """The dialect of a request that is known to be meant for a model."""
    for dialect in dialects_of(None):
        if isinstance(dialect, ModelDialect) and (dialect.serves(request) or dialect.counts_tokens(request)):
            return dialect
    has_googles_path = request.path.startswith(("/v1beta/", "/v1alpha/"))
    return model_protocols()[
        "gemini" if has_googles_path or header(request.headers, "x-goog-api-key") else "openai"
    ]
