"""Finds the secrets that nobody declared: by the name of their field, or by a well-known shape."""

import json
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import lru_cache
from string import ascii_letters, digits
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, unquote_plus

from hardknock_chaos.sensitivity import TOKEN, TOKEN_PREFIXES, names_a_model

Place = Literal["field", "header", "query"]
"""A variable counts as a header, and a form as a query."""


class Found(NamedTuple):
    start: int
    end: int
    value: str
    """Without the escapes that the text has."""


class _Says(Enum):
    PASSWORD = auto()
    """It may be short, or have spaces."""
    KEY = auto()
    PERHAPS = auto()
    """The name is also used for data, so the value must look like a key."""


_PASSWORD = re.compile(
    r"(?:passw(?:or)?ds?|pass_?phrase|passcode|(?:db|user|admin|smtp|ssh)_(?:pass|pwd?))"
    r"(?:_?(?:confirm|confirmation|hash|\d))?$"
)
_KEY = re.compile(
    r"(?:secrets?(?:_(?:id|string|value))?|authorization|cookie|jwt|code_verifier|client_assertion"
    r"|(?:api|access|private|secret|subscription|license|signing|encryption|master|account|auth|app|application"
    r"|client|consumer|admin|shared)_?keys?"
    r"|(?:api|access|auth|bearer|refresh|session|security|private|id)_?tokens?)$"
)
_PERHAPS = re.compile(r"(?:token|credentials?|(?:^|_)(?:pass|pwd|auth))$")
_OUTSIDE_A_BODY = re.compile(r"(?:_key|(?:^|_)(?:signature(?:_\d+)?|sig|hmac))$")
_OF_DATA = re.compile(
    r"(?:^|_)(?:pag(?:e|ing|ination)|next|prev|previous|continuation|continue|cursor|sync|delta|resume|skip|start"
    r"|starting|progress|idempotency|cancel|[be]os|pad|unk|stop|cache|routing|partition|object|public|websocket"
    r"|sort|primary|foreign|model|has|is|use)(?:_|token)"
)
_NO_VALUE = re.compile(
    r"(?:\[|%5B)redacted.*|--[a-z-]+|<.*>|\$\{.*|\$[A-Za-z_]+|\$\(.*|\{.*\}|%\(?\w*\)?s|[*x.\u2022\s]*"
    r"|str|string|text|required|optional|true|false|none|null|undefined|include|omit|same-origin",
    re.IGNORECASE,
)
_PROSE = re.compile(r"(?:^| )(?:the|is|be|of|to|for|your|not|must|can't|or)(?: |$)", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"(?![/~.])(?=.*[A-Za-z0-9]{4})(?![A-Za-z][a-z]*$)(?![a-z_]+$)\S{12,}")
_LIKE_A_LITERAL = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![A-Za-z_]\w*[.(\[])(?![a-z]+(?:_[a-z]+)+_?\d$).{8,}")
_PLAIN_WORDS = re.compile(r"[a-z]{1,12}\d?(?:[-_][a-z]{1,12}\d?)*")
_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE)

_HINTS: tuple[str, ...] = (
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "auth",
    "cookie",
    "credential",
    "sig",
    "jwt",
    "hmac",
)
_HINTS += ("verifier", "assertion")
_IN_A_NAME = ascii_letters + digits + "_-"
_LONGEST_NAME = 64
_NAME_END = re.compile(r"[\w-]{0,40}+(?=[\"'\\=:>\]% ])", re.ASCII)
_QUOTED = re.compile(r"""["']\s*:\s*(?:"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*)')|\\+"\s*:\s*\\+"([^"\\\n]*)\\+\"""")
_PART = re.compile(r'"\r\n(?:[^\r\n]+\r\n){0,4}\r\n(.{1,8192}?)\r\n--', re.DOTALL)
_ELEMENT = re.compile(r">([^<>\n]+)</")
_PARAMETER = re.compile(r"""(?:\]|%5D)?=([^&\s"'<>\\#]*[^&\s"'<>\\#).,;])""")
_ASSIGNED = re.compile(
    r"""(?: ?= ?|: +)(?i:(?:bearer|basic|token) +)?(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'\\,;&]+))"""
)
_ARGUMENT = re.compile(r""" ([^\s"'\\]+)""")
_URL_PASSWORD = re.compile(r"://[^/:@\s\"']*:([^/\s\"']+)@")


@lru_cache(maxsize=4096)
def _what_it_says(name: str, place: Place) -> _Says | None:
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")
    if _PASSWORD.search(words):
        return _Says.PASSWORD
    if _KEY.search(words):
        return _Says.KEY
    # In a body, `signature` is a model's seal on its thinking, and `..._key` names a record.
    is_named = _PERHAPS.search(words) or (place != "field" and _OUTSIDE_A_BODY.search(words))
    return _Says.PERHAPS if is_named and not _OF_DATA.search(words) else None


def is_secret(name: str, value: str, place: Place) -> bool:
    says = _what_it_says(name, place) if len(name) <= _LONGEST_NAME else None
    if says is None or _NO_VALUE.fullmatch(value):
        return False
    if says is _Says.PERHAPS:
        return _LIKE_A_KEY.fullmatch(value) is not None and not names_a_model(value) and "://" not in value
    if " " not in value or value.startswith("-----"):
        return True
    return (says is _Says.PASSWORD or "=" in value) and not _PROSE.search(value)


def without_scheme(value: str) -> str:
    return value[found.end() :] if (found := _SCHEME.match(value)) else value


def in_headers(headers: tuple[tuple[str, str], ...]) -> Iterator[str]:
    """Cookies are left to `presented_by`, which tells a login from a preference."""
    for name, value in headers:
        if name.lower() in ("location", "link", "referer"):
            yield from (found.value for found in in_text(value))
        elif name.lower() == "set-cookie":
            if _LIKE_A_KEY.fullmatch(own := value.partition(";")[0].partition("=")[2]):
                yield own
        elif _what_it_says(name, "header") and name.lower() != "cookie":
            bare = without_scheme(value)
            if is_secret(name, bare, "header"):
                yield bare


def with_fields(value: Any, change: Callable[[str], str], name: str = "") -> Any:
    """A JSON value in which each field with a secret's name is changed. A schema of such a field is not."""
    if isinstance(value, dict):
        # As in {"name": "DB_PASSWORD", "value": ...} and {"client_secret": {"value": ...}}.
        owner = value.get("name") or value.get("key") or name
        names = {
            "value": owner if isinstance(owner, str) else "",
            "token": "" if "logprob" in value else "token",
        }
        return {key: with_fields(item, change, names.get(key, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        # As in a program's arguments.
        options = [item if isinstance(item, str) and item.startswith("--") else name for item in value]
        named = zip(value, [name, *options], strict=False)
        return [with_fields(item, change, owner) for item, owner in named]
    if isinstance(value, str) and is_secret(name, bare := without_scheme(value), "field"):
        return value.removesuffix(bare) + change(bare)
    if type(value) is int and value > 999 and _what_it_says(name, "field") is _Says.PASSWORD:
        return change(str(value))
    return value


def in_text(text: str) -> list[Found]:
    """In JSON, URLs, forms, multipart, XML, header lines and settings. In order, and with no overlap."""
    found: list[Found] = []
    for each in sorted({*_named(text), *_shaped(text)}, key=lambda each: (each.start, -each.end)):
        if not found or each.start >= found[-1].end:
            found.append(each)
    return found


def _shaped(text: str) -> Iterator[Found]:
    for prefix in TOKEN_PREFIXES:
        end = 0
        for at in _positions(prefix, text):
            if at >= end and (token := TOKEN.match(text, at)):
                end = token.end()
                if not _PLAIN_WORDS.fullmatch(token[0]):
                    yield Found(at, end, token[0])
    for url in _URL_PASSWORD.finditer(text) if "@" in text else ():
        if not _NO_VALUE.fullmatch(url[1]):
            yield Found(*url.span(1), unquote(url[1]))


def _positions(word: str, text: str) -> Iterator[int]:
    """Looking for each word is many times quicker than one pattern for them all."""
    at = text.find(word)
    while at >= 0:
        yield at
        at = text.find(word, at + len(word))


def _named(text: str) -> Iterator[Found]:
    lowered = text.encode("ascii", "replace").lower().decode()  # `str.lower` may change the length
    for hint in _HINTS:
        for at in _positions(hint, lowered) if hint in lowered else ():
            if rest := _NAME_END.match(text, at):
                lead = text[max(0, at - _LONGEST_NAME) : at]
                start = at - len(lead) + len(lead.rstrip(_IN_A_NAME))
                if _what_it_says(name := text[start : rest.end()], "header"):
                    yield from _value_of(name, text, start, rest.end())


def _value_of(name: str, text: str, start: int, end: int) -> Iterator[Found]:
    before = text[max(0, start - 6) : start]
    is_parameter = not before or before.endswith(("?", "&", "&amp;", "[", "%", "\\"))
    place: Place = "field"
    if found := _QUOTED.match(text, end):
        value = _unescaped(found[1]) if found[1] else found[found.lastindex or 0]
        if name == "token" and "logprob" in text[found.end() : found.end() + 16]:
            return
    elif (before == 'name="' and (found := _PART.match(text, end))) or (
        before.endswith("<") and (found := _ELEMENT.match(text, end))
    ):
        value = found[1]
    elif (found := _PARAMETER.match(text, end)) and (is_parameter or text.startswith("&", found.end())):
        value, place = unquote_plus(found[1]), "query"
    elif found := _ASSIGNED.match(text, end) or (_ARGUMENT.match(text, end) if name[:2] == "--" else None):
        value = found[found.lastindex or 0]
        is_variable = name.isupper() and text[end] == "=" and not re.search(r"[(\[]|^\$", value)
        is_header = "-" in name and name[0] != "-" and not value.isalpha()
        place = "header" if is_variable or is_header else "field"
        # Source code and test logs are full of `password=password` and `PASS: test_1`.
        is_setting = is_variable or (is_header and len(value) >= 8) or _LIKE_A_LITERAL.fullmatch(value)
        if not is_setting or name.lower() in ("pass", "cookie", "set-cookie"):
            return
    else:
        return
    if is_secret(name, bare := without_scheme(value), place):
        first, last = found.span(found.lastindex or 0)
        yield Found(first + len(value) - len(bare), last, bare)


def _unescaped(spelt: str) -> str:
    try:
        return str(json.loads(f'"{spelt}"'))
    except ValueError:
        return spelt
