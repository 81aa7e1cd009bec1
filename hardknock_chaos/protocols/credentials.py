"""Where requests carry credentials."""

import re
from urllib.parse import parse_qsl

from hardknock_chaos.protocols.messages import Request, header

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key", "x-auth-token", "cookie")
CREDENTIAL_PARAMETERS = ("key", "api_key", "apikey", "api-key", "access_token", "token")

MAX_OAUTH_BYTES = 16 * 1024
_OAUTH_FIELD = re.compile(rb'(?:(?:access|refresh|id)_token|client_secret)(?:"\s*:\s*"|=)([^"&\s\\]+)')


def credentials_of(request: Request) -> list[str]:
    """Every credential that the request presents, without schemes such as `Bearer`; the main one first."""
    found = []
    for name in CREDENTIAL_HEADERS:
        if value := header(request.headers, name):
            found.append(value.split(maxsplit=1)[-1] if name == "authorization" else value)
    if query := request.target.partition("?")[2]:
        found += [value for name, value in parse_qsl(query) if name.lower() in CREDENTIAL_PARAMETERS]
    return found


def tokens_in(body: bytes) -> list[str]:
    """The secrets in an OAuth request or reply, as a form or as JSON."""
    if len(body) > MAX_OAUTH_BYTES or not (b"_token" in body or b"_secret" in body):
        return []
    return [token.decode("latin-1") for token in _OAUTH_FIELD.findall(body)]
