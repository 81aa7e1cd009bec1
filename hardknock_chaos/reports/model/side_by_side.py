"""Two trials side by side. The terminal, the page and `compare --json` all show this, and add nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

from hardknock_chaos.analysis.side_by_side import endings
from hardknock_chaos.analysis.side_by_side.alignment import Alignment, StepDifference, TakenStep, align
from hardknock_chaos.evidence.artifacts import Artifacts
from hardknock_chaos.reports.wording import side_by_side as wording
from hardknock_chaos.reports.wording.text import clipped, one_line
from hardknock_chaos.reports.wording.trials import verdict_word
from hardknock_chaos.results import RunResult, Trial

_BEFORE_A_MARK, _AFTER_A_MARK = 2, 2
_OTHER_DIFFERENCES = 6
_LINES, _LONGEST_LINE = 6, 200


@dataclass(frozen=True)
class ComparedTrial:
    """One of the two trials, with its run."""

    trial: Trial
    artifacts: Artifacts
    result: RunResult


@dataclass(frozen=True)
class SideHeading:
    """What stands above a trial's column."""

    trial: str
    run: str
    verdict: str
    condition: str


@dataclass(frozen=True)
class SideText:
    """One trial's side of a row."""

    lines: Sequence[str]
    service: str | None = None
    step: int | None = None


@dataclass(frozen=True)
class SideRow:
    """One step, or one part of how the trials ended."""

    first: SideText | None
    second: SideText | None
    differs: bool
    label: str = ""
    """The part of the ending, or for a step the label of the `MarkedDifference` that points to it."""
    differences: Sequence[StepDifference] = ()


@dataclass(frozen=True)
class FoldedSteps:
    """Steps that are left out."""

    folded: int
    text: str


@dataclass(frozen=True)
class MarkedDifference:
    """A difference that the reader should see first."""

    kind: str
    """`first`, `fault` or `agent`."""
    label: str
    text: str


@dataclass(frozen=True)
class SideBySide:
    """The comparison of two trials."""

    first: SideHeading
    second: SideHeading
    differs: bool
    notes: Sequence[str]
    marks: Sequence[MarkedDifference]
    steps: Sequence[SideRow | FoldedSteps]
    ending: Sequence[SideRow]


def side_by_side(first: ComparedTrial, second: ComparedTrial, *, full: bool = False) -> SideBySide:
    alignment = align(first.artifacts.history, second.artifacts.history)
    names = wording.names(first.trial, second.trial)
    marks = list(_marks(alignment, names, first, second))
    ending = list(_ending(first, second, full))
    ends_otherwise = any(row.differs for row in ending)
    notes = [
        *wording.mismatches(first.trial, second.trial, first.result.run, second.result.run),
        *wording.likeness(alignment, ends_otherwise=ends_otherwise),
    ]
    labels = {
        at: ", and ".join(mark.label for _, mark in own).capitalize()
        for at, own in groupby(marks, lambda it: it[0])
    }
    return SideBySide(
        first=_heading(first, second),
        second=_heading(second, first),
        differs=bool(marks) or ends_otherwise,
        notes=[one_line(each) for each in notes],
        marks=[mark for _, mark in marks],
        steps=list(_steps(alignment, labels, full)),
        ending=ending,
    )


def _heading(own: ComparedTrial, other: ComparedTrial) -> SideHeading:
    said = wording.setting(own.trial, other.trial, own.result.envelopes)
    return SideHeading(own.trial.id, own.result.run, verdict_word(own.trial)[0], one_line(said))


def _marks(
    alignment: Alignment, names: wording.Names, first: ComparedTrial, second: ComparedTrial
) -> Iterator[tuple[int, MarkedDifference]]:
    rows, at = alignment.rows, alignment.first_difference
    fault, act = alignment.first_fault, alignment.first_act
    ends = first.artifacts.history.last_exit(), second.artifacts.history.last_exit()
    found = []
    if at is not None and at != fault and (at != act or rows[at].differences[0] == "reply"):
        is_met = rows[at].differences[0] == "reply"
        said = wording.reply(rows[at], names) if is_met else wording.act(rows, at, names, ends)
        found.append((at, "first", said))
    if fault is not None:
        found.append((fault, "fault", wording.fault(rows[fault], names)))
    if act is not None:
        found.append((act, "agent", wording.act(rows, act, names, ends)))
    for number, (position, kind, said) in enumerate(sorted(found, key=lambda it: it[0])):
        yield position, MarkedDifference(kind, wording.label(kind, is_first=not number), one_line(said))


def _steps(alignment: Alignment, labels: dict[int, str], full: bool) -> Iterator[SideRow | FoldedSteps]:
    rows = alignment.rows
    changes = (
        at
        for at, row in enumerate(rows)
        if row.differences and at not in labels and row.differences != rows[at - 1].differences
    )
    near = {at for mark in labels for at in range(mark - _BEFORE_A_MARK, mark + _AFTER_A_MARK + 1)}
    shown = {0, len(rows) - 1, *near, *islice(changes, _OTHER_DIFFERENCES)}
    for is_shown, group in groupby(range(len(rows)), lambda at: full or at in shown):
        run = list(group)
        if not is_shown and run[1:]:
            yield FoldedSteps(len(run), wording.fold([rows[at] for at in run]))
            continue
        for at in run:
            row = rows[at]
            ours, theirs = (_cell(step, row.differences, full) if step else None for step in row.sides)
            yield SideRow(ours, theirs, bool(row.differences), labels.get(at, ""), row.differences)


def _cell(step: TakenStep, differences: Sequence[StepDifference], full: bool) -> SideText:
    lines, request = _within(list(wording.step_lines(step, differences)), full), step.request
    return SideText(lines, request.service, request.step) if request else SideText(lines)


def _ending(first: ComparedTrial, second: ComparedTrial, full: bool) -> Iterator[SideRow]:
    def row(label: str, ours: Sequence[str], theirs: Sequence[str], *, differs: bool) -> SideRow:
        return SideRow(
            SideText(_within(ours, full)), SideText(_within(theirs, full)), differs, one_line(label)
        )

    one, other = first.artifacts, second.artifacts
    verdicts = [wording.verdict(each.trial) for each in (first, second)]
    differs = (first.trial.verdict, first.trial.cause) != (second.trial.verdict, second.trial.cause)
    yield row("Verdict", verdicts[:1], verdicts[1:], differs=differs)
    exits = [wording.ending(each.history.last_exit()) for each in (one, other)]
    yield row("Exit", exits[:1], exits[1:], differs=exits[0] != exits[1])
    for name, our, their in endings.checks(one.history, other.history):
        if not (our and their and our.outcome == their.outcome == "accepted"):
            said = wording.check(name, our), wording.check(name, their)
            yield row("Check", *said, differs=any(endings.unshared(*said)))
    texts = {
        "Output": [endings.output_lines(each.stdout) for each in (one, other)],
        "Error output": [endings.output_lines(each.stderr) for each in (one, other)],
        "Patch": [list(endings.patch_lines(each.patch)) for each in (one, other)],
    }
    for label, whole in texts.items():
        if any(whole):
            own = endings.unshared(*whole)
            sides = [wording.own_lines(*it, differs=any(own)) for it in zip(own, whole, strict=True)]
            yield row(label, *sides, differs=any(own))


def _within(lines: Sequence[str], full: bool) -> list[str]:
    """Both ends are kept, as an error's message comes last."""
    if full:
        return [one_line(each) for each in lines]
    if len(lines) > _LINES + 1:
        lines = [*lines[: _LINES // 2], f"... {len(lines) - _LINES:,} more lines", *lines[-_LINES // 2 :]]
    return [one_line(clipped(each, _LONGEST_LINE)) for each in lines]
