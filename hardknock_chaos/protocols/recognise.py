"""Which dialect a request speaks."""

import re
from typing import Literal
from urllib.parse import urlsplit

from hardknock_chaos.protocols.anthropic import Anthropic
from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.gemini import Gemini
from hardknock_chaos.protocols.mcp import SESSION_HEADER, Mcp
from hardknock_chaos.protocols.messages import Request, header
from hardknock_chaos.protocols.model import ModelDialect
from hardknock_chaos.protocols.openai_chat import OpenAIChat
from hardknock_chaos.protocols.openai_responses import OpenAIResponses

ProtocolName = Literal["http", "openai", "anthropic", "gemini", "mcp"]

HTTP, MCP = Dialect(), Mcp()
CHAT, RESPONSES, ANTHROPIC, GEMINI = OpenAIChat(), OpenAIResponses(), Anthropic(), Gemini()
MODEL_DIALECTS: tuple[ModelDialect, ...] = (CHAT, RESPONSES, ANTHROPIC, GEMINI)

BASE_URL_VARIABLES: dict[str, tuple[str, ...]] = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
}
"""By protocol, where the provider's own SDK looks for its address, and where litellm does."""

KEY_VARIABLES: dict[str, tuple[str, ...]] = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
"""By protocol, where its SDKs look for a key. One is enough, and every client reads the first."""


def sdk_variables(protocol: str | None, url: str) -> dict[str, str]:
    """The variables that send a protocol's SDKs to `url`, whether or not it ends in the API's version."""
    url = url.rstrip("/")
    path = urlsplit(url).path
    version = found[0] if (found := re.search(r"/v1(?:alpha|beta)?$", path)) else ""
    root = url.removesuffix(version)
    # Anthropic's and Google's SDKs add the version themselves. OpenAI's does not, nor litellm for Gemini.
    addresses = {
        "openai": (url if path else f"{url}/v1",) * 2,
        "anthropic": (root, root),
        "gemini": (root, root + (version or "/v1beta")),
    }
    return dict(
        zip(BASE_URL_VARIABLES.get(protocol or "", ()), addresses.get(protocol or "", ()), strict=True)
    )


def recognise(request: Request, protocol: str | None) -> Dialect:
    """The dialect of a request to a service whose `protocol` is declared, or else None."""
    if protocol == "mcp" or (protocol is None and _looks_like_mcp(request)):
        return MCP
    if protocol is None:
        return next((dialect for dialect in MODEL_DIALECTS if dialect.is_unmistakable(request)), HTTP)
    dialects = [dialect for dialect in MODEL_DIALECTS if dialect.name == protocol]
    return next(
        (dialect for dialect in dialects if dialect.serves(request)), dialects[0] if dialects else HTTP
    )


def likeliest_model_dialect(request: Request) -> ModelDialect:
    """The dialect of a request that is known to be meant for a model."""
    for dialect in MODEL_DIALECTS:
        if dialect.serves(request) or dialect.counts_tokens(request):
            return dialect
    is_googles = header(request.headers, "x-goog-api-key") or request.path.startswith(
        ("/v1beta/", "/v1alpha/")
    )
    return GEMINI if is_googles else CHAT


def _looks_like_mcp(request: Request) -> bool:
    if header(request.headers, "mcp-protocol-version") or header(request.headers, SESSION_HEADER):
        return True
    method = str(request.json.get("method"))
    prefixes = ("initialize", "server/discover", "tools/", "resources/", "prompts/", "notifications/")
    return request.json.get("jsonrpc") == "2.0" and method.startswith(prefixes)
