"""Whether a file's values lie on the way from those at the start to those that the controls ended with.

A file is read as values under keys: the leaves of a document, or each line under its first word."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_Values = Mapping[str, Counter[str]]

_CHANGES_EACH_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-]\d\d:?\d\d)?)?|\d\d:\d\d:\d\d(?:[.,]\d+)?|\b1\d{9,}(?:\.\d+)?"
    r"|\b(?=[a-f-]*\d)(?=[\d-]*[a-f])[0-9a-f][0-9a-f-]{11,}\b"
)
_KEYED = re.compile(r"\W*(\w[\w./-]*)[\"']?(?:\s*[=:,;|]\s*|\s+)(.*)")
_NUMBER = r"-?\d+(?:\.\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|[^\W\d]+|\S")
_BOOKKEEPING = re.compile(
    r"(?<![a-z])(status|state|phase|stage|step|progress|cursor|offset|checkpoint|attempts?|retries|errors?"
    r"|reason|last|next|done|processed|completed?|finished|remaining|pending|pid|lock)(?![a-z])",
    re.IGNORECASE,
)
_LOG = re.compile(r"(?<![a-z])(logs?|journal|history|trace|transcript|errors?)(?![a-z])", re.IGNORECASE)
_TELLS_OF_THE_STOP = re.compile(
    r"error|fail|stop|abort|interrupt|incomplete|partial|unfinished|pending|paused|blocked|skipped|running"
    r"|progress|retry|quota|unable|could ?n.?t|can ?n?.?t\b|gave up|giving up",
    re.IGNORECASE,
)
_NOT_BEGUN = re.compile(r"pending|to.?do|idle|new|open|queued|waiting|ready", re.IGNORECASE)
_DOCUMENT = re.compile(r"report|summary|letter|essay|article|draft|readme", re.IGNORECASE)
_CLOSING = re.compile(r"\W*(end|eof|total|sum|regards|sincerely)\b", re.IGNORECASE)
_OF_RECORDS = (".csv", ".tsv", ".jsonl", ".ndjson", ".yaml", ".yml")


class WorkSoFar(NamedTuple):
    """How far a change has come. Both hold for one that is half done."""

    is_begun: bool
    is_unfinished: bool


def are_alike(texts: Sequence[str]) -> bool:
    """Whether they are the same but for times and made-up ids."""
    return len({_CHANGES_EACH_TIME.sub("0", text) for text in texts}) <= 1


def is_a_list(path: str, finished: Sequence[str]) -> bool:
    """Whether each of the file's lines stands alone, so that the first are of use without the rest."""
    if path.endswith(_OF_RECORDS) or is_bookkeeping(path):
        return True
    stem, ending = posixpath.splitext(posixpath.basename(path))
    lines = finished[0].strip().splitlines()
    has_layout = any(not line.strip() or re.match(r"\s|#|<|[=-]{3}", line) for line in lines[1:])
    if has_layout or _DOCUMENT.search(stem) or not lines or _CLOSING.match(lines[-1]):
        return False
    if stem.endswith("s") and ending in ("", ".txt"):  # as in answers.txt
        return True
    rows = lines[1:] if len(lines) > 2 else lines  # The first may be a heading.
    starts = {re.sub(r"\d+", "0", line.split()[0]) for line in rows}
    shapes = {re.sub(r"\w[\w .-]*", "a", line) for line in rows}
    return len(starts) == 1 or (len(shapes) == 1 and not any(line.endswith((".", "!", "?")) for line in rows))


def wrong_step(path: str, before: object, now: object, finished: Sequence[object]) -> str | None:
    """What in `now` is no step towards `finished`. Each is a text or a parsed document, or None if absent."""
    old, new = {} if before is None else _values(before), _values(now)
    ends = [_values(each) for each in finished]
    name, is_text = posixpath.basename(path), isinstance(now, str)
    if not is_text and new and all(ends) and not any(new.keys() & each.keys() for each in (old, *ends)):
        return None if _BOOKKEEPING.search(name) else "holding a wrong value"
    # A document may gain a key, and any file that the controls leave alone a line.
    has_fixed_keys = is_text and ends[0] != old and all(each == ends[0] for each in ends)
    for key in sorted(old.keys() | new.keys()):
        was, has, end = (each.get(key, Counter()) for each in (old, new, ends[0]))
        if _BOOKKEEPING.search(key.rpartition(".")[2] if key else name) and has:
            continue
        if has.total() < min(was.total(), *(each.get(key, Counter()).total() for each in ends)):
            return "cut short"
        if any(each.get(key, Counter()) != end for each in ends) or any("[redacted" in each for each in end):
            continue
        lost = was - has
        foreign = [value for value in has if value not in was and value not in end]
        for value in foreign:
            is_note = _LOG.search(path) or (is_text and _TELLS_OF_THE_STOP.search(f"{key} {value}"))
            if is_note and all(map(_NOT_BEGUN.search, lost)):
                continue
            if not (was or end or has_fixed_keys):
                continue
            if not any(_lies_between(each, value, last) for each in lost for last in end - was):
                return f"holding a wrong value for {key}" if key and (was or end) else "holding a wrong value"
        if lost & end and not foreign:
            return "cut short"
    return None


def is_bookkeeping(path: str) -> bool:
    """Whether a file's name says that it only tracks the work."""
    return bool(_LOG.search(path) or _BOOKKEEPING.search(posixpath.basename(path)))


def progress_of_values(path: str, before: object, now: object, finished: Sequence[object]) -> WorkSoFar:
    """How far a file has come, bookkeeping aside. With no `finished`, any change may be half of one."""
    old, new, *ends = map(_values, (before, now, *finished))
    is_begun = is_unfinished = False
    for key in () if _LOG.search(path) else set[str]().union(old, new, *ends):
        was, has, *goals = (each.get(key, Counter()) for each in (old, new, *ends))
        is_a_mark = was and all(map(_NOT_BEGUN.fullmatch, was))
        if is_a_mark or _BOOKKEEPING.search(key.rpartition(".")[2] or posixpath.basename(path)):
            continue
        if has == was:
            is_unfinished |= bool(goals) and was not in goals
        elif not goals:
            if was or not all(_TELLS_OF_THE_STOP.search(f"{key} {value}") for value in has):
                return WorkSoFar(is_begun=True, is_unfinished=True)
        elif any(each != was for each in goals) and not any("[redacted" in each for each in goals[0]):
            is_begun = True
            is_known = all(each == goals[0] for each in goals)
            is_unfinished |= has != goals[0] if is_known else has.total() < min(map(Counter.total, goals))
    return WorkSoFar(is_begun, is_unfinished)


def _lies_between(first: str, value: str, last: str) -> bool:
    """Whether each word is the first's or the last's, and each number lies between theirs."""
    tokens = [_TOKEN.findall(each) for each in (first, value, last)]
    if len(set(map(len, tokens))) > 1:
        return False
    for start, now, end in zip(*tokens, strict=True):
        if now not in (start, end):
            if not all(re.fullmatch(_NUMBER, each) for each in (start, now, end)):
                return False
            if not min(float(start), float(end)) <= float(now) <= max(float(start), float(end)):
                return False
    return True


def _values(content: object) -> _Values:
    values: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, value in _of_lines(content) if isinstance(content, str) else _leaves(content, ""):
        values[key][_CHANGES_EACH_TIME.sub("0", value)] += 1
    return dict(values)


def _of_lines(text: str) -> Iterator[tuple[str, str]]:
    for line in filter(None, map(str.strip, _CHANGES_EACH_TIME.sub("0", text).splitlines())):
        yield (found[1], found[2]) if (found := _KEYED.fullmatch(line)) else ("", line)


def _leaves(document: object, key: str) -> Iterator[tuple[str, str]]:
    """The items of a list share a key, since taking one out moves the rest."""
    if isinstance(document, dict):
        for name, value in document.items():
            yield from _leaves(value, f"{key}.{name}".lstrip("."))
    elif isinstance(document, list):
        for value in document:
            yield from _leaves(value, key)
    else:
        yield key, str(document)
