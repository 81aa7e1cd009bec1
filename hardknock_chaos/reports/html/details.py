"""Each trial's timeline, output and patch, packed in batches within a budget of bytes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile

from hardknock_chaos.common.units import counted
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.reports.html import search
from hardknock_chaos.reports.html.packing import Marker, packed, sentence
from hardknock_chaos.reports.wording.findings import in_words
from hardknock_chaos.reports.wording.text import clipped, one_line, safe_lines
from hardknock_chaos.reports.wording.timeline import timeline
from hardknock_chaos.results import Trial

_BATCH = 50
_LARGEST_PART = 32_000
_SMALLEST_PART = 40
_LONGEST_LINE = 400
_LINE_OVERHEAD = 24
_LINKED, _TROUBLED, _PLAIN = 100, 6, 1
"""Shares of the budget: for a trial that the page links to, one that did not succeed, and any other."""

Line = tuple[int | None, str, str, str]


@dataclass(frozen=True)
class Batch:
    """The packed details of some trials."""

    trials: list[str]
    data: str
    terms: str
    """What a search reads, packed apart so that it need not unpack the rest."""
    cut: int
    """How many of its trials are not whole."""

    @property
    def size(self) -> int:
        return len(self.data) + len(self.terms)


@dataclass(frozen=True)
class _Text:
    """The ends of some output, and its whole size."""

    head: bytes
    tail: bytes
    size: int

    @classmethod
    def of(cls, data: bytes) -> "_Text":
        return cls(data[:_LARGEST_PART], data[-_LARGEST_PART:], len(data))

    def within(self, room: int) -> str:
        if self.size <= room:
            return _readable(self.head)
        head, tail = self.head[: room // 3], self.tail[len(self.tail) - room * 2 // 3 :]
        gap = f"[... {self.size - len(head) - len(tail):,} bytes cut ...]"
        return "\n".join(filter(None, (_readable(head), gap, _readable(tail))))


@dataclass(frozen=True)
class _Detail:
    trial: Trial
    share: int
    why: list[str]
    lines: list[Line]
    texts: list[_Text]
    terms: tuple[str, str]

    def terms_within(self, room: int) -> str:
        codes, messages = self.terms
        return f"{codes} {messages[: 2 * room]}"

    def within(self, room: int) -> dict[str, object]:
        """The trial with each part cut to `room` bytes. The timeline says most, and gets twice that."""
        lines = _lines_within(self.lines, 2 * room)
        return {
            "why": [clipped(text, room) for text in self.why if room],
            "lines": lines,
            "texts": [text.within(room) for text in self.texts],
            "cut": lines is not self.lines or any(text.size > room for text in self.texts),
        }


def batches(
    trials: Sequence[Trial],
    artifacts: Iterable[tuple[str, Artifacts]],
    linked: Collection[str],
    budget: int,
    marked: Marker,
) -> Iterator[Batch]:
    """The trials' details, packed. What one batch leaves of its budget goes to the later ones."""

    def share(trial: Trial) -> int:
        return _LINKED if trial.id in linked else _PLAIN if trial.succeeded or trial.mutant else _TROUBLED

    by_id, shares = {trial.id: trial for trial in trials}, sum(map(share, trials))
    details = (_detail(by_id[id], share(by_id[id]), each, marked) for id, each in artifacts if id in by_id)
    room = float(_LARGEST_PART)
    while batch := list(islice(details, _BATCH)):
        ours = sum(detail.share for detail in batch)
        allowed = budget * ours // shares
        result = _batch(batch, room)
        while result.size > allowed and room >= 1:
            room *= min(0.7, allowed / result.size)
            result = _batch(batch, room)
        yield result
        budget, shares = budget - result.size, shares - ours
        room = min(max(room, 1) * min(8, max(1, 0.9 * allowed / result.size)), _LARGEST_PART)


def _batch(details: Sequence[_Detail], room_per_share: float) -> Batch:
    rooms = (min(int(room_per_share * detail.share), _LARGEST_PART) for detail in details)
    fitted, terms = {}, {}
    for detail, room in zip(details, rooms, strict=True):
        usable = room if room >= _SMALLEST_PART else 0
        fitted[detail.trial.id], terms[detail.trial.id] = detail.within(usable), detail.terms_within(usable)
    return Batch(list(fitted), packed(fitted), packed(terms), sum(bool(it["cut"]) for it in fitted.values()))


def _reasons(trial: Trial) -> list[str]:
    reasons = [trial.reason]
    if (check := trial.failed_check) and not (check.name in trial.reason and check.message in trial.reason):
        reasons.append(f"The check '{check.name}' failed{check.message and ': '}{check.message}")
    reasons += [f"{in_words(name)}: {text}" for name, text in trial.explanations.items() if not trial.mutant]
    reasons += [f"It waited in real time: {trial.clock_note}"] if trial.clock_note else []
    return list(filter(None, reasons))


def _detail(trial: Trial, share: int, artifacts: Artifacts, marked: Marker) -> _Detail:
    lines = [
        (
            None if line.at_ms is None else round(line.at_ms),
            _plain(line.who),
            clipped(sentence(marked(line.text)) if line.who == "note" else _plain(line.text), _LONGEST_LINE),
            str(line.kind),
        )
        for line in timeline(artifacts.history)
    ]
    why = [sentence(marked(text)) for text in _reasons(trial)]
    texts = [_Text.of(data) for data in (artifacts.stdout, artifacts.stderr, artifacts.patch)]
    return _Detail(trial, share, why, lines, texts, search.terms(trial, artifacts.history))


def _lines_within(lines: list[Line], room: int) -> list[Line]:
    sizes = [len(line[2]) + _LINE_OVERHEAD for line in lines]
    if sum(sizes) <= room:
        return lines
    first, last = (len(list(takewhile((room // 2).__ge__, accumulate(way)))) for way in (sizes, sizes[::-1]))
    gap = (None, "...", f"{counted(len(lines) - first - last, 'line')} cut", "note")
    return [*lines[:first], gap, *lines[len(lines) - last :]]


def _plain(text: str) -> str:
    return text if text.isprintable() else one_line(text)


def _readable(data: bytes) -> str:
    text = data.decode(errors="replace")
    return text if text.replace("\n", "").isprintable() else "\n".join(safe_lines(text))
