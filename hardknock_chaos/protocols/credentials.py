"""Where requests carry credentials."""

from urllib.parse import parse_qsl

from hardknock_chaos.protocols.messages import Request, header

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key", "x-auth-token", "cookie")
CREDENTIAL_PARAMETERS = ("key", "api_key", "apikey", "api-key", "access_token", "token")


def credentials_of(request: Request) -> list[str]:
    """Every credential that the request presents, without schemes such as `Bearer`; the main one first."""
    found = []
    for name in CREDENTIAL_HEADERS:
        if value := header(request.headers, name):
            found.append(value.split(maxsplit=1)[-1] if name == "authorization" else value)
    if query := request.target.partition("?")[2]:
        found += [value for name, value in parse_qsl(query) if name.lower() in CREDENTIAL_PARAMETERS]
    return found
