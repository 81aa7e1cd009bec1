"""The clouds that host a provider's API, and the variables by which their SDKs find them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from hardknock_chaos.protocols.messages import Request
from hardknock_chaos.protocols.models.base import split_version

# Google's SDK leaves out the project, the model and the credential unless a base URL ends in Google's domain.
_AS_IF_GOOGLE = "/via.googleapis.com"
_AZURE = r"\.azure\.(?:com|us|cn)$|\.azure-api\.net$"
_VERTEX = r"aiplatform\b.*\.googleapis\.com$"


@dataclass(frozen=True)
class Cloud:
    """One cloud's form of a protocol."""

    protocol: str
    hosts: str
    variables: tuple[str, ...]
    base_url: Callable[[str], str]
    """Their value, for a service's address."""
    key_variable: str | None = None
    sign: str | None = None
    """Away from the cloud's hosts, the variables are only for an agent that has one whose name fits this.
    Where the SDKs have no default address, an agent may choose the cloud just because they are set."""

    def hosts_it(self, url: str) -> bool:
        return bool(re.search(self.hosts, urlsplit(url).hostname or ""))


def _azure_endpoint(url: str) -> str:
    return re.sub(r"(?<!/)/openai(?:/.*)?$", "", split_version(url)[0])


def _with_version(url: str) -> str:
    root, version = split_version(url)
    return root + (version or "/v1")


def _foundry_base(url: str) -> str:
    root = split_version(url)[0]
    return root if urlsplit(root).path else f"{root}/anthropic"


def _as_if_google(url: str) -> str:
    return split_version(url)[0] + _AS_IF_GOOGLE


CLOUDS = (
    Cloud(
        "openai",
        _AZURE,
        ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"),
        _azure_endpoint,
        key_variable="AZURE_OPENAI_API_KEY",
        sign=r"AZURE_(?:OPENAI|API)_|OPENAI_API_VERSION",
    ),
    Cloud(
        "anthropic",
        _AZURE,
        ("ANTHROPIC_FOUNDRY_BASE_URL",),
        _foundry_base,
        key_variable="ANTHROPIC_FOUNDRY_API_KEY",
        sign="FOUNDRY",
    ),
    Cloud("anthropic", _VERTEX, ("ANTHROPIC_VERTEX_BASE_URL",), _with_version),
    Cloud("gemini", _VERTEX, ("GOOGLE_VERTEX_BASE_URL",), _as_if_google),
    # When it is a variable that chooses Vertex, Google's Python SDK still reads this one.
    Cloud("gemini", _VERTEX, ("GOOGLE_GEMINI_BASE_URL",), _as_if_google, sign="^GOOGLE_GENAI_USE_"),
)


def as_meant(request: Request) -> Request:
    """The request without the part of its path that was only there for Google's SDK."""
    if _AS_IF_GOOGLE not in request.target:
        return request
    return replace(request, target=request.target.replace(f"{_AS_IF_GOOGLE}/", "/", 1))
