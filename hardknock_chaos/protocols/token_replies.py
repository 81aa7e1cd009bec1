"""Replies that issue an access token, and the places in which they say how long it lives."""

import base64
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, urlencode

from hardknock_chaos.protocols.messages import Headers, JsonObject, Request, encode_json, header, json_object

_TOKEN_PATH = re.compile(r"token|auth|login|sign-?in|session|refresh", re.IGNORECASE)
_LOGIN_PATH = re.compile(r"/(log-?in|sign-?in|authenticate|token)/?$", re.IGNORECASE)
_GRANT = re.compile(rb"\A(?:[\w.-]+=[^&]*&)*grant_type=")
_SPANS = ("expires_in", "expiresIn", "ext_expires_in")
_DATES = ("expires_at", "expiresAt", "expires_on", "expiry")
JWT = re.compile(r"(eyJ[\w-]*\.)(eyJ[\w-]*)(\.[\w-]*)", re.ASCII)
_EXP = re.compile(rb'("exp"\s*:\s*)(\d{10})\b')
_NUMBER = re.compile(r"[0-9]{1,16}(\.[0-9]+)?")
_IN_MILLISECONDS = 10**11  # as seconds, that is the year 5138


def is_a_grant(request: Request) -> bool:
    """Whether this is an OAuth request for a token, or a login."""
    if request.method == "POST" and _LOGIN_PATH.search(request.path):
        return True
    return (
        "grant_type=" in request.target or bool(_GRANT.search(request.body)) or "grant_type" in request.json
    )


def may_ask_for_a_token(request: Request) -> bool:
    return bool(_TOKEN_PATH.search(request.path)) or is_a_grant(request)


def _is_a_form(headers: Headers) -> bool:
    return "x-www-form-urlencoded" in (header(headers, "content-type") or "").lower()


def fields_of(headers: Headers, body: bytes) -> JsonObject:
    if _is_a_form(headers):
        return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    return json_object(headers, body)


def body_of(headers: Headers, fields: JsonObject) -> bytes:
    return urlencode(fields).encode() if _is_a_form(headers) else encode_json(fields)


def token_key(request: Request, fields: JsonObject) -> str | None:
    """The field that holds a newly issued access token. A mere `token` is as often an invitation's."""
    has_a_lifetime = any(key in fields for key in (*_SPANS, *_DATES))
    keys = ["access_token", "accessToken"] if has_a_lifetime or request.method == "POST" else []
    if has_a_lifetime and may_ask_for_a_token(request):
        keys.append("token")
    return next((key for key in keys if isinstance(fields.get(key), str) and fields[key]), None)


def expiring(fields: JsonObject, key: str, seconds: float, now: float) -> JsonObject:
    """The reply, saying that the token under `key` lives at most this long. No lifetime is made longer,
    since the service would still refuse the token. `now` is in seconds since 1970."""
    end = int(now + seconds)
    changes: JsonObject = {name: _at_most(fields[name], int(seconds)) for name in _SPANS if name in fields}
    changes |= {name: _no_later(fields[name], end) for name in _DATES if name in fields}
    return fields | (changes or {"expires_in": int(seconds)}) | {key: _with_exp(fields[key], end)}


def expires_between(fields: JsonObject, key: str, start: float, end: float) -> bool:
    """Whether a date in the reply, or the `exp` of a token in it, is after `start` and not after `end`."""
    tokens = [fields[name] for name in (key, "id_token") if isinstance(fields.get(name), str)]
    dates = [fields[name] for name in _DATES if name in fields]
    return any(
        lowered(value, int(start)) != value == lowered(value, int(end))
        for lowered, values in ((_with_exp, tokens), (_no_later, dates))
        for value in values
    )


def _at_most(value: Any, limit: int) -> Any:
    """The lesser of the two, as a text if `value` is one. 0 and null mean that there is no limit."""
    if _NUMBER.fullmatch(str(value)) and 0 < float(value) <= limit:
        return value
    return str(limit) if isinstance(value, str) else limit


def _no_later(value: Any, end: int) -> Any:
    if _NUMBER.fullmatch(str(value)):
        return _at_most(value, end * 1000 if float(value) > _IN_MILLISECONDS else end)
    with suppress(ValueError, OverflowError):
        said = datetime.fromisoformat(str(value))
        limit = datetime.fromtimestamp(end, said.tzinfo or UTC).replace(tzinfo=said.tzinfo)
        if limit < said:
            return limit.isoformat().replace("+00:00", "Z") if value.endswith("Z") else limit.isoformat()
    return value


def _with_exp(token: str, end: int) -> str:
    """A JWT with an `exp` no later than `end`, and so with a wrong signature. Any other token as it is."""
    if not (parts := JWT.fullmatch(token)) or len(parts[2]) % 4 == 1:
        return token
    claims = base64.urlsafe_b64decode(parts[2] + "==")
    edited = _EXP.sub(lambda found: b"%b%d" % (found[1], min(int(found[2]), end)), claims)
    if edited == claims:
        return token
    return parts[1] + base64.urlsafe_b64encode(edited).decode().rstrip("=") + parts[3]
