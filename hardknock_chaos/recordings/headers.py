"""A reply's headers as they are recorded, and as a later trial gets them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import formatdate, parsedate_to_datetime
from functools import lru_cache
from urllib.parse import quote

from hardknock_chaos.protocols.messages import Headers, Request, header
from hardknock_chaos.recordings.recording import HEADER_NAME
from hardknock_chaos.redaction.detection import in_headers, is_secret, without_scheme
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH

RECORDED_SESSION = "recorded"
"""What a recording has in the place of an MCP session's id."""
_LEFT_OUT = re.compile(
    # They hold for one connection, or would lead a client to the live service.
    r"connection|keep-alive|transfer-encoding|trailer|upgrade|proxy-.*|alt-svc|nel|report-to|reporting-endpoints"
    # A replayed body may be spelt differently, and a client would reject it.
    r"|(?:content-|repr-)?digest|.*(?:md5|crc32c?|sha-?(?:1|256))|.*checksum.*|x-goog-hash"
    # They are a login, or name an account.
    r"|.*cookie.*|authentication-info"
    r"|(?:.*[-_])?(?:org|organi[sz]ation|account|project|tenant|workspace|team|customer|owner|user|e?mail)"
    r"(?:[-_]?(?:id|uuid|name|email))?"
)
_MAY_NAME_A_SECRET = re.compile(
    r"key|token(?!s)|secret|sess|credential|[cx]srf|ticket|nonce|(?<![a-z])(?:auth|sig|sign|signed)(?![a-z])"
)
_NAMES_DATA = re.compile(r"pag(?:e|in)|next|prev|continu|cursor|sync|idempoten|cache|limit|scope|expir|^mcp-")
_A_KEY = re.compile(r"(?![\d.]+$)(?!.*://)(?:(?=.*\d)\S{16,}|\S{24,})")
_BY_THE_CLOCK = re.compile(r"(?:x-amz-|x-ms-)?date|expires|retry-after|.*(?:reset|server-?time).*")
_EPOCH = re.compile(r"(\d{10})(\d{3})?(?:\.\d+)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
_FURTHEST = 400 * 86400
"""A time that is further off is a constant, such as 1970 for what must not be cached."""
_MARK = re.compile(r"<hk:(?:(date|iso|seconds|ms)([+-]\d{1,9})|echo (\S+))>")
_FORMS: dict[str, Callable[[int], str]] = {
    "date": lambda at: formatdate(at, usegmt=True),
    "iso": lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}",
    "seconds": str,
    "ms": lambda at: f"{at}000",
}


def secrets_in(headers: Headers) -> Iterator[str]:
    """As `in_headers`, and also what merely may be a secret: a recording is made to be committed."""
    yield from in_headers(headers)
    for name, value in headers:
        if _may_be_secret(name.lower(), value):
            yield without_scheme(value)


def _may_be_secret(name: str, value: str) -> bool:
    bare = without_scheme(value)
    if _has_a_secrets_name(name) and _A_KEY.fullmatch(bare):
        return True
    return "cookie" not in name and is_secret(name, bare, "header")


@lru_cache(maxsize=1024)
def _has_a_secrets_name(name: str) -> bool:
    return bool(_MAY_NAME_A_SECRET.search(name)) and not _NAMES_DATA.search(name)


@lru_cache(maxsize=1024)
def _is_kept(name: str) -> bool:
    return bool(re.fullmatch(HEADER_NAME, name)) and not _LEFT_OUT.fullmatch(name)


def recorded(headers: Headers, request: Request, now: float, hide: Callable[[str], str]) -> dict[str, str]:
    """The headers to keep, with `hide` applied to each secret. Their other texts are yet to be redacted.

    `now` is the trial's date when the reply came."""
    _, sent_at = _time_in(header(headers, "date") or "") or ("", int(now))
    echoes = {value: name.lower() for name, value in request.headers if _is_an_id(name.lower(), value)}
    kept: dict[str, str] = {}
    for name, value in ((name.lower(), value) for name, value in headers):
        if not _is_kept(name) or (name == "content-length" and request.method != "HEAD"):
            continue
        if name == "mcp-session-id":
            text = RECORDED_SESSION
        elif value in echoes and _is_an_id(name, value):
            text = f"<hk:echo {echoes[value]}>"
        elif _may_be_secret(name, value):
            text = value.removesuffix(bare := without_scheme(value)) + hide(bare)
        else:
            text = _relative(value, sent_at) if _BY_THE_CLOCK.fullmatch(name) else value
        kept[name] = f"{kept[name]}, {text}" if name in kept and text != kept[name] else text
    return kept


def _is_an_id(name: str, value: str) -> bool:
    """Whether it may be one that the agent makes up for each request, and the service sends back."""
    return len(value) >= MIN_SECRET_LENGTH and name.endswith(("id", "idempotency-key", "traceparent"))


def _relative(value: str, sent_at: int) -> str:
    form, at = _time_in(value) or ("", 0)
    return f"<hk:{form}{at - sent_at:+}>" if form and abs(at - sent_at) <= _FURTHEST else value


def _time_in(value: str) -> tuple[str, int] | None:
    """Its form, and its seconds since 1970."""
    if found := _EPOCH.fullmatch(value):
        return "ms" if found[2] else "seconds", int(found[1])
    with suppress(ValueError, OverflowError):
        if _ISO.fullmatch(value):
            return "iso", int(datetime.fromisoformat(value).timestamp())
        if value.endswith("GMT"):
            return "date", int(parsedate_to_datetime(value).replace(tzinfo=UTC).timestamp())
    return None


def moved_ahead(headers: Headers, seconds: int) -> Headers:
    """A reply's headers, as they read by a clock that is ahead of the service's."""

    def later(value: str) -> str:
        with suppress(ValueError, OverflowError):
            if found := _time_in(value):
                return _FORMS[found[0]](found[1] + seconds)
        return value

    return tuple(
        (name, later(value) if _BY_THE_CLOCK.fullmatch(name.lower()) else value) for name, value in headers
    )


def replayed(kept: Mapping[str, str], request: Request, now: float, fill: Callable[[str], str]) -> Headers:
    """The headers for a reply to `request` at the trial's date `now`."""

    def value_for(found: re.Match[str]) -> str:
        if found[3]:
            return header(request.headers, found[3]) or ""
        return _FORMS[found[1]](int(now) + int(found[2]))

    return tuple((name, _as_one_line(_MARK.sub(value_for, fill(value)))) for name, value in kept.items())


def _as_one_line(text: str) -> str:
    """A place that is filled in, such as a folder, may hold what a header cannot."""
    return re.sub(r"[^\t\x20-\x7e\x80-\xff]+", lambda found: quote(found[0], errors="replace"), text)
