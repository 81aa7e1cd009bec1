"""Which dialect a request speaks."""

from typing import Literal

from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.mcp import SESSION_HEADER, Mcp
from hardknock_chaos.protocols.messages import Request, header
from hardknock_chaos.protocols.model import ModelDialect
from hardknock_chaos.protocols.openai_chat import OpenAIChat

ProtocolName = Literal["http", "openai", "mcp"]

HTTP, MCP = Dialect(), Mcp()
MODEL_DIALECTS: tuple[ModelDialect, ...] = (OpenAIChat(),)

BASE_URL_VARIABLES = {"openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE")}
"""By protocol, where its SDKs look for the provider's address."""


def recognise(request: Request, protocol: str | None) -> Dialect:
    """The dialect of a request to a service whose `protocol` is declared, or else None."""
    if protocol == "mcp" or (protocol is None and _looks_like_mcp(request)):
        return MCP
    dialects = [dialect for dialect in MODEL_DIALECTS if protocol in (None, dialect.name)]
    fallback = dialects[0] if protocol and dialects else HTTP
    return next((dialect for dialect in dialects if dialect.serves(request)), fallback)


def _looks_like_mcp(request: Request) -> bool:
    if header(request.headers, "mcp-protocol-version") or header(request.headers, SESSION_HEADER):
        return True
    method = str(request.json.get("method"))
    prefixes = ("initialize", "server/discover", "tools/", "resources/", "prompts/", "notifications/")
    return request.json.get("jsonrpc") == "2.0" and method.startswith(prefixes)
