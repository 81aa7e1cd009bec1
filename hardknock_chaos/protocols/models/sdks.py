"""The variables from which providers' SDKs take their address and their key."""

import re
from urllib.parse import urlsplit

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


def without_version(path: str) -> str:
    return re.sub(r"/v1(?:alpha|beta)?$", "", path)


def base_urls(protocol: str | None, url: str) -> dict[str, str]:
    """The variables that send a protocol's SDKs to `url`, whether or not it ends in the API's version."""
    url = url.rstrip("/")
    path = urlsplit(url).path
    version = path.removeprefix(without_version(path))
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
