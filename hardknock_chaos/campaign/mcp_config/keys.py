"""Finds the keys that are written in an MCP configuration file."""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from hardknock_chaos.campaign.mcp_config.placeholders import has_placeholder
from hardknock_chaos.redaction.detection import in_text, is_secret, without_scheme
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.redaction.sensitivity import Sensitivity, looks_random, sensitivity_of

_NAMED = re.compile(r"-{0,2}([\w.-]+)(?:=|:(?!//) *)(.+)", re.DOTALL)
_RANDOM_WORD = re.compile(r"[\w+=.~%-]{20,}")
_NO_KEY = re.compile(r"[A-Z]+(?:_[A-Z]+)+|\d{1,7}|-.*|[.~]*/.*")  # a variable, a number, an option or a path


def keys_in(value: Any) -> list[str]:
    """The keys in a document, or in any part of one."""
    found: list[str] = []
    _with_texts(value, lambda name, text: found.extend(_keys(name, text)))
    return found


def without_keys(value: Any) -> Any:
    """A document, or any part of one, with its keys masked."""

    def masked(name: str, text: str) -> str:
        for key in sorted(_keys(name, text), key=len, reverse=True):
            text = text.replace(key, REDACTED)
        return text

    return _with_texts(value, masked)


def _with_texts(value: Any, change: Callable[[str, str], object], name: str = "") -> Any:
    """Each text is named by its key or, in a list, by the option before it."""
    if isinstance(value, dict):
        return {key: _with_texts(item, change, key) for key, item in value.items()}
    if isinstance(value, list | tuple):
        names = ["", *(each[1:] if isinstance(each, str) and each[:1] == "-" else "" for each in value)]
        return type(value)(_with_texts(item, change, own) for own, item in zip(names, value, strict=False))
    return change(name, value) if isinstance(value, str) else value


def _keys(name: str, text: str) -> Iterator[str]:
    found = [each.value for each in in_text(text)]
    if named := _NAMED.fullmatch(text):
        found += _keys(*named.groups())
    elif "://" in text:  # A key may be any part of the path, or a parameter of any name.
        parts = re.split(r"[/?&#]", text.partition("://")[2])[1:]
        found += (word for part in parts if _is_random(word := part.split("=", 1)[-1]))
        found += re.findall(r"://[^/:@]*:([^/]+)@", text)
        found += map(unquote, list(found))
    else:
        bare = without_scheme(text)
        is_named = is_secret(name, bare, "header") or sensitivity_of(name, bare) == Sensitivity.CREDENTIAL
        is_a_path = bare.startswith("/") and not looks_random(bare)
        is_plain = _NO_KEY.fullmatch(bare) and (is_a_path or not looks_random(bare))
        found += [bare] if _is_random(bare) or (is_named and not is_plain) else []
    return (each for each in found if each and not has_placeholder(each))


def _is_random(word: str) -> bool:
    return _RANDOM_WORD.fullmatch(word) is not None and looks_random(word)
