"""The making of results: a trial's, the recorded one, and the part of that which is stable."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from hardknock_chaos.recordings.recording import LABEL
from hardknock_chaos.recordings.results import WorkResult
from hardknock_chaos.recordings.times import Times
from hardknock_chaos.redaction.redactor import REDACTED
from hardknock_chaos.verdicts.like_control import calls, lines

REPLAYS = 2
"""How many fault-free replays decide what is stable."""
_AFTER_A_PATH = "\0"
# Each machine installs packages in a place of its own.
_PACKAGES = re.compile(
    r"(?<![\w/.-])(?:<hk:\w+>)?/[\w/.+@~-]{0,400}?(?:(?:site|dist)-packages|node_modules)\b"
)


def result_of(stdout: str, files: Mapping[str, Sequence[str]], steps: calls.Steps) -> WorkResult:
    """The texts must be redacted, and have marks for the trial's places."""
    return WorkResult(
        stdout=lines.as_shown(_PACKAGES.sub("<hk:packages>", LABEL.sub(REDACTED, stdout))),
        files={path: [LABEL.sub(REDACTED, line) for line in own] for path, own in files.items()},
        writes=calls.writes(steps),
        calls=dict(calls.answered(steps)),
    )


def file_lines(result: WorkResult) -> list[str]:
    """Each line with its file's path in front, since a path may hold a time or an id too."""
    return [f"{path}{_AFTER_A_PATH}{line}" for path, own in result.files.items() for line in own]


def by_file(with_paths: Iterable[str]) -> dict[str, list[str]]:
    """The inverse of `file_lines`."""
    files: dict[str, list[str]] = {}
    for path, _, line in (each.partition(_AFTER_A_PATH) for each in with_paths):
        files.setdefault(path, []).append(line)
    return files


def as_recorded(result: WorkResult, times: Times) -> WorkResult:
    """The result with marks for times and ids. Later trials need none: a mark fits their own."""
    stdout, files = (
        [lines.marked(each, times) for each in part] for part in (result.stdout, file_lines(result))
    )
    return result.model_copy(update={"stdout": stdout, "files": by_file(files)})


def of_services(result: WorkResult, services: Collection[str]) -> WorkResult:
    """The result without its calls to any other service."""
    kept = {label: result.calls[label] for label in calls.to_services(result.calls, services)}
    return result.model_copy(update={"writes": calls.to_services(result.writes, services), "calls": kept})


def stable_part(recorded: WorkResult, replays: Iterable[WorkResult]) -> WorkResult:
    stable = recorded
    for replay in replays:
        stable = WorkResult(
            stdout=lines.in_common(stable.stdout, replay.stdout),
            files=by_file(lines.in_common(file_lines(stable), file_lines(replay))),
            writes=list((Counter(stable.writes) & Counter(replay.writes)).elements()),
            calls=dict(Counter(stable.calls) & Counter(replay.calls)),
        )
    return stable


def lacking(recorded: WorkResult, replay: WorkResult) -> WorkResult:
    """The lines, writes and calls of a recorded result that a fault-free replay did not have."""
    return WorkResult(
        stdout=lines.compare(recorded.stdout, replay.stdout)[0],
        files=by_file(lines.compare(file_lines(recorded), file_lines(replay))[0]),
        writes=list((Counter(recorded.writes) - Counter(replay.writes)).elements()),
        calls=dict(Counter(recorded.calls) - Counter(replay.calls)),
    )


def unstable_lines(recorded: WorkResult, stable: WorkResult) -> list[str]:
    """The recorded lines that did not come again word for word. If all came, with marks for those words."""
    ours, theirs = (Counter([*each.stdout, *file_lines(each)]) for each in (recorded, stable))
    unstable = ours - theirs if theirs.total() < ours.total() else theirs - ours
    return [line.replace(_AFTER_A_PATH, ": ") for line in unstable.elements()]
