"""The requests of an OAuth flow, and the places in them and their replies that name a server's address."""

import re
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote, unquote_plus

from hardknock_chaos.protocols.messages import Headers, Request, header, without
from hardknock_chaos.protocols.oauth import MAX_OAUTH_BYTES

_WELL_KNOWN = re.compile(r"/\.well-known/(?:oauth-|openid-configuration)")
_METADATA_URL = re.compile(r'resource_metadata\s*=\s*"?([^",\s]+)')
_IN_A_FORM = re.compile(r"(?:\A|&)(?:grant_type|response_type)=")

Change = Callable[[str], str]


def asks_for_metadata(request: Request) -> bool:
    return request.method == "GET" and bool(_WELL_KNOWN.search(request.path))


def asks_for_access(request: Request) -> bool:
    """Whether it is a request for an authorization or a token."""
    if _IN_A_FORM.search(request.target.partition("?")[2]):
        return True
    if len(request.body) > MAX_OAUTH_BYTES or b"_type" not in request.body:
        return False
    return (
        "grant_type" in request.json
        if request.json
        else bool(_IN_A_FORM.search(request.body.decode("latin-1")))
    )


def is_oauth(request: Request) -> bool:
    """Whether it is a discovery, a client's registration, or a request for an authorization or a token."""
    if "jsonrpc" in request.json or request.body.lstrip().startswith(b"["):
        return False
    return asks_for_metadata(request) or asks_for_access(request) or "redirect_uris" in request.json


def metadata_url_in(headers: Headers) -> str | None:
    """Where a challenge says that the protected resource's metadata is."""
    challenges = (value for name, value in headers if name.lower() == "www-authenticate")
    return next((found[1] for found in map(_METADATA_URL.search, challenges) if found), None)


def with_metadata_url(headers: Headers, url: str) -> Headers:
    if metadata_url_in(headers):
        return headers
    challenge = header(headers, "www-authenticate")
    named = f'{f"{challenge}," if challenge else "Bearer"} resource_metadata="{url}"'
    return (*without(headers, "www-authenticate"), ("www-authenticate", named))


def with_parameter(query: str, name: str, change: Change) -> str:
    """A query or form with each value of one parameter changed. All else stays as it is spelt."""

    def changed(pair: str) -> str:
        key, _, spelt = pair.partition("=")
        if key != name or (new := change(old := unquote_plus(spelt))) == old:
            return pair
        return f"{key}={quote(new, safe='')}"

    return "&".join(map(changed, query.split("&")))


def with_resource(request: Request, change: Change) -> Request:
    """A request for access, with the `resource` for which it asks changed."""
    path, mark, query = request.target.partition("?")
    request = replace(request, target=path + mark + with_parameter(query, "resource", change))
    if fields := request.json:
        is_changed = isinstance(old := fields.get("resource"), str) and change(old) != old
        return request.with_json(fields | {"resource": change(str(old))}) if is_changed else request
    if "x-www-form-urlencoded" not in (header(request.headers, "content-type") or "").lower():
        return request
    return replace(
        request, body=with_parameter(request.body.decode("latin-1"), "resource", change).encode("latin-1")
    )
