"""Whether `like_control` accepts a trial, rejects it, or cannot tell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from hardknock_chaos.common.units import a_few_of, counted
from hardknock_chaos.recordings.results import WorkResult
from hardknock_chaos.verdicts.like_control import calls, lines
from hardknock_chaos.verdicts.like_control.results import by_file, file_lines, unstable_lines

NOTHING_TO_JUDGE_BY = (
    "The recorded run and its replays have no line of output, changed file or write in common."
)
_MOST_SHOWN = 3
_MOST_COMPARED = 50
_WIDTH = 52
_GAP = re.compile(r"\[\.\.\. \d+ bytes left out \.\.\.\]")


class Decision(NamedTuple):
    """`output` has the difference, and then the reason on its last line. Only `undecided` has a `cause`."""

    outcome: Literal["accepted", "rejected", "undecided"]
    output: str = ""
    cause: str | None = None
    difference: str | None = None


@dataclass(frozen=True)
class _Difference:
    """The lines that are missing from stdout or from a file, and those that are there in their place."""

    where: str
    missing: Sequence[str]
    extra: Sequence[str]

    def in_words(self) -> str:
        line = self.missing[0]
        nearest = max(self.extra[:_MOST_COMPARED], key=partial(lines.shared_start, line), default="")
        ours, theirs = lines.shared_start(line, nearest)
        more = f" and {counted(len(self.missing) - 1, 'more line')}" if self.missing[1:] else ""
        instead = f", and has {quoted(nearest, theirs)}" if nearest else ""
        return f"{self.where} lacks {quoted(line, ours)}{more}{instead}"

    def as_a_diff(self) -> list[str]:
        sides = (("lacks", self.missing), ("has", self.extra))
        return [f"{self.where} {verb} {quoted(line)}" for verb, own in sides for line in own[:_MOST_SHOWN]]


def quoted(line: str, around: int = 0) -> str:
    """The line or, of a long one, the part around that position."""
    start = max(0, min(around - _WIDTH // 2, len(line) - _WIDTH))
    return (
        f"'{'...' if start else ''}{line[start : start + _WIDTH]}{'...' if line[start + _WIDTH :] else ''}'"
    )


def decide(
    recorded: WorkResult, stable: WorkResult, result: WorkResult, steps: calls.Steps, *, is_alone: bool
) -> Decision:
    """Compare a trial's `result` and `steps`. Unless it `is_alone`, the task has other checks to go by."""
    if stable.is_empty:
        if is_alone:
            return Decision("undecided", NOTHING_TO_JUDGE_BY, "no_stable_result")
        return Decision("accepted", f"{NOTHING_TO_JUDGE_BY} The other checks decide.")
    if missing := calls.missing_writes(stable.writes, steps):
        return Decision("rejected", f"A write of the recording is missing: {a_few_of(missing)}.")
    if repeated := calls.repeated_writes(recorded.writes, steps):
        return Decision("rejected", f"A write was made more often than recorded: {a_few_of(repeated)}.")
    abandoned = calls.abandoned(Counter(stable.calls), steps)
    without = f"The agent abandoned {a_few_of(abandoned)}"
    lost, extra = lines.compare(stable.stdout, result.stdout)
    if not abandoned and len(lost) <= _MOST_COMPARED and calls.had_a_false_start(steps):
        lost = [line for line in lost if not lines.was_restarted(line, extra)]
    differences = [
        *([_Difference("stdout", lost, extra)] if lost else []),
        *_in_files(recorded, stable, result),
    ]
    if differences:
        shown = [line for each in differences[:_MOST_SHOWN] for line in each.as_a_diff()]
        why = without if abandoned else "No call was abandoned"
        first = differences[0].in_words()
        output = "\n".join([*shown, f"{why}, and {'' if abandoned else 'yet '}{first}."])
        if abandoned:
            return Decision("rejected", output, difference=first)
        return Decision("undecided", output, "result_differs", first)
    # What the lost reply would have changed may be just the part that cannot be compared.
    if abandoned and (
        unseen := [*unstable_lines(recorded, stable), *filter(_GAP.fullmatch, recorded.stdout)]
    ):
        text = f"{without}, and part of its result is not stable enough to compare: {quoted(unseen[0])}."
        return Decision("undecided", text, "no_stable_result")
    # The agent may have put such a reply where nothing is compared, and no finding would say so.
    if is_alone and (trusted := calls.seeming_whole(abandoned, steps)):
        text = (
            f"The agent exited 0 after a spoiled reply to {a_few_of(trusted)}, and its result does not show "
            "what became of that. If it goes to stderr or to a file that git ignores, add a check for it."
        )
        return Decision("undecided", text, "no_stable_result")
    return Decision("accepted")


def _in_files(recorded: WorkResult, stable: WorkResult, result: WorkResult) -> list[_Difference]:
    missing, extra = map(by_file, lines.compare(file_lines(stable), file_lines(result)))
    for path in stable.files.keys() & extra.keys():
        # A file's stable lines include those that it had from the start, and that the recorded run kept.
        removed = Counter(line for line in extra[path] if line.startswith("-"))
        for line in (removed - Counter(recorded.files.get(path, ()))).elements():
            missing.setdefault(path, []).append(line[1:])
    return [
        _Difference(path, _added(own), _added([each for each in extra.get(path, ()) if each[0] != "-"]))
        for path, own in missing.items()
    ]


def _added(changes: Sequence[str]) -> list[str]:
    return [line.removeprefix("+") for line in changes]
