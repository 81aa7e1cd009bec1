"""Lines of output. A recorded line has a mark in place of each word that may be new in every run."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from hardknock_chaos.recordings.places import UUID
from hardknock_chaos.recordings.times import ELAPSED, NOW, Times

ID, ANY = "<hk:id>", "<hk:any>"
_MOST_TRIED = 200  # lines of one shape, for a marked line
_MOST_LABEL_WORDS = 8

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])")
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_DURATION = r"(?:\d+[hm] ?)*\d+(?:\.\d+)? ?(?:[mnµu]?s|secs?|(?:milli)?seconds?)\b"
_WORD = re.compile(
    rf"(<hk:\w+>|(?i:{UUID})|\d{{4}}-\d\d-\d\d(?:[T ]{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?)?"
    rf"|\w{{3}} \w{{3}} +\d\d? {_CLOCK}(?: \S+)? \d{{4}}|\w{{3}}, \d\d \w{{3}} \d{{4}} {_CLOCK} GMT"
    rf"|{_CLOCK}|{_DURATION}|\d+\.\d+(?:e-\d+)?|[^\W_]+)"
)
_TIMED = re.compile(r"\b(?:took|in|after|time|elapsed\w*|latency\w*|duration\w*)\W{1,3}$", re.IGNORECASE)
_NAMED_A_TIMING = re.compile(r"\b(?:elapsed\w*|latency\w*|duration_\w+)\W{1,3}$", re.IGNORECASE)
_FITS = {ANY: re.compile("."), ID: re.compile(UUID, re.IGNORECASE)} | dict.fromkeys(
    (NOW, ELAPSED), re.compile(r"\d")
)

Words = list[str]


def as_shown(output: str) -> list[str]:
    """The lines that are not blank, with no colours, and each as its last carriage return left it."""
    lines = (line.rstrip().rpartition("\r")[2] for line in _ESCAPE.sub("", output).split("\n"))
    return list(filter(None, lines))


def marked(line: str, times: Times) -> str:
    """The line with a mark for each UUID, timing and reading of the trial's clock."""

    def mark(found: re.Match[str]) -> str:
        word, before = found[0], line[max(0, found.start() - 30) : found.start()]
        if word.isalpha():
            return word
        if _FITS[ID].fullmatch(word):
            return ID
        if re.fullmatch(_CLOCK, word):
            is_now = any(times.mark(f"{day} {word}") == NOW for day in times.days)
            return NOW if is_now else ELAPSED if word.startswith("0:") else word
        if re.fullmatch(_DURATION, word):  # A plain "30 seconds" may be the answer.
            return ELAPSED if re.search(r"\.|ms", word) or _TIMED.search(before) else word
        if word[0].isdigit() and _NAMED_A_TIMING.search(before):
            return ELAPSED
        return word if times.mark(word) == word else NOW

    return _WORD.sub(mark, line)


def _split(line: str) -> tuple[tuple[str, ...], Words]:
    """The line's shape, which is what stands between its words, and the words."""
    parts = _WORD.split(line)
    return tuple(parts[::2]), parts[1::2]


def _fits(ours: str, theirs: str) -> bool:
    return ours == theirs or (ours in _FITS and _FITS[ours].search(theirs) is not None)


def _by_shape(lines: Iterable[str]) -> defaultdict[tuple[str, ...], deque[tuple[str, Words]]]:
    found = defaultdict[tuple[str, ...], deque[tuple[str, Words]]](deque)
    for line in lines:
        shape, words = _split(line)
        found[shape].append((line, words))
    return found


def _without(lines: Iterable[str], counts: Counter[str]) -> list[str]:
    kept = []
    for line in lines:
        counts[line] -= 1
        if counts[line] < 0:
            kept.append(line)
    return kept


def _pair_off(wanted: Sequence[str], given: Sequence[str]) -> tuple[list[int], list[str]]:
    """The positions of the wanted lines that no given line stands for, and the given lines left over."""
    room, used, unmet = Counter(given), Counter[str](), []
    for at, line in enumerate(wanted):
        if used[line] < room[line]:
            used[line] += 1
        else:
            unmet.append(at)
    left = _without(given, used)
    marked_ones = [at for at in unmet if "<hk:" in wanted[at]]
    candidates, met, used = _by_shape(left if marked_ones else ()), set(), Counter[str]()
    # A line that fits anything must not take the match of a stricter one.
    for at in sorted(marked_ones, key=lambda at: wanted[at].count(ANY)):
        shape, words = _split(wanted[at])
        for place, (line, theirs) in enumerate(islice(queue := candidates[shape], _MOST_TRIED)):
            if all(map(_fits, words, theirs)):
                met.add(at)
                used[line] += 1
                del queue[place]
                break
    return [at for at in unmet if at not in met], _without(left, used)


def compare(wanted: Sequence[str], given: Sequence[str]) -> tuple[list[str], list[str]]:
    """The wanted lines that are missing, and the given lines that are extra. Repeats are counted."""
    unmet, extra = _pair_off(wanted, given)
    return [wanted[at] for at in unmet], extra


def in_common(recorded: Sequence[str], replayed: Sequence[str]) -> list[str]:
    """The recorded lines that were replayed. One that came with other words is kept with `ANY` for those,
    if at least half of its words are the same. So an answer with a new id still counts."""
    unmet, extra = _pair_off(recorded, replayed)
    candidates, kept = _by_shape(extra), list[str | None](recorded)
    for at in unmet:
        (shape, words), kept[at] = _split(recorded[at]), None
        for place, (_, theirs) in enumerate(islice(queue := candidates[shape], _MOST_TRIED)):
            both = [ours if _fits(ours, other) else ANY for ours, other in zip(words, theirs, strict=True)]
            if len(both) - both.count(ANY) >= len(both) / 2:
                kept[at] = "".join(gap + word for gap, word in zip(shape, [*both, ""], strict=True))
                del queue[place]
                break
    return list(filter(None, kept))


def shared_start(ours: str, theirs: str) -> tuple[int, int]:
    """How much of each line comes before the first word in which they differ."""
    pairs = zip(_WORD.split(ours), _WORD.split(theirs), strict=False)
    same = list(takewhile(lambda pair: _fits(*pair), pairs))
    return sum(len(each) for each, _ in same), sum(len(each) for _, each in same)


def was_restarted(line: str, extra: Sequence[str]) -> bool:
    """Whether the line is there, broken by a false start: `Answer: The refThe refund is made.`

    One extra line starts with its label, if it has one, and that or a later one ends with the rest."""
    parts = _WORD.split(line)
    patterns = [r".{1,40}" if part in _FITS else re.escape(part) for part in parts]
    for cut in (0, *range(3, min(len(parts), 2 * _MOST_LABEL_WORDS), 2)):
        if 2 * len("".join(parts[:cut])) > len(line):
            break
        label, rest = (
            re.compile("".join(patterns[:cut]).rstrip("\\ ")),
            re.compile("".join(patterns[cut:]) + "$"),
        )
        first = next((at for at, each in enumerate(extra) if label.match(each)), len(extra))
        if any(map(rest.search, extra[first:])):
            return True
    return False
