"""Where requests carry credentials."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote, unquote_plus

from hardknock_chaos.protocols.messages import Headers, Request, header
from hardknock_chaos.protocols.oauth import tokens_in
from hardknock_chaos.redaction import detection
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key", "x-auth-token")
_CREDENTIAL_HEADERS = (*_KEY_HEADERS, "cookie")
_KEY_PARAMETERS = ("api_key", "apikey", "api-key", "access_token")
_AMBIGUOUS_PARAMETERS = ("key", "token")  # as often the key of a store, or a page's token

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

# Who signs, in AWS's SigV4, OAuth 1, Digest, HTTP Signatures and Hawk.
_SIGNER = re.compile(r'(?:^|[ ,])(?:Credential=([^/,]+)/|(?:oauth_token|username|keyId|id)="?([^",]+))')
_FIELDS = re.compile(r"[\w-]+=[^,=][^,]*,")
_SIGNS_AFTER_A_COLON = ("aws ", "sharedkey")
_LOGIN_COOKIE = re.compile(r"(?!.*(?:[cx]srf|refresh)).*(?:sess|sid|token|auth|jwt|login|key)", re.IGNORECASE)
_SECRET_COOKIE = re.compile(r"sess|sid|token|auth|jwt|login|key|secret|pass", re.IGNORECASE)
_HINTS_IN_A_BODY = (
    b"passw",
    b"secret",
    b'token"',
    b"token=",
    b"_key",
    b"apikey",
    b"sig=",
    b"signature=",
    b"jwt",
)
_HINT_IN_A_QUERY = re.compile("pass|pwd|secret|token|key|sig|auth|cred|jwt|hmac")
_MAX_SEARCHED_BYTES = 4096
_MIN_UNNAMED_SECRET = 20  # a shorter value is more likely a time zone or a user's name


@dataclass(slots=True)
class PresentedCredentials:
    """The credentials that a request carries, and the secrets to redact."""

    credentials: list[str]
    """Without schemes such as `Bearer`, and the surest first."""
    secrets: list[str]
    """The credentials that surely are secret, and the secrets within them and in the body."""


def presented_by(request: Request) -> PresentedCredentials:
    found = []
    first_values = {name.lower(): value for name, value in reversed(request.headers)}
    for name in _KEY_HEADERS:
        if value := first_values.get(name):
            found.append(value.split(maxsplit=1)[-1] if name == "authorization" else value)
    within = tokens_in(request.body)
    if (authorization := first_values.get("authorization")) and not authorization.startswith("Bearer "):
        within += _within_authorization(authorization)
    has_query = "?" in request.target
    if has_query:
        found += [value for _, value in _parameters(request, _KEY_PARAMETERS)]
    if cookies := first_values.get("cookie"):
        found.append(cookies)
        within += _within_cookies(cookies)
    unsure = [value for _, value in ambiguous_parameters(request)] if has_query else []
    return PresentedCredentials(found + unsure, found + within)


def disclosed_in(headers: Headers, body: bytes, target: str = "") -> list[str]:
    """The secrets that a request or a reply names. Every call pays for it, so a large body is passed over."""
    found = list(detection.in_headers(headers))
    if "?" in target and _HINT_IN_A_QUERY.search(target.lower()):
        found += [each.value for each in detection.in_text(target)]
    if body and len(body) <= _MAX_SEARCHED_BYTES:
        lowered = body.lower()
        if any(map(lowered.__contains__, _HINTS_IN_A_BODY)):
            found += [each.value for each in detection.in_text(body.decode(errors="surrogateescape"))]
    return found


def _within_cookies(cookies: str) -> Iterator[str]:
    for name, _, spelt in (pair.partition("=") for pair in cookies.split(";")):
        value = spelt.strip(' "')
        if len(value) >= _MIN_UNNAMED_SECRET or _SECRET_COOKIE.search(name):
            yield from (value, unquote(value))


def _within_authorization(value: str) -> list[str]:
    if value[:7].lower() == "digest ":
        return []
    if value[:6].lower() != "basic ":
        return [signer[1] or signer[2]] if (signer := _SIGNER.search(value)) else []
    try:
        pair = base64.b64decode(value[6:] + "==").decode(errors="surrogateescape")
    except ValueError:
        return []
    user, _, password = pair.partition(":")
    # Some APIs take the key as the user, with no password or a token one.
    is_key = len(password) < (MIN_SECRET_LENGTH if len(user) >= _MIN_UNNAMED_SECRET else 2)
    return [pair, user if is_key else password]


def ambiguous_parameters(request: Request) -> list[tuple[str, str]]:
    """The query parameters that may be a credential, and may be data."""
    return _parameters(request, _AMBIGUOUS_PARAMETERS)


def _parameters(request: Request, names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name.lower(), value) for name, value in request.query if name.lower() in names]


def identity_of(credential: str, request: Request) -> tuple[str, ...]:
    """The parts of a credential that a retry keeps and a renewal changes. Signatures and unrelated cookies
    are left out. There are several parts when any of them might be the real credential."""
    if "=" not in credential and ":" not in credential:
        return (credential,)
    if credential == header(request.headers, "cookie"):
        pairs = sorted(filter(None, map(str.strip, credential.split(";"))))
        return tuple([pair for pair in pairs if _LOGIN_COOKIE.match(pair.partition("=")[0])] or pairs)
    if (header(request.headers, "authorization") or "").lower().startswith(_SIGNS_AFTER_A_COLON):
        return (credential.partition(":")[0],)
    if not _FIELDS.match(credential):
        return (credential,)
    if signer := _SIGNER.search(credential):
        return (signer[1] or signer[2],)
    return tuple(sorted(map(str.strip, credential.split(","))))


def with_credential(request: Request, old: str, new: str) -> Request:
    headers = tuple(
        (name, value.removesuffix(old) + new)
        if name.lower() in _CREDENTIAL_HEADERS and old in (value, *value.split(maxsplit=1)[1:])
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
    """The request without anything personal, fit to be sent to another service."""
    path, query = request.path, "&".join(pairs_without_credentials(request))
    headers = tuple(pair for pair in request.headers if pair[0].lower() in _IMPERSONAL_HEADERS)
    return replace(request, headers=headers, target=f"{path}?{query}" if query else path)


def pairs_without_credentials(request: Request) -> list[str]:
    """The query's other `name=value` pairs, as they are spelt."""
    pairs = request.target.partition("?")[2].split("&")
    return [pair for pair in pairs if pair and not _is_credential(pair.partition("=")[0])]


def presenting(request: Request, credential: str, like: Request | None) -> Request:
    """The request with a credential added, in the same header that `like` uses."""
    name = next((name for name in _KEY_HEADERS if like and header(like.headers, name)), None)
    pair = (
        (name, credential) if name and name != "authorization" else ("authorization", f"Bearer {credential}")
    )
    return replace(request, headers=(*request.headers, pair))


def quotes_a_credential(request: Request) -> bool:
    """Whether a credential is in the body or path, where it cannot be taken out."""
    own = (each for each in presented_by(request).credentials if len(each) >= MIN_SECRET_LENGTH)
    return bool(tokens_in(request.body)) or any(
        each.encode() in request.body or each in request.path for each in own
    )


def _is_credential(parameter: str) -> bool:
    return unquote_plus(parameter).lower() in _KEY_PARAMETERS + _AMBIGUOUS_PARAMETERS
