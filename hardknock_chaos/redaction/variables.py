"""Which values of variables are secrets, and how a URL is kept without its own."""

import os
import re
from collections.abc import Iterator

from hardknock_chaos.redaction.detection import is_secret
from hardknock_chaos.redaction.redactor import MIN_SECRET_LENGTH, REDACTED
from hardknock_chaos.redaction.sensitivity import (
    Sensitivity,
    has_a_secrets_name,
    has_a_stand_in,
    is_a_settings_name,
    is_hard_to_guess,
    label_of,
    may_hold_a_secret,
    sensitivity_of,
)

_OF_THE_SESSION = re.compile(
    r"USER(?:NAME)?|LOGNAME|HOSTNAME|SHELL|EDITOR|VISUAL|BROWSER|\w*PAGER|LESS\w*|LANG(?:UAGE)?|TZ|DISPLAY|_"
    r"|(?:OLD)?PWD|PS[0-4]|PROMPT_COMMAND|HIST\w+|(?:COLOR)?TERM|\w*_?COLORS?|TMUX(?:_PANE)?|DESKTOP_SESSION"
    r"|SSH_(?:AUTH_SOCK|CLIENT|CONNECTION|TTY)|(?:TERM|LC|XDG|GTK|QT|GDM|DBUS|WAYLAND|VIRTUAL_ENV|BASH_FUNC)_.*"
)
_EVERYDAY_VALUE = re.compile(
    r"-?\d{1,9}|true|false|yes|no|on|off|none|(?:en|dis)abled?|default|standard|production|development|staging"
    r"|testing|localhost|postgres(?:ql)?|(?:non)?interactive|critical|",
    re.IGNORECASE,
)
_PATHS = re.compile(r"(?:[~.]{0,2}/[\w./@+-]*:?)+")
_URL = re.compile(r"([a-z][\w+.-]*://)(?:([^\s/]*)@)?([^\s/?#@]*)([/?#]\S*)?", re.IGNORECASE)
_PIECE = re.compile(r"(?:([^/?&#=]*)=)?([^/?&#]+)")
_KEY_LIKE = re.compile(r"[\w+/=-]+")
_AN_ID = re.compile(r"(?:^|_)(?:(?:UU)?IDS?|SHA|HASH|COMMIT|VERSION)$", re.IGNORECASE)
_WORDS = re.compile(r"(?:[a-z]+\d?|\d{1,4})(?:[_.-](?:[a-z]+\d?|\d{1,4}))*")


def is_of_the_session(name: str) -> bool:
    """Whether a variable describes a login or a terminal, and so neither a project nor an account."""
    return _OF_THE_SESSION.fullmatch(name) is not None


def is_a_url(value: str) -> bool:
    return _URL.fullmatch(value) is not None


def sensitivity_when_passed(name: str, value: str) -> Sensitivity:
    """Of a variable of `pass_env`, which is hidden unless it is plainly harmless."""
    sensitivity = sensitivity_of(name, value)
    if sensitivity == Sensitivity.CREDENTIAL and not name.endswith("PWD"):
        return sensitivity
    is_a_path = _PATHS.fullmatch(value) and (not may_hold_a_secret(value) or os.path.exists(value))  # noqa: PTH110
    if sensitivity == Sensitivity.CREDENTIAL:
        return Sensitivity.ORDINARY if is_a_path and is_of_the_session(name) else sensitivity
    if sensitivity == Sensitivity.NAMED:
        is_harmless = is_a_settings_name(name) and value.isalpha() and len(value) < 2 * MIN_SECRET_LENGTH
    else:
        is_harmless = is_of_the_session(name) or len(value) < MIN_SECRET_LENGTH
    return (
        Sensitivity.ORDINARY if is_harmless or is_a_path or _EVERYDAY_VALUE.fullmatch(value) else sensitivity
    )


def sensitivity_in_a_file(name: str, value: str) -> Sensitivity:
    """Of a variable of `env_file`. That is mostly settings, so only a name or a shape makes a secret."""
    sensitivity = sensitivity_when_passed(name, value)
    if is_a_url(value):
        return sensitivity if has_a_secrets_name(name) else Sensitivity.ORDINARY
    is_opaque = has_a_stand_in(value) or (_KEY_LIKE.fullmatch(value) and is_hard_to_guess(value))
    is_like_a_key = is_opaque and not _AN_ID.search(name)
    return Sensitivity.ORDINARY if sensitivity == Sensitivity.UNSURE and not is_like_a_key else sensitivity


def hidden(value: str, sensitivity: Sensitivity) -> str:
    return REDACTED if sensitivity == Sensitivity.CREDENTIAL else label_of(value)


def url_without_secrets(name: str, url: str) -> str:
    """The URL with its password hidden, and each part of its path or query that may be a key."""
    found = _URL.fullmatch(url)
    assert found is not None
    scheme, login, host, rest = found.groups("")
    user, colon, _ = login.partition(":")
    if colon:
        login = f"{REDACTED if may_hold_a_secret(user) else user}:{REDACTED}"
    elif login and not _WORDS.fullmatch(login):
        login = REDACTED

    for piece, sensitivity in reversed(list(_secret_pieces(name, found))):
        rest = rest[: piece.start(2)] + hidden(piece[2], sensitivity) + rest[piece.end() :]
    return f"{scheme}{login}{'@' if login else ''}{host}{rest}"


def secrets_in_url(name: str, value: str) -> Iterator[tuple[str, Sensitivity]]:
    """If the value is an HTTP URL, what `url_without_secrets` hides of its path and query. A request has
    those parts without the rest."""
    if value.startswith("http") and (found := _URL.fullmatch(value)):
        yield from ((piece[2], sensitivity) for piece, sensitivity in _secret_pieces(name, found))


def _secret_pieces(name: str, url: re.Match[str]) -> Iterator[tuple[re.Match[str], Sensitivity]]:
    _, login, _, rest = url.groups("")
    for piece in _PIECE.finditer(rest):
        parameter, text = piece.groups("")
        is_long = len(text) >= MIN_SECRET_LENGTH
        is_last = has_a_secrets_name(name) and not login and piece.end() == len(rest.rstrip("/"))
        is_odd = has_a_secrets_name(name) or (
            any(map(str.isdigit, text)) and len(text) >= 2 * MIN_SECRET_LENGTH
        )
        is_opaque = may_hold_a_secret(text) or has_a_stand_in(text)
        if parameter and is_secret(parameter, text, "query"):
            yield piece, Sensitivity.CREDENTIAL
        elif is_opaque or (is_long and (is_last or (is_odd and not _WORDS.fullmatch(text)))):
            yield piece, sensitivity_of(name, text)
