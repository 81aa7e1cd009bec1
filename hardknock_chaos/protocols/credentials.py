"""Where requests carry credentials."""

import re
from dataclasses import replace
from urllib.parse import parse_qsl, quote, unquote_plus

from hardknock_chaos.protocols.messages import Request, header

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key", "x-auth-token", "cookie")
CREDENTIAL_PARAMETERS = ("key", "api_key", "apikey", "api-key", "access_token", "token")

# Any other header might be a credential under a name that is not known here.
_IMPERSONAL_HEADERS = (
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "content-encoding",
    "content-type",
    "idempotency-key",
    "openai-beta",
    "user-agent",
)
_SHORTEST_QUOTED = 8

MAX_OAUTH_BYTES = 16 * 1024
_OAUTH_HINT = re.compile(rb'_(?:token|secret)["=]')  # far quicker to look for than a whole field
_OAUTH_FIELD = re.compile(rb'(?:(?:access|refresh|id)_token|client_secret)(?:"\s*:\s*"|=)([^"&\s\\]+)')


def credentials_of(request: Request) -> list[str]:
    """Every credential that the request presents, without schemes such as `Bearer`; the main one first."""
    found = []
    first_values = {name.lower(): value for name, value in reversed(request.headers)}
    for name in CREDENTIAL_HEADERS:
        if value := first_values.get(name):
            found.append(value.split(maxsplit=1)[-1] if name == "authorization" else value)
    if query := request.target.partition("?")[2]:
        found += [value for name, value in parse_qsl(query) if name.lower() in CREDENTIAL_PARAMETERS]
    return found


def with_credential(request: Request, old: str, new: str) -> Request:
    headers = tuple(
        (name, value.removesuffix(old) + new)
        if name.lower() in CREDENTIAL_HEADERS and old in (value, *value.split(maxsplit=1)[1:])
        else (name, value)
        for name, value in request.headers
    )
    path, mark, query = request.target.partition("?")
    pairs = (pair.partition("=") for pair in query.split("&"))
    query = "&".join(
        name + sign + (quote(new, safe="") if _is_credential(name) and unquote_plus(value) == old else value)
        for name, sign, value in pairs
    )
    return replace(request, headers=headers, target=path + mark + query)


def anonymous(request: Request) -> Request:
    """Fit to be sent to another service than the one it was meant for."""
    path, _, query = request.target.partition("?")
    query = "&".join(pair for pair in query.split("&") if not _is_credential(pair.partition("=")[0]))
    headers = tuple(pair for pair in request.headers if pair[0].lower() in _IMPERSONAL_HEADERS)
    return replace(request, headers=headers, target=f"{path}?{query}" if query else path)


def presenting(request: Request, credential: str, like: Request | None) -> Request:
    """With a credential, in the kind of header in which `like` has its own."""
    name = next((name for name in CREDENTIAL_HEADERS[:-1] if like and header(like.headers, name)), None)
    pair = (
        (name, credential) if name and name != "authorization" else ("authorization", f"Bearer {credential}")
    )
    return replace(request, headers=(*request.headers, pair))


def quotes_a_credential(request: Request) -> bool:
    """Whether there is one in its body or path, where it cannot be taken out."""
    own = (each for each in credentials_of(request) if len(each) >= _SHORTEST_QUOTED)
    return bool(tokens_in(request.body)) or any(
        each.encode() in request.body or each in request.path for each in own
    )


def _is_credential(parameter: str) -> bool:
    return unquote_plus(parameter).lower() in CREDENTIAL_PARAMETERS


def tokens_in(body: bytes) -> list[str]:
    """The secrets in an OAuth request or reply, as a form or as JSON."""
    if len(body) > MAX_OAUTH_BYTES or not _OAUTH_HINT.search(body):
        return []
    return [token.decode("latin-1") for token in _OAUTH_FIELD.findall(body)]
