"""Which dialect a request speaks."""

from typing import Literal

from hardknock_chaos.protocols.dialect import Dialect
from hardknock_chaos.protocols.mcp import SESSION_HEADER, Mcp
from hardknock_chaos.protocols.messages import Request, header
from hardknock_chaos.protocols.models.anthropic import Anthropic
from hardknock_chaos.protocols.models.base import ModelDialect
from hardknock_chaos.protocols.models.gemini import Gemini
from hardknock_chaos.protocols.models.openai_chat import OpenAIChat
from hardknock_chaos.protocols.models.openai_responses import OpenAIResponses

ProtocolName = Literal["http", "openai", "anthropic", "gemini", "mcp"]

HTTP, MCP = Dialect(), Mcp()
CHAT, RESPONSES, ANTHROPIC, GEMINI = OpenAIChat(), OpenAIResponses(), Anthropic(), Gemini()
MODEL_DIALECTS: tuple[ModelDialect, ...] = (CHAT, RESPONSES, ANTHROPIC, GEMINI)
_MCP_FAMILIES = ("tools/", "resources/", "prompts/", "notifications/")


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
    is_known = method in ("initialize", "server/discover") or method.startswith(_MCP_FAMILIES)
    return request.json.get("jsonrpc") == "2.0" and is_known
