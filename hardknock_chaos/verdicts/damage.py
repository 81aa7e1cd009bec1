"""Whether a file that a stopping agent left is damaged, or is on its way to what the controls made of it."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Sequence
from xml.parsers import expat

import yaml

from hardknock_chaos.common.python_source import parse_python
from hardknock_chaos.verdicts.progress import (
    WorkSoFar,
    are_alike,
    is_a_list,
    is_bookkeeping,
    progress_of_values,
    wrong_step,
)

_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".ipynb": json.loads,
    ".jsonl": lambda text: [json.loads(line) for line in text.split("\n") if line.strip()],
    ".toml": tomllib.loads,
    ".yaml": lambda text: list(yaml.parse(text)),
    ".yml": lambda text: list(yaml.parse(text)),
    ".xml": lambda text: expat.ParserCreate().Parse(text, True),
    ".py": parse_python,
}
_PAIRS = (("{", "}"), ("<html", "</html"), ("<svg", "</svg"))


def damage_to(path: str, before: str, now: str, finished: Sequence[str] = ()) -> str | None:
    """The damage in a few words, if there is any. A missing file is passed as an empty text.

    `finished` has the file as each passing control left it, if that is known."""
    if now == before or (now and now in finished):
        return None
    if not now.strip():
        return "emptied" if before.strip() else None
    parse = _PARSERS.get(posixpath.splitext(path)[1])
    models = [before] if before else finished
    if parse and not _parses(parse, now):
        if all(_parses(parse, each) for each in models):
            return "malformed"
        parse = None
    if finished and not parse and _breaks_off(now, finished):
        return "cut short"
    if not finished or "\0" in before + now:
        return _without_controls(before, now, parse)
    if all(each.startswith(now) for each in finished) and not before and not is_a_list(path, finished):
        return "half written"
    old, new, *ends = (_read(parse, text) for text in (before, now, *finished))
    if wrong := wrong_step(path, old if before else None, new, ends):
        return wrong
    # Where the controls differ, few values are known.
    return None if are_alike(finished) else _without_controls(before, now, parse)


def progress_of(path: str, before: str, now: str, finished: Sequence[str]) -> WorkSoFar:
    """How far a file that was there at the start has come towards `finished`, if that is known."""
    if "\0" in before + now:
        counts = not is_bookkeeping(path)
        return WorkSoFar(counts and now != before, counts and now not in finished)
    if now == before and not finished:
        return WorkSoFar(is_begun=False, is_unfinished=not is_bookkeeping(path))
    parse = _PARSERS.get(posixpath.splitext(path)[1])
    old, new, *ends = (_read(parse, text) for text in (before, now, *finished))
    return progress_of_values(path, old, new, ends)


def _read(parse: Callable[[str], object] | None, text: str) -> object:
    """The document, for JSON or TOML that parses, and else the text."""
    return parse(text) if parse and parse in (json.loads, tomllib.loads) and _parses(parse, text) else text


def _breaks_off(now: str, finished: Sequence[str]) -> bool:
    """Whether it ends in the middle of a line or of a block, where no control's does."""
    if "\0" in now:
        return any(each.startswith(now) for each in finished)
    for opening, closing in _PAIRS:
        if now.count(opening) > now.count(closing) and all(
            each.count(opening) == each.count(closing) > 0 for each in finished
        ):
            return True
    if now.endswith("\n") or any(re.match(r"\r?\n|$", each.removeprefix(now)) for each in finished):
        return False
    return any(each.startswith(now) for each in finished) or (
        not are_alike(finished) and all(each.endswith("\n") for each in finished)
    )


def _without_controls(before: str, now: str, parse: Callable[[str], object] | None) -> str | None:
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
        parse(text)
    except (ValueError, SyntaxError, RecursionError, yaml.YAMLError, expat.ExpatError):
        return False
    return True
