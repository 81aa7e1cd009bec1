"""Whether a file that a stopping agent left shows signs of an interrupted write."""

import ast
import json
import posixpath
import threading
import tomllib
import warnings
from collections.abc import Callable
from xml.parsers import expat

import yaml

_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".ipynb": json.loads,
    ".jsonl": lambda text: [json.loads(line) for line in text.split("\n") if line.strip()],
    ".toml": tomllib.loads,
    ".yaml": lambda text: list(yaml.parse(text)),
    ".yml": lambda text: list(yaml.parse(text)),
    ".xml": lambda text: expat.ParserCreate().Parse(text, True),
    ".py": ast.parse,
}
_FILTERS_LOCK = threading.Lock()
"""The filters of warnings are the whole process's, and trials end in several threads."""


def damage_to(path: str, before: str, now: str) -> str | None:
    """The damage in a few words, if there is any. A missing file is passed as an empty text."""
    if now == before:
        return None
    if not now.strip():
        return "emptied" if before.strip() else None
    parse = _PARSERS.get(posixpath.splitext(path)[1])
    if parse and not _parses(parse, now) and (not before or _parses(parse, before)):
        return "malformed"
    if parse is json.loads and _parses(parse, before):
        was, has = json.loads(before), json.loads(now)
        lost_a_key = isinstance(was, dict) and isinstance(has, dict) and was.keys() - has.keys()
        return "overwritten" if lost_a_key or type(was) is not type(has) else None
    old, new = ([line.strip() for line in text.splitlines() if line.strip()] for text in (before, now))
    if not old or now.startswith(before.rstrip()):
        return None
    if before.startswith(now) or (len(new) < len(old) and old[-1] not in new):
        return "cut short"
    return "overwritten" if set(old).isdisjoint(new) and "\0" not in before else None


def _parses(parse: Callable[[str], object], text: str) -> bool:
    try:
        with _FILTERS_LOCK, warnings.catch_warnings(action="ignore"):
            parse(text)
    except (ValueError, SyntaxError, RecursionError, yaml.YAMLError, expat.ExpatError):
        return False
    return True
