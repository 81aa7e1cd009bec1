"""Finds the secrets that nobody declared: by the name of their field, or by a well-known shape."""

import json
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from string import ascii_letters, digits
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote, unquote_plus

from hardknock_chaos.redaction.sensitivity import TOKEN, TOKEN_PREFIXES, looks_random, names_a_model

Place = Literal["field", "header", "query"]
"""Where a name stands. A variable counts as a header, and a form as a query."""


class Found(NamedTuple):
    """A secret, and where it stands in a text."""

    start: int
    end: int
    value: str
    """Without the escapes that the text has."""


class _NameKind(Enum):
    PASSWORD = auto()
    """It may be short, or have spaces."""
    KEY = auto()
    PERHAPS = auto()
    """The name is also used for data, so the value must look like a key."""
    SELDOM = auto()
    """The name is mostly used for data, so the value must be long and random."""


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
_SELDOM = re.compile(r"(?:^|_)(?:tokens|(?<!mcp_)j?session_?(?:id|key)|phpsessid)$")
_OAUTH_CODE = re.compile(r"(?:auth_|authorization_|device_)?code")
_OF_DATA = re.compile(
    r"(?:^|_)(?:pag(?:e|ing|ination)|next|prev|previous|continuation|continue|cursor|sync|delta|resume|skip|start"
    r"|starting|progress|idempotency|cancel|[be]os|pad|unk|stop|cache|routing|partition|object|public|websocket"
    r"|sort|primary|foreign|model|has|is|use)(?:_|token)"
)
_NO_VALUE = re.compile(
    r"(?:\[|%5B)redacted.*|--[a-z-]+|<.*>|\$\{.*|\$[A-Za-z_]+\d?|\$\d|\$\(.*|\{.*\}|%\(?\w*\)?s|[*x.\u2022\s]*"
    r"|str|string|text|required|optional|true|false|none|null|undefined|include|omit|same-origin"
    r"|your[-_].*|.*(?:\.\.\.|\u2026|\*\*\*|XXXX)|token|api[-_]keys?|\.[a-z_.]+",
    re.IGNORECASE,
)
_PROSE = re.compile(r"(?:^| )(?:the|is|be|of|to|for|your|not|must|can't|or)(?: |$)", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"(?![/~.])(?=.*[A-Za-z0-9]{4})(?![A-Za-z][a-z]*$)(?![a-z_]+$)\S{12,}")
_LIKE_A_LITERAL = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![A-Za-z_]\w*[.(\[])(?![a-z]+(?:_[a-z]+)+_?\d$).{8,}")
_LONG_AND_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=:%-]{20,}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PLAIN_WORDS = re.compile(r"[a-z]{1,12}\d?(?:[-_][a-z]{1,12}\d?)*")
_EXPRESSION = re.compile(
    r"[$*&@!=<>{`~-].*|[\w.?!-]*[(\[{<].*|.*[:)\]}>`]|[A-Za-z_]\w*(?:(?:[?!]?\.|::|->|\|)[A-Za-z_]\w*)+[!?.]?"
)
_CALL_OR_LOOKUP = re.compile(
    r"\$\{|\$\w+$|(?:self|this|settings|config|process|os)\.|[\w.]+[(\[](?:[\w.]*[)\]]*)$"
)
_IDENTIFIER = re.compile(
    r"_*[a-z]+\d*(?:_+[a-z]+\d*|_\d{1,3})+|_*[A-Z]+\d*(?:_+[A-Z]+\d*|_\d{1,3})+|_\w+|u?(?:int|float|bytes)\d+"
    r"|(?:[a-z]++\d*+)?(?:[A-Z]++[a-z]{2,}+\d*+|[A-Z]++[a-z]?\d++)+(?<=[a-z]{2})"
)
_NAME_OF_A_SECRET = re.compile(r"(?:[a-z]+_)*(?:pass(?:word)?|secret|token|key)\d?", re.IGNORECASE)
_TEMPLATE = re.compile(r"\$\{|\$\(|\{\w*\}|\{\{|%s|%\(")
_KEY_MATERIAL = re.compile(r"-----BEGIN [A-Z ]+-----(?:\s|\\+[rn])*[A-Za-z0-9+/]{16}(?:[\w+/=\s]|\\+[rn/])*")
_SCHEME = re.compile(r"(?:bearer|basic|token) +", re.IGNORECASE)

_HINTS = (
    *("pass", "pwd", "secret", "token", "key", "auth", "cookie", "credential"),
    *("sig", "jwt", "hmac", "verifier", "assertion", "sess", "code="),
)
"""The name of a secret has one of these in it."""
_IN_A_NAME = ascii_letters + digits + "_-"
_MAX_NAME_LENGTH = 64
_NAME_END = re.compile(r"[\w-]{0,40}+(?=[\"'\\=:>\]% ])", re.ASCII)
_QUOTED = re.compile(r"""["']\s*:\s*(?:"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*)')|\\+"\s*:\s*\\+"([^"\\\n]*)\\+\"""")
_LIST = re.compile(r"""\\*["']\s*:\s*\[((?:\s*+\\*+["'][^"'\\\n]*+\\*+["']\s*+,?)++)""")
_ITEM = re.compile(r"""["']([^"'\\\n]*)\\*["']""")
_PART = re.compile(r'"\r\n(?:[^\r\n]+\r\n){0,4}\r\n(.{1,8192}?)\r\n--', re.DOTALL)
_ELEMENT = re.compile(r"(?: [^<>\n]{1,300})?>([^<>\n]+)</")
_PARAMETER = re.compile(r"""(?:\]|%5D)?=([^&\s"'<>\\#]*[^&\s"'<>\\#).,;])""")
_ASSIGNED = re.compile(
    r"""(?: ?= ?|: +)(?i:(?:bearer|basic|token) +)?(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'\\,;&]+))"""
)
_LITERAL = re.compile(  # after a name, which may be a subscript or have a type
    r"""(?:\\*["']\])?(?: *(?::=|=>|={1,3}|:)|: *[\w.&|\[\] ]{1,40}=) *"""
    r"""[bru]?("{3}|'{3}|\\*["'])(?![ +,.;)])((?:(?!\1)(?:[^\n\\]|\\[^\nn"'])){1,200})\1"""
)
_SETTING = re.compile(
    r"""^[ \t-]*(?:export )?([\w.-]{1,64}) *[:=] *"""
    r"""(?![!&*|>\[{"'#/~]|(?:yes|no|on|off|inherit)\s*$)(\S+)(?: +#.*|\s*)$""",
    re.MULTILINE,
)
_ALL_YAML = re.compile(r"(?:---\n)?(?:[ \t]*+(?:[\w.-]++:(?: .*+)?|- .*+)(?:\n++|\Z)){2,}+")
_ARGUMENT = re.compile(r""" ([^\s"'\\]+)""")
_WEBHOOKS = {
    "hooks.slack.com": re.compile(r"[\w.]+(?:\\?/\w+){3,4}\\?/(\w{16,})"),
    "webhooks": re.compile(r"webhooks\\?/\d{15,}\\?/([\w-]{24,})"),  # Discord's
}
_WORDS_OF_A_COMMAND = r"(?:[^\n;|&]|\\\n){0,400}?"
_COMMAND_PASSWORDS = {
    "curl ": re.compile(
        rf"""curl{_WORDS_OF_A_COMMAND} (?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =])\\?["']?"""
        r"""[\w.@/${}-]*:([^\s"'\\;`]+)"""
    ),
    "sshpass": re.compile(r"""sshpass +-p ?\\?["']?([^\s"'\\;`]+)"""),
    "machine ": re.compile(r"machine \S+\s+login \S+\s+password +([^\s\"'\\]+)"),  # .netrc
    "PASSWORD '": re.compile(r"PASSWORD '([^'\n\\]+)'"),  # SQL
    "IDENTIFIED ": re.compile(r"IDENTIFIED (?:WITH \w+ )?BY '([^'\n\\]+)'"),
    "ENV ": re.compile(r"ENV \w*(?:PASSWORD|SECRET|API_KEY|TOKEN) +\"?([^\s\"'\\]+)"),  # a Dockerfile
    "etPassword(": re.compile(r"""etPassword\(\\?["']([^"'\n\\]+)\\?["']\)"""),
    "et_password(": re.compile(r"""et_password\(\\?["']([^"'\n\\]+)\\?["']\)"""),
    "mysql": re.compile(
        rf"""mysql(?:dump|admin)?(?= ){_WORDS_OF_A_COMMAND} -p(?!\d+:\d)\\?["']?([^\s"'\\;`]+)"""
    ),
}
_URL_PASSWORD = re.compile(r"://[^/:@\s\"']*:([^/\s\"']+)@")
_MAX_SHORT_TEXT = 256
_CLUES = re.compile("|".join(map(re.escape, [*TOKEN_PREFIXES, *_WEBHOOKS, *_COMMAND_PASSWORDS, "@"])))
_ANY_HINT = re.compile("|".join(_HINTS))


@lru_cache(maxsize=4096)
def _kind_of_name(name: str, place: Place) -> _NameKind | None:
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")
    if _PASSWORD.search(words):
        return _NameKind.PASSWORD
    if _KEY.search(words):
        return _NameKind.KEY
    # In a body, `signature` is a model's seal on its thinking, and `..._key` names a record.
    is_named = _PERHAPS.search(words) or (place != "field" and _OUTSIDE_A_BODY.search(words))
    if _OF_DATA.search(words):
        return None
    if is_named:
        return _NameKind.PERHAPS
    is_seldom = _SELDOM.search(words) or (place != "field" and _OAUTH_CODE.fullmatch(words))
    return _NameKind.SELDOM if is_seldom else None


def is_secret(name: str, value: str, place: Place) -> bool:
    kind = _kind_of_name(name, place) if len(name) <= _MAX_NAME_LENGTH else None
    if kind is None or _NO_VALUE.fullmatch(value):
        return False
    if kind is _NameKind.SELDOM:
        # A session with a UUID is as a rule a conversation.
        if not _LONG_AND_RANDOM.fullmatch(value) or ("sess" in name.lower() and _UUID.search(value)):
            return False
        return looks_random(value) or not (value.islower() or value.isupper() or _IDENTIFIER.fullmatch(value))
    if kind is _NameKind.PERHAPS:
        return _LIKE_A_KEY.fullmatch(value) is not None and not names_a_model(value) and "://" not in value
    if _TEMPLATE.search(value):
        return False
    if " " not in value or value.startswith("-----"):
        return True
    return (kind is _NameKind.PASSWORD or "=" in value) and not _PROSE.search(value)


def without_scheme(value: str) -> str:
    return value[found.end() :] if (found := _SCHEME.match(value)) else value


def in_headers(headers: tuple[tuple[str, str], ...]) -> Iterator[str]:
    """The secrets in headers. `Cookie` is left to `presented_by`, which tells a login from a preference."""
    for name, value in headers:
        if name.lower() in ("location", "link", "referer"):
            yield from (found.value for found in in_text(value))
        elif name.lower() == "set-cookie":
            if _LIKE_A_KEY.fullmatch(own := value.partition(";")[0].partition("=")[2]):
                yield own
        elif _kind_of_name(name, "header") and name.lower() != "cookie":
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
            "tokens": "" if "token_logprobs" in value else "tokens",
        }
        return {key: with_fields(item, change, names.get(key, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        # As in a program's arguments.
        options = [item if isinstance(item, str) and item.startswith("--") else name for item in value]
        named = zip(value, [name, *options], strict=False)
        return [with_fields(item, change, owner) for item, owner in named]
    if isinstance(value, str) and is_secret(name, bare := without_scheme(value), "field"):
        return value.removesuffix(bare) + change(bare)
    if type(value) is int and value > 999 and _kind_of_name(name, "field") is _NameKind.PASSWORD:
        return change(str(value))
    return value


def in_text(text: str, *, literals: bool = False) -> list[Found]:
    """The secrets in JSON, URLs, forms, multipart, XML, headers and settings, in order and with no overlap.

    With `literals`, also in source code, where one may as well be a test's made-up password."""
    if len(text) <= _MAX_SHORT_TEXT and not _has_a_clue(text):
        return []
    settings = in_settings(text) if is_all_yaml(text) else ()
    return _in_order({*_named(text, literals), *_shaped(text), *_unnamed_passwords(text), *settings})


def _has_a_clue(text: str) -> bool:
    """Whether any search of `in_text` could begin. On a short text, that is quicker than running each."""
    return bool(_CLUES.search(text) or _ANY_HINT.search(text.lower())) or is_all_yaml(text)


def is_all_yaml(text: str) -> bool:
    return _ALL_YAML.fullmatch(text) is not None


def in_settings(text: str) -> list[Found]:
    """The secrets in YAML, INI and the like, where a bare word after a name is a value and not code."""
    lines = (each for each in _SETTING.finditer(text) if is_secret(each[1], each[2], "field"))
    return [Found(*each.span(2), each[2]) for each in lines if not _names_a_secret(each[2])]


def by_shape(text: str) -> list[Found]:
    """As `in_text`, but only the well-known tokens."""
    return _in_order(set(_shaped(text)))


def _in_order(candidates: set[Found]) -> list[Found]:
    found: list[Found] = []
    for each in sorted(candidates, key=lambda each: (each.start, -each.end)):
        if not found or each.start >= found[-1].end:
            found.append(each)
    return found


def _shaped(text: str) -> Iterator[Found]:
    possible = _prefixes_for(has_hyphen="-" in text, has_underscore="_" in text)
    for prefix in filter(text.__contains__, possible):
        end = 0
        for at in _positions(prefix, text):
            token = TOKEN.match(text, at) if at >= end else None
            # A program that reads keys has their first line, and no more.
            if token and prefix.startswith("-"):
                token = _KEY_MATERIAL.match(text, at, token.end())
            if token:
                end = token.end()
                if not _is_made_up(token[0], prefix):
                    yield Found(at, end, token[0])
    yield from (each for each in _after(_WEBHOOKS, text) if not _is_made_up(each.value, ""))


@cache
def _prefixes_for(*, has_hyphen: bool, has_underscore: bool) -> list[str]:
    """Most have one of the two, and one character is far quicker to look for than a word."""
    return [
        each
        for each in TOKEN_PREFIXES
        if (has_hyphen or "-" not in each) and (has_underscore or "_" not in each)
    ]


def _after(patterns: dict[str, re.Pattern[str]], text: str) -> Iterator[Found]:
    """Each pattern is tried where its word is."""
    for word, pattern in patterns.items():
        for at in _positions(word, text) if word in text else ():
            if found := pattern.match(text, at):
                yield Found(*found.span(1), found[1])


def _is_made_up(token: str, prefix: str) -> bool:
    """Whether it is a name in code, or an example, that only starts as a token does."""
    rest = token.removeprefix(prefix)
    is_name = _PLAIN_WORDS.fullmatch(token) or (_IDENTIFIER.fullmatch(token) and not looks_random(rest))
    return bool(is_name) or token.endswith("EXAMPLE") or len(set(rest[-16:])) == 1


def _unnamed_passwords(text: str) -> Iterator[Found]:
    """The passwords in commands, statements and URLs."""
    yield from (each for each in _after(_COMMAND_PASSWORDS, text) if not _is_a_placeholder(each.value))
    for url in _URL_PASSWORD.finditer(text) if "@" in text else ():
        if not _is_a_placeholder(url[1]):
            yield Found(*url.span(1), unquote(url[1]))


def _is_a_placeholder(value: str) -> bool:
    return bool(_NO_VALUE.fullmatch(value) or _TEMPLATE.search(value)) or _names_a_secret(value)


def _positions(word: str, text: str) -> Iterator[int]:
    """Looking for each word is many times quicker than one pattern for them all."""
    at = text.find(word)
    while at >= 0:
        yield at
        at = text.find(word, at + len(word))


def _named(text: str, literals: bool) -> Iterator[Found]:
    lowered = text.encode("ascii", "replace").lower().decode()  # `str.lower` may change the length
    for hint in _HINTS:
        for at in _positions(hint, lowered) if hint in lowered else ():
            if rest := _NAME_END.match(text, at):
                lead = text[max(0, at - _MAX_NAME_LENGTH) : at]
                start = at - len(lead) + len(lead.rstrip(_IN_A_NAME))
                if _kind_of_name(name := text[start : rest.end()], "header"):
                    yield from _value_of(name, text, start, rest.end())
                    yield from _items_of(name, text, rest.end())
                    if literals and (found := _LITERAL.match(text, rest.end())):
                        yield from _literal_of(name, found)


def _literal_of(name: str, found: re.Match[str]) -> Iterator[Found]:
    """Code also keeps the names of variables and headers, and the labels of forms, under such a name."""
    bare = without_scheme(found[2])
    as_a_name = re.sub(r"^[Xx]-.*-| ", "_", bare.rstrip(": ")).strip("_")
    is_a_name = _names_a_secret(as_a_name) or _SCHEME.fullmatch(f"{bare} ")
    if is_secret(name, bare, "field") and not is_a_name:
        yield Found(found.end(2) - len(bare), found.end(2), bare)


def _items_of(name: str, text: str, end: int) -> Iterator[Found]:
    for item in _ITEM.finditer(text, *found.span(1)) if (found := _LIST.match(text, end)) else ():
        # A list under a password's name is as often one of rules or errors.
        if _LIKE_A_LITERAL.fullmatch(item[1]) and is_secret(name, item[1], "field"):
            yield Found(*item.span(1), item[1])


def _value_of(name: str, text: str, start: int, end: int) -> Iterator[Found]:
    before = text[max(0, start - 6) : start]
    is_parameter = not before or before.endswith(("?", "&", "&amp;", "[", "%", "\\"))
    place: Place = "field"
    if found := _QUOTED.match(text, end):
        value = _unescaped(found[1]) if found[1] else found[found.lastindex or 0]
        if name == "token" and "logprob" in text[found.end() : found.end() + 16]:
            return
    elif (before == 'name="' and (found := _PART.match(text, end))) or (
        before.endswith(("<", ":")) and (found := _ELEMENT.match(text, end))
    ):
        value = found[1]
    elif (found := _PARAMETER.match(text, end)) and (is_parameter or text.startswith("&", found.end())):
        value, place = unquote_plus(found[1]), "query"
        is_in_a_query = before.endswith(("?", "&")) or text.startswith("&", found.end())
        if not is_in_a_query and (_CALL_OR_LOOKUP.match(found[1]) or _names_a_secret(value)):
            return
    elif found := _ASSIGNED.match(text, end) or (_ARGUMENT.match(text, end) if name[:2] == "--" else None):
        value = found[found.lastindex or 0]
        is_variable = name.isupper() and text[end] == "=" and not re.search(r"[(\[]|^\$", value)
        is_header = "-" in name and name[0] != "-" and not value.isalpha()
        place = "header" if is_variable or is_header else "field"
        # Source code and test logs are full of `password=password` and `PASS: test_1`.
        is_setting = is_variable or (is_header and len(value) >= 8) or _LIKE_A_LITERAL.fullmatch(value)
        if not is_setting or name.lower() in ("pass", "cookie", "set-cookie") or _is_code(name, found, value):
            return
    else:
        return
    if is_secret(name, bare := without_scheme(value), place):
        first, last = found.span(found.lastindex or 0)
        yield Found(first + len(value) - len(bare), last, bare)


def _is_code(name: str, assigned: re.Match[str], value: str) -> bool:
    """Whether it is an annotation, an expression or a test's literal, and no setting."""
    text = assigned.string
    is_quoted = assigned[0].endswith(("'", '"'))
    ends_an_argument = text.startswith((",", ")"), assigned.end())
    is_setting = "-" in name or (name.isupper() and assigned[0][0] == "=" and not ends_an_argument)
    if is_quoted:
        return not is_setting and (assigned[0][0] != ":" or ends_an_argument) and not looks_random(value)
    if _EXPRESSION.fullmatch(value):
        # A generated password may have any punctuation.
        return not (is_setting or looks_random(value)) or _CALL_OR_LOOKUP.match(value) is not None
    return _names_a_secret(value) or (not is_setting and _IDENTIFIER.fullmatch(value) is not None)


def _names_a_secret(value: str) -> bool:
    """Whether a value is only the name of a variable or a placeholder, such as `db_password`."""
    return _NAME_OF_A_SECRET.fullmatch(value) is not None


def _unescaped(spelt: str) -> str:
    try:
        return str(json.loads(f'"{spelt}"'))
    except ValueError:
        return spelt
